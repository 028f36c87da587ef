//! `cjson`, and its settings. Each instance keeps its own, in a table that its functions share.
//!
//! All scripts use the global instance, so its settings are reset after a run that has changed any.

mod decode;
mod encode;

use std::ops::RangeInclusive;

use crate::scripting::arguments::require;
use crate::scripting::lua::{Lua, Native, Raise, Returns, Slot, Stack, Val, Wrap};
use crate::scripting::sandbox::seal;

/// The field of a metatable that makes its table an array, even when it is empty.
const ARRAY_MARK: &str = "__is_cjson_array";
/// The field of the registry that holds the settings of the global instance.
const GLOBAL_SETTINGS: &str = "cjson settings";

/// The letter after a backslash, and the byte that it stands for.
const ESCAPES: [(u8, u8); 8] = [
    (b'"', b'"'),
    (b'\\', b'\\'),
    (b'/', b'/'),
    (b'b', 8),
    (b'f', 12),
    (b'n', b'\n'),
    (b'r', b'\r'),
    (b't', b'\t'),
];

/// A setting's value is its index in the table.
#[derive(Clone, Copy)]
enum Setting {
    ConvertSparse = 1,
    SparseRatio,
    SparseSafe,
    EncodeDepth,
    DecodeDepth,
    Precision,
    KeepBuffer,
    EncodeInvalid,
    DecodeInvalid,
    MarkArrays,
}

const DEFAULTS: [u32; 10] = [0, 2, 10, 1000, 1000, 14, 1, 0, 1, 0];
const SWITCH: &[&str] = &["off", "on"];
const ANY: RangeInclusive<i32> = 0..=i32::MAX;

const NATIVES: &[(&str, Native)] = &[
    ("encode", encode::encode),
    ("decode", decode::decode),
    ("new", |lua| {
        push_settings(lua)
            .and_then(|settings| push_instance(lua, settings))
            .map(|_| 1)
    }),
    ("encode_max_depth", |lua| {
        single(lua, |lua| {
            integer(lua, 1, Setting::EncodeDepth, 1..=i32::MAX)
        })
    }),
    ("decode_max_depth", |lua| {
        single(lua, |lua| {
            integer(lua, 1, Setting::DecodeDepth, 1..=i32::MAX)
        })
    }),
    ("encode_number_precision", |lua| {
        single(lua, |lua| integer(lua, 1, Setting::Precision, 1..=14))
    }),
    ("encode_keep_buffer", |lua| {
        single(lua, |lua| choice(lua, Setting::KeepBuffer, SWITCH))
    }),
    ("encode_invalid_numbers", |lua| {
        single(lua, |lua| {
            choice(lua, Setting::EncodeInvalid, &["off", "on", "null"])
        })
    }),
    ("decode_invalid_numbers", |lua| {
        single(lua, |lua| choice(lua, Setting::DecodeInvalid, SWITCH))
    }),
    ("decode_array_with_array_mt", |lua| {
        single(lua, |lua| choice(lua, Setting::MarkArrays, SWITCH))
    }),
    ("encode_sparse_array", |lua| {
        require(lua.arguments() <= 3, 4, "found too many arguments")?;
        lua.run.has_configured_cjson = true;
        Ok(choice(lua, Setting::ConvertSparse, SWITCH)?
            + integer(lua, 2, Setting::SparseRatio, ANY)?
            + integer(lua, 3, Setting::SparseSafe, ANY)?)
    }),
];

pub(super) fn install(stack: &mut Stack<'_>, globals: Slot) -> Result<(), Raise> {
    // All marked arrays have one metatable, which shows a sealed copy of itself.
    let (metatable, shown) = (stack.push_table(0)?, stack.push_table(0)?);
    [metatable, shown]
        .into_iter()
        .try_for_each(|table| stack.put(table, ARRAY_MARK, true))?;
    seal(stack, shown)?;
    stack.set_field(metatable, "__metatable")?;
    stack.pop(1);
    stack.set_field(Slot::REGISTRY, ARRAY_MARK)?;
    let settings = push_settings(stack)?;
    stack.push_copy(settings)?;
    stack.set_field(Slot::REGISTRY, GLOBAL_SETTINGS)?;
    push_instance(stack, settings)?;
    stack.set_field(globals, "cjson")
}

