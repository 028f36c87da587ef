//! `used_memory` against a counting allocator.

use mortise_engine::Value;
use mortise_engine::encodings::conformance::live_bytes;

use crate::Rig;

/// What may go uncounted however much is stored, such as the lists of a database's slabs.
const FIXED_COSTS: isize = 6000;

/// So many small values that an error of one word in each is far over the fixed costs.
const MANY: usize = 2000;

/// What is allocated, and is neither in `used_memory` nor a free cell of the slabs.
fn uncounted(rig: &mut Rig) -> isize {
    rig.news();
    let counted = rig.number("used_memory") + rig.number("mem_slabs_free");
    live_bytes() - counted as isize
}

/// Panics unless `used_memory` rises by what `fill` allocates. `fill` is told how many things to make.
fn check(what: &str, directives: &str, fill: impl Fn(&mut Rig, usize)) {
    let mut rig = Rig::new();
    // The allocator counts by thread, so nothing may be freed on the other one.
    rig.run_all("CONFIG SET lazyfree-lazy-server-del no lazyfree-lazy-user-del no lazyfree-lazy-eviction no");
    rig.run_all("CONFIG SET lazyfree-lazy-expire no slowlog-log-slower-than -1");
    // A command's statistics are allocated at its first call.
    rig.run_all(directives);
    fill(&mut rig, 10);
    rig.run_all(&format!(
        "FLUSHALL SYNC; CONFIG SET maxmemory 0; {directives}"
    ));
    let before = uncounted(&mut rig);
    let used_before = rig.number("used_memory");
    fill(&mut rig, MANY);
    let error = uncounted(&mut rig) - before;
    let growth = rig.number("used_memory") - used_before;
    assert!(
        growth > 2 * FIXED_COSTS as usize,
        "{what}: it grew by only {growth} bytes"
    );
    assert!(
        error.abs() <= FIXED_COSTS,
        "{what}: {error} bytes are uncounted, and {growth} counted"
    );
}

/// Runs commands for each number, which stands in for `#`. `LONG` stands for 300 bytes.
fn repeat(rig: &mut Rig, numbers: impl Iterator<Item = usize>, lines: &str) {
    let lines = lines.replace("LONG", &"x".repeat(300));
    numbers.for_each(|number| rig.run_all(&lines.replace('#', &number.to_string())));
}

/// For each type and side structure, commands that add an element `#` to `KEY`, and commands that remove it.
const ELEMENTS: &[(&str, &str)] = &[
    ("APPEND KEY some-text-#", "PING"),
    ("SETBIT KEY #00 1", "PING"),
    ("PFADD KEY # a#", "PING"),
    ("BF.MADD KEY # a# b# c# d# e#", "PING"),
    ("RPUSH KEY element-#", "LPOP KEY"),
    ("LPUSH KEY LONG", "RPOP KEY"),
    ("HSET KEY field-# value", "HDEL KEY field-#"),
    ("HSET KEY # LONG", "HDEL KEY #"),
    (
        "HSETEX KEY EX 900 FIELDS 1 field-# value",
        "HPERSIST KEY FIELDS 1 field-#",
    ),
    (
        "HSET KEY field-# value; HEXPIRE KEY 900 FIELDS 1 field-#",
        "HDEL KEY field-#",
    ),
    ("SADD KEY #000000 #000001", "SREM KEY #000000"),
    ("SADD KEY member-#", "SREM KEY member-#"),
    ("ZADD KEY # member-#", "ZREM KEY member-#"),
    ("GEOADD KEY 13.# 38.# point-#", "ZREM KEY point-#"),
    ("XADD KEY #-1 field value-#", "XDEL KEY #-1"),
    (
        "XGROUP CREATE KEY group-# 0 MKSTREAM",
        "XGROUP DESTROY KEY group-#",
    ),
    (
        "XGROUP CREATE KEY g# 0 MKSTREAM; XGROUP CREATECONSUMER KEY g# LONG; XGROUP CREATECONSUMER KEY g# c",
        "XGROUP DELCONSUMER KEY g# LONG",
    ),
    (
        "XADD KEY IDMP producer-# message * f v",
        "XTRIM KEY MAXLEN 0",
    ),
    ("XADD KEY IDMP producer LONG# * f v", "PING"),
];

#[test]
fn small_values_of_every_type() {
    let strings = [
        "SET k# #",
        "SET k# text EX 900",
        "SET k# LONG",
        "SET LONGLONG# v",
        "SET k# LONG; APPEND k# a",
    ];
    let elements = ELEMENTS
        .iter()
        .map(|(add, _)| add.replace('#', "1").replace("KEY", "k#"));
    for lines in strings.map(String::from).into_iter().chain(elements) {
        check(&lines, "PING", |rig, count| repeat(rig, 0..count, &lines));
    }
}

