//! The entries that have been delivered and not acknowledged.

use std::collections::BTreeMap;

use mortise_encodings::stream::StreamId;
use mortise_store::value::stream::{Group, Stream};

use super::groups::Member;
use super::{Entries, ids, no_key_or_group, write_id};
use crate::commands::prelude::*;

/// The delivery time of an entry that nobody has, which makes it idle enough for any claim.
const LONG_AGO: UnixMillis = UnixMillis(0);

pub(super) fn xack(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    acknowledge(cx, args[0], args[1], || ids::all(&args[2..])).map(|count| cx.reply.count(count))
}

/// Counts the entries that were pending. `ids` is called only if there is such a group.
pub(crate) fn acknowledge(
    cx: &mut Context<'_, '_>,
    name: &[u8],
    group: &[u8],
    ids: impl FnOnce() -> Result<Vec<StreamId>, Error>,
) -> Result<usize, Error> {
    let mut key = cx.keys.write(name);
    let count = match key
        .get_mut::<Stream>()?
        .and_then(|stream| stream.groups.get_mut(group))
    {
        Some(mut group) => ids()?
            .into_iter()
            .filter(|&id| group.acknowledge(id))
            .count(),
        None => 0,
    };
    if count > 0 {
        key.count_elements(count).changed_quietly();
    }
    Ok(count)
}

pub(super) fn xnack(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let mut key = cx.keys.write(args[0]);
    let (log, mut group) = Member {
        key: args[0],
        group: args[1],
        name: b"",
    }
    .open(&mut key)?;
    let recount: fn(i64) -> i64 = match &*Keyword::of(args[2]) {
        b"silent" => |deliveries| (deliveries - 1).max(0),
        b"fail" => |deliveries| deliveries,
        b"fatal" => |_| i64::MAX,
        _ => return Err(Error::new("ERR mode must be SILENT, FAIL, or FATAL")),
    };
    let (mut options, mut words, mut deliveries, mut is_forced) =
        (Options::new(&args[3..]), None, None, false);
    while let Some(option) = options.keyword() {
        match &*option {
            b"ids" if let Ok(count) = options.value() => {
                let count = parse::at_least(1, count, "ERR numids must be a positive integer")?;
                words = Some(
                    options
                        .values(count)
                        .map_err(|_| Error::new("ERR number of IDs doesn't match numids"))?,
                );
            }
            b"retrycount" if let Ok(word) = options.value() => match parse::int(word)? {
                ..0 => return Err(Error::new("ERR Invalid RETRYCOUNT value, must be >= 0")),
                count => deliveries = Some(count),
            },
            b"force" => is_forced = true,
            _ => {
                return Err(Error::unsupported(
                    "ERR Unrecognized XNACK option '",
                    option.word,
                    "'",
                ));
            }
        }
    }
    let mut count = 0;
    for id in ids::all(words.ok_or(Error::of(
        ErrorKind::Unsupported,
        "ERR syntax error, expected IDS keyword",
    ))?)? {
        if let Some(old) = group
            .pending()
            .get(&id)
            .map(|pending| pending.deliveries)
            .or_else(|| (is_forced && log.contains(id)).then_some(0))
        {
            let deliveries = deliveries.unwrap_or_else(|| recount(old));
            let effects = &mut *cx.effects;
            // On a replica that lacks `XNACK`, the entry stays with its consumer, and is idle enough for any claim.
            let owner = group
                .pending()
                .get(&id)
                .and_then(|pending| pending.owner.clone());
            if let Some(name) = owner.filter(|_| log.contains(id)) {
                Member {
                    key: args[0],
                    group: args[1],
                    name: &name,
                }
                .take(&mut group, id, LONG_AGO, deliveries, effects);
            }
            group.assign(id, None, LONG_AGO, deliveries);
            if effects.is_recording() {
                let options = format!("FAIL IDS 1 {id} RETRYCOUNT {deliveries} FORCE");
                let head = [&b"XNACK"[..], args[0], args[1]].into_iter();
                effects.replace_optional(
                    &head
                        .chain(options.split(' ').map(str::as_bytes))
                        .collect::<Vec<_>>(),
                );
            }
            count += 1;
        }
    }
    drop(group);
    if count > 0 {
        key.count_elements(count).changed_quietly();
    }
    cx.reply.count(count);
    Ok(())
}

