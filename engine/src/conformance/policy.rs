//! Runs a policy in real engines, in both scopes, on seeded commands and a simulated clock.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use mortise_encodings::{Parameters, Rng};

use crate::eviction::{Policy, Usage};
use crate::{Config, DatabaseStats, Engine, ManualClock, Value};

/// The memory for keys: enough for several hundred.
const BUDGET: usize = 96 << 10;

const SCOPES: [&str; 2] = ["allkeys", "volatile"];

/// The trials use the values of `parameters`. One more has extreme ones.
pub(super) fn check(policy: Policy, parameters: &Parameters) {
    for parameter in policy.parameters() {
        let (name, part) = (parameter.name(), policy.name());
        assert!(
            name.split('.').next() == Some(part),
            "{part}: expected a parameter named {part}.*, and saw {name}"
        );
    }
    for scope in SCOPES {
        let trial = || Trial::new(policy, scope, parameters);
        let [one, other] = [(); 2].map(|()| trial().holds_the_limit());
        assert!(
            one == other,
            "{scope}-{}: the same seed gave other victims: expected the keys {:.200}, and saw {:.200}",
            policy.name(),
            one.to_string(),
            other.to_string(),
        );
        trial().gives_up_every_evictable_key();
        trial().forgets_deleted_keys();
        trial().takes_any_past();
    }
    let mut rng = Rng::new(5);
    for _ in 0..2 * policy.parameters().len() {
        check_script(
            policy,
            &(0..3000).map(|_| rng.bits() as u8).collect::<Vec<_>>(),
        );
    }
}

/// The first two bytes choose the scope and the parameters, and each three after them a command.
pub(super) fn check_script(policy: Policy, script: &[u8]) {
    let [scope, seed, steps @ ..] = script else {
        return;
    };
    let parameters = Parameters::drawn(policy.parameters(), &mut Rng::new((*seed).into()));
    let mut trial = Trial::new(policy, SCOPES[usize::from(scope % 2)], &parameters);
    _ = trial.run(&format!(
        "CONFIG SET maxmemory {}",
        trial.empty + BUDGET / 4
    ));
    for &[action, key, amount] in steps.as_chunks().0.iter().take(4000) {
        let value = "x".repeat(1 + 8 * usize::from(amount));
        let line = match action {
            0..80 => format!("SET {key} {value} PX {}", 1 + 1000 * u32::from(action)),
            80..160 => format!("GET {key}"),
            160..176 => format!("DEL {key}"),
            176..192 => format!("PERSIST {key}"),
            192..208 => format!("EXPIRE {key} {amount}"),
            208..224 => format!("APPEND {key} {value}"),
            224..232 => format!("SELECT {}", key % 3),
            232..236 => format!("SWAPDB {} {}", key % 3, amount % 3),
            236 => "FLUSHDB".into(),
            237..240 => format!("CLIENT NO-TOUCH {}", ["ON", "OFF"][usize::from(key % 2)]),
            240..244 => format!(
                "CONFIG SET maxmemory-policy {}",
                ["allkeys-lfu", &trial.name][usize::from(key > 32)]
            ),
            _ => {
                trial
                    .clock
                    .advance(Duration::from_millis(100 * u64::from(amount)));
                trial.finish_upkeep();
                continue;
            }
        };
        // Keys without a TTL may fill the memory.
        trial.try_run(&line);
    }
    _ = trial.run(&format!(
        "CONFIG SET maxmemory-policy {} maxmemory 1",
        trial.name
    ));
    trial.finish_upkeep();
    let evictable = |database: &DatabaseStats| {
        if scope % 2 == 0 {
            database.keys
        } else {
            database.keys_with_ttl
        }
    };
    let left: usize = trial.engine.stats().databases.iter().map(evictable).sum();
    trial.expect(
        "the evictable keys that are left under maxmemory 1",
        left,
        0..=0,
    );
    trial.knows_its_memory();
}

struct Trial {
    engine: Engine,
    clock: ManualClock,
    rng: Rng,
    name: String,
    empty: usize,
}

impl Trial {
    fn new(policy: Policy, scope: &str, parameters: &Parameters) -> Self {
        let (mut config, clock) = (Config::default(), ManualClock::new(1_800_000_000_000));
        let name = format!("{scope}-{}", policy.name());
        config.register_policy(policy);
        config.encodings.codecs.choose("none");
        config.encodings.settings.parameters = parameters.clone();
        config
            .set("maxmemory-policy", &name)
            .expect("it has been registered");
        let engine = Engine::builder()
            .config(config)
            .seed(7)
            .clock(clock.clone())
            .build()
            .expect("it has no files");
        let mut trial = Self {
            engine,
            clock,
            rng: Rng::new(11),
            name,
            empty: 0,
        };
        _ = trial.run("PING");
        trial.empty = trial.used();
        trial
    }

