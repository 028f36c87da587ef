//! What a `GET` costs the one thread that runs commands. However many cores there are, that bounds the throughput.

use std::io;

use mortise_engine::Value;

use super::Servers;
use crate::command::{Words, words};
use crate::redis::Redis;

const CONNECTIONS: usize = 50;
const VALUE: &str = "thirty-two-bytes-of-a-value-here";

/// The options of the benchmark.
#[derive(clap::Args)]
pub(crate) struct Threads {
    /// The values of io-threads.
    #[arg(long, value_delimiter = ',', default_value = "1,3")]
    threads: Vec<u8>,
    /// The keys, which are picked at random.
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1..))]
    keys: u32,
    /// How often each of 50 connections sends a pipeline.
    #[arg(long, default_value_t = 4000, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    #[command(flatten)]
    servers: Servers,
}

impl Threads {
    /// Prints a table for each number of threads.
    pub(crate) fn run(&self) -> io::Result<()> {
        let columns = [
            "depth 1: first thread",
            "all threads",
            "depth 64: first thread",
            "all threads",
        ];
        self.threads.iter().try_for_each(|threads| {
            println!("io-threads {threads}, in ns of CPU a GET");
            self.servers
                .compare(&["--io-threads", &threads.to_string()], columns, |server| {
                    server.connect()?.feed(
                        (0..self.keys).map(|key| words(&format!("SET key:{key:012} {VALUE}"))),
                    )?;
                    let ([a, b], [c, d]) = (self.costs(server, 1)?, self.costs(server, 64)?);
                    Ok([a, b, c, d].map(|nanos| nanos.to_string()))
                })
        })
    }

    fn costs(&self, server: &Redis, depth: usize) -> io::Result<[u128; 2]> {
        let mut connections = (0..CONNECTIONS)
            .map(|_| server.connect())
            .collect::<io::Result<Vec<_>>>()?;
        let (mut rng, expected) = (fastrand::Rng::with_seed(1), Value::Bulk(VALUE.into()));
        let before = server.thread_times()?;
        for _ in 0..self.rounds {
            // All are made first, so that they arrive close together, as from clients with cores of their own.
            let mut get = || words(&format!("GET key:{:012}", rng.u32(..self.keys)));
            let gets: Vec<Words> = (0..CONNECTIONS * depth).map(|_| get()).collect();
            connections
                .iter_mut()
                .zip(gets.chunks(depth))
                .try_for_each(|(client, gets)| client.send(gets))?;
            for index in 0..gets.len() {
                let reply = connections[index / depth].read()?;
                if reply != expected {
                    return Err(io::Error::other(format!("the server answered {reply}")));
                }
            }
        }
        let (after, commands) = (
            server.thread_times()?,
            self.rounds as usize * CONNECTIONS * depth,
        );
        Ok([0, 1]
            .map(|which| after[which].saturating_sub(before[which]).as_nanos() / commands as u128))
    }
}
