//! What the engine counts and times, for `INFO`, `SLOWLOG` and `LATENCY`.
//!
//! A command costs one reading of the processor's counter: in a pipeline, the end of one is the start of the next. So
//! its time includes that of any evictions which made room for it.

mod histogram;
pub(crate) mod redaction;
pub(crate) mod slow;

use std::collections::{BTreeMap, VecDeque};

use histogram::Histogram;
use mortise_store::UnixMillis;
use slow::{SlowLog, Spikes};

use crate::config::stats::Settings;
use crate::protocol::FrontInfo;
use crate::protocol::command::{Command, MOST_COMMANDS};

pub(crate) use redaction::redact;

/// Scripts can make up error codes, so only so many are told apart, by so many bytes.
const MOST_ERROR_CODES: usize = 128;
const LONGEST_ERROR_CODE: usize = 32;

/// Rates are taken over so many samples, which are so many milliseconds apart.
const SAMPLES: usize = 16;
const SAMPLE_PERIOD: u64 = 100;

#[derive(Default)]
pub(crate) struct CommandStats {
    pub(crate) calls: u64,
    pub(crate) nanos: u64,
    /// The calls that were refused before they ran, which are not among `calls`, and those that ended in an error.
    pub(crate) rejected: u64,
    pub(crate) failed: u64,
    pub(crate) durations: Histogram,
}

/// How replicas have started: with a snapshot, from the backlog, or with a snapshot though they asked for the backlog.
#[derive(Default)]
pub(crate) struct Syncs {
    pub(crate) full: u64,
    pub(crate) partial: u64,
    pub(crate) refused: u64,
}

/// All that `CONFIG RESETSTAT` starts afresh, outside the keyspace.
pub(crate) struct Stats {
    pub(crate) sessions_opened: u64,
    pub(crate) commands: u64,
    pub(crate) errors: u64,
    pub(crate) error_codes: BTreeMap<String, u64>,
    /// By [`Reason`](crate::session::acl::Reason).
    pub(crate) denials: [u64; 4],
    pub(crate) evicted_scripts: u64,
    pub(crate) evicted_clients: u64,
    /// The sessions that have been dropped for the size of their transactions.
    pub(crate) queue_overflows: u64,
    pub(crate) syncs: Syncs,
    pub(crate) peak_memory: usize,
    /// What the front had counted at the last reset.
    pub(crate) front_before: FrontInfo,
    by_command: Box<[Option<Box<CommandStats>>; MOST_COMMANDS]>,
    /// The commands, the bytes in and the bytes out, at some recent times.
    samples: VecDeque<(UnixMillis, [u64; 3])>,
}

impl Stats {
    pub(crate) fn new(front_before: FrontInfo) -> Self {
        let (sessions_opened, commands, errors, error_codes, denials, samples) = Default::default();
        let (evicted_scripts, evicted_clients, queue_overflows, syncs, peak_memory) =
            Default::default();
        Self {
            sessions_opened,
            commands,
            errors,
            error_codes,
            denials,
            evicted_scripts,
            evicted_clients,
            queue_overflows,
            syncs,
            peak_memory,
            front_before,
            by_command: Box::new([const { None }; MOST_COMMANDS]),
            samples,
        }
    }

    pub(crate) fn of(&self, command: &Command) -> Option<&CommandStats> {
        self.by_command[command.number()].as_deref()
    }

    #[inline]
    pub(crate) fn of_mut(&mut self, command: &Command) -> &mut CommandStats {
        #[cold]
        #[inline(never)]
        fn first_use() -> Box<CommandStats> {
            Box::default()
        }
        self.by_command[command.number()].get_or_insert_with(first_use)
    }

    /// Counts a call that has ended, and returns the command's statistics.
    #[inline]
    pub(crate) fn count_call(&mut self, command: &Command, has_failed: bool) -> &mut CommandStats {
        self.commands += 1;
        let stats = self.of_mut(command);
        stats.calls += 1;
        stats.failed += u64::from(has_failed);
        stats
    }

    /// Counts an error reply by its first word.
    pub(crate) fn count_error(&mut self, text: &[u8]) {
        self.errors += 1;
        let code = text
            .iter()
            .take(LONGEST_ERROR_CODE)
            .position(|&byte| byte == b' ');
        let code = code.map_or(&b"ERR"[..], |len| &text[..len]).iter();
        // It becomes the name of a field.
        let code = code
            .map(|&byte| {
                if byte.is_ascii_alphanumeric() {
                    char::from(byte)
                } else {
                    '_'
                }
            })
            .collect();
        if self.error_codes.len() < MOST_ERROR_CODES || self.error_codes.contains_key(&code) {
            *self.error_codes.entry(code).or_default() += 1;
        }
    }

    #[inline]
    pub(crate) fn sample(&mut self, now: UnixMillis, front: impl FnOnce() -> FrontInfo) {
        if self
            .samples
            .back()
            .is_none_or(|(then, _)| then.0.abs_diff(now.0) >= SAMPLE_PERIOD)
        {
            let front = front();
            self.samples
                .drain(..self.samples.len().saturating_sub(SAMPLES));
            self.samples
                .push_back((now, [self.commands, front.bytes_in, front.bytes_out]));
        }
    }

    /// The commands, the bytes in and the bytes out of a recent second.
    pub(crate) fn rates(&self) -> [f64; 3] {
        let Some(((start, first), (end, last))) = self.samples.front().zip(self.samples.back())
        else {
            return [0.0; 3];
        };
        [0, 1, 2].map(|which| {
            last[which].saturating_sub(first[which]) as f64 * 1000.0
                / start.0.abs_diff(end.0).max(1) as f64
        })
    }
}

/// The stopwatch, and what it has found slow.
pub(crate) struct Timing {
    pub(crate) clock: quanta::Clock,
    /// When the next command starts, in the clock's own units.
    pub(crate) lap: u64,
    /// Nothing that takes fewer nanoseconds is slow.
    pub(crate) threshold: u64,
    pub(crate) slow_log: SlowLog,
    pub(crate) spikes: Spikes,
}

impl Timing {
    pub(crate) fn new() -> Self {
        let (slow_log, spikes) = Default::default();
        Self {
            clock: quanta::Clock::new(),
            lap: 0,
            threshold: u64::MAX,
            slow_log,
            spikes,
        }
    }

    pub(crate) fn configure(&mut self, settings: &Settings) {
        let slow = u64::try_from(settings.slow_micros)
            .map_or(u64::MAX, |micros| micros.saturating_mul(1000));
        let spike = Some(settings.spike_millis).filter(|&millis| millis > 0);
        self.threshold =
            slow.min(spike.map_or(u64::MAX, |millis| millis.saturating_mul(1_000_000)));
        self.slow_log.entries.truncate(settings.slow_len);
    }

    /// Has the next command start now.
    #[inline]
    pub(crate) fn restart(&mut self) {
        self.lap = self.clock.raw();
    }

    #[inline]
    pub(crate) fn lap(&self) -> u64 {
        self.lap
    }

    /// The nanoseconds since an earlier [`lap`](Self::lap). A new one starts.
    #[inline]
    pub(crate) fn since(&mut self, lap: u64) -> u64 {
        self.restart();
        self.clock.delta_as_nanos(lap, self.lap)
    }
}