pub(super) fn xpending(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let (mut options, mut least_idle, mut query) = (Options::new(&args[2..]), 0, None);
    if args.len() > 2 {
        if !(5..=8).contains(&args.len()) {
            return Err(Error::SYNTAX);
        }
        if options.take("idle") {
            least_idle = options.int()?;
        }
        let words = options.values(3)?;
        query = Some((
            parse::int(words[2])?.max(0) as usize,
            ids::start(words[0])?,
            ids::end(words[1])?,
        ));
    }
    let (now, reply) = (cx.keys.now(), &mut *cx.reply);
    let group = cx
        .keys
        .get::<Stream>(args[0])?
        .and_then(|stream| stream.groups.get(args[1]));
    let group = group.ok_or_else(|| no_key_or_group(args[0], args[1], ""))?;
    let Some((most, first, last)) = query else {
        write_summary(reply, group);
        return Ok(());
    };
    let ids: Box<dyn Iterator<Item = &StreamId>> = match *options.rest() {
        [name, ..] => Box::new(
            group
                .consumers()
                .get(name)
                .into_iter()
                .flat_map(|consumer| consumer.pending.iter_from(&first))
                .map(|(id, ())| id),
        ),
        _ => Box::new(group.pending().iter_from(&first).map(|(id, _)| id)),
    };
    let rows = ids
        .take_while(|&&id| id <= last)
        .map(|id| (id, group.listed(*id)));
    let rows: Vec<_> = rows
        .filter(|(_, pending)| least_idle <= 0 || now.0 - pending.delivered.0 >= least_idle)
        .take(most)
        .collect();
    reply.array(rows.len());
    for (&id, pending) in rows {
        reply.array(4);
        write_id(reply, id);
        reply.bulk(pending.owner.as_deref().unwrap_or_default());
        reply.int(if pending.owner.is_some() {
            (now.0 - pending.delivered.0).max(0)
        } else {
            -1
        });
        reply.int(pending.deliveries);
    }
    Ok(())
}

fn write_summary(reply: &mut ReplyWriter<'_>, group: &Group) {
    reply.array(4);
    reply.count(group.pending().len());
    for edge in [group.pending().first_key(), group.pending().last_key()] {
        reply.bulk_or_null(edge.map(StreamId::to_string));
    }
    let busy = || {
        group
            .consumers()
            .iter()
            .filter(|(_, consumer)| !consumer.pending.is_empty())
    };
    if group.pending().is_empty() {
        reply.null_array()
    } else {
        reply.array(busy().count())
    }
    for (name, consumer) in busy() {
        reply.array(2);
        reply.bulk(name);
        reply.bulk(consumer.pending.len().to_string());
    }
}

/// How entries are taken over.
struct Claim<'a> {
    member: Member<'a>,
    least_idle: i64,
    delivered: UnixMillis,
    deliveries: Option<i64>,
    is_forced: bool,
    gives_only_ids: bool,
}

impl<'a> Claim<'a> {
    fn new(args: Args<'a>, least_idle: i64, now: UnixMillis) -> Self {
        let member = Member {
            key: args[0],
            group: args[1],
            name: args[2],
        };
        Self {
            member,
            least_idle,
            delivered: now,
            deliveries: None,
            is_forced: false,
            gives_only_ids: false,
        }
    }

    /// Replies with the entries that it will claim, which with the deleted ones are at most `most`. It changes nothing.
    fn plan(&self, cx: &mut Context<'_, '_>, ids: &[StreamId], most: usize) -> Result<Plan, Error> {
        let now = cx.keys.now();
        let (stream, group) = self.member.peek(cx.keys)?;
        let header = cx.reply.defer();
        let mut plan = Plan::default();
        // An id that is named twice finds the delivery that was planned for it.
        let may_repeat = !ids.is_sorted_by(|one, next| one < next);
        let mut planned = BTreeMap::new();
        for &id in ids {
            if plan.claimed.len() + plan.deleted.len() == most {
                break;
            }
            plan.examined += 1;
            if !stream.log.contains(id) {
                plan.deleted.push(id);
                continue;
            }
            let last_delivery = match planned.get(&id) {
                Some(&deliveries) => Some((self.delivered, deliveries)),
                None => group
                    .pending()
                    .get(&id)
                    .map(|pending| (pending.delivered, pending.deliveries)),
            };
            let old = match last_delivery {
                Some((time, deliveries))
                    if self.least_idle <= 0 || now.0 - time.0 >= self.least_idle =>
                {
                    deliveries
                }
                None if self.is_forced => 1,
                _ => continue,
            };
            let deliveries = self
                .deliveries
                .unwrap_or(old.saturating_add((!self.gives_only_ids).into()));
            if may_repeat {
                planned.insert(id, deliveries);
            }
            plan.claimed.push((id, deliveries));
            if self.gives_only_ids {
                write_id(&mut *cx.reply, id);
            } else {
                cx.reply.add_one(&stream.log, id, 0);
            }
            cx.reply.check_room()?;
        }
        cx.reply
            .resolve(header, |reply| reply.array(plan.claimed.len()));
        Ok(plan)
    }

