//! Each eviction policy's misses on cache traces, and what it costs in time and memory.

use std::ffi::OsString;

use indicatif::HumanCount;
use mortise_engine::{Config, Engine, Value};

use super::{Job, Lab, Options};
use crate::cpu::thread_time;
use crate::error::Outcome;
use crate::results::{Better, Layout, Results, Source, Table};
use crate::trace;

pub(super) fn jobs(options: &Options, base: &Config) -> Vec<Job<'static>> {
    let mut jobs = Vec::new();
    if policies(options, base).is_empty() {
        return jobs;
    }
    for workload in ["zipf", "scans", "shifting", "mixed"] {
        jobs.push(Job::new(
            format!("evictors/generated/{workload}"),
            move |lab, results| {
                let (keys, requests) =
                    lab.scale
                        .pick([("300", "1500"), ("10000", "100000"), ("50000", "500000")]);
                let flags = [
                    "--workload",
                    workload,
                    "--keys",
                    keys,
                    "--requests",
                    requests,
                ]
                .map(OsString::from);
                curves("evictors/generated", workload, flags.into(), lab, results)
            },
        ));
    }
    for (name, file) in super::names_of(&options.traces) {
        jobs.push(Job::new(
            format!("evictors/traces/{name}"),
            move |lab, results| {
                let flags = vec!["--".into(), file.clone().into()];
                curves("evictors/traces", &name, flags, lab, results)
            },
        ));
    }
    jobs.push(Job::new("evictors/cost".into(), cost));
    jobs
}

fn policies(options: &Options, base: &Config) -> Vec<&'static str> {
    base.policies()
        .iter()
        .map(|policy| policy.name())
        .filter(|name| options.admits(name))
        .collect()
}

fn curves(
    section: &str,
    name: &str,
    flags: Vec<OsString>,
    lab: &Lab<'_>,
    results: &mut Results,
) -> Outcome {
    let mut policies = policies(lab.options, lab.base);
    policies.retain(|policy| lab.needs(policy));
    if policies.is_empty() {
        return Ok(());
    }
    let policies = policies.join(",");
    let seed = lab.options.seed.to_string();
    let sizes = lab.scale.pick(["10,50", "1,3,10,30", "0.5,1,2,5,10,20,50"]);
    let common = ["--policies", &policies, "--seed", &seed, "--sizes", sizes].map(OsString::from);
    let report = trace::replay(
        &trace::Options::from_flags(common.into_iter().chain(flags))?,
        lab.base,
        false,
    )?;
    results.tables.extend(report.tables(section, name));
    Ok(())
}

/// In an embedded engine. `noeviction` shows what a command costs with no policy at all.
fn cost(lab: &Lab<'_>, results: &mut Results) -> Outcome {
    let keys: u32 = lab.scale.pick([500, 50_000, 500_000]);
    let mut names: Vec<_> = policies(lab.options, lab.base)
        .iter()
        .map(|name| format!("allkeys-{name}"))
        .collect();
    names.insert(0, "noeviction".into());
    let size = format!(
        "{} keys of 16 bytes with values of 32",
        HumanCount(keys.into())
    );
    for name in lab.turns(names.len()).map(|turn| &names[turn]) {
        let mut config = lab.base.clone();
        config.set("maxmemory-policy", name)?;
        let mut cache = Cache {
            engine: Engine::builder()
                .config(config)
                .seed(lab.options.seed)
                .build()?,
            keys,
        };
        let mut rng = fastrand::Rng::with_seed(lab.options.seed);
        cache.time("SET", 0..keys)?;
        let limit = cache.engine.memory().used.to_string();
        let hit = cache.time("GET", (0..keys).map(|_| rng.u32(..keys)))?;
        if name != "noeviction" {
            _ = cache
                .engine
                .execute(&["CONFIG", "SET", "maxmemory", &limit]);
        }
        let insert = cache.time("SET", keys..2 * keys)?;

        let name = name.trim_start_matches("allkeys-");
        let times = Table::new("evictors/cost/time", "What a policy costs in time", "ns of CPU a command", Layout::Cases)
            .method(format!("An embedded engine holds {size}. Each new key evicts an old one, but for noeviction, where the table grows."));
        let times = results.open(times.references(&["noeviction"]));
        times.cell(name, "GET that hits").add(hit);
        times.cell(name, "SET of a new key").add(insert);
        let memory = Table::new("evictors/cost/memory", "What a policy costs in memory", "bytes a key", Layout::Cases)
            .method(format!("Its own structures, once as many keys have been evicted as fit: {size}. Every entry has 4 bytes for the policy besides."))
            .better(Better::Neither)
            .source(Source::Counted);
        let held = cache.engine.stats().keys();
        let cell = results.open(memory).cell(name, "Beside the entries");
        cell.samples.clear();
        cell.add(cache.engine.memory().evictor as f64 / held as f64);
    }
    Ok(())
}

struct Cache {
    engine: Engine,
    keys: u32,
}

impl Cache {
    /// The nanoseconds for each command, with its share of the upkeep.
    fn time(&mut self, command: &str, ids: impl Iterator<Item = u32>) -> Outcome<f64> {
        let names: Vec<u8> = ids
            .flat_map(|id| format!("key:{id:012}").into_bytes())
            .collect();
        let started = thread_time();
        for round in names.chunks(16 * 1024) {
            for name in round.chunks(16) {
                let words = [command.as_bytes(), name, &[b'v'; 32]];
                if let reply @ (Value::Error(_) | Value::Null) = self
                    .engine
                    .execute(&words[..2 + usize::from(command == "SET")])
                {
                    return Err(format!("{command} gave {reply}").into());
                }
            }
            self.engine.tick(&mut ());
        }
        Ok((thread_time() - started).as_nanos() as f64 / f64::from(self.keys))
    }
}
