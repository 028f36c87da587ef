//! Lua's values as JSON.

use super::{ARRAY_MARK, Setting};
use crate::protocol::number::significant_digits;
use crate::scripting::arguments::require;
use crate::scripting::lua::{Lua, Raise, Returns, Slot, Stack, Val, deeper};

/// The most of its buffer that `encode_keep_buffer` keeps.
const LARGEST_KEPT: usize = 1 << 20;

pub(super) fn encode(lua: &mut Lua<'_, '_>) -> Returns {
    require(lua.arguments() == 1, 1, "expected 1 argument")?;
    let output = std::mem::take(&mut lua.run.server.scripts().lua.json);
    let mut encoder = Encoder {
        output,
        precision: Setting::Precision.get(lua)?,
        deepest: Setting::EncodeDepth.get(lua)?,
    };
    encoder.value(lua, Slot::argument(1), 1)?;
    lua.push(&encoder.output[..])?;
    if Setting::KeepBuffer.get(lua)? == 1 {
        encoder.output.clear();
        encoder.output.shrink_to(LARGEST_KEPT);
        lua.run.server.scripts().lua.json = encoder.output;
    }
    Ok(1)
}

fn refuse(value: Val<'_>, reason: &str) -> Raise {
    Raise::message(format!("Cannot serialise {}: {reason}", value.type_name()))
}

struct Encoder {
    output: Vec<u8>,
    precision: usize,
    deepest: usize,
}

impl Encoder {
    fn value(&mut self, stack: &mut Stack<'_>, slot: Slot, depth: usize) -> Result<(), Raise> {
        stack.check_memory(self.output.len())?;
        match stack.get(slot) {
            Val::Nil | Val::Null => self.output.extend(b"null"),
            Val::Boolean(truth) => self
                .output
                .extend(if truth { "true" } else { "false" }.as_bytes()),
            Val::Number(number) => self.number(stack, number)?,
            Val::String(bytes) => self.string(bytes),
            Val::Table if depth > self.deepest => {
                return Err(Raise::message(format!(
                    "Cannot serialise, excessive nesting ({depth})"
                )));
            }
            Val::Table => match array_len(stack, slot)? {
                Some(len) => deeper(|| self.array(stack, slot, len, depth + 1))?,
                None => deeper(|| self.object(stack, slot, depth + 1))?,
            },
            other => return Err(refuse(other, "type not supported")),
        }
        Ok(())
    }

    fn number(&mut self, stack: &mut Stack<'_>, number: f64) -> Result<(), Raise> {
        match if number.is_finite() {
            1
        } else {
            Setting::EncodeInvalid.get(stack)?
        } {
            0 => return Err(refuse(Val::Number(number), "must not be NaN or Inf")),
            1 if number.is_nan() => self.output.extend(b"nan"),
            1 => self
                .output
                .extend(significant_digits(number, self.precision).as_bytes()),
            _ => self.output.extend(b"null"),
        }
        Ok(())
    }

    fn string(&mut self, mut bytes: &[u8]) {
        self.output.push(b'"');
        while let Some(at) = bytes
            .iter()
            .position(|byte| matches!(byte, ..b' ' | b'"' | b'/' | b'\\' | 0x7f))
        {
            self.output.extend(&bytes[..at]);
            match super::ESCAPES.iter().find(|&&(_, byte)| byte == bytes[at]) {
                Some(&(letter, _)) => self.output.extend([b'\\', letter]),
                None => self
                    .output
                    .extend(format!("\\u{:04x}", bytes[at]).as_bytes()),
            }
            bytes = &bytes[at + 1..];
        }
        self.output.extend(bytes);
        self.output.push(b'"');
    }

    fn array(
        &mut self,
        stack: &mut Stack<'_>,
        table: Slot,
        len: usize,
        depth: usize,
    ) -> Result<(), Raise> {
        self.output.push(b'[');
        for index in 1..=len {
            self.value(stack, stack.element(table, index as i32)?, depth)?;
            stack.pop(1);
            self.output.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn object(&mut self, stack: &mut Stack<'_>, table: Slot, depth: usize) -> Result<(), Raise> {
        self.output.push(b'{');
        stack.for_each(table, |stack, key, value| {
            match stack.get(key) {
                Val::String(name) => self.string(name),
                Val::Number(number) => {
                    self.output.push(b'"');
                    self.number(stack, number)?;
                    self.output.push(b'"');
                }
                other => return Err(refuse(other, "table key must be a number or string")),
            }
            self.output.push(b':');
            self.value(stack, value, depth)
                .map(|()| self.output.push(b','))
        })?;
        self.close(b'}');
        Ok(())
    }

    fn close(&mut self, bracket: u8) {
        self.output.pop_if(|last| *last == b',');
        self.output.push(bracket);
    }
}

/// The length of the array that a table is written as, if it is written as one.
fn array_len(stack: &mut Stack<'_>, table: Slot) -> Result<Option<usize>, Raise> {
    if let Some(metatable) = stack.metatable(table)? {
        let mark = stack.field(metatable, ARRAY_MARK)?;
        let is_marked = stack.get(mark).is_true();
        stack.pop(2);
        if is_marked {
            return Ok(Some(stack.len(table)));
        }
    }
    let (count, Some(len @ 1..)) = stack.survey(table)? else {
        return Ok(None);
    };
    if len == count || len <= Setting::SparseSafe.get(stack)? {
        return Ok(Some(len));
    }
    match Setting::SparseRatio.get(stack)? {
        ratio if ratio == 0 || len <= count * ratio => Ok(Some(len)),
        _ if Setting::ConvertSparse.get(stack)? == 1 => Ok(None),
        _ => Err(refuse(Val::Table, "excessively sparse array")),
    }
}
