//! Builds a table from all its handles at once.
//!
//! Inserting millions of handles misses the cache for each, and again whenever its segment splits. Here they are dealt
//! into piles by the first bits of their hashes, and each pile is small enough to be put in order inside the cache.

use super::resize::SEGMENT_BUCKETS;

use super::{Directory, Entries, Handle, Handles, PARTS, Segment, Table, part_of, top_bits};

const PILE_BITS: u8 = 8;
/// So few stay in one pile.
const MOST_IN_ONE: usize = 4096;
/// With fewer handles, the piles would make more segments than are needed.
const FEWEST: usize = 400 << PILE_BITS;

/// Handles, with their hashes, on their way into a table.
#[derive(Default)]
pub struct Piles {
    piles: Vec<Vec<(u64, Handle)>>,
    len: usize,
}

impl Piles {
    /// Whether it holds no handle.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds a handle.
    #[inline]
    pub fn push(&mut self, hash: u64, handle: Handle) {
        if self.len == 0 {
            self.piles = vec![Vec::new()];
        } else if self.len == MOST_IN_ONE {
            let all = std::mem::replace(&mut self.piles, vec![Vec::new(); 1 << PILE_BITS]);
            all.into_iter()
                .flatten()
                .for_each(|pair| self.piles[top_bits(pair.0, PILE_BITS)].push(pair));
        }
        self.piles[if self.len < MOST_IN_ONE {
            0
        } else {
            top_bits(hash, PILE_BITS)
        }]
        .push((hash, handle));
        self.len += 1;
    }

    /// Gives out every handle, in the order of the hashes.
    pub(crate) fn drain_in_order(&mut self) -> impl Iterator<Item = (u64, Handle)> + use<> {
        std::mem::take(self).piles.into_iter().flat_map(|mut pile| {
            pile.sort_unstable_by_key(|&(hash, _)| hash);
            pile
        })
    }

    /// Gives out every handle, with its hash.
    pub fn drain(&mut self) -> impl Iterator<Item = (u64, Handle)> + use<> {
        std::mem::take(self).piles.into_iter().flatten()
    }
}

impl<S: Default, H: Handles<Handle = Handle>, const N: usize> Table<S, H, N> {
    /// Takes from `piles` as many as it can in bulk: none, unless the table is empty and they are many. It leaves
    /// a handle whose hash it has taken already, so that the caller can compare the entries.
    pub fn take_piles(&mut self, piles: &mut Piles, entries: &impl Entries<Summary = S>) {
        if !self.is_empty() || piles.len < FEWEST {
            return;
        }
        let (mut spare, mut built) = (Vec::new(), Vec::new());
        if self.has_parts {
            let mut parts = vec![Vec::new(); PARTS];
            piles
                .drain()
                .for_each(|pair| parts[usize::from(part_of(pair.0))].push(pair));
            self.segments = Directory::in_parts();
            for (part, mut pile) in (0..).zip(parts).filter(|(_, pile)| !pile.is_empty()) {
                spare.clone_from(&pile);
                Self::build(&mut built, 0, 0, [&mut pile, &mut spare], piles, entries);
                self.segments.fill(part, built.drain(..));
            }
        } else {
            for (prefix, mut pile) in (0..).zip(std::mem::take(piles).piles) {
                spare.clone_from(&pile);
                Self::build(
                    &mut built,
                    prefix,
                    PILE_BITS,
                    [&mut pile, &mut spare],
                    piles,
                    entries,
                );
            }
            self.segments = built.into_iter().collect();
        }
        self.len = self
            .segments
            .iter()
            .map(|segment| segment.len as usize)
            .sum();
    }

    /// Makes the segments of a prefix from `pile`. `spare` is as long.
    fn build(
        built: &mut Vec<Segment<S, H, N>>,
        prefix: u32,
        depth: u8,
        [pile, spare]: [&mut [(u64, Handle)]; 2],
        left: &mut Piles,
        entries: &impl Entries<Summary = S>,
    ) {
        const DEEPEST: u8 = 28;
        if pile.len() > Segment::<S, H, N>::room(SEGMENT_BUCKETS)
            && depth < DEEPEST
            && pile.iter().any(|(hash, _)| *hash != pile[0].0)
        {
            let (mut low, mut high) = (0, pile.len());
            for &pair in &*pile {
                let bit = top_bits(pair.0, depth + 1) & 1;
                high -= bit;
                spare[if bit == 0 { low } else { high }] = pair;
                low += 1 - bit;
            }
            let (halves, spares) = (spare.split_at_mut(low), pile.split_at_mut(low));
            Self::build(
                built,
                prefix << 1,
                depth + 1,
                [halves.0, spares.0],
                left,
                entries,
            );
            return Self::build(
                built,
                prefix << 1 | 1,
                depth + 1,
                [halves.1, spares.1],
                left,
                entries,
            );
        }
        // The segment first holds positions in the pile, so that hashes can be compared without reading an entry.
        let mut segment = Segment::<S, H, N>::for_handles(
            prefix,
            depth,
            pile.len().min(Segment::<S, H, N>::room(SEGMENT_BUCKETS)),
        );
        for (index, &(hash, handle)) in pile.iter().enumerate() {
            if segment.is_full()
                || segment
                    .find(hash, |other| pile[other.bits()].0 == hash)
                    .is_some()
            {
                left.push(hash, handle);
            } else {
                segment.insert(hash, Handle::new(index));
            }
        }
        for bucket in &mut segment.buckets {
            for lane in bucket.occupied() {
                let handle = pile[bucket.handle(lane).bits()].1;
                bucket.set_handle(lane, handle);
                entries.summarize(&mut segment.summary, handle);
            }
        }
        built.push(segment);
    }
}
