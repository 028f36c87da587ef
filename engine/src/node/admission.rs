//! The checks that a command passes before it runs, and what its sender is told if one fails.
//!
//! | Source | Checks |
//! |---|---|
//! | Client | ACL, the session's mode, slot, loading, read-only or stale replica, memory, disk, replicas |
//! | Retry | The same, for a command that waits for keys. One that waits for acknowledgements changes nothing |
//! | Transaction | ACL. `EXEC` has passed the others for all of its commands |
//! | Script | What the script has declared, ACL and slot. Memory, disk and replicas, until its first write |
//! | AOF, primary | Only that it is a command which is ever propagated |
//!
//! A pause fails no command, and only delays it: see [`Core::must_pause`].

use crate::cluster::ScriptSlot;
use crate::durability::Durability;
use crate::node::{Context, Core};
use crate::protocol::command::{Command, Flags};
use crate::protocol::{Error, ErrorKind, Outcome, Source};
use crate::replication::Phase;

/// What decides on the commands of a running script.
#[derive(Clone, Copy, Default)]
pub(crate) struct ScriptRules {
    pub(crate) is_read_only: bool,
    /// Whether it started with memory over the limit, or with arguments larger than the limit, and has not declared
    /// that it may write all the same.
    pub(crate) lacks_memory: bool,
    pub(crate) has_written: bool,
    pub(crate) slot: ScriptSlot,
}

impl Core {
    #[inline(always)]
    fn refuses_writes(&self) -> bool {
        self.durability.refusal.is_some()
            || self.replication.lacks_replicas
            || self.replication.is_replica()
    }

    fn is_read_only(&self) -> bool {
        self.replication.is_replica() && self.config.replication.is_read_only
    }

    /// Whether this is a replica that must not answer from the data that it has.
    pub(crate) fn is_stale(&self) -> bool {
        !self.config.replication.serves_stale
            && self.replication.is_replica()
            && self.replication.upstream.phase != Phase::Up
    }

    /// Fails on a read-only replica, and while a write could not be made to last: the disk fails, or too few replicas
    /// keep up.
    pub(crate) fn check_writable(&self) -> Result<(), Error> {
        match &self.durability.refusal {
            _ if self.is_read_only() => Err(Error::READ_ONLY),
            Some(refusal) => Err(refusal.clone()),
            None if self.replication.lacks_replicas => Err(Error::NO_REPLICAS),
            None => Ok(()),
        }
    }
}

