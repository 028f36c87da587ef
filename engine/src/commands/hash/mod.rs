//! Hashes.

mod deadlines;

use mortise_encodings::hash::Hash;

use super::collection;
use super::expiry::Timing;
use super::prelude::*;
use super::scan::{self, Subject};
use crate::number::LongDouble;
use crate::types::timed_hash::{LiveHash, TimedHash};

const HDEL: Event = Class::HASH.event("hdel");
const HSET: Event = Class::HASH.event("hset");

pub(super) const COMMANDS: &[Command] = commands! { "hash";
    /// Sets fields, and counts the new ones.
    "hset" -4 "key field value [field value ...]" [GROWS FAST BY_MEMBER] [UPDATE]
        => |cx, args| set_fields(cx, args).map(|added| cx.reply.count(added));
    /// Sets fields.
    "hmset" -4 "key field value [field value ...]" [GROWS FAST BY_MEMBER] [UPDATE]
        => |cx, args| set_fields(cx, args).map(|_| cx.reply.ok());
    /// Sets a field that does not exist.
    "hsetnx" 4 "key field value" [GROWS FAST BY_MEMBER] [INSERT] => hsetnx;
    /// Adds to the integer in a field.
    "hincrby" 4 "key field increment" [GROWS FAST BY_MEMBER] [READ_UPDATE] => hincrby;
    /// Adds to the floating-point number in a field.
    "hincrbyfloat" 4 "key field increment" [GROWS FAST BY_MEMBER] [READ_UPDATE] => hincrbyfloat;
    /// Removes fields.
    "hdel" -3 "key field [field ...]" [WRITE FAST BY_MEMBER] [DELETE]
        => |cx, args| deadlines::remove(&mut cx.keys.write_fields(args[0], args[1..].iter().copied()), &args[1..], &mut cx.core.effects).map(|count| cx.reply.count(count));
    /// Gives the value of a field.
    "hget" 3 "key field" [READONLY FAST BY_MEMBER] [READ] => reply_values;
    /// Gives the values of several fields.
    "hmget" -3 "key field [field ...]" [READONLY FAST BY_MEMBER] [READ] => hmget;
    /// Tells whether a field exists.
    "hexists" 3 "key field" [READONLY FAST BY_MEMBER] [INSPECT]
        => |cx, args| value_len(cx, args).map(|len| cx.reply.flag(len.is_some()));
    /// Gives the length of a field's value.
    "hstrlen" 3 "key field" [READONLY FAST BY_MEMBER] [INSPECT]
        => |cx, args| value_len(cx, args).map(|len| cx.reply.count(len.unwrap_or(0)));
    /// Counts the fields.
    "hlen" 2 "key" [READONLY FAST] [INSPECT] => hlen;
    /// Gives all fields and their values.
    "hgetall" 2 "key" [READONLY] [READ] => |cx, args| reply_all(cx, args, true, true);
    /// Gives all fields.
    "hkeys" 2 "key" [READONLY] [READ] => |cx, args| reply_all(cx, args, true, false);
    /// Gives all values.
    "hvals" 2 "key" [READONLY] [READ] => |cx, args| reply_all(cx, args, false, true);
    /// Gives fields at random.
    "hrandfield" -2 "key [count [WITHVALUES]]" [READONLY] [READ]
        => |cx, args| collection::random::<Hash>(cx, args, Some("withvalues"));
    /// Goes through the fields, a few at a time.
    "hscan" -3 "key cursor [MATCH pattern] [COUNT count] [NOVALUES]" [READONLY] [READ]
        => |cx, args| scan::rows::<Hash>(cx, args, Subject::Fields);

    /// Sets fields' time to live, in seconds.
    "hexpire" -6 "key seconds [NX|XX|GT|LT] FIELDS numfields field [field ...]" [WRITE FAST] [UPDATE]
        => |cx, args| deadlines::hexpire(cx, args, Timing::EX);
    /// Gives fields' time to live, in seconds.
    "httl" -5 "key FIELDS numfields field [field ...]" [READONLY FAST] [READ]
        => |cx, args| deadlines::httl(cx, args, Timing::EX);
    /// Sets fields' time to live, in milliseconds.
    "hpexpire" -6 "key milliseconds [NX|XX|GT|LT] FIELDS numfields field [field ...]" [WRITE FAST] [UPDATE]
        => |cx, args| deadlines::hexpire(cx, args, Timing::PX);
    /// Gives fields' time to live, in milliseconds.
    "hpttl" -5 "key FIELDS numfields field [field ...]" [READONLY FAST] [READ]
        => |cx, args| deadlines::httl(cx, args, Timing::PX);
    /// Sets fields' deadline, in Unix seconds.
    "hexpireat" -6 "key unix-seconds [NX|XX|GT|LT] FIELDS numfields field [field ...]" [WRITE FAST] [UPDATE]
        => |cx, args| deadlines::hexpire(cx, args, Timing::EXAT);
    /// Gives fields' deadline, in Unix seconds.
    "hexpiretime" -5 "key FIELDS numfields field [field ...]" [READONLY FAST] [READ]
        => |cx, args| deadlines::httl(cx, args, Timing::EXAT);
    /// Sets fields' deadline, in Unix milliseconds.
    "hpexpireat" -6 "key unix-milliseconds [NX|XX|GT|LT] FIELDS numfields field [field ...]" [WRITE FAST] [UPDATE]
        => |cx, args| deadlines::hexpire(cx, args, Timing::PXAT);
    /// Gives fields' deadline, in Unix milliseconds.
    "hpexpiretime" -5 "key FIELDS numfields field [field ...]" [READONLY FAST] [READ]
        => |cx, args| deadlines::httl(cx, args, Timing::PXAT);
    /// Takes away fields' deadlines.
    "hpersist" -5 "key FIELDS numfields field [field ...]" [WRITE FAST] [UPDATE] => deadlines::hpersist;
    /// Gives the values of fields, and removes them.
    "hgetdel" -5 "key FIELDS numfields field [field ...]" [WRITE FAST] [TAKE] => deadlines::hgetdel;
    /// Gives the values of fields, and sets or clears their deadline.
    "hgetex" -5 "key [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|PERSIST] \
        FIELDS numfields field [field ...]" [WRITE FAST] [READ_UPDATE] => deadlines::hgetex;
    /// Sets fields, with one deadline.
    "hsetex" -6 "key [FNX|FXX] [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|KEEPTTL] \
        FIELDS numfields field value [field value ...]" [GROWS FAST] [UPDATE] => deadlines::hsetex;
};

