//! Deleting single entries.

use super::ids;
use crate::commands::prelude::*;
use crate::types::stream::Stream;

const XDEL: Event = Class::STREAM.event("xdel");

const NOT_FOUND: i64 = -1;
const DELETED: i64 = 1;
const STILL_NEEDED: i64 = 2;

pub(super) fn xdel(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut key = cx.keys.write(args[0]);
    let deleted = match key.get_mut::<Stream>()? {
        Some(stream) => ids::all(&args[1..])?.into_iter().filter(|&id| stream.delete(id)).count(),
        None => 0,
    };
    if deleted > 0 {
        key.changed_many(XDEL, deleted);
    }
    cx.reply.count(deleted);
    Ok(())
}

/// `XDELEX`, or with a group, `XACKDEL`.
pub(super) fn each(cx: &mut Context<'_>, name: &[u8], group: Option<&[u8]>, args: Args<'_>) -> Outcome {
    let mut key = cx.keys.write(name);
    let (stream, mut options, mut references, mut words) =
        (key.get_mut::<Stream>()?, Options::new(args), None, None);
    while let Some(option) = options.keyword() {
        match &*option {
            b"ids" => {
                let count =
                    parse::at_least(1, options.value()?, "ERR Number of IDs must be a positive integer")?;
                words = Some(options.values(count).map_err(|_| {
                    Error::new("ERR The `numids` parameter must match the number of arguments")
                })?);
            }
            other
                if references.is_none()
                    && let Some(rule) = ids::references(other) =>
            {
                references = Some(rule)
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    let words = words.ok_or(Error::new("ERR IDS option is required"))?;
    cx.reply.array(words.len());
    let Some(stream) = stream.filter(|stream| group.is_none_or(|name| stream.groups.contains_key(name)))
    else {
        words.iter().for_each(|_| cx.reply.int(NOT_FOUND));
        return Ok(());
    };
    let len = stream.log.len();
    for id in ids::all(words)? {
        cx.reply.int(
            match group.and_then(|name| stream.groups.get_mut(name)).map(|mut group| group.acknowledge(id)) {
                Some(false) => NOT_FOUND,
                _ if !stream.release(id, references.unwrap_or_default()) => STILL_NEEDED,
                _ if stream.delete(id) || group.is_some() => DELETED,
                _ => NOT_FOUND,
            },
        );
    }
    match len - stream.log.len() {
        0 => key.changed_quietly(),
        deleted => key.changed_many(XDEL, deleted),
    }
    Ok(())
}
