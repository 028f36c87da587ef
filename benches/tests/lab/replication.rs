//! Generated commands from a primary to a replica, over a link that is cut at random.

mod mixed_pairs;

use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use mortise_bench::generator::Generator;
use mortise_bench::redis::{Connection, Redis};
use mortise_bench::{Words, words};
use mortise_engine::{Config, Engine, ManualClock, Value};

use crate::{READS, contents_by, some};

const MORTISE: &str = "mortise";
const REDIS: &str = "redis-8.8.0/bin/redis-server";
const VALKEY: &str = "valkey-9.1.0/bin/valkey-server";

/// What makes a stream need a version of RDB that Valkey does not load.
const ONLY_IN_REDIS: &str = "xnack xcfgset xidmprecord idmp idmpauto";

fn start(name: &str, is_with_valkey: bool) -> Redis {
    let mut command = if name == MORTISE {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mortise-bench"));
        command.args([
            "serve",
            "--rdb-dialect",
            if is_with_valkey { "valkey" } else { "redis" },
        ]);
        command
    } else {
        let peers =
            std::env::var_os("MORTISE_PEERS").expect("MORTISE_PEERS names the peers' folder");
        Command::new(Path::new(&peers).join(name))
    };
    command.args([
        "--repl-backlog-size",
        "64mb",
        "--repl-diskless-sync-delay",
        "0",
    ]);
    // Redis does not resume if its link is cut while a flush of its primary's is blocked.
    command.args(["--lazyfree-lazy-user-flush", "yes"]);
    Redis::launch(command).unwrap()
}

/// Passes bytes on to `primary`, and cuts each connection that has come to the stream after a random number of them.
fn start_proxy(primary: SocketAddr) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, mut rng) = (
        listener.local_addr().unwrap().port(),
        fastrand::Rng::with_seed(1),
    );
    let relay = |mut from: TcpStream, mut to: TcpStream, mut allowance: u64| {
        let (mut buffer, mut is_in_stream) = ([0; 4096], false);
        while let Ok(len @ 1..) = (&mut from)
            .take(if is_in_stream { allowance } else { 4096 })
            .read(&mut buffer)
        {
            allowance -= if is_in_stream { len as u64 } else { 0 };
            is_in_stream |= [&b"+CONTINUE"[..], b"\r\nSELECT\r\n"].iter().any(|sign| {
                buffer[..len]
                    .windows(sign.len())
                    .any(|window| window == *sign)
            });
            if io::Write::write_all(&mut to, &buffer[..len]).is_err() {
                break;
            }
        }
        [from, to]
            .iter()
            .for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    };
    std::thread::spawn(move || {
        for replica in listener.incoming().flatten() {
            let Ok(primary) = TcpStream::connect(primary) else {
                return;
            };
            let (copies, allowance) = (
                [&primary, &replica].map(|own| own.try_clone().unwrap()),
                rng.u64(1..200_000),
            );
            copies
                .iter()
                .for_each(|stream| stream.set_nodelay(true).unwrap());
            let [from, to] = copies;
            std::thread::spawn(move || relay(from, to, allowance));
            std::thread::spawn(move || relay(replica, primary, u64::MAX));
        }
    });
    port
}

/// The next commands, and the rest of their transaction, outside which some would block.
fn whole(generator: &mut Generator, count: usize) -> impl Iterator<Item = Words> {
    let mut is_open = false;
    (0..).map_while(move |taken| {
        let command = (taken < count || is_open).then(|| generator.next())??;
        is_open =
            command[0] == b"MULTI" || is_open && command[0] != b"EXEC" && command[0] != b"DISCARD";
        Some(command)
    })
}

fn call(connection: &mut Connection, line: &str) -> Value {
    connection.run(&[words(line)]).unwrap().remove(0)
}

fn info(connection: &mut Connection, field: &str) -> String {
    let Value::Bulk(text) = call(connection, "INFO") else {
        panic!()
    };
    let text = String::from_utf8(text).unwrap();
    text.lines()
        .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))
        .unwrap_or_default()
        .into()
}

