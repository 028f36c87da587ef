//! Lua scripts and functions, under the feature `scripting`.
//!
//! Scripts and functions each have a sandbox, made when it is first needed. For a run it is taken out of [`Scripts`],
//! so that its code can call back into the node, through the trait `Server`.

// Without Lua, the node still asks about a running script and its flags, but nothing ever sets them.
#![cfg_attr(not(feature = "scripting"), allow(dead_code))]

mod busy;
mod flags;

#[cfg(feature = "scripting")]
mod api;
#[cfg(feature = "scripting")]
mod arguments;
#[cfg(feature = "scripting")]
mod cache;
#[cfg(feature = "scripting")]
mod convert;
#[cfg(feature = "scripting")]
mod debugger;
#[cfg(feature = "scripting")]
mod digest;
#[cfg(feature = "scripting")]
mod interpreters;
#[cfg(feature = "scripting")]
mod libraries;
#[cfg(feature = "scripting")]
mod lua;
#[cfg(feature = "scripting")]
mod packages;
#[cfg(feature = "scripting")]
mod run;
#[cfg(feature = "scripting")]
mod sandbox;
#[cfg(feature = "scripting")]
mod server;

#[cfg(not(feature = "scripting"))]
mod absent;

#[cfg(not(feature = "scripting"))]
use absent::Interpreters;
use busy::Busy;
pub(crate) use flags::Permissions;
#[cfg(feature = "scripting")]
use interpreters::Interpreters;
#[cfg(feature = "scripting")]
pub(crate) use {
    busy::Kind,
    cache::Cache,
    debugger::{debug_script, write_lines},
    digest::Digest,
    libraries::Libraries,
    run::Invocation,
    server::Server,
};

use crate::protocol::command::{Command, Flags};

#[derive(Default)]
pub(crate) struct Scripts {
    pub(crate) lua: Interpreters,
    /// How many libraries and functions there are, also while one of them runs.
    pub(crate) library_counts: (usize, usize),
    /// The running script, once it keeps other clients waiting.
    pub(crate) busy: Option<Box<Busy>>,
}

impl Scripts {
    pub(crate) fn declares_no_writes(&self, command: &Command, script: Option<&[u8]>) -> bool {
        self.lua
            .declared(command, script)
            .is_some_and(|declared| declared.contains(Permissions::NO_WRITES))
    }

    pub(crate) fn declares_writes(&self, command: &Command, script: Option<&[u8]>) -> bool {
        self.lua
            .declared(command, script)
            .is_some_and(Permissions::declares_writes)
    }

    /// Whether a command needs memory to be under the limit: by its flags, or by those of the `script` that it runs.
    pub(crate) fn needs_memory(&self, command: &Command, script: Option<&[u8]>) -> bool {
        command.flags.contains(Flags::DENYOOM)
            || self.lua.declared(command, script).is_some_and(|declared| {
                declared.declares_writes() && !declared.contains(Permissions::ALLOW_OOM)
            })
    }
}
