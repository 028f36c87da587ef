//! A server with a workload's records, and the clients that drive it.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use tempfile::TempDir;

use super::actors::{Actor, CONNECTIONS, Traffic, World};
use super::contenders::{Contender, Server};
use crate::error::Outcome;
use crate::load::{Driver, Latency};
use crate::results::{Better, Results, Table};
use crate::suites::Lab;

/// A client that is busy for more of the time than this may be what limits the throughput.
const BUSY: f64 = 0.9;

/// A server that holds a workload's records, and its clients.
pub(super) struct Stage<'a> {
    pub(super) contender: &'a Contender,
    workload: &'a dyn Traffic,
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
        workload: &'a dyn Traffic,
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
                .flags()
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
    pub(super) fn fill(&mut self, workload: &dyn Traffic) -> io::Result<()> {
        workload.prepare(self.world, &mut self.driver)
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
                    workload.operate(&mut actors[index], world, script)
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
    pub(super) fn check_refusals(&self) -> Outcome {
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
            workload.operate(&mut actors[index], world, script)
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
                workload.operate(&mut actors[index], world, script)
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
