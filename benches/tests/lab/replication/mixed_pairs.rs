//! Mortise beside each release of Redis and Valkey, with the commands that one lacks or answers differently.

use std::path::Path;
use std::process::Command;

use mortise_bench::generator::Generator;
use mortise_bench::redis::{Connection, Redis};
use mortise_bench::{Words, words};
use mortise_engine::Value;
use tempfile::TempDir;

use super::{MORTISE, REDIS, VALKEY, call, catch_up, info, start, whole};
use crate::{READS, contents_by};

const REDIS_6: &str = "redis-6.2.6/bin/redis-server";
const REDIS_7: &str = "redis-7.4.7/bin/redis-server";

/// A primary and its replica, which has had its one full sync while there was no data.
struct Pair {
    primary: Connection,
    replica: Connection,
    servers: [Redis; 2],
    _folder: TempDir,
}

impl Pair {
    fn new(names: [&str; 2]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let servers = names.map(|name| {
            if name != REDIS_6 {
                return start(name, false);
            }
            let program = Path::new(&std::env::var_os("MORTISE_PEERS").unwrap()).join(name);
            Redis::launch_in(Command::new(program), folder.path()).unwrap()
        });
        let [mut primary, mut replica] = servers.each_ref().map(|server| server.connect().unwrap());
        _ = call(
            &mut replica,
            &format!("REPLICAOF 127.0.0.1 {}", servers[0].address().port()),
        );
        catch_up(&mut primary, &mut replica);
        Self {
            primary,
            replica,
            servers,
            _folder: folder,
        }
    }

    fn run(&mut self, commands: &[Words]) {
        commands
            .chunks(50)
            .for_each(|batch| _ = self.servers[0].run(batch).unwrap());
        catch_up(&mut self.primary, &mut self.replica);
        assert_eq!(info(&mut self.primary, "sync_full"), "1");
    }
}

/// A reply with each number in one spelling, since releases print doubles differently.
fn normalized(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(normalized).collect::<Vec<_>>().join(" ")
        ),
        Value::Bulk(text) => match String::from_utf8_lossy(text).parse::<f64>() {
            Ok(number) => number.to_string(),
            Err(_) => value.to_string(),
        },
        _ => value.to_string(),
    }
}

/// A group's name and last delivered id. Each server has its own rules for the counts beside those.
fn position_of(group: &Value) -> [&Value; 2] {
    let Value::Array(fields) = group else {
        panic!("{group}")
    };
    [&fields[1], &fields[7]]
}

