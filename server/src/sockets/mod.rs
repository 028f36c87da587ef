//! The clients' sockets, as the engine's thread sees them.
//!
//! A [`Station`] has a back end and the connections on it. It receives, parses and sends, and knows nothing of the
//! engine: it lends out the buffers of the connections that have commands, and gets them back with replies in them.
//!
//! ```text
//! io-threads 1      Server --calls--> Station
//!
//! io-threads N      Server --calls--> Threads ==orders==>   Worker --calls--> Station
//!                                             <==arrivals==
//! ```

mod buffers;
mod connections;
mod large_output;
mod station;
mod threads;

use std::io;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::Duration;

use buffers::{Buffers, Spares};
use mortise_engine::{
    Config, ConnectionInfo, FrontInfo, OutputLimit, Reception, SessionId, SessionState, Turn,
};
use socket2::Socket;
use station::Station;
use threads::Threads;

use crate::backend::{self, Token};
use crate::bell::Bell;
use crate::tls::Tls;

/// A round is a [`wait`](Self::wait), a [`collect`](Self::collect), the engine's answers, and a [`flush`](Self::flush).
pub(crate) trait Sockets {
    /// The name of the back end.
    fn backend(&self) -> &'static str;

    /// Has [`wait`](Self::wait) report each time that `fd` becomes readable. It must outlive the sockets.
    fn watch(&mut self, fd: RawFd) -> io::Result<()>;

    /// Takes a new connection.
    fn adopt(&mut self, newcomer: Newcomer) -> io::Result<()>;

    /// Waits up to `timeout`, unless there is something to do.
    fn wait(&mut self, timeout: Duration, stirred: &mut dyn FnMut(RawFd)) -> io::Result<()>;

    /// Adds what there is for the engine.
    fn collect(&mut self, arrivals: &mut Arrivals);

    /// Ends a loan, after its turn.
    fn give_back(&mut self, loan: Loan, standing: Standing);

    /// Adds output, which goes ahead of any that a loan has yet to bring back.
    fn deliver(&mut self, session: SessionId, bytes: &[u8], standing: Standing);

    /// While a connection's script is being debugged, the debugger's orders come as further loans.
    fn set_debugged(&mut self, session: SessionId, is_debugged: bool);

    /// Follows the directives.
    fn follow(&mut self, limits: Limits);

    /// Starts sending what there is to send, and closes the connections that are over.
    fn flush(&mut self, departures: &mut Vec<Departure>);

    /// Gives the replies that are already made a moment to leave. No round may follow.
    fn finish(&mut self) -> io::Result<()>;

    /// The number of connections.
    fn len(&self) -> usize;

    /// The memory in all buffers, lent and spare ones included.
    fn buffer_bytes(&self) -> usize;

    /// The bytes of stored values that unsent replies refer to, once for each reply.
    fn referenced_bytes(&self) -> usize;

    fn describe(&self, session: SessionId) -> Option<ConnectionInfo>;

    /// Adds the traffic and the threads to `front`.
    fn report(&self, front: &mut FrontInfo);
}

/// `bell` wakes the thread that calls this.
pub(crate) fn open(config: &Config, bell: &Arc<Bell>) -> io::Result<Box<dyn Sockets>> {
    Ok(match config.io_threads() {
        1 => Box::new(Station::new(backend::open(config.io_backend())?, None, Limits::of(config))),
        _ => Box::new(Threads::start(config, bell)?),
    })
}

/// A connection that has just been given a session.
pub(crate) struct Newcomer {
    pub(crate) socket: Socket,
    pub(crate) session: SessionId,
    pub(crate) info: ConnectionInfo,
    pub(crate) tls: Option<Box<Tls>>,
    pub(crate) standing: Standing,
}

/// What the sockets have for the engine.
#[derive(Default)]
pub(crate) struct Arrivals {
    pub(crate) loans: Vec<Loan>,
    pub(crate) departures: Vec<Departure>,
}

/// A connection's buffers, with parsed commands in them. The connection stays until they are back.
pub(crate) struct Loan {
    pub(crate) session: SessionId,
    pub(crate) buffers: Box<Buffers>,
    /// The I/O thread that it came from, if any, and its connection there.
    worker: Option<usize>,
    token: Token,
    /// Its size when it was lent.
    size: LoanSize,
}

#[derive(Clone, Copy, Default)]
struct LoanSize {
    unread: usize,
    input_room: usize,
    heap_bytes: usize,
}

impl Loan {
    pub(crate) fn turn(&mut self) -> Turn<'_> {
        self.buffers.turn(self.session)
    }
}

/// A client has left. This may be said more than once.
pub(crate) enum Departure {
    /// Its session is to be closed.
    Final(SessionId),
    /// It has stopped sending while its command waits. The reply may be on its way by now, and must not be lost, so
    /// the engine decides whether it closes.
    WhileParked(SessionId),
}

/// What the engine says of a session, with each piece of its output.
#[derive(Clone, Copy)]
pub(crate) struct Standing {
    pub(crate) state: SessionState,
    pub(crate) output_limit: OutputLimit,
    pub(crate) is_stranger: bool,
}

impl Standing {
    pub(crate) fn of(engine: &Reception<'_>, session: SessionId, state: SessionState) -> Self {
        Self { state, output_limit: engine.output_limit(session), is_stranger: engine.is_stranger(session) }
    }
}

/// The live directives that the sockets follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Limits {
    max_bulk_len: usize,
    most_unread: usize,
    most_spare_bytes: usize,
}

impl Limits {
    pub(crate) fn of(config: &Config) -> Self {
        Self {
            max_bulk_len: config.proto_max_bulk_len(),
            most_unread: config.client_query_buffer_limit(),
            most_spare_bytes: Spares::allowance(config),
        }
    }
}
