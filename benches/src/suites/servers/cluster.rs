//! What cluster mode costs a server that has all the slots, beside the same server standing alone.

use std::io;
use std::time::{Duration, Instant};

use indicatif::HumanCount;

use super::actors::{CONNECTIONS, Workload, World};
use super::commands::GET;
use super::contenders::Server;
use super::stage::Stage;
use crate::command::words;
use crate::error::Outcome;
use crate::redis::TIMEOUT;
use crate::results::{Layout, Results, Table};
use crate::suites::{Job, Lab};

const MODES: [(&str, Workload); 2] = [
    ("standalone", Workload { load: None, ..GET }),
    (
        "cluster",
        Workload {
            load: None,
            flags: "--cluster-enabled yes --cluster-port {free-port}",
            ..GET
        },
    ),
];

pub(super) fn jobs() -> Vec<Job<'static>> {
    vec![Job::new("cluster/keys".into(), measure)]
}

fn take_all_slots(server: &Server) -> io::Result<()> {
    let (mut connection, started) = (server.connect()?, Instant::now());
    connection.feed([words("CLUSTER ADDSLOTSRANGE 0 16383")])?;
    loop {
        match connection.feed([words("EXISTS key")]) {
            Err(_) if started.elapsed() < TIMEOUT => std::thread::sleep(Duration::from_millis(50)),
            outcome => return outcome.map(drop),
        }
    }
}

fn measure(lab: &Lab<'_>, results: &mut Results) -> Outcome {
    let world = World::uniform(lab.scale.pick([500, 200_000, 5_000_000]), String::new());
    let keys = format!("{} strings of 32 bytes", HumanCount(world.records.into()));
    let memory = Table::new(
        "cluster/keys/memory",
        "Memory",
        "bytes a key",
        Layout::Contest,
    )
    .method(format!(
        "The growth of the proportional set size with {keys}."
    ));
    let cpu = Table::new(
        "cluster/keys/cpu",
        "The CPU of a GET",
        "ns a command",
        Layout::Contest,
    )
    .method(format!(
        "Over {keys}, from {CONNECTIONS} connections with pipelines of 64."
    ));
    let mut stages = Vec::new();
    for (contender, (mode, workload)) in lab
        .startable()
        .into_iter()
        .flat_map(|own| MODES.iter().map(move |mode| (own, mode)))
    {
        let mut stage = Stage::set(contender, workload, &world, lab)?;
        let bytes = contender.blame(|| {
            if *mode == "cluster" {
                take_all_slots(&stage.server)?;
            }
            let before = stage.server.memory()?;
            stage.fill(&GET)?;
            std::thread::sleep(Duration::from_millis(lab.scale.pick([0, 20, 1000])));
            Ok(stage.server.memory()? - before)
        })?;
        results
            .open(memory.clone())
            .cell(&contender.name, mode)
            .add(bytes / f64::from(world.records));
        stages.push((stage, mode));
    }
    for turn in lab.turns(stages.len()) {
        let (stage, mode) = &mut stages[turn];
        if let Some(nanos) = stage.closed_loop(64, lab.turn_time() * 3)?.cpu_nanos {
            results
                .open(cpu.clone())
                .cell(&stage.contender.name, mode)
                .add(nanos);
        }
    }
    Ok(())
}
