//! `adaptive`: evicts the key that promises the fewest hits for its bytes, going by what keys like it have done.
//!
//! Keys are alike if they share a *class* (how often they were reused, and whether the last reuse came quickly) and
//! an octave of *age* (ticks since their last use). For each such cell the policy counts reuses, and estimates from
//! its samples how long keys have waited there. Ghosts of evicted keys go on being counted, so it also learns what
//! keeping them would have earned. A key's *worth* is the best rate of hits that it can reach by staying for any
//! number of octaves more. That comes out like LRU where only recency matters, like LFU where popularity is stable,
//! and it holds on to a part of a loop. Ranking by hits per byte and time is the idea of Beckmann, Chen and Cidon,
//! "LHD: Improving Cache Hit Rate by Maximizing Hit Density", NSDI 2018.
//!
//! ```text
//!         31         21 20                    5      4         3     2     0
//!        +-------------------------------------+----------+-------+-------+
//! mark   |          tick of last use           | admitted | quick | count |
//!        +-------------+-----------------------+----------+-------+-------+
//! ghost  | fingerprint | low bits of that tick |    1     | quick | count |    or 0 in an empty slot
//!        +-------------+-----------------------+----------+-------+-------+
//!                                                         '---- class ----'
//! ```
//!
//! Sampling stops at a victim that is nearly as good as a whole sample usually finds, or after twice as many draws. Where keys
//! are alike, that is at once.
//!
//! Time is logical. A *turnover* is as many insertions as there are keys. The clock wraps after two million of
//! them, and a key that old looks young for a few turnovers.

use mortise_encodings::{allocation_size, prefetch};

use super::{
    Declaration, Env, Evictor, KeyId, Mark, Parameter, Parameters, Removal, Sampler, Usage,
};

const OBJECTIVE: Parameter<&str> = Parameter::word(
    "adaptive.objective",
    &["objects", "bytes"],
    "What should miss least: the reads, or the bytes that are read.",
);
const TOLERANCE: Parameter<f64> = Parameter::number(
    "adaptive.tolerance",
    0.01,
    0.0..=1.0,
    "The hits that it gives up for each eviction to stop sampling early. With 0 it always draws 3 times `maxmemory-samples` keys, and one more.",
);

const COUNT: Mark = 0b111;
const QUICK: Mark = 1 << 3;
const ADMITTED: Mark = 1 << 4;
const CLASSES: usize = 16;
/// One tick, in a mark.
const TICK: Mark = 1 << 5;
/// The bits of a mark that its ghost keeps.
const GHOST_MARK: Mark = (1 << 21) - 1;

/// Enough to tell ages apart within a turnover. Finer ticks gain little.
const TICKS_PER_TURNOVER: usize = 64;
/// An insertion moves the clock as far as this many hits. Hits must move it, or a cache that fits would have no ages.
const INSERTION: usize = 16;
/// A hit at a lower age is part of the last use, as in GET and then SET. At 1, a tick could fall between the two.
const CORRELATED: u32 = 2;
/// A reuse within an eighth of a turnover is quick. The flag tells a burst from lasting popularity.
const QUICK_AGE: u32 = 8;
/// Ages are learnt up to 64 turnovers. Beyond that, worth falls in proportion to age.
const OCTAVES: usize = 12;
/// How many reuses the first guess counts for: enough that a few lucky ones do not make a cell.
const GUESS_WEIGHT: f32 = 16.0;
/// What a class keeps of its counts at each refit, which makes a memory of about 8 turnovers.
/// A longer one gains little on a steady workload, and is slow to follow a change.
const RETAINED: f32 = 1.0 - 1.0 / 32.0;
/// Two bytes a key. A larger table takes about as many hits from the keys as it wins.
const KEYS_PER_GHOST: usize = 2;
/// Runners-up that are kept for later evictions, so that a sample of nothing but good keys costs none of them.
const CANDIDATES: usize = 8;
/// A victim is the best of at least this many new keys and the runners-up.
const LEAST_DRAWS: usize = 2;
/// In a smaller cache, the 3.5 KB of counts cost more hits than they win, and the guess decides alone.
const LEARNING_BYTES: usize = 48 << 10;

#[derive(Default)]
pub(super) struct Adaptive {
    /// The present tick, placed as in a mark.
    now: Mark,
    /// Work since that tick began, in hits.
    work: usize,
    /// Work that no sample has accounted for yet.
    unsurveyed: usize,
    /// Evictable keys. A flush leaves it too high, and the clock slow, until the next `tidy` or `victim`.
    keys: usize,
    model: Model,
    /// The worth per byte that the best victim of a whole sample has had lately. It moves in small steps, so that a few poor
    /// samples do not raise it.
    usual_density: f32,
    counts_bytes: bool,
    tolerance: f32,
}

