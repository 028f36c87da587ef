//! The section of `INFO` on cold values.

use super::info::Report;
use crate::node::commands::prelude::*;

pub(super) fn info(cx: &mut Context<'_>, report: &mut Report) {
    report.field("tiering_enabled", u8::from(cx.keys.is_tiering()));
    let Some(tier) = cx.keys.tier_report() else {
        return;
    };
    let status = match tier.failure {
        Some(_) => "err",
        None if tier.is_full => "full",
        None => "ok",
    };
    report.field("tiering_status", status);
    if let Some(cause) = tier.failure {
        report.field("tiering_write_error", cause);
    }
    report.field("tiering_folder", tier.folder.display());
    let keys: usize = cx.keys.occupied().map(|(_, database)| database.len()).sum();
    report.field("tiering_hot_values", keys - tier.cold_values);
    report.field("tiering_cold_values", tier.cold_values);
    report.bytes("tiering_cold_bytes", tier.cold_bytes);
    report.bytes("tiering_file_bytes", tier.file_bytes);
    report.bytes("tiering_max_bytes", tier.max_bytes);
    report.field("tiering_segments", tier.segments);
    report.field("tiering_buffer_bytes", cx.keys.tier_buffer_bytes());
    report.field("tiering_waiting_clients", cx.core.awaiting_tier.len());

    let counters = tier.counters;
    let ratio = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
    report.field("tiering_demotions", counters.demotions);
    report.field("tiering_promotions", counters.promotions);
    report.field("tiering_lookups", counters.lookups);
    report.field("tiering_cold_reads", counters.cold_lookups);
    report.decimal(
        "tiering_cold_reads_perc",
        100.0 * ratio(counters.cold_lookups, counters.lookups),
    );
    report.decimal("tiering_read_usec_mean", counters.mean_latency());
    report.decimal("tiering_read_usec_p50", counters.latency_percentile(50.0));
    report.decimal("tiering_read_usec_p99", counters.latency_percentile(99.0));
    report.field("tiering_demoted_bytes", counters.demoted_bytes);
    report.field("tiering_written_bytes", counters.written_bytes);
    report.decimal(
        "tiering_write_amplification",
        ratio(counters.written_bytes, counters.demoted_bytes),
    );
    report.field("tiering_read_errors", counters.read_errors);
    report.field("tiering_write_errors", counters.write_errors);
}
