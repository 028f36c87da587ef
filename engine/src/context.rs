//! What a handler works with, and the steps around every command.

use std::time::Duration;

use mortise_encodings::Rng;
use mortise_persistence::resp::ReplyWriter;

use crate::clock::Clock;
use crate::commands::Replies;
use crate::effects::Effects;
use crate::error::Error;
use crate::keyspace::{Class, Event, Keyspace};
use crate::session::{Session, Sessions};
use crate::table::{Command, Table};
use crate::{Config, Host, SessionId, SessionState};

/// What `INFO` counts outside the keyspace.
#[derive(Default)]
pub(crate) struct Stats {
    pub(crate) sessions_opened: u64,
    pub(crate) commands: u64,
    pub(crate) errors: u64,
}

/// All of an engine but its keys, so that a handler can hold a value and still reach the rest.
pub(crate) struct Core {
    pub(crate) config: Config,
    pub(crate) table: Table,
    pub(crate) sessions: Sessions,
    pub(crate) effects: Effects,
    pub(crate) stats: Stats,
    pub(crate) clock: Box<dyn Clock>,
    pub(crate) rng: Rng,
    pub(crate) started: Duration,
    /// Forty hexadecimal digits that tell this run from any other.
    pub(crate) run_id: String,
    pub(crate) is_shutting_down: bool,
}

impl Core {
    pub(crate) fn new(config: Config, clock: Box<dyn Clock>, mut rng: Rng) -> Self {
        Self {
            config,
            table: Table::new(),
            sessions: Sessions::default(),
            effects: Effects::default(),
            stats: Stats::default(),
            started: clock.now(),
            run_id: (0..5).map(|_| format!("{:08x}", rng.bits() as u32)).collect(),
            clock,
            rng,
            is_shutting_down: false,
        }
    }

    /// Has the journal keep the events that anyone follows.
    pub(crate) fn choose_events(&self, keys: &mut Keyspace) {
        keys.journal().follow(if self.effects.is_recording() { Class::EXPIRED } else { Class::empty() });
    }

    /// Tells those who follow keys what has happened to them.
    #[inline]
    pub(crate) fn follow_journal(&mut self, keys: &mut Keyspace) {
        if !keys.journal().is_empty() {
            keys.journal().drain(|db, key, event| {
                if event == Event::EXPIRED {
                    self.effects.add(db, &[b"DEL", key]);
                }
            });
        }
    }
}

pub(crate) struct Context<'a> {
    pub(crate) keys: &'a mut Keyspace,
    pub(crate) core: &'a mut Core,
    pub(crate) reply: ReplyWriter<'a>,
    pub(crate) host: &'a mut dyn Host,
    pub(crate) id: SessionId,
    /// The name of the running command, for the errors that give it.
    pub(crate) name: &'static str,
    /// Whether a blocking command may wait.
    pub(crate) may_park: bool,
}

impl<'a> Context<'a> {
    /// The context of an open session, whose replies go to `output`.
    #[inline]
    pub(crate) fn new(
        keys: &'a mut Keyspace,
        core: &'a mut Core,
        id: SessionId,
        output: &'a mut Vec<u8>,
        host: &'a mut dyn Host,
    ) -> Self {
        let session = &mut core.sessions[id];
        session.last_active = keys.now();
        keys.select(session.db);
        output.append(&mut session.outbox);
        let reply = ReplyWriter::new(output, session.protocol);
        Self { keys, core, reply, host, id, name: "", may_park: true }
    }

    #[inline]
    pub(crate) fn session(&mut self) -> &mut Session {
        &mut self.core.sessions[self.id]
    }

    /// Answers a command that the session sent. `found` is what the table has for its first word.
    #[inline]
    pub(crate) fn serve(&mut self, found: Option<&'static Command>, words: &[&[u8]]) {
        self.reply.set_ceiling(self.reply.position().saturating_add(self.core.config.max_reply_size));
        match Table::resolve(found, words) {
            Ok(command) => {
                let session = self.session();
                session.last_command = Some(command);
                self.run(command, words);
                self.session().commands_run += 1;
            }
            Err(_) if is_http(words[0]) => {
                tracing::warn!(
                    "closing a connection that sent an HTTP request: a web page may be attacking the server"
                );
                self.session().state = SessionState::Dropped;
            }
            Err(error) => self.fail(&error),
        }
        self.core.effects.end_unit();
    }

    /// Runs a command whose arity is right, and replies with its error if it has one.
    #[inline]
    pub(crate) fn run(&mut self, command: &'static Command, words: &[&[u8]]) {
        let (start, db, changes) = (self.reply.position(), self.keys.selected(), self.keys.changes());
        self.name = command.name;
        let outcome =
            (command.handler)(self, &words[command.name_words()..]).and_then(|()| self.reply.check_room());
        if let Err(error) = outcome {
            self.reply.rewind(start);
            self.fail(&error);
        }
        self.core.stats.commands += 1;
        self.core.follow_journal(self.keys);
        if self.core.effects.is_recording() {
            self.core.effects.end_command(db, words, self.keys.changes() != changes);
        }
    }

    /// The error of the running command having the wrong number of arguments.
    pub(crate) fn arity_error(&self) -> Error {
        Error::arity(self.name)
    }

    #[cold]
    fn fail(&mut self, error: &Error) {
        self.core.stats.errors += 1;
        self.reply.error(error.text());
    }
}

/// Whether a word starts a line that a browser sends before a body, whose lines would pass for commands.
fn is_http(word: &[u8]) -> bool {
    word.eq_ignore_ascii_case(b"post") || word.eq_ignore_ascii_case(b"host:")
}
