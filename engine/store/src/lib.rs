//! The storage layer of Mortise: the keyspace, its values, expiry, eviction and snapshots.
//!
//! Start at [`Keyspace`]. It reads a key as an [`Entry`], and opens one for writing as a [`Key`]. It knows nothing of
//! commands, sessions or replies. `examples/cache.rs` uses it as a cache with a memory limit.
//!
//! The modules are layers, and each imports only those before it:
//!
//! - `base`: time, histograms, hash slots, CPU lists and errors.
//! - `value`: the stored value, its types, and their snapshot records.
//! - `tier`: the files that hold cold values.
//! - `table`: entries, slabs and databases. All unsafe code is here.
//! - [`eviction`]: the evictor trait, and the policies.
//! - `keyspace`: the write path, expiry, defrag, compression, tiering, keyspace events, the undo log and snapshots.

pub mod eviction;
// What is hidden serves the engine, and may change in any release.
#[doc(hidden)]
pub mod value;

mod base;
mod keyspace;
mod table;
mod tier;

pub use base::clock::{Clock, ManualClock, Slice, SystemClock, UnixMillis};
#[doc(hidden)]
pub use base::cpus::CpuList;
pub use base::db_index::DbIndex;
pub use base::error::Error;
pub use base::slot::{SLOTS, Slot, SlotSet, hash_tag};
pub use keyspace::{
    Attempt, Class, CompressionSettings, Counters, DefragPass, Event, EventQueue, Key, Keyspace,
    Laziness, Loaded, PREFETCH_KEYS, Sweep,
};
pub use table::database::{Database, KeySizes, Savings};
pub use table::entry::{Entry, LONGEST_INLINE};
pub use table::hasher::Hasher;
pub use table::slab::FreshPages;
pub use value::compressed::Decoded;
pub use value::object::{Object, Stored, Typed, TypedMut};
#[doc(hidden)]
pub use value::snapshot;
#[doc(hidden)]
pub use {
    base::{error::ColdError, histogram::Histogram},
    keyspace::{Detached, Freeing, Promotion, TierReport},
    table::entry::Cold,
    tier::{ColdRead, TierCounters, TierOptions, TierSettings},
};
