//! `ROLE`, and the section of `INFO` that Sentinel reads.

use super::info::Report;
use crate::config::replication::Address;
use crate::node::commands::prelude::*;
use crate::replication::{Phase, Replication, Stage};

pub(super) fn role(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.core.gather_effects();
    let (replication, reply) = (&cx.core.replication, &mut cx.reply);
    let offset = replication.backlog.end() as i64;
    if let Some(Address { host, port }) = &replication.upstream.address {
        let (state, offset) = match replication.upstream.phase {
            Phase::Down => ("connect", -1),
            Phase::Connecting => ("connecting", -1),
            Phase::Syncing { .. } => ("sync", -1),
            Phase::Up => ("connected", offset),
        };
        reply.array(5);
        reply.bulk("slave");
        reply.bulk(host);
        reply.int((*port).into());
        reply.bulk(state);
        reply.int(offset);
        return Ok(());
    }
    reply.array(3);
    reply.bulk("master");
    reply.int(offset);
    reply.array(replication.online().count());
    for replica in replication.online() {
        let Address { host, port } = replica.address(cx.host.connection(replica.session));
        reply.array(3);
        [
            host,
            port.to_string(),
            replica.applied.unwrap_or(0).to_string(),
        ]
        .into_iter()
        .for_each(|word| reply.bulk(word));
    }
    Ok(())
}

pub(super) fn info(cx: &mut Context<'_>, report: &mut Report) {
    cx.core.gather_effects();
    let (
        replication @ Replication {
            id,
            former,
            backlog,
            has_backlog,
            replicas,
            ..
        },
        settings,
        now,
    ) = (
        &cx.core.replication,
        &cx.core.config.replication,
        cx.keys.now(),
    );
    report.field(
        "role",
        if replication.is_replica() {
            "slave"
        } else {
            "master"
        },
    );
    link_info(cx, report);
    report.field("connected_slaves", replicas.len());
    if settings.needs_replicas() {
        report.field(
            "min_slaves_good_slaves",
            replication.count_good(settings, now),
        );
    }
    for (number, replica) in replicas.iter().enumerate() {
        let (state, lag) = match &replica.stage {
            Stage::Sending(transfer) if transfer.is_whole => ("send_bulk", 0),
            Stage::Waiting | Stage::Sending(_) => ("wait_bgsave", 0),
            Stage::Online => ("online", replica.lag_seconds(now)),
        };
        let (Address { host, port }, offset) = (
            replica.address(cx.host.connection(replica.session)),
            replica.applied.unwrap_or(0),
        );
        report.field(
            format_args!("slave{number}"),
            format_args!("ip={host},port={port},state={state},offset={offset},lag={lag}"),
        );
    }
    let failover = match replication.failover {
        None => "no-failover",
        Some(_) if replication.is_replica() => "failover-in-progress",
        Some(_) => "waiting-for-sync",
    };
    report.field("master_failover_state", failover);
    report.field("master_replid", id);
    report.field(
        "master_replid2",
        former.as_ref().map_or("0".repeat(40), |(id, _)| id.clone()),
    );
    report.field("master_repl_offset", backlog.end());
    report.field(
        "second_repl_offset",
        former.as_ref().map_or(-1, |(_, end)| *end as i64 + 1),
    );
    report.field("repl_backlog_active", u8::from(*has_backlog));
    report.field("repl_backlog_size", settings.backlog_size);
    report.field(
        "repl_backlog_first_byte_offset",
        if *has_backlog { backlog.start() + 1 } else { 0 },
    );
    report.field("repl_backlog_histlen", backlog.end() - backlog.start());
}

fn link_info(cx: &Context<'_>, report: &mut Report) {
    let (
        Replication {
            upstream, backlog, ..
        },
        settings,
    ) = (&cx.core.replication, &cx.core.config.replication);
    let Some(Address { host, port }) = &upstream.address else {
        return;
    };
    let (is_up, since) = (upstream.phase == Phase::Up, |then: UnixMillis| {
        (cx.keys.now().0 - then.0).max(0) / 1000
    });
    report.field("master_host", host);
    report.field("master_port", port);
    report.field("master_link_status", if is_up { "up" } else { "down" });
    report.field(
        "master_last_io_seconds_ago",
        if is_up {
            since(upstream.last_heard)
        } else {
            -1
        },
    );
    report.field(
        "master_sync_in_progress",
        u8::from(matches!(upstream.phase, Phase::Syncing { .. })),
    );
    report.field(
        "slave_read_repl_offset",
        backlog.end() + upstream.unapplied as u64,
    );
    report.field("slave_repl_offset", backlog.end());
    if let Phase::Syncing { received, total } = upstream.phase {
        report.field("master_sync_read_bytes", received);
        if let Some(total) = total {
            report.field("master_sync_total_bytes", total);
            report.field("master_sync_left_bytes", total - received);
            report.field(
                "master_sync_perc",
                format_args!("{:.2}", 100.0 * received as f64 / total.max(1) as f64),
            );
        }
        report.field(
            "master_sync_last_io_seconds_ago",
            since(upstream.last_heard),
        );
    }
    if !is_up {
        report.field(
            "master_link_down_since_seconds",
            upstream.down_since.map_or(-1, since),
        );
    }
    if let Some(fault) = &upstream.fault {
        report.field("master_link_error", fault);
        report.field("master_link_stopped", u8::from(upstream.is_stopped));
    }
    report.field("slave_priority", settings.priority);
    report.field("slave_read_only", u8::from(settings.is_read_only));
    report.field("replica_announced", u8::from(settings.is_announced));
}
