//! First in, first out. A hit changes nothing.

use super::queue::{self, Queue, STEP, Tickets};
use super::{Env, Evictor, KeyId, Mark, Sampler, Usage};

#[derive(Default)]
pub(super) struct Fifo {
    queue: Queue,
    tickets: Tickets,
}

impl Evictor for Fifo {
    fn usage(_: Mark, _: &Env) -> Usage {
        Usage::Frequency(0)
    }

    fn values_usage() -> bool {
        false
    }

    fn admitted(&mut self, key: KeyId, _: Mark, _: &mut Env) -> Mark {
        let (position, mark) = self.tickets.issue(key, 0);
        self.queue.push(position);
        mark
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, _: &mut Env) -> Option<KeyId> {
        (0..STEP).find_map(|_| {
            let position = self.queue.pop(keys)?;
            position.holder(keys).map(|_| position.key)
        })
    }

    fn tidy(&mut self, keys: &mut Sampler<'_>) -> bool {
        queue::tidy([&mut self.queue], keys)
    }

    fn heap_bytes(&self) -> usize {
        self.queue.heap_bytes()
    }
}
