//! Turns a primary into a replica, and back.

use mortise_store::Keyspace;

use crate::config::replication::Address;
use crate::node::Core;
use crate::protocol::Error;
use crate::replication::Upstream;

const UNBLOCKED: Error = Error::new(
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)",
);

impl Core {
    /// Names the primary, which is followed once the running atomic group has ended.
    pub(crate) fn choose_primary(&mut self, primary: Option<Address>) {
        self.config.replication.primary = primary;
        (self.replication.has_new_role, self.durability.has_actions) = (true, true);
    }

    /// Takes the role that `replicaof` gives it. No atomic group of effects is open.
    pub(crate) fn apply_role(&mut self, keys: &mut Keyspace) {
        self.gather_effects();
        self.cut_link(keys.now());
        let was_replica = self.replication.is_replica();
        self.replication.has_new_role = false;
        self.replication.upstream = Upstream::of(self.config.replication.primary.clone());
        match &self.replication.upstream.address {
            Some(address) => {
                tracing::info!("this is now a replica of {address}");
                self.restart_effects(keys);
                if !was_replica {
                    self.unblock_all_clients();
                }
            }
            None if was_replica => {
                tracing::info!("this is now a primary");
                self.replication.last_needed = keys.now();
                self.fork_stream(keys);
            }
            None => {}
        }
        self.limit.reset();
        self.count_replicas(keys.now());
        self.apply_pause_and_role(keys);
    }

    /// Nothing that a primary's clients wait for will come about here.
    fn unblock_all_clients(&mut self) {
        for id in self
            .sessions
            .iter()
            .map(|session| session.id)
            .collect::<Vec<_>>()
        {
            self.sessions[id].last_effect = 0;
            if self.unblock(id, Some(&UNBLOCKED)) {
                self.disconnect(id, Some(id));
            }
        }
    }
}
