//! Uses the keyspace alone, as an LRU cache with expiry and a memory limit.

use mortise_encodings::Rng;
use mortise_store::eviction::{Choice, POLICIES};
use mortise_store::{Attempt, Class, Hasher, Keyspace, UnixMillis};

const MAX_MEMORY: usize = 1 << 20;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let policy = Choice::parse("allkeys-lru", POLICIES)?;
    let mut keys = Keyspace::new(1, Hasher::default(), policy, Rng::new(1));
    keys.set_now(UnixMillis(1_000));

    for number in 0..100_000 {
        while keys.memory() > MAX_MEMORY {
            if keys.evict() == Attempt::NoneEvictable {
                return Err("out of memory".into());
            }
        }
        let name = format!("user:{number}");
        let mut key = keys.write(name.as_bytes());
        key.set_string(b"a session token", Some(UnixMillis(61_000)));
        key.changed(Class::STRING.event("set"));
    }
    println!(
        "{} keys were evicted, and {} bytes are in use",
        keys.counters().evicted,
        keys.memory()
    );

    println!(
        "the last key exists: {}",
        keys.string(b"user:99999")?.is_some()
    );
    keys.set_now(UnixMillis(62_000));
    println!(
        "and after its expiry time: {}",
        keys.string(b"user:99999")?.is_some()
    );
    Ok(())
}
