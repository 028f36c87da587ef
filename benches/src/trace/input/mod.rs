//! Reads a trace from a file of any kind.

mod cells;
mod columns;
mod commands;
mod oracle;
mod rows;

use std::path::Path;

pub(super) use columns::{Choice, Format};
use mortise_engine::Config;
pub(super) use rows::TimeUnit;

use super::error::Error;
use super::events::Trace;
use super::log::CommandLog;
use super::options::Options;
use super::source::{Kind, Source};
use crate::sweep::is_of_encodings;

/// The commands of a log run on an engine with `config`.
pub(super) fn read(path: &Path, options: &Options, config: &Config) -> Result<Trace, Error> {
    let source = Source::open(path)?;
    let kind = match options.format {
        None => source.kind(options.skip_lines),
        Some(Format::Keys | Format::Csv | Format::Twitter) => Kind::Rows,
        Some(Format::OracleGeneral) => Kind::OracleGeneral,
        Some(Format::Monitor) => Kind::Monitor,
        Some(Format::Aof) => Kind::Aof,
    };
    refuse_idle_options(options, kind)?;
    let mut builder = options.builder()?;
    match kind {
        Kind::Rows => rows::read(source, options, &mut builder)?,
        Kind::OracleGeneral => oracle::read(source, &mut builder)?,
        Kind::Monitor | Kind::Aof => {
            let snapshot = options.snapshot.as_deref();
            let log = CommandLog::of(source, kind, options.skip_lines, snapshot)?;
            commands::read(log, config, &mut builder)?;
        }
    }
    builder.finish()
}

fn refuse_idle_options(options: &Options, kind: Kind) -> Result<(), Error> {
    use Kind::{Aof, Monitor, OracleGeneral, Rows};
    let sets_encodings = options
        .assignments
        .iter()
        .any(|own| is_of_encodings(&own.name));
    let uses: [(&str, bool, &[Kind]); 7] = [
        ("a directive of encodings", sets_encodings, &[Monitor, Aof]),
        ("--column", !options.columns.is_empty(), &[Rows]),
        ("--delimiter", options.delimiter.is_some(), &[Rows]),
        ("--time-unit", options.time_unit.is_some(), &[Rows]),
        ("--skip-lines", options.skip_lines > 0, &[Rows, Monitor]),
        (
            "--rate",
            options.rate.is_some(),
            &[Rows, OracleGeneral, Aof],
        ),
        ("--snapshot", options.snapshot.is_some(), &[Monitor, Aof]),
    ];
    let name = match kind {
        Rows => "a list of keys or CSV",
        OracleGeneral => "oracleGeneral",
        Monitor => "a MONITOR log",
        Aof => "an AOF",
    };
    for (option, is_given, kinds) in uses {
        if is_given && !kinds.contains(&kind) {
            return Err(Error::Refused(format!("{name} has no use for {option}")));
        }
    }
    Ok(())
}
