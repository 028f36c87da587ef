//! The commands of replicas, those that change roles, and those that wait for replicas.

use crate::config::replication::Address;
use crate::node::commands::prelude::*;
use crate::protocol::{OpenError, Source};
use crate::replication::{Failover, PEER_STREAM, Phase, Replica, WRITER_QUESTION};

const NO_SUCH_REPLICA: Error = Error::new("ERR FAILOVER target HOST and PORT is not a replica.");

/// `PSYNC` names the first byte that it wants, counting from 1.
pub(super) fn sync(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (position, takes_over) = match args {
        [] => (None, false),
        [id, offset, rest @ ..] => {
            let mut options = Options::new(rest);
            let takes_over = options.take("failover");
            options.end()?;
            (
                Some((*id, parse::int(offset)?.saturating_sub(1))),
                takes_over,
            )
        }
        _ => return Err(Error::SYNTAX),
    };
    if takes_over {
        cx.check_standalone("ERR PSYNC FAILOVER not allowed in cluster mode.")?;
    }
    let replication = &cx.core.replication;
    if takes_over && !replication.is_replica() {
        return Err(Error::new("ERR PSYNC FAILOVER can't be sent to a master."));
    } else if takes_over && !args[0].eq_ignore_ascii_case(replication.id.as_bytes()) {
        return Err(Error::new(
            "ERR PSYNC FAILOVER replid must match my replid.",
        ));
    } else if replication.failover.is_some() {
        return Err(Error::new("NOMASTERLINK Can't SYNC while failing over"));
    } else if takes_over {
        cx.core.choose_primary(None);
        cx.core.apply_role(cx.keys);
    } else if replication.is_replica() && replication.upstream.phase != Phase::Up {
        return Err(Error::new(
            "NOMASTERLINK Can't SYNC while not connected with my master",
        ));
    }
    if cx.core.durability.folder.is_none() {
        return Err(format!("ERR {}", OpenError::NoFolder).into());
    }
    cx.core.attach_replica(cx.keys, cx.id, position);
    Ok(())
}

pub(super) fn replconf(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (pairs, []) = args.as_chunks() else {
        return Err(Error::SYNTAX);
    };
    let mut capabilities = cx.session().capabilities.clone().unwrap_or_default();
    for [option, value] in pairs {
        match &*Keyword::of(option) {
            // These two have no reply, so cannot be in a transaction.
            b"ack" | b"getack" if cx.source.is_nested() => return Err(Error::NOT_IN_TRANSACTION),
            b"ack" => {
                let synced = pairs
                    .iter()
                    .find(|[option, _]| option.eq_ignore_ascii_case(b"fack"));
                let synced = synced.and_then(|[_, offset]| parse_offset(offset));
                let is_replica = cx.session().is_replica;
                if is_replica
                    && pairs
                        .iter()
                        .any(|[option, _]| option.eq_ignore_ascii_case(b"peers"))
                {
                    cx.core.note_peer_replica();
                    cx.core.effects.peers.may_have_old_redis = true;
                }
                parse_offset(value)
                    .inspect(|&applied| cx.core.acknowledge(cx.id, applied, synced, cx.keys.now()));
                return Ok(());
            }
            b"getack" => return Ok(()),
            b"listening-port" => capabilities.port = parse::int_within(value, 0..=65535)? as u16,
            b"ip-address" => {
                let fault =
                    Error::new("ERR REPLCONF ip-address takes an IP address or a host name");
                capabilities.address = Some(Address::parse_host(value).ok_or(fault)?);
            }
            // A replica says what it can take, and need not be sent it.
            b"capa" => match &*Keyword::of(value) {
                b"psync2" => capabilities.takes_new_id = true,
                b"eof" => capabilities.takes_mark = true,
                b"mortise" => capabilities.is_mortise = true,
                _ => {}
            },
            b"version" if *value == WRITER_QUESTION.as_bytes() => {
                cx.reply.status(if cx.core.replication.is_from_peer {
                    PEER_STREAM
                } else {
                    "OK"
                });
                return Ok(());
            }
            b"version" => {
                let major = value.split(|&byte| byte == b'.').next().unwrap_or_default();
                capabilities.is_new_valkey =
                    parse::int_or(major, "ERR Unrecognized version format")? >= 9;
            }
            b"rdb-only" => capabilities.wants_only_snapshot = parse::int_within(value, 0..=1)? == 1,
            _ => {
                return Err(Error::quoting(
                    "ERR Unrecognized REPLCONF option: ",
                    option,
                    "",
                ));
            }
        }
    }
    cx.session().capabilities = Some(capabilities);
    cx.reply.ok();
    Ok(())
}

fn parse_offset(word: &[u8]) -> Option<u64> {
    parse::int(word).ok()?.try_into().ok()
}

pub(super) fn replicaof(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.check_standalone("ERR REPLICAOF not allowed in cluster mode.")?;
    if cx.core.replication.failover.is_some() {
        return Err(Error::new("ERR REPLICAOF not allowed while failing over."));
    }
    let primary = Address::parse(args[0], args[1]).map_err(|cause| format!("ERR {cause}"))?;
    let is_known = primary
        .as_ref()
        .zip(cx.core.config.replication.primary.as_ref())
        .is_some_and(|(new, old)| new.is(old));
    if is_known && !cx.core.replication.upstream.is_stopped {
        cx.reply.status("OK Already connected to specified master");
    } else {
        cx.core.choose_primary(primary);
        cx.reply.ok();
    }
    Ok(())
}

