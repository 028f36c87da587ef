//! LHD (Beckmann, Chen and Cidon, "LHD: Improving Cache Hit Rate by Maximizing Hit Density", NSDI 2018).
//!
//! A key's *age* is the number of uses of all keys since its own last one, and its *class* comes from the age at which that was.
//! For each class the policy counts the ages at which keys were hit and evicted. From those it derives a key's *hit density*:
//! its chance of a hit, over its size and the time that it is expected to stay. Of a sample, the least dense key goes. One key
//! in a hundred is an *explorer*, which is spared for long so that high ages are seen too.
//!
//! ```text
//! mark  | tick of the last use, 28 bits | explorer | class, 3 bits |
//! ```
//!
//! The paper has thousands of even age buckets. Here there are four to an octave, so that a small cache can afford them.

use mortise_encodings::allocation_size;

use super::{
    Declaration, Env, Evictor, KeyId, Mark, Parameter, Parameters, Removal, Sampler, Usage,
};

const SAMPLES: Parameter<usize> = Parameter::integer(
    "lhd.samples",
    64,
    1..=256,
    "The keys that are compared for each victim.",
);
const EXPLORER_RATIO: Parameter<f64> = Parameter::number(
    "lhd.explorer-ratio",
    0.01,
    0.0..=0.5,
    "The share of the keys that are spared to learn from.",
);

const CLASSES: usize = 8;
const CLASS: Mark = 0b111;
const EXPLORER: Mark = 1 << 3;
const TICK: Mark = 1 << 4;

/// The ticks in as many uses as there are keys.
const TICKS_PER_TURNOVER: usize = 256;
/// They reach 2^17 ticks, or 512 turnovers.
const BUCKETS: usize = 64;
/// An explorer is spared up to this age: 32 turnovers.
const EXPLORED_TICKS: u32 = 32 * TICKS_PER_TURNOVER as u32;
/// What is kept of the counts each time that the densities are derived.
const DECAY: f32 = 0.9;
/// A smaller cache has no room for the 6 KB of counts.
const LEARNING_BYTES: usize = 24 << 10;

#[derive(Clone, Copy, Default)]
struct Bucket {
    hits: f32,
    evictions: f32,
    density: f32,
}

#[derive(Default)]
pub(super) struct Lhd {
    /// By class. They are empty until the first eviction.
    buckets: Vec<[Bucket; BUCKETS]>,
    /// The present tick, shifted as in a mark.
    now: Mark,
    uses_in_tick: usize,
    uses_since_refit: usize,
    /// The class whose densities are derived next.
    next_class: usize,
    keys: usize,
    samples: usize,
    explorer_ratio: f64,
}

fn bucket(age: u32) -> usize {
    let octave = (age + 4).ilog2() - 2;
    (4 * octave + ((age + 4) >> octave) - 4).min(BUCKETS as u32 - 1) as usize
}

/// The lowest age in a bucket.
fn first_age(bucket: usize) -> f32 {
    ((4 + bucket % 4) << (bucket / 4)) as f32 - 4.0
}

/// The density before there are counts: more for a higher class, and less with age.
fn guess(class: usize, bucket: usize) -> f32 {
    1e-3 * (class + 1) as f32 / (first_age(bucket) + 4.0)
}

/// Derives a class's densities from its oldest age down, and forgets a little.
fn refit(buckets: &mut [Bucket; BUCKETS]) {
    let (mut hits, mut events, mut stay) = (0.0, 0.0, 0.0);
    for (index, bucket) in buckets.iter_mut().enumerate().rev() {
        hits += bucket.hits;
        events += bucket.hits + bucket.evictions;
        stay += events * (first_age(index + 1) - first_age(index));
        bucket.density = if events > 1e-5 { hits / stay } else { 0.0 };
        bucket.hits *= DECAY;
        bucket.evictions *= DECAY;
    }
}

impl Lhd {
    fn age(&self, mark: Mark) -> u32 {
        self.now.wrapping_sub(mark & !(TICK - 1)) / TICK
    }

    fn bucket_of(&mut self, mark: Mark) -> Option<&mut Bucket> {
        let index = bucket(self.age(mark));
        Some(&mut self.buckets.get_mut((mark & CLASS) as usize)?[index])
    }

