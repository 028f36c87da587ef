//! What producers have sent lately, so that a message which is sent again is not added again.
//!
//! A record expires a window's duration after the time in its entry's id. It is then no longer found, and is removed
//! when the stream's timer fires, or as others are added.

use mortise_encodings::stream::StreamId;
use mortise_encodings::{Defrag, Flow, allocation_size};

use super::{Name, name_size};
use crate::base::clock::UnixMillis;
use crate::value::cow_map::CowMap;

/// How many expired records each new one removes, so that they cannot pile up between two ticks.
const EXPIRED_PER_RECORD: usize = 2;

/// How much is remembered of each producer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub seconds: i64,
    pub messages: usize,
}

impl Window {
    fn expiry_time(self, id: StreamId) -> UnixMillis {
        UnixMillis(
            i64::try_from(id.ms)
                .unwrap_or(i64::MAX)
                .saturating_add(self.seconds * 1000),
        )
    }
}

#[derive(Clone, Copy)]
struct Record {
    id: StreamId,
    /// Rises with each record of the stream.
    number: u64,
}

#[derive(Clone, Default)]
pub struct Producer {
    records: CowMap<Name, Record>,
    /// The names of its messages, by the numbers of their records.
    order: CowMap<u64, Name>,
}

impl Producer {
    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Whether [`len`](Self::len) is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its messages and the entries that they became, oldest first.
    pub fn messages(&self) -> impl Iterator<Item = (&[u8], StreamId)> {
        self.order
            .values()
            .filter_map(|message| Some((&**message, self.records.get(message)?.id)))
    }

    fn heap_bytes(&self) -> usize {
        self.records.heap_bytes() + self.order.heap_bytes()
    }
}

/// A stream has one once it has had an idempotent producer, or `XCFGSET`. It is cloned in constant time.
#[derive(Clone)]
pub struct Idempotence {
    /// What `XCFGSET` chose, or else the directives' values when it was first used.
    window: Window,
    producers: CowMap<Name, Producer>,
    /// The producer of each record, by the record's expiry time and number.
    by_expiry: CowMap<(UnixMillis, u64), Name>,
    pub added: u64,
    pub duplicates: u64,
    /// The memory that the names and the producers own.
    owned_bytes: usize,
    /// The time under which its database's timers list the stream.
    timer: Option<UnixMillis>,
}

impl Idempotence {
    pub fn new(window: Window) -> Self {
        let (producers, by_expiry) = Default::default();
        Self {
            window,
            producers,
            by_expiry,
            added: 0,
            duplicates: 0,
            owned_bytes: 0,
            timer: None,
        }
    }

    pub fn window(&self) -> Window {
        self.window
    }

    pub fn producers(&self) -> &CowMap<Name, Producer> {
        &self.producers
    }

    /// The number of records, those that have expired but are not yet removed included.
    pub fn len(&self) -> usize {
        self.by_expiry.len()
    }

    /// Whether [`len`](Self::len) is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Another window starts afresh.
    pub fn set_window(&mut self, window: Window) {
        if self.window != window {
            *self = Self {
                added: self.added,
                duplicates: self.duplicates,
                timer: self.timer,
                ..Self::new(window)
            };
        }
    }

    /// The entry that a message became, if that is still remembered.
    pub fn find(&self, producer: &[u8], message: &[u8], now: UnixMillis) -> Option<StreamId> {
        let id = self.producers.get(producer)?.records.get(message)?.id;
        (self.window.expiry_time(id) > now).then_some(id)
    }

    /// Remembers a message, in place of any record of it.
    pub fn record(&mut self, producer: &[u8], message: &[u8], id: StreamId, now: UnixMillis) {
        self.remove_expired(now, EXPIRED_PER_RECORD);
        match self.producers.get(producer) {
            Some(known) if let Some(old) = known.records.get(message) => {
                self.remove(producer, old.number)
            }
            Some(known)
                if known.len() >= self.window.messages
                    && let Some(&oldest) = known.order.first_key() =>
            {
                self.remove(producer, oldest);
            }
            _ => {}
        }
        if !self.producers.contains_key(producer) {
            self.owned_bytes += name_size(producer);
            self.producers.insert(producer.into(), Producer::default());
        }
        let (name, known) = self
            .producers
            .get_mut(producer)
            .expect("the producer has just been added");
        let message = Name::from(message);
        self.added += 1;
        self.by_expiry
            .insert((self.window.expiry_time(id), self.added), name.clone());
        self.owned_bytes -= known.heap_bytes();
        known.order.insert(self.added, message.clone());
        self.owned_bytes += name_size(&message);
        known.records.insert(
            message,
            Record {
                id,
                number: self.added,
            },
        );
        self.owned_bytes += known.heap_bytes();
    }

    /// Removes up to `most` records that have expired.
    pub(crate) fn remove_expired(&mut self, now: UnixMillis, most: usize) {
        for _ in 0..most {
            let Some((&(expiry_time, number), producer)) = self.by_expiry.iter().next() else {
                return;
            };
            if expiry_time > now {
                return;
            }
            self.remove(&producer.clone(), number);
        }
    }

    pub(crate) fn timer(&self) -> Option<UnixMillis> {
        self.timer
    }

    /// Whether a record expires before the timer fires. A timer that is early does no harm.
    pub(crate) fn needs_earlier_timer(&self) -> bool {
        self.next_expiry()
            .is_some_and(|next| self.timer.is_none_or(|timer| next < timer))
    }

    /// Sets the timer to when the next record expires. If the stream is in a database, only that may call this.
    pub(crate) fn reset_timer(&mut self) {
        self.timer = self.next_expiry();
    }

    /// All its memory, with the box that it is in.
    pub(super) fn memory(&self) -> usize {
        allocation_size(size_of::<Self>())
            + self.producers.heap_bytes()
            + self.by_expiry.heap_bytes()
            + self.owned_bytes
    }

    pub(super) fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        defrag.each(2, |defrag, part| match part {
            0 => self.by_expiry.defragment_nodes(defrag),
            _ => self
                .producers
                .defragment(defrag, &mut |defrag, _, producer| {
                    defrag.each(2, |defrag, part| match part {
                        0 => producer.records.defragment_nodes(defrag),
                        _ => producer.order.defragment_nodes(defrag),
                    })
                }),
        })
    }

    fn next_expiry(&self) -> Option<UnixMillis> {
        self.by_expiry.first_key().map(|&(time, _)| time)
    }

    /// Removes a record that exists, and with its last one the producer.
    fn remove(&mut self, producer: &[u8], number: u64) {
        const LISTED: &str = "a record is in all three maps";
        let (_, known) = self.producers.get_mut(producer).expect(LISTED);
        self.owned_bytes -= known.heap_bytes();
        let message = known.order.remove(&number).expect(LISTED);
        let record = known.records.remove(&message).expect(LISTED);
        self.owned_bytes += known.heap_bytes();
        self.owned_bytes -= name_size(&message);
        self.by_expiry
            .remove(&(self.window.expiry_time(record.id), number));
        if known.records.is_empty() {
            self.owned_bytes -= name_size(producer);
            self.producers.remove(producer);
        }
    }
}
