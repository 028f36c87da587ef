//! The lines of `CLUSTER NODES`, and `nodes.conf`, which is made of much the same. Both are as Redis writes them.
//!
//! ```text
//! id ip:port@bus,hostname,tls-port=0,shard-id=id myself,master - ping pong epoch connected 0-99 120 [7->-id] [200-<-id]
//! vars currentEpoch 3 lastVoteEpoch 2
//! ```

use std::fmt::Write;

use mortise_encodings::Rng;
use mortise_persistence::Damage;
use mortise_store::{Slot, SlotSet, UnixMillis};

use super::Machine;
use crate::cluster::NodeId;
use crate::cluster::message::Flags;
use crate::cluster::node::{Location, Node};
use crate::config::cluster::Name;

const FLAG_NAMES: [(Flags, &str); 8] = [
    (Flags::MYSELF, "myself"),
    (Flags::PRIMARY, "master"),
    (Flags::REPLICA, "slave"),
    (Flags::SUSPECTED, "fail?"),
    (Flags::FAILED, "fail"),
    (Flags::HANDSHAKE, "handshake"),
    (Flags::NO_ADDRESS, "noaddr"),
    (Flags::NO_FAILOVER, "nofailover"),
];

/// The name under which the file gives the port whose kind the bus does not share.
fn other_port_name(uses_tls: bool) -> &'static str {
    if uses_tls { "tcp-port" } else { "tls-port" }
}

impl Machine {
    /// The port at which a node takes clients with TLS, or without.
    pub(crate) fn port_of(&self, node: &Node, is_tls: bool) -> u16 {
        if is_tls == self.settings.uses_tls {
            node.location.port
        } else {
            node.location.other_port
        }
    }

    /// A node's line for a client that has TLS, or has not.
    pub(crate) fn describe(&self, id: NodeId, is_tls: bool) -> String {
        let node = &self.nodes[&id];
        let hostname = if node.hostname.is_empty() {
            String::new()
        } else {
            format!(",{}", node.hostname)
        };
        self.line(id, self.port_of(node, is_tls), &hostname)
    }

    fn line(&self, id: NodeId, port: u16, names: &str) -> String {
        let (
            node @ Node {
                location, times, ..
            },
            is_me,
        ) = (&self.nodes[&id], id == self.me);
        let flags = if is_me {
            node.flags().difference(Flags::NO_ADDRESS) | Flags::MYSELF
        } else {
            node.flags()
        };
        let flags: Vec<_> = FLAG_NAMES
            .iter()
            .filter(|(flag, _)| flags.contains(*flag))
            .map(|(_, name)| *name)
            .collect();
        let mut line = format!(
            "{id} {}:{port}@{}{names} {} {} {} {} {} {}connected",
            location.ip,
            location.bus_port,
            flags.join(","),
            node.primary
                .filter(|primary| self.nodes.contains_key(primary))
                .map_or("-".into(), |id| id.to_string()),
            times.ping.unwrap_or_default().0,
            times.pong.0,
            self.epoch_of(node),
            if is_me || self.is_connected(node) {
                ""
            } else {
                "dis"
            },
        );
        for (first, last) in node.slots.ranges().map(|range| range.into_inner()) {
            _ = if first == last {
                write!(line, " {first}")
            } else {
                write!(line, " {first}-{last}")
            };
        }
        for (open, arrow) in [(&self.migrating, "->-"), (&self.importing, "-<-")]
            .into_iter()
            .filter(|_| is_me)
        {
            open.iter()
                .for_each(|(slot, other)| _ = write!(line, " [{slot}{arrow}{other}]"));
        }
        line
    }

    pub(super) fn to_file(&self) -> String {
        let lines = self
            .nodes
            .iter()
            .filter(|(_, node)| node.handshake.is_none())
            .map(|(&id, node)| {
                let Node {
                    hostname,
                    nickname,
                    shard,
                    location,
                    ..
                } = node;
                let nickname = if nickname.is_empty() {
                    String::new()
                } else {
                    format!(",nodename={nickname}")
                };
                let other = other_port_name(self.settings.uses_tls);
                let names = format!(
                    ",{hostname},{other}={}{nickname},shard-id={shard}",
                    location.other_port
                );
                self.line(id, location.port, &names) + "\n"
            });
        let variables = format!(
            "vars currentEpoch {} lastVoteEpoch {}\n",
            self.current_epoch, self.last_vote
        );
        lines.chain([variables]).collect()
    }

    /// What was thought of the others' health is not kept, since it is old. An empty file is a new node's.
    pub(in crate::cluster) fn load(
        text: &[u8],
        uses_tls: bool,
        rng: Rng,
        now: UnixMillis,
    ) -> Result<Self, Damage> {
        let (mut machine, mut offset, mut has_variables) = (Self::new(rng, now), 0, false);
        let body = mortise_persistence::text::decode(text);
        if body.trim_ascii().is_empty() {
            return Ok(machine);
        }
        machine.nodes.clear();
        machine.settings.uses_tls = uses_tls;
        for (line, number) in body.split_inclusive(|&byte| byte == b'\n').zip(1..) {
            let text = String::from_utf8_lossy(line);
            let outcome = match text.split_ascii_whitespace().collect::<Vec<_>>()[..] {
                [] => Ok(()),
                ["vars", ref pairs @ ..] => {
                    machine.load_variables(pairs).map(|()| has_variables = true)
                }
                [id, address, flags, primary, _, _, epoch, _, ref slots @ ..] => {
                    machine.load_node([id, address, flags, primary, epoch], slots)
                }
                _ => Err("it has too few fields"),
            };
            outcome.map_err(|cause| Damage::new(offset, format!("line {number}: {cause}")))?;
            offset += line.len();
        }
        let is_known = |id| machine.nodes.contains_key(id);
        let fault = match machine.nodes.get(&machine.me) {
            None => "no line is marked myself",
            Some(myself) if !myself.primary.iter().all(is_known) => {
                "this node's primary has no line"
            }
            _ if !machine
                .migrating
                .values()
                .chain(machine.importing.values())
                .all(is_known) =>
            {
                "a slot is on its way to or from a node that has no line"
            }
            _ if !has_variables => "it is cut short before its vars",
            _ => return Ok(machine.reconciled()),
        };
        Err(Damage::new(offset, fault))
    }

