//! Cold values, on a simulated disk.

mod clients;
mod faults;
mod limit;
mod space;

use mortise_engine::disk::{ReadFaults, SimulatedDisk};

use crate::Rig;

const LIMIT: usize = 1 << 20;
const VALUE_LEN: usize = 1000;
const FAILED_READ: &str = "ERR cannot read a cold value from the disk";

const NO_READS: ReadFaults = ReadFaults {
    late: 0,
    failing: 1,
    corrupt: 0,
};

fn open(disk: &SimulatedDisk, directives: &[(&str, &str)]) -> Rig {
    let usual = [
        ("tiering", "yes"),
        ("value-codec", "none"),
        ("maxmemory", "1mb"),
        ("maxmemory-policy", "noeviction"),
    ];
    Rig::open(disk, &[&usual, directives].concat()).unwrap()
}

fn value(n: usize, version: usize) -> String {
    format!("{n}:{version:.>VALUE_LEN$}")
}

impl Rig {
    /// Sets a key, and now and then lets upkeep run.
    fn store(&mut self, n: usize, version: usize, options: &str) -> String {
        if n.is_multiple_of(50) {
            self.advance(5);
            self.engine.tick(&mut ());
        }
        self.run(&format!("SET key:{n} {}{options}", value(n, version)))
    }

    fn store_all(&mut self, keys: std::ops::Range<usize>) {
        keys.for_each(|n| assert_eq!(self.store(n, 0, ""), "+OK"));
    }

    fn has(&mut self, n: usize, version: usize) -> bool {
        self.run(&format!("GET key:{n}")).trim_matches('"') == value(n, version)
    }

    fn counted_memory(&mut self) -> usize {
        let memory = self.engine.memory();
        memory.used - memory.not_counted_for_eviction
    }

    fn is_cold(&mut self, key: &str) -> bool {
        self.run(&format!("DEBUG OBJECT {key}")).ends_with("cold:1")
    }
}

#[test]
fn many_times_the_limit_is_stored_saved_and_loaded_within_it() {
    for directives in [
        &[("snapshot-format", "rdb")][..],
        &[("snapshot-format", "image")],
        &[("appendonly", "yes"), ("auto-aof-rewrite-min-size", "3mb")],
    ] {
        let disk = SimulatedDisk::new(0);
        let mut rig = open(&disk, directives);
        rig.store_all(0..4000);
        assert!(rig.counted_memory() < LIMIT + LIMIT / 32);
        rig.finish_saving();
        rig.run_all("SAVE");
        drop(rig);
        let mut rig = open(&disk, directives);
        assert!(rig.counted_memory() < LIMIT + LIMIT / 32);
        assert!(rig.number("tiering_cold_values") > 3000);
        assert!((0..4000).all(|n| rig.has(n, 0)));
        assert!(rig.counted_memory() < LIMIT + LIMIT / 32);
        assert_eq!(rig.number("evicted_keys"), 0);
    }
}

#[test]
fn a_transaction_that_changes_all_values_stays_near_the_limit() {
    let mut rig = open(&SimulatedDisk::new(0), &[]);
    rig.store_all(0..3000);
    rig.run_all("MULTI");
    (0..3000).for_each(|n| rig.run_all(&format!("APPEND key:{n} more")));
    rig.run_all("EXEC");
    assert!(rig.counted_memory() < LIMIT + LIMIT / 16);
    assert_eq!(rig.run("STRLEN key:0"), "1006");
}

#[test]
fn a_cold_key_takes_no_more_than_32_bytes_beside_its_name() {
    for len in 16..24 {
        let mut rig = open(&SimulatedDisk::new(0), &[("maxmemory", "0")]);
        let before = rig.counted_memory();
        for n in 0..3000 {
            rig.run_all(&format!("SET {n:0len$} {n:.>100}"));
        }
        rig.run_all("DEBUG DEMOTE");
        let each = (rig.counted_memory() - before) / 3000 - len;
        assert!(each <= 32, "{each} bytes beside a name of {len}");
    }
}

