//! A run of members, in order.

use std::cmp::Ordering;
use std::ops::Range;

use crate::counted;
use crate::defrag::Defrag;
use crate::encoding::Corrupt;
use crate::flow::Flow;
use crate::memory::{allocation_size, prefetch};
use crate::memory::{reserve_class, shrink_class};

/// The most members.
pub(super) const SLOTS: usize = 64;

/// The most bytes of records, unless there is only one.
pub(super) const MOST_BYTES: usize = 4096;

const SCORE: usize = size_of::<f64>();

const IN_ORDER: [u8; SLOTS] = {
    let (mut numbers, mut next) = ([0; SLOTS], 0);
    while next < SLOTS {
        numbers[next] = next as u8;
        next += 1;
    }
    numbers
};

/// The bytes of a member's record.
pub(super) fn record_size(member: &[u8]) -> usize {
    SCORE + member.len()
}

#[derive(Clone)]
#[repr(C)]
pub(super) struct Leaf {
    /// For each member, its score and its bytes.
    records: Vec<u8>,
    len: u8,
    /// For each member, a number that it keeps while it stays in this leaf. Then the numbers that are free.
    slots: [u8; SLOTS],
    /// For each member, where its record starts.
    starts: [u16; SLOTS],
}

impl Default for Leaf {
    fn default() -> Self {
        Self {
            records: Vec::new(),
            len: 0,
            slots: IN_ORDER,
            starts: [0; SLOTS],
        }
    }
}

impl counted::Leaf for Leaf {
    type Key = f64;

    #[inline]
    fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    fn first_key(&self) -> f64 {
        self.score(0)
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        allocation_size(self.records.capacity())
    }
}

impl Leaf {
    #[inline]
    pub(super) fn positions(&self) -> Range<usize> {
        0..self.len.into()
    }

    pub(super) fn bytes(&self) -> usize {
        self.records.len()
    }

