//! Memory stays near the limit, whatever brings values back.

use mortise_engine::disk::{Fault, SimulatedDisk};

use super::{LIMIT, open};
use crate::Rig;

const KEYS: usize = 600;

/// Six times the limit, in keys that `command` makes of a name and 10 KB.
fn filled(disk: &SimulatedDisk, command: impl Fn(String, &str) -> String) -> Rig {
    let mut rig = open(disk, &[]);
    let text = "x".repeat(10_000);
    (0..KEYS).for_each(|n| rig.run_all(&command(format!("key:{n}"), &text)));
    rig.finish_upkeep();
    rig
}

fn stream(key: String, text: &str) -> String {
    format!("XADD {key} 1 field {text}")
}

fn hash_with_ttl(key: String, text: &str) -> String {
    format!("HSET {key} stays {text} goes 1; HPEXPIRE {key} 10 FIELDS 1 goes")
}

#[test]
fn a_reader_that_brings_values_back_waits_for_others_to_go() {
    type Make = fn(String, &str) -> String;
    for (make, read) in [(stream as Make, "XLEN"), (hash_with_ttl, "EXISTS")] {
        let mut rig = filled(&SimulatedDisk::new(0), make);
        let [reader] = rig.sessions();
        rig.run_all("DEBUG SET-ACTIVE-EXPIRE 0");
        rig.advance(11);
        let mut done = 0;
        while done < KEYS {
            let lines: Vec<_> = (done..KEYS).map(|n| format!("{read} key:{n}")).collect();
            done += rig
                .pipeline(reader, &lines.join("; "))
                .0
                .matches('1')
                .count();
            assert!(rig.counted_memory() < LIMIT + LIMIT / 8, "{read}");
            rig.resumed();
        }
    }
}

#[test]
fn the_sweep_of_cold_hashes_waits_for_others_to_go() {
    let mut rig = filled(&SimulatedDisk::new(0), hash_with_ttl);
    rig.advance(11);
    for _ in 0..10_000 {
        rig.advance(1);
        rig.engine.tick(&mut ());
        assert!(rig.counted_memory() < LIMIT + LIMIT / 8);
        if rig.number("expired_subkeys") == KEYS {
            return;
        }
    }
    panic!("some fields have not expired");
}

#[test]
fn while_no_value_can_go_cold_few_come_back() {
    let disk = SimulatedDisk::new(0);
    let mut rig = filled(&disk, stream);
    disk.fail_after(0, Fault::Full);
    let refused = (0..KEYS).find(|n| rig.run(&format!("XLEN key:{n}")).starts_with("-OOM"));
    let line = format!("XLEN key:{}", refused.unwrap());
    assert!(rig.counted_memory() < LIMIT + LIMIT / 4);
    rig.run_all(&format!("MULTI; {line}"));
    assert!(rig.run("EXEC").contains("OOM"));
    disk.heal();
    rig.advance(1000);
    rig.finish_upkeep();
    assert_eq!(rig.run(&line), "1");
}

#[test]
fn the_first_values_go_cold_inside_a_transaction() {
    let mut rig = open(&SimulatedDisk::new(0), &[]);
    rig.run_all("MULTI");
    (0..KEYS).for_each(|n| rig.run_all(&format!("SETRANGE key:{n} 10000 x")));
    rig.run_all("EXEC");
    assert!(rig.number("tiering_cold_values") > KEYS / 2);
}

#[test]
fn a_transaction_keeps_few_of_its_records_in_memory() {
    let mut rig = filled(&SimulatedDisk::new(0), |key, text| {
        format!("SET {key} {text}")
    });
    rig.run_all("MULTI");
    (0..KEYS).for_each(|n| rig.run_all(&format!("STRLEN key:{n}")));
    rig.run_all("INFO tiering");
    let reply = rig.run("EXEC");
    assert_eq!(reply.matches("10000,").count(), KEYS);
    let (_, rest) = reply.split_once("tiering_buffer_bytes:").unwrap();
    let digits: String = rest.chars().take_while(char::is_ascii_digit).collect();
    assert!(digits.parse::<usize>().unwrap() < 2 * LIMIT);
}

#[test]
fn raising_the_limit_on_a_value_lets_it_go_cold() {
    let mut rig = open(
        &SimulatedDisk::new(0),
        &[("tiering-max-value-size", "10kb")],
    );
    let set = |n| format!("SETRANGE key:{n} 50000 x");
    assert!((0..100).any(|n| rig.run(&set(n)).starts_with("-OOM")));
    rig.run_all("CONFIG SET tiering-max-value-size 1mb");
    (0..100).for_each(|n| rig.run_all(&set(n)));
}
