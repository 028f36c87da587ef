//! Blocking pops and stream reads.

use std::fmt;
use std::ops::Range;
use std::pin::Pin;
use std::task::{self, Poll, Waker, ready};
use std::time::Duration;

use mortise_store::UnixMillis;

use super::access::Shared;
use super::methods::{self, millis};
use super::session::{self, Session};
use super::{Result, error};
use crate::commands::Context;
use crate::protocol::arguments::Args;
use crate::protocol::command::Command;
use crate::protocol::{self, Wait};

/// Takes what is there, if anything. It gets the command's words.
type Attempt<T> = Box<
    dyn FnMut(&mut Context<'_, '_>, Args<'_>) -> Result<Option<T>, protocol::Error> + Send + Sync,
>;

/// What a blocking method waits for.
pub(super) struct Request {
    pub(super) command: &'static Command,
    pub(super) words: Vec<Vec<u8>>,
    /// Which of the words are keys.
    pub(super) keys: Range<usize>,
    /// A key wakes it only while it has this type. With `None`, any change does.
    pub(super) type_name: Option<&'static str>,
    pub(super) timeout: Option<Duration>,
}

/// A blocking call that has not started. [`wait`](Self::wait) for it on a thread, or `.await` it under any runtime.
///
/// It gives `None` when its timeout has passed. Nothing is taken until the poll that returns it, so dropping the future loses
/// no element. Waiters are woken in order, but a call that comes just then may be faster.
#[must_use = "it does nothing until `.wait()` or `.await`"]
pub struct Waiting<T> {
    shared: Shared,
    request: Request,
    attempt: Attempt<T>,
    /// It has one while it is blocked.
    session: Option<Session>,
}

impl<T> Waiting<T> {
    pub(super) fn new(
        shared: &Shared,
        request: Request,
        attempt: impl FnMut(&mut Context<'_, '_>, Args<'_>) -> Result<Option<T>, protocol::Error>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self {
            shared: shared.clone(),
            request,
            attempt: Box::new(attempt),
            session: None,
        }
    }

    /// Blocks the thread until there is a result.
    pub fn wait(mut self) -> Result<Option<T>> {
        session::block_on(|waker| self.poll_with(waker))
    }

    fn poll_with(&mut self, waker: &Waker) -> Poll<Result<Option<T>>> {
        let request = &self.request;
        let words = methods::words(&[], &request.words);
        if !request.command.takes(words.len()) {
            return Poll::Ready(Err(protocol::Error::arity(request.command.name).into()));
        }
        let mut found = None;
        let mut action = |cx: &mut Context<'_, '_>| {
            found = (self.attempt)(cx, &words)?;
            if found.is_none() && request.timeout != Some(Duration::ZERO) {
                let deadline = request.timeout.map_or(UnixMillis::NEVER, |timeout| {
                    UnixMillis(cx.keys.now().0.saturating_add(millis(timeout)))
                });
                _ = cx.wait_for(Wait::new(
                    &words[request.keys.clone()],
                    request.type_name,
                    deadline,
                ));
            }
            Ok(())
        };
        if self.session.is_none() {
            let mut blocked = None;
            let started = self.shared.store().call_unpaused(|state| -> Result<_> {
                if state.must_pause(state.session, Some(request.command), &words) {
                    return Ok(None);
                }
                state.run_action(self.shared.db, request.command, &words, &mut action)?;
                blocked = state.take_blocked_session();
                Ok(Some(()))
            });
            self.session = blocked.map(|id| Session::new(&self.shared, id));
            started?;
        }
        if let Some(session) = &self.session {
            let output = ready!(session.poll_blocked(Some(&mut action), waker));
            self.session = None;
            // An action writes no reply, so any is a timeout or an error.
            if let output @ [_, ..] = &output?[..] {
                _ = error::reply_from(output)?;
            }
        }
        Poll::Ready(Ok(found))
    }
}

impl<T> Future for Waiting<T> {
    type Output = Result<Option<T>>;

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        self.get_mut().poll_with(cx.waker())
    }
}

impl<T> fmt::Debug for Waiting<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Waiting")
            .field("command", &self.request.command.name)
            .finish_non_exhaustive()
    }
}
