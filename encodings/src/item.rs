//! One element, field, value or member, as an encoding hands it out.

use std::fmt;

/// A byte string, which an encoding may have kept as the integer that it spells.
///
/// The two forms are one value: `Int(7)` equals `Bytes(b"7")`.
#[derive(Clone, Copy)]
pub enum Item<'a> {
    /// The decimal text of this integer.
    Int(i64),
    /// These bytes, which may spell an integer too.
    Bytes(&'a [u8]),
}

/// Room on the stack for an integer's text.
#[derive(Clone, Default)]
pub struct IntBuffer(itoa::Buffer);

impl IntBuffer {
    /// The decimal text of `value`.
    #[inline]
    pub fn format(&mut self, value: i64) -> &[u8] {
        self.0.format(value).as_bytes()
    }
}

impl<'a> Item<'a> {
    /// The shorter form of `bytes`: `Int` if they spell one.
    #[inline]
    pub fn compact(bytes: &'a [u8]) -> Self {
        parse_int(bytes).map_or(Self::Bytes(bytes), Self::Int)
    }

    /// The item's bytes, written to `buffer` if need be.
    #[inline]
    pub fn bytes<'b>(self, buffer: &'b mut IntBuffer) -> &'b [u8]
    where
        'a: 'b,
    {
        match self {
            Self::Int(value) => buffer.format(value),
            Self::Bytes(bytes) => bytes,
        }
    }

    /// Calls `read` with the item's bytes.
    #[inline]
    pub fn with_bytes<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        read(self.bytes(&mut IntBuffer::default()))
    }

    /// A copy of the item's bytes.
    pub fn to_vec(self) -> Vec<u8> {
        self.with_bytes(<[u8]>::to_vec)
    }

    /// The integer that the item spells, by the rules of [`parse_int`].
    #[inline]
    pub fn to_int(self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(value),
            Self::Bytes(bytes) => parse_int(bytes),
        }
    }

    /// The length of the item's text.
    pub fn text_len(self) -> usize {
        self.with_bytes(<[u8]>::len)
    }
}

impl PartialEq for Item<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Bytes(left), Self::Bytes(right)) => left == right,
            (Self::Int(value), item) | (item, Self::Int(value)) => item.to_int() == Some(value),
        }
    }
}

impl Eq for Item<'_> {}

impl fmt::Debug for Item<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_bytes(|bytes| write!(f, "\"{}\"", bytes.escape_ascii()))
    }
}

/// Whether two keys are equal. Those of 8 to 32 bytes are compared as two overlapping parts, without a call.
#[inline]
pub fn same_bytes(one: &[u8], other: &[u8]) -> bool {
    fn by_ends<const N: usize>(one: &[u8], other: &[u8]) -> bool {
        one.first_chunk::<N>() == other.first_chunk() && one.last_chunk::<N>() == other.last_chunk()
    }
    match one.len() {
        len if len != other.len() => false,
        8..=16 => by_ends::<8>(one, other),
        17..=32 => by_ends::<16>(one, other),
        _ => one == other,
    }
}

/// The integer that prints as exactly `bytes`: no plus sign, space, leading zero or `-0`.
#[inline]
pub fn parse_int(bytes: &[u8]) -> Option<i64> {
    let (negative, digits) = match bytes {
        [b'0'] => return Some(0),
        [b'1'..=b'9', ..] => (false, bytes),
        [b'-', b'1'..=b'9', ..] => (true, &bytes[1..]),
        _ => return None,
    };
    // Nineteen digits always fit a `u64`, and twenty never fit an `i64`.
    if digits.len() > 19 {
        return None;
    }
    let ((eights, rest), mut magnitude) = (digits.as_chunks(), 0_u64);
    for &eight in eights {
        magnitude = magnitude * 100_000_000 + eight_digits(eight)?;
    }
    for digit in rest {
        let digit = digit.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        magnitude = magnitude * 10 + u64::from(digit);
    }
    if negative {
        0_i64.checked_sub_unsigned(magnitude)
    } else {
        i64::try_from(magnitude).ok()
    }
}

/// The number that eight digits spell, read all at once.
#[inline]
fn eight_digits(text: [u8; 8]) -> Option<u64> {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    let digits = u64::from_le_bytes(text) ^ each(b'0');
    // A byte above 9 has its top bit set, or gets it from the sum.
    if (digits | digits.wrapping_add(each(0x80 - 10))) & each(0x80) != 0 {
        return None;
    }
    let twos = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours * 10_000 + (fours >> 32)) & 0xffff_ffff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_text_that_an_integer_prints_as_is_one() {
        for value in [0, 7, -7, 1_000_000, i64::MAX, i64::MIN] {
            assert_eq!(parse_int(value.to_string().as_bytes()), Some(value));
        }
        let others = [
            "",
            "-",
            "-0",
            "+1",
            "01",
            " 1",
            "1 ",
            "1.0",
            "9223372036854775808",
            "-9223372036854775809",
        ];
        for text in others {
            assert_eq!(parse_int(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn keys_differ_by_any_one_byte() {
        for len in 0..40 {
            let key = vec![7; len];
            assert!(same_bytes(&key, &key.clone()) && !same_bytes(&key, &vec![7; len + 1]));
            for index in 0..len {
                let mut other = key.clone();
                other[index] = 8;
                assert!(!same_bytes(&key, &other));
            }
        }
    }

    #[test]
    fn any_byte_anywhere_in_a_long_number_is_read_as_the_standard_library_reads_it() {
        for (index, byte) in (1..19).flat_map(|index| (0..=u8::MAX).map(move |byte| (index, byte)))
        {
            let mut text = *b"8999999990123456789";
            text[index] = byte;
            assert_eq!(
                parse_int(&text),
                str::from_utf8(&text)
                    .ok()
                    .and_then(|text| text.parse().ok())
            );
        }
    }

    #[test]
    fn both_forms_of_a_number_are_equal() {
        assert_eq!(Item::Int(-12), Item::Bytes(b"-12"));
        assert_ne!(Item::Bytes(b"012"), Item::Int(12));
    }
}
