//! `SORT`.

use mortise_encodings::list::{End, List};
use mortise_store::{Key, Keyspace, Object, Slot, Stored, hash_tag};

use super::partial_sort;
use super::prelude::*;
use crate::config::Config;
use crate::propagation::Effects;
use crate::protocol::number::{parse_double, parse_range_double};

pub(super) const HANDLERS: &[Binding] = handlers! {
    "sort" => |cx, args| sort(cx, args, true);
    "sort_ro" => |cx, args| sort(cx, args, false);
};

const RESULT_TOO_LARGE: Error = Error::of(
    ErrorKind::Limit,
    "ERR the result would be larger than max-reply-size",
);

/// An element's numeric weight, its weight under `ALPHA`, and the element.
type Row = (f64, Option<Vec<u8>>, Vec<u8>);

#[derive(Default)]
struct Query<'a> {
    by: Option<&'a [u8]>,
    /// Whether a `BY` pattern has no star.
    keeps_order: bool,
    gets: Vec<&'a [u8]>,
    offset: usize,
    count: Option<usize>,
    is_descending: bool,
    is_alphabetic: bool,
    destination: Option<&'a [u8]>,
    /// Whether it must store what Redis or Valkey has stored.
    is_from_peer: bool,
}

impl<'a> Query<'a> {
    fn parse(args: Args<'a>, may_store: bool) -> Result<Self, Error> {
        let (mut query, mut options) = (Self::default(), Options::new(args));
        while let Some(option) = options.keyword() {
            match &*option {
                b"asc" => query.is_descending = false,
                b"desc" => query.is_descending = true,
                b"alpha" => query.is_alphabetic = true,
                b"get" => query.gets.push(options.value()?),
                b"store" if may_store => query.destination = Some(options.value()?),
                b"by" => query.keeps_order |= !query.by.insert(options.value()?).contains(&b'*'),
                b"limit" => {
                    let words = options.values(2)?;
                    query.offset = parse::int(words[0])?.try_into().unwrap_or(0);
                    query.count = parse::int(words[1])?.try_into().ok();
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(query)
    }

    /// The first option with a pattern that names keys, and of which `is_suspect` holds.
    fn option_with_pattern(&self, is_suspect: impl Fn(&[u8]) -> bool) -> Option<&'static str> {
        match self.by {
            Some(pattern) if pattern.contains(&b'*') && is_suspect(pattern) => Some("BY"),
            _ => self
                .gets
                .iter()
                .any(|pattern| pattern != b"#" && is_suspect(pattern))
                .then_some("GET"),
        }
    }

    /// Whether a peer leaves elements of equal weight as its sorting algorithm does.
    fn has_open_ties(&self) -> bool {
        self.is_alphabetic && self.by.is_some() && !self.keeps_order
    }

    /// Elements of equal weight go by their own bytes.
    fn sort(&self, keys: &mut Keyspace, elements: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Error> {
        // Valkey and older releases of Redis also take an empty weight, and blanks before one.
        let parse_weight = if self.is_from_peer {
            parse_range_double
        } else {
            parse_double
        };
        let mut rows = Vec::with_capacity(elements.len());
        for element in elements {
            let weight = self.by.and_then(|pattern| look_up(keys, pattern, &element));
            let number = match self.by.map_or(Some(&element), |_| weight.as_ref()) {
                Some(text) if !self.is_alphabetic => parse_weight(text).ok_or(Error::new(
                    "ERR One or more scores can't be converted into double",
                ))?,
                _ => 0.0,
            };
            rows.push((number + 0.0, weight.filter(|_| self.is_alphabetic), element));
        }
        if self.is_from_peer && self.has_open_ties() {
            self.sort_as_peer(&mut rows);
        } else {
            rows.sort_unstable_by(|a, b| {
                a.0.total_cmp(&b.0)
                    .then_with(|| (&a.1, &a.2).cmp(&(&b.1, &b.2)))
            });
        }
        Ok(rows.into_iter().map(|(.., element)| element).collect())
    }

    /// Under `DESC`, the caller reverses the rows.
    fn sort_as_peer(&self, rows: &mut [Row]) {
        let compare = |a: &Row, b: &Row| {
            if self.is_descending {
                b.1.cmp(&a.1)
            } else {
                a.1.cmp(&b.1)
            }
        };
        let wanted = self.offset
            ..self
                .offset
                .saturating_add(self.count.unwrap_or(usize::MAX))
                .min(rows.len());
        if wanted.len() == rows.len() {
            rows.sort_by(compare);
        } else {
            partial_sort::sort_range(rows, wanted, compare);
        }
        if self.is_descending {
            rows.reverse();
        }
    }
}

/// The string, or with `->field` the field, that a pattern names once its star is replaced.
fn look_up(keys: &mut Keyspace, pattern: &[u8], element: &[u8]) -> Option<Vec<u8>> {
    if pattern == b"#" {
        return Some(element.into());
    }
    let star = memchr::memchr(b'*', pattern)?;
    let (before, after) = (&pattern[..star], &pattern[star + 1..]);
    match memchr::memmem::find(after, b"->").filter(|arrow| arrow + 2 < after.len()) {
        Some(arrow) => {
            let hash = keys
                .live_hash(&[before, element, &after[..arrow]].concat())
                .ok()??;
            hash.read(&after[arrow + 2..], |value| value.to_vec())
        }
        None => Some(
            keys.string(&[before, element, after].concat())
                .ok()??
                .to_bytes()
                .into(),
        ),
    }
}

/// In a cluster, a pattern needs the hash tag of the sorted key's slot before its star.
fn check_slots(key: &[u8], query: &Query<'_>) -> Outcome {
    let may_stray = |pattern: &[u8]| {
        let star = memchr::memchr(b'*', pattern).unwrap_or(pattern.len());
        hash_tag(&pattern[..star]).is_none() || Slot::of(pattern) != Slot::of(key)
    };
    let Some(option) = query.option_with_pattern(may_stray) else {
        return Ok(());
    };
    let case = "when keys formed by the pattern may be in different slots";
    Err(format!("ERR {option} option of SORT denied in Cluster mode {case}.").into())
}

/// A pattern may stand for any key.
fn check_patterns(cx: &Context<'_, '_>, query: &Query<'_>) -> Outcome {
    match query.option_with_pattern(|_| true) {
        Some(option) if !cx.may_read_any_key => Err(format!(
            "ERR {option} option of SORT denied due to insufficient ACL permissions."
        )
        .into()),
        _ => Ok(()),
    }
}

/// Gives the list that is about to replace `key` as the command's effect.
fn propagate_result(key: &Key<'_>, list: &List, config: &Config, effects: &mut Effects) {
    const ELEMENTS_PER_COMMAND: usize = 1024;
    if !effects.is_recording() {
        return;
    }
    if key.exists() {
        effects.replace(&[config.laziness.removal(), key.name()]);
    }
    for first in (0..list.len()).step_by(ELEMENTS_PER_COMMAND) {
        let mut elements = Vec::new();
        let _ = list.walk(first, Direction::Forward, &mut |element| {
            elements.push(element.to_vec());
            go_on(elements.len() < ELEMENTS_PER_COMMAND)
        });
        effects.replace_with_list(&[b"RPUSH", key.name()], &elements);
    }
}

fn sort(cx: &mut Context<'_, '_>, args: Args<'_>, may_store: bool) -> Outcome {
    let (mut query, mut elements) = (Query::parse(&args[1..], may_store)?, Vec::new());
    query.is_from_peer = cx.replays_peer();
    if cx.config.cluster.is_enabled && !cx.is_replayed() {
        check_slots(args[0], &query)?;
    }
    check_patterns(cx, &query)?;
    let mut keep = |element: Item<'_>| {
        elements.push(element.to_vec());
        Flow::Continue(())
    };
    let _ = match cx.keys.read(args[0]).map(|key| key.value) {
        Some(Stored::Other(Object::List(list))) => list.walk(0, Direction::Forward, &mut keep),
        Some(Stored::Other(Object::ZSet(zset))) => {
            zset.walk(0, Direction::Forward, &mut |member, _| keep(member))
        }
        Some(Stored::Other(Object::Set(set))) => {
            // A set has no order to keep, and what is stored must be the same on a replica.
            if query.keeps_order {
                query = Query {
                    by: None,
                    keeps_order: false,
                    is_alphabetic: true,
                    ..query
                };
            }
            set.for_each(&mut keep)
        }
        Some(_) => return Err(Error::WRONG_TYPE),
        None => Flow::Break(()),
    };
    if !query.keeps_order {
        elements = query.sort(cx.keys, elements)?;
    }
    if query.is_descending {
        elements.reverse();
    }
    let elements = &elements[query.offset.min(elements.len())..];
    let elements = &elements[..query.count.unwrap_or(usize::MAX).min(elements.len())];
    if query.gets.is_empty() {
        query.gets.push(b"#");
    }
    let (len, config) = (elements.len() * query.gets.len(), cx.config);
    let limits = cx.limits();
    let most = if query.destination.is_some() {
        limits.reply_len
    } else {
        cx.reply.room()
    };
    if len > most / b"$-1\r\n".len() {
        return Err(if query.destination.is_some() {
            RESULT_TOO_LARGE
        } else {
            Error::REPLY_TOO_LARGE
        });
    }
    let pairs = elements
        .iter()
        .flat_map(|element| query.gets.iter().map(move |pattern| (pattern, element)));
    let values = pairs.map(|(pattern, element)| look_up(cx.keys, pattern, element));
    let Some(destination) = query.destination else {
        cx.reply.array(len);
        for value in values {
            cx.reply.bulk_or_null(value);
            cx.reply.check_room()?;
        }
        return Ok(());
    };
    let mut list = List::new(&config.encodings);
    for value in values {
        list.push(End::Tail, &value.unwrap_or_default(), &config.encodings);
        if list.memory() > most {
            return Err(RESULT_TOO_LARGE);
        }
        limits.check_fits(list.memory())?;
    }
    let mut key = cx.keys.write(destination);
    if query.has_open_ties() || query.is_from_peer {
        propagate_result(&key, &list, cx.config, cx.effects);
    }
    key.count_elements(list.len())
        .set_result(list, Class::LIST.event("sortstore"));
    cx.reply.count(len);
    Ok(())
}
