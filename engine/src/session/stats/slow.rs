//! What has taken long: commands for `SLOWLOG`, and events of any kind for `LATENCY`.

use std::collections::{BTreeMap, VecDeque};

use crate::config::stats::Settings;

/// How many seconds with a spike an event keeps.
const SAMPLES: usize = 160;

pub(crate) struct SlowCommand {
    pub(crate) number: u64,
    pub(crate) unix_seconds: i64,
    pub(crate) micros: u64,
    pub(crate) words: Vec<Vec<u8>>,
    pub(crate) peer: String,
    pub(crate) client_name: String,
}

#[derive(Default)]
pub(crate) struct SlowLog {
    /// The latest first.
    pub(crate) entries: VecDeque<SlowCommand>,
    pub(crate) made: u64,
}

/// As much of a command as an entry keeps.
pub(crate) fn abridge(words: &[&[u8]], settings: &Settings) -> Vec<Vec<u8>> {
    let kept = if words.len() > settings.slow_words {
        settings.slow_words - 1
    } else {
        words.len()
    };
    let shorten = |word: &&[u8]| match word.split_at_checked(settings.slow_word_len) {
        Some((start, rest @ [_, ..])) => {
            [start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
        }
        _ => word.to_vec(),
    };
    let rest =
        (kept < words.len()).then(|| format!("... ({} more arguments)", words.len() - kept).into());
    words[..kept].iter().map(shorten).chain(rest).collect()
}

#[derive(Default)]
pub(crate) struct Series {
    /// The Unix time and the milliseconds of each second's worst spike, the latest last.
    pub(crate) samples: VecDeque<(i64, u64)>,
    pub(crate) worst: u64,
}

/// The spikes, by the name of their event.
#[derive(Default)]
pub(crate) struct Spikes(pub(crate) BTreeMap<&'static str, Series>);

impl Spikes {
    pub(crate) fn add(&mut self, event: &'static str, unix_seconds: i64, millis: u64) {
        let series = self.0.entry(event).or_default();
        let same_second = series
            .samples
            .pop_back_if(|(time, _)| *time == unix_seconds);
        series.samples.push_back((
            unix_seconds,
            same_second.map_or(millis, |(_, other)| other.max(millis)),
        ));
        series
            .samples
            .drain(..series.samples.len().saturating_sub(SAMPLES));
        series.worst = series.worst.max(millis);
    }
}
