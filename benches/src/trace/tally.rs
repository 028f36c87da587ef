//! Counts the reads of one replay.

use super::events::Event;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    pub(super) reads: u64,
    pub(super) read_bytes: u64,
    pub(super) misses: u64,
    pub(super) missed_bytes: u64,
}

impl Tally {
    pub(super) fn add(&mut self, read: &Event, is_hit: bool) {
        self.reads += 1;
        self.read_bytes += u64::from(read.value_len);
        if !is_hit {
            self.misses += 1;
            self.missed_bytes += u64::from(read.value_len);
        }
    }

    pub(super) fn miss_percent(&self) -> f64 {
        100.0 * self.misses as f64 / self.reads as f64
    }

    pub(super) fn byte_miss_percent(&self) -> f64 {
        100.0 * self.missed_bytes as f64 / self.read_bytes.max(1) as f64
    }
}