fn parse_failover(args: Args<'_>, now: UnixMillis) -> Result<Failover, Error> {
    let mut failover = Failover {
        target: None,
        deadline: UnixMillis::NEVER,
        is_forced: false,
    };
    let mut options = Options::new(args);
    while let Some(option) = options.keyword() {
        match &*option {
            b"to" if failover.target.is_none() => {
                let (host, port) = (options.value()?, parse::int(options.value()?)?);
                let host = String::from_utf8_lossy(host).into();
                failover.target = Some(Address {
                    host,
                    port: port.try_into().map_err(|_| NO_SUCH_REPLICA)?,
                });
            }
            b"timeout" if failover.deadline == UnixMillis::NEVER => {
                match parse::int(options.value()?)? {
                    millis @ 1.. => failover.deadline = parse::timeout_millis(millis, now)?,
                    _ => return Err(Error::new("ERR FAILOVER timeout must be greater than 0")),
                }
            }
            b"force" if !failover.is_forced => failover.is_forced = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    Ok(failover)
}

pub(super) fn failover(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.check_standalone(
        "ERR FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead.",
    )?;
    let replication = &cx.core.replication;
    if matches!(args, [word] if word.eq_ignore_ascii_case(b"abort")) {
        replication
            .failover
            .as_ref()
            .ok_or(Error::new("ERR No failover in progress."))?;
        cx.core.abort_failover(cx.keys, "a client has aborted it");
        cx.reply.ok();
        return Ok(());
    }
    let failover = parse_failover(args, cx.keys.now())?;
    let is_target = |replica: &&Replica| {
        failover
            .target
            .as_ref()
            .is_none_or(|target| target.is(&replica.address(cx.host.connection(replica.session))))
    };
    let refusal = match (
        &failover.target,
        replication.replicas.iter().find(is_target),
    ) {
        _ if replication.failover.is_some() => "ERR FAILOVER already in progress.",
        _ if replication.is_replica() || cx.core.config.replication.primary.is_some() => {
            "ERR FAILOVER is not valid when server is a replica."
        }
        _ if replication.replicas.is_empty() => "ERR FAILOVER requires connected replicas.",
        (target, _)
            if failover.is_forced
                && (target.is_none() || failover.deadline == UnixMillis::NEVER) =>
        {
            "ERR FAILOVER with force option requires both a timeout and target HOST and IP."
        }
        (_, None) => return Err(NO_SUCH_REPLICA),
        (Some(_), Some(replica)) if !replica.is_online() => {
            "ERR FAILOVER target replica is not online."
        }
        _ => {
            cx.core.start_failover(cx.keys, failover);
            cx.reply.ok();
            return Ok(());
        }
    };
    Err(Error::new(refusal))
}

/// How many replicas have `reached` the session's last write.
fn count_reached(cx: &Context<'_>, reached: fn(&Replica) -> Option<u64>) -> usize {
    let needed = Some(cx.core.sessions[cx.id].last_effect);
    cx.core
        .replication
        .online()
        .filter(|replica| reached(replica) >= needed)
        .count()
}

fn check_primary(cx: &Context<'_>) -> Outcome {
    let refusal = || {
        format!(
            "ERR {} cannot be used with replica instances.",
            cx.name.to_uppercase()
        )
        .into()
    };
    if cx.core.replication.is_replica() {
        Err(refusal())
    } else {
        Ok(())
    }
}

/// Has the session wait unless it is `satisfied`, and says whether it does.
fn waits(cx: &mut Context<'_>, timeout: &[u8], is_satisfied: bool) -> Result<bool, Error> {
    let millis = parse::int_or(timeout, "ERR timeout is not an integer or out of range")?;
    let deadline = parse::timeout_millis(millis, cx.keys.now())?;
    let waits = !is_satisfied && cx.wait_for(Wait::new(&[], None, deadline));
    cx.core.replication.wants_acknowledgements |= waits && cx.source == Source::Client;
    Ok(waits)
}

pub(crate) fn wait(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    check_primary(cx)?;
    let count = count_reached(cx, |replica| replica.applied);
    if !waits(cx, args[1], count as i64 >= parse::int(args[0])?)? {
        cx.reply.count(count);
    }
    Ok(())
}

pub(crate) fn waitaof(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (needs_local, replicas) = (
        parse::int_within(args[0], 0..=1)? == 1,
        parse::count(args[1])?,
    );
    check_primary(cx)?;
    if needs_local && !cx.core.config.files.is_aof_on {
        waits(cx, args[2], true)?;
        return Err(Error::new(
            "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.",
        ));
    }
    let is_synced = cx
        .core
        .durability
        .aof
        .has_synced(cx.core.sessions[cx.id].pending_replies.last_write);
    let count = count_reached(cx, |replica| replica.synced);
    if !waits(
        cx,
        args[2],
        count >= replicas && (is_synced || !needs_local),
    )? {
        cx.reply.array(2);
        cx.reply.flag(is_synced);
        cx.reply.count(count);
    }
    Ok(())
}
