//! What the rest of the engine does about the machine's decisions.

use mortise_store::{DbIndex, Event, Keyspace, Slice, Slot, SlotSet};

use crate::config::replication::Address;
use crate::node::Core;
use crate::protocol::SessionId;
use crate::session::pubsub::Space;

const REMOVALS_PER_STEP: usize = 128;

impl Core {
    /// Follows the machine's news, unless a script or a load is under way. A new role is taken once the atomic group has ended.
    pub(super) fn apply_cluster_changes(&mut self, keys: &mut Keyspace) {
        let is_busy = self.is_busy();
        let Some(cluster) = self.cluster.as_deref_mut().filter(|_| !is_busy) else {
            return;
        };
        let machine = &cluster.machine;
        if machine.holds_writes() != self.pause.is_handed_over {
            self.pause.is_handed_over = machine.holds_writes();
            self.apply_pause_and_role(keys);
            return self.apply_cluster_changes(keys);
        } else if !std::mem::take(&mut cluster.has_changes) {
            return;
        }
        let was_replica =
            std::mem::replace(&mut cluster.followed, machine.myself().primary).is_some();
        let primary = cluster
            .followed
            .map(|id| &machine.nodes[&id])
            .map(|node| Address {
                host: node.location.ip.clone(),
                port: machine.port_of(node, self.config.replication.uses_tls),
            });
        let wanted = machine
            .myself()
            .slots
            .with(&machine.importing.keys().copied().collect());
        let (regained, heard) = (
            machine.lost.within(&wanted),
            wanted.with(&machine.nodes[&machine.shard_primary()].slots),
        );
        // The keys of a slot that has come back are older than those that come with it.
        regained
            .iter()
            .for_each(|slot| while self.purge(keys, slot) {});
        if was_replica {
            self.account_for_keys(keys);
        }
        self.end_shard_subscriptions(&heard);
        self.redirect_waiters();
        if primary != self.config.replication.primary {
            self.choose_primary(primary);
        }
    }

    /// Ends the subscriptions to shard channels that are not in the slots `heard`.
    fn end_shard_subscriptions(&mut self, heard: &SlotSet) {
        let registry = self.channels.of(Space::Shard);
        let gone = registry
            .names()
            .filter(|name| !heard.contains(Slot::of(name)));
        let gone: Vec<(Vec<u8>, SessionId)> = gone
            .flat_map(|name| registry.members(name).map(move |id| (name.into(), id)))
            .collect();
        for (name, id) in gone {
            self.channels
                .unsubscribe(&mut self.sessions[id], Space::Shard, &name);
            let left = self.sessions[id].subscriptions.count(Space::Shard);
            self.sessions.send(id, |reply| {
                reply.push(3);
                reply.bulk("sunsubscribe");
                reply.bulk(&name);
                reply.count(left);
            });
        }
    }

    /// Removes some keys of a slot that has been lost, and says whether it has found any.
    fn purge(&mut self, keys: &mut Keyspace, slot: Slot) -> bool {
        let db = DbIndex::default();
        let names: Vec<_> = keys
            .database(db)
            .slot_keys(slot)
            .take(REMOVALS_PER_STEP)
            .map(Vec::from)
            .collect();
        for name in &names {
            let mut key = keys.write_in(db, name);
            if key.remove() {
                key.changed(Event::DEL);
                self.effects.add(db, &[b"DEL", name]);
            }
        }
        self.notify_observers(keys, None);
        if let Some(cluster) = self.cluster.as_mut().filter(|_| names.is_empty()) {
            cluster.machine.lost.set(slot, false);
        }
        !names.is_empty()
    }

    /// Says whether more keys are to go.
    pub(super) fn purge_a_slice(&mut self, keys: &mut Keyspace) -> bool {
        if let Some(cluster) = self
            .cluster
            .as_mut()
            .filter(|cluster| cluster.followed.is_some())
        {
            // A replica waits for its primary's removals, and keeps count in case it must finish them.
            let (lost, database) = (&mut cluster.machine.lost, keys.database(DbIndex::default()));
            if !lost.is_empty() && self.durability.loading.is_none() {
                *lost = lost
                    .iter()
                    .filter(|&slot| database.slot_len(slot) > 0)
                    .collect();
            }
            return false;
        }
        let next = |core: &Self| core.cluster.as_ref()?.machine.lost.iter().next();
        if self.is_busy() || keys.keeps_expired_keys() || next(self).is_none() {
            return false;
        }
        Slice::begin(&*self.clock).work(|| {
            let slot = next(self).inspect(|&slot| _ = self.purge(keys, slot));
            self.effects.skip_multi();
            self.end_group();
            slot.is_some()
        })
    }

    /// Comes after a load or a promotion. A primary takes a slot that has keys here and no owner, and opens one that
    /// has another, so that an operator can see it and move the keys.
    pub(crate) fn account_for_keys(&mut self, keys: &Keyspace) {
        let Some(cluster) = self
            .cluster
            .as_mut()
            .filter(|cluster| cluster.machine.myself().primary.is_none())
        else {
            return;
        };
        let (machine, database) = (&mut cluster.machine, keys.database(DbIndex::default()));
        let stray: SlotSet = Slot::all()
            .filter(|&slot| database.slot_len(slot) > 0)
            .collect();
        let (stray, mut free) = (
            stray
                .without(&machine.myself().slots)
                .without(&machine.lost),
            SlotSet::default(),
        );
        for slot in stray.iter() {
            match machine.owner(slot) {
                _ if machine.importing.contains_key(&slot) => {}
                Some(owner) => machine.open_slot(slot, Some(owner)),
                None => _ = free.set(slot, true),
            }
        }
        if !stray.is_empty() {
            let (taken, open) = (free.len(), stray.len() - free.len());
            tracing::warn!(
                "there are keys in slots that were not this node's: it takes {taken}, and is importing {open}"
            );
            machine.assign(&free, Some(machine.me));
            cluster.has_input = true;
        }
    }
}
