//! What the caller can ask of a script that has stopped.

use mortise_encodings::parse_int;

use super::{CHUNK, Debugger, of, show};
use crate::scripting::lua::{Lua, Raise};
use crate::scripting::run;

const HELP: &str = "\
Each order can be cut to its first letter.
step, next            Runs this line, and stops at the next.
continue              Runs until a breakpoint.
abort                 Ends the script.
list [line [reach]]   Shows the code around this line, or around another.
whole                 Shows all the code.
print [name]          Shows the local variables, or one variable, or KEYS or ARGV.
break [line ...]      Lists the breakpoints, or adds some. -line removes one, and 0 all.
trace                 Shows the calls that led here.
eval code             Runs Lua code, which sees no local variables.
redis command ...     Runs a command.
maxlen [length]       Shows or sets how much of a value is shown; 0 for all.
In the script, redis.debug(...) shows values, and redis.breakpoint() stops at the next line.";

/// Runs a debugger command. If it lets the script go on, says whether that is for one line only.
pub(super) fn execute(lua: &mut Lua<'_, '_>, command: &[Vec<u8>]) -> Result<Option<bool>, Raise> {
    let (arguments, line) = (&command[1..], of(lua).line);
    let number = |index: usize| {
        arguments
            .get(index)
            .and_then(|word| usize::try_from(parse_int(word)?).ok())
    };
    match &command[0].to_ascii_lowercase()[..] {
        b"s" | b"step" | b"n" | b"next" => return Ok(Some(true)),
        b"c" | b"continue" => return Ok(Some(false)),
        b"a" | b"abort" => return Err(run::halt(lua, "script aborted for user request")),
        b"h" | b"help" => HELP.lines().for_each(|line| of(lua).say(line)),
        b"l" | b"list" => of(lua).list(
            number(0).filter(|&line| line > 0).unwrap_or(line),
            number(1).unwrap_or(5),
        ),
        b"w" | b"whole" => of(lua).list(1, usize::MAX),
        b"b" | b"break" => of(lua).change_breakpoints(arguments),
        b"m" | b"maxlen" => of(lua).change_longest(number(0)),
        b"t" | b"trace" => trace(lua),
        b"p" | b"print" if let [name] = arguments => print_one(lua, name)?,
        b"p" | b"print" => print_all(lua)?,
        b"e" | b"eval" => evaluate(lua, &arguments.join(&b' '))?,
        b"r" | b"redis" if !arguments.is_empty() => lua.run.call(
            &arguments.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            usize::MAX,
        ),
        _ => {
            of(lua).say("<error> Unknown Redis Lua debugger command or wrong number of arguments.")
        }
    }
    Ok(None)
}

impl Debugger {
    fn list(&mut self, middle: usize, reach: usize) {
        (1..=self.source.len())
            .filter(|line| line.abs_diff(middle) <= reach)
            .for_each(|line| self.say_source(line));
    }

    fn change_breakpoints(&mut self, words: &[Vec<u8>]) {
        if words.is_empty() {
            self.say(format!("{} breakpoints set:", self.breakpoints.len()));
            self.breakpoints
                .clone()
                .into_iter()
                .for_each(|line| self.say_source(line));
        }
        for word in words {
            match parse_int(word).map(|number| (number.signum(), number.unsigned_abs() as usize)) {
                None => self.say([b"Invalid argument:'", &word[..], b"'"].concat()),
                Some((0, _)) => {
                    self.breakpoints.clear();
                    self.say("All breakpoints removed.");
                }
                Some((-1, line)) if self.breakpoints.remove(&line) => {
                    self.say("Breakpoint removed.")
                }
                Some((-1, _)) => self.say("No breakpoint in the specified line."),
                Some((_, line)) if line > self.source.len() => self.say("Wrong line number."),
                Some((_, line)) => {
                    self.breakpoints.insert(line);
                    self.list(line, 1);
                }
            }
        }
    }

    fn change_longest(&mut self, longest: Option<usize>) {
        self.longest_value = longest.unwrap_or(self.longest_value);
        self.say(match self.longest_value {
            0 => "<value> replies are unlimited.".into(),
            longest => format!("<value> replies are truncated at {longest} bytes."),
        });
    }
}

fn trace(lua: &mut Lua<'_, '_>) {
    let frames: Vec<_> = lua.frames().filter(|frame| frame.source == CHUNK).collect();
    for (level, frame) in frames.into_iter().enumerate() {
        let start = if level == 0 { "In " } else { "From " };
        of(lua).say(
            [
                start.as_bytes(),
                frame.name.as_deref().unwrap_or(b"top level"),
                b":",
            ]
            .concat(),
        );
        of(lua).say_source(frame.line.unwrap_or_default());
    }
}

/// Pops a value, and says it after `start`.
fn say_top(lua: &mut Lua<'_, '_>, start: &[u8]) -> Result<(), Raise> {
    let (mut line, top) = (start.to_vec(), lua.top());
    show::value(lua, top, 0, &mut line)?;
    lua.pop(1);
    of(lua).say_value(line);
    Ok(())
}

/// The names of the variables of the call at `level`, with their indexes.
fn locals(lua: &mut Lua<'_, '_>, level: usize) -> Result<Vec<(Vec<u8>, usize)>, Raise> {
    let mut names = Vec::new();
    while let Some(name) = lua.local(level, names.len() + 1)? {
        lua.pop(1);
        names.push((name, names.len() + 1));
    }
    names.retain(|(name, _)| !name.starts_with(b"("));
    Ok(names)
}

fn print_all(lua: &mut Lua<'_, '_>) -> Result<(), Raise> {
    let names = locals(lua, 0)?;
    if names.is_empty() {
        of(lua).say("No local variables in the current context.");
    }
    names.into_iter().try_for_each(|(name, index)| {
        lua.local(0, index)
            .and_then(|_| say_top(lua, &[b"<value> ", &name[..], b" = "].concat()))
    })
}

fn print_one(lua: &mut Lua<'_, '_>, wanted: &[u8]) -> Result<(), Raise> {
    for level in 0..lua.frames().count() {
        if let Some((_, index)) = locals(lua, level)?
            .into_iter()
            .rfind(|(name, _)| name == wanted)
        {
            return lua
                .local(level, index)
                .and_then(|_| say_top(lua, b"<value> "));
        }
    }
    if !matches!(wanted, b"KEYS" | b"ARGV") {
        of(lua).say("No such variable.");
        return Ok(());
    }
    lua.compile(&[b"return ", wanted].concat(), b"@ldb_eval")?;
    lua.call(0, None)?;
    say_top(lua, b"<value> ")
}

fn evaluate(lua: &mut Lua<'_, '_>, code: &[u8]) -> Result<(), Raise> {
    // Code that runs inside a hook gets no hook calls, but a coroutine has its own.
    lua.compile(b"return coroutine.wrap(...)()", b"=ldb")?;
    let compiled = lua
        .compile(&[b"return ", code].concat(), b"@ldb_eval")
        .or_else(|_| {
            lua.pop(1);
            lua.compile(code, b"@ldb_eval")
        });
    match compiled.and_then(|()| lua.call(1, None)) {
        Ok(()) => say_top(lua, b"<retval> "),
        Err(raise) => {
            let text = run::failure(lua, raise);
            of(lua).say([b"<error> ", &text[..]].concat());
            run::check_limits(lua)
        }
    }
}
