//! Redis Cluster.
//!
//! All that a node decides is in its [`Machine`]. This module tells that the time and the news of the bus, keeps its
//! file, and carries out its orders.
//!
//! ```text
//! bus ◀─▶ tend_cluster ◀─▶ Machine ─▶ nodes.conf
//!                             │
//!                             ├─▶ routing: which commands are served here
//!                             └─▶ duties: the role, held writes, and the keys and clients of lost slots
//! ```

mod bus;
mod duties;
mod machine;
mod message;
mod node;
mod routing;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use machine::{Order, PERIOD};
use mortise_encodings::Rng;
use mortise_persistence::disk::{self, Disk, Lock};
use mortise_store::{Keyspace, SlotSet, UnixMillis};

use crate::config::Config;
use crate::node::{Core, Host};
use crate::protocol::{Error, OpenError, Outcome};
use crate::replication::Phase;
use crate::session::pubsub::Space;

pub use bus::{Bus, LinkEvent, LinkId};
pub(crate) use machine::{Machine, Urgency};
pub(crate) use message::KINDS;
pub(crate) use node::{Health, Location, Node, NodeId};
pub(crate) use routing::{Asking, ScriptSlot};

/// A link that has come in carries only answers, so this many unsent bytes mean that nobody reads them.
const MOST_UNSENT_ANSWERS: usize = 16 << 20;

pub(crate) struct Cluster {
    pub(crate) machine: Machine,
    /// The slots whose commands need no second look: this node's, while the cluster is up and they are not on the move.
    served: SlotSet,
    /// Those that rest on what has been saved, and are still to be carried out.
    orders: Vec<Order>,
    /// Whether the machine has been told anything since it last gave its orders.
    has_ready_keys: bool,
    /// Whether the rest of the engine has yet to follow a change of the machine's.
    has_duties: bool,
    /// The node from which the engine replicates.
    followed: Option<NodeId>,
    /// The clock's last reading, and the machine's time for its next round.
    last_reading: UnixMillis,
    next_round: UnixMillis,
    /// It is bound at the start, and stays when `port` changes.
    bus_port: u16,
    /// How many links have been closed for their unsent bytes.
    pub(crate) overflows: u64,
    path: PathBuf,
    /// Why the file has not been saved.
    fault: Option<String>,
    /// The lock on the file itself, which Redis takes too.
    lock: Option<Lock>,
    /// The lock on a file beside it, which is never replaced. So no engine can lock a version that has just lost its name.
    side_lock: Option<Lock>,
}

impl Cluster {
    /// Locks the node's file and reads it. Without one, it is a new node.
    fn open(config: &Config, disk: &dyn Disk, rng: Rng, now: UnixMillis) -> Result<Self, OpenError> {
        let bus_port = config.bus_port().map_err(OpenError::Cluster)?;
        if config.replication.primary.is_some() {
            return Err(OpenError::Cluster("replicaof has no place here: use CLUSTER REPLICATE".into()));
        }
        let path = config.files.dir.as_ref().ok_or(OpenError::NoFolder)?.join(&config.cluster.file_name);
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
            orders: Vec::new(),
            has_ready_keys: true,
            has_duties: true,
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
        let (settings, or) = (&config.cluster, |announced, own| if announced == 0 { own } else { announced });
        let tcp = or(settings.announced_port, config.port());
        let tls = or(settings.announced_tls_port, config.tls_port());
        // A node that has only TLS may announce that port as its one port.
        let has_one_port = config.port() == 0 && settings.announced_tls_port == 0;
        let (tcp, tls) = if has_one_port { (0, or(tcp, tls)) } else { (tcp, tls) };
        let (port, other_port) = if settings.uses_tls { (tls, tcp) } else { (tcp, tls) };
        let bus_port = or(settings.announced_bus_port, self.bus_port);
        self.machine.configure(settings, Location { ip: String::new(), port, other_port, bus_port });
        self.has_ready_keys = true;
    }

