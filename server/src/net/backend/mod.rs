//! Moves bytes between sockets and buffers, by io_uring or by epoll.

mod epoll;
mod uring;

use std::io;
use std::ops::{Deref, Range};
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::Duration;

use mortise_engine::IoBackend;
use socket2::Socket;

/// Names a socket, from its adoption until it is closed. The numbers stay small.
pub(crate) type Token = usize;

/// Bytes to send. They do not move when the chunk does.
pub(crate) enum Chunk {
    Owned(Vec<u8>),
    /// A range of a stored value.
    Shared(Arc<Box<[u8]>>, Range<usize>),
}

impl Deref for Chunk {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Shared(bytes, range) => &bytes[range.clone()],
        }
    }
}

pub(crate) enum Event<'a> {
    /// A watched descriptor has become readable.
    Readable(RawFd),
    Received(Token, &'a [u8]),
    /// The peer will send no more.
    Ended(Token),
    /// A part of the buffer has been sent.
    Sending(Token),
    /// The whole buffer has been sent, and is returned for reuse.
    Sent(Token, Chunk),
    Failed(Token, io::Error),
}

pub(crate) trait Backend {
    fn name(&self) -> &'static str;

    /// Reports each time that `fd` becomes readable. It must stay open for as long as the back end lives.
    fn watch(&mut self, fd: RawFd) -> io::Result<()>;

    /// Starts receiving from a socket.
    fn adopt(&mut self, socket: Socket) -> io::Result<Token>;

    /// Pauses or resumes receiving from a socket. A pause may not take effect at once.
    fn pause(&mut self, token: Token, is_paused: bool);

    /// Starts sending a buffer that is not empty. The one before it must have been sent.
    fn send(&mut self, token: Token, buffer: Chunk);

    /// Closes a socket, whatever is still to be sent. No more of its events are reported.
    fn close(&mut self, token: Token);

    /// Reports what has happened, after waiting up to `timeout` if nothing has.
    fn wait(&mut self, timeout: Duration, report: &mut dyn FnMut(Event<'_>)) -> io::Result<()>;
}

pub(crate) fn open(choice: IoBackend) -> io::Result<Box<dyn Backend>> {
    if choice != IoBackend::Epoll {
        match uring::Uring::new() {
            Ok(uring) => return Ok(Box::new(uring)),
            Err(error) if choice == IoBackend::Auto => {
                tracing::info!("io_uring is not available: {error}")
            }
            Err(error) => {
                return Err(io::Error::new(
                    error.kind(),
                    format!("io_uring is not available: {error}"),
                ));
            }
        }
    }
    Ok(Box::new(epoll::Epoll::new()?))
}

/// A buffer on its way out.
struct Outgoing {
    buffer: Chunk,
    sent: usize,
}

impl Outgoing {
    fn rest(&self) -> &[u8] {
        &self.buffer[self.sent..]
    }
}
