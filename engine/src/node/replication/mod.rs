//! Drives replication, and moves the node from one replication stream to another.

mod apply;
mod download;
mod feed;
mod handover;
mod link;
mod replicas;
mod roles;

use mortise_persistence::position::Position;
use mortise_store::Keyspace;

use crate::node::Core;
use crate::propagation::{Backlog, Readers};
use crate::protocol::draw_id;

impl Core {
    /// The offset of the next effect.
    #[inline]
    pub(crate) fn stream_offset(&self) -> u64 {
        self.replication.backlog.end() + self.effects.len_for_replicas() as u64
    }

    /// Moves the atomic groups that have ended to those who read them.
    pub(crate) fn gather_effects(&mut self) {
        let bytes = self.effects.take(Readers::REPLICAS);
        if self.replication.writes_stream() {
            self.replication.backlog.append(&bytes);
        }
        self.replication
            .tap
            .iter_mut()
            .for_each(|tap| tap.extend_from_slice(&bytes));
    }

    /// Has effects kept if anyone reads them. The next one says which database it is for.
    pub(crate) fn restart_effects(&mut self, keys: &mut Keyspace) {
        self.effects.record(
            Readers::REPLICAS,
            self.replication.writes_stream() || self.replication.tap.is_some(),
        );
        self.effects.peers.has_stream = self.replication.writes_stream();
        self.effects.peers.renamed.clone_from(&self.config.renamed);
        self.choose_events(keys);
    }

    /// Is called when Redis or Valkey reads the stream, here or further down a chain of replicas.
    pub(crate) fn note_peer_replica(&mut self) {
        let peers = &mut self.effects.peers;
        if !std::mem::replace(&mut peers.has_peer, true) && peers.has_used_declared_name {
            self.replication.first_offset_for_peers = self.stream_offset();
        }
    }

    /// Is called when the data has been loaded, and is at this replication position.
    pub(crate) fn enter_stream(&mut self, keys: &mut Keyspace, position: Position) {
        let replication = &mut self.replication;
        (replication.id, replication.former, replication.has_backlog) = (position.id, None, true);
        (replication.backlog, replication.last_needed) =
            (Backlog::starting_at(position.offset), keys.now());
        replication.db = keys.index(position.db).unwrap_or_default();
        replication.first_offset_for_peers = 0;
        if replication.writes_stream() {
            self.fork_stream(keys);
        }
    }

    /// Goes on under another id, which the replicas learn by resuming.
    fn rename_stream(&mut self, id: String) {
        let replication = &mut self.replication;
        let old = std::mem::replace(&mut replication.id, id);
        replication.former = replication
            .has_backlog
            .then(|| (old, replication.backlog.end()));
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
