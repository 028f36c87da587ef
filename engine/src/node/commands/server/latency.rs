//! `SLOWLOG` and `LATENCY`.

use std::collections::BTreeMap;
use std::fmt::Write;

use mortise_encodings::parse_int;

use crate::node::commands::prelude::*;

pub(in crate::node::commands) const HANDLERS: &[Binding] = handlers! {
    "slowlog|get" => slowlog_get;
    "slowlog|len" => slowlog_len;
    "slowlog|reset" => slowlog_reset;
    "slowlog|help" => super::help;
    "latency|latest" => latest;
    "latency|history" => history;
    "latency|graph" => graph;
    "latency|doctor" => doctor;
    "latency|reset" => reset;
    "latency|histogram" => histogram;
    "latency|help" => super::help;
};

fn slowlog_get(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let count = match args.iter().map(|word| parse_int(word)).collect::<Vec<_>>()[..] {
        [] => 10,
        [Some(count @ -1..)] => count as usize,
        [_] => {
            return Err(Error::new(
                "ERR count should be greater than or equal to -1",
            ));
        }
        _ => return Err(Error::SUBCOMMAND_SYNTAX),
    };
    let (entries, reply) = (&cx.core.timing.slow_log.entries, &mut cx.reply);
    reply.array(count.min(entries.len()));
    for entry in entries.iter().take(count) {
        reply.array(6);
        [entry.number as i64, entry.unix_seconds, entry.micros as i64]
            .into_iter()
            .for_each(|number| reply.int(number));
        reply.array(entry.words.len());
        entry.words.iter().for_each(|word| reply.bulk(word));
        reply.bulk(&entry.peer);
        reply.bulk(&entry.client_name);
    }
    Ok(())
}

fn slowlog_len(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.reply.count(cx.core.timing.slow_log.entries.len());
    Ok(())
}

fn slowlog_reset(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.core.timing.slow_log.entries.clear();
    cx.reply.ok();
    Ok(())
}

fn latest(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.reply.array(cx.core.timing.spikes.0.len());
    for (event, series) in &cx.core.timing.spikes.0 {
        let (time, millis) = series.samples.back().copied().unwrap_or_default();
        cx.reply.array(4);
        cx.reply.bulk(event);
        [time, millis as i64, series.worst as i64]
            .into_iter()
            .for_each(|number| cx.reply.int(number));
    }
    Ok(())
}

fn history(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let series = cx
        .core
        .timing
        .spikes
        .0
        .get(&*String::from_utf8_lossy(args[0]));
    cx.reply
        .array(series.map_or(0, |series| series.samples.len()));
    for &(time, millis) in series.iter().flat_map(|series| &series.samples) {
        cx.reply.array(2);
        cx.reply.int(time);
        cx.reply.int(millis as i64);
    }
    Ok(())
}

fn graph(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    const WIDTH: u64 = 50;
    let found = cx
        .core
        .timing
        .spikes
        .0
        .get_key_value(&*String::from_utf8_lossy(args[0]));
    let (event, series) = found
        .ok_or_else(|| Error::quoting("ERR No samples available for event '", args[0], "'"))?;
    let spikes = || series.samples.iter().map(|&(_, millis)| millis);
    let (high, low) = (spikes().max().unwrap_or(0), spikes().min().unwrap_or(0));
    let mut text = format!(
        "{event} - high {high} ms, low {low} ms (all time high {} ms)\n",
        series.worst
    );
    for &(time, millis) in &series.samples {
        let bar = "#".repeat((millis * WIDTH).div_ceil(high) as usize);
        _ = writeln!(
            text,
            "{:>8} s ago {millis:>7} ms {bar}",
            cx.keys.now().0 / 1000 - time
        );
    }
    cx.reply.verbatim(text);
    Ok(())
}

fn doctor(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let mut text = String::new();
    for (&event, series) in &cx.core.timing.spikes.0 {
        let advice = match event {
            "command" => "SLOWLOG GET names the commands.",
            "expire-cycle" => "If large values expire, set lazyfree-lazy-expire to yes.",
            "eviction-cycle" => "If large values are evicted, set lazyfree-lazy-eviction to yes.",
            _ => "That work is short, so look for swapping, or for other load on the machine.",
        };
        _ = writeln!(
            text,
            "{event}: spikes in {} seconds, the worst of {} ms. {advice}",
            series.samples.len(),
            series.worst
        );
    }
    cx.reply.verbatim(match cx.core.config.stats.spike_millis {
        _ if !text.is_empty() => text,
        0 => {
            "Nothing is being watched. Set latency-monitor-threshold to a number of milliseconds.\n"
                .into()
        }
        millis => format!("Nothing has taken {millis} ms or more.\n"),
    });
    Ok(())
}

fn reset(cx: &mut Context<'_>, events: Args<'_>) -> Outcome {
    let is_named =
        |event: &&str, _: &mut _| events.is_empty() || events.contains(&event.as_bytes());
    cx.reply
        .count(cx.core.timing.spikes.0.extract_if(.., is_named).count());
    Ok(())
}

fn histogram(cx: &mut Context<'_>, names: Args<'_>) -> Outcome {
    let named = names.iter().filter_map(|name| cx.core.table.named(name));
    let named = named.flat_map(|command| command.with_subcommands());
    let commands = named.chain(
        cx.core
            .catalog()
            .with_subcommands()
            .filter(|_| names.is_empty()),
    );
    let histograms =
        commands.filter_map(|command| Some((command.name, &cx.core.stats.of(command)?.durations)));
    let histograms: BTreeMap<_, _> = histograms
        .filter(|(_, durations)| durations.count() > 0)
        .collect();
    cx.reply.map(histograms.len());
    for (name, durations) in histograms {
        let bound = |nanos: u64| nanos.div_ceil(1000).next_power_of_two();
        let totals: BTreeMap<_, _> = durations
            .totals()
            .map(|(nanos, total)| (bound(nanos), total))
            .collect();
        cx.reply.bulk(name);
        cx.reply.map(2);
        cx.reply.int_field("calls", durations.count() as i64);
        cx.reply.bulk("histogram_usec");
        cx.reply.map(totals.len());
        totals
            .into_iter()
            .flat_map(<[u64; 2]>::from)
            .for_each(|number| cx.reply.int(number as i64));
    }
    Ok(())
}
