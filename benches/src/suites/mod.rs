//! The suites of benchmarks. Each is a list of jobs, which have paths such as `encodings/zset/words/512`.

mod cluster;
mod contenders;
mod durability;
mod embedded;
pub mod encodings;
mod evictors;
mod replication;
mod servers;

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum, value_parser};
use contenders::Contender;
use mortise_engine::Config;

use crate::error::Outcome;
use crate::report;
use crate::results::{Results, Setting};

const SERVERS: &str = "Servers, for the suites servers, durability, replication and cluster";
const WITH_SERVERS: &[&str] = &["servers", "durability", "replication", "cluster"];

/// Which jobs run, and how.
#[derive(Args)]
pub(crate) struct Options {
    /// Parts that a job's path must have, such as `encodings zset`. Commas separate choices: `servers queue,get`.
    /// The suites are encodings, evictors, embedded, durability, replication, cluster and servers [default: all]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Prints the jobs' paths, and runs none.
    #[arg(long)]
    list: bool,
    /// Takes a few minutes for all suites: the same as --scale quick.
    #[arg(long, conflicts_with = "scale")]
    quick: bool,
    /// The size of the data, and the length of each measurement.
    #[arg(long, default_value = "full")]
    scale: Scale,
    /// How often the subjects take turns at each measurement.
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=1000))]
    rounds: u32,
    /// The same seed gives the same data and the same requests.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The encodings and the eviction policies that take part [default: all that are registered]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only: Vec<String>,
    /// A cache trace for the evictors, beside the generated ones. It may be repeated.
    #[arg(long = "trace", value_name = "FILE")]
    traces: Vec<PathBuf>,
    /// The folder for the results, and for the servers' files meanwhile [default: target/lab/DATE]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// A Markdown file whose marked tables and plots are made anew from the results.
    #[arg(long, value_name = "FILE")]
    paper: Option<PathBuf>,

    /// A program that takes Redis's flags. It may be repeated [default: redis-server and valkey-server, if on the PATH]
    #[arg(long = "peer", value_name = "PROGRAM", help_heading = SERVERS)]
    peers: Vec<PathBuf>,
    /// Another Mortise, with directives such as `zset-encoding=skiplist,io-threads=2`. It may be repeated.
    #[arg(long = "variant", value_name = "DIRECTIVES", help_heading = SERVERS)]
    variants: Vec<String>,
    /// A server that is running, for the suite servers. It needs room for 200 MB of keys, which get a prefix of
    /// their own and are then deleted. It is never flushed or reconfigured. It may be repeated.
    #[arg(long = "address", value_name = "HOST:PORT", help_heading = SERVERS)]
    addresses: Vec<String>,
    /// The password of those addresses.
    #[arg(long, env = "MORTISE_LAB_PASSWORD", hide_env_values = true, help_heading = SERVERS)]
    password: Option<String>,
    /// Operations a second, for the workloads' latencies [default: half of the slowest server's throughput]
    #[arg(long, value_parser = value_parser!(u32).range(1..=10_000_000), help_heading = SERVERS)]
    rate: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Scale {
    /// Enough to see that a job runs.
    Tiny,
    Quick,
    Full,
}

/// What every job works with.
struct Lab<'a> {
    options: &'a Options,
    scale: Scale,
    /// It knows the encodings and the policies.
    base: &'a Config,
    folder: &'a Path,
    contenders: Vec<Contender>,
}

type Work<'a> = Box<dyn Fn(&Lab<'_>, &mut Results) -> Outcome + 'a>;

struct Job<'a> {
    path: String,
    work: Work<'a>,
}

impl<'a> Job<'a> {
    fn new(path: String, work: impl Fn(&Lab<'_>, &mut Results) -> Outcome + 'a) -> Self {
        Self {
            path,
            work: Box::new(work),
        }
    }

    fn has(&self, parts: &str) -> bool {
        format!("/{}/", self.path).to_lowercase().contains(&format!(
            "/{}/",
            parts.trim().trim_matches('/').to_lowercase()
        ))
    }
}

impl Scale {
    fn pick<T>(self, [tiny, quick, full]: [T; 3]) -> T {
        match self {
            Self::Tiny => tiny,
            Self::Quick => quick,
            Self::Full => full,
        }
    }
}

impl Options {
    fn admits(&self, name: &str) -> bool {
        self.only.is_empty()
            || self
                .only
                .iter()
                .any(|only| only.trim().eq_ignore_ascii_case(name))
    }

