//! Grows the keyspace, or one value, from nothing. It tells the longest step, and at each tenfold size the memory of an
//! item and the cost of finding one.
//!
//! Times are those of the thread's own CPU clock, which a virtual machine's host can still inflate. So each growth is
//! run twice with one seed, and a step that is long by its own work is long both times.

use std::collections::BTreeMap;
use std::time::Duration;

use mortise_engine::{Config, Engine, Value};
use rustix::time::{ClockId, clock_gettime};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// A name, the millions of items, what adds one and what finds one. A `#` stands for the item's number, a `?` for a
/// 62-bit number that is made from it, and a `%` for the first digits of that.
const CASES: &[(&str, usize, &str, &str)] = &[
    ("keys", 20, "SET key:# sixteen-bytes-in", "GET key:#"),
    (
        "hash",
        10,
        "HSET big field:# sixteen-bytes-in",
        "HGET big field:#",
    ),
    ("set", 10, "SADD big member:#", "SISMEMBER big member:#"),
    ("set of dense integers", 10, "SADD big #", "SISMEMBER big #"),
    (
        "set of sparse integers",
        10,
        "SADD big ?",
        "SISMEMBER big ?",
    ),
    (
        "sorted set",
        10,
        "ZADD big % member:#",
        "ZSCORE big member:#",
    ),
    (
        "sorted set, by rank",
        10,
        "ZADD big % member:#",
        "ZRANK big member:#",
    ),
    ("list", 10, "RPUSH big element:#", "LINDEX big -#"),
    ("stream", 10, "XADD big #-0 field value:#", "XRANGE big # #"),
];

/// Shorter steps are not kept.
const NOTABLE: Duration = Duration::from_micros(20);

fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap()
}

fn line(template: &str, item: usize) -> Vec<String> {
    let scattered = (item as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 2;
    let word = |word: &str| match word.split_at(word.len() - 1) {
        ("" | "-", "#") => word.replace('#', &item.to_string()),
        (prefix, "#") => format!("{prefix}{item:010}"),
        (_, "?") => scattered.to_string(),
        (_, "%") => (scattered >> 32).to_string(),
        _ => word.replace('#', &item.to_string()),
    };
    template.split(' ').map(word).collect()
}

fn used_memory(engine: &mut Engine) -> i64 {
    let Value::Array(stats) = engine.execute(&["MEMORY", "STATS"]) else {
        panic!("it gives an array")
    };
    let [_, _, _, Value::Int(used), ..] = stats[..] else {
        panic!("the total comes second")
    };
    used
}

/// The mean time to find one of so many items.
fn lookup(engine: &mut Engine, find: &str, items: usize, count: usize) -> Duration {
    let mut rng = fastrand::Rng::with_seed(1);
    let lines: Vec<_> = (0..count)
        .map(|_| line(find, rng.usize(1..=items)))
        .collect();
    let started = cpu_time();
    for line in &lines {
        let reply = engine.execute(line);
        let is_missed =
            reply == Value::Int(0) && line[0] != "ZRANK" || reply == Value::Array(Vec::new());
        assert!(
            !is_missed && !matches!(reply, Value::Null | Value::Error(_)),
            "{line:?}: {reply}"
        );
    }
    (cpu_time() - started) / count as u32
}

/// The notable steps by their number, and a line for each size.
fn grow(items: usize, add: &str, find: &str) -> (BTreeMap<usize, Duration>, Vec<String>) {
    let mut config = Config::default();
    config.set_allocator(&mortise_server::JemallocControl);
    let mut engine = Engine::builder().config(config).seed(1).build().unwrap();
    let (empty, mut steps, mut sizes) = (used_memory(&mut engine), BTreeMap::new(), Vec::new());
    for item in 1..=items {
        let (line, started) = (line(add, item), cpu_time());
        _ = engine.execute(&line);
        if item % 1000 == 0 {
            engine.tick(&mut ());
        }
        steps.extend(Some((item, cpu_time() - started)).filter(|&(_, time)| time > NOTABLE));
        if [items / 100, items / 10, items].contains(&item) {
            let bytes = (used_memory(&mut engine) - empty) as f64 / item as f64;
            let time = lookup(&mut engine, find, item, items / 50);
            sizes.push(format!(
                "{item:>12} items: {bytes:5.1} bytes each, {time:.0?} to find one"
            ));
        }
    }
    (steps, sizes)
}

fn main() {
    // `cargo bench` passes the flag, and `cargo test` does not.
    let unit = if std::env::args().any(|word| word == "--bench") {
        1_000_000
    } else {
        1000
    };
    for &(name, millions, add, find) in CASES {
        if std::env::args()
            .skip(1)
            .any(|filter| !filter.starts_with('-') && !name.contains(&filter))
        {
            continue;
        }
        let [(first, _), (second, sizes)] = [(); 2].map(|()| grow(millions * unit, add, find));
        let repeated = first
            .iter()
            .filter_map(|(step, time)| Some((time.min(second.get(step)?), step)));
        let (longest, step) = repeated.max().unwrap_or((&NOTABLE, &0));
        let all = || first.values().chain(second.values());
        println!(
            "{name}: longest in both runs {longest:.0?} (item {step}), in either {:.0?}; {} over 1 ms\n{}",
            all().max().unwrap_or(&NOTABLE),
            all().filter(|time| time.as_millis() >= 1).count(),
            sizes.join("\n")
        );
    }
}
