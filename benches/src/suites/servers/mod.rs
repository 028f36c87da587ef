//! Mortise beside other servers, over sockets: whole workloads, single commands, and memory.

pub(super) mod actors;
pub(super) mod commands;
mod memory;
mod workloads;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use actors::{Actor, CONNECTIONS, Workload, World};
use indicatif::HumanCount;
use tempfile::TempDir;

use super::contenders::{Contender, Server};
use super::{Job, Lab};
use crate::error::Outcome;
use crate::load::{Driver, Latency};
use crate::results::{Better, Layout, Results, Table};

/// A client that is busy for more of the time than this may be what limits the throughput.
const BUSY: f64 = 0.9;

const PERCENTILES: [(&str, f64); 5] = [
    ("p50", 0.5),
    ("p90", 0.9),
    ("p99", 0.99),
    ("p99.9", 0.999),
    ("p99.99", 0.9999),
];

pub(super) fn jobs() -> Vec<Job<'static>> {
    let workloads = workloads::WORKLOADS.iter().map(|workload| {
        Job::new(
            format!("servers/workloads/{}", workload.name),
            |lab, results| run_workload(workload, lab, results),
        )
    });
    let commands = commands::COMMANDS.iter().map(|command| {
        Job::new(
            format!("servers/commands/{}", command.name),
            |lab, results| run_command(command, lab, results),
        )
    });
    let memory = memory::CASES.iter().map(|&(case, store)| {
        Job::new(format!("servers/memory/{case}"), move |lab, results| {
            memory::measure(case, store, lab, results)
        })
    });
    workloads.chain(commands).chain(memory).collect()
}

/// A server that holds a workload's records, and its clients.
pub(super) struct Stage<'a> {
    pub(super) contender: &'a Contender,
    workload: &'a Workload,
    world: &'a World,
    driver: Driver,
    actors: Vec<Actor>,
    pub(super) server: Server,
    _folder: TempDir,
}

/// What a closed loop has found.
pub(super) struct Speed {
    pub(super) per_second: f64,
    pub(super) cpu_nanos: Option<f64>,
    is_client_bound: bool,
}

impl<'a> Stage<'a> {
    pub(super) fn set(
        contender: &'a Contender,
        workload: &'a Workload,
        world: &'a World,
        lab: &Lab<'_>,
    ) -> Outcome<Self> {
        contender.blame(|| {
            let folder = tempfile::tempdir_in(lab.folder)?;
            let limit = (32 * world.records).max(4 << 20).to_string();
            let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
                .local_addr()?
                .port()
                .to_string();
            let flags = workload
                .flags
                .replace("{limit}", &limit)
                .replace("{free-port}", &port);
            let server = contender.start(&flags, folder.path())?;
            let (driver, actors) = (server.driver(CONNECTIONS)?, world.actors(lab.options.seed));
            let mut stage = Self {
                contender,
                workload,
                world,
                driver,
                actors,
                server,
                _folder: folder,
            };
            stage.fill(workload).map(|()| stage)
        })
    }

    /// Stores the records of a workload.
    pub(super) fn fill(&mut self, workload: &Workload) -> io::Result<()> {
        let Some(load) = workload.load else {
            return Ok(());
        };
        self.driver.fill(0..self.world.records, |id, script| {
            load(self.world, id, script)
        })
    }

    pub(super) fn closed_loop(&mut self, depth: usize, time: Duration) -> Outcome<Speed> {
        let Self {
            contender,
            workload,
            world,
            driver,
            actors,
            server,
            ..
        } = self;
        contender.blame(|| {
            let mut run = |time| {
                driver.closed_loop(depth, time, &mut |index, script| {
                    (workload.operate)(&mut actors[index], world, script)
                })
            };
            // The caches hold another server's data.
            run(time / 8)?;
            let (before, throughput, after) = (server.cpu()?, run(time)?, server.cpu()?);
            let cpu = before
                .zip(after)
                .map(|(before, after)| after.saturating_sub(before));
            Ok(Speed {
                per_second: throughput.per_second(),
                cpu_nanos: cpu.map(|cpu| cpu.as_nanos() as f64 / throughput.operations as f64),
                is_client_bound: throughput.client_share > BUSY,
            })
        })
    }

    /// Fails if over one command in a hundred has been refused.
    fn check_refusals(&self) -> Outcome {
        self.contender.blame(|| {
            let mut connection = self.server.connect()?;
            let refused = connection.info("stats", "total_error_replies")?;
            let is_rare = refused <= connection.info("stats", "total_commands_processed")? / 100;
            if is_rare {
                Ok(())
            } else {
                Err(io::Error::other(format!("it has refused {refused} writes")))
            }
        })
    }

    pub(super) fn fixed_rate(
        &mut self,
        rate: f64,
        goes_on: &dyn Fn(Duration) -> bool,
    ) -> io::Result<Latency> {
        let Self {
            workload,
            world,
            driver,
            actors,
            ..
        } = self;
        driver.fixed_rate(rate, goes_on, &mut |index, script| {
            (workload.operate)(&mut actors[index], world, script)
        })
    }

    /// Keeps up a fixed rate for as long as `watch` takes, on another thread.
    pub(super) fn during<T: Send>(
        &mut self,
        rate: f64,
        watch: impl FnOnce(&Server) -> io::Result<T> + Send,
    ) -> io::Result<(Latency, T)> {
        let Self {
            workload,
            world,
            driver,
            actors,
            server,
            ..
        } = self;
        std::thread::scope(|scope| {
            let watcher = scope.spawn(|| watch(server));
            let goes_on = |due: Duration| due.is_zero() || !watcher.is_finished();
            let latency = driver.fixed_rate(rate, &goes_on, &mut |index, script| {
                (workload.operate)(&mut actors[index], world, script)
            });
            Ok((
                latency?,
                watcher
                    .join()
                    .map_err(|_| io::Error::other("the watcher has panicked"))??,
            ))
        })
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        if let Err(cause) = self.server.clean(&self.world.prefix) {
            eprintln!(
                "{}: the keys that start with {} are left: {cause}",
                self.contender.name, self.world.prefix
            );
        }
    }
}

