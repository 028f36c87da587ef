//! The storage layer of Mortise: the keyspace, its values, expiry, eviction and snapshots.
#![allow(missing_docs)]

pub mod eviction;
pub mod value;

mod base;
mod keyspace;
mod table;

pub use base::clock::{Clock, ManualClock, Slice, SystemClock, UnixMillis};
pub use base::db_index::DbIndex;
pub use base::error::Error;
pub use base::slot::{SLOTS, Slot, SlotSet, hash_tag};
pub use keyspace::{Attempt, Class, Counters, DefragPass, Event, EventQueue, Key, Keyspace, Laziness, Sweep};
pub use table::database::Database;
pub use table::entry::{Entry, LONGEST_INLINE};
pub use table::hasher::Hasher;
pub use value::object::{Object, Stored, Typed};
pub use value::snapshot;
