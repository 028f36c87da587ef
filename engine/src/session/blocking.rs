//! Parked sessions.
//!
//! A command that finds nothing to take asks to wait. It is simply run again whenever one of its keys
//! changes, the longest waiter first, until it replies or its time is up.

use std::collections::VecDeque;

use mortise_encodings::{allocation_size, buffer_size};
use mortise_store::value::cow_map::CowSet;
use mortise_store::{DbIndex, Keyspace, UnixMillis};

use super::registry::KeyRegistry;
use crate::node::{Context, Core, Host};
use crate::protocol::command::{Command, OwnedCommand};
use crate::protocol::{Error, SessionId, Source, Wait};
use crate::session::{Session, SessionState};

/// A session's place in the queues.
type Ticket = (u64, SessionId);

pub(crate) struct Parked {
    command: OwnedCommand,
    wait: Wait,
    ticket: Ticket,
}

impl Parked {
    /// Its command, unless that waits for acknowledgements.
    pub(crate) fn command_with_keys(&self) -> Option<&OwnedCommand> {
        (!self.wait.keys.is_empty()).then_some(&self.command)
    }

    /// All its memory, with the box that it is in.
    fn memory(&self) -> usize {
        let keys: usize = self.wait.keys.iter().map(|key| allocation_size(key.len())).sum();
        let lists = buffer_size(&self.wait.keys) + buffer_size(&self.wait.last_words);
        allocation_size(size_of::<Self>()) + self.command.memory() + keys + lists
    }

    fn alarm(&self) -> (UnixMillis, Ticket) {
        (self.wait.deadline.min(self.wait.retry_at), self.ticket)
    }
}

#[derive(Default)]
pub(crate) struct Blocked {
    waiters: KeyRegistry<Ticket>,
    /// Those of the waiters that a missing key wakes.
    woken_by_deletion: KeyRegistry<Ticket>,
    /// One for each parked session.
    timeouts: CowSet<(UnixMillis, Ticket)>,
    /// The keys that have changed and have waiters.
    ready: VecDeque<(DbIndex, Box<[u8]>)>,
    tickets: u64,
    /// The memory of the parked commands.
    parked_bytes: usize,
    /// The sessions that wait for acknowledgements, and whether more have come.
    keyless: CowSet<Ticket>,
    has_acknowledgements: bool,
    /// The sessions that were woken during a pause, and whether that has changed since.
    paused: CowSet<Ticket>,
    has_pause_changed: bool,
}

impl Blocked {
    #[inline]
    pub(crate) fn memory(&self) -> usize {
        let indexes = self.timeouts.heap_bytes() + self.keyless.heap_bytes() + self.paused.heap_bytes();
        self.waiters.memory() + self.woken_by_deletion.memory() + indexes + self.parked_bytes
    }

    pub(crate) fn len(&self) -> usize {
        self.timeouts.len()
    }

    pub(crate) fn sessions(&self) -> impl Iterator<Item = SessionId> {
        self.timeouts.keys().map(|&(_, (_, id))| id)
    }

    /// How many keys have waiters, and how many have some that a removal would wake.
    pub(crate) fn key_counts(&self) -> [usize; 2] {
        [self.waiters.len(), self.woken_by_deletion.len()]
    }

    #[inline]
    pub(crate) fn has_ready_keys(&self) -> bool {
        !self.ready.is_empty() || self.has_acknowledgements || self.has_pause_changed
    }

    pub(crate) fn wake_paused(&mut self) {
        self.has_pause_changed = !self.paused.is_empty();
    }

    pub(crate) fn signal_acknowledged(&mut self) {
        self.has_acknowledgements = !self.keyless.is_empty();
    }

    pub(crate) fn next_timeout(&self) -> UnixMillis {
        self.timeouts.first_key().map_or(UnixMillis::NEVER, |&(time, _)| time)
    }

    pub(crate) fn park(
        &mut self,
        session: &mut Session,
        command: &'static Command,
        words: &[&[u8]],
        mut wait: Wait,
    ) {
        let mut command = OwnedCommand::new(command, words);
        command.words.splice(words.len() - wait.last_words.len().., wait.last_words.drain(..));
        self.tickets += 1;
        let parked = Parked { command, wait, ticket: (self.tickets, session.id) };
        for key in &parked.wait.keys {
            self.waiters.add(session.db, key, parked.ticket);
            if parked.wait.type_name.is_none() {
                self.woken_by_deletion.add(session.db, key, parked.ticket);
            }
        }
        if parked.wait.keys.is_empty() {
            self.keyless.insert(parked.ticket, ());
        }
        self.parked_bytes += parked.memory();
        self.timeouts.insert(parked.alarm(), ());
        (session.parked, session.state) = (Some(Box::new(parked)), SessionState::Parked);
    }

    /// Makes a session ready again, and says whether it was parked.
    pub(crate) fn remove(&mut self, session: &mut Session) -> bool {
        let Some(parked) = session.parked.take() else { return false };
        for key in &parked.wait.keys {
            self.waiters.remove(session.db, key, parked.ticket);
            self.woken_by_deletion.remove(session.db, key, parked.ticket);
        }
        self.parked_bytes -= parked.memory();
        self.keyless.remove(&parked.ticket);
        self.paused.remove(&parked.ticket);
        self.timeouts.remove(&parked.alarm());
        if session.state == SessionState::Parked {
            session.state = SessionState::Ready;
        }
        true
    }

