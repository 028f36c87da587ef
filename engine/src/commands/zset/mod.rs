//! Sorted sets.

mod algebra;
mod pop;
mod range;

use mortise_encodings::zset::ZSet;
use pop::Side;
use range::By;

use super::collection;
use super::prelude::*;
use super::scan::{self, Subject};
use super::set::Operation;
use crate::context::Core;
use crate::keyspace::Key;
use crate::number::DoubleText;

pub(super) const COMMANDS: &[Command] = commands! { "sorted-set";
    /// Adds members, or changes their scores.
    "zadd" -4 "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]"
        [GROWS FAST BY_MEMBER SCORED] [UPDATE] => |cx, args| zadd(cx, args, Add::default());
    /// Adds to a member's score.
    "zincrby" 4 "key increment member" [GROWS FAST BY_MEMBER SCORED] [READ_UPDATE]
        => |cx, args| zadd(cx, args, Add { increments: true, ..Add::default() });
    /// Removes members.
    "zrem" -3 "key member [member ...]" [WRITE FAST BY_MEMBER] [DELETE]
        => |cx, args| collection::remove::<ZSet>(cx, args, Class::ZSET.event("zrem"), |zset, member| zset.remove(member));
    /// Counts the members.
    "zcard" 2 "key" [READONLY FAST] [INSPECT] => collection::len::<ZSet>;
    /// Gives a member's score.
    "zscore" 3 "key member" [READONLY FAST BY_MEMBER] [READ] => reply_scores;
    /// Gives the scores of several members.
    "zmscore" -3 "key member [member ...]" [READONLY FAST BY_MEMBER] [READ] => zmscore;
    /// Gives a member's rank, from the lowest score.
    "zrank" -3 "key member [WITHSCORE]" [READONLY FAST BY_MEMBER] [READ] => |cx, args| zrank(cx, args, Direction::Forward);
    /// Gives a member's rank, from the highest score.
    "zrevrank" -3 "key member [WITHSCORE]" [READONLY FAST BY_MEMBER] [READ]
        => |cx, args| zrank(cx, args, Direction::Backward);
    /// Gives members at random.
    "zrandmember" -2 "key [count [WITHSCORES]]" [READONLY] [READ]
        => |cx, args| collection::random::<ZSet>(cx, args, Some("withscores"));
    /// Goes through the members, a few at a time.
    "zscan" -3 "key cursor [MATCH pattern] [COUNT count]" [READONLY] [READ]
        => |cx, args| scan::rows::<ZSet>(cx, args, Subject::Members);

    /// Gives the members in a range of ranks, scores or names.
    "zrange" -4 "key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES]" [READONLY] [READ]
        => |cx, args| range::reply(cx, args, None);
    /// Gives the members in a range of ranks, from the highest score.
    "zrevrange" -4 "key start stop [WITHSCORES]" [READONLY] [READ]
        => |cx, args| range::reply(cx, args, Some((By::Rank, Direction::Backward)));
    /// Gives the members in a range of scores.
    "zrangebyscore" -4 "key min max [WITHSCORES] [LIMIT offset count]" [READONLY] [READ]
        => |cx, args| range::reply(cx, args, Some((By::Score, Direction::Forward)));
    /// Gives the members in a range of scores, highest first.
    "zrevrangebyscore" -4 "key max min [WITHSCORES] [LIMIT offset count]" [READONLY] [READ]
        => |cx, args| range::reply(cx, args, Some((By::Score, Direction::Backward)));
    /// Gives the members in a range of names.
    "zrangebylex" -4 "key min max [LIMIT offset count]" [READONLY] [READ]
        => |cx, args| range::reply(cx, args, Some((By::Name, Direction::Forward)));
    /// Gives the members in a range of names, last first.
    "zrevrangebylex" -4 "key max min [LIMIT offset count]" [READONLY] [READ]
        => |cx, args| range::reply(cx, args, Some((By::Name, Direction::Backward)));
    /// Stores the members in a range.
    "zrangestore" -5 "destination source min max [BYSCORE|BYLEX] [REV] [LIMIT offset count]"
        [GROWS] [OVERWRITE, READ.at(2)] => range::store;
    /// Counts the members in a range of scores.
    "zcount" 4 "key min max" [READONLY FAST] [READ] => |cx, args| range::count(cx, args, By::Score);
    /// Counts the members in a range of names.
    "zlexcount" 4 "key min max" [READONLY FAST] [READ] => |cx, args| range::count(cx, args, By::Name);
    /// Removes the members in a range of ranks.
    "zremrangebyrank" 4 "key start stop" [WRITE] [DELETE] => |cx, args| range::remove(cx, args, By::Rank);
    /// Removes the members in a range of scores.
    "zremrangebyscore" 4 "key min max" [WRITE] [DELETE] => |cx, args| range::remove(cx, args, By::Score);
    /// Removes the members in a range of names.
    "zremrangebylex" 4 "key min max" [WRITE] [DELETE] => |cx, args| range::remove(cx, args, By::Name);

    /// Takes the members with the lowest scores.
    "zpopmin" -2 "key [count]" [WRITE FAST] [TAKE] => |cx, args| pop::zpop(cx, args, Side::Min);
    /// Takes the members with the highest scores.
    "zpopmax" -2 "key [count]" [WRITE FAST] [TAKE] => |cx, args| pop::zpop(cx, args, Side::Max);
    /// Takes members from the first of several sorted sets that has any.
    "zmpop" -4 "numkeys key [key ...] MIN|MAX [COUNT count]" [WRITE] [TAKE.counted()] => pop::zmpop;
    /// Takes the lowest member of the first sorted set that has one, or waits for one.
    "bzpopmin" -3 "key [key ...] timeout" [WRITE BLOCKING FAST] [TAKE.all_but_last()] => |cx, args| pop::bzpop(cx, args, Side::Min);
    /// Takes the highest member of the first sorted set that has one, or waits for one.
    "bzpopmax" -3 "key [key ...] timeout" [WRITE BLOCKING FAST] [TAKE.all_but_last()] => |cx, args| pop::bzpop(cx, args, Side::Max);
    /// As ZMPOP, or waits until a sorted set has members.
    "bzmpop" -5 "timeout numkeys key [key ...] MIN|MAX [COUNT count]" [WRITE BLOCKING] [TAKE.at(2).counted()] => pop::bzmpop;

    /// Gives the members that are in any of the sorted sets.
    "zunion" -3 "numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX|COUNT] [WITHSCORES]"
        [READONLY] [READ.counted()] => |cx, args| algebra::reply(cx, args, Operation::Union);
    /// Gives the members that are in all the sorted sets.
    "zinter" -3 "numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX|COUNT] [WITHSCORES]"
        [READONLY] [READ.counted()] => |cx, args| algebra::reply(cx, args, Operation::Intersection);
    /// Gives the members of the first sorted set that are in no other.
    "zdiff" -3 "numkeys key [key ...] [WITHSCORES]" [READONLY] [READ.counted()]
        => |cx, args| algebra::reply(cx, args, Operation::Difference);
    /// Stores the members that are in any of the sorted sets.
    "zunionstore" -4 "destination numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX|COUNT]"
        [GROWS] [OVERWRITE, READ.at(2).counted()] => |cx, args| algebra::store(cx, args, Operation::Union);
    /// Stores the members that are in all the sorted sets.
    "zinterstore" -4 "destination numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX|COUNT]"
        [GROWS] [OVERWRITE, READ.at(2).counted()] => |cx, args| algebra::store(cx, args, Operation::Intersection);
    /// Stores the members of the first sorted set that are in no other.
    "zdiffstore" -4 "destination numkeys key [key ...]" [GROWS] [OVERWRITE, READ.at(2).counted()]
        => |cx, args| algebra::store(cx, args, Operation::Difference);
    /// Counts the members that are in all the sorted sets.
    "zintercard" -3 "numkeys key [key ...] [LIMIT limit]" [READONLY] [READ.counted()] => algebra::zintercard;
};

