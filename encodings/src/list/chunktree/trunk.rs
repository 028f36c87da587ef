//! The nodes between a list's ends, in a counted tree.

use std::iter::successors;
use std::ops::Range;

use super::chunk::Chunk;
use crate::counted::{Leaf, LeafId, Tree};
use crate::defrag::Defrag;
use crate::encoding::{Corrupt, Direction};
use crate::flow::Flow;
use crate::item::Item;
use crate::list::End;
use crate::list::pack::{Capacity, Pack};

pub(super) type Node = crate::list::node::Node<Chunk>;

impl Leaf for Node {
    type Key = ();

    #[inline]
    fn len(&self) -> usize {
        self.count()
    }

    #[inline]
    fn first_key(&self) {}

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.heap_bytes()
    }
}

/// How many nodes stay uncompressed at the head, and at the tail.
pub(super) type Margins = [usize; 2];

/// The way from one end to the other.
fn inwards(end: End) -> Direction {
    if end == End::Head {
        Direction::Forward
    } else {
        Direction::Backward
    }
}

/// Removing a node renumbers another, so an index is what names a position across a change.
#[derive(Clone, Default)]
pub(super) struct Trunk(Tree<Node>);

impl Trunk {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    pub(super) fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        self.0
            .defragment(defrag, |defrag, node| node.defragment(defrag))
    }

    /// The node at one end.
    #[inline]
    pub(super) fn peek(&self, end: End) -> Option<&Node> {
        self.end(end).map(|id| self.0.leaf(id))
    }

    pub(super) fn push(&mut self, end: End, node: Node) {
        self.0
            .insert(self.0.last().filter(|_| end == End::Tail), node);
    }

    pub(super) fn pop(&mut self, end: End) -> Option<Node> {
        self.end(end).map(|id| self.0.remove(id))
    }

    /// Visits elements from `start` on, until `visit` breaks.
    pub(super) fn walk(
        &self,
        start: usize,
        direction: Direction,
        visit: &mut dyn FnMut(Item<'_>) -> Flow,
    ) -> Flow {
        let Some((id, within)) = self.0.locate(start) else {
            return Flow::Continue(());
        };
        self.0.leaf(id).walk(within, direction, visit)?;
        let mut rest = self.0.walk(self.0.neighbour(id, direction), direction);
        rest.try_for_each(|node| node.walk_all(direction, visit))
    }

    pub(super) fn insert(&mut self, index: usize, element: &[u8], capacity: Capacity) {
        let (before, after) = (self.0.locate(index.wrapping_sub(1)), self.0.locate(index));
        let mut positions = before
            .map(|(id, last)| (id, last + 1))
            .into_iter()
            .chain(after);
        if let Some((id, within)) =
            positions.find(|&(id, _)| self.0.leaf(id).has_room(element, capacity))
        {
            return self.edit(id, |chunk| chunk.insert_at(within, Item::compact(element)));
        }
        let Some((id, within @ 1..)) = after else {
            self.0
                .insert(before.map(|(id, _)| id), Node::of(element, capacity));
            return;
        };
        let rest = self.edit(id, |chunk| chunk.split_off(within));
        let end = index + 1 + rest.count();
        self.0.insert(Some(id), Node::packed(rest));
        self.insert(index, element, capacity);
        self.join_at(end, capacity);
        self.join_at(index - within, capacity);
    }

    pub(super) fn replace(&mut self, index: usize, element: &[u8], capacity: Capacity) {
        let Some((id, within)) = self.0.locate(index) else {
            return;
        };
        if !self
            .0
            .edit(id, |node| node.replace(within, element, capacity))
        {
            self.remove_range(index..index + 1, capacity);
            self.insert(index, element, capacity);
        }
    }

    pub(super) fn remove_range(&mut self, indexes: Range<usize>, capacity: Capacity) {
        let mut left = indexes.len();
        while left > 0
            && let Some((id, within)) = self.0.locate(indexes.start)
        {
            let count = left.min(self.0.leaf(id).count() - within);
            if count == self.0.leaf(id).count() {
                self.0.remove(id);
            } else {
                self.edit(id, |chunk| chunk.remove_range(within..within + count));
            }
            left -= count;
        }
        self.join_around(indexes.start.wrapping_sub(1), capacity);
        self.join_around(indexes.start, capacity);
    }

    /// Removes up to `most` equal elements from the nearest node to `from` that has any, not counting those that
    /// lie wholly within `skip` elements of it. Gives where that node now lies, and how many it has lost.
    pub(super) fn remove_equal(
        &mut self,
        element: Item<'_>,
        from: End,
        skip: usize,
        most: usize,
    ) -> Option<(Range<usize>, usize)> {
        let index = if from == End::Head {
            skip
        } else {
            self.len().checked_sub(skip + 1)?
        };
        let mut ids = self.ids(self.0.locate(index).map(|(id, _)| id), inwards(from));
        let id = ids.find(|&id| self.0.leaf(id).contains(element))?;
        drop(ids);
        let removed = self
            .0
            .edit(id, |node| node.remove_equal(element, from, most));
        let (start, count) = (self.0.rank_of(id), self.0.leaf(id).count());
        if count == 0 {
            self.0.remove(id);
        }
        Some((start..start + count, removed))
    }

    /// Joins the node that holds `index` to its neighbours, as far as they fit in one with room to spare.
    pub(super) fn join_around(&mut self, index: usize, capacity: Capacity) {
        let Some((id, within)) = self.0.locate(index) else {
            return;
        };
        let (start, count) = (index - within, self.0.leaf(id).count());
        // A join that filled a node would be undone by the next insertion.
        let roomy = Capacity {
            bytes: capacity.bytes / 8 * 7,
            ..capacity
        };
        self.join_at(start + count, roomy);
        self.join_at(start, roomy);
    }

    /// Restores the rule of compression, after a change at an end or around `index`.
    pub(super) fn recompress(&mut self, index: usize, margins: Margins) {
        // A change adds at most two nodes, which may push as many others away from an end.
        const NEAR: usize = 3;
        let (mut outer, mut changed) = (Vec::new(), Vec::new());
        let here = self.0.locate(index).map(|(id, _)| id).or(self.0.last());
        for (end, margin) in [End::Head, End::Tail].into_iter().zip(margins) {
            let mut ids = self.ids(self.end(end), inwards(end));
            outer.extend(ids.by_ref().take(margin));
            changed.extend(
                ids.take(NEAR)
                    .chain(self.ids(here, inwards(end)).take(NEAR)),
            );
        }
        changed.retain(|id| !outer.contains(id));
        outer
            .into_iter()
            .for_each(|id| self.0.edit(id, Node::decompress));
        changed
            .into_iter()
            .for_each(|id| self.0.edit(id, Node::compress));
    }

    pub(super) fn validate(&self, margins: Margins) -> Result<(), Corrupt> {
        self.0.validate()?;
        self.nodes(End::Head).try_for_each(Node::validate)?;
        let mut outer = self
            .nodes(End::Head)
            .take(margins[0])
            .chain(self.nodes(End::Tail).take(margins[1]));
        Corrupt::unless(
            !outer.any(Node::is_compressed),
            "a node near an end is compressed",
        )
    }

    /// The nodes, from one end on.
    pub(super) fn nodes(&self, from: End) -> impl Iterator<Item = &Node> {
        self.0.walk(self.end(from), inwards(from))
    }

    #[inline]
    fn end(&self, end: End) -> Option<LeafId> {
        if end == End::Head {
            self.0.first()
        } else {
            self.0.last()
        }
    }

    fn ids(&self, start: Option<LeafId>, direction: Direction) -> impl Iterator<Item = LeafId> {
        successors(start, move |&id| self.0.neighbour(id, direction))
    }

    fn edit<R>(&mut self, id: LeafId, edit: impl FnOnce(&mut Chunk) -> R) -> R {
        self.0.edit(id, |node| node.edit(edit))
    }

    /// Joins a node that starts at `index` to the one before, if they fit in one.
    fn join_at(&mut self, index: usize, capacity: Capacity) {
        if let Some((right, 0)) = self.0.locate(index)
            && let Some(left) = self.0.neighbour(right, Direction::Backward)
            && self.0.leaf(left).fits_with(self.0.leaf(right), capacity)
        {
            let moved = self.edit(right, std::mem::take);
            self.edit(left, |chunk| chunk.append(&moved));
            self.0.remove(right);
        }
    }
}
