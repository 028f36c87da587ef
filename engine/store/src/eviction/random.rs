//! Any key. The mark is the time of the last lookup, which only `OBJECT IDLETIME` reads.

use super::{Env, Evictor, KeyId, Mark, Sampler, Usage, stamp};

#[derive(Default)]
pub(super) struct Random;

impl Evictor for Random {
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

    fn victim(&mut self, keys: &mut Sampler<'_>, _: &mut Env) -> Option<KeyId> {
        keys.draw().map(|key| key.id())
    }
}
