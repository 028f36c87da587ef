//! The allocator of entries: pages of equal cells, in steps of 8 bytes.
//!
//! A general allocator would round a 39-byte entry up to 48. Here it takes 40, and a page whose last
//! cell is freed goes back to the allocator.
//!
//! ```text
//! | header | cell | cell | free -> | cell | free -> | never used ...     |   64 KiB, aligned to that
//! ```
//!
//! A cell's page is its address with the low bits cleared. Each class lists its pages that have room.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use mortise_encodings::allocation_size;

const PAGE: usize = 64 << 10;
const PAGE_LAYOUT: Layout = match Layout::from_size_align(PAGE, PAGE) {
    Ok(layout) => layout,
    Err(_) => panic!("a page's size is a power of two"),
};

/// The step between classes, and the alignment of every cell.
pub(super) const GRAIN: usize = 8;

/// Any entry whose key is short fits a cell. Larger ones come from the global allocator.
const LARGEST_CELL: usize = 528;

struct Header {
    /// The latest freed cell, which holds the address of the one before.
    free: Option<NonNull<u8>>,
    /// The offset of the first cell that was never used. Memory past it is not resident yet.
    fresh: usize,
    live: usize,
    /// Its place in its class's list, while it has room.
    listed_at: usize,
}

impl Header {
    fn is_full(&self, cell: usize) -> bool {
        self.free.is_none() && self.fresh + cell > PAGE
    }
}

/// The entries' memory of one database. Every cell must be freed before it is dropped.
#[derive(Default)]
pub(super) struct Slabs {
    /// For each class, the pages that have room.
    roomy: Vec<Vec<NonNull<Header>>>,
    used: usize,
}

// SAFETY: the pages belong to this value alone.
unsafe impl Send for Slabs {}

impl Slabs {
    /// The bytes in live cells.
    pub(super) fn used(&self) -> usize {
        self.used
    }

    /// Uninitialised memory for `size` bytes, a positive multiple of [`GRAIN`].
    #[inline]
    pub(super) fn allocate(&mut self, size: usize) -> NonNull<u8> {
        debug_assert!(size > 0 && size.is_multiple_of(GRAIN));
        if size > LARGEST_CELL {
            self.used += allocation_size(size);
            return allocate(large_layout(size));
        }
        self.used += size;
        let class = size / GRAIN;
        let page = match self.roomy.get(class).and_then(|pages| pages.last()) {
            Some(&page) => page,
            None => self.add_page(class),
        };
        // SAFETY: a listed page is live and has room: a freed cell, which holds the next one's address,
        // or a fresh one that ends within the page. Nothing else refers to its header.
        unsafe {
            let header = &mut *page.as_ptr();
            let cell = if let Some(cell) = header.free {
                header.free = cell.cast().read();
                cell
            } else {
                header.fresh += size;
                page.cast().add(header.fresh - size)
            };
            header.live += 1;
            if header.is_full(size) {
                self.roomy[class].pop();
            }
            cell
        }
    }

    /// # Safety
    /// `cell` came from `self.allocate(size)`, and is not used again.
    #[inline]
    pub(super) unsafe fn free(&mut self, cell: NonNull<u8>, size: usize) {
        if size > LARGEST_CELL {
            self.used -= allocation_size(size);
            // SAFETY: it was allocated with this layout.
            return unsafe { alloc::dealloc(cell.as_ptr(), large_layout(size)) };
        }
        self.used -= size;
        let pages = &mut self.roomy[size / GRAIN];
        // SAFETY: the cell lies in a live page, which is aligned to its size and starts with its header.
        // The cell is ours again, and is big and aligned enough for an address. Listed pages are live.
        unsafe {
            let page = cell.sub(cell.addr().get() % PAGE).cast::<Header>();
            let header = &mut *page.as_ptr();
            if header.is_full(size) {
                header.listed_at = pages.len();
                pages.push(page);
            }
            cell.cast().write(header.free.replace(cell));
            header.live -= 1;
            // A class keeps its last page, so that one key coming and going allocates nothing.
            if header.live == 0 && pages.len() > 1 {
                let place = header.listed_at;
                pages.swap_remove(place);
                if let Some(moved) = pages.get(place) {
                    (*moved.as_ptr()).listed_at = place;
                }
                alloc::dealloc(page.as_ptr().cast(), PAGE_LAYOUT);
            }
        }
    }

    #[cold]
    fn add_page(&mut self, class: usize) -> NonNull<Header> {
        if self.roomy.len() <= class {
            self.roomy.resize(class + 1, Vec::new());
        }
        let page = allocate(PAGE_LAYOUT).cast();
        let fresh = size_of::<Header>().next_multiple_of(GRAIN);
        // SAFETY: the page is new, aligned, and far larger than a header.
        unsafe { page.write(Header { free: None, fresh, live: 0, listed_at: self.roomy[class].len() }) };
        self.roomy[class].push(page);
        page
    }
}

impl Drop for Slabs {
    fn drop(&mut self) {
        for page in self.roomy.iter().flatten() {
            // SAFETY: a listed page is live and listed once, and its cells have all been freed.
            unsafe { alloc::dealloc(page.as_ptr().cast(), PAGE_LAYOUT) };
        }
    }
}

fn large_layout(size: usize) -> Layout {
    Layout::from_size_align(size, GRAIN).expect("the entry's key is in memory already, so its size is sound")
}

fn allocate(layout: Layout) -> NonNull<u8> {
    // SAFETY: no layout here is empty.
    NonNull::new(unsafe { alloc::alloc(layout) }).unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

#[cfg(test)]
mod tests {
    use mortise_encodings::Rng;

    use super::*;

    #[test]
    fn cells_never_overlap_and_empty_pages_are_given_back() {
        let (mut slabs, mut rng) = (Slabs::default(), Rng::new(5));
        let mut cells = Vec::new();
        for step in 0..40_000 {
            if step < 20_000 {
                let size = [8, 40, LARGEST_CELL, LARGEST_CELL + 8][rng.below(4)];
                let cell = slabs.allocate(size);
                // SAFETY: the cell has `size` bytes.
                unsafe { cell.write_bytes(step as u8, size) };
                cells.push((cell, size, step as u8));
            }
            if !cells.is_empty() && (step >= 20_000 || step % 3 == 0) {
                let (cell, size, mark) = cells.swap_remove(rng.below(cells.len()));
                // SAFETY: the cell is live and filled, and is forgotten here.
                unsafe {
                    assert!(std::slice::from_raw_parts(cell.as_ptr(), size).iter().all(|&byte| byte == mark));
                    slabs.free(cell, size);
                }
            }
        }
        assert_eq!(slabs.used(), 0);
        assert_eq!(slabs.roomy.iter().map(Vec::len).max(), Some(1));
    }
}
