//! `XREAD` and `XREADGROUP`.
//!
//! `XREADGROUP` writes its whole reply before it changes any group, so a reply that is too large uses up no message.

use std::collections::BTreeMap;

use mortise_encodings::stream::{Log, StreamId};
use mortise_store::value::stream::{Group, SizeHint, Stream};

use super::groups::Member;
use super::{Entries, ids, no_key_or_group, write_range};
use crate::commands::prelude::*;
use crate::propagation::Effects;

#[derive(Default)]
struct Request<'a> {
    names: Args<'a>,
    ids: Args<'a>,
    most: usize,
    expires_at: Option<UnixMillis>,
    /// The group and the consumer.
    reader: Option<Args<'a>>,
    /// `CLAIM`: entries that have been pending this long come first.
    claim_after: Option<i64>,
    skips_pending: bool,
}

impl<'a> Request<'a> {
    fn parse(cx: &Context<'_, '_>, args: Args<'a>) -> Result<Self, Error> {
        let (mut options, mut request) = (
            Options::new(args),
            Self {
                most: usize::MAX,
                ..Self::default()
            },
        );
        let is_group = cx.name == "xreadgroup";
        let for_groups = |name: &str| {
            Error::from(format!(
                "ERR The {name} option is only supported by XREADGROUP. You called XREAD instead."
            ))
        };
        loop {
            let (option, left) = (
                options.keyword().ok_or(Error::SYNTAX)?,
                options.rest().len(),
            );
            match (&*option, left) {
                (b"block", 1..) => {
                    let millis = parse::int_or(
                        options.value()?,
                        "ERR timeout is not an integer or out of range",
                    )?;
                    request.expires_at = Some(parse::timeout_millis(millis, cx.keys.now())?);
                }
                (b"count", 1..) => {
                    request.most = Some(options.int()?)
                        .filter(|&count| count > 0)
                        .map_or(usize::MAX, |count| count as usize)
                }
                (b"group", 2..) if !is_group => return Err(for_groups("GROUP")),
                (b"claim", 1..) if !is_group => return Err(for_groups("CLAIM")),
                (b"noack", _) if !is_group => return Err(for_groups("NOACK")),
                (b"group", 2..) => request.reader = Some(options.values(2)?),
                (b"claim", 1..) => match parse::int_or(
                    options.value()?,
                    "ERR min-idle-time is not an integer or out of range",
                )? {
                    ..0 => return Err(Error::new("ERR min-idle-time must be a positive integer")),
                    millis => request.claim_after = Some(millis),
                },
                (b"noack", _) => request.skips_pending = true,
                (b"streams", 1..) => break,
                _ => return Err(Error::SYNTAX),
            }
        }
        (request.names, request.ids) = options.rest().split_at(options.rest().len() / 2);
        if request.names.len() != request.ids.len() {
            let symbols = if is_group {
                "ID or '>'"
            } else {
                "ID, '+', or '$'"
            };
            return Err(format!(
                "ERR Unbalanced '{}' list of streams: for each stream key an {symbols} must be specified.",
                cx.name
            )
            .into());
        }
        if is_group && request.reader.is_none() {
            return Err(Error::new("ERR Missing GROUP option for XREADGROUP"));
        }
        Ok(request)
    }

    /// The id after which to read a stream, or `None` for its group's next entries.
    fn position(
        &self,
        cx: &mut Context<'_, '_>,
        name: &[u8],
        word: &[u8],
    ) -> Result<Option<StreamId>, Error> {
        let stream = cx.keys.get::<Stream>(name)?;
        if let Some([group, _]) = self.reader
            && !stream.is_some_and(|stream| stream.groups.contains_key(*group))
        {
            return Err(no_group_to_read(name, group));
        }
        Ok(Some(match (word, self.reader) {
            (b">", Some(_)) => return Ok(None),
            (b">", None) => {
                return Err(Error::new(
                    "ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.",
                ));
            }
            (&[symbol @ (b'$' | b'+')], Some(_)) => {
                let symbol = char::from(symbol);
                return Err(format!(
                    "ERR The {symbol} ID is meaningless in the context of XREADGROUP: you want to read the history of this \
                     consumer by specifying a proper ID, or use the > ID to get new messages. The {symbol} ID would just \
                     return an empty result set."
                )
                .into());
            }
            (b"$", None) => stream
                .map(|stream| stream.history.last_id)
                .unwrap_or_default(),
            (b"+", None) => stream
                .and_then(|stream| {
                    stream
                        .log
                        .nearest(StreamId::MAX, Direction::Backward)?
                        .previous()
                })
                .unwrap_or_default(),
            _ => ids::exact(word)?,
        }))
    }
}

