//! The allocator of entries: pages of equal cells, in steps of 8 bytes.
//!
//! A general allocator would round a 39-byte entry up to 48. Here it takes 40, and a page whose last
//! cell is freed goes back to the allocator.
//!
//! ```text
//! | header | cell | cell | free -> | cell | free -> | never used ...     |   64 KiB, aligned to that
//! ```
//!
//! A cell's page is its address with the low bits cleared. Each class lists its pages that have room, and
//! allocates from the last. A class that has a page to spare can [give up](Slabs::give_up_page) a sparse one.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use mortise_encodings::allocation_size;

pub(crate) const PAGE: usize = 64 << 10;
const PAGE_LAYOUT: Layout = match Layout::from_size_align(PAGE, PAGE) {
    Ok(layout) => layout,
    Err(_) => panic!("a page's size is a power of two"),
};

/// The step between classes, and the alignment of every cell.
pub(super) const GRAIN: usize = 8;

/// Any entry whose key is short fits a cell. Larger ones come from the global allocator.
pub(super) const LARGEST_CELL: usize = 528;

/// The offset of a page's first cell.
const FIRST_CELL: usize = size_of::<Header>().next_multiple_of(GRAIN);

/// How many pages are compared to find a sparse one.
const CANDIDATES: usize = 32;

/// The memory that `size` bytes take.
#[inline]
pub(super) fn footprint(size: usize) -> usize {
    if size > LARGEST_CELL {
        allocation_size(size)
    } else {
        size
    }
}

struct Header {
    /// The latest freed cell, which holds the address of the one before.
    free: Option<NonNull<u8>>,
    /// The offset of the first cell that was never used. Memory past it is not resident yet.
    fresh: usize,
    live: usize,
    /// Its position in its class's list, while it has room.
    listed_at: usize,
}

impl Header {
    fn is_full(&self, cell: usize) -> bool {
        self.free.is_none() && self.fresh + cell > PAGE
    }
}

/// The pages of one size of cell.
#[derive(Clone, Default)]
struct Class {
    /// Those that have room.
    roomy: Vec<NonNull<Header>>,
    pages: usize,
    live: usize,
}

/// The entries' memory of one database. Every cell must be freed before it is dropped.
#[derive(Default)]
pub(super) struct Slabs {
    classes: Vec<Class>,
    used: usize,
    /// The bytes of the pages that are in no live cell.
    slack: usize,
    /// Where the next search for a sparse page starts.
    hand: usize,
}

// SAFETY: the pages belong to this value alone.
unsafe impl Send for Slabs {}

impl Slabs {
    /// The bytes in live cells.
    pub(super) fn used(&self) -> usize {
        self.used
    }

    pub(super) fn slack(&self) -> usize {
        self.slack
    }

    /// The bytes of the pages that compacting the cells would free.
    pub(super) fn spare(&self) -> usize {
        (0..self.classes.len())
            .map(|class| self.spare_pages(class))
            .sum::<usize>()
            * PAGE
    }

