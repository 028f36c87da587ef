//! How an evictor looks at keys.
//!
//! A key's position in the table says nothing of its use, so the keys of a random bucket are as good as so many random
//! keys. Buckets are picked several draws ahead, and their entries asked for, so that a draw seldom waits for memory.

use mortise_encodings::segmented::{Row, Slot};
use mortise_encodings::{PrefetchStage, Rng};

use super::database::Database;
use super::database::Found;
use super::database::Lookup;
use super::databases::Databases;
use crate::base::db_index::DbIndex;
use crate::table::mark::{KeyId, Mark, Scope};

/// How many buckets are picked ahead, and for how many of them the entries are asked for.
const PICKED: usize = 8;
const LOADED: usize = 3;

/// Where fewer than one key in so many has an expiry time, random buckets would mostly have none.
const RARE: usize = 8;

/// The same for the keys that can go cold, among those that are cold or small.
const RARE_DEMOTABLE: usize = 64;

/// The most databases that are sampled for one victim. If more have keys, they take turns.
const MOST_SAMPLED: usize = 16;

/// The buckets that the next draws come from.
pub(crate) struct Draws {
    rng: Rng,
    rows: [(DbIndex, Row); PICKED],
    current: usize,
    /// How many databases had keys when the buckets were picked.
    picked_among: usize,
    /// The number of the database whose turn it is to be sampled.
    next_database: usize,
}

impl Draws {
    pub(crate) fn new(rng: Rng) -> Self {
        Self {
            rng,
            rows: Default::default(),
            current: 0,
            picked_among: 0,
            next_database: 0,
        }
    }

    pub(crate) fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// A database, each as likely as its weight says. Some have weight.
    #[inline]
    pub(crate) fn pick(
        &mut self,
        databases: &Databases,
        weight: impl Fn(&Database) -> usize,
    ) -> DbIndex {
        if let Some(only) = databases.only_occupied() {
            return only;
        }
        let mut weights = databases
            .occupied()
            .map(|(db, database)| (db, weight(database)));
        let mut rest = self
            .rng
            .below(weights.clone().map(|(_, weight)| weight).sum());
        let found =
            weights.find(|&(_, weight)| rest.checked_sub(weight).map(|less| rest = less).is_none());
        found.unwrap_or_default().0
    }

    #[inline(always)]
    fn next(&mut self, databases: &Databases, volatile_only: bool) -> (DbIndex, Slot) {
        loop {
            let (db, row) = &mut self.rows[self.current];
            if let Some(slot) = databases[*db].next_evictable_in(row, volatile_only) {
                return (*db, slot);
            }
            self.advance(databases, volatile_only);
        }
    }

    /// Replaces the buckets that were picked ahead, since they would leave out a database that has newly got keys.
    #[cold]
    fn pick_again(&mut self, databases: &Databases, databases_in_use: usize) {
        self.picked_among = databases_in_use;
        if databases_in_use > 1 {
            (0..PICKED).for_each(|_| self.advance(databases, false));
        }
    }

    /// Replaces the bucket that has been used up.
    #[inline(never)]
    fn advance(&mut self, databases: &Databases, volatile_only: bool) {
        let db = self.pick(databases, |database| searched(database, volatile_only));
        self.rows[self.current] = (db, databases[db].random_row(&mut self.rng));
        self.current = (self.current + 1) % PICKED;
        let (db, row) = self.rows[(self.current + LOADED) % PICKED];
        databases[db].prefetch_heads(row, volatile_only);
    }
}

/// Among how many of a database's keys a draw is made.
#[inline]
fn searched(database: &Database, volatile_only: bool) -> usize {
    if eligible(database, volatile_only) == 0 {
        0
    } else {
        database.len()
    }
}

/// How many of them can be drawn.
#[inline]
fn eligible(database: &Database, volatile_only: bool) -> usize {
    if volatile_only {
        database.evictable_volatile_len()
    } else {
        database.evictable_len()
    }
}

#[inline]
fn is_rare(eligible: usize, searched: usize, volatile_only: bool) -> bool {
    eligible < searched / if volatile_only { RARE } else { RARE_DEMOTABLE }
}

/// The evictable keys of all databases.
pub struct Sampler<'a> {
    databases: &'a mut Databases,
    draws: &'a mut Draws,
    scope: Scope,
    all: usize,
    volatile: usize,
    are_ttls_rare: bool,
    are_all_rare: bool,
    /// How many databases have keys.
    databases_in_use: usize,
    /// The key that was last looked for and found, which is usually the victim.
    last_found: Option<(KeyId, DbIndex, Found)>,
}

