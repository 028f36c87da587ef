//! The small grammars: quoted words, glob patterns and numbers. The first byte chooses one.
#![no_main]

use std::cell::RefCell;

use mortise_engine::{Engine, Value};
use mortise_persistence::resp::{quote_word, split_words};

thread_local! {
    static ENGINE: RefCell<Engine> = RefCell::new(mortise_fuzz::engine());
}

/// Any word survives quoting, and so does any line that can be split.
fn check_words(line: &[u8]) {
    assert_eq!(
        split_words(quote_word(line).as_bytes()),
        Ok(vec![line.to_vec()])
    );
    if let Ok(words) = split_words(line) {
        let quoted: Vec<_> = words.iter().map(|word| quote_word(word)).collect();
        assert_eq!(split_words(quoted.join(" ").as_bytes()), Ok(words));
    }
}

/// Reads a class up to its end, and gives the ranges that it holds.
fn class(pattern: &mut &[u8]) -> Vec<[u8; 2]> {
    let mut ranges = Vec::new();
    while let Some(&first) = pattern.split_off_first().filter(|&&first| first != b']') {
        let (range, len) = match (first, *pattern) {
            (b'\\', &[byte, ..]) => ([byte, byte], 1),
            (_, &[b'-', last, ..]) => ([first, last], 2),
            _ => ([first, first], 0),
        };
        ranges.push(range);
        *pattern = &pattern[len..];
    }
    ranges
}

/// Follows every way of matching at once: `reached[n]` is whether the pattern so far can take `n` bytes.
fn glob_model(mut pattern: &[u8], text: &[u8]) -> bool {
    if text.is_empty() {
        return matches!(pattern, b"" | b"*");
    }
    let mut reached: Vec<_> = (0..=text.len()).map(|len| len == 0).collect();
    while let Some(&symbol) = pattern.split_off_first() {
        let (is_negated, ranges) = match symbol {
            b'*' => {
                (1..reached.len()).for_each(|len| reached[len] |= reached[len - 1]);
                continue;
            }
            b'?' => (true, Vec::new()),
            b'[' => (
                pattern.starts_with(b"^") && pattern.split_off_first().is_some(),
                class(&mut pattern),
            ),
            b'\\' => (
                false,
                vec![[*pattern.split_off_first().unwrap_or(&symbol); 2]],
            ),
            _ => (false, vec![[symbol; 2]]),
        };
        let takes = |byte: u8| {
            let mut ranges = ranges.iter().map(|range| range.map(u8::cast_signed));
            is_negated
                != ranges
                    .any(|[one, other]| (one.min(other)..=one.max(other)).contains(&(byte as i8)))
        };
        reached = [false]
            .into_iter()
            .chain(
                text.iter()
                    .zip(reached)
                    .map(|(&byte, was)| was && takes(byte)),
            )
            .collect();
    }
    reached[text.len()]
}

/// The first line is a pattern, and the rest is a key.
fn check_glob(engine: &mut Engine, bytes: &[u8]) {
    let mut parts = bytes[..bytes.len().min(200)].splitn(2, |&byte| byte == b'\n');
    let [pattern, key] = [(); 2].map(|()| parts.next().unwrap_or_default());
    _ = engine.execute(&[b"SET", key, b"1"]);
    let expected = Vec::from_iter(glob_model(pattern, key).then(|| Value::Bulk(key.into())));
    assert_eq!(engine.execute(&[b"KEYS", pattern]), Value::Array(expected));
    _ = engine.execute(&[b"DEL", key]);
}

fn standard<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// A score is what the standard library reads, is printed without loss, and is the same as a bound.
fn check_double(engine: &mut Engine, text: &[u8]) {
    _ = engine.execute(&[b"ZADD", &b"key"[..], text, b"member"]);
    let count = engine.execute(&[b"ZCOUNT", &b"key"[..], text, text]);
    let expected = standard::<f64>(text);
    match engine.execute(&["ZSCORE", "key", "member"]) {
        Value::Bulk(printed) => {
            let score = standard::<f64>(&printed).unwrap();
            assert_eq!(expected.unwrap_or(score), score);
            assert_eq!(count, Value::Int(1));
            assert_eq!(
                engine.execute(&[b"ZCOUNT", &b"key"[..], &printed, &printed]),
                count
            );
        }
        _ => assert!(!expected.is_some_and(f64::is_normal)),
    }
}

/// A sum is near what a double gives, to the 17 places that are printed, and can be added to.
fn check_long_double(engine: &mut Engine, text: &[u8]) {
    let expected = standard::<f64>(text).filter(|number| number.is_normal());
    match engine.execute(&[b"INCRBYFLOAT", &b"key"[..], text]) {
        Value::Bulk(printed) => {
            let sum = standard::<f64>(&printed).unwrap();
            assert!(
                expected.is_none_or(|number| (sum - number).abs() <= 1e-17 + number.abs() * 1e-15)
            );
            assert!(mortise_fuzz::succeeds(engine, &["INCRBYFLOAT", "key", "0"]));
        }
        _ => assert!(expected.is_none() || text.len() > 5000),
    }
}

/// An integer is taken only in its plainest spelling, and any text is stored as it is.
fn check_integer(engine: &mut Engine, text: &[u8]) {
    let expected = standard::<i64>(text).filter(|number| number.to_string().as_bytes() == text);
    _ = engine.execute(&[b"SET", &b"key"[..], text]);
    assert_eq!(engine.execute(&["GET", "key"]), Value::Bulk(text.into()));
    match engine.execute(&["INCRBY", "key", "0"]) {
        Value::Int(number) => assert_eq!(Some(number), expected),
        _ => assert_eq!(None, expected),
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, text @ ..] = bytes else { return };
    ENGINE.with_borrow_mut(|engine| {
        match choice % 5 {
            0 => check_words(text),
            1 => check_glob(engine, text),
            2 => check_double(engine, text),
            3 => check_long_double(engine, text),
            _ => check_integer(engine, text),
        }
        _ = engine.execute(&["DEL", "key"]);
    });
});
