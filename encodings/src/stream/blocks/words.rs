//! Numbers and words as bytes.
//!
//! ```text
//! number   unsigned LEB128
//! word     | number: length * 2 | text |   or   | number: zigzag(integer) * 2 + 1 |
//! ```

use crate::item::{Item, parse_int};
use crate::leb128;

#[inline(always)]
pub(super) fn put_word(bytes: &mut Vec<u8>, word: &[u8]) {
    let zigzag = parse_int(word).map(|value| (value << 1 ^ value >> 63) as u64);
    match zigzag.and_then(|zigzag| zigzag.checked_mul(2)) {
        Some(number) => leb128::write(bytes, number + 1),
        None => {
            leb128::write(bytes, word.len() as u64 * 2);
            bytes.extend_from_slice(word);
        }
    }
}

/// Bytes that are yet to be read. As an iterator, it reads words.
#[derive(Clone)]
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl Reader<'_> {
    #[inline(always)]
    pub(super) fn number(&mut self) -> Option<u64> {
        leb128::read(&mut self.0)
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = Item<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Item<'a>> {
        let number = self.number()?;
        match (number / 2, number % 2) {
            (len, 0) => self.0.split_off(..len as usize).map(Item::Bytes),
            (zigzag, _) => Some(Item::Int((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))),
        }
    }
}
