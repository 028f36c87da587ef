//! Commands whose values may be cold.
//!
//! A client's next requests are looked at before they run. If any needs a cold value, all those reads start, and the session gets
//! no turn until they have ended. So the disk holds up only that client. Whatever a command then still lacks is read on the spot.

mod read_ahead;
mod reads;
mod values;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use mortise_store::{Freeing, Keyspace, TierOptions};

use crate::node::Core;
use crate::protocol::OpenError;

pub(crate) use reads::{Reads, database_after};

/// A read promotes at once while one part in so many of `maxmemory` is free, and never while memory is as far over it.
const ROOM_SHARE: usize = 32;

/// How soon the disk is polled if nothing wakes the engine's owner.
const POLL_PERIOD: Duration = Duration::from_micros(100);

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

    /// Whether upkeep must bring no more values into memory until others have gone.
    pub(crate) fn is_demotion_behind(&self, keys: &Keyspace) -> bool {
        keys.has_cold_values()
            && self.excess(keys) > self.config.memory.limit / ROOM_SHARE
            && keys.tier_freeing(self.may_evict(keys)) != Freeing::Impossible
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
}
