//! Work that waits for the disk, and so has a thread of its own.

use std::task::Waker;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{self, Receiver, Sender, TryRecvError};

/// Sends reports to the engine, and wakes its owner.
pub(super) struct Reporter<R>(Sender<R>, Option<Waker>);

impl<R> Reporter<R> {
    pub(super) fn send(&self, report: R) {
        _ = self.0.send(report);
        self.1.iter().for_each(Waker::wake_by_ref);
    }
}

pub(super) trait Service: Send + 'static {
    type Order: Send;
    type Report: Send;

    /// Carries out orders, in order.
    fn serve(&mut self, orders: impl Iterator<Item = Self::Order>, reporter: &Reporter<Self::Report>);

    /// No more orders can come.
    fn end(self, reporter: &Reporter<Self::Report>);
}

struct Desk<S: Service> {
    service: S,
    orders: Receiver<S::Order>,
    reporter: Reporter<S::Report>,
}

impl<S: Service> Desk<S> {
    /// Serves what is there, and gives the desk back unless it is done.
    fn work(mut self, may_wait: bool) -> Option<Self> {
        loop {
            let first = if may_wait {
                self.orders.recv().map_err(|_| TryRecvError::Disconnected)
            } else {
                self.orders.try_recv()
            };
            match first {
                Ok(first) => {
                    let others = self.orders.try_iter().take(self.orders.len());
                    self.service.serve([first].into_iter().chain(others), &self.reporter);
                }
                Err(TryRecvError::Empty) => return Some(self),
                Err(TryRecvError::Disconnected) => {
                    self.service.end(&self.reporter);
                    return None;
                }
            }
        }
    }
}

pub(super) struct Worker<S: Service> {
    /// With a disk that never blocks, the work is done here, whenever reports are asked for.
    desk: Option<Desk<S>>,
    thread: Option<JoinHandle<()>>,
    reports: Receiver<S::Report>,
}

impl<S: Service> Worker<S> {
    /// The service ends when every copy of the sender has been dropped.
    pub(super) fn start(
        name: &str,
        service: S,
        may_block: bool,
        waker: Option<Waker>,
    ) -> std::io::Result<(Self, Sender<S::Order>)> {
        let ((sender, orders), (reporter, reports)) = (channel::unbounded(), channel::unbounded());
        let desk = Desk { service, orders, reporter: Reporter(reporter, waker) };
        if !may_block {
            return Ok((Self { desk: Some(desk), thread: None, reports }, sender));
        }
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || drop(desk.work(true)))?;
        Ok((Self { desk: None, thread: Some(thread), reports }, sender))
    }

    /// The next report, after waiting up to `patience` for one.
    pub(super) fn report(&mut self, patience: Duration) -> Option<S::Report> {
        self.desk = self.desk.take().and_then(|desk| desk.work(false));
        let report = match self.thread {
            Some(_) if !patience.is_zero() => self.reports.recv_timeout(patience).ok(),
            _ => self.reports.try_recv().ok(),
        };
        // Nobody may wait for ever on a thread that has panicked.
        if let Some(Err(panic)) = self.thread.take_if(|thread| thread.is_finished()).map(JoinHandle::join) {
            std::panic::resume_unwind(panic);
        }
        report
    }
}
