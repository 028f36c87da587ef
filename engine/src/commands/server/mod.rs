//! Commands about whole databases, and about the server.

mod acl;
mod command;
mod config;
mod debug;
mod info;
mod latency;
mod memory;
mod persistence;
mod replication;
mod roles;
mod statistics;

pub(super) use command::help;
pub(super) use info::Report;
pub(super) use replication::{wait, waitaof};

use std::time::Duration;

use super::prelude::*;
use crate::SessionState;
use crate::replication::Farewell;
use crate::source::Source;

pub(super) const COMMANDS: &[Command] = commands! { "server";
    /// Counts the keys in the database.
    "dbsize" 1 "" [READONLY FAST KEYSPACE] [] => dbsize;
    /// Deletes all keys in the database.
    "flushdb" -1 "[ASYNC|SYNC]" [WRITE KEYSPACE DANGEROUS] [] => |cx, args| flush(cx, args, false);
    /// Deletes all keys in all databases.
    "flushall" -1 "[ASYNC|SYNC]" [WRITE KEYSPACE DANGEROUS] [] => |cx, args| flush(cx, args, true);
    /// Swaps the contents of two databases.
    "swapdb" 3 "index1 index2" [WRITE FAST KEYSPACE DANGEROUS] [] => swapdb;
    /// Deletes the keys in slots that this node does not serve.
    "trimslots" -5 "RANGES count first last [first last ...]" [WRITE KEYSPACE DANGEROUS] [] => super::cluster::trim;
    /// Gives the server's time.
    "time" 1 "" [ANY_TIME FAST] [] => time;
    /// Describes the server's state.
    "info" -1 "[section ...]" [ANY_TIME DANGEROUS] [] => info::info;
    /// Takes a snapshot, while nothing else runs.
    "save" 1 "" [ADMIN NOSCRIPT NO_MULTI] [] => persistence::save;
    /// Starts to take a snapshot.
    "bgsave" -1 "[SCHEDULE]" [ADMIN NOSCRIPT] [] => persistence::bgsave;
    /// Starts to rewrite the log.
    "bgrewriteaof" 1 "" [ADMIN NOSCRIPT] [] => persistence::bgrewriteaof;
    /// Gives the Unix time of the last snapshot.
    "lastsave" 1 "" [ANY_TIME FAST DANGEROUS ADMIN_CATEGORY] [] => persistence::lastsave;
    /// Makes the connection a replica, which is sent a snapshot and then every change.
    "sync" 1 "" [ADMIN NOSCRIPT NO_MULTI] [] => replication::sync;
    /// As SYNC, without the snapshot if the changes from an offset on are still at hand.
    "psync" -3 "replicationid offset" [ADMIN NOSCRIPT NO_MULTI] [] => replication::sync;
    /// Lets a replica say who it is, and how far it has come.
    "replconf" -1 "[option value ...]" [ADMIN NOSCRIPT ANY_TIME ALLOW_BUSY FROM_REPLICA ASKS_FOR_ACK] [] => replication::replconf;
    /// Makes the server a replica of another, or a primary again.
    "replicaof" 3 "host port | NO ONE" [ADMIN NOSCRIPT STALE] [] => replication::replicaof;
    /// The old name of REPLICAOF.
    "slaveof" 3 "host port | NO ONE" [ADMIN NOSCRIPT STALE] [] => replication::replicaof;
    /// Swaps roles with a replica, once that has every write.
    "failover" -1 "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]" [ADMIN NOSCRIPT STALE] [] => replication::failover;
    /// Gives the server's role and offset, and its replicas or its primary.
    "role" 1 "" [NOSCRIPT ANY_TIME FAST DANGEROUS ADMIN_CATEGORY] [] => roles::role;
    /// Looks inside the server.
    "debug" -2 "subcommand [argument ...]" [ADMIN NOSCRIPT ANY_TIME DEBUG] [] => debug::debug;
    /// Stops the server.
    "shutdown" -1 "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]" [ADMIN NOSCRIPT ANY_TIME NO_MULTI ALLOW_BUSY] [] => shutdown;
    /// Reads and changes directives.
    "config" -2 "" [] [] => help, config::SUBCOMMANDS;
    /// Tells where the memory goes.
    "memory" -2 "" [] [] => help, memory::SUBCOMMANDS;
    /// Manages users and their permissions.
    "acl" -2 "" [] [] => help, acl::SUBCOMMANDS;
    /// Tells of the commands that took long.
    "slowlog" -2 "" [] [] => help, latency::SLOWLOG;
    /// Tells how long commands and upkeep take.
    "latency" -2 "" [] [] => help, latency::LATENCY;
    /// Tells of modules, of which there are none.
    "module" -2 "" [] [] => help, MODULE;
    /// Has the connection shown every command from now on.
    "monitor" 1 "" [ADMIN NOSCRIPT ANY_TIME] [] => monitor;
    /// Describes all commands.
    "command" -1 "" [ANY_TIME CONNECTION] [] => command::info, command::SUBCOMMANDS;
};

