//! All databases, with the sum of their memory at hand however many there are.
//!
//! Only the one that was last borrowed for change, the open one, can differ from what was last counted of it.

use std::ops::{Index, IndexMut};

use super::database::Database;
use super::hasher::Hasher;
use crate::base::db_index::DbIndex;

pub(crate) struct Databases {
    all: Vec<Database>,
    /// The number that each has now, by its id.
    numbers: Vec<DbIndex>,
    open: DbIndex,
    /// The memory of the others.
    closed_bytes: usize,
    /// In order: those that have keys, and the open one.
    occupied: Vec<DbIndex>,
}

impl Databases {
    pub(crate) fn new(count: usize, hasher: Hasher) -> Self {
        Self {
            all: (0..count)
                .map(|id| Database::new(id as u16, hasher))
                .collect(),
            numbers: (0..count as u32).map(DbIndex).collect(),
            open: DbIndex(0),
            closed_bytes: 0,
            occupied: vec![DbIndex(0)],
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub(crate) fn memory(&self) -> usize {
        self.closed_bytes + self[self.open].memory()
    }

    /// The one that was last borrowed for change.
    #[inline]
    pub(crate) fn open(&self) -> DbIndex {
        self.open
    }

    /// Those that may have keys, in order.
    #[inline]
    pub(crate) fn occupied(&self) -> impl Iterator<Item = (DbIndex, &Database)> + Clone {
        self.occupied.iter().map(|&db| (db, &self[db]))
    }

    /// The one that may have keys, if no other may.
    #[inline]
    pub(crate) fn only_occupied(&self) -> Option<DbIndex> {
        (self.occupied.len() == 1).then_some(self.open)
    }

    /// The first that may have keys and passes `test`, from number `first` on.
    pub(crate) fn find_from(
        &self,
        first: usize,
        test: impl Fn(&Database) -> bool,
    ) -> Option<DbIndex> {
        let skipped = self.occupied.partition_point(|db| db.number() < first);
        self.occupied[skipped..]
            .iter()
            .copied()
            .find(|&db| test(&self[db]))
    }

    #[inline]
    pub(crate) fn with_id(&self, id: u16) -> Option<DbIndex> {
        self.numbers.get(usize::from(id)).copied()
    }

    /// All of them, to change what takes no memory.
    #[inline]
    pub(crate) fn uncounted(&mut self) -> &mut [Database] {
        &mut self.all
    }

    pub(crate) fn swap(&mut self, one: DbIndex, other: DbIndex) {
        let vacant = Database::new(0, Hasher::default());
        let moved = std::mem::replace(&mut self[one], vacant);
        let moved = std::mem::replace(&mut self[other], moved);
        if one != other {
            self[one] = moved;
        }
        for db in [one, other] {
            self.numbers[usize::from(self.all[db.number()].id)] = db;
        }
    }

    #[cold]
    fn reopen(&mut self, db: DbIndex) {
        let closed = std::mem::replace(&mut self.open, db);
        self.closed_bytes = self.closed_bytes + self[closed].memory() - self[db].memory();
        if self[closed].memory() == 0
            && let Ok(position) = self.occupied.binary_search(&closed)
        {
            self.occupied.remove(position);
        }
        if let Err(position) = self.occupied.binary_search(&db) {
            self.occupied.insert(position, db);
        }
    }
}

impl Index<DbIndex> for Databases {
    type Output = Database;

    #[inline]
    fn index(&self, db: DbIndex) -> &Database {
        &self.all[db.number()]
    }
}

impl IndexMut<DbIndex> for Databases {
    #[inline]
    fn index_mut(&mut self, db: DbIndex) -> &mut Database {
        if db != self.open {
            self.reopen(db);
        }
        &mut self.all[db.number()]
    }
}
