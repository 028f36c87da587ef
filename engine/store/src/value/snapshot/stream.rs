//! A stream, with its groups and producers, to and from records.

use mortise_encodings::stream::{Log, StreamId};
use mortise_encodings::{Corrupt, Direction, Flow, Item};
use mortise_persistence::rdb::{
    GroupState, IdempotenceState, PendingState, StateWriter, StreamState,
};
use mortise_persistence::records::Recorder;

use crate::base::clock::UnixMillis;
use crate::value::stream::{Group, History, Idempotence, Stream, Window};

/// Groups and idempotence records with more memory than this are recorded in pieces.
const LARGEST_WHOLE_STATE: usize = 256 << 10;

/// Records the rows of a stream.
pub(super) fn record(stream: &Stream, recorder: &mut Recorder<'_>) {
    let is_new = stream.idempotence.is_some()
        || stream
            .groups
            .values()
            .any(|group| group.count_released() > 0);
    let is_large = stream.state_memory() > LARGEST_WHOLE_STATE;
    let mut first_word = vec![StateWriter::type_code(is_new)];
    if !is_large {
        write_state(stream, is_new, &mut |piece| {
            first_word.extend_from_slice(piece)
        });
    }
    recorder.row([Item::Bytes(&first_word)]);
    _ = stream
        .log
        .walk(StreamId::MIN, Direction::Forward, &mut |id, words| {
            let opening = [id.ms as i64, id.seq as i64, words.len() as i64].map(Item::Int);
            recorder.row(opening.into_iter().chain(words.iter().copied()));
            Flow::Continue(())
        });
    if is_large {
        write_state(stream, is_new, &mut |piece| recorder.text(piece));
    }
}

fn write_state(stream: &Stream, is_new: bool, take: &mut dyn FnMut(&[u8])) {
    let History {
        last_id,
        max_deleted,
        entries_added,
    } = stream.history;
    let counters = StreamState {
        len: stream.log.len() as u64,
        first_id: stream.size_hint().first_id,
        last_id,
        max_deleted,
        entries_added,
        ..StreamState::default()
    };
    let mut writer = StateWriter::new(&counters, stream.groups.len(), take);
    for (name, group) in stream.groups.iter() {
        write_group(&mut writer, name, group);
        if is_new {
            let count = group.count_released();
            let released = group
                .by_age()
                .map(|(_, id)| id)
                .filter(|&id| group.listed(id).owner.is_none());
            writer.ids(count, released.take(count));
        }
    }
    if let Some(idempotence) = &stream.idempotence {
        let window = idempotence.window();
        writer.window(
            window.seconds as u64,
            window.messages as u64,
            idempotence.producers().len(),
        );
        for (name, producer) in idempotence.producers().iter() {
            writer.producer(name, producer.len(), producer.messages());
        }
        writer.totals(idempotence.added, idempotence.duplicates);
    } else if is_new {
        writer.no_idempotence();
    }
    writer.finish();
}

fn write_group(writer: &mut StateWriter<'_>, name: &[u8], group: &Group) {
    writer.group(name, group.last_id, group.entries_read);
    let pending = group.pending().iter().map(|(&id, pending)| PendingState {
        id,
        delivered: pending.delivered.0,
        deliveries: pending.deliveries as u64,
    });
    writer.pending(group.pending().len(), pending);
    writer.count(group.consumers().len());
    for (name, consumer) in group.consumers().iter() {
        writer.consumer(name, consumer.seen.0, consumer.active.map(|time| time.0));
        writer.ids(consumer.pending.len(), consumer.pending.keys().copied());
    }
}

/// A count that commands can go on adding to. They cannot reach the limit, so a snapshot of ours keeps its counts.
fn count(number: u64) -> u64 {
    number.min(3 << 62)
}

pub(super) fn assemble(log: Log, state: StreamState) -> Result<Stream, Corrupt> {
    let StreamState {
        len,
        last_id,
        max_deleted,
        ..
    } = state;
    Corrupt::unless(len == log.len() as u64, "a stream's length is wrong")?;
    Corrupt::unless(
        log.nearest(StreamId::MAX, Direction::Backward) <= Some(last_id),
        "a stream's entry is past its last id",
    )?;
    let mut stream = Stream {
        log,
        history: History {
            last_id,
            max_deleted,
            entries_added: count(state.entries_added).max(len),
        },
        groups: Default::default(),
        idempotence: state
            .idempotence
            .map(idempotence)
            .transpose()?
            .map(Box::new),
    };
    for mut state in state.groups {
        let name = std::mem::take(&mut state.name);
        Corrupt::unless(
            stream.groups.add(&name, group(state)?),
            "a stream has a group twice",
        )?;
    }
    Ok(stream)
}

fn group(mut state: GroupState) -> Result<Group, Corrupt> {
    const UNMATCHED: &str = "a group's pending entries do not match its consumers'";
    let (mut group, time) = (Group::default(), |millis: i64| UnixMillis(millis.max(0)));
    (group.last_id, group.entries_read) = (state.last_id, state.entries_read.map(count));
    let mut owners = Vec::new();
    for consumer in &state.consumers {
        Corrupt::unless(
            group.greet(&consumer.name, time(consumer.seen)),
            "a group has a consumer twice",
        )?;
        consumer
            .active
            .inspect(|&active| group.mark_active(&consumer.name, time(active)));
        owners.extend(
            consumer
                .pending
                .iter()
                .map(|&id| (id, Some(&consumer.name[..]))),
        );
    }
    owners.sort_unstable();
    state.pending.sort_unstable_by_key(|pending| pending.id);
    for (id, owner) in state.released.iter().map(|&id| (id, None)).chain(owners) {
        let position = state
            .pending
            .binary_search_by_key(&id, |pending| pending.id)
            .ok()
            .filter(|_| !group.pending().contains_key(&id));
        let pending = &state.pending[position.ok_or(Corrupt::new(UNMATCHED))?];
        group.assign(
            id,
            owner,
            time(pending.delivered),
            pending.deliveries.try_into().unwrap_or(i64::MAX),
        );
    }
    Corrupt::unless(group.pending().len() == state.pending.len(), UNMATCHED).map(|()| group)
}

fn idempotence(state: IdempotenceState) -> Result<Idempotence, Corrupt> {
    let is_in_range =
        (1..=86_400).contains(&state.seconds) && (1..=10_000).contains(&state.messages);
    Corrupt::unless(
        is_in_range,
        "a stream's window of idempotence is out of range",
    )?;
    let mut idempotence = Idempotence::new(Window {
        seconds: state.seconds as i64,
        messages: state.messages as usize,
    });
    let all = state.producers.iter().flat_map(|(producer, messages)| {
        messages
            .iter()
            .map(move |(message, id)| (*id, producer, message))
    });
    let mut all: Vec<_> = all.collect();
    all.sort_by_key(|&(id, ..)| id);
    for (id, producer, message) in all {
        Corrupt::unless(
            idempotence.find(producer, message, UnixMillis(0)).is_none(),
            "a stream remembers a message twice",
        )?;
        idempotence.record(producer, message, id, UnixMillis(0));
    }
    (idempotence.added, idempotence.duplicates) = (
        count(state.added).max(idempotence.added),
        count(state.duplicates),
    );
    idempotence.reset_timer();
    Ok(idempotence)
}
