//! The sessions that are shown every command.

use std::fmt::Write;

use mortise_persistence::resp::quote_word;

use crate::node::Context;
use crate::protocol::Source;
use crate::protocol::command::{Command, Flags};
use crate::session::stats::redact;

impl Context<'_> {
    /// Shows the monitors a command, unless it is an administrator's or they have seen it.
    #[cold]
    pub(crate) fn show_monitors(&mut self, command: &Command, words: &[&[u8]]) {
        if command.flags.contains(Flags::ADMIN) || self.source == Source::Retry || self.is_loading()
        {
            return;
        }
        let source = match self.connection(self.id) {
            _ if self.source == Source::Script => "lua".into(),
            connection if connection.is_unix => {
                format!("unix:{}", connection.peer.trim_end_matches(":0"))
            }
            connection => connection.peer,
        };
        let now = self.core.clock.now();
        let mut line = format!(
            "{}.{:06} [{} {source}]",
            now.as_secs(),
            now.subsec_micros(),
            self.keys.selected()
        );
        redact(command, words)
            .into_iter()
            .for_each(|word| _ = write!(line, " {}", quote_word(word)));
        for &monitor in &self.core.monitors {
            self.core
                .sessions
                .send(monitor, |reply| reply.status(&line));
        }
    }
}
