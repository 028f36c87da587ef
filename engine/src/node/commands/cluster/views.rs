//! The commands that describe the cluster.

use std::collections::BTreeMap;

use super::{DISABLED, machine_of, member};
use crate::cluster::{Health, KINDS, LinkId, Machine, Node, NodeId};
use crate::config::cluster::Endpoint;
use crate::node::commands::prelude::*;
use crate::node::commands::server::Report;

pub(super) fn own_id(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    machine_of(&cx.core.cluster).map(|machine| cx.reply.bulk(machine.me))
}

pub(super) fn own_shard(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    machine_of(&cx.core.cluster).map(|machine| cx.reply.bulk(machine.myself().shard))
}

pub(super) fn count_failure_reports(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let machine = machine_of(&cx.core.cluster)?;
    member(machine, args[0]).map(|id| cx.reply.count(machine.nodes[&id].reports.len()))
}

pub(super) fn info(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let cluster = cx.core.cluster.as_ref().ok_or(DISABLED)?;
    let (machine, mut report) = (&cluster.machine, Report::default());
    let slots = |is_counted: fn(Health) -> bool| -> usize {
        machine
            .voters()
            .filter(|node| is_counted(node.health))
            .map(|node| node.slots.len())
            .sum()
    };
    report.field("cluster_state", if machine.is_up() { "ok" } else { "fail" });
    report.field("cluster_slots_assigned", slots(|_| true));
    report.field("cluster_slots_ok", slots(|health| health == Health::Well));
    report.field(
        "cluster_slots_pfail",
        slots(|health| health == Health::Suspected),
    );
    report.field(
        "cluster_slots_fail",
        slots(|health| matches!(health, Health::Failed(_))),
    );
    report.field("cluster_known_nodes", machine.nodes.len());
    report.field("cluster_size", machine.voters().count());
    report.field("cluster_current_epoch", machine.current_epoch);
    report.field("cluster_my_epoch", machine.epoch_of(machine.myself()));
    for (way, counts) in [
        ("sent", machine.traffic.sent),
        ("received", machine.traffic.received),
    ] {
        for (kind, count) in KINDS
            .into_iter()
            .zip(counts)
            .filter(|&(_, count)| count > 0)
        {
            report.field(format_args!("cluster_stats_messages_{kind}_{way}"), count);
        }
        report.field(
            format_args!("cluster_stats_messages_{way}"),
            counts.iter().sum::<u64>(),
        );
    }
    report.field(
        "total_cluster_links_buffer_limit_exceeded",
        cluster.overflows,
    );
    cx.reply.verbatim(report.into_text());
    Ok(())
}

pub(super) fn nodes(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let (is_tls, machine) = (cx.session().is_tls, machine_of(&cx.core.cluster)?);
    cx.reply.verbatim(
        machine
            .nodes
            .keys()
            .map(|&id| machine.describe(id, is_tls) + "\n")
            .collect::<String>(),
    );
    Ok(())
}

pub(super) fn replicas(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (is_tls, machine) = (cx.session().is_tls, machine_of(&cx.core.cluster)?);
    let primary = member(machine, args[0])?;
    if machine.nodes[&primary].primary.is_some() {
        return Err(Error::new("ERR The specified node is not a master"));
    }
    cx.reply.array(machine.replicas_of(primary).count());
    machine
        .replicas_of(primary)
        .for_each(|(id, _)| cx.reply.bulk(machine.describe(id, is_tls)));
    Ok(())
}

/// Whether a node has data to serve. A replica whose offset is zero may still be at its first sync.
fn condition(machine: &Machine, id: NodeId, node: &Node) -> &'static str {
    match node.primary {
        _ if node.has_failed() => "fail",
        Some(_) if machine.offset_of(id) == 0 => "loading",
        _ => "online",
    }
}

