//! An I/O thread: a station that hears of the engine through orders.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crossbeam::atomic::AtomicCell;
use mortise_engine::SessionId;

use super::conveyor::{Batch, Receiver, Sender};
use crate::bell::Bell;
use crate::sockets::connections::Gauge;
use crate::sockets::station::{Station, Traffic};
use crate::sockets::{Arrivals, Departure, Limits, Loan, Newcomer, Sockets, Standing};

/// It has no upkeep, so it sleeps until its station or the engine wakes it.
const SLEEP: Duration = Duration::from_secs(24 * 60 * 60);

/// What a batch keeps of its room for deliveries.
const KEPT_BYTES: usize = 64 << 10;

/// A call of [`Sockets`], on its way to the station.
pub(super) enum Order {
    Adopt(Box<Newcomer>, Arc<Gauge>),
    GiveBack(Loan, Standing),
    /// With so many of the batch's bytes.
    Deliver(SessionId, usize, Standing),
    SetDebugged(SessionId, bool),
    Finish,
}

#[derive(Default)]
pub(super) struct Orders {
    pub(super) list: Vec<Order>,
    /// The bytes of all the deliveries.
    pub(super) bytes: Vec<u8>,
}

impl Batch for Orders {
    fn is_empty(&self) -> bool {
        self.list.is_empty()
    }
}

impl Batch for Arrivals {
    fn is_empty(&self) -> bool {
        self.loans.is_empty() && self.departures.is_empty()
    }
}

/// What a worker and the engine's thread tell each other without a batch, since only the latest value matters.
pub(super) struct Board {
    pub(super) limits: AtomicCell<Limits>,
    pub(super) traffic: AtomicCell<Traffic>,
    /// How many of its connections have closed.
    pub(super) closed: AtomicUsize,
    /// The memory in its buffers, less the [`growth`] of all its loans that have come back.
    pub(super) buffer_bytes: AtomicUsize,
    pub(super) referenced_bytes: AtomicUsize,
}

/// By how much a loan's memory has changed, as a number that wraps.
///
/// The engine's thread adds these up itself. So the input of a large write stops counting as soon as it is freed,
/// even if the worker has yet to hear.
pub(super) fn growth(loan: &Loan) -> usize {
    loan.buffers.heap_bytes().wrapping_sub(loan.size.heap_bytes)
}

pub(super) struct Ends {
    pub(super) bell: Arc<Bell>,
    pub(super) board: Arc<Board>,
    pub(super) orders: Receiver<Orders>,
    pub(super) arrivals: Sender<Arrivals>,
}

pub(super) fn run(mut station: Station, ends: Ends) -> io::Result<()> {
    let Ends { bell, board, orders, mut arrivals } = ends;
    let (mut adopted, mut grown, mut is_finishing) = (0, 0_usize, false);
    loop {
        let has_mail = || orders.has_batches() || arrivals.can_post();
        let sleep =
            (!station.has_work()).then(|| bell.sleep_unless(has_mail, || station.wait(SLEEP, &mut |_| {})));
        sleep.flatten().unwrap_or_else(|| station.wait(Duration::ZERO, &mut |_| {}))?;

        orders.receive(|orders| {
            let mut bytes = &orders.bytes[..];
            for order in orders.list.drain(..) {
                match order {
                    Order::Adopt(newcomer, gauge) => {
                        let session = newcomer.session;
                        adopted += 1;
                        if let Err(error) = station.adopt(*newcomer) {
                            tracing::debug!("closing client {}: {error}", session.number());
                            arrivals.draft.departures.push(Departure::Final(session));
                        }
                        station.attach(session, gauge);
                    }
                    Order::GiveBack(loan, standing) => {
                        grown = grown.wrapping_add(growth(&loan));
                        station.give_back(loan, standing);
                    }
                    Order::Deliver(session, len, standing) => {
                        station.deliver(session, &bytes[..len], standing);
                        bytes = &bytes[len..];
                    }
                    Order::SetDebugged(session, is_debugged) => station.set_debugged(session, is_debugged),
                    Order::Finish => is_finishing = true,
                }
            }
            orders.bytes.clear();
            orders.bytes.shrink_to(KEPT_BYTES);
        });
        if is_finishing {
            return station.finish();
        }

        station.follow(board.limits.load());
        station.collect(&mut arrivals.draft);
        station.flush(&mut arrivals.draft.departures);
        board.traffic.store(station.traffic());
        board.closed.store(adopted - station.len(), Ordering::Relaxed);
        board.buffer_bytes.store(station.buffer_bytes().wrapping_sub(grown), Ordering::Relaxed);
        board.referenced_bytes.store(station.referenced_bytes(), Ordering::Relaxed);
        arrivals.post();
    }
}