impl Context<'_> {
    /// Checks that `command` may run now.
    #[inline(always)]
    pub(crate) fn admit(&mut self, command: &'static Command, words: &[&[u8]]) -> Outcome {
        if self.source == Source::Client {
            self.admit_from_client(command, words)
        } else {
            self.admit_from_elsewhere(command, words)
        }
    }

    #[inline(never)]
    fn admit_from_elsewhere(&mut self, command: &'static Command, words: &[&[u8]]) -> Outcome {
        match self.source {
            Source::Retry if !command.keys.is_empty() => {
                self.authorize(command, words)?;
                self.route_fully(command, words)?;
                self.check_server_state(command, words)
            }
            Source::Script => self.admit_from_script(command, words),
            source if source.is_replay() => self.admit_replayed(command),
            _ => self.authorize(command, words),
        }
    }

    #[inline(always)]
    fn admit_from_client(&mut self, command: &'static Command, words: &[&[u8]]) -> Outcome {
        self.session().last_command = Some(command);
        self.authorize(command, words)?;
        let session = self.session();
        if session.transaction.is_some() && command.flags.contains(Flags::NO_MULTI) {
            return Err(Error::NOT_IN_TRANSACTION);
        }
        if session.only_listens() && !command.flags.contains(Flags::WHILE_SUBSCRIBED) {
            return Err(not_while_subscribed(command));
        }
        if session.is_replica && !command.flags.contains(Flags::FROM_REPLICA) {
            return Err(self.drop_talkative_replica(command));
        }
        self.route(command, words)?;
        self.check_server_state(command, words)?;
        if self.core.config.memory.limit > 0 && command.flags.contains(Flags::GROWS) {
            let queued = self
                .session()
                .transaction
                .as_ref()
                .map_or(0, |transaction| transaction.most_stored_bytes);
            self.limits()
                .check_fits(queued + command.most_stored_bytes(words))?;
        }
        match &self.core.scripts.busy {
            Some(busy) if !command.flags.contains(Flags::ALLOW_BUSY) => Err(busy.error()),
            _ => Ok(()),
        }
    }

    /// Checks a call from a session that has no ACL rules, transaction or subscription, such as that of a `Db`.
    #[inline(always)]
    pub(crate) fn admit_unrestricted(&mut self, command: &Command, words: &[&[u8]]) -> Outcome {
        self.check_server_state(command, words)?;
        if self.core.config.memory.limit > 0 {
            self.limits().check_fits(command.most_stored_bytes(words))?;
        }
        Ok(())
    }

    /// Checks a command of a `Db`'s transaction. As with a script, one that has begun to write goes on.
    pub(crate) fn admit_to_transaction(
        &mut self,
        command: &'static Command,
        words: &[&[u8]],
        has_written: bool,
    ) -> Outcome {
        if command.flags.contains(Flags::NO_MULTI) {
            Err(Error::NOT_IN_TRANSACTION)
        } else if has_written {
            self.limits().check_fits(command.most_stored_bytes(words))
        } else {
            self.admit_unrestricted(command, words)
        }
    }

    pub(crate) fn admit_replayed(&self, command: &Command) -> Outcome {
        match self.source {
            _ if command.may_be_replayed() => Ok(()),
            Source::Primary(_) => Err(Error::of(
                ErrorKind::Unsupported,
                "it has no place in the stream",
            )),
            _ => Err(Error::of(ErrorKind::Unsupported, "it is unknown in an AOF")),
        }
    }

    fn admit_from_script(&mut self, command: &Command, words: &[&[u8]]) -> Outcome {
        let (flags, mut rules) = (command.flags, self.script);
        let may_debug = self.core.switches.scripts_may_debug && flags.contains(Flags::DEBUG);
        if flags.contains(Flags::NOSCRIPT) && !may_debug {
            return Err(Error::NOT_FROM_SCRIPT);
        }
        if rules.is_read_only && flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE) {
            return Err(Error::new(
                "ERR Write commands are not allowed from read-only scripts.",
            ));
        }
        if !self.is_replayed() {
            // A script that has begun to write goes on, so that it stays whole.
            if rules.lacks_memory && flags.contains(Flags::DENYOOM) && !rules.has_written {
                return Err(Error::OUT_OF_MEMORY);
            }
            if !self.core.limit.is_exceeded() {
                self.limits().check_fits(command.most_stored_bytes(words))?;
            }
            if flags.contains(Flags::WRITE) && !rules.has_written {
                self.core.check_writable()?;
            }
            if self.core.is_stale() && !flags.contains(Flags::STALE) {
                return Err(Error::new(
                    "ERR Can not execute the command on a stale replica",
                ));
            }
            self.authorize(command, words)?;
            if self.core.cluster.is_some() {
                self.route_in_script(command, words, &mut rules.slot)?;
            }
        }
        rules.has_written |= flags.contains(Flags::WRITE) && !self.keys.has_undo_log();
        self.script = rules;
        Ok(())
    }

    /// Fails if the server is loading, has stopped, is out of memory or cannot take writes, and the command minds that.
    #[inline(always)]
    fn check_server_state(&self, command: &Command, words: &[&[u8]]) -> Outcome {
        let Core {
            durability,
            is_stopped,
            limit,
            ..
        } = &self.core;
        if self.core.refuses_writes()
            || limit.is_exceeded()
            || durability.loading.is_some()
            || *is_stopped
        {
            return self.check_degraded_state(command, words);
        }
        Ok(())
    }

    #[cold]
    fn check_degraded_state(&self, command: &Command, words: &[&[u8]]) -> Result<(), Error> {
        let queue = self.core.sessions[self.id]
            .transaction
            .iter()
            .flat_map(|transaction| &transaction.queue);
        let queue = queue.filter(|_| command.flags.contains(Flags::EXEC));
        let all = queue.clone().map(|queued| queued.command).chain([command]);
        let all_have = |flag| all.clone().all(|command| command.flags.contains(flag));
        let writes = all
            .clone()
            .any(|command| command.flags.contains(Flags::WRITE));
        let mut calls = queue
            .map(|queued| (queued.command, queued.words.get(1).map(|word| &**word)))
            .chain([(command, words.get(1).copied())]);
        match &self.core.durability {
            _ if self.core.is_stopped => Err(Error::new("ERR The server has shut down")),
            _ if writes && self.core.is_read_only() => Err(Error::READ_ONLY),
            Durability {
                loading: Some(_), ..
            } if !all_have(Flags::LOADING) => Err(Error::LOADING),
            _ if self.core.is_stale() && !all_have(Flags::STALE) => Err(Error::STALE),
            Durability { loading: None, .. }
                if self.core.limit.is_exceeded()
                    && calls.any(|(command, script)| {
                        self.core.scripts.needs_memory(command, script)
                    }) =>
            {
                Err(Error::OUT_OF_MEMORY)
            }
            _ if writes => self.core.check_writable(),
            _ => Ok(()),
        }
    }

    /// Its connection carries the stream, which must not contain replies.
    #[cold]
    fn drop_talkative_replica(&mut self, command: &Command) -> Error {
        tracing::warn!(
            "dropping the replica that is client {}: it has sent {}",
            self.id.number(),
            command.name
        );
        self.core.disconnect(self.id, None);
        Error::new("ERR A replica can send only REPLCONF and PING")
    }

    /// Replies with the error for which a command is not run, and returns it. A client that speaks HTTP is dropped.
    #[cold]
    pub(crate) fn refuse(&mut self, words: &[&[u8]], error: Error) -> Error {
        if self.source == Source::Client && is_http(words[0]) {
            tracing::warn!(
                "closing a connection that sent an HTTP request: a web page may be attacking the server"
            );
            self.core.sessions.mark_dropped(self.id);
            return error;
        }
        self.reject(words, error)
    }

    /// Counts a command as rejected, aborts its transaction and replies with the error, which it returns.
    #[cold]
    pub(crate) fn reject(&mut self, words: &[&[u8]], mut error: Error) -> Error {
        let command = self.core.table.called_by(words);
        let session = &mut self.core.sessions[self.id];
        if self.source == Source::Client {
            if command.is_some_and(|command| command.flags.contains(Flags::EXEC)) {
                session.transaction = None;
                self.core.watches.clear(session);
                if error.kind() != ErrorKind::Redirect {
                    error = error.as_abort();
                }
            } else if let Some(transaction) = &mut session.transaction {
                transaction.is_cancelled = true;
            }
        }
        if let Some(command) = command {
            self.core.stats.of_mut(command).rejected += 1;
        }
        self.core.stats.count_error(error.text());
        self.reply.error(error.text());
        error
    }
}

#[cold]
fn not_while_subscribed(command: &Command) -> Error {
    let allowed =
        "only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context";
    format!("ERR Can't execute '{}': {allowed}", command.name).into()
}

/// Whether a word starts a line that a browser sends before a body, whose lines would pass for commands.
fn is_http(word: &[u8]) -> bool {
    word.eq_ignore_ascii_case(b"post") || word.eq_ignore_ascii_case(b"host:")
}
