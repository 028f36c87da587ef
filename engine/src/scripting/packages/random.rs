//! `math.random`, with the same sequence for a seed on every machine: that of POSIX's `lrand48`.
//!
//! A seed holds for the run that has set it. All other runs draw from one sequence that goes on from run to run.

use crate::scripting::arguments::require;
use crate::scripting::lua::{Lua, Native, Raise, Returns};

pub(super) const NATIVES: &[(&str, Native)] = &[("random", random), ("randomseed", randomseed)];

pub(crate) struct Rand48(u64);

impl Default for Rand48 {
    fn default() -> Self {
        Self::seeded(0x1234_abcd)
    }
}

impl Rand48 {
    fn seeded(seed: u32) -> Self {
        Self(u64::from(seed) << 16 | 0x330e)
    }

    /// At least zero, and less than one.
    fn fraction(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(0x5_deec_e66d).wrapping_add(0xb) % (1 << 48);
        f64::from((self.0 >> 17) as i32 % i32::MAX) / f64::from(i32::MAX)
    }
}

fn random(lua: &mut Lua<'_, '_>) -> Returns {
    let fraction = lua
        .run
        .seeded_random
        .as_mut()
        .unwrap_or(&mut lua.run.server.scripts().lua.random)
        .fraction();
    let (least, most) = match lua.arguments() {
        0 => return lua.give(fraction),
        1 => (1, lua.int(1)?),
        2 => (lua.int(1)?, lua.int(2)?),
        _ => return Err(Raise::message("wrong number of arguments")),
    };
    require(least <= most, lua.arguments(), "interval is empty")?;
    let (least, most) = (f64::from(least), f64::from(most));
    lua.give((fraction * (most - least + 1.0)).floor() + least)
}

fn randomseed(lua: &mut Lua<'_, '_>) -> Returns {
    lua.run.seeded_random = Some(Rand48::seeded(lua.int(1)? as u32));
    Ok(0)
}
