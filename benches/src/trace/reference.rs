//! Ideal caches to compare with: exact LRU, and the rule of L. A. Belady, "A study of replacement algorithms
//! for a virtual-storage computer", 1966.
//!
//! Both store every key that misses, as the engine does, and lose a key the moment that it expires. Belady's rule
//! is optimal among such caches while all keys weigh the same and none expires.

use std::collections::BTreeSet;

use super::budget::Scale;
use super::events::{Event, Operation, Trace};

const NEVER: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) enum Rule {
    /// Evicts the key that was read or written longest ago.
    Lru,
    /// Evicts the key whose value will be read last.
    Belady,
}

impl Rule {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Lru => "exact LRU",
            Self::Belady => "Belady",
        }
    }
}

/// For each event, the index of its key's next read. A value that is first replaced or deleted is never read.
pub(super) fn next_reads(trace: &Trace) -> Vec<u32> {
    let (mut next, mut upcoming) = (
        vec![NEVER; trace.events.len()],
        vec![NEVER; trace.keys as usize],
    );
    for (index, event) in trace.events.iter().enumerate().rev() {
        let own = if event.operation == Operation::Read {
            index as u32
        } else {
            NEVER
        };
        next[index] = std::mem::replace(&mut upcoming[event.key as usize], own);
    }
    next
}

/// `events` are all those of `trace`.
pub(super) fn misses<'a>(
    rule: Rule,
    trace: &Trace,
    events: impl Iterator<Item = &'a Event>,
    next_reads: &[u32],
    scale: &Scale,
    capacity: u64,
) -> u64 {
    let mut cache = Ideal {
        residents: vec![None; trace.keys as usize],
        ..Ideal::default()
    };
    let mut misses = 0;
    for ((event, &next_read), index) in events.zip(next_reads).zip(0..) {
        cache.expire(event.millis);
        let (weight, expires_at) = match (event.operation, cache.remove(event.key)) {
            (Operation::Delete, _) => continue,
            (Operation::Read, Some(resident)) => (resident.weight, resident.expires_at),
            (operation, _) => {
                misses += u64::from(operation == Operation::Read);
                (scale.weight(event), event.expires_at())
            }
        };
        let outlives = |read: &Event| expires_at.is_none_or(|expires_at| read.millis <= expires_at);
        let worth = match rule {
            Rule::Lru => index,
            Rule::Belady if trace.events.get(next_read as usize).is_some_and(outlives) => {
                NEVER - next_read
            }
            Rule::Belady => 0,
        };
        if let Some(room) = capacity.checked_sub(weight) {
            cache.shrink_to(room);
            cache.insert(
                event.key,
                Resident {
                    worth,
                    weight,
                    expires_at,
                },
            );
        }
    }
    misses
}

#[derive(Clone, Copy)]
struct Resident {
    /// The key of least worth goes first.
    worth: u32,
    weight: u64,
    expires_at: Option<u64>,
}

#[derive(Default)]
struct Ideal {
    residents: Vec<Option<Resident>>,
    by_worth: BTreeSet<(u32, u32)>,
    by_expiry: BTreeSet<(u64, u32)>,
    weight: u64,
}

impl Ideal {
    fn insert(&mut self, key: u32, resident: Resident) {
        self.residents[key as usize] = Some(resident);
        self.by_worth.insert((resident.worth, key));
        self.by_expiry
            .extend(resident.expires_at.map(|expires_at| (expires_at, key)));
        self.weight += resident.weight;
    }

    fn remove(&mut self, key: u32) -> Option<Resident> {
        let resident = self.residents[key as usize].take()?;
        self.by_worth.remove(&(resident.worth, key));
        if let Some(expires_at) = resident.expires_at {
            self.by_expiry.remove(&(expires_at, key));
        }
        self.weight -= resident.weight;
        Some(resident)
    }

    fn expire(&mut self, now: u64) {
        while let Some(&(expires_at, key)) = self.by_expiry.first()
            && expires_at < now
        {
            self.remove(key);
        }
    }

    fn shrink_to(&mut self, weight: u64) {
        while self.weight > weight
            && let Some(&(_, key)) = self.by_worth.first()
        {
            self.remove(key);
        }
    }
}
