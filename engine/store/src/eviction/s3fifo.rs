//! S3-FIFO (Yang, Zhang, Qiu, Yue and Rashmi, SOSP 2023).
//!
//! Most keys are used once, so a newcomer gets only a short stay, in a queue of a tenth of the keys. If it is used
//! there it moves to the main queue. If not it is evicted, and remembered as a ghost, so that it goes straight to
//! the main queue should it return. There a key goes round again for each hit, up to three.
//!
//! ```text
//! new ---> | small | --- used ---> | main | ---> evicted
//!              |                    ^  ^  |
//!              '--> ghosts -- back -'  '--' used
//! ```

use super::ghosts::Ghosts;
use super::queue::{self, Queue, STEP, Tickets, count, with_count};
use super::{Env, Evictor, KeyId, Mark, Sampler, Usage};

const MOST_HITS: u16 = 3;

#[derive(Default)]
pub(super) struct S3Fifo {
    small: Queue,
    main: Queue,
    ghosts: Ghosts,
    tickets: Tickets,
}

impl S3Fifo {
    fn step_small(&mut self, keys: &mut Sampler<'_>) -> Option<KeyId> {
        let position = self.small.pop(keys)?;
        let mut key = position.holder(keys)?;
        if count(key.mark()) == 0 {
            self.ghosts.add(position.key, keys.len() - keys.len() / 10);
            return Some(position.key);
        }
        key.set_mark(with_count(key.mark(), 0));
        self.main.push(position);
        None
    }

    fn step_main(&mut self, keys: &mut Sampler<'_>) -> Option<KeyId> {
        let position = self.main.pop(keys)?;
        let mut key = position.holder(keys)?;
        let Some(hits) = count(key.mark()).checked_sub(1) else {
            return Some(position.key);
        };
        key.set_mark(with_count(key.mark(), hits));
        self.main.push(position);
        None
    }
}

impl Evictor for S3Fifo {
    fn usage(mark: Mark, _: &Env) -> Usage {
        Usage::Frequency(count(mark) as u8)
    }

    fn first_mark(&mut self, past: Option<Usage>, _: &mut Env) -> Mark {
        if let Some(Usage::Frequency(hits)) = past {
            MOST_HITS.min(hits.into()).into()
        } else {
            0
        }
    }

    fn hit(&mut self, _: KeyId, mark: Mark, _: &mut Env) -> Mark {
        with_count(mark, MOST_HITS.min(count(mark) + 1))
    }

    fn admitted(&mut self, key: KeyId, mark: Mark, _: &mut Env) -> Mark {
        let (position, mark) = self.tickets.issue(key, count(mark));
        if self.ghosts.take(key) {
            &mut self.main
        } else {
            &mut self.small
        }
        .push(position);
        mark
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, _: &mut Env) -> Option<KeyId> {
        (0..STEP).find_map(|_| {
            if self.small.len() * 9 > self.main.len() {
                self.step_small(keys)
            } else {
                self.step_main(keys)
            }
        })
    }

    fn tidy(&mut self, keys: &mut Sampler<'_>) -> bool {
        self.ghosts.forget_unless_about(keys.len());
        queue::tidy([&mut self.small, &mut self.main], keys)
    }

    fn heap_bytes(&self) -> usize {
        self.small.heap_bytes() + self.main.heap_bytes() + self.ghosts.heap_bytes()
    }
}
