//! What the log, a snapshot and a restart cost.

use std::io;
use std::time::{Duration, Instant};

use indicatif::HumanCount;
use mortise_engine::Value;

use super::actors::{CONNECTIONS, Workload, World, numbered, value};
use super::commands::{SET, add_scored};
use super::contenders::{Contender, Peak, Server};
use super::stage::Stage;
use crate::command::words;
use crate::error::Outcome;
use crate::load::Latency;
use crate::load::script::{INTEGER, OK, Script};
use crate::results::{Layout, Results, Table};
use crate::suites::{Job, Lab};

const LOGGED: &str = "--appendonly yes --auto-aof-rewrite-percentage 0";

/// During a snapshot, so many operations a second overwrite so many items each.
const RATE: f64 = 5000.0;
const OVERWRITES: usize = 20;

const MODES: [(&str, &str); 4] = [
    ("off", ""),
    (
        "no",
        "--appendonly yes --auto-aof-rewrite-percentage 0 --appendfsync no",
    ),
    ("everysec", LOGGED),
    (
        "always",
        "--appendonly yes --auto-aof-rewrite-percentage 0 --appendfsync always",
    ),
];

const SAVED: &[Workload] = &[
    Workload {
        name: "strings",
        load: Some(set_long),
        operate: |actor, world, script| {
            (0..OVERWRITES).for_each(|_| set_long(world, actor.any(world), script))
        },
        ..SET
    },
    Workload {
        name: "one-hash",
        load: Some(set_field),
        operate: |actor, world, script| {
            (0..OVERWRITES).for_each(|_| set_field(world, actor.any(world), script))
        },
        ..SET
    },
];

const RESTARTED: &[Workload] = &[
    Workload {
        name: "strings",
        ..SET
    },
    Workload {
        name: "one-sorted-set",
        load: Some(add_scored),
        ..SET
    },
];

fn set_long(world: &World, id: u32, script: &mut Script) {
    script.call(&[b"SET", &world.key("key:", id), &value(id, 256)], OK);
}

fn set_field(world: &World, id: u32, script: &mut Script) {
    script.call(
        &[
            b"HSET",
            b"hash",
            &world.key("field:", id),
            &numbered(b"value:", id, 26),
        ],
        INTEGER,
    );
}

pub(super) fn jobs() -> Vec<Job<'static>> {
    let logs = MODES.map(|(mode, flags)| {
        Job::new(format!("durability/log/{mode}"), move |lab, results| {
            log(mode, flags, lab, results)
        })
    });
    let snapshots = SAVED.iter().map(|data| {
        Job::new(
            format!("durability/snapshot/{}", data.name),
            |lab, results| snapshot(data, lab, results),
        )
    });
    let restarts = RESTARTED.iter().flat_map(|data| {
        [false, true].map(|is_logged| {
            let path = format!(
                "durability/restart/{}/{}",
                data.name,
                if is_logged { "commands" } else { "dump" }
            );
            Job::new(path, move |lab, results| {
                restart(data, is_logged, lab, results)
            })
        })
    });
    logs.into_iter().chain(snapshots).chain(restarts).collect()
}

fn log(mode: &str, flags: &'static str, lab: &Lab<'_>, results: &mut Results) -> Outcome {
    let (workload, world) = (
        Workload { flags, ..SET },
        World::uniform(lab.scale.pick([200, 20_000, 100_000]), String::new()),
    );
    let mut field: Vec<Contender> = lab.startable().into_iter().cloned().collect();
    let backend = lab.contenders[0].blame(|| {
        let folder = tempfile::tempdir_in(lab.folder)?;
        lab.contenders[0]
            .start("", folder.path())?
            .connect()?
            .info_text("persistence")
    })?;
    let has_uring = backend.contains("disk_backend:io_uring");
    if has_uring {
        field.splice(1..1, lab.contenders[0].with("disk-backend", "pwrite"));
    }
    let method = format!(
        "SET of 32 bytes from {CONNECTIONS} connections, by appendfsync. {}",
        if has_uring {
            "Mortise writes with io_uring, unless it says pwrite."
        } else {
            "This system refuses io_uring, so Mortise writes with pwrite."
        }
    );
    let blank = |id, title: &str, unit| {
        Table::new(format!("durability/log/{id}"), title, unit, Layout::Contest).method(&method)
    };
    let stages = field
        .iter()
        .map(|contender| Stage::set(contender, &workload, &world, lab));
    let mut stages = stages.collect::<Outcome<Vec<_>>>()?;
    for turn in lab.turns(stages.len()) {
        // A turn must be long enough to have its share of the syncs.
        let (stage, name, time) = (
            &mut stages[turn],
            &field[turn].name,
            lab.turn_time() * 5 / 3,
        );
        let (single, piped) = (stage.closed_loop(1, time)?, stage.closed_loop(64, time)?);
        single.record(
            blank(
                "throughput",
                "The log, without pipelines",
                "thousand a second",
            ),
            name,
            mode,
            results,
        );
        piped.record(
            blank(
                "pipelined",
                "The log, with pipelines of 64",
                "thousand a second",
            ),
            name,
            mode,
            results,
        );
        if let Some(nanos) = piped.cpu_nanos {
            results
                .open(blank(
                    "cpu",
                    "The server's CPU, with pipelines of 64",
                    "ns a command",
                ))
                .cell(name, mode)
                .add(nanos);
        }
    }
    Ok(())
}

