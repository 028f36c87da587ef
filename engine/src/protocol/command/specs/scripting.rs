//! Scripts and functions.

use crate::protocol::command::{Command, commands};

pub(super) const COMMANDS: &[Command] = commands! { "scripting";
    /// Runs a Lua script, with nothing in between its commands.
    "eval" -3 "script numkeys [key ...] [arg ...]" [RUNS_SCRIPT MAY_REPLICATE] [READ_UPDATE.at(2).counted()];
    /// Runs a Lua script that does not write.
    "eval_ro" -3 "script numkeys [key ...] [arg ...]" [RUNS_SCRIPT READONLY] [READ.at(2).counted()];
    /// Runs a script that the server already has.
    "evalsha" -3 "sha1 numkeys [key ...] [arg ...]" [RUNS_SCRIPT BY_DIGEST MAY_REPLICATE] [READ_UPDATE.at(2).counted()];
    /// Runs a script that the server already has, and that does not write.
    "evalsha_ro" -3 "sha1 numkeys [key ...] [arg ...]" [RUNS_SCRIPT BY_DIGEST READONLY] [READ.at(2).counted()];
    /// Runs a function of a library.
    "fcall" -3 "function numkeys [key ...] [arg ...]" [RUNS_SCRIPT FUNCTION MAY_REPLICATE] [READ_UPDATE.at(2).counted()];
    /// Runs a function that does not write.
    "fcall_ro" -3 "function numkeys [key ...] [arg ...]" [RUNS_SCRIPT FUNCTION READONLY] [READ.at(2).counted()];
    /// Manages scripts.
    "script" -2 "" [] [] SCRIPT;
    /// Manages libraries of functions.
    "function" -2 "" [] [] FUNCTION;
};

const SCRIPT: &[Command] = commands! { "scripting";
    /// Keeps a script for EVALSHA, and gives its digest.
    "script|load" 3 "script" [NOSCRIPT STALE REPLAYED] [];
    /// Says which of the scripts the server has.
    "script|exists" -3 "sha1 [sha1 ...]" [NOSCRIPT] [];
    /// Forgets all scripts.
    "script|flush" -2 "[ASYNC|SYNC]" [NOSCRIPT REPLAYED] [];
    /// Ends the running script, unless it has written.
    "script|kill" 2 "" [NOSCRIPT ALLOW_BUSY] [];
    /// Has the next script run in the debugger. Its writes are rolled back, unless SYNC is given.
    "script|debug" 3 "YES|SYNC|NO" [NOSCRIPT NEEDS_SOCKET] [];
    /// Lists the subcommands.
    "script|help" 2 "" [ANY_TIME] [];
};

const FUNCTION: &[Command] = commands! { "scripting";
    /// Adds a library.
    "function|load" -3 "[REPLACE] code" [GROWS NOSCRIPT] [];
    /// Removes a library.
    "function|delete" 3 "library" [WRITE NOSCRIPT] [];
    /// Removes all libraries.
    "function|flush" -2 "[ASYNC|SYNC]" [WRITE NOSCRIPT] [];
    /// Gives all libraries in the form that FUNCTION RESTORE takes.
    "function|dump" 2 "" [NOSCRIPT] [];
    /// Adds the libraries that FUNCTION DUMP gave: all of them, or none.
    "function|restore" -3 "payload [FLUSH|APPEND|REPLACE]" [GROWS NOSCRIPT] [];
    /// Describes the libraries.
    "function|list" -2 "[LIBRARYNAME pattern] [WITHCODE]" [NOSCRIPT] [];
    /// Describes the running function, and counts the libraries.
    "function|stats" 2 "" [NOSCRIPT ALLOW_BUSY] [];
    /// Ends the running function, unless it has written.
    "function|kill" 2 "" [NOSCRIPT ALLOW_BUSY] [];
    /// Lists the subcommands.
    "function|help" 2 "" [ANY_TIME] [];
};
