//! The data structures of Mortise: one trait for each collection type, and the structures behind it.

pub mod hash;
pub mod list;
pub mod segmented;
pub mod set;
pub mod zset;

mod cursor;
mod encoding;
mod item;
mod memory;
mod random;
mod settings;

pub use cursor::Cursor;
pub use encoding::{Corrupt, Direction, DoesNotFit, Encoding, Flow, PrefetchStage};
pub use item::{IntBuffer, Item, parse_int};
pub use memory::{allocation_size, prefetch};
pub use random::{HashSeed, Rng};
pub use settings::{Limits, Settings};
