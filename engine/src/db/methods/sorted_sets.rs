//! Sorted sets.

use std::ops::{self, RangeBounds};

use mortise_encodings::Direction;
use mortise_encodings::zset::ZSet;
use smallvec::SmallVec;

use super::blocking_words;
use super::prelude::*;
use crate::commands::zset::pop::{self, Side};
use crate::commands::zset::range::{self, Bound, Query, Span};
use crate::commands::zset::{self, Add};
use crate::commands::{Context, collection};
use crate::protocol;
use crate::protocol::number::DoubleText;

/// A member and its score.
type Scored = (Vec<u8>, f64);

fn check_score(score: f64) -> Result<f64, protocol::Error> {
    if score.is_nan() {
        return Err(protocol::Error::NOT_A_FLOAT);
    }
    Ok(score)
}

/// A range of scores, as the commands' logic takes it and as their words spell it.
struct Scores {
    span: Span<'static>,
    min: Vec<u8>,
    max: Vec<u8>,
}

impl Scores {
    fn of(range: impl RangeBounds<f64>) -> Result<Self, protocol::Error> {
        let convert = |bound: ops::Bound<&f64>, unbounded: f64| {
            let (score, is_included) = match bound {
                ops::Bound::Included(&score) => (check_score(score)?, true),
                ops::Bound::Excluded(&score) => (check_score(score)?, false),
                ops::Bound::Unbounded => (unbounded, true),
            };
            let mark: &[u8] = if is_included { b"" } else { b"(" };
            let word = [mark, DoubleText::new(score).as_bytes()].concat();
            Ok::<_, protocol::Error>((Bound::Score { score, is_included }, word))
        };
        let (low, min) = convert(range.start_bound(), f64::NEG_INFINITY)?;
        let (high, max) = convert(range.end_bound(), f64::INFINITY)?;
        let span = Span::Between(low, high);
        Ok(Self { span, min, max })
    }
}

fn pop_one(
    cx: &mut Context<'_, '_>,
    key: &[u8],
    side: Side,
) -> Result<Option<Scored>, protocol::Error> {
    let mut popped = None;
    pop::pop(
        cx,
        key,
        side,
        1,
        |_, _| {},
        |_, member, score| popped = Some((member.to_vec(), score)),
    )?;
    Ok(popped)
}

/// # Sorted sets
///
/// A score is never NaN.
impl<A: Access> Db<A> {
    /// Sets a member's score, and says whether the member is new.
    pub fn zadd(
        &self,
        key: impl AsRef<[u8]>,
        member: impl AsRef<[u8]>,
        score: f64,
    ) -> Result<bool> {
        Ok(self.zadd_many(key, &[(member, score)])? == 1)
    }

    /// Sets the scores of members, and returns how many are new.
    pub fn zadd_many(
        &self,
        key: impl AsRef<[u8]>,
        members: &[(impl AsRef<[u8]>, f64)],
    ) -> Result<usize> {
        let key = key.as_ref();
        let mut rows = SmallVec::<[_; 4]>::new();
        for (member, score) in members {
            rows.push((check_score(*score)?, member.as_ref()));
        }
        let texts: SmallVec<[_; 4]> = rows
            .iter()
            .map(|&(score, _)| DoubleText::new(score))
            .collect();
        let mut words = SmallVec::<[&[u8]; 8]>::from_slice(&[b"ZADD", key]);
        for (text, (_, member)) in texts.iter().zip(&rows) {
            words.extend([text.as_bytes(), member]);
        }
        self.run_unless_empty(command!("zadd"), &words, |cx| {
            Ok(Add::default().apply(cx, key, &rows)?.added)
        })
    }

    /// Adds to a member's score, which is 0 if it is missing. Returns the sum.
    pub fn zincr_by(
        &self,
        key: impl AsRef<[u8]>,
        member: impl AsRef<[u8]>,
        increment: f64,
    ) -> Result<f64> {
        let (key, member) = (key.as_ref(), member.as_ref());
        let text = DoubleText::new(check_score(increment)?);
        self.run(
            command!("zincrby"),
            &[b"ZINCRBY", key, text.as_bytes(), member],
            |cx| {
                let added = Add::INCREMENT.apply(cx, key, &[(increment, member)])?;
                Ok(added.last_score.unwrap_or(increment))
            },
        )
    }

