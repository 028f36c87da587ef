//! Chooses the keys to delete when no more values can go cold.

use crate::base::clock::UnixMillis;
use crate::base::db_index::DbIndex;
use crate::eviction::Usage;
use crate::keyspace::{Keyspace, WriteContext, removal};
use crate::table::database::Database;
use crate::table::entry::Entry;

/// The keys that a victim is chosen from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Candidates {
    All,
    /// Those with a TTL.
    Volatile,
    /// Those of them whose values are in memory.
    HotVolatile,
}

impl Candidates {
    /// What counts them in a database.
    fn counter(self) -> fn(&Database) -> usize {
        match self {
            Self::All => Database::len,
            Self::Volatile => Database::volatile_len,
            Self::HotVolatile => Database::evictable_volatile_len,
        }
    }
}

/// The key with the least goes first. The fields are compared in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Worth {
    /// It is the same for all keys, unless the policy goes by TTL.
    expires_at: UnixMillis,
    /// While the tier is full, a value that could go cold has been worth more to the evictor than any cold one.
    is_preferred: bool,
    /// The key's frequency, or its idle time negated.
    usage: i64,
}

impl Worth {
    fn of(
        entry: Entry<'_>,
        database: &Database,
        writes: &WriteContext,
        is_tier_full: bool,
    ) -> Self {
        let goes_by_ttl = writes.marks.reader.choice.policy.goes_by_ttl;
        Self {
            expires_at: entry
                .expires_at()
                .filter(|_| goes_by_ttl)
                .unwrap_or(UnixMillis(i64::MAX)),
            is_preferred: is_tier_full && entry.is_demotable(),
            usage: match writes.marks.usage(database, entry) {
                Usage::IdleSeconds(seconds) => -(seconds as i64),
                Usage::Frequency(counter) => counter.into(),
                _ => 0,
            },
        }
    }
}

impl Keyspace {
    /// Deletes the least valuable of a sample. The evictor cannot choose here: it knows no cold key, and could name one without a TTL.
    pub(super) fn delete_from_sample(&mut self, among: Candidates) {
        let is_tier_full = !self.can_tier_take_values();
        let Self {
            databases,
            writes,
            eviction,
            ..
        } = self;
        let mut victim: Option<(Worth, DbIndex, u64)> = None;
        for _ in 0..writes.marks.reader.env.tuning.samples {
            let db = eviction.draws.pick(databases, among.counter());
            let database = &mut databases[db];
            let drawn = match among {
                Candidates::All => database.random(eviction.draws.rng()),
                Candidates::Volatile => database.next_volatile(false),
                Candidates::HotVolatile => database.next_volatile(true),
            };
            let Some(hash) = drawn.map(|entry| writes.hasher.hash(entry.key())) else {
                continue;
            };
            let lookup = database.lookup_hash(hash);
            let Some(entry) = lookup
                .get()
                .filter(|entry| among == Candidates::All || entry.expires_at().is_some())
            else {
                continue;
            };
            let worth = Worth::of(entry, lookup.database(), writes, is_tier_full);
            if victim.is_none_or(|(least, ..)| worth < least) {
                victim = Some((worth, db, hash));
            }
        }
        if let Some((_, db, hash)) = victim {
            removal::evict(&mut databases[db].lookup_hash(hash), writes, db);
        }
    }
}
