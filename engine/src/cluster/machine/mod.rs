//! One node's part in the cluster, as a state machine without I/O.
//!
//! It is told the time and what has happened on its links, and answers with orders. They are handed out only once what
//! they rest on has been saved, so a node never says anything that it could forget in a crash.

mod admin;
mod election;
mod failure;
mod file;
mod gossip;
mod links;
mod ownership;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use election::{Election, Handover, Takeover};
use mortise_encodings::Rng;
use mortise_store::{Slot, SlotSet, UnixMillis};

use super::message::{Body, Header, KINDS};
use super::node::{Location, Node};
use super::{LinkId, NodeId};
use crate::config::cluster::Settings;

pub(crate) use admin::Urgency;
pub(crate) use links::Link;

/// The milliseconds between its rounds of upkeep.
pub(crate) const PERIOD: i64 = 100;

/// The most nodes that it keeps. The protocol is made for about a thousand.
const MOST_NODES: usize = 2048;

pub(crate) enum Action {
    Connect(LinkId, String, u16),
    Send(LinkId, Arc<[u8]>),
    Close(LinkId),
    /// Another node's client has published this.
    Deliver {
        is_for_shard: bool,
        channel: Vec<u8>,
        message: Vec<u8>,
    },
}

/// What it needs to know of the rest of the engine.
#[derive(Clone, Copy, Default)]
pub(crate) struct Facts {
    /// It never goes back.
    pub(crate) now: UnixMillis,
    pub(crate) offset: u64,
    /// When a replica last heard from its primary on a link that was up, if it ever has.
    pub(crate) last_synced: Option<UnixMillis>,
    /// The milliseconds for which such a link may be silent, though all is well.
    pub(crate) sync_period: i64,
    /// Whether a script or a load has the data half done.
    pub(crate) is_busy: bool,
    pub(crate) longest_publication: usize,
}

/// How many messages of each kind there have been.
#[derive(Default)]
pub(crate) struct Traffic {
    pub(crate) sent: [u64; KINDS.len()],
    pub(crate) received: [u64; KINDS.len()],
}

pub(crate) struct Machine {
    pub(crate) me: NodeId,
    /// It is among them.
    pub(crate) nodes: BTreeMap<NodeId, Node>,
    /// The highest epoch that it has heard of.
    pub(crate) current_epoch: u64,
    last_vote: u64,
    /// The slots that are on their way out, and in, with the node at the other end.
    pub(crate) migrating: BTreeMap<Slot, NodeId>,
    pub(crate) importing: BTreeMap<Slot, NodeId>,
    /// Slots whose owner does not claim them itself. They stay with it until anyone does.
    unclaimed: SlotSet,
    /// Slots that this shard has lost to others' claims, and whose keys are to go.
    pub(crate) lost: SlotSet,
    /// The nodes that rumours do not bring back, each until its time.
    forgotten: BTreeMap<NodeId, UnixMillis>,

    pub(crate) links: BTreeMap<LinkId, Link>,
    links_opened: u64,
    pub(crate) traffic: Traffic,
    actions: Vec<Action>,

    election: Option<Election>,
    takeover: Option<Takeover>,
    handover: Option<Handover>,
    is_up: bool,
    /// A primary that has been among a minority stays down until then, to learn whether it has been replaced.
    down_until: UnixMillis,
    has_been_up: bool,

    pub(crate) settings: Settings,
    pub(crate) facts: Facts,
    rounds: u64,
    rng: Rng,
    is_saved: bool,
    /// Whether the slots that it serves, or its role, may have changed since this was last cleared.
    pub(super) has_news: bool,
}

impl Machine {
    /// A node that knows no other.
    pub(super) fn new(mut rng: Rng, now: UnixMillis) -> Self {
        let me = NodeId::draw(&mut rng);
        Self {
            me,
            nodes: [(
                me,
                Node::new(Location::default(), NodeId::draw(&mut rng), now),
            )]
            .into(),
            current_epoch: 0,
            last_vote: 0,
            migrating: BTreeMap::new(),
            importing: BTreeMap::new(),
            unclaimed: SlotSet::default(),
            lost: SlotSet::default(),
            forgotten: BTreeMap::new(),
            links: BTreeMap::new(),
            links_opened: 0,
            traffic: Traffic::default(),
            actions: Vec::new(),
            election: None,
            takeover: None,
            handover: None,
            is_up: false,
            down_until: UnixMillis::default(),
            has_been_up: false,
            settings: Settings::default(),
            facts: Facts {
                now,
                ..Facts::default()
            },
            rounds: 0,
            rng,
            is_saved: false,
            has_news: true,
        }
    }

