//! A trace's requests, whatever they came from. They are kept in a temporary file, so memory grows only with the keys.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::num::NonZeroU32;

use super::error::Error;
use super::spool::{BLOCK_LEN, Record, Spool};

/// The width of every key's name in the engine.
pub(super) const NAME_LEN: u32 = 8;

/// The longest string that the engine takes by default.
pub(super) const MAX_SIZE: u32 = 512 << 20;

/// The length of a value whose size is not known.
const DEFAULT_VALUE_LEN: u32 = 100;

/// Requests a second, in a trace without timestamps.
const DEFAULT_RATE: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    /// Hits, or misses and stores the key.
    Read,
    Write,
    /// A write that keeps the size of a key that is there, and its expiry time unless it has a new one.
    Update,
    /// A write that is no use of its own, because it belongs to the read before it.
    Refill,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Event {
    /// Since the first event. It never decreases.
    pub(super) millis: u64,
    /// Keys are numbered from 0, as they first appear.
    pub(super) key: u32,
    pub(super) value_len: u32,
    pub(super) ttl_seconds: Option<NonZeroU32>,
    pub(super) operation: Operation,
}

impl Event {
    /// The last millisecond in which the key lives, if this event stores it.
    pub(super) fn expires_at(&self) -> Option<u64> {
        self.ttl_seconds
            .map(|ttl| self.millis + 1000 * u64::from(ttl.get()))
    }
}

impl Record<6> for Event {
    fn to_numbers(&self) -> [u32; 6] {
        [
            (self.millis >> 32) as u32,
            self.millis as u32,
            self.key,
            self.value_len,
            self.ttl_seconds.map_or(0, NonZeroU32::get),
            self.operation as u32,
        ]
    }

    fn from_numbers([high, low, key, value_len, ttl, operation]: [u32; 6]) -> Self {
        use Operation::{Delete, Read, Refill, Update, Write};
        Self {
            millis: u64::from(high) << 32 | u64::from(low),
            key,
            value_len,
            ttl_seconds: NonZeroU32::new(ttl),
            operation: [Read, Write, Update, Refill, Delete][operation as usize],
        }
    }
}

pub(super) struct Trace {
    pub(super) events: Spool<Event, 6>,
    /// Less than `u32::MAX`.
    pub(super) len: u32,
    pub(super) keys: u32,
    pub(super) reads: u64,
    pub(super) is_sized: bool,
    pub(super) has_ttls: bool,
}

impl Trace {
    pub(super) fn blocks(&self) -> impl DoubleEndedIterator<Item = Result<Vec<Event>, Error>> {
        (0..self.events.block_count()).map(|index| self.events.block(index))
    }
}

/// A request as its source has it.
pub(super) struct Request {
    pub(super) key: u32,
    pub(super) operation: Operation,
    /// From any origin. Without it, requests come at a steady rate.
    pub(super) millis: Option<u64>,
    pub(super) size: Option<u32>,
    pub(super) ttl_seconds: Option<NonZeroU32>,
}

impl Request {
    pub(super) fn read(key: u32) -> Self {
        Self {
            key,
            operation: Operation::Read,
            millis: None,
            size: None,
            ttl_seconds: None,
        }
    }
}

/// Makes a trace of requests.
pub(super) struct Builder {
    trace: Trace,
    block: Vec<Event>,
    /// By a hash of the name, since names may be long. Among 100 million keys, two share one in 1 trace of 3,000.
    numbers: HashMap<u64, u32>,
    /// The first timestamp and the latest.
    span: Option<(u64, u64)>,
    most: Option<u32>,
    rate: Option<u32>,
    value_len: Option<u32>,
}

impl Builder {
    /// It is full after `most` requests. A `rate` replaces their times, and a `value_len` their sizes.
    pub(super) fn new(
        most: Option<u32>,
        rate: Option<u32>,
        value_len: Option<u32>,
    ) -> Result<Self, Error> {
        let trace = Trace {
            events: Spool::new()?,
            len: 0,
            keys: 0,
            reads: 0,
            is_sized: false,
            has_ttls: false,
        };
        Ok(Self {
            trace,
            block: Vec::new(),
            numbers: HashMap::new(),
            span: None,
            most,
            rate,
            value_len,
        })
    }

    pub(super) fn is_full(&self) -> bool {
        self.most.is_some_and(|most| self.trace.len >= most)
    }

    pub(super) fn latest_millis(&self) -> Option<u64> {
        self.span.map(|(_, latest)| latest)
    }

    /// A new key must be in a request before the next is numbered.
    pub(super) fn number(&mut self, name: impl Hash) -> u32 {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
        let next = self.numbers.len() as u32;
        *self.numbers.entry(hash).or_insert(next)
    }

    /// The clock waits for a request whose time is before an earlier one's.
    pub(super) fn push(&mut self, request: Request) -> Result<(), Error> {
        if self.is_full() {
            return Ok(());
        }
        let trace = &mut self.trace;
        if trace.len == u32::MAX - 1 {
            return Err(Error::Refused(
                "the trace has over 4 billion requests: shorten it with --requests".into(),
            ));
        }
        let millis = match (request.millis, self.rate) {
            (Some(millis), None) => {
                let (first, latest) = self.span.get_or_insert((millis, millis));
                *latest = millis.max(*latest);
                *latest - *first
            }
            (_, rate) => u64::from(trace.len) * 1000 / u64::from(rate.unwrap_or(DEFAULT_RATE)),
        };
        let value_len = self.value_len.or(request.size);
        self.block.push(Event {
            millis,
            key: request.key,
            value_len: value_len.unwrap_or(DEFAULT_VALUE_LEN).min(MAX_SIZE),
            ttl_seconds: request.ttl_seconds,
            operation: request.operation,
        });
        trace.len += 1;
        trace.keys = trace.keys.max(request.key + 1);
        trace.reads += u64::from(request.operation == Operation::Read);
        trace.is_sized |= request.size.is_some() && self.value_len.is_none();
        trace.has_ttls |= request.ttl_seconds.is_some();
        if self.block.len() == BLOCK_LEN {
            trace.events.push(&std::mem::take(&mut self.block))?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Trace, Error> {
        if !self.block.is_empty() {
            self.trace.events.push(&self.block)?;
        }
        Ok(self.trace)
    }
}

/// The size and the TTL that a trace last gave each key.
#[derive(Default)]
pub(super) struct LastSeen(Vec<(Option<u32>, Option<NonZeroU32>)>);

impl LastSeen {
    pub(super) fn of(&mut self, key: u32) -> &mut (Option<u32>, Option<NonZeroU32>) {
        let index = key as usize;
        if index >= self.0.len() {
            self.0.resize(index + 1, (None, None));
        }
        &mut self.0[index]
    }
}
