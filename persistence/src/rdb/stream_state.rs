//! What follows a stream's blocks: its counters, its consumer groups and its idempotence records.

use mortise_encodings::Corrupt;
use mortise_encodings::stream::StreamId;

use super::input::Input;
use super::lengths::{put_bytes, put_len};
use super::types::{STREAM_2, STREAM_3, STREAM_4, STREAM_5};

/// The size at which a [`StateWriter`] hands on what it has.
const PIECE: usize = 32 << 10;

/// All that a stream holds besides its entries.
#[derive(Default)]
pub struct StreamState {
    pub len: u64,
    pub first_id: StreamId,
    pub last_id: StreamId,
    pub max_deleted: StreamId,
    pub entries_added: u64,
    pub groups: Vec<GroupState>,
    pub idempotence: Option<IdempotenceState>,
}

pub struct GroupState {
    pub name: Vec<u8>,
    pub last_id: StreamId,
    pub entries_read: Option<u64>,
    pub pending: Vec<PendingState>,
    pub consumers: Vec<ConsumerState>,
    /// The pending entries that no consumer has, in the order in which they are next given out.
    pub released: Vec<StreamId>,
}

#[derive(Clone, Copy)]
pub struct PendingState {
    pub id: StreamId,
    pub delivered: i64,
    pub deliveries: u64,
}

pub struct ConsumerState {
    pub name: Vec<u8>,
    pub seen: i64,
    pub active: Option<i64>,
    pub pending: Vec<StreamId>,
}

/// The name of a message, and the entry that it became.
type Message = (Vec<u8>, StreamId);

pub struct IdempotenceState {
    pub seconds: u64,
    pub messages: u64,
    /// Each with its messages, oldest first.
    pub producers: Vec<(Vec<u8>, Vec<Message>)>,
    pub added: u64,
    pub duplicates: u64,
}

fn id(input: &mut Input<'_>) -> Result<StreamId, Corrupt> {
    Ok(StreamId {
        ms: input.len()?,
        seq: input.len()?,
    })
}

fn raw_id(input: &mut Input<'_>) -> Result<StreamId, Corrupt> {
    input.array().map(|bytes| u128::from_be_bytes(bytes).into())
}

fn put_id(output: &mut Vec<u8>, id: StreamId) {
    put_len(output, id.ms);
    put_len(output, id.seq);
}

impl StreamState {
    /// The form that a record holds: the type that it needs in an RDB, and what follows the blocks there.
    pub fn to_bytes(&self) -> Vec<u8> {
        let is_new = self.idempotence.is_some()
            || self.groups.iter().any(|group| !group.released.is_empty());
        let mut bytes = vec![StateWriter::type_code(is_new)];
        let mut take = |piece: &[u8]| bytes.extend_from_slice(piece);
        let mut writer = StateWriter::new(self, self.groups.len(), &mut take);
        for group in &self.groups {
            writer.group(&group.name, group.last_id, group.entries_read);
            writer.pending(group.pending.len(), group.pending.iter().copied());
            writer.count(group.consumers.len());
            for consumer in &group.consumers {
                writer.consumer(&consumer.name, consumer.seen, consumer.active);
                writer.ids(consumer.pending.len(), consumer.pending.iter().copied());
            }
            if is_new {
                writer.ids(group.released.len(), group.released.iter().copied());
            }
        }
        if is_new {
            let unused = IdempotenceState::UNUSED;
            let idempotence = self.idempotence.as_ref().unwrap_or(&unused);
            writer.window(
                idempotence.seconds,
                idempotence.messages,
                idempotence.producers.len(),
            );
            for (name, messages) in &idempotence.producers {
                writer.producer(
                    name,
                    messages.len(),
                    messages.iter().map(|(name, id)| (&name[..], *id)),
                );
            }
            writer.totals(idempotence.added, idempotence.duplicates);
        }
        writer.finish();
        bytes
    }

