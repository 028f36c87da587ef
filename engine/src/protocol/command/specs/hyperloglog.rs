//! Counting distinct elements, approximately.

use crate::protocol::command::{Command, commands};

pub(super) const COMMANDS: &[Command] = commands! { "hyperloglog";
    /// Adds elements to a HyperLogLog, and says whether that changed it.
    "pfadd" -2 "key [element ...]" [GROWS FAST] [INSERT];
    /// Estimates the distinct elements in one or several HyperLogLogs.
    "pfcount" -2 "key [key ...]" [READONLY MAY_REPLICATE] [READ_CACHING.all()];
    /// Adds the elements of HyperLogLogs to another.
    "pfmerge" -2 "destkey [sourcekey ...]" [GROWS] [READ_INSERT, READ.at(2).all()];
    /// Shows a HyperLogLog's registers, or makes it dense.
    "pfdebug" 3 "GETREG|DECODE|ENCODING|TODENSE key" [GROWS ADMIN] [READ_CACHING.at(2)];
    /// Checks that sparse and dense HyperLogLogs agree, and estimate well.
    "pfselftest" 1 "" [ADMIN] [];
};
