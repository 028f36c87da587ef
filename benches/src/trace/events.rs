//! A trace in memory, whatever it came from.

use std::num::NonZeroU32;

/// The width of every key's name in the engine.
pub(super) const NAME_LEN: u32 = 8;

/// The length of every value in a trace without sizes.
pub(super) const UNIT_VALUE_LEN: u32 = 100;

/// Requests a second, in a trace without timestamps.
pub(super) const DEFAULT_RATE: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    /// Hits, or misses and stores the key.
    Read,
    Write,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Event {
    /// Since the first event. It never decreases.
    pub(super) millis: u64,
    /// Keys are numbered from 0, as they first appear.
    pub(super) key: u32,
    pub(super) value_len: u32,
    pub(super) ttl_seconds: Option<NonZeroU32>,
    pub(super) operation: Operation,
}

impl Event {
    /// The last millisecond in which the key lives, if this event stores it.
    pub(super) fn expires_at(&self) -> Option<u64> {
        self.ttl_seconds
            .map(|ttl| self.millis + 1000 * u64::from(ttl.get()))
    }
}

#[derive(Default)]
pub(super) struct Trace {
    /// Fewer than `u32::MAX`.
    pub(super) events: Vec<Event>,
    pub(super) keys: u32,
    pub(super) reads: u64,
    pub(super) is_sized: bool,
}

impl Trace {
    /// The time of the next event, at a steady `rate` a second.
    pub(super) fn next_millis(&self, rate: u32) -> u64 {
        self.events.len() as u64 * 1000 / u64::from(rate)
    }

    pub(super) fn push(&mut self, event: Event) -> Result<(), String> {
        if self.events.len() + 1 >= u32::MAX as usize || self.events.try_reserve(1).is_err() {
            return Err("the trace is too long to hold: shorten it with --requests".into());
        }
        self.keys = self.keys.max(event.key + 1);
        self.reads += u64::from(event.operation == Operation::Read);
        self.events.push(event);
        Ok(())
    }
}
