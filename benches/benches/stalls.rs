//! How long a command on a big key holds the engine, during which no other client is served.

use std::time::{Duration, Instant};

use mortise_engine::{Config, Engine, Value};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

const ROUNDS: usize = 5;

fn time(members: usize, command: &[&str]) -> Duration {
    let mut config = Config::default();
    config.set("lazyfree-lazy-user-del", "no").unwrap();
    let mut engine = Engine::builder().config(config).build().unwrap();
    (0..members).for_each(|member| _ = engine.execute(&["SADD", "big", &format!("member:{member}")]));
    assert_eq!(engine.execute(&["SCARD", "big"]), Value::Int(members as i64));
    let started = Instant::now();
    engine.execute(command);
    let elapsed = started.elapsed();
    assert_eq!(engine.execute(&["DBSIZE"]), Value::Int(0));
    elapsed
}

fn main() {
    // `cargo bench` passes the flag, and `cargo test` does not.
    let members = if std::env::args().any(|word| word == "--bench") { 5_000_000 } else { 2000 };
    for command in [&["UNLINK", "big"][..], &["FLUSHALL", "ASYNC"], &["DEL", "big"]] {
        let mut times = [(); ROUNDS].map(|()| time(members, command));
        times.sort();
        println!(
            "{}, {members} members: median {:?}, worst {:?}",
            command.join(" "),
            times[ROUNDS / 2],
            times[ROUNDS - 1]
        );
    }
}
