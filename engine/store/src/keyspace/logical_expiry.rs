//! Expiry on a replica, or logical expiry: a read hides what has expired, and does not remove it.
//!
//! A replica needs this, since its primary may yet extend the TTL, and so does a primary during `CLIENT PAUSE`. An expired
//! key is not found. A hash's expired fields are hidden by [`LiveHash`]. Primaries use that too, since a lookup removes
//! only a few of a large hash's expired fields.

use mortise_encodings::hash::Hash;

use super::{Keyspace, Loaded, removal};
use crate::base::clock::UnixMillis;
use crate::base::db_index::DbIndex;
use crate::base::error::Error;

use crate::value::compressed::Decoded;
use crate::value::object::Typed;
use crate::value::object::{Object, Stored};
use crate::value::timed_hash::{LiveHash, TimedHash};

impl Keyspace {
    /// Turns logical expiry on or off.
    #[inline]
    pub fn keep_expired_keys(&mut self, keeps: bool) {
        self.writes.keeps_expired_keys = keeps;
    }

    /// Whether expiry and eviction are suspended.
    #[inline]
    pub fn keeps_expired_keys(&self) -> bool {
        self.writes.keeps_expired_keys
    }

    /// Reads a hash, or fails with `WRONGTYPE`.
    #[inline]
    pub fn live_hash(&mut self, key: &[u8]) -> Result<Option<LiveHash<'_>>, Error> {
        let now = self.expired_before();
        let Some(Loaded { value, .. }) = self.read(key) else {
            return Ok(None);
        };
        Ok(Some(LiveHash::new(
            value.typed::<Hash>()?,
            value.typed::<TimedHash>().ok(),
            now,
        )))
    }

    /// When expiry next changes what a read of the key sees.
    pub fn next_visible_expiry(&self, db: DbIndex, key: &[u8]) -> UnixMillis {
        let Some(entry) = self.peek(db, key) else {
            return UnixMillis::NEVER;
        };
        let next_in =
            |object: &Object| Some(TimedHash::of(object)?.next_expiry_from(self.expired_before()));
        let of_fields = match entry.cold().and_then(|cold| cold.field_times()) {
            // Only the value tells which field is next. If it cannot be read, the time that has passed is the safe answer.
            Some(times) if times.earliest.has_passed(self.expired_before()) => {
                match self.value_of(self.database(db), entry, &mut Decoded::default()) {
                    Ok(Stored::Other(object)) => next_in(object),
                    _ => Some(times.earliest),
                }
            }
            Some(times) => Some(times.earliest),
            None => entry.object().and_then(next_in),
        };
        entry
            .expires_at()
            .into_iter()
            .chain(of_fields)
            .min()
            .unwrap_or(UnixMillis::NEVER)
    }

    /// Removes a key that has expired, or some of its fields that have, even under logical expiry. Returns when more of it
    /// expires.
    pub fn force_expiry(&mut self, db: DbIndex, key: &[u8]) -> Option<UnixMillis> {
        let hash = self.hash(key);
        let database = &mut self.databases[db];
        let lookup = removal::find_live(database, &mut self.writes, db, key, hash);
        lookup
            .get()?
            .next_expiry()
            .filter(|&next| next != UnixMillis::NEVER)
    }
}
