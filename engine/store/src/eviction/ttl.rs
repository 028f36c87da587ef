//! The soonest expiry time, by sampling. Once no key has one, the least recently used goes.

use super::pool::Pool;
use super::{Env, Evictor, KeyId, Mark, Sample, Sampler, Usage, stamp};

#[derive(Default)]
pub(super) struct Ttl {
    by_expiry: Pool,
    by_use: Pool,
}

impl Evictor for Ttl {
    fn usage(mark: Mark, env: &Env) -> Usage {
        stamp::idle(mark, env)
    }

    fn values_usage() -> bool {
        false
    }

    fn first_mark(&mut self, past: Option<Usage>, env: &mut Env) -> Mark {
        stamp::first(past, env)
    }

    fn hit(&mut self, _: KeyId, _: Mark, env: &mut Env) -> Mark {
        stamp::now(env)
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, env: &mut Env) -> Option<KeyId> {
        if keys.volatile_len() == 0 {
            return self
                .by_use
                .choose(keys, env.samples(), |key| stamp::time(key.mark(), env));
        }
        let expires_at = |key: &Sample<'_>| key.deadline().unwrap_or(i64::MAX);
        keys.draw_from_each_database(env.samples(), true, |key| {
            self.by_expiry.offer(expires_at(key), key)
        });
        self.by_expiry.take(keys, expires_at)
    }
}
