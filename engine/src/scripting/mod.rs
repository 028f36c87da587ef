//! Lua scripts and functions.
//!
//! Scripts and functions each have a [`sandbox`], made when it is first needed. For a [`run`] it is taken out
//! of the engine, so that the code in it can call back into the rest.

mod api;
mod arguments;
mod cache;
mod convert;
mod debugger;
mod flags;
mod libraries;
mod lua;
mod packages;
mod run;
mod sandbox;

pub(crate) use cache::Cache;
pub(crate) use debugger::{DebugMode, debug_script};
use flags::Permissions;
use sha1::{Digest as _, Sha1};

use crate::protocol::command::{Command, Flags};
pub(crate) use libraries::Libraries;
pub(crate) use run::{Busy, Invocation, Kind};

#[derive(Default)]
pub(crate) struct Scripts {
    pub(crate) cache: Option<Box<Cache>>,
    pub(crate) libraries: Option<Box<Libraries>>,
    /// How many libraries and functions there are, also while one of them runs.
    pub(crate) library_counts: (usize, usize),
    /// The running script, once it keeps other clients waiting.
    pub(crate) busy: Option<Box<Busy>>,
    /// The reply to a script's latest command.
    reply: Vec<u8>,
    /// What `cjson.encode` keeps between calls.
    json: Vec<u8>,
    random: packages::Rand48,
}

impl Scripts {
    /// What the `script` that a command runs has declared.
    fn declared(&self, command: &Command, script: Option<&[u8]>) -> Option<Permissions> {
        let script = script.filter(|_| command.flags.contains(Flags::SCRIPT))?;
        if command.flags.contains(Flags::FUNCTION) {
            self.libraries.as_ref()?.permissions(script)
        } else if command.flags.contains(Flags::BY_DIGEST) {
            self.cache.as_ref()?.permissions(&Digest::named(script)?)
        } else {
            Permissions::of_script(script).ok().map(|(permissions, _)| permissions)
        }
    }

    pub(crate) fn declares_no_writes(&self, command: &Command, script: Option<&[u8]>) -> bool {
        self.declared(command, script).is_some_and(|declared| declared.contains(Permissions::NO_WRITES))
    }

    pub(crate) fn declares_writes(&self, command: &Command, script: Option<&[u8]>) -> bool {
        self.declared(command, script).is_some_and(Permissions::declares_writes)
    }

    /// Whether a command needs memory to be under the limit: by its flags, or by those of the `script` that it runs.
    pub(crate) fn needs_memory(&self, command: &Command, script: Option<&[u8]>) -> bool {
        command.flags.contains(Flags::DENYOOM)
            || self.declared(command, script).is_some_and(|declared| {
                declared.declares_writes() && !declared.contains(Permissions::ALLOW_OOM)
            })
    }

    /// The bytes in the interpreters of scripts and of functions.
    pub(crate) fn memory(&self) -> (usize, usize) {
        (
            self.cache.as_ref().map_or(0, |cache| cache.memory()),
            self.libraries.as_ref().map_or(0, |libraries| libraries.memory()),
        )
    }
}

/// A SHA-1, in lower-case hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Digest([u8; 40]);

impl Digest {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let mut digits = [0; 40];
        hex::encode_to_slice(Sha1::digest(bytes), &mut digits).expect("a SHA-1 has twenty bytes");
        Self(digits)
    }

    /// The digest that a client names, if the word is as long as one.
    pub(crate) fn named(word: &[u8]) -> Option<Self> {
        <[u8; 40]>::try_from(word).ok().map(|digits| Self(digits.map(|digit| digit.to_ascii_lowercase())))
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}
