//! `XINFO`.

use mortise_encodings::stream::StreamId;
use mortise_store::value::stream::{Group, Idempotence, SizeHint, Stream};

use super::{Entries, no_group, write_id, write_range};
use crate::commands::prelude::*;

pub(in crate::commands) const HANDLERS: &[Binding] = handlers! {
    "xinfo|stream" => stream;
    "xinfo|groups" => groups;
    "xinfo|consumers" => consumers;
};

fn write_progress(reply: &mut ReplyWriter<'_>, group: &Group, size_hint: SizeHint) {
    reply.text_field("last-delivered-id", group.last_id.to_string());
    for (name, value) in [
        ("entries-read", group.entries_read.map(|read| read as i64)),
        ("lag", size_hint.lag(group)),
    ] {
        reply.bulk(name);
        match value {
            Some(value) => reply.int(value),
            None => reply.null(),
        }
    }
}

fn groups(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let (stream, reply) = (
        cx.keys.get::<Stream>(args[0])?.ok_or(Error::NO_SUCH_KEY)?,
        &mut *cx.reply,
    );
    reply.array(stream.groups.len());
    for (name, group) in stream.groups.iter() {
        reply.map(6);
        reply.text_field("name", name);
        reply.int_field("consumers", group.consumers().len() as i64);
        reply.int_field("pending", group.pending().len() as i64);
        write_progress(reply, group, stream.size_hint());
    }
    Ok(())
}

fn consumers(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let (now, stream) = (
        cx.keys.now(),
        cx.keys.get::<Stream>(args[0])?.ok_or(Error::NO_SUCH_KEY)?,
    );
    let group = stream
        .groups
        .get(args[1])
        .ok_or_else(|| no_group(args[0], args[1]))?;
    cx.reply.array(group.consumers().len());
    for (name, consumer) in group.consumers().iter() {
        cx.reply.map(4);
        cx.reply.text_field("name", name);
        cx.reply.int_field("pending", consumer.pending.len() as i64);
        cx.reply.int_field("idle", (now.0 - consumer.seen.0).max(0));
        cx.reply.int_field(
            "inactive",
            consumer
                .active
                .map_or(-1, |active| (now.0 - active.0).max(0)),
        );
    }
    Ok(())
}

fn stream(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let misuse = Error::SUBCOMMAND_SYNTAX;
    let (stream, reply) = (
        cx.keys.get::<Stream>(args[0])?.ok_or(Error::NO_SUCH_KEY)?,
        &mut *cx.reply,
    );
    let mut options = Options::new(&args[1..]);
    let most = match (options.take("full"), options.take("count"), options.rest()) {
        (false, false, []) => None,
        (true, false, []) => Some(10),
        (true, true, [count]) => Some(match parse::int(count)? {
            ..0 => 10,
            0 => usize::MAX,
            count => count as usize,
        }),
        _ => return Err(misuse),
    };
    let Stream {
        log,
        history,
        groups,
        idempotence,
    } = stream;
    let size_hint = stream.size_hint();
    let unused = Idempotence::new(cx.config.idempotence);
    let idempotence = idempotence.as_deref().unwrap_or(&unused);
    reply.map(if most.is_some() { 15 } else { 16 });
    reply.int_field("length", log.len() as i64);
    reply.int_field("radix-tree-keys", log.shape().0 as i64);
    reply.int_field("radix-tree-nodes", log.shape().1 as i64);
    reply.text_field("last-generated-id", history.last_id.to_string());
    reply.text_field("max-deleted-entry-id", history.max_deleted.to_string());
    reply.int_field("entries-added", history.entries_added as i64);
    reply.text_field("recorded-first-entry-id", size_hint.first_id.to_string());
    reply.int_field("idmp-duration", idempotence.window().seconds);
    reply.int_field("idmp-maxsize", idempotence.window().messages as i64);
    reply.int_field("pids-tracked", idempotence.producers().len() as i64);
    reply.int_field("iids-tracked", idempotence.len() as i64);
    reply.int_field("iids-added", idempotence.added as i64);
    reply.int_field("iids-duplicates", idempotence.duplicates as i64);
    if let Some(most) = most {
        reply.bulk("entries");
        write_range(
            reply,
            log,
            [StreamId::MIN, StreamId::MAX],
            Direction::Forward,
            most,
        );
        reply.bulk("groups");
        reply.array(groups.len());
        groups
            .iter()
            .for_each(|(name, group)| write_group(reply, name, group, size_hint, most));
    } else {
        reply.int_field("groups", groups.len() as i64);
        for (name, id) in [
            ("first-entry", Some(size_hint.first_id)),
            (
                "last-entry",
                log.nearest(StreamId::MAX, Direction::Backward),
            ),
        ] {
            reply.bulk(name);
            if !id.is_some_and(|id| reply.add_one(log, id, 0)) {
                reply.null();
            }
        }
    }
    Ok(())
}

fn write_group(
    reply: &mut ReplyWriter<'_>,
    name: &[u8],
    group: &Group,
    size_hint: SizeHint,
    most: usize,
) {
    let write_pending = |reply: &mut ReplyWriter<'_>,
                         len: usize,
                         ids: &mut dyn Iterator<Item = &StreamId>,
                         with_owner: bool| {
        reply.bulk("pending");
        reply.array(len.min(most));
        for (&id, pending) in ids.take(most).map(|id| (id, group.listed(*id))) {
            reply.array(3 + usize::from(with_owner));
            write_id(reply, id);
            with_owner.then(|| reply.bulk(pending.owner.as_deref().unwrap_or_default()));
            reply.int(pending.delivered.0);
            reply.int(pending.deliveries);
        }
    };
    reply.map(8);
    reply.text_field("name", name);
    write_progress(reply, group, size_hint);
    reply.int_field("pel-count", group.pending().len() as i64);
    reply.int_field("nacked-count", group.count_released() as i64);
    write_pending(
        reply,
        group.pending().len(),
        &mut group.pending().keys(),
        true,
    );
    reply.bulk("consumers");
    reply.array(group.consumers().len());
    for (name, consumer) in group.consumers().iter() {
        reply.map(5);
        reply.text_field("name", name);
        reply.int_field("seen-time", consumer.seen.0);
        reply.int_field("active-time", consumer.active.map_or(-1, |active| active.0));
        reply.int_field("pel-count", consumer.pending.len() as i64);
        write_pending(
            reply,
            consumer.pending.len(),
            &mut consumer.pending.keys(),
            false,
        );
    }
}