    pub(crate) fn signal_ready(&mut self, db: DbIndex, key: &[u8]) {
        let is_repeat = self.ready.back().is_some_and(|last| (last.0, &*last.1) == (db, key));
        if !is_repeat && self.waiters.of(db).is_some_and(|keys| keys.count(key) > 0) {
            self.ready.push_back((db, key.into()));
        }
    }

    pub(crate) fn signal_all_ready(&mut self, db: DbIndex) {
        self.ready.extend(
            self.waiters.of(db).into_iter().flat_map(|keys| keys.names()).map(|key| (db, key.into())),
        );
    }
}

impl Core {
    /// Ends a session's wait with an error, or as if its time were up, and says whether it was waiting for a key or a sync.
    pub(crate) fn release(&mut self, id: SessionId, error: Option<&Error>) -> bool {
        let session = &mut self.sessions[id];
        let Some(command) = session.parked.as_ref().map(|parked| parked.command.command) else {
            return false;
        };
        self.blocked.remove(session);
        let is_muted = session.replying.drops_one();
        self.count_call(command, 0, error.is_some());
        error.inspect(|error| self.stats.count_error(error.text()));
        self.sessions.send(id, |reply| match error {
            _ if is_muted => {}
            Some(error) => reply.error(error.text()),
            None => reply.null_array(),
        });
        true
    }

    /// Serves the waiters of the keys that have changed, and of those that change in turn.
    pub(crate) fn serve_waiters(&mut self, keys: &mut Keyspace, host: &mut dyn Host) {
        // Half of the data may be missing.
        if self.durability.loading.is_some() {
            return;
        }
        if std::mem::take(&mut self.blocked.has_pause_changed) {
            for &(_, id) in std::mem::take(&mut self.blocked.paused).keys() {
                self.retry_if_ready(keys, host, id);
            }
        }
        if std::mem::take(&mut self.blocked.has_acknowledgements) {
            self.blocked.keyless.clone().keys().for_each(|&(_, id)| self.retry(keys, host, id, true));
        }
        while let Some((db, key)) = self.blocked.ready.pop_front() {
            let mut last = None;
            loop {
                let type_name = keys.peek(db, &key).map(|entry| entry.value().type_name());
                let queues =
                    if type_name.is_some() { &self.blocked.waiters } else { &self.blocked.woken_by_deletion };
                last = queues.of(db).and_then(|queues| queues.next(&key, last));
                let Some((_, id)) = last else { break };
                let wanted = self.sessions[id].parked.as_ref().and_then(|parked| parked.wait.type_name);
                if wanted.is_none() || wanted == type_name {
                    self.retry(keys, host, id, true);
                }
            }
        }
    }

    /// Answers or retries the sessions whose time has come.
    pub(crate) fn fire_timeouts(&mut self, keys: &mut Keyspace, host: &mut dyn Host) {
        while let Some(&(time, (_, id))) = self.blocked.timeouts.first_key()
            && time.has_passed(keys.now())
        {
            let wait = self.sessions[id]
                .parked
                .as_ref()
                .map(|parked| (time < parked.wait.deadline, parked.wait.keys.is_empty()));
            if let Some((has_time, _)) = wait.filter(|&(has_time, is_keyless)| has_time || is_keyless) {
                self.retry(keys, host, id, has_time);
            } else {
                self.release(id, None);
            }
        }
    }

    /// Retries a session, unless all of its keys still lack the type that it waits for.
    fn retry_if_ready(&mut self, keys: &mut Keyspace, host: &mut dyn Host, id: SessionId) {
        let session = &self.sessions[id];
        let Some(Parked { wait, .. }) = session.parked.as_deref() else { return };
        let type_of = |key| keys.peek(session.db, key).map(|entry| entry.value().type_name());
        if wait.type_name.is_none() || wait.keys.iter().any(|key| type_of(key) == wait.type_name) {
            self.retry(keys, host, id, true);
        }
    }

    fn retry(&mut self, keys: &mut Keyspace, host: &mut dyn Host, id: SessionId, may_park: bool) {
        if self.sessions[id].state != SessionState::Parked {
            self.blocked.remove(&mut self.sessions[id]);
        }
        let Some(mut parked) = self.sessions[id].parked.take() else { return };
        let mut output = Vec::new();
        let mut cx = Context::new(keys, self, id, &mut output, host).with_source(Source::Retry);
        cx.may_park = may_park;
        let (command, words) = (parked.command.command, parked.command.words());
        let is_paused = !parked.wait.keys.is_empty() && cx.must_pause(command, &words);
        let retry_at = if is_paused {
            cx.core.blocked.paused.insert(parked.ticket, ());
            Some(UnixMillis::NEVER)
        } else {
            // It cannot be put off for a later round, since the next waiter would overtake it.
            _ = cx.make_room(Some(command), &words);
            cx.limit_reply();
            let start = cx.reply.position();
            _ = cx.dispatch(Ok(command), &words);
            cx.pass_reply(start, Some(command));
            cx.wait.take().map(|wait| wait.retry_at)
        };
        drop(words);
        if let Some(retry_at) = retry_at {
            self.blocked.timeouts.remove(&parked.alarm());
            parked.wait.retry_at = retry_at.max(keys.now());
            self.blocked.timeouts.insert(parked.alarm(), ());
        }
        let session = self.sessions.flag(id);
        session.parked = Some(parked);
        session.outbox.splice(..0, output);
        if retry_at.is_none() {
            self.blocked.remove(session);
        }
        self.end_group();
    }
}
