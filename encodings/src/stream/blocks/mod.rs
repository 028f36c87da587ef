//! A stream as a sorted [run] of [blocks](block).
//!
//! Ids only rise, so a stream needs no tree: blocks arrive in order and mostly leave from the front, and a binary search
//! of their first ids finds any other. The block that is being filled is held apart, so an append touches nothing else.
//!
//! ```text
//!            shelf                 shelf
//! run  [ 5-0 | 9-3 | 12-0 ]  [ 20-0 | 31-7 ]
//!         |     |     |         |      |           open
//!       block block block     block  block    [ 40-0 40-1 41-0 room ]
//! ```
//!
//! Copies of a stream share the run's shelves and blocks until they differ, and have an open block of their own.
//!
//! # Invariants
//! - Each block's ids lie below the first id of the next, and the open block comes last.
//! - Only the open block may be empty, and then it owns no memory.

mod block;
mod run;
mod words;

use block::Block;
use run::{Position, Run};

use super::{StreamEncoding, StreamId};
use crate::defrag::Defrag;
use crate::encoding::{Corrupt, Direction, DoesNotFit, Encoding};
use crate::flow::Flow;
use crate::item::Item;
use crate::settings::Settings;

#[derive(Clone, Default)]
pub(super) struct Blocks {
    run: Run,
    open: Block,
}

/// A limit of the settings, where 0 is none.
#[inline]
fn or_largest(limit: usize) -> usize {
    if limit == 0 {
        block::LARGEST
    } else {
        limit.min(block::LARGEST)
    }
}

impl Blocks {
    /// The open block, unless it is empty.
    #[inline]
    fn open(&self) -> Option<&Block> {
        Some(&self.open).filter(|open| open.len() > 0)
    }

    /// Whether the ids of the run all lie below `id`, as far as the open block tells.
    #[inline]
    fn is_past_run(&self, id: StreamId) -> bool {
        self.open().is_some_and(|open| open.first() <= id)
    }

    /// The blocks that hold entries from `from` up.
    #[inline]
    fn blocks_from(&self, from: StreamId) -> impl Iterator<Item = &Block> {
        let run = (!self.is_past_run(from))
            .then(|| self.run.walk(self.run.find(from), Direction::Forward));
        run.into_iter()
            .flatten()
            .chain(self.open())
            .filter(move |block| block.last() >= from)
    }

    fn edit_open<R>(&mut self, edit: impl FnOnce(&mut Block) -> R) -> R {
        let result = edit(&mut self.open);
        if self.open.len() == 0 {
            self.open = Block::default();
        }
        result
    }

    /// Makes the run's last block the open one, if it is `wanted`.
    #[cold]
    fn reopen(&mut self, wanted: impl Fn(&Block) -> bool) {
        let last = self.run.find(StreamId::MAX);
        if let Some(block) = self.run.get(last).filter(|block| wanted(block)) {
            self.open = block.clone();
            self.run.remove(last);
        }
    }

    /// Moves the open block to the run, and opens one for an entry.
    #[cold]
    fn turn_over(&mut self, id: StreamId, words: &[&[u8]], settings: &Settings) {
        // A block is likely to grow as large as the last, and a long stream can afford that room at once.
        let likely = self
            .open
            .heap_bytes()
            .min(or_largest(settings.stream_node_bytes));
        let room = likely
            .min(self.run.heap_bytes() / 8)
            .max(block::most_bytes(words));
        let mut full = std::mem::replace(&mut self.open, Block::new(id, words, room));
        if full.len() > 0 {
            full.fit();
            self.run.push(full);
        }
    }
}

impl Encoding for Blocks {
    fn name(&self) -> &'static str {
        "blocks"
    }

    fn len(&self) -> usize {
        self.run.entries() + self.open.len()
    }

    fn heap_bytes(&self) -> usize {
        self.run.heap_bytes() + self.open.heap_bytes()
    }

    fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        self.run.defragment(defrag)?;
        self.open.defragment(defrag)
    }

    fn validate(&self) -> Result<(), Corrupt> {
        self.run.validate()?;
        let blocks = || self.blocks_from(StreamId::MIN);
        blocks().try_for_each(Block::validate)?;
        Corrupt::unless(
            blocks().is_sorted_by(|a, b| a.last() < b.first()),
            "the blocks overlap",
        )?;
        Corrupt::unless(
            self.open.len() > 0 || self.open.heap_bytes() == 0,
            "an empty block owns memory",
        )
    }
}

impl StreamEncoding for Blocks {
    fn append(
        &mut self,
        id: StreamId,
        words: &[&[u8]],
        settings: &Settings,
    ) -> Result<(), DoesNotFit> {
        let most_bytes = block::most_bytes(words);
        let has_room = |block: &Block| {
            block.size() + most_bytes <= or_largest(settings.stream_node_bytes)
                && block.added() < or_largest(settings.stream_node_entries)
        };
        if self.open.len() == 0 {
            self.reopen(has_room);
        }
        if !self.open().is_some_and(has_room) {
            self.turn_over(id, words, settings);
        }
        self.open.append(id, words, most_bytes);
        Ok(())
    }

    fn remove(&mut self, id: StreamId) -> bool {
        if self.is_past_run(id) {
            return self.edit_open(|open| open.remove(id));
        }
        let position = self.run.find(id);
        let may_hold_it = self
            .run
            .get(position)
            .is_some_and(|block| (block.first()..=block.last()).contains(&id));
        may_hold_it && self.run.edit(position, |block| block.remove(id))
    }

    fn remove_first(&mut self, mut count: usize) {
        let front = Position::default();
        while count > 0 {
            match self.run.get(front).map(Block::len) {
                Some(len) if len <= count => {
                    self.run.remove(front);
                    count -= len;
                }
                Some(_) => return self.run.edit(front, |block| block.remove_first(count)),
                None => return self.edit_open(|open| open.remove_first(count)),
            }
        }
    }

    fn next_run(&self, from: StreamId) -> Option<(usize, StreamId)> {
        let mut blocks = self.blocks_from(from);
        let block = blocks.next()?;
        // As in Redis, a removed entry still bounds its block, unless the ids have been set back since.
        let is_overtaken = blocks
            .next()
            .is_some_and(|next| next.first() <= block.latest());
        Some((
            block.len(),
            if is_overtaken {
                block.last()
            } else {
                block.latest()
            },
        ))
    }

    fn walk(
        &self,
        from: StreamId,
        direction: Direction,
        visit: &mut dyn FnMut(StreamId, &[Item<'_>]) -> Flow,
    ) -> Flow {
        let mut words = Vec::new();
        let mut walk_block = |block| Block::walk(block, from, direction, &mut words, visit);
        match direction {
            Direction::Forward => self.blocks_from(from).try_for_each(walk_block),
            Direction::Backward => {
                self.open()
                    .filter(|open| open.first() <= from)
                    .into_iter()
                    .try_for_each(&mut walk_block)?;
                self.run
                    .walk(self.run.find(from), direction)
                    .try_for_each(walk_block)
            }
        }
    }

    fn duplicate(&self) -> Box<dyn StreamEncoding> {
        Box::new(self.clone())
    }

    /// The index has a root, the shelves, and a position for each block.
    fn shape(&self) -> (usize, usize) {
        let blocks = self.run.blocks() + usize::from(self.open.len() > 0);
        (
            blocks,
            blocks + self.run.shelves() + usize::from(self.run.shelves() > 0),
        )
    }
}
