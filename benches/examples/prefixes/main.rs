//! The lab and the server, with one more codec. `docs/add-a-codec.md` goes through it.
//!
//!     cargo run --profile study -p mortise-bench --example prefixes -- codecs --quick --only prefixes,tokens
//!     cargo run --profile study -p mortise-bench --example prefixes -- serve --value-codec prefixes

#[cfg(test)]
#[path = "../checks/mod.rs"]
mod checks;
mod codec;

use mortise_engine::Config;
use mortise_engine::encodings::codec::Scheme;

fn config() -> Config {
    let mut config = Config::default();
    let scheme = Scheme::of::<codec::Prefixes>("prefixes");
    config.encodings_mut().codecs.register(scheme);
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
    use std::time::Duration;

    use mortise_engine::conformance::{self, CountingAllocator};

    use super::{checks, config};

    #[global_allocator]
    static ALLOCATOR: CountingAllocator = CountingAllocator;

    #[test]
    fn it_conforms() {
        conformance::check_codec(&config(), "prefixes");
    }

    #[test]
    fn the_lab_races_it() {
        checks::assert_measured(config(), "codecs --only prefixes", "prefixes");
    }

    #[test]
    fn a_server_compresses_with_it() {
        let flags = "--value-codec prefixes --value-codec-delay 10 --value-codec-training-size 8kb";
        checks::serve(config(), flags, |client| {
            let address = |n| format!("https://example.org/catalogue/garden/tools/items/{n}");
            for n in 0..500 {
                client.run::<()>(&format!("SET page:{n} {}", address(n)));
            }
            let is_done = |_| {
                std::thread::sleep(Duration::from_millis(10));
                let info = client.run::<String>("INFO memory");
                !info.contains("compressed_values:0")
            };
            assert!((0..3000).any(is_done));
            for n in 0..500 {
                assert_eq!(client.run::<String>(&format!("GET page:{n}")), address(n));
            }
        });
    }
}
