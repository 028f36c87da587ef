//! Starts the reads for a client's next requests, and has only that client wait for them.

use mortise_store::DbIndex;
use smallvec::SmallVec;

use super::reads::{Reads, database_after};
use crate::node::Context;
use crate::protocol::command::{Command, Flags, Table};
use crate::session::ColdReads;
use crate::session::acl::AuthState;

/// The most requests whose reads overlap. No more are looked at once their records have so many bytes.
const WINDOW: usize = 128;
const WINDOW_BYTES: usize = 256 << 10;

/// While the tier's buffers have more than one part in so many of `maxmemory`, and at least so many bytes, each client reads for one
/// request at a time.
const BUFFER_SHARE: usize = 8;
const LEAST_CROWDED: usize = 512 << 10;

impl Context<'_> {
    /// Starts the reads for the session's next requests, each of which comes with what the table has for its first word. Returns
    /// how many of them may now run, which is none if the session must wait.
    #[inline(never)]
    pub(in crate::node) fn read_ahead<'w, W: Iterator<Item = &'w [u8]>>(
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
        let mut reads = Reads::new(&core.config);
        let mut words = SmallVec::<[&[u8]; 16]>::new();
        for (found, request) in requests.take(if is_crowded { 1 } else { WINDOW }) {
            cold.requests += 1;
            words.clear();
            words.extend(request);
            let Ok(command) = Table::resolve(found, &words) else {
                continue;
            };
            let mut start = |db: DbIndex, command: &Command, words: &[&[u8]]| {
                // How long a refusal takes must not tell whether a key exists.
                let user = session
                    .user
                    .as_ref()
                    .filter(|_| session.auth != AuthState::Full);
                if user.is_none_or(|user| user.check(command, words).is_ok()) {
                    for (key, _) in command.values_in(words) {
                        if reads.is_full() {
                            break;
                        }
                        reads.add(self.keys.read_ahead(db, key));
                    }
                }
                database_after(self.keys, db, command, words)
            };
            match &session.transaction {
                Some(transaction) if command.flags.contains(Flags::EXEC) => {
                    if cold.requests > 1 {
                        // The requests before it have yet to join the queue.
                        cold.requests -= 1;
                        break;
                    }
                    let mut db = session.db;
                    for queued in &transaction.queue {
                        db = start(db, queued.command, &queued.words());
                    }
                    break;
                }
                // It is only queued.
                Some(_) => {}
                None => _ = start(session.db, command, &words),
            }
            // What follows may be for another database, or run much later.
            let is_barrier = command.flags.intersects(Flags::SESSION | Flags::BLOCKING)
                && !command.flags.intersects(Flags::MULTI | Flags::EXEC);
            if is_barrier || reads.bytes >= WINDOW_BYTES {
                break;
            }
        }
        cold.reads = reads.list;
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
    pub(in crate::node) fn count_off_read_ahead(&mut self, requests: usize) {
        let cold_reads = &mut self.session().cold_reads;
        if let Some(cold) = cold_reads {
            cold.requests = cold.requests.saturating_sub(requests);
        }
        cold_reads.take_if(|cold| cold.requests == 0 && !cold.is_waiting);
    }

    /// Comes when a write must wait for memory. If that waits for the disk, the session gets no turn until it has caught up.
    #[cold]
    pub(in crate::node) fn wait_if_disk_is_behind(&mut self) {
        if self.core.freeing_awaits_disk(self.keys) {
            let cold = self.session().cold_reads.get_or_insert_default();
            cold.needs_room = true;
            if !std::mem::replace(&mut cold.is_waiting, true) {
                self.core.awaiting_tier.push(self.id);
            }
        }
    }
}