    /// The live cells of a sparse page, for the caller to allocate anew and free, which frees the page.
    pub(super) fn give_up_page(&mut self) -> Option<Vec<NonNull<u8>>> {
        let spare = (0..self.classes.len()).map(|class| (self.spare_pages(class), class));
        let (_, class) = spare.max().filter(|&(pages, _)| pages > 0)?;
        let (size, roomy) = (class * GRAIN, &mut self.classes[class].roomy);
        self.hand += CANDIDATES;
        // SAFETY: listed pages are live, and nothing else refers to their headers. A page's free list leads
        // through its own cells, all of which lie before `fresh`.
        unsafe {
            let indexes =
                (0..CANDIDATES.min(roomy.len())).map(|step| (self.hand + step) % roomy.len());
            let index = indexes.min_by_key(|&index| roomy[index].as_ref().live)?;
            // The others have room for all its cells, so allocation never gets to the front of the list.
            roomy.swap(0, index);
            (roomy[index].as_mut().listed_at, roomy[0].as_mut().listed_at) = (index, 0);
            let (header, first) = (roomy[0].as_ref(), roomy[0].cast::<u8>().add(FIRST_CELL));
            let mut cells: Vec<_> = (0..(header.fresh - FIRST_CELL) / size)
                .map(|cell| Some(first.add(cell * size)))
                .collect();
            for free in std::iter::successors(header.free, |cell| cell.cast().read()) {
                cells[free.offset_from_unsigned(first) / size] = None;
            }
            if header.live == 0 {
                self.release(class, 0);
            }
            Some(cells.into_iter().flatten().collect())
        }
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
        let page = match self.classes.get(class).and_then(|class| class.roomy.last()) {
            Some(&page) => page,
            None => self.add_page(class),
        };
        self.slack -= size;
        self.classes[class].live += 1;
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
                self.classes[class].roomy.pop();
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
        self.slack += size;
        let Class {
            roomy: pages, live, ..
        } = &mut self.classes[size / GRAIN];
        *live -= 1;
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
                self.release(size / GRAIN, header.listed_at);
            }
        }
    }

    /// How many pages a class can do without, and still have a cell free.
    fn spare_pages(&self, class: usize) -> usize {
        let Class { pages, live, .. } = self.classes[class];
        if pages < 2 {
            0
        } else {
            pages.saturating_sub((live + 1).div_ceil((PAGE - FIRST_CELL) / (class * GRAIN)))
        }
    }

    /// # Safety
    /// The page at this position in the class's list has no live cell.
    #[cold]
    unsafe fn release(&mut self, class: usize, index: usize) {
        let Class { roomy, pages, .. } = &mut self.classes[class];
        let page = roomy.swap_remove(index);
        (*pages, self.slack) = (*pages - 1, self.slack - PAGE);
        // SAFETY: listed pages are live, and nothing is left that refers to this one.
        unsafe {
            if let Some(moved) = roomy.get_mut(index) {
                moved.as_mut().listed_at = index;
            }
            alloc::dealloc(page.as_ptr().cast(), PAGE_LAYOUT);
        }
    }

    #[cold]
    fn add_page(&mut self, class: usize) -> NonNull<Header> {
        if self.classes.len() <= class {
            self.classes.resize(class + 1, Class::default());
        }
        let (page, Class { roomy, pages, .. }) =
            (allocate(PAGE_LAYOUT).cast(), &mut self.classes[class]);
        // SAFETY: the page is new, aligned, and far larger than a header.
        unsafe {
            page.write(Header {
                free: None,
                fresh: FIRST_CELL,
                live: 0,
                listed_at: roomy.len(),
            })
        };
        roomy.push(page);
        (*pages, self.slack) = (*pages + 1, self.slack + PAGE);
        page
    }
}

impl Drop for Slabs {
    fn drop(&mut self) {
        for page in self.classes.iter().flat_map(|class| &class.roomy) {
            // SAFETY: a listed page is live and listed once, and its cells have all been freed.
            unsafe { alloc::dealloc(page.as_ptr().cast(), PAGE_LAYOUT) };
        }
    }
}

fn large_layout(size: usize) -> Layout {
    Layout::from_size_align(size, GRAIN)
        .expect("the entry's key is in memory already, so its size is sound")
}

fn allocate(layout: Layout) -> NonNull<u8> {
    // SAFETY: no layout here is empty.
    NonNull::new(unsafe { alloc::alloc(layout) })
        .unwrap_or_else(|| alloc::handle_alloc_error(layout))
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
                    assert!(
                        std::slice::from_raw_parts(cell.as_ptr(), size)
                            .iter()
                            .all(|&byte| byte == mark)
                    );
                    slabs.free(cell, size);
                }
            }
        }
        assert_eq!(slabs.used(), 0);
        assert_eq!((slabs.slack(), slabs.spare()), (3 * PAGE, 0));
    }
}
