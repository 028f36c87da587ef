//! A string that was written whole, edited where it lies.
//!
//! While another owner shares the allocation, a write copies its page to a patch. Once none does, writes go to the
//! allocation itself, and each moves a few patches back into it.

use std::ops::Range;
use std::sync::Arc;

use super::page::{PAGE, Page, cut};
use crate::encoding::Corrupt;
use crate::memory::allocation_size;

/// The most patches that one write moves back.
const MENDED_AT_ONCE: usize = 2;

#[derive(Clone, Default)]
pub(super) struct Whole {
    /// It is let go once every page has a patch.
    original: Option<Arc<Box<[u8]>>>,
    len: usize,
    /// Pages that take the place of the original's, by their numbers, in order.
    patches: Vec<(usize, Page)>,
    patch_bytes: usize,
}

impl Whole {
    pub(super) fn new(original: Arc<Box<[u8]>>) -> Self {
        Self {
            len: original.len(),
            original: Some(original),
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        let shared = allocation_size(2 * size_of::<usize>() + size_of::<Box<[u8]>>());
        self.original
            .as_ref()
            .map_or(0, |_| shared + allocation_size(self.len))
            + allocation_size(self.patches.capacity() * size_of::<(usize, Page)>())
            + self.patch_bytes
    }

    /// All its bytes, if they lie in one piece.
    #[inline]
    pub(super) fn as_slice(&self) -> Option<&[u8]> {
        self.patches.is_empty().then(|| self.original())
    }

    #[inline]
    pub(super) fn read(&self, range: Range<usize>, visit: &mut dyn FnMut(&[u8])) {
        if let Some(bytes) = self.as_slice() {
            return visit(&bytes[range]);
        }
        for (number, part) in cut(range) {
            match self.find(number) {
                Ok(position) => visit(&self.patches[position].1.bytes()[part]),
                Err(_) => visit(&self.original()[number * PAGE..][part]),
            }
        }
    }

    /// Overwrites bytes that lie within it.
    #[inline]
    pub(super) fn write(&mut self, offset: usize, mut bytes: &[u8]) {
        if !self.patches.is_empty() {
            self.mend();
        }
        for (number, part) in cut(offset..offset + bytes.len()) {
            let piece;
            (piece, bytes) = bytes.split_at(part.len());
            let position = match (
                self.find(number),
                self.original.as_mut().and_then(Arc::get_mut),
            ) {
                (Err(_), Some(original)) => {
                    original[number * PAGE..][part].copy_from_slice(piece);
                    continue;
                }
                (Err(gap), None) => self.patch(number, gap),
                (Ok(position), _) => position,
            };
            self.patches[position]
                .1
                .write(part.start, piece, &mut self.patch_bytes);
        }
    }

    pub(super) fn validate(&self) -> Result<(), Corrupt> {
        let fits = |(number, page): &(usize, Page)| page.bytes().len() == self.page(*number).len();
        let is_in_order = self.patches.is_sorted_by(|a, b| a.0 < b.0);
        Corrupt::unless(
            is_in_order && self.patches.iter().all(fits),
            "a patch is out of place",
        )?;
        let is_covered = self.patches.len() == self.len.div_ceil(PAGE);
        Corrupt::unless(
            self.original.is_none() == is_covered,
            "an original is missing or needless",
        )?;
        let bytes = self.patches.iter().map(|(_, page)| page.heap_bytes()).sum();
        Corrupt::unless(self.patch_bytes == bytes, "the patches' size is wrong")
    }

    #[inline]
    fn original(&self) -> &[u8] {
        self.original.as_deref().map_or(&[], |bytes| bytes)
    }

    /// Where a page lies in the original.
    fn page(&self, number: usize) -> Range<usize> {
        number * PAGE..self.len.min((number + 1) * PAGE)
    }

    /// The position of a page's patch, or at which it belongs.
    #[inline]
    fn find(&self, number: usize) -> Result<usize, usize> {
        self.patches
            .binary_search_by_key(&number, |&(number, _)| number)
    }

    /// Copies a page to a patch, which belongs at `position`, and gives that position.
    #[cold]
    fn patch(&mut self, number: usize, position: usize) -> usize {
        let page = Page::new(self.original()[self.page(number)].to_vec());
        self.patch_bytes += page.heap_bytes();
        self.patches.insert(position, (number, page));
        if self.patches.len() == self.len.div_ceil(PAGE) {
            self.original = None;
        }
        position
    }

    /// Moves a few patches back, if the original is no longer shared.
    fn mend(&mut self) {
        let Some(original) = self.original.as_mut().and_then(Arc::get_mut) else {
            return;
        };
        for (number, page) in self
            .patches
            .drain(self.patches.len().saturating_sub(MENDED_AT_ONCE)..)
        {
            original[number * PAGE..][..page.bytes().len()].copy_from_slice(page.bytes());
            self.patch_bytes -= page.heap_bytes();
        }
        if self.patches.is_empty() {
            self.patches = Vec::new();
        }
    }
}
