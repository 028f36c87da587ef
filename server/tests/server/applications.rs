//! Real libraries, whose programs are in `applications/`.

use std::path::Path;
use std::process::Command;

use crate::harness::Server;

fn check(interpreter: &str, program: &str) {
    let (server, folder) =
        (Server::start(&[]), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/applications"));
    let output =
        Command::new(interpreter).arg(folder.join(program)).arg(server.port.to_string()).output().unwrap();
    let text = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&text));
    assert!(!server.connect().run("INFO memory").contains("number_of_cached_scripts:0"));
}

#[test]
#[ignore = "needs Node.js and BullMQ"]
fn bullmq_runs_jobs() {
    check("node", "bullmq.mjs");
}

#[test]
#[ignore = "needs Python and redis-py"]
fn the_lock_of_redis_py_excludes() {
    check("python3", "lock.py");
}
