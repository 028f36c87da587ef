//! Gives the running command its cold values.

use mortise_store::{ColdRead, DbIndex, Keyspace, Promotion};
use smallvec::SmallVec;

use super::ROOM_SHARE;
use super::reads::{ReadCheck, Reads, database_after};
use crate::node::{Context, Core};
use crate::protocol::command::{Command, Flags, OwnedCommand};
use crate::protocol::{Error, Outcome, SessionId, Source};

/// While no value can go cold, those that come back may pass `maxmemory` by one part in so many.
const MOST_EXCESS_SHARE: usize = 8;

/// Whether a command brings a value into memory, however little room there is.
fn must_promote(keys: &Keyspace, db: DbIndex, command: &Command, words: &[&[u8]]) -> bool {
    let mut values = command.values_in(words);
    values.any(|(key, may_change)| keys.must_promote(db, key, may_change))
}

impl Core {
    /// When a value that is only read comes back into memory.
    fn promotion_for_reads(&self, keys: &Keyspace, id: SessionId) -> Promotion {
        let limit = self.config.memory.limit;
        let used = self.counted_memory(keys);
        if self.sessions[id].is_no_touch || limit > 0 && used > limit + limit / ROOM_SHARE {
            Promotion::Never
        } else if limit > 0 && used > limit - limit / ROOM_SHARE {
            Promotion::IfReadAgain
        } else {
            Promotion::Always
        }
    }
}

impl Context<'_> {
    /// Whether a command must run [with the tier](Self::with_cold_values). One of a transaction or a script may send the first value there.
    #[inline(always)]
    pub(in crate::node) fn uses_tier(&self) -> bool {
        self.keys.is_tiering() && (self.keys.has_cold_values() || self.source != Source::Client)
    }

    /// Whether a command that is no write brings a value into memory.
    #[inline(never)]
    pub(in crate::node) fn read_promotes(&self, command: &Command, words: &[&[u8]]) -> bool {
        let db = self.keys.selected();
        must_promote(self.keys, db, command, words)
            || command
                .keys_in(words)
                .any(|key| self.keys.has_cold_expired_fields(db, key))
    }

    /// Runs a command's `handler` with the cold values that it needs. If one cannot be read, the command fails.
    #[inline(never)]
    pub(in crate::node) fn with_cold_values(
        &mut self,
        command: &Command,
        words: &[&[u8]],
        handler: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let changes = self.keys.changes();
        let memory_before = self.core.counted_memory(self.keys);
        let outcome = self
            .read_values(command, words)
            .and_then(|_kept| handler(self));
        let ended = self.keys.end_command();
        if self.source != Source::Client && !self.is_loading() {
            self.core.demote_within_group(self.keys, memory_before);
        }
        match ended {
            // An error means that nothing has changed.
            Err(error) if outcome.is_err() || self.keys.changes() == changes => Err(error.into()),
            _ => outcome,
        }
    }

    /// Reads the cold values of a transaction, so that it does not begin if one cannot be read. The caller keeps the reads.
    pub(in crate::node) fn read_for_transaction(
        &mut self,
        queue: &[OwnedCommand],
    ) -> Result<Vec<ColdRead>, Error> {
        if !self.keys.has_cold_values() {
            return Ok(Vec::new());
        }
        let mut check = ReadCheck::new(&self.core.config);
        let mut db = self.keys.selected();
        for queued in queue {
            let words = queued.words();
            self.check_room_to_promote(db, queued.command, &words)?;
            check.add(self.keys, db, queued.command, &words)?;
            db = database_after(self.keys, db, queued.command, &words);
        }
        check.finish(self.keys)
    }

    /// Prepares a command's values. Those of a script are only checked, and the caller keeps their reads.
    fn read_values(&mut self, command: &Command, words: &[&[u8]]) -> Result<Vec<ColdRead>, Error> {
        if !self.keys.has_cold_values() {
            return Ok(Vec::new());
        }
        let db = self.keys.selected();
        self.check_room_to_promote(db, command, words)?;
        if command.flags.contains(Flags::SCRIPT) {
            let mut check = ReadCheck::new(&self.core.config);
            check.add(self.keys, db, command, words)?;
            return check.finish(self.keys);
        }
        self.prepare_values(command, words)?;
        Ok(Vec::new())
    }

    /// Without this, commands that need no new memory could bring back all values while the disk takes none.
    fn check_room_to_promote(&self, db: DbIndex, command: &Command, words: &[&[u8]]) -> Outcome {
        let limit = self.core.config.memory.limit;
        if self.core.limit.is_exceeded()
            && self.source == Source::Client
            && self.core.excess(self.keys) > limit / MOST_EXCESS_SHARE
            && !self.keys.can_tier_take_values()
            && must_promote(self.keys, db, command, words)
        {
            return Err(Error::OUT_OF_MEMORY);
        }
        Ok(())
    }

    fn prepare_values(&mut self, command: &Command, words: &[&[u8]]) -> Outcome {
        let db = self.keys.selected();
        let values: SmallVec<[_; 4]> = command.values_in(words).collect();
        let mut overlapping = Reads::new(&self.core.config);
        let mut started = 0;
        for (index, &(key, may_change)) in values.iter().enumerate() {
            if index == started && values.len() > 1 {
                overlapping.clear();
                while started < values.len() && !overlapping.is_full() {
                    overlapping.add(self.keys.read_ahead_blocking(db, values[started].0));
                    started += 1;
                }
                self.keys.submit_reads();
            }
            let promotion = if may_change {
                Promotion::Always
            } else {
                self.core.promotion_for_reads(self.keys, self.id)
            };
            self.keys.prepare_value(key, promotion)?;
        }
        Ok(())
    }
}
