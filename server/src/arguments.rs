//! The command line and the configuration file, in the forms that `redis-server` takes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use mortise_engine::{Config, Directive};
use mortise_persistence::resp::split_words;

const USAGE: &str = "\
Mortise, a Redis-compatible server.

Usage: mortise-server [redis.conf] [--directive value ...]
       mortise-server --help | --version

A flag overrides the file. For example:
       mortise-server --port 7000 --hash-encoding chained

Directives, with their defaults:
";

pub(crate) enum Request {
    Serve { config_file: Option<PathBuf> },
    Print(String),
}

#[derive(Debug, thiserror::Error)]
#[error("{place}: {reason}")]
pub(crate) struct Error {
    place: String,
    reason: String,
}

impl Error {
    fn at(place: impl ToString, reason: impl ToString) -> Self {
        Self { place: place.to_string(), reason: reason.to_string() }
    }
}

pub(crate) fn apply(
    config: &mut Config,
    arguments: impl IntoIterator<Item = OsString>,
) -> Result<Request, Error> {
    let words = arguments
        .into_iter()
        .map(|word| word.into_string().map_err(|word| Error::at(word.display(), "not UTF-8")));
    let words: Vec<String> = words.collect::<Result<_, _>>()?;
    if config.get("dir").is_some_and(|dir| dir.is_empty()) {
        config.set("dir", ".").map_err(|error| Error::at("dir", error))?;
    }
    let (config_file, mut flags) = match words.first().map(String::as_str) {
        Some("-h" | "--help") => return Ok(Request::Print(help(config))),
        Some("-v" | "--version") => {
            return Ok(Request::Print(format!("mortise-server {}\n", env!("CARGO_PKG_VERSION"))));
        }
        Some(path) if !path.starts_with("--") => (Some(read_file(config, path.as_ref())?), &words[1..]),
        _ => (None, &words[..]),
    };
    let mut has_save = false;
    while let [flag, rest @ ..] = flags {
        let name =
            flag.strip_prefix("--").ok_or_else(|| Error::at(flag, "expected a --directive; see --help"))?;
        let values;
        (values, flags) = rest.split_at(rest.iter().take_while(|word| !word.starts_with("--")).count());
        set(config, name, values, &mut has_save).map_err(|reason| Error::at(flag.escape_debug(), reason))?;
    }
    Ok(Request::Serve { config_file })
}

/// Returns the file's full path.
fn read_file(config: &mut Config, path: &Path) -> Result<PathBuf, Error> {
    let text = std::fs::read(path).map_err(|cause| Error::at(path.display(), cause))?;
    let lines = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).split(|&byte| byte == b'\n');
    let mut has_save = false;
    for (line, number) in lines.map(<[u8]>::trim_ascii).zip(1..).filter(|(line, _)| !line.starts_with(b"#")) {
        let error = |reason: String| Error::at(format_args!("{}:{number}", path.display()), reason);
        let words = split_words(line).map_err(|cause| error(cause.to_string()))?;
        let words: Result<Vec<_>, _> = words.into_iter().map(String::from_utf8).collect();
        if let [name, values @ ..] = &words.map_err(|_| error("not UTF-8".into()))?[..] {
            set(config, name, values, &mut has_save)
                .map_err(|reason| error(format!("{}: {reason}", name.escape_debug())))?;
        }
    }
    std::path::absolute(path).map_err(|cause| Error::at(path.display(), cause))
}

/// Several `save` lines add up, until an empty one. `has_save` says whether there has been one.
fn set(config: &mut Config, name: &str, values: &[String], has_save: &mut bool) -> Result<(), String> {
    if Directive::named(name).is_some_and(|directive| !directive.is_list()) && values.len() != 1 {
        return Err(format!("takes one value, and got {}", values.len()));
    }
    let mut value = values.join(" ");
    if name.eq_ignore_ascii_case("save") && std::mem::replace(has_save, true) && !value.is_empty() {
        value = format!("{} {value}", config.get(name).unwrap_or_default());
    }
    config.set(name, &value).map_err(|error| error.to_string())
}

fn help(config: &Config) -> String {
    let entries = Directive::all().iter().map(|directive| {
        let default = config.get(directive.name()).filter(|value| !value.is_empty());
        format!(
            "  --{} {}\n        {}\n",
            directive.name(),
            default.as_deref().unwrap_or("\"\""),
            directive.help()
        )
    });
    entries.fold(USAGE.into(), |text, entry| text + &entry)
}
