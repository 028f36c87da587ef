//! What an evictor may declare and learn: parameters, sizes and the capacity. It may also refuse keys, and report usage.

use std::collections::HashMap;

use mortise_engine::Engine;
use mortise_engine::eviction::{
    Declaration, Env, Evictor, KeyId, Mark, Parameter, Parameters, Policy, Removal, Sampler, Usage,
};

use crate::Rig;

const LARGEST_SHARE: Parameter<f64> = Parameter::number(
    "picky.largest-share",
    0.01,
    0.0..=1.0,
    "A newcomer that takes more of the capacity is refused.",
);

/// Reports each key's size in KiB as its frequency.
#[derive(Default)]
struct Picky {
    sizes: HashMap<KeyId, usize>,
    largest_share: f64,
}

impl Evictor for Picky {
    fn usage(_: Mark, _: &Env) -> Usage {
        Usage::Frequency(0)
    }

    fn usage_of(&self, key: KeyId, _: Mark) -> Option<Usage> {
        Some(Usage::Frequency((self.sizes.get(&key)? >> 10) as u8))
    }

    fn parameters() -> &'static [Declaration] {
        const { &[LARGEST_SHARE.declaration()] }
    }

    fn configure(&mut self, values: &Parameters) {
        self.largest_share = values.get(&LARGEST_SHARE);
    }

    fn admitted(&mut self, key: KeyId, mark: Mark, env: &mut Env) -> Mark {
        self.changed(key, mark, env)
    }

    fn changed(&mut self, key: KeyId, mark: Mark, env: &mut Env) -> Mark {
        self.sizes.insert(key, env.key_size());
        mark
    }

    fn removed(&mut self, key: KeyId, _: Mark, _: Removal) {
        self.sizes.remove(&key);
    }

    fn refuses(&mut self, newcomer: KeyId, _: &mut Sampler<'_>, env: &mut Env) -> bool {
        let largest = self.largest_share * env.capacity().unwrap() as f64;
        self.sizes
            .get(&newcomer)
            .is_some_and(|&size| size as f64 > largest)
    }

    /// Never a large key, so that only a refusal removes one.
    fn victim(&mut self, keys: &mut Sampler<'_>, _: &mut Env) -> Option<KeyId> {
        keys.draw()
            .filter(|key| key.size() < 1000)
            .map(|key| key.id())
    }
}

fn picky() -> Rig {
    let mut rig = Rig::new();
    let mut config = crate::parts::config();
    config.register_policy(Policy::of::<Picky>("picky"));
    let builder = Engine::builder().config(config).seed(1);
    rig.engine = builder.clock(rig.clock.clone()).build().unwrap();
    rig.run_all("CONFIG SET maxmemory-policy allkeys-picky");
    rig
}

#[test]
fn a_parameter_is_a_directive_with_a_type_and_a_range() {
    let mut rig = picky();
    assert!(rig.run("CONFIG GET picky.*").contains("\"0.01\""));
    rig.run_all("CONFIG SET PICKY.largest-share 0.5 adaptive.objective BYTES");
    for (directives, cause) in [
        ("picky.largest-share 2", "a number from 0 to 1"),
        ("picky.largest-share NaN", "a number from 0 to 1"),
        (
            "picky.largest-share 0.7 s3fifo.promotion-hits 1.5",
            "an integer from 1 to 3",
        ),
        ("adaptive.objective time", "objects or bytes"),
        ("picky.colour red", "Unknown option"),
    ] {
        let reply = rig.run(&format!("CONFIG SET {directives}"));
        assert!(reply.contains(cause), "{directives}: {reply}");
    }
    assert!(
        rig.run("CONFIG GET picky.largest-share")
            .contains("\"0.5\"")
    );
    assert!(
        rig.run("CONFIG GET adaptive.objective")
            .contains("\"bytes\"")
    );
}

#[test]
fn an_evictor_learns_each_size_and_reports_usage_from_its_own_state() {
    let mut rig = picky();
    let text = "x".repeat(10_000);
    rig.run_all(&format!("SET string {text}; RPUSH list {text}"));
    for key in ["string", "list"] {
        let kib = rig.value(&format!("MEMORY USAGE {key}")).as_i64().unwrap() >> 10;
        assert!(kib >= 9);
        assert_eq!(rig.value(&format!("OBJECT FREQ {key}")).as_i64(), Some(kib));
    }
    rig.run_all("SET string x");
    assert_eq!(rig.run("OBJECT FREQ string"), "0");
}

#[test]
fn a_refused_newcomer_goes_in_place_of_a_victim() {
    let mut rig = picky();
    rig.fill("small", 2000, &"x".repeat(100));
    rig.squeeze(95);
    let large = format!("SET large {}; SET next x", "x".repeat(10_000));
    let kept = rig.count("small");
    rig.run_all(&large);
    assert_eq!(rig.run("EXISTS large"), "0");
    assert!(rig.count("small") + 2 >= kept);

    rig.run_all(&format!("CONFIG SET picky.largest-share 1; {large}"));
    assert_eq!(rig.run("EXISTS large"), "1");
    assert!(rig.count("small") + 50 < kept);
}