    /// The state in the type that Valkey and Redis 7 have. It has no idempotence records, and every pending entry needs
    /// a consumer, so a group's released entries go to its first one.
    pub(super) fn into_common_type(mut self) -> Self {
        self.idempotence = None;
        for group in self
            .groups
            .iter_mut()
            .filter(|group| !group.released.is_empty())
        {
            if group.consumers.is_empty() {
                let name = b"released".to_vec();
                group.consumers.push(ConsumerState {
                    name,
                    seen: 0,
                    active: None,
                    pending: Vec::new(),
                });
            }
            let pending = &mut group.consumers[0].pending;
            pending.append(&mut group.released);
            pending.sort_unstable();
        }
        self
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Corrupt> {
        let mut input = Input(bytes);
        let code = input.byte()?;
        Self::read(&mut input, code)
    }

    pub(super) fn read(input: &mut Input<'_>, code: u8) -> Result<Self, Corrupt> {
        let (len, last_id) = (input.len()?, id(input)?);
        let mut state = Self {
            len,
            last_id,
            entries_added: len,
            ..Self::default()
        };
        if code >= STREAM_2 {
            (state.first_id, state.max_deleted, state.entries_added) =
                (id(input)?, id(input)?, input.len()?);
        }
        state.groups = input.many(|input| GroupState::read(input, code))?;
        if code >= STREAM_4 {
            state.idempotence =
                Some(IdempotenceState::read(input)?).filter(|read| !read.is_unused());
        }
        Ok(state)
    }

    /// Fills in what Redis did not keep before 7.0, as if no entry had ever been removed.
    pub(super) fn infer_counts(&mut self, first_id: StreamId) {
        self.first_id = first_id;
        for group in &mut self.groups {
            group.entries_read = if self.len == 0 || group.last_id == self.last_id {
                Some(self.len)
            } else {
                (group.last_id <= first_id).then_some(u64::from(group.last_id == first_id))
            };
        }
    }
}

impl GroupState {
    fn read(input: &mut Input<'_>, code: u8) -> Result<Self, Corrupt> {
        Ok(Self {
            name: input.bytes()?.into(),
            last_id: id(input)?,
            entries_read: (code >= STREAM_2)
                .then(|| input.len())
                .transpose()?
                .filter(|&read| read != u64::MAX),
            pending: input.many(|input| {
                Ok(PendingState {
                    id: raw_id(input)?,
                    delivered: input.int(8)?,
                    deliveries: input.len()?,
                })
            })?,
            consumers: input.many(|input| {
                let (name, seen) = (input.bytes()?.into(), input.int(8)?);
                let active = Some(if code >= STREAM_3 {
                    input.int(8)?
                } else {
                    seen
                })
                .filter(|&time| time != -1);
                Ok(ConsumerState {
                    name,
                    seen,
                    active,
                    pending: input.many(raw_id)?,
                })
            })?,
            released: if code >= STREAM_5 {
                input.many(raw_id)?
            } else {
                Vec::new()
            },
        })
    }
}

impl IdempotenceState {
    /// What Redis writes for a stream that has never had an idempotent producer.
    const UNUSED: Self = Self {
        seconds: 100,
        messages: 100,
        producers: Vec::new(),
        added: 0,
        duplicates: 0,
    };

    fn is_unused(&self) -> bool {
        let numbers = |state: &Self| {
            (
                state.seconds,
                state.messages,
                state.producers.len(),
                state.added,
                state.duplicates,
            )
        };
        numbers(self) == numbers(&Self::UNUSED)
    }

