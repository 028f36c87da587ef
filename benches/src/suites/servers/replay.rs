//! Runs the commands of a MONITOR log or an AOF on each server, in order and as fast as it takes them.

use std::io::{self, BufReader, BufWriter, Write};
use std::net::Shutdown;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::HumanCount;
use mortise_engine::Value;
use mortise_persistence::resp::write_command;
use tempfile::NamedTempFile;

use super::contenders::Server;
use crate::command::words;
use crate::error::Outcome;
use crate::redis::TIMEOUT;
use crate::results::{Better, Layout, Results, Table};
use crate::suites::Lab;
use crate::trace::Error;
use crate::trace::log::CommandLog;

/// Each of these is sent in a transaction, where it does not wait.
const BLOCKING: &[&str] = &[
    "blmove",
    "blmpop",
    "blpop",
    "brpop",
    "brpoplpush",
    "bzmpop",
    "bzpopmax",
    "bzpopmin",
    "xread",
    "xreadgroup",
];

/// A log's commands in RESP.
struct Requests {
    file: NamedTempFile,
    commands: u64,
    /// With those to `SELECT`, `MULTI` and `EXEC`.
    replies: u64,
}

struct Run {
    elapsed: Duration,
    errors: u64,
    first_error: Option<String>,
}

pub(super) fn run(name: &str, path: &Path, lab: &Lab<'_>, results: &mut Results) -> Outcome {
    let mut log = CommandLog::open(path, lab.options.servers.snapshot.as_deref())?;
    let requests = Requests::of(&mut log, lab.folder)?;
    if requests.commands == 0 {
        return Err(format!("{}: it has no command on data", path.display()).into());
    }
    let blank = |id, title, unit| {
        Table::new(format!("replay/{id}"), title, unit, Layout::Contest).method(
            "One connection sends a log's commands in order, without waiting for the replies.",
        )
    };
    let contenders = lab.startable();
    for contender in lab.turns(contenders.len()).map(|turn| contenders[turn]) {
        let (run, cpu, memory) = contender.blame(|| {
            let folder = tempfile::tempdir_in(lab.folder)?;
            if let Some(snapshot) = log.snapshot() {
                std::fs::copy(snapshot, folder.path().join("dump.rdb")).map_err(|cause| {
                    io::Error::other(format!("{}: {cause}", snapshot.display()))
                })?;
            }
            let server = contender.start("", folder.path())?;
            wait_for_data(&server)?;
            let before = server.cpu()?.unwrap_or_default();
            let run = requests.send(&server)?;
            let cpu = server.cpu()?.unwrap_or_default().saturating_sub(before);
            Ok((run, cpu, server.memory()?))
        })?;
        let count = requests.commands as f64;
        let figures = [
            (
                blank(
                    "throughput",
                    "Throughput of a replay",
                    "thousand commands a second",
                )
                .better(Better::Higher),
                count / run.elapsed.as_secs_f64() / 1e3,
            ),
            (
                blank("cpu", "The server's CPU in a replay", "ns a command"),
                cpu.as_nanos() as f64 / count,
            ),
            (
                blank("memory", "Resident memory after a replay", "MiB"),
                memory / f64::from(1 << 20),
            ),
        ];
        for (table, figure) in figures {
            let cell = results.open(table).cell(&contender.name, name).add(figure);
            if let Some(first) = &run.first_error {
                let errors = HumanCount(run.errors);
                cell.remark = Some(format!(
                    "{errors} commands got an error. The first was {first:.200}"
                ));
            }
        }
    }
    Ok(())
}

fn wait_for_data(server: &Server) -> io::Result<()> {
    let mut connection = server.connect()?;
    let started = Instant::now();
    while connection.run(&[words("DBSIZE")])?[0].as_error().is_some() {
        if started.elapsed() > 30 * TIMEOUT {
            return Err(io::Error::other(
                "it has not loaded the snapshot in half an hour",
            ));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

impl Requests {
    fn of(log: &mut CommandLog, folder: &Path) -> Outcome<Self> {
        let file = NamedTempFile::new_in(folder)?;
        let mut output = BufWriter::new(file.reopen()?);
        let mut bytes = Vec::new();
        let mut database = 0;
        let mut commands = 0;
        let mut replies = 0;
        let note = log.for_each(|entry| {
            let mut add = |words: &[&[u8]]| {
                write_command(&mut bytes, words);
                replies += 1;
            };
            if entry.database != database {
                database = entry.database;
                add(&[b"SELECT", database.to_string().as_bytes()]);
            }
            let is_named = |name: &&str| name.as_bytes().eq_ignore_ascii_case(entry.words[0]);
            if BLOCKING.iter().any(is_named) {
                add(&[b"MULTI"]);
                add(entry.words);
                add(&[b"EXEC"]);
            } else {
                add(entry.words);
            }
            commands += 1;
            let written = output.write_all(&bytes);
            bytes.clear();
            written.map_err(|error| Error::File(file.path().into(), error))?;
            Ok(ControlFlow::Continue(()))
        })?;
        output.flush()?;
        if let Some(note) = note {
            eprintln!("{note}");
        }
        Ok(Self {
            file,
            commands,
            replies,
        })
    }

    fn send(&self, server: &Server) -> io::Result<Run> {
        let stream = server.connect()?.into_stream();
        let mut file = self.file.reopen()?;
        std::thread::scope(|scope| {
            let sender = scope.spawn(|| io::copy(&mut file, &mut &stream));
            let run = self.receive(BufReader::with_capacity(1 << 16, &stream));
            // This frees a sender that waits for a server which has stopped reading.
            _ = stream.shutdown(Shutdown::Both);
            let sent = sender
                .join()
                .map_err(|_| io::Error::other("the sender has panicked"))?;
            run.and_then(|run| sent.map(|_| run))
        })
    }

    fn receive(&self, mut input: impl io::BufRead) -> io::Result<Run> {
        let started = Instant::now();
        let mut errors = 0;
        let mut first_error = None;
        for _ in 0..self.replies {
            let reply = Value::read(&mut input)?;
            // The error of a blocking command is inside the reply to `EXEC`.
            let own = reply.as_array().and_then(<[_]>::first).unwrap_or(&reply);
            if own.as_error().is_some() {
                errors += 1;
                first_error.get_or_insert_with(|| own.to_string());
            }
        }
        Ok(Run {
            elapsed: started.elapsed(),
            errors,
            first_error,
        })
    }
}
