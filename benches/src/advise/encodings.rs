//! Tries encodings and thresholds on the data, one directive after another, and keeps each that saves enough.

use std::fmt;

use indicatif::HumanBytes;
use mortise_encodings::Ladder;
use mortise_engine::Config;

use super::Loader;
use super::census::Census;
use crate::error::Outcome;
use crate::terminal::progress_bar;

/// A smaller share of the memory is not worth a directive. Every step up a threshold must save it again.
const LEAST_SAVING: f64 = 0.01;

/// Each operation on a small encoding takes time in proportion to its size, so no threshold goes beyond these.
const THRESHOLDS: &[(&str, &str, &[&str])] = &[
    (
        "hash",
        "hash-max-listpack-value",
        &["128", "245", "512", "1024"],
    ),
    ("hash", "hash-max-listpack-entries", &["128", "1024"]),
    ("set", "set-max-intset-entries", &["128", "1024", "4096"]),
    ("set", "set-max-listpack-value", &["128", "256", "1024"]),
    ("set", "set-max-listpack-entries", &["256", "512", "1024"]),
    ("zset", "zset-max-listpack-value", &["128", "256", "1024"]),
    ("zset", "zset-max-listpack-entries", &["256", "512", "1024"]),
    ("list", "list-max-listpack-size", &["-1", "-3", "-4"]),
    ("list", "list-compress-depth", &["1"]),
];

pub(super) struct Choice {
    pub(super) config: Config,
    pub(super) directives: Vec<(String, String)>,
    trials: Vec<Trial>,
}

struct Trial {
    name: String,
    value: String,
    /// The memory with the directives that had been kept by then, and with this one too.
    before: u64,
    after: u64,
    is_kept: bool,
}

/// As a configuration file has it.
pub(super) fn quoted(value: &str) -> String {
    if value.is_empty() || value.contains(' ') {
        format!("{value:?}")
    } else {
        value.into()
    }
}

/// Each large encoding, each small one alone, and none.
fn rungs<V>(kind: &'static str, ladder: &Ladder<V>) -> Vec<(&'static str, String, String)> {
    let mut candidates = Vec::new();
    for rung in ladder.registered() {
        let directive = if rung.is_large() {
            "encoding"
        } else {
            "small-encodings"
        };
        candidates.push((kind, format!("{kind}-{directive}"), rung.name().into()));
    }
    if !ladder.small().is_empty() {
        candidates.push((kind, format!("{kind}-small-encodings"), String::new()));
    }
    candidates
}

pub(super) fn choose(
    loader: &Loader<'_>,
    present: &Config,
    mut used: u64,
    census: &Census,
) -> Outcome<Choice> {
    let mut candidates = Vec::new();
    for &(kind, name, values) in THRESHOLDS {
        candidates.extend(
            values
                .iter()
                .map(|&value| (kind, name.to_owned(), value.to_owned())),
        );
    }
    let ladders = present.encodings();
    candidates.extend(rungs("hash", &ladders.hash));
    candidates.extend(rungs("set", &ladders.set));
    candidates.extend(rungs("zset", &ladders.zset));
    candidates.extend(rungs("list", &ladders.list));
    candidates.extend(rungs("stream", &ladders.stream));
    candidates.push(("stream", "stream-node-max-entries".into(), "1000".into()));
    candidates.push(("stream", "stream-node-max-bytes".into(), "16384".into()));
    candidates.retain(|(kind, ..)| {
        let own = census.types.iter().filter(|((name, _), _)| name == kind);
        own.map(|(_, sum)| sum.bytes).sum::<u64>() as f64 > LEAST_SAVING * used as f64
    });

    for scheme in ladders.codecs.registered() {
        candidates.push(("string", "value-codec".into(), scheme.name().into()));
    }

    let mut choice = Choice {
        config: present.clone(),
        directives: Vec::new(),
        trials: Vec::new(),
    };
    let bar = progress_bar("Trying encodings", candidates.len() as u64);
    for (_, name, value) in bar.wrap_iter(candidates.into_iter()) {
        let mut config = choice.config.clone();
        config.set(&name, &value)?;
        if config.get(&name) == choice.config.get(&name) {
            continue;
        }
        let after = loader.memory(&config)?;
        let is_kept = (after as f64) < (1.0 - LEAST_SAVING) * used as f64;
        choice.trials.push(Trial {
            name: name.clone(),
            value: value.clone(),
            before: used,
            after,
            is_kept,
        });
        if is_kept {
            used = after;
            choice.config = config;
            choice.directives.retain(|(earlier, _)| *earlier != name);
            choice.directives.push((name, value));
        }
    }
    Ok(choice)
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "\n{:38} {:>11} {:>7}",
            "Encodings and thresholds, in turn", "memory", "change"
        )?;
        for trial in &self.trials {
            writeln!(
                f,
                "{:38} {:>11} {:>+6.1}%{}",
                format!("{} {}", trial.name, quoted(&trial.value)),
                HumanBytes(trial.after).to_string(),
                100.0 * (trial.after as f64 / trial.before as f64 - 1.0),
                if trial.is_kept { " kept" } else { "" },
            )?;
        }
        Ok(())
    }
}
