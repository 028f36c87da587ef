//! Publish and subscribe.

use super::prelude::*;
use super::server;
use crate::followers::pubsub::Space;
use crate::glob;

pub(super) const COMMANDS: &[Command] = commands! { "pubsub";
    /// Listens to channels.
    "subscribe" -2 "channel [channel ...]" [DENYOOM SUBSCRIPTION] [] => |cx, args| subscribe(cx, args, Space::Channel);
    /// Listens to the channels that match patterns.
    "psubscribe" -2 "pattern [pattern ...]" [DENYOOM SUBSCRIPTION] [] => |cx, args| subscribe(cx, args, Space::Pattern);
    /// Listens to shard channels.
    "ssubscribe" -2 "channel [channel ...]" [DENYOOM SUBSCRIPTION] [NOT_KEY.all()] => |cx, args| subscribe(cx, args, Space::Shard);
    /// Stops listening to channels, or to all.
    "unsubscribe" -1 "[channel ...]" [SUBSCRIPTION] [] => |cx, args| unsubscribe(cx, args, Space::Channel);
    /// Stops listening to patterns, or to all.
    "punsubscribe" -1 "[pattern ...]" [SUBSCRIPTION] [] => |cx, args| unsubscribe(cx, args, Space::Pattern);
    /// Stops listening to shard channels, or to all.
    "sunsubscribe" -1 "[channel ...]" [SUBSCRIPTION ANY_SLOT] [NOT_KEY.all()] => |cx, args| unsubscribe(cx, args, Space::Shard);
    /// Sends a message to a channel.
    "publish" 3 "channel message" [PUBSUB ANY_TIME FAST MAY_REPLICATE] [] => |cx, args| publish(cx, args, Space::Channel);
    /// Sends a message to a shard channel.
    "spublish" 3 "channel message" [PUBSUB ANY_TIME FAST MAY_REPLICATE] [NOT_KEY] => |cx, args| publish(cx, args, Space::Shard);
    /// Tells who listens to what.
    "pubsub" -2 "" [] [] => server::help, SUBCOMMANDS;
};

const SUBCOMMANDS: &[Command] = commands! { "pubsub";
    /// Gives the channels that have subscribers.
    "pubsub|channels" -2 "[pattern]" [PUBSUB ANY_TIME] [] => |cx, args| channels(cx, args, Space::Channel);
    /// Gives the shard channels that have subscribers.
    "pubsub|shardchannels" -2 "[pattern]" [PUBSUB ANY_TIME] [] => |cx, args| channels(cx, args, Space::Shard);
    /// Counts the subscribers of channels.
    "pubsub|numsub" -2 "[channel ...]" [PUBSUB ANY_TIME] [] => |cx, args| numsub(cx, args, Space::Channel);
    /// Counts the subscribers of shard channels.
    "pubsub|shardnumsub" -2 "[channel ...]" [PUBSUB ANY_TIME] [] => |cx, args| numsub(cx, args, Space::Shard);
    /// Counts the patterns that have subscribers.
    "pubsub|numpat" 2 "" [PUBSUB ANY_TIME] [] => numpat;
    /// Lists the subcommands.
    "pubsub|help" 2 "" [ANY_TIME] [] => server::help;
};

fn confirm(cx: &mut Context<'_>, space: Space, action: &str, name: Option<&[u8]>) {
    cx.reply.push(3);
    cx.reply.bulk([space.prefix(), action].concat());
    cx.reply.bulk_or_null(name);
    cx.reply.count(cx.core.sessions[cx.id].subscriptions.count(space));
}

fn subscribe(cx: &mut Context<'_>, args: Args<'_>, space: Space) -> Outcome {
    for name in args {
        cx.core.channels.subscribe(&mut cx.core.sessions[cx.id], space, name);
        confirm(cx, space, "subscribe", Some(name));
    }
    Ok(())
}

fn unsubscribe(cx: &mut Context<'_>, args: Args<'_>, space: Space) -> Outcome {
    let all = if args.is_empty() { cx.session().subscriptions.of(space).clone() } else { Default::default() };
    for name in args.iter().copied().chain(all.keys().map(|name| &**name)) {
        cx.core.channels.unsubscribe(&mut cx.core.sessions[cx.id], space, name);
        confirm(cx, space, "unsubscribe", Some(name));
    }
    if args.is_empty() && all.is_empty() {
        confirm(cx, space, "unsubscribe", None);
    }
    Ok(())
}

fn publish(cx: &mut Context<'_>, args: Args<'_>, space: Space) -> Outcome {
    match &mut cx.core.cluster {
        Some(cluster) => cluster.publish(space, args[0], args[1])?,
        None => cx.core.effects.tell_replicas(cx.keys.selected(), &[cx.name.as_bytes(), args[0], args[1]]),
    }
    cx.reply.count(cx.core.channels.publish(space, args[0], args[1], &mut cx.core.sessions));
    Ok(())
}

fn channels(cx: &mut Context<'_>, args: Args<'_>, space: Space) -> Outcome {
    if args.len() > 1 {
        return Err(Error::SUBCOMMAND_SYNTAX);
    }
    let is_wanted = |name: &&[u8]| args.iter().all(|pattern| glob::matches(pattern, name));
    let names: Vec<_> = cx.core.channels.of(space).names().filter(is_wanted).collect();
    cx.reply.array(names.len());
    names.into_iter().for_each(|name| cx.reply.bulk(name));
    Ok(())
}

fn numsub(cx: &mut Context<'_>, args: Args<'_>, space: Space) -> Outcome {
    cx.reply.array(2 * args.len());
    for name in args {
        cx.reply.bulk(name);
        cx.reply.count(cx.core.channels.of(space).count(name));
    }
    Ok(())
}

fn numpat(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.reply.count(cx.core.channels.of(Space::Pattern).len());
    Ok(())
}
