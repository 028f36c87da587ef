//! What several targets share.

use std::cell::RefCell;

use mortise_engine::disk::{Disk, SimulatedDisk};
use mortise_engine::{Config, Engine, ManualClock, Value};

thread_local! {
    static ENGINE: RefCell<Engine> = {
        let mut engine = Engine::builder().seed(1).build().unwrap();
        engine.execute(&["CONFIG", "SET", "lua-memory-limit", "64mb"]);
        RefCell::new(engine)
    };
}

/// Runs a script on two arguments, and panics unless it returns 1.
pub fn check_in_lua(script: &str, (first, second): (&[u8], &[u8])) {
    let reply =
        ENGINE.with_borrow_mut(|engine| engine.execute(&[b"EVAL", script.as_bytes(), b"0", first, second]));
    assert!(reply == Value::Int(1), "{reply}");
}

/// An engine on a disk that holds `bytes` under the name `/file`.
fn engine_with(bytes: &[u8]) -> Engine {
    let (disk, mut config) = (SimulatedDisk::new(0), Config::default());
    disk.create("/file".as_ref()).unwrap().write_at(bytes, 0).unwrap();
    for (name, value) in
        [("enable-debug-command", "yes"), ("proto-max-bulk-len", "1mb"), ("lua-memory-limit", "64mb")]
    {
        config.set(name, value).unwrap();
    }
    Engine::builder()
        .config(config)
        .seed(1)
        .clock(ManualClock::new(1_800_000_000_000))
        .disk(disk)
        .build()
        .unwrap()
}

/// Whatever loads must be saved, and come back the same.
pub fn check_file(bytes: &[u8]) {
    let mut engine = engine_with(bytes);
    if engine.import("/file").is_ok() {
        check_round_trip(&mut engine);
    }
}

/// Whatever `RESTORE` takes must do so too.
pub fn check_payload(payload: &[u8]) {
    let mut engine = engine_with(b"");
    engine.execute(&[&b"FUNCTION"[..], b"RESTORE", payload]);
    if !matches!(engine.execute(&[&b"RESTORE"[..], b"key", b"0", payload]), Value::Error(_)) {
        for line in
            ["XINFO STREAM key FULL", "XAUTOCLAIM key group bob 0 0", "XADD key * a 1", "BF.ADD key a"]
        {
            engine.execute(&line.split(' ').collect::<Vec<_>>());
        }
        check_round_trip(&mut engine);
    }
}

fn check_round_trip(engine: &mut Engine) {
    let mut digests = Vec::new();
    for format in ["rdb", "image"] {
        engine.execute(&["CONFIG", "SET", "snapshot-format", format]);
        engine.export("/copy").unwrap();
        engine.execute(&["FLUSHALL", "SYNC"]);
        engine.execute(&["FUNCTION", "FLUSH", "SYNC"]);
        engine.import("/copy").unwrap();
        digests.push(engine.execute(&["DEBUG", "DIGEST"]));
    }
    assert_eq!(digests[0], digests[1]);
}
