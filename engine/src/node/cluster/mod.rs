//! Drives the cluster's state machine: gives it the time and the bus's messages, and carries out its actions.

mod changes;
mod routing;

use std::time::Duration;

use mortise_encodings::Rng;
use mortise_store::{Keyspace, UnixMillis};

use crate::cluster::Cluster;
use crate::cluster::bus::LinkEvent;
use crate::cluster::machine::{Action, PERIOD};
use crate::node::{Core, Host};
use crate::protocol::{OpenError, Outcome};
use crate::replication::Phase;
use crate::session::pubsub::Space;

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
            self.apply_cluster_changes(keys);
        }
        Ok(())
    }

    /// Whether a script or a load has the data half done.
    fn is_busy(&self) -> bool {
        self.scripts.busy.is_some() || self.durability.loading.is_some()
    }

    /// Tells the machine the time, and how far the data is.
    fn update_cluster_facts(&mut self) {
        let (reading, is_busy, written) = (
            UnixMillis::from(self.clock.now()),
            self.is_busy(),
            self.stream_offset(),
        );
        let is_faulty = self.is_faulty_replica(reading);
        let Some(cluster) = &mut self.cluster else {
            return;
        };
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
        let Some(cluster) = &mut self.cluster else {
            return Ok(());
        };
        cluster.settle(&*self.durability.disk);
        let fault = cluster.fault.clone();
        self.apply_cluster_changes(keys);
        fault.map_or(Ok(()), |cause| {
            Err(format!("ERR error saving the cluster node config: {cause}").into())
        })
    }

    /// Does a slice of the node's work, and returns how soon there is more. A script or a load may be under way.
    pub(crate) fn tick_cluster(&mut self, keys: &mut Keyspace, host: &mut dyn Host) -> Duration {
        self.update_cluster_facts();
        let Some(cluster) = self.cluster.as_deref_mut().filter(|_| !self.is_stopped) else {
            return Duration::MAX;
        };
        let mut bus = host.bus();
        let has_more = bus.as_mut().is_some_and(|bus| {
            bus.poll(&mut |link, event| {
                cluster.has_input = true;
                match event {
                    LinkEvent::Accepted { peer, local } => {
                        cluster.machine.accepted(link, peer, local)
                    }
                    LinkEvent::Received(bytes) => cluster.machine.receive(link, bytes),
                    LinkEvent::Closed => cluster.machine.closed(link),
                }
            })
        });
        let now = cluster.machine.facts.now;
        if now >= cluster.next_round {
            (cluster.next_round, cluster.has_input) = (UnixMillis(now.0 + PERIOD), true);
            cluster.machine.tick();
            bus.iter().for_each(|bus| cluster.close_clogged_links(*bus));
        }
        if std::mem::take(&mut cluster.has_input) {
            cluster.settle(&*self.durability.disk);
        }
        for action in cluster.actions.drain(..) {
            match (action, &mut bus) {
                (
                    Action::Deliver {
                        is_for_shard,
                        channel,
                        message,
                    },
                    _,
                ) => {
                    let space = if is_for_shard {
                        Space::Shard
                    } else {
                        Space::Channel
                    };
                    self.channels
                        .publish(space, &channel, &message, &mut self.sessions);
                }
                (Action::Connect(link, host, port), Some(bus)) => bus.connect(link, &host, port),
                (Action::Send(link, bytes), Some(bus)) => bus.send(link, &bytes),
                (Action::Close(link), Some(bus)) => bus.close(link),
                (Action::Connect(link, ..), None) => cluster.machine.closed(link),
                (_, None) => {}
            }
        }
        let until_round = Duration::from_millis((cluster.next_round.0 - now.0) as u64);
        self.apply_cluster_changes(keys);
        let has_new_role = !self.is_busy() && self.replication.has_new_role;
        if has_new_role {
            self.apply_role(keys);
        }
        if self.purge_a_slice(keys) || has_more || has_new_role {
            Duration::ZERO
        } else {
            until_round
        }
    }
}
