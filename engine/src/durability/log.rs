//! The engine's side of the log: what it has sent, and how much of that is safe.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::Sender;
use mortise_persistence::aof::{Failure, Log};
use mortise_store::{Keyspace, UnixMillis};

use super::worker::Worker;
use super::writer::{AofWriter, Order, Report};
use super::{Durability, Purpose, TIMEOUT};
use crate::config::{Files, Fsync};
use crate::node::Core;
use crate::propagation::Readers;

const SYNC_PERIOD_MILLIS: i64 = 1000;
const RETRY_MILLIS: i64 = 100;
/// Under `everysec`, writes are answered during a sync until it has taken this long.
const LONGEST_SYNC_MILLIS: i64 = 2000;
/// Writers wait while this many bytes have not been written.
const MOST_UNWRITTEN: u64 = 64 << 20;

struct Link {
    orders: Sender<Order>,
    worker: Worker<AofWriter>,
    /// Whether a restart would load it. It would not before its first rewrite has ended.
    is_in_force: bool,
    /// Whether it is there only for a rewrite, under `appendonly no`.
    is_passing: bool,
    unwritten: u64,
    /// Since when the unwritten bytes have waited without any being written.
    waiting_since: UnixMillis,
    /// When the sync that is running was asked for, and the last batch before it.
    syncing: Option<(UnixMillis, u64)>,
    last_action: UnixMillis,
}

impl Link {
    fn send(&self, order: Order) {
        _ = self.orders.send(order);
    }
}

#[derive(Default)]
pub(crate) struct AofState {
    link: Option<Link>,
    /// The last batch that has been sent, that has been written, and that lasts.
    sent: u64,
    written: u64,
    synced: u64,
    /// Why writes cannot be logged.
    pub(crate) failure: Option<String>,
    /// The bytes in its files, and those after the last rewrite or start.
    pub(crate) size: u64,
    pub(crate) base_size: u64,
    /// `size` at the last turn, and the length of the base that stands for that.
    replaced: (u64, u64),
}

impl AofState {
    pub(super) fn is_on(&self) -> bool {
        self.link.is_some() || self.failure.is_some()
    }

    pub(crate) fn is_missing(&self) -> bool {
        self.link.is_none()
    }

    pub(crate) fn unwritten(&self) -> u64 {
        self.link.as_ref().map_or(0, |link| link.unwritten)
    }

    pub(super) fn is_behind(&self) -> bool {
        self.unwritten() >= MOST_UNWRITTEN
    }

    fn in_force(&self) -> Option<&Link> {
        self.link.as_ref().filter(|link| link.is_in_force && !link.is_passing)
    }

    /// The last batch that has been sent.
    pub(crate) fn sent(&self) -> u64 {
        self.sent
    }

    /// Whether a batch would outlast a power cut.
    pub(crate) fn has_synced(&self, batch: u64) -> bool {
        self.in_force().is_some() && self.synced >= batch
    }

    /// The last batch that replies need not wait for.
    pub(super) fn confirmed(&self, fsync: Fsync, now: UnixMillis) -> u64 {
        let is_syncing =
            |link: &Link| link.syncing.is_some_and(|(since, _)| now.0 - since.0 < LONGEST_SYNC_MILLIS);
        match (fsync, self.in_force()) {
            (_, None) if self.failure.is_none() => u64::MAX,
            (Fsync::Always, _) => self.synced,
            (Fsync::EverySecond, Some(link)) if self.failure.is_none() && is_syncing(link) => u64::MAX,
            _ => self.written,
        }
    }

    pub(super) fn needs_rewrite(&self, files: &Files) -> bool {
        let has_grown = || {
            let least = self.base_size.max(1).saturating_mul(100 + files.rewrite_percentage) / 100;
            files.rewrite_percentage > 0 && self.size > files.rewrite_min_size && self.size >= least
        };
        files.is_aof_on && (self.link.is_none() || self.failure.is_none() && has_grown())
    }

    /// A log that has never had a base is worth nothing.
    pub(super) fn abandon_rewrite(&mut self) {
        if let Some(Link { orders, mut worker, .. }) = self.link.take_if(|link| !link.is_in_force) {
            drop(orders);
            _ = wait_until_closed(&mut worker);
        }
    }
}

fn wait_until_closed(worker: &mut Worker<AofWriter>) -> Result<(), Failure> {
    loop {
        if let Some(Report::Closed(outcome)) = worker.report(TIMEOUT) {
            return outcome;
        }
    }
}

