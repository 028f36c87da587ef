//! The intset: a sorted array of integers, all as wide as the widest needs. The design is Redis's.
//!
//! ```text
//! | total bytes: u32 | width: 2, 4 or 8 | integer | integer | ... |      little-endian
//!
//! {-2, 7}           09 00 00 00 | 02 | fe ff | 07 00
//! {-2, 7, 70000}    11 00 00 00 | 04 | fe ff ff ff | 07 00 00 00 | 70 11 01 00
//! ```
//!
//! # Invariants
//! - The integers rise strictly. The width never falls.

use super::SetEncoding;
use crate::blob::{Blob, PREFIX};
use crate::encoding::{Corrupt, DoesNotFit, Encoding, PrefetchStage};
use crate::flow::Flow;
use crate::item::{Item, parse_int};
use crate::random::Rng;
use crate::settings::Settings;

const HEADER: usize = PREFIX + 1;

/// It holds no more than this, whatever the settings allow.
const MOST: usize = 1 << 27;

#[derive(Clone)]
pub(super) struct Intset(Blob);

impl Default for Intset {
    fn default() -> Self {
        Self(Blob::new(&[2]))
    }
}

impl Intset {
    #[inline]
    fn width(&self) -> usize {
        self.0.bytes()[PREFIX].into()
    }

    #[inline]
    fn at(&self, index: usize) -> i64 {
        let integers = &self.0.bytes()[HEADER..];
        match self.width() {
            2 => i16::from_le_bytes(integers.as_chunks().0[index]).into(),
            4 => i32::from_le_bytes(integers.as_chunks().0[index]).into(),
            _ => i64::from_le_bytes(integers.as_chunks().0[index]),
        }
    }

    fn values(&self) -> impl Iterator<Item = i64> {
        (0..self.len()).map(|index| self.at(index))
    }

    /// The index of `value`, or the one at which it belongs.
    #[inline]
    fn search(&self, value: i64) -> Result<usize, usize> {
        let integers = &self.0.bytes()[HEADER..];
        match self.width() {
            2 => integers
                .as_chunks()
                .0
                .binary_search_by_key(&value, |&bytes| i16::from_le_bytes(bytes).into()),
            4 => integers
                .as_chunks()
                .0
                .binary_search_by_key(&value, |&bytes| i32::from_le_bytes(bytes).into()),
            _ => integers
                .as_chunks()
                .0
                .binary_search_by_key(&value, |&bytes| i64::from_le_bytes(bytes)),
        }
    }

    fn widen_for(&mut self, value: i64) {
        let width = if i16::try_from(value).is_ok() {
            2
        } else if i32::try_from(value).is_ok() {
            4
        } else {
            8
        };
        if width > self.width() {
            let mut body = vec![width as u8];
            self.values()
                .for_each(|value| body.extend_from_slice(&value.to_le_bytes()[..width]));
            self.0 = Blob::new(&body);
        }
    }
}

impl Encoding for Intset {
    fn name(&self) -> &'static str {
        "intset"
    }

    #[inline]
    fn len(&self) -> usize {
        (self.0.len() - HEADER) >> self.width().trailing_zeros()
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    fn validate(&self) -> Result<(), Corrupt> {
        Corrupt::unless(
            HEADER + self.len() * self.width() == self.0.len(),
            "an intset ends within an integer",
        )?;
        Corrupt::unless(
            self.values().is_sorted_by(|a, b| a < b),
            "an intset is out of order",
        )
    }
}

impl SetEncoding for Intset {
    fn contains(&self, member: &[u8]) -> bool {
        parse_int(member).is_some_and(|value| self.search(value).is_ok())
    }

    fn insert(&mut self, member: &[u8], settings: &Settings) -> Result<bool, DoesNotFit> {
        let value = parse_int(member).ok_or(DoesNotFit::Item)?;
        let Err(index) = self.search(value) else {
            return Ok(false);
        };
        self.reserve(self.len() + 1, settings)?;
        self.widen_for(value);
        let width = self.width();
        let at = HEADER + index * width;
        self.0
            .splice(at..at, width)
            .copy_from_slice(&value.to_le_bytes()[..width]);
        Ok(true)
    }

    fn remove(&mut self, member: &[u8]) -> bool {
        let Some(Ok(index)) = parse_int(member).map(|value| self.search(value)) else {
            return false;
        };
        let at = HEADER + index * self.width();
        self.0.splice(at..at + self.width(), 0);
        true
    }

    fn for_each(&self, visit: &mut dyn FnMut(Item<'_>) -> Flow) -> Flow {
        self.values().map(Item::Int).try_for_each(visit)
    }

    fn random(&self, rng: &mut Rng, visit: &mut dyn FnMut(Item<'_>)) {
        if !self.is_empty() {
            visit(Item::Int(self.at(rng.below(self.len()))));
        }
    }

    fn duplicate(&self) -> Box<dyn SetEncoding> {
        Box::new(self.clone())
    }

    fn admits(&self, member: &[u8]) -> bool {
        parse_int(member).is_some()
    }

    fn reserve(&mut self, count: usize, settings: &Settings) -> Result<(), DoesNotFit> {
        if count <= settings.set_intset_entries.min(MOST) {
            Ok(())
        } else {
            Err(DoesNotFit::TooMany)
        }
    }

    fn prefetch(&self, _: &[u8], _: PrefetchStage) {
        self.0.prefetch();
    }
}
