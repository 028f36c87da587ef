//! A sorted vector with little room to spare, which is searched by guessing.

use std::hint::select_unpredictable;

use crate::defrag::Defrag;
use crate::encoding::Corrupt;
use crate::memory::reserve_class;
use crate::memory::{allocation_size, prefetch};

/// How many bytes around its guess a search looks at first.
const WINDOW: usize = 256;
const CACHE_LINE: usize = 64;

/// Distinct numbers in order. It keeps a copy of its ends, so that a guess reads none of them.
#[derive(Clone)]
pub(super) struct Sorted<T> {
    items: Vec<T>,
    ends: [T; 2],
}

impl<T: Copy + Default + Ord + Into<i64>> Sorted<T> {
    const WINDOW: usize = WINDOW / size_of::<T>();

    pub(super) fn new(items: Vec<T>) -> Self {
        Self {
            ends: ends_of(&items),
            items,
        }
    }

    #[inline]
    pub(super) fn items(&self) -> &[T] {
        &self.items
    }

    #[inline]
    pub(super) fn first(&self) -> T {
        self.ends[0]
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        allocation_size(self.items.capacity() * size_of::<T>())
    }

    pub(super) fn defragment(&mut self, defrag: &mut Defrag<'_>) {
        defrag.vec(&mut self.items);
    }

    /// Starts loading the items among which `item` would be if all were evenly spread, and gives the first one's index.
    #[inline]
    pub(super) fn guess(&self, item: T) -> usize {
        let [first, last, item] =
            [self.ends[0], self.ends[1], item].map(|number| number.into() >> 1);
        let guess = (item - first) as f32 / (last - first) as f32 * self.items.len() as i32 as f32;
        let most = self.items.len().saturating_sub(Self::WINDOW);
        let start = (guess as usize).saturating_sub(Self::WINDOW / 2).min(most);
        let window = self.items.as_ptr().wrapping_add(start);
        (0..=WINDOW / CACHE_LINE)
            .for_each(|line| prefetch(window.wrapping_byte_add(line * CACHE_LINE)));
        start
    }

    /// How many items are below `item`.
    #[inline]
    pub(super) fn rank(&self, item: T) -> usize {
        let start = self.guess(item);
        if let Some(window) = self.items.get(start..start + Self::WINDOW) {
            // A length that is known here unrolls the search, with no branch to mispredict.
            let halve = |rank: usize, bit: u32| {
                select_unpredictable(window[rank + (1 << bit)] <= item, rank + (1 << bit), rank)
            };
            let below = (0..Self::WINDOW.ilog2()).rev().fold(0, halve);
            if (window[0]..=window[Self::WINDOW - 1]).contains(&item) {
                return start + below + usize::from(window[below] < item);
            }
        }
        self.items.partition_point(|&other| other < item)
    }

    #[inline]
    pub(super) fn contains(&self, item: T) -> bool {
        self.items.get(self.rank(item)) == Some(&item)
    }

    /// Adds an item, and gives its rank if it is new.
    #[inline]
    pub(super) fn insert(&mut self, item: T) -> Option<usize> {
        let rank = if item > self.ends[1] {
            self.items.len()
        } else {
            self.rank(item)
        };
        if self.items.get(rank) == Some(&item) {
            return None;
        }
        reserve_class(&mut self.items, 1);
        self.items.insert(rank, item);
        self.ends = if self.items.len() == 1 {
            [item; 2]
        } else {
            [item.min(self.ends[0]), item.max(self.ends[1])]
        };
        Some(rank)
    }

    pub(super) fn remove(&mut self, item: T) -> bool {
        let rank = self.rank(item);
        let is_there = self.items.get(rank) == Some(&item);
        if is_there {
            self.items.remove(rank);
            self.tidy();
        }
        is_there
    }

    /// Takes out the items from this rank on.
    pub(super) fn split_off(&mut self, rank: usize) -> Vec<T> {
        let upper = self.items.split_off(rank);
        self.items.shrink_to(room_for::<T>(rank));
        self.tidy();
        upper
    }

    /// Adds items that are above all that it has.
    pub(super) fn extend(&mut self, items: &[T]) {
        reserve_class(&mut self.items, items.len());
        self.items.extend_from_slice(items);
        self.tidy();
    }

    fn tidy(&mut self) {
        self.ends = ends_of(&self.items);
        if self.items.len() < self.items.capacity() * 2 / 3 {
            self.items.shrink_to(room_for::<T>(self.items.len()));
        }
    }

    pub(super) fn validate(&self) -> Result<(), Corrupt> {
        Corrupt::unless(
            self.items.is_sorted_by(|lower, upper| lower < upper),
            "integers are out of order",
        )?;
        Corrupt::unless(
            self.ends == ends_of(&self.items),
            "a container has the wrong ends",
        )
    }
}

fn ends_of<T: Copy + Default>(items: &[T]) -> [T; 2] {
    [items.first(), items.last()].map(|end| end.copied().unwrap_or_default())
}

/// How many items fit the allocation that `len` of them take.
fn room_for<T>(len: usize) -> usize {
    allocation_size(len * size_of::<T>()) / size_of::<T>()
}
