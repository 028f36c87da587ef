//! A piece of a long string.

use std::ops::Range;
use std::sync::Arc;

use crate::memory::allocation_size;
use crate::string::raw::overwrite;

/// The bytes in a full page. Copying one takes a few microseconds, and the longest string's table is as large as one.
pub(super) const PAGE: usize = 64 << 10;

/// Cuts a range where pages meet: each page's number, and the part of that page.
#[inline]
pub(super) fn cut(range: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let mut at = range.start;
    std::iter::from_fn(move || {
        let (number, start) = (at / PAGE, at % PAGE);
        let len = range.end.saturating_sub(at).min(PAGE - start);
        at += len;
        (len > 0).then_some((number, start..start + len))
    })
}

/// Its clones share the bytes until one is changed.
#[derive(Clone)]
pub(super) struct Page(Arc<Vec<u8>>);

impl Page {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        Self(Arc::new(bytes))
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        allocation_size(2 * size_of::<usize>() + size_of::<Vec<u8>>())
            + allocation_size(self.0.capacity())
    }

    /// Overwrites the bytes from `offset` on, padding with zeros up to there. Keeps `total`, which counts its memory.
    #[inline]
    pub(super) fn write(&mut self, offset: usize, bytes: &[u8], total: &mut usize) {
        let before = self.0.capacity();
        let own = Arc::make_mut(&mut self.0);
        overwrite(own, offset, bytes);
        if own.capacity() != before {
            *total = *total - allocation_size(before) + allocation_size(own.capacity());
        }
    }
}
