//! A script that keeps other clients waiting.

use std::collections::VecDeque;
use std::time::Instant;

use crate::protocol::{Error, SessionId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Script,
    Function,
}

/// What other clients can learn of, and do to, a script that keeps them waiting.
pub(crate) struct Busy {
    pub(crate) caller: SessionId,
    pub(crate) kind: Kind,
    pub(crate) name: Vec<u8>,
    pub(crate) command: Vec<Vec<u8>>,
    pub(crate) started: Instant,
    pub(crate) has_written: bool,
    pub(crate) is_killed: bool,
    /// What the caller has sent to the debugger, if that is on.
    pub(crate) debugger_input: Option<VecDeque<Vec<Vec<u8>>>>,
}

impl Busy {
    pub(crate) fn error(&self) -> Error {
        let word = if self.kind == Kind::Script {
            "SCRIPT"
        } else {
            "FUNCTION"
        };
        format!(
            "BUSY Redis is busy running a script. You can only call {word} KILL or SHUTDOWN NOSAVE."
        )
        .into()
    }
}
