//! How the table grows and shrinks, one segment at a time.

use super::{Directory, Entries, Handle, Handles, Segment, Table, part_of, top_bits};

/// The buckets of a grown segment: 4 KiB, whose few hundred handles move in microseconds.
pub(super) const SEGMENT_BUCKETS: usize = 64;

/// The buckets of a new segment. That it grows once before it splits keeps the table 72% full on average, and not 61%.
const YOUNG_BUCKETS: usize = 48;

/// The next size of 1, 2, 3, 4, 6, 8, 12 and so on. Thousands of parts grow together, so doubling would waste much.
fn small_step(buckets: usize) -> usize {
    buckets + (1_usize << buckets.ilog2()).div_ceil(2)
}

impl<S: Default, H: Handles<Handle = Handle>, const N: usize> Table<S, H, N> {
    /// Two buddies merge when they would fill 40% of one segment, well short of its next split.
    const MERGE_AT: u32 = (SEGMENT_BUCKETS * N * 2 / 5) as u32;

    /// Makes room for `hash`, and returns the number of its segment.
    #[cold]
    pub(super) fn grow(&mut self, hash: u64, entries: &impl Entries<Summary = S>) -> usize {
        loop {
            match self.segments.find(hash) {
                None if self.has_parts => {
                    if !self.segments.is_in_parts() {
                        self.segments = Directory::in_parts();
                    }
                    self.segments.fill(part_of(hash), [Segment::new(0, 0, 1)]);
                }
                None => self.segments = [Segment::new(0, 0, 1)].into_iter().collect(),
                Some((index, segment)) if !segment.is_full() => return index,
                Some((index, segment))
                    if segment.buckets.len() >= SEGMENT_BUCKETS
                        && self.segments.may_split(index) =>
                {
                    self.split(index, entries)
                }
                Some((index, segment)) if segment.buckets.len() < SEGMENT_BUCKETS => {
                    let buckets = segment.buckets.len();
                    let more = if self.has_parts {
                        small_step(buckets)
                    } else {
                        buckets * 2
                    };
                    self.resize(index, more.min(SEGMENT_BUCKETS), entries)
                }
                // Hashes that will not come apart get a bigger segment, not an ever bigger directory.
                Some((index, segment)) => self.resize(index, segment.buckets.len() * 2, entries),
            }
        }
    }

    /// Gives back memory around the segment at `index`, which has just lost a handle.
    #[inline]
    pub(super) fn shrink(&mut self, mut index: usize, entries: &impl Entries<Summary = S>) {
        // The guides of the parts are costly to build, so they stay while a lone handle comes and goes.
        if self.len == 0 && !(self.has_parts && self.segments.len() == 1) {
            self.segments = Directory::default();
            return;
        }
        while self.segments[index].len <= Self::MERGE_AT
            && let Some(buddy) = self.segments.buddy(index)
            && self.segments[index].len + self.segments[buddy].len <= Self::MERGE_AT
        {
            index = self.merge([index, buddy], entries);
        }
        let segment = &self.segments[index];
        let fewest = if segment.depth == 0 {
            1
        } else {
            SEGMENT_BUCKETS
        };
        if segment.len == 0 && segment.depth == 0 {
            self.segments.vacate(index);
        } else if segment.buckets.len() > fewest && (segment.len as usize) < segment.slots() / 5 {
            self.resize(index, segment.buckets.len() / 2, entries);
        }
    }

    fn resize(&mut self, index: usize, buckets: usize, entries: &impl Entries<Summary = S>) {
        let old = &self.segments[index];
        let mut new = Segment::new(old.prefix, old.depth, buckets);
        old.rehash(entries, |hash, handle| new.adopt(hash, handle, entries));
        self.segments.put(index, new);
    }

    fn split(&mut self, index: usize, entries: &impl Entries<Summary = S>) {
        let old = &self.segments[index];
        let depth = old.depth + 1;
        let (half_of, mut rows) = (
            |hash| top_bits(hash, depth) & 1,
            Vec::with_capacity(old.len as usize),
        );
        old.rehash(entries, |hash, handle| rows.push((hash, handle)));
        let high: usize = rows.iter().map(|&(hash, _)| half_of(hash)).sum();
        let mut halves = [(0, rows.len() - high), (1, high)]
            .map(|(bit, len)| Segment::for_handles(old.prefix << 1 | bit, depth, len));
        rows.into_iter()
            .for_each(|(hash, handle)| halves[half_of(hash)].adopt(hash, handle, entries));
        self.segments.split(index, halves);
    }

    /// Returns the index of the merged segment.
    #[cold]
    fn merge(&mut self, buddies: [usize; 2], entries: &impl Entries<Summary = S>) -> usize {
        let one = &self.segments[buddies[0]];
        let mut merged = Segment::new(one.prefix >> 1, one.depth - 1, YOUNG_BUCKETS);
        for index in buddies {
            self.segments[index]
                .rehash(entries, |hash, handle| merged.adopt(hash, handle, entries));
        }
        self.segments.merge(buddies, merged)
    }
}

impl<S: Default, H: Handles<Handle = Handle>, const N: usize> Segment<S, H, N> {
    /// An empty segment that takes so many handles.
    pub(super) fn for_handles(prefix: u32, depth: u8, len: usize) -> Self {
        let doublings = std::iter::successors(Some(SEGMENT_BUCKETS), |buckets| Some(buckets * 2));
        let fewest = if depth == 0 { 1 } else { YOUNG_BUCKETS };
        let steps = std::iter::successors(Some(fewest), |&buckets| Some(small_step(buckets)));
        let mut sizes = steps
            .take_while(|&buckets| buckets < SEGMENT_BUCKETS)
            .chain(doublings);
        let buckets = sizes.find(|&buckets| Self::room(buckets) >= len);
        Self::new(prefix, depth, buckets.expect("the doublings have no end"))
    }

    /// Gives each handle, with its hash, to `take`. The entries' memory is asked for first, so that the
    /// cache misses overlap.
    fn rehash(&self, entries: &impl Entries<Summary = S>, mut take: impl FnMut(u64, Handle)) {
        self.handles().for_each(|handle| entries.prefetch(handle));
        self.handles()
            .for_each(|handle| entries.prefetch_content(handle));
        self.handles()
            .for_each(|handle| take(entries.hash(handle), handle));
    }

    /// Takes in a handle from a segment that is being replaced.
    fn adopt(&mut self, hash: u64, handle: Handle, entries: &impl Entries<Summary = S>) {
        self.insert(hash, handle);
        entries.summarize(&mut self.summary, handle);
    }
}
