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

use mortise_persistence::place::Place;
use mortise_persistence::resp::write_command;
use mortise_store::{Keyspace, UnixMillis};

use super::apply::Follower;
use super::download::Download;
use super::has_lasted;
use crate::config::Config;
use crate::config::replication::Address;
use crate::node::{Core, Host};
use crate::protocol::{ConnectionInfo, PrimaryLink, SessionId};
use crate::session::SessionState;

const LONGEST_LINE: usize = 64 << 10;
/// The milliseconds before the first attempt to connect again, and the most, to which they double.
const RESTS: (i64, i64) = (50, 1000);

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
    pub(super) download_bytes: usize,
    pub(crate) last_heard: UnixMillis,
    pub(crate) down_since: Option<UnixMillis>,
    /// Why the link is down, and whether it will stay so.
    pub(crate) fault: Option<String>,
    pub(crate) is_stopped: bool,
    link: Option<Box<Link>>,
    /// When to connect again, and the last rest.
    retry: (UnixMillis, i64),
}

impl Upstream {
    pub(super) fn of(address: Option<Address>) -> Self {
        Self { address, ..Self::default() }
    }
}

pub(super) enum Fault {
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
        let line =
            &line[..memchr::memchr2(b'\'', b'`', line).filter(|_| due == "AUTH").unwrap_or(line.len())];
        let text = line.strip_prefix(b"-").unwrap_or(line);
        Self::Passing(format!("{due} is answered with: {}", text[..text.len().min(200)].escape_ascii()))
    }
}

/// The wire, with its buffers.
pub(super) struct Channel {
    pub(super) wire: Box<dyn PrimaryLink>,
    pub(super) input: Vec<u8>,
    output: Vec<u8>,
    /// Why no more can come. What has come still counts.
    end: Option<io::Error>,
}

impl Channel {
    pub(super) fn send(&mut self, words: &[&str]) {
        write_command(&mut self.output, words);
    }

    /// Whether the primary has taken all that it was sent.
    pub(super) fn is_flushed(&self) -> bool {
        self.output.is_empty()
    }

    fn flush(&mut self) {
        let mut outcome = Ok(());
        while outcome.is_ok() && !self.output.is_empty() {
            outcome = self.wire.write(&self.output).map(|len| drop(self.output.drain(..len)));
        }
        // A read tells of a broken connection, once it has given all that was sent before.
        _ = outcome.and_then(|()| self.wire.flush());
    }

    /// Adds up to `most` bytes to the input, and returns how many.
    fn receive(&mut self, most: usize) -> usize {
        let before = self.input.len();
        match (&mut self.wire).take(most as u64).read_to_end(&mut self.input) {
            Ok(len) if len < most => {
                self.end = Some(io::Error::other("the primary has closed the connection"))
            }
            Err(cause) if cause.kind() != ErrorKind::WouldBlock => self.end = Some(cause),
            _ => {}
        }
        self.input.len() - before
    }

    /// The next line, without its end. Empty ones are signs of life.
    pub(super) fn line(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.input.drain(..self.input.len() - self.input.trim_ascii_start().len());
        match memchr::memchr(b'\n', &self.input) {
            Some(end) => Ok(Some(self.input.drain(..=end).as_slice().trim_ascii_end().into())),
            None if self.input.len() > LONGEST_LINE => Err(Fault::Passing("a reply is over 64 KiB".into())),
            None => Ok(None),
        }
    }
}

struct Link {
    channel: Channel,
    step: Step,
}

enum Step {
    /// How many replies are due, and whether the next is that to `AUTH`.
    Greeted(usize, bool),
    /// It has been sent the [`WRITER_QUESTION`].
    Questioned,
    Asked,
    Syncing(Download),
    Following(Follower),
}

impl Link {
    fn greet(wire: Box<dyn PrimaryLink>, config: &Config) -> Self {
        let mut channel = Channel { wire, input: Vec::new(), output: Vec::new(), end: None };
        let settings = &config.replication;
        let port = match settings.announced_port {
            0 if settings.uses_tls => config.tls_port().to_string(),
            0 => config.port().to_string(),
            port => port.to_string(),
        };
        let (logs_in, has_user) = (!settings.password.is_empty(), !settings.user.is_empty());
        let lines: [(bool, &[&str]); _] = [
            (logs_in && !has_user, &["AUTH", &settings.password]),
            (logs_in && has_user, &["AUTH", &settings.user, &settings.password]),
            (true, &["REPLCONF", "listening-port", &port]),
            (!settings.announced_host.is_empty(), &["REPLCONF", "ip-address", &settings.announced_host]),
            (true, &["REPLCONF", "capa", "eof", "capa", "psync2", "capa", "mortise"]),
            // Valkey sends the deadlines of fields only to its own versions from this one on. Redis refuses the option.
            (true, &["REPLCONF", "version", "9.0.0"]),
        ];
        let lines = lines.iter().filter(|(is_sent, _)| *is_sent);
        lines.clone().for_each(|(_, words)| channel.send(words));
        Self { channel, step: Step::Greeted(lines.count(), logs_in) }
    }
}

