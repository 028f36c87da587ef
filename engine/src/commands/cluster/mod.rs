//! The commands of a cluster's node.

mod nodes;
mod replayed;
mod slots;
mod views;

use super::prelude::*;
use super::server;
use crate::cluster::{Asking, Cluster, Machine, NodeId};
use crate::keyspace::{Database, DbIndex};

pub(super) const COMMANDS: &[Command] = commands! { "cluster";
    /// Inspects and changes the cluster.
    "cluster" -2 "" [] [] => help, SUBCOMMANDS;
    /// Lets the next command use a slot that is on its way to this node.
    "asking" 1 "" [FAST CONNECTION] [] => asking;
    /// Lets the connection read from a replica.
    "readonly" 1 "" [ANY_TIME FAST CONNECTION] [] => |cx, _| read_from_replica(cx, true);
    /// Has a replica send the connection to its primary again.
    "readwrite" 1 "" [ANY_TIME FAST CONNECTION] [] => |cx, _| read_from_replica(cx, false);
};

const SUBCOMMANDS: &[Command] = commands! { "cluster";
    /// Takes slots that have no owner.
    "cluster|addslots" -3 "slot [slot ...]" [ADMIN STALE] [] => |cx, args| slots::assign(cx, args, 1, true);
    /// Takes ranges of slots that have no owner.
    "cluster|addslotsrange" -4 "first last [first last ...]" [ADMIN STALE] [] => |cx, args| slots::assign(cx, args, 2, true);
    /// Takes a new epoch without a vote, unless this node has the highest.
    "cluster|bumpepoch" 2 "" [ADMIN STALE] [] => nodes::bump_epoch;
    /// Counts the primaries that find a node silent.
    "cluster|count-failure-reports" 3 "node-id" [ADMIN ANY_TIME] [] => views::count_failure_reports;
    /// Counts the keys that this node has in a slot.
    "cluster|countkeysinslot" 3 "slot" [STALE] [] => slots::count_keys;
    /// Has this node forget who owns slots.
    "cluster|delslots" -3 "slot [slot ...]" [ADMIN STALE] [] => |cx, args| slots::assign(cx, args, 1, false);
    /// Has this node forget who owns ranges of slots.
    "cluster|delslotsrange" -4 "first last [first last ...]" [ADMIN STALE] [] => |cx, args| slots::assign(cx, args, 2, false);
    /// Has this replica take its primary's place.
    "cluster|failover" -2 "[FORCE|TAKEOVER]" [ADMIN STALE] [] => nodes::fail_over;
    /// Gives up all slots. The node must have no keys.
    "cluster|flushslots" 2 "" [ADMIN STALE] [] => slots::flush;
    /// Drops a node from the cluster.
    "cluster|forget" 3 "node-id" [ADMIN STALE] [] => nodes::forget;
    /// Gives keys that this node has in a slot.
    "cluster|getkeysinslot" 4 "slot count" [STALE] [] => slots::get_keys;
    /// Lists the subcommands.
    "cluster|help" 2 "" [ANY_TIME] [] => help;
    /// Describes the cluster's state.
    "cluster|info" 2 "" [ANY_TIME] [] => views::info;
    /// Gives a key's slot.
    "cluster|keyslot" 3 "key" [ANY_TIME] [] => slots::of_key;
    /// Lists the links of the bus.
    "cluster|links" 2 "" [ANY_TIME] [] => views::links;
    /// Greets a node, so that the two are in one cluster.
    "cluster|meet" -4 "ip port [bus-port]" [ADMIN STALE] [] => nodes::meet;
    /// Is refused: slots move with SETSLOT and MIGRATE.
    "cluster|migration" -4 "" [ADMIN STALE] [] => refuse_atomic_migration;
    /// Gives this node's id.
    "cluster|myid" 2 "" [ANY_TIME] [] => views::own_id;
    /// Gives the id of this node's shard.
    "cluster|myshardid" 2 "" [ANY_TIME] [] => views::own_shard;
    /// Describes each node in a line.
    "cluster|nodes" 2 "" [ANY_TIME] [] => views::nodes;
    /// Describes the replicas of a primary.
    "cluster|replicas" 3 "node-id" [ADMIN ANY_TIME] [] => views::replicas;
    /// Makes this node a replica of another.
    "cluster|replicate" 3 "node-id" [ADMIN STALE] [] => nodes::replicate;
    /// Leaves the cluster. A replica drops its keys, and with HARD the node gets a new id.
    "cluster|reset" -2 "[HARD|SOFT]" [ADMIN NOSCRIPT STALE] [] => nodes::reset;
    /// Writes the node's file again.
    "cluster|saveconfig" 2 "" [ADMIN STALE] [] => nodes::save;
    /// Gives a new node its first epoch.
    "cluster|set-config-epoch" 3 "epoch" [ADMIN STALE] [] => nodes::set_epoch;
    /// Starts, ends or calls off a slot's move.
    "cluster|setslot" -4 "slot IMPORTING node-id | MIGRATING node-id | NODE node-id | STABLE" [ADMIN STALE REPLAYED] [] => slots::set;
    /// Describes each shard, with its slots and its nodes.
    "cluster|shards" 2 "" [ANY_TIME] [] => views::shards;
    /// The old name of REPLICAS.
    "cluster|slaves" 3 "node-id" [ADMIN ANY_TIME] [] => views::replicas;
    /// Counts the keys in slots of this shard.
    "cluster|slot-stats" -4 "SLOTSRANGE first last | ORDERBY key-count [LIMIT count] [ASC|DESC]" [ANY_TIME] [] => slots::stats;
    /// Gives each range of slots, with the nodes that serve it.
    "cluster|slots" 2 "" [ANY_TIME] [] => views::slots;
    /// Is refused: slots move with SETSLOT and MIGRATE.
    "cluster|syncslots" -3 "" [ADMIN STALE REPLAYED] [] => refuse_atomic_migration;
};

