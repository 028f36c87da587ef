//! A consumer group: how far it has read, and which entries are with which consumer, unacknowledged.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mortise_encodings::stream::StreamId;

use crate::clock::UnixMillis;

/// About what a pending entry and a consumer take in the B-trees that hold them.
const PENDING_BYTES: usize = 190;
const CONSUMER_BYTES: usize = 400;

#[derive(Clone)]
pub(crate) struct Pending {
    /// Nobody, after `XNACK`.
    pub(crate) owner: Option<Arc<[u8]>>,
    pub(crate) delivered: UnixMillis,
    pub(crate) deliveries: i64,
    /// Orders the entries that were delivered in one millisecond.
    turn: u64,
}

#[derive(Clone)]
pub(crate) struct Consumer {
    pub(crate) seen: UnixMillis,
    /// When it last got an entry.
    pub(crate) active: Option<UnixMillis>,
    pub(crate) pending: BTreeSet<StreamId>,
}

#[derive(Clone, Default)]
pub(crate) struct Group {
    pub(crate) last_id: StreamId,
    /// How many entries were ever added up to `last_id`, unless that cannot be known.
    pub(crate) entries_read: Option<u64>,
    pending: BTreeMap<StreamId, Pending>,
    by_age: BTreeMap<(UnixMillis, u64), StreamId>,
    consumers: BTreeMap<Arc<[u8]>, Consumer>,
    name_bytes: usize,
    turns: u64,
}

impl Group {
    pub(crate) fn pending(&self) -> &BTreeMap<StreamId, Pending> {
        &self.pending
    }

    pub(crate) fn consumers(&self) -> &BTreeMap<Arc<[u8]>, Consumer> {
        &self.consumers
    }

    /// The pending entries and when they were delivered, the longest ago first.
    pub(crate) fn by_age(&self) -> impl Iterator<Item = (UnixMillis, StreamId)> {
        self.by_age.iter().map(|(&(delivered, _), &id)| (delivered, id))
    }

    /// Notes that a consumer has been heard from, and says whether it is new.
    pub(crate) fn greet(&mut self, name: &[u8], now: UnixMillis) -> bool {
        if let Some(consumer) = self.consumers.get_mut(name) {
            consumer.seen = now;
            return false;
        }
        self.name_bytes += name.len();
        self.consumers.insert(name.into(), Consumer { seen: now, active: None, pending: BTreeSet::new() });
        true
    }

    pub(crate) fn mark_active(&mut self, name: &[u8], now: UnixMillis) {
        if let Some(consumer) = self.consumers.get_mut(name) {
            consumer.active = Some(now);
        }
    }

    /// Removes a consumer with its pending entries, and counts them.
    pub(crate) fn dismiss(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.consumers.remove(name)?;
        self.name_bytes -= name.len();
        Some(consumer.pending.into_iter().filter(|&id| self.acknowledge(id)).count())
    }

    /// Makes an entry pending with a consumer that exists, or with nobody.
    pub(crate) fn assign(
        &mut self,
        id: StreamId,
        owner: Option<&[u8]>,
        delivered: UnixMillis,
        deliveries: i64,
    ) {
        self.acknowledge(id);
        let owner = owner.and_then(|name| {
            self.consumers.get_mut(name)?.pending.insert(id);
            self.consumers.get_key_value(name).map(|(name, _)| Arc::clone(name))
        });
        self.turns += 1;
        self.by_age.insert((delivered, self.turns), id);
        self.pending.insert(id, Pending { owner, delivered, deliveries, turn: self.turns });
    }

    /// Says whether the entry was pending.
    pub(crate) fn acknowledge(&mut self, id: StreamId) -> bool {
        let Some(pending) = self.pending.remove(&id) else { return false };
        self.by_age.remove(&(pending.delivered, pending.turn));
        if let Some(consumer) = pending.owner.and_then(|name| self.consumers.get_mut(&name)) {
            consumer.pending.remove(&id);
        }
        true
    }

    /// An estimate.
    pub(super) fn memory(&self) -> usize {
        2 * size_of::<Self>()
            + self.pending.len() * PENDING_BYTES
            + self.consumers.len() * CONSUMER_BYTES
            + self.name_bytes
    }
}
