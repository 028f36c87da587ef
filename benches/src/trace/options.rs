//! What to replay, and how.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, value_parser};
use mortise_engine::Config;

use super::Error;
use super::columns::{Choice, Format};
use super::generator::Workload;
use super::read::TimeUnit;

const FILE: &str = "Reading a file";
const GENERATOR: &str = "Generating a trace";

/// The arguments of `mortise-bench trace`.
#[derive(Clone, Debug, Parser)]
pub struct Options {
    /// One key a line, or CSV; plain, gzip or zstd. Without it, a trace is generated.
    pub(super) file: Option<PathBuf>,
    /// Such as lru,volatile-ttl. A bare name means its allkeys- form [default: all that are registered]
    #[arg(long, value_delimiter = ',')]
    policies: Vec<String>,
    /// Cache sizes, in percent of the distinct keys or of their bytes.
    #[arg(long, value_name = "PERCENTS", value_delimiter = ',', value_parser = percent)]
    #[arg(default_value = "0.5,1,2,5,10,20,50")]
    sizes: Vec<f64>,
    /// A directive for the engines, such as maxmemory-samples=10. It may be repeated.
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = directive)]
    directives: Vec<(String, String)>,
    /// Stops after this many requests [default: all of a file, or 500000 generated]
    #[arg(long, value_parser = value_parser!(u32).range(1..=1_000_000_000))]
    pub(super) requests: Option<u32>,
    /// Requests a second, for a trace without timestamps [default: 1000]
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

    /// The layout [default: as the first line shows]
    #[arg(long, requires = "file", help_heading = FILE)]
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

    /// The sizes in percent, from the smallest up.
    pub(super) fn shares(&self) -> Vec<f64> {
        let mut shares = self.sizes.clone();
        shares.sort_by(f64::total_cmp);
        shares.dedup();
        shares
    }

    /// `base` with the directives of `--set`, and with no limit or policy yet.
    pub(super) fn configure(&self, base: &Config) -> Result<Config, Error> {
        let mut config = base.clone();
        for (name, value) in &self.directives {
            config
                .set(name, value)
                .map_err(|error| Error::Refused(format!("--set {name}={value}: {error}")))?;
        }
        if config.get("dir") != Config::default().get("dir") {
            return Err(Error::Refused(
                "a replay keeps no files: leave dir unset".into(),
            ));
        }
        for (name, value) in [("maxmemory", "0"), ("maxmemory-policy", "noeviction")] {
            config
                .set(name, value)
                .map_err(|error| Error::Engine(error.to_string()))?;
        }
        Ok(config)
    }

    /// Each chosen value of `maxmemory-policy`, with a configuration that has it.
    pub(super) fn policies(&self, config: &Config) -> Result<Vec<(String, Config)>, Error> {
        let registered: Vec<String> = config
            .policies()
            .iter()
            .map(|policy| policy.name().into())
            .collect();
        let mut chosen: Vec<(String, Config)> = Vec::new();
        for given in if self.policies.is_empty() {
            &registered
        } else {
            &self.policies
        } {
            let mut own = config.clone();
            let name = [format!("allkeys-{}", given.trim()), given.trim().into()]
                .into_iter()
                .find(|name| own.set("maxmemory-policy", name).is_ok())
                .and_then(|_| own.get("maxmemory-policy"))
                .ok_or_else(|| {
                    Error::Refused(format!(
                        "there is no policy {given:?}: choose from {}",
                        registered.join(", ")
                    ))
                })?;
            if chosen.iter().all(|(earlier, _)| *earlier != name) {
                chosen.push((name, own));
            }
        }
        Ok(chosen)
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text
        .trim()
        .strip_suffix('%')
        .unwrap_or(text)
        .trim()
        .parse()
        .ok();
    number
        .filter(|&share| share > 0.0 && share <= 100.0)
        .ok_or("a size is a percentage above 0, up to 100")
}

fn skew(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|skew| (0.0..=10.0).contains(skew))
        .ok_or("the exponent is from 0 to 10")
}

fn directive(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    match name.to_ascii_lowercase().as_str() {
        "maxmemory" => Err("--sizes sets the limit"),
        "maxmemory-policy" => Err("--policies sets the policy"),
        _ => Ok((name.into(), value.into())),
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("a delimiter is `tab`, or one ASCII character other than a quote"),
    }
}
