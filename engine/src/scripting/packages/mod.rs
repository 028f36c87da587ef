//! The libraries that Redis adds to Lua.

mod bit;
mod cjson;
mod cmsgpack;
mod random;
mod structs;

pub(super) use cjson::reset as reset_cjson;
pub(super) use random::Rand48;

use super::lua::{Native, Raise, Slot, Stack};
use super::sandbox::define;

pub(super) fn install(stack: &mut Stack<'_>, globals: Slot) -> Result<(), Raise> {
    let libraries: [(_, &[(_, Native)]); 3] = [
        ("bit", bit::NATIVES),
        ("cmsgpack", cmsgpack::NATIVES),
        ("struct", structs::NATIVES),
    ];
    for (name, natives) in libraries {
        let table = stack.push_table(0)?;
        define(stack, table, natives)?;
        stack.set_field(globals, name)?;
    }
    cjson::install(stack, globals)?;
    let math = stack.field(globals, "math")?;
    define(stack, math, random::NATIVES)
}
