//! What the running snapshot has yet to save of a database.

use crate::base::db_index::DbIndex;

/// The part of a database that the running snapshot has not saved yet.
#[derive(Default)]
pub(crate) struct Unsaved {
    pub(crate) entries: usize,
    /// The database's number when the snapshot started.
    pub(crate) db: DbIndex,
    /// The next group of buckets to scan. Groups may be renumbered meanwhile, so the scan wraps around until all is saved.
    pub(crate) group: usize,
    /// The keys that may hold a wrapped value.
    pub(crate) wrapped: Vec<Box<[u8]>>,
}

impl Unsaved {
    pub(crate) fn new(db: DbIndex, entries: usize) -> Self {
        Self {
            db,
            entries,
            ..Self::default()
        }
    }

    pub(crate) fn is_saved(&self) -> bool {
        self.entries == 0 && self.wrapped.is_empty()
    }
}
