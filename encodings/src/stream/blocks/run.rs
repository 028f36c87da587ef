//! The full blocks in order: a ring of shelves, each a ring of blocks beside their first ids.
//!
//! The two levels keep every step short. No ring is long, and a copy of the run shares whole shelves.

use std::collections::VecDeque;
use std::sync::Arc;

use super::block::Block;
use crate::defrag::Defrag;
use crate::encoding::{Corrupt, Direction};
use crate::flow::Flow;
use crate::memory::allocation_size;
use crate::stream::StreamId;

/// The most blocks on a shelf. The tests take few, so that their runs have many shelves.
const SHELF: usize = if cfg!(test) { 4 } else { 256 };

type Shelf = VecDeque<(StreamId, Arc<Block>)>;

/// The numbers of a shelf, and of a block on it.
#[derive(Clone, Copy, Default)]
pub(super) struct Position(usize, usize);

#[derive(Clone, Default)]
pub(super) struct Run {
    shelves: VecDeque<Arc<Shelf>>,
    blocks: usize,
    entries: usize,
    /// The memory of the shelves and the blocks.
    bytes: usize,
}

fn shared_size<T>() -> usize {
    allocation_size(2 * size_of::<usize>() + size_of::<T>())
}

fn ring_bytes<T>(ring: &VecDeque<T>) -> usize {
    allocation_size(ring.capacity() * size_of::<T>())
}

fn shelf_bytes(shelf: &Shelf) -> usize {
    shared_size::<Shelf>() + ring_bytes(shelf)
}

fn block_bytes(block: &Block) -> usize {
    shared_size::<Block>() + block.heap_bytes()
}

fn move_ring<T>(ring: &mut VecDeque<T>, defrag: &mut Defrag<'_>) {
    if defrag.should_move(ring_bytes(ring)) {
        let mut moved = VecDeque::with_capacity(ring.capacity());
        moved.append(ring);
        *ring = moved;
    }
}

fn give_back<T>(ring: &mut VecDeque<T>) {
    if ring.len() <= ring.capacity() / 4 {
        ring.shrink_to(ring.len() * 2);
    }
}

impl Run {
    #[inline]
    pub(super) fn entries(&self) -> usize {
        self.entries
    }

    #[inline]
    pub(super) fn blocks(&self) -> usize {
        self.blocks
    }

    pub(super) fn shelves(&self) -> usize {
        self.shelves.len()
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        ring_bytes(&self.shelves) + self.bytes
    }