#[test]
fn large_values_of_every_type_as_they_grow_shrink_and_are_restored() {
    for (add, remove) in ELEMENTS {
        check(add, "PING", |rig, count| {
            repeat(rig, 1..2 * count, &add.replace("KEY", "k"));
            repeat(
                rig,
                (1..2 * count).filter(|number| number % 3 == 0),
                &remove.replace("KEY", "k"),
            );
            let Value::Bulk(payload) = rig.value("DUMP k") else {
                panic!()
            };
            assert_eq!(
                rig.engine
                    .execute(&[&b"RESTORE"[..], b"copy", b"0", &payload])
                    .to_string(),
                "+OK"
            );
        });
    }
}

#[test]
fn many_sketches_and_filters_that_have_grown() {
    check(
        "dense HyperLogLogs",
        "CONFIG SET hll-sparse-max-bytes 0",
        |rig, _| repeat(rig, 0..100, "PFADD k# a"),
    );
    check("filters of several layers", "PING", |rig, count| {
        repeat(
            rig,
            0..count,
            "BF.RESERVE k# 0.01 1; BF.MADD k# a b c d e f g h i j k l m n o p q r",
        );
    });
}

#[test]
fn pending_entries() {
    check("one in each stream", "PING", |rig, count| {
        repeat(
            rig,
            0..count,
            "XADD k# 1-1 f v; XGROUP CREATE k# g 0; XREADGROUP GROUP g c STREAMS k# >",
        );
    });
    check(
        "many in one",
        "XGROUP CREATE k g 0 MKSTREAM; XGROUP CREATE k h 0",
        |rig, count| {
            repeat(
                rig,
                1..count,
                "XADD k #-1 f v; XADD k #-2 f v; XREADGROUP GROUP g c# STREAMS k >",
            );
            rig.run_all("XREADGROUP GROUP h c STREAMS k >");
            repeat(
                rig,
                (1..count).step_by(2),
                "XACK k g #-1; XCLAIM k g other 0 #-2",
            );
            repeat(
                rig,
                (1..count).step_by(3),
                "XNACK k h FAIL IDS 1 #-1; XDELEX k DELREF IDS 1 #-2",
            );
            repeat(rig, (1..count).step_by(5), "XGROUP DELCONSUMER k g c#");
        },
    );
}

#[test]
fn fields_and_idempotence_records_that_have_expired() {
    check("expiry", "PING", |rig, count| {
        let lines = "HSETEX h EX 100 FIELDS 1 f# v; XADD s IDMP p# m * f v; XADD s# IDMP p m * f v";
        repeat(rig, 0..count, lines);
        rig.advance(60_000);
        repeat(rig, count..count * 3 / 2, lines);
        rig.advance(60_000);
        rig.finish_upkeep();
    });
}

#[test]
fn the_metadata_of_every_eviction_policy() {
    for policy in crate::parts::config().policies() {
        check(
            policy.name(),
            &format!("CONFIG SET maxmemory-policy allkeys-{}", policy.name()),
            |rig, count| {
                repeat(rig, 0..10 * count, "SET k# some-value-of-a-fair-length");
                rig.squeeze(70);
                repeat(rig, 0..count, "SET more# some-value-of-a-fair-length");
            },
        );
    }
}

#[test]
fn what_clients_watch_track_subscribe_to_wait_for_and_queue() {
    // What a client sends once, and then for each name.
    let cases = [
        ("PING", "WATCH key-# shared"),
        ("PING", "SUBSCRIBE channel-# shared"),
        ("PING", "PSUBSCRIBE pattern-#*"),
        ("PING", "SSUBSCRIBE channel-#"),
        ("CLIENT TRACKING ON", "MGET key-# shared"),
        ("PING", "CLIENT TRACKING ON BCAST PREFIX prefix-#:"),
        ("MULTI", "SET key-# value"),
    ];
    for (once, for_each) in cases {
        for is_one_client in [true, false] {
            check(for_each, "PING", |rig, count| {
                let [mut client] = rig.sessions();
                for number in 0..count / 4 {
                    if number == 0 || !is_one_client {
                        [client] = rig.sessions();
                        rig.call(client, once);
                    }
                    assert!(
                        !rig.call(client, &for_each.replace('#', &number.to_string()))
                            .contains("ERR")
                    );
                }
            });
        }
    }
    let many_keys = format!(
        "BLPOP {} 0",
        (0..8)
            .map(|key| format!("#-{key}"))
            .collect::<Vec<_>>()
            .join(" ")
    );
    let lines = [
        "BLPOP key-# shared 0",
        &many_keys,
        "XREAD BLOCK 0 STREAMS key-# $",
        "XREADGROUP GROUP g c BLOCK 9000 STREAMS s >",
        "WAIT 1 0",
        "CLIENT SETNAME name-of-client-#",
        "CLIENT SETINFO LIB-NAME library",
    ];
    for line in lines {
        check(line, "XGROUP CREATE s g 0 MKSTREAM", |rig, count| {
            for number in 0..count / 4 {
                let [client] = rig.sessions();
                assert!(
                    !rig.call(client, &line.replace('#', &number.to_string()))
                        .contains("ERR")
                );
            }
        });
    }
}
