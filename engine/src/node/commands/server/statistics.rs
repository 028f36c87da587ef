//! The sections of `INFO` that count.

use nix::sys::resource::{UsageWho, getrusage};

use super::info::Report;
use crate::node::Context;
use crate::protocol::{FrontInfo, ThreadInfo};
use crate::session::acl::Reason;
use crate::session::pubsub::Space;
use crate::session::stats::{Rate, SlowCalls};

pub(super) fn stats(cx: &mut Context<'_>, report: &mut Report) {
    let (front, stats, counters) = (cx.host.front(), &cx.core.stats, cx.keys.counters());
    let since_reset = |count: &dyn Fn(&FrontInfo) -> u64| {
        count(&front).saturating_sub(count(&stats.front_before))
    };
    let now = cx.keys.now();
    report.field("total_connections_received", stats.sessions_opened);
    report.field("total_commands_processed", stats.commands);
    report.field(
        "instantaneous_ops_per_sec",
        stats.rate(Rate::Commands) as u64,
    );
    report.field(
        "total_net_input_bytes",
        since_reset(&|front| front.bytes_in) + stats.replication_bytes_in,
    );
    report.field(
        "total_net_output_bytes",
        since_reset(&|front| front.bytes_out),
    );
    report.field("total_net_repl_input_bytes", stats.replication_bytes_in);
    report.field("total_net_repl_output_bytes", stats.replication_bytes_out);
    for (name, rate) in [
        ("instantaneous_input_kbps", Rate::BytesIn),
        ("instantaneous_output_kbps", Rate::BytesOut),
        ("instantaneous_input_repl_kbps", Rate::ReplicationBytesIn),
        ("instantaneous_output_repl_kbps", Rate::ReplicationBytesOut),
    ] {
        report.decimal(name, stats.rate(rate) / 1024.0);
    }
    report.field(
        "rejected_connections",
        since_reset(&|front| front.rejected_connections),
    );
    report.field("sync_full", stats.syncs.full);
    report.field("sync_partial_ok", stats.syncs.partial);
    report.field("sync_partial_err", stats.syncs.refused);
    report.field("expired_subkeys", counters.expired_fields);
    report.field("expired_subkeys_active", counters.swept_fields);
    report.field("expired_keys", counters.expired);
    report.field("expired_keys_active", counters.swept);
    report.field("expired_time_cap_reached_count", stats.sweeps_cut_short);
    report.field(
        "expire_cycle_cpu_milliseconds",
        stats.sweep_nanos / 1_000_000,
    );
    report.field("evicted_keys", counters.evicted);
    report.field("evicted_clients", stats.evicted_clients);
    report.field("evicted_scripts", stats.evicted_scripts);
    report.field(
        "total_eviction_exceeded_time",
        stats.over_limit.total_millis(now),
    );
    report.field(
        "current_eviction_exceeded_time",
        stats.over_limit.current_millis(now),
    );
    report.field("keyspace_hits", counters.hits);
    report.field("keyspace_misses", counters.misses);
    report.field("pubsub_channels", cx.core.channels.of(Space::Channel).len());
    report.field("pubsub_patterns", cx.core.channels.of(Space::Pattern).len());
    report.field(
        "pubsubshard_channels",
        cx.core.channels.of(Space::Shard).len(),
    );
    // It never forks.
    report.zeros("latest_fork_usec total_forks");
    report.field("migrate_cached_sockets", cx.core.migrate_connections.len());
    report.field("slave_expires_tracked_keys", cx.core.local_expiry.len());
    report.field(
        "total_active_defrag_time",
        stats.defragmenting.total_millis(now),
    );
    report.field(
        "current_active_defrag_time",
        stats.defragmenting.current_millis(now),
    );
    report.field("active_defrag_pages", counters.pages_freed);
    report.field("active_defrag_bytes", counters.moved_bytes);
    report.field("tracking_total_keys", cx.core.tracker.counts()[1]);
    report.field("tracking_total_items", cx.core.tracker.readings());
    report.field("tracking_total_prefixes", cx.core.tracker.counts()[2]);
    report.field("unexpected_error_replies", stats.unexpected_errors);
    report.field("total_error_replies", stats.errors);
    for (prefix, skipped) in [("total", 0), ("io_threaded", 1)] {
        let sum = |count: fn(&ThreadInfo) -> u64| {
            since_reset(&|front| front.threads.iter().skip(skipped).map(count).sum())
        };
        report.field(
            format_args!("{prefix}_reads_processed"),
            sum(|thread| thread.reads),
        );
        report.field(
            format_args!("{prefix}_writes_processed"),
            sum(|thread| thread.writes),
        );
    }
    let input_overflows = stats.queue_overflows + since_reset(&|front| front.input_overflows);
    report.field("client_query_buffer_limit_disconnections", input_overflows);
    let output_overflows =
        cx.core.sessions.overflows + since_reset(&|front| front.output_overflows);
    report.field(
        "client_output_buffer_limit_disconnections",
        output_overflows,
    );
    rounds(cx, report);
    report.field("slowlog_commands_count", stats.slow.count);
    report.decimal(
        "slowlog_commands_time_ms_max",
        stats.slow.most_micros as f64 / 1000.0,
    );
    report.decimal(
        "slowlog_commands_time_ms_sum",
        stats.slow.micros as f64 / 1000.0,
    );
    for (name, reason) in [
        ("auth", Reason::Auth),
        ("cmd", Reason::Command),
        ("key", Reason::Key),
        ("channel", Reason::Channel),
    ] {
        report.field(
            format_args!("acl_access_denied_{name}"),
            stats.denials[reason as usize],
        );
    }
    // A certificate logs nobody in.
    report.zeros("acl_access_denied_tls_cert");
}

