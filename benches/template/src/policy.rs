//! Of a few random keys, evicts the one that has been idle longest for its size.
//!
//! The mark is the time of the last use, in milliseconds. After 49 days a key looks new again.

use mortise_engine::eviction::{
    Declaration, Env, Evictor, KeyId, Mark, Parameter, Parameters, Sampler, Usage,
};

const SIZE_WEIGHT: Parameter<f64> = Parameter::number(
    "mine.size-weight",
    1.0,
    0.0..=4.0,
    "The power of a key's size that its idle time is multiplied by. With 0 this is LRU.",
);

#[derive(Default)]
pub(crate) struct Mine {
    size_weight: f64,
}

fn now(env: &Env) -> Mark {
    env.unix_millis() as Mark
}

fn idle_millis(mark: Mark, env: &Env) -> u32 {
    now(env).wrapping_sub(mark)
}

impl Evictor for Mine {
    fn usage(mark: Mark, env: &Env) -> Usage {
        Usage::IdleSeconds((idle_millis(mark, env) / 1000).into())
    }

    fn parameters() -> &'static [Declaration] {
        const { &[SIZE_WEIGHT.declaration()] }
    }

    fn configure(&mut self, values: &Parameters) {
        self.size_weight = values.get(&SIZE_WEIGHT);
    }

    fn first_mark(&mut self, _past: Option<Usage>, env: &mut Env) -> Mark {
        now(env)
    }

    fn hit(&mut self, _key: KeyId, _mark: Mark, env: &mut Env) -> Mark {
        now(env)
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, env: &mut Env) -> Option<KeyId> {
        let draw = |_| {
            let key = keys.draw()?;
            let idle = f64::from(idle_millis(key.mark(), env)) + 1.0;
            Some((idle * (key.size() as f64).powf(self.size_weight), key.id()))
        };
        (0..env.samples())
            .filter_map(draw)
            .max_by(|one, other| one.0.total_cmp(&other.0))
            .map(|(_, id)| id)
    }
}
