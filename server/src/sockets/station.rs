//! The life of a connection, from its first byte to its closing, on whichever thread has its socket.

use std::io;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use mortise_engine::{ConnectionInfo, FrontInfo, SessionId, SessionState, ThreadInfo};
use mortise_persistence::resp::{Protocol, ReplyWriter};

use super::connections::{Connection, Connections, Gauge};
use super::{Arrivals, Departure, Limits, Loan, Newcomer, Sockets, Standing};
use crate::backend::{Backend, Event, Token};

/// How long replies that are already made get to leave at shutdown.
const FAREWELL: Duration = Duration::from_millis(200);

/// What a station has done since it started.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    reads: u64,
    writes: u64,
    bytes_in: u64,
    bytes_out: u64,
    input_overflows: u64,
    output_overflows: u64,
}

impl Traffic {
    /// Adds a thread that has so many clients to `front`.
    pub(super) fn report(self, clients: usize, front: &mut FrontInfo) {
        let mut thread = ThreadInfo::default();
        (thread.clients, thread.reads, thread.writes) = (clients, self.reads, self.writes);
        front.threads.push(thread);
        front.bytes_in += self.bytes_in;
        front.bytes_out += self.bytes_out;
        front.input_overflows += self.input_overflows;
        front.output_overflows += self.output_overflows;
    }
}

pub(super) struct Station {
    backend: Box<dyn Backend>,
    connections: Connections,
    /// Which I/O thread it is on, unless it is on the engine's.
    worker: Option<usize>,
    limits: Limits,
    traffic: Traffic,
    /// Whether the next wait has sends to start.
    has_sends: bool,
    /// The sockets that the next wait closes. By then they are off the count, so their clients can connect again.
    closing: Vec<Token>,
    /// No connection has a deadline before this.
    alarm: Option<Instant>,
    /// Kept between rounds for its capacity.
    tokens: Vec<Token>,
}

impl Station {
    pub(super) fn new(backend: Box<dyn Backend>, worker: Option<usize>, limits: Limits) -> Self {
        let (connections, traffic, has_sends, closing, tokens) = Default::default();
        Self { backend, connections, worker, limits, traffic, has_sends, closing, alarm: None, tokens }
    }

    pub(super) fn traffic(&self) -> Traffic {
        self.traffic
    }

    /// Whether the next wait will not sleep.
    pub(super) fn has_work(&self) -> bool {
        self.has_sends || !self.connections.listed().is_empty()
    }

    /// Has a connection keep `gauge` up to date.
    pub(super) fn attach(&mut self, session: SessionId, gauge: Arc<Gauge>) {
        if let Some((token, _)) = self.connections.find(session) {
            self.connections.get_mut(token).gauge = Some(gauge);
        }
    }

    fn lend(&mut self, token: Token) -> Option<Loan> {
        let connection = self.connections.get_mut(token);
        let (session, (mut buffers, size)) = (connection.session, connection.lend(self.limits.max_bulk_len)?);
        // Earlier output stays on an I/O thread, which goes on sending, and may get deliveries, during the loan.
        if self.worker.is_some() && !buffers.output.is_empty() {
            std::mem::swap(&mut buffers.output, &mut self.connections.buffers(token).output);
        }
        Some(Loan { session, buffers, worker: self.worker, token, size })
    }
}

/// Ends a connection whose output has piled up, or whose input has come to an end or a fault.
fn review(connection: &mut Connection, traffic: &mut Traffic) {
    if connection.state != SessionState::Dropped && connection.is_over() {
        tracing::warn!("closing {}: its output is over client-output-buffer-limit", connection.info.peer);
        connection.state = SessionState::Dropped;
        traffic.output_overflows += 1;
    } else if connection.state == SessionState::Ready && !connection.awaits_engine() {
        if let Some(buffers) = &mut connection.buffers
            && let Some(fault) = buffers.fault()
        {
            ReplyWriter::new(&mut buffers.output, Protocol::Resp2).error(format!("ERR {fault}"));
            connection.state = SessionState::Closing;
        } else if connection.has_ended
            && !connection.buffers.as_ref().is_some_and(|buffers| buffers.has_commands())
        {
            connection.state = SessionState::Closing;
        }
    }
}

