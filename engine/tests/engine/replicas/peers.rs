//! The forms in which commands are passed on, so that Valkey and older releases of Redis can apply them.

use mortise_engine::disk::SimulatedDisk;
use mortise_engine::{Config, Engine, ManualClock, SessionId, Value};
use mortise_persistence::resp::write_command;

use super::{attach, primary, received, split_snapshot, stream};
use crate::primaries::following;
use crate::{Rig, START};

/// A primary with an AOF.
fn with_renamed(disk: &SimulatedDisk, renamed: &[[&str; 2]]) -> Rig {
    let (mut config, clock) = (Config::default(), ManualClock::new(START));
    [("dir", "/data"), ("save", ""), ("appendonly", "yes")]
        .iter()
        .for_each(|(name, value)| config.set(name, value).unwrap());
    renamed.iter().for_each(|names| {
        config
            .apply("rename-command", &names.map(Vec::from))
            .unwrap()
    });
    let engine = Engine::builder()
        .config(config)
        .seed(1)
        .clock(clock.clone())
        .disk(disk.clone())
        .build()
        .unwrap();
    Rig { engine, clock }
}

fn attach_mortise(rig: &mut Rig) -> SessionId {
    let [replica] = rig.sessions();
    rig.call(replica, "REPLCONF capa mortise");
    rig.call(replica, "PSYNC ? -1");
    received(rig, replica, &mut ());
    replica
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn new_commands_and_options_are_passed_on_as_old_ones() {
    const SCRIPT: &str = "EVAL redis.pcall(ARGV[1] KEYS[1] unpack(ARGV 2)) 1 s";
    let setup = "MSET a 1 b 3; ZADD z 5 m; HSETEX h PXAT 4000000000000 FIELDS 1 f v; XADD s 1-1 f v; XADD s 2-2 f v; \
                 XADD s 3-3 f v; XGROUP CREATE s g 0; XREADGROUP GROUP g c STREAMS s >; XACK s g 2-2";
    for (line, expected) in [
        ("BITOP DIFF1 d a b", "[SET d \\x02]".into()),
        ("ZUNIONSTORE d 1 z AGGREGATE COUNT", "[ZADD d 1 m]".into()),
        (
            "HSETEX h KEEPTTL FIELDS 2 f 1 g 2",
            "[MULTI] [HSET h f 1 g 2] [HPEXPIREAT h 4000000000000 FIELDS 1 f] [EXEC]".into(),
        ),
        ("XDELEX s ACKED IDS 2 1-1 2-2", "[XDEL s 2-2]".into()),
        ("XDELEX s ACKED IDS 1 1-1", String::new()),
        ("XACKDEL s g IDS 1 1-1", "[MULTI] [XACK s g 1-1] [XDEL s 1-1] [EXEC]".into()),
        ("XTRIM s MAXLEN 1 DELREF", "[MULTI] [XTRIM s MAXLEN 1] [XACK s g 1-1] [EXEC]".into()),
        ("XTRIM s MAXLEN 0 ACKED", format!("[MULTI] [{SCRIPT} XTRIM MINID 2-3 ACKED] [XDEL s 2-2] [EXEC]")),
        ("XCFGSET s IDMP-MAXSIZE 5", format!("[{SCRIPT} XCFGSET IDMP-MAXSIZE 5]")),
        (
            "XADD s IDMP p i * f v",
            format!("[MULTI] [XADD s 1800000000000-0 f v] [{SCRIPT} XIDMPRECORD p i 1800000000000-0] [EXEC]"),
        ),
        (
            "XNACK s g SILENT IDS 1 1-1",
            format!(
                "[MULTI] [XCLAIM s g c 0 1-1 TIME 0 RETRYCOUNT 0 FORCE JUSTID] \
                 [{SCRIPT} XNACK g FAIL IDS 1 1-1 RETRYCOUNT 0 FORCE] [EXEC]"
            ),
        ),
        (
            "XSETID s 9-9 ENTRIESADDED 7",
            format!("[MULTI] [XSETID s 9-9] [{SCRIPT} XSETID 9-9 ENTRIESADDED 7] [EXEC]"),
        ),
        (
            "XGROUP CREATE s new $ ENTRIESREAD 2",
            "[MULTI] [XGROUP CREATE s new 3-3 MKSTREAM] [XGROUP SETID s new 3-3] [XGROUP SETID s new 3-3 ENTRIESREAD 2] [EXEC]".into(),
        ),
    ] {
        let (disk, logged) = (SimulatedDisk::new(0), [("appendonly", "yes"), ("appendfsync", "always")]);
        let mut rig = Rig::open(&disk, &logged).unwrap();
        let replica = attach(&mut rig);
        rig.run_all(setup);
        let mut bytes = received(&mut rig, replica, &mut ()).0;
        rig.run_all(line);
        let effects = received(&mut rig, replica, &mut ()).0;
        assert_eq!(crate::values(&effects).replace(['"', ','], ""), expected);

        // Mortise itself ends up with all of the state, as a replica and from the AOF.
        let (mut follower, mut link) = following(&SimulatedDisk::new(0), &[], "PING");
        bytes.extend(effects);
        link.send(&mut follower, bytes);
        follower.run_all("REPLICAOF NO ONE");
        rig.advance(1000);
        let state = |rig: &mut Rig| {
            let reads = ["DEBUG DIGEST", "XPENDING s g", "XINFO GROUPS s", "XINFO STREAM s", "HPEXPIRETIME h FIELDS 2 f g"];
            reads.map(|read| rig.run(read))
        };
        assert_eq!(state(&mut follower), state(&mut rig), "{line}");
        assert_eq!(state(&mut Rig::open(&disk.after_power_cut(), &logged).unwrap()), state(&mut rig), "{line}");
    }
}

#[test]
fn without_eval_an_optional_command_stays_out_of_the_transaction() {
    let mut rig = with_renamed(&SimulatedDisk::new(0), &[["EVAL", ""]]);
    let replica = attach(&mut rig);
    rig.run_all("MULTI; SET a 1; XADD s IDMP p i * f v; SET b 1; EXEC");
    assert_eq!(
        stream(&mut rig, replica),
        "[MULTI] [SELECT 0] [set a 1] [XADD s 1800000000000-0 f v] [EXEC] [XIDMPRECORD s p i 1800000000000-0] [set b 1]"
    );
}

#[test]
fn a_payload_is_passed_on_in_the_lowest_version() {
    let mut rig = primary(&[]);
    rig.run_all("SET a hello");
    let Value::Bulk(common) = rig.value("DUMP a") else {
        panic!()
    };
    // What Redis 8.8 gives for the same string.
    let newest = b"\x00\x05\x68\x65\x6c\x6c\x6f\x0e\x00\x11\x29\x07\x09\x36\x07\x34\x7b";
    let replica = attach(&mut rig);
    assert_eq!(
        rig.engine
            .execute(&[&b"RESTORE"[..], b"b", b"0", newest])
            .to_string(),
        "+OK"
    );
    let mut expected = Vec::new();
    write_command(
        &mut expected,
        &[&b"RESTORE"[..], b"b", b"0", &common, b"ABSTTL"],
    );
    assert!(received(&mut rig, replica, &mut ()).0.ends_with(&expected));
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn a_snapshot_without_libraries_streams_or_field_ttls_has_a_version_that_redis_6_loads() {
    let mut rig = primary(&[]);
    for header in [b"REDIS0009", b"REDIS0011"] {
        let [replica] = rig.sessions();
        rig.call(replica, "SYNC");
        assert!(
            split_snapshot(&received(&mut rig, replica, &mut ()).0)
                .0
                .starts_with(header)
        );
        _ = rig.engine.execute(&[
            "FUNCTION",
            "LOAD",
            "#!lua name=l\nredis.register_function('f', function() end)",
        ]);
    }
}

const RENAMED: &[[&str; 2]] = &[["FLUSHDB", "WIPE"], ["SET", "PUT"], ["PUBLISH", "TELL"]];

#[test]
fn renamed_commands_have_their_new_names_once_a_peer_reads_the_stream() {
    let disk = SimulatedDisk::new(0);
    let mut rig = with_renamed(&disk, RENAMED);
    let writes = "PUT a 1; WIPE; PUT b 2 NX; TELL news hello";
    let mortise = attach_mortise(&mut rig);
    rig.run_all(writes);
    assert_eq!(
        stream(&mut rig, mortise),
        "[SELECT 0] [set a 1] [flushdb] [SET b 2] [publish news hello]"
    );

    // A peer could not apply what is in the backlog.
    let ([peer], id) = (rig.sessions(), rig.info("master_replid"));
    assert!(
        rig.call(peer, &format!("PSYNC {id} 1"))
            .starts_with("+FULLRESYNC")
    );
    received(&mut rig, peer, &mut ());
    rig.run_all(writes);
    assert_eq!(
        stream(&mut rig, peer),
        "[SELECT 0] [PUT a 1] [WIPE] [PUT b 2] [TELL news hello]"
    );
    drop(rig);
    assert_eq!(
        Rig::open(&disk, &[("appendonly", "yes")])
            .unwrap()
            .run("KEYS *"),
        r#"["b"]"#
    );
}

#[test]
fn a_replica_tells_its_primary_that_a_peer_follows_it() {
    let (mut middle, mut link) = following(&SimulatedDisk::new(0), &[], "PING");
    let [peer] = middle.sessions();
    middle.call(peer, "PSYNC ? -1");
    assert_eq!(link.send(&mut middle, ""), "[REPLCONF ACK 1000 PEERS 1]");

    let mut rig = with_renamed(&SimulatedDisk::new(0), RENAMED);
    let replica = attach_mortise(&mut rig);
    rig.call(replica, "REPLCONF ACK 0 PEERS 1");
    rig.run_all("PUT a 1");
    assert_eq!(stream(&mut rig, replica), "[SELECT 0] [PUT a 1]");
}
