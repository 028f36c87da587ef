//! Reads a value of any type into a record.

use mortise_encodings::listpack::Listpack;
use mortise_encodings::{Corrupt, Item};

use super::input::{Input, Text};
use super::types::*;
use super::{BLOOM_MODULE, MODULE_ALPHABET, VALKEY_VERSION, fields, legacy, stream};
use crate::records::{Head, Kind, Recorder};

/// A quicklist's node that holds one long element, and one that holds a listpack.
const PLAIN_NODE: u64 = 1;
const PACKED_NODE: u64 = 2;

/// `head` has all but the kind and the count.
#[inline]
pub(super) fn read(
    input: &mut Input<'_>,
    (code, version): (u8, u16),
    head: Head<'_>,
    recorder: &mut Recorder<'_>,
) -> Result<(), Corrupt> {
    let mut value = Value { head, recorder };
    match code {
        STRING => match input.text()? {
            Text::Int(number) => value.begin(Kind::String, 0).row([Item::Int(number)]),
            Text::Bytes(bytes) => value.begin(Kind::String, bytes.len() as u64).text(&bytes),
        },
        LIST => value.rows(Kind::List, input, |input| Ok([input.text()?]))?,
        SET => value.rows(Kind::Set, input, |input| Ok([input.text()?]))?,
        HASH => value.rows(Kind::Hash, input, |input| Ok([input.text()?, input.text()?]))?,
        ZSET => value.rows(Kind::ZSet, input, |input| Ok([input.text()?, Text::Int(input.int(8)?)]))?,
        ZSET_TEXT => {
            value.rows(Kind::ZSet, input, |input| Ok([input.text()?, Text::Int(spelt_score(input)?)]))?
        }
        TIMED_HASH_EARLY if version == VALKEY_VERSION => value.rows(Kind::TimedHash, input, |input| {
            Ok([
                input.text()?,
                input.text()?,
                Text::Int(input.int(8).map(|time| if time == -1 { 0 } else { time.max(1) })?),
            ])
        })?,
        TIMED_HASH_EARLY | TIMED_HASH => {
            let earliest = if code == TIMED_HASH { input.int(8)? } else { 1 };
            value.rows(Kind::TimedHash, input, |input| {
                let deadline = match input.len()? {
                    0 => 0,
                    after => earliest.saturating_add_unsigned(after - 1).max(1),
                };
                Ok([input.text()?, input.text()?, Text::Int(deadline)])
            })?;
        }
        HASH_ZIPMAP => value.packed(Kind::Hash, legacy::zipmap(&input.bytes()?)?)?,
        HASH_ZIPLIST => value.packed(Kind::Hash, legacy::ziplist(&input.bytes()?)?)?,
        LIST_ZIPLIST => value.packed(Kind::List, legacy::ziplist(&input.bytes()?)?)?,
        ZSET_ZIPLIST => value.packed(Kind::ZSet, legacy::ziplist(&input.bytes()?)?)?,
        SET_INTSET => value.packed(Kind::Set, legacy::intset(&input.bytes()?)?)?,
        HASH_LISTPACK => value.packed(Kind::Hash, listpack(input)?.iter().collect())?,
        SET_LISTPACK => value.packed(Kind::Set, listpack(input)?.iter().collect())?,
        ZSET_LISTPACK => value.packed(Kind::ZSet, listpack(input)?.iter().collect())?,
        TIMED_LISTPACK_EARLY | TIMED_LISTPACK => {
            input.take(if code == TIMED_LISTPACK { 8 } else { 0 })?;
            value.packed(Kind::TimedHash, listpack(input)?.iter().collect())?;
        }
        LIST_ZIPLISTS | LIST_LISTPACKS => nodes(input, code, value.begin(Kind::List, 0))?,
        STREAM_1 | STREAM_2 | STREAM_3 | STREAM_4 | STREAM_5 => {
            stream::read(input, code, value.begin(Kind::Stream, 0))?
        }
        MODULE | OLD_MODULE => match module(input)? {
            (name, layout) if (&name, layout) == BLOOM_MODULE && code == MODULE => value.bloom(input)?,
            (name, _) if &name == b"vectorset" => return Err(lacking("a vector set")),
            (name, layout) => {
                return Err(lacking(&format!(
                    "a value of the module type {}, version {layout}",
                    name.escape_ascii()
                )));
            }
        },
        ARRAY => return Err(lacking("an array")),
        _ => return Err(Corrupt::new(format!("its type, {code}, is unknown"))),
    }
    recorder.end();
    Ok(())
}

pub(super) fn lacking(what: &str) -> Corrupt {
    Corrupt::new(format!("it holds {what}, which Mortise does not support"))
}

