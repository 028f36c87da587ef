//! Generated commands through snapshots and logs.

use mortise_bench::generator::Generator;
use mortise_bench::words;
use mortise_engine::disk::SimulatedDisk;
use mortise_engine::{Config, Engine, ManualClock, Value};

use crate::{contents, contents_by, redis, some};

fn on_disk(disk: &SimulatedDisk, directives: &[(&str, &str)]) -> Engine {
    let mut config = Config::default();
    // A listpack drops the sign of a zero score, which the digest would show.
    let usual = [
        ("dir", "/data"),
        ("save", ""),
        ("enable-debug-command", "yes"),
        ("zset-small-encodings", ""),
    ];
    usual
        .iter()
        .chain(directives)
        .for_each(|(name, value)| config.set(name, value).unwrap());
    Engine::builder()
        .config(config)
        .seed(1)
        .clock(ManualClock::new(1_800_000_000_000))
        .disk(disk.clone())
        .build()
        .unwrap()
}

fn generate(engine: &mut Engine, generator: &mut Generator, count: usize) {
    for command in some(generator, count) {
        _ = engine.execute(&command);
        // Directives are not logged, and this one shows in a value's bytes.
        _ = engine.execute(&["CONFIG", "SET", "hll-sparse-max-bytes", "3000"]);
    }
}

fn assert_same(got: Vec<String>, expected: Vec<String>) {
    got.iter()
        .zip(&expected)
        .for_each(|(got, expected)| assert_eq!(got, expected));
    assert_eq!(got.len(), expected.len());
}

fn digest_and_contents(engine: &mut Engine) -> Vec<String> {
    while engine.tick(&mut ()).is_zero() {}
    contents(engine)
        .into_iter()
        .chain([engine.execute(&["DEBUG", "DIGEST"])])
        .map(|value| value.to_string())
        .collect()
}

#[test]
fn a_snapshot_under_generated_commands_holds_its_instant() {
    let mut generator = Generator::seeded(6);
    for format in ["rdb", "image"] {
        let disk = SimulatedDisk::new(0);
        let mut engine = on_disk(&disk, &[("snapshot-format", format)]);
        for _ in 0..15 {
            generate(&mut engine, &mut generator, 500);
            let expected = digest_and_contents(&mut engine);
            _ = engine.execute(&["BGSAVE"]);
            some(&mut generator, 300)
                .filter(|command| !command[0].eq_ignore_ascii_case(b"flushall"))
                .for_each(|command| _ = engine.execute(&command));
            while engine.tick(&mut ()).is_zero() {}
            let mut loaded = on_disk(&disk, &[("dir", "")]);
            loaded.import("/data/dump.rdb").unwrap();
            assert_same(digest_and_contents(&mut loaded), expected);
        }
    }
}

#[test]
fn the_log_of_generated_commands_gives_the_same_data() {
    let (mut disk, mut generator, logged) = (
        SimulatedDisk::new(0),
        Generator::seeded(7),
        [("appendonly", "yes"), ("appendfsync", "always")],
    );
    let mut engine = on_disk(&disk, &logged);
    for round in 0..30 {
        generate(&mut engine, &mut generator, 300);
        _ = engine.execute(&[if round % 3 == 0 {
            "BGREWRITEAOF"
        } else {
            "PING"
        }]);
        generate(&mut engine, &mut generator, 300);
        let expected = digest_and_contents(&mut engine);
        disk = disk.after_power_cut();
        engine = on_disk(&disk, &logged);
        assert_same(digest_and_contents(&mut engine), expected);
    }
}

#[test]
#[ignore = "needs real Redis"]
fn the_files_that_redis_makes_of_generated_commands_give_its_data() {
    let (mut redis, mut generator) = (redis(), Generator::seeded(8));
    let mut reader = redis.connect().unwrap();
    let mut call =
        |command: &Vec<Vec<u8>>| reader.run(std::slice::from_ref(command)).unwrap().remove(0);
    let Value::Array(reply) = call(&words("CONFIG GET dir")) else {
        panic!()
    };
    let folder = std::path::PathBuf::from(reply[1].to_string().trim_matches('"'));
    _ = call(&words("CONFIG SET appendonly yes appendfsync no"));
    for round in 0..60 {
        while call(&words("INFO persistence"))
            .to_string()
            .contains("aof_rewrite_in_progress:1")
        {}
        for command in some(&mut generator, 1500) {
            // Directives are not logged, and this one shows in a value's bytes.
            if !command.contains(&b"hll-sparse-max-bytes".to_vec()) {
                redis.run(&[command]).unwrap();
            }
        }
        // A `BITFIELD` that only pads a string is not logged, so Redis must not be held to more than it would load.
        _ = call(&words("DEBUG LOADAOF"));
        _ = call(&words("SAVE"));
        let expected: Vec<_> = contents_by(&mut call)
            .iter()
            .map(Value::to_string)
            .collect();
        for file in ["dump.rdb", "appendonlydir/appendonly.aof.manifest"] {
            println!("round {round}: {file}");
            let mut engine = Engine::builder().build().unwrap();
            engine.import(folder.join(file)).unwrap();
            assert_same(
                contents(&mut engine).iter().map(Value::to_string).collect(),
                expected.clone(),
            );
        }
        _ = call(&words("BGREWRITEAOF"));
    }
}
