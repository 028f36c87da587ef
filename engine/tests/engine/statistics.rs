//! What the engine tells of the commands that it runs.

use mortise_engine::disk::SimulatedDisk;

use crate::Rig;

/// The calls, rejected calls and failed calls of a command.
fn counts(rig: &mut Rig, command: &str) -> String {
    let info = rig.run("INFO commandstats");
    let line = info
        .split("\\r\\n")
        .find(|line| line.starts_with(&format!("cmdstat_{command}:")))
        .unwrap();
    line.split([':', ','])
        .filter_map(|field| field.split_once("calls="))
        .map(|(_, count)| count)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn a_call_is_counted_once_as_run_failed_or_rejected() {
    let mut rig = Rig::new();
    let [waiter] = rig.sessions();
    for line in [
        "SET a x",
        "INCR a",
        "INCR",
        "EVAL return(redis.call('INCR','a')) 0",
        "EVAL return{err='MINE\x0bx\ty'} 0",
    ] {
        rig.run(line);
    }
    rig.call(waiter, "BLPOP list 0");
    rig.run_all("RPUSH list x");
    rig.call(waiter, "BLPOP list 0.1");
    rig.advance(200);
    rig.finish_upkeep();
    assert_eq!(
        ["set", "incr", "eval", "blpop"].map(|name| counts(&mut rig, name)),
        ["1 0 0", "2 1 2", "2 0 2", "2 0 0"]
    );
    assert_eq!(
        [rig.info("errorstat_ERR"), rig.info("total_error_replies")],
        ["count=4", "4"]
    );
    assert!(
        rig.run("LATENCY HISTOGRAM incr")
            .starts_with(r#"["incr", ["calls", 2, "#)
    );
    rig.run_all("CONFIG RESETSTAT");
    assert!(
        !rig.run("INFO everything").contains("stat_ERR")
            && rig.run("LATENCY HISTOGRAM incr") == "[]"
    );
}

#[test]
fn no_password_is_shown_to_a_monitor_or_kept_in_the_slow_log() {
    let mut rig = Rig::new();
    let [monitor] = rig.sessions();
    rig.run_all("CONFIG SET slowlog-log-slower-than 0");
    rig.call(monitor, "MONITOR");
    for line in [
        "AUTH hunter2",
        "HELLO 2 AUTH u hunter2",
        "ACL SETUSER u >hunter2",
        "MIGRATE 127.0.0.1 1 k 0 1 AUTH2 auth hunter2",
        "CONFIG SET timeout 0 REQUIREPASS hunter2",
        "SET a line\r\n+OK",
    ] {
        rig.run(line);
    }
    let (shown, logged) = (rig.news().concat(), rig.run("SLOWLOG GET"));
    assert!(
        !shown.contains("hunter2") && !logged.contains("hunter2"),
        "{shown}{logged}"
    );
    assert_eq!(
        (
            shown.matches("(redacted)").count(),
            logged.matches("(redacted)").count()
        ),
        (5, 8)
    );
    assert!(
        shown.contains("line\\") && !shown.contains("CONFIG"),
        "{shown}"
    );
}

#[test]
fn a_slow_command_is_abridged_and_is_a_spike() {
    let directives = [
        ("latency-monitor-threshold", "1"),
        ("slowlog-log-slower-than", "0"),
        ("slowlog-max-len", "1"),
    ];
    let mut rig = Rig::open(&SimulatedDisk::new(0), &directives).unwrap();
    rig.run_all(&format!(
        "DEBUG SLEEP 0.002; SADD {}{}",
        "k".repeat(130),
        " m".repeat(40)
    ));
    let log = rig.run("SLOWLOG GET -1");
    assert!(
        log.contains("k... (2 more bytes)")
            && log.contains("... (11 more arguments)")
            && !log.contains("SLEEP")
    );
    assert!(
        rig.run("LATENCY LATEST")
            .starts_with(r#"[["command", 1800000000, "#)
    );
    assert_eq!(
        [
            rig.run("LATENCY RESET command"),
            rig.run("LATENCY HISTORY command")
        ],
        ["1", "[]"]
    );
}

#[test]
fn a_session_can_go_without_replies_and_without_touching_keys() {
    let mut rig = Rig::new();
    let [session] = rig.sessions();
    let lines = [
        "CLIENT REPLY SKIP",
        "INCR a",
        "INCR a",
        "CLIENT REPLY OFF",
        "NOTHING",
        "CLIENT REPLY ON",
    ];
    assert_eq!(
        lines.map(|line| rig.call(session, line)),
        ["", "", "2", "", "", "+OK"]
    );
    rig.run_all("CONFIG SET maxmemory-policy allkeys-lru; CLIENT NO-TOUCH ON");
    rig.finish_upkeep();
    rig.advance(9000);
    assert_eq!(
        ["GET a", "OBJECT IDLETIME a", "TOUCH a", "OBJECT IDLETIME a"].map(|line| rig.run(line)),
        ["\"2\"", "9", "1", "0"]
    );
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn the_doctor_names_a_big_key_and_a_crowded_second() {
    let mut rig = Rig::new();
    rig.run_all(
        "EVAL for\ti=1,30000\tdo\tredis.call('SET',i,i,'EX',100)\tend 0; SETBIT big\r\n 80000000 1",
    );
    let report = rig.run("MEMORY DOCTOR");
    assert!(
        report.contains("big")
            && report.contains("in database 0 takes")
            && report.contains("expire in one second"),
        "{report}"
    );
}

#[test]
fn clients_are_counted_as_they_subscribe_watch_and_go() {
    let mut rig = Rig::new();
    let [listener, watcher, other] = rig.sessions();
    let counts = |rig: &mut Rig| {
        ["connected", "pubsub", "watching"].map(|kind| rig.number(&format!("{kind}_clients")))
    };
    rig.call(listener, "SUBSCRIBE a b");
    rig.call(listener, "PSUBSCRIBE c*");
    rig.call(watcher, "WATCH a b");
    rig.call(other, "UNSUBSCRIBE a");
    assert_eq!(counts(&mut rig), [4, 1, 1]);
    rig.call(listener, "UNSUBSCRIBE");
    rig.call(watcher, "UNWATCH");
    rig.call(other, "SSUBSCRIBE a");
    assert_eq!(counts(&mut rig), [4, 2, 0]);
    rig.call(watcher, "WATCH a b");
    rig.run_all("SET a 1");
    assert_eq!(counts(&mut rig), [4, 2, 0]);
    rig.call(watcher, "WATCH a");
    rig.run_all("CLIENT KILL ID 1; CLIENT KILL ID 2");
    assert_eq!(counts(&mut rig), [2, 1, 0]);
    for session in [listener, watcher, other] {
        rig.engine.close_session(session);
    }
    assert_eq!(counts(&mut rig), [1, 0, 0]);
}
