//! The sessions that are replicas of this server.
//!
//! A replica is sent a snapshot, and then the stream from that snapshot's instant. One that comes back while its place is
//! still in the backlog needs no snapshot.
//!
//! ```text
//!             SYNC, PSYNC       a snapshot starts        it has been sent
//! a session ──────────▶ Waiting ───────────────▶ Sending ──────────────▶ Online
//!     └──────────────── PSYNC of a place in the backlog ───────────────────▲
//! ```

use std::io;
use std::path::Path;

use mortise_persistence::disk::Disk;
use mortise_persistence::rdb::{Dialect, Promise};
use mortise_persistence::snapshot::Format;
use mortise_store::{Keyspace, UnixMillis};

use super::transfer::Transfer;
use super::{MemoryDisk, Replication, has_lasted};
use crate::config::replication::{Address, Settings};
use crate::node::{Core, Host};
use crate::protocol::{SessionId, draw_id};
use crate::session::Replying;

/// What a session has said of itself with `REPLCONF`.
#[derive(Clone, Default)]
pub(crate) struct Capabilities {
    pub(crate) address: Option<String>,
    pub(crate) port: u16,
    pub(crate) takes_new_id: bool,
    pub(crate) takes_mark: bool,
    pub(crate) wants_only_snapshot: bool,
    pub(crate) is_mortise: bool,
    /// Whether it has stated a version of Valkey that knows the deadlines of fields.
    pub(crate) is_new_valkey: bool,
}

impl Capabilities {
    /// The dialect that it is known to load, up to the newest version.
    fn dialect(&self) -> Option<Dialect> {
        self.is_mortise.then_some(Dialect::Redis).or(self.is_new_valkey.then_some(Dialect::Valkey))
    }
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
    pub(super) knows_offsets: bool,
    /// Whether the stream waits until it acknowledges, since it finds the mark only at the end of what has come.
    pub(super) must_speak_first: bool,
    /// The offset of the next byte for it, once it has stopped waiting.
    pub(super) next: u64,
    /// The offsets that it has applied, and that its log has synced.
    pub(crate) applied: Option<u64>,
    pub(crate) synced: Option<u64>,
    attached: UnixMillis,
    pub(crate) last_acknowledged: UnixMillis,
    /// A count that grows while it lives, and when that last grew.
    pub(super) progress: (u64, UnixMillis),
    pub(super) over_soft_limit_since: Option<UnixMillis>,
}

impl Replica {
    pub(crate) fn is_online(&self) -> bool {
        matches!(self.stage, Stage::Online)
    }

    /// Where it listens.
    pub(crate) fn address(&self, host: &dyn Host) -> Address {
        let host = self.capabilities.address.clone().unwrap_or_else(|| {
            let peer = host.connection(self.session).unwrap_or_default().peer;
            peer.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']'])).into()
        });
        Address { host, port: self.capabilities.port }
    }

    fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting)
    }

    pub(super) fn settle(&mut self, len: u64, is_whole: bool) {
        if let Stage::Sending(transfer) = &mut self.stage {
            transfer.settle(len, is_whole);
        }
    }

    pub(super) fn transfer(&self) -> Option<&Transfer> {
        match &self.stage {
            Stage::Sending(transfer) => Some(transfer),
            Stage::Waiting | Stage::Online => None,
        }
    }

    /// Whether it has a part in the snapshot that is being taken.
    fn shares_snapshot(&self) -> bool {
        matches!(&self.stage, Stage::Sending(transfer) if !transfer.is_whole)
    }

    pub(crate) fn lag_seconds(&self, now: UnixMillis) -> i64 {
        (now.0 - self.last_acknowledged.0).max(0) / 1000
    }

    /// The offset from which the backlog must be kept for it.
    pub(super) fn place(&self) -> Option<u64> {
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
        self.transfers().find(|transfer| !transfer.is_whole)?.memory.clone()
    }

    /// Whether the running snapshot must wait for a replica.
    pub(crate) fn holds_up_snapshot(&self) -> bool {
        self.transfers().any(Transfer::holds_up_snapshot)
    }

    /// The replicas that count towards `min-replicas-to-write`.
    pub(crate) fn count_good(&self, settings: &Settings, now: UnixMillis) -> usize {
        self.online().filter(|replica| replica.lag_seconds(now) <= settings.most_lag_seconds).count()
    }
}

