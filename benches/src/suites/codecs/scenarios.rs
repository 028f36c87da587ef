//! Compression as it runs by itself: in a cache, among several families of values, and when the values change.

use std::time::Duration;

use super::{Store, schemes};
use crate::error::Outcome;
use crate::results::{Layout, Results, Source, Table};
use crate::suites::Lab;
use crate::zipf::Zipf;

const SKEW: f64 = 0.9;

/// The cache's clock moves by a millisecond for so many requests.
const REQUESTS_PER_MILLI: usize = 100;

fn codecs(lab: &Lab<'_>) -> impl Iterator<Item = &'static str> + use<> {
    let schemes = schemes(lab.options, lab.base).into_iter();
    ["none"]
        .into_iter()
        .chain(schemes.map(|scheme| scheme.name()))
}

fn table(id: &str, title: &str, unit: &str, method: &str) -> Table {
    Table::new(format!("codecs/{id}"), title, unit, Layout::Cases)
        .method(method)
        .references(&["none"])
        .source(Source::Counted)
}

/// A cache that stores a value whenever a read misses.
pub(super) fn cache(
    case: &str,
    lines: &[Vec<u8>],
    lab: &Lab<'_>,
    results: &mut Results,
) -> Outcome {
    let mut plain = Store::open("none", &[], lab)?;
    let empty = plain.engine.memory().used;
    plain.fill("key:", 0, lines)?;
    let limit = (empty + (plain.engine.memory().used - empty) / 4).to_string();
    let directives = [("maxmemory", &*limit), ("maxmemory-policy", "allkeys-lru")];
    let requests = lab.scale.pick([2000, 100_000, 600_000]);
    let method = format!(
        "allkeys-lru, with a maxmemory of a quarter of what all values take plain. A miss stores the value. \
        Of {requests} reads with Zipf's exponent {SKEW}, at 100,000 a second, the second half is counted."
    );
    let zipf = Zipf::new(lines.len() as u32, SKEW);
    for codec in codecs(lab) {
        let mut rng = fastrand::Rng::with_seed(lab.options.seed);
        let mut by_rank: Vec<_> = (0..lines.len()).collect();
        rng.shuffle(&mut by_rank);
        let mut store = Store::open(codec, &directives, lab)?;
        let mut misses = 0;
        for request in 0..requests {
            let number = by_rank[zipf.rank(rng.f64())];
            let key = Store::key("key:", number);
            match store.engine.execute(&["GET", &key]).as_bytes() {
                Some(value) if value == lines[number] => {}
                Some(_) => return Err(format!("{codec} has changed a value").into()),
                None => {
                    misses += usize::from(request >= requests / 2);
                    store.set(&key, &lines[number])?;
                }
            }
            if request % REQUESTS_PER_MILLI == 0 {
                store.wait(Duration::from_millis(1));
            }
        }
        let blank = table("cache", "Misses in equal memory", "% of reads", &method);
        let share = misses as f64 / (requests / 2) as f64;
        results.open(blank).cell(codec, case).add(share * 100.0);
    }
    Ok(())
}

/// Several sets of values in one engine, at once and in turn.
pub(super) fn together(
    families: &[(&str, Vec<Vec<u8>>)],
    lab: &Lab<'_>,
    results: &mut Results,
) -> Outcome {
    let [(_, first), (second_name, second), ..] = families else {
        return Ok(());
    };
    for codec in codecs(lab) {
        for (case, has_prefixes) in [("a prefix each", true), ("one prefix", false)] {
            let mut store = Store::open(codec, &[], lab)?;
            let mut count = 0;
            for (letter, (_, lines)) in ('a'..='z').cycle().zip(families) {
                let letter = if has_prefixes { letter } else { 'y' };
                store.fill(&format!("ke{letter}:"), count, lines)?;
                count += lines.len();
            }
            let method = "All files of lines at once, with keys that tell them apart, and with keys that do not.";
            let blank = table("families", "Several families", "bytes a key", method);
            results.open(blank).cell(codec, case).add(store.settle());
        }
        for (case, earlier) in [
            ("in an empty engine", &[][..]),
            ("after the first file", first),
        ] {
            let mut store = Store::open(codec, &[], lab)?;
            store.fill("key:", second.len(), earlier)?;
            store.settle();
            store.fill("key:", 0, second)?;
            store.settle();
            for number in second.len()..second.len() + earlier.len() {
                _ = store.engine.execute(&["DEL", &Store::key("key:", number)]);
            }
            let method = format!(
                "The values of {second_name}, alone, or stored under the prefix of another file's values, which have a model \
                and are then deleted."
            );
            let blank = table("drift", "Drift", "bytes a key", &method);
            results.open(blank).cell(codec, case).add(store.settle());
        }
    }
    Ok(())
}
