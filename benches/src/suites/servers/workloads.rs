//! YCSB's core workloads, and five common uses.

use super::actors::{Actor, Workload, World, numbered, stamp, value};
use crate::load::script::{INTEGER, OK, ONE, STRING, Script, ZERO};

const FIELDS: [&[u8]; 10] = [
    b"f0", b"f1", b"f2", b"f3", b"f4", b"f5", b"f6", b"f7", b"f8", b"f9",
];
const FIELD_LEN: usize = 100;
const SESSION_LEN: usize = 200;

pub(super) const WORKLOADS: &[Workload] = &[
    ycsb(
        "ycsb-a",
        "Half reads and half updates.",
        |actor, world, script| mix(50, actor, world, script),
    ),
    ycsb(
        "ycsb-b",
        "95% reads and 5% updates.",
        |actor, world, script| mix(95, actor, world, script),
    ),
    ycsb("ycsb-c", "Only reads.", |actor, world, script| {
        mix(100, actor, world, script)
    }),
    ycsb(
        "ycsb-d",
        "95% reads, most of them of new records, and 5% inserts.",
        |actor, world, script| {
            if actor.chance(95) {
                read(world, actor.recent(world), script)
            } else {
                insert(world, actor.fresh(world), script)
            }
        },
    ),
    Workload {
        load: Some(insert_and_index),
        ..ycsb(
            "ycsb-e",
            "95% scans of 1 to 100 records, through a sorted set, and 5% inserts.",
            |actor, world, script| {
                if actor.chance(95) {
                    scan(actor, world, script)
                } else {
                    insert_and_index(world, actor.fresh(world), script)
                }
            },
        )
    },
    ycsb(
        "ycsb-f",
        "Half reads, and half reads with an update of the same record, sent together.",
        |actor, world, script| {
            let id = actor.popular(world);
            read(world, id, script);
            if actor.chance(50) {
                update(actor, world, id, script);
            }
        },
    ),
    Workload {
        name: "sessions",
        about: "80% GET with EXPIRE, and 20% SET with EX, of 200 bytes.",
        flags: "",
        load: Some(store_session),
        operate: |actor, world, script| {
            let id = actor.popular(world);
            if actor.chance(20) {
                return store_session(world, id, script);
            }
            let key = world.key("session:", id);
            script
                .call(&[b"GET", &key], b"")
                .then_string(&stamp(id), SESSION_LEN)
                .call(&[b"EXPIRE", &key, b"1800"], ONE);
        },
    },
    Workload {
        name: "leaderboard",
        about: "50% ZINCRBY, 30% ZREVRANK, and 20% ZREVRANGE of the top ten.",
        flags: "",
        load: Some(|world, id, script| {
            script.call(
                &[
                    b"ZADD",
                    &world.key("board:", 0),
                    &numbered(b"1", id, 4),
                    &numbered(b"player:", id, 9),
                ],
                ONE,
            );
        }),
        operate: leaderboard,
    },
    Workload {
        name: "queue",
        about: "A job of 64 bytes is pushed, and the oldest is moved to a worker's list and taken off that.",
        flags: "",
        load: Some(|world, id, script| {
            _ = script.call(
                &[b"LPUSH", &world.key("queue:", 0), &value(id, 64)],
                INTEGER,
            )
        }),
        operate: |actor, world, script| {
            let (queue, own) = (world.key("queue:", 0), world.key("worker:", actor.index));
            script.call(&[b"LPUSH", &queue, &value(actor.fresh(world), 64)], INTEGER);
            script
                .call(&[b"RPOPLPUSH", &queue, &own], b"")
                .then_string(b"v", 64);
            script.call(&[b"LPOP", &own], b"").then_string(b"v", 64);
        },
    },
    Workload {
        name: "rate-limiter",
        about: "INCR and EXPIRE in a transaction.",
        flags: "",
        load: None,
        operate: |actor, world, script| {
            let (key, queued) = (world.key("limit:", actor.popular(world)), b"+QUEUED\r\n");
            script
                .call(&[b"MULTI"], OK)
                .call(&[b"INCR", &key], queued)
                .call(&[b"EXPIRE", &key, b"60"], queued);
            script.call(&[b"EXEC"], b"*2\r\n").then(INTEGER).then(ONE);
        },
    },
    Workload {
        name: "stream",
        about: "Each connection adds an entry to a capped stream, reads it in a group, and acknowledges it.",
        flags: "",
        load: None,
        operate: consume,
    },
];

/// A record is a hash of ten fields of 100 bytes. A read takes all of them, and an update one.
const fn ycsb(
    name: &'static str,
    about: &'static str,
    operate: fn(&mut Actor, &World, &mut Script),
) -> Workload {
    Workload {
        name,
        about,
        flags: "",
        load: Some(insert),
        operate,
    }
}

