//! How the table grows and shrinks, one segment at a time.

use std::ops::Range;

use super::bucket::LANES;
use super::segment::Segment;
use super::{Entries, Table, top_bits};

/// The buckets of a segment: 4 KiB, whose few hundred handles move in microseconds.
pub(super) const SEGMENT_BUCKETS: usize = 64;

/// Two buddies merge when they would fill 40% of one segment, well short of its next split.
const MERGE_AT: u32 = (SEGMENT_BUCKETS * LANES * 2 / 5) as u32;

/// The directory may always reach this depth. A table that is filled in scan order needs its final
/// depth while it still has few segments.
const FREE_DEPTH: u8 = 20;

impl<S: Default> Table<S> {
    /// Makes room for `hash`.
    #[cold]
    pub(super) fn grow(&mut self, hash: u64, entries: &impl Entries<Summary = S>) {
        if self.segments.is_empty() {
            self.segments.reserve_exact(1);
            self.directory = [0].into();
            self.push(Segment::new(0, 0, 1));
            self.deepest = 1;
        }
        loop {
            let index = self.segment_index(hash);
            let segment = &self.segments[index];
            if !segment.is_full() {
                return;
            }
            // Hashes that will not come apart get a bigger segment, not an ever bigger directory.
            let may_deepen = self.depth < FREE_DEPTH || self.directory.len() < self.segments.len() * 16;
            if segment.buckets.len() >= SEGMENT_BUCKETS && (segment.depth < self.depth || may_deepen) {
                self.split(index, entries);
            } else {
                self.resize(index, segment.buckets.len() * 2, entries);
            }
        }
    }

    /// Gives back memory around the segment at `index`, which has just lost a handle.
    #[inline]
    pub(super) fn shrink(&mut self, mut index: usize, entries: &impl Entries<Summary = S>) {
        if self.len == 0 {
            *self = Self::default();
            return;
        }
        while let Some(buddy) = self.mergeable_buddy(index) {
            index = self.merge(index, buddy, entries);
        }
        let segment = &self.segments[index];
        let fewest = if segment.depth == 0 { 1 } else { SEGMENT_BUCKETS };
        if segment.buckets.len() > fewest && (segment.len as usize) < segment.slots() / 5 {
            self.resize(index, segment.buckets.len() / 2, entries);
        }
    }

    #[inline]
    fn mergeable_buddy(&self, index: usize) -> Option<usize> {
        let segment = &self.segments[index];
        if segment.depth == 0 || segment.len > MERGE_AT {
            return None;
        }
        let buddy = self.directory[self.span(segment.prefix ^ 1, segment.depth).start] as usize;
        let other = &self.segments[buddy];
        (other.depth == segment.depth && segment.len + other.len <= MERGE_AT).then_some(buddy)
    }

    fn resize(&mut self, index: usize, buckets: usize, entries: &impl Entries<Summary = S>) {
        let old = &self.segments[index];
        let mut new = Segment::new(old.prefix, old.depth, buckets);
        old.rehash(entries, |hash, handle| new.adopt(hash, handle, entries));
        self.put(index, new);
    }

    fn split(&mut self, index: usize, entries: &impl Entries<Summary = S>) {
        let old = &self.segments[index];
        let depth = old.depth + 1;
        let mut halves = [0, 1].map(|bit| Segment::new(old.prefix << 1 | bit, depth, old.buckets.len()));
        old.rehash(entries, |hash, handle| halves[top_bits(hash, depth) & 1].adopt(hash, handle, entries));
        if depth > self.depth {
            self.directory = (0..self.directory.len() * 2).map(|place| self.directory[place / 2]).collect();
            (self.depth, self.deepest) = (depth, 0);
        }
        if depth == self.depth {
            self.deepest += 2;
        }
        let [low, high] = halves;
        self.put(index, low);
        self.push(high);
    }

    /// Returns the index of the merged segment.
    #[cold]
    fn merge(&mut self, one: usize, other: usize, entries: &impl Entries<Summary = S>) -> usize {
        let (kept, dropped) = (one.min(other), one.max(other));
        let Segment { prefix, depth, .. } = self.segments[kept];
        let mut merged = Segment::new(prefix >> 1, depth - 1, SEGMENT_BUCKETS);
        for index in [kept, dropped] {
            self.segments[index].rehash(entries, |hash, handle| merged.adopt(hash, handle, entries));
        }
        self.put(kept, merged);
        self.bucket_bytes -= self.segments.swap_remove(dropped).heap_bytes();
        if dropped < self.segments.len() {
            self.point_at(dropped);
        }
        if self.segments.len() < self.segments.capacity() / 4 {
            self.segments.shrink_to(self.segments.len() * 2);
        }
        if depth == self.depth {
            self.deepest -= 2;
        }
        if self.deepest == 0 {
            self.directory = self.directory.iter().step_by(2).copied().collect();
            self.depth -= 1;
            self.deepest = self.count_deepest();
        }
        kept
    }

    pub(super) fn count_deepest(&self) -> usize {
        self.segments.iter().filter(|segment| segment.depth == self.depth).count()
    }

    fn push(&mut self, segment: Segment<S>) {
        self.bucket_bytes += segment.heap_bytes();
        self.segments.push(segment);
        self.point_at(self.segments.len() - 1);
    }

    fn put(&mut self, index: usize, segment: Segment<S>) {
        self.bucket_bytes += segment.heap_bytes();
        self.bucket_bytes -= std::mem::replace(&mut self.segments[index], segment).heap_bytes();
        self.point_at(index);
    }

    pub(super) fn point_at(&mut self, index: usize) {
        let span = self.span(self.segments[index].prefix, self.segments[index].depth);
        self.directory[span].fill(index as u32);
    }

    /// The places in the directory that a prefix of `depth` bits covers.
    pub(super) fn span(&self, prefix: u32, depth: u8) -> Range<usize> {
        let spare_bits = self.depth - depth;
        (prefix as usize) << spare_bits..(prefix as usize + 1) << spare_bits
    }
}
