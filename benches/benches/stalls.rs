//! How long one step holds the engine, during which no client is served.
//!
//! Times are those of the thread's own CPU clock, so that other processes do not count.

use std::time::Duration;

use mortise_engine::{Clock, Config, Engine, ManualClock, Value};
use rustix::time::{ClockId, clock_gettime};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

const ROUNDS: usize = 5;

/// Shows a time that is set by hand, but has slices of upkeep timed as a server's are.
struct SetByHand(ManualClock);

impl Clock for SetByHand {
    fn now(&self) -> Duration {
        self.0.now()
    }
}

struct Rig {
    engine: Engine,
    clock: ManualClock,
    steps: Vec<Duration>,
}

impl Rig {
    fn new(policy: &str) -> Self {
        let (mut config, clock) = (Config::default(), ManualClock::new(1_800_000_000_000));
        config.set_allocator(&mortise_server::JemallocControl);
        config
            .set("lazyfree-lazy-user-del", "no")
            .and(config.set("maxmemory-policy", policy))
            .unwrap();
        Self {
            engine: Engine::builder()
                .config(config)
                .clock(SetByHand(clock.clone()))
                .build()
                .unwrap(),
            clock,
            steps: Vec::new(),
        }
    }

    fn run(&mut self, line: &str) -> Value {
        self.engine.execute(&line.split(' ').collect::<Vec<_>>())
    }

    fn time<R>(&mut self, step: impl FnOnce(&mut Self) -> R) -> R {
        let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
        let (started, result) = (now(), step(self));
        self.steps.push(now() - started);
        result
    }

    /// Times a command, and each slice of the upkeep that follows.
    fn time_all(&mut self, line: &str) {
        _ = self.time(|rig| rig.run(line));
        while self.time(|rig| rig.engine.tick(&mut ())).is_zero() {}
    }

    fn keys(&mut self) -> usize {
        let Value::Int(keys) = self.run("DBSIZE") else {
            panic!("DBSIZE gives a number")
        };
        keys as usize
    }
}

fn remove_set(members: usize, line: &str) -> Rig {
    let mut rig = Rig::new("allkeys-lru");
    (0..members).for_each(|member| _ = rig.run(&format!("SADD big member:{member}")));
    rig.time_all(line);
    assert_eq!(rig.keys(), 0);
    rig
}

fn expire_together(keys: usize) -> Rig {
    let mut rig = Rig::new("noeviction");
    (0..keys).for_each(|key| _ = rig.run(&format!("SET key:{key} value PX {}", 5000 + key % 1000)));
    rig.clock.advance(Duration::from_secs(5));
    for _ in 0..12 {
        rig.clock.advance(Duration::from_millis(100));
        rig.time_all("PING");
    }
    assert_eq!(rig.keys(), 0);
    rig
}

fn halve(keys: usize, policy: &str) -> Rig {
    let mut rig = Rig::new(policy);
    (0..keys).for_each(|key| _ = rig.run(&format!("SET key:{key:012} sixteen-bytes-in")));
    let Value::Array(stats) = rig.run("MEMORY STATS") else {
        panic!("MEMORY STATS gives an array")
    };
    let [_, _, _, Value::Int(used), ..] = stats[..] else {
        panic!("the total comes second")
    };
    rig.time_all(&format!("CONFIG SET maxmemory {}", used / 2));
    assert!((keys / 10..keys * 2 / 3).contains(&rig.keys()));
    rig
}

fn report(name: &str, run: impl Fn() -> Rig) {
    if std::env::args()
        .skip(1)
        .any(|filter| !filter.starts_with('-') && !name.contains(&filter))
    {
        return;
    }
    let rounds = [(); ROUNDS].map(|()| run().steps);
    let mut longest = rounds
        .each_ref()
        .map(|steps| steps.iter().copied().max().unwrap());
    let mut steps = rounds.concat();
    longest.sort();
    steps.sort();
    println!(
        "{name}: {} steps a round, 99.9% within {:.2?}; a round's longest: median {:.2?}, worst {:.2?}",
        steps.len() / ROUNDS,
        steps[steps.len() * 999 / 1000],
        longest[ROUNDS / 2],
        longest[ROUNDS - 1]
    );
}

fn main() {
    // `cargo bench` passes the flag, and `cargo test` does not.
    let unit = if std::env::args().any(|word| word == "--bench") {
        1_000_000
    } else {
        1000
    };
    for line in [
        "UNLINK big",
        "FLUSHALL ASYNC",
        "DEL big",
        "CONFIG SET maxmemory 1",
    ] {
        report(&format!("{line}, a set of {}", 5 * unit), || {
            remove_set(5 * unit, line)
        });
    }
    report(&format!("expire {unit} keys in one second"), || {
        expire_together(unit)
    });
    for policy in Config::default()
        .policies()
        .iter()
        .map(|policy| format!("allkeys-{}", policy.name()))
    {
        report(
            &format!("halve maxmemory, {} keys, {policy}", 2 * unit),
            || halve(2 * unit, &policy),
        );
    }
}
