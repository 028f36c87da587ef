//! The arguments of natives, with Lua's coercions and its errors.

use super::lua::{Raise, Slot, Stack, Val};

/// A number as C on x86-64 makes an integer of it.
pub(super) fn truncate(number: f64) -> i64 {
    if number.abs() < i64::MAX as f64 { number as i64 } else { i64::MIN }
}

/// Fails, blaming the argument at `place`, unless `holds`.
pub(super) fn require(holds: bool, place: usize, fault: &str) -> Result<(), Raise> {
    if holds { Ok(()) } else { Err(Raise::Argument(place, fault.into())) }
}

impl<'a> Stack<'a> {
    pub(super) fn expected(&self, place: usize, type_name: &str) -> Raise {
        let got = if place > self.arguments() { "no value" } else { self.argument(place).type_name() };
        Raise::Argument(place, format!("{type_name} expected, got {got}"))
    }

    pub(super) fn number(&self, place: usize) -> Result<f64, Raise> {
        let number = (place <= self.arguments()).then(|| self.to_number(Slot::argument(place))).flatten();
        number.ok_or_else(|| self.expected(place, "number"))
    }

    pub(super) fn int(&self, place: usize) -> Result<i32, Raise> {
        self.number(place).map(|number| truncate(number) as i32)
    }

    pub(super) fn int_or(&self, place: usize, default: i32) -> Result<i32, Raise> {
        if self.argument(place) == Val::Nil { Ok(default) } else { self.int(place) }
    }

    pub(super) fn text(&self, place: usize) -> Result<&'a [u8], Raise> {
        self.argument_as_text(place).ok_or_else(|| self.expected(place, "string"))
    }

    pub(super) fn table_argument(&self, place: usize) -> Result<Slot, Raise> {
        if self.argument(place) == Val::Table {
            Ok(Slot::argument(place))
        } else {
            Err(self.expected(place, "table"))
        }
    }

    /// The string at `slot`, or the number there as Lua spells it.
    pub(super) fn to_text(&self, slot: Slot) -> Option<Vec<u8>> {
        match self.get(slot) {
            Val::String(bytes) => Some(bytes.into()),
            Val::Number(number) => Some(crate::protocol::number::significant_digits(number, 14).into()),
            _ => None,
        }
    }

    /// Pushes a native's only result.
    pub(super) fn give<'v>(&self, value: impl Into<Val<'v>>) -> Result<usize, Raise> {
        self.push(value).map(|_| 1)
    }
}
