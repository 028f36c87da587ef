//! The policy keeps the contract of an evictor.

use mortise_engine::conformance::{CountingAllocator, check_policy};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[test]
fn it_conforms() {
    check_policy(&study::config(), "mine");
}
