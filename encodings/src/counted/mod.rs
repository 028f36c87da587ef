//! A counted B+tree: a sequence of leaves, in which an item is found by its rank or by its key in O(log n).
//!
//! A branch holds, for each child, the number of items under it and the key of the first. (Comer, "The Ubiquitous
//! B-Tree", 1979; the counts are Tatham's "Counted B-Trees".) Nodes know their parents, so whoever holds a leaf gets
//! its rank, or changes it, without comparing a key.
//!
//! ```text
//!                 keys   |  1 |  7 | 20 |
//!                 counts |  3 |  2 |  4 |
//!                         /     |     \
//!               [1 4 5] <-> [7 9] <-> [20 21 30 44]
//! ```
//!
//! What a leaf holds, and when it splits or joins its neighbour, is up to the user.
//!
//! # Invariants
//! - All leaves are equally deep, and are linked in order. A lone leaf has no branch, and a root has two children or more.
//! - Leaves and branches are each numbered from zero without gaps, so memory follows the number of items.

mod branch;
mod shape;
#[cfg(test)]
mod tests;

use branch::Branch;

use crate::defrag::Defrag;
use crate::encoding::{Corrupt, Direction};
use crate::flow::Flow;
use crate::memory::prefetch_all;
use crate::paged_vec::PagedVec;

/// The number of no node.
const NONE: u32 = u32::MAX;

/// A run of items.
pub(crate) trait Leaf {
    /// What items are ordered by, or `()`.
    type Key: Copy + Default + PartialOrd;

    fn len(&self) -> usize;
    /// It is not asked of an empty leaf.
    fn first_key(&self) -> Self::Key;
    fn heap_bytes(&self) -> usize;
}

/// The number of a leaf, until the next [`remove`](Tree::remove).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LeafId(pub(crate) u32);

/// The links come first, beside what is read first of the leaf.
#[derive(Clone)]
#[repr(C)]
struct Linked<L> {
    parent: u32,
    previous: u32,
    next: u32,
    leaf: L,
}

pub(crate) struct Tree<L: Leaf> {
    leaves: PagedVec<Linked<L>>,
    branches: PagedVec<Branch<L::Key>>,
    /// A leaf if the height is zero, and otherwise a branch.
    root: u32,
    height: u8,
    first: u32,
    last: u32,
    len: usize,
    leaf_bytes: usize,
}

impl<L: Leaf> Default for Tree<L> {
    fn default() -> Self {
        let (leaves, branches) = Default::default();
        Self {
            leaves,
            branches,
            root: NONE,
            height: 0,
            first: NONE,
            last: NONE,
            len: 0,
            leaf_bytes: 0,
        }
    }
}

impl<L: Leaf + Clone> Clone for Tree<L> {
    fn clone(&self) -> Self {
        let leaves = self.leaves.clone();
        let leaf_bytes = leaves.iter().map(|linked| linked.leaf.heap_bytes()).sum();
        Self {
            leaves,
            branches: self.branches.clone(),
            leaf_bytes,
            ..*self
        }
    }
}

#[inline]
fn some(id: u32) -> Option<LeafId> {
    (id != NONE).then_some(LeafId(id))
}

