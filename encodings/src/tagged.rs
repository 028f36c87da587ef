//! An item as a one-byte tag and a body, which need not lie together.
//!
//! ```text
//! tag 0 to 245     text of that length
//!     246 to 254   an integer of 0 to 8 bytes, little-endian
//!     255          | length: u16 | text | length: u16 |
//! ```

use crate::item::Item;

const INT: u8 = 246;
pub(crate) const LONG: u8 = 255;
/// The bytes at each end of a long body.
const LENGTH: usize = size_of::<u16>();

/// An item's tag, and the size of its body.
#[inline(always)]
pub(crate) fn measure(item: Item<'_>) -> (u8, usize) {
    match item {
        Item::Bytes(text) if text.len() < INT.into() => (text.len() as u8, text.len()),
        Item::Bytes(text) => (LONG, text.len() + 2 * LENGTH),
        Item::Int(0) => (INT, 0),
        Item::Int(value) => {
            let width = (65 - (value ^ value >> 63).leading_zeros()).div_ceil(8);
            (INT + width as u8, width as usize)
        }
    }
}

#[inline(always)]
pub(crate) fn write(item: Item<'_>, body: &mut [u8]) {
    match item {
        Item::Bytes(text) if text.len() == body.len() => body.copy_from_slice(text),
        Item::Bytes(text) => {
            let length = u16::try_from(text.len())
                .expect("no capacity admits a longer element")
                .to_le_bytes();
            body[..LENGTH].copy_from_slice(&length);
            body[LENGTH..][..text.len()].copy_from_slice(text);
            body[LENGTH + text.len()..].copy_from_slice(&length);
        }
        Item::Int(value) => body.copy_from_slice(&value.to_le_bytes()[..body.len()]),
    }
}

#[inline(always)]
pub(crate) fn read(tag: u8, body: &[u8]) -> Item<'_> {
    match tag {
        ..INT => Item::Bytes(body),
        LONG => Item::Bytes(&body[LENGTH..body.len() - LENGTH]),
        _ => {
            let sign = body.last().map_or(0, |&top| i64::from(top as i8 >> 7));
            Item::Int(
                body.iter()
                    .rfold(sign, |bits, &byte| bits << 8 | i64::from(byte)),
            )
        }
    }
}

/// The size of a body that is not long.
#[inline(always)]
pub(crate) fn short_size(tag: u8) -> u8 {
    tag.min(tag.wrapping_sub(INT))
}

/// The size of a body, which starts or ends with `length` if it is long.
#[inline(always)]
pub(crate) fn body_size(tag: u8, length: Option<&[u8; LENGTH]>) -> usize {
    match (tag, length) {
        (LONG, Some(&length)) => usize::from(u16::from_le_bytes(length)) + 2 * LENGTH,
        _ => short_size(tag).into(),
    }
}