    /// Works out what the lines leave unsaid.
    fn reconciled(mut self) -> Self {
        for primary in self
            .nodes
            .values()
            .filter_map(|node| node.primary)
            .collect::<Vec<_>>()
        {
            self.nodes
                .entry(primary)
                .and_modify(|node| node.deserves_replica = true);
        }
        if self.myself().primary.is_some() {
            (self.migrating, self.importing) = Default::default();
        }
        self.raise_epoch(
            self.nodes
                .values()
                .map(|node| node.epoch)
                .max()
                .unwrap_or(0),
        );
        self
    }

    fn load_variables(&mut self, words: &[&str]) -> Result<(), &'static str> {
        let value = |name| {
            let pair = words.as_chunks().0.iter().find(|[own, _]| *own == name);
            pair.and_then(|[_, value]| value.parse().ok())
                .ok_or("it lacks currentEpoch or lastVoteEpoch")
        };
        (self.current_epoch, self.last_vote) = (value("currentEpoch")?, value("lastVoteEpoch")?);
        Ok(())
    }

    fn load_node(&mut self, fields: [&str; 5], slots: &[&str]) -> Result<(), &'static str> {
        let [id, address, flags, primary, epoch] = fields;
        let parse_id = |word: &str| {
            NodeId::parse(word.as_bytes()).ok_or("an id is not of 40 letters and digits")
        };
        let flag = |word| {
            FLAG_NAMES
                .iter()
                .find(|(_, name)| *name == word)
                .map(|(flag, _)| *flag)
        };
        let flags = flags
            .split(',')
            .filter(|word| *word != "noflags")
            .map(flag)
            .collect::<Option<Flags>>();
        let (id, flags) = (parse_id(id)?, flags.ok_or("a flag is unknown")?);
        let mut node = self
            .load_address(address)
            .ok_or("the address is not ip:port@bus-port")?;
        node.primary = match primary {
            "-" => flags.contains(Flags::REPLICA).then_some(NodeId::UNKNOWN),
            primary => Some(parse_id(primary)?),
        };
        // A replica's line has the epoch of its primary.
        let epoch = epoch.parse().map_err(|_| "the epoch is no number")?;
        node.epoch = if node.primary.is_none() { epoch } else { 0 };
        (node.never_fails_over, node.is_unheard) = (
            flags.contains(Flags::NO_FAILOVER),
            !flags.contains(Flags::MYSELF),
        );
        let slot = |word: &str| {
            word.parse()
                .ok()
                .and_then(Slot::new)
                .ok_or("a slot is not from 0 to 16383")
        };
        for word in slots {
            let open = word
                .strip_prefix('[')
                .and_then(|word| word.strip_suffix(']'));
            if let Some((number, other)) = open.and_then(|open| open.split_once("->-")) {
                self.migrating.insert(slot(number)?, parse_id(other)?);
            } else if let Some((number, other)) = open.and_then(|open| open.split_once("-<-")) {
                self.importing.insert(slot(number)?, parse_id(other)?);
            } else {
                let (first, last) = word.split_once('-').unwrap_or((word, word));
                node.slots = node
                    .slots
                    .with(&SlotSet::from_iter(slot(first)?.through(slot(last)?)));
            }
        }
        if self.nodes.contains_key(&id)
            || flags.contains(Flags::MYSELF) && self.nodes.contains_key(&self.me)
        {
            return Err("an earlier line is for the same node");
        } else if node.primary == Some(id) || node.primary.is_some() && node.votes() {
            return Err("a replica has slots, or follows itself");
        } else if self.voters().any(|other| other.slots.meets(&node.slots)) {
            return Err("an earlier line has some of its slots");
        } else if self.nodes.len() == super::MOST_NODES {
            return Err("there are too many nodes");
        } else if flags.contains(Flags::MYSELF) {
            self.me = id;
        }
        self.nodes.insert(id, node);
        Ok(())
    }

    fn load_address(&mut self, field: &str) -> Option<Node> {
        let mut parts = field.split(',');
        let (address, bus_port) = parts.next()?.split_once('@')?;
        let (ip, port) = address.rsplit_once(':')?;
        let (ip, port, bus_port) = (
            Name::Ip.parse(ip.as_bytes())?,
            port.parse().ok()?,
            bus_port.parse().ok()?,
        );
        let location = Location {
            ip,
            port,
            other_port: 0,
            bus_port,
        };
        let mut node = Node::new(location, NodeId::draw(&mut self.rng), UnixMillis::default());
        node.hostname = Name::Host.parse(parts.next().unwrap_or_default().as_bytes())?;
        for part in parts {
            match part.split_once('=')? {
                ("shard-id", shard) => node.shard = NodeId::parse(shard.as_bytes())?,
                ("nodename", name) => {
                    node.nickname = Name::Nickname.parse(name.as_bytes()).unwrap_or_default()
                }
                (name, other) if name == other_port_name(self.settings.uses_tls) => {
                    node.location.other_port = other.parse().ok()?
                }
                // `tls-cluster` has been changed since.
                ("tcp-port" | "tls-port", other) => {
                    (node.location.port, node.location.other_port) = (other.parse().ok()?, port)
                }
                _ => {}
            }
        }
        Some(node)
    }
}
