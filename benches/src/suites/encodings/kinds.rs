//! What each type of value is asked to do. An operation says whether the answer was right, and leaves the value's
//! length as it was.

use std::hint::black_box;

use mortise_encodings::hash::Hash;
use mortise_encodings::list::{End, List};
use mortise_encodings::set::Set;
use mortise_encodings::stream::{Log, StreamId};
use mortise_encodings::string::Text;
use mortise_encodings::zset::ZSet;
use mortise_encodings::{Direction, Encodings, Flow, Item, Rng, Settings};

use super::specimen::{Entrant, Kind, Shape};

const WORDS: Shape = Shape {
    name: "words",
    about: "words of 16 bytes",
    item: |index| format!("member:{index:09}"),
};
const LONG: Shape = Shape {
    name: "long",
    about: "paths of 64 bytes that differ at the end",
    item: |index| format!("/srv/files/tenants/example/projects/warehouse/objects/{index:010}"),
};
const DENSE: Shape = Shape {
    name: "dense",
    about: "multiples of 7",
    item: |index| (index * 7).to_string(),
};
const SPARSE: Shape = Shape {
    name: "sparse",
    about: "integers of 62 bits",
    item: |index| {
        ((index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) & (u64::MAX >> 2)).to_string()
    },
};

/// Every registered encoding, with each shape of item that suits its type.
pub fn entrants(encodings: &Encodings) -> Vec<Entrant> {
    let all = [
        STRING.entrants(&encodings.string),
        LIST.entrants(&encodings.list),
        HASH.entrants(&encodings.hash),
        SET.entrants(&encodings.set),
        ZSET.entrants(&encodings.zset),
        STREAM.entrants(&encodings.stream),
    ];
    all.into_iter().flatten().collect()
}

fn is(item: Item<'_>, bytes: &[u8]) -> bool {
    item.with_bytes(|own| own == bytes)
}

/// Says whether a walk visits anything. It is stopped after ten items.
fn walks_ten(walk: impl FnOnce(&mut dyn FnMut() -> Flow) -> Flow) -> bool {
    let mut count = 0;
    _ = walk(&mut || {
        count += 1;
        if count < 10 {
            Flow::Continue(())
        } else {
            Flow::Break(())
        }
    });
    count > 0
}

fn write(text: &mut Text, item: &[u8], index: usize, settings: &Settings) -> bool {
    (**text).write(index * item.len(), item, settings).is_ok()
}

const STRING: Kind<Text> = Kind {
    name: "string",
    shapes: &[WORDS],
    is_sequence: true,
    memory: Text::memory,
    add: write,
    operations: &[
        ("read", |text, item, index, _| {
            let mut rest = Some(item);
            let range = index * item.len()..(index + 1) * item.len();
            text.read(range, &mut |bytes| {
                rest = rest.and_then(|rest| rest.strip_prefix(bytes))
            });
            rest == Some(b"")
        }),
        ("write", write),
        ("write while shared", |text, item, index, settings| {
            let _snapshot = black_box(text.duplicate());
            write(text, item, index, settings)
        }),
    ],
};

const LIST: Kind<List> = Kind {
    name: "list",
    shapes: &[WORDS, LONG, DENSE],
    is_sequence: true,
    memory: List::memory,
    add: |list, item, _, settings| (**list).push(End::Tail, item, settings).is_ok(),
    operations: &[
        ("index", |list, item, index, _| {
            let mut is_right = false;
            _ = list.walk(index, Direction::Forward, &mut |element| {
                is_right = is(element, item);
                Flow::Break(())
            });
            is_right
        }),
        ("range of 10", |list, _, index, _| {
            walks_ten(|step| list.walk(index, Direction::Forward, &mut |_| step()))
        }),
        ("remove and insert", |list, item, index, settings| {
            list.remove_range(index..index + 1);
            (**list).insert(index, item, settings).is_ok()
        }),
        // It moves the items, and so comes last.
        ("pop and push", |list, item, _, settings| {
            let mut has_popped = false;
            list.pop(End::Head, &mut |_| has_popped = true);
            has_popped && (**list).push(End::Tail, item, settings).is_ok()
        }),
    ],
};

