//! The sessions that are replicas of this server.
//!
//! A replica is sent a snapshot, and then the stream from that snapshot's instant. One that comes back while its offset is
//! still in the backlog needs no snapshot.
//!
//! ```text
//!             SYNC, PSYNC       a snapshot starts        it has been sent
//! a session ──────────▶ Waiting ───────────────▶ Sending ──────────────▶ Online
//!     └──────────────── PSYNC of an offset in the backlog ─────────────────▲
//! ```

use std::io;
use std::path::Path;

use mortise_encodings::Rng;
use mortise_persistence::disk::Disk;
use mortise_persistence::rdb::Promise;
use mortise_persistence::snapshot::Format;
use mortise_store::UnixMillis;

use super::transfer::Transfer;
use super::{MemoryDisk, Replication, has_lasted};
use crate::config::replication::{Address, Settings};
use crate::config::{Config, Files};
use crate::protocol::{Capabilities, ConnectionInfo, SessionId, draw_id};

/// What decides on the format of a full sync.
#[derive(Clone, Copy)]
pub(crate) struct SnapshotFacts<'a> {
    pub(crate) files: &'a Files,
    /// Without one, the sync is diskless.
    pub(crate) scratch_file: Option<(&'a dyn Disk, &'a Path)>,
    /// Whether the data needs no RDB version that only some servers load.
    pub(crate) is_common: bool,
    pub(crate) has_libraries: bool,
}

pub(crate) enum Stage {
    Waiting,
    Sending(Transfer),
    Online,
}

pub(crate) struct Replica {
    pub(crate) session: SessionId,
    pub(crate) capabilities: Capabilities,
    pub(crate) stage: Stage,
    /// Whether it came with `PSYNC`. One that came with `SYNC` knows no offsets, and acknowledges nothing.
    pub(crate) knows_offsets: bool,
    /// Whether the stream waits until it acknowledges, since it finds the mark only at the end of what has come.
    pub(super) must_speak_first: bool,
    /// The offset of the next byte for it, once it has stopped waiting.
    pub(crate) next: u64,
    /// The offsets that it has applied, and that its log has synced.
    pub(crate) applied: Option<u64>,
    pub(crate) synced: Option<u64>,
    pub(super) attached: UnixMillis,
    pub(crate) last_acknowledged: UnixMillis,
    /// A count that grows while it lives, and when that last grew.
    pub(crate) progress: (u64, UnixMillis),
    pub(super) over_soft_limit_since: Option<UnixMillis>,
}

impl Replica {
    pub(crate) fn is_online(&self) -> bool {
        matches!(self.stage, Stage::Online)
    }

    /// Where it listens.
    pub(crate) fn address(&self, connection: Option<ConnectionInfo>) -> Address {
        let host = self.capabilities.address.clone().unwrap_or_else(|| {
            let peer = connection.unwrap_or_default().peer;
            peer.rsplit_once(':')
                .map_or("", |(host, _)| host.trim_matches(['[', ']']))
                .into()
        });
        Address {
            host,
            port: self.capabilities.port,
        }
    }

    pub(crate) fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting)
    }

    pub(crate) fn set_final_len(&mut self, len: u64, is_whole: bool) {
        if let Stage::Sending(transfer) = &mut self.stage {
            transfer.set_final_len(len, is_whole);
        }
    }

    pub(crate) fn transfer(&self) -> Option<&Transfer> {
        match &self.stage {
            Stage::Sending(transfer) => Some(transfer),
            Stage::Waiting | Stage::Online => None,
        }
    }

    /// Whether it has a part in the snapshot that is being taken.
    pub(crate) fn shares_snapshot(&self) -> bool {
        matches!(&self.stage, Stage::Sending(transfer) if !transfer.is_whole)
    }

    pub(crate) fn lag_seconds(&self, now: UnixMillis) -> i64 {
        (now.0 - self.last_acknowledged.0).max(0) / 1000
    }

    /// The offset from which the backlog must be kept for it.
    pub(crate) fn position(&self) -> Option<u64> {
        (!self.is_waiting() && !self.capabilities.wants_only_snapshot).then_some(self.next)
    }
}

impl Replication {
    pub(crate) fn online(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.iter().filter(|replica| replica.is_online())
    }

    pub(super) fn transfers(&self) -> impl Iterator<Item = &Transfer> {
        self.replicas.iter().filter_map(Replica::transfer)
    }

    /// What holds the diskless snapshot that is being taken.
    pub(crate) fn memory_disk(&self) -> Option<MemoryDisk> {
        self.transfers()
            .find(|transfer| !transfer.is_whole)?
            .memory
            .clone()
    }

    /// Whether the running snapshot must wait for a replica.
    pub(crate) fn holds_up_snapshot(&self) -> bool {
        self.transfers().any(Transfer::holds_up_snapshot)
    }