impl Speed {
    pub(super) fn record(&self, blank: Table, subject: &str, case: &str, results: &mut Results) {
        let cell = results
            .open(blank.better(Better::Higher))
            .cell(subject, case)
            .add(self.per_second / 1e3);
        cell.remark_if(
            self.is_client_bound,
            "The client was the bottleneck: it was busy for over 90% of a round. The server may be faster.",
        );
    }
}

impl Lab<'_> {
    /// The contenders that the lab can start, configure and watch.
    pub(super) fn startable(&self) -> Vec<&Contender> {
        self.contenders
            .iter()
            .filter(|contender| !contender.is_address())
            .collect()
    }

    /// How long one turn at a closed loop takes.
    pub(super) fn turn_time(&self) -> Duration {
        Duration::from_millis(self.scale.pick([2, 120, 600]))
    }
}

fn run_workload(workload: &Workload, lab: &Lab<'_>, results: &mut Results) -> Outcome {
    let has_guests = lab.contenders.iter().any(Contender::is_address);
    let prefix = if has_guests {
        format!("lab{:08x}:", fastrand::u32(..))
    } else {
        String::new()
    };
    let world = World::skewed(
        lab.scale.pick([200, 20_000, 100_000]),
        prefix,
        lab.options.seed,
    );
    let stages = lab
        .contenders
        .iter()
        .map(|contender| Stage::set(contender, workload, &world, lab));
    let mut stages = stages.collect::<Outcome<Vec<_>>>()?;
    let setup = format!(
        "{CONNECTIONS} connections, on {} records with Zipf's exponent 0.99.",
        HumanCount(world.records.into())
    );

    let mut slowest = f64::MAX;
    for turn in lab.turns(stages.len()) {
        let (stage, name) = (&mut stages[turn], &lab.contenders[turn].name);
        let blank = |id: &str, title: &str, unit| {
            Table::new(
                format!("servers/workloads/{id}"),
                title,
                unit,
                Layout::Contest,
            )
            .method(format!("A closed loop of {setup}"))
        };
        let (single, piped) = (
            stage.closed_loop(1, lab.turn_time())?,
            stage.closed_loop(16, lab.turn_time())?,
        );
        let unit = "thousand operations a second";
        single.record(
            blank("throughput", "Throughput, one operation at a time", unit),
            name,
            workload.name,
            results,
        );
        piped.record(
            blank("pipelined", "Throughput, 16 operations at a time", unit),
            name,
            workload.name,
            results,
        );
        if let Some(nanos) = piped.cpu_nanos {
            let blank = blank(
                "cpu",
                "The server's CPU, 16 operations at a time",
                "ns an operation",
            );
            results.open(blank).cell(name, workload.name).add(nanos);
        }
        slowest = slowest.min(single.per_second);
    }

    let rate = lab.options.rate.map_or((slowest / 2.0).ceil(), f64::from);
    let time = Duration::from_millis(lab.scale.pick([5, 300, 1500]));
    let blank = Table::new(
        format!("servers/latency/{}", workload.name),
        format!("Latency of {}", workload.name),
        "µs",
        Layout::Curves("percentile".into()),
    )
    .method(format!(
        "{} {} operations a second, each timed from when it was due, over {setup}",
        workload.about,
        HumanCount(rate as u64)
    ));
    for turn in lab.turns(stages.len()) {
        let contender = stages[turn].contender;
        let Latency { answered, sent } =
            contender.blame(|| stages[turn].fixed_rate(rate, &|due| due < time))?;
        // With no operation beyond it, a percentile would only be the worst.
        for (case, share) in PERCENTILES
            .into_iter()
            .filter(|(_, share)| answered.len() as f64 * (1.0 - share) >= 1.0)
        {
            let [answered, sent] =
                [&answered, &sent].map(|times| times.value_at_quantile(share) as f64 / 1e3);
            let cell = results
                .open(blank.clone())
                .cell(&contender.name, case)
                .add(answered);
            cell.remark_if(
                sent > answered / 2.0,
                "The client was the bottleneck: in a round, over half of this was its own delay in sending.",
            );
        }
    }
    Ok(())
}

fn run_command(command: &Workload, lab: &Lab<'_>, results: &mut Results) -> Outcome {
    let world = World::uniform(lab.scale.pick([200, 150_000, 1_000_000]), String::new());
    let stages = lab
        .startable()
        .into_iter()
        .map(|contender| Stage::set(contender, command, &world, lab));
    let mut stages = stages.collect::<Outcome<Vec<_>>>()?;
    let blank = Table::new("servers/commands/cpu", "The server's CPU for a command", "ns", Layout::Contest).method(format!(
        "All its threads' time, with {CONNECTIONS} connections and pipelines of 64, over {} keys or members picked at \
         random, and values of 32 bytes. The logged SET has appendfsync everysec, and the evicting one allkeys-lru in 32 bytes a key.",
        HumanCount(world.records.into())
    ));
    for turn in lab.turns(stages.len()) {
        let nanos = stages[turn].closed_loop(64, lab.turn_time())?.cpu_nanos;
        nanos.inspect(|&nanos| {
            _ = results
                .open(blank.clone())
                .cell(&stages[turn].contender.name, command.name)
                .add(nanos)
        });
    }
    stages
        .iter()
        .filter(|_| command.name == commands::EVICTING)
        .try_for_each(Stage::check_refusals)
}
