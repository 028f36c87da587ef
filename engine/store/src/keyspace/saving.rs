//! Snapshots without fork.
//!
//! When a snapshot starts, each database flips its epoch bit, which marks all its entries as unsaved. The snapshot copies
//! some entries on each tick. A write to an entry that is not yet saved copies it first. The unsaved state belongs to the
//! table and not to its number, so `SWAPDB` costs nothing, and a flush hands the table to the writer's thread.
//!
//! A small value is copied on the spot. A large one is [wrapped](crate::value::snapshot::capture) or else shared with the
//! writer's thread. A cold one is read there.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mortise_encodings::Encodings;
use mortise_persistence::records::{Head, Kind, Recorder};

use super::marks::{Marks, Reader};
use super::tiering::{ColdBatch, Tiering};
use super::{Keyspace, WriteContext};
use crate::eviction::Usage;
use crate::table::database::{Database, EntryMut};
use crate::table::entry::{Cold, Entry};
use crate::value::compressed::Decoded;
use crate::value::object::Stored;
use crate::value::snapshot;
use crate::value::snapshot::{Label, Outlet, Piece};

/// A value with more memory than this is too slow to copy between two commands.
const LARGE: usize = 32 << 10;
/// The work in one slice, and in reaching an entry, as so many bytes copied.
const SLICE: usize = 32 << 10;
const ENTRY_COST: usize = 64;

/// The running snapshot.
pub(super) struct Saving {
    recorder: Recorder<'static>,
    outlet: Outlet,
    encodings: Encodings,
    decoded: Decoded,
    /// The cold values that have not been handed to the writer.
    cold: Option<ColdBatch>,
    /// No database before this one has unsaved entries, unless a value has been moved there or they were swapped.
    db: usize,
}

fn label<'a>(database: &Database, entry: Entry<'a>, usage: Option<Usage>) -> Label<&'a [u8]> {
    Label {
        db: database.unsaved.db,
        key: entry.key(),
        expires_at: entry.expires_at(),
        usage,
    }
}

/// What a snapshot needs beside an entry.
#[derive(Clone, Copy)]
struct Sources<'a> {
    marks: &'a Marks,
    tiering: Option<&'a Tiering>,
}

impl WriteContext {
    /// Comes before an entry changes.
    #[inline]
    pub(super) fn save_before_change(&mut self, entry: &mut EntryMut<'_>) {
        if let Some(saving) = &mut self.saving {
            let sources = Sources {
                marks: &self.marks,
                tiering: self.tiering.as_deref(),
            };
            saving.before_change(entry, sources);
        }
    }
}

impl Saving {
    #[inline(never)]
    fn before_change(&mut self, entry: &mut EntryMut<'_>, sources: Sources<'_>) {
        if entry.mark_saved()
            && self
                .copy_small(entry.database(), entry.get(), sources)
                .is_none()
        {
            self.take_large(entry, sources.marks);
        }
    }

    /// Returns the work that it took, unless the value is large.
    #[inline]
    fn copy_small(
        &mut self,
        database: &Database,
        entry: Entry<'_>,
        Sources { marks, tiering }: Sources<'_>,
    ) -> Option<usize> {
        if self.outlet.traffic.is_cancelled() {
            return Some(ENTRY_COST);
        }
        if let Some(cold) = entry.cold() {
            let label = label(database, entry, marks.saved_usage(database, entry));
            self.pin_cold(&label, cold, tiering);
            return Some(2 * ENTRY_COST + entry.key().len());
        }
        let value = database.value_of(entry, &mut self.decoded);
        let bytes = match value {
            Stored::Other(object) => object.memory(),
            Stored::Str(_) if entry.plain().is_some() && entry.object().is_none() => 0,
            Stored::Str(string) => string.len(),
        };
        if bytes > LARGE {
            return None;
        }
        let label = label(database, entry, marks.saved_usage(database, entry));
        snapshot::record(&label, value, &mut self.recorder);
        let is_string = value.string().is_ok();
        Some(ENTRY_COST + entry.key().len() + if is_string { bytes } else { 2 * bytes })
    }

    #[inline(never)]
    fn pin_cold(&mut self, label: &Label<&[u8]>, cold: Cold, tiering: Option<&Tiering>) {
        let Some(tiering) = tiering else {
            return self.outlet.traffic.fail("the tier has been closed".into());
        };
        let batch = self
            .cold
            .get_or_insert_with(|| ColdBatch::new(&tiering.tier));
        batch.push(label.to_owned(), tiering.tier.pin(cold.extent()));
        if batch.is_full() {
            self.hand_over_cold();
        }
    }

    fn hand_over_cold(&mut self) {
        if let Some(mut batch) = self.cold.take() {
            let traffic = Arc::clone(&self.outlet.traffic);
            self.outlet.hand_over(batch.bytes(), move |recorder| {
                batch.record(recorder, &traffic)
            });
        }
    }

    fn take_large(&mut self, entry: &mut EntryMut<'_>, marks: &Marks) {
        let usage = marks.saved_usage(entry.database(), entry.get());
        let owned = label(entry.database(), entry.get(), usage).to_owned();
        let label = Label {
            db: owned.db,
            key: &*owned.key,
            expires_at: owned.expires_at,
            usage: owned.usage,
        };
        let shared = entry.edit(|object| {
            (!snapshot::capture(object, &label, &self.outlet, &self.encodings))
                .then(|| object.copy_for_saving())
        });
        match shared.flatten() {
            Some(value) => self.outlet.hand_over(value.memory(), move |recorder| {
                snapshot::record(&owned, value.view(), recorder)
            }),
            None => entry.unsaved().wrapped.push(owned.key),
        }
    }

