//! Commands whose values may be cold.
//!
//! A client's next requests are looked at before they run. If any needs a cold value, all those reads start, and the session gets
//! no turn until they have ended. So the disk holds up only that client. Whatever a command then still lacks is read on the spot.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use mortise_store::{ColdRead, DbIndex, Freeing, Keyspace, Promotion, TierOptions};
use smallvec::SmallVec;

use crate::node::{Context, Core};
use crate::protocol::command::{Command, Flags, OwnedCommand, Table};
use crate::protocol::{Error, OpenError, Outcome, SessionId, Source};
use crate::session::ColdReads;
use crate::session::acl::AuthState;

/// The most requests whose reads overlap. No more are looked at once their records have so many bytes.
const WINDOW: usize = 128;
const WINDOW_BYTES: usize = 256 << 10;

/// While the tier's buffers have more than one part in so many of `maxmemory`, and at least so many bytes, each client reads for one
/// request at a time.
const BUFFER_SHARE: usize = 8;
const LEAST_CROWDED: usize = 512 << 10;

/// A read promotes at once while one part in so many of `maxmemory` is free, and never while memory is as far over it.
const ROOM_SHARE: usize = 32;

/// How soon the disk is polled if nothing wakes the engine's owner.
const POLL_PERIOD: Duration = Duration::from_micros(100);

/// Starts the reads that a command needs, for a thread that will wait for them.
pub(crate) fn start_reads(
    keys: &mut Keyspace,
    db: DbIndex,
    command: &Command,
    words: &[&[u8]],
    reads: &mut Vec<ColdRead>,
) {
    let values = command.values_in(words);
    reads.extend(values.filter_map(|(key, _)| keys.read_ahead_blocking(db, key)));
}

impl Core {
    pub(crate) fn open_tier(&mut self, keys: &mut Keyspace) -> Result<(), OpenError> {
        let settings = &self.config.memory;
        if !settings.is_tiering {
            return Ok(());
        }
        let parent = match (&*settings.tier_dir, &self.config.files.dir) {
            ("", Some(dir)) => dir.clone(),
            ("", None) => std::env::temp_dir(),
            (dir, _) => dir.into(),
        };
        let unusable = |cause: io::Error| OpenError::Folder(parent.clone(), cause);
        let disk = Arc::clone(&self.durability.disk);
        let options = TierOptions {
            // The program may change its working directory later.
            parent: if disk.may_block() {
                std::path::absolute(&parent).map_err(unusable)?
            } else {
                parent.clone()
            },
            disk,
            waker: self.durability.waker.clone(),
            cpus: self.config.files.affinity.background(),
        };
        keys.open_tier(options, Arc::new(self.config.types.clone()))
            .map_err(unusable)?;
        if let Some(report) = keys.tier_report() {
            tracing::info!(
                "cold values go to {:?}, up to {} bytes",
                report.folder,
                report.max_bytes
            );
        }
        if settings.limit == 0 {
            tracing::warn!("no value goes cold until maxmemory is set");
        }
        Ok(())
    }

    /// Whether no memory can be freed until the disk has caught up.
    pub(crate) fn freeing_awaits_disk(&self, keys: &Keyspace) -> bool {
        keys.tier_freeing(self.may_evict(keys)) == Freeing::AwaitsDisk
    }

    /// Takes in what the disk has done, and lets the sessions go on that have waited for it.
    pub(crate) fn resume_after_tier(&mut self, keys: &mut Keyspace) {
        keys.poll_tier(false);
        if self.awaiting_tier.is_empty() {
            return;
        }
        let is_disk_behind = self.freeing_awaits_disk(keys) && self.excess(keys) > 0;
        let sessions = &mut self.sessions;
        self.awaiting_tier.retain(|&id| {
            let Some(cold) = sessions
                .get_mut(id)
                .and_then(|session| session.cold_reads.as_mut())
            else {
                return false;
            };
            if cold.needs_room && is_disk_behind || !cold.poll() {
                return true;
            }
            (cold.is_waiting, cold.needs_room) = (false, false);
            sessions.flag(id);
            false
        });
    }

    /// How soon the tier needs a tick.
    pub(crate) fn until_tier(&self, keys: &Keyspace) -> Duration {
        let is_woken = self.durability.waker.is_some() && self.durability.disk.may_block();
        if !is_woken && (keys.is_tier_active() || !self.awaiting_tier.is_empty()) {
            POLL_PERIOD
        } else {
            Duration::MAX
        }
    }