impl Core {
    /// Why a replica's AOF does not get what the replica applies: a write has failed or hangs, or it has no base and the
    /// rewrite has failed.
    pub(crate) fn aof_fault(&self, now: UnixMillis) -> Option<&str> {
        let Durability { log, snapshots, .. } = &self.durability;
        let timeout_millis = 1000 * self.config.replication.timeout_seconds;
        let is_stuck = |link: &Link| link.unwritten > 0 && now.0 - link.waiting_since.0 >= timeout_millis;
        if !self.config.files.is_aof_on {
            None
        } else if log.failure.is_some() {
            log.failure.as_deref()
        } else if log.link.as_ref().is_some_and(is_stuck) {
            Some("a write has not ended within repl-timeout")
        } else if log.in_force().is_none() {
            snapshots.rewrite.failure.as_deref()
        } else {
            None
        }
    }

    /// Goes on with a log that has been loaded, and has `size` bytes.
    pub(super) fn resume_aof(&mut self, keys: &mut Keyspace, log: Log, size: u64) -> io::Result<()> {
        (self.durability.log.size, self.durability.log.base_size) = (size, size);
        self.link(
            keys,
            AofWriter::resume(Arc::clone(&self.durability.disk), log, self.durability.log.sent),
            true,
        )
    }

    fn link(&mut self, keys: &mut Keyspace, writer: AofWriter, is_in_force: bool) -> io::Result<()> {
        let durability = &mut self.durability;
        let (worker, orders) =
            Worker::start("log", writer, durability.disk.may_block(), durability.waker.clone())?;
        let is_passing = !self.config.files.is_aof_on;
        durability.log.link = Some(Link {
            orders,
            worker,
            is_in_force,
            is_passing,
            unwritten: 0,
            waiting_since: keys.now(),
            syncing: None,
            last_action: keys.now(),
        });
        self.effects.record(Readers::LOG, !is_passing);
        self.choose_events(keys);
        Ok(())
    }

    /// Tells the log that this is the instant of a rewrite, and makes it if there is none.
    pub(super) fn rotate_aof(&mut self, keys: &mut Keyspace) -> io::Result<()> {
        self.send_batch(keys.now());
        let durability = &mut self.durability;
        durability.log.replaced.0 = durability.log.size + durability.log.unwritten();
        if let Some(link) = &durability.log.link {
            link.send(Order::Turn);
            self.effects.record(Readers::LOG, true);
            return Ok(());
        }
        let layout = durability
            .folder
            .as_ref()
            .ok_or_else(|| io::Error::other(crate::protocol::OpenError::NoFolder))?
            .layout
            .clone();
        let writer = AofWriter::create(Arc::clone(&durability.disk), layout, durability.log.sent);
        self.link(keys, writer, false)
    }

    pub(super) fn install_base(&mut self, len: u64) {
        self.durability.log.replaced.1 = len;
        self.durability.log.link.iter().for_each(|link| link.send(Order::Install));
    }

    fn send_batch(&mut self, now: UnixMillis) {
        let (log, group_commit, batch) =
            (&mut self.durability.log, &mut self.durability.group_commit, self.effects.take(Readers::LOG));
        if !batch.is_empty() {
            log.sent = group_commit.open;
            group_commit.open += 1;
        }
        let Some(link) = &mut log.link else { return };
        if !batch.is_empty() {
            if link.unwritten == 0 {
                link.waiting_since = now;
            }
            link.unwritten += batch.len() as u64;
            link.send(Order::Append(batch, log.sent, self.config.files.fsync == Fsync::Always));
        }
        let idle_millis = (now.0 - link.last_action.0).abs();
        let is_sync_due = match self.config.files.fsync {
            Fsync::Never => false,
            Fsync::EverySecond => idle_millis >= SYNC_PERIOD_MILLIS,
            // The policy has just changed.
            Fsync::Always => log.written == log.sent,
        };
        if log.failure.is_some() && idle_millis >= RETRY_MILLIS {
            link.send(Order::Retry);
            link.last_action = now;
        } else if is_sync_due && log.synced < log.sent && link.syncing.is_none() {
            link.send(Order::Sync);
            (link.syncing, link.last_action) = (Some((now, log.sent)), now);
        }
    }

    pub(super) fn exchange_with_aof_writer(&mut self, keys: &mut Keyspace, mut patience: Duration) {
        self.send_batch(keys.now());
        while let Some(report) = self
            .durability
            .log
            .link
            .as_mut()
            .and_then(|link| link.worker.report(std::mem::take(&mut patience)))
        {
            self.take_report(keys, report);
        }
        if self.durability.log.link.is_none() && self.effects.records(Readers::LOG) {
            self.effects.record(Readers::LOG, false);
        }
    }

