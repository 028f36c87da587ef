//! What an operator can have a node do. The commands have checked that it may.

use mortise_store::Slot;

use super::Machine;
use crate::cluster::NodeId;
use crate::cluster::node::{Handshake, Location};

/// How much a `CLUSTER FAILOVER` may leave out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    Orderly,
    /// The primary is not waited for.
    Force,
    /// Nor is there a vote.
    Takeover,
}

impl Machine {
    /// Says whether there is room for another node.
    pub(crate) fn meet(&mut self, location: Location) -> bool {
        self.start_handshake(location, Handshake::Meet)
    }

    pub(crate) fn set_own_epoch(&mut self, epoch: u64) {
        self.set_epoch(self.me, epoch);
    }

    /// Takes a new epoch without a vote, unless it has the highest. Says whether it has taken one.
    pub(crate) fn bump_epoch(&mut self) -> bool {
        let is_due = self.myself().epoch < self.current_epoch.max(1);
        if is_due {
            let epoch = self.next_epoch();
            self.set_own_epoch(epoch);
        }
        is_due
    }

    pub(crate) fn fail_over(&mut self, urgency: Urgency) {
        if urgency == Urgency::Takeover {
            let epoch = self.next_epoch();
            self.take_over(epoch);
        } else {
            self.start_takeover(urgency == Urgency::Force);
        }
    }

    /// Notes that a slot is on its way to another node, or from it if this one lacks the slot, or neither.
    pub(crate) fn open_slot(&mut self, slot: Slot, other: Option<NodeId>) {
        let open = if self.myself().slots.contains(slot) {
            &mut self.migrating
        } else {
            &mut self.importing
        };
        open.remove(&slot);
        open.extend(other.map(|other| (slot, other)));
        self.changed();
    }

    /// Ends a slot's migration. Its new owner must win against the old one's claims, and so takes a new epoch.
    pub(crate) fn hand_slot(&mut self, slot: Slot, owner: NodeId) {
        let (was_own, is_imported) = (
            self.myself().slots.contains(slot),
            self.importing.contains_key(&slot),
        );
        self.assign(&[slot].into_iter().collect(), Some(owner));
        self.migrating.remove(&slot);
        if owner == self.me && is_imported {
            self.bump_epoch();
            self.announce(|_| true);
        } else if was_own && !self.myself().votes() && self.settings.replicas_migrate {
            self.replicate(owner);
        }
    }

    /// Leaves the cluster, and with `is_hard` becomes another node.
    pub(crate) fn reset(&mut self, is_hard: bool) {
        self.links
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|link| self.close(link));
        self.set_role(self.me, None);
        self.assign(&self.myself().slots.clone(), None);
        self.nodes.retain(|&id, _| id == self.me);
        self.node_mut(self.me).shard = NodeId::draw(&mut self.rng);
        (
            self.importing,
            self.unclaimed,
            self.forgotten,
            self.handover,
        ) = Default::default();
        if let Some((_, mut myself)) = is_hard.then(|| self.nodes.pop_first()).flatten() {
            (self.me, self.current_epoch, self.last_vote, myself.epoch) =
                (NodeId::draw(&mut self.rng), 0, 0, 0);
            self.nodes.insert(self.me, myself);
        }
    }

    /// Has the file written, though it seems to be up to date.
    pub(crate) fn insist_on_saving(&mut self) {
        self.changed();
    }
}
