//! A hash in which fields have expiry times: any hash, and beside it a sorted set of fields by expiry time.

use mortise_encodings::hash::Hash;
use mortise_encodings::zset::ZSet;
use mortise_encodings::{Defrag, Direction, Encodings, Flow, Item, allocation_size};

use crate::base::clock::UnixMillis;
use crate::value::snapshot::{Captured, Fields};

/// The latest expiry time that a field can have, in the year 10889. It is the latest that Redis loads from a file, and a score
/// holds it exactly. A later one from Valkey is lowered to this.
pub const LATEST: UnixMillis = UnixMillis((1 << 48) - 1);

const LENT: &str = "expiry times that are not here are in the hash's wrapper";

/// Whoever removes or overwrites a field also clears its expiry time.
pub struct TimedHash {
    pub hash: Hash,
    /// While a snapshot goes over the hash, its wrapper has them, to save each with its field.
    expiries: Option<ZSet>,
    earliest: UnixMillis,
}

/// A hash as commands read it: without the fields that have expired and have not been removed yet.
#[derive(Clone, Copy)]
pub struct LiveHash<'a> {
    pub stored: &'a Hash,
    /// The expiry times, if any has passed.
    expiring: Option<&'a TimedHash>,
    now: UnixMillis,
}

impl<'a> LiveHash<'a> {
    #[inline]
    pub fn new(stored: &'a Hash, timed: Option<&'a TimedHash>, now: UnixMillis) -> Self {
        Self {
            stored,
            expiring: timed.filter(|timed| timed.earliest.has_passed(now)),
            now,
        }
    }

    #[inline]
    pub fn len(self) -> usize {
        self.stored.len()
            - self
                .expiring
                .map_or(0, |timed| timed.count_expired(self.now))
    }

    /// Whether [`len`](Self::len) is zero.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn is_expired(self, field: Item<'_>) -> bool {
        self.expiring
            .is_some_and(|timed| field.with_bytes(|field| timed.is_expired(field, self.now)))
    }

    #[inline]
    pub fn read<R>(self, field: &[u8], read: impl FnMut(Item<'_>) -> R) -> Option<R> {
        if self.is_expired(Item::Bytes(field)) {
            None
        } else {
            self.stored.read(field, read)
        }
    }

    pub fn for_each(self, visit: &mut dyn FnMut(Item<'_>, Item<'_>) -> Flow) -> Flow {
        if self.expiring.is_none() {
            return self.stored.for_each(visit);
        }
        self.stored.for_each(&mut |field, value| {
            if self.is_expired(field) {
                Flow::Continue(())
            } else {
                visit(field, value)
            }
        })
    }
}

impl Clone for TimedHash {
    fn clone(&self) -> Self {
        Self {
            hash: self.hash.clone(),
            expiries: Some(self.expiries().clone()),
            earliest: self.earliest,
        }
    }
}

impl TimedHash {
    pub fn new(hash: Hash, encodings: &Encodings) -> Self {
        Self {
            hash,
            expiries: Some(ZSet::new(1, encodings)),
            earliest: UnixMillis::NEVER,
        }
    }

    #[inline]
    pub fn earliest(&self) -> UnixMillis {
        self.earliest
    }

    #[inline]
    pub(crate) fn has_expiries(&self) -> bool {
        self.earliest != UnixMillis::NEVER
    }

    #[inline]
    pub fn expires_at(&self, field: &[u8]) -> Option<UnixMillis> {
        self.expiries()
            .score(field)
            .map(|score| UnixMillis(score as i64))
    }

    pub fn set_expiry(&mut self, field: &[u8], expires_at: UnixMillis, encodings: &Encodings) {
        self.edit(field)
            .insert(field, expires_at.0 as f64, encodings);
        self.find_earliest();
    }

    /// Says whether the field had one.
    pub fn clear_expiry(&mut self, field: &[u8]) -> bool {
        let had_one = self.edit(field).remove(field);
        self.find_earliest();
        had_one
    }

    /// Removes up to `most` fields whose expiry times have passed, and returns them.
    pub(crate) fn remove_expired(&mut self, now: UnixMillis, most: usize) -> Vec<Vec<u8>> {
        let mut due = Vec::new();
        let _ = self
            .expiries()
            .walk(0, Direction::Forward, &mut |field, expires_at| {
                if due.len() == most || !UnixMillis(expires_at as i64).has_passed(now) {
                    return Flow::Break(());
                }
                due.push(field.to_vec());
                Flow::Continue(())
            });
        due.iter().for_each(|field| _ = self.hash.remove(field));
        due.last()
            .inspect(|field| self.edit(field).remove_range(0..due.len()));
        self.find_earliest();
        due
    }

    #[inline]
    pub fn is_expired(&self, field: &[u8], now: UnixMillis) -> bool {
        self.expires_at(field)
            .is_some_and(|expires_at| expires_at.has_passed(now))
    }

    fn count_expired(&self, now: UnixMillis) -> usize {
        self.expiries().count_below_score(now.0 as f64, false)
    }

    /// The earliest expiry time that has not passed.
    #[inline]
    pub(crate) fn next_expiry_from(&self, now: UnixMillis) -> UnixMillis {
        self.expiry_at(self.count_expired(now))
    }

    /// Whether every field has expired, so that the key no longer exists.
    #[inline]
    pub(crate) fn is_all_expired(&self, now: UnixMillis) -> bool {
        self.expiries().len() == self.hash.len() && self.count_expired(now) == self.hash.len()
    }

    pub fn memory(&self) -> usize {
        allocation_size(size_of::<Self>())
            + self.hash.memory()
            + self.expiries.as_ref().map_or(0, ZSet::memory)
    }

    pub(crate) fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        defrag.each(2, |defrag, part| match (part, &mut self.expiries) {
            (0, _) => self.hash.defragment(defrag),
            (_, Some(expiries)) => expiries.defragment(defrag),
            (_, None) => Flow::Continue(()),
        })
    }

    /// Gives the expiry times, if there are any, to the wrapper that is about to be put around the hash.
    #[inline]
    pub(crate) fn lend_expiries(&mut self) -> Option<ZSet> {
        self.expiries.take_if(|expiries| !expiries.is_empty())
    }

    /// Takes what was in the wrapper.
    #[inline]
    pub(crate) fn take_back(&mut self, hash: Hash, expiries: Option<ZSet>) {
        (self.hash, self.expiries) = (hash, expiries.or(self.expiries.take()));
    }

    fn expiries(&self) -> &ZSet {
        self.expiries
            .as_ref()
            .or_else(|| {
                Captured::<Fields>::of(&*self.hash)?
                    .value()
                    .expiries
                    .as_ref()
            })
            .expect(LENT)
    }

    /// The expiry times, of which that of `field` is about to change.
    fn edit(&mut self, field: &[u8]) -> &mut ZSet {
        self.expiries
            .as_mut()
            .or_else(|| {
                Captured::<Fields>::of_mut(&mut *self.hash)?
                    .edit(field)
                    .expiries
                    .as_mut()
            })
            .expect(LENT)
    }

    fn find_earliest(&mut self) {
        self.earliest = self.expiry_at(0);
    }

    fn expiry_at(&self, rank: usize) -> UnixMillis {
        let mut found = UnixMillis::NEVER;
        if rank < self.expiries().len() {
            let _ = self
                .expiries()
                .walk(rank, Direction::Forward, &mut |_, expires_at| {
                    found = UnixMillis(expires_at as i64);
                    Flow::Break(())
                });
        }
        found
    }
}
