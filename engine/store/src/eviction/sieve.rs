//! SIEVE (Zhang, Yang, Yue, Vigfusson and Rashmi, NSDI 2024).
//!
//! Keys stand in the order of their arrival, and a hit only sets a key's bit. A hand moves from the oldest towards the
//! newest, clears the bits that it passes, and evicts the first key that has none. Survivors keep their positions, so
//! the hand soon comes back to the newcomers.
//!
//! ```text
//! oldest  | passed . . . | ahead . . . |  newest
//!                        ^ hand
//! ```

use super::queue::{self, Position, Queue, STEP, Tickets, count, with_count};
use super::{Env, Evictor, KeyId, Mark, Sampler, Usage};

#[derive(Default)]
pub(super) struct Sieve {
    passed: Queue,
    ahead: Queue,
    /// The engine makes room after an insertion, and SIEVE before it. Were the newest key in line already, the hand
    /// could chase the newcomers for ever, and never come back to the old keys.
    newest: Option<Position>,
    tickets: Tickets,
}

impl Sieve {
    /// Takes the hand back to the oldest key, if it has passed the newest.
    fn wrap(&mut self) {
        if self.ahead.len() == 0 {
            std::mem::swap(&mut self.ahead, &mut self.passed);
        }
    }
}

impl Evictor for Sieve {
    fn usage(mark: Mark, _: &Env) -> Usage {
        Usage::Frequency(count(mark) as u8)
    }

    fn first_mark(&mut self, past: Option<Usage>, _: &mut Env) -> Mark {
        matches!(past, Some(Usage::Frequency(1..))).into()
    }

    fn hit(&mut self, _: KeyId, mark: Mark, _: &mut Env) -> Mark {
        with_count(mark, 1)
    }

    fn admitted(&mut self, key: KeyId, mark: Mark, _: &mut Env) -> Mark {
        let (position, mark) = self.tickets.issue(key, count(mark));
        self.newest
            .replace(position)
            .inspect(|&earlier| self.ahead.push(earlier));
        mark
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, _: &mut Env) -> Option<KeyId> {
        (0..STEP).find_map(|_| {
            self.wrap();
            let position = self.ahead.pop(keys).or_else(|| self.newest.take())?;
            let mut key = position.holder(keys)?;
            if count(key.mark()) == 0 {
                self.wrap();
                return Some(position.key);
            }
            key.set_mark(with_count(key.mark(), 0));
            self.passed.push(position);
            None
        })
    }

    fn tidy(&mut self, keys: &mut Sampler<'_>) -> bool {
        queue::tidy([&mut self.passed, &mut self.ahead], keys)
    }

    fn heap_bytes(&self) -> usize {
        self.passed.heap_bytes() + self.ahead.heap_bytes()
    }
}
