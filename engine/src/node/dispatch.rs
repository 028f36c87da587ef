//! The one path on which a command runs, whatever its [`Source`]: it is checked, run, counted and propagated.

use mortise_store::DbIndex;

use super::handlers::Handler;
use crate::commands;
use crate::node::{Context, Core};
use crate::propagation::Readers;
use crate::protocol::command::{Command, Flags, OwnedCommand, Table};
use crate::protocol::{Error, ErrorKind, Outcome, Replies, Source};
use crate::session::Replying;
use crate::session::acl::AuthState;
use crate::value_type::UntypedCall;

/// A command's logic, which a typed method supplies in place of the handler. It parses no words and writes no reply.
pub(crate) type Action<'a> = dyn FnMut(&mut commands::Context<'_, '_>) -> Outcome + 'a;

impl<'a> Context<'a> {
    /// Checks a command as its source requires, and runs or queues it. `resolved` is what the table has for `words`.
    ///
    /// An error is written to the reply, and returned too.
    #[inline(always)]
    pub(crate) fn dispatch(
        &mut self,
        resolved: Result<&'static Command, Error>,
        words: &[&[u8]],
    ) -> Outcome {
        let command = match resolved {
            Ok(command) => command,
            Err(error) => return Err(self.refuse(words, error)),
        };
        if let Err(error) = self.admit(command, words) {
            return Err(self.refuse(words, error));
        }
        if self.must_queue(command) {
            self.queue(command, words);
            return Ok(());
        }
        self.run(command, words)
    }

    /// Answers a command that the session sent. `found` is what the table has for its first word.
    #[inline(never)]
    pub(crate) fn serve(&mut self, found: Option<&'static Command>, words: &[&[u8]]) {
        self.limit_reply();
        let start = self.reply.position();
        if self.core.scripts.busy.is_some() {
            return self.serve_while_busy(found, words);
        }
        let resolved = Table::resolve(found, words);
        let command = resolved.as_ref().ok().copied();
        self.has_run = false;
        _ = self.dispatch(resolved, words);
        let ran = command.filter(|_| self.has_run);
        self.pass_reply(start, ran);
        if let Some(command) = ran {
            self.finish(command, words);
        }
    }

    /// Comes before a client's commands, and after any that may have changed its session or the node. Says whether data
    /// commands may take [`serve_unrestricted`](Self::serve_unrestricted). No data command changes that.
    #[inline]
    pub(crate) fn prepare_for_commands(&mut self) -> bool {
        let core = &*self.core;
        let session = &core.sessions[self.id];
        self.output_limit = core.sessions.hard_output_limit(self.id);
        session.auth == AuthState::Full
            && session.transaction.is_none()
            && session.subscriptions.is_empty()
            && session.replying == Replying::On
            && !session.is_replica
            && !core.pause.is_on()
            && core.scripts.busy.is_none()
            && core.monitors.is_empty()
    }

    /// As [`serve`](Self::serve), without the checks that cannot fail. The command has as many words as it takes.
    #[inline(always)]
    pub(crate) fn serve_unrestricted(&mut self, command: &'static Command, words: &[&[u8]]) {
        self.limit_reply();
        let start = self.reply.position();
        self.session().last_command = Some(command);
        let routed = self.route(command, words);
        if let Err(error) = routed.and_then(|()| self.admit_unrestricted(command, words)) {
            self.reject(words, error);
            return self.pass_reply(start, None);
        }
        // An error is in the reply.
        _ = self.run_inline(command, words);
        if self.needs_finishing() {
            self.pass_reply(start, Some(command));
            self.finish(command, words);
        } else {
            self.session().commands_run += 1;
        }
    }

    /// Drops the reply that starts at `start` if the session wants none, and holds it back if it must wait for the disk.
    #[inline(always)]
    pub(crate) fn pass_reply(&mut self, start: usize, ran: Option<&Command>) {
        let Core {
            durability,
            sessions,
            ..
        } = self.core;
        // A subscription is confirmed by a push, which is no reply.
        if self.wait.is_none()
            && sessions[self.id].replying.drops_one()
            && !ran.is_some_and(|command| command.flags.contains(Flags::SUBSCRIPTION))
        {
            self.reply.rewind(start);
        }
        if durability.group_commit.is_engaged {
            durability.group_commit.hold_reply_if_needed(
                self.id,
                &mut sessions[self.id].pending_replies,
                &mut self.reply,
                start,
            );
        }
    }

