//! Keys of any type, and their TTLs.

use super::prelude::*;
use crate::commands::expiry::{self, Conditions, Timing};
use crate::commands::generic;

/// How long a key has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ttl {
    /// The key does not exist.
    Missing,
    /// It does not expire.
    Persistent,
    /// It expires after this time.
    Remaining(Duration),
}

/// # Keys
impl<A: Access> Db<A> {
    /// Whether a key exists.
    pub fn exists(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        let key = key.as_ref();
        self.run(command!("exists"), &[b"EXISTS", key], |cx| {
            Ok(cx.keys.inspect(key).is_some())
        })
    }

    /// The name that `TYPE` gives for a key, such as `zset`.
    pub fn key_type(&self, key: impl AsRef<[u8]>) -> Result<Option<&'static str>> {
        let key = key.as_ref();
        self.run(command!("type"), &[b"TYPE", key], |cx| {
            Ok(cx.keys.inspect(key).map(|entry| entry.type_name()))
        })
    }

    /// The number of keys in the database. Expired ones count until they have been removed.
    pub fn dbsize(&self) -> Result<usize> {
        self.run(command!("dbsize"), &[b"DBSIZE"], |cx| {
            Ok(cx.keys.database(cx.keys.selected()).len())
        })
    }

    /// Deletes a key, and says whether it existed.
    pub fn del(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.del_many(&[key])? == 1)
    }

    /// Deletes keys, and returns how many existed.
    pub fn del_many(&self, keys: &[impl AsRef<[u8]>]) -> Result<usize> {
        let words = words(&[b"DEL"], keys);
        self.run_unless_empty(command!("del"), &words, |cx| {
            Ok(generic::delete(
                cx,
                &words[1..],
                cx.config.laziness.user_del,
            ))
        })
    }

    /// Renames a key, in place of any that has the new name.
    pub fn rename(&self, key: impl AsRef<[u8]>, new_name: impl AsRef<[u8]>) -> Result<()> {
        let words = [b"RENAME", key.as_ref(), new_name.as_ref()];
        self.run(command!("rename"), &words, |cx| {
            generic::rename(cx, &words[1..], true).map(drop)
        })
    }

    /// Gives a key a TTL, and says whether it exists. A TTL of zero deletes it.
    pub fn expire(&self, key: impl AsRef<[u8]>, ttl: Duration) -> Result<bool> {
        let key = key.as_ref();
        let ttl = millis(ttl);
        self.run(
            command!("pexpire"),
            &[b"PEXPIRE", key, IntBuffer::default().format(ttl)],
            |cx| expiry::set(cx, key, Timing::PX, ttl, Conditions::default()),
        )
    }

    /// Takes away a key's TTL, and says whether it had one.
    pub fn persist(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        let key = key.as_ref();
        self.run(command!("persist"), &[b"PERSIST", key], |cx| {
            Ok(expiry::clear(&mut cx.keys.write(key)))
        })
    }

    /// How long a key has left.
    pub fn ttl(&self, key: impl AsRef<[u8]>) -> Result<Ttl> {
        let key = key.as_ref();
        self.run(command!("pttl"), &[b"PTTL", key], |cx| {
            let now = cx.keys.now();
            Ok(match cx.keys.inspect(key).map(|entry| entry.expires_at()) {
                None => Ttl::Missing,
                Some(None) => Ttl::Persistent,
                Some(Some(time)) => Ttl::Remaining(Duration::from_millis(time.0.abs_diff(now.0))),
            })
        })
    }
}
