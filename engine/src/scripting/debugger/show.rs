//! Values and replies, for a person to read.

use mortise_persistence::resp::Value;

use crate::protocol::number::significant_digits;
use crate::scripting::lua::{Raise, Slot, Stack, Val};

const DEEPEST: usize = 10;
/// Tables that share their parts can stand for text of any length.
const LONGEST: usize = 1 << 20;

pub(super) fn value(
    stack: &mut Stack<'_>,
    slot: Slot,
    depth: usize,
    text: &mut Vec<u8>,
) -> Result<(), Raise> {
    let shown = match stack.get(slot) {
        _ if text.len() > LONGEST => String::new(),
        Val::Nil => "nil".into(),
        Val::Boolean(truth) => truth.to_string(),
        Val::Number(number) => significant_digits(number, 14),
        Val::String(bytes) => quoted(bytes),
        Val::Table if depth == DEEPEST => "{...}".into(),
        Val::Table => return table(stack, slot, depth + 1, text),
        other => format!("\"{}@{:#x}\"", other.type_name(), stack.address(slot)),
    };
    text.extend(shown.bytes());
    Ok(())
}

fn table(
    stack: &mut Stack<'_>,
    table: Slot,
    depth: usize,
    text: &mut Vec<u8>,
) -> Result<(), Raise> {
    let ((count, greatest), mut index) = (stack.survey(table)?, 0);
    text.push(b'{');
    stack.for_each(table, |stack, key, element| {
        index += 1;
        text.extend(if index > 1 { "; " } else { "" }.bytes());
        if greatest == Some(count) {
            return value(stack, stack.element(table, index)?, depth, text);
        }
        text.push(b'[');
        value(stack, key, depth, text)?;
        text.extend(b"]=");
        value(stack, element, depth, text)
    })?;
    text.push(b'}');
    Ok(())
}

fn quoted(bytes: &[u8]) -> String {
    Value::Bulk(bytes.into()).to_string()
}

pub(super) fn reply(value: &Value) -> String {
    let list = |items: &[Value]| items.iter().map(reply).collect::<Vec<_>>().join(",");
    match value {
        Value::Status(text) => quoted(&[b"+", &text[..]].concat()),
        Value::Error(text) => quoted(&[b"-", &text[..]].concat()),
        Value::Int(number) => number.to_string(),
        Value::Null | Value::NullArray => "NULL".into(),
        Value::Array(items) => format!("[{}]", list(items)),
        other => other.to_string(),
    }
}