    /// The replicas that count towards `min-replicas-to-write`.
    pub(crate) fn count_good(&self, settings: &Settings, now: UnixMillis) -> usize {
        self.online()
            .filter(|replica| replica.lag_seconds(now) <= settings.most_lag_seconds)
            .count()
    }
}

impl Replication {
    /// The offset from which a replica can resume, if it needs no full sync. `position` is the id and the offset that it
    /// has sent with `PSYNC`.
    pub(crate) fn offset_to_resume(
        &self,
        capabilities: &Capabilities,
        position: Option<(&[u8], i64)>,
    ) -> Option<u64> {
        let (id, offset) = position?;
        let offset = u64::try_from(offset).ok()?;
        let knows_all_names = capabilities.is_mortise || offset >= self.first_offset_for_peers;
        (self.can_resume(id, offset) && knows_all_names && !capabilities.wants_only_snapshot)
            .then_some(offset)
    }

    /// Adds a replica, which resumes from an offset or else waits for a snapshot.
    pub(crate) fn attach(
        &mut self,
        session: SessionId,
        capabilities: Capabilities,
        knows_offsets: bool,
        resumed: Option<u64>,
        now: UnixMillis,
    ) {
        if self.replicas.is_empty() {
            self.last_ping = now;
            self.last_newline = now;
        }
        self.replicas.push(Replica {
            session,
            capabilities,
            stage: if resumed.is_some() {
                Stage::Online
            } else {
                Stage::Waiting
            },
            knows_offsets,
            must_speak_first: false,
            next: resumed.unwrap_or(0),
            applied: None,
            synced: None,
            attached: now,
            last_acknowledged: now,
            progress: (0, now),
            over_soft_limit_since: None,
        });
    }

    /// Whether a replica waits for a snapshot, and need not wait for others to share it.
    pub(crate) fn is_full_sync_due(&self, config: &Config, now: UnixMillis) -> bool {
        let settings = &config.replication;
        let waiting = self.replicas.iter().filter(|replica| replica.is_waiting());
        let Some(first) = waiting.clone().next() else {
            return false;
        };
        !config.syncs_without_disk()
            || (1..=waiting.count()).contains(&settings.diskless_most_replicas)
            || has_lasted(first.attached, settings.diskless_delay_seconds, now)
            || now < first.attached
    }

    /// Starts the full sync of the replica that has waited longest, and of those that take the same format, and returns
    /// that. `announce` gets the status line for each replica that knows offsets.
    pub(crate) fn begin_full_sync(
        &mut self,
        snapshot: SnapshotFacts<'_>,
        rng: &mut Rng,
        mut announce: impl FnMut(SessionId, String),
    ) -> io::Result<Format> {
        let SnapshotFacts {
            files,
            scratch_file,
            is_common,
            has_libraries,
        } = snapshot;
        let memory = MemoryDisk::new(&self.snapshot_bytes);
        let first = self.replicas.iter().find(|replica| replica.is_waiting());
        let dialect = first.and_then(|replica| replica.capabilities.dialect());
        let promise = match (is_common, has_libraries) {
            (true, false) => Some(Promise::Oldest),
            (true, true) => Some(Promise::Common),
            (false, _) => dialect.map(|_| Promise::Newest),
        };
        let takes_it =
            |replica: &&mut Replica| is_common || replica.capabilities.dialect() == dialect;
        for replica in self
            .replicas
            .iter_mut()
            .filter(|replica| replica.is_waiting())
            .filter(takes_it)
        {
            let is_marked =
                promise.is_some() && replica.knows_offsets && replica.capabilities.takes_mark;
            let mark = is_marked.then(|| draw_id(rng));
            replica.stage = Stage::Sending(match scratch_file {
                Some((disk, path)) => Transfer::new(disk.open(path)?, None, mark),
                None => Transfer::new(
                    memory.open(MemoryDisk::SNAPSHOT.as_ref())?,
                    Some(memory.clone()),
                    mark,
                ),
            });
            replica.next = self.backlog.end();
            replica.must_speak_first = is_marked;
            if replica.knows_offsets {
                announce(
                    replica.session,
                    format!("FULLRESYNC {} {}", self.id, replica.next),
                );
            }
        }
        Ok(Format::Passing {
            dialect: dialect.unwrap_or(files.dialect),
            compresses: files.compresses,
            promise,
        })
    }

    /// Records a `REPLCONF ACK`, and says whether the session is a replica.
    pub(crate) fn acknowledge(
        &mut self,
        id: SessionId,
        applied: u64,
        synced: Option<u64>,
        now: UnixMillis,
    ) -> bool {
        let Some(replica) = self
            .replicas
            .iter_mut()
            .find(|replica| replica.session == id)
        else {
            return false;
        };
        replica.applied = replica.applied.max(Some(applied));
        replica.synced = replica.synced.max(synced);
        replica.last_acknowledged = now;
        replica.must_speak_first = false;
        true
    }
}
