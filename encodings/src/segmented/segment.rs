//! A small open-addressed table for the hashes that share a prefix.

use super::bucket::{Bucket, LANES, tag_of};
use super::{Entries, Handle, top_bits};
use crate::{Corrupt, allocation_size};

/// A bucket and a lane.
pub(super) type Place = (usize, usize);

pub(super) struct Segment<S> {
    /// A power of two of them, in the order of the hashes whose home they are.
    pub(super) buckets: Box<[Bucket]>,
    pub(super) len: u32,
    /// The first `depth` bits of every hash here.
    pub(super) prefix: u32,
    pub(super) depth: u8,
    pub(super) summary: S,
}

impl<S: Default> Segment<S> {
    pub(super) fn new(prefix: u32, depth: u8, buckets: usize) -> Self {
        Self {
            buckets: vec![Bucket::default(); buckets].into(),
            len: 0,
            prefix,
            depth,
            summary: S::default(),
        }
    }

    /// Gives each handle, with its hash, to `take`. The entries' memory is asked for first, so that the
    /// cache misses overlap.
    pub(super) fn rehash(&self, entries: &impl Entries<Summary = S>, mut take: impl FnMut(u64, Handle)) {
        self.handles().for_each(|handle| entries.prefetch(handle));
        self.handles().for_each(|handle| take(entries.hash(handle), handle));
    }

    /// Takes in a handle from a segment that is being replaced.
    pub(super) fn adopt(&mut self, hash: u64, handle: Handle, entries: &impl Entries<Summary = S>) {
        self.insert(hash, handle);
        entries.summarize(&mut self.summary, handle);
    }

    pub(super) fn slots(&self) -> usize {
        self.buckets.len() * LANES
    }

    /// How many handles so many buckets take. Past 85%, the runs of full buckets grow long.
    #[inline]
    pub(super) fn room(buckets: usize) -> usize {
        (buckets * LANES * 85).div_ceil(100)
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.len as usize >= Self::room(self.buckets.len())
    }

    pub(super) fn heap_bytes(&self) -> usize {
        allocation_size(size_of_val(&*self.buckets))
    }

    pub(super) fn bucket_bits(&self) -> u8 {
        self.buckets.len().trailing_zeros() as u8
    }

    #[inline]
    pub(super) fn home(&self, hash: u64) -> usize {
        top_bits(hash << self.depth, self.bucket_bits())
    }

    #[inline]
    pub(super) fn after(&self, bucket: usize) -> usize {
        (bucket + 1) & (self.buckets.len() - 1)
    }

    pub(super) fn handles(&self) -> impl Iterator<Item = Handle> {
        self.buckets.iter().flat_map(Bucket::handles)
    }

    /// Shows `visit` each bucket that may hold a handle whose home is `home`, until it has an answer.
    #[inline]
    pub(super) fn probe<R>(
        &self,
        home: usize,
        mut visit: impl FnMut(usize, &Bucket) -> Option<R>,
    ) -> Option<R> {
        let mut index = home;
        loop {
            let bucket = &self.buckets[index];
            let answer = visit(index, bucket);
            index = self.after(index);
            if answer.is_some() || bucket.overflow == 0 || index == home {
                return answer;
            }
        }
    }

    #[inline]
    pub(super) fn find(&self, hash: u64, mut is_it: impl FnMut(Handle) -> bool) -> Option<Place> {
        self.probe(self.home(hash), |index, bucket| {
            bucket.tagged(tag_of(hash)).find(|&lane| is_it(bucket.handle(lane))).map(|lane| (index, lane))
        })
    }

    /// The segment must have a vacant lane.
    #[inline]
    pub(super) fn insert(&mut self, hash: u64, handle: Handle) -> Place {
        let mut index = self.home(hash);
        self.len += 1;
        loop {
            let bucket = &mut self.buckets[index];
            if let Some(lane) = bucket.vacant().next() {
                bucket.fill(lane, tag_of(hash), handle);
                return (index, lane);
            }
            bucket.overflow = bucket.overflow.saturating_add(1);
            index = self.after(index);
        }
    }

    pub(super) fn remove(&mut self, hash: u64, (index, lane): Place) {
        let mut passed = self.home(hash);
        while passed != index {
            let overflow = &mut self.buckets[passed].overflow;
            *overflow -= u8::from(*overflow != u8::MAX);
            passed = self.after(passed);
        }
        self.buckets[index].clear(lane);
        self.len -= 1;
    }

    pub(super) fn validate(&self, entries: &impl Entries<Summary = S>) -> Result<(), Corrupt> {
        Corrupt::unless(self.handles().count() == self.len as usize, "a segment's count is wrong")?;
        let mut overflows = vec![0; self.buckets.len()];
        for handle in self.handles() {
            let hash = entries.hash(handle);
            Corrupt::unless(
                top_bits(hash, self.depth) == self.prefix as usize,
                "a handle is in the wrong segment",
            )?;
            let (index, _) =
                self.find(hash, |found| found == handle).ok_or(Corrupt::new("a handle is lost"))?;
            let mut passed = self.home(hash);
            while passed != index {
                overflows[passed] += 1;
                passed = self.after(passed);
            }
        }
        let is_right =
            |(bucket, count): (&Bucket, usize)| bucket.overflow == u8::MAX || count == bucket.overflow.into();
        Corrupt::unless(self.buckets.iter().zip(overflows).all(is_right), "an overflow count is wrong")
    }
}
