//! What a replica costs its primary. Each contender is followed by another of its kind.

use std::io;
use std::time::{Duration, Instant};

use indicatif::HumanCount;
use tempfile::TempDir;

use super::actors::{CONNECTIONS, Workload, World};
use super::commands::SET;
use super::contenders::{Contender, Peak, Server};
use super::stage::Stage;
use crate::command::words;
use crate::error::Outcome;
use crate::redis::TIMEOUT;
use crate::results::{Layout, Results, Table};
use crate::suites::{Job, Lab};

/// During a full sync, so many operations a second overwrite so many keys each.
const RATE: f64 = 2500.0;
const OVERWRITES: usize = 20;

/// The peers would wait for more replicas, and drop one that cannot keep up with a closed loop.
const FLAGS: &str = "--repl-diskless-sync-delay 0 --client-output-buffer-limit replica 0 0 0";

pub(super) fn jobs() -> Vec<Job<'static>> {
    vec![
        Job::new("replication/full-sync".into(), full_sync),
        Job::new("replication/set".into(), stream),
    ]
}

fn start_replica(contender: &Contender, lab: &Lab<'_>) -> io::Result<(Server, TempDir)> {
    let folder = tempfile::tempdir_in(lab.folder)?;
    Ok((contender.start("", folder.path())?, folder))
}

/// Has `replica` follow `primary`, and calls `look` until it has loaded the snapshot.
fn follow(
    primary: &Server,
    replica: &Server,
    mut look: impl FnMut() -> io::Result<()>,
) -> io::Result<Duration> {
    let (mut connection, started) = (replica.connect()?, Instant::now());
    connection.feed([words(&format!("REPLICAOF 127.0.0.1 {}", primary.port()))])?;
    while !connection
        .info_text("replication")?
        .contains("master_link_status:up")
    {
        if started.elapsed() > 5 * TIMEOUT {
            return Err(io::Error::other("the full sync does not end"));
        }
        look()?;
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(started.elapsed())
}

/// Waits until the replica has every write, and checks that it has as many keys.
fn catch_up(primary: &Server, replica: &Server) -> io::Result<()> {
    let (mut primary, mut replica, started) =
        (primary.connect()?, replica.connect()?, Instant::now());
    let end = primary.info("replication", "master_repl_offset")?;
    while replica.info("replication", "master_repl_offset")? < end && started.elapsed() < TIMEOUT {
        std::thread::sleep(Duration::from_millis(5));
    }
    let count = [words("DBSIZE")];
    let is_same = started.elapsed() < TIMEOUT && primary.run(&count)? == replica.run(&count)?;
    if is_same {
        Ok(())
    } else {
        Err(io::Error::other("the replica lacks writes"))
    }
}

fn full_sync(lab: &Lab<'_>, results: &mut Results) -> Outcome {
    let world = World::uniform(lab.scale.pick([500, 200_000, 5_000_000]), String::new());
    let workload = Workload {
        flags: FLAGS,
        operate: |actor, world, script| {
            (0..OVERWRITES).for_each(|_| (SET.operate)(actor, world, script))
        },
        ..SET
    };
    let method = format!(
        "From REPLICAOF until the link is up, with {} strings of 32 bytes, while {} are overwritten a second.",
        HumanCount(world.records.into()),
        HumanCount(RATE as u64 * OVERWRITES as u64)
    );
    let field = lab.startable();
    for contender in lab.turns(field.len()).map(|turn| field[turn]) {
        let mut stage = Stage::set(contender, &workload, &world, lab)?;
        let (time, growth) = contender.blame(|| {
            let (replica, _folder) = start_replica(contender, lab)?;
            let (_, figures) = stage.during(RATE, |primary| {
                let (mut connection, mut peak) = (primary.connect()?, Peak::of(primary)?);
                let mut buffers = || {
                    let [shared, own] = ["mem_replication_backlog", "mem_clients_slaves"];
                    Ok(connection.info("memory", shared)? + connection.info("memory", own)?)
                };
                let time = follow(primary, &replica, || peak.look(&mut buffers))?;
                Ok((time, peak.growth()))
            })?;
            catch_up(&stage.server, &replica).map(|()| figures)
        })?;
        for (id, title, unit, figure) in [
            (
                "time",
                "The length of a full sync",
                "ms",
                time.as_secs_f64() * 1e3,
            ),
            (
                "memory",
                "The primary's extra memory at the peak, without the replica's buffers",
                "%",
                100.0 * growth,
            ),
        ] {
            let blank = Table::new(
                format!("replication/full-sync/{id}"),
                title,
                unit,
                Layout::Contest,
            );
            results
                .open(blank.method(&method))
                .cell(&contender.name, "strings")
                .add(figure);
        }
    }
    Ok(())
}

fn stream(lab: &Lab<'_>, results: &mut Results) -> Outcome {
    let (workload, field) = (
        Workload {
            flags: FLAGS,
            ..SET
        },
        lab.startable(),
    );
    let world = World::uniform(lab.scale.pick([200, 20_000, 1_000_000]), String::new());
    let blank = Table::new(
        "replication/set/cpu",
        "CPU with one replica",
        "ns a command",
        Layout::Contest,
    )
    .method(format!(
        "SET of 32 bytes over {} keys, from {CONNECTIONS} connections with pipelines of 64.",
        HumanCount(world.records.into())
    ));
    let mut pairs = Vec::new();
    for contender in &field {
        let stage = Stage::set(contender, &workload, &world, lab)?;
        let replica = contender.blame(|| {
            let replica = start_replica(contender, lab)?;
            follow(&stage.server, &replica.0, || Ok(())).map(|_| replica)
        })?;
        pairs.push((stage, replica));
    }
    for turn in lab.turns(pairs.len()) {
        let (stage, (replica, _)) = &mut pairs[turn];
        let speed = stage.closed_loop(64, lab.turn_time() * 3)?;
        field[turn].blame(|| catch_up(&stage.server, replica))?;
        if let Some(nanos) = speed.cpu_nanos {
            results
                .open(blank.clone())
                .cell(&field[turn].name, "primary")
                .add(nanos);
        }
    }
    Ok(())
}
