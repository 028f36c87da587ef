//! Hashes.

use mortise_encodings::Item;

use super::prelude::*;
use super::{Lent, pair_words};
use crate::commands::hash;

/// # Hashes
impl<A: Access> Db<A> {
    /// Sets a field, and says whether it is new.
    pub fn hset(
        &self,
        key: impl AsRef<[u8]>,
        field: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
    ) -> Result<bool> {
        Ok(self.hset_many(key, &[(field, value)])? == 1)
    }

    /// Sets fields, and returns how many are new.
    pub fn hset_many(
        &self,
        key: impl AsRef<[u8]>,
        pairs: &[(impl AsRef<[u8]>, impl AsRef<[u8]>)],
    ) -> Result<usize> {
        let words = pair_words(&[b"HSET", key.as_ref()], pairs);
        self.run_unless_empty(command!("hset"), &words, |cx| {
            hash::set_fields(cx, &words[1..])
        })
    }

    /// A copy of a field's value.
    pub fn hget(&self, key: impl AsRef<[u8]>, field: impl AsRef<[u8]>) -> Result<Option<Vec<u8>>> {
        self.hget_with(key, field, <[u8]>::to_vec)
    }

    /// Lends a field's value to `read`, without a copy. The store is locked meanwhile.
    pub fn hget_with<R>(
        &self,
        key: impl AsRef<[u8]>,
        field: impl AsRef<[u8]>,
        read: impl FnOnce(&[u8]) -> R,
    ) -> Result<Option<R>> {
        let (key, field) = (key.as_ref(), field.as_ref());
        let lent = self.run(command!("hget"), &[b"HGET", key, field], |cx| {
            let hash = cx.keys.live_hash(key)?;
            let mut read = Some(read);
            let lend = |value: Item<'_>| {
                read.take()
                    .map(|read| value.with_bytes(|bytes| Lent::to(read, bytes)))
            };
            Ok(hash.and_then(|hash| hash.read(field, lend)).flatten())
        })?;
        Ok(lent.map(Lent::result))
    }

    /// The values of several fields.
    pub fn hmget(
        &self,
        key: impl AsRef<[u8]>,
        fields: &[impl AsRef<[u8]>],
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let words = words(&[b"HMGET", key.as_ref()], fields);
        self.run_unless_empty(command!("hmget"), &words, |cx| {
            let hash = cx.keys.live_hash(words[1])?;
            let values = words[2..]
                .iter()
                .map(|field| hash?.read(field, |value| value.to_vec()));
            Ok(values.collect())
        })
    }

    /// All fields and their values.
    pub fn hgetall(&self, key: impl AsRef<[u8]>) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let key = key.as_ref();
        self.run(command!("hgetall"), &[b"HGETALL", key], |cx| {
            let mut pairs = Vec::new();
            if let Some(hash) = cx.keys.live_hash(key)? {
                let _ = hash.for_each(&mut |field, value| {
                    pairs.push((field.to_vec(), value.to_vec()));
                    Flow::Continue(())
                });
            }
            Ok(pairs)
        })
    }

    /// Whether a field exists.
    pub fn hexists(&self, key: impl AsRef<[u8]>, field: impl AsRef<[u8]>) -> Result<bool> {
        let (key, field) = (key.as_ref(), field.as_ref());
        self.run(command!("hexists"), &[b"HEXISTS", key, field], |cx| {
            let hash = cx.keys.live_hash(key)?;
            Ok(hash.is_some_and(|hash| hash.read(field, |_| ()).is_some()))
        })
    }

    /// The number of fields, or 0.
    pub fn hlen(&self, key: impl AsRef<[u8]>) -> Result<usize> {
        let key = key.as_ref();
        self.run(command!("hlen"), &[b"HLEN", key], |cx| {
            Ok(cx.keys.live_hash(key)?.map_or(0, |hash| hash.len()))
        })
    }

    /// Removes a field, and says whether it existed.
    pub fn hdel(&self, key: impl AsRef<[u8]>, field: impl AsRef<[u8]>) -> Result<bool> {
        let (key, field) = (key.as_ref(), field.as_ref());
        self.run(command!("hdel"), &[b"HDEL", key, field], |cx| {
            Ok(hash::remove(cx, key, &[field])? == 1)
        })
    }

    /// Adds to a field's integer, which is 0 if it is missing. Returns the sum.
    pub fn hincr_by(
        &self,
        key: impl AsRef<[u8]>,
        field: impl AsRef<[u8]>,
        increment: i64,
    ) -> Result<i64> {
        let (key, field) = (key.as_ref(), field.as_ref());
        self.run(
            command!("hincrby"),
            &[
                b"HINCRBY",
                key,
                field,
                IntBuffer::default().format(increment),
            ],
            |cx| hash::add(cx, key, field, increment),
        )
    }
}