fn insert(world: &World, id: u32, script: &mut Script) {
    let (key, value) = (world.key("user:", id), value(id, FIELD_LEN));
    let pairs = FIELDS.iter().flat_map(|&field| [field, &value]);
    script.call(
        &[b"HSET", &key[..]]
            .into_iter()
            .chain(pairs)
            .collect::<Vec<_>>(),
        b":10\r\n",
    );
}

fn insert_and_index(world: &World, id: u32, script: &mut Script) {
    insert(world, id, script);
    script.call(
        &[
            b"ZADD",
            &world.key("index:", 0),
            itoa::Buffer::new().format(id).as_bytes(),
            &stamp(id),
        ],
        ONE,
    );
}

fn read(world: &World, id: u32, script: &mut Script) {
    let (key, stamp, mut words) = (world.key("user:", id), stamp(id), [&b"HMGET"[..]; 12]);
    words[1] = &key;
    words[2..].copy_from_slice(&FIELDS);
    script.call(&words, b"*10\r\n");
    FIELDS
        .iter()
        .for_each(|_| _ = script.then_string(&stamp, FIELD_LEN));
}

fn update(actor: &mut Actor, world: &World, id: u32, script: &mut Script) {
    let mut value = value(id, FIELD_LEN);
    value[FIELD_LEN - 1] = actor.rng.alphanumeric() as u8;
    script.call(
        &[
            b"HSET",
            &world.key("user:", id),
            FIELDS[actor.rng.usize(..10)],
            &value,
        ],
        ZERO,
    );
}

fn mix(read_percent: u32, actor: &mut Actor, world: &World, script: &mut Script) {
    let id = actor.popular(world);
    if actor.chance(read_percent) {
        read(world, id, script)
    } else {
        update(actor, world, id, script)
    }
}

fn scan(actor: &mut Actor, world: &World, script: &mut Script) {
    let first = actor.popular(world);
    let ids = first..world.records.min(first + actor.rng.u32(1..=100));
    let [from, count] = [first as usize, ids.len()].map(|number| number.to_string());
    script.call(
        &[
            b"ZRANGEBYSCORE",
            &world.key("index:", 0),
            from.as_bytes(),
            b"+inf",
            b"LIMIT",
            b"0",
            count.as_bytes(),
        ],
        b"",
    );
    script.then_number(b'*', ids.len());
    ids.clone()
        .map(stamp)
        .for_each(|member| _ = script.then_string(&member, member.len()));
    ids.for_each(|id| read(world, id, script));
}

fn store_session(world: &World, id: u32, script: &mut Script) {
    script.call(
        &[
            b"SET",
            &world.key("session:", id),
            &value(id, SESSION_LEN),
            b"EX",
            b"1800",
        ],
        OK,
    );
}

fn leaderboard(actor: &mut Actor, world: &World, script: &mut Script) {
    let (board, player) = (
        world.key("board:", 0),
        numbered(b"player:", actor.popular(world), 9),
    );
    match actor.rng.u32(..10) {
        0..5 => {
            _ = script.call(
                &[b"ZINCRBY", &board, &[actor.rng.u8(b'1'..=b'9')], &player],
                STRING,
            )
        }
        5..8 => _ = script.call(&[b"ZREVRANK", &board, &player], INTEGER),
        _ => {
            script.call(&[b"ZREVRANGE", &board, b"0", b"9"], b"*10\r\n");
            (0..10).for_each(|_| _ = script.then_string(b"player:", player.len()));
        }
    }
}

fn consume(actor: &mut Actor, world: &World, script: &mut Script) {
    let key = world.key("events:", actor.index);
    if actor.added == 0 {
        script.call(
            &[b"XGROUP", b"CREATE", &key, b"group", b"0", b"MKSTREAM"],
            OK,
        );
    }
    let number = actor.fresh(world);
    let id = numbered(b"1-1", number, 10);
    script
        .call(
            &[
                b"XADD",
                &key,
                b"MAXLEN",
                b"~",
                b"1000",
                &id,
                b"data",
                &value(number, 64),
            ],
            b"",
        )
        .then_string(&id, id.len());
    script.call(
        &[
            b"XREADGROUP",
            b"GROUP",
            b"group",
            b"reader",
            b"COUNT",
            b"1",
            b"STREAMS",
            &key,
            b">",
        ],
        b"*1\r\n*2\r\n",
    );
    script
        .then_string(&key, key.len())
        .then(b"*1\r\n*2\r\n")
        .then_string(&id, id.len());
    script
        .then(b"*2\r\n$4\r\ndata\r\n")
        .then_string(&stamp(number), 64)
        .call(&[b"XACK", &key, b"group", &id], ONE);
}
