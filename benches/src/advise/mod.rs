//! `advise`: where the memory of a snapshot goes, and which directives would suit its data and its traffic.

mod census;
mod encodings;
mod traffic;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use census::Census;
use clap::Args;
use indicatif::{HumanBytes, HumanCount};
use mortise_engine::{Config, Engine, ManualClock};
use traffic::Traffic;

use crate::error::Outcome;
use crate::sweep::{Assignment, Sweep};
use crate::terminal::print;

#[derive(Args)]
pub(crate) struct Options {
    /// An RDB file or an image.
    snapshot: PathBuf,
    /// A MONITOR log or an AOF, to choose an eviction policy by.
    log: Option<PathBuf>,
    /// The cache sizes at which policies are compared, such as 2gb.
    #[arg(long, default_value = "10,25,50", requires = "log")]
    sizes: String,
    /// A directive that the server has now. It may be repeated.
    #[arg(long = "set", value_name = "NAME=VALUE")]
    assignments: Vec<Assignment>,
}

/// Loads one snapshot again and again, always at the same time, so that the same keys have expired.
struct Loader<'a> {
    path: &'a Path,
    unix_millis: u64,
}

impl Loader<'_> {
    fn load(&self, config: &Config) -> Outcome<Engine> {
        let mut config = config.clone();
        // A server comes to this after some seconds.
        config.set("value-codec-delay", "0")?;
        let builder = Engine::builder().config(config).seed(1);
        let mut engine = builder.clock(ManualClock::new(self.unix_millis)).build()?;
        engine.import(self.path)?;
        while engine.tick(&mut ()).is_zero() {}
        Ok(engine)
    }

    fn memory(&self, config: &Config) -> Outcome<u64> {
        Ok(self.load(config)?.memory().used as u64)
    }
}

pub(crate) fn run(options: &Options, base: &Config) -> Outcome {
    let [point] = &Sweep::new(&options.assignments, base)?.points[..] else {
        return Err("advise takes one value for each --set".into());
    };
    let present = &point.config;
    if present.maxmemory().is_some() || present.get("dir") != Config::default().get("dir") {
        return Err("advise sets no maxmemory and no dir: give a limit with --sizes".into());
    }
    let loader = Loader {
        path: &options.snapshot,
        unix_millis: SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as u64,
    };
    let traffic = options
        .log
        .as_deref()
        .map(|log| Traffic::open(log, &options.snapshot))
        .transpose()?;
    let mut engine = loader.load(present)?;
    let used = engine.memory().used as u64;
    let census = Census::of(&mut engine)?;
    drop(engine);
    print(&format!(
        "The snapshot has {} keys that have not expired, and takes {}.\n{census}",
        HumanCount(census.all.keys),
        HumanBytes(used)
    ))?;

    if present.encodings().codecs.chosen().is_some() {
        let mut plain = present.clone();
        plain.set("value-codec", "none")?;
        let plain = loader.memory(&plain)?;
        let saved = 100.0 * (1.0 - used as f64 / plain as f64);
        print(&format!(
            "\nCompression saves {saved:.1}%: without it the data takes {}.\n",
            HumanBytes(plain)
        ))?;
    }

    let choice = encodings::choose(&loader, present, used, &census)?;
    print(&choice.to_string())?;
    let mut config = choice.config;
    let mut chosen = choice.directives;
    if let Some(traffic) = traffic {
        if !chosen.is_empty() {
            print(&traffic.compare_cpu([present, &config])?)?;
        }
        let (text, policy) = traffic.choose_policy(&options.sizes, &config)?;
        print(&text)?;
        if let Some(policy) = policy {
            config.set("maxmemory-policy", &policy)?;
            chosen.push(("maxmemory-policy".into(), policy));
        }
    }
    let mut directives = point.directives.clone();
    directives.retain(|(name, _)| chosen.iter().all(|(own, _)| own != name));
    directives.extend(chosen);

    let predicted = loader.memory(&config)?;
    let mut text = String::from("\nDirectives to use\n\n");
    for (name, value) in &directives {
        text += &format!("{name} {}\n", encodings::quoted(value));
    }
    if directives.is_empty() {
        text += "# The defaults suit this data.\n";
    }
    print(&format!(
        "{text}\nPredicted used_memory: {predicted} bytes ({}), which is {:+.1}% beside the present {used}.\n",
        HumanBytes(predicted),
        100.0 * (predicted as f64 / used as f64 - 1.0),
    ))
}
