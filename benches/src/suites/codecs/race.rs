//! Every registered codec on one set of values: what it saves, and what it costs.

use mortise_encodings::codec::{LONGEST_BLOCK, Scheme};
use mortise_engine::{Engine, Value};

use super::{Store, schemes};
use crate::cpu::thread_time;
use crate::error::Outcome;
use crate::results::{Better, Layout, Results, Source, Table};
use crate::suites::Lab;
use crate::trace::values::Values;

/// As many as an engine samples by default.
const TRAINING_BYTES: usize = 512 << 10;
const MOST_TESTED_BYTES: usize = 4 << 20;

pub(super) fn race(case: &str, values: &Values, lab: &Lab<'_>, results: &mut Results) -> Outcome {
    let mut rng = fastrand::Rng::with_seed(lab.options.seed);
    let schemes = schemes(lab.options, lab.base);
    let mut texts = Vec::new();
    for name in ["none"].into_iter().chain(schemes.iter().map(Scheme::name)) {
        let mut store = Store::open(name, &[], lab)?;
        match values {
            Values::Snapshot(path) => store.engine.import(path)?,
            Values::Lines(lines) => store.fill("key:", 0, lines)?,
        }
        let bytes = store.settle();
        let table = Table::new("codecs/memory", "Memory in an engine", "bytes a key", Layout::Cases)
            .method("All of used_memory, models included, once compression has finished. A line is a string, under a key of 16 bytes.")
            .references(&["none"])
            .source(Source::Counted);
        results.open(table).cell(name, case).add(bytes);
        if name == "none" {
            texts = texts_of(&mut store.engine)?;
        }
    }

    rng.shuffle(&mut texts);
    let blocks: Vec<_> = texts
        .iter()
        .flat_map(|text| text.chunks(LONGEST_BLOCK))
        .collect();
    let taught = count_within(&blocks[..blocks.len() / 2], TRAINING_BYTES);
    if taught == 0 {
        return Err("there are too few values to train on some and test on others".into());
    }
    let (taught, rest) = blocks.split_at(taught);
    let tested = &rest[..count_within(rest, MOST_TESTED_BYTES)];
    for scheme in lab.turns(schemes.len()).map(|turn| schemes[turn]) {
        time(scheme, [taught, tested], case, lab, results)?;
    }
    Ok(())
}

/// How many of the first blocks come to no more than `most` bytes.
fn count_within(blocks: &[&[u8]], most: usize) -> usize {
    let mut bytes = 0;
    let fits = |block: &&&[u8]| {
        bytes += block.len();
        bytes <= most
    };
    blocks.iter().take_while(fits).count()
}

/// Each string, and the first items of each hash, list, set and sorted set with their lengths between them.
fn texts_of(engine: &mut Engine) -> Outcome<Vec<Vec<u8>>> {
    let mut texts = Vec::new();
    crate::keys::for_each(engine, |key, engine| {
        let command: &[&[u8]] = match engine.execute(&[b"TYPE", key]).as_str() {
            Some("string") => &[b"GET", key],
            Some("hash") => &[b"HGETALL", key],
            Some("set") => &[b"SMEMBERS", key],
            Some("list") => &[b"LRANGE", key, b"0", b"255"],
            Some("zset") => &[b"ZRANGE", key, b"0", b"255"],
            _ => return,
        };
        texts.push(match engine.execute(command) {
            Value::Bulk(text) => text,
            reply => {
                let items = reply
                    .as_array()
                    .unwrap_or_default()
                    .iter()
                    .filter_map(Value::as_bytes);
                let bytes = items
                    .flat_map(|item| [item.len() as u8].into_iter().chain(item.iter().copied()));
                bytes.take(LONGEST_BLOCK).collect()
            }
        });
    })?;
    Ok(texts)
}

fn time(
    scheme: Scheme,
    [taught, tested]: [&[&[u8]]; 2],
    case: &str,
    lab: &Lab<'_>,
    results: &mut Results,
) -> Outcome {
    let name = scheme.name();
    let blank = |id, title, unit| {
        Table::new(format!("codecs/{id}"), title, unit, Layout::Cases)
            .method("A model is trained on up to 512 KiB of values, and tested on others, each alone and in blocks of up to 4 KiB.")
    };
    let ratio = blank(
        "ratio",
        "Compression ratio, without the model",
        "plain bytes for each encoded one",
    );
    let ratio = ratio.better(Better::Higher).source(Source::Counted);
    let started = thread_time();
    let Some(codec) = scheme.train(taught, &lab.base.encodings().settings.parameters) else {
        results.open(ratio).cell(name, case).remark = Some("no model".into());
        return Ok(());
    };
    let trained = thread_time();
    let mut encoded = Vec::new();
    let mut ends = vec![0];
    for block in tested {
        codec.encode(block, &mut encoded);
        ends.push(encoded.len());
    }
    let was_encoded = thread_time();
    let mut plain = Vec::new();
    for (block, ends) in tested.iter().zip(ends.windows(2)) {
        plain.clear();
        codec.decode(&encoded[ends[0]..ends[1]], block.len(), &mut plain);
        if plain != *block {
            return Err(format!("{name} has changed a value").into());
        }
    }
    let was_decoded = thread_time();

    let bytes: usize = tested.iter().map(|block| block.len()).sum();
    let cell = results.open(ratio).cell(name, case);
    cell.samples.clear();
    cell.add(bytes as f64 / encoded.len() as f64);
    let count = tested.len() as f64;
    for (table, figure) in [
        (
            blank("train", "Training", "ms of CPU"),
            (trained - started).as_secs_f64() * 1e3,
        ),
        (
            blank("encode", "Encoding", "ns of CPU to encode a block"),
            (was_encoded - trained).as_nanos() as f64 / count,
        ),
        (
            blank("decode", "Decoding", "ns of CPU to decode a block"),
            (was_decoded - was_encoded).as_nanos() as f64 / count,
        ),
    ] {
        results.open(table).cell(name, case).add(figure);
    }
    Ok(())
}
