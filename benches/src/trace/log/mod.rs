//! The commands of a MONITOR log or of an AOF that read or write data.

mod aof;
mod catalog;
mod player;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use aof::Aof;
pub(crate) use catalog::{Catalog, KeyUse};
use mortise_persistence::disk::{Disk, SystemDisk};
use mortise_persistence::resp::split_words;
use mortise_persistence::source::ByteSource;
pub(crate) use player::Player;

use super::error::Error;
use super::source::{Kind, Lines, MonitorLine, Source, is_ok_reply, quoted};

/// A value of 512 MiB can take four times that when it is escaped.
const MAX_LINE_LEN: usize = 2 << 30;

/// Commands without keys that are replayed. Any other could stop a server, reconfigure it, or have it connect elsewhere.
const KEYLESS: &[&str] = &[
    "dbsize",
    "flushall",
    "flushdb",
    "keys",
    "publish",
    "randomkey",
    "scan",
    "swapdb",
];

/// Commands with keys that are left out. MONITOR shows a script's own commands, and an AOF has its effects.
const LEFT_OUT: &[&str] = &[
    "eval",
    "eval_ro",
    "evalsha",
    "evalsha_ro",
    "fcall",
    "fcall_ro",
    "migrate",
    "watch",
];

/// How many of the commands that are left out are named.
const MOST_NAMED: usize = 12;

pub(crate) struct CommandLog {
    input: Input,
    snapshot: Option<PathBuf>,
}

enum Input {
    Monitor(Lines),
    Aof(Aof),
}

pub(crate) struct Entry<'a> {
    /// An AOF has none.
    pub(crate) unix_millis: Option<u64>,
    pub(crate) database: u32,
    pub(crate) words: &'a [&'a [u8]],
    pub(crate) keys: &'a [KeyUse],
}

pub(crate) type Flow = Result<ControlFlow<()>, Error>;

impl CommandLog {
    /// `snapshot` has the data from before the log.
    pub(crate) fn open(path: &Path, snapshot: Option<&Path>) -> Result<Self, Error> {
        let source = Source::open(path)?;
        let kind = source.kind(0);
        Self::of(source, kind, 0, snapshot)
    }

    pub(super) fn of(
        source: Source,
        kind: Kind,
        skipped_lines: u64,
        snapshot: Option<&Path>,
    ) -> Result<Self, Error> {
        let path = source.path.clone();
        let input = match kind {
            Kind::Monitor => Input::Monitor(source.into_lines(skipped_lines, MAX_LINE_LEN)?),
            Kind::Aof => Input::Aof(Aof::open(source)?),
            Kind::Rows | Kind::OracleGeneral => {
                let reason = "it is neither a MONITOR log nor an AOF";
                return Err(Error::Content(path, reason.into()));
            }
        };
        let base = match &input {
            Input::Aof(aof) => aof.base(),
            Input::Monitor(_) => None,
        };
        if base.is_some() && snapshot.is_some() {
            let reason = "it starts with a snapshot of its own, so it takes no other";
            return Err(Error::Content(path, reason.into()));
        }
        if let Some(path) = snapshot {
            let reader = SystemDisk::plain()
                .reader(path)
                .map_err(|error| Error::File(path.into(), error))?;
            mortise_persistence::snapshot::check(ByteSource::File(&*reader)).map_err(|damage| {
                Error::Content(path.into(), format!("it is no sound snapshot: {damage}"))
            })?;
        }
        let snapshot = snapshot.or(base).map(Path::to_path_buf);
        Ok(Self { input, snapshot })
    }

    /// The data from before the log. The file lasts as long as the log does.
    pub(crate) fn snapshot(&self) -> Option<&Path> {
        self.snapshot.as_deref()
    }

    /// Goes through the log, once. Returns a note of the commands that were left out, if any were.
    pub(crate) fn for_each(
        &mut self,
        mut visit: impl FnMut(&Entry<'_>) -> Flow,
    ) -> Result<Option<String>, Error> {
        let mut catalog = Catalog::new()?;
        let mut left_out: BTreeMap<String, u64> = BTreeMap::new();
        let mut filter = |unix_millis, database, words: &[&[u8]]| {
            let name = String::from_utf8_lossy(words[0]).to_ascii_lowercase();
            let keys = catalog.keys(words);
            if LEFT_OUT.contains(&&*name) || keys.is_empty() && !KEYLESS.contains(&&*name) {
                let name = quoted(name.as_bytes());
                let is_named = left_out.len() < MOST_NAMED || left_out.contains_key(&name);
                *left_out
                    .entry(if is_named { name } else { "others".into() })
                    .or_default() += 1;
                return Ok(ControlFlow::Continue(()));
            }
            visit(&Entry {
                unix_millis,
                database,
                words,
                keys: &keys,
            })
        };
        match &mut self.input {
            Input::Monitor(lines) => read_monitor(lines, &mut filter)?,
            Input::Aof(aof) => aof.for_each(|database, words| filter(None, database, words))?,
        }
        let counts: Vec<_> = left_out
            .iter()
            .map(|(name, count)| format!("{name} {count}"))
            .collect();
        Ok((!counts.is_empty()).then(|| format!("Commands left out: {}", counts.join(", "))))
    }
}

fn read_monitor(
    lines: &mut Lines,
    visit: &mut impl FnMut(Option<u64>, u32, &[&[u8]]) -> Flow,
) -> Result<(), Error> {
    let mut line = Vec::new();
    while let Some(number) = lines.next(&mut line)? {
        let text = line.trim_ascii();
        if is_ok_reply(text) || text.starts_with(b"#") {
            continue;
        }
        let parsed =
            MonitorLine::parse(text).and_then(|line| Some((split_words(line.command).ok()?, line)));
        let Some((words, parsed)) = parsed else {
            if !lines.is_ended && number > 2 {
                let path = lines.path.display();
                eprintln!("{path}:{number}: the last line is cut short, and is left out");
                break;
            }
            let reason = format!("{} is not a line of MONITOR's", quoted(text));
            return Err(Error::Line(lines.path.clone(), number, reason));
        };
        let words: Vec<_> = words.iter().map(Vec::as_slice).collect();
        if visit(Some(parsed.unix_millis), parsed.database, &words)?.is_break() {
            break;
        }
    }
    Ok(())
}