    /// Answers a command while a script holds the engine, whose atomic group must not end and whose writes nobody may see.
    #[cold]
    fn serve_while_busy(&mut self, found: Option<&'static Command>, words: &[&[u8]]) {
        const MOST_DEBUGGER_COMMANDS: usize = 1024;
        let start = self.reply.position();
        let aside = self.core.durability.group_commit.set_aside();
        match self
            .core
            .scripts
            .busy
            .as_mut()
            .filter(|busy| busy.caller == self.id)
            .map(|busy| &mut busy.debugger_input)
        {
            Some(Some(input)) if input.len() < MOST_DEBUGGER_COMMANDS => {
                input.push_back(words.iter().map(|&word| word.into()).collect())
            }
            Some(_) => self.core.sessions.mark_dropped(self.id),
            None => _ = self.dispatch(Table::resolve(found, words), words),
        }
        self.pass_reply(start, found);
        self.core.durability.group_commit.take_up(aside);
    }

    #[inline]
    fn must_queue(&mut self, command: &Command) -> bool {
        self.session().transaction.is_some()
            && self.source == Source::Client
            && !command.flags.contains(Flags::NOT_QUEUED)
    }

    /// Whether serving `command` now may run a script.
    #[inline]
    pub(crate) fn may_run_script(&mut self, command: &Command) -> bool {
        let is_script = |command: &Command| command.flags.contains(Flags::SCRIPT);
        match &self.session().transaction {
            None => is_script(command),
            Some(transaction) => {
                command.flags.contains(Flags::EXEC)
                    && transaction
                        .queue
                        .iter()
                        .any(|queued| is_script(queued.command))
            }
        }
    }

    /// Starts counting the next reply against `max-reply-size` and the connection's output limit.
    #[inline(always)]
    pub(crate) fn limit_reply(&mut self) {
        let most = self.limits().reply_len.min(self.output_limit);
        self.reply
            .set_ceiling(self.reply.total_len().saturating_add(most));
    }

    fn queue(&mut self, command: &'static Command, words: &[&[u8]]) {
        let (queued, limit) = (
            OwnedCommand::new(command, words),
            self.core.config.client_query_buffer_limit(),
        );
        let transaction = self.session().transaction.get_or_insert_default();
        transaction.stored_bytes += command.stored_bytes(words);
        transaction.most_stored_bytes += command.most_stored_bytes(words);
        transaction.may_grow |= command.may_grow();
        transaction.push(queued);
        if transaction.bytes > limit {
            tracing::warn!(
                "dropping client {}: its transaction is over client-query-buffer-limit",
                self.id.number()
            );
            self.core.sessions.mark_dropped(self.id);
            self.core.stats.queue_overflows += 1;
        }
        self.reply.raw(b"+QUEUED\r\n");
    }

    /// What follows a command that the session sent, once nothing of it is left to run.
    #[inline]
    pub(crate) fn finish(&mut self, command: &'static Command, words: &[&[u8]]) {
        self.core.end_group();
        if let Some(wait) = self.wait.take() {
            self.core
                .blocked
                .park(&mut self.core.sessions[self.id], command, words, wait);
            self.core.choose_events(self.keys);
        }
        if self.core.blocked.has_ready_keys() {
            // What has been pushed may have expired during a long transaction.
            self.keys.set_now(self.core.clock.now().into());
            self.core.serve_waiters(self.keys, self.host);
            self.keys.select(self.core.sessions[self.id].db);
        }
        if self.core.durability.has_actions {
            self.core.apply_actions(self.keys);
        }
        let session = &mut self.core.sessions[self.id];
        // A command that waits is counted when it ends.
        session.commands_run += u64::from(session.parked.is_none());
        if let Some(tracking) = &mut session.tracking {
            tracking.has_opted &= command.is_subcommand && command.group == "connection"
                || session.transaction.is_some();
        }
        self.flush_outbox();
    }

