//! The wake-up of blocked clients: their commands run again when a key is ready, or time out.

use mortise_store::{Keyspace, UnixMillis};

use crate::node::{Context, Core, Host};
use crate::protocol::{Error, SessionId, Source};
use crate::session::SessionState;
use crate::session::blocking::Parked;

impl Core {
    /// Ends a session's wait with an error, or as if its time were up, and says whether it was blocked.
    pub(crate) fn unblock(&mut self, id: SessionId, error: Option<&Error>) -> bool {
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
        // The data is still loading.
        if self.durability.loading.is_some() {
            return;
        }
        if std::mem::take(&mut self.blocked.has_pause_changed) {
            for &(_, id) in std::mem::take(&mut self.blocked.paused).keys() {
                self.retry_if_ready(keys, host, id);
            }
        }
        if std::mem::take(&mut self.blocked.has_acknowledgements) {
            self.blocked
                .keyless
                .clone()
                .keys()
                .for_each(|&(_, id)| self.retry(keys, host, id, true));
        }
        while let Some((db, key)) = self.blocked.ready.pop_front() {
            let mut last = None;
            loop {
                let type_name = keys.peek(db, &key).map(|entry| entry.value().type_name());
                let queues = if type_name.is_some() {
                    &self.blocked.waiters
                } else {
                    &self.blocked.woken_by_deletion
                };
                last = queues.of(db).and_then(|queues| queues.next(&key, last));
                let Some((_, id)) = last else { break };
                let wanted = self.sessions[id]
                    .parked
                    .as_ref()
                    .and_then(|parked| parked.wait.type_name);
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
            if let Some((has_time, _)) =
                wait.filter(|&(has_time, is_keyless)| has_time || is_keyless)
            {
                self.retry(keys, host, id, has_time);
            } else {
                self.unblock(id, None);
            }
        }
    }

    /// Retries a session, unless all of its keys still lack the type that it waits for.
    fn retry_if_ready(&mut self, keys: &mut Keyspace, host: &mut dyn Host, id: SessionId) {
        let session = &self.sessions[id];
        let Some(Parked { wait, .. }) = session.parked.as_deref() else {
            return;
        };
        let type_of = |key| {
            keys.peek(session.db, key)
                .map(|entry| entry.value().type_name())
        };
        if wait.type_name.is_none() || wait.keys.iter().any(|key| type_of(key) == wait.type_name) {
            self.retry(keys, host, id, true);
        }
    }

    fn retry(&mut self, keys: &mut Keyspace, host: &mut dyn Host, id: SessionId, may_park: bool) {
        if self.sessions[id].state != SessionState::Parked {
            self.blocked.remove(&mut self.sessions[id]);
        }
        let Some(mut parked) = self.sessions[id].parked.take() else {
            return;
        };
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
            self.blocked.timeouts.remove(&parked.timeout());
            parked.wait.retry_at = retry_at.max(keys.now());
            self.blocked.timeouts.insert(parked.timeout(), ());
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
