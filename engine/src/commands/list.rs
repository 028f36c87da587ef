//! Lists.

use mortise_encodings::list::{End, List};
use smallvec::SmallVec;

use super::collection;
use super::prelude::*;

pub(super) const HANDLERS: &[Binding] = handlers! {
    "lpush" => |cx, args| reply_push(cx, args, End::Head, true);
    "rpush" => |cx, args| reply_push(cx, args, End::Tail, true);
    "lpushx" => |cx, args| reply_push(cx, args, End::Head, false);
    "rpushx" => |cx, args| reply_push(cx, args, End::Tail, false);
    "lpop" => |cx, args| reply_pop(cx, args, End::Head);
    "rpop" => |cx, args| reply_pop(cx, args, End::Tail);
    "lmpop" => lmpop;
    "lmove" => |cx, args| lmove(cx, args, [end(args[2])?, end(args[3])?], None);
    "rpoplpush" => |cx, args| lmove(cx, args, [End::Tail, End::Head], None);
    "blpop" => |cx, args| bpop(cx, args, End::Head);
    "brpop" => |cx, args| bpop(cx, args, End::Tail);
    "blmpop" => blmpop;
    "blmove" => |cx, args| lmove(cx, args, [end(args[2])?, end(args[3])?], Some(args[4]));
    "brpoplpush" => |cx, args| lmove(cx, args, [End::Tail, End::Head], Some(args[2]));
    "llen" => collection::reply_len::<List>;
    "lindex" => lindex;
    "lrange" => lrange;
    "lpos" => lpos;
    "lset" => lset;
    "linsert" => linsert;
    "lrem" => |cx, args| remove(cx, args[0], parse::signed_count(args[1])?, args[2]).map(|removed| cx.reply.count(removed));
    "ltrim" => |cx, args| trim(cx, args[0], parse::int(args[1])?, parse::int(args[2])?).map(|()| cx.reply.ok());
};

fn end(word: &[u8]) -> Result<End, Error> {
    match &*Keyword::of(word) {
        b"left" => Ok(End::Head),
        b"right" => Ok(End::Tail),
        _ => Err(Error::SYNTAX),
    }
}

fn pushed(end: End) -> Event {
    Class::LIST.event(if end == End::Head { "lpush" } else { "rpush" })
}

fn popped(end: End) -> Event {
    Class::LIST.event(if end == End::Head { "lpop" } else { "rpop" })
}

/// The position that a client's index means.
fn position(index: i64, list: &List) -> Option<usize> {
    usize::try_from(if index < 0 {
        index + list.len() as i64
    } else {
        index
    })
    .ok()
    .filter(|&position| position < list.len())
}

/// Shows `visit` each index and element from one end, until it breaks.
fn walk_from(list: &List, end: End, mut visit: impl FnMut(usize, Item<'_>) -> Flow) {
    let (mut index, step, direction) = match end {
        End::Head => (0, 1, Direction::Forward),
        End::Tail => (list.len().saturating_sub(1), -1, Direction::Backward),
    };
    let _ = list.walk(index, direction, &mut |element| {
        let flow = visit(index, element);
        index = index.wrapping_add_signed(step);
        flow
    });
}

/// Consecutive elements of a list.
pub(crate) struct Run<'a> {
    list: &'a List,
    start: usize,
    direction: Direction,
    len: usize,
}

impl<'a> Run<'a> {
    /// The elements from `start` to `stop` inclusive, where negative indexes count from the end.
    pub(crate) fn between(list: &'a List, start: i64, stop: i64) -> Self {
        let indexes = parse::index_range(start, stop, list.len());
        Self {
            list,
            start: indexes.start,
            direction: Direction::Forward,
            len: indexes.len(),
        }
    }

    /// The element at a client's index.
    pub(crate) fn at(list: &'a List, index: i64) -> Option<Self> {
        Some(Self {
            list,
            start: position(index, list)?,
            direction: Direction::Forward,
            len: 1,
        })
    }