impl Core {
    /// Makes a session a replica. `place` is the id and the offset that it has reached, if it knows of such things.
    pub(crate) fn attach_replica(&mut self, keys: &mut Keyspace, id: SessionId, place: Option<(&[u8], i64)>) {
        self.gather_effects();
        let capabilities = self.sessions[id].capabilities.take().map(|boxed| *boxed).unwrap_or_default();
        if !capabilities.is_mortise && !capabilities.wants_only_snapshot {
            self.note_peer_replica();
            self.effects.peers.may_have_old_redis |= place.is_some() && !capabilities.is_new_valkey;
        }
        let (own, now) = (&self.replication.id, keys.now());
        let resumed = place
            .and_then(|(stream, offset)| Some((stream, u64::try_from(offset).ok()?)))
            .filter(|&(stream, offset)| self.replication.can_resume(stream, offset))
            .filter(|&(_, offset)| {
                capabilities.is_mortise || offset >= self.replication.first_offset_for_peers
            })
            .filter(|_| !capabilities.wants_only_snapshot)
            .map(|(_, offset)| offset);
        if resumed.is_some() {
            let line = if capabilities.takes_new_id { format!("CONTINUE {own}") } else { "CONTINUE".into() };
            self.sessions.send(id, |reply| reply.status(line));
            self.stats.syncs.partial += 1;
        } else {
            self.stats.syncs.refused += u64::from(place.is_some_and(|(stream, _)| stream != b"?"));
            self.stats.syncs.full += 1;
            self.durability.has_actions = true;
        }
        tracing::info!(
            "client {} is a replica, and {}",
            id.number(),
            if resumed.is_some() { "resumes" } else { "needs a snapshot" }
        );
        if !self.replication.has_backlog && !capabilities.wants_only_snapshot {
            (self.replication.id, self.replication.has_backlog) = (draw_id(&mut self.rng), true);
            self.restart_effects(keys);
        }
        if self.replication.replicas.is_empty() {
            (self.replication.last_ping, self.replication.last_newline) = (now, now);
        }
        self.unfollow_all(id);
        let session = self.sessions.flag(id);
        (session.is_replica, session.replying) = (true, Replying::Off);
        self.replication.replicas.push(Replica {
            session: id,
            capabilities,
            stage: if resumed.is_some() { Stage::Online } else { Stage::Waiting },
            knows_offsets: place.is_some(),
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

    /// Whether a snapshot for replicas stays in memory. By default it does on a server that keeps no data on disk.
    pub(crate) fn syncs_without_disk(&self) -> bool {
        let files = &self.config.files;
        self.config.replication.diskless_sync.unwrap_or(!files.is_aof_on && files.save_points.is_empty())
    }

    /// Whether a replica waits for a snapshot, and need not wait for others to share it.
    pub(crate) fn is_full_sync_due(&self, now: UnixMillis) -> bool {
        let settings = &self.config.replication;
        let waiting = self.replication.replicas.iter().filter(|replica| replica.is_waiting());
        let Some(first) = waiting.clone().next() else { return false };
        !self.syncs_without_disk()
            || (1..=waiting.count()).contains(&settings.diskless_most_replicas)
            || has_lasted(first.attached, settings.diskless_delay_seconds, now)
            || now < first.attached
    }

    /// Hears that this is the instant of a snapshot in `path`, or else in memory, and chooses its format. It is for the
    /// replica that has waited longest, and those that take the same.
    pub(crate) fn begin_full_sync(&mut self, keys: &mut Keyspace, path: Option<&Path>) -> io::Result<Format> {
        self.gather_effects();
        self.restart_effects(keys);
        let Replication { id, backlog, replicas, snapshot_bytes, .. } = &mut self.replication;
        let memory = MemoryDisk::new(snapshot_bytes);
        let is_common = keys.occupied().all(|(_, database)| !database.has_needed_newer_rdb);
        let first = replicas.iter().find(|replica| replica.is_waiting());
        let dialect = first.and_then(|replica| replica.capabilities.dialect());
        let promise = match (is_common, self.scripts.library_counts.0) {
            (true, 0) => Some(Promise::Oldest),
            (true, _) => Some(Promise::Common),
            (false, _) => dialect.map(|_| Promise::Newest),
        };
        let takes_it = |replica: &&mut Replica| is_common || replica.capabilities.dialect() == dialect;
        for replica in replicas.iter_mut().filter(|replica| replica.is_waiting()).filter(takes_it) {
            let is_marked = promise.is_some() && replica.knows_offsets && replica.capabilities.takes_mark;
            let mark = is_marked.then(|| draw_id(&mut self.rng));
            replica.stage = Stage::Sending(match path {
                Some(path) => Transfer::new(self.durability.disk.open(path)?, None, mark),
                None => {
                    Transfer::new(memory.open(MemoryDisk::SNAPSHOT.as_ref())?, Some(memory.clone()), mark)
                }
            });
            (replica.next, replica.must_speak_first) = (backlog.end(), is_marked);
            if replica.knows_offsets {
                self.sessions
                    .send(replica.session, |reply| reply.status(format!("FULLRESYNC {id} {}", replica.next)));
            }
        }
        let files = &self.config.files;
        Ok(Format::Passing {
            dialect: dialect.unwrap_or(files.dialect),
            compresses: files.compresses,
            promise,
        })
    }

    /// Hears that no snapshot could be started.
    pub(crate) fn refuse_full_sync(&mut self, cause: &io::Error) {
        let needs_one = |replica: &Replica| replica.is_waiting() || replica.shares_snapshot();
        self.drop_replicas(needs_one, &format!("its snapshot cannot start: {cause}"));
    }

    /// Hears the length of that snapshot, or why it has failed.
    pub(crate) fn end_full_sync(&mut self, outcome: Result<u64, String>) {
        match outcome {
            Ok(len) => self.replication.replicas.iter_mut().for_each(|replica| replica.settle(len, true)),
            Err(cause) => {
                self.drop_replicas(Replica::shares_snapshot, &format!("its snapshot has failed: {cause}"))
            }
        }
    }

    /// Hears that a session is a replica no more.
    pub(crate) fn forget_replica(&mut self, id: SessionId) {
        let Replication { replicas, spent, .. } = &mut self.replication;
        spent.extend(replicas.extract_if(.., |replica| replica.session == id).map(|replica| replica.stage));
        if !replicas.iter().any(Replica::shares_snapshot) {
            self.durability.snapshots.cancel_for_replicas();
        }
        self.count_replicas(self.clock.now().into());
    }

    /// Hears how far a replica has come.
    pub(crate) fn acknowledge(&mut self, id: SessionId, applied: u64, synced: Option<u64>, now: UnixMillis) {
        if let Some(replica) = self.replication.replicas.iter_mut().find(|replica| replica.session == id) {
            (replica.applied, replica.synced) =
                (replica.applied.max(Some(applied)), replica.synced.max(synced));
            (replica.last_acknowledged, replica.must_speak_first) = (now, false);
            self.blocked.signal_acknowledged();
            self.count_replicas(now);
        }
    }

    /// Decides whether there are enough replicas for writes.
    pub(crate) fn count_replicas(&mut self, now: UnixMillis) {
        let settings = &self.config.replication;
        self.replication.lacks_replicas = !self.replication.is_replica()
            && settings.needs_replicas()
            && self.replication.count_good(settings, now) < settings.least_replicas;
    }

    pub(crate) fn drop_all_replicas(&mut self, reason: &str) {
        self.drop_replicas(|_| true, reason);
    }

    pub(super) fn drop_replicas(&mut self, is_dropped: impl Fn(&Replica) -> bool, reason: &str) {
        let dropped = self.replication.replicas.iter().filter(|replica| is_dropped(replica));
        for id in dropped.map(|replica| replica.session).collect::<Vec<_>>() {
            tracing::warn!("dropping the replica that is client {}: {reason}", id.number());
            self.disconnect(id, None);
        }
    }
}
