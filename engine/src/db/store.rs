//! The lock around the engine, and what a call does once it has released that.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam::sync::Unparker;
use mortise_store::{ColdRead, DbIndex};
use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};

use super::disk_wait::{DiskEvents, DiskWait};
use super::error::Unavailable;
use super::state::{Followup, State};
use super::{Error, Result};
use crate::api::Engine;
use crate::node::Reads;
use crate::protocol::SessionId;
use crate::protocol::command::Command;

/// How often a call that `CLIENT PAUSE` holds up looks again.
const PAUSE_PERIOD: Duration = Duration::from_millis(1);

pub(super) struct Store {
    /// The lock is reentrant so that a nested call fails at the `RefCell`, and does not deadlock. The state is taken out to
    /// be closed.
    state: ReentrantMutex<RefCell<Option<State>>>,
    disk_events: Arc<DiskEvents>,
    pub(super) upkeep: Unparker,
    /// It is locked while the store closes.
    pub(super) upkeep_thread: Mutex<Option<JoinHandle<()>>>,
    /// The sessions whose owners could not get the lock to close them.
    pub(super) abandoned: Mutex<Vec<SessionId>>,
    is_closed: AtomicBool,
    is_tiering: bool,
}

impl Store {
    pub(super) fn new(state: State, disk_events: Arc<DiskEvents>, upkeep: Unparker) -> Self {
        Self {
            is_tiering: state.engine.keys.is_tiering(),
            state: ReentrantMutex::new(RefCell::new(Some(state))),
            disk_events,
            upkeep,
            upkeep_thread: Mutex::default(),
            abandoned: Mutex::default(),
            is_closed: AtomicBool::new(false),
        }
    }

    /// Runs `work` under the lock. If the store is being closed, it waits to see whether that succeeds.
    #[inline(always)]
    fn with_state<R>(&self, work: impl FnOnce(&mut State) -> R) -> Result<R, Unavailable> {
        loop {
            let guard = self.state.lock();
            if let Some(state) = &mut *guard.try_borrow_mut().map_err(|_| Unavailable::Reentered)? {
                return state.nest(0, work);
            }
            drop(guard);
            self.wait_for_close()?;
        }
    }

    #[cold]
    fn wait_for_close(&self) -> Result<(), Unavailable> {
        drop(self.upkeep_thread.lock());
        if self.is_closed() {
            Err(Unavailable::Closed)
        } else {
            Ok(())
        }
    }

    /// Runs `work` under the lock, which then goes to a thread that is waiting for it.
    pub(super) fn with_state_fairly<R>(
        &self,
        work: impl FnOnce(&mut State) -> R,
    ) -> Result<R, Unavailable> {
        let guard = self.state.lock();
        let result = match &mut *guard.borrow_mut() {
            Some(state) => state.nest(0, work),
            None => Err(Unavailable::Closed),
        };
        ReentrantMutexGuard::unlock_fair(guard);
        result
    }

    /// Reads the cold values that a call is going to need, without the lock. The caller keeps them until the call has ended.
    #[inline(always)]
    pub(super) fn read_ahead(
        &self,
        db: DbIndex,
        command: Option<&'static Command>,
        words: &[&[u8]],
    ) -> Vec<ColdRead> {
        if self.is_tiering {
            self.read_cold_values(db, command, words)
        } else {
            Vec::new()
        }
    }

    #[inline(never)]
    fn read_cold_values(
        &self,
        db: DbIndex,
        command: Option<&'static Command>,
        words: &[&[u8]],
    ) -> Vec<ColdRead> {
        let mut reads = Vec::new();
        // If the store is not available, the call itself says so.
        _ = self.with_state(|state| {
            let Engine { keys, core, .. } = &mut state.engine;
            if keys.has_cold_values()
                && let Some(command) = command.or_else(|| core.table.called_by(words))
            {
                let mut started = Reads::new(&core.config);
                started.start(keys, db, command, words);
                reads = started.list;
                keys.submit_reads();
            }
        });
        reads.iter().for_each(ColdRead::wait);
        reads
    }

    /// Runs a call, and all that follows it.
    #[inline(always)]
    pub(super) fn call<R>(&self, work: impl FnOnce(&mut State) -> Result<R>) -> Result<R> {
        self.call_with(work)
    }

