//! The tier's use of the disk.

use mortise_encodings::Rng;
use mortise_engine::disk::SimulatedDisk;

use super::{LIMIT, VALUE_LEN, open};

const MAX_SIZE: usize = 4 << 20;

#[test]
fn under_overwrites_and_renames_the_files_stay_within_twice_the_cold_data() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[]);
    let mut versions = vec![0; 5000];
    rig.store_all(0..versions.len());
    let mut rng = Rng::new(1);
    for round in 0..15_000 {
        let n = rng.below(versions.len());
        versions[n] += 1;
        assert_eq!(rig.store(n, versions[n], ""), "+OK");
        if round % 10 == 0 {
            rig.run_all("SWAPDB 0 1; SELECT 1; MOVE key:0 0; SWAPDB 0 1; MOVE key:0 0; SELECT 0");
            rig.run_all(&format!("RENAME key:{} other", (n + 1) % versions.len()));
            rig.engine.tick(&mut ());
            rig.run_all(&format!("RENAME other key:{}", (n + 1) % versions.len()));
        }
        assert!(
            disk.used_bytes() < 2 * rig.engine.stats().cold_values * VALUE_LEN,
            "in round {round}"
        );
    }
    assert!(
        versions
            .iter()
            .enumerate()
            .all(|(n, &version)| rig.has(n, version))
    );
    let amplification: f64 = rig.info("tiering_write_amplification").parse().unwrap();
    assert!((1.05..2.5).contains(&amplification), "{amplification}");
}

#[test]
fn a_renamed_value_is_found_when_its_segment_is_emptied() {
    let mut rig = open(&SimulatedDisk::new(0), &[]);
    rig.store_all(0..4000);
    for n in 0..4000 {
        let line = if n % 8 == 0 {
            format!("RENAME key:{n} new:{n}; MOVE new:{n} 1")
        } else {
            format!("DEL key:{n}")
        };
        rig.run_all(&line);
    }
    let digest = rig.digest();
    rig.finish_upkeep();
    assert!(rig.number("tiering_file_bytes") < 1 << 20);
    assert_eq!(rig.digest(), digest);
}

#[test]
fn the_files_go_with_their_keys_and_with_the_engine() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[]);
    rig.store_all(0..3000);
    rig.run_all("FLUSHALL");
    rig.advance(100);
    rig.finish_upkeep();
    rig.engine.tick(&mut ());
    assert_eq!((disk.used_bytes(), rig.number("tiering_segments")), (0, 0));
    rig.store_all(0..3000);
    drop(rig);
    assert_eq!(disk.used_bytes(), 0);
}

#[test]
fn a_full_tier_refuses_writes_under_noeviction_until_keys_are_deleted() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[("tiering-max-size", "4mb")]);
    let stored = (0..6000)
        .find(|&n| rig.store(n, 0, "").starts_with("-OOM"))
        .unwrap();
    assert!(stored > 3300 && rig.info("tiering_status") == "full");
    // Values that come back leave room for others to go.
    for n in (0..2).flat_map(|_| 0..stored) {
        assert!(rig.has(n, 0));
        rig.run_all(&format!("GETEX key:{n}"));
        assert!(disk.used_bytes() <= MAX_SIZE && rig.counted_memory() < LIMIT + LIMIT / 16);
    }
    (0..1000).for_each(|n| rig.run_all(&format!("DEL key:{n}")));
    rig.store_all(0..900);
}

#[test]
fn a_full_tier_evicts_the_keys_that_the_policy_allows() {
    for policy in ["allkeys-lru", "volatile-lru", "allkeys-lfu"] {
        let disk = SimulatedDisk::new(0);
        let mut rig = open(
            &disk,
            &[("tiering-max-size", "4mb"), ("maxmemory-policy", policy)],
        );
        rig.store_all(0..200);
        for n in 200..8000 {
            assert_eq!(rig.store(n, 0, " EX 900"), "+OK");
            assert!(disk.used_bytes() <= MAX_SIZE);
            if policy.starts_with("allkeys") {
                assert!(rig.has(n % 200, 0), "{policy}");
            }
        }
        assert!(
            (3300..4200).contains(&rig.engine.stats().keys()),
            "{policy}"
        );
        assert!((0..200).all(|n| rig.has(n, 0)), "{policy}");
    }
}

#[test]
fn a_full_tier_evicts_the_keys_that_expire_first_under_volatile_ttl() {
    let directives = [
        ("tiering-max-size", "4mb"),
        ("maxmemory-policy", "volatile-ttl"),
        ("maxmemory-samples", "10"),
    ];
    let mut rig = open(&SimulatedDisk::new(0), &directives);
    (0..500).for_each(|n| assert_eq!(rig.store(n, 0, " EX 9000"), "+OK"));
    rig.advance(60_000);
    (500..8000).for_each(|n| assert_eq!(rig.store(n, 0, " EX 900"), "+OK"));
    assert!(rig.number("evicted_keys") > 3000);
    assert!((0..500).all(|n| rig.has(n, 0)));
}

#[test]
fn when_the_size_is_lowered_the_oldest_keys_go_and_the_files_shrink() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[("maxmemory-policy", "allkeys-lru")]);
    rig.store_all(0..8000);
    rig.advance(60_000);
    rig.run_all("CONFIG SET tiering-max-size 4mb");
    rig.store_all(8000..10_000);
    rig.finish_upkeep();
    assert!(disk.used_bytes() <= MAX_SIZE);
    assert!((8000..10_000).filter(|&n| rig.has(n, 0)).count() > 1900);
}

#[test]
fn when_the_keys_fill_memory_a_large_value_in_use_is_not_the_first_to_go() {
    let directives = [
        ("maxmemory-policy", "allkeys-lru"),
        ("tiering-max-value-size", "10kb"),
    ];
    let mut rig = open(&SimulatedDisk::new(0), &directives);
    rig.run_all("SETRANGE large 100000 x");
    for n in 0..6000 {
        rig.advance(100);
        rig.run_all(&format!("SET {n:.>200} {n:.>64}"));
        assert_eq!(rig.run("STRLEN large"), "100001");
    }
    assert!(rig.number("evicted_keys") > 1000);
}
