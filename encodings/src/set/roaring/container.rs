//! A leaf of the tree, in its three forms.
//!
//! | Form | Holds | Members |
//! |---|---|---|
//! | Run | Whole integers, of any number of blocks | Up to 256, and fewer than 32 of each block |
//! | Array | The low 16 bits, for one block | 13 to 4096 |
//! | Bitmap | A bit for each integer of one block | 3585 or more |
//!
//! The ranges overlap, so that a member that comes and goes does not change the form each time.

use std::ops::Range;

use super::bitmap::Bitmap;
use super::sorted::Sorted;
use crate::counted::Leaf;
use crate::encoding::Corrupt;
use crate::flow::Flow;

/// The most members of a run.
pub(super) const RUN_MOST: usize = 256;
/// With so many members, a block saves more as an array than its leaf costs, and that of the run which it cuts.
const ARRAY_AT: usize = 32;
/// An array that falls to so many becomes a run.
const RUN_AT: usize = 12;
/// The members of an array that is as large as a bitmap.
const ARRAY_MOST: usize = Bitmap::BYTES / size_of::<u16>();
/// A bitmap that falls to so many becomes an array.
const ARRAY_AGAIN_AT: usize = ARRAY_MOST * 7 / 8;

/// All but the low 16 bits of an integer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Block(i64);

impl Block {
    #[inline]
    pub(super) fn of(number: i64) -> Self {
        Self(number >> 16)
    }

    /// The tree's key. A double holds it exactly, and every processor compares several doubles at once.
    #[inline]
    pub(super) fn key(self) -> f64 {
        self.0 as f64
    }

    #[inline]
    fn with(self, low: u16) -> i64 {
        self.0 << 16 | i64::from(low)
    }
}

#[derive(Clone)]
pub(super) enum Container {
    Run(Sorted<i64>),
    Array(Block, Sorted<u16>),
    Bitmap(Block, Bitmap),
}

/// What an insertion has done.
#[derive(PartialEq, Eq)]
pub(super) enum Inserted {
    Nothing,
    Member,
    /// A run has got the member, and must be cut at this rank.
    Overflow(usize),
    /// A run has got the member, and these ranks must go to an array.
    Crowd(Range<usize>),
}

impl Leaf for Container {
    type Key = f64;

    #[inline]
    fn len(&self) -> usize {
        match self {
            Self::Run(run) => run.items().len(),
            Self::Array(_, array) => array.items().len(),
            Self::Bitmap(_, bitmap) => bitmap.len(),
        }
    }

    #[inline]
    fn first_key(&self) -> f64 {
        self.first_block().key()
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Run(run) => run.heap_bytes(),
            Self::Array(_, array) => array.heap_bytes(),
            Self::Bitmap(..) => Bitmap::BYTES,
        }
    }
}

impl Container {
    pub(super) fn run(numbers: Vec<i64>) -> Self {
        Self::Run(Sorted::new(numbers))
    }

    /// An array of some integers of one block.
    pub(super) fn array(numbers: &[i64]) -> Self {
        Self::Array(
            Block::of(numbers[0]),
            Sorted::new(numbers.iter().map(|&number| number as u16).collect()),
        )
    }

    #[inline]
    pub(super) fn first_block(&self) -> Block {
        match self {
            Self::Run(run) => Block::of(run.first()),
            Self::Array(block, _) | Self::Bitmap(block, _) => *block,
        }
    }

    /// Whether its form can hold `number`.
    #[inline]
    pub(super) fn admits(&self, number: i64) -> bool {
        self.is_run() || self.first_block() == Block::of(number)
    }

    #[inline]
    pub(super) fn is_run(&self) -> bool {
        matches!(self, Self::Run(_))
    }

    /// The integers of a container that is known to be a run.
    pub(super) fn as_run(&mut self) -> &mut Sorted<i64> {
        let Self::Run(run) = self else {
            unreachable!("only runs are cut and joined")
        };
        run
    }

    #[inline]
    pub(super) fn contains(&self, number: i64) -> bool {
        match self {
            Self::Run(run) => run.contains(number),
            Self::Array(block, array) => {
                *block == Block::of(number) && array.contains(number as u16)
            }
            Self::Bitmap(block, bitmap) => {
                *block == Block::of(number) && bitmap.contains(number as u16)
            }
        }
    }

    /// How many members are below `number`.
    pub(super) fn rank(&self, number: i64) -> usize {
        match self {
            Self::Run(run) => run.rank(number),
            _ if Block::of(number) < self.first_block() => 0,
            _ if Block::of(number) > self.first_block() => self.len(),
            Self::Array(_, array) => array.rank(number as u16),
            Self::Bitmap(_, bitmap) => bitmap.rank(number as u16),
        }
    }

