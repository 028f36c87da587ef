//! The keys that were evicted last, in exact order and with their sizes. A key is known by 32 bits of its fingerprint.

use super::KeyId;
use crate::value::cow_map::CowMap;

#[derive(Default)]
pub(super) struct GhostList {
    /// The number of each ghost, in order of arrival.
    numbers: CowMap<u32, u64>,
    /// The fingerprint and the size for each number.
    ghosts: CowMap<u64, (u32, u32)>,
    next_number: u64,
    bytes: usize,
}

impl GhostList {
    /// The sum of the sizes that the keys had.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn add(&mut self, key: KeyId, size: usize) {
        self.take(key);
        let size = u32::try_from(size).unwrap_or(u32::MAX);
        self.numbers
            .insert(key.fingerprint() as u32, self.next_number);
        self.ghosts
            .insert(self.next_number, (key.fingerprint() as u32, size));
        self.next_number += 1;
        self.bytes += size as usize;
    }

    /// Says whether it remembers a key, and forgets it.
    pub(super) fn take(&mut self, key: KeyId) -> bool {
        let number = self.numbers.get(&(key.fingerprint() as u32)).copied();
        number.is_some_and(|number| self.remove(number))
    }

    /// Forgets a few of the oldest, until `most` bytes are left. Says whether more are.
    pub(super) fn shrink_to(&mut self, most: usize) -> bool {
        for _ in 0..8 {
            match self.ghosts.first_key() {
                Some(&oldest) if self.bytes > most => self.remove(oldest),
                _ => return false,
            };
        }
        self.bytes > most
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.numbers.heap_bytes() + self.ghosts.heap_bytes()
    }

    fn remove(&mut self, number: u64) -> bool {
        let Some((fingerprint, size)) = self.ghosts.remove(&number) else {
            return false;
        };
        self.numbers.remove(&fingerprint);
        self.bytes -= size as usize;
        true
    }
}
