//! A replica's connection to its primary.
//!
//! ```text
//!            AUTH, REPLCONF          PSYNC       FULLRESYNC            it has been loaded
//! connected ───────────────▶ Greeted ────▶ Asked ─────────▶ Syncing ─────────────────────▶ Following
//!                                            └───────────────────── CONTINUE ─────────────────▲
//! ```
//!
//! After a passing fault it connects again. After one that would only repeat, it stops until it is told `REPLICAOF` or
//! `CLUSTER REPLICATE`. It stays down while the AOF cannot be written, so that the primary does not count on this replica.

use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use mortise_persistence::resp::write_command;
use mortise_store::UnixMillis;

use super::applier::Applier;
use super::download::Download;
use crate::config::Config;
use crate::config::replication::Address;
use crate::protocol::{ConnectionInfo, PrimaryLink, SessionId};

const LONGEST_LINE: usize = 64 << 10;
/// The milliseconds before the first attempt to connect again, and the most, to which they double.
pub(crate) const RESTS: (i64, i64) = (50, 1000);

/// A version that asks whose commands the stream holds. Valkey refuses it. Every release of Mortise answers `OK`, unless it
/// passes on a peer's stream, and then it answers [`PEER_STREAM`].
pub(crate) const WRITER_QUESTION: &str = "9.writer";
pub(crate) const PEER_STREAM: &str = "PEER";

/// How far a link has come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    #[default]
    Down,
    Connecting,
    Syncing {
        received: u64,
        total: Option<u64>,
    },
    Up,
}

#[derive(Default)]
pub(crate) struct Upstream {
    /// The primary's. A server that has none is one itself.
    pub(crate) address: Option<Address>,
    pub(crate) phase: Phase,
    /// The session that runs the primary's commands while the link is up, and its connection.
    pub(crate) session: Option<(SessionId, ConnectionInfo)>,
    /// The bytes of the stream that have come, and are not yet applied.
    pub(crate) unapplied: usize,
    /// The memory of a snapshot that is being received without a file.
    pub(crate) download_bytes: usize,
    pub(crate) last_heard: UnixMillis,
    pub(crate) down_since: Option<UnixMillis>,
    /// Why the link is down, and whether it will stay so.
    pub(crate) fault: Option<String>,
    pub(crate) is_stopped: bool,
    pub(crate) link: Option<Box<Link>>,
    /// When to connect again, and the last rest.
    pub(crate) retry: (UnixMillis, i64),
}

impl Upstream {
    /// Logs why the link has ended, and returns how soon the next one is tried.
    pub(crate) fn note_fault(&mut self, fault: Fault, now: UnixMillis) -> Duration {
        let rest = (2 * self.retry.1).clamp(RESTS.0, RESTS.1);
        self.retry = (UnixMillis(now.0 + rest), rest);
        self.is_stopped = matches!(fault, Fault::Lasting(_));
        let (Fault::Passing(cause) | Fault::Lasting(cause)) = fault;
        if self.is_stopped {
            tracing::warn!("replication has stopped, until the next REPLICAOF: {cause}");
        } else if self.fault.as_ref() != Some(&cause) {
            tracing::warn!("the link to the primary is down: {cause}");
        }
        self.fault = Some(cause);
        Duration::from_millis(rest as u64)
    }

    pub(crate) fn of(address: Option<Address>) -> Self {
        Self {
            address,
            ..Self::default()
        }
    }
}

pub(crate) enum Fault {
    Passing(String),
    Lasting(String),
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Passing(cause.to_string())
    }
}

impl Fault {
    /// The primary has sent this in place of what was due. An error may go on to quote a password.
    pub(super) fn unexpected(due: &str, line: &[u8]) -> Self {
        let line = &line[..memchr::memchr2(b'\'', b'`', line)
            .filter(|_| due == "AUTH")
            .unwrap_or(line.len())];
        let text = line.strip_prefix(b"-").unwrap_or(line);
        Self::Passing(format!(
            "{due} is answered with: {}",
            text[..text.len().min(200)].escape_ascii()
        ))
    }
}

