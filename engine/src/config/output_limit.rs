//! `client-output-buffer-limit`.

use std::fmt;
use std::time::Duration;

use super::parse;

/// How much unsent output a connection may have. A size of zero is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutputLimit {
    /// It is closed as soon as it has this much.
    pub hard: usize,
    /// It is closed when it has had this much for longer than `timeout`.
    pub soft: usize,
    /// How long it may stay at the soft limit.
    pub soft_timeout: Duration,
}

#[derive(Clone, Copy)]
pub(crate) struct OutputLimits {
    pub(crate) normal: OutputLimit,
    pub(crate) replica: OutputLimit,
    pub(crate) pubsub: OutputLimit,
}

impl Default for OutputLimits {
    fn default() -> Self {
        let megabytes = |hard: usize, soft: usize| OutputLimit {
            hard: hard << 20,
            soft: soft << 20,
            soft_timeout: Duration::from_secs(60),
        };
        Self {
            normal: OutputLimit::default(),
            replica: megabytes(256, 64),
            pubsub: megabytes(32, 8),
        }
    }
}

impl OutputLimits {
    /// These limits, with those of the classes that `text` names changed.
    pub(super) fn with(mut self, text: &str) -> Result<Self, String> {
        let words: Vec<_> = text.split_whitespace().collect();
        let (classes, []) = words.as_chunks() else {
            return Err("Wrong number of arguments in buffer limit configuration.".into());
        };
        for [class, hard, soft, seconds] in classes {
            let limit = match &*class.to_lowercase() {
                "normal" => &mut self.normal,
                "replica" | "slave" => &mut self.replica,
                "pubsub" => &mut self.pubsub,
                _ => {
                    return Err(
                        "Invalid client class specified in buffer limit configuration.".into(),
                    );
                }
            };
            let (Ok(hard), Ok(soft), Ok(seconds)) = (
                parse::memory(hard, 0..=i64::MAX),
                parse::memory(soft, 0..=i64::MAX),
                seconds.parse(),
            ) else {
                return Err(
                    "Error in hard, soft or soft_seconds setting in buffer limit configuration."
                        .into(),
                );
            };
            *limit = OutputLimit {
                hard,
                soft,
                soft_timeout: Duration::from_secs(seconds),
            };
        }
        Ok(self)
    }
}

impl fmt::Display for OutputLimits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let classes = [
            ("normal", self.normal),
            ("slave", self.replica),
            ("pubsub", self.pubsub),
        ];
        f.write_str(
            &classes
                .map(|(name, limit)| {
                    format!(
                        "{name} {} {} {}",
                        limit.hard,
                        limit.soft,
                        limit.soft_timeout.as_secs()
                    )
                })
                .join(" "),
        )
    }
}
