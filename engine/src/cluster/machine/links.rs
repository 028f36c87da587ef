//! Links, and the messages that go over them.
//!
//! Each node opens one link to every other, pings on it, and reads the pongs from it. So two nodes have two links.

use std::net::IpAddr;
use std::sync::Arc;

use mortise_store::UnixMillis;

use super::{Action, Machine, PERIOD};
use crate::cluster::message::{self, Beat, Body, Flags, Header, Malformed, Marks};
use crate::cluster::node::{Handshake, Location, Node};
use crate::cluster::{LinkId, NodeId};

/// The longest message but a member's publication. Gossip about the most nodes fits.
const LONGEST_MESSAGE: usize = 1 << 20;

/// Once a second, of so many nodes drawn at random, the one that has been silent longest gets a ping.
const DRAWN: usize = 5;

pub(crate) struct Link {
    /// The node at its other end. One that was accepted has none until a member has spoken on it.
    pub(crate) node: Option<NodeId>,
    pub(crate) opened: UnixMillis,
    pub(super) heard: Option<UnixMillis>,
    /// The other end's address and this one's, if it was accepted.
    pub(super) ends: Option<(IpAddr, IpAddr)>,
    /// The start of a message.
    input: Vec<u8>,
}

impl Machine {
    pub(crate) fn accepted(&mut self, id: LinkId, peer: IpAddr, local: IpAddr) {
        let ends = Some((peer.to_canonical(), local.to_canonical()));
        self.links.insert(
            id,
            Link {
                node: None,
                opened: self.now(),
                heard: None,
                ends,
                input: Vec::new(),
            },
        );
    }

    /// Is called when a link has ended.
    pub(crate) fn closed(&mut self, id: LinkId) {
        if let Some(node) = self
            .links
            .remove(&id)
            .and_then(|link| self.nodes.get_mut(&link.node?))
        {
            node.link.take_if(|own| *own == id);
        }
    }

    pub(in crate::cluster) fn close(&mut self, id: LinkId) {
        self.closed(id);
        self.actions.push(Action::Close(id));
    }

    /// Takes the next bytes of a link. A malformed message closes it, and has no other effect.
    pub(crate) fn receive(&mut self, id: LinkId, bytes: &[u8]) {
        let now = self.now();
        let Some(link) = self.links.get_mut(&id) else {
            return;
        };
        let mut input = std::mem::take(&mut link.input);
        // A long publication keeps the pongs behind it waiting.
        if let Some(node) = link
            .node
            .filter(|_| !input.is_empty())
            .and_then(|node| self.nodes.get_mut(&node))
        {
            node.times.heard = now;
        }
        link.heard = Some(now);
        input.extend_from_slice(bytes);
        match self.hear_all(id, &input) {
            Ok(0) => _ = self.links.entry(id).and_modify(|link| link.input = input),
            Ok(len) => {
                _ = self
                    .links
                    .entry(id)
                    .and_modify(|link| link.input = input[len..].into())
            }
            Err(Malformed(cause)) => {
                tracing::debug!("closing a link of the bus for a malformed message: {cause}");
                self.close(id);
            }
        }
    }

    /// Returns the length of the messages that were whole.
    fn hear_all(&mut self, id: LinkId, input: &[u8]) -> Result<usize, Malformed> {
        let mut rest = input;
        while let Some(link) = self.links.get(&id) {
            let extra = if link.node.is_some() {
                self.facts.longest_publication
            } else {
                0
            };
            let len = message::len_of(rest, LONGEST_MESSAGE.saturating_add(extra))?;
            let Some(bytes) = len.and_then(|len| rest.split_off(..len)) else {
                break;
            };
            let (header, body) = message::decode(bytes)?;
            self.hear(id, &header, body);
        }
        Ok(input.len() - rest.len())
    }

    /// Whether a node has answered on the link that is open to it.
    pub(crate) fn is_connected(&self, node: &Node) -> bool {
        node.link
            .and_then(|link| self.links.get(&link))
            .is_some_and(|link| link.heard.is_some())
    }

    pub(super) fn header(&self) -> Header {
        let (myself, shard) = (self.myself(), &self.nodes[&self.shard_primary()]);
        let mut marks = Marks::KNOWS_EXTENSIONS;
        marks.set(Marks::PAUSED, self.holds_writes());
        marks.set(Marks::FORCED, self.takeover.is_some());
        Header {
            sender: self.me,
            location: Location {
                ip: self.settings.announced_ip.clone(),
                ..myself.location
            },
            current_epoch: self.current_epoch,
            epoch: shard.epoch,
            offset: self.facts.offset,
            slots: shard.slots.without(&self.unclaimed),
            primary: myself.primary,
            flags: myself.flags().difference(Flags::NO_ADDRESS) | Flags::MYSELF,
            is_down: !self.is_up,
            marks,
        }
    }

    fn send_to_all(&mut self, links: &[LinkId], body: &Body<'_>) {
        if !links.is_empty() {
            let bytes: Arc<[u8]> = message::encode(&self.header(), body).into();
            self.traffic.sent[usize::from(body.kind())] += links.len() as u64;
            self.actions.extend(
                links
                    .iter()
                    .map(|&link| Action::Send(link, Arc::clone(&bytes))),
            );
        }
    }

