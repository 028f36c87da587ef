//! Redis Cluster.
//!
//! All that a node decides is in its [`Machine`]. This module tells that the time and the news of the bus, keeps its
//! file, and carries out its actions.
//!
//! ```text
//! bus ◀─▶ tick_cluster ◀─▶ Machine ─▶ nodes.conf
//!                             │
//!                             ├─▶ routing: which commands are served here
//!                             └─▶ changes: the role, held writes, and the keys and clients of lost slots
//! ```

pub(crate) mod bus;
pub(crate) mod machine;
mod message;
mod node;
pub(crate) mod routing;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use machine::Action;
use mortise_encodings::Rng;
use mortise_persistence::disk::{self, Disk, Lock};
use mortise_store::{SlotSet, UnixMillis};

use crate::config::Config;
use crate::protocol::{Error, OpenError, Outcome};

pub use bus::{Bus, LinkEvent, LinkId};
pub(crate) use machine::{Machine, Urgency};
pub(crate) use message::KINDS;
pub(crate) use node::{Health, Location, Node, NodeId};
pub(crate) use routing::ScriptSlot;

/// A link that has come in carries only answers, so this many unsent bytes mean that nobody reads them.
const MOST_UNSENT_ANSWERS: usize = 16 << 20;

pub(crate) struct Cluster {
    pub(crate) machine: Machine,
    /// The slots whose commands need no second look: this node's, while the cluster is up and they are not on the move.
    pub(crate) served: SlotSet,
    /// Those that rest on what has been saved, and are still to be carried out.
    pub(crate) actions: Vec<Action>,
    /// Whether the machine has been told anything since it last gave its actions.
    pub(crate) has_input: bool,
    /// Whether the rest of the engine has yet to follow a change of the machine's.
    pub(crate) has_changes: bool,
    /// The node from which the engine replicates.
    pub(crate) followed: Option<NodeId>,
    /// The clock's last reading, and the machine's time for its next round.
    pub(crate) last_reading: UnixMillis,
    pub(crate) next_round: UnixMillis,
    /// It is bound at the start, and stays when `port` changes.
    bus_port: u16,
    /// How many links have been closed for their unsent bytes.
    pub(crate) overflows: u64,
    pub(crate) path: PathBuf,
    /// Why the file has not been saved.
    pub(crate) fault: Option<String>,
    /// The lock on the file itself, which Redis takes too.
    lock: Option<Lock>,
    /// The lock on a file beside it, which is never replaced. So no engine can lock a version that has just lost its name.
    side_lock: Option<Lock>,
}

impl Cluster {
    /// Locks the node's file and reads it. Without one, it is a new node.
    pub(crate) fn open(
        config: &Config,
        disk: &dyn Disk,
        rng: Rng,
        now: UnixMillis,
    ) -> Result<Self, OpenError> {
        let bus_port = config.bus_port().map_err(OpenError::Cluster)?;
        if config.replication.primary.is_some() {
            return Err(OpenError::Cluster(
                "replicaof is not allowed in a cluster: use CLUSTER REPLICATE".into(),
            ));
        }
        let path = config
            .files
            .dir
            .as_ref()
            .ok_or(OpenError::NoFolder)?
            .join(&config.cluster.file_name);
        let take_lock = |file: &Path| {
            disk::lock_if_possible(disk, file).map_err(|cause| match cause.kind() {
                ErrorKind::WouldBlock => OpenError::InUse(path.clone()),
                _ => OpenError::File(path.clone(), cause),
            })
        };
        let side_lock = take_lock(&path.with_added_extension("lock"))?;
        let lock = take_lock(&path)?;
        let machine = match disk.read(&path) {
            Ok(text) => Machine::load((*text).as_ref(), config.cluster.uses_tls, rng, now)
                .map_err(|damage| OpenError::Damaged(path.clone(), damage))?,
            Err(cause) if cause.kind() == ErrorKind::NotFound => Machine::new(rng, now),
            Err(cause) => return Err(OpenError::File(path, cause)),
        };
        tracing::info!("this is node {} of a cluster", machine.me);
        Ok(Self {
            machine,
            served: SlotSet::default(),
            actions: Vec::new(),
            has_input: true,
            has_changes: true,
            followed: None,
            last_reading: now,
            next_round: now,
            bus_port,
            overflows: 0,
            path,
            fault: None,
            lock,
            side_lock,
        })
    }

    pub(crate) fn configure(&mut self, config: &Config) {
        let (settings, or) = (&config.cluster, |announced, own| {
            if announced == 0 { own } else { announced }
        });
        let tcp = or(settings.announced_port, config.port());
        let tls = or(settings.announced_tls_port, config.tls_port());
        // A node that has only TLS may announce that port as its one port.
        let has_one_port = config.port() == 0 && settings.announced_tls_port == 0;
        let (tcp, tls) = if has_one_port {
            (0, or(tcp, tls))
        } else {
            (tcp, tls)
        };
        let (port, other_port) = if settings.uses_tls {
            (tls, tcp)
        } else {
            (tcp, tls)
        };
        let bus_port = or(settings.announced_bus_port, self.bus_port);
        self.machine.configure(
            settings,
            Location {
                ip: String::new(),
                port,
                other_port,
                bus_port,
            },
        );
        self.has_input = true;
    }

    /// Saves what has changed, and takes the actions that this frees.
    pub(crate) fn settle(&mut self, disk: &dyn Disk) {
        let actions = self.machine.release(|text| {
            let fault = disk::replace_locked(disk, &self.path, text.as_bytes(), &mut self.lock)
                .err()
                .map(|cause| cause.to_string());
            if let Some(cause) = fault.as_ref().filter(|_| fault != self.fault) {
                tracing::warn!(
                    "this node is silent and serves no key until {:?} can be saved: {cause}",
                    self.path
                );
            }
            self.fault = fault;
            self.fault.is_none()
        });
        self.actions.extend(actions);
        if std::mem::take(&mut self.machine.has_news) {
            let (machine, none) = (&self.machine, SlotSet::default());
            let own = if machine.is_up() {
                &machine.myself().slots
            } else {
                &none
            };
            (self.served, self.has_changes) = (
                own.without(&machine.migrating.keys().copied().collect()),
                true,
            );
        }
    }

    /// Passes a client's message on to the other nodes.
    pub(crate) fn publish(
        &mut self,
        is_for_shard: bool,
        channel: &[u8],
        message: &[u8],
    ) -> Outcome {
        if channel.len() + message.len() > message::LONGEST_PUBLICATION {
            return Err(Error::new(
                "ERR the message is too long for the cluster's bus",
            ));
        }
        self.machine.publish(is_for_shard, channel, message);
        self.has_input = true;
        Ok(())
    }

    pub(crate) fn close_clogged_links(&mut self, bus: &dyn Bus) {
        let limit = Some(self.machine.settings.send_limit)
            .filter(|&limit| limit > 0)
            .unwrap_or(usize::MAX);
        let is_clogged = |link: &LinkId| match link {
            LinkId::Dialled(_) => bus.unsent(*link) > limit,
            LinkId::Accepted(_) => bus.unsent(*link) > limit.min(MOST_UNSENT_ANSWERS),
        };
        for link in self
            .machine
            .links
            .keys()
            .copied()
            .filter(is_clogged)
            .collect::<Vec<_>>()
        {
            tracing::warn!(
                "closing a link of the bus: it has {} unsent bytes",
                bus.unsent(link)
            );
            self.machine.close(link);
            self.overflows += 1;
        }
    }

    /// Lets another engine have the file.
    pub(crate) fn unlock(&mut self) {
        self.lock = None;
        self.side_lock = None;
    }
}