/// The name and the version of a module's type.
pub(super) fn module(input: &mut Input<'_>) -> Result<([u8; 9], u64), Corrupt> {
    let id = input.len()?;
    Ok((std::array::from_fn(|place| MODULE_ALPHABET[(id >> (58 - 6 * place)) as usize % 64]), id % 1024))
}

pub(super) fn listpack(input: &mut Input<'_>) -> Result<Listpack, Corrupt> {
    Listpack::from_bytes(&input.bytes()?)
}

fn score_bits(item: Item<'_>) -> Result<i64, Corrupt> {
    let score = match item {
        Item::Int(whole) => Some(whole as f64),
        Item::Bytes(text) => str::from_utf8(text).ok().and_then(|text| text.parse().ok()),
    };
    score.map(|score: f64| score.to_bits() as i64).ok_or(Corrupt::new("a score is no number"))
}

fn spelt_score(input: &mut Input<'_>) -> Result<i64, Corrupt> {
    score_bits(Item::Bytes(match input.byte()? {
        253 => b"nan",
        254 => b"inf",
        255 => b"-inf",
        len => input.take(len.into())?,
    }))
}

fn nodes(input: &mut Input<'_>, code: u8, recorder: &mut Recorder<'_>) -> Result<(), Corrupt> {
    for _ in 0..input.count()? {
        let push = |element: Item<'_>| recorder.row([element]);
        match (code == LIST_LISTPACKS).then(|| input.len()).transpose()? {
            None => legacy::ziplist(&input.bytes()?)?.into_iter().for_each(push),
            Some(PLAIN_NODE) => recorder.row([input.text()?.item()]),
            Some(PACKED_NODE) => listpack(input)?.iter().for_each(push),
            Some(_) => return Err(Corrupt::new("a list's node is of no known kind")),
        }
    }
    Ok(())
}

struct Value<'a, 'r> {
    head: Head<'a>,
    recorder: &'a mut Recorder<'r>,
}

impl<'r> Value<'_, 'r> {
    #[inline]
    fn begin(&mut self, kind: Kind, count: u64) -> &mut Recorder<'r> {
        self.recorder.begin(Head { kind, count, ..self.head });
        self.recorder
    }

    fn rows<'i, const N: usize>(
        &mut self,
        kind: Kind,
        input: &mut Input<'i>,
        read: impl Fn(&mut Input<'i>) -> Result<[Text<'i>; N], Corrupt>,
    ) -> Result<(), Corrupt> {
        let count = input.count()?;
        let recorder = self.begin(kind, count);
        (0..count).try_for_each(|_| read(input).map(|row| recorder.row(row.iter().map(Text::item))))
    }

    fn packed(&mut self, kind: Kind, items: Vec<Item<'_>>) -> Result<(), Corrupt> {
        let width = match kind {
            Kind::TimedHash => 3,
            Kind::Hash | Kind::ZSet => 2,
            _ => 1,
        };
        Corrupt::unless(items.len().is_multiple_of(width), "a packed value ends within a row")?;
        let recorder = self.begin(kind, (items.len() / width) as u64);
        for row in items.chunks(width) {
            match kind {
                Kind::ZSet => recorder.row([row[0], Item::Int(score_bits(row[1])?)]),
                _ => recorder.row(row.iter().copied()),
            }
        }
        Ok(())
    }

    fn bloom(&mut self, input: &mut Input<'_>) -> Result<(), Corrupt> {
        fn field<'a, 'i>(input: &'a mut Input<'i>, tag: u64) -> Result<&'a mut Input<'i>, Corrupt> {
            Corrupt::unless(input.len()? == tag, "a Bloom filter's fields are out of order").map(|()| input)
        }
        let unsigned =
            |input: &mut Input<'_>| field(input, fields::UNSIGNED)?.len().map(|number| number as i64);
        let double = |input: &mut Input<'_>| field(input, fields::DOUBLE)?.int(8);
        let (items, layers, options, expansion) =
            (unsigned(input)?, unsigned(input)?, unsigned(input)?, unsigned(input)?);
        let recorder = self.begin(Kind::Bloom, layers as u64);
        recorder.row([items, options, expansion].map(Item::Int));
        for _ in 0..layers {
            let plan = [unsigned(input)?, double(input)?, unsigned(input)?, double(input)?];
            let (bits, power_of_two) = (unsigned(input)?, unsigned(input)?);
            let (bitmap, items) = (field(input, fields::STRING)?.bytes()?, unsigned(input)?);
            if power_of_two != 0 || bits != bitmap.len() as i64 * 8 {
                return Err(lacking("a Bloom filter with rounded sizes"));
            }
            recorder.row(plan.into_iter().chain([items]).map(Item::Int).chain([Item::Bytes(&bitmap)]));
        }
        field(input, fields::END).map(drop)
    }
}