const HASH: Kind<Hash> = Kind {
    name: "hash",
    shapes: &[WORDS, LONG, DENSE],
    is_sequence: false,
    memory: Hash::memory,
    add: |hash, item, _, settings| (**hash).insert(item, item, settings) == Ok(true),
    operations: &[
        ("get", |hash, item, _, _| {
            hash.read(item, |value| is(value, item)) == Some(true)
        }),
        ("miss", |hash, item, _, _| {
            with_absent(item, |field| hash.read(field, |_| ()).is_none())
        }),
        ("random", |hash, _, index, _| {
            let mut is_picked = false;
            hash.random(&mut Rng::new(index as u64), &mut |_, _| is_picked = true);
            is_picked
        }),
        ("overwrite", |hash, item, _, settings| {
            (**hash).insert(item, item, settings) == Ok(false)
        }),
        ("remove and insert", |hash, item, _, settings| {
            hash.remove(item) && (**hash).insert(item, item, settings) == Ok(true)
        }),
    ],
};

/// Gives `look` an item of the same shape that no value holds: this one, negated.
fn with_absent(item: &[u8], look: impl FnOnce(&[u8]) -> bool) -> bool {
    let mut absent = [b'-'; 65];
    absent[1..=item.len()].copy_from_slice(item);
    look(&absent[..=item.len()])
}

const SET: Kind<Set> = Kind {
    name: "set",
    shapes: &[WORDS, LONG, DENSE, SPARSE],
    is_sequence: false,
    memory: Set::memory,
    add: |set, item, _, settings| (**set).insert(item, settings) == Ok(true),
    operations: &[
        ("contains", |set, item, _, _| set.contains(item)),
        ("miss", |set, item, _, _| {
            with_absent(item, |member| !set.contains(member))
        }),
        ("random", |set, _, index, _| {
            let mut is_picked = false;
            set.random(&mut Rng::new(index as u64), &mut |_| is_picked = true);
            is_picked
        }),
        ("remove and insert", |set, item, _, settings| {
            set.remove(item) && (**set).insert(item, settings) == Ok(true)
        }),
    ],
};

const ZSET: Kind<ZSet> = Kind {
    name: "zset",
    shapes: &[WORDS, LONG, DENSE],
    is_sequence: false,
    memory: ZSet::memory,
    add: |zset, item, index, settings| (**zset).insert(item, index as f64, settings) == Ok(None),
    operations: &[
        ("score", |zset, item, index, _| {
            zset.score(item) == Some(index as f64)
        }),
        ("rank", |zset, item, index, _| {
            zset.rank(item) == Some((index, index as f64))
        }),
        ("count below a score", |zset, _, index, _| {
            zset.count_below_score(index as f64, false) == index
        }),
        ("range of 10", |zset, _, index, _| {
            walks_ten(|step| zset.walk(index, Direction::Forward, &mut |_, _| step()))
        }),
        ("remove and insert", |zset, item, index, settings| {
            zset.remove(item) && (**zset).insert(item, index as f64, settings) == Ok(None)
        }),
    ],
};

fn id(index: usize) -> StreamId {
    StreamId {
        ms: 1_800_000_000_000 + index as u64,
        seq: 0,
    }
}

const STREAM: Kind<Log> = Kind {
    name: "stream",
    shapes: &[WORDS, LONG],
    is_sequence: true,
    memory: Log::memory,
    add: |log, item, index, settings| {
        (**log)
            .append(id(index), &[b"field", item], settings)
            .is_ok()
    },
    operations: &[
        ("seek", |log, _, index, _| log.contains(id(index))),
        ("range of 10", |log, _, index, _| {
            walks_ten(|step| log.walk(id(index), Direction::Forward, &mut |_, _| step()))
        }),
    ],
};
