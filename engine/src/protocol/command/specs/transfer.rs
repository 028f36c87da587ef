//! Commands that carry a value from one server to another.

use crate::protocol::command::{Command, commands};

pub(super) const COMMANDS: &[Command] = commands! { "generic";
    /// Gives a key's value in the form that RESTORE takes.
    "dump" 2 "key" [READONLY] [READ];
    /// Makes a key from what DUMP gave.
    "restore" -4 "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]" [GROWS DANGEROUS] [OVERWRITE];
    /// As RESTORE, into a slot that is on its way to this node.
    "restore-asking" -4 "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]"
        [GROWS ASKING DANGEROUS] [OVERWRITE];
    /// Moves keys to another server, and waits until it has them.
    "migrate" -6 "host port key|\"\" db timeout [COPY] [REPLACE] [AUTH password | AUTH2 user password] [KEYS key ...]"
        [WRITE DANGEROUS MIGRATES] [TAKE.at(3), TAKE.at(6).after("KEYS").all()];
};