    pub(crate) fn for_each(&self, mut visit: impl FnMut(Item<'_>)) {
        let mut left = self.len;
        if left > 0 {
            let _ = self.list.walk(self.start, self.direction, &mut |element| {
                visit(element);
                left -= 1;
                go_on(left > 0)
            });
        }
    }
}

/// Returns the list's new length.
#[inline]
pub(crate) fn push(
    cx: &mut Context<'_, '_>,
    name: &[u8],
    elements: Args<'_>,
    end: End,
    may_create: bool,
) -> Result<usize, Error> {
    let encodings = &cx.config.encodings;
    let mut key = cx.keys.write(name);
    if !may_create && !key.exists() {
        return Ok(0);
    }
    let list = key.get_or_create(|| List::new(encodings))?;
    for element in elements {
        list.push(end, element, encodings);
    }
    let len = list.len();
    key.changed_many(pushed(end), elements.len());
    Ok(len)
}

fn reply_push(cx: &mut Context<'_, '_>, args: Args<'_>, end: End, may_create: bool) -> Outcome {
    let len = push(cx, args[0], &args[1..], end, may_create)?;
    cx.reply.count(len);
    Ok(())
}

/// Pops up to `count` elements, which `read` sees first. Says how many, if the list exists.
#[inline]
pub(crate) fn pop(
    cx: &mut Context<'_, '_>,
    name: &[u8],
    end: End,
    count: usize,
    read: impl FnOnce(&mut ReplyWriter<'_>, Run<'_>),
) -> Result<Option<usize>, Error> {
    let mut key = cx.keys.write(name);
    let Some(list) = key.get_mut::<List>()? else {
        return Ok(None);
    };
    let len = list.len();
    let taken = count.min(len);
    let (start, direction, indexes) = match end {
        End::Head => (0, Direction::Forward, 0..taken),
        End::Tail => (len - 1, Direction::Backward, len - taken..len),
    };
    let run = Run {
        list,
        start,
        direction,
        len: taken,
    };
    read(cx.reply, run);
    cx.reply.check_room()?;
    if taken > 0 {
        list.remove_range(indexes);
        list.settle(&cx.config.encodings);
        key.changed_many(popped(end), taken);
    }
    Ok(Some(taken))
}

/// Pops and replies with one element, or an array of up to `count`. If there is no list, nothing is replied.
fn pop_into_reply(
    cx: &mut Context<'_, '_>,
    name: &[u8],
    end: End,
    count: Option<usize>,
) -> Result<Option<usize>, Error> {
    pop(cx, name, end, count.unwrap_or(1), |reply, run| {
        if count.is_some() {
            reply.array(run.len);
        }
        run.for_each(|element| reply.item(element));
    })
}

fn reply_pop(cx: &mut Context<'_, '_>, args: Args<'_>, end: End) -> Outcome {
    if args.len() > 2 {
        return Err(cx.arity_error());
    }
    let count = args.get(1).map(|word| parse::count(word)).transpose()?;
    match (pop_into_reply(cx, args[0], end, count)?, count) {
        (Some(_), _) => {}
        (None, Some(_)) => cx.reply.null_array(),
        (None, None) => cx.reply.null(),
    }
    Ok(())
}

/// Gives a plain pop as the effect of a command that has chosen among several lists.
pub(crate) fn propagate_pop(cx: &mut Context<'_, '_>, name: &[u8], end: End, count: Option<usize>) {
    let command = if end == End::Head { b"LPOP" } else { b"RPOP" };
    match count {
        Some(count) => {
            cx.effects
                .replace(&[command, name, IntBuffer::default().format(count as i64)])
        }
        None => cx.effects.replace(&[command, name]),
    }
}

/// Pops from the first list that exists, and replies with its name too. Says whether there was one.
fn pop_first(
    cx: &mut Context<'_, '_>,
    names: Args<'_>,
    end: End,
    count: Option<usize>,
) -> Result<bool, Error> {
    let Some(name) = collection::first_existing(cx, names) else {
        return Ok(false);
    };
    cx.reply.array(2);
    cx.reply.bulk(name);
    let taken = pop_into_reply(cx, name, end, count)?;
    propagate_pop(cx, name, end, count.and(taken));
    Ok(true)
}

fn lmpop(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let (names, end, count) = parse::multi_pop(args, end)?;
    if !pop_first(cx, names, end, Some(count))? {
        cx.reply.null_array();
    }
    Ok(())
}

fn pop_or_wait(
    cx: &mut Context<'_, '_>,
    names: Args<'_>,
    end: End,
    count: Option<usize>,
    timeout: &[u8],
) -> Outcome {
    let deadline = parse::timeout(timeout, cx.keys.now())?;
    if !pop_first(cx, names, end, count)? && !cx.wait_for(Wait::new(names, Some("list"), deadline))
    {
        cx.reply.null_array();
    }
    Ok(())
}

fn bpop(cx: &mut Context<'_, '_>, args: Args<'_>, end: End) -> Outcome {
    pop_or_wait(cx, &args[..args.len() - 1], end, None, args[args.len() - 1])
}

fn blmpop(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let (names, end, count) = parse::multi_pop(&args[1..], end)?;
    pop_or_wait(cx, names, end, Some(count), args[0])
}

/// Moves an element between lists, and shows it to `read` first. Says whether the source exists.
pub(crate) fn move_element(
    cx: &mut Context<'_, '_>,
    [source, destination]: [&[u8]; 2],
    [from, to]: [End; 2],
    read: impl FnOnce(&mut ReplyWriter<'_>, &[u8]),
) -> Result<bool, Error> {
    let mut element = SmallVec::<[u8; 128]>::new();
    match cx.keys.write(source).get::<List>()? {
        Some(list) => walk_from(list, from, |_, item| {
            item.with_bytes(|bytes| element.extend_from_slice(bytes));
            Flow::Break(())
        }),
        None => return Ok(false),
    }
    read(cx.reply, &element);
    cx.reply.check_room()?;
    // The push comes first, so that a list which is rotated is never empty, and keeps its expiry time.
    let encodings = &cx.config.encodings;
    let mut destination = cx.keys.write(destination);
    destination
        .get_or_create(|| List::new(encodings))?
        .push(to, &element, encodings);
    destination.changed(pushed(to));
    drop(destination);
    let mut source = cx.keys.write(source);
    if let Some(list) = source.get_mut::<List>()? {
        // If it went to the end that it came from, its copy is taken.
        list.pop(from, &mut |_| {});
        list.settle(encodings);
        source.continuing().changed(popped(from));
    }
    Ok(true)
}

/// Gives a blocking move as the effect without its `B` and its timeout.
pub(crate) fn propagate_move(cx: &mut Context<'_, '_>, args: Args<'_>) {
    cx.effects
        .replace_with_list(&[&cx.name.as_bytes()[1..]], &args[..args.len() - 1]);
}

fn lmove(
    cx: &mut Context<'_, '_>,
    args: Args<'_>,
    ends: [End; 2],
    timeout: Option<&[u8]>,
) -> Outcome {
    let deadline = timeout
        .map(|word| parse::timeout(word, cx.keys.now()))
        .transpose()?;
    let has_moved = move_element(cx, [args[0], args[1]], ends, |reply, element| {
        reply.bulk(element)
    })?;
    match deadline {
        Some(_) if has_moved => propagate_move(cx, args),
        None if has_moved => {}
        Some(deadline) if cx.wait_for(Wait::new(&args[..1], Some("list"), deadline)) => {}
        _ => cx.reply.null(),
    }
    Ok(())
}

fn lindex(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    match cx.keys.get::<List>(args[0])? {
        Some(list) if let Some(run) = Run::at(list, parse::int(args[1])?) => {
            run.for_each(|element| cx.reply.item(element))
        }
        _ => cx.reply.null(),
    }
    Ok(())
}

fn lrange(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let (start, stop) = (parse::int(args[1])?, parse::int(args[2])?);
    match cx.keys.get::<List>(args[0])? {
        Some(list) => {
            let run = Run::between(list, start, stop);
            cx.reply.array(run.len);
            run.for_each(|element| cx.reply.item(element));
        }
        None => cx.reply.array(0),
    }
    Ok(())
}

fn lpos(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let unless_zero = |limit: usize| if limit == 0 { usize::MAX } else { limit };
    let (mut options, mut rank, mut count, mut to_compare) =
        (Options::new(&args[2..]), 1, None, usize::MAX);
    while let Some(option) = options.keyword() {
        match &*option {
            b"rank" => rank = parse::signed_count(options.value()?)?,
            b"count" => {
                count = Some(unless_zero(parse::at_least(
                    0,
                    options.value()?,
                    "ERR COUNT can't be negative",
                )?))
            }
            b"maxlen" => {
                to_compare = unless_zero(parse::at_least(
                    0,
                    options.value()?,
                    "ERR MAXLEN can't be negative",
                )?)
            }
            _ => return Err(Error::SYNTAX),
        }
        if rank == 0 {
            return Err(Error::new(
                "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... \
                 or use negative to start from the end of the list",
            ));
        }
    }
    let (wanted, mut matches, mut indexes) = (Item::compact(args[1]), 0, Vec::new());
    if let Some(list) = cx.keys.get::<List>(args[0])? {
        walk_from(
            list,
            if rank > 0 { End::Head } else { End::Tail },
            |index, element| {
                if element == wanted {
                    matches += 1;
                    indexes.extend((matches >= rank.abs()).then_some(index));
                }
                to_compare -= 1;
                go_on(to_compare > 0 && indexes.len() < count.unwrap_or(1))
            },
        );
    }
    match count {
        Some(_) => cx.reply.array(indexes.len()),
        None if indexes.is_empty() => cx.reply.null(),
        None => {}
    }
    indexes.into_iter().for_each(|index| cx.reply.count(index));
    Ok(())
}

fn lset(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let is_replayed = cx.is_replayed();
    let (encodings, mut key) = (&cx.config.encodings, cx.keys.write(args[0]));
    let list = key.get_mut::<List>()?.ok_or(Error::NO_SUCH_KEY)?;
    let given = parse::int(args[1])?;
    // Redis and Valkey use only the low 32 bits of an index.
    let meant = if is_replayed && position(given, list).is_none() {
        i64::from(given as i32)
    } else {
        given
    };
    let index = position(meant, list).ok_or(Error::new("ERR index out of range"))?;
    if meant != given {
        cx.effects.replace(&[
            b"LSET",
            args[0],
            IntBuffer::default().format(meant),
            args[2],
        ]);
    }
    list.replace(index, args[2], encodings);
    list.settle(encodings);
    key.changed(Class::LIST.event("lset"));
    cx.reply.ok();
    Ok(())
}

fn linsert(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let offset = match &*Keyword::of(args[1]) {
        b"before" => 0,
        b"after" => 1,
        _ => return Err(Error::SYNTAX),
    };
    let mut key = cx.keys.write(args[0]);
    let Some(list) = key.get_mut::<List>()? else {
        cx.reply.count(0);
        return Ok(());
    };
    let (pivot, mut found) = (Item::compact(args[2]), None);
    walk_from(list, End::Head, |index, element| {
        found = (element == pivot).then_some(index);
        go_on(found.is_none())
    });
    if let Some(index) = found {
        list.insert(index + offset, args[3], &cx.config.encodings);
        cx.reply.count(list.len());
        key.changed(Class::LIST.event("linsert"));
    } else {
        cx.reply.int(-1);
    }
    Ok(())
}

/// Removes up to `count` copies of an element: from the head, from the tail if it is negative, and all if it is 0.
pub(crate) fn remove(
    cx: &mut Context<'_, '_>,
    name: &[u8],
    count: i64,
    element: &[u8],
) -> Result<usize, Error> {
    let (from, most) = match count {
        0 => (End::Head, usize::MAX),
        1.. => (End::Head, count as usize),
        _ => (End::Tail, count.unsigned_abs() as usize),
    };
    let mut key = cx.keys.write(name);
    let Some(list) = key.get_mut::<List>()? else {
        return Ok(0);
    };
    let removed = list.remove_equal(element, from, most);
    list.settle(&cx.config.encodings);
    if removed > 0 {
        key.changed_many(Class::LIST.event("lrem"), removed);
    }
    Ok(removed)
}

pub(crate) fn trim(cx: &mut Context<'_, '_>, name: &[u8], start: i64, stop: i64) -> Outcome {
    let mut key = cx.keys.write(name);
    if let Some(list) = key.get_mut::<List>()? {
        let len = list.len();
        let kept = parse::index_range(start, stop, len);
        list.remove_range(kept.end..len);
        list.remove_range(0..kept.start);
        list.settle(&cx.config.encodings);
        key.changed_many(Class::LIST.event("ltrim"), len - kept.len());
    }
    Ok(())
}
