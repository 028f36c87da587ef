//! What several targets share.

use mortise_engine::disk::{Disk, SimulatedDisk};
use mortise_engine::{Config, Engine, ManualClock, OpenError, Value};

/// The time at which every clock starts.
pub const START: u64 = 1_800_000_000_000;

/// An engine with limits that keep a run small.
pub fn open(
    disk: &SimulatedDisk,
    clock: &ManualClock,
    directives: &[(&str, &str)],
) -> Result<Engine, OpenError> {
    let mut config = Config::default();
    config.set_machine_memory(1 << 20);
    let usual = [
        ("enable-debug-command", "yes"),
        ("proto-max-bulk-len", "1mb"),
        ("lua-memory-limit", "64mb"),
    ];
    usual
        .iter()
        .chain(directives)
        .for_each(|(name, value)| config.set(name, value).unwrap());
    Engine::builder()
        .config(config)
        .seed(1)
        .clock(clock.clone())
        .disk(disk.clone())
        .build()
}

/// Such an engine, with a disk and a clock of its own.
pub fn engine() -> Engine {
    open(&SimulatedDisk::new(0), &ManualClock::new(START), &[]).unwrap()
}

/// Runs a command that has no quotes.
pub fn run(engine: &mut Engine, line: &str) -> Value {
    engine.execute(&mortise_bench::words(line))
}

/// Runs a command, and says whether the reply is anything but an error.
pub fn succeeds(engine: &mut Engine, words: &[impl AsRef<[u8]>]) -> bool {
    !matches!(engine.execute(words), Value::Error(_))
}

/// Whatever loads must be saved, and come back the same.
pub fn check_file(bytes: &[u8]) {
    let disk = SimulatedDisk::new(0);
    disk.create("/file".as_ref())
        .unwrap()
        .write_at(bytes, 0)
        .unwrap();
    let mut engine = open(&disk, &ManualClock::new(START), &[]).unwrap();
    if engine.import("/file").is_ok() {
        check_round_trip(&mut engine);
    }
}

/// Whatever `RESTORE` takes must do so too.
pub fn check_payload(payload: &[u8]) {
    let mut engine = engine();
    _ = engine.execute(&[&b"FUNCTION"[..], b"RESTORE", payload]);
    if succeeds(&mut engine, &[&b"RESTORE"[..], b"key", b"0", payload]) {
        for line in [
            "XINFO STREAM key FULL",
            "XAUTOCLAIM key group bob 0 0",
            "XADD key * a 1",
            "BF.ADD key a",
        ] {
            _ = run(&mut engine, line);
        }
        check_round_trip(&mut engine);
    }
}

/// What the engine holds can be saved and loaded, and is the same in both formats.
pub fn check_round_trip(engine: &mut Engine) {
    let mut digests = Vec::new();
    for format in ["rdb", "image"] {
        _ = engine.execute(&["CONFIG", "SET", "snapshot-format", format]);
        engine.export("/copy").unwrap();
        _ = engine.execute(&["FLUSHALL", "SYNC"]);
        _ = engine.execute(&["FUNCTION", "FLUSH", "SYNC"]);
        engine.import("/copy").unwrap();
        digests.push(engine.execute(&["DEBUG", "DIGEST"]));
    }
    assert_eq!(digests[0], digests[1]);
}