/// The options of `ZADD`.
#[derive(Clone, Copy, Default)]
pub(super) struct Add {
    pub(super) nx: bool,
    pub(super) xx: bool,
    pub(super) gt: bool,
    pub(super) lt: bool,
    pub(super) counts_changes: bool,
    pub(super) increments: bool,
}

fn zadd(cx: &mut Context<'_>, args: Args<'_>, mut add: Add) -> Outcome {
    let mut rest = &args[1..];
    while let [word, others @ ..] = rest
        && word.first().is_some_and(u8::is_ascii_alphabetic)
    {
        match &*Keyword::of(word) {
            b"nx" => add.nx = true,
            b"xx" => add.xx = true,
            b"gt" => add.gt = true,
            b"lt" => add.lt = true,
            b"ch" => add.counts_changes = true,
            b"incr" => add.increments = true,
            _ => break,
        }
        rest = others;
    }
    let (pairs @ [_, ..], []) = rest.as_chunks() else { return Err(Error::SYNTAX) };
    if add.nx && add.xx {
        return Err(Error::new("ERR XX and NX options at the same time are not compatible"));
    }
    if u8::from(add.nx) + u8::from(add.gt) + u8::from(add.lt) > 1 {
        return Err(Error::new("ERR GT, LT, and/or NX options at the same time are not compatible"));
    }
    if add.increments && pairs.len() > 1 {
        return Err(Error::new("ERR INCR option supports a single increment-element pair"));
    }
    let mut rows = smallvec::SmallVec::<[_; 4]>::with_capacity(pairs.len());
    for [score, member] in pairs {
        rows.push((parse::double(score)?, *member));
    }
    add.run(cx, args[0], &rows)
}

