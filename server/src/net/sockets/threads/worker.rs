//! An I/O thread: a reactor that is driven by actions from the engine's thread.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crossbeam::atomic::AtomicCell;
use mortise_engine::SessionId;

use super::batch_channel::{Batch, Receiver, Sender};
use crate::net::sockets::connections::Gauge;
use crate::net::sockets::reactor::{Reactor, Traffic};
use crate::net::sockets::{
    Disconnect, Inbound, Limits, NewConnection, RequestBatch, SessionStatus, Sockets,
};
use crate::net::waker::Waker;

/// The thread has no periodic work, so it sleeps until a socket or the engine wakes it.
const SLEEP: Duration = Duration::from_secs(24 * 60 * 60);

/// The capacity for delivered bytes that a batch keeps when it is reused.
const KEPT_BYTES: usize = 64 << 10;

/// A call of [`Sockets`], on its way to the reactor.
pub(super) enum Action {
    Adopt(Box<NewConnection>, Arc<Gauge>),
    ReturnBatch(RequestBatch, SessionStatus),
    /// The length says how many of the batch's bytes belong to it.
    Deliver(SessionId, usize, SessionStatus),
    SetDebugged(SessionId, bool),
    Finish,
}

#[derive(Default)]
pub(super) struct Actions {
    pub(super) list: Vec<Action>,
    /// The bytes of all the deliveries.
    pub(super) bytes: Vec<u8>,
}

impl Batch for Actions {
    fn is_empty(&self) -> bool {
        self.list.is_empty()
    }
}

impl Batch for Inbound {
    fn is_empty(&self) -> bool {
        self.request_batches.is_empty() && self.disconnects.is_empty()
    }
}

/// The state that a worker and the engine's thread share without the channel, since only the latest
/// value matters.
pub(super) struct SharedStats {
    pub(super) limits: AtomicCell<Limits>,
    pub(super) traffic: AtomicCell<Traffic>,
    /// How many of its connections have closed.
    pub(super) closed: AtomicUsize,
    /// The memory in its buffers, less the [`growth`] of all its request batches that have come back.
    pub(super) buffer_bytes: AtomicUsize,
    pub(super) referenced_bytes: AtomicUsize,
}

/// By how much a request batch's memory has changed, as a number that wraps.
///
/// The engine's thread sums these itself. So the input of a large write stops counting as soon as
/// it is freed, even before the worker gets the batch back.
pub(super) fn growth(batch: &RequestBatch) -> usize {
    batch
        .buffers
        .heap_bytes()
        .wrapping_sub(batch.size.heap_bytes)
}

pub(super) struct WorkerContext {
    pub(super) waker: Arc<Waker>,
    pub(super) stats: Arc<SharedStats>,
    pub(super) actions: Receiver<Actions>,
    pub(super) inbound: Sender<Inbound>,
}

pub(super) fn run(mut reactor: Reactor, context: WorkerContext) -> io::Result<()> {
    let WorkerContext {
        waker,
        stats,
        actions,
        mut inbound,
    } = context;
    let mut adopted = 0;
    let mut grown = 0_usize;
    let mut is_finishing = false;
    loop {
        let has_messages = || actions.has_batches() || inbound.can_send();
        let sleep = (!reactor.has_work())
            .then(|| waker.sleep_unless(has_messages, || reactor.wait(SLEEP, &mut |_| {})));
        sleep
            .flatten()
            .unwrap_or_else(|| reactor.wait(Duration::ZERO, &mut |_| {}))?;

        actions.receive(|actions| {
            let mut bytes = &actions.bytes[..];
            for action in actions.list.drain(..) {
                match action {
                    Action::Adopt(new_connection, gauge) => {
                        let session = new_connection.session;
                        adopted += 1;
                        if let Err(error) = reactor.adopt(*new_connection) {
                            tracing::debug!("closing client {}: {error}", session.number());
                            inbound.pending.disconnects.push(Disconnect::Final(session));
                        }
                        reactor.attach(session, gauge);
                    }
                    Action::ReturnBatch(batch, status) => {
                        grown = grown.wrapping_add(growth(&batch));
                        reactor.return_batch(batch, status);
                    }
                    Action::Deliver(session, len, status) => {
                        reactor.deliver(session, &bytes[..len], status);
                        bytes = &bytes[len..];
                    }
                    Action::SetDebugged(session, is_debugged) => {
                        reactor.set_debugged(session, is_debugged)
                    }
                    Action::Finish => is_finishing = true,
                }
            }
            actions.bytes.clear();
            actions.bytes.shrink_to(KEPT_BYTES);
        });
        if is_finishing {
            return reactor.finish();
        }

        reactor.set_limits(stats.limits.load());
        reactor.collect(&mut inbound.pending);
        reactor.flush(&mut inbound.pending.disconnects);
        stats.traffic.store(reactor.traffic());
        stats
            .closed
            .store(adopted - reactor.len(), Ordering::Relaxed);
        stats.buffer_bytes.store(
            reactor.buffer_bytes().wrapping_sub(grown),
            Ordering::Relaxed,
        );
        stats
            .referenced_bytes
            .store(reactor.referenced_bytes(), Ordering::Relaxed);
        inbound.send();
    }
}
