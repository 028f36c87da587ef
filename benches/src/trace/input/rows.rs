//! A list of keys, or CSV.

use std::borrow::Cow;
use std::num::NonZeroU32;

use clap::ValueEnum;

use super::cells::Cells;
use super::columns::{self, Columns, Field, Layout};
use crate::trace::error::Error;
use crate::trace::events::{Builder, LastSeen, MAX_SIZE, NAME_LEN, Operation, Request};
use crate::trace::options::Options;
use crate::trace::source::{MAX_LINE_LEN, Source, quoted};

/// The year 5138. A later timestamp is in a finer unit than was thought.
const MAX_MILLIS: f64 = 1e14;

/// Logs that several threads write are a little out of order.
const MAX_STEP_BACK_MILLIS: u64 = 1000;

/// How many lines are looked at to tell whether the first is a header.
const PREVIEW: usize = 100;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(in crate::trace) enum TimeUnit {
    S,
    Ms,
    Us,
    Ns,
}

pub(super) fn read(source: Source, options: &Options, builder: &mut Builder) -> Result<(), Error> {
    let path = &source.path.clone();
    let fault = |number| move |reason| Error::Line(path.into(), number, reason);
    let mut lines = source.into_lines(options.skip_lines, MAX_LINE_LEN)?;
    let [(number, first), following @ ..] = lines.peek(PREVIEW)? else {
        return Ok(());
    };
    let following: Vec<_> = following.iter().map(|(_, line)| &line[..]).collect();
    let start = columns::detect(first, &following, options).map_err(fault(*number))?;
    let note = start
        .note
        .map(|note| format!("{}:{number}: {note}", path.display()));

    let (delimiter, is_timed, is_sized) = match &start.layout {
        Layout::Keys { .. } => (b',', false, false),
        Layout::Columns(columns) => {
            let has = |field| columns.column(field).is_some();
            (
                columns.delimiter,
                has(Field::Time),
                has(Field::Size) || has(Field::KeySize),
            )
        }
    };
    if is_timed && options.rate.is_some() {
        return Err(Error::Refused(
            "--rate is for a trace without timestamps: add --column time=-".into(),
        ));
    }
    if !is_timed && options.time_unit.is_some() {
        return Err(Error::Refused(
            "--time-unit is for a trace with timestamps".into(),
        ));
    }

    let mut reader = Reader {
        builder,
        is_sized,
        time_unit: options.time_unit.unwrap_or(TimeUnit::S),
        last_seen: LastSeen::default(),
    };
    let mut line = Vec::new();
    let mut cells = Cells::new(delimiter);
    if start.has_header {
        lines.next(&mut line)?;
    }
    while !reader.builder.is_full()
        && let Some(number) = lines.next(&mut line)?
    {
        let request = match &start.layout {
            Layout::Keys { verbatim: true } => reader.number(line.trim_ascii()).map(Request::read),
            Layout::Keys { verbatim: false } => lone_key(&line, &mut cells)
                .and_then(|key| reader.number(key))
                .map(Request::read),
            Layout::Columns(columns) => cells
                .split(&line)
                .and_then(|()| reader.row(columns, &cells)),
        };
        reader.builder.push(request.map_err(fault(number))?)?;
    }
    // The progress bar would be drawn over the note.
    drop(lines);
    if let Some(note) = note {
        eprintln!("{note}");
    }
    Ok(())
}

fn lone_key<'a>(line: &'a [u8], cells: &'a mut Cells) -> Result<&'a [u8], String> {
    let line = line.trim_ascii();
    if line.starts_with(b"\"") {
        cells.split(line)?;
        if cells.len() == 1 && line.ends_with(b"\"") {
            return Ok(cells.get(0));
        }
    } else if !line.iter().any(|byte| b",;\t |".contains(byte)) {
        return Ok(line);
    }
    Err(format!(
        "{} looks like more than one key: take whole lines with --format keys, pass over a title with \
         --skip-lines, or name columns with --delimiter and --column",
        quoted(line)
    ))
}

struct Reader<'a> {
    builder: &'a mut Builder,
    is_sized: bool,
    time_unit: TimeUnit,
    last_seen: LastSeen,
}

