//! Streams and their consumer groups.

use std::ops::{Bound, RangeBounds};

use mortise_encodings::stream::StreamId;
use mortise_encodings::{Direction, Item};
use mortise_store::value::stream::Stream;

use super::pair_words;
use super::prelude::*;
use crate::commands::Context;
use crate::commands::stream::groups::{self, Member};
use crate::commands::stream::{Entries, add, delete, pending, read};
use crate::protocol;

/// An entry of a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamEntry {
    /// Its id.
    pub id: StreamId,
    /// Its fields and their values. A pending entry that has been deleted has none.
    pub fields: Vec<(Vec<u8>, Vec<u8>)>,
}

impl StreamEntry {
    /// The value of a field.
    pub fn get(&self, field: impl AsRef<[u8]>) -> Option<&[u8]> {
        let (_, value) = self
            .fields
            .iter()
            .find(|(name, _)| name == field.as_ref())?;
        Some(value)
    }
}

/// Where reading a stream starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// At its first entry.
    Beginning,
    /// After this id.
    After(StreamId),
    /// After the entries that it has now: `$`.
    End,
}

impl Start {
    fn after(self) -> Option<StreamId> {
        match self {
            Self::Beginning => Some(StreamId::MIN),
            Self::After(id) => Some(id),
            Self::End => None,
        }
    }

    fn word(self) -> String {
        self.after().map_or("$".into(), |id| id.to_string())
    }
}

impl Entries for Vec<StreamEntry> {
    fn add(&mut self, id: StreamId, words: &[Item<'_>], _: usize) {
        let (pairs, _) = words.as_chunks();
        let fields = pairs
            .iter()
            .map(|[field, value]| (field.to_vec(), value.to_vec()))
            .collect();
        self.push(StreamEntry { id, fields });
    }

    fn add_deleted(&mut self, id: StreamId) {
        self.add(id, &[], 0);
    }

    fn is_full(&self) -> bool {
        false
    }
}

/// A limit on entries as commands take it.
fn most(limit: Option<usize>) -> usize {
    limit.unwrap_or(usize::MAX).min(i64::MAX as usize)
}

/// The first and the last id of a range, unless it is empty at either extreme.
fn bounds(ids: impl RangeBounds<StreamId>) -> Option<[StreamId; 2]> {
    let low = match ids.start_bound() {
        Bound::Unbounded => StreamId::MIN,
        Bound::Included(&id) => id,
        Bound::Excluded(id) => id.next()?,
    };
    let high = match ids.end_bound() {
        Bound::Unbounded => StreamId::MAX,
        Bound::Included(&id) => id,
        Bound::Excluded(id) => id.previous()?,
    };
    Some([low, high])
}

fn read_range(
    cx: &mut Context<'_, '_>,
    key: &[u8],
    bounds: Option<[StreamId; 2]>,
    direction: Direction,
    most: usize,
) -> Result<Vec<StreamEntry>, protocol::Error> {
    let mut entries = Vec::new();
    if let Some(stream) = cx.keys.get::<Stream>(key)?
        && let Some(bounds) = bounds
        && most > 0
    {
        entries.add_range(&stream.log, bounds, direction, most);
    }
    Ok(entries)
}

fn read_group(
    cx: &mut Context<'_, '_>,
    member: Member<'_>,
    after: Option<StreamId>,
    most: usize,
) -> Result<Vec<StreamEntry>, protocol::Error> {
    let mut entries = Vec::new();
    read::read_group(cx, member, after, most, &mut entries)?;
    Ok(entries)
}

/// The result of a read that waits for up to `most` entries, unless it must go on waiting.
fn unless_waiting(entries: Vec<StreamEntry>, most: usize) -> Option<Vec<StreamEntry>> {
    Some(entries).filter(|entries| !entries.is_empty() || most == 0)
}

/// # Streams
///
/// A `limit` is a count of entries, or `None` for all.
impl<A: Access> Db<A> {
    /// Adds an entry, which needs at least one field, and returns its id.
    pub fn xadd(
        &self,
        key: impl AsRef<[u8]>,
        fields: &[(impl AsRef<[u8]>, impl AsRef<[u8]>)],
    ) -> Result<StreamId> {
        let words = pair_words(&[b"XADD", key.as_ref(), b"*"], fields);
        self.run(command!("xadd"), &words, |cx| {
            add::append(cx, words[1], &words[3..], None)
        })
    }

