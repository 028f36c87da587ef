//! The conformance kit: one suite for every encoding of a type, ours or yours.
//!
//! Each check applies seeded random writes to an encoding and to a plain model, and panics with a shrunk
//! example when they differ. It tries the extremes of its parameters, calls `validate`, compares `heap_bytes` with what the allocator saw,
//! and scans while it writes. A small encoding may refuse any write, if it changes nothing.
//!
//! `mortise_engine::conformance` runs these checks too, and then changes values while they are being saved.
//!
//! ```
//! use mortise_encodings::conformance::{self, CountingAllocator};
//!
//! #[global_allocator]
//! static ALLOCATOR: CountingAllocator = CountingAllocator;
//!
//! # fn main() {
//! let encodings = mortise_encodings::Encodings::default();
//! conformance::check_string(encodings.string.large());
//! # }
//! ```

/// Panics with what was expected of a call and what was seen, unless they are equal.
macro_rules! expect {
    ($what:expr, $seen:expr, $expected:expr $(,)?) => {
        match (&$seen, &$expected) {
            (seen, expected) if seen == expected => {}
            (seen, expected) => $crate::conformance::differ($what, &seen, &expected),
        }
    };
}

mod allocator;
mod codec;
mod list;
mod map;
mod scan;
mod script;
mod stream;
mod string;
#[cfg(test)]
mod tests;
mod zset;

pub use codec::{check_codec, check_codec_script};

use std::fmt::Debug;
use std::ops::DerefMut;

pub use allocator::{CountingAllocator, freed_by, live_bytes};
pub use list::check_list;
pub use map::{check_hash, check_set};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
pub use script::{check_script, check_script_for};
pub use stream::check_stream;
pub use string::check_string;
pub use zset::check_zset;

use crate::defrag::Defrag;
use crate::encoding::{DoesNotFit, Encoding};
use crate::ladder::Rung;
use crate::parameter::Parameters;
use crate::random::{HashSeed, Rng};
use crate::settings::{Limits, Settings};

/// A value and its model.
trait Subject: Sized {
    type Value: Clone + DerefMut<Target: Encoding>;
    type Step: Clone + Debug;

    fn steps() -> impl Strategy<Value = Self::Step>;
    fn new(value: Self::Value) -> Self;
    /// Takes the step on both sides, or on neither.
    fn apply(&mut self, step: Self::Step, settings: &Settings) -> Result<(), DoesNotFit>;
    /// Panics unless the value holds what the model does.
    fn compare(&self);
    /// A subject with a copy of the value and of the model.
    fn fork(&self) -> Self;
    fn value(&self) -> &Self::Value;
    fn value_mut(&mut self) -> &mut Self::Value;
    fn memory(value: &Self::Value) -> usize;
    fn into_value(self) -> Self::Value;
}