pub(crate) use replayed::REPLAY_ONLY;
pub(super) use slots::trim;

/// Clients tell a lone server from a node by this very error.
const DISABLED: Error = Error::new("ERR This instance has cluster support disabled");

fn machine_of(cluster: &Option<Box<Cluster>>) -> Result<&Machine, Error> {
    cluster.as_ref().map(|cluster| &cluster.machine).ok_or(DISABLED)
}

/// Lets `work` change the node, and saves that.
fn change<T>(
    cx: &mut Context<'_>,
    work: impl FnOnce(&mut Machine, &Database) -> Result<T, Error>,
) -> Result<T, Error> {
    let cluster = cx.core.cluster.as_mut().ok_or(DISABLED)?;
    if cx.keys.is_rehearsing() {
        return Err(Error::new(
            "ERR A change to the cluster could not be taken back, so the debugger does not run it",
        ));
    }
    let outcome = work(&mut cluster.machine, cx.keys.database(DbIndex::default()))?;
    cx.core.commit_cluster(cx.keys).map(|()| outcome)
}

/// The same, with `OK` for a reply.
fn order(cx: &mut Context<'_>, work: impl FnOnce(&mut Machine, &Database) -> Outcome) -> Outcome {
    change(cx, work).map(|()| cx.reply.ok())
}

/// The node with this id. One that is being greeted has none yet.
fn member(machine: &Machine, word: &[u8]) -> Result<NodeId, Error> {
    let is_member = |id: &NodeId| machine.nodes.get(id).is_some_and(|node| node.handshake.is_none());
    NodeId::parse(word).filter(is_member).ok_or_else(|| Error::quoting("ERR Unknown node ", word, ""))
}

fn help(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    machine_of(&cx.core.cluster)?;
    server::help(cx, args)
}

fn refuse_atomic_migration(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    // A peer tells its replicas how a migration goes. The keys come and go by commands of their own.
    if cx.is_replayed() {
        cx.reply.ok();
        return Ok(());
    }
    machine_of(&cx.core.cluster)?;
    Err(Error::new("ERR Atomic slot migration is not supported: move slots with CLUSTER SETSLOT and MIGRATE"))
}

fn asking(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    machine_of(&cx.core.cluster)?;
    cx.session().asking = Asking::Next;
    cx.reply.ok();
    Ok(())
}

fn read_from_replica(cx: &mut Context<'_>, may: bool) -> Outcome {
    machine_of(&cx.core.cluster)?;
    cx.session().reads_from_replica = may;
    cx.reply.ok();
    Ok(())
}
