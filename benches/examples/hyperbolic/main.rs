//! The lab and the server, with one more eviction policy. `docs/add-an-evictor.md` goes through it.
//!
//!     cargo run --profile study -p mortise-bench --example hyperbolic -- evictors --quick --only hyperbolic,lru,lfu
//!     cargo run --profile study -p mortise-bench --example hyperbolic -- serve --maxmemory 1gb --maxmemory-policy allkeys-hyperbolic

#[cfg(test)]
#[path = "../checks/mod.rs"]
mod checks;
mod policy;

use mortise_engine::Config;
use mortise_engine::eviction::Policy;

fn config() -> Config {
    let mut config = Config::default();
    config.register_policy(Policy::of::<policy::Hyperbolic>("hyperbolic"));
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
        conformance::check_policy(&config(), "hyperbolic");
    }

    #[test]
    fn the_lab_races_it() {
        checks::assert_measured(
            config(),
            "evictors zipf,cost --only hyperbolic,lru",
            "hyperbolic",
        );
    }

    #[test]
    fn it_serves_a_cache_that_keeps_its_hot_key() {
        checks::serve(
            config(),
            "--maxmemory 2mb --maxmemory-policy allkeys-hyperbolic --value-codec none",
            |client| {
                let value = "x".repeat(10_000);
                client.run::<()>(&format!("SET hot {value}"));
                for n in 0..600 {
                    client.run::<()>(&format!("SET cold:{n} {value}"));
                    assert_eq!(client.run::<usize>("STRLEN hot"), value.len());
                }
                assert!(client.run::<usize>("DBSIZE") < 210);
                assert_eq!(client.run::<u8>("OBJECT FREQ hot"), 255);
            },
        );
    }
}
