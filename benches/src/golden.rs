//! Golden scripts: commands with the replies that real Redis gave.
//!
//! ```text
//! # A comment.
//! ZSCORE board ann
//!   => "1.5"
//!   3> double(1.5)
//! ```
//!
//! The first reply is in RESP2. The second is in RESP3, and is left out where it reads the same.

use std::fmt::Write;
use std::io;

use mortise_engine::Value;
use mortise_persistence::resp::split_words;

use crate::command::{Words, words};
use crate::compare::meaning_within;

/// The script, with the replies that `run` gives in place of those that it has. It starts from no data.
pub fn rewrite(
    script: &str,
    mut run: impl FnMut(&[Words]) -> io::Result<Vec<Value>>,
) -> io::Result<String> {
    let mut lines = Vec::new();
    for (line, number) in script.lines().map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            lines.push((line, None));
        } else if !line.starts_with("=>") && !line.starts_with("3>") {
            let command = split_words(line.as_bytes())
                .map_err(|error| io::Error::other(format!("line {number}: {error}")))?;
            lines.push((line, Some(command)));
        }
    }
    let commands: Vec<Words> = lines
        .iter()
        .filter_map(|(_, command)| command.clone())
        .collect();
    let mut replies_in = |hello| -> io::Result<Vec<String>> {
        run(&["RESET", "FLUSHALL", hello].map(words))?;
        let mut queued = Vec::new();
        let show = |(command, reply): (&Words, Value)| {
            let text = meaning_within(&queued, command, reply).to_string();
            if text == "+QUEUED" {
                queued.push(command.clone())
            } else {
                queued.clear()
            }
            text
        };
        Ok(commands.iter().zip(run(&commands)?).map(show).collect())
    };
    let mut replies = replies_in("HELLO 2")?
        .into_iter()
        .zip(replies_in("HELLO 3")?);
    let mut text = String::new();
    for (line, command) in lines {
        _ = writeln!(text, "{line}");
        match command.and_then(|_| replies.next()) {
            Some((two, three)) if two == three => _ = writeln!(text, "  => {two}"),
            Some((two, three)) => _ = writeln!(text, "  => {two}\n  3> {three}"),
            None => {}
        }
    }
    Ok(text)
}
