//! The formats in which Mortise's data travels and rests, and the disk that it rests on.
//!
//! What is hidden serves Mortise's other crates, and may change in any release. The files that it writes do not.

pub mod disk;
pub mod resp;

#[doc(hidden)]
pub mod aof;
#[doc(hidden)]
pub mod place;
#[doc(hidden)]
pub mod rdb;
#[doc(hidden)]
pub mod records;
#[doc(hidden)]
pub mod snapshot;
#[doc(hidden)]
pub mod source;
#[doc(hidden)]
pub mod text;

mod image;
mod output;

use mortise_encodings::Corrupt;
pub use records::Usage;

/// Why a file cannot be loaded, and where in it that came to light.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at offset {offset}: {cause}")]
pub struct Damage {
    offset: usize,
    cause: String,
}

impl Damage {
    #[doc(hidden)]
    pub fn new(offset: usize, cause: impl ToString) -> Self {
        Self { offset, cause: cause.to_string() }
    }

    /// The number of bytes before the place.
    pub fn offset(&self) -> usize {
        self.offset
    }
}

/// Adds to a cause the key that it concerns.
#[doc(hidden)]
#[cold]
pub fn in_key(key: &[u8], cause: Corrupt) -> Corrupt {
    Corrupt::new(format!("key \"{}\": {cause}", key[..key.len().min(200)].escape_ascii()))
}