    /// As [`finish`](Self::finish), after an action. Mostly there is nothing to do.
    #[inline(always)]
    pub(crate) fn finish_action(&mut self, command: &'static Command, words: &[&[u8]]) {
        if self.needs_finishing() {
            self.pass_reply(0, Some(command));
            self.finish(command, words);
        }
    }

    /// Whether a data command of an unrestricted session may have left anything for [`finish`](Self::finish) to do.
    #[inline(always)]
    fn needs_finishing(&self) -> bool {
        let Core {
            effects,
            durability,
            blocked,
            tracker,
            ..
        } = &*self.core;
        effects.is_recording()
            || durability.group_commit.is_engaged
            || durability.has_actions
            || blocked.has_ready_keys()
            || tracker.is_in_use()
            || self.wait.is_some()
    }

    /// Runs a command that has been admitted, and replies with its error if it has one.
    #[inline(never)]
    fn run(&mut self, command: &'static Command, words: &[&[u8]]) -> Outcome {
        self.run_inline(command, words)
    }

    #[inline(always)]
    fn run_inline(&mut self, command: &'static Command, words: &[&[u8]]) -> Outcome {
        let (start, db, changes) = (
            self.reply.position(),
            self.keys.selected(),
            self.keys.changes(),
        );
        let (lap, is_script) = (
            self.core.timing.lap(),
            command.flags.contains(Flags::SCRIPT),
        );
        let is_write = command.flags.contains(Flags::WRITE);
        self.has_run = true;
        if is_script && !self.core.monitors.is_empty() {
            self.show_monitors(command, words);
        }
        self.reply.keep_whole(is_write);
        let mut outcome = if self.uses_tier() {
            self.with_cold_values(command, words, |cx| cx.call_handler(command, words))
        } else {
            self.call_handler(command, words)
        };
        let has_changed = is_write && self.keys.changes() != changes;
        if self.reply.overflowed() && outcome.is_ok() {
            // An error means that nothing has changed, so a write that has been made keeps its reply.
            if has_changed {
                self.reply.accept_overflow()
            } else {
                outcome = self.reply.check_room()
            }
        }
        let has_failed = outcome.is_err() || is_script && self.counts_returned_error(start);
        if let Err(error) = &outcome {
            self.reply.rewind(start);
            self.fail(command, words, error);
        }
        if self.wait.is_none() && !self.is_loading() {
            self.account_for(command, words, lap, start, has_failed);
        }
        if !self.core.monitors.is_empty() && !is_script {
            self.show_monitors(command, words);
        }
        self.propagate(command, words, db, has_changed);
        if self.core.tracker.is_in_use()
            && self.session().tracking.is_some()
            && command.flags & (Flags::READONLY | Flags::SCRIPT) == Flags::READONLY
        {
            let Core {
                tracker,
                config,
                sessions,
                ..
            } = self.core;
            tracker.remember(
                self.id,
                command.keys_in(words),
                config.tracking_table_max_keys,
                sessions,
            );
        }
        outcome
    }

    /// As [`run`](Self::run), with an action in place of the handler. The call is counted, and not timed.
    #[inline(always)]
    pub(crate) fn run_action(
        &mut self,
        command: &'static Command,
        words: &[&[u8]],
        action: &mut Action<'_>,
    ) -> Outcome {
        let db = self.keys.selected();
        let changes = self.keys.changes();
        let outcome = if self.uses_tier() {
            self.with_cold_values(command, words, |cx| {
                action(&mut cx.data_context(command, false))
            })
        } else {
            action(&mut self.data_context(command, false))
        };
        let has_changed = self.keys.changes() != changes;
        if let Err(error) = &outcome {
            self.core.stats.count_error(error.text());
        }
        if self.wait.is_none() {
            self.core.stats.count_call(command, outcome.is_err());
        }
        if !self.core.monitors.is_empty() {
            self.show_monitors(command, words);
        }
        self.propagate(command, words, db, has_changed);
        outcome
    }

