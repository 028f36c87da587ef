//! The lab of Mortise: benchmarks, their reports, and comparisons with Redis.
//!
//! A program that has registered encodings or policies of its own becomes the lab, with them in it, by calling [`run`].
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     let config = mortise_engine::Config::default();
//!     mortise_bench::run(config, std::env::args_os().skip(1))
//! }
//! ```

// These serve the project's own tests, benchmarks and fuzzers, and may change.
#[doc(hidden)]
pub mod compare;
#[doc(hidden)]
pub mod generator;
#[doc(hidden)]
pub mod golden;
#[doc(hidden)]
pub mod redis;
#[doc(hidden)]
pub mod suites;
#[doc(hidden)]
pub mod trace;

mod advise;
mod cli;
mod command;
mod cpu;
mod error;
mod keys;
#[cfg(feature = "servers")]
mod load;
mod parse;
#[cfg(feature = "servers")]
mod pressure;
mod report;
mod results;
mod sweep;
mod terminal;
mod zipf;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;
#[doc(hidden)]
pub use command::{Words, display, words};
use mortise_engine::Config;

/// Does all that the `mortise-bench` program does. Every engine and every Mortise server starts from `config`.
///
/// `arguments` are the program's, without its name. To start a server, the lab runs the program again, with `serve` as
/// its first argument, so that must lead here too.
pub fn run(config: Config, arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    match cli::Cli::try_parse_from(
        [OsString::from("mortise-bench")]
            .into_iter()
            .chain(arguments),
    ) {
        Ok(cli) => cli::run(cli, config).unwrap_or_else(|error| {
            eprintln!("mortise-bench: {error}");
            ExitCode::FAILURE
        }),
        Err(message) => {
            _ = message.print();
            ExitCode::from(message.exit_code() as u8)
        }
    }
}
