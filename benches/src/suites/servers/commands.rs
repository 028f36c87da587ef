//! Single commands, on keys or members that are picked at random. Values have 32 bytes.

use indicatif::HumanCount;

use super::actors::{Actor, CONNECTIONS, Workload, World, numbered, stamp, value};
use super::stage::Stage;
use crate::error::Outcome;
use crate::load::script::{ANY, INTEGER, OK, ONE, STRING, Script, ZERO};
use crate::results::{Layout, Results, Table};
use crate::suites::Lab;

pub(super) const GET: Workload = command("get", Some(set), |actor, world, script| {
    let id = actor.any(world);
    script
        .call(&[b"GET", &world.key("key:", id)], b"")
        .then_string(&stamp(id), 32);
});

pub(super) const SET: Workload = command("set", Some(set), |actor, world, script| {
    set(world, actor.any(world), script)
});

const EVICTING: &str = "set-evicting";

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

pub(super) fn add_scored(world: &World, id: u32, script: &mut Script) {
    zadd(world, id, id, ONE, script);
}

pub(super) fn run(command: &Workload, lab: &Lab<'_>, results: &mut Results) -> Outcome {
    let world = World::uniform(lab.scale.pick([200, 150_000, 1_000_000]), String::new());
    let stages = lab
        .startable()
        .into_iter()
        .map(|contender| Stage::set(contender, command, &world, lab));
    let mut stages = stages.collect::<Outcome<Vec<_>>>()?;
    let blank = Table::new("servers/commands/cpu", "The server's CPU for a command", "ns", Layout::Contest).method(format!(
        "All its threads' time, with {CONNECTIONS} connections and pipelines of 64, over {} keys or members picked at \
         random, and values of 32 bytes. The logged SET has appendfsync everysec, and the evicting one allkeys-lru in 32 bytes a key.",
        HumanCount(world.records.into())
    ));
    for turn in lab.turns(stages.len()) {
        if let Some(nanos) = stages[turn].closed_loop(64, lab.turn_time())?.cpu_nanos {
            let name = &stages[turn].contender.name;
            results
                .open(blank.clone())
                .cell(name, command.name)
                .add(nanos);
        }
    }
    stages
        .iter()
        .filter(|_| command.name == EVICTING)
        .try_for_each(Stage::check_refusals)
}
