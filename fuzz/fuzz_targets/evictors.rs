//! Every eviction policy, with any parameters, gives up all its keys and knows its memory.
#![no_main]

use mortise_engine::Config;
use mortise_engine::conformance::{CountingAllocator, fuzz_policy};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, script @ ..] = bytes else { return };
    let config = Config::default();
    let policy = config.policies()[usize::from(*choice) % config.policies().len()];
    fuzz_policy(&config, policy.name(), script);
});
