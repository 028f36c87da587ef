//! Frees memory with a tier: by demotion while the disk has room, and then as `maxmemory-policy` says.

use super::Tiering;
use super::deletion::Candidates;
use crate::eviction::{Removal, Scope};
use crate::keyspace::{Keyspace, WriteContext};
use crate::table::database::{Database, Lookup};
use crate::table::entry::{Cold, Content};
use crate::tier::record::{self, Owner};
use crate::tier::{LARGEST_RECORD, Space};
use crate::value::object::Stored;
use crate::value::snapshot::serialize;

/// Demotion waits while so many blocks are not written.
const MOST_UNWRITTEN: usize = 4;

/// After so many victims in a row that are too large, keys are drawn at random.
const MOST_OVERSIZED_VICTIMS: usize = 4;

/// A buffer that has grown past this is not kept.
const MOST_KEPT: usize = 64 << 10;

/// Whether memory can be freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freeing {
    /// It can, a step at a time.
    Possible,
    /// It can once the disk has caught up.
    AwaitsDisk,
    /// No value can go cold, and no key may be deleted.
    Impossible,
}

/// The next step towards freeing memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Demote,
    Wait,
    /// The disk cannot be written, so only to delete a key whose value is in memory helps much.
    DeleteHot,
    /// The disk is full, or no value can go cold.
    DeleteAny,
    Refuse,
}

impl Keyspace {
    /// Whether memory can be freed with the tier. Unless `may_delete`, no key goes whatever the policy says.
    pub fn tier_freeing(&self, may_delete: bool) -> Freeing {
        match self.next_step(may_delete) {
            Step::Wait => Freeing::AwaitsDisk,
            Step::Refuse => Freeing::Impossible,
            _ => Freeing::Possible,
        }
    }

    /// Takes a short step towards demoting a value or deleting a key, if that is [possible](Freeing::Possible).
    pub fn free_with_tier(&mut self, may_delete: bool) -> Freeing {
        let mut step = self.next_step(may_delete);
        if step == Step::Wait {
            self.poll_tier(false);
            step = self.next_step(may_delete);
        }
        match step {
            Step::Demote => self.demote_victim(),
            Step::DeleteHot if self.may_delete_any_key() => {
                self.evict();
            }
            Step::DeleteHot => self.delete_from_sample(Candidates::HotVolatile),
            Step::DeleteAny if self.may_delete_any_key() => {
                self.delete_from_sample(Candidates::All)
            }
            Step::DeleteAny => self.delete_from_sample(Candidates::Volatile),
            Step::Wait => return Freeing::AwaitsDisk,
            Step::Refuse => return Freeing::Impossible,
        }
        Freeing::Possible
    }

    /// Takes a short step towards demoting a value, and waits for the disk if that is behind. No key is deleted. Returns false if no
    /// value can go cold.
    pub fn demote_or_wait(&mut self) -> bool {
        let freeing = self.free_with_tier(false);
        if freeing == Freeing::AwaitsDisk {
            self.wait_for_tier();
        }
        freeing != Freeing::Impossible
    }

    /// Demotes every value that is not too large, however small, and waits for the disk. It is for tests.
    pub fn demote_all(&mut self) {
        for db in self.occupied().map(|(db, _)| db).collect::<Vec<_>>() {
            let hot = self.database(db).entries().filter(|entry| !entry.is_cold());
            let names: Vec<Box<[u8]>> = hot.map(|entry| entry.key().into()).collect();
            for name in names {
                let Some(space) = self.space_to_append() else {
                    break;
                };
                let hash = self.hash(&name);
                demote(
                    &mut self.databases[db].lookup(&name, hash),
                    &mut self.writes,
                    space,
                );
            }
        }
        if let Some(tiering) = &mut self.writes.tiering {
            tiering.tier.segments.seal();
            while tiering.tier.segments.is_writing() {
                tiering.tier.poll(self.writes.now, true);
            }
        }
    }

    /// Whether the tier has room for a value, and its writes succeed.
    pub fn can_tier_take_values(&self) -> bool {
        self.space_to_append().is_some()
    }

    /// The state of the files, unless no record can be added.
    fn space_to_append(&self) -> Option<Space> {
        let tiering = self.writes.tiering.as_ref()?;
        let space = tiering.space(&self.databases);
        (tiering.can_append() && !space.is_full()).then_some(space)
    }

