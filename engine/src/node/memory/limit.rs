//! Keeps memory under `maxmemory`, without a long step.
//!
//! Before a command, keys are evicted until memory is back under the *ceiling*, which is usually the limit. A round of
//! commands has an allowance of such work. When that does not suffice, as after a huge write or when the limit has been
//! halved, the excess becomes a backlog: the ceiling rises above it, and comes down as upkeep evicts it. Commands
//! then make room only for themselves. There is one backlog at a time, so a writer that outruns eviction must wait for
//! a later round, and the limit holds. Readers never wait, unless they bring a cold value into memory.
//!
//! Whatever can be compressed is, before a key is evicted or a write refused. With tiering, values go cold next. That goes on
//! where nothing may be evicted, as on a replica. While the disk is behind, the backlog stays, and so writers wait.
//!
//! What clients hold, such as their buffers, evicts nothing. Writes only keep a small reserve for it, so that
//! `used_memory` is under the limit while clients are few.

use mortise_store::eviction::Scope;
use mortise_store::{Attempt, Freeing, Keyspace, Slice};

use crate::node::{Context, Core, Host};
use crate::protocol::command::{Command, Flags};
use crate::protocol::{Error, LARGE_WRITE, Limits, Outcome};

/// The attempts to evict that a round may make, and that each write adds to those.
const ALLOWANCE: usize = 256;
const ALLOWANCE_PER_WRITE: usize = 4;

/// Small keys are cheaper to evict a few at a time, so one part in so many of the limit is freed in advance, up to the most.
const EXTRA_SHARE: usize = 16 << 10;
const MOST_EXTRA: usize = 2 << 10;

/// What it costs to empty a page of the slabs, in attempts.
const PAGE_COST: usize = 128;

/// What a step of compression costs, in attempts.
const COMPRESSION_COST: usize = 8;

/// The attempts by which a command helps with a backlog, while the round has time to spare.
const INSTALMENT: usize = 8;

/// Over a backlog, writes have room for one part in so many of the limit.
const HEADROOM_SHARE: usize = 64;

const MOST_CLIENT_RESERVE: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Limit {
    /// How far the ceiling is above the limit.
    backlog: usize,
    allowance: usize,
    /// Whether memory was over the limit before the running command, with nothing to evict.
    is_exceeded: bool,
    /// Whether a database had room for few more keys at the last tick. That counts as being out of memory.
    is_table_full: bool,
    /// The memory in the front's buffers, when the round began.
    pub(super) front_bytes: usize,
    /// As much of the clients' memory as counted at the last write.
    pub(super) client_reserve: usize,
    /// The size of the large write that room is being made for.
    incoming: usize,
}

impl Limit {
    #[inline]
    pub(crate) fn begin_round(&mut self, host: &dyn Host) {
        (self.allowance, self.front_bytes) = (ALLOWANCE, host.buffer_bytes());
    }

    /// Whether commands that may need memory are refused.
    #[inline]
    pub(crate) fn is_exceeded(&self) -> bool {
        self.is_exceeded | self.is_table_full
    }

    pub(crate) fn check_tables(&mut self, keys: &Keyspace) {
        self.is_table_full = keys
            .occupied()
            .any(|(_, database)| database.is_nearly_full());
    }

    /// Starts afresh, after the directives have changed.
    pub(crate) fn reset(&mut self) {
        (self.backlog, self.is_exceeded) = (0, false);
    }
}

impl Core {
    /// Takes a step of compression, or else of demotion or eviction, and returns its cost. There is none if no memory can be
    /// freed now.
    #[inline]
    fn free_some(&self, keys: &mut Keyspace) -> Option<usize> {
        if keys.compress_for_room() {
            return Some(COMPRESSION_COST);
        }
        if keys.is_tiering() {
            return (keys.free_with_tier(self.may_evict(keys)) == Freeing::Possible).then_some(1);
        }
        (keys.evict() != Attempt::NoneEvictable).then_some(1)
    }

    /// Whether memory can be freed, now or once the disk has caught up.
    fn can_free(&self, keys: &mut Keyspace) -> bool {
        let can_remove = if keys.is_tiering() {
            keys.tier_freeing(self.may_evict(keys)) != Freeing::Impossible
        } else {
            keys.is_any_evictable()
        };
        can_remove || keys.may_compress_for_room()
    }

    /// Whether the limit is kept now, by eviction or by demotion.
    #[inline]
    pub(crate) fn may_free(&self, keys: &Keyspace) -> bool {
        self.may_evict(keys) || keys.is_tiering()
    }

    /// Nothing is evicted during a pause, or by a replica that leaves that to its primary.
    #[inline]
    pub(crate) fn may_evict(&self, keys: &Keyspace) -> bool {
        !keys.keeps_expired_keys() || self.evicts_as_replica() && !self.pause.is_on()
    }

