//! Bloom filters, with the commands and replies of Redis Stack.

use crate::protocol::command::{Command, commands};

pub(super) const COMMANDS: &[Command] = commands! { "bloom";
    /// Makes an empty filter.
    "bf.reserve" -4 "key error_rate capacity [EXPANSION expansion] [NONSCALING]" [GROWS FAST] [INSERT];
    /// Adds an item, and says whether it is new.
    "bf.add" 3 "key item" [GROWS] [INSERT];
    /// Adds items, and says of each whether it is new.
    "bf.madd" -3 "key item [item ...]" [GROWS] [INSERT];
    /// Adds items to a filter, which it makes as told if there is none.
    "bf.insert" -4 "key [CAPACITY capacity] [ERROR error] [EXPANSION expansion] [NOCREATE] [NONSCALING] \
        ITEMS item [item ...]" [GROWS] [INSERT];
    /// Says whether an item may have been added.
    "bf.exists" 3 "key item" [READONLY FAST] [READ];
    /// Says of each item whether it may have been added.
    "bf.mexists" -3 "key item [item ...]" [READONLY] [READ];
    /// Counts the items that were new when they were added.
    "bf.card" 2 "key" [READONLY FAST] [READ];
    /// Describes a filter.
    "bf.info" -2 "key [CAPACITY|SIZE|FILTERS|ITEMS|EXPANSION]" [READONLY FAST] [READ];
    /// Gives a filter's next chunk, and the iterator that goes with it.
    "bf.scandump" 3 "key iterator" [READONLY] [READ];
    /// Restores a chunk that BF.SCANDUMP gave.
    "bf.loadchunk" 4 "key iterator data" [GROWS] [UPDATE];
};