    #[inline(always)]
    fn call_with<R, E: From<Error>>(
        &self,
        work: impl FnOnce(&mut State) -> Result<R, E>,
    ) -> Result<R, E> {
        let mut followup = None;
        let result = self.with_state(|state| {
            state.read_clock();
            let result = work(state);
            followup = state.end_call();
            result
        });
        if let Some(followup) = followup {
            self.follow_up(*followup)?;
        }
        result.unwrap_or_else(|cause| Err(Error::from(cause).into()))
    }

    /// Repeats a call for as long as it gives `None`, which means that `CLIENT PAUSE` holds it up.
    #[inline(always)]
    pub(super) fn call_unpaused<R, E: From<Error>>(
        &self,
        mut work: impl FnMut(&mut State) -> Result<Option<R>, E>,
    ) -> Result<R, E> {
        loop {
            if let Some(result) = self.call_with(&mut work)? {
                return Ok(result);
            }
            thread::sleep(PAUSE_PERIOD);
        }
    }

    #[inline(never)]
    fn follow_up(&self, followup: Followup) -> Result<()> {
        if followup.needs_tick {
            self.upkeep.unpark();
        }
        followup.woken.into_iter().for_each(Waker::wake);
        let mut waits = followup
            .commit
            .map(DiskWait::Commit)
            .into_iter()
            .chain(followup.other_wait);
        waits.try_for_each(|wait| self.wait_for_disk(wait))
    }

    pub(super) fn wait_for_disk(&self, wait: DiskWait) -> Result<()> {
        loop {
            let seen = self.disk_events.count();
            let outcome = self.with_state(|state| {
                state.read_clock();
                wait.outcome(&mut state.engine)
            });
            match outcome {
                Ok(Some(outcome)) => return outcome,
                Ok(None) => self.disk_events.wait(seen),
                // Closing fsyncs the AOF, but need not take a snapshot.
                Err(Unavailable::Closed) if !matches!(wait, DiskWait::Dump { .. }) => return Ok(()),
                Err(cause) => return Err(cause.into()),
            }
        }
    }

    pub(super) fn close_session(&self, id: SessionId) {
        let closed = self.call(|state| {
            state.close_session(id);
            Ok(())
        });
        if closed.is_err() && !self.is_closed() {
            self.abandoned.lock().push(id);
            self.upkeep.unpark();
        }
    }

    /// Whether it has been closed, with all its data saved or for the last time.
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    /// Wakes all who are waiting, whatever state the engine is in.
    pub(super) fn wake_all(&self) {
        let wakers = self
            .state
            .lock()
            .borrow_mut()
            .as_mut()
            .map(State::take_all_wakers);
        wakers.into_iter().flatten().for_each(Waker::wake);
    }

    /// Saves the data and stops. If that fails, it stays open unless `is_forced`.
    pub(super) fn close(&self, is_forced: bool) -> Result<()> {
        if self.state.is_owned_by_current_thread() {
            return Err(Error::Reentered);
        }
        let mut upkeep_thread = self.upkeep_thread.lock();
        let Some(mut state) = self.state.lock().take() else {
            return Ok(());
        };
        let outcome = if state.depth > 0 {
            Err(Error::Poisoned)
        } else {
            state.read_clock();
            let Engine { keys, core, .. } = &mut state.engine;
            let saved = core.prepare_to_stop(keys, None);
            if let Err(cause) = &saved
                && !is_forced
            {
                self.state.lock().replace(Some(state));
                return Err(Error::Disk(format!("cannot save the data: {cause}")));
            }
            core.stop(keys);
            let failure = core.durability.aof.failure.clone();
            saved
                .and(failure.map_or(Ok(()), Err))
                .map_err(|cause| Error::Disk(format!("cannot save the data: {cause}")))
        };
        self.is_closed.store(true, Ordering::Release);
        let wakers = state.take_all_wakers();
        drop(state);
        let thread = upkeep_thread.take();
        drop(upkeep_thread);
        wakers.into_iter().for_each(Waker::wake);
        self.upkeep.unpark();
        // Waking a task on that thread can drop the last handle.
        if let Some(thread) = thread.filter(|own| own.thread().id() != thread::current().id()) {
            _ = thread.join();
        }
        outcome
    }
}