    fn next_step(&self, may_delete: bool) -> Step {
        let Some(tiering) = self.writes.tiering.as_deref() else {
            return Step::Refuse;
        };
        let count = |len: fn(&Database) -> usize| {
            self.occupied()
                .map(|(_, database)| len(database))
                .sum::<usize>()
        };
        let space = tiering.space(&self.databases);
        let demotable = count(Database::evictable_len);
        let is_stuck = !space.is_full() && space.is_at_max() && tiering.reclaim.is_stuck(space);
        let is_writable = tiering.can_append() && !is_stuck;
        // So many random draws would have met a value that is not too large.
        let has_victim = demotable > 0
            && (tiering.oversized_victims < 16 * demotable
                || tiering.admitted_at_oversized != self.writes.marks.admitted);
        if is_writable && !space.is_full() && has_victim {
            let must_wait = tiering.tier.segments.unwritten_blocks() >= MOST_UNWRITTEN
                || space.is_at_max()
                || space.is_reclaiming_behind() && tiering.reclaim.holds_up_demotion(space);
            return if must_wait { Step::Wait } else { Step::Demote };
        }
        let (all, hot) = match tiering.deletable {
            Scope::All if may_delete => (count(Database::len), demotable),
            Scope::Volatile if may_delete => (
                count(Database::volatile_len),
                count(Database::evictable_volatile_len),
            ),
            _ => (0, 0),
        };
        if hot > 0 && !is_writable {
            Step::DeleteHot
        } else if all > 0 {
            Step::DeleteAny
        } else {
            Step::Refuse
        }
    }

    fn demote_victim(&mut self) {
        let Some(space) = self.space_to_append() else {
            return;
        };
        let tiering = self.writes.tiering.as_ref();
        let draws_at_random =
            tiering.is_some_and(|tiering| tiering.oversized_victims >= MOST_OVERSIZED_VICTIMS);
        self.with_victim(draws_at_random, |victim, writes, _| {
            if !demote(victim, writes, space)
                && !draws_at_random
                && let Some(mut entry) = victim.get_mut()
            {
                writes.marks.readmit(&mut entry);
            }
        });
    }

    fn may_delete_any_key(&self) -> bool {
        let tiering = self.writes.tiering.as_ref();
        tiering.is_some_and(|tiering| tiering.deletable == Scope::All)
    }
}

impl Tiering {
    pub(super) fn can_append(&self) -> bool {
        self.tier.segments.failure().is_none() && self.tier.segments.has_free_slot()
    }

    /// Appends a value to the tier, unless it is too large.
    fn append(&mut self, value: Stored<'_>, owner: Owner, space: Space) -> Option<Cold> {
        let size = match value {
            Stored::Str(string) => string.len(),
            Stored::Other(object) => object.memory(),
        };
        if size > self.tier.settings.max_value_size {
            return None;
        }
        let cold = Cold::of(value)?;
        serialize(value, &self.encodings, &mut self.serialized);
        let len = record::len_for(self.serialized.len());
        let fits = len <= LARGEST_RECORD.min(space.max / 32);
        let extent = fits.then(|| {
            self.tier
                .segments
                .append(owner, &self.serialized, space.sizes())
        });
        if self.serialized.capacity() > MOST_KEPT {
            self.serialized = Vec::new();
        }
        let extent = extent?;
        self.tier.counters.demotions += 1;
        self.tier.counters.demoted_bytes += len as u64;
        self.reclaim.note_demotion(len);
        Some(cold.at(extent))
    }
}

/// Moves a key's value to the tier. Returns false if it is too large.
fn demote(lookup: &mut Lookup<'_>, writes: &mut WriteContext, space: Space) -> bool {
    let (Some(tiering), Some(entry)) = (&mut writes.tiering, lookup.get_mut()) else {
        return false;
    };
    let id = entry.id();
    let owner = Owner {
        hash: id.hash,
        database: id.database,
    };
    let value = entry.database().value_of(entry.get(), &mut writes.decoded);
    let Some(cold) = tiering.append(value, owner, space) else {
        // A key that has been admitted since may be small enough.
        if std::mem::replace(&mut tiering.admitted_at_oversized, writes.marks.admitted)
            != writes.marks.admitted
        {
            tiering.oversized_victims = tiering.oversized_victims.min(MOST_OVERSIZED_VICTIMS);
        }
        tiering.oversized_victims += 1;
        return false;
    };
    tiering.oversized_victims = 0;
    let expires_at = entry.get().expires_at();
    writes.marks.removing(&entry, Removal::Evicted);
    let old = lookup.overwrite(Content::Cold(cold), expires_at);
    writes
        .lazy_free
        .dispose(old, writes.lazy_free.when.eviction);
    true
}
