//! Whether a command's keys are served here, and where its client is sent if not.

use mortise_store::{DbIndex, Keyspace, Slot};

use super::{Cluster, Machine, Node, NodeId};
use crate::config::cluster::Endpoint;
use crate::node::{Context, Core};
use crate::protocol::command::{Access, Command, Flags};
use crate::protocol::{Error, ErrorKind, Outcome};
use crate::session::Session;

/// What is left of a session's `ASKING`. It holds for one command, or for one transaction.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Asking {
    #[default]
    No,
    Next,
    Now,
}

/// The slots that a script may go on to use.
#[derive(Clone, Copy, Default)]
pub(crate) enum ScriptSlot {
    #[default]
    Any,
    /// That of the first key that it uses.
    First,
    Only(Slot),
}

/// Why a command is not served here.
#[derive(Clone, Copy)]
enum Redirect {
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
struct CommandKeys<'a> {
    /// Its keys, and its shard channels.
    keys: smallvec::SmallVec<[&'a [u8]; 8]>,
    channels: Vec<&'a [u8]>,
    writes: bool,
    asks: bool,
    is_migration: bool,
}

impl<'a> CommandKeys<'a> {
    fn add(&mut self, core: &Core, command: &Command, words: &[&'a [u8]]) {
        // A client may leave any channels, wherever they are by now.
        for (place, access) in command.accesses(words).filter(|_| !command.flags.contains(Flags::ANY_SLOT)) {
            if access.contains(Access::NOT_KEY) {
                self.channels.push(words[place])
            } else {
                self.keys.push(words[place])
            }
        }
        self.writes |= command.flags.contains(Flags::WRITE)
            || command.flags.contains(Flags::SCRIPT)
                && core.scripts.declares_writes(command, words.get(1).copied());
        self.asks |= command.flags.contains(Flags::ASKING);
    }

    fn of(core: &Core, command: &Command, words: &[&'a [u8]]) -> Self {
        let mut demand = Self { is_migration: command.flags.contains(Flags::MIGRATES), ..Self::default() };
        demand.add(core, command, words);
        demand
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

    fn error_for(&self, redirect: Redirect, session: &Session) -> Error {
        let to_node = |code, slot, id| {
            let node = &self.nodes[&id];
            format!("{code} {slot} {}:{}", self.endpoint(node), self.port_of(node, session.is_tls)).into()
        };
        let error = match redirect {
            Redirect::CrossSlot => Error::new("CROSSSLOT Keys in request don't hash to the same slot"),
            Redirect::Unserved => Error::new("CLUSTERDOWN Hash slot not served"),
            Redirect::Down => Error::new("CLUSTERDOWN The cluster is down"),
            Redirect::OnlyReads => {
                Error::new("CLUSTERDOWN The cluster is down and only accepts read commands")
            }
            Redirect::TryAgain => Error::new("TRYAGAIN Multiple keys request during rehashing of slot"),
            Redirect::Moved(slot, id) => to_node("MOVED", slot, id),
            Redirect::Ask(slot, id) => to_node("ASK", slot, id),
        };
        error.with_kind(ErrorKind::Redirect)
    }

    /// Checks a demand for a slot. `is_here` tells whether a key exists.
    fn find_redirect(
        &self,
        slot: Slot,
        demand: &CommandKeys<'_>,
        session: &Session,
        is_here: impl Fn(&[u8]) -> bool,
    ) -> Result<(), Redirect> {
        let (owner, settings) = (self.owner(slot).ok_or(Redirect::Unserved)?, &self.settings);
        let is_for_channels = demand.keys.is_empty();
        if !(self.is_up() || is_for_channels && settings.publishes_when_down) {
            if is_for_channels || !settings.reads_when_down {
                return Err(Redirect::Down);
            } else if demand.writes {
                return Err(Redirect::OnlyReads);
            }
        }
        let missing = || demand.keys.iter().filter(|key| !is_here(key)).count();
        if let Some(&target) = self.migrating.get(&slot).filter(|_| !demand.is_migration) {
            match missing() {
                0 => Ok(()),
                all if all == demand.keys.len() => Err(Redirect::Ask(slot, target)),
                _ => Err(Redirect::TryAgain),
            }
        } else if self.importing.contains_key(&slot) && (demand.asks || session.asking == Asking::Now) {
            let has_several = demand.keys.iter().any(|key| *key != demand.keys[0]);
            if has_several && missing() > 0 && !demand.is_migration {
                Err(Redirect::TryAgain)
            } else {
                Ok(())
            }
        } else {
            let takes_replica = (session.reads_from_replica || is_for_channels) && !demand.writes;
            let is_served = owner == self.me
                || takes_replica && owner == self.shard_primary()
                || demand.is_migration && self.importing.contains_key(&slot);
            if is_served { Ok(()) } else { Err(Redirect::Moved(slot, owner)) }
        }
    }
}

impl Cluster {
    /// Gives the slot of a demand that is served here, if it names any.
    fn route(
        &self,
        demand: &CommandKeys<'_>,
        session: &Session,
        keys: &Keyspace,
    ) -> Result<Option<Slot>, Redirect> {
        let mut slots = demand.keys.iter().chain(&demand.channels).map(|name| Slot::of(name));
        let Some(slot) = slots.next() else { return Ok(None) };
        if slots.any(|other| other != slot) {
            return Err(self.machine.owner(slot).map_or(Redirect::Unserved, |_| Redirect::CrossSlot));
        }
        if !self.served.contains(slot) {
            self.machine
                .find_redirect(slot, demand, session, |key| keys.peek(DbIndex::default(), key).is_some())?;
        }
        Ok(Some(slot))
    }
}

impl Context<'_> {
    /// Checks that a node serves the keys of a command that its session has sent.
    #[inline(never)]
    pub(crate) fn route(&mut self, command: &Command, words: &[&[u8]]) -> Outcome {
        let session = &mut self.core.sessions[self.id];
        if session.asking != Asking::No && session.transaction.is_none() {
            session.asking = if session.asking == Asking::Next { Asking::Now } else { Asking::No };
        }
        match (&self.core.cluster, command.only_key()) {
            (Some(cluster), Some(place)) if cluster.served.contains(self.keys.slot_of(words[place])) => {
                Ok(())
            }
            _ => self.route_with_care(command, words),
        }
    }

    /// The same, with the session's `ASKING` left as it is.
    #[inline(never)]
    pub(crate) fn route_with_care(&self, command: &Command, words: &[&[u8]]) -> Outcome {
        let (Some(cluster), session) = (&self.core.cluster, &self.core.sessions[self.id]) else {
            return Ok(());
        };
        let mut demand = CommandKeys::of(self.core, command, words);
        if let Some(transaction) =
            session.transaction.as_ref().filter(|_| command.flags.contains(Flags::EXEC))
        {
            transaction
                .queue
                .iter()
                .for_each(|queued| demand.add(self.core, queued.command, &queued.words()));
        }
        cluster
            .route(&demand, session, self.keys)
            .map(drop)
            .map_err(|redirect| cluster.machine.error_for(redirect, session))
    }

    /// The same for a command of a script's, which cannot follow a redirection.
    pub(crate) fn route_in_script(
        &self,
        command: &Command,
        words: &[&[u8]],
        allowed: &mut ScriptSlot,
    ) -> Outcome {
        let Some(cluster) = &self.core.cluster else { return Ok(()) };
        let (demand, name) = (CommandKeys::of(self.core, command, words), command.name);
        let attempt = match (cluster.route(&demand, &self.core.sessions[self.id], self.keys), *allowed) {
            (Ok(Some(slot)), ScriptSlot::First) => {
                *allowed = ScriptSlot::Only(slot);
                return Ok(());
            }
            (Ok(Some(slot)), ScriptSlot::Only(own)) if slot != own => {
                "access keys that do not hash to the same slot"
            }
            (Ok(_), _) => return Ok(()),
            (Err(Redirect::CrossSlot), _) => {
                let fault = "attempted to access keys that don't hash to the same slot";
                return Err(format!("ERR Command '{name}' in script {fault}").into());
            }
            (Err(Redirect::TryAgain), _) => {
                let cause = "undeclared keys were accessed during rehashing of the slot";
                return Err(
                    format!("ERR Unable to execute command '{name}' in script because {cause}").into()
                );
            }
            (Err(Redirect::Unserved), _) => "access a slot not served",
            (Err(Redirect::Down), _) => "execute a command while the cluster is down",
            (Err(Redirect::OnlyReads), _) => "execute a write command while the cluster is down and readonly",
            (Err(Redirect::Moved(..) | Redirect::Ask(..)), _) => "access a non local key in a cluster node",
        };
        Err(format!("ERR Script attempted to {attempt}").into())
    }
}

impl Core {
    /// Sends away the sessions that wait for keys which will not come here. Whether those are here yet does not count.
    pub(super) fn redirect_waiters(&mut self) {
        let Some(cluster) = &self.cluster else { return };
        let redirects = self.blocked.sessions().filter_map(|id| {
            let session = &self.sessions[id];
            let waiting = session.parked.as_ref()?.command_with_keys()?;
            let demand = CommandKeys::of(self, waiting.command, &waiting.words());
            let slot = Slot::of(demand.keys.first()?);
            let redirect = cluster.machine.find_redirect(slot, &demand, session, |_| true).err()?;
            Some((id, cluster.machine.error_for(redirect, session)))
        });
        for (id, error) in redirects.collect::<Vec<_>>() {
            self.release(id, Some(&error));
        }
    }
}
