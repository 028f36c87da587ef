//! An inner node.

use std::ops::Range;

/// The most children. The tests take few, so that their trees grow tall.
pub(super) const FANOUT: usize = if cfg!(test) { 4 } else { 32 };

/// One child: its number, its first key, and how many items are under it.
pub(super) type Child<K> = (u32, K, usize);

#[derive(Clone)]
#[repr(C)]
pub(super) struct Branch<K> {
    pub(super) parent: u32,
    len: u8,
    /// One for a parent of leaves.
    pub(super) height: u8,
    children: [u32; FANOUT],
    keys: [K; FANOUT],
    counts: [usize; FANOUT],
}

impl<K: Copy + Default> Branch<K> {
    pub(super) fn new(height: u8) -> Self {
        let (children, keys, counts) = Default::default();
        Self {
            parent: super::NONE,
            len: 0,
            height,
            children,
            keys,
            counts,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    pub(super) fn children(&self) -> &[u32] {
        &self.children[..self.len()]
    }

    #[inline]
    pub(super) fn keys(&self) -> &[K] {
        &self.keys[..self.len()]
    }

    #[inline]
    pub(super) fn counts(&self) -> &[usize] {
        &self.counts[..self.len()]
    }

    /// Where one of its children stands.
    #[inline]
    pub(super) fn position_of(&self, child: u32) -> usize {
        // Comparing all at once compiles to vector instructions. A stale copy can only stand after the child.
        let bit = |position: usize| u32::from(self.children[position] == child) << position;
        (0..FANOUT)
            .fold(0, |bits, position| bits | bit(position))
            .trailing_zeros() as usize
    }

    /// The child that holds the item of this rank, and the item's rank in it.
    #[inline]
    pub(super) fn child_at_rank(&self, mut rank: usize) -> (u32, usize) {
        let mut position = 0;
        while rank >= self.counts[position] {
            rank -= self.counts[position];
            position += 1;
        }
        (self.children[position], rank)
    }

    #[inline]
    pub(super) fn update(&mut self, position: usize, gain: isize, key: Option<K>) {
        self.counts[position] = self.counts[position].wrapping_add_signed(gain);
        if let Some(key) = key {
            self.keys[position] = key;
        }
    }

    pub(super) fn renumber(&mut self, old: u32, new: u32) {
        self.children[self.position_of(old)] = new;
    }

    pub(super) fn child(&self, position: usize) -> Child<K> {
        (
            self.children[position],
            self.keys[position],
            self.counts[position],
        )
    }

    pub(super) fn insert(&mut self, position: usize, child: Child<K>) {
        self.shift(position..self.len(), position + 1);
        (
            self.children[position],
            self.keys[position],
            self.counts[position],
        ) = child;
    }

    pub(super) fn remove(&mut self, positions: Range<usize>) {
        self.shift(positions.end..self.len(), positions.start);
    }

    /// Moves the last children to start at `position`.
    fn shift(&mut self, last: Range<usize>, position: usize) {
        self.len = (position + last.len()) as u8;
        self.children.copy_within(last.clone(), position);
        self.keys.copy_within(last.clone(), position);
        self.counts.copy_within(last, position);
    }
}
