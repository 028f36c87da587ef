//! A database as evictors see it: the entries' marks, and ways to come across entries.

use mortise_encodings::Rng;
use mortise_encodings::segmented::{Handle, Row, Slot};

use super::{Database, EntryMut, Found};
use crate::table::entry;
use crate::table::entry::{Entry, Epoch};
use crate::table::mark::{KeyId, Mark};

impl Database {
    /// The entry in a slot that the table has just given out.
    #[inline]
    pub(in crate::table) fn entry_at(&self, slot: Slot) -> Entry<'_> {
        self.view(self.table.get(slot))
    }

    #[inline]
    pub(in crate::table) fn found_at(&self, slot: Slot) -> Found {
        self.found_in(slot, self.hasher.hash(self.entry_at(slot).key()))
    }

    #[inline]
    pub(crate) fn id_of(&self, entry: Entry<'_>) -> KeyId {
        self.key_id(self.hasher.hash(entry.key()))
    }

    #[inline]
    pub(crate) fn key_id(&self, hash: u64) -> KeyId {
        KeyId {
            hash,
            database: self.id,
        }
    }

    /// A key that has `hash`.
    #[inline]
    pub(in crate::table) fn find_hash(&self, hash: u64) -> Option<Found> {
        self.find_where(hash, |entry| self.hasher.hash(entry.key()) == hash)
    }

    #[inline]
    pub(in crate::table) fn update_mark(
        &mut self,
        found: Found,
        update: impl FnOnce(Mark) -> Mark,
    ) {
        let entry = self.entry(found);
        // SAFETY: the entry is live, and the database is borrowed exclusively, so nothing else reads its header.
        unsafe { entry.set_mark(update(entry.mark())) }
    }

    #[inline]
    pub(in crate::table) fn set_mark(&mut self, slot: Slot, mark: Mark) {
        // SAFETY: the entry is live, and the database is borrowed exclusively, so nothing else reads its header.
        unsafe { self.entry_at(slot).set_mark(mark) }
    }

    /// Makes all marks foreign, because the policy has changed. None may be foreign before.
    pub(crate) fn invalidate_marks(&mut self) {
        self.epochs ^= Epoch::Policy as u8;
        self.foreign = self.len();
    }

    #[inline]
    pub(crate) fn has_foreign(&self) -> bool {
        self.foreign > 0
    }

    #[inline]
    pub(in crate::table) fn is_foreign(&self, slot: Slot) -> bool {
        self.has_foreign() && self.has_foreign_mark(self.entry_at(slot))
    }

    #[inline]
    pub(crate) fn has_foreign_mark(&self, entry: Entry<'_>) -> bool {
        entry.lags(Epoch::Policy, self.epochs)
    }

    /// Replaces a foreign mark by one of the present policy.
    pub(in crate::table) fn adopt_mark(&mut self, found: Found, mark: Mark) {
        self.update_mark(found, |_| mark);
        self.foreign -= 1;
        // SAFETY: the entry is live, and the database is borrowed exclusively, so nothing else reads its header.
        unsafe { self.entry(found).flip(Epoch::Policy) }
    }

    #[inline]
    pub(crate) fn random_row(&self, rng: &mut Rng) -> Row {
        self.table.random_row(rng)
    }

    #[inline]
    pub(crate) fn row_after(&self, row: Row) -> Option<Row> {
        self.table.row_after(row)
    }

    #[inline]
    pub(crate) fn prefetch_row(&self, row: Row) {
        self.table
            .row_handles(row)
            .for_each(|handle| self.view(handle).prefetch());
    }

    /// Starts loading the marks of a row's entries, or only of those that may have an expiry time.
    #[inline]
    pub(crate) fn prefetch_heads(&self, row: Row, volatile_only: bool) {
        for handle in self.table.row_handles(row) {
            if !volatile_only || entry::is_timed(handle) {
                self.view(handle).prefetch_head();
            }
        }
    }

    /// The row's next entry, or its next with an expiry time.
    #[inline]
    pub(in crate::table) fn next_in(&self, row: &mut Row, volatile_only: bool) -> Option<Slot> {
        let is_volatile =
            |handle: Handle| entry::is_timed(handle) && self.view(handle).expires_at().is_some();
        self.table
            .next_in(row, |handle| !volatile_only || is_volatile(handle))
    }

    /// The row's next entry with a foreign mark.
    pub(crate) fn next_foreign(&mut self, row: &mut Row) -> Option<EntryMut<'_>> {
        while let Some(slot) = self.next_in(row, false) {
            if self.is_foreign(slot) {
                let found = self.found_at(slot);
                return self.lookup_at(Some(found)).into_mut();
            }
        }
        None
    }

    /// The row's next entry that an evictor is shown, or its next such with an expiry time.
    #[inline]
    pub(in crate::table) fn next_evictable_in(
        &self,
        row: &mut Row,
        volatile_only: bool,
    ) -> Option<Slot> {
        if self.is_tiered() {
            self.next_demotable_in(row, volatile_only)
        } else {
            self.next_in(row, volatile_only)
        }
    }

    #[inline(never)]
    fn next_demotable_in(&self, row: &mut Row, volatile_only: bool) -> Option<Slot> {
        std::iter::from_fn(|| self.next_in(row, volatile_only))
            .find(|&slot| self.entry_at(slot).is_demotable())
    }

    /// Gives the keys that an evictor is shown in turn, or those of them with an expiry time. It is for when they are rare.
    pub(in crate::table) fn next_rare(&mut self, volatile_only: bool) -> Option<Slot> {
        self.next_in_turn(volatile_only, self.is_tiered())
    }

    /// Gives the keys with an expiry time in turn, cold ones too unless `demotable_only`. There must be one.
    pub(crate) fn next_volatile(&mut self, demotable_only: bool) -> Option<Entry<'_>> {
        let slot = self.next_in_turn(true, demotable_only)?;
        Some(self.entry_at(slot))
    }

    /// Passes over the groups that have no such key. There must be one.
    fn next_in_turn(&mut self, volatile_only: bool, demotable_only: bool) -> Option<Slot> {
        let mut row = self.hand;
        loop {
            let mut groups = (row.group()..self.groups()).chain(0..self.groups());
            let group = groups.find(|&group| {
                let summary = self.table.summary(group);
                let lacks_volatile = volatile_only && summary.expiries.count == 0;
                !(lacks_volatile || demotable_only && summary.lacks_demotable)
            })?;
            if group != row.group() {
                row = Row::first_in(group);
            }
            let slot = if demotable_only {
                self.next_demotable_in(&mut row, volatile_only)
            } else {
                self.next_in(&mut row, volatile_only)
            };
            if slot.is_some() {
                self.hand = row;
                return slot;
            }
            row = self.row_after(row).unwrap_or_default();
            if demotable_only && row.group() != group {
                let has_any = self
                    .table
                    .group_handles(group)
                    .any(|handle| self.view(handle).is_demotable());
                self.table.summary_mut(group).lacks_demotable = !has_any;
            }
        }
    }
}
