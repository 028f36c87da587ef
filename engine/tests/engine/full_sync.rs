//! Full syncs that fail, that are slow, or that may not touch the disk, and replicas whose AOF fails.

use mortise_engine::disk::{Fault, SimulatedDisk};
use mortise_engine::{SessionId, Value};

use crate::Rig;
use crate::files::put;
use crate::log::SlowDisk;
use crate::primaries::{ID, Primary, following, full_sync, snapshot, stream};
use crate::replicas::{Stuck, primary, received, split_snapshot};

const LIBRARY: &str = "#!lua name=old\nredis.register_function('old', function() return 7 end)";

/// An RDB with these records and no checksum.
fn rdb(records: &[&[u8]]) -> Vec<u8> {
    [b"REDIS0011", &records.concat()[..], b"\xff", &[0; 8]].concat()
}

fn library_record(code: &str) -> Vec<u8> {
    [&[245, 0x40, code.len() as u8], code.as_bytes()].concat()
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn a_fault_that_shows_only_in_the_load_leaves_keys_libraries_and_aof() {
    let string: &[u8] = b"\x00\x01k\x01v";
    let new_library =
        library_record("#!lua name=new\nredis.register_function('new', function() end)");
    for (bytes, cause) in [
        (
            rdb(&[string, &library_record("#!lua name=bad\nthis is no Lua")]),
            "a library does not load",
        ),
        (rdb(&[&new_library, &new_library]), "already exists"),
        (rdb(&[&new_library, string, string]), "twice"),
        (rdb(&[string, b"\x02\x01k\x01\x01m"]), "twice"),
        (rdb(&[string, b"\x02\x03set\x02\x01m\x01m"]), "set"),
        (
            rdb(&[string, b"\x04\x04hash\x02\x01f\x01v\x01f\x01w"]),
            "hash",
        ),
    ] {
        for load in ["disabled", "swapdb"] {
            let (disk, mut primary) = (SimulatedDisk::new(0), Primary::default());
            let directives = [
                ("appendonly", "yes"),
                ("appendfsync", "always"),
                ("repl-diskless-load", load),
            ];
            let mut rig = Rig::open(&disk, &directives).unwrap();
            _ = rig.engine.execute(&["FUNCTION", "LOAD", LIBRARY]);
            rig.run_all("SET old 1; REPLICAOF primary 6379");
            primary.greet(&mut rig);
            primary.send(&mut rig, full_sync(&bytes));
            assert!(
                rig.info("master_link_error").contains(cause),
                "{}",
                rig.info("master_link_error")
            );
            assert_eq!(rig.info("master_link_status"), "down");
            assert_eq!(
                [rig.info("number_of_libraries"), rig.run("KEYS *")],
                ["1", r#"["old"]"#]
            );
            rig.run_all("REPLICAOF NO ONE");
            let mut restarted = Rig::open(&disk.after_power_cut(), &directives).unwrap();
            assert_eq!(
                [restarted.run("FCALL old 0"), restarted.run("KEYS *")],
                ["7", r#"["old"]"#]
            );
        }
    }
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn a_snapshot_may_have_the_keys_and_libraries_that_the_replica_has() {
    let (mut rig, mut primary) = (
        Rig::open(&SimulatedDisk::new(0), &[]).unwrap(),
        Primary::default(),
    );
    _ = rig.engine.execute(&["FUNCTION", "LOAD", LIBRARY]);
    rig.run_all("SET k old; REPLICAOF primary 6379");
    primary.greet(&mut rig);
    let library = library_record(&LIBRARY.replace('7', "8"));
    primary.send(
        &mut rig,
        full_sync(&rdb(&[&library, b"\x00\x01k\x01v\xfe\x01\x00\x01k\x01w"])),
    );
    rig.run_all("REPLICAOF NO ONE");
    assert_eq!([rig.run("GET k"), rig.run("FCALL old 0")], [r#""v""#, "8"]);
}

#[test]
fn a_download_that_the_disk_fails_leaves_the_data_and_is_tried_again() {
    for (count, fault) in [
        (0, Fault::Error),
        (1, Fault::Error),
        (2, Fault::Error),
        (0, Fault::Full),
    ] {
        let (disk, mut primary) = (SimulatedDisk::new(0), Primary::default());
        let mut rig = Rig::open(&disk, &[]).unwrap();
        rig.run_all("SET old 1; REPLICAOF primary 6379");
        primary.greet(&mut rig);
        disk.fail_after(count, fault);
        primary.send(&mut rig, full_sync(&snapshot("SET new 1")));
        assert_eq!(
            [rig.info("master_link_status"), rig.run("KEYS *")],
            ["down", r#"["old"]"#]
        );
        disk.heal();
        primary.greet(&mut rig);
        primary.send(&mut rig, full_sync(&snapshot("SET new 1")));
        assert_eq!(
            [rig.info("master_link_status"), rig.run("KEYS *")],
            ["up", r#"["new"]"#]
        );
    }
}

#[test]
fn repl_diskless_load_decides_whether_the_replica_uses_the_disk() {
    for (load, has_keys, uses_disk) in [
        ("disabled", false, true),
        ("on-empty-db", false, false),
        ("on-empty-db", true, true),
        ("swapdb", true, false),
        ("flushdb", true, false),
    ] {
        let (disk, mut primary) = (SimulatedDisk::new(0), Primary::default());
        let mut rig = Rig::open(&disk, &[("repl-diskless-load", load)]).unwrap();
        rig.fill("old", usize::from(has_keys), "1");
        rig.run_all("REPLICAOF primary 6379");
        let before = disk.operations();
        primary.greet(&mut rig);
        primary.send(&mut rig, full_sync(&snapshot("SET new 1")));
        assert_eq!(rig.run("KEYS *"), r#"["new"]"#);
        assert_eq!(disk.operations() > before, uses_disk, "{load}");
    }
}

/// Adds keys whose values, of 1,000 bytes each, are not compressed.
fn fill_megabytes(rig: &mut Rig, megabytes: usize) {
    rig.run_all("CONFIG SET rdbcompression no");
    rig.fill("key", 1000 * megabytes, &"x".repeat(1000));
}

fn ask_for_marked_snapshot(rig: &mut Rig) -> SessionId {
    let [replica] = rig.sessions();
    rig.call(replica, "REPLCONF capa eof capa mortise");
    assert!(rig.call(replica, "PSYNC ? -1").starts_with("+FULLRESYNC"));
    replica
}

/// Adds what a replica is sent to `bytes` until it is online, and returns the digest of the snapshot in them.
fn finish_sync(rig: &mut Rig, replica: SessionId, mut bytes: Vec<u8>) -> String {
    for _ in 0..1000 {
        bytes.extend(received(rig, replica, &mut ()).0);
        if rig.info("slave0").contains("online") {
            break;
        }
    }
    let bytes = bytes.trim_ascii_start();
    let file = match bytes.strip_prefix(b"$EOF:") {
        Some(rest) => rest[42..].strip_suffix(&rest[..40]).unwrap(),
        None => split_snapshot(bytes).0,
    };
    let disk = SimulatedDisk::new(0);
    put(&disk, "/data/dump.rdb", file);
    Rig::open(&disk, &[]).unwrap().digest()
}

#[test]
fn repl_diskless_sync_decides_whether_the_primary_uses_the_disk() {
    for (sync, save, uses_disk) in [
        ("yes", "99 99999", false),
        ("no", "", true),
        ("auto", "", false),
        ("auto", "99 99999", true),
    ] {
        for takes_mark in [false, true] {
            let disk = SimulatedDisk::new(0);
            let mut rig =
                Rig::open(&disk, &[("repl-diskless-sync", sync), ("save", save)]).unwrap();
            fill_megabytes(&mut rig, 1);
            // A large stream passes through the writer's spool.
            (0..300)
                .for_each(|_| rig.run_all(&format!("XADD stream * field {}", "y".repeat(1000))));
            let (before, [replica]) = (disk.operations(), rig.sessions());
            if takes_mark {
                rig.call(replica, "REPLCONF capa eof capa mortise");
            }
            rig.call(replica, "PSYNC ? -1");
            assert_eq!(finish_sync(&mut rig, replica, Vec::new()), rig.digest());
            assert_eq!(
                disk.operations() > before,
                uses_disk,
                "{sync} with save {save:?}"
            );
        }
    }
}

#[test]
fn a_stalled_replica_holds_up_a_diskless_snapshot_but_no_write_and_is_dropped() {
    let mut rig = primary(&[("repl-diskless-sync", "yes")]);
    fill_megabytes(&mut rig, 12);
    for is_dropped in [false, true] {
        let (digest, replica) = (rig.digest(), ask_for_marked_snapshot(&mut rig));
        (0..100).for_each(|_| _ = received(&mut rig, replica, &mut Stuck));
        assert!((4 << 20..6 << 20).contains(&rig.number("mem_not_counted_for_evict")));
        rig.run_all("APPEND key:0 y; APPEND key:11999 y");
        if is_dropped {
            rig.advance(60_000);
            assert!(!received(&mut rig, replica, &mut Stuck).1);
        } else {
            assert_eq!(finish_sync(&mut rig, replica, Vec::new()), digest);
        }
        rig.engine.close_session(replica);
        rig.finish_upkeep();
    }
    rig.run_all("SAVE");
}

#[test]
fn a_replica_hears_something_each_second_however_slow_the_snapshot_is() {
    for sync in ["yes", "no"] {
        let mut rig = primary(&[("repl-diskless-sync", sync), ("repl-timeout", "2")]);
        fill_megabytes(&mut rig, 2);
        let (replica, mut bytes, mut seconds) = (ask_for_marked_snapshot(&mut rig), Vec::new(), 0);
        while !rig.info("slave0").contains("online") {
            // Each tick saves one slice of the keys, which is far less than the writer's buffer.
            rig.advance(1000);
            rig.engine.tick(&mut ());
            let before = bytes.len();
            rig.engine
                .reception()
                .deliver(|delivery| bytes.extend(delivery.bytes));
            assert!(bytes.len() > before, "after {seconds} s");
            seconds += 1;
        }
        assert!(seconds > 30);
        assert_eq!(finish_sync(&mut rig, replica, bytes), rig.digest());
    }
}

#[test]
fn a_diskless_sync_waits_for_its_delay_or_for_enough_replicas() {
    let mut rig = primary(&[
        ("repl-diskless-sync-delay", "5"),
        ("repl-diskless-sync-max-replicas", "2"),
    ]);
    let has_started = |rig: &mut Rig, replica| received(rig, replica, &mut ()).0.contains(&b'$');
    let [first, second, third] = rig.sessions();
    rig.call(first, "PSYNC ? -1");
    rig.advance(4999);
    assert!(!has_started(&mut rig, first));
    rig.advance(1);
    assert!(has_started(&mut rig, first));
    rig.call(second, "PSYNC ? -1");
    assert!(!has_started(&mut rig, second));
    rig.call(third, "PSYNC ? -1");
    assert!(has_started(&mut rig, second));
}

#[test]
fn a_replica_is_down_while_it_cannot_write_its_aof_and_then_resumes() {
    let (disk, logged) = (
        SimulatedDisk::new(0),
        [("appendonly", "yes"), ("appendfsync", "always")],
    );
    let (mut rig, mut primary) = following(&disk, &logged, "SET a 1");
    disk.fail_after(0, Fault::Full);
    primary.say(&mut rig, "INCR a");
    for _ in 0..3 {
        rig.advance(1000);
        assert_eq!(
            primary.send(&mut rig, ""),
            "",
            "it neither acknowledges nor connects"
        );
        assert_eq!(
            [
                rig.info("master_link_status"),
                rig.info("master_link_stopped")
            ],
            ["down", "0"]
        );
        assert!(
            rig.info("master_link_error")
                .starts_with("the AOF cannot be written: ")
        );
    }
    disk.heal();
    rig.advance(1000);
    rig.engine.tick(&mut primary);
    rig.engine.tick(&mut primary);
    assert_eq!(
        primary.greet(&mut rig),
        format!("[PSYNC {ID} {}]", 1001 + stream("INCR a").len())
    );
    primary.send(
        &mut rig,
        [b"+CONTINUE\r\n".into(), stream("INCR a")].concat(),
    );
    assert_eq!(rig.info("master_link_status"), "up");
    assert_eq!(
        Rig::open(&disk.after_power_cut(), &logged)
            .unwrap()
            .value("GET a"),
        Value::Bulk(b"3".into())
    );
}

#[test]
fn a_replica_whose_aof_gets_no_base_after_a_full_sync_is_down_unless_told_to_ignore_that() {
    for (ignores, status) in [("no", "down"), ("yes", "up")] {
        let (disk, mut primary) = (SimulatedDisk::new(0), Primary::default());
        let directives = [
            ("appendonly", "yes"),
            ("repl-diskless-load", "swapdb"),
            ("replica-ignore-disk-write-errors", ignores),
        ];
        let mut rig = Rig::open(&disk, &directives).unwrap();
        rig.run_all("REPLICAOF primary 6379");
        primary.greet(&mut rig);
        disk.fail_after(0, Fault::Full);
        primary.send(&mut rig, full_sync(&snapshot("SET new 1")));
        assert_eq!(
            [rig.info("master_link_status"), rig.run("KEYS *")],
            [status, r#"["new"]"#]
        );
    }
}

#[test]
fn a_replica_is_down_once_a_write_to_its_aof_has_hung_for_repl_timeout() {
    let (disk, mut primary) = (
        SlowDisk(SimulatedDisk::new(0), Default::default()),
        Primary::default(),
    );
    let mut rig = Rig::open(&disk, &[("appendonly", "yes"), ("appendfsync", "always")]).unwrap();
    rig.run_all("REPLICAOF primary 6379");
    primary.greet(&mut rig);
    primary.send(&mut rig, full_sync(&snapshot("SET a 1")));
    while rig.info("aof_rewrite_in_progress") == "1" {
        rig.engine.tick(&mut primary);
    }
    let _hang = disk.1.write();
    primary.say(&mut rig, "INCR a");
    for (millis, status) in [(59_999, "up"), (1, "down")] {
        rig.advance(millis);
        primary.say(&mut rig, "PING");
        assert_eq!(rig.info("master_link_status"), status);
    }
    assert!(
        rig.info("master_link_error")
            .starts_with("the AOF cannot be written: a write has not ended")
    );
}