pub(super) fn slots(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let (is_tls, machine, reply) = (
        cx.session().is_tls,
        machine_of(&cx.core.cluster)?,
        &mut cx.reply,
    );
    let ranges = machine
        .nodes
        .iter()
        .flat_map(|(&id, node)| node.slots.ranges().map(move |range| (range, id)));
    let ranges: BTreeMap<_, _> = ranges.map(|(range, id)| (range.into_inner(), id)).collect();
    reply.array(ranges.len());
    for ((first, last), primary) in ranges {
        let replicas = machine
            .replicas_of(primary)
            .filter(|&(id, node)| condition(machine, id, node) == "online");
        let servers: Vec<_> = [(primary, &machine.nodes[&primary])]
            .into_iter()
            .chain(replicas)
            .collect();
        reply.array(2 + servers.len());
        [first, last]
            .into_iter()
            .for_each(|slot| reply.int(slot.number().into()));
        for (id, node) in servers {
            let preferred = machine.settings.endpoint;
            reply.array(4);
            reply.bulk_or_null((preferred != Endpoint::Unknown).then(|| machine.endpoint(node)));
            reply.int(machine.port_of(node, is_tls).into());
            reply.bulk(id);
            let others = [
                (preferred != Endpoint::Ip).then_some(("ip", &node.location.ip)),
                (preferred != Endpoint::Hostname && !node.hostname.is_empty())
                    .then_some(("hostname", &node.hostname)),
            ];
            reply.map(others.iter().flatten().count());
            others
                .into_iter()
                .flatten()
                .for_each(|(name, value)| reply.text_field(name, value));
        }
    }
    Ok(())
}

pub(super) fn shards(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let (machine, reply, mut shards) = (
        machine_of(&cx.core.cluster)?,
        &mut cx.reply,
        BTreeMap::<_, Vec<_>>::new(),
    );
    for (&id, node) in machine
        .nodes
        .iter()
        .filter(|(_, node)| node.handshake.is_none())
    {
        shards.entry(node.shard).or_default().push((id, node));
    }
    reply.array(shards.len());
    for mut members in shards.into_values() {
        members.sort_by_key(|(_, node)| (!node.votes(), node.primary.is_some()));
        let ranges: Vec<_> = members
            .iter()
            .flat_map(|(_, node)| node.slots.ranges())
            .collect();
        reply.map(2);
        reply.bulk("slots");
        reply.array(2 * ranges.len());
        let ends = ranges.iter().flat_map(|range| [range.start(), range.end()]);
        ends.for_each(|slot| reply.int(slot.number().into()));
        reply.bulk("nodes");
        reply.array(members.len());
        for (id, node) in members {
            let ports = [("port", false), ("tls-port", true)]
                .map(|(name, is_tls)| (name, machine.port_of(node, is_tls)));
            let ports = ports.iter().filter(|(_, port)| *port != 0);
            reply.map(6 + ports.clone().count() + usize::from(!node.hostname.is_empty()));
            reply.text_field("id", id);
            ports.for_each(|&(name, port)| reply.int_field(name, port.into()));
            reply.text_field("ip", &node.location.ip);
            reply.text_field("endpoint", machine.endpoint(node));
            if !node.hostname.is_empty() {
                reply.text_field("hostname", &node.hostname);
            }
            reply.text_field(
                "role",
                if node.primary.is_some() {
                    "replica"
                } else {
                    "master"
                },
            );
            reply.int_field("replication-offset", machine.offset_of(id) as i64);
            reply.text_field("health", condition(machine, id, node));
        }
    }
    Ok(())
}

pub(super) fn links(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let (machine, reply, bus) = (machine_of(&cx.core.cluster)?, &mut cx.reply, cx.host.bus());
    let links = machine
        .links
        .iter()
        .filter_map(|(&id, link)| Some((link.node?, id, link.opened)));
    let mut links: Vec<_> = links.collect();
    links.sort_unstable();
    reply.array(links.len());
    for (node, id, opened) in links {
        let unsent = bus.as_ref().map_or(0, |bus| bus.unsent(id)) as i64;
        reply.map(6);
        reply.text_field(
            "direction",
            if matches!(id, LinkId::Dialled(_)) {
                "to"
            } else {
                "from"
            },
        );
        reply.text_field("node", node);
        reply.int_field("create-time", opened.0);
        reply.text_field("events", if unsent > 0 { "rw" } else { "r" });
        reply.int_field("send-buffer-allocated", unsent);
        reply.int_field("send-buffer-used", unsent);
    }
    Ok(())
}
