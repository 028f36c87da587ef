//! What happened to keys during a command, for those who follow them.
//!
//! The keyspace only writes it down. After each command the engine reads the journal, so neither the
//! keyspace nor a handler knows who follows.

use std::ops::Range;

use super::DbIndex;

bitflags::bitflags! {
    /// The kinds of event, as keyspace notifications group them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Class: u16 {
        const GENERIC = 1;
        const STRING = 1 << 1;
        const LIST = 1 << 2;
        const SET = 1 << 3;
        const HASH = 1 << 4;
        const ZSET = 1 << 5;
        const EXPIRED = 1 << 6;
    }
}

/// Something that happened to a key, under the name that keyspace notifications give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Event {
    pub(crate) class: Class,
    pub(crate) name: &'static str,
}

impl Class {
    pub(crate) const fn event(self, name: &'static str) -> Event {
        Event { class: self, name }
    }
}

impl Event {
    pub(crate) const DEL: Self = Class::GENERIC.event("del");
    pub(crate) const EXPIRE: Self = Class::GENERIC.event("expire");
    pub(crate) const PERSIST: Self = Class::GENERIC.event("persist");
    pub(crate) const EXPIRED: Self = Class::EXPIRED.event("expired");
}

#[derive(Default)]
pub(crate) struct Journal {
    /// The classes that anyone follows. No other event is written down.
    followed: Class,
    records: Vec<(DbIndex, Range<usize>, Event)>,
    keys: Vec<u8>,
}

impl Journal {
    pub(crate) fn follow(&mut self, classes: Class) {
        self.followed = classes;
    }

    #[inline]
    pub(super) fn record(&mut self, db: DbIndex, key: &[u8], event: Event) {
        if self.followed.intersects(event.class) {
            self.records.push((db, self.keys.len()..self.keys.len() + key.len(), event));
            self.keys.extend_from_slice(key);
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// Hands out the events in order, and forgets them.
    pub(crate) fn drain(&mut self, mut visit: impl FnMut(DbIndex, &[u8], Event)) {
        for (db, key, event) in self.records.drain(..) {
            visit(db, &self.keys[key], event);
        }
        self.keys.clear();
        self.keys.shrink_to(64 << 10);
        self.records.shrink_to(1024);
    }
}
