//! Whether a command's keys are served here, and where its client is sent if not.

use mortise_store::{DbIndex, Keyspace, Slot};

use super::{Cluster, Machine, Node, NodeId};
use crate::config::cluster::Endpoint;
use crate::protocol::command::{Access, Command, Flags};
use crate::protocol::{Asking, Error, ErrorKind};

/// The slots that a script may go on to use.
#[derive(Clone, Copy, Default)]
pub(crate) enum ScriptSlot {
    #[default]
    Any,
    /// That of the first key that it uses.
    #[cfg_attr(not(feature = "scripting"), expect(dead_code))]
    First,
    Only(Slot),
}

/// What routing needs to know of a client.
#[derive(Clone, Copy)]
pub(crate) struct Client {
    pub(crate) asking: Asking,
    pub(crate) reads_from_replica: bool,
    pub(crate) is_tls: bool,
}

/// Why a command is not served here.
#[derive(Clone, Copy)]
pub(crate) enum Redirect {
    CrossSlot,
    Unserved,
    Down,
    OnlyReads,
    /// Some of its keys have moved, and some not.
    TryAgain,
    Moved(Slot, NodeId),
    Ask(Slot, NodeId),
}

/// What matters of a command, or of all those of a transaction.
#[derive(Default)]
pub(crate) struct CommandKeys<'a> {
    /// Its keys, and its shard channels.
    pub(crate) keys: smallvec::SmallVec<[&'a [u8]; 8]>,
    pub(crate) channels: Vec<&'a [u8]>,
    writes: bool,
    asks: bool,
    is_migration: bool,
}

impl<'a> CommandKeys<'a> {
    pub(crate) fn add(&mut self, command: &Command, words: &[&'a [u8]], may_write: bool) {
        // A client may leave any channels, wherever they are by now.
        for (index, access) in command
            .accesses(words)
            .filter(|_| !command.flags.contains(Flags::ANY_SLOT))
        {
            if access.contains(Access::NOT_KEY) {
                self.channels.push(words[index])
            } else {
                self.keys.push(words[index])
            }
        }
        self.writes |= may_write;
        self.asks |= command.flags.contains(Flags::ASKING);
    }

    pub(crate) fn of(command: &Command, words: &[&'a [u8]], may_write: bool) -> Self {
        let mut request = Self {
            is_migration: command.flags.contains(Flags::MIGRATES),
            ..Self::default()
        };
        request.add(command, words, may_write);
        request
    }
}

impl Machine {
    /// The host that clients are given for a node. It is empty if they are to use the one that they have.
    pub(crate) fn endpoint<'a>(&self, node: &'a Node) -> &'a str {
        match self.settings.endpoint {
            Endpoint::Ip => &node.location.ip,
            Endpoint::Hostname if node.hostname.is_empty() => "?",
            Endpoint::Hostname => &node.hostname,
            Endpoint::Unknown => "",
        }
    }

    pub(crate) fn error_for(&self, redirect: Redirect, client: Client) -> Error {
        let to_node = |code, slot, id| {
            let node = &self.nodes[&id];
            format!(
                "{code} {slot} {}:{}",
                self.endpoint(node),
                self.port_of(node, client.is_tls)
            )
            .into()
        };
        let error = match redirect {
            Redirect::CrossSlot => {
                Error::new("CROSSSLOT Keys in request don't hash to the same slot")
            }
            Redirect::Unserved => Error::new("CLUSTERDOWN Hash slot not served"),
            Redirect::Down => Error::new("CLUSTERDOWN The cluster is down"),
            Redirect::OnlyReads => {
                Error::new("CLUSTERDOWN The cluster is down and only accepts read commands")
            }
            Redirect::TryAgain => {
                Error::new("TRYAGAIN Multiple keys request during rehashing of slot")
            }
            Redirect::Moved(slot, id) => to_node("MOVED", slot, id),
            Redirect::Ask(slot, id) => to_node("ASK", slot, id),
        };
        error.with_kind(ErrorKind::Redirect)
    }

    /// Checks a request for a slot. `is_here` tells whether a key exists.
    pub(crate) fn find_redirect(
        &self,
        slot: Slot,
        request: &CommandKeys<'_>,
        client: Client,
        is_here: impl Fn(&[u8]) -> bool,
    ) -> Result<(), Redirect> {
        let (owner, settings) = (self.owner(slot).ok_or(Redirect::Unserved)?, &self.settings);
        let is_for_channels = request.keys.is_empty();
        if !(self.is_up() || is_for_channels && settings.publishes_when_down) {
            if is_for_channels || !settings.reads_when_down {
                return Err(Redirect::Down);
            } else if request.writes {
                return Err(Redirect::OnlyReads);
            }
        }
        let missing = || request.keys.iter().filter(|key| !is_here(key)).count();
        if let Some(&target) = self.migrating.get(&slot).filter(|_| !request.is_migration) {
            match missing() {
                0 => Ok(()),
                all if all == request.keys.len() => Err(Redirect::Ask(slot, target)),
                _ => Err(Redirect::TryAgain),
            }
        } else if self.importing.contains_key(&slot)
            && (request.asks || client.asking == Asking::Now)
        {
            let has_several = request.keys.iter().any(|key| *key != request.keys[0]);
            if has_several && missing() > 0 && !request.is_migration {
                Err(Redirect::TryAgain)
            } else {
                Ok(())
            }
        } else {
            let takes_replica = (client.reads_from_replica || is_for_channels) && !request.writes;
            let is_served = owner == self.me
                || takes_replica && owner == self.shard_primary()
                || request.is_migration && self.importing.contains_key(&slot);
            if is_served {
                Ok(())
            } else {
                Err(Redirect::Moved(slot, owner))
            }
        }
    }
}

impl Cluster {
    /// Gives the slot of a request that is served here, if it names any.
    pub(crate) fn route(
        &self,
        request: &CommandKeys<'_>,
        client: Client,
        keys: &Keyspace,
    ) -> Result<Option<Slot>, Redirect> {
        let mut slots = request
            .keys
            .iter()
            .chain(&request.channels)
            .map(|name| Slot::of(name));
        let Some(slot) = slots.next() else {
            return Ok(None);
        };
        if slots.any(|other| other != slot) {
            return Err(self
                .machine
                .owner(slot)
                .map_or(Redirect::Unserved, |_| Redirect::CrossSlot));
        }
        if !self.served.contains(slot) {
            self.machine.find_redirect(slot, request, client, |key| {
                keys.peek(DbIndex::default(), key).is_some()
            })?;
        }
        Ok(Some(slot))
    }
}
