//! W-TinyLFU (Einziger, Friedman and Manes, "TinyLFU: A Highly Efficient Cache Admission Policy", ACM ToS 2017).
//!
//! A newcomer stays in a small LRU window. When it leaves that, it enters the main cache only if it has been used more often
//! than the key that it would replace. A count-min sketch of 4-bit counters estimates that, also for keys that are not cached,
//! and halves its counts now and then. The main cache is a segmented LRU.
//!
//! ```text
//! new ---> | window | --- more frequent ---> | probation | <--- oldest --- | protected |
//!               '--> evicted          evicted <--'    '--------- used --------^
//! ```
//!
//! Sizes are in bytes. The window does not adapt, and the sketch has no doorkeeper.

use mortise_encodings::allocation_size;

use super::lists::{self, Lists, list_of};
use super::queue::STEP;
use super::{
    Declaration, Env, Evictor, KeyId, Mark, Parameter, Parameters, Removal, Sampler, Usage,
};

const WINDOW_RATIO: Parameter<f64> = Parameter::number(
    "wtinylfu.window-ratio",
    0.01,
    0.0..=1.0,
    "The window's share of the bytes.",
);
const PROTECTED_RATIO: Parameter<f64> = Parameter::number(
    "wtinylfu.protected-ratio",
    0.8,
    0.0..=1.0,
    "The protected segment's share of the main cache.",
);
const SAMPLE_FACTOR: Parameter<usize> = Parameter::integer(
    "wtinylfu.sample-factor",
    10,
    1..=1000,
    "The counts are halved after this many uses for each key.",
);

const WINDOW: usize = 0;
const PROBATION: usize = 1;
const PROTECTED: usize = 2;

const MOST_COUNT: u64 = 15;

/// Each word has 16 counters, and there are about as many words as keys.
#[derive(Default)]
struct Sketch {
    words: Box<[u64]>,
    /// The uses since the last halving began.
    uses: usize,
    /// The words that the running halving has yet to reach. It takes a few with each use.
    to_halve: usize,
}

impl Sketch {
    /// Counters cannot be moved to a table of another size, so one that is far off starts again.
    fn fit(&mut self, keys: usize) {
        if !(keys * 2 / 3..=4 * keys + 64).contains(&self.words.len()) {
            *self = Self {
                words: vec![0; keys * 3 / 2].into(),
                ..Self::default()
            };
        }
    }

    /// The word and the shift of each of a key's four counters.
    fn counters(&self, key: KeyId) -> [(usize, u32); 4] {
        [0, 1, 2, 3].map(|row| {
            let hash = key
                .fingerprint()
                .rotate_left(16 * row)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let word = (u128::from(hash) * self.words.len() as u128) >> 64;
            (word as usize, 16 * row + 4 * (hash >> 16 & 3) as u32)
        })
    }

    fn estimate(&self, key: KeyId) -> u64 {
        let count = |(word, shift): (usize, u32)| {
            self.words
                .get(word)
                .map_or(0, |word| word >> shift & MOST_COUNT)
        };
        self.counters(key).into_iter().map(count).min().unwrap_or(0)
    }

    /// Raises only the lowest of the key's counters, which keeps the others closer to the truth.
    fn add(&mut self, key: KeyId, period: usize) {
        let least = self.estimate(key);
        if least < MOST_COUNT {
            for (word, shift) in self.counters(key) {
                if let Some(word) = self
                    .words
                    .get_mut(word)
                    .filter(|word| **word >> shift & MOST_COUNT == least)
                {
                    *word += 1 << shift;
                }
            }
        }
        self.uses += 1;
        if self.uses >= period && self.to_halve == 0 {
            self.uses /= 2;
            self.to_halve = self.words.len();
        }
        let start = self.to_halve.saturating_sub(64);
        for word in &mut self.words[start..self.to_halve] {
            *word = *word >> 1 & 0x7777_7777_7777_7777;
        }
        self.to_halve = start;
    }
}

#[derive(Default)]
pub(super) struct WTinyLfu {
    lists: Lists<3>,
    sketch: Sketch,
    /// The evictable keys. A flush leaves it too high until the next `tidy` or `victim`.
    keys: usize,
    /// The size of the newest key, by which the window may be over its share.
    admitted_bytes: usize,
    /// The count of the key that is being admitted, from its past.
    past_uses: u8,
    window_ratio: f64,
    protected_ratio: f64,
    sample_factor: usize,
}

impl WTinyLfu {
    fn count_use(&mut self, key: KeyId) {
        self.sketch.add(key, self.sample_factor * self.keys.max(16));
    }

