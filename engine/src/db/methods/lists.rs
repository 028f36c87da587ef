//! Lists.

use std::ops::RangeBounds;

use mortise_encodings::list::{End, List};

use super::blocking_words;
use super::prelude::*;
use crate::commands::list::{self, Run};
use crate::commands::{Context, collection};
use crate::protocol;

fn word_for(end: End) -> &'static [u8] {
    match end {
        End::Head => b"LEFT",
        End::Tail => b"RIGHT",
    }
}

fn pop_one(
    cx: &mut Context<'_, '_>,
    key: &[u8],
    end: End,
) -> Result<Option<Vec<u8>>, protocol::Error> {
    let mut popped = None;
    list::pop(cx, key, end, 1, |_, run| {
        run.for_each(|element| popped = Some(element.to_vec()))
    })?;
    Ok(popped)
}

fn move_one(
    cx: &mut Context<'_, '_>,
    keys: [&[u8]; 2],
    ends: [End; 2],
) -> Result<Option<Vec<u8>>, protocol::Error> {
    let mut moved = None;
    list::move_element(cx, keys, ends, |_, element| moved = Some(element.to_vec()))?;
    Ok(moved)
}

/// # Lists
impl<A: Access> Db<A> {
    /// Adds an element at the head, and returns the new length.
    pub fn lpush(&self, key: impl AsRef<[u8]>, element: impl AsRef<[u8]>) -> Result<usize> {
        self.lpush_many(key, &[element])
    }

    /// Adds an element at the tail, and returns the new length.
    pub fn rpush(&self, key: impl AsRef<[u8]>, element: impl AsRef<[u8]>) -> Result<usize> {
        self.rpush_many(key, &[element])
    }

    /// Adds elements at the head, one after the other, and returns the new length.
    pub fn lpush_many(
        &self,
        key: impl AsRef<[u8]>,
        elements: &[impl AsRef<[u8]>],
    ) -> Result<usize> {
        self.push(
            command!("lpush"),
            &words(&[b"LPUSH", key.as_ref()], elements),
            End::Head,
        )
    }

    /// Adds elements at the tail, and returns the new length.
    pub fn rpush_many(
        &self,
        key: impl AsRef<[u8]>,
        elements: &[impl AsRef<[u8]>],
    ) -> Result<usize> {
        self.push(
            command!("rpush"),
            &words(&[b"RPUSH", key.as_ref()], elements),
            End::Tail,
        )
    }

    fn push(&self, command: &'static Command, words: &[&[u8]], end: End) -> Result<usize> {
        match words[2..] {
            [] => self.llen(words[1]),
            _ => self.run(command, words, |cx| {
                list::push(cx, words[1], &words[2..], end, true)
            }),
        }
    }

    /// Takes the first element.
    pub fn lpop(&self, key: impl AsRef<[u8]>) -> Result<Option<Vec<u8>>> {
        let key = key.as_ref();
        self.run(command!("lpop"), &[b"LPOP", key], |cx| {
            pop_one(cx, key, End::Head)
        })
    }

    /// Takes the last element.
    pub fn rpop(&self, key: impl AsRef<[u8]>) -> Result<Option<Vec<u8>>> {
        let key = key.as_ref();
        self.run(command!("rpop"), &[b"RPOP", key], |cx| {
            pop_one(cx, key, End::Tail)
        })
    }

    /// Moves an element from an end of one list to an end of another, and returns it.
    pub fn lmove(
        &self,
        source: impl AsRef<[u8]>,
        destination: impl AsRef<[u8]>,
        from: End,
        to: End,
    ) -> Result<Option<Vec<u8>>> {
        let keys = [source.as_ref(), destination.as_ref()];
        let words = [b"LMOVE", keys[0], keys[1], word_for(from), word_for(to)];
        self.run(command!("lmove"), &words, |cx| {
            move_one(cx, keys, [from, to])
        })
    }

    /// The length of a list, or 0.
    pub fn llen(&self, key: impl AsRef<[u8]>) -> Result<usize> {
        let key = key.as_ref();
        self.run(command!("llen"), &[b"LLEN", key], |cx| {
            collection::len::<List>(cx, key)
        })
    }

    /// The element at an index.
    pub fn lindex(&self, key: impl AsRef<[u8]>, index: isize) -> Result<Option<Vec<u8>>> {
        let (key, index) = (key.as_ref(), index as i64);
        self.run(
            command!("lindex"),
            &[b"LINDEX", key, IntBuffer::default().format(index)],
            |cx| {
                let mut found = None;
                if let Some(run) = cx
                    .keys
                    .get::<List>(key)?
                    .and_then(|list| Run::at(list, index))
                {
                    run.for_each(|element| found = Some(element.to_vec()));
                }
                Ok(found)
            },
        )
    }