impl Reader<'_> {
    fn row(&mut self, columns: &Columns, cells: &Cells) -> Result<Request, String> {
        let surplus = (cells.len().checked_sub(columns.width))
            .filter(|&surplus| surplus == 0 || columns.is_twitter)
            .ok_or_else(|| format!("expected {} columns, found {}", columns.width, cells.len()))?;
        let key_at = columns.column(Field::Key).unwrap_or_default();
        let cell = |field| {
            columns
                .column(field)
                .map(|at| cells.get(if at > key_at { at + surplus } else { at }))
        };
        let name = match surplus {
            0 => Cow::Borrowed(cells.get(key_at)),
            _ => cells
                .iter()
                .skip(key_at)
                .take(surplus + 1)
                .collect::<Vec<_>>()
                .join(&cells.delimiter)
                .into(),
        };
        let key = self.number(&name)?;
        let millis = cell(Field::Time)
            .map(|text| self.millis(text))
            .transpose()?;
        let operation = cell(Field::Operation).map_or(Ok(Operation::Read), |word| {
            columns::operation(word).ok_or_else(|| {
                format!(
                    "the operation {} is not one like get, set or delete",
                    quoted(word)
                )
            })
        })?;
        // Only a write is bound to know the size, or any line if there are no operations.
        let may_not_know = operation != Operation::Write && cell(Field::Operation).is_some();
        let bytes = |field| match cell(field) {
            None => Ok(0),
            Some(b"") if may_not_know => Ok(0),
            Some(text) => whole(text).filter(|&size| size <= MAX_SIZE).ok_or_else(|| {
                format!(
                    "the size {} is not a whole number of bytes, up to 512 MiB",
                    quoted(text)
                )
            }),
        };
        let (mut size, key_size) = (bytes(Field::Size)?, bytes(Field::KeySize)?);
        let mut ttl_seconds = match cell(Field::Ttl) {
            None | Some(b"" | b"-1") => None,
            Some(text) => NonZeroU32::new(whole(text).ok_or_else(|| {
                format!(
                    "the TTL {} is not a whole number of seconds, up to {}",
                    quoted(text),
                    u32::MAX
                )
            })?),
        };

        // A logged read has no TTL, and no size if it missed. The fill must still be like the application's.
        if cell(Field::Operation).is_some() {
            let (last_size, last_ttl) = self.last_seen.of(key);
            if may_not_know {
                size = if size == 0 {
                    last_size.unwrap_or(0)
                } else {
                    size
                };
                ttl_seconds = ttl_seconds.or(*last_ttl);
            }
            *last_size = Some(size);
            *last_ttl = ttl_seconds;
        }

        // Names have one width, so the value makes up for the rest of a key's size.
        let size = match (self.is_sized, key_size) {
            (false, _) => None,
            (true, 0) => Some(size),
            (true, _) => Some((size + key_size).saturating_sub(NAME_LEN)),
        };
        Ok(Request {
            key,
            operation,
            millis,
            size,
            ttl_seconds,
        })
    }

    fn number(&mut self, key: &[u8]) -> Result<u32, String> {
        if key.is_empty() {
            return Err("the key is empty".into());
        }
        Ok(self.builder.number(key))
    }

    fn millis(&self, text: &[u8]) -> Result<u64, String> {
        let refuse = |reason: &str| format!("the timestamp {} {reason}", quoted(text));
        let number = str::from_utf8(text)
            .ok()
            .and_then(|text| text.parse::<f64>().ok());
        let number = number
            .filter(|number| number.is_finite() && *number >= 0.0)
            .ok_or_else(|| {
                refuse("is not a number from 0 up: --column time=- leaves timestamps out")
            })?;
        let millis = match self.time_unit {
            TimeUnit::S => number * 1e3,
            TimeUnit::Ms => number,
            TimeUnit::Us => number / 1e3,
            TimeUnit::Ns => number / 1e6,
        };
        if millis > MAX_MILLIS {
            return Err(refuse(
                "is thousands of years away: give its unit with --time-unit",
            ));
        }
        let millis = millis.round() as u64;
        if millis + MAX_STEP_BACK_MILLIS < self.builder.latest_millis().unwrap_or(0) {
            return Err(refuse(
                "is more than a second before an earlier line's: sort the trace by time",
            ));
        }
        Ok(millis)
    }
}

/// `12`, or `12.0` as a data frame writes it. Not `12.000`, which may be thousands.
fn whole(text: &[u8]) -> Option<u32> {
    let digits = text
        .strip_suffix(b".0")
        .or(text.strip_suffix(b".00"))
        .unwrap_or(text);
    str::from_utf8(digits).ok()?.parse().ok()
}
