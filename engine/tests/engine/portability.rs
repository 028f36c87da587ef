//! Data that moves between Mortise, Redis and Valkey.

use std::path::{Path, PathBuf};

use mortise_engine::Value;
use mortise_engine::disk::{Disk, SimulatedDisk, SystemDisk};

use crate::Rig;
use crate::files::{contents, put};
use crate::primaries::following;

const DUMP: &str = "/data/dump.rdb";
const AOF: (&str, &str) = ("appendonly", "yes");
const PLAIN: (&str, &str) = ("rdbcompression", "no");

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

fn imported(name: &str, directives: &[(&str, &str)]) -> Rig {
    let mut rig = Rig::open(&SystemDisk::plain(), &[&[("dir", "")], directives].concat()).unwrap();
    rig.engine.import(fixture(name)).unwrap();
    rig
}

fn bulk(rig: &mut Rig, line: &str) -> Vec<u8> {
    let Value::Bulk(bytes) = rig.value(line) else {
        panic!("{line} gives no string")
    };
    bytes
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(bytes, part).is_some()
}

fn aof_base(disk: &SimulatedDisk) -> Vec<u8> {
    let names = disk.list("/data/appendonlydir".as_ref()).unwrap();
    let name = names
        .iter()
        .find(|name| name.ends_with(".base.rdb"))
        .unwrap();
    contents(disk, &format!("/data/appendonlydir/{name}"))
}

fn restore(rig: &mut Rig, key: &str, body: &[u8], version: u16) -> String {
    let mut payload = [body, &version.to_le_bytes()].concat();
    payload.extend(crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Redis, &payload).to_le_bytes());
    rig.engine
        .execute(&[b"RESTORE", key.as_bytes(), b"0", &payload])
        .to_string()
}

/// Version 0.1.0 wrote the fixture. Its stream has listpack entries of 16,383 and 2,097,151 bytes, and its AOF restores a
/// copy from a payload.
#[test]
fn listpacks_with_old_trailers_load_and_are_passed_on_in_the_new_form() {
    let mut expected = Rig::new();
    expected.run_all(&format!(
        "XADD stream 1-1 field {}; XADD stream 2-1 {} value; XADD stream 3-1 field {}; XADD stream 4-1 field end",
        "x".repeat(16_378),
        "y".repeat(16_378),
        "z".repeat(2_097_146)
    ));
    let entries = expected.value("XRANGE stream - +");
    assert!(imported("old-trailers/dump.rdb", &[]).value("XRANGE stream - +") == entries);
    let mut rig = imported("old-trailers/appendonly.aof.manifest", &[]);
    assert!(rig.value("XRANGE stream - +") == entries && rig.value("XRANGE copy - +") == entries);

    let increment = std::fs::read(fixture("old-trailers/appendonly.aof.2.incr.aof")).unwrap();
    let start = memchr::memmem::find(&increment, b"*4\r\n$7\r\nRESTORE").unwrap();
    let Ok(Value::Array(words)) = Value::read(&mut &increment[start..]) else {
        panic!()
    };
    let Value::Bulk(payload) = &words[3] else {
        panic!()
    };
    let mut rig = Rig::open(&SimulatedDisk::new(0), &[PLAIN]).unwrap();
    rig.engine.record_effects(true);
    _ = rig
        .engine
        .execute(&[b"RESTORE".as_slice(), b"copy", b"0", payload]);
    assert!(holds(&rig.engine.take_effects(), b"xx\x7f\xff"));
}

