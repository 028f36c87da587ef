//! Moves entries and values, so that the pages that they leave can be given back. No key changes.

use mortise_encodings::segmented::{Handle, Row, Slot};
use mortise_encodings::{Defrag, Flow, shares_pages};

use super::{Database, Found};
use crate::value::object::{LARGEST_MOVED_WHOLE, Object};

/// What is moved in steps of its own.
pub(crate) enum Large {
    /// The collection that has this key.
    Value(Box<[u8]>),
    /// The database's table of keys.
    Table,
}

impl Database {
    /// The bytes in the slabs that hold no entry.
    #[inline]
    pub(crate) fn slack(&self) -> usize {
        self.slabs.slack()
    }

    /// Whether it has room for few more entries, however much memory there is.
    pub fn is_nearly_full(&self) -> bool {
        self.slabs.is_nearly_full()
    }

    /// Whether so much of the slack could be given back that it is worth moving entries for.
    ///
    /// To free one cell, about as many must be moved as half this share says.
    pub(crate) fn is_loose(&self, share: usize) -> bool {
        let tolerated = self.memory() / share;
        self.slack() > tolerated && self.slabs.spare() > tolerated
    }

    /// Empties a sparse page of the slabs, if they have one to spare.
    pub(crate) fn evacuate_page(&mut self) {
        const BATCH: usize = 16;
        for cells in self.slabs.give_up_page().unwrap_or_default().chunks(BATCH) {
            let mut hashes = [0; BATCH];
            for (&cell, hash) in cells.iter().zip(&mut hashes) {
                *hash = self.hasher.hash(self.view(Handle::narrow(cell, 0)).key());
                self.table.prefetch_bucket(*hash);
            }
            for (&cell, hash) in cells.iter().zip(hashes) {
                let slot = self.table.find(hash, |other| other.parts().0 == cell);
                let slot = slot.expect("nothing is staged between commands");
                // SAFETY: the database is borrowed exclusively, and the new handle takes the old one's place.
                let moved = unsafe { self.slabs.move_cell(cell) };
                let (_, flags) = self.table.get(slot).parts();
                self.table.replace(slot, Handle::narrow(moved, flags));
            }
        }
    }

    /// Starts loading the values of a row whose entries are loaded.
    pub(crate) fn prefetch_values(&self, row: Row) {
        self.table
            .row_handles(row)
            .filter_map(|handle| self.view(handle).object())
            .for_each(Object::prefetch_start);
    }

    /// Allocates anew what a row's entries have from the global allocator, if `is_loose` says so of its size. Returns
    /// the memory that it has passed, and how much of it has moved. The keys of large collections, which take steps of
    /// their own, are added to `large`.
    pub(crate) fn defrag_row(
        &mut self,
        mut row: Row,
        is_loose: impl Fn(usize) -> bool,
        large: &mut Vec<Large>,
    ) -> (usize, usize) {
        let (mut passed, mut moved) = (0, 0);
        while let Some(slot) = self.next_in(&mut row, false) {
            let entry = self.entry_at(slot);
            let (all, of_value) = (entry.memory(), entry.object().map_or(0, Object::memory));
            let has_parts = entry.object().is_some_and(Object::has_parts_to_move);
            let is_large = has_parts && of_value > LARGEST_MOVED_WHOLE;
            if is_large {
                large.push(Large::Value(entry.key().into()));
            }
            passed += if is_large { all - of_value } else { all };
            if entry.is_oversized() && shares_pages(all - of_value) && is_loose(all - of_value) {
                moved += all - of_value;
                self.relocate(slot);
            }
            let found = self.found_in(slot, 0);
            if of_value > 0
                && is_loose(of_value)
                && self.edit(found, Object::reallocate) == Some(true)
            {
                moved += of_value;
            }
            if has_parts && !is_large {
                let mut path = Vec::new();
                let mut defrag = Defrag::new(&mut path, usize::MAX, &is_loose);
                self.edit(found, |object| object.defragment(&mut defrag));
                moved += defrag.moved;
            }
        }
        (passed, moved)
    }

    /// Moves some parts of a large structure, if it is still there. It breaks if more are left.
    pub(crate) fn defragment(&mut self, large: &Large, defrag: &mut Defrag<'_>) -> Flow {
        let Large::Value(key) = large else {
            return self.table.defragment(defrag);
        };
        let step = self
            .find_key(key)
            .and_then(|found| self.edit(found, |object| object.defragment(defrag)));
        step.unwrap_or(Flow::Continue(()))
    }

    #[inline]
    fn relocate(&mut self, slot: Slot) {
        let Found { handle, entry, .. } = self.found_in(slot, 0);
        // SAFETY: the database is borrowed exclusively, and the new handle takes the old one's place.
        let moved = unsafe { entry.relocate(handle, &mut self.slabs) };
        self.table.replace(slot, moved);
    }
}
