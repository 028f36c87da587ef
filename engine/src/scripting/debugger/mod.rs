//! The debugger behind `redis-cli --ldb`.
//!
//! The script stops in a hook, and other clients are served there until the caller sends a command. Each one is
//! answered with an array of lines, which `redis-cli` colours by the tags that start them.

mod commands;
mod show;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use mortise_persistence::resp::{ReplyWriter, Value};

use super::busy::Kind;
use super::cache::Script;
use super::lua::{Lua, Raise, Returns, Slot};
use super::run::{self, Invocation, Run};
use super::sandbox::Sandbox;
use super::{Digest, Server};
use crate::protocol::Outcome;

const CHUNK: &[u8] = b"@user_script";
/// The most bytes of lines that wait for the next stop.
const LONGEST_LOG: usize = 16 << 20;

pub(super) struct Debugger {
    source: Vec<Vec<u8>>,
    line: usize,
    breakpoints: BTreeSet<usize>,
    /// Why the script stops at its next line.
    next_stop: Option<&'static str>,
    /// Whether commands are shown as they run.
    is_stepping: bool,
    /// Whether the caller is sending debugger commands, so that any code that runs is theirs.
    is_stopped: bool,
    /// How much of a value is shown; 0 for all.
    longest_value: usize,
    has_hinted: bool,
    log: Vec<Vec<u8>>,
    log_bytes: usize,
}

/// Runs a script under the debugger, in an interpreter of its own. Returns its outcome, and the debugger's last lines.
pub(crate) fn debug_script(
    server: &mut dyn Server,
    reply: &mut ReplyWriter<'_>,
    invocation: Invocation<'_>,
) -> (Outcome, Vec<Vec<u8>>) {
    let (body, mut sandbox) = (invocation.words[0], Sandbox::new(Kind::Script));
    let debugger = Box::new(Debugger {
        source: body
            .trim_ascii_end()
            .split(|&byte| byte == b'\n')
            .map(|line| line.strip_suffix(b"\r").unwrap_or(line).into())
            .collect(),
        line: 0,
        breakpoints: BTreeSet::new(),
        next_stop: Some("step over"),
        is_stepping: true,
        is_stopped: false,
        longest_value: 256,
        has_hinted: false,
        log: Vec::new(),
        log_bytes: 0,
    });
    let mut debugger = Some(debugger);
    let outcome = Script::compile(server, &mut sandbox, body).and_then(|script| {
        run::execute(
            server,
            reply,
            &mut sandbox,
            script.program(&Digest::of(body)),
            invocation,
            &mut debugger,
        )
    });
    let mut lines = debugger.map(|debugger| debugger.log).unwrap_or_default();
    lines.push(b"<endsession>".into());
    (outcome, lines)
}

pub(crate) fn write_lines(reply: &mut ReplyWriter<'_>, lines: &[Vec<u8>]) {
    reply.array(lines.len());
    lines.iter().for_each(|line| reply.status(line));
}

/// The debugger of a run that has one.
fn of<'a>(lua: &'a mut Lua<'_, '_>) -> &'a mut Debugger {
    lua.run
        .debugger
        .as_mut()
        .expect("only a debugged run gets here")
}

impl Debugger {
    fn say(&mut self, line: impl Into<Vec<u8>>) {
        let line = line.into();
        let was_full = self.log_bytes > LONGEST_LOG;
        self.log_bytes += line.len() + size_of_val(&line);
        if !was_full {
            self.log.push(if self.log_bytes > LONGEST_LOG {
                b"<hint> Lines were left out here.".into()
            } else {
                line
            });
        }
    }

    /// Says a line that holds a value, cut to length.
    fn say_value(&mut self, mut line: Vec<u8>) {
        if !(1..line.len()).contains(&self.longest_value) {
            return self.say(line);
        }
        line.splice(self.longest_value.., *b" ...");
        self.say(line);
        if !std::mem::replace(&mut self.has_hinted, true) {
            self.say("<hint> The value above was cut short. 'maxlen 0' shows values whole.");
        }
    }

    fn say_source(&mut self, line: usize) {
        let arrow = if line == self.line { "->" } else { "  " };
        let mark = if self.breakpoints.contains(&line) {
            '#'
        } else {
            ' '
        };
        let text = self
            .source
            .get(line.wrapping_sub(1))
            .map_or(&[][..], Vec::as_slice);
        self.say([format!("{arrow}{mark}{line:<3} ").as_bytes(), text].concat());
    }