    /// Takes a database that is being flushed, or gives it back if all of it is saved.
    pub(super) fn inherit(
        &mut self,
        mut database: Database,
        marks: &Reader,
        tiering: Option<&mut Tiering>,
    ) -> Option<Database> {
        if database.unsaved.entries == 0 {
            return Some(database);
        }
        let marks = marks.clone();
        let traffic = Arc::clone(&self.outlet.traffic);
        let mut tier = tiering.map(|Tiering { tier, .. }| (tier.pin_all(), ColdBatch::new(tier)));
        self.outlet.hand_over(database.memory(), move |recorder| {
            let mut decoded = Decoded::default();
            for group in 0..database.groups() {
                database.save_group(group, |database, entry| {
                    let usage = marks.saved_usage(database, entry);
                    let label = label(database, entry, usage);
                    if let Some((cold, (files, batch))) = entry.cold().zip(tier.as_mut()) {
                        batch.push(label.to_owned(), files.pin(cold.extent()));
                        if batch.is_full() {
                            batch.record(recorder, &traffic);
                        }
                    } else {
                        snapshot::record(&label, database.value_of(entry, &mut decoded), recorder);
                    }
                    true
                });
            }
            if let Some((_, batch)) = &mut tier {
                batch.record(recorder, &traffic);
            }
        });
        None
    }

    fn walk(&mut self, database: &mut Database, budget: &mut usize, sources: Sources<'_>) {
        if let Some(name) = database.unsaved.wrapped.pop() {
            let is_left = database.get_mut(&name).and_then(|mut entry| {
                entry.edit(|object| {
                    snapshot::advance(object, budget);
                    snapshot::is_captured(object)
                })
            });
            if is_left == Some(true) {
                database.unsaved.wrapped.push(name);
            }
            *budget = budget.saturating_sub(ENTRY_COST);
            return;
        }
        let (group, mut large) = (database.unsaved.group % database.groups(), None);
        *budget = budget.saturating_sub(16 * ENTRY_COST);
        let is_done = database.save_group(group, |database, entry| {
            let work = self.copy_small(database, entry, sources);
            large = work.is_none().then(|| entry.key().to_vec());
            *budget = budget.saturating_sub(work.unwrap_or(LARGE));
            *budget > 0 && work.is_some()
        });
        database.unsaved.group = group + usize::from(is_done);
        if let Some(mut entry) = large.and_then(|name| database.get_mut(&name)) {
            self.take_large(&mut entry, sources.marks);
        }
    }
}

impl Keyspace {
    /// Whether a snapshot is still copying entries.
    #[inline]
    pub fn is_saving(&self) -> bool {
        self.writes.saving.is_some()
    }

    /// How many keys the running snapshot has yet to copy. Those of a flushed database do not count.
    pub fn unsaved_keys(&self) -> usize {
        self.occupied()
            .map(|(_, database)| database.unsaved.entries)
            .sum()
    }

    /// Starts a snapshot of the present state. The previous one must have ended. `first` records what is in no database.
    pub fn start_saving(
        &mut self,
        outlet: Outlet,
        encodings: &Encodings,
        first: impl FnOnce(&mut Recorder<'_>),
    ) {
        let mut recorder = outlet.recorder();
        first(&mut recorder);
        for (db, database) in self
            .indexes()
            .zip(self.databases.uncounted())
            .filter(|(_, database)| !database.is_empty())
        {
            database.mark_all_unsaved(db);
            recorder.begin(Head {
                db: db.number() as u16,
                count: database.len() as u64,
                ..Head::keyless(Kind::SizeHint)
            });
            recorder.row([mortise_encodings::Item::Int(database.volatile_len() as i64)]);
            recorder.end();
        }
        recorder.flush();

        self.writes.saving = Some(Box::new(Saving {
            recorder,
            outlet,
            encodings: encodings.clone(),
            decoded: Decoded::default(),
            cold: None,
            db: 0,
        }));
    }

    /// Has the writer of the snapshot that has just started wait so long for each key, or until it is cancelled.
    pub fn delay_saving(&self, for_each_key: Duration) {
        const NAP: Duration = Duration::from_millis(5);
        let Some(saving) = self
            .writes
            .saving
            .as_ref()
            .filter(|_| !for_each_key.is_zero())
        else {
            return;
        };
        let keys: usize = self.occupied().map(|(_, database)| database.len()).sum();
        let delay = for_each_key.saturating_mul(keys.try_into().unwrap_or(u32::MAX));
        let traffic = Arc::clone(&saving.outlet.traffic);
        saving.outlet.hand_over(0, move |_| {
            let started = Instant::now();
            while let Some(left) = delay
                .checked_sub(started.elapsed())
                .filter(|_| !traffic.is_cancelled())
            {
                std::thread::sleep(left.min(NAP));
            }
        });
    }

    /// Does a slice of the walk, if one is running. That of a cancelled snapshot only flips the bits.
    pub fn continue_saving(&mut self) {
        let (Some(saving), mut budget) = (&mut self.writes.saving, SLICE) else {
            return;
        };
        while budget > 0 {
            let find_unsaved = |first| {
                self.databases
                    .find_from(first, |database| !database.unsaved.is_saved())
            };
            let Some(db) = find_unsaved(saving.db).or_else(|| find_unsaved(0)) else {
                saving.hand_over_cold();
                saving.recorder.flush();
                saving.outlet.send(Piece::End);
                self.writes.saving = None;
                return;
            };
            saving.db = db.number();
            let sources = Sources {
                marks: &self.writes.marks,
                tiering: self.writes.tiering.as_deref(),
            };
            saving.walk(&mut self.databases[db], &mut budget, sources);
        }
    }
}
