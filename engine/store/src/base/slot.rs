//! Hash slots, and sets of them.

use std::fmt;
use std::ops::RangeInclusive;

/// The number of hash slots in a cluster.
pub const SLOTS: usize = 1 << 14;

/// `STEPS[n][byte]` is the CRC16 (XMODEM) of a byte that `n` zeros follow.
static STEPS: [[u16; 256]; 8] = {
    let (mut steps, mut index) = ([[0; 256]; 8], 0);
    while index < 8 * 256 {
        let (zeros, byte) = (index / 256, index % 256);
        let (mut crc, mut bits) = ((byte as u16) << 8, 8 * (zeros + 1));
        while bits > 0 {
            (crc, bits) = (crc << 1 ^ ((crc >> 15) * 0x1021), bits - 1);
        }
        (steps[zeros][byte], index) = (crc, index + 1);
    }
    steps
};

/// The CRC16 of some bytes, and whether an opening brace is among them.
///
/// Keys are short, so a general routine would spend most of its time getting started. This one takes eight bytes a step.
/// Leading zeros do not change the sum, so the odd bytes go first, with zeros before them.
#[inline]
fn crc_and_brace(bytes: &[u8]) -> (u16, bool) {
    const ONES: u64 = u64::MAX / 255;
    let (odd, words) = bytes.as_rchunks();
    let (mut crc, mut braces) = (0, 0);
    let mut add = |word: u64| {
        let others = word ^ (ONES * u64::from(b'{'));
        braces |= others.wrapping_sub(ONES) & !others;
        let bytes = (word ^ u64::from(crc) << 48).to_le_bytes();
        crc = STEPS
            .iter()
            .zip(bytes)
            .fold(0, |crc, (steps, byte)| crc ^ steps[usize::from(byte)]);
    };
    match bytes.first_chunk() {
        _ if odd.is_empty() => {}
        Some(&first) => add(u64::from_be_bytes(first) >> (64 - 8 * odd.len())),
        None => add(odd
            .iter()
            .fold(0, |word, &byte| word << 8 | u64::from(byte))),
    }
    words.iter().for_each(|&word| add(u64::from_be_bytes(word)));
    (crc, braces & ONES << 7 != 0)
}

