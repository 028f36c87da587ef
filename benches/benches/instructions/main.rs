//! Counts the instructions of pipelined commands, from their bytes to their replies. With `MORTISE_FIGURES=check` it
//! fails if a count is well above its figure in `figures.txt`, and with `write` it rewrites that file.
//!
//! A count does not depend on what else the machine is doing. It needs valgrind and `gungraun-runner`.
#![allow(missing_docs, unreachable_pub)]

mod cases;
mod figures;

use std::path::PathBuf;
use std::{env, fs};

use cases::{Case, MEMBERS, Setting};
use figures::Figures;
use gungraun::{
    Callgrind, LibraryBenchmarkConfig, library_benchmark, library_benchmark_group, main,
};
use mortise_bench::words;
use mortise_engine::{Config, Engine, ManualClock, SessionId, Turn, Value};
use mortise_persistence::resp::{Requests, write_command};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

const COMMANDS: usize = 500;
const FIGURES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/benches/instructions/figures.txt"
);

/// Has the C library copy and compare with the routines that every x86-64 processor runs.
const PLAIN_LIBC: &str =
    "glibc.cpu.hwcaps=-AVX2,-AVX,-AVX_Fast_Unaligned_Load,-ERMS,-FMA,-SSSE3,-SSE4_1,-SSE4_2";
/// Keeps the allocator from looking at the clock or counting the processors.
const PLAIN_ALLOCATOR: &str = "narenas:1,dirty_decay_ms:-1,muzzy_decay_ms:-1";

struct Pipeline {
    case: Case,
    engine: Engine,
    session: SessionId,
    input: Vec<u8>,
    output: Vec<u8>,
}

fn run(engine: &mut Engine, line: &str) -> Value {
    let reply = engine.execute(&words(line));
    assert!(!matches!(reply, Value::Error(_)), "{line}: {reply}");
    reply
}

fn prepare(case: Case) -> Pipeline {
    let (mut config, clock) = (Config::default(), ManualClock::new(1_800_000_000_000));
    case.directives
        .iter()
        .for_each(|(name, value)| config.set(name, value).unwrap());
    let mut engine = Engine::builder()
        .config(config)
        .seed(1)
        .clock(clock)
        .build()
        .unwrap();
    let (session, mut input) = (engine.open_session(), Vec::new());
    (0..MEMBERS).for_each(|number| _ = run(&mut engine, &case.line(case.fill, number)));
    if case.setting == Setting::Full {
        let limit = engine.memory().used - engine.memory().not_counted_for_eviction;
        _ = run(&mut engine, &format!("CONFIG SET maxmemory {limit}"));
    }
    // One more command goes first, uncounted, to pay for what happens only once.
    let mut lines = (0..=COMMANDS).map(|number| case.line(case.command, number * 767 % MEMBERS));
    lines.next().inspect(|first| _ = run(&mut engine, first));
    lines.for_each(|line| write_command(&mut input, &words(&line)));
    Pipeline {
        case,
        engine,
        session,
        input,
        output: Vec::with_capacity(1 << 20),
    }
}

/// Panics unless the commands have done what their case is named for.
fn check(
    Pipeline {
        case,
        mut engine,
        output,
        ..
    }: Pipeline,
) {
    let (name, mut output) = (&case.name, &output[..]);
    for _ in 0..COMMANDS {
        let reply = Value::read(&mut output).expect("each command has a reply");
        let is_empty = matches!(&reply, Value::Array(items) if items.is_empty());
        assert!(
            !is_empty && !matches!(reply, Value::Error(_) | Value::Null),
            "{name}: {reply}"
        );
    }
    match case.setting {
        Setting::Plain => {}
        Setting::Small => {
            let rung = run(&mut engine, &case.line("OBJECT ENCODING @", 0));
            assert!(
                matches!(&rung, Value::Bulk(rung) if rung == b"listpack" || rung == b"intset"),
                "{name}: {rung}"
            );
        }
        Setting::Full => {
            assert!(
                engine.stats().evicted_keys > COMMANDS as u64 / 2,
                "{name} evicts too little"
            )
        }
    }
}

#[library_benchmark]
#[benches::case(iter = cases::all(), setup = prepare, teardown = check)]
fn serve(mut pipeline: Pipeline) -> Pipeline {
    let Pipeline {
        engine,
        session,
        input,
        output,
        ..
    } = &mut pipeline;
    let mut requests = Requests::default();
    requests.parse(input, usize::MAX).unwrap();
    engine.reception().serve(
        &mut [Turn::new(*session, input, &requests, 0, output, usize::MAX)],
        &mut (),
    );
    pipeline
}

/// Where the runner leaves Callgrind's profiles.
fn profiles() -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR"))
        .with_file_name("gungraun/mortise-bench/instructions/engine")
}

/// The instructions a command that the runner has counted for the case of this number.
fn count(number: usize) -> Option<u64> {
    let path = profiles().join(format!(
        "serve.case_{number}/callgrind.serve.case_{number}.out"
    ));
    let profile = fs::read_to_string(path).ok()?;
    let total: u64 = profile
        .lines()
        .find_map(|line| line.strip_prefix("totals: ")?.parse().ok())?;
    Some(total / COMMANDS as u64).filter(|&count| count > 0)
}

/// The figures are those of the profile `counted`, so no run is held against them unasked.
fn judge() {
    let Ok(mode) = env::var("MORTISE_FIGURES") else {
        return;
    };
    assert!(
        mode == "check" || mode == "write",
        "MORTISE_FIGURES is check or write"
    );
    let mut counts = Figures::new();
    for (number, Case { name, .. }) in cases::all().into_iter().enumerate() {
        let count = count(number).unwrap_or_else(|| panic!("{name} has not been counted"));
        assert!(
            counts.insert(name, count).is_none(),
            "two cases have one name"
        );
    }
    if mode == "write" {
        fs::write(FIGURES, figures::render(&counts)).unwrap();
    }
    let faults = figures::faults(&counts, &fs::read_to_string(FIGURES).unwrap());
    assert!(
        faults.is_empty(),
        "the counts do not match {FIGURES}:\n{}",
        faults.join("\n")
    );
}

library_benchmark_group!(name = engine, benchmarks = serve);
main!(
    config = LibraryBenchmarkConfig::default()
        .tool(Callgrind::with_args(["--cache-sim=no"]))
        .envs([
            ("GLIBC_TUNABLES", PLAIN_LIBC),
            ("_RJEM_MALLOC_CONF", PLAIN_ALLOCATOR)
        ]),
    // An earlier run's profile must not pass for this one's.
    setup = _ = fs::remove_dir_all(profiles()),
    teardown = judge(),
    library_benchmark_groups = engine
);
