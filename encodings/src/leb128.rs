//! Unsigned LEB128: seven bits in each byte, the lowest first. The top bit says that more bytes follow.

/// The most bytes in a number.
pub const MAX_LEN: usize = 10;

/// Appends a number.
#[inline(always)]
pub fn write(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

/// Takes a number off the front of `bytes`. Returns `None` if it is truncated, or longer than [`MAX_LEN`].
#[inline(always)]
pub fn read(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    let mut shift = 0;
    while shift < u64::BITS {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
        shift += 7;
    }
    None
}
