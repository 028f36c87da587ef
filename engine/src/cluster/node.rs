//! What a node knows of another, and of itself.

use std::collections::BTreeMap;
use std::fmt;

use mortise_encodings::Rng;
use mortise_store::{SlotSet, UnixMillis};

use super::LinkId;
use crate::protocol::draw_id;

/// Forty letters and digits, which name a node or a shard.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NodeId(pub(super) [u8; 40]);

impl NodeId {
    /// The primary of a replica that has not yet said whom it follows. No node can have it.
    pub(super) const UNKNOWN: Self = Self([b'-'; 40]);

    pub(crate) fn parse(word: &[u8]) -> Option<Self> {
        word.try_into()
            .ok()
            .filter(|_| word.iter().all(u8::is_ascii_alphanumeric))
            .map(Self)
    }

    pub(super) fn draw(rng: &mut Rng) -> Self {
        Self::parse(draw_id(rng).as_bytes()).unwrap_or(Self::UNKNOWN)
    }
}

impl AsRef<[u8]> for NodeId {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

impl fmt::Debug for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Location {
    /// Empty if it is not known.
    pub(crate) ip: String,
    /// The clients' port that has TLS if the bus has, and the port of the other kind.
    pub(crate) port: u16,
    pub(crate) other_port: u16,
    pub(crate) bus_port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Health {
    Well,
    /// It has been silent for the timeout.
    Suspected,
    /// Most primaries have agreed on that, at this time.
    Failed(UnixMillis),
}

/// How a node is greeted whose id is not yet known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Handshake {
    /// It is asked to take this node in.
    Meet,
    /// It has asked for that itself.
    Answer,
}

pub(crate) struct Node {
    pub(crate) location: Location,
    pub(crate) hostname: String,
    pub(crate) nickname: String,
    pub(crate) shard: NodeId,
    /// A replica's.
    pub(crate) primary: Option<NodeId>,
    /// Of two claims to a slot, that with the higher epoch wins.
    pub(crate) epoch: u64,
    pub(crate) slots: SlotSet,
    /// Its offset in the replication stream.
    pub(crate) offset: u64,
    pub(crate) never_fails_over: bool,
    pub(crate) health: Health,
    /// The primaries that find it silent, and when each last said so.
    pub(crate) reports: BTreeMap<NodeId, UnixMillis>,
    pub(crate) handshake: Option<Handshake>,
    /// The link that this node has opened to it.
    pub(super) link: Option<LinkId>,
    /// Whether it is only known from the file, and has not answered since the start.
    pub(super) is_unheard: bool,
    /// Whether another primary should spare it a replica when it has none.
    pub(super) deserves_replica: bool,
    pub(super) times: Times,
}

#[derive(Default)]
pub(super) struct Times {
    /// When it became known, or took its role.
    pub(super) role: UnixMillis,
    /// Of the oldest ping that it has not answered.
    pub(super) ping: Option<UnixMillis>,
    pub(super) pong: UnixMillis,
    /// Of its last bytes, on any link.
    pub(super) heard: UnixMillis,
    pub(super) dialled: UnixMillis,
    /// Of this node's last vote for a replica of its.
    pub(super) vote: UnixMillis,
    pub(super) orphaned: Option<UnixMillis>,
}

impl Node {
    pub(super) fn new(location: Location, shard: NodeId, now: UnixMillis) -> Self {
        Self {
            location,
            hostname: String::new(),
            nickname: String::new(),
            shard,
            primary: None,
            epoch: 0,
            slots: SlotSet::default(),
            offset: 0,
            never_fails_over: false,
            health: Health::Well,
            reports: BTreeMap::new(),
            handshake: None,
            link: None,
            is_unheard: false,
            deserves_replica: false,
            times: Times {
                role: now,
                ..Times::default()
            },
        }
    }

    /// Only a primary with slots has a say in failures and elections.
    pub(crate) fn votes(&self) -> bool {
        !self.slots.is_empty()
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.health, Health::Failed(_))
    }
}
