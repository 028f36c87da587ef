//! Time, which the engine takes as a parameter.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

/// Tells the engine the time.
pub trait Clock: Send {
    /// The time since the Unix epoch.
    fn now(&self) -> Duration;

    /// Whether slices of upkeep end after a number of steps, and not of microseconds. A seed then replays them too.
    fn is_simulated(&self) -> bool {
        false
    }
}

/// The operating system's clock.
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }
}

/// A clock that moves only when it is told to. Its clones show the same time.
#[derive(Clone, Debug)]
pub struct ManualClock {
    micros: Arc<AtomicU64>,
}

impl ManualClock {
    /// A clock that stands at this many milliseconds since the Unix epoch.
    pub fn new(unix_millis: u64) -> Self {
        Self {
            micros: Arc::new(AtomicU64::new(unix_millis.saturating_mul(1000))),
        }
    }

    /// Moves it forward.
    #[inline]
    pub fn advance(&self, time: Duration) {
        self.micros
            .fetch_add(time.as_micros() as u64, Ordering::Relaxed);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Duration {
        Duration::from_micros(self.micros.load(Ordering::Relaxed))
    }

    fn is_simulated(&self) -> bool {
        true
    }
}

/// What is left of a short turn of upkeep.
#[derive(Clone, Copy)]
pub enum Slice {
    /// It ends at this time.
    Until(Instant),
    /// It ends after this many more steps.
    Steps(usize),
}

impl Slice {
    /// A slice that has ended.
    pub const OVER: Self = Self::Steps(0);

    /// Starts a time slice.
    pub fn begin(clock: &dyn Clock) -> Self {
        if clock.is_simulated() {
            Self::Steps(8)
        } else {
            Self::Until(Instant::now() + Duration::from_micros(200))
        }
    }

    /// The first fifth or so of a slice that has just begun, or what is left if that is less.
    pub fn shortened(self) -> Self {
        match self {
            Self::Until(end) => Self::Until(end.min(Instant::now() + Duration::from_micros(40))),
            Self::Steps(left) => Self::Steps(left.min(1)),
        }
    }

    /// Takes a step, and more while the slice lasts, for as long as each says that more is waiting. Says whether more is.
    pub fn work(&mut self, mut step: impl FnMut() -> bool) -> bool {
        while step() {
            match self {
                Self::Until(end) if Instant::now() < *end => {}
                Self::Steps(left @ 1..) => *left -= 1,
                _ => return true,
            }
        }
        false
    }
}

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnixMillis(pub i64);

impl UnixMillis {
    /// A time that never passes.
    pub const NEVER: Self = Self(i64::MAX);
    /// No expiry time has passed by then.
    pub const EPOCH: Self = Self(i64::MIN);

    /// Whether this expiry time is over. A key still lives during the millisecond of its expiry time.
    #[inline]
    pub fn has_passed(self, now: Self) -> bool {
        self < now
    }
}

impl From<Duration> for UnixMillis {
    fn from(since_epoch: Duration) -> Self {
        Self(since_epoch.as_millis() as i64)
    }
}
