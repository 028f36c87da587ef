//! Times every registered encoding, at a size that suits its rung.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use mortise_encodings::list::End;
use mortise_encodings::stream::StreamId;
use mortise_encodings::{Direction, Encodings, Flow, Ladder, Rng, Settings};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Does something to a value, given one of its items and that item's index.
type Operation<V> = fn(&mut V, &[u8], usize, &Settings);

/// Fills each rung by `fill`, and times each operation on items picked at random.
fn race<V>(
    criterion: &mut Criterion,
    kind: &str,
    ladder: &Ladder<V>,
    fill: Operation<V>,
    operations: &[(&str, Operation<V>)],
) {
    let settings = Settings::default();
    for rung in ladder.registered() {
        let size = if rung.is_large() { 100_000 } else { 100 };
        let text = |index: usize| {
            if rung.name() == "intset" { (index * 7919).to_string() } else { format!("member:{index:09}") }
        };
        let items: Vec<String> = (0..size).map(text).collect();
        let (mut value, mut rng) = (rung.make(&settings), Rng::new(1));
        items
            .iter()
            .enumerate()
            .for_each(|(index, item)| fill(&mut value, item.as_bytes(), index, &settings));
        for (name, operation) in operations {
            criterion.bench_function(&format!("{kind}/{name}/{}/{size}", rung.name()), |bencher| {
                bencher.iter(|| {
                    let index = rng.below(size);
                    operation(&mut value, items[index].as_bytes(), index, &settings);
                });
            });
        }
    }
}

fn strings(criterion: &mut Criterion) {
    let write: Operation<mortise_encodings::string::Text> =
        |text, item, index, settings| (**text).write(index * item.len(), item, settings).unwrap();
    race(
        criterion,
        "string",
        &Encodings::default().string,
        write,
        &[
            ("write", write),
            ("read", |text, item, index, _| {
                text.read(index..index + item.len(), &mut |bytes| _ = black_box(bytes))
            }),
        ],
    );
}

fn lists(criterion: &mut Criterion) {
    race(
        criterion,
        "list",
        &Encodings::default().list,
        |list, item, _, settings| (**list).push(End::Tail, item, settings).unwrap(),
        &[
            ("index", |list, _, index, _| {
                assert!(list.walk(index, Direction::Forward, &mut |_| Flow::Break(())).is_break())
            }),
            ("queue", |list, item, _, settings| {
                list.pop(End::Head, &mut |element| _ = black_box(element));
                (**list).push(End::Tail, item, settings).unwrap();
            }),
            ("remove and insert", |list, item, index, settings| {
                list.remove_range(index..index + 1);
                (**list).insert(index, item, settings).unwrap();
            }),
        ],
    );
}

fn hashes(criterion: &mut Criterion) {
    race(
        criterion,
        "hash",
        &Encodings::default().hash,
        |hash, item, _, settings| assert!((**hash).insert(item, item, settings).unwrap()),
        &[
            ("get", |hash, item, _, _| assert!(hash.read(item, |_| ()).is_some())),
            ("remove and insert", |hash, item, _, settings| {
                assert!(hash.remove(item) && (**hash).insert(item, item, settings).unwrap())
            }),
        ],
    );
}

fn sets(criterion: &mut Criterion) {
    race(
        criterion,
        "set",
        &Encodings::default().set,
        |set, item, _, settings| assert!((**set).insert(item, settings).unwrap()),
        &[
            ("contains", |set, item, _, _| assert!(set.contains(item))),
            ("remove and insert", |set, item, _, settings| {
                assert!(set.remove(item) && (**set).insert(item, settings).unwrap())
            }),
        ],
    );
}

fn sorted_sets(criterion: &mut Criterion) {
    race(
        criterion,
        "zset",
        &Encodings::default().zset,
        |zset, item, index, settings| (**zset).append(item, index as f64, settings).unwrap(),
        &[
            ("score", |zset, item, index, _| assert_eq!(zset.score(item), Some(index as f64))),
            ("rank", |zset, item, index, _| assert_eq!(zset.rank(item), Some((index, index as f64)))),
            ("remove and insert", |zset, item, index, settings| {
                assert!(zset.remove(item) && (**zset).insert(item, index as f64, settings).is_ok())
            }),
        ],
    );
}

fn streams(criterion: &mut Criterion) {
    fn id(index: usize) -> StreamId {
        StreamId { ms: 1_800_000_000_000 + index as u64, seq: 0 }
    }
    race(
        criterion,
        "stream",
        &Encodings::default().stream,
        |log, item, index, settings| (**log).append(id(index), &[b"field", item], settings).unwrap(),
        &[("seek", |log, _, index, _| assert!(log.contains(id(index))))],
    );
}

criterion_group!(benches, strings, lists, hashes, sets, sorted_sets, streams);
criterion_main!(benches);
