//! A session of one's own, as a client of the server has.

use std::fmt;
use std::task::Poll;

use mortise_persistence::resp::Value;
use mortise_store::DbIndex;

use super::access::Shared;
use super::session::{self, Session};
use super::{Db, Result, error, methods};
use crate::protocol::command::Flags;

/// A connection without a socket. It has its own database, user, `WATCH`es and `MULTI`, and the ACL applies to it.
///
/// With the feature `redis`, it is a connection for that crate, both sync and async. A clone is another connection, on the
/// same database.
pub struct Connection {
    shared: Shared,
    /// It is opened by the first command.
    session: Option<Session>,
}

impl Db {
    /// A connection on this handle's database.
    pub fn connect(&self) -> Connection {
        Connection {
            shared: self.access.clone(),
            session: None,
        }
    }
}

impl Connection {
    /// Runs any command that has exactly one reply. An error reply is an `Err`. A blocking command blocks the thread.
    pub fn execute(&mut self, words: &[impl AsRef<[u8]>]) -> Result<Value> {
        error::reply_from(&self.run(&methods::words(&[], words))?)
    }

    /// Runs a command, and returns its reply in RESP.
    pub(super) fn run(&mut self, words: &[&[u8]]) -> Result<Vec<u8>> {
        let session = self.session()?;
        match session.run(words, Flags::NEEDS_SOCKET)? {
            Poll::Ready(output) => Ok(output),
            Poll::Pending => session::block_on(|waker| session.poll_blocked(None, waker)),
        }
    }

    pub(super) fn session(&mut self) -> Result<&Session> {
        let session = match self.session.take() {
            Some(session) => session,
            None => {
                let id = self.shared.store().call(|state| {
                    let id = state.engine.open_session();
                    state.engine.core.sessions[id].db = self.shared.db;
                    Ok(id)
                })?;
                Session::new(&self.shared, id)
            }
        };
        Ok(self.session.insert(session))
    }

    /// The database that it has selected.
    pub(super) fn database(&self) -> DbIndex {
        let selected = self.session.as_ref().and_then(|session| {
            let store = self.shared.store();
            store
                .call(|state| Ok(state.engine.core.sessions[session.id].db))
                .ok()
        });
        selected.unwrap_or(self.shared.db)
    }

    /// Whether it can still run commands.
    pub fn is_open(&self) -> bool {
        let is_open = self.shared.store().call(|state| {
            let sessions = &state.engine.core.sessions;
            Ok(self
                .session
                .as_ref()
                .is_none_or(|session| sessions[session.id].state == crate::SessionState::Ready))
        });
        is_open.unwrap_or(false)
    }
}

impl Clone for Connection {
    fn clone(&self) -> Self {
        Self {
            shared: self.shared.with_database(self.database()),
            session: None,
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
