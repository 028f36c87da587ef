//! Closes the gaps that removed keys leave, so that resident memory follows used memory.
//!
//! A few keys that stay would otherwise pin every page. The slabs know their sparse pages, and empty those. The global
//! allocator does not tell, but it fills its lowest pages first, so values that are all allocated anew end up packed.

use mortise_encodings::Defrag;
use mortise_encodings::segmented::Row;

use crate::table::database::Large;
use crate::table::PAGE;
use crate::base::db_index::DbIndex;
use super::Keyspace;

/// The work in one step of a renewal, and in passing a row, as so many bytes copied.
const STEP: usize = 32 << 10;
const ROW_COST: usize = 1 << 10;

const MOST_UNSAVED: usize = 16 * PAGE;

/// The slack of a database when it was last looked at, and by how much commands have raised it.
#[derive(Clone, Copy, Default)]
pub(super) struct Fragmentation {
    db: DbIndex,
    slack: usize,
    made: usize,
}

/// How far a renewal of all values has come.
pub struct DefragPass {
    db: usize,
    row: Row,
    /// What the last row has left to do, and in which database. The last is next.
    large: Vec<Large>,
    large_in: DbIndex,
    /// Where it is in that.
    path: Vec<usize>,
    /// The sizes of allocation that have no gaps to speak of, in order.
    tight_sizes: Vec<usize>,
    /// The memory of the keys that it has passed.
    pub passed: usize,
}

impl DefragPass {
    pub fn new(mut tight_sizes: Vec<usize>) -> Self {
        tight_sizes.sort_unstable();
        let (large, large_in, path) = Default::default();
        Self { db: 0, row: Row::default(), large, large_in, path, tight_sizes, passed: 0 }
    }
}

impl Keyspace {
    /// The bytes in the slabs that hold no entry.
    pub fn slack(&self) -> usize {
        self.databases.occupied().map(|(_, database)| database.slack()).sum()
    }

    /// Frees a page of a database that could give back more than one part in `share`. Says whether there was one.
    pub fn compact(&mut self, share: usize) -> bool {
        let loose = self.databases.find_from(0, |database| database.is_loose(share));
        loose.inspect(|&db| self.evacuate_page(db)).is_some()
    }

    /// As [`compact`](Self::compact), if `bytes` come to a page, which it takes off them.
    pub fn compact_for(&mut self, bytes: &mut usize, share: usize) -> bool {
        let Some(rest) = bytes.checked_sub(PAGE) else { return false };
        *bytes = rest;
        self.compact(share)
    }

    /// As [`compact`](Self::compact), but only once for each page of gaps that commands have made. So those who make
    /// gaps fast pay for them, and nobody pays for a backlog.
    #[inline]
    pub fn compact_in_step(&mut self, share: usize) -> bool {
        let Fragmentation { db, slack, made } = self.gaps;
        self.waive_defrag_backlog();
        if db == self.gaps.db {
            self.gaps.made = (made + self.gaps.slack.saturating_sub(slack)).min(MOST_UNSAVED);
        }
        let db = self.gaps.db;
        if self.gaps.made < PAGE {
            return false;
        }
        self.gaps.made -= PAGE;
        self.databases[db].is_loose(share).then(|| self.evacuate_page(db)).is_some()
    }

    /// Has no command pay for the gaps that have been made since the last one.
    #[inline]
    pub fn waive_defrag_backlog(&mut self) {
        self.gaps.db = self.databases.open();
        self.gaps.slack = self.databases[self.gaps.db].slack();
    }

    /// Allocates some values anew. Returns false when all have had their turn.
    pub fn renew(&mut self, defrag_pass: &mut DefragPass) -> bool {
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
            let Some(db) = self.databases.find_from(defrag_pass.db, |_| true) else { return false };
            let (database, row) = (&mut self.databases[db], defrag_pass.row);
            let next = database.row_after(row);
            let far = next.and_then(|next| database.row_after(next));
            far.inspect(|&far| database.prefetch_row(far));
            next.inspect(|&next| database.prefetch_values(next));
            // A value whose memory comes to the size of a class is nearly always one allocation.
            let (passed, moved) = database.defrag_row(row, is_loose, &mut defrag_pass.large);
            if next.is_none() {
                defrag_pass.large.push(Large::Table);
            }
            defrag_pass.large_in = db;
            self.writes.counters.moved_bytes += moved as u64;
            work += ROW_COST + moved;
            defrag_pass.passed += passed;
            (defrag_pass.db, defrag_pass.row) =
                (db.number() + usize::from(next.is_none()), next.unwrap_or_default());
        }
        true
    }

    fn evacuate_page(&mut self, db: DbIndex) {
        self.databases[db].evacuate_page();
        self.writes.counters.pages_freed += 1;
        self.waive_defrag_backlog();
    }
}
