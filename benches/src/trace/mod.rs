//! Replays a cache trace through the engine's eviction policies, beside exact LRU and Belady's rule.
//!
//! Every policy that the base [`Config`] knows takes part, those of other crates included.
//!
//! ```
//! use mortise_bench::trace::{self, Options};
//!
//! let options = Options::from_flags(["--requests", "2000", "--keys", "500", "--sizes", "10"])?;
//! let report = trace::measure(&options, &mortise_engine::Config::default())?;
//! let misses = |name| report.curves().iter().find(|curve| curve.name == name).unwrap().misses[0];
//! assert!(misses("Belady") < misses("exact LRU"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod budget;
mod error;
mod events;
mod generator;
mod input;
pub(crate) mod log;
mod options;
mod reference;
mod replay;
mod report;
mod size;
mod source;
mod spool;
mod tally;
pub(crate) mod values;

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use budget::{Budget, Scale};
pub use error::Error;
use indicatif::ProgressBar;
use mortise_engine::Config;
use options::Metadata;
pub use options::Options;
use reference::{Future, Rule};
use replay::Replay;
pub use report::{Curve, Report};
use tally::Tally;

use crate::report::plot;
use crate::sweep::Sweep;
use crate::terminal::progress_bar;

/// What serves the requests.
enum Cache {
    Reference(Rule),
    Engine {
        policy: String,
        /// Its index in the sweep.
        point: usize,
        config: Box<Config>,
    },
}

/// Does what `mortise-bench trace` does: measures, prints the table and draws the curves.
pub fn run(options: &Options, base: &Config) -> Result<(), Error> {
    let svg = &options.svg;
    for input in options.file.iter().chain(&options.snapshot) {
        if let (Ok(input), Ok(svg)) = (input.canonicalize(), svg.canonicalize())
            && input == svg
        {
            return Err(Error::Refused("--svg names an input itself".into()));
        }
    }
    let report = measure(options, base)?;
    let table = if options.csv {
        report.csv()
    } else {
        report.to_string()
    };
    io::stdout()
        .write_all(table.as_bytes())
        .map_err(|error| Error::File("standard output".into(), error))?;
    plot::stacked(&report.tables("trace", "trace"))
        .map_err(io::Error::other)
        .and_then(|picture| std::fs::write(svg, picture))
        .map_err(|error| Error::File(svg.clone(), error))?;
    eprintln!("The curves are in {}", svg.display());
    Ok(())
}

/// Replays the trace that `options` name, on engines that start from `base`.
pub fn measure(options: &Options, base: &Config) -> Result<Report, Error> {
    replay(options, base, true)
}

pub(crate) fn replay(
    options: &Options,
    base: &Config,
    shows_progress: bool,
) -> Result<Report, Error> {
    let sweep = options.sweep(base)?;
    let caches = caches(options, base, &sweep)?;
    let sizes = options.sizes()?;
    let plain = &sweep.points[0].config;

    let (title, trace) = match &options.file {
        Some(path) => {
            let name = path.file_name().unwrap_or(path.as_os_str());
            let title = name.to_string_lossy().replace(char::is_control, "\u{fffd}");
            (title, input::read(path, options, plain)?)
        }
        None => (
            format!("{} workload, seed {}", options.workload, options.seed),
            generator::trace(options)?,
        ),
    };
    if trace.reads == 0 {
        return Err(Error::Empty(title));
    }

    let scale = Scale::measure(&trace, &sizes, plain, options.seed)?;
    let bar = if shows_progress {
        progress_bar("Replaying", 0)
    } else {
        ProgressBar::hidden()
    };
    let future = (!options.no_belady).then(|| reference::future_of(&trace));
    let study = Study {
        replay: Replay {
            trace: &trace,
            warm_up: options.warm_up.of(trace.len),
            seed: options.seed,
            bar: &bar,
        },
        scale: &scale,
        future: future.transpose()?,
        metadata: options.metadata,
    };
    let tallies = study.run_all(&caches)?;
    if tallies[0][0].reads == 0 {
        return Err(Error::Refused("--warm-up leaves no read to count".into()));
    }

    let warm_up = study.replay.warm_up;
    let by_cache = caches.into_iter().zip(tallies.chunks(sizes.len()));
    let curves = by_cache.map(|(cache, tallies)| match cache {
        Cache::Reference(rule) => Curve::new(rule.name().into(), None, tallies),
        Cache::Engine { policy, point, .. } => {
            let point = sweep.affects(&policy).then_some(point);
            Curve::new(policy, point, tallies)
        }
    });
    Ok(Report {
        title,
        keys: trace.keys,
        is_sized: trace.is_sized,
        has_ttls: trace.has_ttls,
        warm_up,
        metadata: options.metadata,
        curves: curves.collect(),
        budgets: scale.budgets,
        sweep,
    })
}

