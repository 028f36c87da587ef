//! `mortise-bench trace`: metadata, bytes, sizes, warm-ups and sweeps.

use crate::trace::{generated, misses, replay};

const SMALL: &str = "--requests 6000 --keys 1500";

/// The cells of a CSV report's rows for one policy, in one column.
fn column(csv: &str, policy: &str, heading: &str) -> Vec<String> {
    let mut rows = csv.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let index = rows
        .next()
        .unwrap()
        .iter()
        .position(|own| *own == heading)
        .expect(heading);
    rows.filter(|row| row[0] == policy)
        .map(|row| row[index].into())
        .collect()
}

#[test]
fn csv_starts_with_the_columns_that_scripts_know_and_has_one_row_for_a_policy_and_a_size() {
    let csv = generated(&format!("{SMALL} --sizes 5,20 --policies sieve"))
        .unwrap()
        .csv();
    assert!(
        csv.starts_with("policy,size_percent,capacity_keys,maxmemory,reads,misses,miss_percent,")
    );
    assert_eq!(csv.lines().count(), 1 + 3 * 2);
    assert_eq!(column(&csv, "allkeys-sieve", "size_percent"), ["5", "20"]);
}

#[test]
fn with_its_metadata_free_fifo_misses_as_a_plain_queue_does() {
    let mut rng = fastrand::Rng::with_seed(1);
    let keys: Vec<_> = (0..5000)
        .map(|_| rng.u32(..900).min(rng.u32(..900)))
        .collect();
    let mut queue = std::collections::VecDeque::new();
    let mut expected: u64 = 0;
    for key in &keys {
        if !queue.contains(key) {
            expected += 1;
            queue.push_front(*key);
            queue.truncate(300);
        }
    }
    let text: String = keys.iter().map(|key| format!("{key}\n")).collect();
    let flags = "--sizes 300objects --policies fifo";
    let both = replay(&text, flags).unwrap();
    let fifo = &both.curves()[2];
    assert!(
        fifo.free_misses[0].abs_diff(expected) < 40,
        "{both} against {expected}"
    );
    assert!(fifo.misses[0] > expected + 100, "{both}");
    let free = replay(&text, &format!("{flags} --metadata free")).unwrap();
    assert_eq!(misses(&free, "allkeys-fifo"), fifo.free_misses);
}

#[test]
fn bytes_are_counted_after_the_warm_up() {
    let trace = "key,size\na,1000\nb,10\na,1000\nc,90\nb,10\n";
    for (warm_up, reads, read_bytes, missed_bytes) in [
        ("0", 5, "2110", "1100"),
        ("2", 3, "1100", "90"),
        ("80%", 1, "10", "0"),
    ] {
        let report = replay(
            trace,
            &format!("--sizes 1mb --policies lru --warm-up {warm_up}"),
        )
        .unwrap();
        assert_eq!(report.reads(), reads);
        for policy in ["Belady", "exact LRU", "allkeys-lru"] {
            assert_eq!(column(&report.csv(), policy, "read_bytes"), [read_bytes]);
            assert_eq!(
                column(&report.csv(), policy, "missed_bytes"),
                [missed_bytes]
            );
        }
    }
}

#[test]
fn a_size_in_bytes_holds_fewer_of_larger_values() {
    let capacity = |value_size| {
        let flags =
            format!("{SMALL} --policies lru --sizes 100KiB --value-size {value_size} --no-belady");
        let csv = generated(&flags).unwrap().csv();
        assert!(!csv.contains("Belady"));
        column(&csv, "exact LRU", "capacity_keys")[0]
            .parse::<u32>()
            .unwrap()
    };
    assert!((85..=100).contains(&capacity(1000)) && capacity(100) > 700);
}

#[test]
fn belady_sees_across_the_blocks_of_a_long_trace() {
    // In a loop over one key more than fit, LRU always misses, and Belady's rule once a round.
    let text: String = (0..40_000)
        .map(|index| format!("{}\n", index % 101))
        .collect();
    let report = replay(text, "--sizes 100objects --policies lru").unwrap();
    assert_eq!(misses(&report, "exact LRU"), [40_000]);
    assert_eq!(misses(&report, "Belady"), [101 + (40_000 - 101) / 100]);
}

#[test]
fn a_sweep_repeats_only_the_policy_that_has_the_parameter() {
    let flags = format!("{SMALL} --sizes 10 --policies lru,s3fifo --set s3fifo.small-ratio");
    let csv = generated(&format!("{flags}=0.1,0.9")).unwrap().csv();
    assert_eq!(column(&csv, "allkeys-lru", "setting"), [""]);
    assert_eq!(
        column(&csv, "allkeys-s3fifo", "setting"),
        ["s3fifo.small-ratio=0.1", "s3fifo.small-ratio=0.9"]
    );
    let swept = column(&csv, "allkeys-s3fifo", "misses");
    let alone = generated(&format!("{flags}=0.9")).unwrap().csv();
    assert_eq!(column(&alone, "allkeys-s3fifo", "misses"), swept[1..]);
    assert_ne!(swept[0], swept[1]);
}

#[test]
fn adaptive_misses_less_of_what_its_objective_names() {
    let mut rng = fastrand::Rng::with_seed(2);
    let row = |_| {
        let key = rng.u32(..1500).min(rng.u32(..1500));
        format!("{key},{}\n", [40, 4000][key as usize % 2])
    };
    let text = format!("key,size\n{}", (0..15_000).map(row).collect::<String>());
    let flags =
        "--sizes 20 --policies adaptive --metadata charged --set adaptive.objective=objects,bytes";
    let csv = replay(text, flags).unwrap().csv();
    let [reads, bytes] = ["misses", "missed_bytes"].map(|heading| {
        let counts = column(&csv, "allkeys-adaptive", heading);
        counts[0].parse::<f64>().unwrap() / counts[1].parse::<f64>().unwrap()
    });
    assert!(reads < 0.8 && bytes > 1.0, "{csv}");
}