    /// Adds an integer that it admits.
    #[inline]
    pub(super) fn insert(&mut self, number: i64) -> Inserted {
        let is_new = match self {
            Self::Run(run) => {
                return run
                    .insert(number)
                    .map_or(Inserted::Nothing, |rank| grown(run.items(), rank));
            }
            Self::Array(_, array) if array.items().len() < ARRAY_MOST => {
                array.insert(number as u16).is_some()
            }
            Self::Array(block, array) => {
                *self = Self::Bitmap(*block, Bitmap::new(array.items()));
                return self.insert(number);
            }
            Self::Bitmap(_, bitmap) => bitmap.set(number as u16, true),
        };
        if is_new {
            Inserted::Member
        } else {
            Inserted::Nothing
        }
    }

    pub(super) fn remove(&mut self, number: i64) -> bool {
        let was_there = self.admits(number)
            && match self {
                Self::Run(run) => run.remove(number),
                Self::Array(_, array) => array.remove(number as u16),
                Self::Bitmap(_, bitmap) => bitmap.set(number as u16, false),
            };
        match *self {
            Self::Array(..) if self.len() <= RUN_AT => {
                *self = Self::run(self.collect(|number| number))
            }
            Self::Bitmap(block, _) if self.len() <= ARRAY_AGAIN_AT => {
                *self = Self::Array(block, Sorted::new(self.collect(|number| number as u16)));
            }
            _ => {}
        }
        was_there
    }

    /// Visits the members from this rank on.
    #[inline]
    pub(super) fn walk(&self, rank: usize, mut visit: impl FnMut(i64) -> Flow) -> Flow {
        match self {
            Self::Run(run) => run.items()[rank..].iter().copied().try_for_each(visit),
            Self::Array(block, array) => array.items()[rank..]
                .iter()
                .try_for_each(|&low| visit(block.with(low))),
            Self::Bitmap(block, bitmap) => bitmap.walk(rank, |low| visit(block.with(low))),
        }
    }

    fn collect<T>(&self, convert: impl Fn(i64) -> T) -> Vec<T> {
        let mut items = Vec::with_capacity(self.len());
        let _ = self.walk(0, |number| {
            items.push(convert(number));
            Flow::Continue(())
        });
        items
    }

    #[inline]
    pub(super) fn prefetch(&self, number: i64) {
        match self {
            Self::Run(run) => _ = run.guess(number),
            Self::Array(_, array) => _ = array.guess(number as u16),
            Self::Bitmap(_, bitmap) => bitmap.prefetch(number as u16),
        }
    }

    /// Checks it, and gives its last block.
    pub(super) fn validate(&self) -> Result<Block, Corrupt> {
        let (sizes, last) = match self {
            Self::Run(run) => {
                run.validate()?;
                let mut blocks = run
                    .items()
                    .chunk_by(|&lower, &upper| Block::of(lower) == Block::of(upper));
                Corrupt::unless(
                    blocks.all(|block| block.len() < ARRAY_AT),
                    "a run holds a dense block",
                )?;
                (
                    1..=RUN_MOST,
                    Block::of(run.items().last().copied().unwrap_or_default()),
                )
            }
            Self::Array(block, array) => array
                .validate()
                .map(|()| (RUN_AT + 1..=ARRAY_MOST, *block))?,
            Self::Bitmap(block, bitmap) => bitmap
                .validate()
                .map(|()| (ARRAY_AGAIN_AT + 1..=usize::MAX, *block))?,
        };
        Corrupt::unless(
            sizes.contains(&self.len()),
            "a container has the wrong form for its size",
        )
        .map(|()| last)
    }
}

/// What a run needs, now that it has a new member at `rank`.
#[inline]
fn grown(run: &[i64], rank: usize) -> Inserted {
    let crowd = block_around(run, rank);
    if crowd.len() >= ARRAY_AT {
        Inserted::Crowd(crowd)
    } else if run.len() > RUN_MOST {
        Inserted::Overflow(block_around(run, run.len() / 2).start)
    } else {
        Inserted::Member
    }
}

/// The ranks of the members that share a block with the one at `rank`.
#[inline]
fn block_around(run: &[i64], rank: usize) -> Range<usize> {
    let is_alike = |&&other: &&i64| Block::of(other) == Block::of(run[rank]);
    let (below, above) = run.split_at(rank);
    rank - below.iter().rev().take_while(is_alike).count()
        ..rank + above.iter().take_while(is_alike).count()
}
