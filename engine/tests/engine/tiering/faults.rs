//! Reads and writes of the tier that fail.

use mortise_engine::disk::{Fault, ReadFaults, SimulatedDisk};

use super::{FAILED_READ, LIMIT, NO_READS, open};
use crate::Rig;

const CORRUPT: ReadFaults = ReadFaults {
    late: 0,
    failing: 0,
    corrupt: 1,
};

#[test]
fn a_failed_read_names_its_cause_and_changes_nothing() {
    for (faults, cause) in [
        (NO_READS, "Input/output error"),
        (CORRUPT, "the checksum is wrong"),
    ] {
        let disk = SimulatedDisk::new(0);
        let mut rig = open(&disk, &[]);
        rig.store_all(0..2);
        rig.run_all(&format!(
            "SADD set {}; DEBUG DEMOTE; SET hot 1",
            "x".repeat(2000)
        ));
        let digest = rig.digest();
        disk.fail_reads(faults);
        for line in [
            "GET key:0",
            "MGET hot key:0",
            "APPEND key:0 more",
            "SET key:0 new GET",
            "DUMP key:1",
            "COPY key:1 hot REPLACE",
            "SUNION set",
            "SUNIONSTORE hot set",
            "DEBUG DIGEST",
            #[cfg(feature = "scripting")]
            "EVAL redis.call('DEL','hot') 1 key:0",
        ] {
            let reply = rig.run(line);
            assert!(
                reply.contains(FAILED_READ) && reply.contains(cause),
                "{line}: {reply}"
            );
        }
        rig.run_all("MULTI; DEL hot; APPEND key:0 more");
        let reply = rig.run("EXEC");
        assert!(
            reply.starts_with("-EXECABORT") && reply.contains(cause),
            "{reply}"
        );
        disk.heal();
        assert_eq!(rig.digest(), digest);
    }
}

#[test]
fn a_failed_read_fails_a_save_and_leaves_the_last_snapshot() {
    for (faults, commands) in [
        (NO_READS, "BGSAVE"),
        (CORRUPT, "BGSAVE"),
        (NO_READS, "BGSAVE; FLUSHDB"),
    ] {
        let disk = SimulatedDisk::new(0);
        let mut rig = open(&disk, &[("stop-writes-on-bgsave-error", "no")]);
        rig.store_all(0..2000);
        rig.run_all("SAVE; SET later 1");
        disk.fail_reads(faults);
        assert!(rig.run("SAVE").contains("cannot read a cold value"));
        rig.run_all(commands);
        rig.finish_saving();
        assert_eq!(rig.info("rdb_last_bgsave_status"), "err");
        assert_eq!(
            Rig::open(&disk.after_power_cut(), &[])
                .unwrap()
                .run("DBSIZE"),
            "2000"
        );
    }
}

#[test]
fn an_export_after_a_shutdown_fails_for_want_of_the_tier() {
    let mut rig = open(&SimulatedDisk::new(0), &[]);
    rig.run_all("SET key 1; DEBUG DEMOTE");
    _ = rig.value("SHUTDOWN NOSAVE");
    let error = rig.engine.export("/copy").unwrap_err();
    assert_eq!(error.to_string(), "the tier has been closed");
}

#[test]
fn a_snapshot_keeps_the_segments_of_values_that_are_deleted_meanwhile() {
    for removal in ["FLUSHDB", "SWAPDB 0 1; SELECT 1; FLUSHDB", "DEL key:0"] {
        let disk = SimulatedDisk::new(0);
        let mut rig = open(&disk, &[]);
        rig.store_all(0..3000);
        let digest = rig.digest();
        rig.run_all(&format!("BGSAVE; {removal}"));
        (0..3000).for_each(|n| assert_eq!(rig.store(n, 1, ""), "+OK"));
        rig.finish_saving();
        assert_eq!(
            Rig::open(&disk.after_power_cut(), &[]).unwrap().digest(),
            digest
        );
    }
}

#[test]
fn a_disk_that_cannot_be_written_loses_nothing_and_is_used_again_when_it_can() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[]);
    rig.store_all(0..2000);
    disk.fail_after(0, Fault::Full);
    let stored = (2000..4000)
        .find(|&n| rig.store(n, 0, "").starts_with("-OOM"))
        .unwrap();
    assert_eq!(rig.info("tiering_status"), "err");
    assert!(rig.info("tiering_write_error").contains("No space left"));
    assert!((0..stored).all(|n| rig.has(n, 0)));
    assert!(rig.counted_memory() < LIMIT + LIMIT / 16);
    disk.heal();
    rig.advance(1000);
    rig.finish_upkeep();
    assert_eq!(rig.info("tiering_status"), "ok");
    rig.store_all(stored..4000);
    assert!((0..4000).all(|n| rig.has(n, 0)));
}

