//! The commands, a module for each family.

mod arguments;
mod bitmap;
mod bloom;
mod cluster;
mod collection;
mod connection;
mod expiry;
mod generic;
mod geo;
mod hash;
mod hyperloglog;
mod list;
mod partial_sort;
mod pubsub;
mod replies;
mod scan;
mod scripting;
mod server;
mod set;
mod sort;
mod stream;
mod string;
mod transaction;
mod transfer;
mod zset;

pub(crate) use cluster::REPLAY_ONLY;
pub(crate) use replies::Replies;
pub(crate) use transaction::Transaction;

use crate::table::Command;

pub(crate) const FAMILIES: &[&[Command]] = &[
    string::COMMANDS,
    list::COMMANDS,
    hash::COMMANDS,
    set::COMMANDS,
    zset::COMMANDS,
    stream::COMMANDS,
    bitmap::COMMANDS,
    hyperloglog::COMMANDS,
    geo::COMMANDS,
    bloom::COMMANDS,
    sort::COMMANDS,
    generic::COMMANDS,
    expiry::COMMANDS,
    transfer::COMMANDS,
    transaction::COMMANDS,
    pubsub::COMMANDS,
    scripting::COMMANDS,
    connection::COMMANDS,
    server::COMMANDS,
    cluster::COMMANDS,
];

/// What nearly every handler needs.
mod prelude {
    pub(super) use mortise_encodings::{Direction, Flow, IntBuffer, Item};
    pub(super) use mortise_persistence::resp::ReplyWriter;

    pub(super) use super::arguments::{self as parse, Args, Keyword, Options};
    pub(super) use super::replies::Replies;
    pub(super) use crate::clock::UnixMillis;
    pub(super) use crate::context::Context;
    pub(super) use crate::error::{Error, ErrorKind, Outcome};
    pub(super) use crate::followers::blocking::Wait;
    pub(super) use crate::keyspace::{Class, Event};
    pub(super) use crate::table::{Command, commands};

    /// A visitor's answer.
    #[inline]
    pub(super) fn go_on(condition: bool) -> Flow {
        if condition { Flow::Continue(()) } else { Flow::Break(()) }
    }
}
