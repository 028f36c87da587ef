//! Taking members from either side of a sorted set.

use mortise_encodings::zset::ZSet;

use super::range;
use crate::commands::collection;
use crate::commands::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Min,
    Max,
}

impl Side {
    fn parse(word: &[u8]) -> Result<Self, Error> {
        match &*Keyword::of(word) {
            b"min" => Ok(Self::Min),
            b"max" => Ok(Self::Max),
            _ => Err(Error::SYNTAX),
        }
    }

    fn command(self) -> &'static str {
        if self == Self::Min {
            "zpopmin"
        } else {
            "zpopmax"
        }
    }
}

/// Pops up to `count` rows. `header` is told how many, and then `read` sees each.
#[inline]
pub(crate) fn pop(
    cx: &mut Context<'_, '_>,
    name: &[u8],
    side: Side,
    count: usize,
    header: impl FnOnce(&mut ReplyWriter<'_>, usize),
    mut read: impl FnMut(&mut ReplyWriter<'_>, Item<'_>, f64),
) -> Outcome {
    let mut key = cx.keys.write(name);
    let zset = key.get_mut::<ZSet>()?;
    let len = zset.as_ref().map_or(0, |zset| zset.len());
    let count = count.min(len);
    header(cx.reply, count);
    let Some(zset) = zset.filter(|_| count > 0) else {
        return Ok(());
    };
    let (ranks, direction) = match side {
        Side::Min => (0..count, Direction::Forward),
        Side::Max => (len - count..len, Direction::Backward),
    };
    range::visit(zset, ranks.clone(), direction, |member, score| {
        read(cx.reply, member, score)
    });
    cx.reply.check_room()?;
    zset.remove_range(ranks);
    key.changed_many(Class::ZSET.event(side.command()), count);
    cx.effects.replace(&[
        side.command().as_bytes(),
        name,
        IntBuffer::default().format(count as i64),
    ]);
    Ok(())
}

pub(super) fn zpop(cx: &mut Context<'_, '_>, args: Args<'_>, side: Side) -> Outcome {
    Options::new(args.get(2..).unwrap_or_default()).end()?;
    let count = args.get(1).map(|word| parse::count(word)).transpose()?;
    let is_nested = count.is_some() && cx.reply.is_resp3();
    let header = |reply: &mut ReplyWriter<'_>, popped| {
        reply.array(if is_nested { popped } else { popped * 2 });
    };
    pop(
        cx,
        args[0],
        side,
        count.unwrap_or(1),
        header,
        write_row(is_nested),
    )
}

/// Writes a member and its score, as an array of their own if `is_nested`.
fn write_row(is_nested: bool) -> impl FnMut(&mut ReplyWriter<'_>, Item<'_>, f64) {
    move |reply, member, score| {
        if is_nested {
            reply.array(2);
        }
        reply.item(member);
        reply.double(score);
    }
}

/// Pops from the first sorted set that exists, and replies with its name too. Says whether there was one.
fn pop_first(
    cx: &mut Context<'_, '_>,
    names: Args<'_>,
    side: Side,
    count: Option<usize>,
) -> Result<bool, Error> {
    let Some(name) = collection::first_existing(cx, names) else {
        return Ok(false);
    };
    let header = |reply: &mut ReplyWriter<'_>, popped| {
        reply.array(if count.is_some() { 2 } else { 3 });
        reply.bulk(name);
        if count.is_some() {
            reply.array(popped);
        }
    };
    pop(
        cx,
        name,
        side,
        count.unwrap_or(1),
        header,
        write_row(count.is_some()),
    )?;
    Ok(true)
}

pub(super) fn zmpop(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let (names, side, count) = parse::multi_pop(args, Side::parse)?;
    if !pop_first(cx, names, side, Some(count))? {
        cx.reply.null_array();
    }
    Ok(())
}

fn pop_or_wait(
    cx: &mut Context<'_, '_>,
    names: Args<'_>,
    side: Side,
    count: Option<usize>,
    timeout: &[u8],
) -> Outcome {
    let deadline = parse::timeout(timeout, cx.keys.now())?;
    if !pop_first(cx, names, side, count)? && !cx.wait_for(Wait::new(names, Some("zset"), deadline))
    {
        cx.reply.null_array();
    }
    Ok(())
}

pub(super) fn bzpop(cx: &mut Context<'_, '_>, args: Args<'_>, side: Side) -> Outcome {
    pop_or_wait(
        cx,
        &args[..args.len() - 1],
        side,
        None,
        args[args.len() - 1],
    )
}

pub(super) fn bzmpop(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let (names, side, count) = parse::multi_pop(&args[1..], Side::parse)?;
    pop_or_wait(cx, names, side, Some(count), args[0])
}
