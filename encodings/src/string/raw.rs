//! A string in one allocation, with room to grow.

use std::ops::Range;
use std::sync::Arc;

use super::StringEncoding;
use crate::encoding::{Corrupt, DoesNotFit, Encoding};
use crate::memory::allocation_size;
use crate::settings::Settings;

/// Its clones share the bytes until one is changed.
#[derive(Clone, Default)]
pub(super) struct Raw(Arc<Vec<u8>>);

/// As [`StringEncoding::write`], on a plain buffer.
#[inline]
pub(super) fn overwrite(own: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    if let Some(old) = own.get_mut(offset..end) {
        return old.copy_from_slice(bytes);
    }
    if end > own.capacity() {
        // The allocator's classes are a quarter apart, which is growth enough to make appends cheap.
        own.reserve_exact(allocation_size(end) - own.len());
    }
    own.resize(offset, 0);
    own.extend_from_slice(bytes);
}

impl Encoding for Raw {
    fn name(&self) -> &'static str {
        "raw"
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn heap_bytes(&self) -> usize {
        allocation_size(2 * size_of::<usize>() + size_of::<Vec<u8>>())
            + allocation_size(self.0.capacity())
    }

    /// Any bytes are a string.
    fn validate(&self) -> Result<(), Corrupt> {
        Ok(())
    }
}

impl StringEncoding for Raw {
    fn read(&self, range: Range<usize>, visit: &mut dyn FnMut(&[u8])) {
        visit(&self.0[range]);
    }

    fn write(&mut self, offset: usize, bytes: &[u8], _: &Settings) -> Result<(), DoesNotFit> {
        overwrite(Arc::make_mut(&mut self.0), offset, bytes);
        Ok(())
    }

    fn duplicate(&self) -> Box<dyn StringEncoding> {
        Box::new(self.clone())
    }

    fn as_slice(&self) -> Option<&[u8]> {
        Some(&self.0)
    }
}
