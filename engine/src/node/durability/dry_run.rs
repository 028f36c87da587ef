//! What a dry run of a load remembers of the keys, to find one that a snapshot holds twice.

use mortise_store::DbIndex;
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// The hashes are kept in this many parts, so that sorting one takes little time.
const PARTS: usize = 1024;

/// A 128-bit hash of each key.
pub(super) struct SeenKeys {
    parts: Vec<Vec<u128>>,
}

impl SeenKeys {
    pub(super) fn new() -> Self {
        Self {
            parts: vec![Vec::new(); PARTS],
        }
    }

    pub(super) fn add(&mut self, db: DbIndex, key: &[u8]) {
        let hash = xxh3_128_with_seed(key, db.number() as u64);
        self.parts[hash as usize % PARTS].push(hash);
    }

    /// For each part in turn, whether it has a key twice.
    pub(super) fn find_duplicates(self) -> impl Iterator<Item = bool> {
        self.parts.into_iter().map(|mut part| {
            part.sort_unstable();
            part.windows(2).any(|pair| pair[0] == pair[1])
        })
    }
}
