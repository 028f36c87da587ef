//! Which keys the policies evict, and what they tell of a key's use.

use mortise_engine::disk::SimulatedDisk;

use crate::Rig;

const VALUE: &str =
    "a-value-that-is-long-enough-to-outweigh-its-place-in-the-table-by-far-and-then-some-more";

fn rig(policy: &str) -> Rig {
    let mut rig = Rig::new();
    rig.run_all(&format!("CONFIG SET maxmemory-policy {policy}"));
    rig
}

fn read(rig: &mut Rig, prefix: &str, count: usize) {
    (0..count).for_each(|key| rig.run_all(&format!("GET {prefix}:{key}")));
}

#[test]
fn keys_that_are_read_outlast_those_that_are_not() {
    for policy in [
        "lru", "lfu", "ttl", "s3fifo", "sieve", "adaptive", "arc", "wtinylfu", "gdsf", "lhd",
    ] {
        let mut rig = rig(&format!("allkeys-{policy}"));
        rig.fill("hot", 300, VALUE);
        rig.fill("cold", 1700, VALUE);
        for _ in 0..3 {
            rig.advance(1000);
            read(&mut rig, "hot", 300);
        }
        rig.squeeze(50);
        // Much of what these two free is their own metadata.
        let most_cold = if ["wtinylfu", "gdsf"].contains(&policy) {
            1400
        } else {
            850
        };
        assert!(
            rig.count("hot") >= 295 && rig.count("cold") < most_cold,
            "{policy}: {}",
            rig.count("hot")
        );
    }
}

#[test]
fn under_lrm_only_a_write_saves_a_key() {
    let mut rig = rig("allkeys-lrm");
    rig.fill("written", 300, VALUE);
    rig.fill("read", 1700, VALUE);
    rig.advance(5000);
    rig.fill("written", 300, VALUE);
    rig.advance(2000);
    read(&mut rig, "read", 1700);
    assert_eq!(
        [
            rig.run("OBJECT IDLETIME written:0"),
            rig.run("OBJECT IDLETIME read:0")
        ],
        ["2", "7"]
    );
    rig.squeeze(50);
    assert!(rig.count("written") >= 295);
}

#[test]
fn the_soonest_expiry_times_go_first_and_keys_without_one_last() {
    let mut rig = rig("allkeys-ttl");
    rig.fill("lasting", 1000, VALUE);
    rig.fill("late", 500, &format!("{VALUE} EX 9000"));
    rig.fill("soon", 500, &format!("{VALUE} EX 100"));
    rig.squeeze(85);
    assert!(rig.count("lasting") == 1000 && rig.count("late") >= 490 && rig.count("soon") < 300);
    rig.squeeze(40);
    assert!(
        rig.count("late") + rig.count("soon") == 0 && (600..900).contains(&rig.count("lasting"))
    );
}

#[test]
fn a_volatile_policy_finds_a_few_expiry_times_among_many_keys_and_then_refuses() {
    let mut rig = rig("volatile-lru");
    rig.fill("lasting", 20_000, "1");
    rig.run_all("HSETEX fields EX 900 FIELDS 1 a b; SELECT 9; SET one 1 EX 900; SELECT 0");
    rig.fill("volatile", 5, "1 EX 900");
    rig.squeeze(50);
    assert_eq!(
        [rig.run("DBSIZE"), rig.info("evicted_keys")],
        ["20001", "6"]
    );
    assert!(rig.run("SET more 1").contains("OOM"));
}

#[test]
fn each_database_loses_its_share() {
    let mut rig = rig("allkeys-random");
    rig.fill("key", 4000, VALUE);
    rig.run_all("SELECT 5");
    rig.fill("key", 400, VALUE);
    rig.squeeze(50);
    assert!(
        (140..260).contains(&rig.count("key")),
        "{}",
        rig.count("key")
    );
}

#[test]
fn more_samples_come_closer_to_exact_lru() {
    let old_left = |samples: usize| {
        let mut rig = rig(&format!("allkeys-lru maxmemory-samples {samples}"));
        rig.fill("old", 1000, VALUE);
        rig.advance(1000);
        rig.fill("new", 1000, VALUE);
        rig.squeeze(50);
        rig.count("old")
    };
    let [one, five, most] = [1, 5, 64].map(old_left);
    assert!(
        one > 350 && five < one / 2 && most < five / 3,
        "{one}, {five}, {most}"
    );
}

