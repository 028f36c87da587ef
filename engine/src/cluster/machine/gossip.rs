//! Heartbeats: how nodes meet, and what they tell each other of third ones.

use mortise_store::UnixMillis;

use super::{MOST_NODES, Machine};
use crate::cluster::message::{Beat, Body, Flags, Gossip, Header, Rumour};
use crate::cluster::node::{Handshake, Health, Location, Node};
use crate::cluster::{LinkId, NodeId};

/// For how many milliseconds rumours do not bring back a node that has been forgotten.
const OBLIVION: i64 = 60_000;

/// How far ahead of this node's clock another's may be, in milliseconds, for its times to be believed.
const CLOCK_SLACK: i64 = 500;

impl Node {
    pub(super) fn flags(&self) -> Flags {
        let mut flags = match self.primary {
            _ if self.handshake.is_some() => Flags::HANDSHAKE,
            Some(_) => Flags::REPLICA,
            None => Flags::PRIMARY,
        };
        flags.set(Flags::SUSPECTED, self.health == Health::Suspected);
        flags.set(Flags::FAILED, self.has_failed());
        flags.set(Flags::NO_ADDRESS, self.location.ip.is_empty());
        flags.set(Flags::NO_FAILOVER, self.never_fails_over);
        flags | Flags::KNOWS_EXTENSIONS
    }
}

impl Machine {
    /// It names a tenth of the nodes, or three, drawn at random, and all those whose failure is still to be dealt with.
    pub(super) fn gossip(&mut self, receiver: Option<NodeId>) -> Gossip {
        let is_third = |id: NodeId| id != self.me && Some(id) != receiver;
        let (mut told, mut others): (Vec<_>, Vec<_>) = (self.nodes.iter())
            .filter(|(id, node)| is_third(**id) && node.handshake.is_none())
            .partition(|(_, node)| {
                node.health == Health::Suspected || node.has_failed() && node.votes()
            });
        others.retain(|(_, node)| {
            !node.location.ip.is_empty() && (node.link.is_some() || node.votes())
        });
        for _ in 0..(self.nodes.len() / 10).max(3).min(others.len()) {
            told.push(others.swap_remove(self.rng.below(others.len())));
        }
        let seconds = |time: UnixMillis| (time.0 / 1000) as u32;
        let rumours = told.into_iter().map(|(&id, node)| Rumour {
            id,
            ping: node.times.ping.map_or(0, seconds),
            pong: seconds(node.times.pong),
            location: node.location.clone(),
            flags: node.flags(),
        });
        let forgotten = self
            .forgotten
            .iter()
            .map(|(&id, &until)| (id, -self.since(until) / 1000));
        let Node {
            hostname,
            nickname,
            shard,
            ..
        } = self.myself();
        Gossip {
            rumours: rumours.collect(),
            hostname: hostname.clone(),
            nickname: nickname.clone(),
            shard: Some(*shard),
            forgotten: forgotten
                .filter(|&(_, left)| left > 0)
                .map(|(id, left)| (id, left as u64))
                .collect(),
        }
    }

    pub(super) fn hear_heartbeat(
        &mut self,
        link: LinkId,
        header: &Header,
        beat: Beat,
        gossip: Gossip,
    ) {
        let (sender, ends) = (header.sender, self.links[&link].ends);
        if let Some((peer, local)) = ends.filter(|_| beat != Beat::Pong) {
            let own = &self.myself().location;
            if self.settings.announced_ip.is_empty() && (own.ip.is_empty() || beat == Beat::Meet) {
                self.relocate(
                    self.me,
                    Location {
                        ip: local.to_string(),
                        ..*own
                    },
                );
            }
            let mut location = header.location.clone();
            if location.ip.is_empty() {
                location.ip = peer.to_string();
            }
            if self.is_member(sender) {
                self.relocate(sender, location);
            } else if beat == Beat::Meet && sender != self.me {
                self.start_handshake(location, Handshake::Answer);
                gossip
                    .rumours
                    .iter()
                    .for_each(|rumour| self.learn_of(rumour));
            }
        } else if ends.is_none() && !self.check_identity(link, header) {
            return;
        }
        if self.is_member(sender) {
            if ends.is_none() && beat == Beat::Pong {
                self.hear_pong(sender);
            }
            self.node_mut(sender).never_fails_over = header.flags.contains(Flags::NO_FAILOVER);
            self.hear_claims(link, header);
            self.hear_gossip(sender, gossip);
        }
        // Any update goes first, so a node that has had its pong knows whether it has been replaced.
        if beat != Beat::Pong {
            let gossip = self.gossip(Some(sender));
            self.send(link, &Body::Heartbeat(Beat::Pong, gossip));
        }
    }

    /// Says whether the node that has answered on a dialled link is the one that was meant. That ends a handshake.
    fn check_identity(&mut self, link: LinkId, header: &Header) -> bool {
        let (Some(meant), sender) = (self.links[&link].node, header.sender) else {
            return false;
        };
        match self.nodes[&meant].handshake {
            None if meant == sender => return true,
            None => {
                tracing::warn!("node {sender} answers at the address of {meant}");
                self.relocate(meant, Location::default());
            }
            Some(_) if self.nodes.contains_key(&sender) => {
                if self.is_member(sender) {
                    self.relocate(sender, self.nodes[&meant].location.clone());
                }
                self.remove(meant);
            }
            Some(_) => {
                let Some(mut node) = self.nodes.remove(&meant) else {
                    return false;
                };
                (node.handshake, node.location.port, node.location.other_port) =
                    (None, header.location.port, header.location.other_port);
                self.nodes.insert(sender, node);
                self.forgotten.remove(&sender);
                self.links
                    .entry(link)
                    .and_modify(|link| link.node = Some(sender));
                self.note_sender(link, header);
                self.changed();
                tracing::info!("node {sender} has joined");
                return true;
            }
        }
        false
    }

