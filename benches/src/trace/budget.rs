//! Gives the references and the engines the same room.
//!
//! Memory is measured in an engine with no evictor, so a policy that is charged for its metadata holds fewer keys.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use mortise_engine::Config;

use super::error::Error;
use super::events::{Event, Operation, Trace};
use super::replay::Client;
use super::size::{Size, share};

/// One cache size.
#[derive(Debug)]
pub(super) struct Budget {
    pub(super) size: Size,
    /// The capacity's share of the distinct keys, or of their bytes.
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
    /// `sizes` ascend, and `config` has no limit and no policy.
    pub(super) fn measure(
        trace: &Trace,
        sizes: &[Size],
        config: &Config,
        seed: u64,
    ) -> Result<Self, Error> {
        let client = Client::new(config.clone(), seed)?;
        if trace.is_sized {
            Self::by_bytes(trace, sizes, client)
        } else {
            Self::by_keys(trace, sizes, client)
        }
    }

    pub(super) fn weight(&self, event: &Event) -> u64 {
        self.weights
            .as_ref()
            .map_or(1, |weights| weights[&shape(event)])
    }

    /// The limit is the memory that is used once that many of the trace's keys are stored.
    fn by_keys(trace: &Trace, sizes: &[Size], mut client: Client) -> Result<Self, Error> {
        let empty = client.used_memory();
        let keys = u64::from(trace.keys);
        let mut blocks = trace.blocks();
        let mut block = Vec::new().into_iter();
        let mut stored = 0;
        let mut budgets = Vec::new();
        for &size in sizes {
            let (most_keys, most_bytes) = match size {
                Size::Percent(percent) => (share(keys, percent).max(1), u64::MAX),
                Size::Objects(count) => (count, u64::MAX),
                Size::Bytes(bytes) => (u64::MAX, bytes),
            };
            while stored < most_keys.min(keys) && client.used_memory() - empty < most_bytes {
                if let Some(event) = block.find(|event: &Event| u64::from(event.key) == stored) {
                    client.write(&event)?;
                    stored += 1;
                } else if let Some(next) = blocks.next() {
                    block = next?.into_iter();
                } else {
                    break;
                }
            }
            let used = client.used_memory() - empty;
            let (capacity, bytes) = match size {
                Size::Bytes(bytes) => (stored, bytes),
                _ => (
                    most_keys,
                    (used as f64 * (most_keys as f64 / stored as f64)) as u64,
                ),
            };
            budgets.push(Budget::new(
                size,
                capacity,
                keys,
                empty.saturating_add(bytes),
            ));
        }
        Ok(Self {
            budgets,
            weights: None,
        })
    }

    /// The references charge a key what the engine does: its entry, and its share of the hash table.
    fn by_bytes(trace: &Trace, sizes: &[Size], mut client: Client) -> Result<Self, Error> {
        const PROBES: u32 = 10_000;
        let probe = |key| Event {
            millis: 0,
            key,
            value_len: 1,
            ttl_seconds: None,
            operation: Operation::Write,
        };
        // With one key in place, the table's first allocation is not charged to the next.
        client.write(&probe(0))?;
        let probe_bytes = entry_bytes(&mut client, &probe(1))?;
        let empty = client.used_memory() - probe_bytes;

        let mut weights = HashMap::new();
        let mut largest = vec![0; trace.keys as usize];
        for block in trace.blocks() {
            for event in block? {
                if event.operation == Operation::Delete {
                    continue;
                }
                let weight = match weights.entry(shape(&event)) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(vacant) => *vacant.insert(entry_bytes(&mut client, &event)?),
                };
                let own = &mut largest[event.key as usize];
                *own = weight.max(*own);
            }
        }

        (1..PROBES).try_for_each(|key| client.write(&probe(key)))?;
        let table_bytes =
            ((client.used_memory() - empty) / u64::from(PROBES)).saturating_sub(probe_bytes);
        for weight in weights.values_mut() {
            *weight += table_bytes;
        }
        let stored = largest.iter().filter(|&&weight| weight > 0);
        let total = stored.map(|weight| weight + table_bytes).sum();

        let budget = |&size: &Size| {
            let capacity = match size {
                // A `maxmemory` of 0 would be no limit.
                Size::Percent(percent) => share(total, percent).max(1),
                Size::Bytes(bytes) => bytes,
                Size::Objects(_) => {
                    return Err(Error::Refused(
                        "a size in objects needs values of one size, and this trace has sizes: add --value-size".into(),
                    ));
                }
            };
            Ok(Budget::new(size, capacity, total, empty + capacity))
        };
        Ok(Self {
            budgets: sizes.iter().map(budget).collect::<Result<_, _>>()?,
            weights: Some(weights),
        })
    }
}

impl Budget {
    fn new(size: Size, capacity: u64, whole: u64, maxmemory: u64) -> Self {
        let percent = match size {
            Size::Percent(percent) => percent,
            _ => (1e6 * capacity as f64 / whole as f64).round() / 1e4,
        };
        Self {
            size,
            percent,
            capacity,
            maxmemory,
        }
    }
}

fn entry_bytes(client: &mut Client, event: &Event) -> Result<u64, Error> {
    let before = client.used_memory();
    client.write(&Event { key: 1, ..*event })?;
    let after = client.used_memory();
    client.delete(1)?;
    Ok(after.saturating_sub(before))
}
