//! A node of the skiplist, in one allocation.
//!
//! ```text
//! | score | previous | member length, height | next, span | next, span | ... | member |
//! ```
//!
//! A [`Node`] is a bare pointer, and reading through it is sound only while the node lives. The list
//! upholds that: it keeps no node that it has freed, and lends none out of the module.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::slice;

use crate::memory::allocation_size;
use crate::segmented::Handle;

struct Header {
    score: Cell<f64>,
    previous: Cell<Option<Node>>,
    /// The member's length above the low byte, and the height in it.
    sizes: usize,
}

/// A node's link at one level.
#[derive(Default)]
pub(super) struct Level {
    pub(super) next: Cell<Option<Node>>,
    /// How many ranks the link passes. With no next node, how many follow this one.
    pub(super) span: Cell<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Node(NonNull<Header>);

// SAFETY: a node belongs to one list, and moves between threads only with it.
unsafe impl Send for Node {}

fn layout_of(height: usize, member_len: usize) -> Layout {
    let size = size_of::<Header>() + height * size_of::<Level>() + member_len;
    Layout::from_size_align(size, align_of::<Header>()).expect("the member is in memory already")
}

impl Node {
    /// A node that is linked to nothing. It lives until [`free`](Self::free).
    pub(super) fn new(height: u8, member: &[u8], score: f64) -> Self {
        let layout = layout_of(height.into(), member.len());
        let sizes = member.len() << 8 | usize::from(height);
        // SAFETY: the layout is not empty, and has room for the header, the levels and the member.
        unsafe {
            let start = NonNull::new(alloc::alloc(layout))
                .unwrap_or_else(|| alloc::handle_alloc_error(layout));
            let node = Self(start.cast());
            node.0.write(Header {
                score: score.into(),
                previous: None.into(),
                sizes,
            });
            let levels = node.0.add(1).cast::<Level>();
            (0..height.into()).for_each(|level| levels.add(level).write(Level::default()));
            levels
                .add(height.into())
                .cast::<u8>()
                .as_ptr()
                .copy_from_nonoverlapping(member.as_ptr(), member.len());
            node
        }
    }

    /// # Safety
    /// No copy of this node is used again.
    pub(super) unsafe fn free(self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.0.as_ptr().cast(), self.layout()) }
    }

    /// # Safety
    /// `handle` is that of a live node.
    #[inline]
    pub(super) unsafe fn of(handle: Handle) -> Self {
        // SAFETY: a handle is the exposed address of an allocation.
        Self(unsafe { NonNull::new_unchecked(ptr::with_exposed_provenance_mut(handle.bits())) })
    }

    #[inline]
    pub(super) fn handle(self) -> Handle {
        Handle::new(self.0.as_ptr().expose_provenance())
    }

    #[inline]
    pub(super) fn score(self) -> f64 {
        self.header().score.get()
    }

    pub(super) fn set_score(self, score: f64) {
        self.header().score.set(score);
    }

    #[inline]
    pub(super) fn previous(&self) -> &Cell<Option<Node>> {
        &self.header().previous
    }

    #[inline]
    pub(super) fn next(self) -> Option<Node> {
        self.levels()[0].next.get()
    }

    #[inline]
    pub(super) fn levels(&self) -> &[Level] {
        // SAFETY: as many levels as its height follow the header.
        unsafe { slice::from_raw_parts(self.0.add(1).cast().as_ptr(), self.header().sizes & 0xff) }
    }

    #[inline]
    pub(super) fn member(&self) -> &[u8] {
        // SAFETY: the member follows the levels, and never changes.
        unsafe {
            let start = self.0.add(1).cast::<Level>().add(self.levels().len());
            slice::from_raw_parts(start.cast().as_ptr(), self.header().sizes >> 8)
        }
    }

    /// Whether it sorts before this score and member.
    #[inline]
    pub(super) fn is_before(self, score: f64, member: &[u8]) -> bool {
        self.score() < score || self.score() == score && self.member() < member
    }

    pub(super) fn heap_bytes(self) -> usize {
        allocation_size(self.layout().size())
    }

    fn layout(self) -> Layout {
        layout_of(self.levels().len(), self.member().len())
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: the node is live, and all that changes in it is in cells.
        unsafe { self.0.as_ref() }
    }
}