impl<'a> Sampler<'a> {
    #[inline]
    pub(crate) fn new(databases: &'a mut Databases, draws: &'a mut Draws, scope: Scope) -> Self {
        let (mut all, mut volatile, mut around_volatile) = (0, 0, 0);
        let mut databases_in_use = 0;
        let mut around_all = 0;
        for (_, database) in databases.occupied().filter(|_| scope != Scope::Nothing) {
            databases_in_use += usize::from(database.evictable_len() > 0);
            all += database.evictable_len();
            volatile += database.evictable_volatile_len();
            around_all += searched(database, false);
            around_volatile += searched(database, true);
        }
        if databases_in_use != draws.picked_among {
            draws.pick_again(databases, databases_in_use);
        }
        Self {
            databases,
            draws,
            scope,
            all,
            volatile,
            are_ttls_rare: is_rare(volatile, around_volatile, true),
            are_all_rare: is_rare(all, around_all, false),
            databases_in_use,
            last_found: None,
        }
    }

    /// How many there are.
    #[inline]
    pub fn len(&self) -> usize {
        if self.scope == Scope::All {
            self.all
        } else {
            self.volatile
        }
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many of them have an expiry time.
    #[inline]
    pub fn volatile_len(&self) -> usize {
        self.volatile
    }

    /// The memory of all keys, evictable or not.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.databases.memory()
    }