/// Empty until the first eviction.
#[derive(Default)]
struct Model {
    classes: Vec<Class>,
    /// Direct-mapped. A newer ghost replaces an older one.
    ghosts: Vec<Mark>,
    /// The ghost that sampling looked at last.
    cursor: usize,
    /// Surveyed ticks, modulo `CLASSES`. Each of them refits one class.
    surveyed: f32,
    /// Each with its worth per byte and its mark, as they were when it was drawn. The next victim comes last.
    candidates: Vec<(f32, KeyId, Mark)>,
}

#[derive(Default)]
struct Class {
    /// By octave. An `f32` would stop counting at 16 million.
    reuses: [f64; OCTAVES],
    /// The ticks that keys and ghosts have spent in each octave.
    waited: [f32; OCTAVES],
    /// Hits a tick, where each octave starts and where the last one ends.
    worth: [f32; OCTAVES + 1],
}

fn class(mark: Mark) -> usize {
    (mark & (QUICK | COUNT)) as usize
}

fn age(now: Mark, mark: Mark) -> u32 {
    now.wrapping_sub(mark & !(TICK - 1)) / TICK
}

fn ghost_age(now: Mark, ghost: Mark) -> u32 {
    age(now, ghost) & (GHOST_MARK / TICK)
}

fn octave(age: u32) -> usize {
    (age + 1).ilog2() as usize
}

/// Hits a tick, before any evidence: one chance in ten an octave for a new key, and four in ten for each reuse.
fn guess(class: usize, age: u32) -> f32 {
    0.1 * (4 * (class as Mark & COUNT)).max(1) as f32 / (age + 4) as f32
}

impl Class {
    /// Turns the counts into worth, and forgets a little of them.
    fn refit(&mut self, class: usize) {
        let mut ceiling = f32::MAX;
        let mut ahead = [(0.0, 0.0); OCTAVES];
        for (octave, ahead) in ahead.iter_mut().enumerate() {
            let width = (1 << octave) as f32;
            let guess = guess(class, (1 << octave) - 1);
            let pretended = GUESS_WEIGHT / guess;
            let reuses = self.reuses[octave] as f32 + pretended * guess.min(ceiling);
            let rate = reuses / (self.waited[octave] + pretended);
            // Hope for ages not yet seen is bounded, or tiny dead keys would live on it. The floor avoids subnormals.
            ceiling = (4.0 * rate).max(1e-12);
            // The rate, and the ticks that a key can expect to spend in the octave.
            *ahead = (rate, width / (1.0 + rate * width));
            self.reuses[octave] *= f64::from(RETAINED);
            self.waited[octave] *= RETAINED;
        }
        for from in 0..OCTAVES {
            let (mut hits, mut ticks, mut waiting, mut best) = (0.0, 0.0, 1.0, 0.0f32);
            for &(rate, stay) in &ahead[from..] {
                hits += waiting * stay * rate;
                ticks += waiting * stay;
                waiting *= 1.0 - stay * rate;
                best = best.max(hits / ticks);
            }
            self.worth[from] = best;
        }
        self.worth[OCTAVES] = self.worth[OCTAVES - 1] / 2.0;
    }

    fn worth(&self, age: u32) -> f32 {
        let octave = octave(age).min(OCTAVES);
        let position = (age + 1) as f32 / (1 << octave) as f32;
        match self.worth[octave..] {
            [start, end, ..] => start + (end - start) * (position - 1.0),
            _ => self.worth[OCTAVES] / position,
        }
    }

    fn wait(&mut self, age: u32, ticks: f32) {
        if let Some(waited) = self.waited.get_mut(octave(age)) {
            *waited += ticks;
        }
    }
}

impl Model {
    /// Follows the size of the cache. Ghosts start afresh at a factor of two, since moving them would take too long.
    fn fit(&mut self, keys: &Sampler<'_>) {
        if keys.bytes() < LEARNING_BYTES / 2 {
            self.classes = Vec::new();
        } else if keys.bytes() >= LEARNING_BYTES && self.classes.is_empty() {
            self.classes.resize_with(CLASSES, Class::default);
            self.classes
                .iter_mut()
                .enumerate()
                .for_each(|(index, class)| class.refit(index));
        }
        let wanted = keys.len() / KEYS_PER_GHOST + 4;
        if !(wanted / 2..=wanted * 2).contains(&self.ghosts.len()) {
            // Fills the allocator's size class, which is paid for anyway.
            self.ghosts = vec![0; allocation_size(wanted * size_of::<Mark>()) / size_of::<Mark>()];
        }
    }

