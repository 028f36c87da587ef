//! Snapshots and the log: when they are written, and what their failures mean for commands.

mod dry_run;
mod folder;
mod group_commit;
mod load;
mod log;
mod recovery;
mod replay;
mod resync;
mod saver;
mod snapshots;
mod worker;
mod writer;

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use mortise_persistence::disk::Disk;
use mortise_store::{Keyspace, UnixMillis};

use crate::node::Core;
use crate::protocol::Error;

pub(crate) use folder::Folder;
pub(crate) use group_commit::{GroupCommit, Held};
pub(crate) use load::{Loader, Loading};
pub(crate) use log::AofState;
pub(crate) use recovery::Reload;
pub(crate) use snapshots::{Purpose, Snapshots};

/// How long one wait for the disk lasts, before all else is looked at again.
const TIMEOUT: Duration = Duration::from_millis(2);

/// The note in which a snapshot for replicas says which database the stream has selected.
const STREAM_DB_NOTE: &str = "repl-stream-db";

pub(crate) struct Durability {
    pub(crate) disk: Arc<dyn Disk>,
    waker: Option<Waker>,
    /// Without one, nothing is written.
    pub(crate) folder: Option<Folder>,
    pub(crate) snapshots: Snapshots,
    pub(crate) log: AofState,
    pub(crate) group_commit: GroupCommit,
    /// What every write is answered with, while the disk fails.
    pub(crate) refusal: Option<Error>,
    pub(crate) loading: Option<Loading>,
    /// Whether a command has asked for something that can start only once its unit has ended.
    pub(crate) has_actions: bool,
    /// Whether all the data has just been made to last, for a shutdown.
    is_at_rest: bool,
}

impl Durability {
    pub(crate) fn new(disk: Arc<dyn Disk>, waker: Option<Waker>, now: UnixMillis) -> Self {
        let (folder, log, refusal, loading, has_actions) = Default::default();
        Self {
            disk,
            waker,
            folder,
            snapshots: Snapshots::new(now),
            log,
            group_commit: GroupCommit::new(),
            refusal,
            loading,
            has_actions,
            is_at_rest: false,
        }
    }
}

impl Core {
    /// Hands the log its batch, and takes in what the disk has done. It may be called in the middle of a unit.
    pub(crate) fn exchange_with_disk(&mut self, keys: &mut Keyspace, patience: Duration) {
        self.exchange_with_aof_writer(keys, patience);
        self.collect_snapshot(keys, Duration::ZERO);
        self.update_group_commit(keys.now());
    }

    /// Starts and stops what the directives and the commands ask for. No unit is open.
    pub(crate) fn apply_actions(&mut self, keys: &mut Keyspace) {
        self.durability.has_actions = false;
        if self.replication.has_new_role {
            self.apply_role(keys);
        }
        if self.durability.folder.is_some() && self.durability.loading.is_none() && !self.is_stopped {
            self.save_after_flush(keys);
            self.apply_aof_directives(keys);
            self.start_scheduled_snapshot(keys);
            self.update_group_commit(keys.now());
        }
    }

    /// Does a slice of the work, and returns how soon there is more.
    pub(crate) fn tick_durability(&mut self, keys: &mut Keyspace) -> Duration {
        self.exchange_with_disk(keys, Duration::ZERO);
        self.apply_actions(keys);
        let Durability { snapshots, group_commit, waker, .. } = &self.durability;
        if keys.is_saving() && snapshots.has_room() && !self.replication.holds_up_snapshot() {
            keys.continue_saving();
            Duration::ZERO
        } else if keys.is_saving()
            || group_commit.is_behind
            || waker.is_none() && (snapshots.is_running() || !group_commit.holders.is_empty())
        {
            TIMEOUT / 2
        } else {
            Duration::MAX
        }
    }

    /// Waits a little for the disk, where nothing else can be done.
    pub(crate) fn wait_for_disk(&mut self, keys: &mut Keyspace) {
        if self.durability.snapshots.is_behind() {
            self.collect_snapshot(keys, TIMEOUT);
        }
        self.exchange_with_disk(keys, TIMEOUT);
    }

    /// Makes all last that should, before the engine stops. `must_save` overrides the save points.
    pub(crate) fn prepare_to_stop(
        &mut self,
        keys: &mut Keyspace,
        must_save: Option<bool>,
    ) -> Result<(), String> {
        // Data that is half loaded must not replace the files that it comes from.
        if self.durability.loading.is_some() {
            return Ok(());
        }
        let has_save_points = !self.config.files.save_points.is_empty() && self.durability.folder.is_some();
        // In the middle of a script, no snapshot can be taken.
        let logged = self.complete_aof(keys, self.scripts.busy.is_none());
        self.cancel_snapshot(keys);
        let must_save = must_save.unwrap_or(has_save_points);
        let saved = if must_save {
            self.save_now(keys, Purpose::Dump).map_err(|error| error.to_string())
        } else {
            Ok(())
        };
        let outcome = logged.and(saved);
        self.durability.is_at_rest =
            outcome.is_ok() && (must_save || self.config.files.is_aof_on) && self.scripts.busy.is_none();
        outcome.inspect_err(|cause| tracing::warn!("data would be lost by stopping now: {cause}"))
    }

    /// Lets go of the files. From now on no command runs.
    pub(crate) fn stop(&mut self, keys: &mut Keyspace) {
        self.is_stopped = true;
        self.cancel_snapshot(keys);
        self.close_aof(keys);
        self.cut_link(keys.now());
        if std::mem::take(&mut self.durability.is_at_rest) && self.durability.log.failure.is_none() {
            self.save_position();
        }
        self.durability.folder = None;
        self.cluster.iter_mut().for_each(|cluster| cluster.unlock());
    }

    fn update_group_commit(&mut self, now: UnixMillis) {
        let (Durability { snapshots, log, group_commit, refusal, .. }, files) =
            (&mut self.durability, &self.config.files);
        let of_aof = log
            .failure
            .as_ref()
            .map(|cause| Error::from(format!("MISCONF Errors writing to the AOF file: {cause}")));
        let stops_writes = files.stops_writes_on_error && !files.save_points.is_empty();
        let of_snapshot = snapshots.dump.failure.as_ref().filter(|_| stops_writes).map(|cause| {
            format!("MISCONF Errors writing the snapshot, so writes are refused under stop-writes-on-bgsave-error: {cause}").into()
        });
        *refusal = of_aof.clone().or(of_snapshot);
        group_commit.is_strict = files.fsync == crate::config::Fsync::Always;
        group_commit.is_behind = snapshots.is_behind() || log.is_behind();
        group_commit.confirm(log.confirmed(files.fsync, now), of_aof);
        group_commit.is_engaged = log.is_on() || group_commit.is_behind || !group_commit.holders.is_empty();
    }
}
