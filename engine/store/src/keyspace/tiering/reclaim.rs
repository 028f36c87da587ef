//! Reclaims dead space.
//!
//! A segment without live records is removed. When the files have grown too far beyond the live records, the segment with the
//! least share of them is emptied: it is read a block at a time, and each record that an entry still refers to is appended anew.

use super::Tiering;
use crate::base::clock::UnixMillis;
use crate::base::error::ColdError;
use crate::keyspace::Keyspace;
use crate::table::databases::Databases;
use crate::table::entry::Content;
use crate::tier::record::Unchecked;
use crate::tier::{ColdRead, Extent, Space, Waiter};

/// The bytes of records that one step looks at, and what each counts as at least.
const STEP: usize = 64 << 10;
const RECORD_COST: usize = 256;

/// More blocks may be unwritten than for demotion, so that reclaiming goes first.
const MOST_UNWRITTEN: usize = 6;

/// How often dead segments are looked for, while no space is needed.
const PERIOD_MILLIS: u64 = 100;

/// How long a segment that could not be emptied is left alone.
const RETRY_MILLIS: u64 = 10_000;

#[derive(Default)]
pub(super) struct Reclaim {
    pass: Option<Pass>,
    /// When the segments were last looked at.
    looked_at: UnixMillis,
    /// The state of the files if space was needed then, and no segment could be emptied.
    stuck_at: Option<Space>,
    /// The bytes that may be demoted while reclaiming is behind. They are half of those that it has found dead.
    credit: usize,
}

/// How far a segment has been emptied.
struct Pass {
    segment: u16,
    /// Only then is it known that the live records fit into memory.
    began_on_full_disk: bool,
    /// The index of the block, its read, and the offset in it of the next record.
    block: usize,
    read: Option<ColdRead>,
    offset: usize,
}

/// What a step has come to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Made,
    AwaitsDisk,
    /// The pass has seen all of its segment.
    Done,
}

impl Reclaim {
    pub(super) fn is_running(&self) -> bool {
        self.pass.is_some()
    }

    /// A tier that has been full of live records is looked at again once it no longer is.
    pub(super) fn is_stuck(&self, space: Space) -> bool {
        self.stuck_at
            .is_some_and(|then| space.is_full() || !then.is_full())
    }

    pub(super) fn holds_up_demotion(&self, space: Space) -> bool {
        self.credit == 0 && !self.is_stuck(space)
    }

    pub(super) fn note_demotion(&mut self, bytes: usize) {
        self.credit = self.credit.saturating_sub(bytes);
    }
}

fn live_bytes_in(databases: &Databases, segment: u16) -> usize {
    databases
        .occupied()
        .map(|(_, database)| database.cold_bytes_in(segment))
        .sum()
}

impl Keyspace {
    /// Takes in the writes that have ended. With `may_wait`, it waits for one if any is in flight.
    pub fn poll_tier(&mut self, may_wait: bool) {
        if let Some(tiering) = &mut self.writes.tiering {
            tiering.tier.poll(self.writes.now, may_wait);
        }
    }

    /// Takes a step towards reclaiming dead space. Says whether another can follow at once.
    pub fn reclaim_tier(&mut self) -> bool {
        // The undo log refers to records that no entry does.
        let may_run = self.has_cold_values() && !self.has_undo_log();
        let Some(tiering) = self.writes.tiering.as_deref_mut().filter(|_| may_run) else {
            return false;
        };
        tiering.reclaim_step(&mut self.databases, self.writes.now)
    }

    /// Does what demotion [waits](super::Freeing::AwaitsDisk) for, or waits for some of it.
    pub fn wait_for_tier(&mut self) {
        self.poll_tier(false);
        if !self.reclaim_tier() {
            let tiering = self.writes.tiering.as_ref();
            let read = tiering.and_then(|tiering| tiering.reclaim.pass.as_ref()?.read.as_ref());
            if let Some(read) = read {
                read.wait();
            }
            self.poll_tier(true);
        }
    }
}

impl Tiering {
    fn reclaim_step(&mut self, databases: &mut Databases, now: UnixMillis) -> bool {
        let space = self.space(databases);
        let is_time = self.reclaim.looked_at.0.abs_diff(now.0) >= PERIOD_MILLIS;
        let needs_pass = self.needs_pass(space) && !self.reclaim.is_stuck(space);
        if is_time || needs_pass {
            self.reclaim.looked_at = now;
            self.look_at_segments(databases, now);
            return self.reclaim.is_running();
        }
        let Some(mut pass) = self.reclaim.pass.take() else {
            return false;
        };
        if self.tier.segments.is_disk_full() && !pass.began_on_full_disk {
            return false;
        }
        let progress = self
            .continue_pass(&mut pass, databases, space)
            .unwrap_or_else(|error| {
                self.tier.count_failure(&error);
                Progress::Done
            });
        if live_bytes_in(databases, pass.segment) == 0 {
            self.tier.remove_segment(pass.segment);
        } else if progress != Progress::Done {
            self.reclaim.pass = Some(pass);
        } else if let Some(segment) = self.tier.segments.get_mut(pass.segment) {
            segment.failed_at = Some(now);
        }
        progress != Progress::AwaitsDisk
    }