    /// Passes what a command has done to the keyspace observers, the AOF and the replicas.
    #[inline(always)]
    fn propagate(&mut self, command: &Command, words: &[&[u8]], db: DbIndex, has_changed: bool) {
        self.core.notify_observers(self.keys, Some(self.id));
        if self.core.effects.is_recording() || self.core.durability.group_commit.is_engaged {
            let readers = if self.core.config.renamed.is_empty() {
                self.core.effects.end_command(db, words, has_changed)
            } else {
                self.core
                    .effects
                    .end_command(db, &command.as_declared(words), has_changed)
            };
            if command.keys.is_empty()
                && command.flags.contains(Flags::READONLY)
                && !self.source.is_nested()
            {
                self.core.effects.skip_multi();
            }
            // A replica acknowledges only whole atomic groups, so any offset inside one stands for its end.
            if readers.contains(Readers::REPLICAS) && self.core.replication.writes_stream() {
                self.session().last_effect = self.core.stream_offset();
            }
            let is_aof_on = readers.contains(Readers::AOF);
            self.core.durability.group_commit.note(
                self.keys,
                command,
                words,
                has_changed,
                is_aof_on,
            );
        }
    }

    #[inline(always)]
    fn data_context(
        &mut self,
        command: &Command,
        may_read_any_key: bool,
    ) -> commands::Context<'_, 'a> {
        commands::Context {
            keys: self.keys,
            reply: &mut self.reply,
            config: &self.core.config,
            effects: &mut self.core.effects,
            rng: &mut self.core.rng,
            name: command.name,
            root: self.root,
            wait: if self.may_park {
                Some(&mut self.wait)
            } else {
                None
            },
            is_replica: self.core.replication.is_replica(),
            may_read_any_key,
        }
    }

    #[inline(always)]
    fn call_handler(&mut self, command: &'static Command, words: &[&[u8]]) -> Outcome {
        let args = &words[command.name_words()..];
        match Handler::of(command) {
            Handler::Data(handler) => {
                let may_read_any_key =
                    command.flags.contains(Flags::SORTS) && self.may_read_any_key(command, words);
                handler(&mut self.data_context(command, may_read_any_key), args)
            }
            Handler::Node(handler) => {
                self.name = command.name;
                self.flags = command.flags;
                handler(self, args)
            }
            Handler::Registered => self.call_registered(command, args),
        }
    }

    #[inline(never)]
    fn call_registered(&mut self, command: &Command, args: &[&[u8]]) -> Outcome {
        let limits = self.limits();
        let Core {
            config,
            effects,
            rng,
            ..
        } = self.core;
        let call = UntypedCall {
            keys: self.keys,
            reply: &mut self.reply,
            effects,
            rng,
            limits,
            encodings: &config.encodings,
            source: self.root,
            name: command.name,
        };
        config.types.run(command.number(), call, args)
    }

    #[cold]
    fn may_read_any_key(&self, command: &Command, words: &[&[u8]]) -> bool {
        self.core.sessions[self.id]
            .user
            .as_ref()
            .is_none_or(|user| user.may_read_any_key(command, words))
    }

    /// Replies with the error that a handler has ended with.
    #[cold]
    fn fail(&mut self, command: &Command, words: &[&[u8]], error: &Error) {
        let mut error = error.clone();
        if error.kind() == ErrorKind::ReplyTooLarge && self.output_limit < self.limits().reply_len {
            return self.core.sessions.drop_for_output(self.id);
        }
        if error.kind() == ErrorKind::SubcommandSyntax {
            let advice = format!(
                "'. Try {} HELP.",
                command
                    .name
                    .split('|')
                    .next()
                    .unwrap_or_default()
                    .to_uppercase()
            );
            let name = &words[1][..words[1].len().min(128)];
            error = Error::quoting(&String::from_utf8_lossy(error.text()), name, &advice);
        }
        if !std::mem::take(&mut self.is_error_counted) {
            self.core.stats.count_error(error.text());
        }
        self.reply.error(error.text());
    }

    /// Counts the reply at `start` if it is an error, and says whether it is.
    fn counts_returned_error(&mut self, start: usize) -> bool {
        let error = self.reply.since(start).strip_prefix(b"-");
        error
            .inspect(|text| self.core.stats.count_error(text))
            .is_some()
    }
}
