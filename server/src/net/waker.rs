//! Wakes an event loop from another thread.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::task::Wake;

use crossbeam::utils::CachePadded;
use rustix::event::{EventfdFlags, eventfd};

/// An eventfd. Both back ends report each write to it, so it is never read: its counter has 64 bits.
pub(crate) struct Waker {
    fd: OwnedFd,
    is_asleep: CachePadded<AtomicBool>,
}

impl Waker {
    pub(crate) fn new() -> io::Result<Self> {
        let fd = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Self {
            fd,
            is_asleep: CachePadded::default(),
        })
    }

    pub(crate) fn notify(&self) {
        _ = rustix::io::write(&self.fd, &1_u64.to_ne_bytes());
    }

    /// Reports new work. It makes a system call only if the thread is asleep.
    pub(crate) fn notify_if_asleep(&self) {
        fence(Ordering::SeqCst);
        if self.is_asleep.load(Ordering::Relaxed) && self.is_asleep.swap(false, Ordering::Relaxed) {
            self.notify();
        }
    }

    /// Calls `sleep`, which must return when the eventfd is written, unless there is work.
    ///
    /// Of this fence and the one in [`notify_if_asleep`](Self::notify_if_asleep), one comes first. So either `has_work` sees the work, or
    /// the thread that made it sees the sleeper.
    pub(crate) fn sleep_unless<T>(
        &self,
        has_work: impl FnOnce() -> bool,
        sleep: impl FnOnce() -> T,
    ) -> Option<T> {
        self.is_asleep.store(true, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        let outcome = (!has_work()).then(sleep);
        self.is_asleep.store(false, Ordering::Relaxed);
        outcome
    }
}

impl AsFd for Waker {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Wake for Waker {
    fn wake(self: Arc<Self>) {
        self.notify();
    }
}