#[test]
fn only_an_entry_at_a_boundary_raises_the_version() {
    for (dialect, header, version) in [("redis", "REDIS0014", 14), ("valkey", "VALKEY080", 80)] {
        for len in [16_377, 16_378, 16_379, 2_097_146] {
            let (header, version) = if len % 128 == 122 {
                (header, version)
            } else {
                ("REDIS0011", 11)
            };
            let text = "x".repeat(len);
            for entry in [format!("field {text}"), format!("{text} value")] {
                let disk = SimulatedDisk::new(0);
                let mut rig = Rig::open(&disk, &[AOF, PLAIN, ("rdb-dialect", dialect)]).unwrap();
                rig.run_all(&format!(
                    "RPUSH list {text}; XADD stream 1-1 {entry}; SAVE; BGREWRITEAOF"
                ));
                rig.finish_saving();
                let payload = bulk(&mut rig, "DUMP stream");
                assert_eq!(payload[payload.len() - 10], version, "{dialect} {len}");
                assert_eq!(
                    holds(&payload, b"xx\x7f\xff"),
                    version > 11,
                    "{dialect} {len}"
                );
                for file in [contents(&disk, DUMP), aof_base(&disk)] {
                    assert!(file.starts_with(header.as_bytes()), "{dialect} {len}");
                }
                let digest = rig.digest();
                for line in ["DEBUG RELOAD NOSAVE", "DEBUG LOADAOF"] {
                    rig.run_all(line);
                    assert_eq!(rig.digest(), digest, "{dialect} {len}");
                }
                rig.run_all("DEL stream; SAVE");
                assert!(contents(&disk, DUMP).starts_with(b"REDIS0011"));
            }
        }
    }
}

const YEAR_9999: i64 = 253_402_300_799_000;
/// The latest expiry time of a field that Redis takes from a file, and from a command.
const REDIS_FILE_LIMIT: i64 = (1 << 48) - 1;
const REDIS_COMMAND_LIMIT: i64 = (1 << 46) - 1;

#[test]
fn valkeys_far_field_ttls_load_from_every_source() {
    for (time, kept) in [(YEAR_9999, YEAR_9999), (i64::MAX, REDIS_FILE_LIMIT)] {
        let value = [b"\x01\x01f\x01v".as_slice(), &time.to_le_bytes()].concat();
        let commands = format!(
            "HSET a f v; HPEXPIREAT a {time} FIELDS 1 f; HSETEX hash PXAT {time} FIELDS 1 f v"
        );
        let check = |rig: &mut Rig, source: &str| {
            for line in [
                "PING",
                "DEBUG LOADAOF",
                "DEBUG RELOAD",
                "BGREWRITEAOF",
                "DEBUG LOADAOF",
            ] {
                rig.finish_saving();
                rig.run_all(line);
                assert_eq!(
                    rig.run("HPEXPIRETIME hash FIELDS 1 f"),
                    format!("[{kept}]"),
                    "{source}, {line}"
                );
            }
        };

        let disk = SimulatedDisk::new(0);
        put(
            &disk,
            DUMP,
            &[
                b"VALKEY080\x16\x04hash".as_slice(),
                &value,
                b"\xff\0\0\0\0\0\0\0\0",
            ]
            .concat(),
        );
        check(&mut Rig::open(&disk, &[AOF]).unwrap(), "snapshot");
        // Redis skips the second of these.
        let base = aof_base(&disk);
        assert!(
            [REDIS_COMMAND_LIMIT, kept]
                .iter()
                .all(|time| holds(&base, time.to_string().as_bytes()))
        );

        let mut rig = Rig::open(&SimulatedDisk::new(0), &[AOF]).unwrap();
        assert_eq!(
            restore(&mut rig, "hash", &[&[0x16], &value[..]].concat(), 80),
            "+OK"
        );
        check(&mut rig, "payload");
        assert!(
            rig.run(&format!("HPEXPIREAT hash {time} FIELDS 1 f"))
                .starts_with("-ERR invalid expire time")
        );

        let disk = SimulatedDisk::new(0);
        put(
            &disk,
            "/data/appendonly.aof",
            &crate::primaries::stream(&commands),
        );
        check(&mut Rig::open(&disk, &[AOF]).unwrap(), "AOF");

        let (mut rig, mut primary) = following(&SimulatedDisk::new(0), &[AOF], "PING");
        rig.finish_saving();
        primary.say(&mut rig, &commands);
        assert_eq!(rig.info("master_link_status"), "up");
        rig.run_all("REPLICAOF NO ONE");
        check(&mut rig, "primary");
    }
}

/// The error rate, bits per item and probes of each layer, from the header of `BF.SCANDUMP`.
fn layers(rig: &mut Rig, key: &str) -> Vec<(f64, f64, u32)> {
    let float = |bytes: &[u8]| f64::from_le_bytes(*bytes.first_chunk().unwrap());
    let layer = |bytes: &[u8]| {
        (
            float(&bytes[24..]),
            float(&bytes[32..]),
            u32::from_le_bytes(*bytes[40..].first_chunk().unwrap()),
        )
    };
    header(rig, key)[20..].chunks(53).map(layer).collect()
}

