//! The lab and the server, with one more encoding for sorted sets. `docs/add-an-encoding.md` goes through it.
//!
//!     cargo run --profile study -p mortise-bench --example sorted_runs -- encodings zset --quick --only runs,btree
//!     cargo run --profile study -p mortise-bench --example sorted_runs -- serve --zset-encoding runs

#[cfg(test)]
#[path = "../checks/mod.rs"]
mod checks;
mod runs;

use mortise_engine::Config;
use mortise_engine::encodings::Rung;
use mortise_engine::encodings::zset::ZSet;

fn config() -> Config {
    let mut config = Config::default();
    let rung = Rung::large(runs::NAME, |settings| {
        ZSet::boxed(runs::Runs::new(settings))
    });
    let rung = rung.with_parameters(const { &[runs::LENGTH.declaration()] });
    config.encodings_mut().zset.register(rung);
    config
}

#[cfg(not(test))]
#[global_allocator]
static ALLOCATOR: mortise_server::Jemalloc = mortise_server::Jemalloc;

fn main() -> std::process::ExitCode {
    let mut config = config();
    config.set_allocator(&mortise_server::JemallocControl);
    mortise_bench::run(config, std::env::args_os().skip(1))
}

#[cfg(test)]
mod tests {
    use mortise_engine::conformance::{self, CountingAllocator};

    use super::{checks, config};

    #[global_allocator]
    static ALLOCATOR: CountingAllocator = CountingAllocator;

    #[test]
    fn it_conforms() {
        conformance::check_encoding(&config(), "runs");
    }

    #[test]
    fn the_lab_races_it() {
        checks::assert_measured(config(), "encodings zset --only runs,btree", "runs");
    }

    #[test]
    fn the_lab_sweeps_its_parameter() {
        let arguments = "encodings zset --only runs --set runs.length=4,64";
        checks::assert_measured(config(), arguments, "runs, runs.length=64");
    }

    #[test]
    fn it_serves_a_leaderboard() {
        checks::serve(config(), "--zset-encoding runs", |client| {
            (0..500).for_each(|n| {
                assert_eq!(
                    client.run::<usize>(&format!("ZADD board {n} player:{n}")),
                    1
                )
            });
            assert!(
                client
                    .run::<String>("DEBUG OBJECT board")
                    .contains("structure:runs")
            );
            assert_eq!(client.run::<f64>("ZINCRBY board 1000 player:7"), 1007.0);
            assert_eq!(
                client.run::<Vec<String>>("ZRANGE board 0 1 REV"),
                ["player:7", "player:499"]
            );
            assert_eq!(client.run::<usize>("ZRANK board player:300"), 299);
        });
    }
}
