//! Keeps a load under `maxmemory`, as far as that can be done without deleting a key.

use mortise_store::Slice;

use super::load::{Halt, Loader, repeated};
use crate::node::Core;

/// The values that go cold between two reports of progress.
const DEMOTIONS_PER_STEP: usize = 1024;

impl Loader<'_> {
    fn is_over_limit(&self) -> bool {
        let room = self.core.room_for_keys(self.keys);
        room.is_some_and(|room| self.keys.memory() > room)
    }

    /// Compresses what has been loaded, if that is over `maxmemory` and enough of it is new. With tiering, values then go cold.
    pub(super) fn keep_under_limit(&mut self, offset: usize) -> Result<(), Halt> {
        let Some(room) = self.core.room_for_keys(self.keys) else {
            return Ok(());
        };
        let memory = self.keys.memory();
        let may_compress = memory > room && self.keys.may_compress_for_room();
        // The staged keys and the building of their table take memory that is not counted, so a tier does not wait for the limit.
        if may_compress || self.keys.is_tiering() && memory > room / 2 {
            self.keys
                .admit_staged()
                .map_err(|key| repeated(&key, offset))?;
        }
        if may_compress {
            self.compress_to_limit(offset)?;
        }
        if self.keys.is_tiering() {
            self.demote_to_limit(offset)?;
        }
        Ok(())
    }

    pub(super) fn compress_to_limit(&mut self, offset: usize) -> Result<(), Halt> {
        let mut has_started = false;
        while self.is_over_limit() && self.keys.compress_exhaustively(&mut has_started) {
            self.report_progress(offset)?;
        }
        Ok(())
    }

    fn demote_to_limit(&mut self, offset: usize) -> Result<(), Halt> {
        let mut steps = 0;
        while self.is_over_limit() && self.keys.demote_or_wait() {
            steps += 1;
            if steps % DEMOTIONS_PER_STEP == 0 {
                self.report_progress(offset)?;
            }
        }
        // No tick runs during a load, so the memory that the values have left is given back here.
        self.demotions_since_defrag += steps;
        if self.demotions_since_defrag >= DEMOTIONS_PER_STEP / 8 {
            self.demotions_since_defrag = 0;
            self.keys.tidy_evictor();
            self.defragment(offset)?;
        }
        Ok(())
    }

    fn defragment(&mut self, offset: usize) -> Result<(), Halt> {
        loop {
            let Core {
                defrag,
                config,
                clock,
                ..
            } = &mut *self.core;
            if !defrag.work(
                self.keys,
                &config.memory,
                &**clock,
                Slice::begin(&**clock),
                false,
            ) {
                return Ok(());
            }
            self.report_progress(offset)?;
        }
    }
}
