//! Compression, on a user's values or on invented ones.

mod race;
mod scenarios;

use std::path::PathBuf;
use std::time::Duration;

use mortise_encodings::codec::Scheme;
use mortise_engine::{Config, Engine, ManualClock};

use super::{Job, Lab, Options, names_of};
use crate::error::Outcome;
use crate::trace::values::{self, Values};

/// A set of values with a name. Without a file, they are invented.
#[derive(Clone)]
struct Set {
    name: String,
    path: Option<PathBuf>,
}

impl Set {
    fn read(&self, lab: &Lab<'_>) -> Outcome<Values> {
        let mut rng = fastrand::Rng::with_seed(lab.options.seed);
        let count = lab.scale.pick([1500, 30_000, 200_000]);
        Ok(match &self.path {
            Some(path) => values::read(path)?,
            None => Values::Lines((0..count).map(|_| order(&mut rng)).collect()),
        })
    }
}

fn order(rng: &mut fastrand::Rng) -> Vec<u8> {
    let token: String = (0..12).map(|_| rng.alphanumeric()).collect();
    let state = ["open", "paid", "shipped", "returned"][rng.usize(..4)];
    let customer = rng.u32(..900_000);
    let cents = rng.u32(..50_000);
    let time = rng.u32(1_700_000_000..1_800_000_000);
    format!(r#"{{"token":"{token}","customer_id":{customer},"state":"{state}","total_cents":{cents},"created_at":{time}}}"#).into()
}

pub(super) fn jobs(options: &Options, base: &Config) -> Vec<Job<'static>> {
    if schemes(options, base).is_empty() {
        return Vec::new();
    }
    let files = names_of(&options.values).into_iter();
    let mut sets: Vec<_> = files
        .map(|(name, path)| Set {
            name,
            path: Some(path),
        })
        .collect();
    if sets.is_empty() {
        sets.push(Set {
            name: "orders".into(),
            path: None,
        });
    }
    let mut jobs = Vec::new();
    for set in sets.clone() {
        jobs.push(Job::new(
            format!("codecs/{}", set.name),
            move |lab, results| {
                let values = set.read(lab)?;
                race::race(&set.name, &values, lab, results)?;
                match values {
                    Values::Lines(lines) => scenarios::cache(&set.name, &lines, lab, results),
                    Values::Snapshot(_) => Ok(()),
                }
            },
        ));
    }
    if sets.len() > 1 {
        jobs.push(Job::new("codecs/together".into(), move |lab, results| {
            let mut families = Vec::new();
            for set in &sets {
                if let Values::Lines(lines) = set.read(lab)? {
                    families.push((&*set.name, lines));
                }
            }
            scenarios::together(&families, lab, results)
        }));
    }
    jobs
}

fn schemes(options: &Options, base: &Config) -> Vec<Scheme> {
    let registered = base.encodings().codecs.registered().iter().copied();
    registered
        .filter(|scheme| options.admits(scheme.name()))
        .collect()
}

/// An engine whose clock moves only when it is told to.
struct Store {
    engine: Engine,
    clock: ManualClock,
}

impl Store {
    fn open(codec: &str, directives: &[(&str, &str)], lab: &Lab<'_>) -> Outcome<Self> {
        let mut config = lab.base.clone();
        config.set("value-codec", codec)?;
        config.set("value-codec-delay", "2000")?;
        for (name, value) in directives {
            config.set(name, value)?;
        }
        // In 1970 no key of a snapshot has expired.
        let clock = ManualClock::new(1);
        let builder = Engine::builder().config(config).seed(lab.options.seed);
        let engine = builder.clock(clock.clone()).build()?;
        Ok(Self { engine, clock })
    }

    fn key(prefix: &str, number: usize) -> String {
        format!("{prefix}{number:012}")
    }

    fn set(&mut self, key: &str, value: &[u8]) -> Outcome {
        let reply = self.engine.execute(&[b"SET", key.as_bytes(), value]);
        match reply.as_error() {
            Some(_) => Err(format!("SET gave {reply}").into()),
            None => Ok(()),
        }
    }

    /// Stores each line under a number, from `first` on.
    fn fill(&mut self, prefix: &str, first: usize, lines: &[Vec<u8>]) -> Outcome {
        let mut numbered = lines.iter().zip(first..);
        numbered.try_for_each(|(line, number)| self.set(&Self::key(prefix, number), line))
    }

    /// Lets some time pass, and does all the background work that is then due.
    fn wait(&mut self, time: Duration) {
        self.clock.advance(time);
        while self.engine.tick(&mut ()).is_zero() {}
    }

    /// Waits until compression has finished, and returns the bytes for each key.
    fn settle(&mut self) -> f64 {
        for _ in 0..3 {
            self.wait(Duration::from_secs(2));
        }
        self.engine.memory().used as f64 / self.engine.stats().keys().max(1) as f64
    }
}
