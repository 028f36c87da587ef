//! The suites of benchmarks. Each is a list of jobs, which have paths such as `encodings/zset/words/512`.

mod choice;
mod codecs;
#[cfg(feature = "embedded")]
mod embedded;
pub mod encodings;
mod evictors;
mod options;
#[cfg(feature = "servers")]
mod servers;

use std::path::{Path, PathBuf};

use mortise_engine::Config;
pub(crate) use options::Options;
use options::Scale;

use crate::error::Outcome;
use crate::report;
use crate::results::{Results, Setting};
use crate::sweep::Sweep;
use crate::terminal::{print, progress_bar};

/// What every job works with, at one point of a sweep.
struct Lab<'a> {
    options: &'a Options,
    scale: Scale,
    /// It knows the encodings and the policies, and has the point's directives.
    base: &'a Config,
    sweep: &'a Sweep,
    is_first_point: bool,
    #[cfg(any(feature = "servers", feature = "embedded"))]
    folder: &'a Path,
    #[cfg(feature = "servers")]
    contenders: Vec<servers::Contender>,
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

/// A part of a job's path for each file: its name without endings, and a number if an earlier file has that too.
fn names_of(files: &[PathBuf]) -> Vec<(String, PathBuf)> {
    let mut named: Vec<(String, PathBuf)> = Vec::new();
    for file in files {
        let mut name = file.file_prefix().unwrap_or_default().display().to_string();
        if named.iter().any(|(earlier, _)| *earlier == name) {
            name += &format!("-{}", named.len() + 1);
        }
        named.push((name, file.clone()));
    }
    named
}

impl Options {
    pub(crate) fn run(&self, base: &Config) -> Outcome {
        let sweep = Sweep::new(&self.assignments, base)?;
        let jobs = choice::jobs(self, base)?;
        if self.list {
            return print(
                &jobs
                    .iter()
                    .map(|job| job.path.clone() + "\n")
                    .collect::<String>(),
            );
        }
        for input in self.traces.iter().chain(&self.values).chain(&self.paper) {
            std::fs::File::open(input).map_err(|cause| format!("{}: {cause}", input.display()))?;
        }
        let scale = self.scale();
        let setting = Setting::here(format!("{scale:?}").to_lowercase(), self.rounds, self.seed);
        let dated = || Path::new("target/lab").join(setting.date.replace(':', "-"));
        let folder = &std::path::absolute(self.out.clone().unwrap_or_else(dated))?;
        std::fs::create_dir_all(folder)
            .map_err(|cause| format!("{}: {cause}", folder.display()))?;
        let mut results = Results::new(setting);

        #[cfg(feature = "servers")]
        let mut contenders = Vec::new();
        #[cfg(feature = "servers")]
        if choice::has_any(&jobs, choice::WITH_SERVERS) {
            contenders = servers::gather(&self.servers, self.assignments.is_empty(), base, folder)?;
            let peers = contenders.iter().filter(|contender| !contender.is_ours());
            results.setting.peers = peers.map(|peer| peer.name.clone()).collect();
        }
        let labs = sweep.points.iter().enumerate().map(|(index, point)| Lab {
            options: self,
            scale,
            base: &point.config,
            sweep: &sweep,
            is_first_point: index == 0,
            #[cfg(any(feature = "servers", feature = "embedded"))]
            folder,
            #[cfg(feature = "servers")]
            contenders: contenders
                .iter()
                .map(|contender| contender.at(point))
                .collect(),
        });
        let failures = run_jobs(&jobs, &labs.collect::<Vec<_>>(), &mut results, folder)?;

        let page = report::publish(&results, folder)?;
        print(&report::picks(&results))?;
        print(&format!("The report is in {}\n", page.display()))?;
        match &self.paper {
            _ if failures > 0 => {
                Err(format!("{failures} of {} jobs have failed", jobs.len()).into())
            }
            Some(paper) => report::fill_paper(&results, paper),
            None => Ok(()),
        }
    }
}

/// Runs each job at each point of the sweep, and counts the jobs that fail.
fn run_jobs(
    jobs: &[Job<'_>],
    labs: &[Lab<'_>],
    results: &mut Results,
    folder: &Path,
) -> Outcome<usize> {
    let bar = progress_bar("", jobs.len() as u64);
    let mut by_point: Vec<_> = labs
        .iter()
        .map(|_| Results::new(results.setting.clone()))
        .collect();
    let mut failures = 0;
    for job in jobs {
        bar.set_message(job.path.clone());
        let mut points = labs.iter().zip(&mut by_point);
        if let Err(cause) = points.try_for_each(|(lab, own)| (job.work)(lab, own)) {
            bar.suspend(|| eprintln!("{}: {cause}", job.path));
            failures += 1;
        }
        let tables: Vec<_> = by_point.iter().map(|own| &own.tables[..]).collect();
        results.tables = labs[0].sweep.merge(&tables);
        report::save(results, folder)?;
        bar.inc(1);
    }
    Ok(failures)
}

impl Lab<'_> {
    /// The indexes of `count` subjects, round after round. Each round starts with another.
    fn turns(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        (0..self.options.rounds as usize)
            .flat_map(move |round| (0..count).map(move |turn| (round + turn) % count))
    }

    /// Whether a policy's misses are not yet known from another point of the sweep.
    fn needs(&self, policy: &str) -> bool {
        self.is_first_point || self.sweep.affects(policy)
    }
}
