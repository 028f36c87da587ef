//! The io_uring back end: one system call submits all of a round's sends and collects all its receives.
//!
//! Each socket has one multishot receive, which draws on a shared ring of buffers, so an idle socket holds
//! none. It needs Linux 6.1.
#![allow(unsafe_code)]

mod buffers;

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use buffers::Buffers;
use io_uring::types::{CancelBuilder, Fd, SubmitArgs, Timespec};
use io_uring::{IoUring, cqueue, opcode, squeue};
use slab::Slab;
use socket2::Socket;

use super::{Backend, Chunk, Event, Outgoing, Token};

const SUBMISSIONS: u32 = 512;
const COMPLETIONS: u32 = 4096;
/// While the kernel has no memory for a submission, it is retried at this interval, for 10 s. Then the server shuts down.
const RETRY_DELAY: Duration = Duration::from_millis(10);
const MAX_RETRIES: u32 = 1000;

/// An operation's kind is in the low bits of its user data, and its token or descriptor above them.
const KIND_BITS: u32 = 2;
const WATCH: u64 = 0;
const RECEIVE: u64 = 1;
const SEND: u64 = 2;
const CANCEL: u64 = 3;

/// A socket. It is kept until its operations have ended, since closing a descriptor does not cancel
/// them.
struct Peer {
    socket: Socket,
    /// What the kernel is sending from.
    outgoing: Option<Outgoing>,
    is_receiving: bool,
    is_paused: bool,
    is_closed: bool,
}

pub(super) struct Uring {
    ring: IoUring,
    buffers: Buffers,
    peers: Slab<Peer>,
    /// Operations that are still to be submitted.
    queued: Vec<squeue::Entry>,
    /// How many submissions in a row have found no memory.
    retries: u32,
}

impl Uring {
    pub(super) fn new() -> io::Result<Self> {
        let ring = IoUring::builder()
            .setup_cqsize(COMPLETIONS)
            .setup_submit_all()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .build(SUBMISSIONS)?;
        // SAFETY: `drop` cancels every operation before the buffers go.
        let buffers = unsafe { Buffers::register(&ring)? };
        Ok(Self {
            ring,
            buffers,
            peers: Slab::new(),
            queued: Vec::new(),
            retries: 0,
        })
    }

    /// Submits the queued operations, and waits for a completion or the timeout.
    fn enter(&mut self, timeout: Duration) -> io::Result<()> {
        let mut submissions = self.ring.submission();
        let count = self
            .queued
            .len()
            .min(submissions.capacity() - submissions.len());
        // SAFETY: an operation refers only to its peer's socket and buffer, which stay until it has ended.
        unsafe { submissions.push_multiple(&self.queued[..count]) }.map_err(io::Error::other)?;
        drop(submissions);
        self.queued.drain(..count);
        let timeout = Timespec::from(if self.queued.is_empty() {
            timeout
        } else {
            Duration::ZERO
        });
        let outcome = self
            .ring
            .submitter()
            .submit_with_args(1, &SubmitArgs::new().timespec(&timeout));
        let retries = std::mem::take(&mut self.retries);
        match outcome {
            // The operations stay in the queue, and the next round submits them.
            Err(error) if error.raw_os_error() == Some(libc::ENOMEM) && retries < MAX_RETRIES => {
                self.retries = retries + 1;
                std::thread::sleep(RETRY_DELAY);
                Ok(())
            }
            Err(error)
                if !matches!(
                    error.raw_os_error(),
                    Some(libc::ETIME | libc::EINTR | libc::EBUSY | libc::EAGAIN)
                ) =>
            {
                Err(error)
            }
            _ => Ok(()),
        }
    }
}

fn watch(fd: RawFd) -> squeue::Entry {
    opcode::PollAdd::new(Fd(fd), libc::POLLIN as u32)
        .multi(true)
        .build()
        .user_data((fd as u64) << KIND_BITS | WATCH)
}

impl Peer {
    fn receive(&mut self, token: Token) -> squeue::Entry {
        self.is_receiving = true;
        let receive = opcode::RecvMulti::new(Fd(self.socket.as_raw_fd()), buffers::GROUP);
        receive
            .build()
            .user_data((token as u64) << KIND_BITS | RECEIVE)
    }

    fn send(&mut self, token: Token, outgoing: Outgoing) -> squeue::Entry {
        let rest = self.outgoing.insert(outgoing).rest();
        let send = opcode::Send::new(
            Fd(self.socket.as_raw_fd()),
            rest.as_ptr(),
            rest.len().min(1 << 30) as u32,
        );
        send.flags(libc::MSG_NOSIGNAL)
            .build()
            .user_data((token as u64) << KIND_BITS | SEND)
    }

