//! A queue of keys, for the policies that need an order.
//!
//! A key that is deleted is not looked for. Instead each position has a ticket, which the key's mark repeats, and a position
//! whose key is gone, or has another ticket, is void. Void positions are dropped when they reach the front, or by a sifting.
//!
//! ```text
//! position:  | key id, 10 bytes | ticket, 2 bytes |
//! mark:      | ticket, 16 bits | the policy's count, 16 bits |
//! ```

use std::collections::{LinkedList, VecDeque};

use mortise_encodings::{PrefetchStage, allocation_size};

use super::{KeyId, Mark, Sample, Sampler};

/// The positions in a chunk, which then takes 1 KiB. Since chunks are linked, growth never copies.
const CHUNK: usize = 85;

/// How many positions one call looks at.
pub(super) const STEP: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Position {
    pub(super) key: KeyId,
    ticket: u16,
}

impl Position {
    /// Its key, unless it is void.
    #[inline]
    pub(super) fn holder<'a>(self, keys: &'a mut Sampler<'_>) -> Option<Sample<'a>> {
        keys.find(self.key)
            .filter(|key| key.mark() >> 16 == Mark::from(self.ticket))
    }
}

#[inline]
pub(super) fn count(mark: Mark) -> u16 {
    mark as u16
}

#[inline]
pub(super) fn with_count(mark: Mark, count: u16) -> Mark {
    mark & !0xffff | Mark::from(count)
}

#[derive(Default)]
pub(super) struct Tickets(u16);

impl Tickets {
    /// A position for a key, and the mark that holds it.
    #[inline]
    pub(super) fn issue(&mut self, key: KeyId, count: u16) -> (Position, Mark) {
        self.0 = self.0.wrapping_add(1);
        (
            Position {
                key,
                ticket: self.0,
            },
            with_count(Mark::from(self.0) << 16, count),
        )
    }
}

/// Positions in order. No chunk is empty.
#[derive(Default)]
struct Run(LinkedList<VecDeque<Position>>);

impl Run {
    #[inline]
    fn push(&mut self, position: Position) {
        match self.0.back_mut().filter(|chunk| chunk.len() < CHUNK) {
            Some(chunk) => chunk.push_back(position),
            None => self
                .0
                .push_back_mut(VecDeque::with_capacity(CHUNK))
                .push_back(position),
        }
    }

    /// Takes the first position, and starts loading the keys of those that follow.
    #[inline]
    fn pop(&mut self, keys: &Sampler<'_>) -> Option<Position> {
        let chunk = self.0.front_mut()?;
        chunk
            .get(8)
            .inspect(|far| keys.prefetch(far.key, PrefetchStage::Bucket));
        chunk
            .get(4)
            .inspect(|near| keys.prefetch(near.key, PrefetchStage::Entry));
        let position = chunk.pop_front();
        if chunk.is_empty() {
            self.0.pop_front();
        }
        position
    }
}

#[derive(Default)]
pub(super) struct Queue {
    /// The front, which a running sifting has passed.
    sifted: Run,
    rest: Run,
    len: usize,
    /// How many more positions the running sifting looks at.
    to_sift: usize,
}

impl Queue {
    /// The number of positions, void or not.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let node = size_of::<VecDeque<Position>>() + 2 * size_of::<usize>();
        (self.sifted.0.len() + self.rest.0.len())
            * (allocation_size(node) + allocation_size(CHUNK * size_of::<Position>()))
    }

    #[inline]
    pub(super) fn push(&mut self, position: Position) {
        self.rest.push(position);
        self.len += 1;
    }

    #[inline]
    pub(super) fn pop(&mut self, keys: &Sampler<'_>) -> Option<Position> {
        self.len = self.len.checked_sub(1)?;
        self.sifted.pop(keys).or_else(|| self.rest.pop(keys))
    }

    #[inline]
    pub(super) fn front(&self) -> Option<Position> {
        let chunk = self.sifted.0.front().or(self.rest.0.front())?;
        chunk.front().copied()
    }

    fn sift(&mut self, keys: &mut Sampler<'_>) {
        for _ in 0..self.to_sift.min(4 * STEP) {
            self.to_sift -= 1;
            match self.rest.pop(keys) {
                Some(position) if position.holder(keys).is_some() => self.sifted.push(position),
                Some(_) => self.len -= 1,
                None => {}
            }
        }
        if self.to_sift == 0 {
            self.sifted.0.append(&mut self.rest.0);
            std::mem::swap(&mut self.sifted, &mut self.rest);
        }
    }
}

/// Sifts the queues that hold all evictable keys, once a fifth of their positions are void. Says whether it is at work.
pub(super) fn tidy<const N: usize>(mut queues: [&mut Queue; N], keys: &mut Sampler<'_>) -> bool {
    if let Some(queue) = queues.iter_mut().find(|queue| queue.to_sift > 0) {
        queue.sift(keys);
    } else if queues.iter().map(|queue| queue.len).sum::<usize>()
        > keys.len() + keys.len() / 4 + CHUNK
    {
        queues
            .into_iter()
            .for_each(|queue| queue.to_sift = queue.len);
    } else {
        return false;
    }
    true
}
