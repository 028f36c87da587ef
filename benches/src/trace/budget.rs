//! Gives the references and the engines the same room.
//!
//! Memory is measured in an engine with no evictor, so whatever a policy keeps on the side costs it keys.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use mortise_engine::Config;

use super::Error;
use super::events::{Event, Operation, Trace};
use super::replay::Client;

/// One cache size.
#[derive(Debug)]
pub(super) struct Budget {
    pub(super) percent: f64,
    /// What the references hold: keys, or bytes if the trace has sizes.
    pub(super) capacity: u64,
    pub(super) maxmemory: u64,
}

/// A value's length, and whether it has an expiry time: all that an entry's memory depends on.
type Shape = (u32, bool);

fn shape(event: &Event) -> Shape {
    (event.value_len, event.ttl_seconds.is_some())
}

pub(super) struct Scale {
    pub(super) budgets: Vec<Budget>,
    /// The bytes that a key takes in the engine. Without sizes there are none, and each key weighs 1.
    weights: Option<HashMap<Shape, u64>>,
}

impl Scale {
    /// `percents` ascend, and `config` has no limit and no policy.
    pub(super) fn measure(
        trace: &Trace,
        percents: &[f64],
        config: &Config,
        seed: u64,
    ) -> Result<Self, Error> {
        let client = Client::new(config.clone(), seed)?;
        if trace.is_sized {
            Self::by_bytes(trace, percents, client)
        } else {
            Self::by_keys(trace, percents, client)
        }
    }

    pub(super) fn weight(&self, event: &Event) -> u64 {
        self.weights
            .as_ref()
            .map_or(1, |weights| weights[&shape(event)])
    }

    /// The limit is the memory that is used once that many of the trace's keys are stored.
    fn by_keys(trace: &Trace, percents: &[f64], mut client: Client) -> Result<Self, Error> {
        let (mut events, mut stored, mut budgets) = (trace.events.iter(), 0, Vec::new());
        for &percent in percents {
            let capacity = share(trace.keys.into(), percent);
            while u64::from(stored) < capacity
                && let Some(event) = events.find(|event| event.key == stored)
            {
                client.write(event)?;
                stored += 1;
            }
            budgets.push(Budget {
                percent,
                capacity,
                maxmemory: client.used_memory(),
            });
        }
        Ok(Self {
            budgets,
            weights: None,
        })
    }

    /// The references charge a key what the engine does: its entry, and its share of the hash table.
    fn by_bytes(trace: &Trace, percents: &[f64], mut client: Client) -> Result<Self, Error> {
        const PROBES: u32 = 10_000;
        let probe = |key| Event {
            key,
            value_len: 1,
            ttl_seconds: None,
            ..trace.events[0]
        };
        // With one key in place, the table's first allocation is not charged to the next.
        client.write(&probe(0))?;
        let mut entry_bytes = |event: &Event| {
            let before = client.used_memory();
            client.write(&Event { key: 1, ..*event })?;
            let after = client.used_memory();
            client.delete(1).map(|()| after.saturating_sub(before))
        };
        let stores = || {
            trace
                .events
                .iter()
                .filter(|event| event.operation != Operation::Delete)
        };
        let mut weights = HashMap::new();
        for event in stores() {
            if let Entry::Vacant(vacant) = weights.entry(shape(event)) {
                vacant.insert(entry_bytes(event)?);
            }
        }
        let probe_bytes = entry_bytes(&probe(1))?;
        let empty = client.used_memory() - probe_bytes;
        (1..PROBES).try_for_each(|key| client.write(&probe(key)))?;
        let table_bytes =
            ((client.used_memory() - empty) / u64::from(PROBES)).saturating_sub(probe_bytes);
        weights
            .values_mut()
            .for_each(|weight| *weight += table_bytes);

        let mut largest = vec![0; trace.keys as usize];
        for event in stores() {
            let own = &mut largest[event.key as usize];
            *own = weights[&shape(event)].max(*own);
        }
        let total = largest.iter().sum();
        let budgets = percents.iter().map(|&percent| {
            let capacity = share(total, percent);
            Budget {
                percent,
                capacity,
                maxmemory: empty + capacity,
            }
        });
        Ok(Self {
            budgets: budgets.collect(),
            weights: Some(weights),
        })
    }
}

/// Rounded down, but never to nothing: a `maxmemory` of 0 is no limit.
fn share(total: u64, percent: f64) -> u64 {
    // In whole billionths, because floating point makes 0.57% of 10,000 a little less than 57.
    let billionths = (percent * 1e7).round() as u128;
    ((u128::from(total) * billionths / 1_000_000_000) as u64).max(1)
}
