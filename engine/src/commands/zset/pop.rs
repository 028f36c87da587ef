//! Taking members from either side of a sorted set.

use mortise_encodings::zset::ZSet;

use super::range;
use crate::commands::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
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

/// Pops up to `count` rows. `header` is told how many, and says whether each is an array of its own.
fn pop(
    cx: &mut Context<'_, '_>,
    name: &[u8],
    side: Side,
    count: usize,
    header: impl FnOnce(&mut ReplyWriter<'_>, usize) -> bool,
) -> Outcome {
    let mut key = cx.keys.write(name);
    let zset = key.get_mut::<ZSet>()?;
    let len = zset.as_ref().map_or(0, |zset| zset.len());
    let count = count.min(len);
    let is_nested = header(&mut *cx.reply, count);
    let Some(zset) = zset.filter(|_| count > 0) else {
        return Ok(());
    };
    let (ranks, direction) = match side {
        Side::Min => (0..count, Direction::Forward),
        Side::Max => (len - count..len, Direction::Backward),
    };
    range::visit(zset, ranks.clone(), direction, |member, score| {
        if is_nested {
            cx.reply.array(2);
        }
        cx.reply.item(member);
        cx.reply.double(score);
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
    pop(cx, args[0], side, count.unwrap_or(1), |reply, popped| {
        let is_nested = count.is_some() && reply.is_resp3();
        reply.array(if is_nested { popped } else { popped * 2 });
        is_nested
    })
}

/// Pops from the first sorted set that exists, and replies with its name too. Says whether there was one.
fn pop_first(
    cx: &mut Context<'_, '_>,
    names: Args<'_>,
    side: Side,
    count: Option<usize>,
) -> Result<bool, Error> {
    let Some(name) = names.iter().find(|name| cx.keys.write(name).exists()) else {
        return Ok(false);
    };
    pop(cx, name, side, count.unwrap_or(1), |reply, popped| {
        reply.array(if count.is_some() { 2 } else { 3 });
        reply.bulk(name);
        count.inspect(|_| reply.array(popped)).is_some()
    })?;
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
    let expires_at = parse::timeout(timeout, cx.keys.now())?;
    if !pop_first(cx, names, side, count)?
        && !cx.wait_for(Wait::new(names, Some("zset"), expires_at))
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
