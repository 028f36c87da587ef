//! Active expiry.
//!
//! There is no table of keys with a deadline. Each group of buckets knows its earliest deadline, so a sweep
//! passes over the groups where nothing is due and reads only the timed entries of the others.

use super::{DbIndex, Keyspace, door};

/// How many idle groups one step passes over.
const GROUPS_PER_STEP: usize = 1024;

/// How many due fields one step takes from a hash.
const FIELDS_PER_STEP: usize = 256;

/// How far a sweep over all databases has come.
#[derive(Default)]
pub(crate) struct Sweep {
    db: usize,
    group: usize,
    due: Vec<u64>,
    /// Whether it may have left something: in a hash, or in a group that a merge has renumbered.
    must_repeat: bool,
}

impl Sweep {
    /// Removes the due keys of about one group. Returns false when the sweep is over; the next step then
    /// starts another.
    pub(crate) fn step(&mut self, keyspace: &mut Keyspace) -> bool {
        let Keyspace { databases, ledger, .. } = keyspace;
        let has_work = |db: &usize| databases[*db].earliest_deadline().has_passed(ledger.horizon);
        let Some(db) = (self.db..databases.len()).find(has_work) else {
            (self.db, self.group) = (0, 0);
            return std::mem::take(&mut self.must_repeat);
        };
        if db != self.db {
            (self.db, self.group) = (db, 0);
        }
        let database = &mut databases[db];
        let groups = database.groups();
        let stop = groups.min(self.group + GROUPS_PER_STEP);
        let mut has_read_entries = false;
        while self.group < stop && !has_read_entries {
            has_read_entries = database.collect_due(self.group, ledger.horizon, &mut self.due);
            self.group += 1;
        }
        for hash in self.due.drain(..) {
            if let Some(found) = database.find_due(hash, ledger.horizon) {
                self.must_repeat |=
                    door::expire(database, ledger, DbIndex(db as u32), found, FIELDS_PER_STEP);
            }
        }
        self.must_repeat |= database.groups() < groups;
        if self.group >= database.groups() {
            database.finish_sweep();
            (self.db, self.group) = (db + 1, 0);
        }
        true
    }
}
