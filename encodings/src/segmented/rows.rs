//! The table a bucket at a time, for those who sample it or walk it in small steps.

use super::bucket::{Bucket, Lanes};
use super::{Handle, Handles, SEGMENT_BUCKETS, Slot, Table};
use crate::memory::prefetch;
use crate::random::Rng;

/// A bucket, and how far it has been read. After the table has changed it may be another bucket, or none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Row {
    segment: u32,
    bucket: u32,
    lane: u8,
}

impl Row {
    /// The first row of a group.
    pub fn first_in(group: usize) -> Self {
        Self {
            segment: group as u32,
            ..Self::default()
        }
    }

    /// The group of buckets that it lies in.
    #[inline]
    pub fn group(self) -> usize {
        self.segment as usize
    }
}

impl<S: Default, H: Handles<Handle = Handle>, const N: usize> Table<S, H, N> {
    /// A row, each as likely as any other, and so each handle too. Its memory is asked for.
    #[inline]
    pub fn random_row(&self, rng: &mut Rng) -> Row {
        loop {
            let bits = rng.bits();
            let segment = ((bits >> 32) * self.segments.len() as u64) >> 32;
            let Some(drawn) = self.segments.get(segment as usize) else {
                return Row::default();
            };
            let bucket = (u64::from(bits as u32)
                * self.segments.draws_among(drawn, SEGMENT_BUCKETS) as u64)
                >> 32;
            if let Some(found) = drawn.buckets.get(bucket as usize) {
                prefetch(found);
                return Row {
                    segment: segment as u32,
                    bucket: bucket as u32,
                    lane: 0,
                };
            }
        }
    }

    /// The row that follows, unless the table ends.
    #[inline]
    pub fn row_after(&self, row: Row) -> Option<Row> {
        if (row.bucket as usize + 1) < self.segments.get(row.group())?.buckets.len() {
            return Some(Row {
                bucket: row.bucket + 1,
                lane: 0,
                ..row
            });
        }
        Some(Row::first_in(row.group() + 1)).filter(|next| next.group() < self.segments.len())
    }

    /// The handles of a row, read or not.
    #[inline]
    pub fn row_handles(&self, row: Row) -> impl Iterator<Item = Handle> {
        let bucket = self
            .segments
            .get(row.group())
            .and_then(|segment| segment.buckets.get(row.bucket as usize));
        let lanes = bucket.map_or(Lanes::NONE, Bucket::occupied);
        lanes.map_while(move |lane| Some(bucket?.handle(lane)))
    }

    /// Reads on in a row, up to a handle that `is_wanted` accepts.
    #[inline]
    pub fn next_in(
        &self,
        row: &mut Row,
        mut is_wanted: impl FnMut(Handle) -> bool,
    ) -> Option<Slot> {
        let bucket = self
            .segments
            .get(row.group())?
            .buckets
            .get(row.bucket as usize)?;
        let lane = bucket
            .occupied()
            .from(row.lane)
            .find(|&lane| is_wanted(bucket.handle(lane)))? as u8;
        row.lane = lane + 1;
        Some(Slot {
            segment: row.segment,
            bucket: row.bucket,
            lane,
        })
    }
}
