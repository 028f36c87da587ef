//! How late the `expired` event of a rare short-lived key comes, and what many expiry times cost a server without clients.

use std::io;
use std::time::{Duration, Instant, SystemTime};

use mortise_engine::Value;

use super::Servers;
use crate::command::words;
use crate::redis::Redis;

const SECOND: Duration = Duration::from_secs(1);

/// The options of the benchmark.
#[derive(clap::Args)]
pub(crate) struct Expiry {
    /// The keys that live for one second.
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    short: u32,
    /// The keys among them that live for an hour.
    #[arg(long, default_value_t = 500_000)]
    long: u32,
    /// The keys of the idle server.
    #[arg(long, default_value_t = 10_000_000)]
    idle: u32,
    /// The seconds for which the idle server is watched.
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    #[command(flatten)]
    servers: Servers,
}

impl Expiry {
    /// Prints a row for each server.
    pub(crate) fn run(&self) -> io::Result<()> {
        let columns = [
            "events within 1 s",
            "latest of those, ms",
            "CPU, none due",
            "CPU, due over a day",
        ];
        self.servers.compare(&[], columns, |server| {
            let lateness = self.lateness(server)?;
            Ok([
                format!(
                    "{:.1}%",
                    100.0 * lateness.len() as f64 / f64::from(self.short)
                ),
                lateness
                    .iter()
                    .max()
                    .map_or("-".into(), |latest| latest.as_millis().to_string()),
                format!("{:.2}%", 100.0 * self.idle_load(server, 3600)?),
                format!("{:.2}%", 100.0 * self.idle_load(server, 1)?),
            ])
        })
    }

    /// How long after its expiry time each event came, of those that came within a second.
    fn lateness(&self, server: &Redis) -> io::Result<Vec<Duration>> {
        let (mut client, mut subscriber) = (server.connect()?, server.connect()?);
        client.feed([words("CONFIG SET notify-keyspace-events Ex")])?;
        client.feed((0..self.long).map(|key| words(&format!("SET long:{key} value EX 3600"))))?;
        subscriber.feed([words("SUBSCRIBE __keyevent@0__:expired")])?;
        let expires_at = Duration::from_millis((now() + SECOND).as_millis() as u64);
        client.feed((0..self.short).map(|key| {
            words(&format!(
                "SET short:{key} value PXAT {}",
                expires_at.as_millis()
            ))
        }))?;
        std::thread::scope(|scope| {
            let ender = scope.spawn(|| {
                std::thread::sleep((expires_at + SECOND).saturating_sub(now()));
                client.feed([
                    words("PUBLISH __keyevent@0__:expired end"),
                    words("CONFIG SET notify-keyspace-events E"),
                ])
            });
            let mut lateness = Vec::new();
            while let Value::Array(message) = subscriber.read()?
                && message.last() != Some(&Value::Bulk(b"end".into()))
            {
                lateness.push(now().saturating_sub(expires_at));
            }
            ender.join().expect("it does not panic").map(|_| lateness)
        })
    }

    /// The share of a core that the server uses, with expiry times spread over a day that starts in so many seconds.
    fn idle_load(&self, server: &Redis, first: u64) -> io::Result<f64> {
        let mut client = server.connect()?;
        let life = |key: u32| 1000 * first + 86_400_000 * u64::from(key) / u64::from(self.idle);
        client.feed([words("FLUSHALL ASYNC")])?;
        client.feed(
            (0..self.idle)
                .rev()
                .map(|key| words(&format!("SET key:{key} value PX {}", life(key)))),
        )?;
        std::thread::sleep(SECOND * self.seconds / 4);
        let (before, started) = (cpu_time(server)?, Instant::now());
        std::thread::sleep(SECOND * self.seconds);
        Ok((cpu_time(server)? - before).div_duration_f64(started.elapsed()))
    }
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The user and system time of all its threads, which the kernel gives in hundredths of a second.
fn cpu_time(server: &Redis) -> io::Result<Duration> {
    let stat = server.process_file("stat")?;
    let fields = stat
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace();
    Ok(Duration::from_millis(
        10 * fields
            .skip(11)
            .take(2)
            .filter_map(|field| field.parse::<u64>().ok())
            .sum::<u64>(),
    ))
}
