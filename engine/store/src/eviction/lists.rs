//! Up to three lists of keys in order of use, each with the sum of its keys' sizes.
//!
//! A key moves by getting a new [position](super::queue), which makes its old one void. Its mark says where it is:
//!
//! ```text
//! | ticket, 16 bits | list, 2 bits | the policy's count, 2 bits | size, 12 bits |
//! ```
//!
//! The size is a floating-point number with 7 bits of precision.

use mortise_encodings::buffer_size;

use super::queue::{self, Queue, STEP, Tickets};
use super::{Env, KeyId, Mark, Sampler};

const SIZE: Mark = 0xfff;
const COUNT_SHIFT: u32 = 12;
const LIST_SHIFT: u32 = 14;
const PRECISION: u32 = 7;

const MOST_COUNT: u8 = 3;

pub(super) fn list_of(mark: Mark) -> usize {
    (mark >> LIST_SHIFT & 3) as usize
}

pub(super) fn count(mark: Mark) -> u8 {
    (mark >> COUNT_SHIFT & 3) as u8
}

pub(super) fn with_count(mark: Mark, count: u8) -> Mark {
    mark & !(3 << COUNT_SHIFT) | Mark::from(count.min(MOST_COUNT)) << COUNT_SHIFT
}

pub(super) fn size(mark: Mark) -> usize {
    let (shift, digits) = ((mark & SIZE) >> PRECISION, mark as usize % (1 << PRECISION));
    digits << shift
}

fn with_size(mark: Mark, size: usize) -> Mark {
    let size = size.min(((1 << PRECISION) - 1) << 31);
    let shift = (usize::BITS - size.leading_zeros()).saturating_sub(PRECISION);
    mark & !SIZE | shift << PRECISION | (size >> shift) as Mark
}

pub(super) struct Lists<const N: usize> {
    queues: [Queue; N],
    tickets: Tickets,
    bytes: [usize; N],
    /// The same for each database, in order, since a flush does not name its keys.
    by_database: Vec<(u16, [usize; N])>,
}

impl<const N: usize> Default for Lists<N> {
    fn default() -> Self {
        Self {
            queues: std::array::from_fn(|_| Queue::default()),
            tickets: Tickets::default(),
            bytes: [0; N],
            by_database: Vec::new(),
        }
    }
}

impl<const N: usize> Lists<N> {
    #[inline]
    pub(super) fn bytes(&self, list: usize) -> usize {
        self.bytes[list]
    }

    #[inline]
    pub(super) fn total_bytes(&self) -> usize {
        self.bytes.iter().sum()
    }

    /// Puts a new key at the back of a list. Its count stays as it is in `mark`.
    #[inline]
    pub(super) fn insert(&mut self, list: usize, key: KeyId, mark: Mark, size: usize) -> Mark {
        self.push(list, key, with_size(mark, size))
    }

    /// Moves a key to the back of a list, which may be its own.
    #[inline]
    pub(super) fn move_to(&mut self, list: usize, key: KeyId, mark: Mark) -> Mark {
        self.remove(key, mark);
        self.push(list, key, mark)
    }

    /// The same for a key that the policy has found by itself.
    #[inline]
    pub(super) fn relist(&mut self, list: usize, key: KeyId, mark: Mark, keys: &mut Sampler<'_>) {
        if let Some(mut sample) = keys.find(key) {
            sample.set_mark(self.move_to(list, key, mark));
        }
    }

    /// Takes the size of a key that has changed.
    #[inline]
    pub(super) fn resize(&mut self, key: KeyId, mark: Mark, env: &Env) -> Mark {
        let resized = with_size(mark, env.key_size());
        if resized != mark && env.is_evictable() {
            self.add(key, mark, size(resized) as isize - size(mark) as isize);
        }
        resized
    }

    #[inline]
    pub(super) fn remove(&mut self, key: KeyId, mark: Mark) {
        self.add(key, mark, -(size(mark) as isize));
    }

    pub(super) fn flush(&mut self, database: u16) {
        if let Ok(index) = self.index_of(database) {
            let (_, flushed) = self.by_database.remove(index);
            for (bytes, flushed) in self.bytes.iter_mut().zip(flushed) {
                *bytes -= flushed;
            }
        }
    }

    /// The key at the front of a list, and its mark. After a few void positions it gives up for now.
    #[inline]
    pub(super) fn front(&mut self, list: usize, keys: &mut Sampler<'_>) -> Option<(KeyId, Mark)> {
        for _ in 0..STEP {
            let position = self.queues[list].front()?;
            match position.holder(keys).map(|key| key.mark()) {
                Some(mark) if list_of(mark) == list => return Some((position.key, mark)),
                _ => self.queues[list].pop(keys),
            };
        }
        None
    }

    /// As [`front`](Self::front), for a key that is then evicted or moved.
    #[inline]
    pub(super) fn pop(&mut self, list: usize, keys: &mut Sampler<'_>) -> Option<(KeyId, Mark)> {
        let front = self.front(list, keys)?;
        self.queues[list].pop(keys);
        Some(front)
    }

    pub(super) fn tidy(&mut self, keys: &mut Sampler<'_>) -> bool {
        queue::tidy(self.queues.each_mut(), keys)
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.queues.iter().map(Queue::heap_bytes).sum::<usize>() + buffer_size(&self.by_database)
    }

    #[inline]
    fn push(&mut self, list: usize, key: KeyId, mark: Mark) -> Mark {
        let low_bits = mark as u16 & !(3 << LIST_SHIFT) | (list as u16) << LIST_SHIFT;
        let (position, mark) = self.tickets.issue(key, low_bits);
        self.queues[list].push(position);
        self.add(key, mark, size(mark) as isize);
        mark
    }

    #[inline]
    fn index_of(&self, database: u16) -> Result<usize, usize> {
        self.by_database
            .binary_search_by_key(&database, |&(own, _)| own)
    }

    #[inline]
    fn add(&mut self, key: KeyId, mark: Mark, bytes: isize) {
        let index = self.index_of(key.database()).unwrap_or_else(|index| {
            self.by_database.insert(index, (key.database(), [0; N]));
            index
        });
        let list = list_of(mark);
        let own = &mut self.by_database[index].1[list];
        let before = *own;
        *own = before.saturating_add_signed(bytes);
        self.bytes[list] = self.bytes[list] + *own - before;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_keeps_seven_bits_and_leaves_the_rest_of_the_mark() {
        for bytes in [0, 1, 127, 128, 1000, 123_456_789, 1 << 37] {
            let mark = with_size(with_count(0xffff_0000, 2), bytes);
            assert!(
                (bytes - bytes / 64..=bytes).contains(&size(mark)),
                "{bytes}"
            );
            assert_eq!((mark >> 16, count(mark), list_of(mark)), (0xffff, 2, 0));
        }
    }
}
