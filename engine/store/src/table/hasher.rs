//! The hash of a key.

use mortise_encodings::HashSeed;
use mortise_encodings::segmented::in_part;

use crate::base::slot::Slot;

/// In a cluster, a key's hash holds its slot, which chooses a part of the table.
#[derive(Clone, Copy, Default)]
pub struct Hasher {
    /// The seed of the hash function.
    pub seed: HashSeed,
    /// Whether this is a node of a cluster.
    pub has_slots: bool,
}

impl Hasher {
    #[inline(always)]
    pub(crate) fn hash(self, key: &[u8]) -> u64 {
        if self.has_slots {
            self.hash_with_slot(key)
        } else {
            self.seed.hash(key)
        }
    }

    #[inline(never)]
    fn hash_with_slot(self, key: &[u8]) -> u64 {
        in_part(self.seed.hash(key), Slot::of(key).number())
    }
}
