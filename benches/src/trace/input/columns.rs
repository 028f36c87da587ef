//! Tells a file's layout from its first lines and the flags, or says what the flags must settle.

use std::str::FromStr;

use clap::ValueEnum;

use super::cells::Cells;
use crate::trace::events::Operation;
use crate::trace::options::Options;
use crate::trace::source::quoted;

const DELIMITERS: &[u8] = b",;\t";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(in crate::trace) enum Format {
    /// Each whole line is a key, whatever it holds.
    Keys,
    /// Columns, named by a header or by --column.
    Csv,
    /// Timestamp, key, key size, value size, client, operation, TTL.
    Twitter,
    /// The binary records of libCacheSim.
    #[value(name = "oracleGeneral")]
    OracleGeneral,
    /// What MONITOR prints.
    Monitor,
    /// An append-only file, or its manifest.
    Aof,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Field {
    Key,
    Size,
    KeySize,
    Ttl,
    Time,
    Operation,
}

impl Field {
    /// The flag's name for it, and the headings that stand for it once they are [`simplified`].
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Key => (
                "key",
                "key keys keyid keyname cachekey anonymizedkey id object objectid objid",
            ),
            Self::Size => (
                "size",
                "size sizebytes bytes valuesize valsize objectsize objsize",
            ),
            Self::KeySize => ("key-size", "keysize"),
            Self::Ttl => ("ttl", "ttl ttls ttlsec ttlseconds"),
            Self::Time => ("time", "time timestamp ts"),
            Self::Operation => ("operation", "operation op command cmd"),
        }
    }

    fn answers_to(self, heading: &[u8]) -> bool {
        let heading = simplified(heading);
        self.names()
            .1
            .split(' ')
            .any(|name| name.as_bytes() == heading)
    }
}

/// A heading without its letter case, spaces and punctuation.
fn simplified(heading: &[u8]) -> Vec<u8> {
    let kept = heading
        .iter()
        .filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    kept.map(u8::to_ascii_lowercase).collect()
}

/// One `--column`.
#[derive(Clone, Debug)]
pub(in crate::trace) struct Choice(Field, Column);

#[derive(Clone, Debug)]
enum Column {
    Heading(String),
    Index(usize),
    Nowhere,
}

impl Column {
    fn is(&self, header: &Cells, index: usize) -> bool {
        match self {
            Self::Heading(name) => simplified(name.as_bytes()) == simplified(header.get(index)),
            Self::Index(own) => *own == index,
            Self::Nowhere => false,
        }
    }
}

impl FromStr for Choice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (field, column) = text
            .split_once('=')
            .ok_or("write FIELD=COLUMN, such as key=2")?;
        let field = Field::from_str(field, true)
            .map_err(|_| "the fields are key, size, key-size, ttl, time and operation")?;
        let column = match column.parse::<usize>() {
            Ok(number) => {
                Column::Index(number.checked_sub(1).ok_or("columns are numbered from 1")?)
            }
            Err(_) if column == "-" => Column::Nowhere,
            Err(_) => Column::Heading(column.into()),
        };
        Ok(Self(field, column))
    }
}

/// The column of each [`Field`].
type Indexes = [Option<usize>; 6];

const TWITTER: Indexes = [Some(1), Some(3), Some(2), Some(6), Some(0), Some(5)];
const TWITTER_WIDTH: usize = 7;

pub(super) struct Columns {
    indexes: Indexes,
    pub(super) delimiter: u8,
    pub(super) width: usize,
    /// Twitter's files do not quote a key that holds commas, so any surplus cells belong to it.
    pub(super) is_twitter: bool,
}

impl Columns {
    pub(super) fn column(&self, field: Field) -> Option<usize> {
        self.indexes[field as usize]
    }
}

pub(super) enum Layout {
    /// A line is a key. Unless it is `verbatim`, it may be quoted, and must be if it could be several cells.
    Keys {
        verbatim: bool,
    },
    Columns(Columns),
}

pub(super) struct Start {
    pub(super) layout: Layout,
    pub(super) has_header: bool,
    /// What the user should know of how the first line was taken.
    pub(super) note: Option<String>,
}

/// `following` are some of the lines after `first`.
pub(super) fn detect(
    first: &[u8],
    following: &[&[u8]],
    options: &Options,
) -> Result<Start, String> {
    let has_column_flags = !options.columns.is_empty() || options.delimiter.is_some();
    if options.format == Some(Format::Keys) {
        return match has_column_flags {
            true => Err("--format keys has no use for --column or --delimiter".into()),
            false => Ok(keys(first, following, true)),
        };
    }
    let mut splits = Vec::new();
    for &delimiter in options
        .delimiter
        .as_ref()
        .map_or(DELIMITERS, std::slice::from_ref)
    {
        let mut cells = Cells::new(delimiter);
        if cells.split(first).is_ok() && cells.len() > 1 {
            splits.push(cells);
        }
    }
    if splits.is_empty() {
        if options.format.is_none() && !has_column_flags {
            return Ok(keys(first, following, false));
        }
        let mut cells = Cells::new(options.delimiter.unwrap_or(b','));
        cells.split(first)?;
        splits.push(cells);
    }
    // The fault that is reported is that of the likeliest delimiter.
    splits.sort_by_key(|cells| std::cmp::Reverse(cells.len()));
    let mut starts: Vec<_> = splits
        .iter()
        .map(|cells| columns(cells, following, options))
        .collect();
    if starts.iter().flatten().count() > 1 {
        return Err("more than one delimiter fits: choose with --delimiter".into());
    }
    starts.swap_remove(starts.iter().position(Result::is_ok).unwrap_or(0))
}

