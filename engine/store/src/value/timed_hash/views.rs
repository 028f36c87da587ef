//! A hash as commands read it and change it, whether or not its fields have expiry times.

use std::ops::Deref;

use mortise_encodings::hash::Hash;
use mortise_encodings::{Encodings, Flow, Item};

use super::TimedHash;
use crate::base::clock::UnixMillis;
use crate::value::object::Object;

/// A hash as commands read it: without the fields that have expired and have not been removed yet.
#[derive(Clone, Copy)]
pub struct LiveHash<'a> {
    pub stored: &'a Hash,
    /// The expiry times, if any has passed.
    expiring: Option<&'a TimedHash>,
    now: UnixMillis,
}

impl<'a> LiveHash<'a> {
    #[inline]
    pub fn new(stored: &'a Hash, timed: Option<&'a TimedHash>, now: UnixMillis) -> Self {
        Self {
            stored,
            expiring: timed.filter(|timed| timed.earliest.has_passed(now)),
            now,
        }
    }

    #[inline]
    pub fn len(self) -> usize {
        self.stored.len()
            - self
                .expiring
                .map_or(0, |timed| timed.expiries().count_passed(self.now))
    }

    /// Whether [`len`](Self::len) is zero.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether a field of the stored hash has expired.
    #[inline]
    pub fn is_expired(self, field: Item<'_>) -> bool {
        self.expiring
            .is_some_and(|timed| field.with_bytes(|field| timed.has_passed(field, self.now)))
    }

    #[inline]
    pub fn read<R>(self, field: &[u8], read: impl FnMut(Item<'_>) -> R) -> Option<R> {
        if self.is_expired(Item::Bytes(field)) {
            None
        } else {
            self.stored.read(field, read)
        }
    }

    pub fn for_each(self, visit: &mut dyn FnMut(Item<'_>, Item<'_>) -> Flow) -> Flow {
        if self.expiring.is_none() {
            return self.stored.for_each(visit);
        }
        self.stored.for_each(&mut |field, value| {
            if self.is_expired(field) {
                Flow::Continue(())
            } else {
                visit(field, value)
            }
        })
    }
}

/// A hash that is borrowed for changes.
pub enum HashMut<'a> {
    Plain(&'a mut Hash),
    Timed(&'a mut TimedHash),
}

impl<'a> HashMut<'a> {
    #[inline]
    pub(crate) fn of(object: &'a mut Object) -> Option<Self> {
        match object {
            Object::Hash(hash) => Some(Self::Plain(hash)),
            Object::TimedHash(timed) => Some(Self::Timed(timed)),
            _ => None,
        }
    }

    /// Prepares for `count` fields to be written.
    pub fn reserve(&mut self, count: usize, encodings: &Encodings) {
        match self {
            Self::Plain(hash) => hash.reserve(count, encodings),
            Self::Timed(timed) => timed.hash.reserve(count, encodings),
        }
    }

    /// Sets a field, and says whether it is new. It keeps its expiry time.
    #[inline]
    pub fn insert(&mut self, field: &[u8], value: &[u8], encodings: &Encodings) -> bool {
        match self {
            Self::Plain(hash) => hash.insert(field, value, encodings),
            Self::Timed(timed) => timed.insert(field, value, encodings),
        }
    }

    /// Removes a field with its expiry time, and says whether it was there.
    #[inline]
    pub fn remove(&mut self, field: &[u8]) -> bool {
        match self {
            Self::Plain(hash) => hash.remove(field),
            Self::Timed(timed) => timed.remove(field),
        }
    }
}

impl Deref for HashMut<'_> {
    type Target = Hash;

    #[inline]
    fn deref(&self) -> &Hash {
        match self {
            Self::Plain(hash) => hash,
            Self::Timed(timed) => &timed.hash,
        }
    }
}
