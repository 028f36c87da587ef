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
mod columns;
mod events;
mod generator;
mod lines;
mod options;
mod read;
mod reference;
mod replay;
mod table;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use budget::{Budget, Scale};
use events::Trace;
use indicatif::ProgressBar;
use mortise_engine::Config;
pub use options::Options;
use reference::Rule;

use crate::report::plot;
use crate::terminal::progress_bar;

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read or written.
    #[error("{path}: {1}", path = .0.display())]
    File(PathBuf, #[source] io::Error),
    /// The line with this number, counted from 1, is wrong.
    #[error("{path}:{1}: {2}", path = .0.display())]
    Line(PathBuf, u64, String),
    /// The trace reads no key, so it has no miss ratio.
    #[error("{0}: the trace has no reads")]
    Empty(String),
    /// An option cannot be honoured.
    #[error("{0}")]
    Refused(String),
    /// The engine has failed.
    #[error("the engine: {0}")]
    Engine(String),
}

/// The misses of one policy or reference.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Curve {
    /// `Belady`, `exact LRU`, or a value of `maxmemory-policy`.
    pub name: String,
    /// One count for each size, from the smallest up.
    pub misses: Vec<u64>,
}

/// What a replay has found. It displays as a table.
#[derive(Debug)]
pub struct Report {
    title: String,
    reads: u64,
    keys: u32,
    is_sized: bool,
    expires: bool,
    budgets: Vec<Budget>,
    curves: Vec<Curve>,
}

impl Report {
    /// How many requests could have missed.
    pub fn reads(&self) -> u64 {
        self.reads
    }

    /// The references, and then the policies.
    pub fn curves(&self) -> &[Curve] {
        &self.curves
    }

    fn percent(&self, misses: u64) -> f64 {
        100.0 * misses as f64 / self.reads as f64
    }
}

/// What serves the requests.
enum Cache {
    Reference(Rule),
    Engine(String, Box<Config>),
}

/// Does what `mortise-bench trace` does: measures, prints the table and draws the curves.
pub fn run(options: &Options, base: &Config) -> Result<(), Error> {
    let svg = &options.svg;
    if let (Some(Ok(file)), Ok(svg)) = (
        options.file.as_ref().map(|file| file.canonicalize()),
        svg.canonicalize(),
    ) && file == svg
    {
        return Err(Error::Refused("--svg names the trace itself".into()));
    }
    let report = measure(options, base)?;
    let table = if options.csv {
        table::csv(&report)
    } else {
        report.to_string()
    };
    io::stdout()
        .write_all(table.as_bytes())
        .map_err(|error| Error::File("standard output".into(), error))?;
    plot::svg(&report.table(String::new()))
        .map_err(io::Error::other)
        .and_then(|picture| std::fs::write(svg, picture.unwrap_or_default()))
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
    let config = options.configure(base)?;
    let mut caches = vec![Cache::Reference(Rule::Belady), Cache::Reference(Rule::Lru)];
    caches.extend(
        options
            .policies(&config)?
            .into_iter()
            .map(|(name, own)| Cache::Engine(name, own.into())),
    );

    let (title, trace) = match &options.file {
        Some(path) => {
            let name = path
                .file_name()
                .unwrap_or(path.as_os_str())
                .to_string_lossy();
            (
                name.replace(char::is_control, "\u{fffd}"),
                read::file(path, options)?,
            )
        }
        None => (
            format!("{} workload, seed {}", options.workload, options.seed),
            generator::trace(options)?,
        ),
    };
    if trace.reads == 0 {
        return Err(Error::Empty(title));
    }

    let scale = Scale::measure(&trace, &options.shares(), &config, options.seed)?;
    let bar = if shows_progress {
        progress_bar("Replaying", 0)
    } else {
        ProgressBar::hidden()
    };
    let misses = replay_all(&trace, &scale, &caches, options.seed, bar)?;
    let curves = caches
        .into_iter()
        .zip(misses.chunks(scale.budgets.len()))
        .map(|(cache, misses)| {
            let name = match cache {
                Cache::Reference(rule) => rule.name().into(),
                Cache::Engine(policy, _) => policy,
            };
            Curve {
                name,
                misses: misses.into(),
            }
        });
    Ok(Report {
        title,
        reads: trace.reads,
        keys: trace.keys,
        is_sized: trace.is_sized,
        expires: trace.events.iter().any(|event| event.ttl_seconds.is_some()),
        curves: curves.collect(),
        budgets: scale.budgets,
    })
}

/// For the fuzzer, which cannot afford a replay: what the file that `options` name is read as.
#[doc(hidden)]
pub fn events_of(options: &Options) -> Result<impl PartialEq + std::fmt::Debug + use<>, Error> {
    options
        .file
        .as_ref()
        .map(|path| Ok(read::file(path, options)?.events))
        .transpose()
}

/// The misses of each cache at each size. The replays share nothing, so every core takes some.
fn replay_all(
    trace: &Trace,
    scale: &Scale,
    caches: &[Cache],
    seed: u64,
    bar: ProgressBar,
) -> Result<Vec<u64>, Error> {
    let jobs: Vec<_> = caches
        .iter()
        .flat_map(|cache| {
            scale
                .budgets
                .iter()
                .map(move |budget| (cache, budget, OnceLock::new()))
        })
        .collect();
    bar.set_length((jobs.len() * trace.events.len()) as u64);
    let next_reads = reference::next_reads(trace);
    let (taken, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
    let work = || {
        while !has_failed.load(Ordering::Relaxed)
            && let Some((cache, budget, result)) = jobs.get(taken.fetch_add(1, Ordering::Relaxed))
        {
            let events = trace
                .events
                .chunks(1 << 14)
                .inspect(|chunk| bar.inc(chunk.len() as u64))
                .flatten();
            let misses = match cache {
                Cache::Reference(rule) => Ok(reference::misses(
                    *rule,
                    trace,
                    events,
                    &next_reads,
                    scale,
                    budget.capacity,
                )),
                Cache::Engine(_, config) => replay::misses(events, config, budget.maxmemory, seed),
            };
            has_failed.fetch_or(result.get_or_init(|| misses).is_err(), Ordering::Relaxed);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(jobs.len())
        {
            scope.spawn(work);
        }
    });
    jobs.into_iter()
        .filter_map(|(.., result)| result.into_inner())
        .collect()
}
