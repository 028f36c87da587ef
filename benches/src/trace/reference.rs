//! Ideal caches to compare with: exact LRU, and the rule of L. A. Belady, "A study of replacement algorithms
//! for a virtual-storage computer", 1966.
//!
//! Both store every key that misses, as the engine does, and lose a key the moment that it expires. Belady's rule
//! is optimal among such caches while all keys weigh the same and none expires.

use std::collections::BTreeSet;

use super::budget::Scale;
use super::error::Error;
use super::events::{Event, Operation, Trace};
use super::spool::{Record, Spool};
use super::tally::Tally;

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

/// The next read of an event's key, by how long it takes to come. A value that is first replaced or deleted has none.
#[derive(Clone, Copy)]
pub(super) struct NextRead {
    events: u32,
    /// Zero unless the trace has TTLs.
    millis: u64,
}

const NEVER: NextRead = NextRead {
    events: u32::MAX,
    millis: 0,
};

impl Record<3> for NextRead {
    fn to_numbers(&self) -> [u32; 3] {
        [self.events, (self.millis >> 32) as u32, self.millis as u32]
    }

    fn from_numbers([events, high, low]: [u32; 3]) -> Self {
        let millis = u64::from(high) << 32 | u64::from(low);
        Self { events, millis }
    }
}

pub(super) type Future = Spool<NextRead, 3>;

/// Goes through the trace backwards. The blocks match those of the events.
pub(super) fn future_of(trace: &Trace) -> Result<Future, Error> {
    let mut future = Future::new()?;
    let mut upcoming: Vec<Option<(u32, u64)>> = vec![None; trace.keys as usize];
    let mut index = trace.len;
    for events in trace.blocks().rev() {
        let events = events?;
        let mut block = vec![NEVER; events.len()];
        for (event, next) in events.iter().zip(&mut block).rev() {
            index -= 1;
            let read = &mut upcoming[event.key as usize];
            if let Some((read_index, read_millis)) = *read {
                next.events = read_index - index;
                if trace.has_ttls {
                    next.millis = read_millis - event.millis;
                }
            }
            *read = (event.operation == Operation::Read).then_some((index, event.millis));
        }
        future.push(&block)?;
    }
    Ok(future.reversed())
}

/// Replays the trace by Belady's rule if the future is given, and else by LRU. The first `warm_up` events do not count.
pub(super) fn replay(
    trace: &Trace,
    future: Option<&Future>,
    scale: &Scale,
    capacity: u64,
    warm_up: u32,
) -> Result<Tally, Error> {
    let mut cache = Ideal {
        residents: vec![None; trace.keys as usize],
        ..Ideal::default()
    };
    let mut tally = Tally::default();
    let mut indexes = 0..;
    for (number, events) in trace.blocks().enumerate() {
        let next_reads = future.map(|future| future.block(number)).transpose()?;
        for ((row, event), index) in events?.iter().enumerate().zip(&mut indexes) {
            cache.expire(event.millis);
            let resident = cache.remove(event.key);
            if event.operation == Operation::Read && index >= warm_up {
                tally.add(event, resident.is_some());
            }
            let (weight, expires_at) = match (event.operation, resident) {
                (Operation::Delete, _) => continue,
                (Operation::Read, Some(resident)) => (resident.weight, resident.expires_at),
                (Operation::Update, Some(resident)) => {
                    (resident.weight, event.expires_at().or(resident.expires_at))
                }
                _ => (scale.weight(event), event.expires_at()),
            };
            let worth = match &next_reads {
                Some(next_reads) => worth_ahead(event, index, next_reads[row], expires_at),
                None => index,
            };
            if let Some(room) = capacity.checked_sub(weight) {
                cache.shrink_to(room);
                let resident = Resident {
                    worth,
                    weight,
                    expires_at,
                };
                cache.insert(event.key, resident);
            }
        }
    }
    Ok(tally)
}

/// The sooner a key is read, the more it is worth. One that expires before then is worth nothing.
fn worth_ahead(event: &Event, index: u32, next: NextRead, expires_at: Option<u64>) -> u32 {
    if expires_at.is_some_and(|expires_at| expires_at < event.millis + next.millis) {
        return 0;
    }
    u32::MAX - index.saturating_add(next.events)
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
