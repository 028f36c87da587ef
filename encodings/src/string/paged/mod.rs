//! A string in pages that its copies share, so that a write during a snapshot copies one page and not the string.
//!
//! It is what an operating system does for a process that forks. A string of up to one page is a plain buffer. A longer
//! one is a table of pages, after the allocation that it was [written whole](whole) in, if it has adopted one. Growth
//! adds pages, and moves none.
//!
//! ```text
//!                 whole                          pages
//! [ 64 KiB | 64 KiB | 64 KiB | 9 ]   [ 64 KiB ] [ 64 KiB ] [ 100 room ]
//!          [ patch  ]
//! ```
//!
//! # Invariants
//! - A short string is no longer than a page.
//! - Every page of the table is full but the last, which is not empty.

mod page;
mod whole;

use std::ops::Range;
use std::sync::Arc;

use page::{PAGE, Page, cut};
use whole::Whole;

use super::StringEncoding;
use super::raw::overwrite;
use crate::defrag::Defrag;
use crate::encoding::{Corrupt, DoesNotFit, Encoding};
use crate::flow::Flow;
use crate::memory::allocation_size;
use crate::settings::Settings;

/// A string of this many pages can afford a whole new one at once, and so never moves its last to grow it.
const MANY_PAGES: usize = 8;

#[derive(Clone)]
pub(super) enum Paged {
    Short(Vec<u8>),
    Long(Box<Long>),
}

impl Default for Paged {
    fn default() -> Self {
        Self::Short(Vec::new())
    }
}

#[derive(Clone, Default)]
pub(super) struct Long {
    whole: Whole,
    pages: Vec<Page>,
    /// The bytes in the pages, and their memory.
    paged_len: usize,
    page_bytes: usize,
}

impl Long {
    /// The part of a range that lies in the whole, and the rest as offsets in the pages.
    #[inline]
    fn split(&self, Range { start, end }: Range<usize>) -> (Range<usize>, Range<usize>) {
        let border = self.whole.len();
        (
            start.min(border)..end.min(border),
            start.saturating_sub(border)..end.saturating_sub(border),
        )
    }

    fn push(&mut self, bytes: Vec<u8>) {
        self.paged_len += bytes.len();
        let page = Page::new(bytes);
        self.page_bytes += page.heap_bytes();
        self.pages.push(page);
    }

    #[inline]
    fn read(&self, range: Range<usize>, visit: &mut dyn FnMut(&[u8])) {
        let (whole, paged) = self.split(range);
        if !whole.is_empty() {
            self.whole.read(whole, visit);
        }
        cut(paged).for_each(|(number, part)| visit(&self.pages[number].bytes()[part]));
    }

    #[inline]
    fn write(&mut self, offset: usize, bytes: &[u8]) {
        let (whole, paged) = self.split(offset..offset + bytes.len());
        let (first, mut rest) = bytes.split_at(whole.len());
        self.whole.write(whole.start, first);
        for (number, gap) in cut(self.paged_len..paged.start) {
            self.write_page(number, gap.end, &[]);
        }
        for (number, part) in cut(paged) {
            let piece;
            (piece, rest) = rest.split_at(part.len());
            self.write_page(number, part.start, piece);
        }
    }

    /// Writes to a page that is there, or is the next.
    #[inline]
    fn write_page(&mut self, number: usize, offset: usize, bytes: &[u8]) {
        if number == self.pages.len() {
            self.push(Vec::with_capacity(if number >= MANY_PAGES {
                PAGE
            } else {
                0
            }));
        }
        self.pages[number].write(offset, bytes, &mut self.page_bytes);
        self.paged_len = self.paged_len.max(number * PAGE + offset + bytes.len());
    }

    fn validate(&self) -> Result<(), Corrupt> {
        self.whole.validate()?;
        let lens = self.pages.iter().map(|page| page.bytes().len());
        Corrupt::unless(
            lens.eq(cut(0..self.paged_len).map(|(_, part)| part.len())),
            "a page's length is wrong",
        )?;
        Corrupt::unless(
            self.page_bytes == self.pages.iter().map(Page::heap_bytes).sum(),
            "the pages' size is wrong",
        )
    }
}

impl Encoding for Paged {
    fn name(&self) -> &'static str {
        "paged"
    }

    #[inline]
    fn len(&self) -> usize {
        match self {
            Self::Short(bytes) => bytes.len(),
            Self::Long(long) => long.whole.len() + long.paged_len,
        }
    }

    fn heap_bytes(&self) -> usize {
        match self {
            Self::Short(bytes) => allocation_size(bytes.capacity()),
            Self::Long(long) => {
                let table = allocation_size(long.pages.capacity() * size_of::<Page>());
                allocation_size(size_of::<Long>())
                    + long.whole.heap_bytes()
                    + table
                    + long.page_bytes
            }
        }
    }

    fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        match self {
            Self::Short(bytes) => defrag.vec(bytes),
            // Its pages are too large to share the allocator's.
            Self::Long(_) => defrag.passed += self.heap_bytes(),
        }
        Flow::Continue(())
    }

    fn validate(&self) -> Result<(), Corrupt> {
        match self {
            Self::Short(bytes) => {
                Corrupt::unless(bytes.len() <= PAGE, "a long string has no pages")
            }
            Self::Long(long) => long.validate(),
        }
    }
}

impl StringEncoding for Paged {
    fn read(&self, range: Range<usize>, visit: &mut dyn FnMut(&[u8])) {
        match self {
            Self::Short(bytes) => visit(&bytes[range]),
            Self::Long(long) => long.read(range, visit),
        }
    }

    fn write(&mut self, offset: usize, bytes: &[u8], _: &Settings) -> Result<(), DoesNotFit> {
        match self {
            Self::Short(own) if offset + bytes.len() <= PAGE => overwrite(own, offset, bytes),
            Self::Short(own) => {
                let mut long = Box::<Long>::default();
                long.push(std::mem::take(own));
                long.write(offset, bytes);
                *self = Self::Long(long);
            }
            Self::Long(long) => long.write(offset, bytes),
        }
        Ok(())
    }

    fn adopt(&mut self, bytes: &Arc<Box<[u8]>>, settings: &Settings) -> Result<(), DoesNotFit> {
        if bytes.len() <= PAGE || bytes.len() < self.len() {
            return self.write(0, bytes, settings);
        }
        *self = Self::Long(Box::new(Long {
            whole: Whole::new(bytes.clone()),
            ..Long::default()
        }));
        Ok(())
    }

    fn duplicate(&self) -> Box<dyn StringEncoding> {
        Box::new(self.clone())
    }

    fn as_slice(&self) -> Option<&[u8]> {
        match self {
            Self::Short(bytes) => Some(bytes),
            Self::Long(long) => long.whole.as_slice().filter(|_| long.pages.is_empty()),
        }
    }
}