#[test]
fn what_needs_no_value_reads_no_disk() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[]);
    rig.run_all(
        "MSET a 1 b 2 c 3 d 4 e 5; HSET hash a 1; XADD stream * a 1; SADD set a; DEBUG DEMOTE",
    );
    let sizes = rig.run("INFO keysizes");
    disk.fail_reads(NO_READS);
    for (line, reply) in [
        ("EXISTS a hash missing", "2"),
        ("TYPE hash", "+hash"),
        ("TYPE stream", "+stream"),
        ("EXPIRE a 100", "1"),
        ("TTL a", "100"),
        ("PERSIST a", "1"),
        ("RENAME a z", "+OK"),
        ("MOVE z 1", "1"),
        ("SCAN 0 TYPE set COUNT 100", r#"["0", ["set"]]"#),
        ("SET b new", "+OK"),
        ("SET c new NX", "nil"),
        ("MSET c new", "+OK"),
        ("DEL d", "1"),
        ("SUNIONSTORE e missing", "0"),
    ] {
        assert_eq!(rig.run(line), reply, "{line}");
    }
    assert_eq!(rig.number("tiering_read_errors"), 0);
    assert!(sizes.contains("db0_distrib_strings_sizes:1=5"), "{sizes}");
    disk.heal();
    rig.run_all("SELECT 1");
    assert_eq!(rig.run("GET z"), r#""1""#);
}

#[test]
fn at_the_limit_a_value_comes_back_when_it_is_read_again_or_written() {
    let mut rig = open(
        &SimulatedDisk::new(0),
        &[("maxmemory-policy", "allkeys-fifo")],
    );
    rig.store_all(0..3000);
    assert!(rig.has(1, 0) && rig.is_cold("key:1"));
    assert!(rig.has(1, 0) && !rig.is_cold("key:1"));
    rig.run_all("APPEND key:2 more");
    assert!(!rig.is_cold("key:2"));
    assert_eq!(
        [
            rig.number("tiering_cold_reads"),
            rig.number("tiering_promotions")
        ],
        [3, 2]
    );
    rig.run_all("CONFIG SET maxmemory 10mb");
    assert!(rig.has(3, 0) && !rig.is_cold("key:3"));
}

#[test]
fn small_and_oversized_values_stay_and_do_not_keep_others_from_going() {
    for policy in [
        "noeviction",
        "volatile-lfu",
        "volatile-sieve",
        "volatile-gdsf",
        "volatile-ttl",
    ] {
        let directives = [
            ("tiering-max-value-size", "10kb"),
            ("maxmemory-policy", policy),
        ];
        let mut rig = open(&SimulatedDisk::new(0), &directives);
        rig.fill("small", 8000, "1");
        let large = "x".repeat(20_000);
        rig.fill("large", 15, &large);
        rig.store_all(0..2000);
        assert!(!rig.is_cold("small:0") && !rig.is_cold("large:0"));
        let is_refused = |n| {
            rig.run(&format!("SET more:{n} {large}"))
                .starts_with("-OOM")
        };
        assert!((0..100).any(is_refused), "{policy}");
        assert_eq!(rig.number("tiering_cold_values"), 2000, "{policy}");
        // Once there is room, values go cold again.
        rig.run_all("DEL large:0 large:1 large:2 large:3");
        rig.store_all(2000..2500);
    }
}

#[test]
fn the_keys_and_fields_of_cold_values_expire() {
    let mut rig = open(&SimulatedDisk::new(0), &[]);
    rig.run_all("SET key 1 PX 10; HSET some a 1 b 2; HPEXPIRE some 10 FIELDS 1 a; HSETEX all PX 10 FIELDS 1 a 1; DEBUG DEMOTE");
    assert_eq!(rig.number("tiering_cold_values"), 3);
    rig.engine.record_effects(true);
    rig.advance(11);
    assert_eq!(rig.run("KEYS *"), r#"["some"]"#);
    rig.finish_upkeep();
    let effects = rig.effects();
    assert!(
        ["[DEL key]", "[HDEL some a]", "[HDEL all a]"]
            .iter()
            .all(|effect| effects.contains(effect)),
        "{effects}"
    );
    assert_eq!(
        [rig.run("DBSIZE"), rig.run("HKEYS some")],
        ["1", r#"["b"]"#]
    );
}

#[test]
fn going_cold_and_coming_back_is_no_change() {
    let mut rig = open(&SimulatedDisk::new(0), &[("notify-keyspace-events", "KEA")]);
    let [watcher, listener] = rig.sessions();
    rig.run_all("RPUSH list a");
    rig.call(watcher, "WATCH list");
    rig.call(listener, "PSUBSCRIBE *");
    rig.engine.record_effects(true);
    let changes = rig.number("rdb_changes_since_last_save");
    rig.run_all("DEBUG DEMOTE; LLEN list");
    assert!(!rig.is_cold("list"));
    rig.call(watcher, "MULTI");
    assert_eq!(rig.call(watcher, "EXEC"), "[]");
    assert_eq!((rig.news(), rig.effects()), (Vec::new(), String::new()));
    assert_eq!(rig.number("rdb_changes_since_last_save"), changes);
}

#[test]
fn a_field_that_has_expired_before_watch_does_not_abort_the_transaction() {
    let mut rig = open(&SimulatedDisk::new(0), &[]);
    rig.run_all("HSET hash a 1 b 2 c 3; HPEXPIRE hash 10 FIELDS 1 a; HPEXPIRE hash 100 FIELDS 1 b");
    rig.run_all("DEBUG DEMOTE; CLIENT PAUSE 1000 WRITE");
    rig.advance(11);
    rig.run_all("WATCH hash; MULTI");
    assert_eq!(rig.run("EXEC"), "[]");
    rig.run_all("WATCH hash; MULTI");
    rig.advance(100);
    assert_ne!(rig.run("EXEC"), "[]");
}

#[cfg(all(feature = "json", feature = "vector-set"))]
#[test]
fn the_commands_of_registered_types_answer_alike_on_cold_values() {
    let lines = r#"
        JSON.SET a $ {"list":[1,2,3],"text":"x","flag":true,"number":2,"inner":{"k":null}}
        JSON.MSET b $ [1] a $.more 1.5
        JSON.MGET a b $
        JSON.MERGE a $.inner {"k":null,"j":1}
        JSON.ARRAPPEND a $.list 4
        JSON.ARRINSERT a $.list 0 0
        JSON.ARRINDEX a $.list 3
        JSON.ARRPOP a $.list
        JSON.ARRTRIM a $.list 1 2
        JSON.ARRLEN a $.list
        JSON.NUMINCRBY a $.number 1
        JSON.NUMMULTBY a $.number 2
        JSON.STRAPPEND a $.text "y"
        JSON.STRLEN a $.text
        JSON.TOGGLE a $.flag
        JSON.OBJKEYS a
        JSON.OBJLEN a
        JSON.TYPE a $.*
        JSON.RESP a
        JSON.CLEAR a $.inner
        JSON.DEL a $.more
        JSON.GET a
        VADD v VALUES 2 1 0 east SETATTR {"n":1}
        VADD v VALUES 2 0 1 north
        VADD v VALUES 2 1 1 between
        VSETATTR v north {"n":2}
        VGETATTR v north
        VSIM v ELE east WITHSCORES
        VSIM v VALUES 2 1 1 FILTER .n>1
        VEMB v between
        VREM v east
        VRANGE v - +
        VCARD v
        BF.MADD f a b
        BF.ADD f c
        BF.MEXISTS f a c d
        BF.INFO f
        COPY v w
        DEBUG DIGEST"#;
    // A client that touches no key reads the values without bringing them back.
    for no_touch in ["off", "on"] {
        let mut plain = Rig::open(&SimulatedDisk::new(0), &[]).unwrap();
        let mut tiered = open(&SimulatedDisk::new(0), &[]);
        tiered.run_all(&format!("CLIENT NO-TOUCH {no_touch}"));
        for line in lines.trim().lines().map(str::trim) {
            let expected = plain.run(line);
            assert!(!expected.starts_with('-'), "{line}: {expected}");
            assert_eq!(tiered.run(line), expected, "{line}");
            tiered.run_all("DEBUG DEMOTE");
            assert_eq!(tiered.number("tiering_hot_values"), 0);
        }
    }
}

#[test]
fn a_cold_stream_keeps_the_order_of_deliveries_within_a_millisecond() {
    let mut rig = open(&SimulatedDisk::new(0), &[]);
    rig.run_all("XADD stream 1 a 1; XADD stream 2 a 2; XGROUP CREATE stream group 0; XREADGROUP GROUP group one STREAMS stream >");
    rig.run_all("XCLAIM stream group other 0 1; DEBUG DEMOTE");
    rig.advance(10);
    let reply = rig.run("XREADGROUP GROUP group third CLAIM 5 COUNT 1 STREAMS stream >");
    assert!(reply.contains("2-0"), "{reply}");
}

#[test]
fn sort_reads_the_cold_keys_that_it_does_not_name() {
    let disk = SimulatedDisk::new(0);
    let mut rig = open(&disk, &[]);
    rig.run_all("MSET weight:a 2 weight:b 1; HSET of:a name first; DEBUG DEMOTE; RPUSH list a b");
    assert_eq!(
        rig.run("SORT list BY weight:* GET of:*->name"),
        r#"[nil, "first"]"#
    );
    disk.fail_reads(NO_READS);
    for line in [
        "SORT list BY weight:*",
        "SORT list BY nosort GET of:*->name STORE result",
    ] {
        assert!(rig.run(line).contains(FAILED_READ), "{line}");
    }
    assert_eq!(rig.run("EXISTS result"), "0");
}

#[test]
fn without_the_directive_there_is_no_tier() {
    let mut rig = Rig::open(&SimulatedDisk::new(0), &[]).unwrap();
    assert_eq!(rig.info("tiering_enabled"), "0");
    assert_eq!(rig.run("DEBUG DEMOTE"), "-ERR tiering is off");
    assert!(rig.run("CONFIG SET tiering yes").starts_with("-ERR"));
    assert!(
        rig.run("CONFIG SET tiering-max-size 1mb")
            .contains("at least 4194304")
    );
}
