//! The storage layer of Mortise: the keyspace, its values, expiry, eviction and snapshots.
#![allow(missing_docs)]

pub mod eviction;
pub mod snapshot;
pub mod value;

mod clock;
mod error;
mod keyspace;
mod slot;

pub use clock::{Clock, ManualClock, Slice, SystemClock, UnixMillis};
pub use error::Error;
pub use keyspace::{
    Attempt, Class, Counters, Database, DbIndex, DefragPass, Entry, Event, EventQueue, Hasher, Key, Keyspace,
    LONGEST_INLINE, Laziness, Object, Stored, Sweep, Typed,
};
pub use slot::{SLOTS, Slot, SlotSet, hash_tag};