fn rounds(cx: &Context<'_>, report: &mut Report) {
    let stats = &cx.core.stats;
    let rounds = &stats.rounds;
    let micros = |time: u64| cx.core.timing.clock.delta_as_nanos(0, time) / 1000;
    let per_second = stats.rate(Rate::Rounds);
    let recent_time = stats.rate(Rate::RoundTime) / per_second.max(1.0);
    report.field("eventloop_cycles", rounds.count);
    report.field("eventloop_duration_sum", micros(rounds.time));
    report.field("eventloop_duration_cmd_sum", micros(rounds.command_time));
    report.field("instantaneous_eventloop_cycles_per_sec", per_second as u64);
    report.field(
        "instantaneous_eventloop_duration_usec",
        micros(recent_time as u64),
    );
    report.field(
        "eventloop_cycles_with_clients_processing",
        rounds.with_requests,
    );
    report.field("total_client_processing_events", rounds.turns);
    report.field("avg_pipeline_length_sum", rounds.requests);
    report.field("avg_pipeline_length_cnt", rounds.turns);
    report.decimal(
        "avg_pipeline_length",
        rounds.requests as f64 / rounds.turns.max(1) as f64,
    );
}

pub(super) fn hot_keys(cx: &mut Context<'_>, report: &mut Report) {
    if let Some(hot_keys) = &cx.core.hot_keys {
        report.field("hotkeys-tracking-active", u8::from(hot_keys.is_active()));
    }
}

pub(super) fn key_sizes(cx: &mut Context<'_>, report: &mut Report) {
    let spell = |&(size, keys): &(u64, u32)| match size.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{size}={keys}"),
        power => format!(
            "{}{}={keys}",
            size >> (10 * power),
            char::from(b" KMGTPE"[power as usize])
        ),
    };
    for (db, database) in cx.keys.occupied() {
        for (type_name, bins) in database.key_sizes().histograms() {
            let suffix = match type_name {
                _ if bins.is_empty() => continue,
                "string" => "s_sizes",
                "hash" => "es_items",
                _ => "s_items",
            };
            let bins: Vec<_> = bins.iter().map(spell).collect();
            report.field(
                format_args!("db{db}_distrib_{type_name}{suffix}"),
                bins.join(","),
            );
        }
    }
}

pub(super) fn cpu(_: &mut Context<'_>, report: &mut Report) {
    for (suffix, who) in [
        ("", UsageWho::RUSAGE_SELF),
        ("_children", UsageWho::RUSAGE_CHILDREN),
        ("_main_thread", UsageWho::RUSAGE_THREAD),
    ] {
        let Ok(usage) = getrusage(who) else { continue };
        for (mode, time) in [("user", usage.user_time()), ("sys", usage.system_time())] {
            report.field(
                format_args!("used_cpu_{mode}{suffix}"),
                format_args!("{}.{:06}", time.tv_sec(), time.tv_usec()),
            );
        }
    }
}

pub(super) fn commands(cx: &mut Context<'_>, report: &mut Report) {
    for command in cx.core.catalog().with_subcommands() {
        let Some(stats) = cx.core.stats.of(command) else {
            continue;
        };
        let (calls, micros) = (stats.calls, stats.nanos / 1000);
        let each = stats.nanos as f64 / 1000.0 / calls.max(1) as f64;
        let slow = match stats.slow {
            SlowCalls { count: 0, .. } => String::new(),
            SlowCalls {
                count,
                micros,
                most_micros,
            } => format!(
                ",slowlog_count={count},slowlog_time_ms_sum={:.2},slowlog_time_ms_max={:.2}",
                micros as f64 / 1000.0,
                most_micros as f64 / 1000.0
            ),
        };
        report.field(
            format_args!("cmdstat_{}", command.name),
            format_args!(
                "calls={calls},usec={micros},usec_per_call={each:.2},rejected_calls={},failed_calls={}{slow}",
                stats.rejected, stats.failed
            ),
        );
    }
}

pub(super) fn errors(cx: &mut Context<'_>, report: &mut Report) {
    for (code, count) in &cx.core.stats.error_codes {
        report.field(
            format_args!("errorstat_{code}"),
            format_args!("count={count}"),
        );
    }
}

pub(super) fn latencies(cx: &mut Context<'_>, report: &mut Report) {
    let settings = &cx.core.config.stats;
    for command in cx
        .core
        .catalog()
        .with_subcommands()
        .filter(|_| settings.keeps_histograms && !settings.percentiles.is_empty())
    {
        let Some(stats) = cx
            .core
            .stats
            .of(command)
            .filter(|stats| stats.durations.count() > 0)
        else {
            continue;
        };
        let spell = |&percent: &f64| {
            format!(
                "p{percent}={:.3}",
                stats.durations.percentile(percent) as f64 / 1000.0
            )
        };
        let percentiles: Vec<_> = settings.percentiles.iter().map(spell).collect();
        report.field(
            format_args!("latency_percentiles_usec_{}", command.name),
            percentiles.join(","),
        );
    }
}
