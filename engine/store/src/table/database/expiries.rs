//! Finds what has expired, without a table of expiry times.
//!
//! Each group of buckets knows its earliest expiry time. When that has passed, a sweep reads the group's timed entries, and
//! sets a bit in the handles of all but the soonest few. Until the earliest of those *distant* expiry times has passed too,
//! later sweeps leave them unread. A new or rewritten entry has a handle without the bit.

use mortise_encodings::segmented::Handle;

use super::{Database, Found, Lookup};
use crate::base::clock::UnixMillis;
use crate::table::entry;

/// How many of a group's entries stay near.
const NEAR: usize = 16;

/// What is known of the expiry times in a group of buckets, or in a whole database.
#[derive(Clone, Copy, Debug)]
pub(super) struct Expiries {
    /// None is sooner. It may be stale on the early side, until a sweep corrects it.
    earliest: UnixMillis,
    /// The same, for the distant ones.
    earliest_distant: UnixMillis,
    pub(crate) count: usize,
}

impl Default for Expiries {
    fn default() -> Self {
        Self {
            earliest: UnixMillis::NEVER,
            earliest_distant: UnixMillis::NEVER,
            count: 0,
        }
    }
}

impl Expiries {
    #[inline]
    pub(crate) fn add(&mut self, next_expiry: UnixMillis, has_expiry: bool) {
        self.earliest = self.earliest.min(next_expiry);
        self.count += usize::from(has_expiry);
    }

    #[inline]
    pub(super) fn keep_distant(&mut self, handle: Handle, next_expiry: UnixMillis) {
        if entry::is_distant(handle) {
            self.earliest_distant = self.earliest_distant.min(next_expiry);
        }
    }

    #[inline]
    pub(crate) fn remove(&mut self) {
        self.count -= 1;
    }
}

impl Database {
    #[inline]
    pub(crate) fn earliest_expiry(&self) -> UnixMillis {
        self.expiries.earliest
    }

    /// Adds the hashes of the keys in `group` that have expired to `expired_hashes`, and corrects the group's earliest
    /// expiry time on the understanding that the caller removes them. Says whether it read any entry.
    pub(crate) fn collect_expired(
        &mut self,
        group: usize,
        now: UnixMillis,
        expired_hashes: &mut Vec<u64>,
    ) -> bool {
        let known = self.table.summary(group).expiries;
        if !known.earliest.has_passed(now) {
            return false;
        }
        let reads_all = known.earliest_distant.has_passed(now);
        let is_read = |handle| entry::is_timed(handle) && (reads_all || !entry::is_distant(handle));
        let handles: Vec<_> = self
            .table
            .group_handles(group)
            .filter(|&handle| is_read(handle))
            .collect();
        handles
            .iter()
            .copied()
            .for_each(|handle| self.view(handle).prefetch());
        let mut expiries: Vec<_> = handles
            .iter()
            .map(|&handle| self.view(handle).next_expiry().unwrap_or(UnixMillis::NEVER))
            .collect();
        let passed = handles
            .iter()
            .zip(&expiries)
            .filter(|(_, expires_at)| expires_at.has_passed(now));
        expired_hashes.extend(passed.map(|(&handle, _)| self.hasher.hash(self.view(handle).key())));

        let mut coming: Vec<_> = expiries
            .iter()
            .copied()
            .filter(|expires_at| !expires_at.has_passed(now))
            .collect();
        let mut distant = if reads_all {
            UnixMillis::NEVER
        } else {
            known.earliest_distant
        };
        if coming.len() > 2 * NEAR {
            distant = distant.min(*coming.select_nth_unstable(NEAR).1);
        }
        expiries.reverse();
        self.table
            .replace_in_group(group, |handle| match expiries.pop_if(|_| is_read(handle)) {
                Some(expires_at) => entry::with_distance(handle, expires_at >= distant),
                None => handle,
            });
        let earliest = coming.into_iter().fold(distant, UnixMillis::min);
        self.table.summary_mut(group).expiries = Expiries {
            earliest,
            earliest_distant: distant,
            ..known
        };
        true
    }

    /// Records that a key may have something that expires sooner than its group knows.
    pub(in crate::table) fn note_expiry(&mut self, found: Found, next: UnixMillis) {
        self.table.replace(
            found.slot,
            entry::with_distance(self.table.get(found.slot), false),
        );
        self.table
            .summary_mut(found.slot.group())
            .expiries
            .add(next, false);
        self.expiries.add(next, false);
    }

    /// A key that has `hash`, and has expired or has a field that has.
    pub(crate) fn lookup_expired(&mut self, hash: u64, now: UnixMillis) -> Lookup<'_> {
        let found = self.find_expired(hash, now);
        self.lookup_at(found)
    }

    fn find_expired(&mut self, hash: u64, now: UnixMillis) -> Option<Found> {
        let found = self.find_hash(hash)?;
        let next = self.entry(found).next_expiry()?;
        // It has been rewritten since it was collected, or the clock has stepped back.
        if !next.has_passed(now) {
            self.note_expiry(found, next);
        }
        next.has_passed(now).then_some(found)
    }

    /// Corrects the database's earliest expiry time from its groups'.
    pub(crate) fn finish_sweep(&mut self) {
        let earliest = (0..self.groups())
            .map(|group| self.table.summary(group).expiries.earliest)
            .min();
        self.expiries.earliest = earliest.unwrap_or(UnixMillis::NEVER);
    }
}
