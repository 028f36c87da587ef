//! Replication, in Redis's protocol.
//!
//! A primary's effects form one stream, in which a place is named by an id and an offset. The data is always what the
//! stream has made of it up to the end of the backlog. A replica adds to its own backlog the very bytes that it has
//! applied, so it can feed others, and take over, with the same offsets.
//!
//! ```text
//!              primary                                           replica
//! effects ─▶ backlog ─▶ feed ════════════════════▶ link ─▶ apply ─▶ backlog ─▶ feed ═▶ ...
//! keys ─▶ snapshot ─▶ transfer ══════════════════▶ link ─▶ download ─▶ keys
//! ```
//!
//! Whoever starts to write a stream draws a new id, and remembers the former one with the offset at which it ended. So
//! those who followed that stream no further can resume.

mod apply;
mod download;
mod feed;
mod handover;
mod link;
mod memory_disk;
mod replicas;
mod roles;
mod transfer;

use std::sync::atomic::Ordering;

use mortise_persistence::place::Place;
use mortise_persistence::resp::write_command;
use mortise_store::{DbIndex, Keyspace, UnixMillis};

use crate::node::Core;
use crate::propagation::{Backlog, Readers};
use crate::protocol::draw_id;

pub(crate) use handover::{Failover, PendingShutdown};
pub(crate) use link::{PEER_STREAM, Phase, Upstream, WRITER_QUESTION};
pub(crate) use memory_disk::MemoryDisk;
pub(crate) use replicas::{Capabilities, Replica, Stage};

fn has_lasted(since: UnixMillis, seconds: i64, now: UnixMillis) -> bool {
    now.0 - since.0 >= 1000 * seconds
}

#[derive(Default)]
pub(crate) struct Replication {
    pub(crate) id: String,
    /// The id that the stream had before, and the offset up to which it had it.
    pub(crate) former: Option<(String, u64)>,
    pub(crate) backlog: Backlog,
    /// Without one, the data is at no place in any stream.
    pub(crate) has_backlog: bool,
    /// The database that a primary's stream has selected at the end of the backlog.
    pub(crate) db: DbIndex,
    /// Whether the stream's commands have Redis's or Valkey's results, where those differ from ours. That is so if the
    /// last primary that this server followed said so. The effects that it adds itself have one result everywhere.
    pub(crate) is_from_peer: bool,
    /// The stream before this offset has renamed commands under names that a peer does not know.
    first_offset_for_peers: u64,
    pub(crate) upstream: Upstream,
    pub(crate) replicas: Vec<Replica>,
    pub(crate) failover: Option<Failover>,
    pub(crate) pending_shutdown: Option<PendingShutdown>,
    /// The effects that the engine's owner has yet to take, if it has asked for them.
    pub(crate) tap: Option<Vec<u8>>,
    /// Whether writes are refused under `min-replicas-to-write`.
    pub(crate) lacks_replicas: bool,
    pub(crate) wants_acknowledgements: bool,
    /// Whether `replicaof` has been set, and not yet followed.
    pub(crate) has_new_role: bool,
    /// The memory of the replicas' connections.
    pub(crate) connection_bytes: usize,
    /// The memory of diskless snapshots on their way to replicas.
    snapshot_bytes: memory_disk::Usage,
    /// Transfers that are over. Closing a large file that has no name takes long.
    spent: Vec<Stage>,
    /// When there last was a replica, when the stream last got a `PING`, and when those who wait last got a sign of life.
    last_needed: UnixMillis,
    last_ping: UnixMillis,
    last_newline: UnixMillis,
}

impl Replication {
    pub(crate) fn new(id: String) -> Self {
        Self { id, ..Self::default() }
    }

    #[inline]
    pub(crate) fn is_replica(&self) -> bool {
        self.upstream.address.is_some()
    }

    /// Whether the engine's own effects go into the backlog.
    #[inline]
    pub(crate) fn writes_stream(&self) -> bool {
        self.has_backlog && !self.is_replica()
    }

    /// The memory of the backlog, and of the snapshots of diskless syncs in either direction.
    pub(crate) fn buffer_bytes(&self) -> usize {
        self.backlog.memory() + self.snapshot_bytes.load(Ordering::Relaxed) + self.upstream.download_bytes
    }

