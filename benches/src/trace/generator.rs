//! Synthetic traces: Zipf's law, disturbed by scans and by a hot set that moves.

use std::fmt;

use clap::ValueEnum;

use super::error::Error;
use super::events::{Request, Trace};
use super::options::Options;
use crate::zipf::Zipf;

const DEFAULT_REQUESTS: u32 = 500_000;

/// Time passes in rounds of as many requests as there are keys, so that a workload looks alike at any scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Workload {
    /// Keys whose popularity never changes.
    Zipf,
    /// Zipf, but a fifth of the requests come in runs over cold keys.
    Scans,
    /// Zipf, but other keys become the hot ones every so often.
    Shifting,
    /// Both scans and shifts.
    Mixed,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

pub(super) fn trace(options: &Options) -> Result<Trace, Error> {
    let has_scans = matches!(options.workload, Workload::Scans | Workload::Mixed);
    let has_shifts = matches!(options.workload, Workload::Shifting | Workload::Mixed);
    let (keys, zipf) = (options.keys as usize, Zipf::new(options.keys, options.skew));
    let mut rng = fastrand::Rng::with_seed(options.seed);
    let mut cold = (keys..2 * keys).cycle();
    let mut builder = options.builder()?;
    for index in 0..options.requests.unwrap_or(DEFAULT_REQUESTS) as usize {
        let (round, step) = (index / keys, index % keys);
        let shift = if has_shifts {
            round / 2 * (keys / 7)
        } else {
            0
        };
        let scanned = if has_scans && step >= keys - keys / 5 {
            cold.next()
        } else {
            None
        };
        let drawn = scanned.unwrap_or_else(|| (zipf.rank(rng.f64()) + shift) % keys);
        let key = builder.number(drawn);
        builder.push(Request::read(key))?;
    }
    builder.finish()
}