    /// The elements in a range of indexes.
    pub fn lrange(
        &self,
        key: impl AsRef<[u8]>,
        range: impl RangeBounds<isize>,
    ) -> Result<Vec<Vec<u8>>> {
        let key = key.as_ref();
        let (start, stop) = indexes(range);
        let [mut first, mut last] = <[IntBuffer; 2]>::default();
        let words = [b"LRANGE", key, first.format(start), last.format(stop)];
        self.run(command!("lrange"), &words, |cx| {
            let mut elements = Vec::new();
            if let Some(list) = cx.keys.get::<List>(key)? {
                Run::between(list, start, stop).for_each(|element| elements.push(element.to_vec()));
            }
            Ok(elements)
        })
    }

    /// Keeps only the elements in a range of indexes.
    pub fn ltrim(&self, key: impl AsRef<[u8]>, range: impl RangeBounds<isize>) -> Result<()> {
        let key = key.as_ref();
        let (start, stop) = indexes(range);
        let [mut first, mut last] = <[IntBuffer; 2]>::default();
        let words = [b"LTRIM", key, first.format(start), last.format(stop)];
        self.run(command!("ltrim"), &words, |cx| {
            list::trim(cx, key, start, stop)
        })
    }

    /// Removes up to `count` copies of an element: from the head, from the tail if it is negative, and all if it is 0.
    /// Returns how many it has removed.
    pub fn lrem(
        &self,
        key: impl AsRef<[u8]>,
        count: isize,
        element: impl AsRef<[u8]>,
    ) -> Result<usize> {
        let (key, element) = (key.as_ref(), element.as_ref());
        // The command takes only a count that can be negated.
        let count = (count as i64).max(-i64::MAX);
        self.run(
            command!("lrem"),
            &[b"LREM", key, IntBuffer::default().format(count), element],
            |cx| list::remove(cx, key, count, element),
        )
    }
}

/// # Waiting for lists
///
/// A `timeout` is a `Duration`, or `None` for no limit.
impl Db {
    /// Takes the first element of the first list that has any. Gives that list's key too.
    pub fn blpop(
        &self,
        keys: &[impl AsRef<[u8]>],
        timeout: impl Into<Option<Duration>>,
    ) -> Waiting<(Vec<u8>, Vec<u8>)> {
        self.blocking_pop(command!("blpop"), keys, timeout.into(), End::Head)
    }

    /// Takes the last element of the first list that has any. Gives that list's key too.
    pub fn brpop(
        &self,
        keys: &[impl AsRef<[u8]>],
        timeout: impl Into<Option<Duration>>,
    ) -> Waiting<(Vec<u8>, Vec<u8>)> {
        self.blocking_pop(command!("brpop"), keys, timeout.into(), End::Tail)
    }

    fn blocking_pop(
        &self,
        command: &'static Command,
        keys: &[impl AsRef<[u8]>],
        timeout: Option<Duration>,
        end: End,
    ) -> Waiting<(Vec<u8>, Vec<u8>)> {
        let request = Request {
            command,
            words: blocking_words(command.name, keys, timeout),
            keys: 1..1 + keys.len(),
            type_name: Some("list"),
            timeout,
        };
        Waiting::new(&self.access, request, move |cx, words| {
            let Some(key) = collection::first_existing(cx, &words[1..words.len() - 1]) else {
                return Ok(None);
            };
            let popped = pop_one(cx, key, end)?;
            list::propagate_pop(cx, key, end, None);
            Ok(popped.map(|element| (key.to_vec(), element)))
        })
    }

    /// As [`lmove`](Self::lmove), once the source has an element.
    pub fn blmove(
        &self,
        source: impl AsRef<[u8]>,
        destination: impl AsRef<[u8]>,
        from: End,
        to: End,
        timeout: impl Into<Option<Duration>>,
    ) -> Waiting<Vec<u8>> {
        let timeout = timeout.into();
        let args = [
            source.as_ref(),
            destination.as_ref(),
            word_for(from),
            word_for(to),
        ];
        let request = Request {
            command: command!("blmove"),
            words: blocking_words("blmove", &args, timeout),
            keys: 1..2,
            type_name: Some("list"),
            timeout,
        };
        Waiting::new(&self.access, request, move |cx, words| {
            let moved = move_one(cx, [words[1], words[2]], [from, to])?;
            if moved.is_some() {
                list::propagate_move(cx, &words[1..]);
            }
            Ok(moved)
        })
    }
}
