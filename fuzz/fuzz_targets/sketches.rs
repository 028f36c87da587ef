//! Any bytes are refused as a HyperLogLog or a Bloom filter, or work as one. The first byte chooses which.
#![no_main]

use mortise_engine::{Engine, Value};
use mortise_fuzz::{run, succeeds};

const DENSE_LEN: usize = 16 + 12288;

/// What is sound has the same registers and count after additions, whether it was made dense first or not.
fn check_hyperloglog(engine: &mut Engine, bytes: &[u8]) {
    let mut sketch = [b"HYLL", bytes].concat();
    // A fuzzer seldom finds the right size by itself.
    if bytes.starts_with(&[0]) {
        sketch.resize(DENSE_LEN, bytes[bytes.len() - 1]);
    }
    _ = engine.execute(&[
        &b"MSET"[..],
        b"key",
        &sketch,
        b"dense",
        &sketch,
        b"merged",
        &sketch,
    ]);
    for line in ["PFCOUNT merged", "PFDEBUG DECODE key", "PFMERGE merged key"] {
        _ = run(engine, line);
    }
    let is_sound = succeeds(engine, &["PFDEBUG", "TODENSE", "dense"]);
    let [own, dense] = ["key", "dense"].map(|key| {
        let words: Vec<_> = [b"PFADD", key.as_bytes()]
            .into_iter()
            .chain(bytes.rchunks(2).take(20))
            .collect();
        let replies = [
            engine.execute(&words),
            engine.execute(&["PFCOUNT", key, "missing"]),
        ];
        _ = engine.execute(&["PFDEBUG", "TODENSE", key]);
        (replies, engine.execute(&["GETRANGE", key, "16", "-1"]))
    });
    assert!(!is_sound || own == dense);
}

/// The first byte is the length of a chunk at the end, and the header is between them.
fn check_bloom(engine: &mut Engine, bytes: &[u8]) {
    let [len, rest @ ..] = bytes else { return };
    let (header, chunk) = rest.split_at(rest.len().saturating_sub((*len).into()));
    if !succeeds(engine, &[&b"BF.LOADCHUNK"[..], b"key", b"1", header]) {
        return;
    }
    _ = engine.execute(&[
        &b"BF.LOADCHUNK"[..],
        b"key",
        (chunk.len() + 1).to_string().as_bytes(),
        chunk,
    ]);
    for item in ["a", "b", "c", "d", "e"] {
        if succeeds(engine, &["BF.ADD", "key", item]) {
            assert_eq!(engine.execute(&["BF.EXISTS", "key", item]), Value::Int(1));
        }
    }
    for line in [
        "BF.INFO key",
        "BF.CARD key",
        "BF.SCANDUMP key 0",
        "BF.SCANDUMP key 1",
    ] {
        assert!(!matches!(run(engine, line), Value::Error(_)), "{line}");
    }
    mortise_fuzz::check_round_trip(engine);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, bytes @ ..] = bytes else { return };
    [check_hyperloglog, check_bloom][usize::from(choice % 2)](&mut mortise_fuzz::engine(), bytes);
});