    /// Makes up for what one command of a script or a transaction has added, so that one which changes many cold values stays near
    /// the limit. Unlike an eviction, a demotion changes nothing that the next command could see.
    fn demote_within_group(&mut self, keys: &mut Keyspace, memory_before: usize) {
        let limit = self.config.memory.limit;
        // No space is reclaimed under the debugger, so a wait could last for ever.
        if limit == 0 || keys.has_undo_log() {
            return;
        }
        let ceiling = memory_before.max(limit + limit / ROOM_SHARE);
        while self.counted_memory(keys) > ceiling && keys.demote_or_wait() {}
    }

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
    /// Runs a command's `handler` with the cold values that it needs. If one cannot be read, the command fails.
    #[inline(never)]
    pub(super) fn with_cold_values(
        &mut self,
        command: &Command,
        words: &[&[u8]],
        handler: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let changes = self.keys.changes();
        let memory_before = self.core.counted_memory(self.keys);
        let outcome = if command.flags.contains(Flags::SCRIPT) {
            let mut reads = Vec::new();
            start_reads(self.keys, self.keys.selected(), command, words, &mut reads);
            self.check_reads(&reads).and_then(|()| handler(self))
        } else {
            self.prepare_values(command, words)
                .and_then(|()| handler(self))
        };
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

    /// Reads the cold values of a transaction, so that it does not begin if one cannot be read. The caller keeps them.
    pub(super) fn read_for_transaction(
        &mut self,
        queue: &[OwnedCommand],
    ) -> Result<Vec<ColdRead>, Error> {
        let mut reads = Vec::new();
        if self.keys.has_cold_values() {
            for queued in queue {
                start_reads(
                    self.keys,
                    self.keys.selected(),
                    queued.command,
                    &queued.words(),
                    &mut reads,
                );
            }
            self.check_reads(&reads)?;
        }
        Ok(reads)
    }

    fn check_reads(&mut self, reads: &[ColdRead]) -> Outcome {
        self.keys.submit_reads();
        Ok(reads
            .iter()
            .try_for_each(|read| self.keys.check_read(read))?)
    }

    fn prepare_values(&mut self, command: &Command, words: &[&[u8]]) -> Outcome {
        let values: SmallVec<[_; 4]> = command.values_in(words).collect();
        let mut overlapping = Vec::new();
        if values.len() > 1 {
            let db = self.keys.selected();
            start_reads(self.keys, db, command, words, &mut overlapping);
            self.keys.submit_reads();
        }
        for (key, may_change) in values {
            let promotion = if may_change {
                Promotion::Always
            } else {
                self.core.promotion_for_reads(self.keys, self.id)
            };
            self.keys.prepare_value(key, promotion)?;
        }
        Ok(())
    }

    /// Starts the reads for the session's next requests, each of which comes with what the table has for its first word. Returns
    /// how many of them may now run, which is none if the session must wait.
    #[inline(never)]
    pub(super) fn read_ahead<'w, W: Iterator<Item = &'w [u8]>>(
        &mut self,
        requests: impl Iterator<Item = (Option<&'static Command>, W)>,
    ) -> usize {
        let core = &mut *self.core;
        let session = &mut core.sessions[self.id];
        if let Some(cold) = session
            .cold_reads
            .as_ref()
            .filter(|cold| cold.is_waiting || cold.requests > 0)
        {
            return if cold.is_waiting { 0 } else { cold.requests };
        }
        session.cold_reads = None;
        if core.scripts.busy.is_some()
            || core.durability.loading.is_some()
            || session.is_unauthenticated()
        {
            return 1;
        }
        let is_crowded = self.keys.tier_buffer_bytes()
            > LEAST_CROWDED.max(core.config.memory.limit / BUFFER_SHARE);
        let mut cold = ColdReads::default();
        let mut bytes = 0;
        let mut words = SmallVec::<[&[u8]; 16]>::new();
        for (found, request) in requests.take(if is_crowded { 1 } else { WINDOW }) {
            cold.requests += 1;
            words.clear();
            words.extend(request);
            let Ok(command) = Table::resolve(found, &words) else {
                continue;
            };
            let mut start = |command: &Command, words: &[&[u8]]| {
                // How long a refusal takes must not tell whether a key exists.
                let user = session
                    .user
                    .as_ref()
                    .filter(|_| session.auth != AuthState::Full);
                if user.is_none_or(|user| user.check(command, words).is_ok()) {
                    for (key, _) in command.values_in(words) {
                        if let Some(read) = self.keys.read_ahead(session.db, key) {
                            bytes += read.size();
                            cold.reads.push(read);
                        }
                    }
                }
            };
            match &session.transaction {
                Some(transaction) if command.flags.contains(Flags::EXEC) => {
                    for queued in &transaction.queue {
                        start(queued.command, &queued.words());
                    }
                    break;
                }
                // It is only queued.
                Some(_) => {}
                None => start(command, &words),
            }
            // What follows may be for another database, or run much later.
            let is_barrier = command.flags.intersects(Flags::SESSION | Flags::BLOCKING)
                && !command.flags.intersects(Flags::MULTI | Flags::EXEC);
            if is_barrier || bytes >= WINDOW_BYTES {
                break;
            }
        }
        if cold.reads.is_empty() {
            return cold.requests;
        }
        cold.is_waiting = !cold.poll();
        let runnable = if cold.is_waiting { 0 } else { cold.requests };
        if cold.is_waiting {
            core.awaiting_tier.push(self.id);
        }
        session.cold_reads = Some(Box::new(cold));
        runnable
    }

    /// Takes note that so many of the requests that were read for have run.
    pub(super) fn count_off_read_ahead(&mut self, requests: usize) {
        let cold_reads = &mut self.session().cold_reads;
        if let Some(cold) = cold_reads {
            cold.requests = cold.requests.saturating_sub(requests);
        }
        cold_reads.take_if(|cold| cold.requests == 0 && !cold.is_waiting);
    }

    /// Comes when a write must wait for memory. If that waits for the disk, the session gets no turn until it has caught up.
    #[cold]
    pub(super) fn wait_if_disk_is_behind(&mut self) {
        if self.core.freeing_awaits_disk(self.keys) {
            let cold = self.session().cold_reads.get_or_insert_default();
            cold.needs_room = true;
            if !std::mem::replace(&mut cold.is_waiting, true) {
                self.core.awaiting_tier.push(self.id);
            }
        }
    }
}
