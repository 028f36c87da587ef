//! What the engine counts and times, for `INFO`, `SLOWLOG` and `LATENCY`.
//!
//! A command costs one reading of the processor's counter: in a pipeline, the end of one is the start of the next. So
//! its time includes that of any evictions which made room for it.

mod histogram;
mod redaction;
mod slow;

use std::collections::{BTreeMap, VecDeque};

use histogram::Histogram;
use mortise_store::UnixMillis;
use slow::{SlowCommand, SlowLog, Spikes};

use crate::node::{Context, Core, Host};
use crate::protocol::FrontInfo;
use crate::protocol::command::{Command, Flags, MOST_COMMANDS};

pub(crate) use redaction::redact;

/// Scripts can make up error codes, so only so many are told apart, by so many bytes.
const MOST_ERROR_CODES: usize = 128;
const LONGEST_ERROR_CODE: usize = 32;

/// Rates are taken over so many samples, which are so many milliseconds apart.
const SAMPLES: usize = 16;
const SAMPLE_PERIOD: u64 = 100;

/// The directives about statistics.
#[derive(Clone)]
pub(crate) struct Settings {
    /// Negative for never.
    pub(crate) slow_micros: i64,
    pub(crate) slow_len: usize,
    pub(crate) slow_words: usize,
    pub(crate) slow_word_len: usize,
    /// Zero for never.
    pub(crate) spike_millis: u64,
    pub(crate) keeps_histograms: bool,
    pub(crate) percentiles: Vec<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            slow_micros: 10_000,
            slow_len: 128,
            slow_words: 32,
            slow_word_len: 128,
            spike_millis: 0,
            keeps_histograms: true,
            percentiles: vec![50.0, 99.0, 99.9],
        }
    }
}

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
        let (evicted_scripts, evicted_clients, queue_overflows, syncs, peak_memory) = Default::default();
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

    /// Counts an error reply by its first word.
    pub(crate) fn count_error(&mut self, text: &[u8]) {
        self.errors += 1;
        let code = text.iter().take(LONGEST_ERROR_CODE).position(|&byte| byte == b' ');
        let code = code.map_or(&b"ERR"[..], |len| &text[..len]).iter();
        // It becomes the name of a field.
        let code =
            code.map(|&byte| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '_' }).collect();
        if self.error_codes.len() < MOST_ERROR_CODES || self.error_codes.contains_key(&code) {
            *self.error_codes.entry(code).or_default() += 1;
        }
    }

    #[inline]
    pub(crate) fn sample(&mut self, now: UnixMillis, host: &dyn Host) {
        if self.samples.back().is_none_or(|(then, _)| then.0.abs_diff(now.0) >= SAMPLE_PERIOD) {
            let front = host.front();
            self.samples.drain(..self.samples.len().saturating_sub(SAMPLES));
            self.samples.push_back((now, [self.commands, front.bytes_in, front.bytes_out]));
        }
    }

    /// The commands, the bytes in and the bytes out of a recent second.
    pub(crate) fn rates(&self) -> [f64; 3] {
        let Some(((start, first), (end, last))) = self.samples.front().zip(self.samples.back()) else {
            return [0.0; 3];
        };
        [0, 1, 2].map(|which| {
            last[which].saturating_sub(first[which]) as f64 * 1000.0 / start.0.abs_diff(end.0).max(1) as f64
        })
    }
}

/// The stopwatch, and what it has found slow.
pub(crate) struct Timing {
    clock: quanta::Clock,
    /// When the next command starts, in the clock's own units.
    lap: u64,
    /// Nothing that takes fewer nanoseconds is slow.
    threshold: u64,
    pub(crate) slow_log: SlowLog,
    pub(crate) spikes: Spikes,
}

impl Timing {
    pub(crate) fn new() -> Self {
        let (slow_log, spikes) = Default::default();
        Self { clock: quanta::Clock::new(), lap: 0, threshold: u64::MAX, slow_log, spikes }
    }

    pub(crate) fn follow(&mut self, settings: &Settings) {
        let slow = u64::try_from(settings.slow_micros).map_or(u64::MAX, |micros| micros.saturating_mul(1000));
        let spike = Some(settings.spike_millis).filter(|&millis| millis > 0);
        self.threshold = slow.min(spike.map_or(u64::MAX, |millis| millis.saturating_mul(1_000_000)));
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

impl Core {
    /// Does a slice of upkeep, and notes a spike under `event` if it takes long.
    pub(crate) fn timed<R>(&mut self, event: &'static str, work: impl FnOnce(&mut Self) -> R) -> R {
        if self.config.stats.spike_millis == 0 {
            return work(self);
        }
        self.timing.restart();
        let (started, result) = (self.timing.lap(), work(self));
        let nanos = self.timing.since(started);
        self.note_spike(event, nanos);
        result
    }

    fn note_spike(&mut self, event: &'static str, nanos: u64) {
        if (1..=nanos / 1_000_000).contains(&self.config.stats.spike_millis) {
            self.timing.spikes.add(event, self.clock.now().as_secs() as i64, nanos / 1_000_000);
        }
    }

    /// Counts a call that has ended.
    #[inline]
    pub(crate) fn count_call(&mut self, command: &Command, nanos: u64, has_failed: bool) {
        self.stats.commands += 1;
        let stats = self.stats.of_mut(command);
        stats.calls += 1;
        stats.nanos += nanos;
        stats.failed += u64::from(has_failed);
        if self.config.stats.keeps_histograms {
            stats.durations.add(nanos);
        }
    }
}

impl Context<'_> {
    /// Counts and times a call that has started at `lap`, and has just ended.
    #[inline]
    pub(crate) fn account_for(&mut self, command: &Command, words: &[&[u8]], lap: u64, has_failed: bool) {
        let nanos = self.core.timing.since(lap);
        self.core.count_call(command, nanos, has_failed);
        if nanos >= self.core.timing.threshold {
            self.note_slow(command, words, nanos);
        }
    }

    #[cold]
    fn note_slow(&mut self, command: &Command, words: &[&[u8]], nanos: u64) {
        self.core
            .note_spike(if command.flags.contains(Flags::FAST) { "fast-command" } else { "command" }, nanos);
        let peer = self.connection(self.id).peer;
        let (settings, log, micros) = (&self.core.config.stats, &mut self.core.timing.slow_log, nanos / 1000);
        if (0..=micros as i64).contains(&settings.slow_micros) && !command.flags.contains(Flags::SKIP_SLOWLOG)
        {
            log.entries.push_front(SlowCommand {
                number: log.made,
                unix_seconds: self.core.clock.now().as_secs() as i64,
                micros,
                words: slow::abridge(&redact(command, words), settings),
                peer,
                client_name: self.core.sessions[self.id].name.clone(),
            });
            log.entries.truncate(settings.slow_len);
            log.made += 1;
        }
        self.core.timing.restart();
    }
}
