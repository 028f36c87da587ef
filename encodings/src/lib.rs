//! The data structures of Mortise: one trait for each type of value, and the structures behind it.
//!
//! A value such as [`Hash`](hash::Hash) starts on the first rung of its type's [`Ladder`], and climbs
//! when a write does not fit. [`Encodings`] holds the ladders.
//!
//! ```
//! use mortise_encodings::{Encodings, hash::Hash};
//!
//! let mut encodings = Encodings::default();
//! encodings.hash.choose_small(&["listpack"])?;
//! encodings.hash.choose_large("chained")?;
//!
//! let mut hash = Hash::new(1, &encodings);
//! hash.insert(b"short", b"value", &encodings);
//! assert_eq!(hash.name(), "listpack");
//! hash.insert(b"long", &[b'x'; 100], &encodings);
//! assert_eq!(hash.name(), "chained");
//! # Ok::<(), mortise_encodings::UnknownEncoding>(())
//! ```

pub mod codec;
#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
pub mod hash;
pub mod list;
pub mod set;
pub mod stream;
pub mod string;
pub mod zset;

// What is hidden serves Mortise's other crates, and may change in any release.
#[doc(hidden)]
pub mod flat;
#[doc(hidden)]
pub mod leb128;
#[doc(hidden)]
pub mod listpack;
#[doc(hidden)]
pub mod lzf;
#[doc(hidden)]
pub mod segmented;

mod blob;
mod chained;
mod choice;
mod counted;
mod cursor;
mod defrag;
mod encoding;
mod flow;
mod item;
mod ladder;
mod memory;
mod paged_vec;
mod parameter;
mod random;
mod settings;
mod table;
mod tagged;

pub use choice::Encodings;
pub use cursor::Cursor;
#[doc(hidden)]
pub use defrag::{Defrag, shares_pages};
pub use encoding::{Corrupt, Direction, DoesNotFit, Encoding, PrefetchStage};
pub use flow::Flow;
#[doc(hidden)]
pub use item::same_bytes;
pub use item::{IntBuffer, Item, parse_int};
pub use ladder::{Ladder, Rung, UnknownEncoding};
pub use memory::{allocation_size, buffer_size, prefetch};
pub use parameter::{Declaration, Parameter, Parameters};
pub use random::{HashSeed, Rng};
pub use settings::{Limits, Settings};