/// Commands that store into `result:N` what a peer and Mortise may disagree on, and the reads of those keys.
fn disputed_commands(has_polygons: bool) -> (Vec<Words>, Vec<Words>) {
    let mut rng = fastrand::Rng::with_seed(7);
    // Half of the points crowd towards the edges of the map, and some lie on them.
    let point = |rng: &mut fastrand::Rng| {
        let [longitude, latitude] = [180.0, 85.051_128_78].map(|limit: f64| {
            let inset = (f64::from(rng.u32(..60)) / 60.0).powi([1, 6][rng.usize(..2)]);
            limit * (1.0 - inset) * [-1.0, 1.0][rng.usize(..2)]
        });
        format!("{longitude} {latitude}")
    };
    let mut writes = Vec::new();
    for index in 0..600 {
        // Members that share a point are equally far from any centre.
        let shared = point(&mut rng);
        writes.extend(
            (0..rng.usize(1..4)).map(|twin| format!("GEOADD places {shared} {index}.{twin}x")),
        );
    }
    for index in 0..120 {
        writes.push(format!("RPUSH list e{index}"));
        writes.push(format!("SET weight:e{index} w{}", rng.u8(..9)));
    }
    let mut reads = Vec::new();
    for index in 0..1500 {
        let (size, count) = (3_f64.powf(rng.f64() * 9.5), rng.usize(1..60));
        let area = match rng.usize(..2 + usize::from(has_polygons)) {
            0 => format!("FROMLONLAT {} BYRADIUS {size} km", point(&mut rng)),
            1 => format!(
                "FROMLONLAT {} BYBOX {size} {} km",
                point(&mut rng),
                size * rng.f64()
            ),
            _ => {
                let (longitude, latitude) = (rng.f64() * 280.0 - 140.0, rng.f64() * 80.0 - 40.0);
                let mut vertex = || {
                    format!(
                        "{} {}",
                        longitude + rng.f64() * 80.0 - 40.0,
                        latitude + rng.f64() * 80.0 - 40.0
                    )
                };
                format!(
                    "BYPOLYGON 4 {} {} {} {}",
                    vertex(),
                    vertex(),
                    vertex(),
                    vertex()
                )
            }
        };
        let options = ["", "STOREDIST", "COUNT #", "COUNT # DESC", "COUNT # ANY"][rng.usize(..5)];
        writes.push(format!(
            "GEOSEARCHSTORE result:{index} places {area} {}",
            options.replace('#', &count.to_string())
        ));
        reads.push(format!("ZRANGE result:{index} 0 -1 WITHSCORES"));
    }
    for index in 0..60 {
        let (order, limit) = (
            ["ASC", "DESC"][index % 2],
            format!("LIMIT {} {}", rng.usize(..50), rng.usize(1..90)),
        );
        let limit = if index < 2 { "" } else { &limit };
        writes.push(format!(
            "SORT list BY weight:* ALPHA {order} {limit} STORE sorted:{index}"
        ));
        reads.push(format!("LRANGE sorted:{index} 0 -1"));
    }
    for width in 1..=64 {
        let value = i64::MIN
            + [
                0,
                1,
                1 << (width - 1).min(62),
                (1 << (width - 1).min(62)) - 2,
            ][width % 4]
                .max(0);
        writes.push(format!(
            "BITFIELD bits:{width} INCRBY u2 70 1 OVERFLOW SAT SET i{width} 0 {value}"
        ));
        reads.push(format!("GET bits:{width}"));
    }
    writes.push(format!("ZADD zeros 0 a 0 {}", "z".repeat(70)));
    writes.push("ZUNIONSTORE negated 1 zeros WEIGHTS -1".into());
    reads.push("ZRANGE negated 0 -1 WITHSCORES".into());
    [writes, reads]
        .map(|lines| lines.iter().map(|line| words(line)).collect())
        .into()
}

#[test]
#[ignore = "needs MORTISE_PEERS"]
fn a_replica_stores_what_its_primary_has_stored() {
    let ours_first = [REDIS, VALKEY, REDIS_7].map(|peer| [MORTISE, peer]);
    for names in ours_first
        .into_iter()
        .chain(ours_first.map(|[ours, peer]| [peer, ours]))
    {
        let (writes, reads) = disputed_commands(names[0] == VALKEY);
        let mut pair = Pair::new(names);
        pair.run(&writes);
        let mut stored = 0;
        for read in reads.chunks(1) {
            let [expected, got] =
                [&mut pair.primary, &mut pair.replica].map(|own| own.run(read).unwrap().remove(0));
            let write = writes
                .iter()
                .rfind(|write| write.contains(&read[0][1]))
                .unwrap();
            assert_eq!(
                normalized(&got),
                normalized(&expected),
                "{names:?}: {}",
                write.join(&b' ').escape_ascii()
            );
            stored += usize::from(expected != Value::Array(Vec::new()));
        }
        assert!(stored > 700, "{stored}");
    }
}

