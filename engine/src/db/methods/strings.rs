//! Strings and counters.

use std::str::FromStr;

use mortise_encodings::string::Str;
use mortise_persistence::resp::Value;

use super::prelude::*;
use super::{Lent, pair_words};
use crate::commands::expiry::{self, Timing};
use crate::commands::string::{self, counters, writes};
use crate::node::WINDOW;

#[inline]
fn to_vec(string: Str<'_>) -> Vec<u8> {
    match string {
        Str::Bytes(bytes) => bytes.to_vec(),
        _ => string.to_bytes().into_owned(),
    }
}

/// # Strings
impl<A: Access> Db<A> {
    /// A copy of a key's string.
    #[inline]
    pub fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<Vec<u8>>> {
        let key = key.as_ref();
        self.run(command!("get"), &[b"GET", key], |cx| {
            Ok(cx.keys.string(key)?.map(to_vec))
        })
    }

    /// Lends a key's string to `read`, without a copy unless it has been edited in pages. The store is locked meanwhile.
    #[inline]
    pub fn get_with<R>(
        &self,
        key: impl AsRef<[u8]>,
        read: impl FnOnce(&[u8]) -> R,
    ) -> Result<Option<R>> {
        let key = key.as_ref();
        let lent = self.run(command!("get"), &[b"GET", key], |cx| {
            Ok(cx.keys.string(key)?.map(|string| match string {
                Str::Int(value) => Lent::to(read, IntBuffer::default().format(value)),
                _ => Lent::to(read, &string.to_bytes()),
            }))
        })?;
        Ok(lent.map(Lent::result))
    }

    /// A key's string, parsed as a number, a `String` or any other `T`.
    pub fn get_as<T: FromStr>(&self, key: impl AsRef<[u8]>) -> Result<Option<T>> {
        Ok(self
            .get(key)?
            .map(|bytes| Value::Bulk(bytes).parse_as())
            .transpose()?)
    }

    /// The strings of several keys, at one instant. A key of another type gives `None`.
    pub fn mget(&self, keys: &[impl AsRef<[u8]>]) -> Result<Vec<Option<Vec<u8>>>> {
        let words = words(&[b"MGET"], keys);
        self.run_unless_empty(command!("mget"), &words, |cx| {
            let mut strings = Vec::with_capacity(keys.len());
            for window in words[1..].chunks(WINDOW) {
                cx.keys.prefetch(window.iter().copied());
                for key in window {
                    strings.push(cx.keys.string(key).unwrap_or(None).map(to_vec));
                }
            }
            Ok(strings)
        })
    }

    /// Deletes a key's string, and returns it.
    pub fn get_del(&self, key: impl AsRef<[u8]>) -> Result<Option<Vec<u8>>> {
        let key = key.as_ref();
        self.run(command!("getdel"), &[b"GETDEL", key], |cx| {
            let string = cx.keys.string(key)?.map(to_vec);
            expiry::delete(&mut cx.keys.write(key), cx.effects);
            Ok(string)
        })
    }

    /// The length of a key's string, or 0.
    pub fn strlen(&self, key: impl AsRef<[u8]>) -> Result<usize> {
        let key = key.as_ref();
        self.run(command!("strlen"), &[b"STRLEN", key], |cx| {
            Ok(cx.keys.string(key)?.map_or(0, Str::len))
        })
    }

    /// Makes a key this string, without a TTL.
    #[inline]
    pub fn set(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<()> {
        let (key, value) = (key.as_ref(), value.as_ref());
        self.run(command!("set"), &[b"SET", key, value], |cx| {
            writes::overwrite(cx, key, value);
            Ok(())
        })
    }

    /// Makes a key this string, with a TTL, which must not be zero.
    pub fn set_ex(
        &self,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        ttl: Duration,
    ) -> Result<()> {
        self.set_with_options(key.as_ref(), value.as_ref(), false, Some(ttl))
            .map(drop)
    }

    /// Sets a key unless it exists, and says whether it did. `ttl` is a `Duration` or `None`.
    pub fn set_nx(
        &self,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        ttl: impl Into<Option<Duration>>,
    ) -> Result<bool> {
        self.set_with_options(key.as_ref(), value.as_ref(), true, ttl.into())
    }

    fn set_with_options(
        &self,
        name: &[u8],
        value: &[u8],
        must_be_new: bool,
        ttl: Option<Duration>,
    ) -> Result<bool> {
        let ttl = ttl.map(millis);
        let mut digits = IntBuffer::default();
        let mut words = words(&[b"SET", name], std::slice::from_ref(&value));
        if must_be_new {
            words.push(b"NX");
        }
        if let Some(ttl) = ttl {
            words.extend([b"PX", digits.format(ttl)]);
        }
        self.run(command!("set"), &words, |cx| {
            let expires_at = ttl.map(|ttl| Timing::PX.positive(cx, ttl)).transpose()?;
            let mut key = cx.keys.write(name);
            let is_allowed = !(must_be_new && key.exists());
            if is_allowed {
                writes::store(&mut key, value, false, expires_at, cx.effects);
            }
            Ok(is_allowed)
        })
    }

    /// Sets several keys, atomically.
    pub fn mset(&self, pairs: &[(impl AsRef<[u8]>, impl AsRef<[u8]>)]) -> Result<()> {
        let words = pair_words(&[b"MSET"], pairs);
        self.run_unless_empty(command!("mset"), &words, |cx| {
            writes::set_all(cx, words[1..].as_chunks().0);
            Ok(())
        })
    }

    /// Appends to a key's string, and returns the new length.
    pub fn append(&self, key: impl AsRef<[u8]>, bytes: impl AsRef<[u8]>) -> Result<usize> {
        let (key, bytes) = (key.as_ref(), bytes.as_ref());
        self.run(command!("append"), &[b"APPEND", key, bytes], |cx| {
            string::append(cx, key, bytes)
        })
    }

    /// Adds to a key's integer, which is 0 if it is missing. Returns the sum.
    pub fn incr_by(&self, key: impl AsRef<[u8]>, increment: i64) -> Result<i64> {
        let key = key.as_ref();
        self.run(
            command!("incrby"),
            &[b"INCRBY", key, IntBuffer::default().format(increment)],
            |cx| counters::add(cx, key, increment),
        )
    }
}
