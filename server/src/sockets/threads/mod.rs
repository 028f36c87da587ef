//! Sockets that other threads have. The engine's thread only exchanges batches with them.
//!
//! A round sends each worker at most one batch, in which orders keep their sequence. A connection stays with the
//! worker that had the fewest when it came.

mod conveyor;
mod worker;

use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use conveyor::{Receiver, Sender};
use mortise_engine::{Config, ConnectionInfo, FrontInfo, IoBackend, SessionId, SessionState};
use worker::{Board, Ends, Order, Orders};

use super::connections::Gauge;
use super::station::{Station, Traffic};
use super::{Arrivals, Departure, Limits, Loan, Newcomer, Sockets, Standing};
use crate::backend::{self, Backend, Event};
use crate::bell::Bell;

/// While batches keep coming, the engine's thread looks at its descriptors only so often.
const POLL_PERIOD: Duration = Duration::from_millis(1);

/// The engine's end of an I/O thread.
struct Worker {
    thread: JoinHandle<io::Result<()>>,
    backend: &'static str,
    bell: Arc<Bell>,
    board: Arc<Board>,
    orders: Sender<Orders>,
    arrivals: Receiver<Arrivals>,
    /// How many connections it has been given.
    adopted: usize,
    /// The [growth](worker::growth) of all the loans that it has been given back.
    grown: usize,
}

impl Worker {
    fn start(index: usize, config: &Config, engine: &Arc<Bell>) -> io::Result<Self> {
        let (bell, choice, limits) = (Arc::new(Bell::new()?), config.io_backend(), Limits::of(config));
        let (traffic, closed, buffer_bytes, referenced_bytes) = Default::default();
        let board =
            Arc::new(Board { limits: limits.into(), traffic, closed, buffer_bytes, referenced_bytes });
        let ((orders, its_orders), (its_arrivals, arrivals)) =
            (conveyor::between(engine, &bell), conveyor::between(&bell, engine));
        let ends = Ends {
            bell: Arc::clone(&bell),
            board: Arc::clone(&board),
            orders: its_orders,
            arrivals: its_arrivals,
        };
        let (announce, started) = crossbeam::channel::bounded(1);
        let thread = thread::Builder::new().name(format!("io-{}", index + 1)).spawn(move || {
            // A ring belongs to the thread that has made it.
            let mut station = Station::new(backend::open(choice)?, Some(index), limits);
            station.watch(ends.bell.as_fd().as_raw_fd())?;
            _ = announce.send(station.backend());
            worker::run(station, ends)
                .inspect_err(|error| tracing::warn!("cannot wait for the sockets: {error}"))
        })?;
        match started.recv() {
            Ok(backend) => Ok(Self { thread, backend, bell, board, orders, arrivals, adopted: 0, grown: 0 }),
            Err(_) => Err(join(thread).expect_err("it has ended before its loop")),
        }
    }

    fn order(&mut self, order: Order) {
        self.orders.draft.list.push(order);
    }

    fn len(&self) -> usize {
        self.adopted - self.board.closed.load(Ordering::Relaxed)
    }
}

fn join(thread: JoinHandle<io::Result<()>>) -> io::Result<()> {
    thread.join().unwrap_or_else(|_| Err(io::Error::other("an I/O thread has panicked")))
}

/// What the engine's thread knows of a connection.
struct Seat {
    session: SessionId,
    worker: usize,
    info: Box<ConnectionInfo>,
    gauge: Arc<Gauge>,
}

pub(super) struct Threads {
    /// It waits for the bell and the other watched descriptors, and has no sockets.
    poll: Box<dyn Backend>,
    last_poll: Instant,
    bell: Arc<Bell>,
    workers: Vec<Worker>,
    /// By the index of the session.
    seats: Vec<Option<Seat>>,
    limits: Limits,
    /// The sessions that the engine has dropped in this round. They close with it, as they do without threads.
    ended: Vec<SessionId>,
}

impl Threads {
    pub(super) fn start(config: &Config, bell: &Arc<Bell>) -> io::Result<Self> {
        let (poll, last_poll) = (backend::open(IoBackend::Epoll)?, Instant::now());
        let (bell, limits) = (Arc::clone(bell), Limits::of(config));
        let (workers, seats, ended) = Default::default();
        let mut threads = Self { poll, last_poll, bell, workers, seats, limits, ended };
        for index in 0..config.io_threads() - 1 {
            threads.workers.push(Worker::start(index, config, &threads.bell)?);
        }
        Ok(threads)
    }

    fn seat(&self, session: SessionId) -> Option<&Seat> {
        self.seats.get(session.index())?.as_ref().filter(|seat| seat.session == session)
    }

    fn worker_of(&mut self, session: SessionId) -> Option<&mut Worker> {
        self.seat(session).map(|seat| seat.worker).map(|index| &mut self.workers[index])
    }
}

