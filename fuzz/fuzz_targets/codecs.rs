//! Every codec gives back any value, whatever it was trained on.
#![no_main]

use mortise_engine::Config;
use mortise_engine::conformance::{CountingAllocator, fuzz_codec};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, script @ ..] = bytes else { return };
    let config = Config::default();
    let schemes = config.encodings().codecs.registered();
    fuzz_codec(
        &config,
        schemes[usize::from(*choice) % schemes.len()].name(),
        script,
    );
});
