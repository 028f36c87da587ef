//! Measures a mix of commands on each server: its throughput, its CPU and its latency.

use std::time::Duration;

use indicatif::HumanCount;

use super::actors::{CONNECTIONS, World};
use super::contenders::Contender;
use super::mix::Mix;
use super::stage::Stage;
use crate::error::Outcome;
use crate::load::Latency;
use crate::results::{Layout, Results, Table};
use crate::suites::Lab;

const PERCENTILES: [(&str, f64); 5] = [
    ("p50", 0.5),
    ("p90", 0.9),
    ("p99", 0.99),
    ("p99.9", 0.999),
    ("p99.99", 0.9999),
];

pub(super) fn run(workload: &Mix, lab: &Lab<'_>, results: &mut Results) -> Outcome {
    let has_guests = lab.contenders.iter().any(Contender::is_address);
    let prefix = if has_guests {
        format!("lab{:08x}:", fastrand::u32(..))
    } else {
        String::new()
    };
    let world = World::skewed(
        workload
            .records
            .unwrap_or(lab.scale.pick([200, 20_000, 100_000])),
        workload.skew,
        prefix,
        lab.options.seed,
    );
    let stages = lab
        .contenders
        .iter()
        .map(|contender| Stage::set(contender, workload, &world, lab));
    let mut stages = stages.collect::<Outcome<Vec<_>>>()?;
    let setup = format!(
        "{CONNECTIONS} connections, on {} records with Zipf's exponent {}.",
        HumanCount(world.records.into()),
        workload.skew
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
            &workload.name,
            results,
        );
        piped.record(
            blank("pipelined", "Throughput, 16 operations at a time", unit),
            name,
            &workload.name,
            results,
        );
        if let Some(nanos) = piped.cpu_nanos {
            let blank = blank(
                "cpu",
                "The server's CPU, 16 operations at a time",
                "ns an operation",
            );
            results.open(blank).cell(name, &workload.name).add(nanos);
        }
        slowest = slowest.min(single.per_second);
    }

    let rate = lab
        .options
        .servers
        .rate
        .map_or((slowest / 2.0).ceil(), f64::from);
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