impl<L: Leaf> Tree<L> {
    /// The number of items.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Its own memory, and that of its leaves.
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.leaves.heap_bytes() + self.branches.heap_bytes() + self.leaf_bytes
    }

    /// Moves its nodes, and has `visit` move what each leaf owns.
    pub(crate) fn defragment(
        &mut self,
        defrag: &mut Defrag<'_>,
        mut visit: impl FnMut(&mut Defrag<'_>, &mut L) -> Flow,
    ) -> Flow {
        defrag.each(2, |defrag, part| match part {
            0 => self
                .leaves
                .defragment(defrag, |defrag, linked| visit(defrag, &mut linked.leaf)),
            _ => self.branches.defragment(defrag, |_, _| Flow::Continue(())),
        })
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<LeafId> {
        some(self.first)
    }

    #[inline]
    pub(crate) fn last(&self) -> Option<LeafId> {
        some(self.last)
    }

    #[inline]
    pub(crate) fn leaf(&self, id: LeafId) -> &L {
        &self.leaves[id.0 as usize].leaf
    }

    #[inline]
    pub(crate) fn neighbour(&self, id: LeafId, direction: Direction) -> Option<LeafId> {
        let linked = &self.leaves[id.0 as usize];
        some(if direction == Direction::Forward {
            linked.next
        } else {
            linked.previous
        })
    }

    /// The leaves from `start` on.
    #[inline]
    pub(crate) fn walk(
        &self,
        start: Option<LeafId>,
        direction: Direction,
    ) -> impl Iterator<Item = &L> {
        std::iter::successors(start, move |&id| self.neighbour(id, direction))
            .map(|id| self.leaf(id))
    }

    /// The leaf that holds the item of this rank, and the item's position in it.
    #[inline]
    pub(crate) fn locate(&self, mut rank: usize) -> Option<(LeafId, usize)> {
        if rank >= self.len {
            return None;
        }
        let mut node = self.root;
        for _ in 0..self.height {
            (node, rank) = self.branch(node).child_at_rank(rank);
        }
        Some((LeafId(node), rank))
    }

    /// The rank of a leaf's first item.
    #[inline]
    pub(crate) fn rank_of(&self, id: LeafId) -> usize {
        let (mut node, mut parent, mut rank) = (id.0, self.leaves[id.0 as usize].parent, 0);
        while parent != NONE {
            let branch = self.branch(parent);
            rank += branch.counts()[..branch.position_of(node)]
                .iter()
                .sum::<usize>();
            (node, parent) = (parent, branch.parent);
        }
        rank
    }

    /// Starts loading what is read first to rank a leaf or to change it.
    #[inline]
    pub(crate) fn prefetch_parent(&self, id: LeafId) {
        self.branches
            .get(self.leaves[id.0 as usize].parent as usize)
            .inspect(|parent| prefetch_all(*parent));
    }

    /// The last leaf that starts before `key`, or else the first. Of leaves that start at `key`, `is_before` decides.
    #[inline]
    pub(crate) fn search(&self, key: L::Key, is_before: impl Fn(&L) -> bool) -> Option<LeafId> {
        let mut node = some(self.root)?.0;
        for below in (0..self.height).rev() {
            let branch = self.branch(node);
            let keys = &branch.keys()[1..];
            // Counting has no branch to mispredict, and its cache misses overlap.
            let mut position = keys.iter().filter(|&&first| first < key).count();
            if keys.get(position) == Some(&key) {
                let ties = keys[position..].partition_point(|&first| first == key);
                position += branch.children()[position + 1..][..ties].partition_point(|&child| {
                    let leftmost =
                        (0..below).fold(child, |node, _| self.branch(node).children()[0]);
                    is_before(self.leaf(LeafId(leftmost)))
                });
            }
            node = branch.children()[position];
        }
        Some(LeafId(node))
    }

    /// Changes a leaf. One that is left empty must be removed or refilled before the next search.
    #[inline]
    pub(crate) fn edit<R>(&mut self, id: LeafId, edit: impl FnOnce(&mut L) -> R) -> R {
        let Linked { leaf, parent, .. } = &mut self.leaves[id.0 as usize];
        let (len, bytes) = (leaf.len(), leaf.heap_bytes());
        let result = edit(leaf);
        self.leaf_bytes = self.leaf_bytes - bytes + leaf.heap_bytes();
        let (parent, gain) = (*parent, leaf.len().wrapping_sub(len) as isize);
        let key = (leaf.len() > 0).then(|| leaf.first_key());
        self.len = self.len.wrapping_add_signed(gain);
        self.report(parent, id.0, gain, key);
        result
    }

    /// Tells `parent` and those above it how many items `node` has gained, and what it now starts with.
    #[inline]
    fn report(&mut self, mut parent: u32, mut node: u32, gain: isize, mut key: Option<L::Key>) {
        while parent != NONE {
            let branch = &mut self.branches[parent as usize];
            let position = branch.position_of(node);
            branch.update(position, gain, key);
            key = key.filter(|_| position == 0);
            (node, parent) = (parent, branch.parent);
        }
    }

    #[inline]
    fn branch(&self, id: u32) -> &Branch<L::Key> {
        &self.branches[id as usize]
    }

    /// Checks every invariant, and that no leaf is empty.
    pub(crate) fn validate(&self) -> Result<(), Corrupt> {
        let (mut level, mut branches) = (
            Vec::from_iter(some(self.root).map(|root| (root.0, NONE))),
            0,
        );
        for height in (1..=self.height).rev() {
            branches += level.len();
            let mut below = Vec::new();
            for (id, parent) in level {
                let branch = self.branch(id);
                Corrupt::unless(branch.parent == parent, "a branch names the wrong parent")?;
                Corrupt::unless(
                    branch.len() > usize::from(parent == NONE),
                    "a branch is needless",
                )?;
                for (position, &child) in branch.children().iter().enumerate() {
                    let noted = (branch.keys()[position], branch.counts()[position]);
                    Corrupt::unless(
                        noted == self.summary(child, height - 1),
                        "a key or a count is wrong",
                    )?;
                    below.push((child, id));
                }
            }
            level = below;
        }
        let (mut previous, mut next, mut len, mut bytes) = (NONE, self.first, 0, 0);
        for &(id, parent) in &level {
            let linked = &self.leaves[id as usize];
            Corrupt::unless(
                (next, linked.previous, linked.parent) == (id, previous, parent),
                "a link is wrong",
            )?;
            Corrupt::unless(linked.leaf.len() > 0, "a leaf is empty")?;
            (previous, next, len, bytes) = (
                id,
                linked.next,
                len + linked.leaf.len(),
                bytes + linked.leaf.heap_bytes(),
            );
        }
        Corrupt::unless(
            (previous, next) == (self.last, NONE),
            "the last leaf is wrong",
        )?;
        Corrupt::unless(
            (level.len(), branches) == (self.leaves.len(), self.branches.len()),
            "a node is lost",
        )?;
        Corrupt::unless(
            (len, bytes) == (self.len, self.leaf_bytes),
            "the tree's count or size is wrong",
        )
    }
}