    fn needs_pass(&self, space: Space) -> bool {
        (space.needs_reclaiming() || self.tier.segments.is_disk_full())
            && self.reclaim.pass.is_none()
    }

    /// On a full disk, the records that are moved stay in memory until their old segment has been removed.
    fn has_room_to_move(&self, live: usize, space: Space) -> bool {
        let segments = &self.tier.segments;
        !segments.is_disk_full() || segments.buffer_bytes() + live <= space.most_unwritten()
    }

    /// Removes the dead segments, and starts a pass if one is needed.
    fn look_at_segments(&mut self, databases: &Databases, now: UnixMillis) {
        let space = self.space(databases);
        let mut dead = Vec::new();
        let mut emptiest: Option<(f64, u16)> = None;
        for (slot, segment) in self.tier.segments.iter() {
            let live = live_bytes_in(databases, slot);
            let share = live as f64 / segment.len as f64;
            let has_failed = segment
                .failed_at
                .is_some_and(|time| time.0.abs_diff(now.0) < RETRY_MILLIS);
            if live == 0 {
                dead.push(slot);
            } else if !has_failed
                && self.has_room_to_move(live, space)
                && share < emptiest.map_or(Space::FULLEST_EMPTIED, |(least, _)| least)
            {
                emptiest = Some((share, slot));
            }
        }
        for slot in dead {
            self.reclaim.pass.take_if(|pass| pass.segment == slot);
            self.tier.remove_segment(slot);
        }
        let space = self.space(databases);
        let needs_pass = self.needs_pass(space);
        self.reclaim.stuck_at = (needs_pass && emptiest.is_none()).then_some(space);
        if let Some((_, segment)) = emptiest.filter(|_| needs_pass) {
            self.tier.segments.close(segment);
            self.reclaim.pass = Some(Pass {
                segment,
                began_on_full_disk: self.tier.segments.is_disk_full(),
                block: 0,
                read: None,
                offset: 0,
            });
        }
    }

    fn can_move_records(&self) -> bool {
        let segments = &self.tier.segments;
        if segments.is_disk_full() {
            return segments.has_free_slot();
        }
        self.can_append() && segments.unwritten_blocks() < MOST_UNWRITTEN
    }

    fn continue_pass(
        &mut self,
        pass: &mut Pass,
        databases: &mut Databases,
        space: Space,
    ) -> Result<Progress, ColdError> {
        let segment = self.tier.segments.get_mut(pass.segment);
        let Some(&block) = segment.and_then(|segment| segment.blocks.get(pass.block)) else {
            return Ok(Progress::Done);
        };
        let read = pass.read.get_or_insert_with(|| {
            let read = self.tier.read_unshared(block, Waiter::Engine);
            self.tier.submit();
            read
        });
        if !read.is_done() {
            return Ok(Progress::AwaitsDisk);
        }
        let bytes = read.bytes()?;
        let mut work = 0;
        // After a damaged header the next record cannot be found. Those that follow stay where they are.
        while let Some(record) = Unchecked::first_in(&bytes[pass.offset..]) {
            if !self.can_move_records() {
                return Ok(Progress::AwaitsDisk);
            }
            if work >= STEP {
                return Ok(Progress::Made);
            }
            let extent = Extent {
                offset: block.offset + pass.offset as u32,
                len: record.len() as u32,
                ..block
            };
            if !self.move_record(&record, extent, databases, space) {
                self.reclaim.credit =
                    (self.reclaim.credit + record.len() / 2).min(space.sizes().block);
            }
            pass.offset += record.len();
            work += record.len().max(RECORD_COST);
        }
        (pass.block, pass.read, pass.offset) = (pass.block + 1, None, 0);
        Ok(Progress::Made)
    }

    /// Appends a record anew if it is live and sound, and says whether it is live.
    fn move_record(
        &mut self,
        record: &Unchecked<'_>,
        extent: Extent,
        databases: &mut Databases,
        space: Space,
    ) -> bool {
        let segment = self.tier.segments.get_mut(extent.segment);
        let renamed = segment.and_then(|segment| segment.renamed.get(&extent.offset).copied());
        let owner = renamed.unwrap_or(record.owner);
        let Some(db) = databases.with_id(owner.database) else {
            return false;
        };
        let mut lookup = databases[db].lookup_cold(owner.hash, extent);
        let Some((cold, expires_at)) = lookup
            .get()
            .and_then(|entry| Some((entry.cold()?, entry.expires_at())))
        else {
            return false;
        };
        if let Some(value) = record.check(extent) {
            let moved = self.tier.segments.append(owner, value, space.sizes());
            lookup.overwrite(Content::Cold(cold.at(moved)), expires_at);
        }
        true
    }
}
