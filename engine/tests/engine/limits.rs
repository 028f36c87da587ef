//! The limits on clients: what they refuse changes nothing, and they do not apply to what was accepted before.

use mortise_engine::disk::SimulatedDisk;

use crate::Rig;

const LOGGED: (&str, &str) = ("appendonly", "yes");
const LOWEST: [(&str, &str); 4] = [
    ("proto-max-bulk-len", "1mb"),
    ("max-reply-size", "1mb"),
    ("lua-memory-limit", "1mb"),
    ("maxmemory", "1"),
];

fn library(body: &str) -> String {
    format!("#!lua name=slow\n{body}\nredis.register_function('f', function() return 1 end)")
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn a_restart_repeats_what_higher_limits_have_allowed() {
    let item = "x".repeat(700_000);
    for is_logged in ["yes", "no"] {
        let (disk, files) = (
            SimulatedDisk::new(0),
            [("appendonly", is_logged), ("save", "3600 1")],
        );
        let mut rig = Rig::open(&disk, &files).unwrap();
        rig.run_all(&format!(
            "SETBIT a 12000000 1; BITFIELD b SET u8 12000000 7; SETRANGE c 1500000 x; APPEND c y; RPUSH d {item} {item} {item}; \
             SORT d ALPHA STORE e; LPOP d 2; ZADD f 1 {item} 2 y{item} 3 z; ZPOPMIN f 2; SET g 1; GETSET c 1"
        ));
        let code = library("local t = {} for i = 1, 100000 do t[i] = {} end");
        assert_eq!(
            rig.engine.execute(&["FUNCTION", "LOAD", &code]).to_string(),
            r#""slow""#
        );
        let digest = rig.digest();
        drop(rig);
        let directives = [&files[..], &LOWEST, &[("maxmemory-policy", "noeviction")]].concat();
        let mut rig = Rig::open(&disk, &directives).unwrap();
        assert_eq!(rig.digest(), digest);
        assert!(rig.run("FUNCTION LIST").contains("slow"));
    }
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn a_library_that_is_too_slow_for_a_client_loads_from_a_file() {
    let mut rig = Rig::new();
    let mut slower = (20..).map(|bits| library(&format!("for i = 1, 2^{bits} do end")));
    let is_refused = |code: &String| {
        rig.engine
            .execute(&["FUNCTION", "LOAD", "REPLACE", code])
            .to_string()
            .contains("timeout")
    };
    slower.find(is_refused);
    let (disk, mut bytes) = (SimulatedDisk::new(0), Vec::new());
    mortise_persistence::resp::write_command(
        &mut bytes,
        &["FUNCTION", "LOAD", &slower.next().unwrap()],
    );
    crate::files::put(&disk, "/data/appendonly.aof", &bytes);
    // The first start reads the command, and the second the base that the first has written.
    for _ in 0..2 {
        assert_eq!(Rig::open(&disk, &[LOGGED]).unwrap().run("FCALL f 0"), "1");
    }
}

#[test]
fn a_value_that_no_machine_holds_stops_the_load() {
    for command in [
        "*4\r\n$8\r\nSETRANGE\r\n$1\r\na\r\n",
        "*4\r\n$6\r\nSETBIT\r\n$1\r\na\r\n",
    ] {
        let disk = SimulatedDisk::new(0);
        let command = format!("{command}$19\r\n4000000000000000000\r\n$1\r\n1\r\n");
        crate::files::put(&disk, "/data/appendonly.aof", command.as_bytes());
        assert!(
            Rig::open(&disk, &[LOGGED])
                .err()
                .unwrap()
                .to_string()
                .contains("fails: ERR")
        );
    }
}

#[test]
fn the_words_that_an_error_quotes_do_not_stop_a_load() {
    for key in ["lobby", "ROOM:1", "syntax", "unknown"] {
        let (disk, mut bytes) = (SimulatedDisk::new(0), Vec::new());
        mortise_persistence::resp::write_command(&mut bytes, &["XADD", key, "1-1", "f", "v"]);
        mortise_persistence::resp::write_command(
            &mut bytes,
            &["XGROUP", "CREATECONSUMER", key, "g", "c"],
        );
        crate::files::put(&disk, "/data/appendonly.aof", &bytes);
        assert_eq!(Rig::open(&disk, &[LOGGED]).unwrap().run("DBSIZE"), "1");
    }
}

#[test]
fn late_in_a_large_transaction_a_write_is_made_and_answered_or_neither() {
    let mut rig = Rig::new();
    rig.run_all(
        "SETRANGE big 1048000 x; SETRANGE text 999 x; RPUSH list 1; CONFIG SET max-reply-size 1mb",
    );
    rig.run_all(&format!("RPUSH queue {}", "x".repeat(1000)));
    rig.run_all("MULTI; GET big; GET text; INCRBYFLOAT f 1e600; GETEX text EX 9; LPOP queue; ZINCRBY z 1.5 a; XADD s 1-1 a b");
    let mortise_engine::Value::Array(replies) = rig.value("EXEC") else {
        panic!("EXEC gives an array")
    };
    let has_failed: Vec<_> = replies
        .iter()
        .map(|reply| reply.to_string().starts_with('-'))
        .collect();
    assert_eq!(has_failed, [false, true, false, true, true, false, false]);
    assert_eq!(
        ["EXISTS f z s queue", "TTL text"].map(|line| rig.run(line)),
        ["4", "(-1)"]
    );
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn a_write_that_is_larger_than_maxmemory_is_refused_and_evicts_nothing() {
    let (half, all) = ("x".repeat(1_200_000), "x".repeat(2_400_000));
    let many: String = (0..60_000)
        .map(|number| format!("{number} m{number} "))
        .collect();
    for policy in ["allkeys-lru", "volatile-lru", "noeviction"] {
        let mut rig = Rig::new();
        rig.run_all("SETRANGE big 2400000 x");
        let mortise_engine::Value::Bulk(payload) = rig.value("DUMP big") else {
            panic!("DUMP gives a string")
        };
        rig.run_all(&format!(
            "DEL big; CONFIG SET maxmemory 2mb maxmemory-policy {policy}; RPUSH list 1 2 3 4 5 6"
        ));
        rig.run_all("SETRANGE part 500000 x");
        rig.fill("key", 100, "value EX 900");
        let digest = rig.digest();
        for line in [
            &format!("SET big {all} EX 900"),
            &format!("RPUSH big {half} {half}"),
            &format!("EVAL redis.call('SET','big',ARGV[1]) 0 {all}"),
            &format!("SADD big {many}"),
            &format!("ZADD big {many}"),
            &format!("MSET {many}"),
            &format!(
                "EVAL redis.call('RPUSH','big',ARGV[1])redis.call('RPUSH','big',ARGV[2]) 0 {half} {half}"
            ),
            "SETRANGE big 2400000 x",
            "SETBIT big 24000000 1",
            "BITFIELD big SET u8 24000000 1",
            "BF.RESERVE big 0.001 10000000",
        ] {
            assert!(rig.run(line).starts_with("-OOM"), "{policy}: {line:.30}");
        }
        assert!(
            rig.engine
                .execute(&[&b"RESTORE"[..], b"big", b"0", &payload])
                .to_string()
                .starts_with("-OOM")
        );
        rig.run_all(&format!("MULTI; SET a {half}"));
        assert!(
            rig.run(&format!("SET b {half}")).starts_with("-OOM")
                && rig.run("EXEC").starts_with("-EXECABORT")
        );
        assert_eq!(rig.digest(), digest, "{policy}");
    }
}

#[test]
fn a_stored_result_that_is_larger_than_maxmemory_is_refused() {
    let disk = mortise_engine::disk::SimulatedDisk::new(0);
    let mut rig = Rig::open(&disk, &[("set-encoding", "roaring")]).unwrap();
    rig.run_all("CONFIG SET maxmemory-policy allkeys-lru maxmemory 1mb");
    for first in (0..200_000).step_by(1000) {
        let members: String = (first..first + 1000)
            .map(|number| format!(" {number}"))
            .collect();
        rig.run_all(&format!("SADD numbers{members}"));
    }
    assert!(rig.run("ZUNIONSTORE big 1 numbers").starts_with("-OOM"));
    assert_eq!(rig.run("SCARD numbers"), "200000");
}

#[test]
fn what_clients_hold_evicts_nothing() {
    let mut rig = Rig::new();
    rig.run_all("CONFIG SET maxmemory-policy allkeys-lru");
    rig.fill("key", 2000, "value");
    rig.squeeze(100);
    for client in rig.sessions::<50>() {
        rig.call(client, "CLIENT TRACKING ON");
        (0..100).for_each(|key| _ = rig.call(client, &format!("GET key:{key}{}", client.number())));
        rig.call(client, "WATCH a b c");
        rig.call(client, "MULTI");
        rig.call(client, &format!("ECHO {}", "x".repeat(10_000)));
    }
    rig.finish_upkeep();
    assert_eq!(rig.run("DBSIZE"), "2000");
}

#[test]
fn a_woken_command_waits_for_a_pause() {
    let mut rig = Rig::new();
    let [reader, admin] = rig.sessions();
    rig.run_all("XADD s 1-1 f v; XGROUP CREATE s g 0; XREADGROUP GROUP g ann STREAMS s >");
    assert_eq!(
        rig.call(
            reader,
            "XREADGROUP GROUP g bob BLOCK 0 CLAIM 500 STREAMS s >"
        ),
        ""
    );
    rig.call(admin, "CLIENT PAUSE 3000 WRITE");
    rig.advance(1000);
    rig.finish_upkeep();
    assert!(rig.run("XPENDING s g").contains("ann"));
    rig.advance(2001);
    rig.finish_upkeep();
    assert!(rig.run("XPENDING s g").contains("bob") && rig.news().concat().contains("1-1"));
}

#[test]
fn a_woken_command_is_refused_as_a_fresh_one_is() {
    for (directives, error) in [
        ("maxmemory-policy noeviction maxmemory 1", "OOM"),
        ("min-replicas-to-write 1", "NOREPLICAS"),
    ] {
        let mut rig = Rig::new();
        let [mover] = rig.sessions();
        assert_eq!(rig.call(mover, "BLMOVE from to LEFT LEFT 0"), "");
        rig.run_all(&format!(
            "MULTI; RPUSH from job; CONFIG SET {directives}; EXEC"
        ));
        assert!(rig.news().concat().contains(error), "{error}");
        assert_eq!(
            ["LLEN from", "LLEN to"].map(|line| rig.run(line)),
            ["1", "0"]
        );
    }
}
