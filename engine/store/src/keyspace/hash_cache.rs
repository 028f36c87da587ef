//! Caches the hash of the running command's key.

use mortise_encodings::segmented::part_of;

use super::{Keyspace, WriteContext};
use crate::base::slot::Slot;

/// The hash of the key that lies at some address in a client's input. With a slot it is costly, and a command needs it three times.
#[derive(Clone, Copy, Default)]
pub(super) struct CachedHash {
    address: (usize, usize),
    hash: u64,
}

#[inline]
fn address_of(key: &[u8]) -> (usize, usize) {
    (key.as_ptr().addr(), key.len())
}

impl WriteContext {
    #[inline(always)]
    pub(super) fn hash(&self, key: &[u8]) -> u64 {
        let is_known = self.hasher.has_slots && self.known.address == address_of(key);
        if is_known {
            self.known.hash
        } else {
            self.hasher.hash(key)
        }
    }
}

impl Keyspace {
    /// The hash under which the table keeps a key.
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
        self.writes.known = CachedHash {
            address: address_of(key),
            hash,
        };
    }

    /// Drops the cached hash.
    #[inline]
    pub fn forget_hash(&mut self) {
        self.writes.known = CachedHash::default();
    }
}
