//! ARC (Megiddo and Modha, "ARC: A Self-Tuning, Low Overhead Replacement Cache", FAST 2003).
//!
//! Keys that were used once are in the list T1, and the others in T2, both in order of use. Each list has ghosts of the keys
//! that it has lost, B1 and B2. A key that returns from B1 raises the target size of T1, and one from B2 lowers it.
//!
//! ```text
//! B1 <--- | T1 | <--- new      used again, or back from a ghost ---> | T2 | ---> B2
//! ```
//!
//! The paper counts pages. Here all sizes are in bytes.

use super::ghost_list::GhostList;
use super::lists::{self, Lists, count, list_of, with_count};
use super::{Env, Evictor, KeyId, Mark, Removal, Sampler, Usage};

const RECENT: usize = 0;
const FREQUENT: usize = 1;

#[derive(Default)]
pub(super) struct Arc {
    lists: Lists<2>,
    ghosts: [GhostList; 2],
    /// The bytes that T1 should have.
    target: usize,
    newest: Newest,
}

/// The paper makes room before it inserts a key, and the engine after. So that key is left out of its list's size.
#[derive(Default)]
struct Newest {
    sizes: [usize; 2],
    was_frequent: bool,
}

impl Arc {
    /// Keeps T1 and B1 within the cache's size, and all four lists within twice that. Says whether there is more to do.
    fn trim_ghosts(&mut self) -> bool {
        let [recent, frequent] = &mut self.ghosts;
        let is_left = recent.shrink_to(self.lists.bytes(FREQUENT));
        is_left | frequent.shrink_to(self.lists.total_bytes().saturating_sub(recent.bytes()))
    }
}

impl Evictor for Arc {
    fn usage(mark: Mark, _: &Env) -> Usage {
        Usage::Frequency(count(mark))
    }

    fn first_mark(&mut self, past: Option<Usage>, _: &mut Env) -> Mark {
        with_count(0, matches!(past, Some(Usage::Frequency(1..))).into())
    }

    fn hit(&mut self, key: KeyId, mark: Mark, env: &mut Env) -> Mark {
        let mark = with_count(mark, 1);
        if env.is_evictable() {
            self.lists.move_to(FREQUENT, key, mark)
        } else {
            mark
        }
    }

    fn changed(&mut self, key: KeyId, mark: Mark, env: &mut Env) -> Mark {
        self.lists.resize(key, mark, env)
    }

    fn admitted(&mut self, key: KeyId, mut mark: Mark, env: &mut Env) -> Mark {
        let size = env.key_size();
        let [recent, frequent] = self
            .ghosts
            .each_ref()
            .map(|ghosts| ghosts.bytes().max(1) as f64);
        let step = |ratio: f64| (size as f64 * ratio.max(1.0)) as usize;
        self.newest = Newest::default();
        if self.ghosts[RECENT].take(key) {
            self.target = self
                .target
                .saturating_add(step(frequent / recent))
                .min(self.lists.total_bytes());
            mark = with_count(mark, 1);
        } else if self.ghosts[FREQUENT].take(key) {
            self.target = self.target.saturating_sub(step(recent / frequent));
            self.newest.was_frequent = true;
            mark = with_count(mark, 1);
        }
        let list = if count(mark) > 0 { FREQUENT } else { RECENT };
        let mark = self.lists.insert(list, key, mark, size);
        self.newest.sizes[list] = lists::size(mark);
        mark
    }

    fn removed(&mut self, key: KeyId, mark: Mark, cause: Removal) {
        self.lists.remove(key, mark);
        if cause == Removal::Evicted {
            self.ghosts[list_of(mark)].add(key, lists::size(mark));
            self.trim_ghosts();
        }
    }

    fn flushed(&mut self, database: u16) {
        self.lists.flush(database);
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, _: &mut Env) -> Option<KeyId> {
        let [recent, frequent] = [RECENT, FREQUENT].map(|list| {
            self.lists
                .bytes(list)
                .saturating_sub(self.newest.sizes[list])
        });
        let takes_recent = match (recent, frequent) {
            (0, 0) => self.lists.bytes(RECENT) > 0,
            (0, _) => false,
            (_, 0) => true,
            _ => recent > self.target || recent == self.target && self.newest.was_frequent,
        };
        let (key, _) = self
            .lists
            .pop(if takes_recent { RECENT } else { FREQUENT }, keys)?;
        Some(key)
    }

    fn tidy(&mut self, keys: &mut Sampler<'_>) -> bool {
        self.trim_ghosts() | self.lists.tidy(keys)
    }

    fn heap_bytes(&self) -> usize {
        self.lists.heap_bytes() + self.ghosts.iter().map(GhostList::heap_bytes).sum::<usize>()
    }
}
