//! Strings.
//!
//! A string that was written whole needs no structure: the keyspace keeps an integer (`int`) or short text
//! (`embstr`) beside its key, and longer text in an allocation of its exact size. One that is edited in place
//! becomes a [`Text`]. [`Str`] reads them all alike.

mod paged;
mod raw;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use crate::encoding::{DoesNotFit, Encoding};
use crate::item::{IntBuffer, Item, parse_int};
use crate::ladder::Rung;
use crate::ladder::{Climber, value};
use crate::settings::Settings;

pub(crate) const RUNGS: &[Rung<Text>] = &[
    Rung::large("raw", |_| Text::boxed(raw::Raw::default())),
    Rung::large("paged", |_| Text::boxed(paged::Paged::default())),
];

/// A structure that can hold a string that is edited in place.
pub trait StringEncoding: Encoding {
    /// Shows `visit` the bytes at `range`, which lies within the string, in order and in any pieces.
    fn read(&self, range: Range<usize>, visit: &mut dyn FnMut(&[u8]));

    /// Overwrites the bytes from `offset` on. A string that is too short is first padded with zeros.
    fn write(&mut self, offset: usize, bytes: &[u8], settings: &Settings)
    -> Result<(), DoesNotFit>;

    /// As [`write`](Self::write) at offset 0, but it may keep the allocation and so spare the copy. Its other owners
    /// must see no change.
    fn adopt(&mut self, bytes: &Arc<Box<[u8]>>, settings: &Settings) -> Result<(), DoesNotFit> {
        self.write(0, bytes, settings)
    }

    /// A copy that shares nothing that can change.
    fn duplicate(&self) -> Box<dyn StringEncoding>;

    /// All its bytes, if they lie in one piece.
    fn as_slice(&self) -> Option<&[u8]> {
        None
    }
}

value! {
    /// A string that can be edited in place, on whichever rung it has reached.
    Text: StringEncoding, []
}

impl Climber for Text {
    fn copy_into(&self, empty: &mut Self, settings: &Settings) -> Result<(), DoesNotFit> {
        (**empty).write(0, &Str::Edited(&**self).to_bytes(), settings)
    }
}

/// A view of a string, however it is kept.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub enum Str<'a> {
    /// The decimal text of this integer.
    Int(i64),
    /// These bytes.
    Bytes(&'a [u8]),
    /// What this structure holds.
    Edited(&'a dyn StringEncoding),
}

impl<'a> Str<'a> {
    /// The number of bytes.
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::Int(value) => Item::Int(value).text_len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Edited(text) => text.len(),
        }
    }

    /// Whether it has no bytes.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The integer that it spells, by the rules of [`parse_int`].
    #[inline]
    pub fn to_int(self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(value),
            _ => {
                (self.len() <= "-9223372036854775808".len()).then(|| parse_int(&self.to_bytes()))?
            }
        }
    }

    /// Shows `visit` the bytes at `range`, which lies within the string, in order and in any pieces.
    #[inline]
    pub fn read(self, range: Range<usize>, mut visit: impl FnMut(&[u8])) {
        match self {
            Self::Int(value) => visit(&IntBuffer::default().format(value)[range]),
            Self::Bytes(bytes) => visit(&bytes[range]),
            Self::Edited(text) => text.read(range, &mut visit),
        }
    }

    /// All its bytes, copied only if they do not lie in one piece.
    pub fn to_bytes(self) -> Cow<'a, [u8]> {
        match self {
            Self::Bytes(bytes) => bytes.into(),
            Self::Edited(text) if let Some(bytes) = text.as_slice() => bytes.into(),
            _ => {
                let mut bytes = Vec::with_capacity(self.len());
                self.read(0..self.len(), |piece| bytes.extend_from_slice(piece));
                bytes.into()
            }
        }
    }
}
