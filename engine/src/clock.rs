//! Time, which the engine takes as a parameter.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

/// Tells the engine the time.
pub trait Clock: Send {
    /// The time since the Unix epoch.
    fn now(&self) -> Duration;
}

/// The operating system's clock.
pub(crate) struct SystemClock;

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
        Self { micros: Arc::new(AtomicU64::new(unix_millis.saturating_mul(1000))) }
    }

    /// Moves it forward.
    pub fn advance(&self, time: Duration) {
        self.micros.fetch_add(time.as_micros() as u64, Ordering::Relaxed);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Duration {
        Duration::from_micros(self.micros.load(Ordering::Relaxed))
    }
}

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct UnixMillis(pub(crate) i64);

impl UnixMillis {
    pub(crate) const NEVER: Self = Self(i64::MAX);
    /// No deadline has passed by then.
    pub(crate) const DAWN: Self = Self(i64::MIN);

    /// Whether this deadline is over. A key still lives during the millisecond of its deadline.
    #[inline]
    pub(crate) fn has_passed(self, now: Self) -> bool {
        self < now
    }
}

impl From<Duration> for UnixMillis {
    fn from(since_epoch: Duration) -> Self {
        Self(since_epoch.as_millis() as i64)
    }
}
