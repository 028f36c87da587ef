//! The number of a database.

use std::fmt;

/// The number of a database that exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DbIndex(pub(crate) u32);

impl DbIndex {
    /// The number that `SELECT` takes.
    #[inline]
    pub fn number(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for DbIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
