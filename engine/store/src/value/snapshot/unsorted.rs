//! The members of a sorted set that is being loaded. Sorting them first is several times faster than inserting each.

use std::cell::RefCell;
use std::cmp::Ordering;

use mortise_encodings::zset::ZSet;
use mortise_encodings::{Corrupt, Encodings, prefetch};

const ROWS_PER_HOOK: usize = 1 << 14;
const LOOK_AHEAD: usize = 16;
/// Fewer rows are not worth another thread.
const FEWEST_SHARED: usize = 1 << 16;

/// A score, and where its member's length lies.
type Row = (f64, usize);

pub struct Unsorted {
    rows: Vec<Row>,
    /// Each member, after its length in four bytes.
    bytes: Vec<u8>,
}

#[inline]
fn member(bytes: &[u8], at: usize) -> &[u8] {
    bytes[at..].split_first_chunk().map_or(&[], |(len, rest)| {
        &rest[..u32::from_le_bytes(*len) as usize]
    })
}

fn sort(rows: &mut [Row], threads: usize, order: &(impl Fn(&Row, &Row) -> Ordering + Sync)) {
    if threads < 2 || rows.len() < FEWEST_SHARED {
        return rows.sort_unstable_by(order);
    }
    let (low, _, high) = rows.select_nth_unstable_by(rows.len() / 2, order);
    std::thread::scope(|scope| {
        scope.spawn(|| sort(low, threads / 2, order));
        sort(high, threads - threads / 2, order);
    });
}

impl Unsorted {
    pub(super) fn new(count: usize) -> Self {
        Self {
            rows: Vec::with_capacity(count),
            bytes: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn push(&mut self, member: &[u8], score: f64) -> Result<(), Corrupt> {
        let len = u32::try_from(member.len()).map_err(|_| Corrupt::new("a member is too long"))?;
        self.rows.push((score, self.bytes.len()));
        self.bytes.extend(len.to_le_bytes());
        self.bytes.extend_from_slice(member);
        Corrupt::unless(!score.is_nan(), "a score is no number")
    }

    pub(super) fn sort(
        self,
        encodings: &Encodings,
        hook: &mut dyn FnMut(),
    ) -> Result<ZSet, Corrupt> {
        let (Self { mut rows, bytes }, hook) = (self, RefCell::new(hook));
        let order = |one: &Row, other: &Row| match one.0 == other.0 {
            true => member(&bytes, one.1).cmp(member(&bytes, other.1)),
            false if one.0 < other.0 => Ordering::Less,
            false => Ordering::Greater,
        };
        // Redis writes them in order, from the highest down.
        if rows.is_sorted_by(|one, other| one.0 > other.0) {
            rows.reverse();
        } else {
            let threads = if rows.len() < FEWEST_SHARED {
                1
            } else {
                std::thread::available_parallelism().map_or(1, usize::from)
            };
            sort(&mut rows, threads, &order);
        }
        let sorted = rows.iter().enumerate().map(|(index, &(score, at))| {
            rows.get(index + LOOK_AHEAD)
                .inspect(|(_, later)| prefetch(&raw const bytes[*later]));
            if (index + 1) % ROWS_PER_HOOK == 0 {
                hook.borrow_mut()();
            }
            (member(&bytes, at), score)
        });
        ZSet::from_sorted(sorted, encodings).ok_or(Corrupt::new("a member is there twice"))
    }
}