/// Gives the global instance its default settings.
pub(in crate::scripting) fn reset(stack: &mut Stack<'_>) -> Result<(), Raise> {
    let settings = stack.field(Slot::REGISTRY, GLOBAL_SETTINGS)?;
    set_defaults(stack, settings)
}

fn set_defaults(stack: &mut Stack<'_>, settings: Slot) -> Result<(), Raise> {
    for (default, index) in DEFAULTS.into_iter().zip(1..) {
        stack.push(f64::from(default))?;
        stack.set_element(settings, index);
    }
    Ok(())
}

fn push_settings(stack: &mut Stack<'_>) -> Result<Slot, Raise> {
    let settings = stack.push_table(DEFAULTS.len())?;
    set_defaults(stack, settings).map(|()| settings)
}

fn push_instance(stack: &mut Stack<'_>, settings: Slot) -> Result<Slot, Raise> {
    let instance = stack.push_table(0)?;
    for &(name, native) in NATIVES {
        stack.push_copy(settings)?;
        stack.wrap(Wrap::Over, native)?;
        stack.set_field(instance, name)?;
    }
    stack.put(instance, "null", Val::Null)?;
    stack.put(instance, "_NAME", "cjson")?;
    stack.put(instance, "_VERSION", "2.1.0").map(|()| instance)
}

impl Setting {
    fn get(self, stack: &mut Stack<'_>) -> Result<usize, Raise> {
        let value = stack.to_number(stack.element(stack.push_upvalue()?, self as i32)?);
        stack.pop(2);
        Ok(value.unwrap_or_default() as usize)
    }

    fn set(self, stack: &mut Stack<'_>, value: usize) -> Result<(), Raise> {
        let settings = stack.push_upvalue()?;
        stack.push(value as f64)?;
        stack.set_element(settings, self as usize);
        stack.pop(1);
        Ok(())
    }
}

fn single(lua: &mut Lua<'_, '_>, option: Native) -> Returns {
    lua.run.has_configured_cjson = true;
    require(lua.arguments() <= 1, 2, "found too many arguments").and_then(|()| option(lua))
}

/// Changes a setting to the argument at `index`, if there is one, and gives its value.
fn integer(
    stack: &mut Stack<'_>,
    index: usize,
    setting: Setting,
    range: RangeInclusive<i32>,
) -> Returns {
    if stack.argument(index) != Val::Nil {
        let value = stack.int(index)?;
        require(
            range.contains(&value),
            1,
            &format!(
                "expected integer between {} and {}",
                range.start(),
                range.end()
            ),
        )?;
        setting.set(stack, value as usize)?;
    }
    setting
        .get(stack)
        .and_then(|value| stack.give(value as f64))
}

/// As [`integer`], for a boolean or one of `names`, of which the first two are false and true.
fn choice(stack: &mut Stack<'_>, setting: Setting, names: &[&str]) -> Returns {
    match stack.argument(1) {
        Val::Nil => {}
        Val::Boolean(truth) => setting.set(stack, truth.into())?,
        _ => {
            let word = stack.text(1)?;
            let chosen = names.iter().position(|name| name.as_bytes() == word);
            setting.set(
                stack,
                chosen.ok_or_else(|| {
                    Raise::Argument(1, format!("invalid option '{}'", word.escape_ascii()))
                })?,
            )?;
        }
    }
    match setting.get(stack)? {
        value @ 0..2 => stack.give(value == 1),
        value => stack.give(names[value]),
    }
}
