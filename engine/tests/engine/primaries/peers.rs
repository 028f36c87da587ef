//! Commands from Redis, from Valkey and from the first release, in a replication stream or in an AOF.

use std::path::Path;

use mortise_engine::disk::SimulatedDisk;

use super::{Primary, following, full_sync, snapshot, stream};
use crate::Rig;
use crate::files::{contents, put};

const LOGGED: &[(&str, &str)] = &[("appendonly", "yes"), ("appendfsync", "always")];
const INCREMENT: &str = "/data/appendonlydir/appendonly.aof.1.incr.aof";

/// Commands whose result here differs from a peer's. The fixture `released-results` is the first release's AOF of them.
fn disputed() -> String {
    format!(
        "GEOADD places 180 0 edge 179.999 0 west -179.999 0 east 0 85 north 179 85 across; \
         GEOSEARCHSTORE date-line places FROMLONLAT 179.9 0 BYRADIUS 50 km; \
         BITFIELD bits OVERFLOW SAT SET i8 0 -9223372036854775808; RPUSH list c a b; \
         SORT list BY missing:* ALPHA STORE sorted; ZADD zeros 0 a 0 {}; ZUNIONSTORE negated 1 zeros WEIGHTS -1",
        "z".repeat(70)
    )
}

fn ours() -> [&'static str; 4] {
    // Only a small encoding drops the sign of a zero.
    let has_small = !crate::parts::config().encodings().zset.small().is_empty();
    [
        r#"["east", "west", "edge"]"#,
        "[(-128)]",
        r#"["a", "b", "c"]"#,
        if has_small { r#""0""# } else { r#""-0""# },
    ]
}

/// As Redis 8.8 and Valkey 9.1 answer.
const THEIRS: [&str; 4] = [
    r#"["east", "west"]"#,
    "[127]",
    r#"["c", "a", "b"]"#,
    r#""-0""#,
];

fn results(rig: &mut Rig) -> [String; 4] {
    [
        "ZRANGE date-line 0 -1",
        "BITFIELD_RO bits GET i8 0",
        "LRANGE sorted 0 -1",
        "ZSCORE negated a",
    ]
    .map(|line| rig.run(line))
}

fn restarted(disk: &SimulatedDisk) -> Rig {
    Rig::open(&disk.after_power_cut(), LOGGED).unwrap()
}

#[test]
fn a_replica_gets_the_result_of_the_server_that_wrote_the_stream_and_keeps_it() {
    for (answer, expected) in [
        ("+OK", ours()),
        ("+PEER", THEIRS),
        ("-ERR Unrecognized version format", THEIRS),
    ] {
        let (disk, mut primary) = (SimulatedDisk::new(0), Primary::default());
        let mut rig = Rig::open(&disk, LOGGED).unwrap();
        rig.run_all("REPLICAOF primary 6379");
        primary.send(&mut rig, "");
        assert_eq!(
            primary.send(&mut rig, "+OK\r\n+OK\r\n+OK\r\n"),
            "[REPLCONF version 9.writer]"
        );
        assert_eq!(
            primary.send(&mut rig, format!("{answer}\r\n")),
            "[PSYNC ? -1]"
        );
        primary.send(&mut rig, full_sync(&snapshot("SET a 1")));
        primary.say(&mut rig, &disputed());
        assert_eq!(results(&mut rig), expected);
        assert_eq!(results(&mut restarted(&disk)), expected);
        // Its own replicas are sent the same bytes.
        assert_eq!(
            rig.run("REPLCONF version 9.writer"),
            if expected == ours() { "+OK" } else { "+PEER" }
        );
    }
}

#[test]
fn a_peer_that_applies_our_effects_gets_our_result() {
    let mut own = Rig::new();
    own.engine.record_effects(true);
    own.run_all(&disputed());
    assert_eq!(results(&mut own), ours());
    let (mut rig, mut primary) = following(&SimulatedDisk::new(0), &[], "SET a 1");
    primary.send(&mut rig, own.engine.take_effects());
    assert_eq!(results(&mut rig), ours());
}

fn disk_with_released_aof() -> SimulatedDisk {
    let disk = SimulatedDisk::new(0);
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/released-results");
    for file in std::fs::read_dir(fixture).unwrap().map(Result::unwrap) {
        let path = format!("/data/appendonlydir/{}", file.file_name().display());
        put(&disk, &path, &std::fs::read(file.path()).unwrap());
    }
    disk
}

#[test]
fn an_aof_of_the_first_release_keeps_its_results() {
    assert_eq!(
        results(&mut Rig::open(&disk_with_released_aof(), LOGGED).unwrap()),
        ours()
    );
}

#[test]
fn each_part_of_an_aof_that_a_peer_has_continued_gets_its_writers_result() {
    for was_closed in [true, false] {
        let disk = disk_with_released_aof();
        let released = contents(&disk, INCREMENT);
        let kept = if was_closed {
            &released[..]
        } else {
            released.strip_suffix(b"#MT:1:closed\r\n").unwrap()
        };
        put(
            &disk,
            INCREMENT,
            &[kept, &stream(&format!("SELECT 1; {}", disputed()))].concat(),
        );
        // The second time, Mortise has written to the file again.
        for _ in 0..2 {
            let mut rig = Rig::open(&disk, LOGGED).unwrap();
            assert_eq!(results(&mut rig), ours());
            rig.run_all("SELECT 1; INCR starts");
            assert_eq!(results(&mut rig), THEIRS);
        }
    }
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn what_a_peer_accepts_applies_from_its_stream_and_from_its_aof() {
    for (lines, read, expected) in [
        (
            "BF.RESERVE f 0.001 1 NONSCALING; BF.ADD f a; BF.ADD f b; BF.MADD f c d",
            "BF.CARD f",
            "1",
        ),
        (
            "XADD s 1-1 f v; XADD s 5-5 f v; XDEL s 5-5; XSETID s 2-2; XADD s 3-3 f v",
            "XLEN s",
            "2",
        ),
        (
            "DECRBY n -9223372036854775808",
            "GET n",
            r#""-9223372036854775808""#,
        ),
        (
            "RPUSH l a b; LSET l 4294967297 x; LSET l 9223372036854775806 y",
            "LRANGE l 0 -1",
            r#"["y", "x"]"#,
        ),
        (
            "RPUSH l 1  -1; SORT l STORE s",
            "LRANGE s 0 -1",
            r#"["-1", "", "1"]"#,
        ),
        (
            "EVAL redis.call('incr','n')redis.call('lpush','n',1) 0; INCR n",
            "GET n",
            r#""2""#,
        ),
        (
            "HSETEX h PXAT 1 PXAT 3000000000000 FIELDS 1 f v; HPEXPIREAT h 4000000000000 XX GT FIELDS 1 f",
            "HPEXPIRETIME h FIELDS 1 f",
            "[4000000000000]",
        ),
        (
            "GEOADD p 1 1 in 3 3 corner 9 1 out; GEOSEARCHSTORE d p BYPOLYGON 3 0 0 4 0 0 4",
            "ZRANGE d 0 -1",
            r#"["in"]"#,
        ),
        (
            "SET a 1; CLUSTER SETSLOT 1 MIGRATING node; CLUSTER SETSLOT 1 NODE node TIMEOUT 5; \
             CLUSTER SYNCSLOTS FINISH STATE SUCCESS NAME job; CLUSTER SYNCSLOTS CONF ASM-TASK task",
            "DBSIZE",
            "1",
        ),
        (
            "MSET a 1 b 2 {b}c 3; CLUSTER FLUSHSLOT 3300 ASYNC",
            "KEYS *",
            r#"["a"]"#,
        ),
        (
            "MSET a 1 b 2; TRIMSLOTS RANGES 1 0 8191",
            "KEYS *",
            r#"["a"]"#,
        ),
        ("MSET a 1 b 2; SFLUSH 0 8191 SYNC", "KEYS *", r#"["a"]"#),
    ] {
        let disk = SimulatedDisk::new(0);
        let (mut rig, mut primary) = following(&disk, LOGGED, "PING");
        primary.say(&mut rig, lines);
        assert_eq!(
            [rig.info("master_link_status"), rig.run(read)],
            ["up", expected],
            "{lines}"
        );
        assert_eq!(restarted(&disk).run(read), expected, "{lines}");

        let disk = SimulatedDisk::new(0);
        put(&disk, "/data/appendonly.aof", &stream(lines));
        assert_eq!(
            Rig::open(&disk, LOGGED).unwrap().run(read),
            expected,
            "{lines}"
        );
    }
}

#[test]
fn clients_get_none_of_that() {
    let mut rig = Rig::new();
    rig.run_all("GEOADD p 1 1 in; HSET h f v; RPUSH l a b");
    for line in [
        "GEOSEARCHSTORE d p BYPOLYGON 3 0 0 4 0 0 4",
        "CLUSTER FLUSHSLOT 1",
        "SFLUSH 0 1",
        "CLUSTER SETSLOT 1 STABLE",
        "HEXPIRE h 9 XX GT FIELDS 1 f",
        "LSET l 4294967297 x",
    ] {
        assert!(rig.run(line).starts_with("-ERR"), "{line}");
    }
}

#[test]
fn a_script_that_fails_without_a_write_stops_the_link() {
    let (mut rig, mut primary) = following(&SimulatedDisk::new(0), &[], "SET n 1");
    primary.say(&mut rig, "EVAL redis.call('lpush','n',1) 0");
    assert_eq!(rig.info("master_link_stopped"), "1");
}

#[test]
fn valkeys_snapshot_loads_during_an_import_of_slots() {
    let disk = SimulatedDisk::new(0);
    put(
        &disk,
        "/data/dump.rdb",
        b"VALKEY080\xf3\x03job\x02\x00\x05\x07\x09\x00\x01k\x01v\xff\0\0\0\0\0\0\0\0",
    );
    assert_eq!(Rig::open(&disk, &[]).unwrap().run("GET k"), r#""v""#);
}