    fn window_target(&self) -> usize {
        (self.lists.total_bytes() as f64 * self.window_ratio) as usize
    }

    /// Moves a key to probation if the protected segment is over its share, or the window far over, as it is while there is
    /// room for all. Says whether there was one to move.
    fn rebalance(&mut self, keys: &mut Sampler<'_>) -> bool {
        let main_bytes = self.lists.total_bytes() - self.window_target();
        let list = if self.lists.bytes(PROTECTED) as f64 > main_bytes as f64 * self.protected_ratio
        {
            PROTECTED
        } else if self.lists.bytes(WINDOW) > 2 * self.window_target() + self.admitted_bytes {
            WINDOW
        } else {
            return false;
        };
        if let Some((key, mark)) = self.lists.pop(list, keys) {
            self.lists.relist(PROBATION, key, mark, keys);
        }
        true
    }
}

impl Evictor for WTinyLfu {
    fn usage(_: Mark, _: &Env) -> Usage {
        Usage::Frequency(0)
    }

    fn usage_of(&self, key: KeyId, _: Mark) -> Option<Usage> {
        Some(Usage::Frequency(self.sketch.estimate(key) as u8))
    }

    fn parameters() -> &'static [Declaration] {
        const {
            &[
                WINDOW_RATIO.declaration(),
                PROTECTED_RATIO.declaration(),
                SAMPLE_FACTOR.declaration(),
            ]
        }
    }

    fn configure(&mut self, values: &Parameters) {
        self.window_ratio = values.get(&WINDOW_RATIO);
        self.protected_ratio = values.get(&PROTECTED_RATIO);
        self.sample_factor = values.get(&SAMPLE_FACTOR);
    }

    fn first_mark(&mut self, past: Option<Usage>, _: &mut Env) -> Mark {
        self.past_uses = match past {
            Some(Usage::Frequency(uses)) => uses.min(MOST_COUNT as u8),
            _ => 0,
        };
        0
    }

    fn hit(&mut self, key: KeyId, mark: Mark, env: &mut Env) -> Mark {
        if !env.is_evictable() {
            return mark;
        }
        self.count_use(key);
        let list = if list_of(mark) == WINDOW {
            WINDOW
        } else {
            PROTECTED
        };
        self.lists.move_to(list, key, mark)
    }

    fn changed(&mut self, key: KeyId, mark: Mark, env: &mut Env) -> Mark {
        let resized = self.lists.resize(key, mark, env);
        self.admitted_bytes += lists::size(resized).saturating_sub(lists::size(mark));
        resized
    }

    fn admitted(&mut self, key: KeyId, mark: Mark, env: &mut Env) -> Mark {
        self.keys += 1;
        self.sketch.fit(self.keys);
        for _ in 0..std::mem::take(&mut self.past_uses).max(1) {
            self.count_use(key);
        }
        self.admitted_bytes = env.key_size();
        self.lists.insert(WINDOW, key, mark, env.key_size())
    }

    fn removed(&mut self, key: KeyId, mark: Mark, _: Removal) {
        self.keys = self.keys.saturating_sub(1);
        self.lists.remove(key, mark);
    }

    fn flushed(&mut self, database: u16) {
        self.lists.flush(database);
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, _: &mut Env) -> Option<KeyId> {
        self.keys = keys.len();
        if (0..STEP).all(|_| self.rebalance(keys)) {
            return None;
        }
        let main = if self.lists.bytes(PROBATION) > 0 {
            PROBATION
        } else {
            PROTECTED
        };
        if self.lists.bytes(main) == 0 {
            return Some(self.lists.pop(WINDOW, keys)?.0);
        }
        let (resident, _) = self.lists.front(main, keys)?;
        if self.lists.bytes(WINDOW) <= self.window_target() {
            return Some(resident);
        }
        let (candidate, mark) = self.lists.pop(WINDOW, keys)?;
        if self.sketch.estimate(candidate) <= self.sketch.estimate(resident) {
            return Some(candidate);
        }
        self.lists.relist(PROBATION, candidate, mark, keys);
        Some(resident)
    }

    fn tidy(&mut self, keys: &mut Sampler<'_>) -> bool {
        self.keys = keys.len();
        self.sketch.fit(self.keys);
        (0..STEP).all(|_| self.rebalance(keys)) | self.lists.tidy(keys)
    }

    fn heap_bytes(&self) -> usize {
        self.lists.heap_bytes() + allocation_size(size_of_val(&*self.sketch.words))
    }
}
