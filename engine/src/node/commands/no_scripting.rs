//! The scripting commands in a build without the feature `scripting`.

use super::prelude::*;

/// An AOF, a snapshot or a primary's stream that needs Lua stops with this error, so nothing is dropped.
const ABSENT: Error = Error::of(
    ErrorKind::Unsupported,
    "ERR this build of Mortise lacks the feature `scripting`",
);

pub(super) const HANDLERS: &[Binding] = handlers! {
    "eval" => refuse;
    "eval_ro" => refuse;
    "evalsha" => refuse;
    "evalsha_ro" => refuse;
    "fcall" => refuse;
    "fcall_ro" => refuse;
    "script|load" => refuse;
    "script|exists" => refuse;
    "script|flush" => refuse;
    "script|kill" => refuse;
    "script|debug" => refuse;
    "function|load" => refuse;
    "function|delete" => refuse;
    "function|flush" => refuse;
    "function|dump" => refuse;
    "function|restore" => refuse;
    "function|list" => refuse;
    "function|stats" => refuse;
    "function|kill" => refuse;
};

fn refuse(_: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Err(ABSENT)
}

/// Refuses a library from a snapshot.
pub(in crate::node) fn load_library(_: &mut Context<'_>, _: &[u8], _: bool) -> Outcome {
    Err(ABSENT)
}