    fn is_finished(&self) -> bool {
        self.is_closed && !self.is_receiving && self.outgoing.is_none()
    }
}

impl Backend for Uring {
    fn name(&self) -> &'static str {
        "io_uring"
    }

    fn watch(&mut self, fd: RawFd) -> io::Result<()> {
        self.queued.push(watch(fd));
        Ok(())
    }

    fn adopt(&mut self, socket: Socket) -> io::Result<Token> {
        self.buffers.provide_for(self.peers.len());
        let token = self.peers.insert(Peer {
            socket,
            outgoing: None,
            is_receiving: false,
            is_paused: false,
            is_closed: false,
        });
        self.queued.push(self.peers[token].receive(token));
        Ok(token)
    }

    fn pause(&mut self, token: Token, is_paused: bool) {
        let peer = &mut self.peers[token];
        match (
            std::mem::replace(&mut peer.is_paused, is_paused),
            is_paused,
            peer.is_receiving,
        ) {
            (false, true, true) => {
                let cancel = opcode::AsyncCancel::new((token as u64) << KIND_BITS | RECEIVE);
                self.queued.push(cancel.build().user_data(CANCEL));
            }
            (true, false, false) => self.queued.push(peer.receive(token)),
            _ => {}
        }
    }

    fn send(&mut self, token: Token, buffer: Chunk) {
        let peer = &mut self.peers[token];
        assert!(
            peer.outgoing.is_none(),
            "the kernel is still reading the buffer before"
        );
        self.queued
            .push(peer.send(token, Outgoing { buffer, sent: 0 }));
    }

    fn close(&mut self, token: Token) {
        let peer = &mut self.peers[token];
        peer.is_closed = true;
        // This ends its operations. It fails only on a connection that has ended already.
        _ = peer.socket.shutdown(Shutdown::Both);
        if peer.is_finished() {
            self.peers.remove(token);
        }
    }

    fn wait(&mut self, timeout: Duration, report: &mut dyn FnMut(Event<'_>)) -> io::Result<()> {
        self.enter(timeout)?;
        for completion in self.ring.completion() {
            let (token, kind) = (
                (completion.user_data() >> KIND_BITS) as Token,
                completion.user_data() % (1 << KIND_BITS),
            );
            let has_more = cqueue::more(completion.flags());
            if kind == CANCEL {
                continue;
            }
            if kind == WATCH {
                if !has_more {
                    self.queued.push(watch(token as RawFd));
                }
                report(Event::Readable(token as RawFd));
                continue;
            }
            let peer = &mut self.peers[token];
            let outcome = usize::try_from(completion.result())
                .map_err(|_| io::Error::from_raw_os_error(-completion.result()));
            if let Some(id) = cqueue::buffer_select(completion.flags()) {
                let deliver = |bytes: &[u8]| {
                    if !peer.is_closed && !bytes.is_empty() {
                        report(Event::Received(token, bytes));
                    }
                };
                // SAFETY: this completion gave the buffer ID and the length, and each completion is
                // handled once.
                unsafe {
                    self.buffers
                        .consume(id, *outcome.as_ref().unwrap_or(&0), deliver)
                };
            }
            let outgoing = peer.outgoing.take_if(|_| kind == SEND);
            peer.is_receiving &= kind == SEND || has_more;
            match (outgoing, outcome) {
                _ if peer.is_finished() => drop(self.peers.remove(token)),
                _ if peer.is_closed => {}
                (Some(outgoing), Ok(len)) if len == outgoing.rest().len() => {
                    report(Event::Sent(token, outgoing.buffer))
                }
                (Some(outgoing), Ok(len)) => {
                    report(Event::Sending(token));
                    self.queued.push(peer.send(
                        token,
                        Outgoing {
                            sent: outgoing.sent + len,
                            ..outgoing
                        },
                    ))
                }
                (None, Ok(0)) => report(Event::Ended(token)),
                (_, Err(error))
                    if kind == SEND
                        || !matches!(
                            error.raw_os_error(),
                            Some(libc::ENOBUFS | libc::ECANCELED)
                        ) =>
                {
                    report(Event::Failed(token, error))
                }
                // A receive also ends when the buffers run out, and when it has had its share of a round.
                _ if !has_more && !peer.is_paused => self.queued.push(peer.receive(token)),
                _ => {}
            }
        }
        Ok(())
    }
}

impl Drop for Uring {
    fn drop(&mut self) {
        // It fails when there is nothing to cancel. Operations run only within this thread's calls to the
        // ring, so none touches a buffer after this one.
        _ = self
            .ring
            .submitter()
            .register_sync_cancel(None, CancelBuilder::any());
    }
}