fn check<S: Subject>(rung: &Rung<S::Value>) {
    let config = Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let cases = (settings(), prop::collection::vec(S::steps(), 0..150));
    let outcome = TestRunner::new(config).run(&cases, |(settings, steps)| {
        run::<S>(rung, &settings, steps, 8);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{} does not conform: {failure}", rung.name());
    }
}

/// Takes the steps, and compares all that the value holds once in each `period` of them.
fn run<S: Subject>(rung: &Rung<S::Value>, settings: &Settings, steps: Vec<S::Step>, period: usize) {
    let settings = &Settings {
        parameters: Parameters::drawn(rung.parameters(), &mut Rng::new(settings.seed.0)),
        ..settings.clone()
    };
    let mut subject = S::new(rung.make(settings));
    expect!(
        "name(), which must be the registered one",
        subject.value().name(),
        rung.name()
    );
    let (mut copy, measures_copy) = (subject.fork(), steps.len() % 3 == 2);
    let mut defrag_path = Vec::new();
    for (number, step) in steps.into_iter().enumerate() {
        _ = subject
            .value_mut()
            .defragment(&mut Defrag::new(&mut defrag_path, 500, &|_| true));
        let outcome = subject.apply(step, settings);
        assert!(
            outcome.is_ok() || !rung.is_large(),
            "a large encoding takes every write"
        );
        if outcome.is_err() || number % period == 0 {
            verify(&subject);
        }
        if number % (5 * period) == 5 * period / 2 {
            verify(&copy);
            copy = subject.fork();
        }
    }
    verify(&copy);
    verify(&subject);
    // The two may share memory, so only the one that goes last can be measured.
    let (first, last) = if measures_copy {
        (subject, copy)
    } else {
        (copy, subject)
    };
    drop(first);
    let claimed = S::memory(last.value());
    expect!(
        "heap_bytes is not what the allocator saw",
        claimed,
        allocator::freed_by(last.into_value())
    );
}

/// Long values are shown around their first difference.
#[track_caller]
fn differ(what: &str, seen: &dyn Debug, expected: &dyn Debug) -> ! {
    const CONTEXT: usize = 100;
    let texts = [expected, seen].map(|value| format!("{value:?}"));
    let alike = texts[0]
        .chars()
        .zip(texts[1].chars())
        .take_while(|(one, other)| one == other)
        .count();
    let skipped = alike.saturating_sub(CONTEXT);
    let [expected, seen] = texts.map(|text| {
        let shown: String = text.chars().skip(skipped).take(3 * CONTEXT).collect();
        let ellipsis = |is_cut| if is_cut { "…" } else { "" };
        format!(
            "{}{shown}{}",
            ellipsis(skipped > 0),
            ellipsis(!text.ends_with(&shown))
        )
    });
    panic!("{what}\n  expected: {expected}\n      seen: {seen}")
}

fn verify<S: Subject>(subject: &S) {
    expect!("validate()", subject.value().validate(), Ok(()));
    subject.compare();
}

fn settings() -> impl Strategy<Value = Settings> {
    let entries = prop::sample::select(&[0, 5, 128, 600][..]);
    let list_size = prop::sample::select(&[-2, -1, 1, 4, 128][..]);
    (
        entries,
        prop::sample::select(&[8, 64, 5000][..]),
        list_size,
        0..3_usize,
        any::<u64>(),
    )
        .prop_map(
            |(entries, value, list_listpack_size, list_compress_depth, seed)| {
                let limits = Limits { entries, value };
                Settings {
                    hash_listpack: limits,
                    set_listpack: limits,
                    zset_listpack: limits,
                    set_intset_entries: entries,
                    list_listpack_size,
                    list_compress_depth,
                    list_plain_len: if seed % 4 == 0 { 50 } else { usize::MAX },
                    stream_node_bytes: value * 40,
                    stream_node_entries: entries,
                    seed: HashSeed(seed),
                    parameters: Parameters::default(),
                }
            },
        )
}

/// Items that repeat often, and that sit on the edges of the encodings' forms.
fn item() -> impl Strategy<Value = Vec<u8>> {
    let near_a_width = (0..64_u32, -1..=1_i64, any::<bool>()).prop_map(|(bits, step, negate)| {
        (1_i64 << bits)
            .wrapping_add(step)
            .wrapping_mul(if negate { -1 } else { 1 })
    });
    let not_quite_integers =
        prop::sample::select(&["", "-0", "007", "+1", " 1", "9223372036854775808"][..]);
    let lengths = prop::sample::select(&[9, 63, 64, 65, 254, 255, 256, 4095, 4096, 9000][..]);
    prop_oneof![
        6 => (0..30_u32).prop_map(numbered),
        2 => near_a_width.prop_map(|value| value.to_string().into_bytes()),
        1 => not_quite_integers.prop_map(|text| text.as_bytes().to_vec()),
        3 => prop::collection::vec(prop::sample::select(&b"ab\0\xff"[..]), 1..4),
        1 => lengths.prop_map(|len| vec![b'x'; len]),
    ]
}

/// The items of the steps that write many at once.
fn numbered(number: u32) -> Vec<u8> {
    number.to_string().into_bytes()
}

/// A run of [`numbered`] items, now and then long enough to make a table split.
fn run_of_numbers() -> impl Strategy<Value = std::ops::Range<u32>> {
    let start = prop_oneof![3 => 0..600_u32, 1 => 0..9000_u32];
    (start, prop_oneof![3 => 1..40_u32, 1 => 400..900_u32])
        .prop_map(|(start, len)| start..start + len)
}

/// Two positions in `0..=len`, in order.
fn range_within(len: usize, (one, other): (usize, usize)) -> std::ops::Range<usize> {
    let start = one % (len + 1);
    start..start + other % (len - start + 1)
}

/// Panics unless `pick` draws each of a few items about equally often, and nothing else.
fn check_fairness(
    items: Vec<Vec<u8>>,
    mut pick: impl FnMut(&mut crate::random::Rng) -> Option<Vec<u8>>,
) {
    let mut rng = crate::random::Rng::new(items.len() as u64);
    if items.is_empty() || items.len() > 12 {
        return assert_eq!(
            pick(&mut rng).map(|item| items.contains(&item)),
            (!items.is_empty()).then_some(true)
        );
    }
    let picks: Vec<_> = (0..items.len() * 100).map(|_| pick(&mut rng)).collect();
    for item in items {
        let count = picks
            .iter()
            .filter(|pick| pick.as_ref() == Some(&item))
            .count();
        assert!(
            (45..=160).contains(&count),
            "an item was picked {count} times where 100 is fair"
        );
    }
}
