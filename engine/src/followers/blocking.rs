//! Parked sessions.
//!
//! A command that finds nothing to take asks to wait. It is simply run again whenever one of its keys
//! changes, the longest waiter first, until it replies or its time is up.

use std::collections::VecDeque;

use mortise_encodings::{allocation_size, buffer_size};

use super::registry::KeyRegistry;
use crate::clock::UnixMillis;
use crate::context::{Context, Core};
use crate::error::Error;
use crate::keyspace::{DbIndex, Keyspace};
use crate::session::Session;
use crate::source::Source;
use crate::table::{Command, OwnedCommand};
use crate::types::cow_map::CowSet;
use crate::{Host, SessionId, SessionState};

/// What a handler asks to wait for. With no keys, that is acknowledgements: it is run again when more have come,
/// and a last time when its time is up.
pub(crate) struct Wait {
    pub(crate) keys: Vec<Box<[u8]>>,
    /// A key wakes it only while it has this type. With `None`, any change does, deletion too.
    pub(crate) type_name: Option<&'static str>,
    pub(crate) deadline: UnixMillis,
    /// When to run it again even if no key has changed.
    pub(crate) retry_at: UnixMillis,
    /// Arguments to run it with, counted from its end, in place of those that it came with.
    pub(crate) last_words: Vec<Box<[u8]>>,
}

impl Wait {
    pub(crate) fn new(keys: &[&[u8]], type_name: Option<&'static str>, deadline: UnixMillis) -> Self {
        let keys = keys.iter().map(|&key| key.into()).collect();
        Self { keys, type_name, deadline, retry_at: UnixMillis::NEVER, last_words: Vec::new() }
    }
}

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
    mourners: KeyRegistry<Ticket>,
    /// One for each parked session.
    alarms: CowSet<(UnixMillis, Ticket)>,
    /// The keys that have changed and have waiters.
    stirred: VecDeque<(DbIndex, Box<[u8]>)>,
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
        let indexes = self.alarms.heap_bytes() + self.keyless.heap_bytes() + self.paused.heap_bytes();
        self.waiters.memory() + self.mourners.memory() + indexes + self.parked_bytes
    }

    pub(crate) fn len(&self) -> usize {
        self.alarms.len()
    }

    pub(crate) fn sessions(&self) -> impl Iterator<Item = SessionId> {
        self.alarms.keys().map(|&(_, (_, id))| id)
    }

    /// How many keys have waiters, and how many have some that a removal would wake.
    pub(crate) fn key_counts(&self) -> [usize; 2] {
        [self.waiters.len(), self.mourners.len()]
    }

    #[inline]
    pub(crate) fn is_stirred(&self) -> bool {
        !self.stirred.is_empty() || self.has_acknowledgements || self.has_pause_changed
    }

    pub(crate) fn wake_paused(&mut self) {
        self.has_pause_changed = !self.paused.is_empty();
    }

    pub(crate) fn stir_acknowledged(&mut self) {
        self.has_acknowledgements = !self.keyless.is_empty();
    }

    pub(crate) fn next_alarm(&self) -> UnixMillis {
        self.alarms.first_key().map_or(UnixMillis::NEVER, |&(time, _)| time)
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
                self.mourners.add(session.db, key, parked.ticket);
            }
        }
        if parked.wait.keys.is_empty() {
            self.keyless.insert(parked.ticket, ());
        }
        self.parked_bytes += parked.memory();
        self.alarms.insert(parked.alarm(), ());
        (session.parked, session.state) = (Some(Box::new(parked)), SessionState::Parked);
    }

    /// Makes a session ready again, and says whether it was parked.
    pub(super) fn remove(&mut self, session: &mut Session) -> bool {
        let Some(parked) = session.parked.take() else { return false };
        for key in &parked.wait.keys {
            self.waiters.remove(session.db, key, parked.ticket);
            self.mourners.remove(session.db, key, parked.ticket);
        }
        self.parked_bytes -= parked.memory();
        self.keyless.remove(&parked.ticket);
        self.paused.remove(&parked.ticket);
        self.alarms.remove(&parked.alarm());
        if session.state == SessionState::Parked {
            session.state = SessionState::Ready;
        }
        true
    }

    pub(super) fn stir(&mut self, db: DbIndex, key: &[u8]) {
        let is_repeat = self.stirred.back().is_some_and(|last| (last.0, &*last.1) == (db, key));
        if !is_repeat && self.waiters.of(db).is_some_and(|keys| keys.count(key) > 0) {
            self.stirred.push_back((db, key.into()));
        }
    }

    pub(super) fn stir_all(&mut self, db: DbIndex) {
        self.stirred.extend(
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
        while let Some((db, key)) = self.blocked.stirred.pop_front() {
            let mut last = None;
            loop {
                let type_name = keys.peek(db, &key).map(|entry| entry.value().type_name());
                let queues = if type_name.is_some() { &self.blocked.waiters } else { &self.blocked.mourners };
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
    pub(crate) fn ring_alarms(&mut self, keys: &mut Keyspace, host: &mut dyn Host) {
        while let Some(&(time, (_, id))) = self.blocked.alarms.first_key()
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
            self.blocked.alarms.remove(&parked.alarm());
            parked.wait.retry_at = retry_at.max(keys.now());
            self.blocked.alarms.insert(parked.alarm(), ());
        }
        let session = self.sessions.flag(id);
        session.parked = Some(parked);
        session.outbox.splice(..0, output);
        if retry_at.is_none() {
            self.blocked.remove(session);
        }
        self.end_unit();
    }
}