#[test]
#[ignore = "needs MORTISE_PEERS"]
fn every_peer_applies_all_the_commands_that_its_data_types_allow() {
    for (name, seed) in [REDIS_6, REDIS_7, REDIS, VALKEY].into_iter().zip(20..) {
        let is_possible = |command: &Words| {
            let has = |word: &str| {
                command
                    .iter()
                    .any(|own| own.eq_ignore_ascii_case(word.as_bytes()))
            };
            let sets_field_ttl = has("fields") && !has("hgetdel");
            !(has("config") || has("sync") || name == REDIS_6 && (sets_field_ttl || has("restore")))
        };
        let (mut pair, mut generator) = (Pair::new([MORTISE, name]), Generator::seeded(seed));
        for round in 0..12 {
            pair.run(
                &whole(&mut generator, 1000)
                    .filter(is_possible)
                    .collect::<Vec<_>>(),
            );
            let [expected, got] = [&mut pair.primary, &mut pair.replica].map(|own| {
                contents_by(|command| own.run(std::slice::from_ref(command)).unwrap().remove(0))
            });
            assert_eq!(got.len(), expected.len(), "{name}, round {round}");
            for ((got, expected), read) in got
                .iter()
                .zip(&expected)
                .zip(READS.iter().chain(&["the name"]).cycle())
            {
                // Only Redis 8.8 has pending entries without a consumer. Redis 6.2 has no commands for expiry times.
                let is_open = name != REDIS && read.starts_with("XPENDING")
                    || name == REDIS_6 && read.contains("EXPIRETIME")
                    || matches!(expected, Value::Error(_));
                let is_same = match (got, expected) {
                    (Value::Array(got), Value::Array(expected)) if read.contains("GROUPS") => got
                        .iter()
                        .map(position_of)
                        .eq(expected.iter().map(position_of)),
                    _ => normalized(got) == normalized(expected),
                };
                assert!(
                    is_same || is_open,
                    "{name}, round {round}: {read} gives {got}, and not {expected}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs MORTISE_PEERS"]
fn a_group_and_an_idempotent_entry_reach_every_peer() {
    let lines = "XGROUP CREATE s g 0 MKSTREAM ENTRIESREAD 0; MULTI; XADD s IDMP producer once * f v; XCFGSET s IDMP-MAXSIZE 100; \
                 SET after 1; EXEC; XADD s * f v; XADD s * f v; XREADGROUP GROUP g c COUNT 2 STREAMS s >; \
                 XREADGROUP GROUP g c NOACK STREAMS s >";
    for name in [REDIS_6, REDIS_7, REDIS, VALKEY] {
        let mut pair = Pair::new([MORTISE, name]);
        pair.run(&lines.split("; ").map(words).collect::<Vec<_>>());
        _ = call(&mut pair.replica, "REPLICAOF NO ONE");
        let mut reads = vec![
            "XRANGE s - +",
            "GET after",
            "XPENDING s g",
            "XREADGROUP GROUP g c STREAMS s >",
        ];
        if name == REDIS {
            reads.push("XADD s IDMP producer once * f v");
        }
        for read in reads {
            assert_eq!(
                call(&mut pair.replica, read),
                call(&mut pair.primary, read),
                "{name}: {read}"
            );
        }
    }
}

#[test]
#[ignore = "needs MORTISE_PEERS"]
fn mortise_applies_all_that_redis_7_accepts() {
    // Redis does not pass on a `BITFIELD` that only pads a string.
    let is_passed_on = |command: &Words| {
        !["config", "bitfield"]
            .iter()
            .any(|own| command[0].eq_ignore_ascii_case(own.as_bytes()))
    };
    let (mut pair, mut generator) = (Pair::new([REDIS_7, MORTISE]), Generator::seeded(31));
    for round in 0..20 {
        pair.run(
            &whole(&mut generator, 1000)
                .filter(is_passed_on)
                .collect::<Vec<_>>(),
        );
        let [expected, got] =
            [&mut pair.primary, &mut pair.replica].map(|own| call(own, "DEBUG DIGEST"));
        assert!(matches!(expected, Value::Status(_)));
        assert_eq!(got, expected, "round {round}");
    }
}

#[test]
#[ignore = "needs MORTISE_PEERS"]
fn mortise_applies_what_only_redis_6_accepts() {
    let lines = "XADD s 1-1 f v; XADD s 5-5 f v; XDEL s 5-5; XSETID s 2-2; XADD s 3-3 f v; DECRBY n -9223372036854775808; \
                 EVAL redis.call('incr','m')redis.call('lpush','m',1) 0";
    let mut pair = Pair::new([REDIS_6, MORTISE]);
    assert_eq!(
        call(&mut pair.primary, "DEBUG LUA-ALWAYS-REPLICATE-COMMANDS 0").to_string(),
        "+OK"
    );
    pair.run(&lines.split("; ").map(words).collect::<Vec<_>>());
    assert_eq!(call(&mut pair.replica, "XLEN s").to_string(), "2");
    for read in ["XRANGE s - +", "MGET n m"] {
        assert_eq!(call(&mut pair.replica, read), call(&mut pair.primary, read));
    }
}
