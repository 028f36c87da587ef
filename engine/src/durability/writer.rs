//! The thread that writes the AOF. All the batches that have come while it was busy make one commit.

use std::io;
use std::sync::Arc;

use mortise_persistence::aof::{Failure, Layout, Log};
use mortise_persistence::disk::Disk;

use super::worker::{Reporter, Service};

pub(super) enum Action {
    /// Effects, the number of their batch, and whether they must be fsynced.
    Append(Vec<u8>, u64, bool),
    /// Fsyncs all that came before it.
    Sync,
    /// Tries again what has failed.
    Retry,
    /// The instant of a rewrite.
    Rotate,
    /// The rewrite's base is whole.
    Install,
}

pub(super) enum Report {
    /// The batches up to `through` have been written.
    Flushed {
        through: u64,
        is_synced: bool,
        bytes: u64,
    },
    Failed(Failure),
    RewriteFailed(io::Error),
    Installed,
    Closed(Result<(), Failure>),
}

pub(super) struct AofWriter {
    disk: Arc<dyn Disk>,
    state: State,
    through: u64,
    /// The bytes that have not been reported.
    bytes: u64,
    needs_fsync: bool,
    has_rotated: bool,
}

enum State {
    /// It is made by the first action, so that the engine does not wait for that.
    Unmade(Layout),
    Open(Box<Log>),
    Lost,
}

impl AofWriter {
    /// Starts an AOF anew, at the instant of its first rewrite.
    pub(super) fn create(disk: Arc<dyn Disk>, layout: Layout, through: u64) -> Self {
        Self {
            disk,
            state: State::Unmade(layout),
            through,
            bytes: 0,
            needs_fsync: false,
            has_rotated: true,
        }
    }

    pub(super) fn resume(disk: Arc<dyn Disk>, log: Log, through: u64) -> Self {
        Self {
            disk,
            state: State::Open(log.into()),
            through,
            bytes: 0,
            needs_fsync: false,
            has_rotated: false,
        }
    }

    fn carry_out(
        &mut self,
        log: &mut Log,
        actions: impl Iterator<Item = Action>,
        reporter: &Reporter<Report>,
    ) -> io::Result<()> {
        let mut batches = Vec::new();
        for action in actions {
            match action {
                Action::Append(batch, number, must_sync) => {
                    batches.push(batch);
                    self.needs_fsync |= must_sync;
                    self.through = number;
                }
                Action::Sync => self.needs_fsync = true,
                Action::Retry => {}
                Action::Rotate | Action::Install => {
                    self.bytes += log.append(batches.drain(..)) as u64;
                    self.needs_fsync = true;
                    self.flush(log, reporter)?;
                    self.rewrite(log, matches!(action, Action::Rotate), reporter)?;
                }
            }
        }
        self.bytes += log.append(batches) as u64;
        self.flush(log, reporter)
    }

    /// Fails only when the AOF is lost.
    fn flush(&mut self, log: &mut Log, reporter: &Reporter<Report>) -> io::Result<()> {
        reporter.send(match log.flush(self.needs_fsync) {
            Ok(()) => Report::Flushed {
                through: self.through,
                is_synced: std::mem::take(&mut self.needs_fsync),
                bytes: std::mem::take(&mut self.bytes),
            },
            Err(Failure::Lasting(error)) => return Err(error),
            Err(passing) => Report::Failed(passing),
        });
        Ok(())
    }

    /// Fails only when the AOF is lost.
    fn rewrite(
        &mut self,
        log: &mut Log,
        is_rotation: bool,
        reporter: &Reporter<Report>,
    ) -> io::Result<()> {
        let outcome = match (is_rotation, std::mem::take(&mut self.has_rotated)) {
            (true, _) => log.rotate(),
            (false, true) => log.install(),
            // The engine had not heard yet that the rotation failed.
            (false, false) => return Ok(()),
        };
        match outcome {
            Ok(()) if is_rotation => self.has_rotated = true,
            Ok(()) => {
                self.remove_leftovers(log);
                reporter.send(Report::Installed);
            }
            Err(Failure::Passing(error)) => reporter.send(Report::RewriteFailed(error)),
            Err(Failure::Lasting(error)) => return Err(error),
        }
        Ok(())
    }

    /// A large file takes long to free, which happens when it is last closed. Commits do not wait for that.
    fn remove_leftovers(&self, log: &Log) {
        let remove = |path: std::path::PathBuf| {
            self.disk
                .open(&path)
                .ok()
                .filter(|_| self.disk.remove(&path).is_ok())
        };
        let files: Vec<_> = log.leftovers().into_iter().filter_map(remove).collect();
        if self.disk.may_block() && !files.is_empty() {
            _ = std::thread::Builder::new()
                .name("aof-cleaner".into())
                .spawn(move || drop(files));
        }
    }
}

impl Service for AofWriter {
    type Action = Action;
    type Report = Report;

    fn serve(&mut self, actions: impl Iterator<Item = Action>, reporter: &Reporter<Report>) {
        let log = match std::mem::replace(&mut self.state, State::Lost) {
            State::Unmade(layout) => Log::create(Arc::clone(&self.disk), layout).map(Box::new),
            State::Open(log) => Ok(log),
            State::Lost => return,
        };
        match log.and_then(|mut log| self.carry_out(&mut log, actions, reporter).map(|()| log)) {
            Ok(log) => self.state = State::Open(log),
            Err(error) => reporter.send(Report::Failed(Failure::Lasting(error))),
        }
    }

    fn end(mut self, reporter: &Reporter<Report>) {
        reporter.send(Report::Closed(
            match std::mem::replace(&mut self.state, State::Lost) {
                State::Open(mut log) => {
                    let outcome = log.close();
                    self.remove_leftovers(&log);
                    outcome
                }
                State::Unmade(_) => Ok(()),
                State::Lost => Err(Failure::Lasting(io::Error::other("the AOF has failed"))),
            },
        ));
    }
}
