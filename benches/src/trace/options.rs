//! What to replay, and how.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, ValueEnum, value_parser};
use mortise_engine::Config;

use super::error::Error;
use super::events::{Builder, MAX_SIZE};
use super::generator::Workload;
use super::input::{Choice, Format, TimeUnit};
use super::size::{Size, WarmUp};
use crate::sweep::{Assignment, Sweep, is_of_encodings, part_of, without_scope};

const FILE: &str = "Reading a file";
const GENERATOR: &str = "Generating a trace";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Metadata {
    /// It counts against the cache size, as in a server.
    Charged,
    /// It does not, as in most simulators.
    Free,
    /// A replay of each kind.
    Both,
}

/// The arguments of `mortise-bench trace`.
#[derive(Clone, Debug, Parser)]
pub struct Options {
    /// One key a line, CSV, oracleGeneral, a MONITOR log or an AOF; plain, gzip or zstd. Without it, a trace is generated.
    pub(super) file: Option<PathBuf>,
    /// Such as lru,volatile-ttl. A bare name means its allkeys- form [default: all that are registered]
    #[arg(long, value_delimiter = ',')]
    policies: Vec<String>,
    /// Cache sizes: in percent of the distinct keys or of their bytes, in bytes (64mb), or in objects (5000objects).
    #[arg(long, value_delimiter = ',', default_value = "0.5,1,2,5,10,20,50")]
    sizes: Vec<Size>,
    /// A directive for the engines, such as maxmemory-samples=10. Several values are compared. It may be repeated.
    #[arg(long = "set", value_name = "NAME=A,B,C")]
    pub(super) assignments: Vec<Assignment>,
    /// Whether a policy's metadata counts against the cache size.
    #[arg(long, default_value = "both")]
    pub(super) metadata: Metadata,
    /// The bytes of every value, in place of any sizes in the trace [default: those, or else 100]
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u32).range(..=i64::from(MAX_SIZE)))]
    value_size: Option<u32>,
    /// Requests at the start that are not counted: a number, or a share such as 20%.
    #[arg(long, value_name = "REQUESTS", default_value = "0")]
    pub(super) warm_up: WarmUp,
    /// Leaves Belady's rule out, and with it a pass over the trace.
    #[arg(long)]
    pub(super) no_belady: bool,
    /// Stops after this many requests [default: all of a file, or 500000 generated]
    #[arg(long, value_parser = value_parser!(u32).range(1..=1_000_000_000))]
    pub(super) requests: Option<u32>,
    /// Requests a second, for a trace without timestamps, or in place of oracleGeneral's [default: 1000]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    pub(super) rate: Option<u32>,
    /// The same seed gives the same generated trace and the same evictions.
    #[arg(long, default_value_t = 1)]
    pub(super) seed: u64,
    /// Where the curves are drawn.
    #[arg(long, value_name = "PATH", default_value = "miss-ratio.svg")]
    pub(super) svg: PathBuf,
    /// Prints CSV with exact counts, and not the table.
    #[arg(long)]
    pub(super) csv: bool,

    /// A snapshot of the data before a MONITOR log or an AOF. It gives the sizes of keys that are only read.
    #[arg(long, value_name = "FILE", requires = "file", help_heading = FILE)]
    pub(super) snapshot: Option<PathBuf>,
    /// The layout [default: as the name and the first lines show]
    #[arg(long, ignore_case = true, requires = "file", help_heading = FILE)]
    pub(super) format: Option<Format>,
    /// Says which column holds key, size, key-size, ttl, time or operation: by its heading, by its number
    /// from 1, or - for none. It may be repeated.
    #[arg(long = "column", value_name = "FIELD=COLUMN", requires = "file", help_heading = FILE)]
    pub(super) columns: Vec<Choice>,
    /// What separates columns: one character, or `tab` [default: comma, semicolon or tab]
    #[arg(long, value_parser = delimiter, requires = "file", help_heading = FILE)]
    pub(super) delimiter: Option<u8>,
    /// Passes over lines at the top, such as a title.
    #[arg(long, value_name = "LINES", default_value_t = 0, requires = "file", help_heading = FILE)]
    pub(super) skip_lines: u64,
    /// The unit of the timestamps [default: s]
    #[arg(long, requires = "file", help_heading = FILE)]
    pub(super) time_unit: Option<TimeUnit>,

    /// The pattern of requests.
    #[arg(long, default_value = "mixed", conflicts_with = "file", help_heading = GENERATOR)]
    pub(super) workload: Workload,
    /// How many keys the Zipf distribution has.
    #[arg(long, default_value_t = 50_000, value_parser = value_parser!(u32).range(10..=100_000_000))]
    #[arg(conflicts_with = "file", help_heading = GENERATOR)]
    pub(super) keys: u32,
    /// Zipf's exponent.
    #[arg(long, default_value_t = 0.9, value_parser = skew, conflicts_with = "file", help_heading = GENERATOR)]
    pub(super) skew: f64,
}