    /// The slot of a key's ghost, and the bits that identify it there.
    fn ghost(&mut self, key: KeyId) -> Option<(&mut Mark, Mark)> {
        let hash = key.fingerprint();
        let slot = (u128::from(hash) * self.ghosts.len() as u128) >> 64;
        Some((
            self.ghosts.get_mut(slot as usize)?,
            (hash as Mark & !GHOST_MARK) | ADMITTED,
        ))
    }

    /// The ghosts' part of a sample that stands for `ticks`, and the refit that is due after it.
    fn survey(&mut self, now: Mark, ticks: f32) {
        let share = ticks * self.ghosts.len() as f32 / 4.0;
        for _ in 0..4 {
            self.cursor = if self.cursor + 1 < self.ghosts.len() {
                self.cursor + 1
            } else {
                0
            };
            let ghost = self.ghosts[self.cursor];
            if ghost != 0 {
                self.classes[class(ghost)].wait(ghost_age(now, ghost), share);
            }
        }
        let due = self.surveyed as usize;
        self.surveyed += ticks.min(1.0);
        if self.surveyed as usize > due {
            self.classes[due].refit(due);
            self.surveyed %= CLASSES as f32;
        }
    }
}

impl Adaptive {
    /// The work in a tick: never less than an insertion.
    fn period(&self) -> usize {
        (self.keys * INSERTION / TICKS_PER_TURNOVER).max(INSERTION)
    }

    /// How far sampling may fall behind. Then learning waits for evictions, so reuses and waiting stay comparable.
    fn backlog(&self) -> usize {
        4 * self.period() + 64 * INSERTION
    }

    fn advance(&mut self, work: usize) {
        self.unsurveyed = (self.unsurveyed + work).min(self.backlog());
        self.work += work;
        if self.work >= self.period() {
            self.work = (self.work - self.period()).min(INSERTION);
            self.now = self.now.wrapping_add(TICK);
        }
    }

    /// Learns that a key or a ghost was wanted at this age, and returns the key's next mark.
    fn reuse(&mut self, mark: Mark, age: u32) -> Mark {
        if mark & ADMITTED != 0
            && self.unsurveyed < self.backlog()
            && let Some(class) = self.model.classes.get_mut(class(mark))
            && let Some(reuses) = class.reuses.get_mut(octave(age))
        {
            *reuses += 1.0;
        }
        let quick = if age < QUICK_AGE { QUICK } else { 0 };
        self.now | (mark & ADMITTED) | quick | ((mark & COUNT) + 1).min(COUNT)
    }
}

impl Evictor for Adaptive {
    fn usage(mark: Mark, _: &Env) -> Usage {
        Usage::Frequency((mark & COUNT) as u8)
    }