/// An id that is plain enough for a line of `INFO`.
fn parse_id(word: &str) -> Option<String> {
    (word.len() == 40 && word.bytes().all(|byte| byte.is_ascii_alphanumeric())).then(|| word.into())
}

impl Core {
    /// Does a slice of the link's work, and returns how soon there is more.
    #[inline]
    pub(crate) fn tick_link(&mut self, keys: &mut Keyspace, host: &mut dyn Host) -> Duration {
        if self.replication.is_replica() && !self.is_stopped {
            self.keep_link(keys, host)
        } else {
            Duration::MAX
        }
    }

    /// Why the AOF keeps the link down, if it does. A `FAILOVER` is a way off a failing disk, so it goes ahead.
    fn blocking_aof_fault(&self, now: UnixMillis) -> Option<&str> {
        let is_ignored =
            self.config.replication.ignores_aof_errors && !self.durability.group_commit.is_behind;
        self.aof_fault(now).filter(|_| !is_ignored && self.replication.failover.is_none())
    }

    /// Whether this replica has stopped, or cannot write its AOF.
    pub(crate) fn is_faulty_replica(&self, now: UnixMillis) -> bool {
        self.replication.is_replica()
            && (self.replication.upstream.is_stopped || self.blocking_aof_fault(now).is_some())
    }

    fn keep_link(&mut self, keys: &mut Keyspace, host: &mut dyn Host) -> Duration {
        if let Some(cause) = self.blocking_aof_fault(keys.now())
            && !self.replication.upstream.is_stopped
        {
            let fault = Fault::Passing(format!("the AOF cannot be written: {cause}"));
            return self.suffer(keys, fault);
        }
        let upstream = &mut self.replication.upstream;
        let is_resting = (1..=RESTS.1).contains(&(upstream.retry.0.0 - keys.now().0));
        let mut link = match (upstream.link.take(), &upstream.address) {
            (Some(link), _) => link,
            (None, Some(Address { host: name, port })) if !upstream.is_stopped && !is_resting => {
                (upstream.phase, upstream.last_heard) = (Phase::Connecting, keys.now());
                match host.open_primary_link(&self.config, name, *port) {
                    Ok(wire) => Box::new(Link::greet(wire, &self.config)),
                    Err(cause) => return self.suffer(keys, cause.into()),
                }
            }
            _ => return Duration::MAX,
        };
        let outcome = self.work_link(keys, host, &mut link);
        link.channel.flush();
        self.replication.upstream.link = Some(link);
        outcome.unwrap_or_else(|fault| self.suffer(keys, fault))
    }

    fn work_link(
        &mut self,
        keys: &mut Keyspace,
        host: &mut dyn Host,
        link: &mut Link,
    ) -> Result<Duration, Fault> {
        let (Link { channel, step }, upstream) = (link, &mut self.replication.upstream);
        let is_gone = |id| self.sessions.get(id).is_none_or(|session| session.state != SessionState::Ready);
        if upstream.session.as_ref().is_some_and(|(id, _)| is_gone(*id)) {
            return Err(Fault::Passing("its client has been killed".into()));
        }
        let is_waiting = self.pause.is_on() && self.replication.failover.is_none()
            || self.durability.group_commit.is_behind;
        let most = match step {
            Step::Following(_) | Step::Syncing(_) if is_waiting => 0,
            Step::Syncing(_) => 1 << 20,
            _ => 128 << 10,
        };
        let received = channel.receive(most);
        if received > 0 || most == 0 {
            upstream.last_heard = keys.now();
        }
        let before = std::mem::discriminant(step);
        match step {
            Step::Greeted(..) | Step::Questioned | Step::Asked => self.shake_hands(keys, channel, step)?,
            Step::Syncing(_) if is_waiting => {}
            Step::Syncing(download) => {
                if self.download(keys, host, channel, download)? {
                    *step = self.start_following(keys, channel);
                }
            }
            Step::Following(follower) => {
                if !is_waiting {
                    self.apply(keys, channel, follower)?;
                }
                self.report_progress(keys, channel, follower);
            }
        }
        if std::mem::discriminant(step) != before || most > 0 && received == most {
            return Ok(Duration::ZERO);
        }
        if let Some(cause) = channel.end.take() {
            return Err(cause.into());
        }
        if has_lasted(
            self.replication.upstream.last_heard,
            self.config.replication.timeout_seconds,
            keys.now(),
        ) {
            return Err(Fault::Passing("the primary has been silent for repl-timeout".into()));
        }
        Ok(Duration::MAX)
    }

