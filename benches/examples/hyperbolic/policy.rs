//! Hyperbolic caching: of a few keys, the one with the fewest uses for its time in the cache goes.
//!
//! A key's priority sinks by itself as time passes, so there is no list to keep in order. All of it fits in the mark:
//!
//! ```text
//! | arrival, in tenths of a second (24 bits) | uses (8 bits) |
//! ```
//!
//! The uses stop at 255, and after 19 days a key looks new again.

use mortise_engine::eviction::{Env, Evictor, KeyId, Mark, Sampler, Usage};

const USES: Mark = 0xff;

#[derive(Default)]
pub(crate) struct Hyperbolic;

/// The mark of a key that arrives now, and has no uses.
fn now(env: &Env) -> Mark {
    ((env.unix_millis() / 100) as Mark) << 8
}

fn priority(mark: Mark, env: &Env) -> f64 {
    let age = now(env).wrapping_sub(mark & !USES) >> 8;
    f64::from(mark & USES) / f64::from(age + 1)
}

impl Evictor for Hyperbolic {
    fn usage(mark: Mark, _: &Env) -> Usage {
        Usage::Frequency((mark & USES) as u8)
    }

    fn first_mark(&mut self, past: Option<Usage>, env: &mut Env) -> Mark {
        match past {
            Some(Usage::Frequency(uses)) => now(env) | Mark::from(uses.max(1)),
            _ => now(env) | 1,
        }
    }

    fn hit(&mut self, _: KeyId, mark: Mark, _: &mut Env) -> Mark {
        mark + Mark::from(mark & USES < USES)
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, env: &mut Env) -> Option<KeyId> {
        let draw = |_| keys.draw().map(|key| (priority(key.mark(), env), key.id()));
        (0..env.samples())
            .filter_map(draw)
            .min_by(|one, other| one.0.total_cmp(&other.0))
            .map(|(_, id)| id)
    }
}
