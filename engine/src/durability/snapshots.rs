//! Takes snapshots, one at a time, for whatever purpose.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mortise_persistence::disk::Disk;
use mortise_persistence::snapshot::Format;
use mortise_store::snapshot::{Outlet, Traffic, record_library};
use mortise_store::{Keyspace, UnixMillis};

use super::saver::{Saver, Target};
use super::worker::Worker;
use super::{Folder, STREAM_DB_NOTE, TIMEOUT};
use crate::node::Core;
use crate::protocol::REDIS_VERSION;
use crate::replication::MemoryDisk;

/// The walk rests while this many bytes are waiting for the disk.
const WALK_AHEAD: usize = 4 << 20;
/// Writers wait while this many are.
const MOST_QUEUED: usize = 16 << 20;
/// How long after a failure the engine tries again by itself.
const RETRY_MILLIS: i64 = 1000;

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The file that `dbfilename` names.
    Dump,
    /// The base of the log.
    Rewrite,
    /// A full sync, by way of this file unless it is diskless.
    Replicas(Option<PathBuf>, Format),
    Export(PathBuf),
}

/// What has become of the snapshots for one purpose.
#[derive(Default)]
pub(crate) struct Series {
    /// Whether one has been asked for, and has not started.
    pub(crate) is_wanted: bool,
    pub(crate) started: Option<UnixMillis>,
    pub(crate) attempts: u64,
    pub(crate) last_seconds: Option<i64>,
    /// Why the last one failed.
    pub(crate) failure: Option<String>,
    /// When the engine may next start one by itself.
    not_before: UnixMillis,
}

impl Series {
    pub(super) fn end(&mut self, now: UnixMillis, failure: Option<String>) {
        self.last_seconds =
            self.started.take().map(|started| (now.0 - started.0) / 1000).or(self.last_seconds);
        self.not_before =
            if failure.is_some() { UnixMillis(now.0 + RETRY_MILLIS) } else { UnixMillis::EPOCH };
        self.failure = failure;
    }
}

struct Running {
    purpose: Purpose,
    worker: Worker<Saver>,
    traffic: Arc<Traffic>,
    /// The count of changes at its instant.
    changes: u64,
}

pub(crate) struct Snapshots {
    running: Option<Running>,
    pub(crate) dump: Series,
    pub(crate) rewrite: Series,
    pub(crate) last_save: UnixMillis,
    /// The count of changes that the dump holds.
    pub(crate) saved_changes: u64,
    /// Whether replicas have had the last turn, so that a dump gets the next.
    has_served_replicas: bool,
    /// Whether a `FLUSHALL` waits for a snapshot.
    is_flush_unsaved: bool,
}