    fn read(input: &mut Input<'_>) -> Result<Self, Corrupt> {
        let message = |input: &mut Input<'_>| Ok((input.bytes()?.into(), id(input)?));
        Ok(Self {
            seconds: input.len()?,
            messages: input.len()?,
            producers: input.many(|input| Ok((input.bytes()?.into(), input.many(message)?)))?,
            added: input.len()?,
            duplicates: input.len()?,
        })
    }
}

/// Writes a stream's state in pieces, so that no copy of it need be whole in memory. The calls come in this order:
///
/// ```text
/// new
/// for each group:         group, pending, count, then for each consumer: consumer, ids
///                         in the new type: ids, of the released entries
/// in the new type:        window, then for each producer: producer; totals
/// finish
/// ```
pub struct StateWriter<'a> {
    bytes: Vec<u8>,
    take: &'a mut dyn FnMut(&[u8]),
}

impl<'a> StateWriter<'a> {
    /// The type in an RDB. Only the new one has released entries and idempotence records.
    pub fn type_code(is_new: bool) -> u8 {
        if is_new { STREAM_5 } else { STREAM_3 }
    }

    /// Starts with the length, the ids and the counters of `state`, and the number of groups that will follow.
    pub fn new(state: &StreamState, groups: usize, take: &'a mut dyn FnMut(&[u8])) -> Self {
        let mut bytes = Vec::new();
        put_len(&mut bytes, state.len);
        [state.last_id, state.first_id, state.max_deleted]
            .into_iter()
            .for_each(|id| put_id(&mut bytes, id));
        put_len(&mut bytes, state.entries_added);
        put_len(&mut bytes, groups as u64);
        Self { bytes, take }
    }

    pub fn group(&mut self, name: &[u8], last_id: StreamId, entries_read: Option<u64>) {
        put_bytes(&mut self.bytes, name);
        put_id(&mut self.bytes, last_id);
        put_len(&mut self.bytes, entries_read.unwrap_or(u64::MAX));
    }

    pub fn pending(&mut self, count: usize, entries: impl Iterator<Item = PendingState>) {
        self.count(count);
        for pending in entries {
            self.bytes.extend(u128::from(pending.id).to_be_bytes());
            self.bytes.extend(pending.delivered.to_le_bytes());
            put_len(&mut self.bytes, pending.deliveries);
            self.flush_if_full();
        }
    }

    pub fn count(&mut self, count: usize) {
        put_len(&mut self.bytes, count as u64);
        self.flush_if_full();
    }

    pub fn consumer(&mut self, name: &[u8], seen: i64, active: Option<i64>) {
        put_bytes(&mut self.bytes, name);
        self.bytes.extend(
            [seen, active.unwrap_or(-1)]
                .map(i64::to_le_bytes)
                .as_flattened(),
        );
    }

    pub fn ids(&mut self, count: usize, ids: impl Iterator<Item = StreamId>) {
        self.count(count);
        for id in ids {
            self.bytes.extend(u128::from(id).to_be_bytes());
            self.flush_if_full();
        }
    }

    pub fn window(&mut self, seconds: u64, messages: u64, producers: usize) {
        put_len(&mut self.bytes, seconds);
        put_len(&mut self.bytes, messages);
        self.count(producers);
    }

    pub fn producer<'m>(
        &mut self,
        name: &[u8],
        count: usize,
        messages: impl Iterator<Item = (&'m [u8], StreamId)>,
    ) {
        put_bytes(&mut self.bytes, name);
        self.count(count);
        for (message, id) in messages {
            put_bytes(&mut self.bytes, message);
            put_id(&mut self.bytes, id);
            self.flush_if_full();
        }
    }

    pub fn totals(&mut self, added: u64, duplicates: u64) {
        put_len(&mut self.bytes, added);
        put_len(&mut self.bytes, duplicates);
    }

    /// Stands for the window and the totals of a stream that has never had an idempotent producer.
    pub fn no_idempotence(&mut self) {
        let unused = IdempotenceState::UNUSED;
        self.window(unused.seconds, unused.messages, 0);
        self.totals(unused.added, unused.duplicates);
    }

    pub fn finish(self) {
        (self.take)(&self.bytes);
    }

    fn flush_if_full(&mut self) {
        if self.bytes.len() >= PIECE {
            (self.take)(&self.bytes);
            self.bytes.clear();
        }
    }
}