    fn shake_hands(
        &mut self,
        keys: &mut Keyspace,
        channel: &mut Channel,
        step: &mut Step,
    ) -> Result<(), Fault> {
        while let Step::Greeted(left, is_for_auth) = step {
            let Some(line) = channel.line()? else { return Ok(()) };
            // A primary may lack any option of `REPLCONF`. If it refuses more than that, it refuses `PSYNC` too.
            if std::mem::take(is_for_auth) && line != b"+OK" {
                return Err(Fault::unexpected("AUTH", &line));
            }
            *left -= 1;
            if *left > 0 {
                continue;
            }
            // The last option was the version, which Valkey and Mortise take.
            let is_redis = line != b"+OK";
            self.effects.peers.may_have_old_redis |= is_redis;
            if is_redis {
                self.replication.is_from_peer = true;
                *step = self.ask_for_stream(channel);
            } else {
                channel.send(&["REPLCONF", "version", WRITER_QUESTION]);
                *step = Step::Questioned;
            }
        }
        if let Step::Questioned = step {
            let Some(line) = channel.line()? else { return Ok(()) };
            self.replication.is_from_peer = line != b"+OK";
            *step = self.ask_for_stream(channel);
        }
        let Some(line) = channel.line()? else { return Ok(()) };
        let unexpected = || Fault::unexpected("PSYNC", &line);
        match String::from_utf8_lossy(&line).split(' ').collect::<Vec<_>>()[..] {
            ["+FULLRESYNC", id, offset] => {
                let offset = offset.parse().ok().filter(|&offset| offset < 1 << 62);
                let (id, offset) = parse_id(id).zip(offset).ok_or_else(unexpected)?;
                tracing::info!("the primary sends a snapshot");
                *step = Step::Syncing(self.start_download(keys, Place { id, offset, db: 0 })?);
            }
            ["+CONTINUE", ref id @ ..] if self.replication.has_backlog => {
                let id = id.first().map(|id| parse_id(id).ok_or_else(unexpected)).transpose()?;
                if let Some(id) = id.filter(|id| *id != self.replication.id) {
                    self.rename_stream(id);
                }
                *step = self.start_following(keys, channel);
            }
            _ => return Err(unexpected()),
        }
        self.end_failover(keys);
        Ok(())
    }

    fn ask_for_stream(&self, channel: &mut Channel) -> Step {
        let place = self.replication.place();
        let (id, next) = place.map_or(("?".into(), -1), |place| (place.id, place.offset as i64 + 1));
        let words = ["PSYNC", &id, &next.to_string(), "FAILOVER"];
        channel.send(&words[..3 + usize::from(self.replication.failover.is_some())]);
        Step::Asked
    }

    fn start_following(&mut self, keys: &mut Keyspace, channel: &Channel) -> Step {
        keys.set_now(self.clock.now().into());
        let (id, upstream) = (self.sessions.open(keys.now()), &mut self.replication.upstream);
        (self.sessions[id].is_primary, self.sessions[id].db) = (true, self.replication.db);
        (upstream.phase, upstream.session) = (Phase::Up, Some((id, channel.wire.describe())));
        (upstream.fault, upstream.retry, upstream.last_heard) = (None, Default::default(), keys.now());
        tracing::info!("following the primary from offset {}", self.replication.backlog.end());
        Step::Following(Follower::new(id))
    }

    /// Ends the link, and returns how soon the next is tried.
    fn suffer(&mut self, keys: &mut Keyspace, fault: Fault) -> Duration {
        self.cut_link(keys.now());
        let upstream = &mut self.replication.upstream;
        let rest = (2 * upstream.retry.1).clamp(RESTS.0, RESTS.1);
        upstream.retry = (UnixMillis(keys.now().0 + rest), rest);
        upstream.is_stopped = matches!(fault, Fault::Lasting(_));
        let (Fault::Passing(cause) | Fault::Lasting(cause)) = fault;
        if upstream.is_stopped {
            tracing::warn!("replication has stopped, until the next REPLICAOF: {cause}");
        } else if upstream.fault.as_ref() != Some(&cause) {
            tracing::warn!("the link to the primary is down: {cause}");
        }
        upstream.fault = Some(cause);
        self.abort_failover(keys, "its target has not taken over");
        Duration::from_millis(rest as u64)
    }

    /// Closes the connection to the primary, unless that is at work.
    pub(crate) fn cut_link(&mut self, now: UnixMillis) {
        let upstream = &mut self.replication.upstream;
        if upstream.link.take().is_some() || upstream.phase == Phase::Connecting {
            (upstream.phase, upstream.unapplied) = (Phase::Down, 0);
            upstream.download_bytes = 0;
            if let Some((id, _)) = upstream.session.take() {
                upstream.down_since = Some(now);
                self.sessions.close(id);
            }
        }
    }
}
