//! One cache line of a table.

use super::Handles;

/// The tag of a lane that holds nothing.
const VACANT: u8 = 0;

/// `N` handles in an `H`, which with their tags and the count fill a cache line.
///
/// ```text
/// | N tags | overflow | N handles |
/// ```
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Bucket<H, const N: usize> {
    tags: [u8; N],
    /// How many handles found this bucket full and went on. It sticks at 255.
    pub(super) overflow: u8,
    handles: H,
}

/// The tag of a hash: its low byte, since the high bits choose the segment and the bucket.
#[inline]
pub(super) fn tag_of(hash: u64) -> u8 {
    (hash as u8).max(VACANT + 1)
}

impl<H: Handles, const N: usize> Bucket<H, N> {
    const ALL_LANES: u32 = {
        assert!(N + 1 + size_of::<H>() == 64 && size_of::<Self>() == 64);
        (1 << N) - 1
    };

    pub(super) fn empty() -> Self {
        Self {
            tags: [VACANT; N],
            overflow: 0,
            handles: H::default(),
        }
    }

    #[inline]
    pub(super) fn tagged(&self, tag: u8) -> Lanes {
        Lanes(self.match_tag(tag))
    }

    #[inline]
    pub(super) fn vacant(&self) -> Lanes {
        self.tagged(VACANT)
    }

    #[inline]
    pub(super) fn occupied(&self) -> Lanes {
        Lanes(!self.match_tag(VACANT) & Self::ALL_LANES)
    }

    /// The handle in a lane, unless that is vacant.
    pub(super) fn get(&self, lane: usize) -> Option<H::Handle> {
        (self.tags[lane] != VACANT).then(|| self.handle(lane))
    }

    #[inline]
    pub(super) fn handles(&self) -> impl Iterator<Item = H::Handle> {
        self.occupied().map(|lane| self.handle(lane))
    }

    #[inline]
    pub(super) fn handle(&self, lane: usize) -> H::Handle {
        self.handles.get(lane)
    }

    #[inline]
    pub(super) fn set_handle(&mut self, lane: usize, handle: H::Handle) {
        self.handles.set(lane, handle);
    }

    #[inline]
    pub(super) fn fill(&mut self, lane: usize, tag: u8, handle: H::Handle) {
        self.tags[lane] = tag;
        self.set_handle(lane, handle);
    }

    #[inline]
    pub(super) fn clear(&mut self, lane: usize) {
        self.tags[lane] = VACANT;
    }

    /// One bit for each lane whose tag is `tag`.
    #[cfg(target_arch = "x86_64")]
    #[inline]
    #[allow(unsafe_code)]
    fn match_tag(&self, tag: u8) -> u32 {
        use std::arch::x86_64::{
            __m128i, _mm_cmpeq_epi8, _mm_load_si128, _mm_movemask_epi8, _mm_set1_epi8,
        };
        // SAFETY: SSE2 is part of x86-64. A bucket is 64 aligned bytes without padding, and starts with the tags.
        let sixteen = |half: usize| unsafe {
            let bytes = _mm_load_si128(std::ptr::from_ref(self).cast::<__m128i>().add(half));
            (_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(tag as i8))) as u32)
                << (16 * half)
        };
        (0..N.div_ceil(16)).fold(0, |bits, half| bits | sixteen(half)) & Self::ALL_LANES
    }

    #[cfg(not(target_arch = "x86_64"))]
    #[inline]
    fn match_tag(&self, tag: u8) -> u32 {
        self.match_tag_portably(tag)
    }

    /// Compares eight tags at a time as one word, and the rest one by one.
    #[cfg(any(test, not(target_arch = "x86_64")))]
    #[inline]
    fn match_tag_portably(&self, tag: u8) -> u32 {
        const LOW_SEVEN: u64 = u64::from_ne_bytes([0x7f; 8]);
        let (words, rest) = self.tags.as_chunks();
        let last = rest
            .iter()
            .rfold(0, |bits, &other| bits << 1 | u32::from(other == tag));
        words.iter().rfold(last, |bits, &word| {
            let differences = u64::from_le_bytes(word) ^ u64::from_ne_bytes([tag; 8]);
            let zero_bytes = !(((differences & LOW_SEVEN) + LOW_SEVEN) | differences | LOW_SEVEN);
            // The product gathers one bit of each byte into the top byte.
            bits << 8 | ((zero_bytes >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u32
        })
    }
}

/// Some lanes of a bucket, lowest first.
pub(super) struct Lanes(u32);

impl Lanes {
    pub(super) const NONE: Self = Self(0);

    /// Those that are not below `first`.
    #[inline]
    pub(super) fn from(self, first: u8) -> Self {
        Self(self.0 >> first << first)
    }
}

impl Iterator for Lanes {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lane = std::num::NonZero::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(lane as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Rng;
    use crate::segmented::{Handle, Narrow};

    fn check<H: Handles, const N: usize>() {
        let mut rng = Rng::new(1);
        let mut tag = || [0, 1, 0x7f, 0x80, 0x81, 0xff][rng.below(6)];
        for _ in 0..2000 {
            let wanted = tag();
            let bucket = Bucket::<H, N> {
                tags: std::array::from_fn(|_| tag()),
                overflow: wanted,
                handles: H::default(),
            };
            let expected: u32 = (0..N)
                .map(|lane| u32::from(bucket.tags[lane] == wanted) << lane)
                .sum();
            assert_eq!(bucket.match_tag(wanted), expected);
            assert_eq!(bucket.match_tag_portably(wanted), expected);
        }
    }

    #[test]
    fn both_ways_of_matching_find_exactly_the_equal_tags() {
        check::<[Handle; 9], 9>();
        check::<Narrow, 12>();
        check::<[u16; 21], 21>();
    }
}
