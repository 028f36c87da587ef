//! How members come into leaves and leave them, and how the index follows those that move.

use std::ops::Range;

use super::leaf::{Leaf, MOST_BYTES, SLOTS, record_size};
use super::{BTree, handle_of, slot_of};
use crate::counted::LeafId;
use crate::encoding::Direction;
use crate::segmented::{Handle, Slot};

impl BTree {
    /// Puts a member in the tree, and returns the handle that the index is to get.
    #[inline]
    pub(super) fn add(&mut self, member: &[u8], score: f64) -> Handle {
        let size = record_size(member);
        let previous = loop {
            let found = self
                .members
                .search(score, |leaf, pos| leaf.compare(pos, member, score).is_lt());
            let Some((id, pos)) = found else { break None };
            let tree = &mut self.members.tree;
            if tree.leaf(id).has_room(1, size) {
                return handle_of(id, tree.edit(id, |leaf| leaf.insert(pos, member, score)));
            }
            // A set that grows at one end leaves full leaves behind, and a long member gets one of its own.
            let len = tree.leaf(id).positions().end;
            let is_at_end = pos == 0 || (pos == len && tree.last() == Some(id));
            match if is_at_end || len == 1 || size > MOST_BYTES / 2 {
                pos
            } else {
                len / 2
            } {
                0 => break tree.neighbour(id, Direction::Backward),
                cut if cut == len => break Some(id),
                cut => self.split(id, cut..len),
            }
        };
        let mut leaf = Leaf::default();
        let slot = leaf.insert(0, member, score);
        handle_of(self.members.tree.insert(previous, leaf), slot)
    }

    /// Takes members from the tree, which the index no longer leads to.
    #[inline]
    pub(super) fn cut(&mut self, id: LeafId, positions: Range<usize>) {
        let tree = &mut self.members.tree;
        tree.edit(id, |leaf| leaf.remove(positions));
        let (len, bytes) = (tree.leaf(id).positions().end, tree.leaf(id).bytes());
        if len == 0 {
            return self.drop_leaf(id);
        }
        if len > SLOTS / 4 || bytes > MOST_BYTES / 4 {
            return;
        }
        // The two together stay well short of their next split.
        let heir = [Direction::Backward, Direction::Forward]
            .into_iter()
            .find_map(|side| {
                let heir = tree.neighbour(id, side)?;
                let pos = if side == Direction::Forward {
                    0
                } else {
                    tree.leaf(heir).positions().end
                };
                tree.leaf(heir)
                    .has_room(len + SLOTS / 4, bytes + MOST_BYTES / 4)
                    .then_some((heir, pos))
            });
        if let Some((heir, pos)) = heir {
            self.join(id, heir, pos);
        }
    }

    /// The hashes and handles of some members. Their buckets are asked for, so that the cache misses overlap.
    pub(super) fn indexed(
        &self,
        id: LeafId,
        positions: Range<usize>,
    ) -> impl Iterator<Item = (u64, Handle)> + use<> {
        let mut all = [Default::default(); SLOTS];
        for (row, pos) in all.iter_mut().zip(positions.clone()) {
            *row = self.members.indexed((id, pos));
            self.index.prefetch_bucket(row.0);
        }
        all.into_iter().take(positions.len())
    }

    pub(super) fn index_slot(&self, hash: u64, handle: Handle) -> Slot {
        self.index
            .find(hash, |other| other == handle)
            .expect("the index holds every member")
    }

    /// Moves the last members of a leaf to a new one.
    #[cold]
    fn split(&mut self, id: LeafId, positions: Range<usize>) {
        let (moving, tree, mut upper) = (
            self.indexed(id, positions.clone()),
            &mut self.members.tree,
            Leaf::default(),
        );
        tree.edit(id, |leaf| {
            upper.copy_from(0, leaf, positions.clone());
            leaf.remove(positions);
        });
        let upper = tree.insert(Some(id), upper);
        self.repoint(moving, upper, 0);
    }

    /// Moves all members of a leaf to `pos` in another.
    #[cold]
    fn join(&mut self, id: LeafId, heir: LeafId, pos: usize) {
        let leaf = self.members.tree.leaf(id).clone();
        let moving = self.indexed(id, leaf.positions());
        self.members
            .tree
            .edit(heir, |heir| heir.copy_from(pos, &leaf, leaf.positions()));
        self.repoint(moving, heir, pos);
        self.drop_leaf(id);
    }

    #[cold]
    fn drop_leaf(&mut self, id: LeafId) {
        self.members.tree.remove(id);
        let former = self.members.tree.next_id();
        if former != id {
            let rows = self.indexed(id, self.members.tree.leaf(id).positions());
            self.repoint(
                rows.map(|(hash, handle)| (hash, handle_of(former, slot_of(handle)))),
                id,
                0,
            );
        }
    }

    /// Tells the index that members now stand in a leaf, from `first` on.
    fn repoint(&mut self, moved: impl Iterator<Item = (u64, Handle)>, id: LeafId, first: usize) {
        for (pos, (hash, old)) in (first..).zip(moved) {
            self.index.replace(
                self.index_slot(hash, old),
                handle_of(id, self.members.tree.leaf(id).slot(pos)),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::encoding::Encoding;
    use crate::random::{HashSeed, Rng};
    use crate::settings::Settings;
    use crate::zset::ZSetEncoding;

    #[test]
    fn leaves_split_and_join_under_members_of_any_length() {
        for longest in [1, 300, 70_000] {
            let (mut zset, mut model, mut rng) =
                (BTree::new(HashSeed(1)), HashMap::new(), Rng::new(2));
            for step in 0..40_000 {
                let (number, score) = (rng.below(3000), rng.below(500) as f64);
                let padding = if number % 50 == 0 {
                    longest
                } else {
                    number % longest.min(300)
                };
                let member = [number.to_string().into_bytes(), vec![b'.'; padding]].concat();
                if step < 15_000 && rng.below(4) > 0 {
                    assert_eq!(
                        zset.insert(&member, score, &Settings::default()),
                        Ok(model.insert(number, score))
                    );
                } else {
                    assert_eq!(zset.score(&member), model.get(&number).copied());
                    assert_eq!(zset.remove(&member), model.remove(&number).is_some());
                }
                if step % 1000 == 0 {
                    zset.validate().unwrap();
                    assert!(longest > 1 || zset.heap_bytes() < 4000 + 100 * model.len());
                }
            }
        }
    }
}
