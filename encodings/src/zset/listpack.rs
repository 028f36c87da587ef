//! A small sorted set: members and scores in turn in one listpack, in order.
//!
//! A whole score is an integer item, so -0 reads back as 0, as it does from Redis's listpack. Any other score
//! is its eight bytes, so that no comparison parses text.

use std::ops::Range;

use super::ZSetEncoding;
use crate::encoding::{Corrupt, Direction, DoesNotFit, Encoding, PrefetchStage};
use crate::flow::Flow;
use crate::item::Item;
use crate::listpack::{Listpack, encoding_of_rows};
use crate::settings::Settings;

#[derive(Clone, Default)]
pub(super) struct ListpackZSet(Listpack);

encoding_of_rows!(ListpackZSet, 2, |zset| {
    zset.0.validate_rows(2)?;
    let is_sorted = zset
        .rows()
        .map(|(_, member, score)| (score, member.to_vec()))
        .is_sorted();
    Corrupt::unless(is_sorted, "a sorted set's listpack is out of order")
});

#[inline]
fn score_of(item: Item<'_>) -> f64 {
    match item {
        Item::Int(whole) => whole as f64,
        Item::Bytes(bytes) => bytes.try_into().map_or(f64::NAN, f64::from_le_bytes),
    }
}

impl ListpackZSet {
    /// The offset, member and score of each row.
    #[inline]
    fn rows(&self) -> impl Iterator<Item = (usize, Item<'_>, f64)> {
        let mut items = self.0.items_from(Listpack::FIRST);
        std::iter::from_fn(move || Some((items.offset(), items.next()?, score_of(items.next()?))))
    }

    fn score_at(&self, row: usize) -> f64 {
        score_of(self.0.read(self.0.skip(row, 1)).0)
    }

    fn admit(&self, member: &[u8], settings: &Settings) -> Result<(), DoesNotFit> {
        settings.zset_listpack.admit_count(self.len() + 1)?;
        settings.zset_listpack.admit_item(member)?;
        self.0.admit(member.len())
    }

    fn put(&mut self, at: usize, member: &[u8], score: f64) {
        let (whole, bytes) = (score as i64, score.to_le_bytes());
        let score = if whole as f64 == score {
            Item::Int(whole)
        } else {
            Item::Bytes(&bytes)
        };
        self.0.insert(at, &[Item::compact(member), score]);
    }
}

impl ZSetEncoding for ListpackZSet {
    fn score(&self, member: &[u8]) -> Option<f64> {
        self.rank(member).map(|(_, score)| score)
    }

    fn insert(
        &mut self,
        member: &[u8],
        score: f64,
        settings: &Settings,
    ) -> Result<Option<f64>, DoesNotFit> {
        let old = self
            .0
            .find::<2>(member)
            .map(|(_, at)| (at, self.score_at(at)));
        match old {
            Some((_, old)) if old == score => return Ok(Some(old)),
            Some((at, _)) => self.0.remove(at, 2),
            None => self.admit(member, settings)?,
        }
        let is_later = |other: Item<'_>, its_score| {
            its_score > score || its_score == score && other.with_bytes(|other| other > member)
        };
        let later = self
            .rows()
            .find(|&(_, other, its_score)| is_later(other, its_score));
        self.put(later.map_or(self.0.end(), |(at, ..)| at), member, score);
        Ok(old.map(|(_, old)| old))
    }

    fn remove(&mut self, member: &[u8]) -> bool {
        self.0
            .find::<2>(member)
            .map(|(_, at)| self.0.remove(at, 2))
            .is_some()
    }

    fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        self.0
            .find::<2>(member)
            .map(|(rank, at)| (rank, self.score_at(at)))
    }

    fn count_below_score(&self, score: f64, or_equal: bool) -> usize {
        self.rows()
            .take_while(|&(.., other)| other < score || or_equal && other == score)
            .count()
    }

    fn count_below_member(&self, member: &[u8], or_equal: bool) -> usize {
        let is_below = |other: &[u8]| other < member || or_equal && other == member;
        self.rows()
            .take_while(|(_, other, _)| other.with_bytes(is_below))
            .count()
    }

    fn walk(
        &self,
        start: usize,
        direction: Direction,
        visit: &mut dyn FnMut(Item<'_>, f64) -> Flow,
    ) -> Flow {
        if start >= self.len() {
            return Flow::Continue(());
        }
        if direction == Direction::Forward {
            let mut items = self.0.items_from(self.0.seek(2 * start));
            std::iter::from_fn(|| items.next_pair())
                .try_for_each(|(member, score)| visit(member, score_of(score)))
        } else {
            let mut items = self.0.items(Listpack::FIRST..self.0.seek(2 * start + 2));
            std::iter::from_fn(|| Some((items.next_back()?, items.next_back()?)))
                .try_for_each(|(score, member)| visit(member, score_of(score)))
        }
    }

    fn remove_range(&mut self, ranks: Range<usize>) {
        self.0.remove(self.0.seek(2 * ranks.start), 2 * ranks.len());
    }

    fn duplicate(&self) -> Box<dyn ZSetEncoding> {
        Box::new(self.clone())
    }

    fn reserve(&mut self, count: usize, settings: &Settings) -> Result<(), DoesNotFit> {
        settings.zset_listpack.admit_count(count)
    }

    fn append(&mut self, member: &[u8], score: f64, settings: &Settings) -> Result<(), DoesNotFit> {
        self.admit(member, settings)
            .map(|()| self.put(self.0.end(), member, score))
    }

    fn prefetch(&self, _: &[u8], _: PrefetchStage) {
        self.0.prefetch();
    }
}