    /// Takes the directives, and the ports to announce.
    pub(super) fn configure(&mut self, settings: &Settings, mut location: Location) {
        // An address that has been learnt from a link stays, unless another is announced.
        let is_learnt = settings.announced_ip.is_empty() && self.settings.announced_ip.is_empty();
        location.ip = if is_learnt {
            &self.myself().location.ip
        } else {
            &settings.announced_ip
        }
        .clone();
        self.relocate(self.me, location);
        self.rename(
            self.me,
            &settings.announced_hostname,
            &settings.announced_nickname,
        );
        self.node_mut(self.me).never_fails_over = settings.never_fails_over;
        (self.settings, self.has_news) = (settings.clone(), true);
    }

    pub(crate) fn myself(&self) -> &Node {
        &self.nodes[&self.me]
    }

    /// A node's offset in the replication stream, as last heard.
    pub(crate) fn offset_of(&self, id: NodeId) -> u64 {
        if id == self.me {
            self.facts.offset
        } else {
            self.nodes[&id].offset
        }
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes
            .get_mut(&id)
            .expect("only a node that is known is changed")
    }

    /// Whether clients are served.
    pub(crate) fn is_up(&self) -> bool {
        self.is_up && self.is_saved
    }

    fn now(&self) -> UnixMillis {
        self.facts.now
    }

    /// The milliseconds since then.
    fn since(&self, then: UnixMillis) -> i64 {
        self.now().0 - then.0
    }

    fn after(&self, millis: i64) -> UnixMillis {
        UnixMillis(self.now().0 + millis)
    }

    /// Notes that what the file holds has changed.
    fn changed(&mut self) {
        (self.is_saved, self.has_news) = (false, true);
    }

    /// A round of upkeep, which is due every [`PERIOD`].
    pub(crate) fn tick(&mut self) {
        self.rounds += 1;
        let now = self.now();
        self.forgotten.retain(|_, until| *until > now);
        self.tick_links();
        self.suspect_the_silent();
        self.tick_handover();
        self.stand_for_election();
        self.choose_primary();
    }

    /// Has `save` make the file's new text last, if it has any, and gives the orders. While the file cannot be saved, the
    /// node sends nothing and serves no key.
    pub(super) fn release(&mut self, save: impl FnOnce(&str) -> bool) -> Vec<Action> {
        self.review_state();
        if !self.is_saved {
            (self.is_saved, self.has_news) = (save(&self.to_file()), true);
        }
        if !self.is_saved {
            self.actions
                .retain(|action| !matches!(action, Action::Send(..)));
        }
        std::mem::take(&mut self.actions)
    }

    fn hear(&mut self, link: LinkId, header: &Header, body: Body<'_>) {
        if let Some(count) = self.traffic.received.get_mut(usize::from(body.kind())) {
            *count += 1;
        }
        let sender = header.sender;
        if self.is_member(sender) {
            self.note_sender(link, header);
        }
        match body {
            Body::Heartbeat(beat, gossip) => self.hear_heartbeat(link, header, beat, gossip),
            _ if !self.is_member(sender) => {}
            Body::Fail(id) => self.hear_failure(id),
            Body::Publish {
                is_for_shard,
                channel,
                message,
            } => self.actions.push(Action::Deliver {
                is_for_shard,
                channel: channel.into(),
                message: message.into(),
            }),
            Body::VoteRequest => self.consider_vote(link, header),
            Body::Vote => self.count_vote(header),
            Body::Update {
                owner,
                epoch,
                slots,
            } => self.hear_update(owner, epoch, &slots),
            Body::Handover => self.start_handover(sender),
            Body::Other(_) => {}
        }
    }

    /// Whether that is another node of the cluster, whose word counts.
    fn is_member(&self, id: NodeId) -> bool {
        id != self.me
            && self
                .nodes
                .get(&id)
                .is_some_and(|node| node.handshake.is_none())
    }

    /// Takes in what any message says of a member.
    fn note_sender(&mut self, link: LinkId, header: &Header) {
        let now = self.now();
        self.links
            .entry(link)
            .and_modify(|link| _ = link.node.get_or_insert(header.sender));
        let node = self.node_mut(header.sender);
        (node.times.heard, node.offset) = (now, header.offset);
        self.raise_epoch(header.current_epoch);
        self.note_final_offset(header);
    }

    fn raise_epoch(&mut self, epoch: u64) {
        if epoch > self.current_epoch {
            self.current_epoch = epoch;
            self.changed();
        }
    }

    /// Starts an epoch that this node has not heard of.
    fn next_epoch(&mut self) -> u64 {
        self.raise_epoch(self.current_epoch.saturating_add(1));
        self.current_epoch
    }

    /// Passes a client's message on to all nodes, or to those of this shard.
    pub(super) fn publish(&mut self, is_for_shard: bool, channel: &[u8], message: &[u8]) {
        let shard = self.myself().shard;
        let body = Body::Publish {
            is_for_shard,
            channel,
            message,
        };
        self.broadcast(&body, |node| !is_for_shard || node.shard == shard);
    }
}
