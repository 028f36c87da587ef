//! Lists.

use crate::protocol::command::{Command, commands};

pub(super) const COMMANDS: &[Command] = commands! { "list";
    /// Adds elements at the head of a list.
    "lpush" -3 "key element [element ...]" [GROWS FAST] [INSERT];
    /// Adds elements at the tail of a list.
    "rpush" -3 "key element [element ...]" [GROWS FAST] [INSERT];
    /// Adds elements at the head of a list that exists.
    "lpushx" -3 "key element [element ...]" [GROWS FAST] [INSERT];
    /// Adds elements at the tail of a list that exists.
    "rpushx" -3 "key element [element ...]" [GROWS FAST] [INSERT];
    /// Takes elements from the head of a list.
    "lpop" -2 "key [count]" [WRITE FAST] [TAKE];
    /// Takes elements from the tail of a list.
    "rpop" -2 "key [count]" [WRITE FAST] [TAKE];
    /// Takes elements from the first of several lists that has any.
    "lmpop" -4 "numkeys key [key ...] LEFT|RIGHT [COUNT count]" [WRITE] [TAKE.counted()];
    /// Moves an element from an end of one list to an end of another.
    "lmove" 5 "source destination LEFT|RIGHT LEFT|RIGHT" [GROWS] [TAKE, INSERT.at(2)];
    /// Moves the last element of one list to the head of another.
    "rpoplpush" 3 "source destination" [GROWS] [TAKE, INSERT.at(2)];
    /// Takes the first element of the first list that has one, or waits for one.
    "blpop" -3 "key [key ...] timeout" [WRITE BLOCKING] [TAKE.all_but_last()];
    /// Takes the last element of the first list that has one, or waits for one.
    "brpop" -3 "key [key ...] timeout" [WRITE BLOCKING] [TAKE.all_but_last()];
    /// As LMPOP, or waits until a list has elements.
    "blmpop" -5 "timeout numkeys key [key ...] LEFT|RIGHT [COUNT count]" [WRITE BLOCKING] [TAKE.at(2).counted()];
    /// As LMOVE, or waits until the source has an element.
    "blmove" 6 "source destination LEFT|RIGHT LEFT|RIGHT timeout" [GROWS BLOCKING] [TAKE, INSERT.at(2)];
    /// As RPOPLPUSH, or waits until the source has an element.
    "brpoplpush" 4 "source destination timeout" [GROWS BLOCKING] [TAKE, INSERT.at(2)];
    /// Gives the length of a list.
    "llen" 2 "key" [READONLY FAST] [INSPECT];
    /// Gives the element at an index.
    "lindex" 3 "key index" [READONLY] [READ];
    /// Gives the elements between two indexes.
    "lrange" 4 "key start stop" [READONLY] [READ];
    /// Finds the indexes of an element.
    "lpos" -3 "key element [RANK rank] [COUNT num-matches] [MAXLEN len]" [READONLY] [READ];
    /// Overwrites the element at an index.
    "lset" 4 "key index element" [GROWS] [UPDATE];
    /// Puts an element next to another.
    "linsert" 5 "key BEFORE|AFTER pivot element" [GROWS] [INSERT];
    /// Removes elements that equal one.
    "lrem" 4 "key count element" [WRITE] [DELETE];
    /// Keeps only the elements between two indexes.
    "ltrim" 4 "key start stop" [WRITE] [DELETE];
};
