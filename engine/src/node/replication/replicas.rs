//! Attaches and drops replicas, and starts their full syncs.

use std::io;
use std::path::Path;

use mortise_persistence::snapshot::Format;
use mortise_store::{Keyspace, UnixMillis};

use crate::node::Core;
use crate::protocol::{SessionId, draw_id};
use crate::replication::Replication;
use crate::replication::replicas::{Replica, SnapshotFacts};
use crate::session::Replying;

impl Core {
    /// Makes a session a replica. `position` is the id and the offset that it has sent with `PSYNC`.
    pub(crate) fn attach_replica(
        &mut self,
        keys: &mut Keyspace,
        id: SessionId,
        position: Option<(&[u8], i64)>,
    ) {
        self.gather_effects();
        let capabilities = self.sessions[id]
            .capabilities
            .take()
            .map(|boxed| *boxed)
            .unwrap_or_default();
        if !capabilities.is_mortise && !capabilities.wants_only_snapshot {
            self.note_peer_replica();
            self.effects.peers.may_have_old_redis |=
                position.is_some() && !capabilities.is_new_valkey;
        }
        let resumed = self.replication.offset_to_resume(&capabilities, position);
        if resumed.is_some() {
            let own = &self.replication.id;
            let line = if capabilities.takes_new_id {
                format!("CONTINUE {own}")
            } else {
                "CONTINUE".into()
            };
            self.sessions.send(id, |reply| reply.status(line));
            self.stats.syncs.partial += 1;
            tracing::info!("client {} is a replica, and resumes", id.number());
        } else {
            self.stats.syncs.refused +=
                u64::from(position.is_some_and(|(stream, _)| stream != b"?"));
            self.stats.syncs.full += 1;
            self.durability.has_actions = true;
            tracing::info!("client {} is a replica, and needs a snapshot", id.number());
        }
        if !self.replication.has_backlog && !capabilities.wants_only_snapshot {
            self.replication.id = draw_id(&mut self.rng);
            self.replication.has_backlog = true;
            self.restart_effects(keys);
        }
        self.stop_observing(id);
        let session = self.sessions.flag(id);
        session.is_replica = true;
        session.replying = Replying::Off;
        self.replication
            .attach(id, capabilities, position.is_some(), resumed, keys.now());
    }

    /// Starts a full sync from a snapshot that begins now, in `path` or else in memory. Returns the snapshot's format.
    pub(crate) fn begin_full_sync(
        &mut self,
        keys: &mut Keyspace,
        path: Option<&Path>,
    ) -> io::Result<Format> {
        self.gather_effects();
        self.restart_effects(keys);
        let snapshot = SnapshotFacts {
            files: &self.config.files,
            scratch_file: path.map(|path| (&*self.durability.disk, path)),
            is_common: keys
                .occupied()
                .all(|(_, database)| !database.has_needed_newer_rdb),
            has_libraries: self.scripts.library_counts.0 > 0,
        };
        self.replication
            .begin_full_sync(snapshot, &mut self.rng, |id, line| {
                self.sessions.send(id, |reply| reply.status(line))
            })
    }

    /// Records a `REPLCONF ACK`, and wakes the clients that `WAIT`.
    pub(crate) fn acknowledge(
        &mut self,
        id: SessionId,
        applied: u64,
        synced: Option<u64>,
        now: UnixMillis,
    ) {
        if self.replication.acknowledge(id, applied, synced, now) {
            self.blocked.signal_acknowledged();
            self.count_replicas(now);
        }
    }

    /// Is called when no snapshot could be started.
    pub(crate) fn refuse_full_sync(&mut self, cause: &io::Error) {
        let needs_one = |replica: &Replica| replica.is_waiting() || replica.shares_snapshot();
        self.drop_replicas(needs_one, &format!("its snapshot cannot start: {cause}"));
    }

    /// Records the length of that snapshot, or why it has failed.
    pub(crate) fn end_full_sync(&mut self, outcome: Result<u64, String>) {
        match outcome {
            Ok(len) => self
                .replication
                .replicas
                .iter_mut()
                .for_each(|replica| replica.set_final_len(len, true)),
            Err(cause) => self.drop_replicas(
                Replica::shares_snapshot,
                &format!("its snapshot has failed: {cause}"),
            ),
        }
    }

    /// Is called when a session is a replica no more.
    pub(crate) fn forget_replica(&mut self, id: SessionId) {
        let Replication {
            replicas, spent, ..
        } = &mut self.replication;
        spent.extend(
            replicas
                .extract_if(.., |replica| replica.session == id)
                .map(|replica| replica.stage),
        );
        if !replicas.iter().any(Replica::shares_snapshot) {
            self.durability.snapshots.cancel_for_replicas();
        }
        self.count_replicas(self.clock.now().into());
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
        let dropped = self
            .replication
            .replicas
            .iter()
            .filter(|replica| is_dropped(replica));
        for id in dropped.map(|replica| replica.session).collect::<Vec<_>>() {
            tracing::warn!(
                "dropping the replica that is client {}: {reason}",
                id.number()
            );
            self.disconnect(id, None);
        }
    }
}
