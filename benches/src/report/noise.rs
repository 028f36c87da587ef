//! Whether one figure leads another by more than the noise.

use crate::results::{Better, Cell};

/// A smaller lead of a time is no lead, even if all rounds agree on it.
const LEAST_MEASURED: f64 = 0.02;

/// Another seed moves a count of misses by about this share.
const LEAST_COUNTED: f64 = 0.005;

/// A figure with the lowest and the highest of its rounds.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub(super) median: f64,
    pub(super) low: f64,
    pub(super) high: f64,
    pub(super) rounds: usize,
}

impl Estimate {
    pub(super) fn of(cell: &Cell) -> Option<Self> {
        let (low, high) = cell.range()?;
        Some(Self {
            median: cell.median()?,
            low,
            high,
            rounds: cell.samples.len(),
        })
    }

    /// Its worst round must beat the other's best. A single round of a measurement shows no noise, and so no lead.
    pub(super) fn leads(self, other: Self, better: Better, is_counted: bool) -> bool {
        let is_apart = match better {
            Better::Lower => self.high < other.low,
            Better::Higher => self.low > other.high,
            Better::Neither => false,
        };
        let lead = (self.median - other.median).abs() / other.median.abs().max(self.median.abs());
        if is_counted {
            is_apart && lead > LEAST_COUNTED
        } else {
            is_apart && lead > LEAST_MEASURED && self.rounds.min(other.rounds) > 1
        }
    }
}
