//! GDSF (Cherkasova, "Improving WWW Proxies Performance with Greedy-Dual-Size-Frequency Caching Policy", HP Labs 1998).
//!
//! A use gives a key the priority `clock + uses / size`, and the key with the lowest goes. The clock then rises to that
//! priority, so keys that are no longer used fall behind in time. Priorities are kept exactly, in two B-trees.

use super::{
    Declaration, Env, Evictor, KeyId, Mark, Parameter, Parameters, Removal, Sampler, Usage,
};
use crate::value::cow_map::CowMap;

const ADMISSION: Parameter<bool> = Parameter::flag(
    "gdsf.admission",
    false,
    "Whether a newcomer is refused if it has the lowest priority, as in the paper. Simulators usually admit every key.",
);

/// How many keys a step of the search for those of a flushed database looks at.
const STEP: usize = 64;

/// A priority's bits, which order as it does since it is positive, and a number that puts earlier uses first.
type Rank = (u64, u32);

/// What orders keys in the tree.
type Name = (u16, u64);

fn name(key: KeyId) -> Name {
    (key.database, key.hash)
}

#[derive(Clone, Copy)]
struct Record {
    rank: Rank,
    uses: u32,
    size: u32,
}

#[derive(Default)]
pub(super) struct Gdsf {
    records: CowMap<Name, Record>,
    by_rank: CowMap<Rank, KeyId>,
    clock: f64,
    uses: u32,
    /// The paper makes room before it inserts a key, and the engine after. So this one is no victim, and follows the clock.
    newest: Option<KeyId>,
    /// Where the search for the keys of flushed databases goes on, and how many records it has left.
    cursor: Name,
    to_search: usize,
    has_admission: bool,
}

impl Gdsf {
    fn insert(&mut self, key: KeyId, uses: u32, size: u32) {
        self.uses = self.uses.wrapping_add(1);
        let priority = self.clock + f64::from(uses) / f64::from(size.max(1));
        let rank = (priority.to_bits(), self.uses);
        if let Some(old) = self.records.insert(name(key), Record { rank, uses, size }) {
            self.by_rank.remove(&old.rank);
        }
        self.by_rank.insert(rank, key);
    }

    fn remove(&mut self, key: KeyId) -> Option<Record> {
        let record = self.records.remove(&name(key))?;
        self.by_rank.remove(&record.rank);
        Some(record)
    }

    fn record(&self, key: KeyId) -> Option<Record> {
        self.records.get(&name(key)).copied()
    }
}

fn size_of_key(env: &Env) -> u32 {
    u32::try_from(env.key_size()).unwrap_or(u32::MAX)
}

impl Evictor for Gdsf {
    fn usage(mark: Mark, _: &Env) -> Usage {
        Usage::Frequency(mark as u8)
    }

    fn usage_of(&self, key: KeyId, _: Mark) -> Option<Usage> {
        Some(Usage::Frequency(self.record(key)?.uses.min(255) as u8))
    }

    fn parameters() -> &'static [Declaration] {
        const { &[ADMISSION.declaration()] }
    }

    fn configure(&mut self, values: &Parameters) {
        self.has_admission = values.get(&ADMISSION);
    }

    /// The mark only keeps the uses that a key came with.
    fn first_mark(&mut self, past: Option<Usage>, _: &mut Env) -> Mark {
        match past {
            Some(Usage::Frequency(uses)) => uses.into(),
            _ => 0,
        }
    }

    fn hit(&mut self, key: KeyId, mark: Mark, env: &mut Env) -> Mark {
        if let Some(record) = self.record(key).filter(|_| env.is_evictable()) {
            self.insert(key, record.uses.saturating_add(1), record.size);
        }
        mark
    }

    fn changed(&mut self, key: KeyId, mark: Mark, env: &mut Env) -> Mark {
        if let Some(record) = self
            .record(key)
            .filter(|record| env.is_evictable() && record.size != size_of_key(env))
        {
            self.insert(key, record.uses, size_of_key(env));
        }
        mark
    }

    fn admitted(&mut self, key: KeyId, mark: Mark, env: &mut Env) -> Mark {
        self.insert(key, mark.max(1), size_of_key(env));
        self.newest = Some(key);
        mark
    }

    fn removed(&mut self, key: KeyId, _: Mark, cause: Removal) {
        let Some(record) = self.remove(key) else {
            return;
        };
        // A refused key does not move the clock.
        if self.newest.take_if(|newest| *newest == key).is_some() || cause != Removal::Evicted {
            return;
        }
        self.clock = self.clock.max(f64::from_bits(record.rank.0));
        if let Some(newest) = self.newest
            && let Some(record) = self.record(newest)
        {
            self.insert(newest, record.uses, record.size);
        }
    }

    fn flushed(&mut self, database: u16) {
        self.cursor = (database, 0);
        self.to_search = self.records.len() + STEP;
    }

    fn refuses(&mut self, newcomer: KeyId, _: &mut Sampler<'_>, _: &mut Env) -> bool {
        self.has_admission && self.by_rank.values().next() == Some(&newcomer)
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, _: &mut Env) -> Option<KeyId> {
        let lowest = self
            .by_rank
            .values()
            .copied()
            .find(|&key| Some(key) != self.newest);
        let key = lowest.or(self.newest)?;
        if keys.find(key).is_some() {
            return Some(key);
        }
        self.remove(key);
        None
    }

    fn tidy(&mut self, keys: &mut Sampler<'_>) -> bool {
        if self.to_search == 0 {
            return false;
        }
        self.to_search = self.to_search.saturating_sub(STEP);
        let names: Vec<_> = self
            .records
            .iter_from(&self.cursor)
            .map(|(&name, _)| name)
            .take(STEP + 1)
            .collect();
        self.cursor = names.get(STEP).copied().unwrap_or_default();
        for (database, hash) in names {
            let key = KeyId { hash, database };
            if keys.find(key).is_none() {
                self.remove(key);
            }
        }
        self.to_search > 0
    }

    fn heap_bytes(&self) -> usize {
        self.records.heap_bytes() + self.by_rank.heap_bytes()
    }
}