impl Add {
    pub(super) fn run(self, cx: &mut Context<'_>, name: &[u8], rows: &[(f64, &[u8])]) -> Outcome {
        let (encodings, mut key) = (&cx.core.config.encodings, cx.keys.write(name));
        let zset = key.get_or_create(|| ZSet::new(rows.len(), encodings))?;
        if rows.len() > 1 {
            zset.reserve(rows.len(), encodings);
        }
        let (mut added, mut moved, mut last) = (0, 0, None);
        for &(score, member) in rows {
            let Some(score) = self.new_score(zset, member, score)? else { continue };
            match zset.insert(member, score, encodings) {
                None => added += 1,
                Some(old) => moved += usize::from(old != score),
            }
            last = Some(score);
        }
        if added + moved > 0 {
            key.changed_many(
                Class::ZSET.event(if self.increments { "zincr" } else { "zadd" }),
                added + moved,
            );
        }
        if self.increments {
            cx.reply.double_or_null(last);
        } else {
            cx.reply.count(if self.counts_changes { added + moved } else { added });
        }
        Ok(())
    }

    /// The score that a member is to have, unless the options leave it alone.
    #[inline]
    fn new_score(self, zset: &ZSet, member: &[u8], score: f64) -> Result<Option<f64>, Error> {
        if !(self.nx || self.xx || self.gt || self.lt || self.increments) {
            return Ok(Some(score));
        }
        let Some(old) = zset.score(member) else { return Ok((!self.xx).then_some(score)) };
        let new = if self.increments { old + score } else { score };
        if new.is_nan() && !self.nx {
            return Err(Error::new("ERR resulting score is not a number (NaN)"));
        }
        Ok((!self.nx && (!self.gt || new > old) && (!self.lt || new < old)).then_some(new))
    }
}

/// A sorted set of rows that are in order already.
pub(super) fn from_sorted(rows: &[(f64, Vec<u8>)], encodings: &mortise_encodings::Encodings) -> ZSet {
    let mut zset = ZSet::new(rows.len(), encodings);
    rows.iter().for_each(|(score, member)| zset.append(member, *score, encodings));
    zset
}

/// Gives the result that is about to replace `key` as the command's effect.
pub(super) fn propagate_result(key: &Key<'_>, result: &ZSet, core: &mut Core) {
    const ROWS_PER_COMMAND: usize = 1024;
    if !core.effects.is_recording() {
        return;
    }
    if key.exists() {
        core.effects.replace(&[core.config.laziness.removal(), key.name()]);
    }
    let mut rows = Vec::with_capacity(result.len());
    let _ = result.walk(0, Direction::Forward, &mut |member, score| {
        rows.push((score, member.to_vec()));
        Flow::Continue(())
    });
    move_longest_to_front(&mut rows);
    for rows in rows.chunks(ROWS_PER_COMMAND) {
        let scores: Vec<_> = rows.iter().map(|(score, _)| DoubleText::new(*score)).collect();
        let words = scores.iter().zip(rows).flat_map(|(score, (_, member))| [score.as_bytes(), member]);
        core.effects.replace_with_list(&[b"ZADD", key.name()], &words.collect::<Vec<_>>());
    }
}

/// A listpack drops the sign of a zero. In this order, a set that is too large for one never passes through one.
fn move_longest_to_front(rows: &mut [(f64, Vec<u8>)]) {
    if let Some(longest) = (0..rows.len()).max_by_key(|&index| rows[index].1.len()) {
        rows[..=longest].rotate_right(1);
    }
}

fn reply_scores(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let zset = cx.keys.get::<ZSet>(args[0])?;
    args[1..].iter().for_each(|member| cx.reply.double_or_null(zset.and_then(|zset| zset.score(member))));
    Ok(())
}

fn zmscore(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.reply.array(args.len() - 1);
    reply_scores(cx, args)
}

fn zrank(cx: &mut Context<'_>, args: Args<'_>, direction: Direction) -> Outcome {
    if args.len() > 3 {
        return Err(cx.arity_error());
    }
    let mut options = Options::new(&args[2..]);
    let with_score = options.take("withscore");
    options.end()?;
    let found = cx.keys.get::<ZSet>(args[0])?.and_then(|zset| {
        let (rank, score) = zset.rank(args[1])?;
        Some((if direction == Direction::Forward { rank } else { zset.len() - 1 - rank }, score))
    });
    match (found, with_score) {
        (Some((rank, score)), true) => {
            cx.reply.array(2);
            cx.reply.count(rank);
            cx.reply.double(score);
        }
        (Some((rank, _)), false) => cx.reply.count(rank),
        (None, true) => cx.reply.null_array(),
        (None, false) => cx.reply.null(),
    }
    Ok(())
}