    pub(super) fn send(&mut self, link: LinkId, body: &Body<'_>) {
        self.send_to_all(&[link], body);
    }

    pub(super) fn broadcast(&mut self, body: &Body<'_>, is_meant: impl Fn(&Node) -> bool) {
        let nodes = self
            .nodes
            .values()
            .filter(|node| node.handshake.is_none() && is_meant(node));
        self.send_to_all(
            &nodes.filter_map(|node| node.link).collect::<Vec<_>>(),
            body,
        );
    }

    /// Tells nodes of a change at once, with a pong that nobody has asked for.
    pub(super) fn announce(&mut self, is_meant: impl Fn(&Node) -> bool) {
        let gossip = self.gossip(None);
        self.broadcast(&Body::Heartbeat(Beat::Pong, gossip), is_meant);
    }

    pub(super) fn ping(&mut self, id: NodeId) {
        let now = self.now();
        let Some(Node {
            link: Some(link),
            times,
            handshake,
            ..
        }) = self.nodes.get_mut(&id)
        else {
            return;
        };
        times.ping.get_or_insert(now);
        let (link, beat) = (
            *link,
            if *handshake == Some(Handshake::Meet) {
                Beat::Meet
            } else {
                Beat::Ping
            },
        );
        let gossip = self.gossip(Some(id));
        self.send(link, &Body::Heartbeat(beat, gossip));
    }

    fn dial(&mut self, id: NodeId) {
        self.links_opened += 1;
        let (link, now) = (LinkId::Dialled(self.links_opened), self.now());
        self.links.insert(
            link,
            Link {
                node: Some(id),
                opened: now,
                heard: None,
                ends: None,
                input: Vec::new(),
            },
        );
        let node = self.node_mut(id);
        (node.link, node.times.dialled) = (Some(link), now);
        let action = Action::Connect(link, node.location.ip.clone(), node.location.bus_port);
        self.actions.push(action);
        self.ping(id);
    }

    /// Opens the links that are missing, replaces those that seem broken, and sends the pings that are due.
    pub(super) fn tick_links(&mut self) {
        let (timeout, now) = (self.settings.timeout, self.now());
        let handshake_timeout = timeout.max(1000);
        // Gossip may spare a member its pings for long, so only an unknown node's silence closes a link, or a newer link.
        let newest: std::collections::BTreeMap<_, _> = self
            .accepted_links()
            .map(|(id, link)| (link.node, id))
            .collect();
        let stale = self.accepted_links().filter(|(id, link)| {
            self.since(link.heard.unwrap_or(link.opened)) > 2 * handshake_timeout
                && (link.node.is_none() || newest[&link.node] != *id)
        });
        stale
            .map(|(id, _)| id)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|id| self.close(id));

        let others: Vec<_> = self
            .nodes
            .keys()
            .copied()
            .filter(|&id| id != self.me)
            .collect();
        for &id in &others {
            let Node {
                handshake,
                link,
                times,
                location,
                ..
            } = &self.nodes[&id];
            let is_late = |then| self.since(then) > timeout / 2;
            match link {
                _ if handshake.is_some() && self.since(times.role) > handshake_timeout => {
                    self.remove(id)
                }
                None if location.ip.is_empty() => {
                    _ = self.node_mut(id).times.ping.get_or_insert(now)
                }
                None if times.heard > times.dialled
                    || self.since(times.dialled) >= (timeout / 20).clamp(PERIOD, 1000) =>
                {
                    self.dial(id)
                }
                Some(link) if times.ping.is_some_and(is_late) => {
                    let Link { opened, heard, .. } = self.links[link];
                    if self.since(opened) > timeout
                        && heard.is_none_or(is_late)
                        && self.has_stalled(id)
                    {
                        self.close(*link);
                    }
                }
                Some(_) if times.ping.is_none() && is_late(times.pong) => self.ping(id),
                _ => {}
            }
        }
        if self.rounds.is_multiple_of((1000 / PERIOD) as u64) && !others.is_empty() {
            let drawn = [(); DRAWN].map(|()| others[self.rng.below(others.len())]);
            let idle = drawn
                .into_iter()
                .filter_map(|id| Some((&self.nodes.get(&id)?.times, id)));
            let idle = idle
                .filter(|(times, _)| times.ping.is_none())
                .map(|(times, id)| (times.pong, id));
            idle.min().into_iter().for_each(|(_, id)| self.ping(id));
        }
    }

    /// Whether a node's link is to blame for its late pong: it is silent, or has had long enough for what was before.
    fn has_stalled(&self, id: NodeId) -> bool {
        let (times, timeout) = (&self.nodes[&id].times, self.settings.timeout);
        self.since(times.heard) > timeout / 2
            || times
                .ping
                .is_some_and(|ping| self.since(ping) > 2 * timeout)
    }

    fn accepted_links(&self) -> impl Iterator<Item = (LinkId, &Link)> {
        self.links
            .range(LinkId::Accepted(0)..)
            .map(|(&id, link)| (id, link))
    }
}