pub(super) fn xread(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let request = Request::parse(cx, args)?;
    let positions = request
        .names
        .iter()
        .zip(request.ids)
        .map(|(name, word)| request.position(cx, name, word));
    let positions: Vec<_> = positions.collect::<Result<_, _>>()?;
    let header = cx.reply.defer();
    let mut answered = 0;
    let mut retry_at = UnixMillis::NEVER;
    let mut deliveries = Vec::new();
    let mut previews = Previews::new(&request);
    for (&name, &position) in request.names.iter().zip(&positions) {
        let start = cx.reply.position();
        if !cx.reply.is_resp3() {
            cx.reply.array(2);
        }
        cx.reply.bulk(name);
        let has_answer = if let Some(reader) = request.reader {
            let member = Member {
                key: name,
                group: reader[0],
                name: reader[1],
            };
            let now = cx.keys.now();
            let (stream, group) = member.peek(cx.keys)?;
            let preview = previews.get(name, group);
            let group = preview.as_deref().unwrap_or(group);
            let mut delivery = Delivery::new(member, stream.size_hint(), request.skips_pending);
            let entries_header = cx.reply.defer();
            // Redis takes the highest id for `>`.
            let len = match position.filter(|&after| after != StreamId::MAX) {
                Some(after) => {
                    delivery.plan_history(cx.reply, &stream.log, group, after, request.most)
                }
                None => {
                    let next_idle =
                        delivery.reply_next(cx.reply, &stream.log, group, &request, now);
                    retry_at = retry_at.min(next_idle);
                    delivery.len()
                }
            };
            cx.reply.resolve(entries_header, |reply| reply.array(len));
            if let Some(preview) = preview {
                preview.greet(member.name, now);
                delivery.change_group(preview, now, &mut Effects::default());
            }
            let has_answer = delivery.is_history || !delivery.is_empty();
            deliveries.push(delivery);
            has_answer
        } else {
            let found = cx
                .keys
                .peek(cx.keys.selected(), name)
                .and_then(|entry| entry.plain()?.typed::<Stream>().ok());
            found
                .zip(position.and_then(StreamId::next))
                .is_some_and(|(stream, first)| {
                    write_range(
                        &mut *cx.reply,
                        &stream.log,
                        [first, StreamId::MAX],
                        Direction::Forward,
                        request.most,
                    ) > 0
                })
        };
        cx.reply.check_room()?;
        if has_answer {
            answered += 1
        } else {
            cx.reply.rewind(start)
        }
    }
    let waits = answered == 0
        && request.expires_at.is_some_and(|expires_at| {
            // `$` must go on meaning what it means now.
            let last_words = positions
                .iter()
                .flatten()
                .map(|id| id.to_string().into_bytes().into())
                .collect();
            cx.wait_for(Wait {
                retry_at,
                last_words,
                ..Wait::new(
                    request.names,
                    request.reader.is_none().then_some("stream"),
                    expires_at,
                )
            })
        });
    cx.reply.resolve(header, |reply| match answered {
        _ if waits => {}
        0 => reply.null_array(),
        _ if reply.is_resp3() => reply.map(answered),
        _ => reply.array(answered),
    });
    cx.reply.check_room()?;
    deliveries
        .iter()
        .try_for_each(|delivery| delivery.apply(cx))
}

fn no_group_to_read(name: &[u8], group: &[u8]) -> Error {
    no_key_or_group(name, group, " in XREADGROUP with GROUP option")
}

/// `XREADGROUP` on one stream: it reads new entries, or the consumer's pending ones `after` an id.
pub(crate) fn read_group(
    cx: &mut Context<'_, '_>,
    member: Member<'_>,
    after: Option<StreamId>,
    most: usize,
    entries: &mut impl Entries,
) -> Outcome {
    let stream = cx.keys.get::<Stream>(member.key)?;
    let (stream, group) = stream
        .and_then(|stream| Some((stream, stream.groups.get(member.group)?)))
        .ok_or_else(|| no_group_to_read(member.key, member.group))?;
    let mut delivery = Delivery::new(member, stream.size_hint(), false);
    match after {
        Some(after) => _ = delivery.plan_history(entries, &stream.log, group, after, most),
        None => delivery.plan_new(entries, &stream.log, group, most, 0, |_| {}),
    }
    delivery.apply(cx)
}

/// For each stream that `XREADGROUP` names twice or more, a copy of its group as the earlier deliveries will leave it.
struct Previews<'a>(BTreeMap<&'a [u8], Option<Group>>);

impl<'a> Previews<'a> {
    fn new(request: &Request<'a>) -> Self {
        if request.reader.is_none() || request.names.len() == 1 {
            return Self(BTreeMap::new());
        }
        let mut names = request.names.to_vec();
        names.sort_unstable();
        Self(
            names
                .windows(2)
                .filter(|pair| pair[0] == pair[1])
                .map(|pair| (pair[0], None))
                .collect(),
        )
    }

