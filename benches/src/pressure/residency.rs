//! Resident memory against `maxmemory`, under the churn that fragments an allocator.
//!
//! Each phase replaces the cache's contents by values of another size. Some small values of each phase are read ever
//! after, so they stay, scattered over the pages that their neighbours have left.

use std::io;
use std::time::{Duration, Instant};

use super::Servers;
use crate::command::{Words, words};
use crate::parse::number_after;
use crate::redis::{Connection, Redis};

/// The size of each phase's values, and whether they are the one field of a hash.
const PHASES: [(usize, bool); 8] = [
    (100, false),
    (600, false),
    (40, true),
    (3000, false),
    (220, false),
    (1100, false),
    (20_000, false),
    (60, false),
];

/// What a key is taken to need besides its value.
const OVERHEAD: usize = 40;

/// One key in so many stays hot, if its value is no larger than this.
const HOT_EVERY: usize = 25;
const LARGEST_HOT: usize = 1500;

/// How often in a phase all hot keys are read.
const ROUNDS: usize = 12;

/// The options of the benchmark.
#[derive(clap::Args)]
pub(crate) struct Residency {
    /// The limit, in MiB.
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u32).range(2..))]
    maxmemory: u32,
    /// The value of maxmemory-policy.
    #[arg(long, default_value = "allkeys-lru")]
    policy: String,
    /// The least seconds for a phase. Redis's LRU clock needs some to tell hot keys from cold.
    #[arg(long, default_value_t = 10)]
    seconds: u32,
    #[command(flatten)]
    servers: Servers,
}

impl Residency {
    /// Prints a row for each server. Memory is given as a multiple of the limit.
    pub(crate) fn run(&self) -> io::Result<()> {
        let columns = [
            "peak resident",
            "writes refused",
            "hot keys kept",
            "halved in s",
            "worst SET ms",
            "then resident",
        ];
        self.servers
            .compare(&[], columns, |server| self.measure(server))
    }

    fn measure(&self, server: &Redis) -> io::Result<[String; 6]> {
        let (limit, mut client) = ((self.maxmemory as usize) << 20, server.connect()?);
        let resident = |label| {
            let kibibytes = number_after(&server.process_file("status")?, label);
            kibibytes
                .map(|kibibytes| (kibibytes << 10) as f64)
                .ok_or(io::Error::other("the process has ended"))
        };
        client.feed([words(&format!(
            "CONFIG SET maxmemory {limit} maxmemory-policy {}",
            self.policy
        ))])?;
        let (kept, refused) = self.churn(&mut client, limit)?;
        let peak = resident("VmHWM:")?;
        let (time, worst) = lower(&mut client, limit / 2)?;
        std::thread::sleep(Duration::from_secs(self.seconds.into()) / 2);
        Ok([
            format!("{:.2}", peak / limit as f64),
            refused.to_string(),
            format!("{:.0}%", 100.0 * kept),
            format!("{:.2}", time.as_secs_f64()),
            format!("{:.1}", worst.as_secs_f64() * 1e3),
            format!("{:.2}", resident("VmRSS:")? / (limit / 2) as f64),
        ])
    }

    /// Returns the share of the hot keys that are left, and the number of writes that were refused.
    fn churn(&self, client: &mut Connection, limit: usize) -> io::Result<(f64, usize)> {
        let (mut reads, mut lost, mut refused) = (Vec::<Words>::new(), 0, 0);
        for (phase, (size, is_hash)) in PHASES.into_iter().enumerate() {
            let (count, value, started) = (
                limit * 3 / 2 / (size + OVERHEAD),
                vec![b'v'; size],
                Instant::now(),
            );
            let command = |name: &str, key: usize| {
                words(&if is_hash {
                    format!("H{name} {phase}:{key:08} field")
                } else {
                    format!("{name} {phase}:{key:08}")
                })
            };
            for round in 0..ROUNDS {
                let keys = count * round / ROUNDS..count * (round + 1) / ROUNDS;
                refused += client.feed(
                    keys.clone()
                        .map(|key| [command("SET", key), vec![value.clone()]].concat()),
                )?;
                let hot = keys
                    .filter(|key| size <= LARGEST_HOT && key % HOT_EVERY == 0 && *key >= count / 3);
                reads.extend(hot.map(|key| command("GET", key)));
                lost = client.feed(reads.iter().cloned())?;
                let due =
                    Duration::from_secs(self.seconds.into()) * (round as u32 + 1) / ROUNDS as u32;
                std::thread::sleep(due.saturating_sub(started.elapsed()));
            }
        }
        Ok((1.0 - lost as f64 / reads.len() as f64, refused))
    }
}

/// Sets a lower limit. Returns the time until that is reached, and the longest that a write has taken meanwhile.
fn lower(client: &mut Connection, limit: usize) -> io::Result<(Duration, Duration)> {
    let (started, mut worst) = (Instant::now(), Duration::ZERO);
    client.feed([words(&format!("CONFIG SET maxmemory {limit}"))])?;
    // Buffers that cause no eviction may stay above the limit.
    while client.info("memory", "used_memory")?
        > limit + limit / 100 + client.info("memory", "mem_not_counted_for_evict")?
    {
        for _ in 0..20 {
            let sent = Instant::now();
            client.feed([words("SET probe value")])?;
            worst = worst.max(sent.elapsed());
        }
        if started.elapsed() > Duration::from_secs(600) {
            return Err(io::Error::other("it does not reach the lower limit"));
        }
    }
    Ok((started.elapsed(), worst))
}