    /// Where the data is, if all effects have been gathered.
    pub(crate) fn place(&self) -> Option<Place> {
        let (offset, db) = (self.backlog.end(), self.db.number() as i32);
        self.has_backlog.then(|| Place { id: self.id.clone(), offset, db })
    }

    /// Whether all that follows a place is in the backlog.
    fn can_resume(&self, id: &[u8], offset: u64) -> bool {
        let is = |own: &str| id.eq_ignore_ascii_case(own.as_bytes());
        self.has_backlog
            && (self.backlog.start()..=self.backlog.end()).contains(&offset)
            && (is(&self.id) || self.former.as_ref().is_some_and(|(own, end)| is(own) && offset <= *end))
    }

    /// Adds a command that changes nothing. No unit is open.
    fn say(&mut self, words: &[&str]) {
        let mut bytes = Vec::new();
        write_command(&mut bytes, words);
        self.backlog.append(&bytes);
    }
}

impl Core {
    /// The offset of the next effect.
    #[inline]
    pub(crate) fn stream_offset(&self) -> u64 {
        self.replication.backlog.end() + self.effects.len_for_replicas() as u64
    }

    /// Moves the units that have ended to those who read them.
    pub(crate) fn gather_effects(&mut self) {
        let bytes = self.effects.take(Readers::REPLICAS);
        if self.replication.writes_stream() {
            self.replication.backlog.append(&bytes);
        }
        self.replication.tap.iter_mut().for_each(|tap| tap.extend_from_slice(&bytes));
    }

    /// Has effects kept if anyone reads them. The next one says which database it is for.
    pub(crate) fn restart_effects(&mut self, keys: &mut Keyspace) {
        self.effects
            .record(Readers::REPLICAS, self.replication.writes_stream() || self.replication.tap.is_some());
        self.effects.peers.has_stream = self.replication.writes_stream();
        self.effects.peers.renamed.clone_from(&self.config.renamed);
        self.choose_events(keys);
    }

    /// Hears that Redis or Valkey reads the stream, here or further down a chain of replicas.
    pub(crate) fn note_peer_replica(&mut self) {
        let peers = &mut self.effects.peers;
        if !std::mem::replace(&mut peers.has_peer, true) && peers.has_used_declared_name {
            self.replication.first_offset_for_peers = self.stream_offset();
        }
    }

    /// Hears that the data has been loaded, and is at `place`.
    pub(crate) fn enter_stream(&mut self, keys: &mut Keyspace, place: Place) {
        let replication = &mut self.replication;
        (replication.id, replication.former, replication.has_backlog) = (place.id, None, true);
        (replication.backlog, replication.last_needed) = (Backlog::starting_at(place.offset), keys.now());
        replication.db = keys.index(place.db).unwrap_or_default();
        replication.first_offset_for_peers = 0;
        if replication.writes_stream() {
            self.fork_stream(keys);
        }
    }

    /// Goes on under another id, which the replicas learn by resuming.
    fn rename_stream(&mut self, id: String) {
        let replication = &mut self.replication;
        let old = std::mem::replace(&mut replication.id, id);
        replication.former = replication.has_backlog.then(|| (old, replication.backlog.end()));
        self.drop_all_replicas("the stream has a new id");
    }

    /// Goes on with effects of its own.
    fn fork_stream(&mut self, keys: &mut Keyspace) {
        let id = draw_id(&mut self.rng);
        self.rename_stream(id);
        self.restart_effects(keys);
    }

    /// Leaves the stream, so that this server and its replicas need a snapshot. That is due after any change that has
    /// no effects.
    pub(crate) fn end_stream(&mut self, keys: &mut Keyspace) {
        if self.replication.has_backlog {
            self.drop_all_replicas("the data has changed in a way that it cannot be told");
            self.cut_link(keys.now());
            self.gather_effects();
            let replication = &mut self.replication;
            (replication.id, replication.former) = (draw_id(&mut self.rng), None);
            replication.has_backlog = false;
            replication.backlog.forget_before(u64::MAX);
            self.restart_effects(keys);
        }
    }
}
