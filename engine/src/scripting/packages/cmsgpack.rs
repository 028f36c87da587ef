//! `cmsgpack`: MessagePack, without its binary and extension types.

use crate::scripting::arguments::{require, truncate};
use crate::scripting::lua::{Lua, Native, Raise, Returns, Slot, Stack, Val, deeper};

pub(super) const NATIVES: &[(&str, Native)] = &[
    ("pack", pack),
    ("unpack", |lua| unpack(lua, 0, 0)),
    ("unpack_one", |lua| unpack(lua, 1, lua.int_or(2, 0)?)),
    ("unpack_limit", |lua| {
        unpack(lua, lua.int(2)?, lua.int_or(3, 0)?)
    }),
];

/// A table that lies deeper is packed as nil, which also ends one that holds itself.
const DEEPEST: usize = 16;

const NIL: u8 = 0xc0;
const FALSE: u8 = 0xc2;
const TRUE: u8 = 0xc3;
const FLOAT: u8 = 0xca;
const DOUBLE: u8 = 0xcb;
/// Each of these is the first of a run of markers, whose numbers double in width.
const UNSIGNED: u8 = 0xcc;
const SIGNED: u8 = 0xd0;
const STRING: u8 = 0xd9;
const ARRAY: u8 = 0xdc;
const MAP: u8 = 0xde;
/// Each of these has a short length in its low bits.
const SHORT_MAP: u8 = 0x80;
const SHORT_ARRAY: u8 = 0x90;
const SHORT_STRING: u8 = 0xa0;

fn pack(lua: &mut Lua<'_, '_>) -> Returns {
    require(lua.arguments() > 0, 0, "MessagePack pack needs input.")?;
    let mut output = Vec::new();
    (1..=lua.arguments())
        .try_for_each(|index| write(lua, Slot::argument(index), 0, &mut output))?;
    lua.give(&output[..])
}

/// Writes `number` in the narrowest width, from `narrowest` bytes on, in which it `fits`.
fn write_sized(
    output: &mut Vec<u8>,
    first_marker: u8,
    narrowest: usize,
    number: i64,
    fits: impl Fn(usize) -> bool,
) {
    let steps = (0..3)
        .take_while(|step| !fits(8 * (narrowest << step)))
        .count();
    output.push(first_marker + steps as u8);
    output.extend(&number.to_be_bytes()[8 - (narrowest << steps)..]);
}

fn write_len(
    output: &mut Vec<u8>,
    len: usize,
    (short, shortest_long): (u8, usize),
    (long, narrowest): (u8, usize),
) {
    if len < shortest_long {
        output.push(short | len as u8)
    } else {
        write_sized(output, long, narrowest, len as i64, |bits| len >> bits == 0)
    }
}

fn write_number(output: &mut Vec<u8>, number: f64) {
    match truncate(number) {
        whole if whole as f64 != number && f64::from(number as f32) == number => {
            output.push(FLOAT);
            output.extend((number as f32).to_be_bytes());
        }
        whole if whole as f64 != number => {
            output.push(DOUBLE);
            output.extend(number.to_be_bytes());
        }
        whole @ -32..128 => output.push(whole as u8),
        whole @ 0.. => write_sized(output, UNSIGNED, 1, whole, |bits| whole >> bits == 0),
        whole => write_sized(output, SIGNED, 1, whole, |bits| whole >> (bits - 1) == -1),
    }
}

fn write(
    stack: &mut Stack<'_>,
    slot: Slot,
    depth: usize,
    output: &mut Vec<u8>,
) -> Result<(), Raise> {
    stack.check_memory(output.len())?;
    match stack.get(slot) {
        Val::Boolean(truth) => output.push(if truth { TRUE } else { FALSE }),
        Val::Number(number) => write_number(output, number),
        Val::String(bytes) => {
            write_len(output, bytes.len(), (SHORT_STRING, 32), (STRING, 1));
            output.extend(bytes);
        }
        Val::Table if depth < DEEPEST => match stack.survey(slot)? {
            (len, greatest) if greatest == Some(len) => {
                write_len(output, len, (SHORT_ARRAY, 16), (ARRAY, 2));
                for index in 1..=len {
                    write(stack, stack.element(slot, index as i32)?, depth + 1, output)?;
                    stack.pop(1);
                }
            }
            (len, _) => {
                write_len(output, len, (SHORT_MAP, 16), (MAP, 2));
                stack.for_each(slot, |stack, key, value| {
                    [key, value]
                        .into_iter()
                        .try_for_each(|slot| write(stack, slot, depth + 1, output))
                })?;
            }
        },
        _ => output.push(NIL),
    }
    Ok(())
}