impl Snapshots {
    pub(super) fn new(now: UnixMillis) -> Self {
        Self {
            running: None,
            dump: Series::default(),
            rewrite: Series::default(),
            last_save: now,
            saved_changes: 0,
            has_served_replicas: false,
            is_flush_unsaved: false,
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// The bytes that are waiting for the disk.
    pub(crate) fn queued(&self) -> usize {
        self.running.as_ref().map_or(0, |running| running.traffic.queued.load(Ordering::Relaxed))
    }

    /// How much of the running snapshot's file can be read.
    pub(crate) fn settled(&self) -> u64 {
        self.running.as_ref().map_or(0, |running| running.traffic.settled.load(Ordering::Acquire))
    }

    pub(crate) fn cancel_for_replicas(&self) {
        if let Some(Running { purpose: Purpose::Replicas(..), traffic, .. }) = &self.running {
            traffic.cancel();
        }
    }

    pub(super) fn has_room(&self) -> bool {
        self.queued() < WALK_AHEAD
    }

    pub(super) fn is_behind(&self) -> bool {
        self.queued() >= MOST_QUEUED
    }

    /// Gives up the snapshot for `purpose`, and says whether one was running.
    pub(crate) fn cancel(&mut self, purpose: &Purpose) -> bool {
        self.running
            .iter()
            .filter(|running| running.purpose == *purpose)
            .for_each(|running| running.traffic.cancel());
        self.series(purpose).and_then(|series| series.started.take()).is_some()
    }

    fn series(&mut self, purpose: &Purpose) -> Option<&mut Series> {
        match purpose {
            Purpose::Dump => Some(&mut self.dump),
            Purpose::Rewrite => Some(&mut self.rewrite),
            Purpose::Replicas(..) | Purpose::Export(_) => None,
        }
    }
}

impl Core {
    pub(super) fn start_scheduled_snapshot(&mut self, keys: &mut Keyspace) {
        let (snapshots, files, now) = (&self.durability.snapshots, &self.config.files, keys.now());
        if snapshots.is_running() || keys.is_saving() || snapshots.rewrite.started.is_some() {
            return;
        }
        let (changes, seconds) =
            (keys.changes().saturating_sub(snapshots.saved_changes), (now.0 - snapshots.last_save.0) / 1000);
        let is_at_point = |point: &crate::config::SavePoint| {
            snapshots.dump.failure.is_some() || changes >= point.changes.max(1) && seconds >= point.seconds
        };
        let is_due =
            |series: &Series, is_needed: bool| series.is_wanted || is_needed && now >= series.not_before;
        let for_replicas = self.durability.folder.as_ref().filter(|_| self.is_full_sync_due(now));
        if is_due(&snapshots.rewrite, self.durability.log.needs_rewrite(files)) {
            _ = self.start_snapshot(keys, Purpose::Rewrite);
        } else if let Some(path) =
            for_replicas.filter(|_| !snapshots.has_served_replicas).map(Folder::for_replicas)
        {
            let path = if self.syncs_without_disk() { None } else { Some(path) };
            self.begin_full_sync(keys, path.as_deref())
                .and_then(|format| self.start_snapshot(keys, Purpose::Replicas(path, format)))
                .unwrap_or_else(|cause| self.refuse_full_sync(&cause));
            self.durability.snapshots.has_served_replicas = true;
        } else {
            if is_due(&snapshots.dump, files.save_points.iter().any(is_at_point)) {
                _ = self.start_snapshot(keys, Purpose::Dump);
            }
            self.durability.snapshots.has_served_replicas = false;
        }
    }

    /// Makes this the instant of a snapshot. None is running.
    fn start_snapshot(&mut self, keys: &mut Keyspace, purpose: Purpose) -> io::Result<()> {
        let (traffic, target) = (Arc::<Traffic>::default(), self.target(&purpose, keys.now())?);
        if let Some(series) = self.durability.snapshots.series(&purpose) {
            (series.is_wanted, series.started) = (false, Some(keys.now()));
            series.attempts += 1;
        }
        let (saver, durability) = (Saver::new(target, Arc::clone(&traffic)), &self.durability);
        let started = Worker::start("snapshot", saver, durability.disk.may_block(), durability.waker.clone());
        let started = started.and_then(|started| {
            if purpose == Purpose::Rewrite { self.rotate_aof(keys).map(|()| started) } else { Ok(started) }
        });
        let (worker, sender) =
            started.inspect_err(|error| self.snapshot_failed(&purpose, error, keys.now()))?;
        let libraries = self.scripts.libraries.iter().flat_map(|libraries| libraries.by_name.values());
        keys.start_saving(
            Outlet { sender, traffic: Arc::clone(&traffic) },
            &self.config.encodings,
            |recorder| {
                libraries.for_each(|library| record_library(&library.code, recorder));
            },
        );
        keys.delay_saving(Duration::from_micros(self.config.files.save_delay));
        self.durability.snapshots.running =
            Some(Running { purpose, worker, traffic, changes: keys.changes() });
        Ok(())
    }

    fn target(&self, purpose: &Purpose, now: UnixMillis) -> io::Result<Target> {
        let (files, is_base) = (&self.config.files, *purpose == Purpose::Rewrite);
        let path = match (purpose, &self.durability.folder) {
            (Purpose::Replicas(Some(path), _) | Purpose::Export(path), _) => path.clone(),
            (Purpose::Replicas(None, _), _) => MemoryDisk::SNAPSHOT.into(),
            (_, None) => return Err(io::Error::other(crate::protocol::OpenError::NoFolder)),
            (Purpose::Dump, Some(folder)) => folder.dump.clone(),
            (Purpose::Rewrite, Some(folder)) => folder.layout.new_base(),
        };
        let dialect = if is_base { files.dialect.for_aof_base() } else { files.dialect };
        let is_published = matches!(purpose, Purpose::Dump | Purpose::Export(_));
        let format = match purpose {
            Purpose::Replicas(_, format) => *format,
            _ if files.is_image && is_published => Format::Image,
            _ => Format::Rdb { dialect, compresses: files.compresses },
        };
        let mut notes = vec![
            ("redis-ver", REDIS_VERSION.into()),
            ("mortise-ver", env!("CARGO_PKG_VERSION").into()),
            ("ctime", (now.0 / 1000).to_string()),
            ("aof-base", u8::from(is_base).to_string()),
        ];
        if let Purpose::Replicas(..) = purpose {
            notes.push((STREAM_DB_NOTE, self.replication.db.to_string()));
        }
        let disk: Arc<dyn Disk> = match purpose {
            Purpose::Replicas(None, _) => {
                Arc::new(self.replication.memory_disk().ok_or(io::Error::other("no replica waits for it"))?)
            }
            _ => Arc::clone(&self.durability.disk),
        };
        Ok(Target { disk, path, is_published, format, notes })
    }

    /// Takes in the end of the running snapshot, and returns how it went.
    pub(super) fn collect_snapshot(
        &mut self,
        keys: &mut Keyspace,
        patience: Duration,
    ) -> Option<io::Result<()>> {
        let snapshots = &mut self.durability.snapshots;
        let outcome = snapshots.running.as_mut()?.worker.report(patience)?;
        let Running { purpose, changes, .. } = snapshots.running.take()?;
        let is_awaited = snapshots.series(&purpose).is_some_and(|series| series.started.is_some());
        match (&outcome, &purpose) {
            (Err(error), _) if is_awaited => self.snapshot_failed(&purpose, error, keys.now()),
            (Ok(Some(len)), Purpose::Dump) if is_awaited => {
                tracing::info!("saved a snapshot of {len} bytes");
                snapshots.dump.end(keys.now(), None);
                (snapshots.last_save, snapshots.saved_changes) = (keys.now(), changes);
            }
            (Ok(Some(len)), Purpose::Rewrite) if is_awaited => self.install_base(*len),
            (_, Purpose::Replicas(path, _)) => {
                if let Some(path) = path {
                    _ = self.durability.disk.remove(path);
                }
                let len = outcome.as_ref().map_err(io::Error::to_string);
                self.end_full_sync(len.and_then(|len| len.ok_or("it was cancelled".into())));
            }
            _ => {}
        }
        Some(outcome.map(drop))
    }

    pub(super) fn snapshot_failed(&mut self, purpose: &Purpose, error: &io::Error, now: UnixMillis) {
        let what = if *purpose == Purpose::Rewrite { "rewrite the log" } else { "save a snapshot" };
        tracing::warn!("cannot {what}: {error}");
        self.durability
            .snapshots
            .series(purpose)
            .into_iter()
            .for_each(|series| series.end(now, Some(error.to_string())));
        if *purpose == Purpose::Rewrite {
            self.durability.log.abandon_rewrite();
        }
    }

    /// Waits until the running snapshot has ended.
    pub(super) fn finish_snapshot(&mut self, keys: &mut Keyspace) -> io::Result<()> {
        let mut outcome = Ok(());
        while keys.is_saving() || self.durability.snapshots.is_running() {
            let may_walk = keys.is_saving() && self.durability.snapshots.has_room();
            if may_walk {
                keys.continue_saving();
            }
            outcome = self
                .collect_snapshot(keys, if may_walk { Duration::ZERO } else { TIMEOUT / 4 })
                .unwrap_or(outcome);
        }
        outcome
    }

    pub(super) fn cancel_snapshot(&mut self, keys: &mut Keyspace) {
        if let Some(running) = &self.durability.snapshots.running {
            running.traffic.cancel();
            self.durability.snapshots.cancel(&Purpose::Dump);
            if self.durability.snapshots.cancel(&Purpose::Rewrite) {
                self.durability.log.abandon_rewrite();
            }
            _ = self.finish_snapshot(keys);
        }
    }

    /// Follows a `FLUSHALL`. A `BGSAVE` of the old data is given up. With save points, a snapshot is taken as soon as the
    /// command, or its transaction or script, has ended.
    pub(crate) fn schedule_save_after_flush(&mut self) {
        let durability = &mut self.durability;
        durability.snapshots.cancel(&Purpose::Dump);
        durability.snapshots.dump.is_wanted = false;
        durability.snapshots.is_flush_unsaved =
            !self.config.files.save_points.is_empty() && durability.folder.is_some();
        durability.has_actions = true;
    }

    /// Takes that snapshot, before any reply is sent, so that a crash cannot bring the keys back.
    pub(crate) fn save_after_flush(&mut self, keys: &mut Keyspace) {
        if !std::mem::take(&mut self.durability.snapshots.is_flush_unsaved) {
            return;
        }
        // A running rewrite or full sync has the old data, which could take minutes to write. Each starts again later.
        let Snapshots { running, rewrite, .. } = &mut self.durability.snapshots;
        rewrite.is_wanted |= running.as_ref().is_some_and(|running| running.purpose == Purpose::Rewrite);
        self.cancel_snapshot(keys);
        // A failure is logged and retried, and stops writes as that of any snapshot does.
        _ = self.save_now(keys, Purpose::Dump);
    }

    /// Takes a snapshot while nothing else happens, once any that is running has ended.
    pub(crate) fn save_now(&mut self, keys: &mut Keyspace, purpose: Purpose) -> io::Result<()> {
        _ = self.finish_snapshot(keys);
        let outcome = self.start_snapshot(keys, purpose).and_then(|()| self.finish_snapshot(keys));
        self.update_group_commit(keys.now());
        outcome
    }
}