impl Sockets for Threads {
    fn backend(&self) -> &'static str {
        self.workers[0].backend
    }

    fn watch(&mut self, fd: RawFd) -> io::Result<()> {
        self.poll.watch(fd)
    }

    fn adopt(&mut self, newcomer: Newcomer) -> io::Result<()> {
        let worker = (0..self.workers.len()).min_by_key(|&index| self.workers[index].len()).unwrap_or(0);
        let (session, mut info, gauge) = (newcomer.session, Box::new(newcomer.info.clone()), Arc::default());
        info.thread = worker + 1;
        self.workers[worker].order(Order::Adopt(newcomer.into(), Arc::clone(&gauge)));
        self.workers[worker].adopted += 1;
        self.seats.resize_with(self.seats.len().max(session.index() + 1), || None);
        self.seats[session.index()] = Some(Seat { session, worker, info, gauge });
        Ok(())
    }

    fn wait(&mut self, timeout: Duration, stirred: &mut dyn FnMut(RawFd)) -> io::Result<()> {
        let mut poll = |timeout| {
            let outcome = self.poll.wait(timeout, &mut |event| {
                if let Event::Stirred(fd) = event {
                    stirred(fd);
                }
            });
            outcome.map(|()| Instant::now())
        };
        let has_mail =
            || self.workers.iter().any(|worker| worker.arrivals.has_batches() || worker.orders.can_post());
        let sleep =
            (!timeout.is_zero() && !has_mail()).then(|| self.bell.sleep_unless(has_mail, || poll(timeout)));
        self.last_poll = match sleep.flatten() {
            Some(woken) => woken?,
            None if self.last_poll.elapsed() < POLL_PERIOD => return Ok(()),
            None => poll(Duration::ZERO)?,
        };
        if self.workers.iter().any(|worker| worker.thread.is_finished()) {
            return Err(io::Error::other("an I/O thread has failed"));
        }
        Ok(())
    }

    fn collect(&mut self, arrivals: &mut Arrivals) {
        for worker in &self.workers {
            worker.arrivals.receive(|batch| {
                arrivals.loans.append(&mut batch.loans);
                arrivals.departures.append(&mut batch.departures);
            });
        }
    }

    fn give_back(&mut self, loan: Loan, standing: Standing) {
        self.ended.extend((standing.state == SessionState::Dropped).then_some(loan.session));
        let worker = &mut self.workers[loan.worker.expect("it has come from a worker")];
        worker.grown = worker.grown.wrapping_add(worker::growth(&loan));
        worker.order(Order::GiveBack(loan, standing));
    }

    fn deliver(&mut self, session: SessionId, bytes: &[u8], standing: Standing) {
        self.ended.extend((standing.state == SessionState::Dropped).then_some(session));
        if let Some(worker) = self.worker_of(session) {
            worker.orders.draft.bytes.extend_from_slice(bytes);
            worker.order(Order::Deliver(session, bytes.len(), standing));
        }
    }

    fn set_debugged(&mut self, session: SessionId, is_debugged: bool) {
        if let Some(worker) = self.worker_of(session) {
            worker.order(Order::SetDebugged(session, is_debugged));
        }
    }

    /// Every worker has the new limits before any has the reply to the `CONFIG SET`.
    fn follow(&mut self, limits: Limits) {
        if std::mem::replace(&mut self.limits, limits) != limits {
            for worker in &self.workers {
                worker.board.limits.store(limits);
                worker.bell.ring();
            }
        }
    }

    fn flush(&mut self, departures: &mut Vec<Departure>) {
        departures.extend(self.ended.drain(..).map(Departure::Final));
        self.workers.iter_mut().for_each(|worker| worker.orders.post());
    }

    fn finish(&mut self) -> io::Result<()> {
        for worker in &mut self.workers {
            worker.order(Order::Finish);
            worker.orders.post_last();
        }
        self.workers.drain(..).map(|worker| join(worker.thread)).fold(Ok(()), Result::and)
    }

    fn len(&self) -> usize {
        self.workers.iter().map(Worker::len).sum()
    }

    fn buffer_bytes(&self) -> usize {
        let of_worker =
            |worker: &Worker| worker.board.buffer_bytes.load(Ordering::Relaxed).wrapping_add(worker.grown);
        self.workers.iter().map(of_worker).sum()
    }

    fn referenced_bytes(&self) -> usize {
        self.workers.iter().map(|worker| worker.board.referenced_bytes.load(Ordering::Relaxed)).sum()
    }

    fn describe(&self, session: SessionId) -> Option<ConnectionInfo> {
        let seat = self.seat(session)?;
        let mut info = ConnectionInfo::clone(&seat.info);
        info.load = seat.gauge.load();
        Some(info)
    }

    fn report(&self, front: &mut FrontInfo) {
        Traffic::default().report(0, front);
        self.workers.iter().for_each(|worker| worker.board.traffic.load().report(worker.len(), front));
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        _ = self.finish();
    }
}