    fn take_report(&mut self, keys: &mut Keyspace, report: Report) {
        let (log, snapshots) = (&mut self.durability.log, &mut self.durability.snapshots);
        let Some(link) = &mut log.link else { return };
        match report {
            Report::Flushed { through, is_synced, bytes } => {
                log.size += bytes;
                link.waiting_since = keys.now();
                link.unwritten = if through == log.sent { 0 } else { link.unwritten.saturating_sub(bytes) };
                link.syncing.take_if(|(_, batch)| is_synced && *batch <= through);
                if link.is_in_force {
                    (log.written, log.synced) = (through, if is_synced { through } else { log.synced });
                    log.failure.take().inspect(|_| tracing::warn!("the log can be written again"));
                    self.blocked.signal_acknowledged();
                }
            }
            Report::Installed => {
                tracing::info!("rewrote the log, on a base of {} bytes", log.replaced.1);
                link.is_in_force = true;
                // The next report then counts, and tells what lasts.
                link.send(Order::Sync);
                log.size = log.size.saturating_sub(log.replaced.0) + log.replaced.1;
                log.base_size = log.size;
                snapshots.rewrite.end(keys.now(), None);
            }
            Report::Failed(failure) if link.is_in_force => {
                if log.failure.replace(failure.to_string()).is_none() {
                    tracing::warn!("cannot write the log, so writes are refused: {failure}");
                }
                if let Failure::Lasting(_) = failure {
                    link.is_in_force = false;
                    snapshots.cancel(&Purpose::Rewrite);
                    log.abandon_rewrite();
                }
            }
            Report::RewriteFailed(error)
            | Report::Failed(Failure::Passing(error) | Failure::Lasting(error)) => {
                snapshots.cancel(&Purpose::Rewrite);
                self.snapshot_failed(&Purpose::Rewrite, &error, keys.now());
            }
            Report::Closed(_) => {}
        }
    }

    /// Closes the log once `appendonly` no longer wants it. One that is wanted starts with a rewrite.
    pub(super) fn apply_aof_directives(&mut self, keys: &mut Keyspace) {
        let (durability, is_wanted) = (&mut self.durability, self.config.files.is_aof_on);
        let is_over = match &durability.log.link {
            Some(link) if link.is_passing => is_wanted || durability.snapshots.rewrite.started.is_none(),
            _ => !is_wanted && durability.log.is_on(),
        };
        if is_over {
            durability.snapshots.cancel(&Purpose::Rewrite);
            self.close_aof(keys);
            self.durability.log.failure = None;
        }
    }

    /// Waits until the log holds all the data for good. If it has no base yet, it gets one, if `may_rewrite`.
    pub(super) fn complete_aof(&mut self, keys: &mut Keyspace, may_rewrite: bool) -> Result<(), String> {
        if !self.config.files.is_aof_on {
            return Ok(());
        }
        self.exchange_with_disk(keys, Duration::ZERO);
        if self.durability.log.in_force().is_none() && may_rewrite {
            self.durability.snapshots.cancel(&Purpose::Dump);
            _ = match self.durability.snapshots.rewrite.started {
                Some(_) => self.finish_snapshot(keys),
                None => self.save_now(keys, Purpose::Rewrite),
            };
            while self.durability.snapshots.rewrite.started.is_some() {
                self.exchange_with_aof_writer(keys, TIMEOUT);
            }
        }
        let log = &mut self.durability.log;
        let Some(link) = log.in_force() else {
            return Err(self
                .durability
                .snapshots
                .rewrite
                .failure
                .clone()
                .unwrap_or("the log has no base yet".into()));
        };
        link.send(Order::Sync);
        log.failure = None;
        while self.durability.log.failure.is_none()
            && !self.durability.log.has_synced(self.durability.log.sent)
        {
            self.exchange_with_aof_writer(keys, TIMEOUT);
        }
        self.update_group_commit(keys.now());
        self.durability.log.failure.clone().map_or(Ok(()), Err)
    }

    pub(super) fn close_aof(&mut self, keys: &mut Keyspace) {
        self.send_batch(keys.now());
        self.effects.record(Readers::LOG, false);
        if let Some(Link { orders, mut worker, is_in_force, .. }) = self.durability.log.link.take() {
            drop(orders);
            if let Some(failure) = wait_until_closed(&mut worker).err().filter(|_| is_in_force) {
                tracing::warn!("cannot close the log: {failure}");
                self.durability.log.failure = Some(failure.to_string());
            }
        }
        self.update_group_commit(keys.now());
    }
}
