//! Hands each replica as much as its connection takes, and drops those that fall silent or behind.

use std::io;
use std::time::Duration;

use mortise_store::{Keyspace, UnixMillis};

use super::{Replica, Replication, Stage, has_lasted};
use crate::config::OutputLimit;
use crate::node::{Core, Host};
use crate::propagation::Backlog;
use crate::protocol::Load;
use crate::session::{SessionState, Sessions};

/// A replica is handed no more while its connection has this much unsent. The rest stays in the shared backlog.
const WINDOW: usize = 1 << 20;

/// How soon a full window is looked at again.
const TIMEOUT: Duration = Duration::from_millis(1);

impl Core {
    /// Does what is due for replicas, and returns how soon there is more. No unit is open.
    #[inline]
    pub(crate) fn tick_replicas(&mut self, keys: &mut Keyspace, host: &dyn Host) -> Duration {
        let Replication { has_backlog, replicas, connection_bytes, spent, .. } = &self.replication;
        if *has_backlog || !replicas.is_empty() || *connection_bytes > 0 || !spent.is_empty() {
            self.extend_stream(keys.now());
            let is_more_due = self.feed_replicas(keys.now(), host);
            self.count_replicas(keys.now());
            self.trim_backlog(keys);
            self.replication.trim_diskless_snapshots();
            for stage in self.replication.spent.drain(..).filter(|stage| matches!(stage, Stage::Sending(_))) {
                keys.after_freeing(move || drop(stage));
            }
            if is_more_due {
                return TIMEOUT;
            }
        }
        Duration::MAX
    }

    fn extend_stream(&mut self, now: UnixMillis) {
        self.gather_effects();
        let replication = &mut self.replication;
        let has_readers = replication.writes_stream()
            && replication.replicas.iter().any(|replica| replica.place().is_some());
        if std::mem::take(&mut replication.wants_acknowledgements) && has_readers {
            replication.say(&["REPLCONF", "GETACK", "*"]);
        }
        // During a handover the offset stands still, so that a replica can reach it.
        if has_readers
            && !(self.pause.is_held || self.pause.is_handed_over)
            && has_lasted(replication.last_ping, self.config.replication.ping_seconds, now)
        {
            replication.say(&["PING"]);
            replication.last_ping = now;
        }
    }

    /// Says whether any has more to get.
    fn feed_replicas(&mut self, now: UnixMillis, host: &dyn Host) -> bool {
        let Self { replication, sessions, config, blocked, durability, .. } = self;
        let is_newline_due = has_lasted(replication.last_newline, 1, now);
        if is_newline_due {
            replication.last_newline = now;
        }
        replication.connection_bytes = 0;
        // One that has been allowed to resume must not be dropped for how far behind that leaves it.
        let mut limit = config.output_limits.replica;
        limit.hard =
            if limit.hard == 0 { 0 } else { limit.hard.max(config.replication.backlog_size as usize) };
        let (mut leaving, mut is_more_due) = (Vec::new(), false);
        for replica in &mut replication.replicas {
            let (id, was_online) = (replica.session, replica.is_online());
            let load = host.connection(id).map(|connection| connection.load).unwrap_or_default();
            replication.connection_bytes += load.memory;
            replica.settle(durability.snapshots.settled(), false);
            let unsent = load.unsent + sessions[id].outbox.len() + sessions[id].held.len();
            let owed =
                replica.place().map_or(0, |place| (replication.backlog.end() - place) as usize + unsent);
            // A snapshot that is on its way is no sign of a slow replica.
            let behind = if was_online { owed } else { owed.saturating_sub(unsent) };
            if replica.is_over(limit, behind.saturating_sub(WINDOW), now) {
                sessions.overflows += 1;
                leaving.push((id, Some("its output is over client-output-buffer-limit".into())));
            } else if replica.is_silent(&load, config.replication.timeout_seconds, now) {
                leaving.push((id, Some("it has been silent for repl-timeout".into())));
            } else if replica.awaits_first_byte() {
                if is_newline_due {
                    sessions.send(id, |reply| reply.raw(b"\n"));
                }
            } else {
                let room = WINDOW.saturating_sub(unsent);
                match replica.feed(
                    &replication.backlog,
                    room,
                    is_newline_due,
                    sessions,
                    &mut replication.spent,
                ) {
                    Ok(has_more) => is_more_due |= has_more,
                    Err(cause) => leaving.push((id, Some(format!("its snapshot cannot be read: {cause}")))),
                }
            }
            if replica.is_online() && !was_online {
                (replica.last_acknowledged, replica.progress) = (now, (load.bytes_in, now));
                blocked.signal_acknowledged();
                leaving.extend(replica.capabilities.wants_only_snapshot.then_some((id, None)));
            }
        }
        for (id, fault) in leaving {
            match fault {
                Some(reason) => self.drop_replicas(|replica| replica.session == id, &reason),
                None => self.disconnect(id, Some(id)),
            }
        }
        is_more_due
    }

