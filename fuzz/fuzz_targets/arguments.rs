//! Any command takes any words: it answers in RESP, and leaves data that can be saved and loaded.
//!
//! The input is inline commands, served as a front would. An empty line changes to the other of two sessions, and
//! lets a second pass.
#![no_main]

use std::time::Duration;

use mortise_encodings::Rng;
use mortise_engine::disk::SimulatedDisk;
use mortise_engine::{Engine, ManualClock, SessionId, SessionState, Turn, Value};
use mortise_persistence::resp::Requests;

/// These can rightly take any time or memory.
const SKIPPED: [&str; 7] = [
    "debug",
    "eval",
    "eval_ro",
    "load",
    "pfselftest",
    "proto-max-bulk-len",
    "lua-memory-limit",
];

fn serve(engine: &mut Engine, session: SessionId, line: &[u8]) -> (SessionState, Vec<u8>) {
    let (mut input, mut requests, mut output) = (line.to_vec(), Requests::default(), Vec::new());
    _ = requests.parse(&mut input, usize::MAX);
    let is_skipped = |word: &[u8]| {
        SKIPPED
            .iter()
            .any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
    };
    if (0..requests.len()).any(|index| requests.get(index, &input).words().any(is_skipped)) {
        return (SessionState::Ready, output);
    }
    let mut turns = [Turn::new(
        session,
        &input,
        &requests,
        0,
        &mut output,
        usize::MAX,
    )];
    engine.reception().serve(&mut turns, &mut ());
    (turns[0].state(), output)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (disk, clock) = (SimulatedDisk::new(0), ManualClock::new(mortise_fuzz::START));
    let directives = [
        ("dir", "/data"),
        ("save", ""),
        ("client-output-buffer-limit", "normal 1mb 0 0"),
    ];
    let mut engine = mortise_fuzz::open(&disk, &clock, &directives).unwrap();
    let mut sessions = [(); 2].map(|()| (engine.open_session(), SessionState::Ready));
    // What a replica is sent is not all RESP.
    let may_replicate = bytes
        .windows(4)
        .any(|word| word.eq_ignore_ascii_case(b"sync"));
    let check_replies = |mut bytes: &[u8], state| {
        while !bytes.is_empty() && !may_replicate && state != SessionState::Dropped {
            _ = Value::read(&mut bytes).expect("a whole reply");
        }
    };
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        if line == b"\n" {
            sessions.reverse();
            clock.advance(Duration::from_secs(1));
            engine.tick(&mut ());
        } else {
            let (session, state) = &mut sessions[0];
            if *state != SessionState::Ready {
                engine.close_session(*session);
                *session = engine.open_session();
            }
            let output;
            (*state, output) = serve(&mut engine, *session, line);
            check_replies(&output, *state);
        }
        engine.reception().deliver(|delivery| {
            check_replies(delivery.bytes, delivery.state);
            for (_, state) in sessions
                .iter_mut()
                .filter(|(session, _)| *session == delivery.session)
            {
                *state = delivery.state;
            }
        });
        if engine.reception().has_shut_down() {
            return;
        }
    }
    engine.export("/copy").unwrap();
    mortise_fuzz::open(&disk, &clock, &[])
        .unwrap()
        .import("/copy")
        .unwrap();
});

/// What changes to single bytes seldom come upon.
const EDGES: &str = r#""" 0 -1 1 2 -2 255 65536 2147483647 2147483648 -2147483649 4294967295 4294967296 9007199254740993
    4611686018427387904 9223372036854775 9223372036854775806 9223372036854775807 -9223372036854775807
    -9223372036854775808 18446744073709551615 18446744073709551615-18446744073709551615 0-0 1e308 -1e308 5e-324 -0
    inf -inf nan ( [ * + - $ > #9223372036854775807"#;

// Half of the time, it puts an edge value or another of the input's words in the place of a word, or after it.
libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], len: usize, max_len: usize, seed: u32| {
    let (mut rng, input) = (Rng::new(seed.into()), &bytes[..len]);
    let blanks: Vec<_> = (0..len).filter(|&at| input[at] == b' ').collect();
    if blanks.is_empty() || rng.below(2) == 0 {
        return libfuzzer_sys::fuzzer_mutate(bytes, len, max_len);
    }
    let source = if rng.below(4) == 0 {
        input
    } else {
        EDGES.as_bytes()
    };
    let words: Vec<_> = source.split(u8::is_ascii_whitespace).collect();
    let start = blanks[rng.below(blanks.len())] + 1;
    let end = start
        + input[start..]
            .iter()
            .take_while(|byte| !byte.is_ascii_whitespace())
            .count();
    let rest = &input[if rng.below(5) == 0 { start - 1 } else { end }..];
    let mut changed = [&input[..start], words[rng.below(words.len())], rest].concat();
    changed.truncate(max_len);
    bytes[..changed.len()].copy_from_slice(&changed);
    changed.len()
});
