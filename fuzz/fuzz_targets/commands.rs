//! Two engines that differ in every choice of encoding answer any sequence of commands alike.
#![no_main]

use mortise_bench::compare;
use mortise_bench::generator::Generator;
use mortise_encodings::{Encodings, Ladder};
use mortise_engine::{Config, Engine, ManualClock};

/// Chooses the large rung whose turn it is, and all small rungs or none.
fn choose<V>(ladder: &mut Ladder<V>, turn: usize, has_small_rungs: bool) {
    let names = |is_large: bool| -> Vec<_> {
        ladder
            .registered()
            .iter()
            .filter(|rung| rung.is_large() == is_large)
            .map(|rung| rung.name())
            .collect()
    };
    let (large, small) = (
        names(true),
        if has_small_rungs {
            names(false)
        } else {
            Vec::new()
        },
    );
    ladder
        .choose_large(large[turn % large.len()])
        .and(ladder.choose_small(&small))
        .unwrap();
}

fn engine(turn: usize, has_small_rungs: bool) -> Engine {
    let mut config = Config::default();
    let Encodings {
        string,
        list,
        hash,
        set,
        zset,
        stream,
        ..
    } = config.encodings_mut();
    choose(string, turn, has_small_rungs);
    choose(list, turn, has_small_rungs);
    choose(hash, turn, has_small_rungs);
    choose(set, turn, has_small_rungs);
    choose(zset, turn, has_small_rungs);
    choose(stream, turn, has_small_rungs);
    Engine::builder()
        .config(config)
        .seed(1)
        .clock(ManualClock::new(1_800_000_000_000))
        .build()
        .unwrap()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&turn, bytes)) = bytes.split_first() else {
        return;
    };
    let engines = [
        &mut engine(turn.into(), true),
        &mut engine(usize::from(turn) + 1, false),
    ];
    compare::engines(&mut Generator::scripted(bytes.into()), usize::MAX, engines)
        .unwrap_or_else(|error| panic!("{error}"));
});