/// Gives all values or, with a `limit` or an `offset`, the offset of the next and then that many values.
fn unpack(lua: &mut Lua<'_, '_>, limit: i32, offset: i32) -> Returns {
    let input = lua.text(1)?;
    let (Ok(most), Ok(start)) = (usize::try_from(limit), usize::try_from(offset)) else {
        return Err(Raise::message(format!(
            "Invalid request to unpack with offset of {offset} and limit of {limit}."
        )));
    };
    let mut rest = input.get(start..).ok_or_else(|| {
        Raise::message(format!(
            "Start offset {start} greater than input length {}.",
            input.len()
        ))
    })?;
    let takes_all = (most, start) == (0, 0);
    while !rest.is_empty() && (takes_all || lua.pushed() < most) {
        read(lua, &mut rest)?;
    }
    let count = lua.pushed();
    if !takes_all {
        lua.push(if rest.is_empty() {
            -1.0
        } else {
            (input.len() - rest.len()) as f64
        })?;
        lua.sink(count);
    }
    Ok(lua.pushed())
}

fn take<'a>(input: &mut &'a [u8], len: usize) -> Result<&'a [u8], Raise> {
    input
        .split_off(..len)
        .ok_or_else(|| Raise::message("Missing bytes in input."))
}

fn take_number(input: &mut &[u8], width: usize) -> Result<u64, Raise> {
    take(input, width).map(|bytes| {
        bytes
            .iter()
            .fold(0, |number, &byte| number << 8 | u64::from(byte))
    })
}

/// Pushes one value. Lua's stack, which holds each open table, bounds the nesting.
fn read(stack: &mut Stack<'_>, input: &mut &[u8]) -> Result<Slot, Raise> {
    let marker = take(input, 1)?[0];
    let mut sized = |first_marker: u8, narrowest: usize| {
        take_number(input, narrowest << (marker - first_marker))
    };
    let (kind, len) = match marker {
        ..SHORT_MAP | 0xe0.. => return stack.push(f64::from(marker.cast_signed())),
        NIL => return stack.push(Val::Nil),
        FALSE | TRUE => return stack.push(marker == TRUE),
        FLOAT => return stack.push(f64::from(f32::from_bits(sized(FLOAT, 4)? as u32))),
        DOUBLE => return stack.push(f64::from_bits(sized(DOUBLE, 8)?)),
        // As in Redis, a number from 2^63 on comes out negative.
        UNSIGNED..SIGNED => return stack.push(sized(UNSIGNED, 1)?.cast_signed() as f64),
        SIGNED..0xd4 => {
            let spare = 64 - (8 << (marker - SIGNED));
            return stack.push(((sized(SIGNED, 1)? << spare).cast_signed() >> spare) as f64);
        }
        SHORT_MAP..SHORT_ARRAY => (MAP, (marker - SHORT_MAP).into()),
        SHORT_ARRAY..SHORT_STRING => (ARRAY, (marker - SHORT_ARRAY).into()),
        SHORT_STRING..NIL => (STRING, (marker - SHORT_STRING).into()),
        STRING..ARRAY => (STRING, sized(STRING, 1)?),
        ARRAY..MAP => (ARRAY, sized(ARRAY, 2)?),
        MAP..0xe0 => (MAP, sized(MAP, 2)?),
        _ => return Err(Raise::message("Bad data format in input.")),
    };
    if kind == STRING {
        return stack.push(take(input, len as usize)?);
    }
    let table = stack.push_table(0)?;
    for index in 1..=len as usize {
        deeper(|| read(stack, input))?;
        if kind == ARRAY {
            stack.set_element(table, index)
        } else {
            deeper(|| read(stack, input)).and_then(|_| stack.set(table))?
        }
    }
    Ok(table)
}