#[test]
fn while_the_disk_cannot_be_written_a_cache_evicts_what_is_in_memory() {
    for (policy, options) in [("allkeys-lru", ""), ("volatile-lru", " EX 900")] {
        let disk = SimulatedDisk::new(0);
        let mut rig = open(&disk, &[("maxmemory-policy", policy)]);
        (0..2000).for_each(|n| assert_eq!(rig.store(n, 0, options), "+OK"));
        let cold = rig.number("tiering_cold_values");
        disk.fail_after(0, Fault::Full);
        (2000..5000).for_each(|n| assert_eq!(rig.store(n, 0, options), "+OK"));
        assert!(rig.number("evicted_keys") > 2000 && rig.number("tiering_cold_values") >= cold);
    }
}

#[test]
fn while_the_disk_cannot_be_written_a_volatile_policy_keeps_its_order() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(
        &disk,
        &[
            ("maxmemory-policy", "volatile-ttl"),
            ("maxmemory-samples", "10"),
        ],
    );
    disk.fail_after(0, Fault::Full);
    (0..50).for_each(|n| assert_eq!(rig.store(n, 0, " EX 9000"), "+OK"));
    (50..4000).for_each(|n| assert_eq!(rig.store(n, 0, " EX 900"), "+OK"));
    assert!(rig.number("evicted_keys") > 2000);
    assert!((0..50).all(|n| rig.has(n, 0)));
}

#[test]
fn damage_is_not_copied_when_a_segment_is_emptied() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[]);
    rig.store_all(0..4000);
    disk.fail_reads(ReadFaults {
        late: 2,
        failing: 5,
        corrupt: 5,
    });
    for n in (0..4000).filter(|n| n % 4 != 0) {
        rig.run_all(&format!("DEL key:{n}"));
    }
    for _ in 0..2000 {
        rig.advance(100);
        rig.finish_upkeep();
    }
    assert!(rig.number("tiering_file_bytes") < 2 * rig.number("tiering_cold_bytes"));
    disk.heal();
    assert!((0..4000).step_by(4).all(|n| rig.has(n, 0)));
}

#[test]
fn the_fields_of_a_hash_that_cannot_be_read_expire_later() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[]);
    rig.run_all("HSET some a 1 b 2; HPEXPIRE some 10 FIELDS 1 a; HSETEX all PX 10 FIELDS 1 a 1; DEBUG DEMOTE");
    disk.fail_reads(NO_READS);
    rig.advance(11);
    rig.finish_upkeep();
    assert_eq!(rig.run("DBSIZE"), "1");
    disk.heal();
    assert_eq!(rig.run("HKEYS some"), r#"["b"]"#);
    assert_eq!(rig.run("HLEN some"), "1");
}

#[test]
fn a_transaction_does_not_begin_if_a_key_of_another_database_cannot_be_read() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[]);
    rig.run_all("SELECT 1; SET a 1; SELECT 0; DEBUG DEMOTE");
    rig.run_all("MULTI; SET first 1; SELECT 1; APPEND a x");
    disk.fail_reads(NO_READS);
    assert!(rig.run("EXEC").starts_with("-EXECABORT"));
    assert_eq!(rig.run("EXISTS first"), "0");
}

#[test]
fn dead_space_is_given_back_to_a_full_disk() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[]);
    rig.store_all(0..6000);
    disk.fail_after(0, Fault::Full);
    assert!((6000..8000).any(|n| rig.store(n, 0, "").starts_with("-OOM")));
    let full = disk.used_bytes();
    for n in (0..6000).filter(|n| n % 10 != 0) {
        rig.run_all(&format!("DEL key:{n}"));
    }
    for _ in 0..100 {
        rig.advance(100);
        rig.finish_upkeep();
    }
    assert!(disk.used_bytes() < full / 2);
    assert!(rig.number("tiering_buffer_bytes") < 2 * LIMIT);
    assert!((0..6000).step_by(10).all(|n| rig.has(n, 0)));
    disk.heal();
    rig.advance(1000);
    rig.finish_upkeep();
    assert_eq!(rig.info("tiering_status"), "ok");
    assert!((0..6000).step_by(10).all(|n| rig.has(n, 0)));
}
