//! Caches the hash of the running command's key.

use mortise_encodings::segmented::part_of;

use super::{Keyspace, WriteContext};
use crate::base::slot::Slot;

/// The hash of the key that lies at some place in a client's input. With a slot it is dear, and a command needs it thrice.
#[derive(Clone, Copy, Default)]
pub(super) struct Known {
    place: (usize, usize),
    hash: u64,
}

#[inline]
fn place_of(key: &[u8]) -> (usize, usize) {
    (key.as_ptr().addr(), key.len())
}

impl WriteContext {
    #[inline(always)]
    pub(super) fn hash(&self, key: &[u8]) -> u64 {
        let is_known = self.hasher.has_slots && self.known.place == place_of(key);
        if is_known { self.known.hash } else { self.hasher.hash(key) }
    }
}

impl Keyspace {
    #[inline]
    pub fn hash(&self, key: &[u8]) -> u64 {
        self.writes.hash(key)
    }

    /// The slot of a key, on a node of a cluster.
    #[inline]
    pub fn slot_of(&self, key: &[u8]) -> Slot {
        Slot::of_part(part_of(self.hash(key)))
    }

    /// Keeps the hash of these very bytes, which must stay as they are until [`forget_hash`](Self::forget_hash).
    #[inline]
    pub fn remember_hash(&mut self, key: &[u8], hash: u64) {
        self.writes.known = Known { place: place_of(key), hash };
    }

    #[inline]
    pub fn forget_hash(&mut self) {
        self.writes.known = Known::default();
    }
}