impl Sockets for Station {
    fn backend(&self) -> &'static str {
        self.backend.name()
    }

    fn watch(&mut self, fd: RawFd) -> io::Result<()> {
        self.backend.watch(fd)
    }

    fn adopt(&mut self, Newcomer { socket, session, info, tls, standing }: Newcomer) -> io::Result<()> {
        let token = self.backend.adopt(socket)?;
        self.connections.insert(token, Connection::new(session, info, tls, standing));
        Ok(())
    }

    fn wait(&mut self, timeout: Duration, stirred: &mut dyn FnMut(RawFd)) -> io::Result<()> {
        let until_alarm = self.alarm.map_or(timeout, |time| time.saturating_duration_since(Instant::now()));
        if self.alarm.take_if(|time| *time <= Instant::now()).is_some() {
            self.connections.attend_slow();
        }
        let timeout = if self.has_work() { Duration::ZERO } else { timeout.min(until_alarm) };
        self.has_sends = false;
        self.closing.drain(..).for_each(|token| self.backend.close(token));
        let (connections, traffic) = (&mut self.connections, &mut self.traffic);
        let now = std::cell::LazyCell::new(|| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        self.backend.wait(timeout, &mut |event| match event {
            Event::Stirred(fd) => stirred(fd),
            Event::Received(token, bytes) => {
                traffic.reads += 1;
                traffic.bytes_in += bytes.len() as u64;
                let connection = connections.attend(token);
                connection.info.load.bytes_in += bytes.len() as u64;
                connection.info.load.last_traffic = *now;
                if connection.is_open() {
                    connections.buffers(token);
                    connections.get_mut(token).receive(bytes);
                }
            }
            Event::Sending(token) => connections.attend(token).info.load.last_traffic = *now,
            Event::Ended(token) => connections.attend(token).has_ended = true,
            Event::Sent(token, buffer) => {
                traffic.writes += 1;
                traffic.bytes_out += buffer.len() as u64;
                let load = &mut connections.get_mut(token).info.load;
                (load.bytes_out, load.last_traffic) = (load.bytes_out + buffer.len() as u64, *now);
                connections.recycle(token, buffer);
            }
            Event::Failed(token, error) => {
                let connection = connections.attend(token);
                tracing::debug!("closing {}: {error}", connection.info.peer);
                connection.state = SessionState::Dropped;
            }
        })
    }

    fn collect(&mut self, arrivals: &mut Arrivals) {
        for place in 0..self.connections.listed().len() {
            let token = self.connections.listed()[place];
            let connection = self.connections.get_mut(token);
            if connection.is_flooding(self.limits) {
                tracing::warn!(
                    "closing {}: its input is over client-query-buffer-limit",
                    connection.info.peer
                );
                connection.state = SessionState::Dropped;
                self.traffic.input_overflows += 1;
            }
            match connection.departure() {
                Some(departure) => arrivals.departures.push(departure),
                None => arrivals.loans.extend(self.lend(token)),
            }
        }
    }

    fn give_back(&mut self, loan: Loan, standing: Standing) {
        self.connections.restore(loan.token, loan.buffers, loan.size);
        let connection = self.connections.attend(loan.token);
        if connection.is_open() {
            connection.follow(standing);
        }
    }

    fn deliver(&mut self, session: SessionId, bytes: &[u8], standing: Standing) {
        let Some((token, _)) = self.connections.find(session) else { return };
        self.connections.buffers(token).output.extend_from_slice(bytes);
        let connection = self.connections.attend(token);
        if connection.is_open() || standing.state == SessionState::Dropped {
            connection.follow(standing);
        }
    }

    fn set_debugged(&mut self, session: SessionId, is_debugged: bool) {
        if let Some((token, _)) = self.connections.find(session) {
            self.connections.attend(token).is_debugged = is_debugged;
        }
    }

    fn follow(&mut self, limits: Limits) {
        self.limits = limits;
    }

    fn flush(&mut self, departures: &mut Vec<Departure>) {
        self.connections.spares.limit(self.limits.most_spare_bytes);
        self.connections.take_listed(&mut self.tokens);
        for token in self.tokens.drain(..) {
            let connection = self.connections.get_mut(token);
            review(connection, &mut self.traffic);
            if connection.state != SessionState::Dropped
                && let Some(output) = self.connections.take_output(token)
            {
                self.backend.send(token, output);
                self.has_sends = true;
            }
            self.connections.recount(token);
            let connection = self.connections.get_mut(token);
            connection.gauge.iter().for_each(|gauge| gauge.store(connection.load()));
            self.alarm = self.alarm.into_iter().chain(connection.deadline()).min();
            self.backend.pause(token, connection.is_ahead());
            departures.extend(connection.departure());
            match connection.state {
                SessionState::Ready if connection.can_run() => _ = self.connections.attend(token),
                SessionState::Closing if connection.in_flight > 0 => {}
                _ if connection.is_open() || connection.has_loans() => {}
                _ => {
                    self.connections.remove(token);
                    self.closing.push(token);
                }
            }
        }
    }

    fn finish(&mut self) -> io::Result<()> {
        let started = Instant::now();
        self.flush(&mut Vec::new());
        while started.elapsed() < FAREWELL
            && self.connections.iter().any(|connection| connection.in_flight > 0)
        {
            self.wait(FAREWELL / 10, &mut |_| {})?;
            self.flush(&mut Vec::new());
        }
        Ok(())
    }

    fn len(&self) -> usize {
        self.connections.len()
    }

    fn buffer_bytes(&self) -> usize {
        self.connections.buffer_bytes()
    }

    fn referenced_bytes(&self) -> usize {
        self.connections.referenced_bytes
    }

    fn describe(&self, session: SessionId) -> Option<ConnectionInfo> {
        let (_, connection) = self.connections.find(session)?;
        let mut info = connection.info.clone();
        info.load = connection.load();
        Some(info)
    }

    fn report(&self, front: &mut FrontInfo) {
        self.traffic.report(self.len(), front);
    }
}