    #[track_caller]
    fn expect(&self, what: &str, seen: usize, expected: RangeInclusive<usize>) {
        let wanted = match (*expected.start(), *expected.end()) {
            (least, most) if least == most => least.to_string(),
            (0, most) => format!("at most {most}"),
            (least, _) => format!("at least {least}"),
        };
        assert!(
            expected.contains(&seen),
            "{}: {what}: expected {wanted}, and saw {seen}",
            self.name
        );
    }

    fn try_run(&mut self, line: &str) -> Option<Value> {
        let reply = self.engine.execute(&line.split(' ').collect::<Vec<_>>());
        let blind = self.engine.keys.counters().evicted_blindly as usize;
        self.expect(
            "it names no victim, so the engine has evicted random keys",
            blind,
            0..=0,
        );
        Some(reply).filter(|reply| reply.as_error().is_none())
    }

    fn run(&mut self, line: &str) -> Value {
        self.try_run(line).unwrap_or_else(|| {
            panic!(
                "{}: expected {line:.40} to succeed, and saw it fail with {} bytes in use",
                self.name,
                self.used()
            )
        })
    }

    fn knows_its_memory(&mut self) {
        let claimed = self.engine.keys.evictor_memory();
        let evictor = self.engine.keys.replace_evictor();
        let own = mortise_encodings::allocation_size(size_of_val(&*evictor));
        let allocated = mortise_encodings::conformance::freed_by(evictor) - own;
        self.expect(
            "heap_bytes, by what the allocator saw",
            claimed,
            allocated..=allocated,
        );
    }

    fn used(&self) -> usize {
        self.engine.core.memory(&self.engine.keys).counted()
    }

    fn finish_upkeep(&mut self) {
        let has_ended = (0..100_000).any(|_| !self.engine.tick(&mut ()).is_zero());
        assert!(
            has_ended,
            "{}: expected `tidy` to end, and saw it ask for 100,000 more ticks",
            self.name
        );
    }

    /// Churns several times the budget through two databases. Returns the keys that are left.
    fn holds_the_limit(mut self) -> Value {
        let (limit, mut values) = (self.empty + BUDGET, HashMap::new());
        _ = self.run(&format!("CONFIG SET maxmemory {limit}"));
        for step in 0..6000 {
            let among = [30, 3000][self.rng.below(2)];
            let key = format!("key:{}", self.rng.below(among));
            match self.rng.below(100) {
                0..45 => {
                    let value = format!("{step}:{}", "x".repeat(self.rng.below(600)));
                    let millis = [20_000, 9_000_000][self.rng.below(2)];
                    _ = self.run(&format!("SET {key} {value} PX {millis}"));
                    values.insert(key, Value::Bulk(value.into()));
                }
                45..90 => {
                    let reply = self.run(&format!("GET {key}"));
                    assert!(
                        reply == Value::Null || Some(&reply) == values.get(&key),
                        "{}: expected {key} to be missing or as written, and saw {:.40}",
                        self.name,
                        reply.to_string()
                    );
                }
                90..94 => _ = self.run(&format!("DEL {key}")),
                94..97 => {
                    _ = [format!("PERSIST {key}"), format!("EXPIRE {key} 900")]
                        .map(|line| self.run(&line))
                }
                97 => {
                    _ = ["SELECT 1", "SET aside 1 EX 900", "SWAPDB 1 2", "SELECT 0"]
                        .map(|line| self.run(line))
                }
                _ => self.clock.advance(Duration::from_millis(500)),
            }
            match step {
                2000 => _ = self.run("FLUSHDB"),
                4000 => {
                    _ = self.run("CONFIG SET maxmemory-policy allkeys-lfu");
                    _ = self.run(&format!("CONFIG SET maxmemory-policy {}", self.name));
                }
                _ if step % 50 == 0 => self.finish_upkeep(),
                _ => {}
            }
            self.expect(
                "the memory in use, near the limit",
                self.used(),
                0..=limit + BUDGET / 4,
            );
        }
        let evicted = self.engine.keys.counters().evicted as usize;
        self.expect("the evicted keys", evicted, 501..=usize::MAX);
        self.expect(
            "the keys' memory, which its own must leave room for",
            self.engine.keys.memory(),
            BUDGET / 2..=usize::MAX,
        );
        let keys = self.run("KEYS *");
        self.knows_its_memory();
        keys
    }