    fn parameters() -> &'static [Declaration] {
        const { &[OBJECTIVE.declaration(), TOLERANCE.declaration()] }
    }

    fn configure(&mut self, values: &Parameters) {
        self.counts_bytes = values.get(&OBJECTIVE) == "bytes";
        self.tolerance = values.get(&TOLERANCE) as f32;
    }

    fn first_mark(&mut self, past: Option<Usage>, _: &mut Env) -> Mark {
        match past {
            Some(Usage::Frequency(count)) => self.now | Mark::from(count).min(COUNT),
            // Seconds are not ticks, but their order can be kept.
            Some(Usage::IdleSeconds(idle)) => self
                .now
                .wrapping_sub(idle.min(1 << 30).isqrt() as Mark * TICK),
            _ => self.now,
        }
    }

    fn hit(&mut self, _: KeyId, mark: Mark, _: &mut Env) -> Mark {
        self.advance(1);
        let age = age(self.now, mark);
        if age < CORRELATED {
            mark
        } else {
            self.reuse(mark, age)
        }
    }

    /// A key that has missed is usually stored next.
    fn missed(&mut self, key: KeyId, _: &mut Env) {
        if let Some((slot, _)) = self.model.ghost(key) {
            prefetch(slot);
        }
    }

    fn admitted(&mut self, key: KeyId, mark: Mark, _: &mut Env) -> Mark {
        self.keys += 1;
        self.advance(INSERTION);
        if let Some((slot, identity)) = self.model.ghost(key)
            && *slot & (!GHOST_MARK | ADMITTED) == identity
        {
            let ghost = std::mem::take(slot);
            let revived = self.reuse(ghost, ghost_age(self.now, ghost));
            return (revived & !COUNT) | (revived & COUNT).max(mark & COUNT);
        }
        mark | ADMITTED
    }

    fn removed(&mut self, key: KeyId, mark: Mark, cause: Removal) {
        self.keys = self.keys.saturating_sub(1);
        if let (Removal::Evicted, Some((slot, identity))) = (cause, self.model.ghost(key)) {
            let used = self
                .now
                .wrapping_sub(age(self.now, mark).min(1 << OCTAVES) * TICK);
            *slot = identity | (used & GHOST_MARK) | class(mark) as Mark;
        }
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, env: &mut Env) -> Option<KeyId> {
        let mean_size = keys.bytes().checked_div(keys.len())?;
        self.keys = keys.len();
        let (now, period, draws) = (self.now, self.period(), 3 * env.samples() + 1);
        self.model.fit(keys);

        // The eviction samples also estimate how long keys have waited, at most 64 times a tick. Taking the backlog by eighths evens out bursts.
        let mut share = 0.0;
        if self.unsurveyed >= period / 8 && !self.model.classes.is_empty() {
            let work = self.unsurveyed.div_ceil(8);
            self.unsurveyed -= work;
            let ticks = work as f32 / period as f32;
            self.model.survey(now, ticks);
            share = ticks * self.keys as f32 / draws as f32;
        }

        let Model {
            classes,
            candidates,
            ..
        } = &mut self.model;
        let unit = if self.counts_bytes { 1 } else { mean_size };
        let slack = self.tolerance / (TICKS_PER_TURNOVER * unit) as f32;
        let good_enough = self.usual_density + slack;
        // A sample for the model must be whole.
        let may_stop = share == 0.0 && slack > 0.0 && !classes.is_empty();
        let mut least = f32::MAX;
        for drawn in 0..if may_stop { 2 * draws } else { draws } {
            let is_good = |&(density, ..): &(f32, _, _)| density < good_enough;
            if may_stop && drawn >= LEAST_DRAWS && candidates.last().is_some_and(is_good) {
                break;
            }
            let Some(sample) = keys.draw() else { break };
            let (mark, age) = (sample.mark(), age(now, sample.mark()));
            let worth = match classes.get_mut(class(mark)) {
                Some(class) if share > 0.0 => {
                    class.wait(age, share);
                    class.worth(age)
                }
                Some(class) => class.worth(age),
                None => guess(class(mark), age),
            };
            // Ticks cannot measure how hot the hottest keys are, so those are not blamed for being large.
            let is_hot = mark & QUICK != 0 && mark & COUNT > 2 && age < QUICK_AGE;
            let density = match (self.counts_bytes, is_hot) {
                (true, _) => worth,
                (false, true) => worth / sample.size().min(mean_size).max(1) as f32,
                (false, false) => worth / sample.size().max(1) as f32,
            };
            least = least.min(density);
            if candidates.len() < CANDIDATES || density < candidates[0].0 {
                candidates.drain(..usize::from(candidates.len() == CANDIDATES));
                let rank = candidates
                    .iter()
                    .filter(|&&(other, ..)| other > density)
                    .count();
                candidates.insert(rank, (density, sample.id(), mark));
            }
        }
        if share > 0.0 {
            let usual = self.usual_density;
            self.usual_density = if usual > 0.0 {
                least.clamp(usual * 0.8, usual * 1.1)
            } else {
                least
            };
        }
        // A candidate that has been used or removed since it was drawn is dropped.
        std::iter::from_fn(|| candidates.pop())
            .find_map(|(_, key, mark)| (keys.find(key)?.mark() == mark).then_some(key))
    }

    fn tidy(&mut self, keys: &mut Sampler<'_>) -> bool {
        self.keys = keys.len();
        if keys.is_empty() {
            self.model = Model::default();
        } else if !self.model.ghosts.is_empty() {
            self.model.fit(keys);
        }
        false
    }

    fn heap_bytes(&self) -> usize {
        let Model {
            classes,
            ghosts,
            candidates,
            ..
        } = &self.model;
        allocation_size(size_of_val(&classes[..]))
            + allocation_size(size_of_val(&ghosts[..]))
            + allocation_size(candidates.capacity() * size_of::<(f32, KeyId, Mark)>())
    }
}
