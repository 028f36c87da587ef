//! The classic stream: a [radix tree](super::radix) from each [block](super::block)'s first id to the block.
//!
//! Copies of a stream share blocks until they differ.

use std::iter::successors;
use std::sync::Arc;

use super::block::Block;
use super::radix::Radix;
use super::{StreamEncoding, StreamId};
use crate::encoding::{Corrupt, Direction, DoesNotFit, Encoding};
use crate::flow::Flow;
use crate::item::Item;
use crate::memory::allocation_size;
use crate::settings::Settings;

const LARGEST_BLOCK: usize = 1 << 30;

#[derive(Clone, Default)]
pub(super) struct BlockTree {
    blocks: Radix<Arc<Block>>,
    len: usize,
    block_bytes: usize,
}

fn memory(block: &Block) -> usize {
    allocation_size(2 * size_of::<usize>() + size_of::<Block>()) + block.heap_bytes()
}

impl BlockTree {
    fn nearest(&self, id: StreamId, direction: Direction) -> Option<&Block> {
        self.blocks
            .nearest(id.into(), direction)
            .map(|(_, block)| &**block)
    }

    /// The blocks that may hold entries from `from` on.
    fn blocks(&self, from: StreamId, direction: Direction) -> impl Iterator<Item = &Block> {
        let first = self
            .nearest(from, Direction::Backward)
            .or_else(|| self.nearest(from, direction));
        let mut blocks = successors(first.map(|block| block.first), move |id| {
            self.nearest(
                if direction == Direction::Forward {
                    id.next()?
                } else {
                    id.previous()?
                },
                direction,
            )
            .map(|block| block.first)
        });
        std::iter::from_fn(move || self.nearest(blocks.next()?, direction))
    }

    /// Changes the block that starts at `first`, and drops it if that leaves it empty.
    fn edit<R>(&mut self, first: StreamId, edit: impl FnOnce(&mut Block) -> R) -> R {
        let block = Arc::make_mut(
            self.blocks
                .get_mut(first.into())
                .expect("the block was just found"),
        );
        let (count, bytes) = (block.counts().0, memory(block));
        let result = edit(block);
        self.len = self.len - count + block.counts().0;
        self.block_bytes -= bytes;
        if block.counts().0 == 0 {
            self.blocks.remove(first.into())
        } else {
            self.block_bytes += memory(block)
        }
        result
    }
}

impl Encoding for BlockTree {
    fn name(&self) -> &'static str {
        "radix"
    }

    fn len(&self) -> usize {
        self.len
    }

    fn heap_bytes(&self) -> usize {
        self.blocks.heap_bytes() + self.block_bytes
    }

    fn validate(&self) -> Result<(), Corrupt> {
        self.blocks.validate()?;
        let blocks: Vec<_> = self.blocks(StreamId::MIN, Direction::Forward).collect();
        blocks.iter().try_for_each(|block| block.validate())?;
        Corrupt::unless(
            blocks.is_sorted_by(|a, b| a.last < b.first),
            "the blocks overlap",
        )?;
        Corrupt::unless(
            self.len == blocks.iter().map(|block| block.counts().0).sum(),
            "the stream's length is wrong",
        )
    }
}

impl StreamEncoding for BlockTree {
    fn append(
        &mut self,
        id: StreamId,
        words: &[&[u8]],
        settings: &Settings,
    ) -> Result<(), DoesNotFit> {
        // Removed entries keep their position in a block, so one that has higher ids than this must be rewritten.
        if let Some(first) = self
            .nearest(StreamId::MAX, Direction::Backward)
            .filter(|block| block.last >= id)
            .map(|block| block.first)
        {
            self.edit(first, Block::compact);
        }
        let or_most = |limit: usize| {
            if limit == 0 {
                LARGEST_BLOCK
            } else {
                limit.min(LARGEST_BLOCK)
            }
        };
        let size: usize = words.iter().map(|word| word.len()).sum();
        let roomy = self
            .nearest(StreamId::MAX, Direction::Backward)
            .filter(|block| {
                let (live, removed) = block.counts();
                block.size() + size < or_most(settings.stream_node_bytes)
                    && live + removed < or_most(settings.stream_node_entries)
            });
        let first = roomy.map(|block| block.first).unwrap_or_else(|| {
            let block = Block::new(id, words);
            self.block_bytes += memory(&block);
            self.blocks.insert(id.into(), Arc::new(block));
            id
        });
        self.edit(first, |block| block.append(id, words));
        Ok(())
    }

    fn remove(&mut self, id: StreamId) -> bool {
        let first = self
            .nearest(id, Direction::Backward)
            .map(|block| block.first);
        first
            .is_some_and(|first| self.edit(first, |block| block.remove(1, |other| other == id)) > 0)
    }

    fn remove_first(&mut self, mut count: usize) {
        while count > 0
            && let Some(block) = self.nearest(StreamId::MIN, Direction::Forward)
        {
            let (first, live) = (block.first, block.counts().0);
            if live <= count {
                (self.len, self.block_bytes) = (self.len - live, self.block_bytes - memory(block));
                self.blocks.remove(first.into());
            } else {
                self.edit(first, |block| block.remove(count, |_| true));
            }
            count = count.saturating_sub(live);
        }
    }

    fn next_run(&self, from: StreamId) -> Option<(usize, StreamId)> {
        self.nearest(from, Direction::Forward)
            .map(|block| (block.counts().0, block.last))
    }

    fn walk(
        &self,
        from: StreamId,
        direction: Direction,
        visit: &mut dyn FnMut(StreamId, &[Item<'_>]) -> Flow,
    ) -> Flow {
        self.blocks(from, direction)
            .try_for_each(|block| block.walk(from, direction, visit))
    }

    fn duplicate(&self) -> Box<dyn StreamEncoding> {
        Box::new(self.clone())
    }

    fn shape(&self) -> (usize, usize) {
        self.blocks.shape()
    }
}