    #[inline]
    pub(crate) fn evicts_as_replica(&self) -> bool {
        !self.config.replication.ignores_maxmemory
            && self.config.memory.limit > 0
            && self.replication.is_replica()
    }

    /// Comes between the primary's atomic groups.
    #[inline]
    pub(crate) fn evict_after_applying(&mut self, keys: &mut Keyspace) {
        if keys.is_tiering() && self.config.memory.limit > 0 {
            self.demote_after_applying(keys);
        } else if self.evicts_as_replica() && self.may_evict(keys) {
            self.work_off_backlog(keys, ALLOWANCE);
        }
    }

    /// The primary's stream cannot be put off, so this waits for the disk if that is behind.
    #[inline(never)]
    fn demote_after_applying(&mut self, keys: &mut Keyspace) {
        while !self.make_room(keys, true) {
            keys.wait_for_tier();
            self.limit.allowance = ALLOWANCE;
        }
    }

    /// Subscriptions evict nothing, but together they must fit into what the limit leaves beside data that cannot go.
    pub(crate) fn check_room_for_subscriptions(
        &self,
        keys: &Keyspace,
        more_bytes: usize,
    ) -> Outcome {
        let settings = &self.config.memory;
        let pinned = match settings.policy.scope {
            Scope::Nothing
                if self.may_evict(keys) && keys.tier_freeing(false) == Freeing::Impossible =>
            {
                self.data_memory(keys)
            }
            _ => 0,
        };
        let subscriptions = self.channels.memory() + more_bytes;
        if settings.limit > 0
            && subscriptions > MOST_CLIENT_RESERVE
            && pinned + subscriptions > settings.limit
        {
            return Err(Error::OUT_OF_MEMORY);
        }
        Ok(())
    }

    /// The memory that the limit leaves for the keys, if there is a limit.
    pub(crate) fn room_for_keys(&self, keys: &Keyspace) -> Option<usize> {
        let others = self.memory_without_clients(keys).counted() - keys.memory();
        let limit = Some(self.config.memory.limit).filter(|&limit| limit > 0)?;
        Some(limit.saturating_sub(others + MOST_CLIENT_RESERVE))
    }

    #[inline]
    pub(crate) fn reserve_for_clients(&mut self) {
        self.limit.client_reserve = self.client_memory().min(MOST_CLIENT_RESERVE);
    }

    /// Makes some attempts to evict, if memory is over the limit. Says whether more are called for.
    pub(crate) fn work_off_backlog(&mut self, keys: &mut Keyspace, attempts: usize) -> bool {
        let before = self.excess(keys);
        let mut spent = 0;
        while spent < attempts
            && self.excess(keys) > 0
            && let Some(cost) = self.free_some(keys)
        {
            spent += cost;
        }
        let is_left = spent >= attempts;
        let freed = before.saturating_sub(self.excess(keys));
        let awaits_disk = self.excess(keys) > 0 && self.freeing_awaits_disk(keys);
        self.limit.backlog = if is_left || awaits_disk {
            self.limit.backlog.saturating_sub(freed)
        } else {
            0
        };
        self.notify_observers(keys, None);
        self.end_group();
        is_left
    }

    /// How far memory is over the limit.
    #[inline]
    pub(crate) fn excess(&self, keys: &Keyspace) -> usize {
        match self.config.memory.limit {
            0 => 0,
            limit => (self.memory_without_clients(keys).counted() + self.limit.incoming)
                .saturating_sub(limit),
        }
    }

