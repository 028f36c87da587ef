//! Writes the lengths and strings that [`input`](super::input) reads.

use mortise_encodings::{IntBuffer, Item};

#[inline]
pub(super) fn put_len(output: &mut Vec<u8>, len: u64) {
    match len {
        0..0x40 => output.push(len as u8),
        0x40..0x4000 => output.extend((0x4000 | len as u16).to_be_bytes()),
        0x4000..=0xffff_ffff => output.extend([0x80].into_iter().chain((len as u32).to_be_bytes())),
        _ => output.extend([0x81].into_iter().chain(len.to_be_bytes())),
    }
}

#[inline]
pub(super) fn put_bytes(output: &mut Vec<u8>, bytes: &[u8]) {
    put_len(output, bytes.len() as u64);
    output.extend_from_slice(bytes);
}

/// Writes an item uncompressed, and as a number where that is shorter.
#[inline]
pub(super) fn put_item(output: &mut Vec<u8>, item: Item<'_>) {
    match item.to_int().and_then(|value| i32::try_from(value).ok()) {
        Some(value) => {
            let class =
                u8::from(i8::try_from(value).is_err()) + u8::from(i16::try_from(value).is_err());
            output.push(0xc0 | class);
            output.extend_from_slice(&value.to_le_bytes()[..1 << class]);
        }
        None => put_bytes(output, item.bytes(&mut IntBuffer::default())),
    }
}
