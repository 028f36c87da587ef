//! Takes the kit's steps as a fuzzer's bytes dictate.
//!
//! ```text
//! | type | rung | settings (2) | seed (3) | length | seed (3) | length | ...
//! ```
//!
//! Each seed stands for one step, whatever comes before it, so a fuzzer can splice scripts. A high length makes it a
//! burst of steps of one kind, which is how a short script grows a collection to thousands of items, and drains it.

use std::mem::discriminant;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::{Subject, list, map, run, settings, stream, string, zset};
use crate::choice::Encodings;
use crate::ladder::{Ladder, Rung};
use crate::random::HashSeed;

/// The most steps that are drawn for one script.
const MOST_DRAWS: usize = 6000;

/// Panics unless the registered encoding that `script` picks behaves as its type, under the writes that it spells.
/// Any bytes are a script.
pub fn check_script(encodings: &Encodings, script: &[u8]) {
    check(encodings, None, script);
}

/// As [`check_script`], for only the encodings that have this name.
pub fn check_script_for(encodings: &Encodings, name: &str, script: &[u8]) {
    check(encodings, Some(name), script);
}

fn check(encodings: &Encodings, name: Option<&str>, script: &[u8]) {
    let Some((&[kind, rung, settings @ ..], words)) = script.split_first_chunk::<4>() else {
        return;
    };
    let script = Script {
        name,
        rung: rung.into(),
        settings,
        words: words.as_chunks().0,
    };
    match kind % 6 {
        0 => script.run_on::<string::Modelled>(&encodings.string),
        1 => script.run_on::<list::Modelled>(&encodings.list),
        2 => script.run_on::<map::Modelled<_>>(&encodings.hash),
        3 => script.run_on::<map::Modelled<_>>(&encodings.set),
        4 => script.run_on::<zset::Modelled>(&encodings.zset),
        _ => script.run_on::<stream::Modelled>(&encodings.stream),
    }
}

struct Script<'a> {
    name: Option<&'a str>,
    rung: usize,
    settings: [u8; 2],
    words: &'a [[u8; 4]],
}

impl Script<'_> {
    fn run_on<S: Subject>(&self, ladder: &Ladder<S::Value>) {
        let is_wanted = |rung: &&Rung<_>| self.name.is_none_or(|name| rung.name() == name);
        let rungs: Vec<_> = ladder.registered().iter().filter(is_wanted).collect();
        if rungs.is_empty() {
            return;
        }
        let (strategy, mut steps, mut draws_left) = (S::steps(), Vec::new(), MOST_DRAWS);
        for [seed @ .., length] in self.words {
            let count = (1 + usize::from(length.saturating_sub(223)) * 48).min(draws_left);
            draws_left -= count;
            // Rare steps are the costly ones, and stay rare in a burst.
            let mut kind = None;
            let is_alike =
                |step: &S::Step| *kind.get_or_insert(discriminant(step)) == discriminant(step);
            steps.extend(draws(&strategy, seed).take(count).filter(is_alike));
        }
        let settings = draws(&settings(), &self.settings)
            .next()
            .expect("the draws are endless");
        let period = 1 + steps.len() / 16;
        run::<S>(rungs[self.rung % rungs.len()], &settings, steps, period);
    }
}

/// The values that `seed` stands for.
fn draws<S: Strategy>(strategy: &S, seed: &[u8]) -> impl Iterator<Item = S::Value> {
    let seed = [0, 1].map(|half| HashSeed(half).hash(seed).to_le_bytes());
    let rng = TestRng::from_seed(RngAlgorithm::XorShift, seed.as_flattened());
    let mut runner = TestRunner::new_with_rng(Config::default(), rng);
    std::iter::repeat_with(move || {
        strategy
            .new_tree(&mut runner)
            .expect("no strategy filters")
            .current()
    })
}
