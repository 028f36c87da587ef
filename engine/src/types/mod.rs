//! The types of value that are more than one encoding, or are laid out in a string or a sorted set.

pub(crate) mod bits;
pub(crate) mod bloom;
pub(crate) mod cow_map;
pub(crate) mod geo;
pub(crate) mod hyperloglog;
mod murmur;
pub(crate) mod stream;
pub(crate) mod timed_hash;
