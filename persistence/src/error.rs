//! The errors of loading a file.

use mortise_encodings::Corrupt;

/// Why a file cannot be loaded, and the offset at which that was detected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at offset {offset}: {cause}")]
pub struct Damage {
    offset: usize,
    cause: String,
}

impl Damage {
    #[doc(hidden)]
    pub fn new(offset: usize, cause: impl ToString) -> Self {
        Self {
            offset,
            cause: cause.to_string(),
        }
    }

    /// The number of bytes before the damage.
    pub fn offset(&self) -> usize {
        self.offset
    }
}

/// Prefixes an error with the key that was being read.
#[doc(hidden)]
#[cold]
pub fn in_key(key: &[u8], cause: Corrupt) -> Corrupt {
    Corrupt::new(format!(
        "key \"{}\": {cause}",
        key[..key.len().min(200)].escape_ascii()
    ))
}
