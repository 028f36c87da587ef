//! A mix of commands, keys and sizes, from a TOML file. `docs/workloads.md` has the format.

mod step;
mod template;

use std::cell::RefCell;
use std::io;
use std::path::Path;

use serde::Deserialize;
use step::Step;
use template::Choice;

use super::actors::{Actor, CONNECTIONS, Traffic, World};
use crate::error::Outcome;
use crate::load::Driver;
use crate::load::script::Script;
use crate::trace::log::Catalog;

macro_rules! built_in {
    ($($name:literal),+) => {
        &[$(($name, include_str!(concat!("../../../../workloads/", $name, ".toml")))),+]
    };
}

const BUILT_IN: &[(&str, &str)] = built_in![
    "ycsb-a",
    "ycsb-b",
    "ycsb-c",
    "ycsb-d",
    "ycsb-e",
    "ycsb-f",
    "sessions",
    "leaderboard",
    "queue",
    "rate-limiter",
    "stream"
];

/// YCSB's.
const DEFAULT_SKEW: f64 = 0.99;
const MOST_RECORDS: u32 = 100_000_000;
const LONGEST_SPAN: u32 = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    about: String,
    records: Option<u32>,
    skew: Option<f64>,
    #[serde(default)]
    setup: Vec<toml::Value>,
    #[serde(default)]
    load: Vec<toml::Value>,
    operation: Vec<Section>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    weight: Option<f64>,
    #[serde(default)]
    pick: Pick,
    span: Option<u32>,
    commands: Vec<toml::Value>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Pick {
    #[default]
    Popular,
    Uniform,
    Recent,
    New,
}

pub(super) struct Mix {
    pub(super) name: String,
    pub(super) about: String,
    pub(super) records: Option<u32>,
    pub(super) skew: f64,
    /// Once for each connection.
    setup: Vec<Step>,
    /// Once for each record.
    load: Vec<Step>,
    operations: Vec<Operation>,
}

struct Operation {
    /// Its weight with those of all before it.
    weight_so_far: f64,
    pick: Pick,
    span: u32,
    steps: Vec<Step>,
}

impl Mix {
    pub(super) fn built_in() -> Outcome<Vec<Self>> {
        let parse = |&(name, text): &(&str, &str)| Self::parse(name.into(), text);
        BUILT_IN.iter().map(parse).collect()
    }

    pub(super) fn read(name: String, path: &Path) -> Outcome<Self> {
        let read = || {
            let text = String::from_utf8(mortise_persistence::text::read(path)?)?;
            Self::parse(name, &text.replace("\r\n", "\n").replace('\r', "\n"))
        };
        read().map_err(|cause| format!("{}: {cause}", path.display()).into())
    }

    fn parse(name: String, text: &str) -> Outcome<Self> {
        let file: File = toml::from_str(text)?;
        let mut catalog = Catalog::new()?;
        let mut steps = |values: &[toml::Value]| -> Result<Vec<_>, _> {
            values
                .iter()
                .map(|value| Step::parse(value, &mut catalog))
                .collect()
        };
        let skew = file.skew.unwrap_or(DEFAULT_SKEW);
        if !(0.0..=10.0).contains(&skew) {
            return Err("skew is from 0 to 10".into());
        }
        if !(1..=MOST_RECORDS).contains(&file.records.unwrap_or(1)) {
            return Err(format!("records is from 1 to {MOST_RECORDS}").into());
        }
        let mut operations: Vec<Operation> = Vec::new();
        for section in &file.operation {
            let weight = section.weight.unwrap_or(1.0);
            let span = section.span.unwrap_or(1);
            if !(weight > 0.0 && weight < 1e12) {
                return Err("a weight is a number above 0".into());
            }
            if !(1..=LONGEST_SPAN).contains(&span) {
                return Err(format!("a span is from 1 to {LONGEST_SPAN}").into());
            }
            if section.commands.is_empty() {
                return Err("an operation has no commands".into());
            }
            operations.push(Operation {
                weight_so_far: weight + operations.last().map_or(0.0, |last| last.weight_so_far),
                pick: section.pick,
                span,
                steps: steps(&section.commands)?,
            });
        }
        if operations.is_empty() {
            return Err("there is no [[operation]]".into());
        }
        Ok(Self {
            name,
            records: file.records,
            skew,
            setup: steps(&file.setup)?,
            load: steps(&file.load)?,
            about: file.about,
            operations,
        })
    }
}

impl Traffic for Mix {
    fn flags(&self) -> &str {
        ""
    }

    fn prepare(&self, world: &World, driver: &mut Driver) -> io::Result<()> {
        let rng = RefCell::new(fastrand::Rng::with_seed(1));
        for (steps, count) in [
            (&self.setup, CONNECTIONS as u32),
            (&self.load, world.records),
        ] {
            if steps.is_empty() {
                continue;
            }
            driver.fill(0..count, |id, script| {
                let choice = Choice {
                    id,
                    count: 1,
                    connection: id % CONNECTIONS as u32,
                    prefix: &world.prefix,
                };
                for step in steps {
                    step.write(choice, &mut rng.borrow_mut(), script);
                }
            })?;
        }
        Ok(())
    }

    fn operate(&self, actor: &mut Actor, world: &World, script: &mut Script) {
        let last = &self.operations[self.operations.len() - 1];
        let drawn = actor.rng.f64() * last.weight_so_far;
        let is_drawn = |operation: &&Operation| drawn < operation.weight_so_far;
        let operation = self.operations.iter().find(is_drawn).unwrap_or(last);
        let id = match operation.pick {
            Pick::Popular => actor.popular(world),
            Pick::Uniform => actor.any(world),
            Pick::Recent => actor.recent(world),
            Pick::New => actor.fresh(world),
        };
        let following = world.records.saturating_sub(id).max(1);
        let choice = Choice {
            id,
            count: actor.rng.u32(1..=operation.span).min(following),
            connection: actor.index,
            prefix: &world.prefix,
        };
        for step in &operation.steps {
            step.write(choice, &mut actor.rng, script);
        }
    }
}
