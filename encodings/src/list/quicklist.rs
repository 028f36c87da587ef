//! The quicklist: a sequence of listpacks, of which those far from the ends may be compressed.
//!
//! The design is Matt Stancliff's, for Redis. Here the nodes stand in a ring buffer and not in a linked
//! list, so finding an index reads only their counts, and copies of a list share nodes until they differ.
//!
//! ```text
//! list-compress-depth 1:   [ a b c ] [ LZF ] [ LZF ] [ one long element ] [ LZF ] [ y z ]
//! ```
//!
//! # Invariants
//! - No node is empty, and their counts add up to the length.
//! - The first and last `depth` nodes are not compressed.

use std::collections::VecDeque;
use std::ops::Range;

use super::pack::{Capacity, Pack};
use super::{End, ListEncoding};
use crate::defrag::Defrag;
use crate::encoding::{Corrupt, Direction, DoesNotFit, Encoding};
use crate::flow::Flow;
use crate::item::Item;
use crate::listpack::Listpack;
use crate::memory::allocation_size;
use crate::settings::Settings;

type Node = super::node::Node<Listpack>;

#[derive(Clone)]
pub(super) struct Quicklist {
    nodes: VecDeque<Node>,
    len: usize,
    node_bytes: usize,
    /// The settings as of the last write.
    capacity: Capacity,
    depth: usize,
}

impl Quicklist {
    pub(super) fn new(settings: &Settings) -> Self {
        let (capacity, depth) = (Capacity::of(settings), settings.list_compress_depth);
        Self {
            nodes: VecDeque::new(),
            len: 0,
            node_bytes: 0,
            capacity,
            depth,
        }
    }

    /// The node that holds `index`, and the index within it, found from the nearer end.
    #[inline]
    fn locate(&self, index: usize) -> Option<(usize, usize)> {
        let mut from_tail = self.len.checked_sub(index + 1)?;
        let mut from_head = index;
        let reaches = |left: &mut usize, node: &Node| {
            left.checked_sub(node.count())
                .map(|rest| *left = rest)
                .is_none()
        };
        if from_head <= from_tail {
            self.nodes
                .iter()
                .position(|node| reaches(&mut from_head, node))
                .map(|position| (position, from_head))
        } else {
            let position = self
                .nodes
                .iter()
                .rposition(|node| reaches(&mut from_tail, node))?;
            Some((position, self.nodes[position].count() - 1 - from_tail))
        }
    }

    /// Changes a node, and keeps the totals.
    #[inline]
    fn change<R>(&mut self, position: usize, change: impl FnOnce(&mut Node) -> R) -> R {
        let node = &mut self.nodes[position];
        let (count, bytes) = (node.count(), node.heap_bytes());
        let result = change(node);
        self.len = self.len - count + node.count();
        self.node_bytes = self.node_bytes - bytes + node.heap_bytes();
        result
    }

    #[inline]
    fn edit<R>(&mut self, position: usize, edit: impl FnOnce(&mut Listpack) -> R) -> R {
        self.change(position, |node| node.edit(edit))
    }

    fn add_node(&mut self, position: usize, node: Node) {
        self.len += node.count();
        self.node_bytes += node.heap_bytes();
        self.nodes.insert(position, node);
    }

    fn drop_nodes(&mut self, positions: Range<usize>) {
        for node in self.nodes.drain(positions) {
            self.len -= node.count();
            self.node_bytes -= node.heap_bytes();
        }
        if self.nodes.len() < self.nodes.capacity() / 4 {
            self.nodes.shrink_to(self.nodes.len() * 2);
        }
    }

    #[inline]
    fn has_room(&self, position: usize, element: &[u8]) -> bool {
        self.nodes
            .get(position)
            .is_some_and(|node| node.has_room(element, self.capacity))
    }

    /// Puts `element` before the node at `position`, or after the last.
    #[inline]
    fn insert_between(&mut self, position: usize, element: &[u8]) {
        let item = Item::compact(element);
        if self.has_room(position.wrapping_sub(1), element) {
            self.edit(position - 1, |listpack| listpack.push(item));
        } else if self.has_room(position, element) {
            self.edit(position, |listpack| {
                listpack.insert(Listpack::FIRST, &[item])
            });
        } else {
            self.add_node(position, Node::of(element, self.capacity));
        }
    }

    /// Joins the node at `position` to the one before, if they fit in one.
    fn merge_at(&mut self, position: usize) {
        let (Some(left), Some(right)) = (
            self.nodes.get(position.wrapping_sub(1)),
            self.nodes.get(position),
        ) else {
            return;
        };
        if left.fits_with(right, self.capacity) {
            let right = self.edit(position, std::mem::take);
            self.edit(position - 1, |left| left.append(&right));
            self.drop_nodes(position..position + 1);
        }
    }

    /// Restores the rule of compression, after a change around `position`.
    #[inline]
    fn recompress(&mut self, position: usize) {
        if self.depth == 0 {
            return;
        }
        let count = self.nodes.len();
        let inner = self.depth.min(count)..count.saturating_sub(self.depth);
        for outer in (0..inner.start).chain(inner.end..count) {
            self.change(outer, Node::decompress);
        }
        // A change adds at most two nodes, which may push as many others away from an end.
        let near = |position: usize| position.saturating_sub(2)..position + 3;
        for position in near(position)
            .chain(near(inner.start))
            .chain(near(inner.end))
            .filter(|position| inner.contains(position))
        {
            self.change(position, Node::compress);
        }
    }
}