#[test]
fn the_lfu_counter_rises_by_its_logarithm_and_decays_by_the_minute() {
    let mut rig = rig("allkeys-lfu lfu-log-factor 0");
    rig.run_all(
        "SET exact 1; GET exact; INCR exact; SET exact 1; EXISTS exact; TYPE exact; MEMORY USAGE exact",
    );
    assert_eq!(rig.run("OBJECT FREQ exact"), "8");
    assert!(
        rig.run("OBJECT IDLETIME exact")
            .contains("idle time not tracked")
    );
    rig.advance(3 * 60_000);
    assert_eq!(rig.run("OBJECT FREQ exact"), "5");
    rig.run_all("CONFIG SET lfu-decay-time 0 lfu-log-factor 10; SET busy 1");
    assert_eq!(rig.run("OBJECT FREQ exact"), "8");
    (0..1000).for_each(|_| rig.run_all("GET busy"));
    assert!((14..26).contains(&rig.run("OBJECT FREQ busy").parse::<u8>().unwrap()));
}

#[test]
fn usage_goes_with_a_key_through_restore_and_files() {
    let disk = SimulatedDisk::new(1);
    for (policy, option, query) in [
        ("allkeys-lfu", "FREQ", "FREQ"),
        ("volatile-lru", "IDLETIME", "IDLETIME"),
    ] {
        let mut rig = Rig::open(
            &disk,
            &[
                ("maxmemory-policy", policy),
                ("lfu-log-factor", "2000000000"),
            ],
        )
        .unwrap();
        rig.run_all("FLUSHALL; SET key value");
        let mortise_engine::Value::Bulk(payload) = rig.value("DUMP key") else {
            panic!()
        };
        _ = rig.engine.execute(&[
            b"RESTORE",
            &b"key"[..],
            b"0",
            &payload,
            b"REPLACE",
            option.as_bytes(),
            b"77",
        ]);
        for format in ["rdb", "image"] {
            rig.run_all(&format!(
                "CONFIG SET snapshot-format {format}; DEBUG RELOAD"
            ));
            assert_eq!(rig.run(&format!("OBJECT {query} key")), "77");
        }
    }
}

#[test]
fn a_new_policy_takes_over_many_keys_in_slices_with_what_is_known_of_them() {
    let mut rig = rig("noeviction");
    rig.fill("old", 20_000, "1");
    rig.advance(60_000);
    rig.fill("new", 10_000, "1");
    rig.run_all("CONFIG SET maxmemory-policy allkeys-ttl; CONFIG SET maxmemory-policy allkeys-lru");
    assert!(rig.engine.tick(&mut ()).is_zero());
    assert_eq!(rig.run("OBJECT IDLETIME old:7"), "60");
    rig.run_all("SWAPDB 0 3; SELECT 3; DEL old:8");
    rig.squeeze(70);
    assert!(rig.count("new") > 9900 && rig.count("old") < 12_000);
}

#[test]
fn the_limit_holds_while_the_policy_changes() {
    let mut rig = Rig::new();
    rig.fill("old", 30_000, "1");
    let limit = rig.number("used_memory");
    rig.run_all(&format!(
        "CONFIG SET maxmemory {limit} maxmemory-policy allkeys-sieve"
    ));
    rig.fill("new", 3000, VALUE);
    assert!(rig.number("used_memory") < limit + limit / 50);
    rig.run_all("CONFIG SET maxmemory 1");
    rig.finish_upkeep();
    assert_eq!(rig.run("DBSIZE"), "0");
}

#[test]
fn an_unknown_policy_is_refused_with_the_known_ones() {
    let reply = Rig::new().run("CONFIG SET maxmemory-policy lru");
    assert!(
        reply.contains("following: volatile-lru, ") && reply.ends_with(", noeviction"),
        "{reply}"
    );
}

#[test]
fn the_best_victims_go_first_however_small_their_database_is() {
    for policy in [
        "volatile-ttl",
        "allkeys-ttl",
        "allkeys-lru",
        "volatile-lru",
        "allkeys-lrm",
        "allkeys-lfu",
    ] {
        for (kept_in, victims_in) in [(0, 2), (7, 0)] {
            let mut rig = rig(policy);
            rig.run_all(&format!("SELECT {victims_in}"));
            rig.fill("victim", 120, &format!("{VALUE} EX 7200"));
            rig.advance(600_000);
            rig.run_all(&format!("SELECT {kept_in}"));
            rig.fill("kept", 4000, &format!("{VALUE} EX 60000000"));
            rig.squeeze(98);
            assert!(rig.number("evicted_keys") > 50, "{policy}");
            assert_eq!(rig.run("DBSIZE"), "4000", "{policy}");
        }
    }
}
