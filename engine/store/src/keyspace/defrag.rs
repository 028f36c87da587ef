//! Defragments memory after keys are removed, so that resident memory follows used memory.
//!
//! A few keys that stay would otherwise pin every page. The slabs know their sparse pages, and empty those. The global
//! allocator does not tell, but it fills its lowest pages first, so values that are all allocated anew end up packed.

use mortise_encodings::Defrag;
use mortise_encodings::segmented::Row;

use super::Keyspace;
use crate::base::db_index::DbIndex;
use crate::table::PAGE;
use crate::table::database::Large;

/// The work in one step of a defrag pass, and in passing a row, as so many bytes copied.
const STEP: usize = 32 << 10;
const ROW_COST: usize = 1 << 10;

const MAX_BACKLOG: usize = 16 * PAGE;

/// The slack of a database when it was last looked at, and by how much commands have raised it.
#[derive(Clone, Copy, Default)]
pub(super) struct Fragmentation {
    db: DbIndex,
    slack: usize,
    made: usize,
}

/// How far a defrag pass over all values has come.
pub struct DefragPass {
    db: usize,
    row: Row,
    /// What the last row has left to do, and in which database. The last is next.
    large: Vec<Large>,
    large_in: DbIndex,
    /// Where it is in that.
    path: Vec<usize>,
    /// The sizes of allocation that are hardly fragmented, in order.
    tight_sizes: Vec<usize>,
    /// The memory of the keys that it has passed.
    pub passed: usize,
}

impl DefragPass {
    /// Starts a pass, which leaves allocations of the `tight_sizes` where they are.
    pub fn new(mut tight_sizes: Vec<usize>) -> Self {
        tight_sizes.sort_unstable();
        Self {
            db: 0,
            row: Row::default(),
            large: Vec::new(),
            large_in: DbIndex::default(),
            path: Vec::new(),
            tight_sizes,
            passed: 0,
        }
    }
}

impl Keyspace {
    /// The bytes in the slabs that hold no entry.
    pub fn slack(&self) -> usize {
        self.databases
            .occupied()
            .map(|(_, database)| database.slack())
            .sum()
    }

    /// Frees a page of a database that could give back more than one part in `share`. Says whether there was one.
    pub fn compact(&mut self, share: usize) -> bool {
        let Some(db) = self
            .databases
            .find_from(0, |database| database.is_loose(share))
        else {
            return false;
        };
        self.evacuate_page(db);
        true
    }

    /// As [`compact`](Self::compact), if `bytes` come to a page, which it takes off them.
    pub fn compact_for(&mut self, bytes: &mut usize, share: usize) -> bool {
        let Some(rest) = bytes.checked_sub(PAGE) else {
            return false;
        };
        *bytes = rest;
        self.compact(share)
    }

    /// As [`compact`](Self::compact), but only once for each page of slack that commands have made. So defrag keeps
    /// up with a client that deletes fast, and no command waits for a backlog.
    #[inline]
    pub fn compact_in_step(&mut self, share: usize) -> bool {
        let Fragmentation { db, slack, made } = self.fragmentation;
        self.waive_defrag_backlog();
        if db == self.fragmentation.db {
            self.fragmentation.made =
                (made + self.fragmentation.slack.saturating_sub(slack)).min(MAX_BACKLOG);
        }
        let db = self.fragmentation.db;
        if self.fragmentation.made < PAGE {
            return false;
        }
        self.fragmentation.made -= PAGE;
        if !self.databases[db].is_loose(share) {
            return false;
        }
        self.evacuate_page(db);
        true
    }

    /// Leaves the slack that has arisen since the last command to the background defrag.
    #[inline]
    pub fn waive_defrag_backlog(&mut self) {
        self.fragmentation.db = self.databases.open();
        self.fragmentation.slack = self.databases[self.fragmentation.db].slack();
    }

    /// Allocates some values anew. Returns false when all have had their turn.
    pub fn continue_defrag_pass(&mut self, defrag_pass: &mut DefragPass) -> bool {
        let mut work = 0;
        let is_loose = |bytes: usize| defrag_pass.tight_sizes.binary_search(&bytes).is_err();
        while work < STEP {
            if let Some(large) = defrag_pass.large.last() {
                let mut defrag = Defrag::new(&mut defrag_pass.path, STEP - work, &is_loose);
                let step = self.databases[defrag_pass.large_in].defragment(large, &mut defrag);
                self.writes.counters.moved_bytes += defrag.moved as u64;
                defrag_pass.passed += defrag.passed;
                work += ROW_COST + defrag.work;
                if step.is_continue() {
                    defrag_pass.large.pop();
                    defrag_pass.path.clear();
                }
                continue;
            }
            let Some(db) = self.databases.find_from(defrag_pass.db, |_| true) else {
                return false;
            };
            let (database, row) = (&mut self.databases[db], defrag_pass.row);
            let next = database.row_after(row);
            let far = next.and_then(|next| database.row_after(next));
            if let Some(far) = far {
                database.prefetch_row(far);
            }
            if let Some(next) = next {
                database.prefetch_values(next);
            }
            // A value whose memory comes to the size of a class is nearly always one allocation.
            let (passed, moved) = database.defrag_row(row, is_loose, &mut defrag_pass.large);
            if next.is_none() {
                defrag_pass.large.push(Large::Table);
            }
            defrag_pass.large_in = db;
            self.writes.counters.moved_bytes += moved as u64;
            work += ROW_COST + moved;
            defrag_pass.passed += passed;
            (defrag_pass.db, defrag_pass.row) = (
                db.number() + usize::from(next.is_none()),
                next.unwrap_or_default(),
            );
        }
        true
    }

    fn evacuate_page(&mut self, db: DbIndex) {
        self.databases[db].evacuate_page();
        self.writes.counters.pages_freed += 1;
        self.waive_defrag_backlog();
    }
}
