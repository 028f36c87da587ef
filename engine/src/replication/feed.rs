//! Hands each replica as much as its connection takes, and drops those that fall silent or behind.

use std::io;

use mortise_store::UnixMillis;

use super::{Replica, Replication, Stage, has_lasted};
use crate::config::OutputLimit;
use crate::config::replication::Settings;
use crate::propagation::Backlog;
use crate::protocol::Load;

impl Replication {
    /// Frees what all the replicas that share a diskless snapshot have been sent.
    pub(crate) fn trim_diskless_snapshots(&self) {
        let in_memory = || {
            self.transfers()
                .filter_map(|transfer| Some((transfer.memory.as_ref()?, transfer.sent)))
        };
        for (memory, sent) in in_memory() {
            let sharers = in_memory().filter(|(other, _)| other.is(memory));
            memory.free_before(sharers.map(|(_, sent)| sent).fold(sent, u64::min));
        }
    }
}

impl Replica {
    pub(crate) fn awaits_first_byte(&self) -> bool {
        match &self.stage {
            Stage::Waiting => true,
            Stage::Sending(transfer) => transfer.sent == 0 && !transfer.is_ready(),
            Stage::Online => false,
        }
    }

    /// Sends about `room` bytes at most, and says whether more are due.
    pub(crate) fn feed(
        &mut self,
        backlog: &Backlog,
        mut room: usize,
        is_keepalive_due: bool,
        takes_stream: bool,
        mut send: impl FnMut(&[u8]),
        spent: &mut Vec<Stage>,
    ) -> io::Result<bool> {
        if let Stage::Sending(transfer) = &mut self.stage {
            let piece = transfer.read(room, is_keepalive_due)?;
            send(&piece);
            room = room.saturating_sub(piece.len());
            if !transfer.is_over() {
                return Ok(true);
            }
            spent.push(std::mem::replace(&mut self.stage, Stage::Online));
        }
        if self.position().is_none() || self.must_speak_first || !takes_stream {
            return Ok(false);
        }
        while room > 0 && self.next < backlog.end() {
            let piece = backlog.at(self.next);
            send(piece);
            (self.next, room) = (
                self.next + piece.len() as u64,
                room.saturating_sub(piece.len()),
            );
        }
        Ok(self.next < backlog.end())
    }

    pub(crate) fn is_over(&mut self, limit: OutputLimit, behind: usize, now: UnixMillis) -> bool {
        let is_past = |size: usize| (1..=behind).contains(&size);
        self.over_soft_limit_since =
            is_past(limit.soft).then(|| self.over_soft_limit_since.unwrap_or(now));
        let has_stayed = |since: UnixMillis| {
            u128::from(since.0.abs_diff(now.0)) > limit.soft_timeout.as_millis()
        };
        is_past(limit.hard) || self.over_soft_limit_since.is_some_and(has_stayed)
    }

    /// While it loads a snapshot a replica sends only empty lines, so any byte is a sign of life.
    pub(crate) fn is_silent(&mut self, load: &Load, seconds: i64, now: UnixMillis) -> bool {
        let count = match &self.stage {
            Stage::Sending(transfer) if transfer.is_ready() => transfer.sent,
            Stage::Online if self.knows_offsets => load.bytes_in,
            _ => {
                self.progress.1 = now;
                return false;
            }
        };
        let since = if count == self.progress.0 {
            self.progress.1
        } else {
            now
        };
        self.progress = (count, since);
        has_lasted(since.max(self.last_acknowledged), seconds, now)
    }
}

impl Replication {
    /// Adds `REPLCONF GETACK` and `PING` to the stream when they are due.
    pub(crate) fn add_heartbeats(
        &mut self,
        settings: &Settings,
        is_handing_over: bool,
        now: UnixMillis,
    ) {
        let has_readers = self.writes_stream()
            && self
                .replicas
                .iter()
                .any(|replica| replica.position().is_some());
        if std::mem::take(&mut self.wants_acknowledgements) && has_readers {
            self.say(&["REPLCONF", "GETACK", "*"]);
        }
        // During a handover the offset stands still, so that a replica can reach it.
        if has_readers && !is_handing_over && has_lasted(self.last_ping, settings.ping_seconds, now)
        {
            self.say(&["PING"]);
            self.last_ping = now;
        }
    }

    /// Frees the part of the backlog that nobody needs. Says whether `repl-backlog-ttl` has passed without a replica.
    pub(crate) fn trim_backlog(&mut self, settings: &Settings, now: UnixMillis) -> bool {
        let offsets = self.replicas.iter().filter_map(Replica::position);
        let kept_from = offsets.fold(
            self.backlog.end().saturating_sub(settings.backlog_size),
            u64::min,
        );
        self.backlog.forget_before(kept_from);
        if !self.replicas.is_empty() || self.is_replica() {
            self.last_needed = now;
            return false;
        }
        settings.backlog_seconds > 0 && has_lasted(self.last_needed, settings.backlog_seconds, now)
    }
}