    /// Says whether the command may run in this round.
    fn make_room(&mut self, keys: &mut Keyspace, may_grow: bool) -> bool {
        let settings = &self.config.memory;
        if may_grow {
            self.limit.allowance += ALLOWANCE_PER_WRITE;
            if settings.compacts && keys.compact_in_step(settings.fragmentation_share()) {
                self.limit.allowance = self.limit.allowance.saturating_sub(PAGE_COST);
            }
        }
        let mut excess = self.excess(keys);
        keys.set_room_to_decompress(
            (self.config.memory.limit / HEADROOM_SHARE).saturating_sub(excess),
        );
        if excess > 0 && self.limit.backlog > 0 && self.limit.allowance > ALLOWANCE / 2 {
            self.limit.allowance -= INSTALMENT;
            self.work_off_backlog(keys, INSTALMENT);
            keys.waive_defrag_backlog();
            excess = self.excess(keys);
        }
        if excess > self.limit.backlog {
            let of_keys = |core: &Self, keys: &Keyspace| {
                core.data_memory(keys) + keys.charged_evictor_memory()
            };
            let before = of_keys(self, keys);
            let extra = MOST_EXTRA.min(self.config.memory.limit / EXTRA_SHARE);
            let goal = before.saturating_sub(excess - self.limit.backlog + extra);
            let mut after = before;
            while after > goal
                && self.limit.allowance > 0
                && let Some(cost) = self.free_some(keys)
            {
                self.limit.allowance = self.limit.allowance.saturating_sub(cost);
                after = of_keys(self, keys);
            }
            excess = (excess + after).saturating_sub(before);
            self.notify_observers(keys, None);
            self.end_group();
        }
        if excess == 0 || !self.can_free(keys) {
            // Where any key may go, a write that fits by itself is not refused.
            let excused = if self.config.memory.policy.scope == Scope::All {
                self.limit.incoming
            } else {
                0
            };
            (self.limit.backlog, self.limit.is_exceeded) = (0, excess > excused);
            return true;
        }
        let ceiling = excess + self.config.memory.limit / HEADROOM_SHARE;
        self.limit.backlog = if self.limit.backlog == 0 {
            ceiling
        } else {
            self.limit.backlog.min(ceiling)
        };
        self.limit.is_exceeded = false;
        !may_grow || excess <= self.limit.backlog
    }
}

impl Context<'_> {
    /// As [`make_room`](Self::make_room), for a caller that has no later round: it takes as many as are needed.
    #[inline(always)]
    pub(crate) fn make_room_now(&mut self, command: Option<&Command>, words: &[&[u8]]) {
        if self.core.config.memory.limit > 0 {
            self.make_room_in_rounds(command, words);
        }
    }

    fn make_room_in_rounds(&mut self, command: Option<&Command>, words: &[&[u8]]) {
        self.core.limit.begin_round(self.host);
        while !self.make_room(command, words) {
            let core = &mut *self.core;
            core.defrag.work(
                self.keys,
                &core.config.memory,
                &*core.clock,
                Slice::OVER,
                true,
            );
            core.limit.begin_round(self.host);
            if core.freeing_awaits_disk(self.keys) {
                self.keys.wait_for_tier();
            }
            // It may be waiting for another thread, which needs a core.
            std::thread::yield_now();
        }
    }

    /// Comes before a command that the session has sent. Says whether it may run now, or must wait for a later round.
    #[inline(always)]
    #[must_use]
    pub(crate) fn make_room(&mut self, command: Option<&Command>, words: &[&[u8]]) -> bool {
        self.core.config.memory.limit == 0 || self.make_room_under_limit(command, words)
    }

    fn make_room_under_limit(&mut self, command: Option<&Command>, words: &[&[u8]]) -> bool {
        let core = &mut *self.core;
        if core.scripts.busy.is_some()
            || core.durability.loading.is_some()
            || core.is_stopped
            || !core.may_free(self.keys)
        {
            return true;
        }
        let (may_grow, bytes, most_bytes) = match (command, &core.sessions[self.id].transaction) {
            (Some(command), Some(transaction)) if command.flags.contains(Flags::EXEC) => (
                transaction.may_grow,
                transaction.stored_bytes,
                transaction.most_stored_bytes,
            ),
            // A command that is only queued stores nothing yet.
            (Some(command), Some(_)) => (command.may_grow(), 0, 0),
            (Some(command), None) => (
                command.may_grow(),
                command.stored_bytes(words),
                command.most_stored_bytes(words),
            ),
            (None, _) => (false, 0, 0),
        };
        // Any write brings its values into memory, and so do some reads. Only a backlog would make those wait.
        let has_backlog = core.limit.backlog > 0;
        let may_promote = self.keys.has_cold_values()
            && command.is_some_and(|command| {
                command.flags.contains(Flags::WRITE)
                    || has_backlog && self.read_promotes(command, words)
            });
        let core = &mut *self.core;
        let may_grow = may_grow || may_promote;
        // Nothing is evicted for a write that is going to be refused for its size.
        if bytes >= LARGE_WRITE
            && Limits::of(self.root, &core.config)
                .check_fits(most_bytes)
                .is_ok()
        {
            core.limit.incoming = bytes;
        }
        if may_grow {
            if core.limit.front_bytes < MOST_CLIENT_RESERVE + core.replication.connection_bytes {
                core.reserve_for_clients();
            } else {
                core.limit.client_reserve = MOST_CLIENT_RESERVE;
            }
            core.defrag.count_last_write(self.keys);
        }
        let may_run = !(may_grow && core.defrag.is_behind()) && core.make_room(self.keys, may_grow);
        core.limit.incoming = 0;
        if may_run && may_grow {
            core.defrag.note_write(words, self.keys);
        }
        // A client that caches an evicted key hears so before it reads the key again.
        self.flush_outbox();
        may_run
    }
}
