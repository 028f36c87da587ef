//! Single commands, on keys or members that are picked at random. Values have 32 bytes.

use super::actors::{Actor, Workload, World, numbered, stamp, value};
use crate::load::script::{ANY, INTEGER, OK, ONE, STRING, Script, ZERO};

pub(in crate::suites) const GET: Workload = command("get", Some(set), |actor, world, script| {
    let id = actor.any(world);
    script
        .call(&[b"GET", &world.key("key:", id)], b"")
        .then_string(&stamp(id), 32);
});

pub(in crate::suites) const SET: Workload = command("set", Some(set), |actor, world, script| {
    set(world, actor.any(world), script)
});

pub(super) const EVICTING: &str = "set-evicting";

pub(super) const COMMANDS: &[Workload] = &[
    GET,
    SET,
    command("set-ex", Some(set_ex), |actor, world, script| {
        set_ex(world, actor.any(world), script)
    }),
    Workload {
        name: "set-logged",
        flags: "--appendonly yes --auto-aof-rewrite-percentage 0",
        ..SET
    },
    Workload {
        flags: "--maxmemory {limit} --maxmemory-policy allkeys-lru",
        ..command(EVICTING, Some(offer), |actor, world, script| {
            offer(world, actor.any(world), script)
        })
    },
    command("incr", Some(incr), |actor, world, script| {
        incr(world, actor.any(world), script)
    }),
    command("lpush", None, |actor, world, script| {
        script.call(
            &[
                b"LPUSH",
                &world.key("list:", 0),
                &value(actor.any(world), 32),
            ],
            INTEGER,
        );
    }),
    command(
        "hset",
        Some(|world, id, script| hset(world, id, ONE, script)),
        |actor, world, script| hset(world, actor.any(world), ZERO, script),
    ),
    command(
        "sadd",
        Some(|world, id, script| sadd(world, id, ONE, script)),
        |actor, world, script| sadd(world, actor.any(world), ZERO, script),
    ),
    command("zadd", Some(add_scored), |actor, world, script| {
        zadd(world, actor.any(world), actor.any(world), ZERO, script)
    }),
    command("zrank", Some(add_scored), |actor, world, script| {
        let id = actor.any(world);
        script
            .call(
                &[
                    b"ZRANK",
                    &world.key("zset:", 0),
                    &numbered(b"member:", id, 9),
                ],
                b"",
            )
            .then_number(b':', id as usize);
    }),
    command("xadd", None, |actor, world, script| {
        script.call(
            &[
                b"XADD",
                &world.key("stream:", 0),
                b"*",
                b"field",
                &value(actor.any(world), 32),
            ],
            STRING,
        );
    }),
    command("eval", Some(set), |actor, world, script| {
        let (id, code) = (actor.any(world), b"return redis.call('get', KEYS[1])");
        script
            .call(&[b"EVAL", code, b"1", &world.key("key:", id)], b"")
            .then_string(&stamp(id), 32);
    }),
];

const fn command(
    name: &'static str,
    load: Option<fn(&World, u32, &mut Script)>,
    operate: fn(&mut Actor, &World, &mut Script),
) -> Workload {
    Workload {
        name,
        about: "",
        flags: "",
        load,
        operate,
    }
}

fn set(world: &World, id: u32, script: &mut Script) {
    script.call(&[b"SET", &world.key("key:", id), &value(id, 32)], OK);
}

/// A `SET` that may be refused, as Redis now and then does although it could evict.
fn offer(world: &World, id: u32, script: &mut Script) {
    script
        .call(&[b"SET", &world.key("key:", id), &value(id, 32)], ANY)
        .then(b"\r\n");
}

fn set_ex(world: &World, id: u32, script: &mut Script) {
    script.call(
        &[
            b"SET",
            &world.key("key:", id),
            &value(id, 32),
            b"EX",
            b"3600",
        ],
        OK,
    );
}

fn incr(world: &World, id: u32, script: &mut Script) {
    script.call(&[b"INCR", &world.key("count:", id)], INTEGER);
}

fn hset(world: &World, id: u32, reply: &[u8], script: &mut Script) {
    script.call(
        &[
            b"HSET",
            &world.key("hash:", 0),
            &numbered(b"member:", id, 9),
            &value(id, 32),
        ],
        reply,
    );
}

fn sadd(world: &World, id: u32, reply: &[u8], script: &mut Script) {
    script.call(
        &[b"SADD", &world.key("set:", 0), &numbered(b"member:", id, 9)],
        reply,
    );
}

fn zadd(world: &World, id: u32, score: u32, reply: &[u8], script: &mut Script) {
    let mut digits = itoa::Buffer::new();
    script.call(
        &[
            b"ZADD",
            &world.key("zset:", 0),
            digits.format(score).as_bytes(),
            &numbered(b"member:", id, 9),
        ],
        reply,
    );
}

pub(in crate::suites) fn add_scored(world: &World, id: u32, script: &mut Script) {
    zadd(world, id, id, ONE, script);
}