impl Encoding for Quicklist {
    fn name(&self) -> &'static str {
        "quicklist"
    }

    fn len(&self) -> usize {
        self.len
    }

    fn heap_bytes(&self) -> usize {
        allocation_size(self.nodes.capacity() * size_of::<Node>()) + self.node_bytes
    }

    fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        defrag.each(self.nodes.len(), |defrag, index| {
            self.nodes[index].defragment(defrag)
        })
    }

    fn validate(&self) -> Result<(), Corrupt> {
        self.nodes.iter().try_for_each(Node::validate)?;
        let mut outer = self
            .nodes
            .iter()
            .take(self.depth)
            .chain(self.nodes.iter().rev().take(self.depth));
        Corrupt::unless(
            !outer.any(Node::is_compressed),
            "a node near an end is compressed",
        )?;
        Corrupt::unless(
            self.len == self.nodes.iter().map(Node::count).sum(),
            "the list's length is wrong",
        )?;
        Corrupt::unless(
            self.node_bytes == self.nodes.iter().map(Node::heap_bytes).sum(),
            "the list's size is wrong",
        )
    }
}

impl ListEncoding for Quicklist {
    fn insert(
        &mut self,
        index: usize,
        element: &[u8],
        settings: &Settings,
    ) -> Result<(), DoesNotFit> {
        (self.capacity, self.depth) = (Capacity::of(settings), settings.list_compress_depth);
        let (position, within) = self.locate(index).unwrap_or((self.nodes.len(), 0));
        if within == 0 {
            self.insert_between(position, element);
        } else if self.has_room(position, element) {
            self.edit(position, |listpack| {
                listpack.insert_at(within, Item::compact(element))
            });
        } else {
            let rest = self.edit(position, |listpack| listpack.split_off(within));
            self.add_node(position + 1, Node::packed(rest));
            self.insert_between(position + 1, element);
            self.merge_at(position + 2);
            self.merge_at(position);
        }
        self.recompress(position);
        Ok(())
    }

    fn replace(
        &mut self,
        index: usize,
        element: &[u8],
        settings: &Settings,
    ) -> Result<(), DoesNotFit> {
        let Some((position, within)) = self.locate(index) else {
            return Ok(());
        };
        let capacity = Capacity::of(settings);
        if self.change(position, |node| node.replace(within, element, capacity)) {
            self.recompress(position);
            return Ok(());
        }
        self.remove_range(index..index + 1);
        self.insert(index, element, settings)
    }

    fn remove_range(&mut self, indexes: Range<usize>) {
        let Some((first, within)) = self.locate(indexes.start).filter(|_| !indexes.is_empty())
        else {
            return;
        };
        let (mut position, mut left) = (first, indexes.len());
        let remove_part = |list: &mut Self, position, indexes: Range<usize>| {
            list.edit(position, |listpack| listpack.remove_range(indexes));
        };
        if within > 0 {
            let count = left.min(self.nodes[position].count() - within);
            remove_part(self, position, within..within + count);
            (position, left) = (position + 1, left - count);
        }
        let whole = self
            .nodes
            .range(position..)
            .map_while(|node| left.checked_sub(node.count()).map(|rest| left = rest))
            .count();
        if whole > 0 {
            self.drop_nodes(position..position + whole);
        }
        if left > 0 {
            remove_part(self, position, 0..left);
        }
        self.recompress(first);
    }

    fn remove_equal(&mut self, element: &[u8], from: End, most: usize) -> usize {
        let (element, mut removed, mut emptied) = (Item::compact(element), 0, 0);
        for step in 0..self.nodes.len() {
            if removed == most {
                break;
            }
            let position = if from == End::Head {
                step
            } else {
                self.nodes.len() - 1 - step
            };
            if !self.nodes[position].contains(element) {
                continue;
            }
            removed += self.change(position, |node| {
                let was_compressed = node.is_compressed();
                let count = node.remove_equal(element, from, most - removed);
                if was_compressed {
                    node.compress();
                }
                count
            });
            emptied += usize::from(self.nodes[position].count() == 0);
        }
        if emptied > 0 {
            self.nodes.retain(|node| node.count() > 0);
            self.node_bytes = self.nodes.iter().map(Node::heap_bytes).sum();
            self.recompress(0);
        }
        removed
    }

    fn walk(
        &self,
        start: usize,
        direction: Direction,
        visit: &mut dyn FnMut(Item<'_>) -> Flow,
    ) -> Flow {
        let Some((position, within)) = self.locate(start) else {
            return Flow::Continue(());
        };
        self.nodes[position].walk(within, direction, visit)?;
        match direction {
            Direction::Forward => self
                .nodes
                .range(position + 1..)
                .try_for_each(|node| node.walk_all(direction, visit)),
            Direction::Backward => self
                .nodes
                .range(..position)
                .rev()
                .try_for_each(|node| node.walk_all(direction, visit)),
        }
    }

    fn duplicate(&self) -> Box<dyn ListEncoding> {
        Box::new(self.clone())
    }

    fn has_shrunk(&self, settings: &Settings) -> bool {
        self.nodes.len() == 1 && self.nodes[0].fits(Capacity::of(settings).half())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inner_nodes_are_compressed_from_whichever_end_they_came() {
        let settings = Settings {
            list_listpack_size: 10,
            list_compress_depth: 2,
            ..Settings::default()
        };
        let mut list = Quicklist::new(&settings);
        for end in [End::Head, End::Tail].repeat(50) {
            list.push(end, b"an element that repeats", &settings)
                .unwrap();
        }
        list.replace(45, b"another", &settings).unwrap();
        let inner = 2..list.nodes.len() - 2;
        assert!(inner.len() >= 6);
        assert!(
            list.nodes
                .iter()
                .enumerate()
                .all(|(position, node)| node.is_compressed() == inner.contains(&position))
        );
    }
}
