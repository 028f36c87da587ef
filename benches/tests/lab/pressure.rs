//! The benchmarks of servers under pressure, run tiny.

use std::process::Command;

/// The cells of Mortise's row.
fn row(arguments: &str) -> Vec<String> {
    let output = Command::new(env!("CARGO_BIN_EXE_mortise-bench"))
        .args(arguments.split(' '))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let table = String::from_utf8(output.stdout).unwrap();
    table
        .lines()
        .find_map(|line| line.strip_prefix("mortise"))
        .unwrap()
        .split_whitespace()
        .map(Into::into)
        .collect()
}

#[test]
fn the_churn_is_taken_without_a_refusal_and_hot_keys_stay() {
    let cells = row("residency --maxmemory 2 --seconds 0 --policy allkeys-lfu");
    assert!(
        cells[1] == "0" && cells[2].trim_end_matches('%').parse::<u32>().unwrap() > 50,
        "{cells:?}"
    );
}

#[test]
fn expiry_is_measured() {
    let cells = row("expiry --short 10 --long 1000 --idle 1000 --seconds 1");
    assert!(cells.len() == 4 && cells[0].ends_with('%'), "{cells:?}");
}

#[test]
fn the_first_thread_s_cost_is_part_of_the_whole() {
    let cells: Vec<u64> = row("threads --threads 3 --keys 100 --rounds 5")
        .iter()
        .map(|cell| cell.parse().unwrap())
        .collect();
    assert!(0 < cells[2] && cells[2] < cells[3], "{cells:?}");
}
