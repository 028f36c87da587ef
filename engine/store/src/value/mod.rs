//! The types of value that are more than one encoding, or are laid out in a string or a sorted set.

pub mod bits;
pub mod bloom;
pub mod cow_map;
pub mod geo;
pub mod hyperloglog;
mod murmur;
pub mod stream;
pub mod timed_hash;
