//! The commands that change which nodes there are, and their roles.

use std::net::IpAddr;

use mortise_encodings::parse_int;
use mortise_store::DbIndex;

use super::{change, machine_of, member, order};
use crate::cluster::{Location, NodeId, Urgency};
use crate::config::cluster::BUS_OFFSET;
use crate::node::commands::prelude::*;

pub(super) fn meet(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    order(cx, |machine, _| {
        let number = |word, kind| {
            parse_int(word).ok_or_else(|| {
                Error::quoting(&format!("ERR Invalid {kind} port specified: "), word, "")
            })
        };
        let (port, bus_port) = match *args {
            [_, port] => {
                number(port, "base").map(|port| (port, port.saturating_add(BUS_OFFSET.into())))?
            }
            [_, port, bus_port] => (number(port, "base")?, number(bus_port, "bus")?),
            _ => return Err(Error::SUBCOMMAND_SYNTAX),
        };
        let valid = |port| u16::try_from(port).ok().filter(|&port| port > 0);
        let (Ok(ip), Some(port), Some(bus_port)) = (
            String::from_utf8_lossy(args[0]).parse::<IpAddr>(),
            valid(port),
            valid(bus_port),
        ) else {
            return Err(Error::quoting(
                "ERR Invalid node address specified: ",
                &args[..2].join(&b':'),
                "",
            ));
        };
        let has_room = machine.meet(Location {
            ip: ip.to_string(),
            port,
            other_port: 0,
            bus_port,
        });
        has_room
            .then_some(())
            .ok_or(Error::new("ERR This node knows as many nodes as it can"))
    })
}

pub(super) fn forget(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    order(cx, |machine, _| {
        match NodeId::parse(args[0]) {
            Some(id) if id == machine.me => {
                return Err(Error::new("ERR I tried hard but I can't forget myself..."));
            }
            Some(id) if id == machine.shard_primary() => {
                return Err(Error::new("ERR Can't forget my master!"));
            }
            Some(id) if machine.nodes.contains_key(&id) => machine.forget(id),
            // Another node has been told first.
            Some(id) if machine.has_forgotten(id) => {}
            _ => _ = member(machine, args[0])?,
        }
        Ok(())
    })
}

pub(super) fn replicate(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    order(cx, |machine, database| {
        let (primary, myself) = (member(machine, args[0])?, machine.myself());
        if primary == machine.me {
            return Err(Error::new("ERR Can't replicate myself"));
        } else if machine.nodes[&primary].primary.is_some() {
            return Err(Error::new(
                "ERR I can only replicate a master, not a replica.",
            ));
        } else if myself.primary.is_none() && (myself.votes() || !database.is_empty()) {
            return Err(Error::new(
                "ERR To set a master the node must be empty and without assigned slots.",
            ));
        }
        machine.replicate(primary);
        Ok(())
    })?;
    // A replica that has stopped starts again, also with the same primary.
    if cx.core.replication.upstream.is_stopped {
        cx.core
            .choose_primary(cx.core.config.replication.primary.clone());
    }
    Ok(())
}

pub(super) fn fail_over(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    order(cx, |machine, _| {
        let urgency = match args {
            [] => Urgency::Orderly,
            [word] if parse::either(word, "force", "takeover")? => Urgency::Force,
            [_] => Urgency::Takeover,
            _ => return Err(Error::SUBCOMMAND_SYNTAX),
        };
        let primary = machine
            .myself()
            .primary
            .map(|primary| &machine.nodes[&primary]);
        let primary = primary.ok_or(Error::new(
            "ERR You should send CLUSTER FAILOVER to a replica",
        ))?;
        if urgency == Urgency::Orderly && (primary.has_failed() || !machine.is_connected(primary)) {
            return Err(Error::new(
                "ERR Master is down or failed, please use CLUSTER FAILOVER FORCE",
            ));
        }
        machine.fail_over(urgency);
        Ok(())
    })
}

pub(super) fn reset(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let is_replica = machine_of(&cx.core.cluster)?.myself().primary.is_some();
    let is_hard = match args {
        [] => false,
        [word] => parse::either(word, "hard", "soft")?,
        _ => return Err(Error::SUBCOMMAND_SYNTAX),
    };
    let db = DbIndex::default();
    if is_replica {
        cx.core.end_stream(cx.keys);
        cx.core.before_replacing(cx.keys, db, None);
        cx.keys.flush(db, cx.core.config.replication.flushes_lazily);
        cx.core.tracker.invalidate_all(&mut cx.core.sessions);
        cx.core.effects.replace(&[b"FLUSHALL"]);
    } else if !cx.keys.database(db).is_empty() {
        return Err(Error::new(
            "ERR CLUSTER RESET can't be called with master nodes containing keys",
        ));
    }
    order(cx, |machine, _| {
        machine.reset(is_hard);
        Ok(())
    })
}

pub(super) fn bump_epoch(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let (is_bumped, epoch) = change(cx, |machine, _| {
        Ok((machine.bump_epoch(), machine.myself().epoch))
    })?;
    cx.reply.status(format!(
        "{} {epoch}",
        if is_bumped { "BUMPED" } else { "STILL" }
    ));
    Ok(())
}

pub(super) fn set_epoch(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    order(cx, |machine, _| {
        let epoch = parse::int(args[0])?;
        let epoch = epoch
            .try_into()
            .map_err(|_| format!("ERR Invalid config epoch specified: {epoch}"))?;
        if machine.nodes.len() > 1 {
            return Err(Error::new(
                "ERR The user can assign a config epoch only when the node does not know any other node.",
            ));
        } else if machine.myself().epoch != 0 {
            return Err(Error::new("ERR Node config epoch is already non-zero"));
        }
        machine.set_own_epoch(epoch);
        Ok(())
    })
}

pub(super) fn save(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    order(cx, |machine, _| {
        machine.insist_on_saving();
        Ok(())
    })
}
