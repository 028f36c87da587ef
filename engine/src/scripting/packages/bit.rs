//! `bit`: operations on numbers as signed 32-bit integers.

use crate::scripting::lua::{Lua, Native, Raise, Returns};

pub(super) const NATIVES: &[(&str, Native)] = &[
    ("tobit", |lua| unary(lua, |bits| bits)),
    ("bnot", |lua| unary(lua, |bits| !bits)),
    ("bswap", |lua| unary(lua, i32::swap_bytes)),
    ("band", |lua| fold(lua, |one, other| one & other)),
    ("bor", |lua| fold(lua, |one, other| one | other)),
    ("bxor", |lua| fold(lua, |one, other| one ^ other)),
    ("lshift", |lua| shift(lua, i32::wrapping_shl)),
    ("rshift", |lua| {
        shift(lua, |bits, count| {
            bits.cast_unsigned().wrapping_shr(count).cast_signed()
        })
    }),
    ("arshift", |lua| shift(lua, i32::wrapping_shr)),
    ("rol", |lua| shift(lua, i32::rotate_left)),
    ("ror", |lua| shift(lua, i32::rotate_right)),
    ("tohex", tohex),
];

/// The nearest integer, modulo 2^32. Adding 2^52 + 2^51 leaves it in the double's low bits.
fn bits(lua: &Lua<'_, '_>, index: usize) -> Result<i32, Raise> {
    lua.number(index)
        .map(|number| (number + (3_u64 << 51) as f64).to_bits() as i32)
}

fn unary(lua: &Lua<'_, '_>, operation: fn(i32) -> i32) -> Returns {
    lua.give(f64::from(operation(bits(lua, 1)?)))
}

fn fold(lua: &Lua<'_, '_>, operation: fn(i32, i32) -> i32) -> Returns {
    let result = (2..=lua.arguments())
        .rev()
        .try_fold(bits(lua, 1)?, |result, index| {
            bits(lua, index).map(|bits| operation(result, bits))
        })?;
    lua.give(f64::from(result))
}

fn shift(lua: &Lua<'_, '_>, operation: fn(i32, u32) -> i32) -> Returns {
    lua.give(f64::from(operation(
        bits(lua, 1)?,
        bits(lua, 2)?.cast_unsigned(),
    )))
}

/// A negative number of digits asks for upper case.
fn tohex(lua: &mut Lua<'_, '_>) -> Returns {
    let (value, digits) = (
        bits(lua, 1)?,
        if lua.arguments() < 2 {
            8
        } else {
            bits(lua, 2)?
        },
    );
    let text = if digits < 0 {
        format!("{value:08X}")
    } else {
        format!("{value:08x}")
    };
    lua.give(&text[8 - digits.unsigned_abs().min(8) as usize..])
}
