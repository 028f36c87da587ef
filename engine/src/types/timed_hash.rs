//! A hash in which fields have deadlines: any hash, and beside it a sorted set of fields by deadline.

use mortise_encodings::hash::Hash;
use mortise_encodings::zset::ZSet;
use mortise_encodings::{Direction, Encodings, Flow, allocation_size};

use crate::clock::UnixMillis;

/// The latest deadline that Redis lets a field have. A score holds it exactly.
pub(crate) const LATEST: UnixMillis = UnixMillis((1 << 46) - 1);

/// Whoever removes or overwrites a field also clears its deadline.
#[derive(Clone)]
pub(crate) struct TimedHash {
    pub(crate) hash: Hash,
    deadlines: ZSet,
    earliest: UnixMillis,
}

impl TimedHash {
    pub(crate) fn new(hash: Hash, encodings: &Encodings) -> Self {
        Self { hash, deadlines: ZSet::new(1, encodings), earliest: UnixMillis::NEVER }
    }

    #[inline]
    pub(crate) fn earliest(&self) -> UnixMillis {
        self.earliest
    }

    pub(crate) fn deadline(&self, field: &[u8]) -> Option<UnixMillis> {
        self.deadlines.score(field).map(|score| UnixMillis(score as i64))
    }

    pub(crate) fn set_deadline(&mut self, field: &[u8], deadline: UnixMillis, encodings: &Encodings) {
        self.deadlines.insert(field, deadline.0 as f64, encodings);
        self.find_earliest();
    }

    /// Says whether the field had one.
    pub(crate) fn clear_deadline(&mut self, field: &[u8]) -> bool {
        let had_one = self.deadlines.remove(field);
        self.find_earliest();
        had_one
    }

    /// Removes up to `most` fields whose deadlines have passed, and returns them.
    pub(crate) fn remove_due(&mut self, now: UnixMillis, most: usize) -> Vec<Vec<u8>> {
        let mut due = Vec::new();
        let _ = self.deadlines.walk(0, Direction::Forward, &mut |field, deadline| {
            if due.len() == most || !UnixMillis(deadline as i64).has_passed(now) {
                return Flow::Break(());
            }
            due.push(field.to_vec());
            Flow::Continue(())
        });
        self.deadlines.remove_range(0..due.len());
        due.iter().for_each(|field| _ = self.hash.remove(field));
        self.find_earliest();
        due
    }

    pub(crate) fn memory(&self) -> usize {
        allocation_size(size_of::<Self>()) + self.hash.memory() + self.deadlines.memory()
    }

    fn find_earliest(&mut self) {
        self.earliest = UnixMillis::NEVER;
        let _ = self.deadlines.walk(0, Direction::Forward, &mut |_, deadline| {
            self.earliest = UnixMillis(deadline as i64);
            Flow::Break(())
        });
    }
}