const MODULE: &[Command] = commands! { "server";
    /// Gives the loaded modules: none.
    "module|list" 2 "" [ADMIN NOSCRIPT] [] => module_list;
    /// Lists the subcommands.
    "module|help" 2 "" [ANY_TIME] [] => help;
};

fn module_list(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.reply.array(0);
    Ok(())
}

fn dbsize(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.reply.count(cx.keys.database(cx.keys.selected()).len());
    Ok(())
}

fn flush(cx: &mut Context<'_>, args: Args<'_>, is_all: bool) -> Outcome {
    let mut options = Options::new(args);
    let is_lazy = !options.take("sync") && (options.take("async") || cx.core.config.laziness.user_flush);
    options.end()?;
    let (selected, changes) = (cx.keys.selected(), cx.keys.changes());
    for db in cx.keys.indexes().filter(|&db| is_all || db == selected) {
        cx.core.before_replacing(cx.keys, db, None);
        cx.keys.flush(db, is_lazy);
    }
    // The log and the replicas are told even of a flush that has found nothing.
    if cx.keys.changes() == changes {
        cx.keys.count_change();
    }
    if is_all && !cx.keys.is_rehearsing() && cx.core.durability.loading.is_none() {
        cx.core.schedule_save_after_flush();
    }
    cx.core.tracker.invalidate_all(&mut cx.core.sessions);
    cx.reply.ok();
    Ok(())
}

fn swapdb(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.check_standalone("ERR SWAPDB is not allowed in cluster mode")?;
    let one = parse::int32(args[0]).map_err(|_| Error::new("ERR invalid first DB index"))?;
    let other = parse::int32(args[1]).map_err(|_| Error::new("ERR invalid second DB index"))?;
    let (one, other) = (cx.keys.index(one)?, cx.keys.index(other)?);
    if one != other {
        // A key that is due must not come to a watcher only to expire.
        for (db, source) in [(one, other), (other, one)] {
            cx.core.watches.names(db).for_each(|key| cx.keys.expire_if_due(source, key));
        }
        cx.core.follow_journal(cx.keys, None);
        cx.core.before_replacing(cx.keys, one, Some(other));
        cx.core.before_replacing(cx.keys, other, Some(one));
        cx.core.tracker.invalidate_all(&mut cx.core.sessions);
        cx.keys.swap(one, other);
    }
    cx.reply.ok();
    Ok(())
}

fn time(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    // Time stands still during a script.
    let now = if cx.source == Source::Script {
        Duration::from_millis(cx.keys.now().0 as u64)
    } else {
        cx.core.clock.now()
    };
    cx.reply.array(2);
    cx.reply.item(Item::Int(now.as_secs() as i64));
    cx.reply.item(Item::Int(now.subsec_micros().into()));
    Ok(())
}

fn monitor(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    if cx.source.is_nested() {
        return Err(Error::new("ERR MONITOR isn't allowed for DENY BLOCKING client"));
    }
    if !cx.core.monitors.contains(&cx.id) {
        cx.core.monitors.push(cx.id);
        cx.reply.ok();
    }
    Ok(())
}

fn shutdown(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let options: Vec<_> = args.iter().map(|word| Keyword::of(word)).collect();
    let has = |name: &[u8]| options.iter().any(|option| **option == *name);
    let is_known =
        |option: &Keyword<'_>| matches!(&**option, b"save" | b"nosave" | b"now" | b"force" | b"abort");
    let aborts_and_more = has(b"abort") && options.iter().any(|option| **option != *b"abort");
    if !options.iter().all(is_known) || has(b"save") && has(b"nosave") || aborts_and_more {
        return Err(Error::SYNTAX);
    }
    if let Some(busy) = cx.core.scripts.busy.as_ref().filter(|_| !has(b"nosave")) {
        return Err(busy.error());
    }
    if has(b"abort") {
        let was_waiting = cx.core.abort_farewell(cx.keys);
        return was_waiting.then(|| cx.reply.ok()).ok_or(Error::new("ERR No shutdown in progress."));
    }
    let farewell = Farewell::new((has(b"save") || has(b"nosave")).then_some(has(b"save")), has(b"force"));
    let is_first_run = cx.source != Source::Retry;
    if (!is_first_run || !has(b"now") && cx.core.has_laggards())
        && cx.wait_for(Wait::new(&[], None, UnixMillis::NEVER))
    {
        if is_first_run {
            cx.core.start_farewell(cx.keys, farewell, Some(cx.id));
        }
        return Ok(());
    }
    if !cx.core.shut_down(cx.keys, &farewell) {
        return Err(Farewell::FAILED);
    }
    cx.core.scripts.busy.iter_mut().for_each(|busy| busy.is_killed = true);
    cx.core.stop(cx.keys);
    cx.session().state = SessionState::Closing;
    Ok(())
}
