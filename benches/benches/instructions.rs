//! Counts the instructions of 500 pipelined commands, from their bytes to their replies.
//!
//! A count does not depend on what else the machine is doing. It needs valgrind and `gungraun-runner`.
#![allow(missing_docs, unreachable_pub)]

use gungraun::{library_benchmark, library_benchmark_group, main};
use mortise_bench::words;
use mortise_engine::{Engine, SessionId, Turn};
use mortise_persistence::resp::{Requests, write_command};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

const COMMANDS: usize = 500;

struct Pipeline {
    engine: Engine,
    session: SessionId,
    input: Vec<u8>,
    output: Vec<u8>,
}

/// Runs `fill` for each of `size` numbers, and gets ready to run `command`. A `#` stands for the number.
fn pipeline(fill: &str, size: usize, command: &str) -> Pipeline {
    let numbered =
        |template: &str, number: usize| words(&template.replace('#', &(100_000 + number % size).to_string()));
    let mut engine = Engine::builder().seed(1).build().unwrap();
    (0..size).for_each(|number| _ = engine.execute(&numbered(fill, number)));
    let mut input = Vec::new();
    (0..COMMANDS).for_each(|number| write_command(&mut input, &numbered(command, number * 7)));
    Pipeline { session: engine.open_session(), engine, input, output: Vec::with_capacity(1 << 20) }
}

fn check(pipeline: Pipeline) {
    assert!(pipeline.output.len() > 3 * COMMANDS && !pipeline.output.starts_with(b"-"));
}

#[library_benchmark(setup = pipeline, teardown = check)]
#[bench::get("SET key:# value:#", 10_000, "GET key:#")]
#[bench::set("SET key:# value:#", 10_000, "SET key:# other:#")]
#[bench::set_with_ttl("SET key:# value:#", 10_000, "SET key:# other:# EX 100")]
#[bench::incr("SET key:# 1", 10_000, "INCR key:#")]
#[bench::rpush("RPUSH list item:#", 10_000, "RPUSH list item:#")]
#[bench::lpop("RPUSH list item:#", 10_000, "LPOP list")]
#[bench::hget_small("HSET hash field:# value:#", 20, "HGET hash field:#")]
#[bench::hget_large("HSET hash field:# value:#", 10_000, "HGET hash field:#")]
#[bench::hset_large("HSET hash field:# value:#", 10_000, "HSET hash field:# other:#")]
#[bench::sismember_integers("SADD set #", 500, "SISMEMBER set #")]
#[bench::sadd_large("SADD set member:#", 10_000, "SADD set other:#")]
#[bench::zadd_small("ZADD zset # member:#", 20, "ZINCRBY zset 3 member:#")]
#[bench::zadd_large("ZADD zset # member:#", 10_000, "ZADD zset #.5 other:#")]
#[bench::zrank_large("ZADD zset # member:#", 10_000, "ZRANK zset member:#")]
#[bench::xadd("XADD stream * field value:#", 10_000, "XADD stream * field value:#")]
#[bench::setbit("SETBIT bitmap # 1", 10_000, "SETBIT bitmap # 0")]
#[bench::pfadd("PFADD sketch element:#", 10_000, "PFADD sketch other:#")]
#[bench::geosearch(
    "GEOADD places 13.# 38.# place:#",
    1000,
    "GEOSEARCH places FROMMEMBER place:# BYRADIUS 1 m"
)]
#[bench::bloom_add("BF.ADD filter item:#", 10_000, "BF.ADD filter other:#")]
fn commands(mut pipeline: Pipeline) -> Pipeline {
    let Pipeline { engine, session, input, output } = &mut pipeline;
    let mut requests = Requests::default();
    requests.parse(input, usize::MAX).unwrap();
    engine.reception().serve(&mut [Turn::new(*session, input, &requests, 0, output, usize::MAX)], &mut ());
    pipeline
}

library_benchmark_group!(name = engine; benchmarks = commands);
main!(library_benchmark_groups = engine);
