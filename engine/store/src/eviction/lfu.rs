//! Least frequently used, by sampling, with Redis's logarithmic counter.
//!
//! ```text
//! mark:  | minute of the last lookup, 24 bits | counter, 8 bits |
//! ```
//!
//! The higher a counter stands, the less likely a hit is to raise it: with the default `lfu-log-factor`, a hundred hits
//! take it to about 10, and a million to 255. It loses one for each `lfu-decay-time` minutes without a lookup.

use super::pool::Pool;
use super::{Env, Evictor, KeyId, Mark, Sampler, Usage};

/// A new key starts above the bottom, or it would be gone before its second use.
const NEWCOMER: u8 = 5;

#[derive(Default)]
pub(super) struct Lfu(Pool);

#[inline]
fn mark_of(counter: u8, env: &Env) -> Mark {
    ((env.unix_millis() / 60_000) as u32) << 8 | u32::from(counter)
}

/// The counter, less what it has lost since the last lookup.
#[inline]
fn counter(mark: Mark, env: &Env) -> u8 {
    let idle_minutes = (mark_of(0, env).wrapping_sub(mark & !0xff) as i32 >> 8).max(0) as u32;
    let loss = idle_minutes
        .checked_div(env.tuning.lfu_decay_minutes)
        .unwrap_or(0);
    (mark & 0xff).saturating_sub(loss) as u8
}

impl Evictor for Lfu {
    fn usage(mark: Mark, env: &Env) -> Usage {
        Usage::Frequency(counter(mark, env))
    }

    fn first_mark(&mut self, past: Option<Usage>, env: &mut Env) -> Mark {
        mark_of(
            if let Some(Usage::Frequency(counter)) = past {
                counter
            } else {
                NEWCOMER
            },
            env,
        )
    }

    fn hit(&mut self, _: KeyId, mark: Mark, env: &mut Env) -> Mark {
        let counter = counter(mark, env);
        let odds =
            usize::from(counter.saturating_sub(NEWCOMER)) * env.tuning.lfu_log_factor as usize;
        mark_of(
            counter.saturating_add((env.rng().below(odds + 1) == 0).into()),
            env,
        )
    }

    fn victim(&mut self, keys: &mut Sampler<'_>, env: &mut Env) -> Option<KeyId> {
        self.0
            .choose(keys, env.samples(), |key| counter(key.mark(), env).into())
    }
}
