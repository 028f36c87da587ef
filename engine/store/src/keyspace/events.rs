//! What happened to keys during a command, for those who follow them.
//!
//! The keyspace only writes it down. After each command the engine reads the journal, so neither the
//! keyspace nor a handler knows who follows.

use std::ops::Range;

use smallvec::SmallVec;

use crate::base::db_index::DbIndex;

bitflags::bitflags! {
    /// The kinds of event, as keyspace notifications group them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Class: u16 {
        const GENERIC = 1;
        const STRING = 1 << 1;
        const LIST = 1 << 2;
        const SET = 1 << 3;
        const HASH = 1 << 4;
        const ZSET = 1 << 5;
        const STREAM = 1 << 6;
        /// Bloom filters, which are a module in Redis.
        const MODULE = 1 << 7;
        const ARRAY = 1 << 8;
        const EXPIRED = 1 << 9;
        const EVICTED = 1 << 10;
        /// All of the above. Every change has an event among them.
        const CHANGES = (1 << 11) - 1;

        const NEW = 1 << 11;
        const OVERWRITTEN = 1 << 12;
        const TYPE_CHANGED = 1 << 13;
        const KEY_MISS = 1 << 14;
        /// No kind of event: notifications name the fields that an event concerns.
        const FIELD_NAMES = 1 << 15;
    }
}

/// Something that happened to a key, under the name that keyspace notifications give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub class: Class,
    pub name: &'static str,
    /// Whether it spoils a `WATCH` and a cached copy.
    pub changes_value: bool,
}

impl Class {
    pub const fn event(self, name: &'static str) -> Event {
        Event { class: self, name, changes_value: true }
    }

    /// An event that is only announced.
    pub const fn notice(self, name: &'static str) -> Event {
        Event { class: self, name, changes_value: false }
    }
}

impl Event {
    pub const DEL: Self = Class::GENERIC.event("del");
    pub const EXPIRE: Self = Class::GENERIC.event("expire");
    pub const PERSIST: Self = Class::GENERIC.event("persist");
    pub const EXPIRED: Self = Class::EXPIRED.event("expired");
    pub const EVICTED: Self = Class::EVICTED.event("evicted");
    /// If it names no fields, all have expired.
    pub const FIELDS_EXPIRED: Self = Class::HASH.event("hexpired");
    pub(super) const NEW: Self = Class::NEW.notice("new");
    pub(super) const OVERWRITTEN: Self = Class::OVERWRITTEN.notice("overwritten");
    pub(super) const TYPE_CHANGED: Self = Class::TYPE_CHANGED.notice("type_changed");
    pub(super) const KEY_MISS: Self = Class::KEY_MISS.notice("keymiss");
}

#[derive(Default)]
pub struct EventQueue {
    /// The classes that anyone follows. No other event is written down.
    followed: Class,
    is_muted: bool,
    /// Each with the places in `names` of its key and, after that, its fields.
    records: Vec<(DbIndex, Event, Range<usize>)>,
    names: Vec<Range<usize>>,
    bytes: Vec<u8>,
}

impl EventQueue {
    pub fn follow(&mut self, classes: Class) {
        self.followed = classes;
    }

    pub(super) fn set_muted(&mut self, is_muted: bool) {
        self.is_muted = is_muted;
    }

    #[inline]
    pub(super) fn follows(&self, classes: Class) -> bool {
        self.followed.intersects(classes) && !self.is_muted
    }

    #[inline]
    pub(super) fn record(&mut self, db: DbIndex, key: &[u8], event: Event) {
        self.record_fields(db, key, event, [] as [&[u8]; 0]);
    }

    /// Records an event that concerns some of a hash's fields.
    #[inline]
    pub(super) fn record_fields(
        &mut self,
        db: DbIndex,
        key: &[u8],
        event: Event,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
    ) {
        if self.follows(event.class) {
            let first = self.names.len();
            self.add_name(key);
            fields.into_iter().for_each(|field| self.add_name(field.as_ref()));
            self.records.push((db, event, first..self.names.len()));
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// Hands out the events in order, with their keys and fields, and forgets them.
    pub fn drain(&mut self, mut visit: impl FnMut(DbIndex, &[u8], Event, &[&[u8]])) {
        for (db, event, names) in self.records.drain(..) {
            let names: SmallVec<[_; 4]> =
                self.names[names].iter().map(|name| &self.bytes[name.clone()]).collect();
            visit(db, names[0], event, &names[1..]);
        }
        self.names.clear();
        self.bytes.clear();
        self.records.shrink_to(1024);
        self.names.shrink_to(1024);
        self.bytes.shrink_to(64 << 10);
    }

    fn add_name(&mut self, name: &[u8]) {
        self.names.push(self.bytes.len()..self.bytes.len() + name.len());
        self.bytes.extend_from_slice(name);
    }
}