    pub(super) fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        defrag.each(self.shelves.len(), |defrag, number| {
            defrag.arc(&mut self.shelves[number], |defrag, shelf| {
                defrag.each(shelf.len(), |defrag, slot| {
                    defrag.arc(&mut shelf[slot].1, |defrag, block| block.defragment(defrag))
                })?;
                move_ring(shelf, defrag);
                Flow::Continue(())
            })
        })?;
        move_ring(&mut self.shelves, defrag);
        Flow::Continue(())
    }

    #[inline]
    pub(super) fn get(&self, Position(shelf, slot): Position) -> Option<&Block> {
        self.shelves
            .get(shelf)?
            .get(slot)
            .map(|(_, block)| &**block)
    }

    /// The last block that starts at or before `id`, or else the first.
    #[inline]
    pub(super) fn find(&self, id: StreamId) -> Position {
        if self
            .get(Position::default())
            .is_none_or(|block| id <= block.last())
        {
            return Position::default();
        }
        let shelf = self.shelves.partition_point(|shelf| shelf[0].0 <= id) - 1;
        Position(
            shelf,
            self.shelves[shelf].partition_point(|&(first, _)| first <= id) - 1,
        )
    }

    /// The blocks from `start` on.
    #[inline]
    pub(super) fn walk(
        &self,
        start: Position,
        direction: Direction,
    ) -> impl Iterator<Item = &Block> {
        let step = move |&Position(shelf, slot): &Position| match direction {
            Direction::Forward if slot + 1 < self.shelves.get(shelf)?.len() => {
                Some(Position(shelf, slot + 1))
            }
            Direction::Forward => Some(Position(shelf + 1, 0)),
            Direction::Backward if slot > 0 => Some(Position(shelf, slot - 1)),
            Direction::Backward => shelf
                .checked_sub(1)
                .map(|shelf| Position(shelf, self.shelves[shelf].len() - 1)),
        };
        std::iter::successors(Some(start), step).map_while(|position| self.get(position))
    }

    /// Adds a block that is not empty, after all others.
    pub(super) fn push(&mut self, block: Block) {
        if self.shelves.back().is_none_or(|shelf| shelf.len() == SHELF) {
            self.bytes += shared_size::<Shelf>();
            self.shelves.push_back(Arc::default());
        }
        (self.blocks, self.entries) = (self.blocks + 1, self.entries + block.len());
        self.bytes += block_bytes(&block);
        self.edit_shelf(self.shelves.len() - 1, |shelf| {
            // A copy of a shelf has no room to spare, and doubling that could overshoot a full one.
            if shelf.len() == shelf.capacity() {
                shelf.reserve_exact((shelf.len() + 1).next_power_of_two() - shelf.len());
            }
            shelf.push_back((block.first(), Arc::new(block)));
        });
    }

    /// Changes a block that is there, and removes it if that leaves it empty.
    pub(super) fn edit<R>(&mut self, position: Position, edit: impl FnOnce(&mut Block) -> R) -> R {
        let measure = |block: &Block| (block.len(), block.heap_bytes());
        let (before, result, after) = self.edit_shelf(position.0, |shelf| {
            let block = &mut shelf[position.1].1;
            (measure(block), edit(Arc::make_mut(block)), measure(block))
        });
        (self.entries, self.bytes) = (
            self.entries - before.0 + after.0,
            self.bytes - before.1 + after.1,
        );
        if after.0 == 0 {
            self.remove(position);
        }
        result
    }

    /// Removes a block that is there.
    pub(super) fn remove(&mut self, Position(number, slot): Position) {
        let block = &self.shelves[number][slot].1;
        (self.blocks, self.entries) = (self.blocks - 1, self.entries - block.len());
        self.bytes -= block_bytes(block);
        self.edit_shelf(number, |shelf| {
            shelf.remove(slot);
            give_back(shelf);
        });
        if self.shelves[number].is_empty() {
            self.bytes -= shelf_bytes(&self.shelves[number]);
            self.shelves.remove(number);
            give_back(&mut self.shelves);
        }
    }

    pub(super) fn validate(&self) -> Result<(), Corrupt> {
        let is_sound = |shelf: &Arc<Shelf>| {
            (1..=SHELF).contains(&shelf.len())
                && shelf.iter().all(|(first, block)| *first == block.first())
        };
        Corrupt::unless(
            self.shelves.iter().all(is_sound),
            "a shelf is empty, overfull or mislabelled",
        )?;
        let blocks = || self.walk(Position::default(), Direction::Forward);
        let bytes = blocks()
            .map(block_bytes)
            .chain(self.shelves.iter().map(|shelf| shelf_bytes(shelf)))
            .sum();
        let counted = (blocks().count(), blocks().map(Block::len).sum(), bytes);
        Corrupt::unless(
            counted == (self.blocks, self.entries, self.bytes),
            "the run's totals are wrong",
        )
    }

    fn edit_shelf<R>(&mut self, number: usize, edit: impl FnOnce(&mut Shelf) -> R) -> R {
        let shelf = &mut self.shelves[number];
        let (before, result, after) = (
            ring_bytes(shelf),
            edit(Arc::make_mut(shelf)),
            ring_bytes(shelf),
        );
        self.bytes = self.bytes - before + after;
        result
    }
}