fn snapshot(data: &Workload, lab: &Lab<'_>, results: &mut Results) -> Outcome {
    let world = World::uniform(lab.scale.pick([500, 200_000, 2_000_000]), String::new());
    let method = format!(
        "One BGSAVE of {} strings of 256 bytes, or fields of 32, while {} are overwritten a second, {OVERWRITES} in an operation.",
        HumanCount(world.records.into()),
        HumanCount(RATE as u64 * OVERWRITES as u64)
    );
    let (field, calm) = (lab.startable(), lab.turn_time());
    for contender in lab.turns(field.len()).map(|turn| field[turn]) {
        let mut stage = Stage::set(contender, data, &world, lab)?;
        let figures = contender.blame(|| {
            let noise = stage.fixed_rate(RATE, &|due| due < calm)?;
            let (
                Latency {
                    answered: times, ..
                },
                (time, growth),
            ) = stage.during(RATE, watch_save)?;
            Ok([
                (
                    "memory",
                    "Extra memory at the peak, with any child process",
                    "%",
                    100.0 * growth,
                ),
                (
                    "time",
                    "The length of a snapshot",
                    "ms",
                    time.as_secs_f64() * 1e3,
                ),
                (
                    "p99",
                    "The 99th percentile of latency during a snapshot",
                    "ms",
                    times.value_at_quantile(0.99) as f64 / 1e6,
                ),
                (
                    "pause",
                    "The worst latency during a snapshot",
                    "ms",
                    times.max() as f64 / 1e6,
                ),
                (
                    "noise",
                    "The worst latency just before it",
                    "ms",
                    noise.answered.max() as f64 / 1e6,
                ),
            ])
        })?;
        for (id, title, unit, figure) in figures {
            let blank = Table::new(
                format!("durability/snapshot/{id}"),
                title,
                unit,
                Layout::Contest,
            )
            .method(&method);
            results
                .open(blank)
                .cell(&contender.name, data.name)
                .add(figure);
        }
    }
    Ok(())
}

/// Starts a save, and returns its length and the share by which memory grew.
fn watch_save(server: &Server) -> io::Result<(Duration, f64)> {
    let (mut connection, mut peak, started) =
        (server.connect()?, Peak::of(server)?, Instant::now());
    connection.feed([words("BGSAVE")])?;
    loop {
        peak.look(|| Ok(0))?;
        match connection.info_text("persistence")? {
            info if info.contains("rdb_bgsave_in_progress:1") => {
                std::thread::sleep(Duration::from_millis(5))
            }
            info if info.contains("rdb_last_bgsave_status:ok") => {
                return Ok((started.elapsed(), peak.growth()));
            }
            _ => return Err(io::Error::other("the snapshot has failed")),
        }
    }
}

/// From a snapshot in each format, or from a log that was never rewritten.
fn restart(data: &Workload, is_logged: bool, lab: &Lab<'_>, results: &mut Results) -> Outcome {
    let world = World::uniform(lab.scale.pick([500, 200_000, 2_000_000]), String::new());
    let mut field: Vec<Contender> = lab.startable().into_iter().cloned().collect();
    field.splice(
        1..1,
        lab.contenders[0]
            .with("snapshot-format", "image")
            .filter(|_| !is_logged),
    );
    let (flags, case) = (
        if is_logged { LOGGED } else { "" },
        format!(
            "{}, from {}",
            data.name,
            if is_logged { "commands" } else { "a snapshot" }
        ),
    );
    let count = words(if data.name == "strings" {
        "DBSIZE"
    } else {
        "ZCARD zset:00000000000"
    });
    let blank = Table::new("durability/restart/time", "Restart", "ms", Layout::Contest).method(format!(
        "From the start of the process until it has {} items. A snapshot is an RDB, unless it says image. Commands are a log \
         that was never rewritten.",
        HumanCount(world.records.into())
    ));
    let mut folders = Vec::new();
    for contender in &field {
        folders.push(contender.blame(|| {
            let folder = tempfile::tempdir_in(lab.folder)?;
            let server = contender.start(flags, folder.path())?;
            server.driver(1)?.fill(0..world.records, |id, script| {
                data.load
                    .into_iter()
                    .for_each(|load| load(&world, id, script))
            })?;
            server.shut_down(!is_logged).map(|()| folder)
        })?);
    }
    for turn in lab.turns(field.len()) {
        let time = field[turn].blame(|| {
            let started = Instant::now();
            let server = field[turn].start(flags, folders[turn].path())?;
            let mut connection = server.connect()?;
            loop {
                match connection.run(std::slice::from_ref(&count))?.remove(0) {
                    Value::Int(count) if count == i64::from(world.records) => {
                        return Ok(started.elapsed());
                    }
                    Value::Error(error) if error.starts_with(b"LOADING") => {
                        std::thread::sleep(Duration::from_millis(1))
                    }
                    reply => {
                        return Err(io::Error::other(format!("it came back with {reply} items")));
                    }
                }
            }
        })?;
        results
            .open(blank.clone())
            .cell(&field[turn].name, &case)
            .add(time.as_secs_f64() * 1e3);
    }
    Ok(())
}
