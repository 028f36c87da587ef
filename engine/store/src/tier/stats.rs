//! What the tier counts.

use std::time::Duration;

use crate::base::histogram::Histogram;

/// The tier's counts since the last reset.
#[derive(Clone, Default)]
pub struct TierCounters {
    /// Values that have gone to the disk.
    pub demotions: u64,
    /// Values that have come back into memory.
    pub promotions: u64,
    /// Values that commands have used while any was cold.
    pub lookups: u64,
    /// Those of them that were cold.
    pub cold_lookups: u64,
    /// The bytes in the records of demoted values.
    pub demoted_bytes: u64,
    /// The bytes written to segments. That includes padding, and records that were moved.
    pub written_bytes: u64,
    /// Cold values that could not be read.
    pub read_errors: u64,
    /// Writes that have failed.
    pub write_errors: u64,
    total_latency: Duration,
    /// Of the cold lookups that the disk has answered. The others found their record in a write buffer.
    latencies: Histogram,
}

impl TierCounters {
    pub(super) fn add_latency(&mut self, latency: Duration) {
        self.latencies.add(latency.as_nanos() as u64);
        self.total_latency += latency;
    }

    /// The mean microseconds of a read from the disk.
    pub fn mean_latency(&self) -> f64 {
        self.total_latency.as_secs_f64() * 1e6 / self.latencies.count().max(1) as f64
    }

    /// The microseconds within which so many percent of those reads have ended.
    pub fn latency_percentile(&self, percent: f64) -> f64 {
        self.latencies.percentile(percent) as f64 / 1e3
    }
}

#[test]
fn latencies_are_given_in_microseconds() {
    let mut counters = TierCounters::default();
    assert_eq!(counters.latency_percentile(50.0), 0.0);
    for micros in 1..=1000 {
        counters.add_latency(Duration::from_micros(micros));
    }
    assert!((500.0..532.0).contains(&counters.latency_percentile(50.0)));
    assert!((990.0..1052.0).contains(&counters.latency_percentile(99.0)));
    assert_eq!(counters.mean_latency().floor(), 500.0);
}
