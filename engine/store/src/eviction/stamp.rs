//! A mark that is a time: the low 32 bits of the hundredths of a second since the Unix epoch.

use super::{Env, Mark, Usage};

const PER_SECOND: u32 = 100;

/// 466 days. The rest of the circle counts as the future, which is where a clock that steps back leaves stamps.
const OLDEST: u32 = u32::MAX / 16 * 15;

#[inline]
fn clock(env: &Env) -> u64 {
    env.unix_millis() / u64::from(1000 / PER_SECOND)
}

#[inline]
fn age(stamp: Mark, env: &Env) -> u32 {
    Some(now(env).wrapping_sub(stamp))
        .filter(|&age| age <= OLDEST)
        .unwrap_or(0)
}

#[inline]
pub(super) fn now(env: &Env) -> Mark {
    clock(env) as Mark
}

/// The stamp of a key with this past. An idle time counts as a year at most, so that it has room to grow.
#[inline]
pub(super) fn first(past: Option<Usage>, env: &Env) -> Mark {
    const YEAR: u64 = 365 * 86_400;
    match past {
        Some(Usage::IdleSeconds(seconds)) => {
            now(env).wrapping_sub(seconds.min(YEAR) as u32 * PER_SECOND)
        }
        _ => now(env),
    }
}

pub(super) fn idle(stamp: Mark, env: &Env) -> Usage {
    Usage::IdleSeconds((age(stamp, env) / PER_SECOND).into())
}

/// The whole time of a stamp, by which stamps can be compared.
#[inline]
pub(super) fn time(stamp: Mark, env: &Env) -> i64 {
    clock(env) as i64 - i64::from(age(stamp, env))
}