fn header(rig: &mut Rig, key: &str) -> Vec<u8> {
    let Value::Array(reply) = rig.value(&format!("BF.SCANDUMP {key} 0")) else {
        panic!("{key} is no filter")
    };
    let Value::Bulk(header) = &reply[1] else {
        panic!()
    };
    header.clone()
}

/// RedisBloom refuses a file unless this holds of each layer.
#[allow(
    clippy::approx_constant,
    reason = "it is the constant that RedisBloom uses"
)]
fn assert_redis_takes(rig: &mut Rig, key: &str) {
    for (rate, bits_per_item, probes) in layers(rig, key) {
        assert_eq!(
            (0.693_147_180_559_945 * bits_per_item).ceil() as u32,
            probes,
            "{key} at {rate}"
        );
    }
}

/// The header of an empty filter with one layer of 64 bytes, for 10 items at a rate of 0.125.
fn foreign_header(options: u32, expansion: u32, bits_per_item: f64, probes: u32) -> Vec<u8> {
    let layer = [64, 512, 0, 0.125_f64.to_bits(), bits_per_item.to_bits()].map(u64::to_le_bytes);
    let counts = [1, options, expansion].map(u32::to_le_bytes);
    [
        &[0; 8],
        counts.as_flattened(),
        layer.as_flattened(),
        &probes.to_le_bytes(),
        &10_u64.to_le_bytes(),
        &[0],
    ]
    .concat()
}

#[test]
fn a_bloom_filter_keeps_its_stored_parameters() {
    for format in ["rdb", "image"] {
        let mut rig = Rig::open(&SimulatedDisk::new(0), &[("snapshot-format", format)]).unwrap();
        let of_redis = -0.125_f64.ln() / 0.480_453_013_918_201;
        for (key, stored) in [
            ("scaling", foreign_header(5, 3, of_redis, 4)),
            ("fixed", foreign_header(13, 2, of_redis, 4)),
            ("unusual", foreign_header(5, 2, 7.0, 5)),
        ] {
            let reply = rig
                .engine
                .execute(&[b"BF.LOADCHUNK", key.as_bytes(), b"1", &stored]);
            assert_eq!(reply.to_string(), "+OK");
            rig.run_all("DEBUG RELOAD");
            assert_eq!(header(&mut rig, key), stored, "{key}");
        }
        assert_eq!(rig.run("BF.INFO fixed EXPANSION"), "[nil]");

        // Version 0.1.0 left a filter from Redis like this.
        let of_release = -0.125_f64.ln() / (std::f64::consts::LN_2 * std::f64::consts::LN_2);
        _ = rig.engine.execute(&[
            b"BF.LOADCHUNK".as_slice(),
            b"mended",
            b"1",
            &foreign_header(5, 3, of_release, 4),
        ]);
        assert_eq!(header(&mut rig, "mended"), header(&mut rig, "scaling"));
    }
}

fn add_items(rig: &mut Rig, key: &str, count: usize) {
    (0..count).for_each(|item| rig.run_all(&format!("BF.ADD {key} item:{item}")));
}

#[test]
fn new_layers_have_redisblooms_sizes_here_and_after_a_replay() {
    let mut rig = Rig::open(&SimulatedDisk::new(0), &[AOF]).unwrap();
    rig.run_all("BF.RESERVE bloom 0.25 10; PEXPIREAT bloom 4000000000000");
    add_items(&mut rig, "bloom", 100);
    assert_eq!(
        layers(&mut rig, "bloom")
            .iter()
            .map(|layer| layer.2)
            .collect::<Vec<_>>()[..3],
        [4, 5, 6]
    );
    assert_redis_takes(&mut rig, "bloom");
    let payload = bulk(&mut rig, "DUMP bloom");
    rig.run_all("DEBUG LOADAOF");
    assert_eq!(
        (bulk(&mut rig, "DUMP bloom"), rig.run("PEXPIRETIME bloom")),
        (payload, "4000000000000".into())
    );
}

