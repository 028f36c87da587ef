//! What a caller waits for from the disk, without the lock.

use std::sync::Arc;
use std::task::Wake;

use mortise_store::Keyspace;
use parking_lot::{Condvar, Mutex};

use super::{Error, Result};
use crate::api::Engine;
use crate::durability::TIMEOUT;
use crate::node::Core;

#[derive(Clone, Copy)]
pub(super) enum DiskWait {
    /// Until group commit has confirmed this batch.
    Commit(u64),
    /// Until this batch has been fsynced, whatever `appendfsync` says.
    Fsync(u64),
    /// Until the disk is no longer so far behind that writers must wait.
    CatchUp,
    /// Until a dump has these `changes`, or one after the first `ended` has failed.
    Dump { changes: u64, ended: u64 },
}

impl DiskWait {
    /// The wait for a dump that the call has asked for, or for a disk that is behind.
    #[inline]
    pub(super) fn after_call(core: &mut Core, keys: &Keyspace, has_written: bool) -> Option<Self> {
        let snapshots = &mut core.durability.snapshots;
        if std::mem::take(&mut snapshots.is_dump_awaited) {
            return Some(Self::Dump {
                changes: keys.changes(),
                ended: snapshots.dump.ended(),
            });
        }
        (has_written && is_behind(core, keys)).then_some(Self::CatchUp)
    }

    /// Asks for an fsync of the AOF, and returns the wait for it. Without an AOF it asks for a dump, which the call's end waits for.
    pub(super) fn start_sync(engine: &mut Engine) -> Option<Self> {
        let Engine { keys, core, .. } = engine;
        if !core.config.files.is_aof_on {
            if core.durability.folder.is_some() {
                core.durability.await_dump();
            }
            return None;
        }
        core.exchange_with_disk(keys, std::time::Duration::ZERO);
        core.durability.aof.request_fsync();
        Some(Self::Fsync(core.durability.aof.sent()))
    }

    /// How the wait has ended, if it has.
    pub(super) fn outcome(self, engine: &mut Engine) -> Option<Result<()>> {
        let Engine { keys, core, .. } = engine;
        core.exchange_with_disk(keys, std::time::Duration::ZERO);
        let durability = &core.durability;
        let aof_error = |cause: &String| Err(Error::Disk(format!("cannot write the AOF: {cause}")));
        match self {
            Self::Commit(batch) if batch <= durability.group_commit.confirmed => Some(Ok(())),
            Self::Commit(_) => durability.aof.failure.as_ref().map(aof_error),
            Self::Fsync(batch) if durability.aof.has_synced(batch) => Some(Ok(())),
            Self::Fsync(_) if !core.config.files.is_aof_on => {
                Some(aof_error(&"it has been turned off".into()))
            }
            Self::Fsync(_) if durability.aof.is_in_force() || durability.aof.failure.is_some() => {
                durability.aof.failure.as_ref().map(aof_error)
            }
            // The AOF has just been turned on, and has no base yet.
            Self::Fsync(_) => durability.snapshots.rewrite.failure.as_ref().map(aof_error),
            // The write has been made. If the AOF fails, later ones are refused.
            Self::CatchUp => {
                (!is_behind(core, keys) || durability.aof.failure.is_some()).then_some(Ok(()))
            }
            Self::Dump { changes, ended } => dump_outcome(core, changes, ended),
        }
    }
}

#[inline]
fn is_behind(core: &Core, keys: &Keyspace) -> bool {
    let durability = &core.durability;
    durability.group_commit.is_behind || durability.aof.is_stalled(keys.now())
}

fn dump_outcome(core: &mut Core, changes: u64, ended: u64) -> Option<Result<()>> {
    let snapshots = &mut core.durability.snapshots;
    if snapshots.dump.ended() > ended {
        if let Some(cause) = &snapshots.dump.failure {
            return Some(Err(Error::Disk(format!(
                "cannot save the snapshot: {cause}"
            ))));
        }
        if snapshots.saved_changes >= changes {
            return Some(Ok(()));
        }
    }
    // A `FLUSHALL` may have cancelled it.
    snapshots.dump.is_wanted |= snapshots.dump.started.is_none();
    None
}

/// Counts the reports of the threads that write files.
#[derive(Default)]
pub(super) struct DiskEvents {
    count: Mutex<u64>,
    changed: Condvar,
}

impl DiskEvents {
    pub(super) fn count(&self) -> u64 {
        *self.count.lock()
    }

    /// Waits for a report after the first `seen`. Not all progress is reported, so it does not wait long.
    pub(super) fn wait(&self, seen: u64) {
        self.changed
            .wait_while_for(&mut self.count.lock(), |count| *count == seen, TIMEOUT);
    }
}

impl Wake for DiskEvents {
    fn wake(self: Arc<Self>) {
        *self.count.lock() += 1;
        self.changed.notify_all();
    }
}
