//! What a command log says: the CPU that directives cost, and the policy that misses least.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use mortise_engine::Config;

use crate::error::Outcome;
use crate::trace::log::{CommandLog, Player};
use crate::trace::{self, Curve};

pub(super) struct Traffic<'a> {
    log: &'a Path,
    /// There is none for an AOF that has a base of its own.
    snapshot: Option<&'a Path>,
}

impl<'a> Traffic<'a> {
    pub(super) fn open(log: &'a Path, snapshot: &'a Path) -> Outcome<Self> {
        let has_base = CommandLog::open(log, None)?.snapshot().is_some();
        Ok(Self {
            log,
            snapshot: Some(snapshot).filter(|_| !has_base),
        })
    }

    /// Times the log's commands under the present directives and under the chosen ones, which take turns at each command.
    pub(super) fn compare_cpu(&self, configs: [&Config; 2]) -> Outcome<String> {
        let mut players = Vec::new();
        let mut times = [Duration::ZERO; 2];
        let mut count = 0;
        let mut log = CommandLog::open(self.log, self.snapshot)?;
        let snapshot = log.snapshot().map(Path::to_path_buf);
        log.for_each(|entry| {
            for config in &configs[players.len()..] {
                players.push(Player::new(config, snapshot.as_deref(), entry)?);
            }
            for turn in [count % 2, 1 - count % 2] {
                players[turn].prepare(entry)?;
                let started = Instant::now();
                _ = players[turn].engine.execute(entry.words);
                times[turn] += started.elapsed();
            }
            count += 1;
            Ok(ControlFlow::Continue(()))
        })?;
        let [present, chosen] = times.map(|time| time.as_nanos() / count.max(1) as u128);
        Ok(format!(
            "\nA command of the log takes {present} ns now, and {chosen} ns with the directives that are kept.\n"
        ))
    }

    /// Returns a report, and the policy with the fewest misses in the geometric mean over the sizes.
    pub(super) fn choose_policy(
        &self,
        sizes: &str,
        config: &Config,
    ) -> Outcome<(String, Option<String>)> {
        let mut flags = ["--no-belady", "--metadata", "charged", "--sizes", sizes]
            .map(OsString::from)
            .to_vec();
        if let Some(snapshot) = self.snapshot {
            flags.extend(["--snapshot".into(), snapshot.into()]);
        }
        flags.extend(["--".into(), self.log.into()]);
        let report = match trace::measure(&trace::Options::from_flags(flags)?, config) {
            Err(trace::Error::Empty(_)) => {
                return Ok((
                    "\nThe log has no reads to choose a policy by.\n".into(),
                    None,
                ));
            }
            report => report?,
        };
        let mean = |curve: &Curve| {
            let logarithms = curve
                .misses
                .iter()
                .map(|&misses| (misses.max(1) as f64).ln());
            (logarithms.sum::<f64>() / curve.misses.len() as f64).exp()
        };
        let [lru, policies @ ..] = report.curves() else {
            return Err("the replay has no curves".into());
        };
        let best = policies
            .iter()
            .min_by(|one, other| mean(one).total_cmp(&mean(other)))
            .ok_or("no policy is registered")?;
        let text = format!(
            "\n{report}\nWhen memory is full, {} misses least: {:+.1}% beside exact LRU.\n",
            best.name,
            100.0 * (mean(best) / mean(lru) - 1.0)
        );
        Ok((text, Some(best.name.clone())))
    }
}
