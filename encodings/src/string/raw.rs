//! A string in one allocation, with room to grow.

use std::ops::Range;

use super::StringEncoding;
use crate::{Corrupt, DoesNotFit, Encoding, Settings, allocation_size};

#[derive(Clone, Default)]
pub(super) struct Raw(Vec<u8>);

impl Encoding for Raw {
    fn name(&self) -> &'static str {
        "raw"
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn heap_bytes(&self) -> usize {
        allocation_size(self.0.capacity())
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
        let end = offset + bytes.len();
        if end > self.0.len() {
            // The allocator's classes are a quarter apart, which is growth enough to make appends cheap.
            self.0.reserve_exact(allocation_size(end) - self.0.len());
            self.0.resize(end, 0);
        }
        self.0[offset..end].copy_from_slice(bytes);
        Ok(())
    }

    fn duplicate(&self) -> Box<dyn StringEncoding> {
        Box::new(self.clone())
    }

    fn as_slice(&self) -> Option<&[u8]> {
        Some(&self.0)
    }
}