/// For the fuzzer, which cannot afford a replay: what the file that `options` name is read as.
#[doc(hidden)]
pub fn events_of(options: &Options) -> Result<impl PartialEq + std::fmt::Debug + use<>, Error> {
    let mut events = Vec::new();
    if let Some(path) = &options.file {
        for block in input::read(path, options, &Config::default())?.blocks() {
            events.extend(block?);
        }
    }
    Ok(events)
}

/// The references, and each policy at each point of the sweep that matters to it.
fn caches(options: &Options, base: &Config, sweep: &Sweep) -> Result<Vec<Cache>, Error> {
    let mut caches = Vec::new();
    if !options.no_belady {
        caches.push(Cache::Reference(Rule::Belady));
    }
    caches.push(Cache::Reference(Rule::Lru));
    for policy in options.policies(base)? {
        let count = if sweep.affects(&policy) {
            sweep.points.len()
        } else {
            1
        };
        for point in 0..count {
            let mut config = Box::new(sweep.points[point].config.clone());
            config
                .set("maxmemory-policy", &policy)
                .map_err(Error::engine)?;
            caches.push(Cache::Engine {
                policy: policy.clone(),
                point,
                config,
            });
        }
    }
    Ok(caches)
}

struct Study<'a> {
    replay: Replay<'a>,
    scale: &'a Scale,
    future: Option<Future>,
    metadata: Metadata,
}

impl Study<'_> {
    /// For each cache at each size. The replays share nothing, so every core takes some.
    fn run_all(&self, caches: &[Cache]) -> Result<Vec<[Tally; 2]>, Error> {
        let mut jobs = Vec::new();
        for cache in caches {
            for budget in &self.scale.budgets {
                jobs.push((cache, budget, OnceLock::new()));
            }
        }
        let events = u64::from(self.replay.trace.len);
        self.replay.bar.set_length(2 * jobs.len() as u64 * events);
        let taken = AtomicUsize::new(0);
        let has_failed = AtomicBool::new(false);
        let work = || {
            while !has_failed.load(Ordering::Relaxed)
                && let Some((cache, budget, result)) =
                    jobs.get(taken.fetch_add(1, Ordering::Relaxed))
            {
                let outcome = result.get_or_init(|| self.run(cache, budget));
                has_failed.fetch_or(outcome.is_err(), Ordering::Relaxed);
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            for _ in 0..cores.min(jobs.len()) {
                scope.spawn(work);
            }
        });
        jobs.into_iter()
            .filter_map(|(.., result)| result.into_inner())
            .collect()
    }

    /// The tallies with the metadata charged, and free. If only one kind is asked for, it stands for both.
    fn run(&self, cache: &Cache, budget: &Budget) -> Result<[Tally; 2], Error> {
        let Replay {
            trace,
            warm_up,
            bar,
            ..
        } = self.replay;
        let config = match cache {
            Cache::Engine { config, .. } => config,
            Cache::Reference(rule) => {
                let future = self
                    .future
                    .as_ref()
                    .filter(|_| matches!(rule, Rule::Belady));
                let tally = reference::replay(trace, future, self.scale, budget.capacity, warm_up)?;
                bar.inc(2 * u64::from(trace.len));
                return Ok([tally; 2]);
            }
        };
        let mut free = config.clone();
        free.make_metadata_free();
        let first = if self.metadata == Metadata::Free {
            &free
        } else {
            config
        };
        let outcome = self.replay.run(first, budget.maxmemory)?;
        if self.metadata == Metadata::Both && outcome.has_metadata {
            return Ok([
                outcome.tally,
                self.replay.run(&free, budget.maxmemory)?.tally,
            ]);
        }
        bar.inc(trace.len.into());
        Ok([outcome.tally; 2])
    }
}
