//! Which encodings are in use, and the methods of each type that need to know.

mod hashes;
mod lists;
mod sets;
mod sorted_sets;
mod streams;
mod strings;

use crate::codec::{Codecs, Scheme};
use crate::hash::{self, Hash};
use crate::ladder::Ladder;
use crate::list::{self, List};
use crate::parameter::Declaration;
use crate::set::{self, Set};
use crate::settings::Settings;
use crate::stream::{self, Log};
use crate::string::{self, Text};
use crate::zset::{self, ZSet};

/// The ladder of each type, and the settings that their rungs follow.
///
/// Cargo features choose the default. Where several name an encoding for one type, the newest design wins, and any
/// of them wins over `classic`.
#[derive(Clone)]
#[non_exhaustive]
pub struct Encodings {
    /// The limits of the small rungs, and the seed.
    pub settings: Settings,
    /// For strings that are edited in place.
    pub string: Ladder<Text>,
    /// For lists.
    pub list: Ladder<List>,
    /// For hashes.
    pub hash: Ladder<Hash>,
    /// For sets.
    pub set: Ladder<Set>,
    /// For sorted sets.
    pub zset: Ladder<ZSet>,
    /// For the entries of streams.
    pub stream: Ladder<Log>,
    /// For values that are compressed.
    pub codecs: Codecs,
}

impl Encodings {
    /// The parameters of all registered encodings and codecs.
    pub fn parameters(&self) -> impl Iterator<Item = &'static Declaration> {
        self.string
            .parameters()
            .chain(self.list.parameters())
            .chain(self.hash.parameters())
            .chain(self.set.parameters())
            .chain(self.zset.parameters())
            .chain(self.stream.parameters())
            .chain(self.codecs.registered().iter().flat_map(Scheme::parameters))
    }
}

/// Chooses among a type's large encodings, of which the default comes first and the classic one last.
macro_rules! large {
    ($($name:literal if $feature:literal),+) => {{
        let all = [$(($name, cfg!(feature = $feature))),+];
        let unnamed = all[if cfg!(feature = "classic") { all.len() - 1 } else { 0 }];
        all.into_iter().find(|&(_, is_named)| is_named).unwrap_or(unnamed).0
    }};
}

impl Default for Encodings {
    fn default() -> Self {
        let string = large!["paged" if "string-paged", "raw" if "string-raw"];
        let list = large!["chunktree" if "list-chunktree", "quicklist" if "list-quicklist"];
        let hash = large!["packed" if "hash-packed", "segmented" if "hash-segmented", "chained" if "hash-chained"];
        let set = large!["roaring" if "set-roaring", "packed" if "set-packed", "segmented" if "set-segmented", "chained" if "set-chained"];
        let zset = large!["btree" if "zset-btree", "skiplist" if "zset-skiplist"];
        let stream = large!["blocks" if "stream-blocks", "radix" if "stream-radix"];
        let listpack: &[&str] = if cfg!(feature = "no-listpack") {
            &[]
        } else {
            &["listpack"]
        };
        let pairs: &[&str] = if cfg!(any(feature = "classic", feature = "no-listpack")) {
            &[]
        } else {
            &["pairs"]
        };
        Self {
            settings: Settings::default(),
            codecs: Codecs::default(),
            string: Ladder::new(string::RUNGS, &[], string, "raw"),
            list: Ladder::new(list::RUNGS, listpack, list, "quicklist"),
            hash: Ladder::new(hash::RUNGS, &[pairs, listpack].concat(), hash, "hashtable"),
            set: Ladder::new(
                set::RUNGS,
                &[&["intset"], listpack].concat(),
                set,
                "hashtable",
            ),
            stream: Ladder::new(stream::RUNGS, &[], stream, "stream"),
            zset: Ladder::new(zset::RUNGS, listpack, zset, "skiplist"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_small_rungs() -> Encodings {
        let mut encodings = Encodings::default();
        encodings.set.choose_small(&["intset", "listpack"]).unwrap();
        encodings.list.choose_small(&["listpack"]).unwrap();
        encodings.list.choose_large("quicklist").unwrap();
        encodings
    }

    #[test]
    fn a_set_climbs_to_the_next_rung_that_takes_all_its_members() {
        let encodings = with_small_rungs();
        let name_after = |integers: usize, last: &[u8]| {
            let mut set = Set::new(b"0", 1, &encodings);
            (0..integers).for_each(|n| assert!(set.insert(n.to_string().as_bytes(), &encodings)));
            assert!(set.insert(last, &encodings));
            assert_eq!(set.len(), integers + 1);
            set.redis_name(&encodings)
        };
        assert_eq!(name_after(511, b"-1"), "intset");
        assert_eq!(name_after(512, b"-1"), "hashtable");
        assert_eq!(name_after(127, b"word"), "listpack");
        assert_eq!(name_after(128, b"word"), "hashtable");
        assert_eq!(name_after(1, &[b'x'; 65]), "hashtable");
    }

    #[test]
    fn a_ladder_works_without_its_small_rungs() {
        let mut encodings = Encodings::default();
        encodings.set.choose_small(&[] as &[&str]).unwrap();
        encodings.set.choose_large("chained").unwrap();
        assert_eq!(Set::new(b"1", 1, &encodings).name(), "chained");
    }

    #[test]
    fn a_list_that_shrinks_to_half_the_limit_climbs_down() {
        let mut encodings = with_small_rungs();
        encodings.settings.list_listpack_size = 4;
        let mut list = List::new(&encodings);
        (0..5).for_each(|_| list.push(list::End::Tail, b"x", &encodings));
        for name in ["quicklist", "quicklist", "listpack"] {
            list.pop(list::End::Tail, &mut |_| {});
            list.settle(&encodings);
            assert_eq!(list.name(), name);
        }
        assert_eq!(list.len(), 2);
    }

    #[test]
    fn a_rung_cannot_be_chosen_for_the_other_size() {
        let error = Encodings::default()
            .hash
            .choose_large("listpack")
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            "argument(s) must be one of the following: chained, segmented, packed"
        );
    }
}