    fn gives_up_every_evictable_key(mut self) {
        for key in 0..1500 {
            _ = self.run(&format!("SET {key} value EX 900"));
            (0..key % 5).for_each(|_| _ = self.run(&format!("GET {key}")));
            if key % 3 == 0 {
                _ = self.run(&format!("PERSIST {key}"));
            }
        }
        _ = self.run("CONFIG SET maxmemory 1");
        self.finish_upkeep();
        let left = if self.name.starts_with("volatile") {
            500
        } else {
            0
        };
        self.expect(
            "the keys that are left under maxmemory 1",
            self.engine.stats().keys(),
            left..=left,
        );
        self.expect(
            "its memory, once no key is evictable",
            self.engine.keys.evictor_memory(),
            0..=16 << 10,
        );
    }

    /// With no limit nothing is evicted, and what it knows of deleted keys must go all the same.
    fn forgets_deleted_keys(mut self) {
        _ = self.run("SET first value EX 900");
        for key in 0..8000 {
            _ = self.run(&format!("SET {key} value EX 900"));
            _ = self.run(&format!("DEL {key}"));
            if key % 100 == 0 {
                self.engine.tick(&mut ());
            }
        }
        self.expect(
            "its memory, after 8,000 keys were added and deleted",
            self.engine.keys.evictor_memory(),
            0..=16 << 10,
        );
    }

    /// It must not lose keys that come with an extreme past, or through a long time and a clock that steps back.
    fn takes_any_past(mut self) {
        let pasts = [
            Usage::IdleSeconds(0),
            Usage::IdleSeconds(u64::MAX),
            Usage::Frequency(0),
            Usage::Frequency(255),
        ];
        for (key, past) in pasts.into_iter().enumerate() {
            _ = self.run(&format!("SET {key} value EX 900000000"));
            self.engine
                .keys
                .write(key.to_string().as_bytes())
                .set_usage(past);
            self.clock.advance(Duration::from_secs(300 * 86_400));
            _ = self.run(&format!("GET {}", key / 2));
        }
        self.engine.core.clock = Box::new(ManualClock::new(1_700_000_000_000));
        _ = self.run("GET 0");
        _ = self.run("CONFIG SET maxmemory 1");
        self.finish_upkeep();
        self.expect(
            "the keys with an extreme past that are left under maxmemory 1",
            self.engine.stats().keys(),
            0..=0,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eviction::{Env, Evictor, KeyId, Mark, Removal, Sampler};

    /// Keeps its keys in a list, which is right only if the engine tells it all, and once.
    #[derive(Default)]
    struct Listed<const HEARS_ALL: bool>(Vec<KeyId>);

    impl<const HEARS_ALL: bool> Evictor for Listed<HEARS_ALL> {
        fn usage(_: Mark, _: &Env) -> Usage {
            Usage::Frequency(0)
        }

        fn admitted(&mut self, key: KeyId, mark: Mark, _: &mut Env) -> Mark {
            self.0
                .extend(Some(key).filter(|key| HEARS_ALL || key.fingerprint() % 2 == 0));
            mark
        }

        fn removed(&mut self, key: KeyId, _: Mark, _: Removal) {
            let index = self.0.iter().position(|&other| other == key);
            assert!(index.is_some() || !HEARS_ALL);
            index.inspect(|&index| _ = self.0.remove(index));
            self.0.shrink_to(self.0.len() * 2);
        }

        fn flushed(&mut self, database: u16) {
            self.0.retain(|key| key.database() != database);
        }

        fn victim(&mut self, keys: &mut Sampler<'_>, _: &mut Env) -> Option<KeyId> {
            assert!(self.0.len() == keys.len() || !HEARS_ALL);
            self.0.first().copied()
        }

        fn heap_bytes(&self) -> usize {
            mortise_encodings::buffer_size(&self.0)
        }
    }

    #[test]
    fn an_evictor_hears_of_every_key_that_comes_and_goes() {
        check(Policy::of::<Listed<true>>("listed"), &Parameters::default());
    }

    #[test]
    #[should_panic(expected = "it names no victim")]
    fn a_policy_that_loses_keys_fails() {
        check(
            Policy::of::<Listed<false>>("careless"),
            &Parameters::default(),
        );
    }
}
