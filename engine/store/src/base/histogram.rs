//! Counts durations, to within a sixteenth.
//!
//! A duration's bucket is its five leading bits and their position, much as a float has a mantissa and an exponent.

const MANTISSA_BITS: u32 = 4;

/// Anything over 2^40 nanoseconds, about 18 minutes, counts as that.
const LONGEST: u64 = (1 << 40) - 1;
const BUCKETS: usize = bucket(LONGEST) + 1;

/// How many durations have fallen into each bucket.
#[derive(Clone)]
pub struct Histogram([u64; BUCKETS]);

#[inline]
const fn bucket(nanos: u64) -> usize {
    let shift = (nanos | 1 << MANTISSA_BITS).ilog2() - MANTISSA_BITS;
    (shift << MANTISSA_BITS) as usize + (nanos >> shift) as usize
}

/// The longest duration in a bucket.
fn ceiling(bucket: usize) -> u64 {
    let shift = (bucket >> MANTISSA_BITS).saturating_sub(1);
    (((bucket - (shift << MANTISSA_BITS)) as u64 + 1) << shift) - 1
}

impl Default for Histogram {
    fn default() -> Self {
        Self([0; BUCKETS])
    }
}

impl Histogram {
    /// Counts a duration.
    #[inline]
    pub fn add(&mut self, nanos: u64) {
        self.0[bucket(nanos.min(LONGEST))] += 1;
    }

    /// How many it has counted.
    pub fn count(&self) -> u64 {
        self.0.iter().sum()
    }

    /// For each bucket in use: its longest duration, and how many are no longer.
    pub fn totals(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0
            .iter()
            .enumerate()
            .filter(|&(_, &count)| count > 0)
            .scan(0, |total, (bucket, count)| {
                *total += count;
                Some((ceiling(bucket), *total))
            })
    }

    /// The nanoseconds within which so many percent lie.
    pub fn percentile(&self, percent: f64) -> u64 {
        let rank = (self.count() as f64 * percent / 100.0).round() as u64;
        self.totals()
            .find(|&(_, total)| total >= rank)
            .map_or(0, |(nanos, _)| nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_rounded_up_by_at_most_a_sixteenth() {
        for nanos in (0..5000).chain((13..40).flat_map(|power| [(1 << power) - 1, 1 << power])) {
            assert!(
                (nanos..=nanos + nanos / 16).contains(&ceiling(bucket(nanos))),
                "{nanos}"
            );
        }
    }

    #[test]
    fn percentiles_go_by_rank() {
        let mut histogram = Histogram::default();
        (0..1000).for_each(|rank| {
            histogram.add([20, 1023, u64::MAX][usize::from(rank >= 990) + usize::from(rank >= 999)])
        });
        assert_eq!(
            [0.0, 99.0, 99.9, 100.0].map(|percent| histogram.percentile(percent)),
            [20, 20, 1023, LONGEST]
        );
    }
}