    /// Records a command that the script has run.
    pub(super) fn show_command(&mut self, words: &[&[u8]], mut reply: &[u8]) {
        if self.is_stepping || self.is_stopped {
            self.say_value([b"<redis> ", &words.join(&b' ')[..]].concat());
            let reply = Value::read(&mut reply).unwrap_or(Value::Null);
            self.say_value(format!("<reply> {}", show::reply(&reply)).into());
        }
    }
}

pub(super) fn on_line(lua: &mut Lua<'_, '_>, line: usize) -> Result<(), Raise> {
    let debugger = of(lua);
    let reason = debugger
        .breakpoints
        .contains(&line)
        .then_some("break point")
        .or(debugger.next_stop);
    if debugger.is_stopped
        || lua
            .frames()
            .next()
            .is_none_or(|frame| frame.source != CHUNK)
    {
        return Ok(());
    }
    of(lua).line = line;
    reason.map_or(Ok(()), |reason| stop(lua, reason))
}

pub(super) fn on_hook(lua: &mut Lua<'_, '_>, is_late: bool) -> Result<(), Raise> {
    let Some(debugger) = &mut lua.run.debugger else {
        return Ok(());
    };
    if is_late {
        debugger.next_stop = Some("timeout reached, infinite loop?");
    }
    check_caller(lua)
}

fn check_caller(lua: &mut Lua<'_, '_>) -> Result<(), Raise> {
    let is_there = lua.run.call.is_some() && lua.run.server.is_caller_connected();
    if is_there {
        Ok(())
    } else {
        Err(run::halt(lua, "the debugging client has left"))
    }
}

/// Takes debugger commands until one lets the script go on.
fn stop(lua: &mut Lua<'_, '_>, reason: &str) -> Result<(), Raise> {
    let debugger = of(lua);
    (debugger.is_stopped, debugger.next_stop) = (true, None);
    debugger.say(format!(
        "* Stopped at {}, stop reason = {reason}",
        debugger.line
    ));
    debugger.say_source(debugger.line);
    let (top, mut is_stepping) = (lua.top(), None);
    while is_stepping.is_none() {
        let command = next_command(lua)?;
        is_stepping = commands::execute(lua, &command)?;
        lua.pop_to(top);
    }
    let debugger = of(lua);
    (debugger.is_stopped, debugger.is_stepping) = (false, is_stepping == Some(true));
    debugger.next_stop = debugger.is_stepping.then_some("step over");
    lua.run.started = Some(Instant::now());
    Ok(())
}

/// Sends what has been said, and waits for the answer.
fn next_command(lua: &mut Lua<'_, '_>) -> Result<Vec<Vec<u8>>, Raise> {
    of(lua).log_bytes = 0;
    let lines = std::mem::take(&mut of(lua).log);
    lua.run
        .server
        .send_to_caller(&|reply| write_lines(reply, &lines));
    loop {
        if let Some(command) = lua
            .run
            .server
            .scripts()
            .busy
            .as_mut()
            .and_then(|busy| busy.debugger_input.as_mut()?.pop_front())
        {
            return Ok(command);
        }
        if !lua.run.serve_others(Duration::from_millis(100)) {
            return Err(run::halt(lua, "the debugger needs a connection"));
        }
        Run::check_killed(lua)?;
        check_caller(lua)?;
    }
}

/// `redis.breakpoint()`.
pub(super) fn breakpoint(lua: &mut Lua<'_, '_>) -> Returns {
    let is_debugged = lua
        .run
        .debugger
        .as_mut()
        .map(|debugger| debugger.next_stop = Some("redis.breakpoint() called"))
        .is_some();
    lua.give(is_debugged)
}

/// `redis.debug(...)`.
pub(super) fn debug(lua: &mut Lua<'_, '_>) -> Returns {
    if lua.run.debugger.is_some() {
        let mut line = format!("<debug> line {}: ", of(lua).line).into_bytes();
        for index in 1..=lua.arguments() {
            line.extend(if index > 1 { ", " } else { "" }.bytes());
            show::value(lua, Slot::argument(index), 0, &mut line)?;
        }
        of(lua).say(line);
    }
    Ok(0)
}
