//! S3-FIFO (Yang, Zhang, Qiu, Yue and Rashmi, SOSP 2023).
//!
//! Most keys are used once, so a newcomer gets only a short stay, in a queue of a tenth of the bytes. If it is used
//! there it moves to the main queue. If not it is evicted, and remembered as a ghost, so that it goes straight to
//! the main queue should it return. There a key goes round again for each hit, up to three.
//!
//! ```text
//! new ---> | small | --- used ---> | main | ---> evicted
//!              |                    ^  ^  |
//!              '--> ghosts -- back -'  '--' used
//! ```

use super::ghost_list::GhostList;
use super::ghosts::Ghosts;
use super::lists::{self, Lists, count, with_count};
use super::queue::STEP;
use super::{
    Declaration, Env, Evictor, KeyId, Mark, Parameter, Parameters, Removal, Sampler, Usage,
};

const SMALL_RATIO: Parameter<f64> = Parameter::number(
    "s3fifo.small-ratio",
    0.1,
    0.001..=0.999,
    "The small queue's share of the bytes.",
);
const GHOST_RATIO: Parameter<f64> = Parameter::number(
    "s3fifo.ghost-ratio",
    0.9,
    0.0..=4.0,
    "How many evicted keys are remembered, for each that is cached.",
);
const PROMOTION_HITS: Parameter<usize> = Parameter::integer(
    "s3fifo.promotion-hits",
    2,
    1..=3,
    "The hits in the small queue that move a key to the main one.",
);

const EXACT_GHOSTS: Parameter<bool> = Parameter::flag(
    "s3fifo.exact-ghosts",
    false,
    "Whether evicted keys are remembered in an exact queue, by their bytes, as simulators do. Otherwise each takes two bytes, and its stay varies.",
);

const SMALL: usize = 0;
const MAIN: usize = 1;

#[derive(Default)]
pub(super) struct S3Fifo {
    lists: Lists<2>,
    ghosts: Ghosts,
    exact_ghosts: GhostList,
    has_exact_ghosts: bool,
    small_ratio: f64,
    ghost_ratio: f64,
    promotion_hits: u8,
}

impl S3Fifo {
    fn most_ghosts(&self, keys: &Sampler<'_>) -> usize {
        (keys.len() as f64 * self.ghost_ratio) as usize
    }

    /// Says whether there is more to do.
    fn trim_exact_ghosts(&mut self) -> bool {
        let bytes = self.lists.total_bytes() as f64 * self.ghost_ratio;
        self.exact_ghosts.shrink_to(if self.has_exact_ghosts {
            bytes as usize
        } else {
            0
        })
    }

    fn step_small(&mut self, keys: &mut Sampler<'_>) -> Option<KeyId> {
        let (key, mark) = self.lists.pop(SMALL, keys)?;
        if count(mark) < self.promotion_hits {
            if self.has_exact_ghosts {
                self.exact_ghosts.add(key, lists::size(mark));
                self.trim_exact_ghosts();
            } else {
                self.ghosts.add(key, self.most_ghosts(keys));
            }
            return Some(key);
        }
        self.lists.relist(MAIN, key, with_count(mark, 0), keys);
        None
    }

    fn step_main(&mut self, keys: &mut Sampler<'_>) -> Option<KeyId> {
        let (key, mark) = self.lists.pop(MAIN, keys)?;
        let Some(hits) = count(mark).checked_sub(1) else {
            return Some(key);
        };
        self.lists.relist(MAIN, key, with_count(mark, hits), keys);
        None
    }
}

impl Evictor for S3Fifo {
    fn usage(mark: Mark, _: &Env) -> Usage {
        Usage::Frequency(count(mark))
    }

    fn parameters() -> &'static [Declaration] {
        const {
            &[
                SMALL_RATIO.declaration(),
                GHOST_RATIO.declaration(),
                PROMOTION_HITS.declaration(),
                EXACT_GHOSTS.declaration(),
            ]
        }
    }

    fn configure(&mut self, values: &Parameters) {
        self.small_ratio = values.get(&SMALL_RATIO);
        self.ghost_ratio = values.get(&GHOST_RATIO);
        self.has_exact_ghosts = values.get(&EXACT_GHOSTS);
        self.promotion_hits = values.get(&PROMOTION_HITS) as u8;
    }

    fn first_mark(&mut self, past: Option<Usage>, _: &mut Env) -> Mark {
        match past {
            Some(Usage::Frequency(hits)) => with_count(0, hits),
            _ => 0,
        }
    }

    fn hit(&mut self, _: KeyId, mark: Mark, _: &mut Env) -> Mark {
        with_count(mark, count(mark) + 1)
    }

    fn changed(&mut self, key: KeyId, mark: Mark, env: &mut Env) -> Mark {
        self.lists.resize(key, mark, env)
    }

    fn admitted(&mut self, key: KeyId, mark: Mark, env: &mut Env) -> Mark {
        let is_back = self.ghosts.take(key) || self.has_exact_ghosts && self.exact_ghosts.take(key);
        let list = if is_back { MAIN } else { SMALL };
        self.lists.insert(list, key, mark, env.key_size())
    }

    fn removed(&mut self, key: KeyId, mark: Mark, _: Removal) {
        self.lists.remove(key, mark);
    }

    fn flushed(&mut self, database: u16) {
        self.lists.flush(database);
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, _: &mut Env) -> Option<KeyId> {
        (0..STEP).find_map(|_| {
            if self.lists.bytes(SMALL) as f64 > self.lists.total_bytes() as f64 * self.small_ratio {
                self.step_small(keys)
            } else {
                self.step_main(keys)
            }
        })
    }

    fn tidy(&mut self, keys: &mut Sampler<'_>) -> bool {
        self.ghosts.forget_unless_about(self.most_ghosts(keys));
        self.trim_exact_ghosts() | self.lists.tidy(keys)
    }

    fn heap_bytes(&self) -> usize {
        self.lists.heap_bytes() + self.ghosts.heap_bytes() + self.exact_ghosts.heap_bytes()
    }
}