    fn trim_backlog(&mut self, keys: &mut Keyspace) {
        let (Replication { backlog, replicas, last_needed, upstream, .. }, settings) =
            (&mut self.replication, &self.config.replication);
        let places = replicas.iter().filter_map(Replica::place);
        backlog.forget_before(places.fold(backlog.end().saturating_sub(settings.backlog_size), u64::min));
        if !replicas.is_empty() || upstream.address.is_some() {
            *last_needed = keys.now();
        } else if settings.backlog_seconds > 0
            && has_lasted(*last_needed, settings.backlog_seconds, keys.now())
        {
            self.end_stream(keys);
        }
    }
}

impl Replication {
    /// Frees what all the replicas that share a diskless snapshot have been sent.
    fn trim_diskless_snapshots(&self) {
        let in_memory =
            || self.transfers().filter_map(|transfer| Some((transfer.memory.as_ref()?, transfer.sent)));
        for (memory, sent) in in_memory() {
            let sharers = in_memory().filter(|(other, _)| other.is(memory));
            memory.free_before(sharers.map(|(_, sent)| sent).fold(sent, u64::min));
        }
    }
}

impl Replica {
    fn awaits_first_byte(&self) -> bool {
        match &self.stage {
            Stage::Waiting => true,
            Stage::Sending(transfer) => transfer.sent == 0 && !transfer.is_ready(),
            Stage::Online => false,
        }
    }

    /// Sends about `room` bytes at most, and says whether more are due.
    fn feed(
        &mut self,
        backlog: &Backlog,
        mut room: usize,
        is_keepalive_due: bool,
        sessions: &mut Sessions,
        spent: &mut Vec<Stage>,
    ) -> io::Result<bool> {
        if let Stage::Sending(transfer) = &mut self.stage {
            let piece = transfer.read(room, is_keepalive_due)?;
            sessions.send(self.session, |reply| reply.raw(&piece));
            room = room.saturating_sub(piece.len());
            if !transfer.is_over() {
                return Ok(true);
            }
            spent.push(std::mem::replace(&mut self.stage, Stage::Online));
        }
        if self.place().is_none()
            || self.must_speak_first
            || sessions[self.session].state != SessionState::Ready
        {
            return Ok(false);
        }
        while room > 0 && self.next < backlog.end() {
            let piece = backlog.at(self.next);
            sessions.send(self.session, |reply| reply.raw(piece));
            (self.next, room) = (self.next + piece.len() as u64, room.saturating_sub(piece.len()));
        }
        Ok(self.next < backlog.end())
    }

    fn is_over(&mut self, limit: OutputLimit, behind: usize, now: UnixMillis) -> bool {
        let is_past = |size: usize| (1..=behind).contains(&size);
        self.over_soft_limit_since = is_past(limit.soft).then(|| self.over_soft_limit_since.unwrap_or(now));
        let has_stayed = |since: UnixMillis| u128::from(since.0.abs_diff(now.0)) > limit.patience.as_millis();
        is_past(limit.hard) || self.over_soft_limit_since.is_some_and(has_stayed)
    }

    /// While it loads a snapshot a replica sends only empty lines, so any byte is a sign of life.
    fn is_silent(&mut self, load: &Load, seconds: i64, now: UnixMillis) -> bool {
        let count = match &self.stage {
            Stage::Sending(transfer) if transfer.is_ready() => transfer.sent,
            Stage::Online if self.knows_offsets => load.bytes_in,
            _ => {
                self.progress.1 = now;
                return false;
            }
        };
        let since = if count == self.progress.0 { self.progress.1 } else { now };
        self.progress = (count, since);
        has_lasted(since.max(self.last_acknowledged), seconds, now)
    }
}
