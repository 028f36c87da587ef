//! Streams: blocks of entries, and after them all else that a stream knows.
//!
//! ```text
//! block:   | first id | listpack: live, deleted, field count, fields ..., 0, entry ... |
//! entry:   | flags | ms and seq, less the first id's | values, or field count and pairs | number of items before |
//! ```

use mortise_encodings::listpack::Listpack;
use mortise_encodings::stream::StreamId;
use mortise_encodings::{Corrupt, Item};

use super::cursor::Cursor;
use super::input::Input;
use super::lengths::{put_bytes, put_len};
use super::types::{STREAM_2, STREAM_3, STREAM_4, STREAM_5};
use crate::records::Recorder;

const DELETED: i64 = 1;
const SAME_FIELDS: i64 = 2;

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
    Ok(StreamId { ms: input.len()?, seq: input.len()? })
}

fn raw_id(input: &mut Input<'_>) -> Result<StreamId, Corrupt> {
    input.array().map(|bytes| u128::from_be_bytes(bytes).into())
}

fn put_id(output: &mut Vec<u8>, id: StreamId) {
    put_len(output, id.ms);
    put_len(output, id.seq);
}

fn put_raw_id(output: &mut Vec<u8>, id: &StreamId) {
    output.extend(u128::from(*id).to_be_bytes());
}

fn put_many<T>(output: &mut Vec<u8>, things: &[T], put: impl Fn(&mut Vec<u8>, &T)) {
    put_len(output, things.len() as u64);
    things.iter().for_each(|thing| put(output, thing));
}

impl StreamState {
    /// The form that a record holds: the type that it needs in an RDB, and what follows the blocks there.
    pub fn to_bytes(&self) -> Vec<u8> {
        let is_new = self.idempotence.is_some() || self.groups.iter().any(|group| !group.released.is_empty());
        let mut bytes = vec![if is_new { STREAM_5 } else { STREAM_3 }];
        let output = &mut bytes;
        put_len(output, self.len);
        [self.last_id, self.first_id, self.max_deleted].into_iter().for_each(|id| put_id(output, id));
        put_len(output, self.entries_added);
        put_many(output, &self.groups, |output, group| {
            group.write(output);
            if is_new {
                put_many(output, &group.released, put_raw_id);
            }
        });
        if is_new {
            self.idempotence.as_ref().unwrap_or(&IdempotenceState::UNUSED).write(output);
        }
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Corrupt> {
        let mut input = Input(bytes);
        let code = input.byte()?;
        Self::read(&mut input, code)
    }

    fn read(input: &mut Input<'_>, code: u8) -> Result<Self, Corrupt> {
        let (len, last_id) = (input.len()?, id(input)?);
        let mut state = Self { len, last_id, entries_added: len, ..Self::default() };
        if code >= STREAM_2 {
            (state.first_id, state.max_deleted, state.entries_added) = (id(input)?, id(input)?, input.len()?);
        }
        state.groups = input.many(|input| GroupState::read(input, code))?;
        if code >= STREAM_4 {
            state.idempotence = Some(IdempotenceState::read(input)?).filter(|read| !read.is_unused());
        }
        Ok(state)
    }

    /// Fills in what Redis did not keep before 7.0, as if no entry had ever been removed.
    fn infer_counts(&mut self, first_id: StreamId) {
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
                Ok(PendingState { id: raw_id(input)?, delivered: input.int(8)?, deliveries: input.len()? })
            })?,
            consumers: input.many(|input| {
                let (name, seen) = (input.bytes()?.into(), input.int(8)?);
                let active =
                    Some(if code >= STREAM_3 { input.int(8)? } else { seen }).filter(|&time| time != -1);
                Ok(ConsumerState { name, seen, active, pending: input.many(raw_id)? })
            })?,
            released: if code >= STREAM_5 { input.many(raw_id)? } else { Vec::new() },
        })
    }

    fn write(&self, output: &mut Vec<u8>) {
        put_bytes(output, &self.name);
        put_id(output, self.last_id);
        put_len(output, self.entries_read.unwrap_or(u64::MAX));
        put_many(output, &self.pending, |output, pending| {
            put_raw_id(output, &pending.id);
            output.extend(pending.delivered.to_le_bytes());
            put_len(output, pending.deliveries);
        });
        put_many(output, &self.consumers, |output, consumer| {
            put_bytes(output, &consumer.name);
            output
                .extend([consumer.seen, consumer.active.unwrap_or(-1)].map(i64::to_le_bytes).as_flattened());
            put_many(output, &consumer.pending, put_raw_id);
        });
    }
}

impl IdempotenceState {
    /// What Redis writes for a stream that has never had an idempotent producer.
    const UNUSED: Self = Self { seconds: 100, messages: 100, producers: Vec::new(), added: 0, duplicates: 0 };