/// Version 0.1.0 wrote the fixture, by `BF.RESERVE bloom 0.25 10` and a `BF.ADD` of each of 300 items. The AOF lacks those
/// that were false positives, so it needs the same layers to hold them.
#[test]
fn an_aof_of_the_first_release_builds_the_filter_that_it_built_then() {
    let mut saved = imported("old-bloom/dump.rdb", &[]);
    let mut replayed = imported(
        "old-bloom/appendonly.aof.manifest",
        &[("bf-initial-size", "7")],
    );
    for key in ["bloom", "default"] {
        assert_eq!(
            bulk(&mut replayed, &format!("DUMP {key}")),
            bulk(&mut saved, &format!("DUMP {key}"))
        );
        assert_redis_takes(&mut replayed, key);
    }
    assert!((0..300).all(|item| replayed.run(&format!("BF.EXISTS bloom item:{item}")) == "1"));
}

#[test]
fn the_bf_directives_shape_new_filters_and_no_replay_depends_on_them() {
    const CHOSEN: &[(&str, &str)] = &[
        ("bf-error-rate", "0.002"),
        ("bf-initial-size", "7"),
        ("bf-expansion-factor", "3"),
        AOF,
    ];
    const COMMANDS: &str = "BF.ADD a x; BF.MADD b x y; BF.INSERT c ITEMS x; BF.RESERVE d 0.002 7";
    let dumps = |rig: &mut Rig| ["a", "b", "c", "d"].map(|key| bulk(rig, &format!("DUMP {key}")));
    let disk = SimulatedDisk::new(0);
    let mut rig = Rig::open(&disk, CHOSEN).unwrap();
    rig.run_all(COMMANDS);
    for key in ["a", "b", "c", "d"] {
        assert_eq!(
            ["CAPACITY", "EXPANSION"].map(|fact| rig.run(&format!("BF.INFO {key} {fact}"))),
            ["[7]", "[3]"]
        );
        assert_eq!(layers(&mut rig, key)[0].0, 0.001);
    }
    let expected = dumps(&mut rig);
    drop(rig);
    assert_eq!(dumps(&mut Rig::open(&disk, &[AOF]).unwrap()), expected);

    // Redis sends the commands as they came.
    let (mut rig, mut primary) = following(&SimulatedDisk::new(0), CHOSEN, "PING");
    primary.say(&mut rig, COMMANDS);
    assert_eq!(dumps(&mut rig), expected);

    let mut rig = Rig::new();
    rig.run_all("CONFIG SET bf-error-rate 0.9 bf-expansion-factor 0; BF.ADD fixed x");
    assert_eq!(
        rig.run("CONFIG GET bf-error-rate"),
        r#"["bf-error-rate", "0.25"]"#
    );
    assert_eq!(rig.run("BF.INFO fixed EXPANSION"), "[nil]");
    for setting in [
        "bf-error-rate 0",
        "bf-error-rate nan",
        "bf-initial-size 0",
        "bf-expansion-factor 32769",
    ] {
        assert!(
            rig.run(&format!("CONFIG SET {setting}"))
                .starts_with("-ERR"),
            "{setting}"
        );
    }
}

#[test]
fn no_client_limit_stops_a_bloom_filter_that_was_accepted() {
    const LOWERED: (&str, &str) = ("proto-max-bulk-len", "1mb");
    const COMMANDS: &str = "BF.RESERVE large 0.001 1000000; BF.ADD large x; BF.RESERVE grows 0.0001 20 EXPANSION 32768";
    let growth: String = (0..25)
        .map(|item| format!("; BF.ADD grows {item}"))
        .collect();
    let commands = format!("{COMMANDS}{growth}");
    let facts =
        |rig: &mut Rig| ["BF.INFO large ITEMS", "BF.INFO grows ITEMS"].map(|line| rig.run(line));
    let disk = SimulatedDisk::new(0);
    Rig::open(&disk, &[AOF])
        .unwrap()
        .run_all(&format!("{commands}; SAVE"));
    for directives in [&[LOWERED, AOF][..], &[LOWERED]] {
        assert_eq!(
            facts(&mut Rig::open(&disk, directives).unwrap()),
            ["[1]", "[25]"]
        );
    }
    let (mut rig, mut primary) = following(&SimulatedDisk::new(0), &[LOWERED], "PING");
    primary.say(&mut rig, &commands);
    assert_eq!(facts(&mut rig), ["[1]", "[25]"]);
    assert!(
        Rig::open(&SimulatedDisk::new(0), &[LOWERED])
            .unwrap()
            .run("BF.RESERVE large 0.001 1000000")
            .starts_with("-ERR")
    );
}
