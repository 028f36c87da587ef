//! What the engine counts and times, for `INFO`, `SLOWLOG` and `LATENCY`.
//!
//! A command costs one reading of the processor's counter: in a pipeline, the end of one is the start of the next. So
//! its time includes that of any evictions which made room for it.

pub(crate) mod hot_keys;
mod periods;
pub(crate) mod redaction;
pub(crate) mod slow;

use std::collections::{BTreeMap, VecDeque};

use mortise_store::{Histogram, UnixMillis};
use periods::{ClientSurvey, Stopwatch};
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
    pub(crate) slow: SlowCalls,
}

/// The calls that have entered the slow log.
#[derive(Clone, Copy, Default)]
pub(crate) struct SlowCalls {
    pub(crate) count: u64,
    pub(crate) micros: u64,
    pub(crate) most_micros: u64,
}

impl SlowCalls {
    pub(crate) fn add(&mut self, micros: u64) {
        self.count += 1;
        self.micros += micros;
        self.most_micros = self.most_micros.max(micros);
    }
}

/// The rounds of a front's event loop. Times are in the units of [`Timing::clock`].
#[derive(Default)]
pub(crate) struct Rounds {
    pub(crate) count: u64,
    /// Without the waits for the sockets.
    pub(crate) time: u64,
    pub(crate) command_time: u64,
    /// Those in which a client had requests.
    pub(crate) with_requests: u64,
    /// How often a client had requests, and how many of them were run.
    pub(crate) turns: u64,
    pub(crate) requests: u64,
}

/// The counters of which `INFO` gives a rate.
#[derive(Clone, Copy)]
pub(crate) enum Rate {
    Commands,
    BytesIn,
    BytesOut,
    ReplicationBytesIn,
    ReplicationBytesOut,
    Rounds,
    RoundTime,
}

/// The statistics of each command, by its number.
struct ByCommand(Box<[Option<Box<CommandStats>>; MOST_COMMANDS]>);

impl Default for ByCommand {
    fn default() -> Self {
        Self(Box::new([const { None }; MOST_COMMANDS]))
    }
}

/// How replicas have started: with a snapshot, from the backlog, or with a snapshot though they asked for the backlog.
#[derive(Default)]
pub(crate) struct Syncs {
    pub(crate) full: u64,
    pub(crate) partial: u64,
    pub(crate) refused: u64,
}

/// All that `CONFIG RESETSTAT` starts afresh, outside the keyspace.
#[derive(Default)]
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
    pub(crate) peak_memory_time: UnixMillis,
    /// The errors of commands from the AOF or the primary.
    pub(crate) unexpected_errors: u64,
    pub(crate) slow: SlowCalls,
    pub(crate) rounds: Rounds,
    pub(crate) replication_bytes_in: u64,
    pub(crate) replication_bytes_out: u64,
    /// The time in the sweep for expired keys, and how often its slice has ended before its work.
    pub(crate) sweep_nanos: u64,
    pub(crate) sweeps_cut_short: u64,
    pub(crate) over_limit: Stopwatch,
    pub(crate) defragmenting: Stopwatch,
    pub(crate) clients: ClientSurvey,
    by_command: ByCommand,
    /// The counter of each [`Rate`], at some recent times.
    samples: VecDeque<(UnixMillis, [u64; 7])>,
}

impl Stats {
    pub(crate) fn new(front_before: FrontInfo) -> Self {
        Self {
            front_before,
            ..Self::default()
        }
    }

    pub(crate) fn of(&self, command: &Command) -> Option<&CommandStats> {
        self.by_command.0[command.number()].as_deref()
    }

    #[inline]
    pub(crate) fn of_mut(&mut self, command: &Command) -> &mut CommandStats {
        #[cold]
        #[inline(never)]
        fn first_use() -> Box<CommandStats> {
            Box::default()
        }
        self.by_command.0[command.number()].get_or_insert_with(first_use)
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
    pub(crate) fn is_sample_due(&self, now: UnixMillis) -> bool {
        self.samples
            .back()
            .is_none_or(|(then, _)| then.0.abs_diff(now.0) >= SAMPLE_PERIOD)
    }

    pub(crate) fn sample(&mut self, now: UnixMillis, front: &FrontInfo) {
        let counters = [
            self.commands,
            front.bytes_in + self.replication_bytes_in,
            front.bytes_out,
            self.replication_bytes_in,
            self.replication_bytes_out,
            self.rounds.count,
            self.rounds.time,
        ];
        self.samples
            .drain(..self.samples.len().saturating_sub(SAMPLES));
        self.samples.push_back((now, counters));
    }

    /// By how much a counter has risen in a recent second.
    pub(crate) fn rate(&self, rate: Rate) -> f64 {
        let Some(((start, first), (end, last))) = self.samples.front().zip(self.samples.back())
        else {
            return 0.0;
        };
        let rise = last[rate as usize].saturating_sub(first[rate as usize]);
        rise as f64 * 1000.0 / start.0.abs_diff(end.0).max(1) as f64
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
