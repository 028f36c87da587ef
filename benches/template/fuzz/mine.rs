//! The policy keeps its contract under any commands, and with any values of its parameters.
#![no_main]

use mortise_engine::conformance::{CountingAllocator, fuzz_policy};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

libfuzzer_sys::fuzz_target!(|script: &[u8]| fuzz_policy(&study::config(), "mine", script));
