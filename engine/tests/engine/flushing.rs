//! What `FLUSHALL` does to the snapshot.

use mortise_engine::disk::{Fault, SimulatedDisk};

use crate::Rig;
use crate::files::contents;
use crate::primaries::following;

const DUMP: &str = "/data/dump.rdb";
const SAVING: &[(&str, &str)] = &[("save", "3600 1")];

/// The keys that a start finds after a power cut.
fn keys_after_crash(disk: &SimulatedDisk) -> String {
    Rig::open(&disk.after_power_cut(), &[])
        .unwrap()
        .run("KEYS *")
}

fn with_saved_key(directives: &[(&str, &str)]) -> (Rig, SimulatedDisk) {
    let disk = SimulatedDisk::new(0);
    let mut rig = Rig::open(&disk, directives).unwrap();
    rig.run_all("SET secret 1; SAVE");
    (rig, disk)
}

#[test]
fn with_save_points_the_keys_are_gone_from_the_disk_when_it_answers() {
    for lines in [
        "FLUSHALL",
        "FLUSHALL ASYNC",
        "BGSAVE; FLUSHALL",
        "BGREWRITEAOF; FLUSHALL",
        "DEL secret; FLUSHALL",
    ] {
        let (mut rig, disk) = with_saved_key(SAVING);
        rig.run_all(lines);
        assert_eq!(rig.info("rdb_changes_since_last_save"), "0", "{lines}");
        assert_eq!(keys_after_crash(&disk), "[]", "{lines}");
    }
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn a_transaction_or_a_script_is_saved_whole() {
    let (mut rig, disk) = with_saved_key(SAVING);
    rig.run_all("MULTI; FLUSHALL; SET new 1; EXEC");
    assert_eq!(keys_after_crash(&disk), r#"["new"]"#);

    let (mut rig, disk) = with_saved_key(SAVING);
    _ = rig.engine.execute(&[
        "EVAL",
        "redis.call('FLUSHALL') redis.call('SET', 'new', 1) error('late')",
        "0",
    ]);
    assert_eq!(keys_after_crash(&disk), r#"["new"]"#);

    let (mut rig, disk) = with_saved_key(SAVING);
    let library = "#!lua name=library\nredis.register_function('wipe', function() return redis.call('FLUSHALL') end)";
    _ = rig.engine.execute(&["FUNCTION", "LOAD", library]);
    rig.run_all("FCALL wipe 0");
    let mut restarted = Rig::open(&disk.after_power_cut(), &[]).unwrap();
    assert_eq!(
        [restarted.run("DBSIZE"), restarted.run("FCALL wipe 0")],
        ["0", "+OK"]
    );
}

#[test]
fn without_save_points_no_snapshot_is_touched() {
    for lines in ["FLUSHALL", "MULTI; FLUSHALL; EXEC"] {
        let (mut rig, disk) = with_saved_key(&[]);
        let operations = disk.operations();
        rig.run_all(lines);
        rig.finish_saving();
        assert_eq!(disk.operations(), operations, "{lines}");
        assert_eq!(keys_after_crash(&disk), r#"["secret"]"#, "{lines}");
    }
}

#[test]
fn a_replay_of_the_aof_touches_no_snapshot() {
    let directives = [("appendonly", "yes"), SAVING[0]];
    let (mut rig, disk) = with_saved_key(&directives);
    rig.run_all("FLUSHALL; SET new 1; SAVE; SET later 1");
    _ = rig.engine.execute(&["SHUTDOWN", "NOSAVE"]);
    let before = contents(&disk, DUMP);
    let mut rig = Rig::open(&disk, &directives).unwrap();
    rig.finish_saving();
    assert_eq!(
        (rig.run("DBSIZE"), contents(&disk, DUMP)),
        ("2".into(), before)
    );
}

#[test]
fn a_rewrite_that_it_interrupts_starts_again() {
    let directives = [("appendonly", "yes"), SAVING[0]];
    let (mut rig, disk) = with_saved_key(&directives);
    rig.fill("key", 20_000, "value");
    rig.run_all("BGREWRITEAOF; FLUSHALL; SET new 1");
    rig.finish_saving();
    assert!(rig.number("aof_current_size") < 1000);
    drop(rig);
    assert_eq!(
        Rig::open(&disk, &directives).unwrap().run("KEYS *"),
        r#"["new"]"#
    );
}

#[test]
fn a_replica_saves_a_flush_of_its_primary() {
    let disk = SimulatedDisk::new(0);
    let (mut rig, mut primary) = following(&disk, SAVING, "SET secret 1");
    rig.finish_saving();
    primary.say(&mut rig, "MULTI; FLUSHALL; SET new 1; EXEC");
    assert_eq!(keys_after_crash(&disk), r#"["new"]"#);
}

#[test]
fn a_save_that_fails_stops_writes_and_is_tried_again() {
    let (mut rig, disk) = with_saved_key(SAVING);
    disk.fail_after(0, Fault::Full);
    rig.run_all("FLUSHALL");
    assert!(rig.run("SET a 1").starts_with("-MISCONF"));
    disk.heal();
    rig.advance(1000);
    rig.finish_saving();
    assert_eq!(keys_after_crash(&disk), "[]");
}