fn set_fields(cx: &mut Context<'_>, args: Args<'_>) -> Result<usize, Error> {
    let (pairs, []) = args[1..].as_chunks() else { return Err(cx.arity_error()) };
    let (encodings, mut key) =
        (&cx.core.config.encodings, cx.keys.write_fields(args[0], pairs.iter().map(|[field, _]| *field)));
    let hash = key.get_or_create(|| Hash::new(pairs.len(), encodings))?;
    if pairs.len() > 1 {
        hash.reserve(pairs.len(), encodings);
    }
    let added = pairs.iter().filter(|[field, value]| hash.insert(field, value, encodings)).count();
    deadlines::clear(&mut key, pairs.iter().map(|[field, _]| *field));
    key.count_elements(pairs.len()).changed_fields(HSET, pairs.iter().map(|[field, _]| field));
    Ok(added)
}

fn hsetnx(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (encodings, mut key) = (&cx.core.config.encodings, cx.keys.write_fields(args[0], [args[1]]));
    let hash = key.get_or_create(|| Hash::new(1, encodings))?;
    let is_new = hash.read(args[1], |_| ()).is_none();
    if is_new {
        hash.insert(args[1], args[2], encodings);
        key.changed_fields(HSET, [args[1]]);
    }
    cx.reply.flag(is_new);
    Ok(())
}

fn hincrby(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let increment = parse::int(args[2])?;
    let (encodings, mut key) = (&cx.core.config.encodings, cx.keys.write_fields(args[0], [args[1]]));
    let hash = key.get_or_create(|| Hash::new(1, encodings))?;
    let value = hash.read(args[1], |value| value.to_int()).unwrap_or(Some(0));
    let sum = value
        .ok_or(Error::new("ERR hash value is not an integer"))?
        .checked_add(increment)
        .ok_or(Error::OVERFLOW)?;
    hash.insert(args[1], IntBuffer::default().format(sum), encodings);
    key.changed_fields(Class::HASH.event("hincrby"), [args[1]]);
    cx.reply.int(sum);
    Ok(())
}

fn hincrbyfloat(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let increment = LongDouble::parse(args[2]).ok_or(Error::NOT_A_FLOAT)?;
    if increment.is_infinite() {
        return Err(Error::new("ERR value is NaN or Infinity"));
    }
    let (encodings, mut key) = (&cx.core.config.encodings, cx.keys.write_fields(args[0], [args[1]]));
    let hash = key.get_or_create(|| Hash::new(1, encodings))?;
    let value = hash
        .read(args[1], |value| value.with_bytes(LongDouble::parse))
        .unwrap_or(Some(LongDouble::from_int(0)));
    let value = value.ok_or(Error::new("ERR hash value is not a float"))?;
    let sum = value.checked_add(increment).ok_or(Error::NOT_FINITE)?.to_text();
    hash.insert(args[1], &sum, encodings);
    key.changed_fields(Class::HASH.event("hincrbyfloat"), [args[1]]);
    // Redis 7 has no `HSETEX`, which would keep the deadline.
    cx.core.effects.replace(&[b"HSET", args[0], args[1], &sum]);
    if let Some(deadline) = key.get::<TimedHash>().ok().flatten().and_then(|timed| timed.deadline(args[1])) {
        let deadline = deadline.0.to_string();
        cx.core.effects.replace(&[b"HPEXPIREAT", args[0], deadline.as_bytes(), b"FIELDS", b"1", args[1]]);
    }
    cx.reply.bulk(sum);
    Ok(())
}

fn reply_values(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let hash = cx.keys.live_hash(args[0])?;
    for field in &args[1..] {
        if hash.and_then(|hash| hash.read(field, |value| cx.reply.item(value))).is_none() {
            cx.reply.null();
        }
    }
    Ok(())
}

fn hlen(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.reply.count(cx.keys.live_hash(args[0])?.map_or(0, LiveHash::len));
    Ok(())
}

fn hmget(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.reply.array(args.len() - 1);
    reply_values(cx, args)
}

fn value_len(cx: &mut Context<'_>, args: Args<'_>) -> Result<Option<usize>, Error> {
    Ok(cx.keys.live_hash(args[0])?.and_then(|hash| hash.read(args[1], |value| value.text_len())))
}

fn reply_all(cx: &mut Context<'_>, args: Args<'_>, with_fields: bool, with_values: bool) -> Outcome {
    let hash = cx.keys.live_hash(args[0])?;
    let len = hash.map_or(0, |hash| hash.len());
    if with_fields && with_values {
        cx.reply.map(len)
    } else {
        cx.reply.array(len)
    }
    let _ = hash.map(|hash| {
        hash.for_each(&mut |field, value| {
            if with_fields {
                cx.reply.item(field);
            }
            if with_values {
                cx.reply.item(value);
            }
            go_on(!cx.reply.overflowed())
        })
    });
    Ok(())
}
