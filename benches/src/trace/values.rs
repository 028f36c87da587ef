//! A user's values, for the codecs: a file with one a line, or a snapshot.

use std::path::{Path, PathBuf};

use super::error::Error;
use super::events::MAX_SIZE;
use super::source::Source;

pub(crate) enum Values {
    Lines(Vec<Vec<u8>>),
    Snapshot(PathBuf),
}

pub(crate) fn read(path: &Path) -> Result<Values, Error> {
    let source = Source::open(path)?;
    if source.is_snapshot() {
        return Ok(Values::Snapshot(path.into()));
    }
    let mut input = source.into_lines(0, MAX_SIZE as usize)?;
    let mut lines = Vec::new();
    let mut line = Vec::new();
    while input.next(&mut line)?.is_some() {
        lines.push(line.clone());
    }
    Ok(Values::Lines(lines))
}
