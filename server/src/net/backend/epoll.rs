//! The back end that works everywhere: edge-triggered epoll, and a system call for each read and write.

use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll};
use slab::Slab;
use socket2::Socket;

use super::{Backend, Chunk, Event, Outgoing, Token};

/// The token of a watched descriptor is counted down from here.
const WATCHED: usize = usize::MAX;
const READ_SIZE: usize = 64 << 10;

struct Peer {
    socket: Socket,
    outgoing: Option<Outgoing>,
    /// Whether it is in the list of sockets to read.
    is_readable: bool,
    /// Whether a short read may leave something that no further edge will announce: the end of the stream, or what
    /// follows urgent data.
    must_drain: bool,
    is_paused: bool,
}

pub(super) struct Epoll {
    poll: Poll,
    events: Events,
    peers: Slab<Peer>,
    /// Each gets one read a round, so that a flood on one starves no other.
    readable: Vec<Token>,
    writable: Vec<Token>,
    buffer: Box<[u8]>,
}

impl Epoll {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            poll: Poll::new()?,
            events: Events::with_capacity(1024),
            peers: Slab::new(),
            readable: Vec::new(),
            writable: Vec::new(),
            buffer: vec![0; READ_SIZE].into(),
        })
    }

    /// Returns whether it reported anything.
    fn write(&mut self, report: &mut dyn FnMut(Event<'_>)) -> bool {
        let mut has_reported = false;
        for token in self.writable.drain(..) {
            let Some(peer) = self.peers.get_mut(token) else {
                continue;
            };
            while let Some(mut outgoing) = peer.outgoing.take() {
                match peer
                    .socket
                    .send_with_flags(outgoing.rest(), libc::MSG_NOSIGNAL)
                {
                    Ok(len) if len == outgoing.rest().len() => {
                        report(Event::Sent(token, outgoing.buffer))
                    }
                    Ok(len) => {
                        report(Event::Sending(token));
                        outgoing.sent += len;
                        peer.outgoing = Some(outgoing);
                        continue;
                    }
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {
                        peer.outgoing = Some(outgoing);
                        break;
                    }
                    Err(error) => report(Event::Failed(token, error)),
                }
                has_reported = true;
            }
        }
        has_reported
    }

    fn read(&mut self, report: &mut dyn FnMut(Event<'_>)) {
        self.readable.retain(|&token| {
            let peer = &mut self.peers[token];
            if peer.is_paused {
                return true;
            }
            peer.is_readable = false;
            match peer.socket.read(&mut self.buffer) {
                Ok(0) => report(Event::Ended(token)),
                Ok(len) => {
                    report(Event::Received(token, &self.buffer[..len]));
                    peer.is_readable = len == READ_SIZE || peer.must_drain;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => report(Event::Failed(token, error)),
            }
            peer.is_readable
        });
    }
}

impl Backend for Epoll {
    fn name(&self) -> &'static str {
        "epoll"
    }

    fn watch(&mut self, fd: RawFd) -> io::Result<()> {
        self.poll.registry().register(
            &mut SourceFd(&fd),
            mio::Token(WATCHED - fd as usize),
            Interest::READABLE,
        )
    }

    fn adopt(&mut self, socket: Socket) -> io::Result<Token> {
        socket.set_nonblocking(true)?;
        let (token, interest) = (
            mio::Token(self.peers.vacant_key()),
            Interest::READABLE | Interest::WRITABLE | Interest::PRIORITY,
        );
        self.poll
            .registry()
            .register(&mut SourceFd(&socket.as_raw_fd()), token, interest)?;
        Ok(self.peers.insert(Peer {
            socket,
            outgoing: None,
            is_readable: false,
            must_drain: false,
            is_paused: false,
        }))
    }

    fn pause(&mut self, token: Token, is_paused: bool) {
        self.peers[token].is_paused = is_paused;
    }

    fn send(&mut self, token: Token, buffer: Chunk) {
        self.peers[token].outgoing = Some(Outgoing { buffer, sent: 0 });
        self.writable.push(token);
    }

    fn close(&mut self, token: Token) {
        if self.peers.remove(token).is_readable {
            self.readable.retain(|&other| other != token);
        }
    }

    fn wait(&mut self, timeout: Duration, report: &mut dyn FnMut(Event<'_>)) -> io::Result<()> {
        let has_events = self.write(report)
            || self
                .readable
                .iter()
                .any(|&token| !self.peers[token].is_paused);
        match self.poll.poll(
            &mut self.events,
            Some(if has_events { Duration::ZERO } else { timeout }),
        ) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        for event in &self.events {
            let Some(peer) = self.peers.get_mut(event.token().0) else {
                report(Event::Readable((WATCHED - event.token().0) as RawFd));
                continue;
            };
            peer.must_drain |= event.is_read_closed() || event.is_error() || event.is_priority();
            if (event.is_readable() || peer.must_drain)
                && !std::mem::replace(&mut peer.is_readable, true)
            {
                self.readable.push(event.token().0);
            }
            if peer.outgoing.is_some() {
                self.writable.push(event.token().0);
            }
        }
        self.write(report);
        self.read(report);
        Ok(())
    }
}