impl Options {
    /// Reads the words that would follow `mortise-bench trace`.
    pub fn from_flags(flags: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, Error> {
        Self::try_parse_from(
            [OsString::from("trace")]
                .into_iter()
                .chain(flags.into_iter().map(Into::into)),
        )
        .map_err(|error| Error::Refused(error.to_string()))
    }

    pub(super) fn builder(&self) -> Result<Builder, Error> {
        Builder::new(self.requests, self.rate, self.value_size)
    }

    /// From the smallest up.
    pub(super) fn sizes(&self) -> Result<Vec<Size>, Error> {
        let unit = std::mem::discriminant;
        if !self
            .sizes
            .iter()
            .all(|size| unit(size) == unit(&self.sizes[0]))
        {
            return Err(Error::Refused(
                "--sizes mixes units: give percentages, bytes or objects".into(),
            ));
        }
        let mut sizes = self.sizes.clone();
        sizes.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        sizes.dedup();
        Ok(sizes)
    }

    /// `base` with the directives of `--set`, and with no limit or policy yet.
    pub(super) fn sweep(&self, base: &Config) -> Result<Sweep, Error> {
        for assignment in &self.assignments {
            let reason = match &*assignment.name {
                "maxmemory" => "--sizes sets the limit",
                "maxmemory-policy" => "--policies sets the policy",
                name if name.starts_with("value-codec") => "a trace has no values to compress",
                name if is_of_encodings(name) && (assignment.is_swept() || self.file.is_none()) => {
                    "a replay stores strings. For the sizes in a log, give one value"
                }
                _ => continue,
            };
            return Err(Error::Refused(format!(
                "--set {}: {reason}",
                assignment.name
            )));
        }
        let mut config = base.clone();
        for (name, value) in [
            ("maxmemory", "0"),
            ("maxmemory-policy", "noeviction"),
            ("value-codec", "none"),
        ] {
            config.set(name, value).map_err(Error::engine)?;
        }
        // These change no miss, and would keep a replay waiting for another thread.
        for name in [
            "activedefrag",
            "lazyfree-lazy-eviction",
            "lazyfree-lazy-expire",
            "lazyfree-lazy-server-del",
            "lazyfree-lazy-user-del",
        ] {
            config.set(name, "no").map_err(Error::engine)?;
        }
        let sweep = Sweep::new(&self.assignments, &config).map_err(Error::Refused)?;
        let no_folder = Config::default().get("dir");
        if sweep
            .points
            .iter()
            .any(|point| point.config.get("dir") != no_folder)
        {
            return Err(Error::Refused(
                "a replay keeps no files: leave dir unset".into(),
            ));
        }
        Ok(sweep)
    }

    /// The chosen values of `maxmemory-policy`.
    pub(super) fn policies(&self, base: &Config) -> Result<Vec<String>, Error> {
        let registered: Vec<String> = base
            .policies()
            .iter()
            .map(|policy| policy.name().into())
            .collect();
        let given = if self.policies.is_empty() {
            &registered
        } else {
            &self.policies
        };
        let mut config = base.clone();
        let mut chosen: Vec<String> = Vec::new();
        for given in given {
            let name = [format!("allkeys-{}", given.trim()), given.trim().into()]
                .into_iter()
                .find(|name| config.set("maxmemory-policy", name).is_ok())
                .and_then(|_| config.get("maxmemory-policy"))
                .ok_or_else(|| {
                    Error::Refused(format!(
                        "there is no policy {given:?}: choose from {}",
                        registered.join(", ")
                    ))
                })?;
            if !chosen.contains(&name) {
                chosen.push(name);
            }
        }
        for Assignment { name, .. } in &self.assignments {
            if let Some(part) = part_of(name)
                && !chosen.iter().any(|policy| without_scope(policy) == part)
            {
                return Err(Error::Refused(format!(
                    "--set {name} concerns only {part}, which is not among the policies"
                )));
            }
        }
        Ok(chosen)
    }
}

fn skew(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|skew| (0.0..=10.0).contains(skew))
        .ok_or("the exponent is from 0 to 10")
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("a delimiter is `tab`, or one ASCII character other than a quote"),
    }
}