fn catch_up(primary: &mut Connection, replica: &mut Connection) {
    for _ in 0..6000 {
        assert_ne!(
            info(replica, "master_link_stopped"),
            "1",
            "{}",
            info(replica, "master_link_error")
        );
        if info(replica, "master_link_status") == "up"
            && info(replica, "master_repl_offset") == info(primary, "master_repl_offset")
        {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!(
        "the replica does not catch up: {}",
        call(replica, "INFO replication")
    );
}

fn check_pair(names: [&str; 2], seed: u64) {
    let is_with_valkey = names.contains(&VALKEY);
    let [mut server, follower] = names.map(|name| start(name, is_with_valkey));
    let [mut primary, mut replica] = [&server, &follower].map(|server| server.connect().unwrap());
    let is_shared = |command: &Words| {
        let has = |word: &str| {
            command
                .iter()
                .any(|own| own.eq_ignore_ascii_case(word.as_bytes()))
        };
        let is_lacking = ONLY_IN_REDIS.split(' ').any(has);
        // Directives are not passed on. Nor do the peers pass on a `BITFIELD` that only pads a string. Valkey gives a
        // weighted score of zero another sign than Redis does.
        !(has("config")
            || names[0] != MORTISE && has("bitfield")
            || names[1] == REDIS && has("sync")
            || is_with_valkey && has("weights")
            || names[1] == VALKEY && is_lacking)
    };
    let (port, mut generator) = (start_proxy(server.address()), Generator::seeded(seed));
    let mut generate = |count| {
        let commands: Vec<_> = whole(&mut generator, count).filter(is_shared).collect();
        commands
            .chunks(50)
            .for_each(|batch| _ = server.run(batch).unwrap());
    };
    for round in 0..36 {
        let full_syncs = info(&mut primary, "sync_full");
        generate(600);
        if round % 12 == 0 {
            _ = call(&mut replica, "REPLICAOF NO ONE");
            _ = call(&mut replica, &format!("REPLICAOF 127.0.0.1 {port}"));
        }
        generate(600);
        catch_up(&mut primary, &mut replica);
        assert_eq!(
            info(&mut primary, "sync_full") == full_syncs,
            round % 12 != 0,
            "round {round}"
        );
        let digests = [&mut primary, &mut replica].map(|own| call(own, "DEBUG DIGEST"));
        let [expected, got] = [&mut primary, &mut replica].map(|own| {
            contents_by(|command| own.run(std::slice::from_ref(command)).unwrap().remove(0))
        });
        for ((got, expected), read) in got
            .iter()
            .zip(&expected)
            .zip(READS.iter().chain(&["the name"]).cycle())
        {
            // Redis's own replicas miss some changes to groups, and Valkey counts their lag in another way.
            let is_open = read.contains(" g ") || read.contains("GROUPS");
            let is_open = is_open && (names[0] != MORTISE || is_with_valkey)
                || matches!(expected, Value::Error(_));
            assert!(
                got == expected || is_open,
                "round {round}: {read} gives {got}, and not {expected}"
            );
        }
        assert!(matches!(digests[0], Value::Status(_)));
        assert_eq!(digests[0], digests[1], "round {round}");
    }
    let partial = info(&mut primary, "sync_partial_ok");
    assert!(partial.parse::<u32>().unwrap() >= 5, "{partial}");
}

#[test]
fn mortise_follows_mortise() {
    check_pair([MORTISE, MORTISE], 11);
}

#[test]
#[ignore = "needs MORTISE_PEERS"]
fn mortise_follows_redis() {
    check_pair([REDIS, MORTISE], 12);
}

#[test]
#[ignore = "needs MORTISE_PEERS"]
fn mortise_follows_valkey() {
    check_pair([VALKEY, MORTISE], 13);
}

#[test]
#[ignore = "needs MORTISE_PEERS"]
fn redis_follows_mortise() {
    check_pair([MORTISE, REDIS], 14);
}

#[test]
#[ignore = "needs MORTISE_PEERS"]
fn valkey_follows_mortise() {
    check_pair([MORTISE, VALKEY], 15);
}

#[test]
fn nothing_that_clients_send_changes_a_replica_where_keys_and_fields_are_due() {
    let (mut config, clock, mut generator) = (
        Config::default(),
        ManualClock::new(1),
        Generator::seeded(16),
    );
    config.set("enable-debug-command", "yes").unwrap();
    let mut engine = Engine::builder()
        .config(config)
        .seed(1)
        .clock(clock.clone())
        .build()
        .unwrap();
    for round in 0..30 {
        some(&mut generator, 700).for_each(|command| _ = engine.execute(&command));
        _ = engine.execute(&["REPLICAOF", "primary", "6379"]);
        let digest = engine.execute(&["DEBUG", "DIGEST"]);
        clock.advance(Duration::from_secs(100_000_000));
        some(&mut generator, 700).for_each(|command| _ = engine.execute(&command));
        engine.tick(&mut ());
        assert_eq!(
            engine.execute(&["DEBUG", "DIGEST"]),
            digest,
            "round {round}"
        );
        _ = engine.execute(&["REPLICAOF", "NO", "ONE"]);
    }
}
