//! What the configuration tells an encoding.

use crate::encoding::DoesNotFit;
use crate::parameter::Parameters;
use crate::random::HashSeed;

/// How far a small encoding goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most fields or members.
    pub entries: usize,
    /// The longest field, value or member, in bytes.
    pub value: usize,
}

impl Limits {
    /// Whether a collection may have `count` fields or members.
    #[inline]
    pub fn admit_count(self, count: usize) -> Result<(), DoesNotFit> {
        if count <= self.entries {
            Ok(())
        } else {
            Err(DoesNotFit::TooMany)
        }
    }

    /// Whether it may hold `item`.
    #[inline]
    pub fn admit_item(self, item: &[u8]) -> Result<(), DoesNotFit> {
        if item.len() <= self.value {
            Ok(())
        } else {
            Err(DoesNotFit::Item)
        }
    }
}

/// Passed to each write, since `CONFIG SET` changes these while values live. The defaults are Redis's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// `hash-max-listpack-entries` and `hash-max-listpack-value`.
    pub hash_listpack: Limits,
    /// `set-max-listpack-entries` and `set-max-listpack-value`.
    pub set_listpack: Limits,
    /// `zset-max-listpack-entries` and `zset-max-listpack-value`.
    pub zset_listpack: Limits,
    /// `set-max-intset-entries`.
    pub set_intset_entries: usize,
    /// `list-max-listpack-size`: a count of elements, or -1 to -5 for 4 to 64 KiB.
    pub list_listpack_size: i32,
    /// `list-compress-depth`: how many nodes at each end stay uncompressed; 0 compresses none.
    pub list_compress_depth: usize,
    /// An element of this length has a node of a large list to itself, as has any that is too long for a pack.
    pub list_plain_len: usize,
    /// `stream-node-max-bytes`; 0 is no limit.
    pub stream_node_bytes: usize,
    /// `stream-node-max-entries`; 0 is no limit.
    pub stream_node_entries: usize,
    /// Seeds the hashes and the randomness of new values.
    pub seed: HashSeed,
    /// The values of the parameters that parts have declared.
    pub parameters: Parameters,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            hash_listpack: Limits {
                entries: 512,
                value: 64,
            },
            set_listpack: Limits {
                entries: 128,
                value: 64,
            },
            zset_listpack: Limits {
                entries: 128,
                value: 64,
            },
            set_intset_entries: 512,
            list_listpack_size: -2,
            list_compress_depth: 0,
            list_plain_len: usize::MAX,
            stream_node_bytes: 4096,
            stream_node_entries: 100,
            seed: HashSeed::default(),
            parameters: Parameters::default(),
        }
    }
}