    fn get(&mut self, name: &[u8], group: &Group) -> Option<&mut Group> {
        Some(self.0.get_mut(name)?.get_or_insert_with(|| group.clone()))
    }
}

/// What `XREADGROUP` hands a consumer from one stream.
struct Delivery<'a> {
    member: Member<'a>,
    size_hint: SizeHint,
    skips_pending: bool,
    /// Whether the consumer reads its own pending entries.
    is_history: bool,
    /// The pending entries that are delivered again, each with its new count of deliveries.
    repeated: Vec<(StreamId, i64)>,
    new: Vec<StreamId>,
}

impl<'a> Delivery<'a> {
    fn new(member: Member<'a>, size_hint: SizeHint, skips_pending: bool) -> Self {
        Self {
            member,
            size_hint,
            skips_pending,
            is_history: false,
            repeated: Vec::new(),
            new: Vec::new(),
        }
    }

    fn len(&self) -> usize {
        self.repeated.len() + self.new.len()
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Replies with idle and new entries. Returns when the next pending entry will be idle enough to claim.
    fn reply_next(
        &mut self,
        reply: &mut ReplyWriter<'_>,
        log: &Log,
        group: &Group,
        request: &Request<'_>,
        now: UnixMillis,
    ) -> UnixMillis {
        let mut next_idle = UnixMillis::NEVER;
        if let Some(claim_after) = request.claim_after {
            for (delivered, id) in group.by_age() {
                if self.len() == request.most || reply.overflowed() {
                    break;
                }
                let idle_at = UnixMillis(delivered.0.saturating_add(claim_after));
                if idle_at > now {
                    next_idle = idle_at;
                    break;
                }
                if reply.add_one(log, id, 2) {
                    let deliveries = group.listed(id).deliveries;
                    reply.int(now.0 - delivered.0);
                    reply.int(deliveries);
                    self.repeated.push((id, deliveries.saturating_add(1)));
                }
            }
        }
        let extra = if request.claim_after.is_some() { 2 } else { 0 };
        self.plan_new(reply, log, group, request.most, extra, |reply| {
            (0..extra).for_each(|_| reply.int(0))
        });
        next_idle
    }

    /// Reads the entries that the group has not had, until the delivery has `most`. `add_extra` follows each.
    fn plan_new<E: Entries>(
        &mut self,
        entries: &mut E,
        log: &Log,
        group: &Group,
        most: usize,
        extra: usize,
        add_extra: impl Fn(&mut E),
    ) {
        let Some(first) = group.last_id.next() else {
            return;
        };
        let _ = log.walk(first, Direction::Forward, &mut |id, words| {
            go_on(self.len() < most && !entries.is_full())?;
            entries.add(id, words, extra);
            add_extra(entries);
            self.new.push(id);
            Flow::Continue(())
        });
    }

    /// Reads the consumer's own pending entries, and counts them.
    fn plan_history(
        &mut self,
        entries: &mut impl Entries,
        log: &Log,
        group: &Group,
        after: StreamId,
        most: usize,
    ) -> usize {
        self.is_history = true;
        let consumer = group.consumers().get(self.member.name);
        let later = consumer
            .zip(after.next())
            .map(|(consumer, first)| consumer.pending.iter_from(&first));
        let mut count = 0;
        for (&id, ()) in later.into_iter().flatten().take(most) {
            if entries.is_full() {
                break;
            }
            if entries.add_one(log, id, 0) {
                self.repeated
                    .push((id, group.listed(id).deliveries.saturating_add(1)));
            } else {
                entries.add_deleted(id);
            }
            count += 1;
        }
        count
    }

    fn apply(&self, cx: &mut Context<'_, '_>) -> Outcome {
        let (now, effects) = (cx.keys.now(), &mut *cx.effects);
        let mut key = cx.keys.write(self.member.key);
        let before_greeting = effects.mark();
        self.member.greet(&mut key, effects)?;
        // The effect of taking an entry makes a new consumer too.
        if !self.new.is_empty() && !self.skips_pending {
            effects.retract(before_greeting);
        }
        self.change_group(&mut self.member.open(&mut key)?.1, now, effects);
        if !self.is_history && !self.is_empty() {
            key.changed_quietly();
        }
        Ok(())
    }

    fn change_group(&self, group: &mut Group, now: UnixMillis, effects: &mut Effects) {
        for &(id, deliveries) in &self.repeated {
            self.member.take(group, id, now, deliveries, effects);
        }
        for &id in &self.new {
            self.size_hint.advance(group, id);
            if !self.skips_pending {
                self.member.take(group, id, now, 1, effects);
            }
        }
        if self.is_history || self.is_empty() {
            return;
        }
        if !self.repeated.is_empty() || !self.skips_pending {
            group.mark_active(self.member.name, now);
        }
        self.member.repeat_position(group, effects);
    }
}
