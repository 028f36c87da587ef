//! What producers have sent lately, so that a message which is sent again is not added again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use mortise_encodings::stream::StreamId;

use crate::clock::UnixMillis;

/// About what a record takes in the trees that hold it, besides its names.
const RECORD_BYTES: usize = 200;

type Name = Arc<[u8]>;

/// How much is remembered of each producer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Window {
    pub(crate) seconds: i64,
    pub(crate) messages: usize,
}

#[derive(Clone, Default)]
struct Producer {
    ids: BTreeMap<Name, StreamId>,
    /// The numbers of its records, oldest first.
    order: VecDeque<u64>,
}

#[derive(Clone, Default)]
pub(crate) struct Idempotence {
    /// What `XCFGSET` chose, or else the directives' values when it was first used.
    pub(crate) window: Option<Window>,
    producers: BTreeMap<Name, Producer>,
    /// The time in each message's id, with its producer and its name, oldest first.
    records: BTreeMap<u64, (UnixMillis, Name, Name)>,
    pub(crate) added: u64,
    pub(crate) duplicates: u64,
    bytes: usize,
}

impl Idempotence {
    /// The numbers of producers and of messages.
    pub(crate) fn counts(&self) -> (usize, usize) {
        (self.producers.len(), self.records.len())
    }

    /// Each producer with its messages, oldest first.
    pub(crate) fn producers(&self) -> impl Iterator<Item = (&[u8], impl Iterator<Item = (&[u8], StreamId)>)> {
        self.producers.iter().map(|(name, producer)| {
            let messages = producer.order.iter().map(|number| &self.records[number].2);
            (&**name, messages.map(|message| (&**message, producer.ids[message])))
        })
    }

    /// Another window starts afresh.
    pub(crate) fn set_window(&mut self, window: Window) {
        if self.window != Some(window) {
            *self = Self {
                window: Some(window),
                added: self.added,
                duplicates: self.duplicates,
                ..Self::default()
            };
        }
    }

    /// The entry that a message became, if that is still remembered.
    pub(crate) fn find(&mut self, producer: &[u8], message: &[u8], now: UnixMillis) -> Option<StreamId> {
        let oldest = UnixMillis(now.0 - self.window?.seconds * 1000);
        while let Some((_, (time, name, _))) = self.records.first_key_value()
            && *time <= oldest
        {
            self.forget_oldest(&Arc::clone(name));
        }
        self.producers.get(producer)?.ids.get(message).copied()
    }

    /// Remembers a message that is not remembered.
    pub(crate) fn record(&mut self, producer: &[u8], message: &[u8], id: StreamId, default: Window) {
        let (name, message) = (Name::from(producer), Name::from(message));
        self.added += 1;
        self.bytes += RECORD_BYTES + name.len() + message.len();
        self.records.insert(self.added, (UnixMillis(id.ms as i64), Arc::clone(&name), Arc::clone(&message)));
        let known = self.producers.entry(name).or_default();
        known.ids.insert(message, id);
        known.order.push_back(self.added);
        if known.order.len() > self.window.get_or_insert(default).messages {
            self.forget_oldest(producer);
        }
    }

    /// An estimate.
    pub(super) fn memory(&self) -> usize {
        self.bytes
    }

    fn forget_oldest(&mut self, name: &[u8]) {
        let Some(producer) = self.producers.get_mut(name) else { return };
        if let Some((_, _, message)) =
            producer.order.pop_front().and_then(|number| self.records.remove(&number))
        {
            self.bytes -= RECORD_BYTES + name.len() + message.len();
            producer.ids.remove(&message);
        }
        if producer.order.is_empty() {
            self.producers.remove(name);
        }
    }
}