    fn is_unused(&self) -> bool {
        let numbers = |state: &Self| {
            (state.seconds, state.messages, state.producers.len(), state.added, state.duplicates)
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

    fn write(&self, output: &mut Vec<u8>) {
        put_len(output, self.seconds);
        put_len(output, self.messages);
        put_many(output, &self.producers, |output, (producer, messages)| {
            put_bytes(output, producer);
            put_many(output, messages, |output, (message, id)| {
                put_bytes(output, message);
                put_id(output, *id);
            });
        });
        put_len(output, self.added);
        put_len(output, self.duplicates);
    }
}

pub(super) fn read(cursor: &mut Cursor<'_>, code: u8, recorder: &mut Recorder<'_>) -> Result<(), Corrupt> {
    // A record has the state first, so the blocks are passed over once.
    let count = cursor.count()?;
    let first_block = cursor.position();
    (0..count * 2).try_for_each(|_| cursor.read(|input| input.skip_text()))?;
    let mut state = cursor.read(|input| StreamState::read(input, code))?;
    let end = cursor.position();
    if code < STREAM_2 {
        cursor.seek(first_block);
        let mut first = None;
        for _ in 0..count {
            if first.is_none() {
                read_block(cursor, |id, _, _| _ = first.get_or_insert(id))?;
            }
        }
        state.infer_counts(first.unwrap_or_default());
    }
    recorder.row([Item::Bytes(&state.to_bytes())]);
    cursor.seek(first_block);
    for _ in 0..count {
        read_block(cursor, |id, fields, words| {
            let len = fields.map_or(0, <[_]>::len) + words.len();
            let opening = [id.ms as i64, id.seq as i64, len as i64].map(Item::Int).into_iter();
            match fields {
                Some(fields) => recorder
                    .row(opening.chain(fields.iter().zip(words).flat_map(|(&field, &value)| [field, value]))),
                None => recorder.row(opening.chain(words.iter().copied())),
            }
        })?;
    }
    Corrupt::unless(cursor.position() < end, "the file changed while it was being read")?;
    cursor.seek(end);
    Ok(())
}

/// Shows `visit` each live entry of the next block: its id, and the block's fields with its values, or else its own pairs.
fn read_block(
    cursor: &mut Cursor<'_>,
    visit: impl FnMut(StreamId, Option<&[Item<'_>]>, &[Item<'_>]),
) -> Result<(), Corrupt> {
    let first = cursor.with_bytes(|bytes| {
        <[u8; 16]>::try_from(bytes).map_err(|_| Corrupt::new("a stream's block has no id"))
    })?;
    read_entries(u128::from_be_bytes(first).into(), &cursor.listpack()?.iter().collect::<Vec<_>>(), visit)
        .ok_or(Corrupt::new("a stream's block is malformed"))
}

fn read_entries(
    first: StreamId,
    mut items: &[Item<'_>],
    mut visit: impl FnMut(StreamId, Option<&[Item<'_>]>, &[Item<'_>]),
) -> Option<()> {
    let int = |items: &mut &[Item<'_>]| items.split_off_first()?.to_int();
    let count =
        |items: &mut &[Item<'_>]| usize::try_from(int(items)?).ok().filter(|&count| count <= items.len());
    let (mut counts, width) = ([int(&mut items)?, int(&mut items)?], count(&mut items)?);
    let fields = items.split_off(..width)?;
    int(&mut items).filter(|&end| end == 0)?;
    while !items.is_empty() {
        let (flags, ms, seq) = (int(&mut items)?, int(&mut items)?, int(&mut items)?);
        let shares_fields = flags & SAME_FIELDS != 0;
        let len = if shares_fields { width } else { count(&mut items)? * 2 };
        let words = items.split_off(..len)?;
        int(&mut items).filter(|&before| before as usize == len + 4 - usize::from(shares_fields))?;
        let left = &mut counts[(flags & DELETED) as usize];
        *left = left.checked_sub(1)?;
        if flags & DELETED == 0 {
            let id =
                StreamId { ms: first.ms.wrapping_add_signed(ms), seq: first.seq.wrapping_add_signed(seq) };
            visit(id, shares_fields.then_some(fields), words);
        }
    }
    (counts == [0, 0]).then_some(())
}

/// Entries on their way into one block.
pub(super) struct Block {
    first: StreamId,
    fields: Vec<Vec<u8>>,
    entries: Listpack,
    count: i64,
}

impl Block {
    pub(super) fn new(first: StreamId, words: &[Item<'_>]) -> Self {
        let fields = words.iter().step_by(2).map(|field| field.to_vec()).collect();
        Self { first, fields, entries: Listpack::default(), count: 0 }
    }

    /// By Redis's default limits.
    pub(super) fn is_full(&self) -> bool {
        self.count >= 100 || self.entries.as_bytes().len() >= 4096
    }

    pub(super) fn push(&mut self, id: StreamId, words: &[Item<'_>]) {
        let shares_fields =
            words.iter().step_by(2).copied().eq(self.fields.iter().map(|field| Item::Bytes(field)));
        let (ms, seq) = (id.ms.wrapping_sub(self.first.ms), id.seq.wrapping_sub(self.first.seq));
        let mut items = vec![
            Item::Int(if shares_fields { SAME_FIELDS } else { 0 }),
            Item::Int(ms as i64),
            Item::Int(seq as i64),
        ];
        if shares_fields {
            items.extend(words.iter().skip(1).step_by(2));
        } else {
            items.push(Item::Int(words.len() as i64 / 2));
            items.extend(words);
        }
        items.push(Item::Int(items.len() as i64));
        items.into_iter().for_each(|item| self.entries.push(item.to_int().map_or(item, Item::Int)));
        self.count += 1;
    }

    pub(super) fn finish(self) -> ([u8; 16], Listpack) {
        let mut block = Listpack::default();
        let opening = [self.count, 0, self.fields.len() as i64].map(Item::Int).into_iter();
        opening
            .chain(self.fields.iter().map(|field| Item::compact(field)))
            .chain([Item::Int(0)])
            .for_each(|item| block.push(item));
        block.append(&self.entries);
        (u128::from(self.first).to_be_bytes(), block)
    }
}
