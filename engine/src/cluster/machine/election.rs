//! How a replica replaces its primary.
//!
//! It starts a new epoch and asks the primaries for their votes. Each has one vote an epoch, so at most one replica wins
//! any, and its claim to the slots then beats all earlier ones.
//!
//! For `CLUSTER FAILOVER` the primary first holds its writes, and the replica waits until it has them all.

use std::collections::BTreeSet;

use mortise_store::UnixMillis;

use super::Machine;
use crate::cluster::message::{Body, Header, Marks};
use crate::cluster::{LinkId, NodeId};

/// The milliseconds after which a replica gives up a `CLUSTER FAILOVER`. Its primary holds its writes for twice as long.
const TIMEOUT: i64 = 5000;

pub(super) struct Election {
    /// When the votes are asked for, if no sibling has more data.
    start: UnixMillis,
    /// Once they have been, the epoch that they are for.
    epoch: Option<u64>,
    votes: BTreeSet<NodeId>,
}

/// A replica's side of `CLUSTER FAILOVER`.
pub(super) struct Takeover {
    deadline: UnixMillis,
    /// The offset that it must reach, once that is known.
    goal: Option<u64>,
    /// Whether the primary is not asked for that.
    is_forced: bool,
}

/// The primary's side.
pub(super) struct Handover {
    deadline: UnixMillis,
    heir: NodeId,
}

impl Machine {
    pub(crate) fn holds_writes(&self) -> bool {
        self.handover.is_some()
    }

    pub(super) fn start_takeover(&mut self, is_forced: bool) {
        self.takeover = Some(Takeover {
            deadline: self.after(TIMEOUT),
            goal: None,
            is_forced,
        });
        self.election = None;
        match self.nodes[&self.shard_primary()].link {
            Some(link) if !is_forced => self.send(link, &Body::Handover),
            _ => self.stand_for_election(),
        }
    }

    pub(super) fn start_handover(&mut self, heir: NodeId) {
        if self.nodes[&heir].primary == Some(self.me)
            && self.myself().primary.is_none()
            && !self.facts.is_busy
        {
            tracing::info!("holding all writes, for node {heir} to take over");
            self.handover = Some(Handover {
                deadline: self.after(2 * TIMEOUT),
                heir,
            });
            self.ping(heir);
        }
    }

    pub(super) fn note_final_offset(&mut self, header: &Header) {
        let is_final =
            header.marks.contains(Marks::PAUSED) && self.myself().primary == Some(header.sender);
        if let Some(takeover) = self.takeover.as_mut().filter(|_| is_final) {
            takeover.goal.get_or_insert(header.offset);
            self.stand_for_election();
        }
    }

    pub(super) fn tick_handover(&mut self) {
        let now = self.now();
        let is_late = self
            .takeover
            .take_if(|takeover| takeover.deadline < now)
            .is_some()
            | self
                .handover
                .take_if(|handover| handover.deadline < now)
                .is_some();
        if is_late {
            tracing::warn!("the failover that was asked for has not come about in time");
        }
        self.handover
            .as_ref()
            .map(|handover| handover.heir)
            .into_iter()
            .for_each(|heir| self.ping(heir));
    }

    /// Whether its data is recent enough for this replica to take over unasked.
    fn is_fresh(&self) -> bool {
        let (timeout, factor) = (self.settings.timeout, self.settings.validity_factor);
        let oldest = self.facts.sync_period + timeout * (factor + 1);
        factor == 0
            || self
                .facts
                .last_synced
                .is_some_and(|time| self.since(time) <= oldest)
    }

    /// How long it lets others go first: siblings that have more data, and the replicas of other failed primaries, with
    /// whom it would split an epoch's votes.
    fn courtesy(&self, primary: NodeId) -> i64 {
        let siblings = self
            .replicas_of(primary)
            .filter(|&(id, node)| id != self.me && !node.never_fails_over);
        let ahead = siblings
            .filter(|(_, node)| node.offset > self.facts.offset)
            .count();
        let failed = self
            .nodes
            .range(..primary)
            .filter(|(_, node)| node.has_failed() && node.votes())
            .count();
        (1000 * ahead + 500 * failed) as i64
    }

    pub(super) fn stand_for_election(&mut self) {
        let Some(primary) = self.myself().primary else {
            return;
        };
        let has_reached = |goal| self.facts.last_synced.is_some() && self.facts.offset >= goal;
        let is_asked = self
            .takeover
            .as_ref()
            .is_some_and(|own| own.is_forced || own.goal.is_some_and(has_reached));
        let is_needed =
            self.nodes[&primary].has_failed() && !self.settings.never_fails_over && self.is_fresh();
        if !(is_asked || is_needed) || !self.nodes[&primary].votes() || self.facts.is_busy {
            return;
        }
        // A primary votes for one replica of a shard in this time, so the next try comes after twice that.
        let term = (2 * self.settings.timeout).max(2000);
        match &self.election {
            Some(Election {
                start,
                epoch: Some(epoch),
                votes,
            }) if self.since(*start) <= 2 * term => {
                if self.since(*start) <= term && votes.len() >= self.quorum() {
                    self.take_over(*epoch);
                }
            }
            Some(Election {
                start, epoch: None, ..
            }) if !is_asked && self.since(*start) < self.courtesy(primary) => {}
            Some(Election { epoch: None, .. }) => self.ask_for_votes(),
            None if is_asked => self.ask_for_votes(),
            // The news of the failure needs time to reach the voters.
            _ => {
                let delay = 500 + self.rng.below(500) as i64;
                self.election = Some(Election {
                    start: self.after(delay),
                    epoch: None,
                    votes: BTreeSet::new(),
                });
                self.announce(|node| node.primary == Some(primary));
            }
        }
    }

    fn ask_for_votes(&mut self) {
        let epoch = self.next_epoch();
        tracing::info!("asking for votes in epoch {epoch}");
        self.election = Some(Election {
            start: self.now(),
            epoch: Some(epoch),
            votes: BTreeSet::new(),
        });
        self.broadcast(&Body::VoteRequest, |_| true);
    }

    pub(super) fn consider_vote(&mut self, link: LinkId, request: &Header) {
        let Some((&id, primary)) = request.primary.and_then(|id| self.nodes.get_key_value(&id))
        else {
            return;
        };
        let is_due =
            primary.has_failed() && self.since(primary.times.vote) >= 2 * self.settings.timeout;
        if self.myself().votes()
            && request.current_epoch == self.current_epoch
            && self.last_vote < self.current_epoch
            && (is_due || request.marks.contains(Marks::FORCED))
            && self.rivals(request).next().is_none()
        {
            tracing::info!(
                "voting for node {} in epoch {}",
                request.sender,
                self.current_epoch
            );
            (self.last_vote, self.node_mut(id).times.vote) = (self.current_epoch, self.now());
            self.changed();
            self.send(link, &Body::Vote);
        }
    }

    pub(super) fn count_vote(&mut self, vote: &Header) {
        if let Some(election) = &mut self.election
            && election.epoch == Some(vote.current_epoch)
            && self.nodes[&vote.sender].votes()
        {
            election.votes.insert(vote.sender);
            self.stand_for_election();
        }
    }

    pub(super) fn take_over(&mut self, epoch: u64) {
        let former = self.shard_primary();
        tracing::info!("taking over from node {former}, in epoch {epoch}");
        let slots = self.nodes[&former].slots.without(&self.unclaimed);
        self.set_role(self.me, None);
        self.set_epoch(self.me, epoch);
        self.assign(&slots, Some(self.me));
        self.announce(|_| true);
    }
}