fn keys(first: &[u8], following: &[&[u8]], verbatim: bool) -> Start {
    let is_known = Field::Key.answers_to(first);
    let tops_numbers = !verbatim
        && !first.iter().any(u8::is_ascii_digit)
        && following.len() > 1
        && following.iter().copied().all(is_number);
    let note = (tops_numbers && !is_known).then(|| {
        format!(
            "{} is taken for a header; --format keys makes it a key",
            quoted(first)
        )
    });
    Start {
        layout: Layout::Keys { verbatim },
        has_header: is_known || tops_numbers,
        note,
    }
}

fn columns(first: &Cells, following: &[&[u8]], options: &Options) -> Result<Start, String> {
    let chosen = |field| {
        options
            .columns
            .iter()
            .rfind(|choice| choice.0 == field)
            .map(|choice| &choice.1)
    };
    let has_twitter_row = first.len() >= TWITTER_WIDTH
        && is_number(first.get(0))
        && operation(first.get(first.len() - 2)).is_some();
    let has_twitter_columns = match options.format {
        None => has_twitter_row && chosen(Field::Key).is_none(),
        format => format == Some(Format::Twitter),
    };
    let width = if has_twitter_columns {
        TWITTER_WIDTH
    } else {
        first.len()
    };
    let has_header = is_header(first, following, options);

    let mut indexes = if has_twitter_columns {
        TWITTER
    } else {
        Indexes::default()
    };
    let is_chosen = |index| {
        options
            .columns
            .iter()
            .any(|choice| choice.1.is(first, index))
    };
    for &field in Field::value_variants() {
        let column = &mut indexes[field as usize];
        match chosen(field) {
            Some(Column::Nowhere) => *column = None,
            Some(Column::Index(index)) => *column = Some(*index),
            Some(heading @ Column::Heading(name)) => {
                let found = only(field, first, |index| heading.is(first, index))?;
                *column = Some(found.ok_or_else(|| format!("no column has the heading {name:?}"))?);
            }
            None if has_header && !has_twitter_columns => {
                *column = only(field, first, |index| {
                    field.answers_to(first.get(index)) && !is_chosen(index)
                })?;
            }
            None => {}
        }
        if let Some(number) = column
            .map(|index| index + 1)
            .filter(|&number| number > width)
        {
            return Err(format!(
                "there is no column {number} for the {}: the line has {width}",
                field.names().0
            ));
        }
    }
    if indexes[Field::Key as usize].is_none() {
        return Err(
            "this is neither a header that names the key nor a row in Twitter's layout: say where the key \
                    is with --column key=HEADING or key=NUMBER, choose a --format, or pass over a title with \
                    --skip-lines"
                .into(),
        );
    }

    let unused: Vec<_> = (0..first.len())
        .filter(|&index| {
            has_header && !indexes.contains(&Some(index)) && !first.get(index).is_empty()
        })
        .map(|index| quoted(first.get(index)))
        .collect();
    let is_twitter = has_twitter_columns || indexes == TWITTER && width == TWITTER_WIDTH;
    let note = (!unused.is_empty() && !is_twitter).then(|| {
        format!(
            "columns left out: {}; --column gives one a meaning",
            unused.join(", ")
        )
    });
    let layout = Layout::Columns(Columns {
        indexes,
        delimiter: first.delimiter,
        width,
        is_twitter,
    });
    Ok(Start {
        layout,
        has_header,
        note,
    })
}

/// Unless a flag names a heading, a header has no number, and either a known heading or numbers under it.
fn is_header(first: &Cells, following: &[&[u8]], options: &Options) -> bool {
    let is_known = |cell| {
        Field::value_variants()
            .iter()
            .any(|field| field.answers_to(cell))
    };
    let has_number = |line: &&[u8]| line.split(|&byte| byte == first.delimiter).any(is_number);
    let tops_numbers = !following.is_empty() && following.iter().all(has_number);
    options
        .columns
        .iter()
        .any(|choice| matches!(choice.1, Column::Heading(_)))
        || !first.iter().any(is_number) && (first.iter().any(is_known) || tops_numbers)
}

/// The column that `fits`, as long as no other does.
fn only(
    field: Field,
    header: &Cells,
    fits: impl Fn(usize) -> bool,
) -> Result<Option<usize>, String> {
    let (mut found, flag) = (
        (0..header.len()).filter(|&index| fits(index)),
        field.names().0,
    );
    match (found.next(), found.next()) {
        (Some(one), Some(other)) => Err(format!(
            "columns {} and {} could both be the {flag}: choose with --column {flag}=NUMBER",
            one + 1,
            other + 1
        )),
        (one, _) => Ok(one),
    }
}

fn is_number(cell: &[u8]) -> bool {
    cell.iter().any(u8::is_ascii_digit)
        && cell.iter().all(|byte| b"0123456789.-\" \t".contains(byte))
}

/// Memcached's verbs, and the plain words.
pub(super) fn operation(word: &[u8]) -> Option<Operation> {
    let is_among = |names: &[&str]| {
        names
            .iter()
            .any(|name| name.as_bytes().eq_ignore_ascii_case(word))
    };
    if is_among(&["get", "gets", "read"]) {
        Some(Operation::Read)
    } else if is_among(&[
        "set", "add", "replace", "cas", "append", "prepend", "incr", "decr", "write", "put",
    ]) {
        Some(Operation::Write)
    } else {
        is_among(&["delete", "del"]).then_some(Operation::Delete)
    }
}