    fn choose_jobs(&self, scale: Scale, base: &Config) -> Outcome<Vec<Job<'static>>> {
        let entrants = encodings::entrants(base.clone().encodings_mut());
        let mut names: Vec<_> = entrants.iter().map(|entrant| entrant.name).collect();
        names.extend(base.policies().iter().map(|policy| policy.name()));
        names.sort_unstable();
        names.dedup();
        if let Some(unknown) = self.only.iter().find(|only| {
            !names
                .iter()
                .any(|name| name.eq_ignore_ascii_case(only.trim()))
        }) {
            return Err(format!(
                "there is no encoding or policy {unknown:?}: choose from {}",
                names.join(", ")
            )
            .into());
        }
        let mut jobs = encodings::jobs(
            entrants
                .into_iter()
                .filter(|entrant| self.admits(entrant.name))
                .collect(),
            scale,
        );
        jobs.extend(
            [
                evictors::jobs(self, base),
                embedded::jobs(),
                durability::jobs(),
                replication::jobs(),
                cluster::jobs(),
                servers::jobs(),
            ]
            .into_iter()
            .flatten(),
        );
        jobs.retain(|job| {
            self.filters
                .iter()
                .all(|filter| filter.split(',').any(|choice| job.has(choice)))
        });
        let has_any = |parts: &str| jobs.iter().any(|job| job.has(parts));
        if !self
            .filters
            .iter()
            .flat_map(|filter| filter.split(','))
            .all(has_any)
        {
            return Err(format!(
                "no job fits {:?}, or one of its choices: --list names all jobs",
                self.filters.join(" ")
            )
            .into());
        }
        for (option, is_given, needs) in [
            (
                "--only",
                !self.only.is_empty(),
                &["encodings", "evictors"][..],
            ),
            ("--trace", !self.traces.is_empty(), &["evictors/traces"]),
            ("--peer", !self.peers.is_empty(), WITH_SERVERS),
            ("--variant", !self.variants.is_empty(), WITH_SERVERS),
            (
                "--address",
                !self.addresses.is_empty(),
                &["servers/workloads"],
            ),
            ("--rate", self.rate.is_some(), &["servers/workloads"]),
        ] {
            if is_given && !needs.iter().copied().any(has_any) {
                return Err(format!(
                    "{option} concerns only {}, which the filters leave out",
                    needs.join(", ")
                )
                .into());
            }
        }
        Ok(jobs)
    }

    pub(crate) fn run(&self, base: &Config) -> Outcome {
        let scale = if self.quick { Scale::Quick } else { self.scale };
        let jobs = self.choose_jobs(scale, base)?;
        if self.list {
            return crate::terminal::print(
                &jobs
                    .iter()
                    .map(|job| format!("{}\n", job.path))
                    .collect::<String>(),
            );
        }
        for input in self.traces.iter().chain(&self.paper) {
            std::fs::File::open(input).map_err(|cause| format!("{}: {cause}", input.display()))?;
        }
        let mut setting = Setting::here(
            format!("{scale:?}").to_lowercase(),
            self.rounds,
            self.seed,
            Vec::new(),
        );
        let dated = || Path::new("target/lab").join(setting.date.replace(':', "-"));
        let folder = &std::path::absolute(self.out.clone().unwrap_or_else(dated))?;
        std::fs::create_dir_all(folder)
            .map_err(|cause| format!("{}: {cause}", folder.display()))?;
        let needs_servers = jobs
            .iter()
            .any(|job| WITH_SERVERS.iter().any(|suite| job.has(suite)));
        let contenders = if needs_servers {
            contenders::gather(self, base, folder)?
        } else {
            Vec::new()
        };
        setting.peers = contenders
            .iter()
            .filter(|contender| !contender.is_ours())
            .map(|peer| peer.name.clone())
            .collect();

        let (lab, mut results) = (
            Lab {
                options: self,
                scale,
                base,
                folder,
                contenders,
            },
            Results::new(setting),
        );
        let (bar, mut failures) = (crate::terminal::progress_bar("", jobs.len() as u64), 0);
        for job in &jobs {
            bar.set_message(job.path.clone());
            if let Err(cause) = (job.work)(&lab, &mut results) {
                bar.suspend(|| eprintln!("{}: {cause}", job.path));
                failures += 1;
            }
            report::save(&results, folder)?;
            bar.inc(1);
        }
        drop(bar);
        let page = report::publish(&results, folder)?;
        crate::terminal::print(&format!("The report is in {}\n", page.display()))?;
        match &self.paper {
            _ if failures > 0 => {
                Err(format!("{failures} of {} jobs have failed", jobs.len()).into())
            }
            Some(paper) => report::fill_paper(&results, paper),
            None => Ok(()),
        }
    }
}

impl Lab<'_> {
    /// The indexes of `count` subjects, round after round. Each round starts with another.
    fn turns(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        (0..self.options.rounds as usize)
            .flat_map(move |round| (0..count).map(move |turn| (round + turn) % count))
    }
}
