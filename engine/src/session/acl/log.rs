//! The latest denials, for `ACL LOG`.

use std::collections::VecDeque;

use mortise_store::UnixMillis;

use super::Reason;

/// A denial is counted with an equal one that is among so many latest, and no older than so many milliseconds.
const GROUPED_AMONG: usize = 10;
const GROUPED_WITHIN: u64 = 60_000;

/// How much of a name is kept. Unauthenticated clients choose some.
const LONGEST_NAME: usize = 1024;

#[derive(PartialEq, Eq)]
pub(crate) struct Offence {
    pub(crate) reason: Reason,
    /// `toplevel`, `multi` or `lua`.
    pub(crate) context: &'static str,
    pub(crate) object: Box<[u8]>,
    pub(crate) user: Box<[u8]>,
}

impl Offence {
    pub(crate) fn new(reason: Reason, context: &'static str, object: &[u8], user: &[u8]) -> Self {
        let [object, user] = [object, user].map(|name| name[..name.len().min(LONGEST_NAME)].into());
        Self {
            reason,
            context,
            object,
            user,
        }
    }
}

pub(crate) struct Entry {
    pub(crate) offence: Offence,
    pub(crate) number: u64,
    pub(crate) count: u64,
    pub(crate) first: UnixMillis,
    pub(crate) last: UnixMillis,
    /// The latest offender, as `CLIENT INFO` showed it.
    pub(crate) client: String,
}

#[derive(Default)]
pub(crate) struct Log {
    /// The latest first.
    pub(crate) entries: VecDeque<Entry>,
    pub(crate) made: u64,
}

impl Log {
    pub(crate) fn add(&mut self, offence: Offence, client: String, now: UnixMillis, most: usize) {
        let is_alike = |entry: &Entry| {
            entry.offence == offence && entry.last.0.abs_diff(now.0) <= GROUPED_WITHIN
        };
        let alike = self.entries.iter().take(GROUPED_AMONG).position(is_alike);
        let entry = match alike.and_then(|index| self.entries.remove(index)) {
            Some(entry) => Entry {
                count: entry.count + 1,
                last: now,
                client,
                ..entry
            },
            None => {
                self.made += 1;
                Entry {
                    offence,
                    number: self.made - 1,
                    count: 1,
                    first: now,
                    last: now,
                    client,
                }
            }
        };
        self.entries.push_front(entry);
        self.entries.truncate(most);
    }
}
