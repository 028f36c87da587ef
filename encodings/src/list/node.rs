//! A node of a long list: a pack of elements or one long element, which may be compressed.

use std::borrow::Cow;
use std::sync::Arc;

use super::End;
use super::pack::{Capacity, Pack};
use crate::defrag::Defrag;
use crate::encoding::{Corrupt, Direction};
use crate::flow::Flow;
use crate::item::Item;
use crate::lzf;
use crate::memory::allocation_size;

/// Compression must save this many bytes to be worth the reader's while.
const LEAST_SAVING: usize = 8;

#[derive(Clone)]
enum Content<P> {
    Packed(P),
    /// One element that is too long for a pack.
    Plain(Box<[u8]>),
    /// Either of the others.
    Compressed(Box<[u8]>),
}

impl<P> Default for Content<P> {
    fn default() -> Self {
        Self::Plain(Box::default())
    }
}

/// Some consecutive elements. Its clones share them until one is changed.
#[derive(Clone)]
pub(super) struct Node<P> {
    content: Arc<Content<P>>,
    /// The size of the content when it is not compressed.
    size: usize,
    count: u32,
    is_plain: bool,
    /// Whether compression has been tried since the last change.
    was_tried: bool,
}

impl<P: Pack> Node<P> {
    pub(super) fn packed(pack: P) -> Self {
        let (size, count) = (pack.size(), pack.count() as u32);
        Self {
            content: Arc::new(Content::Packed(pack)),
            size,
            count,
            is_plain: false,
            was_tried: false,
        }
    }

    /// A node of one element.
    pub(super) fn of(element: &[u8], capacity: Capacity) -> Self {
        if capacity.excludes(element) {
            let content = Arc::new(Content::Plain(element.into()));
            return Self {
                content,
                size: element.len(),
                count: 1,
                is_plain: true,
                was_tried: false,
            };
        }
        let mut pack = P::default();
        pack.insert_at(0, Item::compact(element));
        Self::packed(pack)
    }

    /// The pack of a node that is not plain.
    pub(super) fn into_pack(mut self) -> P {
        self.edit(std::mem::take)
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.count as usize
    }

    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.is_plain
    }

    #[inline]
    pub(super) fn is_compressed(&self) -> bool {
        matches!(*self.content, Content::Compressed(_))
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        let bytes = match &*self.content {
            Content::Packed(pack) => pack.heap_bytes(),
            Content::Plain(bytes) | Content::Compressed(bytes) => allocation_size(bytes.len()),
        };
        allocation_size(2 * size_of::<usize>() + size_of::<Content<P>>()) + bytes
    }

    pub(super) fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        defrag.arc(&mut self.content, |defrag, content| {
            match content {
                Content::Packed(pack) => pack.defragment(defrag),
                Content::Plain(bytes) | Content::Compressed(bytes) => defrag.slice(bytes),
            }
            Flow::Continue(())
        })
    }

    /// Whether it is a pack, and within `capacity`.
    #[inline]
    pub(super) fn fits(&self, capacity: Capacity) -> bool {
        !self.is_plain && capacity.holds(self.count(), self.size)
    }

    /// Whether both would fit in one pack.
    pub(super) fn fits_with(&self, other: &Self, capacity: Capacity) -> bool {
        !self.is_plain
            && !other.is_plain
            && capacity.holds(self.count() + other.count(), self.size + other.size)
    }

    #[inline]
    pub(super) fn has_room(&self, element: &[u8], capacity: Capacity) -> bool {
        !self.is_plain && capacity.has_room(self.count(), self.size, element)
    }

    pub(super) fn contains(&self, element: Item<'_>) -> bool {
        let stop_at_it = &mut |item: Item<'_>| {
            if item == element {
                Flow::Break(())
            } else {
                Flow::Continue(())
            }
        };
        self.walk_all(Direction::Forward, stop_at_it).is_break()
    }

    pub(super) fn walk_all(
        &self,
        direction: Direction,
        visit: &mut dyn FnMut(Item<'_>) -> Flow,
    ) -> Flow {
        self.walk(
            if direction == Direction::Forward {
                0
            } else {
                self.count() - 1
            },
            direction,
            visit,
        )
    }

    /// Visits elements from `index` on, until `visit` breaks.
    pub(super) fn walk(
        &self,
        index: usize,
        direction: Direction,
        visit: &mut dyn FnMut(Item<'_>) -> Flow,
    ) -> Flow {
        match &*self.readable() {
            Content::Packed(pack) => pack.walk(index, direction, visit),
            Content::Plain(element) | Content::Compressed(element) => visit(Item::Bytes(element)),
        }
    }

    /// Changes the pack of a node that is not plain, and leaves it uncompressed.
    #[inline]
    pub(super) fn edit<R>(&mut self, edit: impl FnOnce(&mut P) -> R) -> R {
        self.decompress();
        let Content::Packed(pack) = Arc::make_mut(&mut self.content) else {
            unreachable!("a plain node is replaced whole");
        };
        let result = edit(pack);
        (self.size, self.count, self.was_tried) = (pack.size(), pack.count() as u32, false);
        result
    }

    /// Overwrites an element if the node can hold the new one, and says whether it did.
    pub(super) fn replace(&mut self, index: usize, element: &[u8], capacity: Capacity) -> bool {
        !self.is_plain && self.edit(|pack| pack.replace_at(index, element, capacity.bytes))
    }

    /// As [`Pack::remove_equal`], for an element that it [`contains`](Self::contains). It may be left empty.
    pub(super) fn remove_equal(&mut self, element: Item<'_>, from: End, most: usize) -> usize {
        if self.is_plain {
            *self = Self::packed(P::default());
            return 1;
        }
        self.edit(|pack| pack.remove_equal(element, from, most))
    }

    pub(super) fn compress(&mut self) {
        if std::mem::replace(&mut self.was_tried, true) {
            return;
        }
        let bytes = match &*self.content {
            Content::Packed(pack) => pack.to_bytes(),
            Content::Plain(element) => Cow::Borrowed(&**element),
            Content::Compressed(_) => return,
        };
        let mut compressed = Vec::new();
        if lzf::compress(
            &bytes,
            bytes.len().saturating_sub(LEAST_SAVING),
            &mut compressed,
        ) {
            self.content = Arc::new(Content::Compressed(compressed.into()));
        }
    }

    #[inline]
    pub(super) fn decompress(&mut self) {
        if let Cow::Owned(content) = self.readable() {
            (self.content, self.was_tried) = (Arc::new(content), false);
        }
    }

    pub(super) fn validate(&self) -> Result<(), Corrupt> {
        let (count, size) = match &*self.readable() {
            Content::Packed(pack) => pack.validate().map(|()| (pack.count(), pack.size()))?,
            Content::Plain(element) | Content::Compressed(element) => (1, element.len()),
        };
        Corrupt::unless(
            count > 0 && (count, size) == (self.count(), self.size),
            "a node is empty or miscounted",
        )
    }

    /// The content, never compressed.
    #[inline]
    fn readable(&self) -> Cow<'_, Content<P>> {
        let Content::Compressed(compressed) = &*self.content else {
            return Cow::Borrowed(&self.content);
        };
        let bytes =
            lzf::decompress(compressed, self.size).expect("the node compressed these bytes itself");
        Cow::Owned(if self.is_plain {
            Content::Plain(bytes.into())
        } else {
            Content::Packed(P::restore(&bytes, self.count()))
        })
    }
}
