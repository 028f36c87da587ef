//! The best victims that sampling has come across, kept from one eviction to the next as Redis keeps them.

use super::{KeyId, Sample, Sampler};

const CAPACITY: usize = 16;

/// Candidates by their worth to the cache. The least goes first, and is the last in the array. A key may be there twice.
#[derive(Default)]
pub(super) struct Pool {
    candidates: [(i64, KeyId); CAPACITY],
    len: usize,
}

impl Pool {
    /// Offers `samples` more keys of each database, and takes the best.
    #[inline]
    pub(super) fn choose(
        &mut self,
        keys: &mut Sampler<'_>,
        samples: usize,
        worth: impl Fn(&Sample<'_>) -> i64,
    ) -> Option<KeyId> {
        keys.draw_from_each_database(samples, false, |key| self.offer(worth(key), key));
        self.take(keys, worth)
    }

    #[inline]
    pub(super) fn offer(&mut self, worth: i64, key: &Sample<'_>) {
        if self.len == CAPACITY && worth >= self.candidates[0].0 {
            return;
        }
        let candidate = (worth, key.id());

        let index = self.candidates[..self.len]
            .iter()
            .filter(|&&(other, _)| other > worth)
            .count();
        if self.len == CAPACITY {
            self.candidates.copy_within(1..index, 0);
            self.candidates[index - 1] = candidate;
        } else {
            self.candidates.copy_within(index..self.len, index + 1);
            self.candidates[index] = candidate;
            self.len += 1;
        }
    }

    /// Takes the best candidate that is still there, and has not gained in worth since it was offered.
    #[inline]
    pub(super) fn take(
        &mut self,
        keys: &mut Sampler<'_>,
        worth: impl Fn(&Sample<'_>) -> i64,
    ) -> Option<KeyId> {
        loop {
            self.len = self.len.checked_sub(1)?;
            let (offered_at, id) = self.candidates[self.len];
            if keys.find(id).is_some_and(|key| worth(&key) <= offered_at) {
                return Some(id);
            }
        }
    }
}
