//! Runs a policy in real engines, in both scopes, on seeded commands and a simulated clock.

use std::collections::HashMap;
use std::time::Duration;

use mortise_encodings::Rng;

use crate::eviction::{Policy, Usage};
use crate::{Config, Engine, ManualClock, Value};

/// The memory for keys: enough for several hundred.
const BUDGET: usize = 96 << 10;

pub(super) fn check(policy: Policy) {
    for scope in ["allkeys", "volatile"] {
        let [one, other] = [(); 2].map(|()| Trial::new(policy, scope).holds_the_limit());
        assert_eq!(
            one,
            other,
            "{scope}-{}: the same seed gave other victims",
            policy.name()
        );
        Trial::new(policy, scope).gives_up_every_evictable_key();
        Trial::new(policy, scope).forgets_deleted_keys();
        Trial::new(policy, scope).takes_any_past();
    }
}

struct Trial {
    engine: Engine,
    clock: ManualClock,
    rng: Rng,
    name: String,
    empty: usize,
}

impl Trial {
    fn new(policy: Policy, scope: &str) -> Self {
        let (mut config, clock) = (Config::default(), ManualClock::new(1_800_000_000_000));
        let name = format!("{scope}-{}", policy.name());
        config.register_policy(policy);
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

    fn run(&mut self, line: &str) -> Value {
        let reply = self.engine.execute(&line.split(' ').collect::<Vec<_>>());
        assert!(
            !matches!(reply, Value::Error(_)),
            "{}: {line:.40} got {reply}",
            self.name
        );
        assert_eq!(
            self.engine.keys.counters().evicted_blindly,
            0,
            "{}: it names no victim",
            self.name
        );
        reply
    }

    fn used(&self) -> usize {
        self.engine.core.memory(&self.engine.keys).counted()
    }

    fn settle(&mut self) {
        let is_settled = (0..100_000).any(|_| !self.engine.tick(&mut ()).is_zero());
        assert!(is_settled, "{}: its upkeep never ends", self.name);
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
                        "{}: {key}",
                        self.name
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
                _ if step % 50 == 0 => self.settle(),
                _ => {}
            }
            assert!(
                self.used() < limit + BUDGET / 4,
                "{}: memory is far over the limit",
                self.name
            );
        }
        assert!(
            self.engine.keys.counters().evicted > 500,
            "{}: the trial is too easy",
            self.name
        );
        assert!(
            self.engine.keys.memory() > BUDGET / 2,
            "{}: it takes more memory than the keys",
            self.name
        );
        let keys = self.run("KEYS *");
        let (claimed, evictor) = (
            self.engine.keys.evictor_memory(),
            self.engine.keys.replace_evictor(),
        );
        let own = mortise_encodings::allocation_size(size_of_val(&*evictor));
        assert_eq!(
            claimed + own,
            mortise_encodings::conformance::freed_by(evictor),
            "{}: heap_bytes",
            self.name
        );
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
        self.settle();
        let left = if self.name.starts_with("volatile") {
            500
        } else {
            0
        };
        assert_eq!(self.run("DBSIZE"), Value::Int(left), "{}", self.name);
        assert!(
            self.engine.keys.evictor_memory() < 16 << 10,
            "{}: it keeps its memory",
            self.name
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
        assert!(
            self.engine.keys.evictor_memory() < 16 << 10,
            "{}: it grows with deleted keys",
            self.name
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
        self.settle();
        assert_eq!(self.run("DBSIZE"), Value::Int(0), "{}", self.name);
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
        check(Policy::of::<Listed<true>>("listed"));
    }

    #[test]
    #[should_panic(expected = "it names no victim")]
    fn a_policy_that_loses_keys_fails() {
        check(Policy::of::<Listed<false>>("careless"));
    }
}
