//! Streams.

pub(crate) mod add;
pub(crate) mod delete;
pub(crate) mod groups;
mod ids;
pub(super) mod info;
pub(crate) mod pending;
pub(crate) mod read;

use mortise_encodings::stream::{Log, StreamId};
use mortise_store::value::stream::Stream;

use super::prelude::*;
use crate::protocol::until_nul;

pub(super) const HANDLERS: &[Binding] = handlers! {
    "xadd" => add::xadd;
    "xtrim" => add::xtrim;
    "xsetid" => add::xsetid;
    "xcfgset" => add::xcfgset;
    "xidmprecord" => add::xidmprecord;
    "xdel" => delete::xdel;
    "xdelex" => |cx, args| delete::each(cx, args[0], None, &args[1..]);
    "xackdel" => |cx, args| delete::each(cx, args[0], Some(args[1]), &args[2..]);
    "xlen" => xlen;
    "xrange" => |cx, args| xrange(cx, args, Direction::Forward);
    "xrevrange" => |cx, args| xrange(cx, args, Direction::Backward);
    "xread" => read::xread;
    "xreadgroup" => read::xread;
    "xack" => pending::xack;
    "xnack" => pending::xnack;
    "xpending" => pending::xpending;
    "xclaim" => pending::xclaim;
    "xautoclaim" => pending::xautoclaim;
};

fn write_id(reply: &mut ReplyWriter<'_>, id: StreamId) {
    let mut buffers = [itoa::Buffer::new(); 2];
    let [ms, seq] = &mut buffers;
    let parts = [ms.format(id.ms), "-", seq.format(id.seq)].map(str::as_bytes);
    let len = parts.iter().map(|part| part.len()).sum();
    reply.bulk_with(len, |output| {
        parts.iter().for_each(|part| output.extend_from_slice(part))
    });
}

/// Where a read puts its entries: in a reply, or in a typed method's result.
pub(crate) trait Entries {
    /// Adds an entry, and starts its `extra` numbers.
    fn add(&mut self, id: StreamId, words: &[Item<'_>], extra: usize);

    /// Adds a pending entry that has been deleted.
    fn add_deleted(&mut self, id: StreamId);

    fn is_full(&self) -> bool;

    /// Adds the entry that has `id`, and says whether there is one.
    fn add_one(&mut self, log: &Log, id: StreamId, extra: usize) -> bool {
        let mut is_found = false;
        let _ = log.walk(id, Direction::Forward, &mut |found, words| {
            is_found = found == id;
            if is_found {
                self.add(id, words, extra);
            }
            Flow::Break(())
        });
        is_found
    }

    /// Adds the entries between two ids, and counts them. It stops after `most`, which is not 0.
    fn add_range(
        &mut self,
        log: &Log,
        [low, high]: [StreamId; 2],
        direction: Direction,
        most: usize,
    ) -> usize {
        let first = if direction == Direction::Forward {
            low
        } else {
            high
        };
        let mut count = 0;
        let _ = log.walk(first, direction, &mut |id, words| {
            go_on((low..=high).contains(&id))?;
            self.add(id, words, 0);
            count += 1;
            go_on(count < most && !self.is_full())
        });
        count
    }
}

impl Entries for ReplyWriter<'_> {
    fn add(&mut self, id: StreamId, words: &[Item<'_>], extra: usize) {
        self.array(2 + extra);
        write_id(self, id);
        self.array(words.len());
        words.iter().for_each(|&word| self.item(word));
    }

    fn add_deleted(&mut self, id: StreamId) {
        self.array(2);
        write_id(self, id);
        self.null_array();
    }

    fn is_full(&self) -> bool {
        self.overflowed()
    }
}

/// Writes an array of up to `most` entries between two ids, and counts them.
fn write_range(
    reply: &mut ReplyWriter<'_>,
    log: &Log,
    bounds: [StreamId; 2],
    direction: Direction,
    most: usize,
) -> usize {
    let header = reply.defer();
    let count = reply.add_range(log, bounds, direction, most);
    reply.resolve(header, |reply| reply.array(count));
    count
}

fn no_key_or_group(key: &[u8], group: &[u8], context: &str) -> Error {
    [
        b"NOGROUP No such key '",
        until_nul(key),
        b"' or consumer group '",
        until_nul(group),
        b"'",
        context.as_bytes(),
    ]
    .concat()
    .into()
}

fn no_group(key: &[u8], group: &[u8]) -> Error {
    [
        b"NOGROUP No such consumer group '",
        until_nul(group),
        b"' for key name '",
        until_nul(key),
        b"'",
    ]
    .concat()
    .into()
}

fn xlen(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    cx.reply.count(
        cx.keys
            .get::<Stream>(args[0])?
            .map_or(0, |stream| stream.log.len()),
    );
    Ok(())
}

fn xrange(cx: &mut Context<'_, '_>, args: Args<'_>, direction: Direction) -> Outcome {
    let (low, high) = if direction == Direction::Forward {
        (args[1], args[2])
    } else {
        (args[2], args[1])
    };
    let (bounds, mut options, mut most) = (
        [ids::start(low)?, ids::end(high)?],
        Options::new(&args[3..]),
        usize::MAX,
    );
    while options.take("count") {
        most = options.int()?.max(0) as usize;
    }
    options.end()?;
    match cx.keys.get::<Stream>(args[0])? {
        None => cx.reply.array(0),
        Some(_) if most == 0 => cx.reply.null_array(),
        Some(stream) => _ = write_range(&mut *cx.reply, &stream.log, bounds, direction, most),
    }
    Ok(())
}
