//! The quicksort of Bentley and McIlroy, "Engineering a Sort Function" (1993), for a part of the result.
//!
//! It is not stable. Redis and Valkey use it under `COUNT` and `LIMIT`, so it decides which of several equal items their
//! `STORE` commands keep. It is used only to replay those.

use std::cmp::Ordering;
use std::ops::Range;

/// Fewer items are sorted by insertion. From one more on, the pivot is a median of three.
const FEW: usize = 7;
/// With more items, the pivot is a median of three medians.
const MANY: usize = 40;

/// Puts the items that belong in `wanted` there, in order.
pub(super) fn sort_range<T>(
    items: &mut [T],
    wanted: Range<usize>,
    compare: impl Fn(&T, &T) -> Ordering,
) {
    let mut unsorted = Vec::new();
    unsorted.push(0..items.len());
    while let Some(part) = unsorted.pop() {
        if part.end <= wanted.start || wanted.end <= part.start {
            continue;
        }
        if part.len() < FEW {
            items[part].sort_by(&compare);
        } else {
            let (lesser, greater) = partition(&mut items[part.clone()], &compare);
            unsorted.push(part.start..part.start + lesser);
            unsorted.push(part.end - greater..part.end);
        }
    }
}

fn choose_pivot<T>(items: &[T], compare: &impl Fn(&T, &T) -> Ordering) -> usize {
    let median = |a: usize, b: usize, c: usize| {
        let order = |one: usize, other: usize| compare(&items[one], &items[other]);
        match (order(a, b).is_lt(), order(b, c), order(a, c).is_lt()) {
            (true, Ordering::Less, _) | (false, Ordering::Greater, _) => b,
            (true, _, true) | (false, _, false) => c,
            _ => a,
        }
    };
    let (middle, last, step) = (items.len() / 2, items.len() - 1, items.len() / 8);
    match items.len() {
        ..=FEW => middle,
        len if len <= MANY => median(0, middle, last),
        _ => median(
            median(0, step, 2 * step),
            median(middle - step, middle, middle + step),
            median(last - 2 * step, last - step, last),
        ),
    }
}

/// Moves the items that are less than a pivot to the front, and those that are greater to the back. Returns both counts.
fn partition<T>(items: &mut [T], compare: &impl Fn(&T, &T) -> Ordering) -> (usize, usize) {
    let len = items.len();
    items.swap(0, choose_pivot(items, compare));
    // While it runs: | equal | lesser | unseen | greater | equal |
    let (mut lesser_start, mut unseen, mut greater_end) = (1, 1..len, len);
    while !unseen.is_empty() {
        let front = compare(&items[unseen.start], &items[0]);
        if front.is_le() {
            if front.is_eq() {
                items.swap(lesser_start, unseen.start);
                lesser_start += 1;
            }
            unseen.start += 1;
            continue;
        }
        unseen.end -= 1;
        match compare(&items[unseen.end], &items[0]) {
            Ordering::Greater => {}
            Ordering::Equal => {
                greater_end -= 1;
                items.swap(unseen.end, greater_end);
            }
            Ordering::Less => {
                items.swap(unseen.start, unseen.end);
                unseen.start += 1;
            }
        }
    }
    let middle = unseen.start;
    let (lesser, greater) = (middle - lesser_start, greater_end - middle);
    let (front, back) = items.split_at_mut(middle);
    swap_ends(front, lesser_start.min(lesser));
    swap_ends(back, greater.min(len - greater_end));
    (lesser, greater)
}

/// Exchanges the first `count` items with the last.
fn swap_ends<T>(items: &mut [T], count: usize) {
    let (front, back) = items.split_at_mut(items.len() - count);
    front[..count].swap_with_slice(back);
}

#[cfg(test)]
mod tests {
    use mortise_encodings::Rng;

    use super::*;

    #[test]
    fn the_wanted_range_is_that_of_a_full_sort() {
        let mut rng = Rng::new(1);
        for len in 0..200 {
            let spread = 1 + rng.below(len + 1);
            let mut items: Vec<_> = (0..len).map(|_| rng.below(spread)).collect();
            let mut sorted = items.clone();
            sorted.sort_unstable();
            let start = rng.below(len + 1);
            let wanted = start..start + rng.below(len - start + 1);
            sort_range(&mut items, wanted.clone(), usize::cmp);
            assert_eq!(items[wanted.clone()], sorted[wanted]);
            items.sort_unstable();
            assert_eq!(items, sorted);
        }
    }
}