    /// Saves what has changed, and takes the orders that this frees.
    fn settle(&mut self, disk: &dyn Disk) {
        let orders = self.machine.release(|text| {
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
        self.orders.extend(orders);
        if std::mem::take(&mut self.machine.has_news) {
            let (machine, none) = (&self.machine, SlotSet::default());
            let own = if machine.is_up() { &machine.myself().slots } else { &none };
            (self.served, self.has_duties) =
                (own.without(&machine.migrating.keys().copied().collect()), true);
        }
    }

    /// Passes a client's message on to the other nodes.
    pub(crate) fn publish(&mut self, space: Space, channel: &[u8], message: &[u8]) -> Outcome {
        if channel.len() + message.len() > message::LONGEST_PUBLICATION {
            return Err(Error::new("ERR the message is too long for the cluster's bus"));
        }
        self.machine.publish(space == Space::Shard, channel, message);
        self.has_ready_keys = true;
        Ok(())
    }

    fn close_clogged_links(&mut self, bus: &dyn Bus) {
        let limit = Some(self.machine.settings.send_limit).filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        let is_clogged = |link: &LinkId| match link {
            LinkId::Dialled(_) => bus.unsent(*link) > limit,
            LinkId::Accepted(_) => bus.unsent(*link) > limit.min(MOST_UNSENT_ANSWERS),
        };
        for link in self.machine.links.keys().copied().filter(is_clogged).collect::<Vec<_>>() {
            tracing::warn!("closing a link of the bus: it has {} unsent bytes", bus.unsent(link));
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

impl Core {
    /// Becomes the node that the file describes, if `cluster-enabled` says so.
    pub(crate) fn open_cluster(&mut self, keys: &mut Keyspace, rng: Rng) -> Result<(), OpenError> {
        if self.config.cluster.is_enabled {
            let mut cluster = Cluster::open(&self.config, &*self.durability.disk, rng, keys.now())?;
            cluster.configure(&self.config);
            cluster.settle(&*self.durability.disk);
            if let Some(cause) = cluster.fault {
                return Err(OpenError::File(cluster.path, std::io::Error::other(cause)));
            }
            self.cluster = Some(cluster.into());
            self.do_duties(keys);
        }
        Ok(())
    }

    /// Whether a script or a load has the data half done.
    fn is_busy(&self) -> bool {
        self.scripts.busy.is_some() || self.durability.loading.is_some()
    }

    /// Tells the machine the time, and how far the data is.
    fn brief_cluster(&mut self) {
        let (reading, is_busy, written) =
            (UnixMillis::from(self.clock.now()), self.is_busy(), self.stream_offset());
        let is_faulty = self.is_faulty_replica(reading);
        let Some(cluster) = &mut self.cluster else { return };
        let (primary, replication) = (cluster.machine.myself().primary, &self.replication);
        let facts = &mut cluster.machine.facts;
        facts.now.0 += (reading.0 - std::mem::replace(&mut cluster.last_reading, reading).0).max(0);
        if is_faulty {
            // It then announces offset 0, so that no node lists it as online, and it does not take over by itself.
            facts.last_synced = None;
        } else if replication.upstream.phase == Phase::Up && cluster.followed == primary {
            let silence = (reading.0 - replication.upstream.last_heard.0).max(0);
            facts.last_synced = Some(UnixMillis(facts.now.0 - silence));
        }
        facts.offset = match primary {
            None if replication.writes_stream() => written,
            Some(_) if facts.last_synced.is_none() => 0,
            _ => replication.backlog.end(),
        };
        (facts.is_busy, facts.sync_period) = (is_busy, 1000 * self.config.replication.ping_seconds);
        facts.longest_publication = self.config.proto_max_bulk_len.saturating_mul(2);
    }

    /// Saves what a command has had the machine do, and follows it.
    pub(crate) fn commit_cluster(&mut self, keys: &mut Keyspace) -> Outcome {
        let Some(cluster) = &mut self.cluster else { return Ok(()) };
        cluster.settle(&*self.durability.disk);
        let fault = cluster.fault.clone();
        self.do_duties(keys);
        fault.map_or(Ok(()), |cause| Err(format!("ERR error saving the cluster node config: {cause}").into()))
    }

    /// Does a slice of the node's work, and returns how soon there is more. A script or a load may be under way.
    pub(crate) fn tick_cluster(&mut self, keys: &mut Keyspace, host: &mut dyn Host) -> Duration {
        self.brief_cluster();
        let Some(cluster) = self.cluster.as_deref_mut().filter(|_| !self.is_stopped) else {
            return Duration::MAX;
        };
        let mut bus = host.bus();
        let has_more = bus.as_mut().is_some_and(|bus| {
            bus.poll(&mut |link, event| {
                cluster.has_ready_keys = true;
                match event {
                    LinkEvent::Accepted { peer, local } => cluster.machine.accepted(link, peer, local),
                    LinkEvent::Received(bytes) => cluster.machine.receive(link, bytes),
                    LinkEvent::Closed => cluster.machine.closed(link),
                }
            })
        });
        let now = cluster.machine.facts.now;
        if now >= cluster.next_round {
            (cluster.next_round, cluster.has_ready_keys) = (UnixMillis(now.0 + PERIOD), true);
            cluster.machine.tick();
            bus.iter().for_each(|bus| cluster.close_clogged_links(*bus));
        }
        if std::mem::take(&mut cluster.has_ready_keys) {
            cluster.settle(&*self.durability.disk);
        }
        for order in cluster.orders.drain(..) {
            match (order, &mut bus) {
                (Order::Deliver { is_for_shard, channel, message }, _) => {
                    let space = if is_for_shard { Space::Shard } else { Space::Channel };
                    self.channels.publish(space, &channel, &message, &mut self.sessions);
                }
                (Order::Connect(link, host, port), Some(bus)) => bus.connect(link, &host, port),
                (Order::Send(link, bytes), Some(bus)) => bus.send(link, &bytes),
                (Order::Close(link), Some(bus)) => bus.close(link),
                (Order::Connect(link, ..), None) => cluster.machine.closed(link),
                (_, None) => {}
            }
        }
        let until_round = Duration::from_millis((cluster.next_round.0 - now.0) as u64);
        self.do_duties(keys);
        let has_new_role = !self.is_busy() && self.replication.has_new_role;
        if has_new_role {
            self.apply_role(keys);
        }
        if self.purge_a_slice(keys) || has_more || has_new_role { Duration::ZERO } else { until_round }
    }
}