    pub(super) fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        defrag.vec(&mut self.records);
        Flow::Continue(())
    }

    #[inline]
    pub(super) fn score(&self, pos: usize) -> f64 {
        let record = &self.records[self.starts[pos].into()..];
        f64::from_ne_bytes(
            *record
                .first_chunk()
                .expect("a record starts with its score"),
        )
    }

    #[inline]
    pub(super) fn member(&self, pos: usize) -> &[u8] {
        &self.records[usize::from(self.starts[pos]) + SCORE..self.start(pos + 1)]
    }

    #[inline]
    pub(super) fn slot(&self, pos: usize) -> u8 {
        self.slots[pos]
    }

    /// Where the member that has this slot stands.
    #[inline]
    pub(super) fn position_of(&self, slot: u8) -> usize {
        const ONES: u64 = u64::from_ne_bytes([1; 8]);
        // Eight slots are compared as one word. They are all below 64, so only a zero difference borrows.
        let lane = |(index, &word): (usize, &[u8; 8])| {
            let zeros = (u64::from_le_bytes(word) ^ (ONES * u64::from(slot))).wrapping_sub(ONES)
                & (ONES << 7);
            if zeros == 0 {
                0
            } else {
                index * 8 + zeros.trailing_zeros() as usize / 8
            }
        };
        self.slots.as_chunks().0.iter().enumerate().map(lane).sum()
    }

    /// How a member sorts against another, with its score.
    #[inline]
    pub(super) fn compare(&self, pos: usize, member: &[u8], score: f64) -> Ordering {
        match self.score(pos).partial_cmp(&score) {
            Some(Ordering::Equal) | None => self.member(pos).cmp(member),
            Some(unequal) => unequal,
        }
    }

    /// How many members, from the first on, `is_before` accepts.
    #[inline]
    pub(super) fn count_while(&self, is_before: impl Fn(usize) -> bool) -> usize {
        self.prefetch_records(0..self.bytes());
        IN_ORDER[self.positions()].partition_point(|&pos| is_before(pos.into()))
    }

    /// Whether it takes so many more members, of so many bytes in all.
    #[inline]
    pub(super) fn has_room(&self, members: usize, bytes: usize) -> bool {
        usize::from(self.len) + members <= SLOTS && self.bytes() + bytes <= MOST_BYTES
    }

    /// Returns the member's slot. The leaf has room for it, or is empty.
    #[inline]
    pub(super) fn insert(&mut self, pos: usize, member: &[u8], score: f64) -> u8 {
        let (len, start, end, size) = (
            usize::from(self.len),
            self.start(pos),
            self.bytes(),
            record_size(member),
        );
        reserve_class(&mut self.records, size);
        self.records.resize(end + size, 0);
        self.records.copy_within(start..end, start + size);
        self.records[start..][..SCORE].copy_from_slice(&score.to_ne_bytes());
        self.records[start..][SCORE..size].copy_from_slice(member);
        self.starts.copy_within(pos..len, pos + 1);
        self.starts[pos] = start as u16;
        self.starts[pos + 1..=len]
            .iter_mut()
            .for_each(|later| *later += size as u16);
        let slot = self.slots[len];
        self.slots.copy_within(pos..len, pos + 1);
        (self.slots[pos], self.len) = (slot, self.len + 1);
        slot
    }

    /// Inserts some members of another leaf at `pos`.
    pub(super) fn copy_from(&mut self, pos: usize, other: &Self, positions: Range<usize>) {
        self.reserve(other.start(positions.end) - other.start(positions.start));
        (pos..)
            .zip(positions)
            .for_each(|(to, from)| _ = self.insert(to, other.member(from), other.score(from)));
    }

    #[inline]
    pub(super) fn remove(&mut self, positions: Range<usize>) {
        let (len, bytes) = (
            usize::from(self.len),
            self.start(positions.start)..self.start(positions.end),
        );
        self.starts[positions.end..len]
            .iter_mut()
            .for_each(|later| *later -= bytes.len() as u16);
        self.starts.copy_within(positions.end..len, positions.start);
        self.slots[positions.start..len].rotate_left(positions.len());
        self.len -= positions.len() as u8;
        self.records.drain(bytes);
        shrink_class(&mut self.records);
    }

    /// Changes a score, in a way that keeps the order.
    pub(super) fn set_score(&mut self, pos: usize, score: f64) {
        self.records[self.starts[pos].into()..][..SCORE].copy_from_slice(&score.to_ne_bytes());
    }

    /// Makes room for so many more bytes at once.
    pub(super) fn reserve(&mut self, bytes: usize) {
        reserve_class(&mut self.records, bytes);
    }

    #[inline]
    pub(super) fn prefetch_record(&self, pos: usize) {
        self.prefetch_records(self.start(pos)..self.start(pos + 1));
    }

    pub(super) fn validate(&self) -> Result<(), Corrupt> {
        let slots = self.slots.iter().fold(0_u64, |seen, slot| seen | 1 << slot);
        Corrupt::unless(slots == u64::MAX, "a slot is lost")?;
        Corrupt::unless(self.len == 1 || self.has_room(0, 0), "a leaf is too large")?;
        let is_sound = |pos| self.start(pos) + SCORE <= self.start(pos + 1);
        Corrupt::unless(
            self.starts[0] == 0 && self.positions().all(is_sound),
            "a record is out of place",
        )
    }

    #[inline]
    fn prefetch_records(&self, bytes: Range<usize>) {
        let lines = (bytes.start..bytes.end.min(MOST_BYTES))
            .step_by(64)
            .chain([bytes.end.saturating_sub(1)]);
        lines.for_each(|offset| prefetch(self.records.as_ptr().wrapping_add(offset)));
    }

    /// Where the record at `pos` starts, or would.
    #[inline]
    fn start(&self, pos: usize) -> usize {
        if pos < self.len.into() {
            self.starts[pos].into()
        } else {
            self.bytes()
        }
    }
}