    /// Counts a use, and returns the mark of a key that has this class from now on.
    fn note_use(&mut self, class: Mark, env: &mut Env) -> Mark {
        self.uses_in_tick += TICKS_PER_TURNOVER;
        let ticks = self.uses_in_tick / self.keys.max(1);
        self.uses_in_tick %= self.keys.max(1);
        self.now = self.now.wrapping_add((ticks as Mark).wrapping_mul(TICK));
        // Each class has its turn every four turnovers.
        self.uses_since_refit += 1;
        if self.uses_since_refit >= (self.keys / 2).max(256) && !self.buckets.is_empty() {
            self.uses_since_refit = 0;
            refit(&mut self.buckets[self.next_class]);
            self.next_class = (self.next_class + 1) % CLASSES;
        }
        let is_explorer =
            (env.rng().below(1 << 20) as f64) < self.explorer_ratio * f64::from(1 << 20);
        self.now | if is_explorer { EXPLORER } else { 0 } | class
    }
}

impl Evictor for Lhd {
    fn usage(mark: Mark, _: &Env) -> Usage {
        Usage::Frequency((mark & CLASS) as u8)
    }

    fn parameters() -> &'static [Declaration] {
        const { &[SAMPLES.declaration(), EXPLORER_RATIO.declaration()] }
    }

    fn configure(&mut self, values: &Parameters) {
        self.samples = values.get(&SAMPLES);
        self.explorer_ratio = values.get(&EXPLORER_RATIO);
    }

    fn first_mark(&mut self, past: Option<Usage>, env: &mut Env) -> Mark {
        match past {
            Some(Usage::Frequency(class)) => self.note_use(Mark::from(class).min(CLASS), env),
            _ => self.note_use(0, env),
        }
    }

    /// A key that has never been hit has class 0. The sooner a hit comes, the higher the class, in steps of four times.
    fn hit(&mut self, _: KeyId, mark: Mark, env: &mut Env) -> Mark {
        if let Some(bucket) = self.bucket_of(mark).filter(|_| env.is_evictable()) {
            bucket.hits += 1.0;
        }
        let class = CLASS - ((self.age(mark) + 1).ilog2() / 2).min(CLASS - 1);
        self.note_use(class, env)
    }

    fn admitted(&mut self, _: KeyId, mark: Mark, _: &mut Env) -> Mark {
        self.keys += 1;
        mark
    }

    fn removed(&mut self, _: KeyId, mark: Mark, _: Removal) {
        self.keys = self.keys.saturating_sub(1);
        if let Some(bucket) = self.bucket_of(mark) {
            bucket.evictions += 1.0;
        }
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, _: &mut Env) -> Option<KeyId> {
        self.keys = keys.len();
        if keys.bytes() < LEARNING_BYTES / 2 {
            self.buckets = Vec::new();
        } else if self.buckets.is_empty() && keys.bytes() >= LEARNING_BYTES {
            let first = |class, index| Bucket {
                density: guess(class, index),
                ..Bucket::default()
            };
            self.buckets = (0..CLASSES)
                .map(|class| std::array::from_fn(|index| first(class, index)))
                .collect();
        }
        let mut least = None;
        for _ in 0..self.samples {
            let key = keys.draw()?;
            let (mark, age) = (key.mark(), self.age(key.mark()));
            let is_spared = mark & EXPLORER != 0 && age < EXPLORED_TICKS;
            let class = (mark & CLASS) as usize;
            let learnt = self.buckets.get(class).map(|row| row[bucket(age)].density);
            let density = learnt.unwrap_or_else(|| guess(class, bucket(age))) / key.size() as f32;
            // Among keys without hope, the oldest goes.
            let rank = (is_spared, density, std::cmp::Reverse(age));
            if least.is_none_or(|(lowest, _)| rank < lowest) {
                least = Some((rank, key.id()));
            }
        }
        least.map(|(_, key)| key)
    }

    fn tidy(&mut self, keys: &mut Sampler<'_>) -> bool {
        self.keys = keys.len();
        if keys.is_empty() {
            self.buckets = Vec::new();
        }
        false
    }

    fn heap_bytes(&self) -> usize {
        allocation_size(size_of_val(&self.buckets[..]))
    }
}
