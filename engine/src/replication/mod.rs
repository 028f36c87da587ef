//! Replication, in Redis's protocol.
//!
//! A primary's effects form one stream, in which a position is named by an id and an offset. The data is always what the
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

pub(crate) mod applier;
pub(crate) mod download;
mod feed;
pub(crate) mod handover;
pub(crate) mod handshake;
pub(crate) mod link;
mod memory_disk;
pub(crate) mod replicas;
pub(crate) mod transfer;

use std::sync::atomic::Ordering;

use mortise_persistence::position::Position;
use mortise_persistence::resp::write_command;
use mortise_store::{DbIndex, UnixMillis};

use crate::propagation::Backlog;

pub(crate) use handover::{Failover, PendingShutdown};
pub(crate) use link::{PEER_STREAM, Phase, Upstream, WRITER_QUESTION};
pub(crate) use memory_disk::MemoryDisk;
pub(crate) use replicas::{Replica, Stage};

pub(crate) fn has_lasted(since: UnixMillis, seconds: i64, now: UnixMillis) -> bool {
    now.0 - since.0 >= 1000 * seconds
}

#[derive(Default)]
pub(crate) struct Replication {
    pub(crate) id: String,
    /// The id that the stream had before, and the offset up to which it had it.
    pub(crate) former: Option<(String, u64)>,
    pub(crate) backlog: Backlog,
    /// Without one, the data is at no position in any stream.
    pub(crate) has_backlog: bool,
    /// The database that a primary's stream has selected at the end of the backlog.
    pub(crate) db: DbIndex,
    /// Whether the stream's commands have Redis's or Valkey's results, where those differ from ours. That is so if the
    /// last primary that this server followed said so. The effects that it adds itself have one result everywhere.
    pub(crate) is_from_peer: bool,
    /// The stream before this offset has renamed commands under names that a peer does not know.
    pub(crate) first_offset_for_peers: u64,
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
    pub(crate) spent: Vec<Stage>,
    /// When there last was a replica, when the stream last got a `PING`, and when those who wait last got a sign of life.
    pub(crate) last_needed: UnixMillis,
    last_ping: UnixMillis,
    pub(crate) last_newline: UnixMillis,
}

impl Replication {
    pub(crate) fn new(id: String) -> Self {
        Self {
            id,
            ..Self::default()
        }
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
        self.backlog.memory()
            + self.snapshot_bytes.load(Ordering::Relaxed)
            + self.upstream.download_bytes
    }

    /// Where the data is, if all effects have been gathered.
    pub(crate) fn position(&self) -> Option<Position> {
        let (offset, db) = (self.backlog.end(), self.db.number() as i32);
        self.has_backlog.then(|| Position {
            id: self.id.clone(),
            offset,
            db,
        })
    }

    /// Whether all that follows a position is in the backlog.
    fn can_resume(&self, id: &[u8], offset: u64) -> bool {
        let is = |own: &str| id.eq_ignore_ascii_case(own.as_bytes());
        self.has_backlog
            && (self.backlog.start()..=self.backlog.end()).contains(&offset)
            && (is(&self.id)
                || self
                    .former
                    .as_ref()
                    .is_some_and(|(own, end)| is(own) && offset <= *end))
    }

    /// Adds a command that changes nothing. No atomic group of effects is open.
    fn say(&mut self, words: &[&str]) {
        let mut bytes = Vec::new();
        write_command(&mut bytes, words);
        self.backlog.append(&bytes);
    }
}
