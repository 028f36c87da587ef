//! The bytes of one entry.

use crate::item::Item;

const UINT_7: u8 = 0x00;
const STRING_6: u8 = 0x80;
const INT_13: u8 = 0xc0;
const STRING_12: u8 = 0xe0;
const STRING_32: u8 = 0xf0;
/// The markers of integers of 2, 3, 4 and 8 bytes follow it in that order.
const INT_16: u8 = 0xf1;
const INT_64: u8 = 0xf4;
const INT_WIDTHS: [usize; 4] = [2, 3, 4, 8];

/// An item, ready to be written.
pub(super) struct Encoded<'a> {
    head: [u8; 9],
    head_len: usize,
    text: &'a [u8],
}

impl<'a> Encoded<'a> {
    #[inline]
    pub(super) fn new(item: Item<'a>) -> Self {
        let marked = |marker: u8, rest: u64, width: usize, text| {
            let mut head = [marker; 9];
            head[1..].copy_from_slice(&rest.to_le_bytes());
            Self {
                head,
                head_len: 1 + width,
                text,
            }
        };
        match item {
            Item::Int(value @ 0..128) => marked(UINT_7 | value as u8, 0, 0, &[]),
            Item::Int(value @ -4096..4096) => {
                marked(INT_13 | (value >> 8) as u8 & 0x1f, value as u64, 1, &[])
            }
            Item::Int(value) => {
                let class = INT_WIDTHS
                    .iter()
                    .take_while(|&&width| sign_extend(value, width * 8) != value)
                    .count();
                marked(INT_16 + class as u8, value as u64, INT_WIDTHS[class], &[])
            }
            Item::Bytes(text) => match text.len() as u64 {
                len @ 0..64 => marked(STRING_6 | len as u8, 0, 0, text),
                len @ 64..4096 => marked(STRING_12 | (len >> 8) as u8, len, 1, text),
                len => marked(STRING_32, len, 4, text),
            },
        }
    }

    /// The length of the marker and the item.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.head_len + self.text.len()
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        with_trailer(self.len())
    }

    /// Fills `room`, which has the entry's [`size`](Self::size).
    #[inline]
    pub(super) fn write(&self, room: &mut [u8]) {
        let len = self.len();
        room[..self.head_len].copy_from_slice(&self.head[..self.head_len]);
        room[self.head_len..len].copy_from_slice(self.text);
        write_trailer(len, &mut room[len..]);
    }
}

/// The item that starts `bytes`, and its length without the trailer. `None` if it is cut short or is no
/// entry.
#[inline(always)]
pub(super) fn decode(bytes: &[u8]) -> Option<(Item<'_>, usize)> {
    let text = |start: usize, len: usize| {
        Some((Item::Bytes(bytes.get(start..)?.get(..len)?), start + len))
    };
    let marker = *bytes.first()?;
    match marker {
        UINT_7..STRING_6 => Some((Item::Int(marker.into()), 1)),
        STRING_6..INT_13 => text(1, (marker - STRING_6).into()),
        INT_13..STRING_12 => {
            let bits = i64::from(marker) << 8 | i64::from(*bytes.get(1)?);
            Some((Item::Int(sign_extend(bits, 13)), 2))
        }
        STRING_12..STRING_32 => text(
            2,
            usize::from(marker - STRING_12) << 8 | usize::from(*bytes.get(1)?),
        ),
        STRING_32 => text(5, u32::from_le_bytes(*bytes[1..].first_chunk()?) as usize),
        INT_16..=INT_64 => {
            let width = INT_WIDTHS[usize::from(marker - INT_16)];
            let bits = bytes
                .get(1..=width)?
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | i64::from(byte));
            Some((Item::Int(sign_extend(bits, width * 8)), 1 + width))
        }
        _ => None,
    }
}

/// Whether an item of `len` bytes, with its marker, just fills a trailer. Before Redis 8.8 and Valkey 9.1, such a trailer
/// had a zero byte in front.
pub(super) fn is_at_boundary(len: usize) -> bool {
    matches!(len, 16_383 | 2_097_151 | 268_435_455)
}

/// The size of an entry whose item takes `len` bytes.
#[inline(always)]
pub(super) fn with_trailer(len: usize) -> usize {
    len + match len {
        0..=127 => 1,
        128..=16_383 => 2,
        16_384..=2_097_151 => 3,
        2_097_152..=268_435_455 => 4,
        _ => 5,
    }
}

/// Seven bits a byte, the highest first. Every byte but the first has its top bit set.
#[inline]
pub(super) fn write_trailer(len: usize, room: &mut [u8]) {
    for (index, byte) in room.iter_mut().rev().enumerate() {
        *byte = (len >> (7 * index)) as u8 | 0x80;
    }
    room[0] &= 0x7f;
}

/// The size of the sound entry that ends `bytes`.
#[inline]
pub(super) fn size_of_last(bytes: &[u8]) -> usize {
    let mut len = 0;
    for (index, &byte) in bytes.iter().rev().enumerate() {
        len |= usize::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            break;
        }
    }
    with_trailer(len)
}

#[inline(always)]
fn sign_extend(value: i64, bits: usize) -> i64 {
    value << (64 - bits) >> (64 - bits)
}
