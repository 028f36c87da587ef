//! Two engines that share no choice of encoding answer any sequence of commands alike.
#![no_main]

use mortise_bench::compare;
use mortise_bench::generator::Generator;
use mortise_engine::{Config, Engine, ManualClock};

fn engine(table: &str, has_small_rungs: bool) -> Engine {
    let mut config = Config::default();
    config.set("hash-encoding", table).and(config.set("set-encoding", table)).unwrap();
    for kind in ["list", "hash", "set", "zset"].into_iter().filter(|_| !has_small_rungs) {
        config.set(&format!("{kind}-small-encodings"), "").unwrap();
    }
    Engine::builder().config(config).seed(1).clock(ManualClock::new(1_800_000_000_000)).build().unwrap()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let engines = [&mut engine("segmented", true), &mut engine("chained", false)];
    compare::engines(&mut Generator::scripted(bytes.into()), usize::MAX, engines)
        .unwrap_or_else(|error| panic!("{error}"));
});
