//! Servers under pressure, one after the other: how well they keep a memory limit, how promptly keys expire, and
//! what is left to the thread that runs commands.

mod expiry;
mod residency;
mod threads;

use std::io;
use std::path::PathBuf;
use std::process::Command;

pub(crate) use expiry::Expiry;
pub(crate) use residency::Residency;
pub(crate) use threads::Threads;

use crate::redis::Redis;

/// The servers that are compared.
#[derive(clap::Args)]
struct Servers {
    /// A program that takes Redis's flags, to run beside Mortise. It may be given more than once.
    #[arg(long = "peer", value_name = "PROGRAM")]
    peers: Vec<PathBuf>,
}

impl Servers {
    /// Starts each in turn with `flags`, and prints a row of what `measure` finds. Mortise is this program, run as `serve`.
    fn compare<const N: usize>(
        &self,
        flags: &[&str],
        columns: [&str; N],
        measure: impl Fn(&Redis) -> io::Result<[String; N]>,
    ) -> io::Result<()> {
        let mut own = Command::new(std::env::current_exe()?);
        own.arg("serve");
        let name = |peer: &PathBuf| peer.file_name().unwrap_or_default().display().to_string();
        let peers = self
            .peers
            .iter()
            .map(|peer| (name(peer), Command::new(peer)));
        println!("{:16}  {}", "server", columns.join("  "));
        for (name, mut command) in [("mortise".into(), own)].into_iter().chain(peers) {
            command.args(flags);
            let cells = Redis::launch(command).and_then(|server| measure(&server));
            let cells = cells.map_err(|error| io::Error::other(format!("{name}: {error}")))?;
            let cells = cells
                .iter()
                .zip(columns)
                .map(|(cell, column)| format!("{cell:>0$}", column.len()));
            println!("{name:16}  {}", cells.collect::<Vec<_>>().join("  "));
        }
        Ok(())
    }
}