    /// Adds an entry, and then removes the oldest ones beyond `max_len`.
    pub fn xadd_capped(
        &self,
        key: impl AsRef<[u8]>,
        fields: &[(impl AsRef<[u8]>, impl AsRef<[u8]>)],
        max_len: usize,
    ) -> Result<StreamId> {
        let mut digits = itoa::Buffer::new();
        let head = [
            b"XADD",
            key.as_ref(),
            b"MAXLEN",
            digits.format(max_len).as_bytes(),
            b"*",
        ];
        let words = pair_words(&head, fields);
        self.run(command!("xadd"), &words, |cx| {
            add::append(cx, words[1], &words[5..], Some(max_len))
        })
    }

    /// Removes the oldest entries beyond `max_len`, and returns how many.
    pub fn xtrim(&self, key: impl AsRef<[u8]>, max_len: usize) -> Result<usize> {
        let key = key.as_ref();
        let mut digits = itoa::Buffer::new();
        let words = [b"XTRIM", key, b"MAXLEN", digits.format(max_len).as_bytes()];
        self.run(command!("xtrim"), &words, |cx| {
            add::trim_to(cx, key, max_len)
        })
    }

    /// Deletes an entry, and says whether it existed.
    pub fn xdel(&self, key: impl AsRef<[u8]>, id: StreamId) -> Result<bool> {
        let key = key.as_ref();
        self.run(
            command!("xdel"),
            &[b"XDEL", key, id.to_string().as_bytes()],
            |cx| Ok(delete::delete(cx, key, || Ok(vec![id]))? == 1),
        )
    }

    /// The number of entries, or 0.
    pub fn xlen(&self, key: impl AsRef<[u8]>) -> Result<usize> {
        let key = key.as_ref();
        self.run(command!("xlen"), &[b"XLEN", key], |cx| {
            Ok(cx
                .keys
                .get::<Stream>(key)?
                .map_or(0, |stream| stream.log.len()))
        })
    }

    /// The entries in a range of ids, oldest first.
    pub fn xrange(
        &self,
        key: impl AsRef<[u8]>,
        ids: impl RangeBounds<StreamId>,
        limit: impl Into<Option<usize>>,
    ) -> Result<Vec<StreamEntry>> {
        self.range(
            command!("xrange"),
            key.as_ref(),
            bounds(ids),
            Direction::Forward,
            limit.into(),
        )
    }

    /// The entries in a range of ids, newest first.
    pub fn xrevrange(
        &self,
        key: impl AsRef<[u8]>,
        ids: impl RangeBounds<StreamId>,
        limit: impl Into<Option<usize>>,
    ) -> Result<Vec<StreamEntry>> {
        self.range(
            command!("xrevrange"),
            key.as_ref(),
            bounds(ids),
            Direction::Backward,
            limit.into(),
        )
    }

    fn range(
        &self,
        command: &'static Command,
        key: &[u8],
        bounds: Option<[StreamId; 2]>,
        direction: Direction,
        limit: Option<usize>,
    ) -> Result<Vec<StreamEntry>> {
        let mut ids = bounds.unwrap_or([StreamId::MAX, StreamId::MIN]);
        if direction == Direction::Backward {
            ids.reverse();
        }
        let args = [
            ids[0].to_string(),
            ids[1].to_string(),
            "COUNT".into(),
            most(limit).to_string(),
        ];
        self.run(
            command,
            &words(&[command.name.as_bytes(), key], &args),
            |cx| read_range(cx, key, bounds, direction, most(limit)),
        )
    }

    /// Makes a consumer group, and the stream if that is missing. Says whether the group is new: one that exists stays as it is.
    pub fn xgroup_create(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        start: Start,
    ) -> Result<bool> {
        let (key, group) = (key.as_ref(), group.as_ref());
        let start_word = start.word();
        let words = [
            b"XGROUP",
            &b"CREATE"[..],
            key,
            group,
            start_word.as_bytes(),
            b"MKSTREAM",
        ];
        self.run(command!("xgroup|create"), &words, |cx| {
            groups::create(cx, key, group, start.after())
        })
    }

