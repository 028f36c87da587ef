//! A session that one caller owns, and how that caller waits for it.

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use super::access::Shared;
use super::state::State;
use super::store::Store;
use super::{Error, Result};
use crate::api::Engine;
use crate::node::Action;
use crate::protocol::SessionId;
use crate::protocol::command::Flags;
use crate::session::SessionState;
use crate::session::blocking::Wake as WakeUp;

/// It is closed when it is dropped, which gives up any wait.
pub(super) struct Session {
    /// It does not keep the store open.
    store: Arc<Store>,
    pub(super) id: SessionId,
}

impl Session {
    pub(super) fn new(shared: &Shared, id: SessionId) -> Self {
        let store = Arc::clone(shared.store());
        Self { store, id }
    }

    /// Runs a command, unless it has a flag that is `refused`. Returns the session's output, or `Pending` if it blocks.
    pub(super) fn run(&self, words: &[&[u8]], refused: Flags) -> Result<Poll<Vec<u8>>> {
        let outcome = self.store.call_unpaused(|state| {
            if state.engine.core.sessions[self.id].state != SessionState::Ready {
                return Err(Error::Disconnected);
            }
            if state.must_pause(self.id, None, words) {
                return Ok(None);
            }
            let output = state.run_own_command(self.id, words, refused);
            match state.engine.core.sessions[self.id].state {
                SessionState::Parked => Ok(Some(Poll::Pending)),
                SessionState::Dropped => Err(Error::Disconnected),
                _ => Ok(Some(Poll::Ready(output))),
            }
        });
        // A wait for the disk can fail after the command has blocked.
        outcome.inspect_err(|_| self.cancel())
    }

    /// Retries the blocked command if it has been woken, with `action` or else with its handler. Returns the reply.
    pub(super) fn poll_blocked(
        &self,
        action: Option<&mut Action<'_>>,
        waker: &Waker,
    ) -> Poll<Result<Vec<u8>>> {
        let (output, outcome) = self.poll(waker, |state| {
            let parked = &state.engine.core.sessions[self.id].parked;
            if parked
                .as_ref()
                .is_some_and(|parked| parked.wake != WakeUp::Asleep)
            {
                retry(&mut state.engine, self.id, action);
            }
            state.engine.core.sessions[self.id].state == SessionState::Ready
        });
        outcome.inspect_err(|_| self.cancel())?;
        output.map_or(Poll::Pending, |output| Poll::Ready(Ok(output)))
    }

    /// Takes what has been pushed to the session. A failing disk loses none of it.
    pub(super) fn poll_pushes(&self, waker: &Waker) -> Poll<Result<Vec<u8>>> {
        let has_pushes = |state: &mut State| !state.engine.core.sessions[self.id].outbox.is_empty();
        match self.poll(waker, has_pushes) {
            (Some(output), _) => Poll::Ready(Ok(output)),
            (None, Err(error)) => Poll::Ready(Err(error)),
            (None, Ok(())) => Poll::Pending,
        }
    }

    /// Takes the outbox if `is_ready` says so. The call may still fail afterwards, in its wait for the disk.
    fn poll(
        &self,
        waker: &Waker,
        is_ready: impl FnOnce(&mut State) -> bool,
    ) -> (Option<Vec<u8>>, Result<()>) {
        let mut output = None;
        let outcome = self.store.call(|state| {
            let is_ready = is_ready(state);
            let core = &mut state.engine.core;
            let session = &mut core.sessions[self.id];
            if is_ready {
                let group_commit = &mut core.durability.group_commit;
                group_commit.flush_outbox(
                    self.id,
                    &mut session.pending_replies,
                    &mut session.outbox,
                );
                output = Some(std::mem::take(&mut session.outbox));
            } else if matches!(session.state, SessionState::Ready | SessionState::Parked) {
                state.register(self.id, waker);
            } else {
                return Err(Error::Disconnected);
            }
            Ok(())
        });
        (output, outcome)
    }

    /// Gives up the wait of a blocked command, and keeps the session.
    pub(super) fn cancel(&self) {
        // If the store cannot be called, no later command can run either.
        _ = self.store.call(|state| {
            let core = &mut state.engine.core;
            core.blocked.remove(&mut core.sessions[self.id]);
            core.sessions[self.id].outbox.clear();
            Ok(())
        });
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.store.close_session(self.id);
    }
}

fn retry(engine: &mut Engine, id: SessionId, mut action: Option<&mut Action<'_>>) {
    let Engine { keys, core, .. } = engine;
    core.run_again(keys, &mut (), id, true, &mut |cx, command, words| {
        let Some(action) = &mut action else {
            // An error is in the reply.
            _ = cx.dispatch(Ok(command), words);
            return;
        };
        let outcome = cx
            .admit(command, words)
            .and_then(|()| cx.run_action(command, words, action));
        if let Err(error) = outcome {
            cx.reply.error(error.text());
        }
    });
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Blocks the thread until `poll` is ready.
pub(super) fn block_on<T>(mut poll: impl FnMut(&Waker) -> Poll<T>) -> T {
    loop {
        if let Some(result) = block_until(None, &mut poll) {
            return result;
        }
    }
}

/// Blocks the thread until `poll` is ready, or until the deadline.
pub(super) fn block_until<T>(
    deadline: Option<Instant>,
    mut poll: impl FnMut(&Waker) -> Poll<T>,
) -> Option<T> {
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        if let Poll::Ready(result) = poll(&waker) {
            return Some(result);
        }
        match deadline {
            Some(deadline) => {
                thread::park_timeout(deadline.checked_duration_since(Instant::now())?)
            }
            None => thread::park(),
        }
    }
}