/// What stands between a key's first `{` and the next `}`, unless that is nothing.
pub fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[memchr::memchr(b'{', key)? + 1..];
    Some(&rest[..memchr::memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

/// A hash slot of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(u16);

impl Slot {
    /// The slot with this number, if there is one.
    pub fn new(number: i64) -> Option<Self> {
        (0..SLOTS as i64)
            .contains(&number)
            .then_some(Self(number as u16))
    }

    /// The slot that a key belongs to.
    #[inline]
    pub fn of(key: &[u8]) -> Self {
        let (crc, has_brace) = crc_and_brace(key);
        let tag = if has_brace { hash_tag(key) } else { None };
        Self(tag.map_or(crc, |tag| crc_and_brace(tag).0) % SLOTS as u16)
    }

    /// The slot of all keys that match a pattern, if it has a hash tag before any wildcard.
    pub fn of_pattern(pattern: &[u8]) -> Option<Self> {
        let plain = pattern.split(|byte| b"*?[\\".contains(byte)).next()?;
        hash_tag(plain).map(|_| Self::of(plain))
    }

    /// The slot that a part of the table holds.
    #[inline]
    pub(crate) fn of_part(part: u16) -> Self {
        Self(part % SLOTS as u16)
    }

    /// Its number, below [`SLOTS`].
    #[inline]
    pub fn number(self) -> u16 {
        self.0
    }

    /// Every slot, in order.
    #[inline]
    pub fn all() -> impl Iterator<Item = Self> {
        (0..SLOTS as u16).map(Self)
    }

    /// The slots from this one to `last`, inclusive.
    #[inline]
    pub fn through(self, last: Self) -> impl Iterator<Item = Self> {
        (self.0..=last.0).map(Self)
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, PartialEq, Eq)]
#[doc(hidden)]
pub struct SlotSet {
    len: usize,
    words: [u64; SLOTS / 64],
}

impl Default for SlotSet {
    fn default() -> Self {
        Self {
            len: 0,
            words: [0; _],
        }
    }
}

impl SlotSet {
    fn from_words(word: impl FnMut(usize) -> u64) -> Self {
        let words = std::array::from_fn(word);
        Self {
            len: words.iter().map(|word| word.count_ones() as usize).sum(),
            words,
        }
    }

    /// From the bitmap of the bus, where slot 0 is the lowest bit of the first byte.
    #[inline]
    pub fn from_bytes(bytes: &[u8; SLOTS / 8]) -> Self {
        Self::from_words(|index| u64::from_le_bytes(bytes.as_chunks().0[index]))
    }

    #[inline]
    pub fn write(&self, output: &mut Vec<u8>) {
        output.extend_from_slice(self.words.map(u64::to_le_bytes).as_flattened());
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn contains(&self, slot: Slot) -> bool {
        self.words[usize::from(slot.0) % SLOTS / 64] >> (slot.0 % 64) & 1 == 1
    }

    /// Says whether that has changed anything.
    pub fn set(&mut self, slot: Slot, is_in: bool) -> bool {
        let is_change = self.contains(slot) != is_in;
        if is_change {
            self.words[usize::from(slot.0 / 64)] ^= 1 << (slot.0 % 64);
            self.len = if is_in { self.len + 1 } else { self.len - 1 };
        }
        is_change
    }

    #[inline]
    pub fn with(&self, other: &Self) -> Self {
        Self::from_words(|index| self.words[index] | other.words[index])
    }

    pub fn without(&self, other: &Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return self.clone();
        }
        Self::from_words(|index| self.words[index] & !other.words[index])
    }

    #[inline]
    pub fn within(&self, other: &Self) -> Self {
        Self::from_words(|index| self.words[index] & other.words[index])
    }

    #[inline]
    pub fn meets(&self, other: &Self) -> bool {
        !self.is_empty()
            && self
                .words
                .iter()
                .zip(&other.words)
                .any(|(own, other)| own & other != 0)
    }

    /// The first slot from `start` on that is in the set, or that is not.
    fn seek(&self, start: usize, is_in: bool) -> Option<usize> {
        (start / 64..SLOTS / 64).find_map(|index| {
            let word = if is_in {
                self.words[index]
            } else {
                !self.words[index]
            };
            let word = if index == start / 64 {
                word & u64::MAX << (start % 64)
            } else {
                word
            };
            (word != 0).then(|| 64 * index + word.trailing_zeros() as usize)
        })
    }

    /// Its runs of slots, in order.
    pub fn ranges(&self) -> impl Iterator<Item = RangeInclusive<Slot>> {
        let mut end = if self.is_empty() { SLOTS } else { 0 };
        std::iter::from_fn(move || {
            let start = self.seek(end, true)?;
            end = self.seek(start, false).unwrap_or(SLOTS);
            Some(Slot(start as u16)..=Slot(end as u16 - 1))
        })
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Slot> {
        self.ranges()
            .flat_map(|range| range.start().through(*range.end()))
    }
}

impl FromIterator<Slot> for SlotSet {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        let mut set = Self::default();
        slots.into_iter().for_each(|slot| _ = set.set(slot, true));
        set
    }
}

#[cfg(test)]
mod tests {
    use crc_fast::{CrcAlgorithm, checksum};
    use mortise_encodings::Rng;

    use super::*;

    #[test]
    fn the_sum_is_xmodem_at_every_length() {
        let mut rng = Rng::new(1);
        for len in (0..40).cycle().take(2000) {
            let key: Vec<u8> = (0..len).map(|_| rng.bits() as u8).collect();
            let expected = (
                checksum(CrcAlgorithm::Crc16Xmodem, &key) as u16,
                key.contains(&b'{'),
            );
            assert_eq!(crc_and_brace(&key), expected);
        }
    }

    #[test]
    fn only_the_first_pair_of_braces_counts_and_not_if_it_is_empty() {
        let whole = |key: &str| Slot(crc_and_brace(key.as_bytes()).0 % SLOTS as u16);
        for (key, hashed) in [
            ("{a}.b", "a"),
            ("long:prefix:{a}{b}", "a"),
            ("x{{a}}", "{a"),
            ("}{a}", "a"),
            ("x{}{a}", "x{}{a}"),
            ("x{a", "x{a"),
        ] {
            assert_eq!(Slot::of(key.as_bytes()), whole(hashed), "{key}");
        }
    }

    #[test]
    fn a_set_gives_its_runs() {
        let runs = [(0, 0), (2, 63), (65, 200), (16383, 16383)]
            .map(|(first, last)| Slot(first)..=Slot(last));
        let set: SlotSet = runs
            .iter()
            .flat_map(|run| run.start().through(*run.end()))
            .collect();
        assert_eq!(
            (set.len(), set.ranges().collect::<Vec<_>>()),
            (200, runs.into())
        );
    }
}
