//! A consumer group: how far it has read, and which entries are with which consumer, unacknowledged.

use mortise_encodings::stream::StreamId;
use mortise_encodings::{Defrag, Flow};

use super::{Name, move_name, name_size};
use crate::base::clock::UnixMillis;
use crate::value::cow_map::{CowMap, CowSet};

#[derive(Clone)]
pub struct Pending {
    /// Nobody, after `XNACK`.
    pub owner: Option<Name>,
    pub delivered: UnixMillis,
    pub deliveries: i64,
    /// Orders the entries that were delivered in one millisecond.
    turn: u64,
}

#[derive(Clone)]
pub struct Consumer {
    pub seen: UnixMillis,
    /// When it last got an entry.
    pub active: Option<UnixMillis>,
    pub pending: CowSet<StreamId>,
}

/// It is cloned in constant time.
#[derive(Clone, Default)]
pub struct Group {
    pub last_id: StreamId,
    /// How many entries were ever added up to `last_id`, unless that cannot be known.
    pub entries_read: Option<u64>,
    pending: CowMap<StreamId, Pending>,
    by_age: CowMap<(UnixMillis, u64), StreamId>,
    consumers: CowMap<Name, Consumer>,
    /// The memory of the consumers' names, and of their sets of pending entries.
    consumer_bytes: usize,
    turns: u64,
}

impl Group {
    pub fn pending(&self) -> &CowMap<StreamId, Pending> {
        &self.pending
    }

    /// An entry that a consumer or [`by_age`](Self::by_age) lists.
    pub fn listed(&self, id: StreamId) -> &Pending {
        self.pending
            .get(&id)
            .expect("a group's indexes list only its pending entries")
    }

    pub fn consumers(&self) -> &CowMap<Name, Consumer> {
        &self.consumers
    }

    /// The pending entries and when they were delivered, the longest ago first.
    pub fn by_age(&self) -> impl Iterator<Item = (UnixMillis, StreamId)> {
        self.by_age
            .iter()
            .map(|(&(delivered, _), &id)| (delivered, id))
    }

    /// Counts the pending entries that no consumer has.
    pub fn count_released(&self) -> usize {
        self.pending.len()
            - self
                .consumers
                .values()
                .map(|consumer| consumer.pending.len())
                .sum::<usize>()
    }

    /// Notes that a consumer has been heard from, and says whether it is new.
    pub fn greet(&mut self, name: &[u8], now: UnixMillis) -> bool {
        if let Some((_, consumer)) = self.consumers.get_mut(name) {
            consumer.seen = now;
            return false;
        }
        self.consumer_bytes += name_size(name);
        self.consumers.insert(
            name.into(),
            Consumer {
                seen: now,
                active: None,
                pending: CowSet::default(),
            },
        );
        true
    }

    pub fn mark_active(&mut self, name: &[u8], now: UnixMillis) {
        if let Some((_, consumer)) = self.consumers.get_mut(name) {
            consumer.active = Some(now);
        }
    }

    /// Removes a consumer with its pending entries, and counts them.
    pub fn dismiss(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.consumers.remove(name)?;
        self.consumer_bytes -= name_size(name) + consumer.pending.heap_bytes();
        Some(
            consumer
                .pending
                .keys()
                .filter(|&&id| self.acknowledge(id))
                .count(),
        )
    }

    /// Makes an entry pending with a consumer that exists, or with nobody.
    pub fn assign(
        &mut self,
        id: StreamId,
        owner: Option<&[u8]>,
        delivered: UnixMillis,
        deliveries: i64,
    ) {
        let owner =
            owner.and_then(|name| self.edit_pending_of(name, |pending| _ = pending.insert(id, ())));
        let owner = owner.cloned();
        self.turns += 1;
        self.by_age.insert((delivered, self.turns), id);
        let new = Pending {
            owner: owner.clone(),
            delivered,
            deliveries,
            turn: self.turns,
        };
        if let Some(mut old) = self.pending.insert(id, new) {
            if old.owner == owner {
                old.owner = None;
            }
            self.unlist(id, old);
        }
    }

    /// Says whether the entry was pending.
    pub fn acknowledge(&mut self, id: StreamId) -> bool {
        let Some(pending) = self.pending.remove(&id) else {
            return false;
        };
        self.unlist(id, pending);
        true
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.pending.heap_bytes()
            + self.by_age.heap_bytes()
            + self.consumers.heap_bytes()
            + self.consumer_bytes
    }

    pub(super) fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        defrag.each(3, |defrag, part| match part {
            0 => self.pending.defragment_nodes(defrag),
            1 => self.by_age.defragment_nodes(defrag),
            _ => self
                .consumers
                .defragment(defrag, &mut |defrag, name, consumer| {
                    consumer.pending.defragment_nodes(defrag)?;
                    move_name(name, defrag);
                    Flow::Continue(())
                }),
        })
    }

    /// Takes a delivery out of the index by age, and from its consumer.
    fn unlist(&mut self, id: StreamId, pending: Pending) {
        self.by_age.remove(&(pending.delivered, pending.turn));
        if let Some(name) = pending.owner {
            self.edit_pending_of(&name, |pending| _ = pending.remove(&id));
        }
    }

    /// Changes a consumer's set of pending entries, and returns its name, if it exists.
    fn edit_pending_of(
        &mut self,
        name: &[u8],
        edit: impl FnOnce(&mut CowSet<StreamId>),
    ) -> Option<&Name> {
        let (name, consumer) = self.consumers.get_mut(name)?;
        self.consumer_bytes -= consumer.pending.heap_bytes();
        edit(&mut consumer.pending);
        self.consumer_bytes += consumer.pending.heap_bytes();
        Some(name)
    }
}