    /// Makes the changes, unless the reply, which is whole by now, is too large.
    fn apply(&self, cx: &mut Context<'_, '_>, plan: &Plan) -> Outcome {
        cx.reply.check_room()?;
        let (now, member, effects) = (cx.keys.now(), self.member, &mut *cx.effects);
        let mut key = cx.keys.write(member.key);
        member.greet(&mut key, effects)?;
        let (_, mut group) = member.open(&mut key)?;
        let pending_before = group.pending().len();
        for &id in &plan.deleted {
            member.forget(&mut group, id, effects);
        }
        let count = pending_before - group.pending().len() + plan.claimed.len();
        for &(id, deliveries) in &plan.claimed {
            member.take(&mut group, id, self.delivered, deliveries, effects);
        }
        if !plan.claimed.is_empty() {
            group.mark_active(member.name, now);
        }
        drop(group);
        if count > 0 {
            key.count_elements(count).changed_quietly();
        }
        Ok(())
    }
}

/// What a claim will do.
#[derive(Default)]
struct Plan {
    /// Each with its new count of deliveries.
    claimed: Vec<(StreamId, i64)>,
    /// The ids that are not in the stream.
    deleted: Vec<StreamId>,
    /// How many of the ids it has looked at.
    examined: usize,
}

pub(super) fn xclaim(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let (now, mut last_id) = (cx.keys.now(), StreamId::MIN);
    let mut claim = Claim::new(args, 0, now);
    claim.member.peek(cx.keys)?;
    claim.least_idle = parse::int_or(args[3], "ERR Invalid min-idle-time argument for XCLAIM")?;
    let ids: Vec<_> = args[4..]
        .iter()
        .map_while(|word| ids::exact(word).ok())
        .collect();
    let mut options = Options::new(&args[4 + ids.len()..]);
    while let Some(option) = options.keyword() {
        let number = |word, name: &str| {
            parse::int(word)
                .map_err(|_| Error::from(format!("ERR Invalid {name} option argument for XCLAIM")))
        };
        match &*option {
            b"force" => claim.is_forced = true,
            b"justid" => claim.gives_only_ids = true,
            b"idle" if let Ok(word) = options.value() => {
                claim.delivered.0 = now.0.saturating_sub(number(word, "IDLE")?)
            }
            b"time" if let Ok(word) = options.value() => claim.delivered.0 = number(word, "TIME")?,
            b"retrycount" if let Ok(word) = options.value() => {
                claim.deliveries = Some(number(word, "RETRYCOUNT")?).filter(|&count| count >= 0)
            }
            b"lastid" if let Ok(word) = options.value() => last_id = ids::exact(word)?,
            _ => {
                return Err(Error::unsupported(
                    "ERR Unrecognized XCLAIM option '",
                    option.word,
                    "'",
                ));
            }
        }
    }
    if !(LONG_AGO..=now).contains(&claim.delivered) {
        claim.delivered = now;
    }
    let plan = claim.plan(cx, &ids, usize::MAX)?;
    claim.apply(cx, &plan)?;
    let mut key = cx.keys.write(args[0]);
    let (_, mut group) = claim.member.open(&mut key)?;
    if last_id > group.last_id {
        group.last_id = last_id;
        claim.member.repeat_position(&group, &mut *cx.effects);
        drop(group);
        key.changed_quietly();
    }
    Ok(())
}

pub(super) fn xautoclaim(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    const BAD_COUNT: &str = "ERR COUNT must be > 0";
    let mut claim = Claim::new(
        args,
        parse::int_or(args[3], "ERR Invalid min-idle-time argument for XAUTOCLAIM")?,
        cx.keys.now(),
    );
    let (first, mut options, mut most) = (ids::start(args[4])?, Options::new(&args[5..]), 100);
    while let Some(option) = options.keyword() {
        match &*option {
            b"count" => {
                most = Some(parse::at_least(1, options.value()?, BAD_COUNT)?)
                    .filter(|&most| most < 1 << 59)
                    .ok_or(Error::new(BAD_COUNT))?
            }
            b"justid" => claim.gives_only_ids = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    // It looks at ten times as many entries as it may claim. One more tells where to go on.
    let (_, group) = claim.member.peek(cx.keys)?;
    let ids: Vec<_> = group
        .pending()
        .iter_from(&first)
        .map(|(&id, _)| id)
        .take(most * 10 + 1)
        .collect();
    cx.reply.array(3);
    let cursor = cx.reply.defer();
    let plan = claim.plan(cx, &ids[..ids.len().min(most * 10)], most)?;
    cx.reply.resolve(cursor, |reply| {
        write_id(reply, ids.get(plan.examined).copied().unwrap_or_default())
    });
    cx.reply.array(plan.deleted.len());
    plan.deleted
        .iter()
        .for_each(|&id| write_id(&mut *cx.reply, id));
    claim.apply(cx, &plan)
}
