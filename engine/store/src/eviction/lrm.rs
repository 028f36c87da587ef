//! Least recently modified, by sampling. The mark is the time of the last change, so reading a key does not save it.

use super::pool::Pool;
use super::{Env, Evictor, KeyId, Mark, Sampler, Usage, stamp};

#[derive(Default)]
pub(super) struct Lrm(Pool);

impl Evictor for Lrm {
    fn usage(mark: Mark, env: &Env) -> Usage {
        stamp::idle(mark, env)
    }

    fn first_mark(&mut self, past: Option<Usage>, env: &mut Env) -> Mark {
        stamp::first(past, env)
    }

    fn changed(&mut self, _: KeyId, _: Mark, env: &mut Env) -> Mark {
        stamp::now(env)
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, env: &mut Env) -> Option<KeyId> {
        self.0
            .choose(keys, env.samples(), |key| stamp::time(key.mark(), env))
    }
}
