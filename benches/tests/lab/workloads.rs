//! A user's own traffic on servers: mixes in TOML, and logs that are replayed.

use tempfile::TempDir;

use crate::formats::{aof, monitor, snapshot};
use crate::suites::{measured, read, results, tiny};

const MIX: &str = r#"
about = "Carts."
records = 50
load = ["SET 'cart {{tag}}:{id}' {value:20-300}"]

[[operation]]
weight = 9
commands = [{ send = "GET 'cart {{tag}}:{id}'", reply = "{value:20-300}" }]

[[operation]]
pick = "uniform"
commands = ["HINCRBY visits {id:3} {random:1-5}", "HGETALL visits", { send = "GET none", reply = "{null}" }]
"#;

fn with_file(name: &str, content: impl AsRef<[u8]>) -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    folder
}

#[test]
fn a_mix_runs_in_place_of_the_built_in_jobs_however_it_was_saved() {
    let folder = with_file(
        "carts.toml",
        format!("\u{feff}{}", MIX.replace('\n', "\r\n")),
    );
    for filter in ["", "servers "] {
        let jobs = tiny(&folder, &format!("{filter}--workload carts.toml --list"));
        assert_eq!(jobs.unwrap(), "servers/workloads/carts\n");
    }
    tiny(&folder, "--workload carts.toml").unwrap();
    assert_eq!(
        measured(&results(&folder), "servers/workloads/cpu", "case"),
        ["carts"]
    );
}

#[test]
fn a_fault_in_a_mix_or_a_wrong_reply_is_named() {
    for (old, new, cause) in [
        ("records", "recods", "unknown field `recods`"),
        ("records = 50", "records = 0", "records is from 1"),
        ("weight = 9", "weight = -1", "a weight is"),
        ("{id:3}", "{ib}", "\"ib\" is no placeholder"),
        ("HGETALL visits", "FLUSHALL", "commands on keys"),
        (
            "HGETALL visits",
            "MIGRATE host 1 visits 0 1",
            "but for MIGRATE",
        ),
        ("HGETALL visits", "LLEN visits", "it answered \"-WRONGTYPE"),
        (
            "reply = \"{value:20-300}\"",
            "reply = \"{value:5}\"",
            "where \"$5\" was due",
        ),
    ] {
        let folder = with_file("mix.toml", MIX.replace(old, new));
        let error = tiny(&folder, "--workload mix.toml").unwrap_err();
        assert!(error.contains(cause), "{new}: {error}");
    }
}

#[test]
fn a_log_replays_over_its_snapshot_and_its_errors_are_told() {
    let commands =
        "LPUSH text x\nBLPOP none 0\n3 LPUSH text x\nSHUTDOWN\nCONFIG SET maxmemory 1\nSET a 1";
    let folder = with_file("day.log", monitor(commands));
    std::fs::write(folder.path().join("data.rdb"), snapshot("SET text x")).unwrap();
    let output = tiny(&folder, "--replay day.log").unwrap();
    assert!(
        output.contains("left out: \"config\" 1, \"shutdown\" 1"),
        "{output}"
    );
    assert!(!read(&folder, "out/report.md").contains("got an error"));

    tiny(
        &folder,
        "--replay day.log --snapshot data.rdb --variant list-encoding=quicklist",
    )
    .unwrap();
    assert!(
        read(&folder, "out/report.md")
            .contains("1 commands got an error. The first was -WRONGTYPE")
    );
    assert_eq!(
        measured(&results(&folder), "replay/memory", "subject").len(),
        3
    );

    let with_base = [snapshot("SET text x"), aof("LPUSH text x")].concat();
    std::fs::write(folder.path().join("b.aof"), with_base).unwrap();
    tiny(&folder, "--replay b.aof").unwrap();
    assert!(read(&folder, "out/report.md").contains("WRONGTYPE"));
    let error = tiny(&folder, "--replay day.log --snapshot day.log").unwrap_err();
    assert!(error.contains("no sound snapshot"), "{error}");
    let error = tiny(&folder, "--replay data.rdb").unwrap_err();
    assert!(error.contains("is a snapshot"), "{error}");
}
