//! The lengths and strings that an RDB is made of. No length is believed before its bytes are seen.
//!
//! ```text
//! 00llllll    01llllll llllllll    80 + u32    81 + u64       a length, big-endian
//! length + bytes    c0, c1, c2 + i8, i16, i32    c3 + length + full length + LZF       a string
//! ```

use std::borrow::Cow;

use mortise_encodings::{Corrupt, Item, lzf};

pub(super) struct Input<'a>(pub(super) &'a [u8]);

pub(super) enum Text<'a> {
    Int(i64),
    Bytes(Cow<'a, [u8]>),
}

impl Text<'_> {
    #[inline]
    pub(super) fn item(&self) -> Item<'_> {
        match self {
            Self::Int(value) => Item::Int(*value),
            Self::Bytes(bytes) => Item::Bytes(bytes),
        }
    }
}

#[cold]
pub(super) fn cut_short() -> Corrupt {
    Corrupt::new("the data ends too soon")
}

impl<'a> Input<'a> {
    #[inline]
    pub(super) fn take(&mut self, len: usize) -> Result<&'a [u8], Corrupt> {
        self.0.split_off(..len).ok_or_else(cut_short)
    }

    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N], Corrupt> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*array)
    }

    #[inline]
    pub(super) fn byte(&mut self) -> Result<u8, Corrupt> {
        self.array().map(|[byte]| byte)
    }

    /// A signed integer of up to 8 bytes, little-endian.
    #[inline]
    pub(super) fn int(&mut self, width: usize) -> Result<i64, Corrupt> {
        let mut bytes = [0; 8];
        bytes[8 - width..].copy_from_slice(self.take(width)?);
        Ok(i64::from_le_bytes(bytes) >> (64 - 8 * width))
    }

    #[inline]
    pub(super) fn len(&mut self) -> Result<u64, Corrupt> {
        match self.byte()? {
            first @ 0..0x40 => Ok(first.into()),
            first @ 0x40..0x80 => Ok(u16::from_be_bytes([first & 0x3f, self.byte()?]).into()),
            0x80 => Ok(u32::from_be_bytes(self.array()?).into()),
            0x81 => Ok(u64::from_be_bytes(self.array()?)),
            _ => Err(Corrupt::new("a length is of no known form")),
        }
    }

    /// The number of things that follow, each of which takes at least a byte.
    #[inline]
    pub(super) fn count(&mut self) -> Result<u64, Corrupt> {
        Some(self.len()?)
            .filter(|&count| count <= self.0.len() as u64)
            .ok_or_else(cut_short)
    }

    /// A count, and then what `read` makes of each thing.
    pub(super) fn many<T>(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<T, Corrupt>,
    ) -> Result<Vec<T>, Corrupt> {
        (0..self.count()?).map(|_| read(self)).collect()
    }

    #[inline]
    pub(super) fn text(&mut self) -> Result<Text<'a>, Corrupt> {
        let Some((&form @ 0xc0..=0xc3, rest)) = self.0.split_first() else {
            let len = self.len()?;
            return Ok(Text::Bytes(self.take(len as usize)?.into()));
        };
        self.0 = rest;
        if form < 0xc3 {
            return self.int(1 << (form & 3)).map(Text::Int);
        }
        let (packed, len) = (self.len()?, self.len()?);
        Ok(Text::Bytes(
            lzf::decompress(self.take(packed as usize)?, len as usize)?.into(),
        ))
    }

    /// Passes over a string without unpacking it.
    pub(super) fn skip_text(&mut self) -> Result<(), Corrupt> {
        let [0xc3, rest @ ..] = self.0 else {
            return self.text().map(drop);
        };
        self.0 = rest;
        let (packed, _) = (self.len()?, self.len()?);
        self.take(packed as usize).map(drop)
    }

    #[inline]
    pub(super) fn bytes(&mut self) -> Result<Cow<'a, [u8]>, Corrupt> {
        Ok(match self.text()? {
            Text::Int(value) => Item::Int(value).to_vec().into(),
            Text::Bytes(bytes) => bytes,
        })
    }
}
