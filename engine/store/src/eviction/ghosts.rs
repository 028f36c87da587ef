//! The keys that were evicted last, in two bytes each.
//!
//! A key's fingerprint picks a word of four 16-bit tags, and a new tag shifts the word's oldest out. So a ghost lasts
//! about as long as it would in one queue of the same size, and about one unknown key in 16,000 passes for one.

use mortise_encodings::allocation_size;

use super::KeyId;

const WAYS: usize = 4;

#[derive(Default)]
pub(super) struct Ghosts(Box<[u64]>);

impl Ghosts {
    /// Remembers a key, among about `capacity`.
    #[inline]
    pub(super) fn add(&mut self, key: KeyId, capacity: usize) {
        self.forget_unless_about(capacity);
        if self.0.is_empty() {
            self.0 = vec![0; capacity / WAYS + 1].into();
        }
        if let Some((word, tag)) = self.locate(key) {
            *word = *word << 16 | tag;
        }
    }

    /// Says whether it remembers a key, and forgets it.
    #[inline]
    pub(super) fn take(&mut self, key: KeyId) -> bool {
        let Some((word, tag)) = self.locate(key) else {
            return false;
        };
        let shift = (0..WAYS)
            .map(|way| 16 * way)
            .find(|shift| *word >> shift & 0xffff == tag);
        shift.inspect(|shift| *word &= !(0xffff << shift)).is_some()
    }

    /// Tags cannot be moved to a table of another size, so one that is off by half is given up.
    #[inline]
    pub(super) fn forget_unless_about(&mut self, capacity: usize) {
        let words = capacity / WAYS + 1;
        if !(words * 2 / 3..=words * 3 / 2).contains(&self.0.len()) {
            *self = Self::default();
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        allocation_size(size_of_val(&*self.0))
    }

    #[inline]
    fn locate(&mut self, key: KeyId) -> Option<(&mut u64, u64)> {
        let index = (u128::from(key.fingerprint()) * self.0.len() as u128) >> 64;
        Some((
            self.0.get_mut(index as usize)?,
            (key.fingerprint() & 0xffff).max(1),
        ))
    }
}
