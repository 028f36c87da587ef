//! Sets.

use crate::protocol::command::{Command, commands};

pub(super) const COMMANDS: &[Command] = commands! { "set";
    /// Adds members.
    "sadd" -3 "key member [member ...]" [GROWS FAST BY_MEMBER] [INSERT];
    /// Removes members.
    "srem" -3 "key member [member ...]" [WRITE FAST BY_MEMBER] [DELETE];
    /// Moves a member from one set to another.
    "smove" 4 "source destination member" [WRITE FAST] [TAKE, INSERT.at(2)];
    /// Takes members at random.
    "spop" -2 "key [count]" [WRITE FAST] [TAKE];
    /// Tells whether a member is in a set.
    "sismember" 3 "key member" [READONLY FAST BY_MEMBER] [INSPECT];
    /// Tells which of several members are in a set.
    "smismember" -3 "key member [member ...]" [READONLY FAST BY_MEMBER] [READ];
    /// Counts the members.
    "scard" 2 "key" [READONLY FAST] [INSPECT];
    /// Gives all members.
    "smembers" 2 "key" [READONLY] [READ];
    /// Gives members at random.
    "srandmember" -2 "key [count]" [READONLY] [READ];
    /// Goes through the members, a few at a time.
    "sscan" -3 "key cursor [MATCH pattern] [COUNT count]" [READONLY] [READ];
    /// Gives the members that are in all the sets.
    "sinter" -2 "key [key ...]" [READONLY] [READ.all()];
    /// Gives the members that are in any of the sets.
    "sunion" -2 "key [key ...]" [READONLY] [READ.all()];
    /// Gives the members of the first set that are in no other.
    "sdiff" -2 "key [key ...]" [READONLY] [READ.all()];
    /// Stores the members that are in all the sets.
    "sinterstore" -3 "destination key [key ...]" [GROWS] [OVERWRITE, READ.at(2).all()];
    /// Stores the members that are in any of the sets.
    "sunionstore" -3 "destination key [key ...]" [GROWS] [OVERWRITE, READ.at(2).all()];
    /// Stores the members of the first set that are in no other.
    "sdiffstore" -3 "destination key [key ...]" [GROWS] [OVERWRITE, READ.at(2).all()];
    /// Counts the members that are in all the sets.
    "sintercard" -3 "numkeys key [key ...] [LIMIT limit]" [READONLY] [READ.counted()];
};