    /// Removes a member, and says whether it was one.
    pub fn zrem(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<bool> {
        let (key, member) = (key.as_ref(), member.as_ref());
        self.run(command!("zrem"), &[b"ZREM", key, member], |cx| {
            Ok(zset::remove(cx, key, &[member])? == 1)
        })
    }

    /// Removes the members in a range of scores, and returns how many.
    pub fn zrem_range_by_score(
        &self,
        key: impl AsRef<[u8]>,
        scores: impl RangeBounds<f64>,
    ) -> Result<usize> {
        let key = key.as_ref();
        let Scores { span, min, max } = Scores::of(scores)?;
        self.run(
            command!("zremrangebyscore"),
            &[b"ZREMRANGEBYSCORE", key, &min, &max],
            |cx| range::remove_span(cx, key, &span),
        )
    }

    /// Removes the members in a range of ranks, lowest score first, and returns how many.
    pub fn zrem_range_by_rank(
        &self,
        key: impl AsRef<[u8]>,
        ranks: impl RangeBounds<isize>,
    ) -> Result<usize> {
        let key = key.as_ref();
        let (start, stop) = indexes(ranks);
        let [mut first, mut last] = <[IntBuffer; 2]>::default();
        let words = [
            b"ZREMRANGEBYRANK",
            key,
            first.format(start),
            last.format(stop),
        ];
        self.run(command!("zremrangebyrank"), &words, |cx| {
            range::remove_span(cx, key, &Span::Indexes(start, stop))
        })
    }

    /// Takes the member with the lowest score.
    pub fn zpop_min(&self, key: impl AsRef<[u8]>) -> Result<Option<(Vec<u8>, f64)>> {
        let key = key.as_ref();
        self.run(command!("zpopmin"), &[b"ZPOPMIN", key], |cx| {
            pop_one(cx, key, Side::Min)
        })
    }

    /// Takes the member with the highest score.
    pub fn zpop_max(&self, key: impl AsRef<[u8]>) -> Result<Option<(Vec<u8>, f64)>> {
        let key = key.as_ref();
        self.run(command!("zpopmax"), &[b"ZPOPMAX", key], |cx| {
            pop_one(cx, key, Side::Max)
        })
    }

    /// A member's score.
    pub fn zscore(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<Option<f64>> {
        let (key, member) = (key.as_ref(), member.as_ref());
        self.run(command!("zscore"), &[b"ZSCORE", key, member], |cx| {
            Ok(cx
                .keys
                .get::<ZSet>(key)?
                .and_then(|zset| zset.score(member)))
        })
    }

    /// A member's rank, where the lowest score has 0.
    pub fn zrank(&self, key: impl AsRef<[u8]>, member: impl AsRef<[u8]>) -> Result<Option<usize>> {
        self.rank(
            command!("zrank"),
            [b"ZRANK", key.as_ref(), member.as_ref()],
            Direction::Forward,
        )
    }

    /// A member's rank, where the highest score has 0.
    pub fn zrevrank(
        &self,
        key: impl AsRef<[u8]>,
        member: impl AsRef<[u8]>,
    ) -> Result<Option<usize>> {
        self.rank(
            command!("zrevrank"),
            [b"ZREVRANK", key.as_ref(), member.as_ref()],
            Direction::Backward,
        )
    }

    fn rank(
        &self,
        command: &'static Command,
        words: [&[u8]; 3],
        direction: Direction,
    ) -> Result<Option<usize>> {
        self.run(command, &words, |cx| {
            Ok(zset::rank(cx, words[1], words[2], direction)?.map(|(rank, _)| rank))
        })
    }

    /// The number of members, or 0.
    pub fn zcard(&self, key: impl AsRef<[u8]>) -> Result<usize> {
        let key = key.as_ref();
        self.run(command!("zcard"), &[b"ZCARD", key], |cx| {
            collection::len::<ZSet>(cx, key)
        })
    }

    /// The number of members in a range of scores.
    pub fn zcount(&self, key: impl AsRef<[u8]>, scores: impl RangeBounds<f64>) -> Result<usize> {
        let key = key.as_ref();
        let Scores { span, min, max } = Scores::of(scores)?;
        self.run(command!("zcount"), &[b"ZCOUNT", key, &min, &max], |cx| {
            Ok(cx
                .keys
                .get::<ZSet>(key)?
                .map_or(0, |zset| span.ranks(zset).len()))
        })
    }

    /// The members in a range of ranks, lowest score first.
    pub fn zrange(
        &self,
        key: impl AsRef<[u8]>,
        ranks: impl RangeBounds<isize>,
    ) -> Result<Vec<(Vec<u8>, f64)>> {
        self.by_rank(
            command!("zrange"),
            key.as_ref(),
            indexes(ranks),
            Direction::Forward,
        )
    }

    /// The members in a range of ranks, highest score first: `..10` is the top ten.
    pub fn zrevrange(
        &self,
        key: impl AsRef<[u8]>,
        ranks: impl RangeBounds<isize>,
    ) -> Result<Vec<(Vec<u8>, f64)>> {
        self.by_rank(
            command!("zrevrange"),
            key.as_ref(),
            indexes(ranks),
            Direction::Backward,
        )
    }

    fn by_rank(
        &self,
        command: &'static Command,
        key: &[u8],
        (start, stop): (i64, i64),
        direction: Direction,
    ) -> Result<Vec<Scored>> {
        let [mut first, mut last] = <[IntBuffer; 2]>::default();
        let words = [
            command.name.as_bytes(),
            key,
            first.format(start),
            last.format(stop),
            b"WITHSCORES",
        ];
        self.query(command, &words, Span::Indexes(start, stop), direction, -1)
    }

    /// The members in a range of scores, lowest first. `limit` is a count or `None`.
    pub fn zrange_by_score(
        &self,
        key: impl AsRef<[u8]>,
        scores: impl RangeBounds<f64>,
        limit: impl Into<Option<usize>>,
    ) -> Result<Vec<(Vec<u8>, f64)>> {
        let Scores { span, min, max } = Scores::of(scores)?;
        let limit = limit
            .into()
            .and_then(|limit| i64::try_from(limit).ok())
            .unwrap_or(-1);
        let mut digits = IntBuffer::default();
        let words = [
            b"ZRANGEBYSCORE",
            key.as_ref(),
            &min,
            &max,
            b"WITHSCORES",
            b"LIMIT",
            b"0",
            digits.format(limit),
        ];
        self.query(
            command!("zrangebyscore"),
            &words,
            span,
            Direction::Forward,
            limit,
        )
    }

    fn query(
        &self,
        command: &'static Command,
        words: &[&[u8]],
        span: Span<'_>,
        direction: Direction,
        limit: i64,
    ) -> Result<Vec<Scored>> {
        self.run(command, words, |cx| {
            let Some(zset) = cx.keys.get::<ZSet>(words[1])? else {
                return Ok(Vec::new());
            };
            let ranks = Query::new(span, direction, limit).ranks(zset);
            let mut rows = Vec::with_capacity(ranks.len());
            range::visit(zset, ranks, direction, |member, score| {
                rows.push((member.to_vec(), score))
            });
            Ok(rows)
        })
    }
}

/// # Waiting for sorted sets
///
/// A `timeout` is a `Duration`, or `None` for no limit.
impl Db {
    /// Takes the lowest member of the first sorted set that has any. Gives the key, the member and its score.
    pub fn bzpop_min(
        &self,
        keys: &[impl AsRef<[u8]>],
        timeout: impl Into<Option<Duration>>,
    ) -> Waiting<(Vec<u8>, Vec<u8>, f64)> {
        self.blocking_zpop(command!("bzpopmin"), keys, timeout.into(), Side::Min)
    }

    /// Takes the highest member of the first sorted set that has any. Gives the key, the member and its score.
    pub fn bzpop_max(
        &self,
        keys: &[impl AsRef<[u8]>],
        timeout: impl Into<Option<Duration>>,
    ) -> Waiting<(Vec<u8>, Vec<u8>, f64)> {
        self.blocking_zpop(command!("bzpopmax"), keys, timeout.into(), Side::Max)
    }

    fn blocking_zpop(
        &self,
        command: &'static Command,
        keys: &[impl AsRef<[u8]>],
        timeout: Option<Duration>,
        side: Side,
    ) -> Waiting<(Vec<u8>, Vec<u8>, f64)> {
        let request = Request {
            command,
            words: blocking_words(command.name, keys, timeout),
            keys: 1..1 + keys.len(),
            type_name: Some("zset"),
            timeout,
        };
        Waiting::new(&self.access, request, move |cx, words| {
            let Some(key) = collection::first_existing(cx, &words[1..words.len() - 1]) else {
                return Ok(None);
            };
            Ok(pop_one(cx, key, side)?.map(|(member, score)| (key.to_vec(), member, score)))
        })
    }
}