    fn hear_gossip(&mut self, sender: NodeId, gossip: Gossip) {
        self.rename(sender, &gossip.hostname, &gossip.nickname);
        let primary = self.nodes[&sender]
            .primary
            .and_then(|primary| self.nodes.get(&primary));
        primary
            .map(|primary| primary.shard)
            .or(gossip.shard)
            .into_iter()
            .for_each(|shard| self.move_to_shard(sender, shard));
        for rumour in gossip.rumours.iter().filter(|rumour| rumour.id != sender) {
            if self.is_member(rumour.id) {
                self.hear_rumour(sender, rumour);
            } else {
                self.learn_of(rumour);
            }
        }
        for (id, seconds) in gossip.forgotten {
            if self.is_member(id) && id != sender && self.myself().primary != Some(id) {
                self.forget_for(id, 1000 * seconds.min(OBLIVION as u64 / 1000) as i64);
            }
        }
    }

    fn hear_rumour(&mut self, sender: NodeId, rumour: &Rumour) {
        let is_silent = rumour.flags.intersects(Flags::SUSPECTED | Flags::FAILED);
        self.hear_report(sender, rumour.id, is_silent);
        let (latest, pong) = (
            self.after(CLOCK_SLACK),
            UnixMillis(1000 * i64::from(rumour.pong)),
        );
        let node = self.node_mut(rumour.id);
        // A pong that another has had spares this node a ping.
        if !is_silent && node.times.ping.is_none() && node.reports.is_empty() && pong <= latest {
            node.times.pong = node.times.pong.max(pong);
        }
        if !is_silent && node.health != Health::Well && !rumour.location.ip.is_empty() {
            self.relocate(rumour.id, rumour.location.clone());
        }
    }

    fn learn_of(&mut self, rumour: &Rumour) {
        if !self.nodes.contains_key(&rumour.id)
            && !self.forgotten.contains_key(&rumour.id)
            && !rumour
                .flags
                .intersects(Flags::NO_ADDRESS | Flags::HANDSHAKE)
            && !rumour.location.ip.is_empty()
            && self.nodes.len() < MOST_NODES
        {
            let mut node = Node::new(
                rumour.location.clone(),
                NodeId::draw(&mut self.rng),
                self.now(),
            );
            node.primary = rumour
                .flags
                .contains(Flags::REPLICA)
                .then_some(NodeId::UNKNOWN);
            self.nodes.insert(rumour.id, node);
            self.changed();
        }
    }

    /// Adds a node under an id of chance, until it has told its own. Says whether there is room.
    pub(super) fn start_handshake(&mut self, location: Location, handshake: Handshake) -> bool {
        let has_room = self.nodes.len() < MOST_NODES;
        if has_room
            && !self
                .nodes
                .values()
                .any(|node| node.handshake.is_some() && node.location == location)
        {
            let node = Node::new(location, NodeId::draw(&mut self.rng), self.now());
            self.nodes.insert(
                NodeId::draw(&mut self.rng),
                Node {
                    handshake: Some(handshake),
                    ..node
                },
            );
        }
        has_room
    }

    pub(super) fn relocate(&mut self, id: NodeId, location: Location) {
        let node = self.node_mut(id);
        if node.location != location {
            let has_moved =
                (&node.location.ip, node.location.bus_port) != (&location.ip, location.bus_port);
            node.location = location;
            node.link
                .filter(|_| has_moved)
                .into_iter()
                .for_each(|link| self.close(link));
            self.changed();
        }
    }

    pub(super) fn rename(&mut self, id: NodeId, hostname: &str, nickname: &str) {
        let node = self.node_mut(id);
        if (&*node.hostname, &*node.nickname) != (hostname, nickname) {
            (node.hostname, node.nickname) = (hostname.into(), nickname.into());
            self.changed();
        }
    }

    /// Drops a node, and has the others drop it too.
    pub(crate) fn forget(&mut self, id: NodeId) {
        self.forget_for(id, OBLIVION);
    }

    pub(crate) fn has_forgotten(&self, id: NodeId) -> bool {
        self.forgotten.contains_key(&id)
    }

    fn forget_for(&mut self, id: NodeId, millis: i64) {
        if self.forgotten.len() < MOST_NODES {
            self.forgotten.insert(id, self.after(millis));
        }
        self.remove(id);
    }

    pub(super) fn remove(&mut self, id: NodeId) {
        let links = self
            .links
            .iter()
            .filter(|(_, link)| link.node == Some(id))
            .map(|(&link, _)| link);
        links
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|link| self.close(link));
        if let Some(node) = self
            .nodes
            .remove(&id)
            .filter(|node| node.handshake.is_none())
        {
            self.unclaimed = self.unclaimed.without(&node.slots);
            self.nodes
                .values_mut()
                .for_each(|node| _ = node.reports.remove(&id));
            self.migrating.retain(|_, other| *other != id);
            self.importing.retain(|_, other| *other != id);
            self.changed();
        }
    }
}
