//! Finds the streams whose idempotence records have expired, though no command touches them.
//!
//! A stream with records has one timer, which fires no later than the first of them expires. The stream knows the
//! timer's time, so the timer follows it through a rename, a move or a load.

use super::{Database, Found};
use crate::base::clock::UnixMillis;
use crate::table::entry::Entry;
use crate::value::object::Object;
use crate::value::stream::Idempotence;

/// How many records one step removes.
const RECORDS_PER_STEP: usize = 64;

fn idempotence_mut(object: &mut Object) -> Option<&mut Idempotence> {
    if let Object::Stream(stream) = object {
        stream.idempotence.as_deref_mut()
    } else {
        None
    }
}

impl Database {
    pub(crate) fn has_fired_timer(&self, now: UnixMillis) -> bool {
        self.timers
            .first_key()
            .is_some_and(|&(time, _)| time <= now)
    }

    /// Removes some expired records of the stream whose timer is first.
    pub(crate) fn fire_timer(&mut self, now: UnixMillis) {
        let Some(&(time, hash)) = self.timers.first_key() else {
            return;
        };
        self.remove_timer(time, hash);
        let has_timer = |object: &Object| object.timer() == Some(time);
        let found = self.find_where(hash, |entry| {
            entry.object().is_some_and(has_timer) && self.hasher.hash(entry.key()) == hash
        });
        if let Some(found) = found {
            self.edit(found, |object| {
                if let Some(idempotence) = idempotence_mut(object) {
                    idempotence.remove_expired(now, RECORDS_PER_STEP);
                }
            });
            self.reset_timer(found);
        }
    }

    /// Moves a stream's timer to when its next record expires.
    #[cold]
    pub(in crate::table) fn reset_timer(&mut self, found: Found) {
        let Some(idempotence) = self.object_mut(found).and_then(idempotence_mut) else {
            return;
        };
        let old = idempotence.timer();
        idempotence.reset_timer();
        let new = idempotence.timer();
        if let Some(time) = old {
            self.remove_timer(time, found.hash);
        }
        if let Some(time) = new {
            self.add_timer(time, found.hash);
        }
    }

    /// The time of an entry's timer and the hash of its key, if it has a timer.
    #[inline]
    pub(super) fn timer_of(&self, entry: Entry<'_>) -> Option<(UnixMillis, u64)> {
        Some((entry.object()?.timer()?, self.hasher.hash(entry.key())))
    }

    #[cold]
    pub(crate) fn add_timer(&mut self, time: UnixMillis, hash: u64) {
        let before = self.timers.heap_bytes();
        self.timers.insert((time, hash), ());
        self.resized(before, self.timers.heap_bytes());
    }

    #[cold]
    pub(crate) fn remove_timer(&mut self, time: UnixMillis, hash: u64) {
        let before = self.timers.heap_bytes();
        self.timers.remove(&(time, hash));
        self.resized(before, self.timers.heap_bytes());
    }
}