    /// One of them, each as likely as any other.
    #[inline]
    pub fn draw(&mut self) -> Option<Sample<'_>> {
        let (db, slot) = self.draw_slot(self.scope != Scope::All)?;
        Some(self.sample(db, slot))
    }

    /// One that has an expiry time. It is quick even if few do.
    #[inline]
    pub fn draw_volatile(&mut self) -> Option<Sample<'_>> {
        let (db, slot) = self.draw_slot(true)?;
        Some(self.sample(db, slot))
    }

    /// Shows `visit` about `count` keys of each database, so that the best victim is found however small its database is.
    /// With `needs_expiry`, they all have one.
    #[inline]
    pub(crate) fn draw_from_each_database(
        &mut self,
        count: usize,
        needs_expiry: bool,
        mut visit: impl FnMut(&Sample<'_>),
    ) {
        let volatile_only = needs_expiry || self.scope != Scope::All;
        if self.databases_in_use > 1 {
            return self.draw_from_several(count, volatile_only, &mut visit);
        }
        for _ in 0..count.min(if volatile_only {
            self.volatile
        } else {
            self.all
        }) {
            if let Some((db, slot)) = self.draw_slot(volatile_only) {
                visit(&self.sample(db, slot));
            }
        }
    }

    #[inline(never)]
    fn draw_from_several(
        &mut self,
        count: usize,
        volatile_only: bool,
        visit: &mut dyn FnMut(&Sample<'_>),
    ) {
        let eligible = |database: &Database| eligible(database, volatile_only);
        let has_eligible = |database: &Database| eligible(database) > 0;
        let turns = self
            .databases
            .occupied()
            .filter(|(_, database)| has_eligible(database))
            .take(MOST_SAMPLED)
            .count();
        for _ in 0..turns {
            let next = self
                .databases
                .find_from(self.draws.next_database, has_eligible);
            let Some(db) = next.or_else(|| self.databases.find_from(0, has_eligible)) else {
                return;
            };
            self.draws.next_database = db.number() + 1;
            let database = &mut self.databases.uncounted()[db.number()];
            let wanted = count.min(eligible(database));
            if is_rare(eligible(database), database.len(), volatile_only) {
                for _ in 0..wanted {
                    if let Some(slot) = database.next_rare(volatile_only) {
                        visit(&Sample { database, slot });
                    }
                }
                continue;
            }
            // A bucket is taken whole, or its last keys would never be drawn.
            let mut drawn = 0;
            while drawn < wanted {
                let mut row = database.random_row(&mut self.draws.rng);
                database.prefetch_heads(row, volatile_only);
                while let Some(slot) = database.next_evictable_in(&mut row, volatile_only) {
                    visit(&Sample { database, slot });
                    drawn += 1;
                }
            }
        }
    }

    /// The key with this id, if it is still there and evictable.
    #[inline]
    pub fn find(&mut self, id: KeyId) -> Option<Sample<'_>> {
        let (db, found) = self.locate(id)?;
        Some(self.sample(db, found.slot))
    }

    /// Starts loading what [`find`](Self::find) will need.
    #[inline]
    pub fn prefetch(&self, id: KeyId, stage: PrefetchStage) {
        match (self.databases.with_id(id.database), stage) {
            (Some(db), PrefetchStage::Bucket) => self.databases[db].prefetch_bucket(id.hash),
            (Some(db), _) => self.databases[db].prefetch_entry(id.hash),
            (None, _) => {}
        }
    }

    /// Ends the sampling, and borrows the key with this id, if it is still there and evictable.
    #[inline]
    pub(crate) fn into_named(mut self, id: KeyId) -> Option<(DbIndex, Lookup<'a>)> {
        let (db, found) = self.locate(id)?;
        Some((db, self.databases[db].lookup_at(Some(found))))
    }

    /// Ends the sampling, and borrows a random evictable key.
    pub(crate) fn into_random(mut self) -> Option<(DbIndex, Lookup<'a>)> {
        let (db, slot) = self.draw_slot(self.scope == Scope::Volatile)?;
        Some(self.into_lookup(db, slot))
    }

    /// Ends the sampling, and borrows one of four random evictable keys. One with a foreign mark is preferred.
    pub(crate) fn into_foreign(mut self) -> Option<(DbIndex, Lookup<'a>)> {
        let drawn = [(); 4].map(|()| self.draw_slot(self.scope == Scope::Volatile));
        let (db, slot) = drawn
            .into_iter()
            .flatten()
            .max_by_key(|&(db, slot)| self.databases[db].is_foreign(slot))?;
        Some(self.into_lookup(db, slot))
    }

    fn into_lookup(self, db: DbIndex, slot: Slot) -> (DbIndex, Lookup<'a>) {
        let found = self.databases[db].found_at(slot);
        (db, self.databases[db].lookup_at(Some(found)))
    }

    #[inline]
    fn locate(&mut self, id: KeyId) -> Option<(DbIndex, Found)> {
        if self.last_found.is_none_or(|(last, ..)| last != id) {
            let db = self.databases.with_id(id.database)?;
            let (database, scope) = (&self.databases[db], self.scope);
            let found = database.find_hash(id.hash)?;
            let entry = database.entry(found);
            let is_evictable = scope.covers(entry.expires_at().is_some())
                && (!database.is_tiered() || entry.is_demotable());
            self.last_found = is_evictable.then_some((id, db, found));
        }
        self.last_found.map(|(_, db, found)| (db, found))
    }

    #[inline(always)]
    fn draw_slot(&mut self, volatile_only: bool) -> Option<(DbIndex, Slot)> {
        if 0 == if volatile_only {
            self.volatile
        } else {
            self.all
        } {
            None
        } else if self.are_all_rare || volatile_only && self.are_ttls_rare {
            let db = self
                .draws
                .pick(self.databases, |database| eligible(database, volatile_only));
            Some((
                db,
                self.databases.uncounted()[db.number()].next_rare(volatile_only)?,
            ))
        } else {
            Some(self.draws.next(self.databases, volatile_only))
        }
    }

    #[inline]
    fn sample(&mut self, db: DbIndex, slot: Slot) -> Sample<'_> {
        Sample {
            database: &mut self.databases.uncounted()[db.number()],
            slot,
        }
    }
}

/// An evictable key.
pub struct Sample<'a> {
    database: &'a mut Database,
    slot: Slot,
}

impl Sample<'_> {
    /// What names it as a victim. This hashes the key.
    #[inline]
    pub fn id(&self) -> KeyId {
        self.database.key_id(self.database.found_at(self.slot).hash)
    }

    /// The evictor's bits.
    #[inline]
    pub fn mark(&self) -> Mark {
        self.database.entry_at(self.slot).mark()
    }

    /// Changes the evictor's bits.
    #[inline]
    pub fn set_mark(&mut self, mark: Mark) {
        self.database.set_mark(self.slot, mark);
    }

    /// The bytes that evicting it frees.
    #[inline]
    pub fn size(&self) -> usize {
        self.database.entry_at(self.slot).memory()
    }

    /// Its expiry time, in milliseconds since the Unix epoch.
    #[inline]
    pub fn deadline(&self) -> Option<i64> {
        self.database
            .entry_at(self.slot)
            .expires_at()
            .map(|expires_at| expires_at.0)
    }
}