/// The connection, with its buffers.
pub(crate) struct Channel {
    pub(crate) wire: Box<dyn PrimaryLink>,
    pub(crate) input: Vec<u8>,
    pub(crate) output: Vec<u8>,
    /// Why no more can come. What has come still counts.
    pub(crate) end: Option<io::Error>,
}

impl Channel {
    pub(crate) fn send(&mut self, words: &[&str]) {
        write_command(&mut self.output, words);
    }

    /// Whether the primary has taken all that it was sent.
    pub(crate) fn is_flushed(&self) -> bool {
        self.output.is_empty()
    }

    pub(crate) fn flush(&mut self) {
        let mut outcome = Ok(());
        while outcome.is_ok() && !self.output.is_empty() {
            outcome = self
                .wire
                .write(&self.output)
                .map(|len| drop(self.output.drain(..len)));
        }
        // A read tells of a broken connection, once it has given all that was sent before.
        _ = outcome.and_then(|()| self.wire.flush());
    }

    /// Adds up to `most` bytes to the input, and returns how many.
    pub(crate) fn receive(&mut self, most: usize) -> usize {
        let before = self.input.len();
        match (&mut self.wire)
            .take(most as u64)
            .read_to_end(&mut self.input)
        {
            Ok(len) if len < most => {
                self.end = Some(io::Error::other("the primary has closed the connection"))
            }
            Err(cause) if cause.kind() != ErrorKind::WouldBlock => self.end = Some(cause),
            _ => {}
        }
        self.input.len() - before
    }

    /// The next line, without its end. Empty ones are signs of life.
    pub(crate) fn line(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.input
            .drain(..self.input.len() - self.input.trim_ascii_start().len());
        match memchr::memchr(b'\n', &self.input) {
            Some(end) => Ok(Some(
                self.input.drain(..=end).as_slice().trim_ascii_end().into(),
            )),
            None if self.input.len() > LONGEST_LINE => {
                Err(Fault::Passing("a reply is over 64 KiB".into()))
            }
            None => Ok(None),
        }
    }
}

pub(crate) struct Link {
    pub(crate) channel: Channel,
    pub(crate) step: Step,
}

pub(crate) enum Step {
    /// How many replies are due, and whether the next is that to `AUTH`.
    Greeted(usize, bool),
    /// It has been sent the [`WRITER_QUESTION`].
    Questioned,
    Asked,
    Syncing(Download),
    Streaming(Applier),
}

impl Link {
    pub(crate) fn greet(wire: Box<dyn PrimaryLink>, config: &Config) -> Self {
        let mut channel = Channel {
            wire,
            input: Vec::new(),
            output: Vec::new(),
            end: None,
        };
        let settings = &config.replication;
        let port = match settings.announced_port {
            0 if settings.uses_tls => config.tls_port().to_string(),
            0 => config.port().to_string(),
            port => port.to_string(),
        };
        let (logs_in, has_user) = (!settings.password.is_empty(), !settings.user.is_empty());
        let lines: [(bool, &[&str]); _] = [
            (logs_in && !has_user, &["AUTH", &settings.password]),
            (
                logs_in && has_user,
                &["AUTH", &settings.user, &settings.password],
            ),
            (true, &["REPLCONF", "listening-port", &port]),
            (
                !settings.announced_host.is_empty(),
                &["REPLCONF", "ip-address", &settings.announced_host],
            ),
            (
                true,
                &[
                    "REPLCONF", "capa", "eof", "capa", "psync2", "capa", "mortise",
                ],
            ),
            // Valkey sends field TTLs only to its own versions from this one on. Redis refuses the option.
            (true, &["REPLCONF", "version", "9.0.0"]),
        ];
        let lines = lines.iter().filter(|(is_sent, _)| *is_sent);
        lines.clone().for_each(|(_, words)| channel.send(words));
        Self {
            channel,
            step: Step::Greeted(lines.count(), logs_in),
        }
    }
}
