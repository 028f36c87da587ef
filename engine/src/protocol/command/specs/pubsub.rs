//! Publish and subscribe.

use crate::protocol::command::{Command, commands};

pub(super) const COMMANDS: &[Command] = commands! { "pubsub";
    /// Listens to channels.
    "subscribe" -2 "channel [channel ...]" [DENYOOM SUBSCRIPTION] [];
    /// Listens to the channels that match patterns.
    "psubscribe" -2 "pattern [pattern ...]" [DENYOOM SUBSCRIPTION] [];
    /// Listens to shard channels.
    "ssubscribe" -2 "channel [channel ...]" [DENYOOM SUBSCRIPTION] [NOT_KEY.all()];
    /// Stops listening to channels, or to all.
    "unsubscribe" -1 "[channel ...]" [SUBSCRIPTION] [];
    /// Stops listening to patterns, or to all.
    "punsubscribe" -1 "[pattern ...]" [SUBSCRIPTION] [];
    /// Stops listening to shard channels, or to all.
    "sunsubscribe" -1 "[channel ...]" [SUBSCRIPTION ANY_SLOT] [NOT_KEY.all()];
    /// Sends a message to a channel.
    "publish" 3 "channel message" [PUBSUB ANY_TIME FAST MAY_REPLICATE] [];
    /// Sends a message to a shard channel.
    "spublish" 3 "channel message" [PUBSUB ANY_TIME FAST MAY_REPLICATE] [NOT_KEY];
    /// Tells who listens to what.
    "pubsub" -2 "" [] [] SUBCOMMANDS;
};

const SUBCOMMANDS: &[Command] = commands! { "pubsub";
    /// Gives the channels that have subscribers.
    "pubsub|channels" -2 "[pattern]" [PUBSUB ANY_TIME] [];
    /// Gives the shard channels that have subscribers.
    "pubsub|shardchannels" -2 "[pattern]" [PUBSUB ANY_TIME] [];
    /// Counts the subscribers of channels.
    "pubsub|numsub" -2 "[channel ...]" [PUBSUB ANY_TIME] [];
    /// Counts the subscribers of shard channels.
    "pubsub|shardnumsub" -2 "[channel ...]" [PUBSUB ANY_TIME] [];
    /// Counts the patterns that have subscribers.
    "pubsub|numpat" 2 "" [PUBSUB ANY_TIME] [];
    /// Lists the subcommands.
    "pubsub|help" 2 "" [ANY_TIME] [];
};
