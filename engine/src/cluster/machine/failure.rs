//! Which nodes have failed, and whether the cluster is up.
//!
//! A node that is silent for the timeout is suspected. Once most primaries suspect it, it has failed, and all are told.

use mortise_store::SLOTS;

use super::Machine;
use crate::cluster::NodeId;
use crate::cluster::message::Body;
use crate::cluster::node::{Health, Node};

impl Machine {
    pub(crate) fn voters(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().filter(|node| node.votes())
    }

    pub(super) fn quorum(&self) -> usize {
        self.voters().count() / 2 + 1
    }

    pub(super) fn suspect_the_silent(&mut self) {
        let (timeout, now, mut suspects) = (self.settings.timeout, self.now(), Vec::new());
        for (&id, node) in self
            .nodes
            .iter_mut()
            .filter(|(_, node)| node.handshake.is_none())
        {
            node.reports.retain(|_, time| now.0 - time.0 <= 2 * timeout);
            let is_silent = node
                .times
                .ping
                .is_some_and(|ping| now.0 - ping.max(node.times.heard).0 > timeout);
            if is_silent && node.health == Health::Well {
                node.health = Health::Suspected;
                suspects.push(id);
            }
        }
        // Waiting for the next heartbeats would put a failover off by up to half the timeout.
        if self.myself().votes() && suspects.iter().any(|id| self.nodes[id].votes()) {
            self.announce(Node::votes);
        }
        suspects.into_iter().for_each(|id| self.weigh_reports(id));
    }

    pub(super) fn hear_report(&mut self, sender: NodeId, id: NodeId, is_silent: bool) {
        let now = self.now();
        if is_silent && self.nodes[&sender].votes() {
            self.node_mut(id).reports.insert(sender, now);
            self.weigh_reports(id);
        } else {
            self.node_mut(id).reports.remove(&sender);
        }
    }

    fn weigh_reports(&mut self, id: NodeId) {
        let Node {
            health: Health::Suspected,
            reports,
            ..
        } = &self.nodes[&id]
        else {
            return;
        };
        let reporters = reports
            .keys()
            .chain([&self.me])
            .filter(|reporter| self.nodes[reporter].votes());
        if reporters.count() >= self.quorum() {
            self.hear_failure(id);
            self.broadcast(&Body::Fail(id), |_| true);
        }
    }

    pub(super) fn hear_failure(&mut self, id: NodeId) {
        if self.is_member(id) && !self.nodes[&id].has_failed() {
            tracing::warn!("node {id} has failed");
            self.node_mut(id).health = Health::Failed(self.now());
        }
    }

    /// A failed primary that answers again stays so for a while, since its replicas may be at an election.
    pub(super) fn hear_pong(&mut self, id: NodeId) {
        let (now, timeout) = (self.now(), self.settings.timeout);
        let node = self.node_mut(id);
        (node.times.pong, node.times.ping, node.is_unheard) = (now, None, false);
        match node.health {
            Health::Failed(time) if node.votes() && now.0 - time.0 <= 2 * timeout => return,
            Health::Failed(_) => tracing::info!("node {id} is back"),
            _ => {}
        }
        node.health = Health::Well;
    }

    pub(super) fn review_state(&mut self) {
        let covered: usize = self
            .voters()
            .filter(|node| !node.has_failed())
            .map(|node| node.slots.len())
            .sum();
        let reachable = self
            .voters()
            .filter(|node| node.health == Health::Well && !node.is_unheard)
            .count();
        let is_among_most = reachable >= self.quorum();
        if !is_among_most && self.myself().votes() {
            let longest = if self.has_been_up { 5000 } else { 2000 };
            self.down_until = self.after(self.settings.timeout.clamp(500, longest));
        }
        let is_up = is_among_most
            && (covered == SLOTS || !self.settings.needs_all_slots)
            && (self.now() >= self.down_until || !self.myself().votes());
        if is_up != self.is_up {
            tracing::info!("the cluster is {}", if is_up { "up" } else { "down" });
            (self.is_up, self.has_been_up, self.has_news) = (is_up, true, true);
        }
    }
}