    /// Delivers again the entries that a consumer has been given and has not acknowledged, as it needs after a restart.
    pub fn xreadgroup_pending(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        limit: impl Into<Option<usize>>,
    ) -> Result<Vec<StreamEntry>> {
        let member = Member {
            key: key.as_ref(),
            group: group.as_ref(),
            name: consumer.as_ref(),
        };
        let most = most(limit.into());
        let count = most.to_string();
        let words = [
            b"XREADGROUP",
            &b"GROUP"[..],
            member.group,
            member.name,
            b"COUNT",
            count.as_bytes(),
            b"STREAMS",
            member.key,
            b"0",
        ];
        self.run(command!("xreadgroup"), &words, |cx| {
            read_group(cx, member, Some(StreamId::MIN), most)
        })
    }

    /// Acknowledges an entry, and says whether it was pending.
    pub fn xack(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        id: StreamId,
    ) -> Result<bool> {
        let (key, group) = (key.as_ref(), group.as_ref());
        self.run(
            command!("xack"),
            &[b"XACK", key, group, id.to_string().as_bytes()],
            |cx| Ok(pending::acknowledge(cx, key, group, || Ok(vec![id]))? == 1),
        )
    }
}

/// # Waiting for streams
///
/// A `limit` is a count of entries, or `None` for all. A `timeout` is a `Duration`, or `None` for no limit.
impl Db {
    /// The entries from `start` on, once there are any. [`Start::End`] is the end when the wait begins.
    pub fn xread(
        &self,
        key: impl AsRef<[u8]>,
        start: Start,
        limit: impl Into<Option<usize>>,
        timeout: impl Into<Option<Duration>>,
    ) -> Waiting<Vec<StreamEntry>> {
        let most = most(limit.into());
        let (count, start_word) = (most.to_string(), start.word());
        let words = [
            b"XREAD",
            &b"COUNT"[..],
            count.as_bytes(),
            b"STREAMS",
            key.as_ref(),
            start_word.as_bytes(),
        ];
        let request = Request {
            command: command!("xread"),
            words: words.map(Vec::from).into(),
            keys: 4..5,
            type_name: Some("stream"),
            timeout: timeout.into(),
        };
        let mut after = start.after();
        Waiting::new(&self.access, request, move |cx, words| {
            let key = words[4];
            let Some(id) = after else {
                let last_id = cx
                    .keys
                    .get::<Stream>(key)?
                    .map(|stream| stream.history.last_id);
                after = Some(last_id.unwrap_or_default());
                return Ok(unless_waiting(Vec::new(), most));
            };
            let later = bounds((Bound::Excluded(id), Bound::Unbounded));
            read_range(cx, key, later, Direction::Forward, most)
                .map(|entries| unless_waiting(entries, most))
        })
    }

    /// Gives a consumer the entries that its group has not had, once there are any. They are pending until [`xack`](Self::xack).
    pub fn xreadgroup(
        &self,
        key: impl AsRef<[u8]>,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        limit: impl Into<Option<usize>>,
        timeout: impl Into<Option<Duration>>,
    ) -> Waiting<Vec<StreamEntry>> {
        let most = most(limit.into());
        let count = most.to_string();
        let words = [
            b"XREADGROUP",
            &b"GROUP"[..],
            group.as_ref(),
            consumer.as_ref(),
            b"COUNT",
            count.as_bytes(),
            b"STREAMS",
            key.as_ref(),
            b">",
        ];
        let request = Request {
            command: command!("xreadgroup"),
            words: words.map(Vec::from).into(),
            keys: 7..8,
            type_name: None,
            timeout: timeout.into(),
        };
        Waiting::new(&self.access, request, move |cx, words| {
            let member = Member {
                key: words[7],
                group: words[2],
                name: words[3],
            };
            read_group(cx, member, None, most).map(|entries| unless_waiting(entries, most))
        })
    }
}
