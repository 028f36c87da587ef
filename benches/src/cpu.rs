//! CPU time.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The time for which this thread has run.
pub(crate) fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}
