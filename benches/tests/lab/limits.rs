//! Generated commands against the limits on clients.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};

use mortise_bench::generator::Generator;
use mortise_bench::{Words, display, words};
use mortise_engine::disk::SimulatedDisk;
use mortise_engine::{Config, Engine, Host, ManualClock, PrimaryLink, Value};

use crate::{contents, some};

const LOWEST_LIMITS: &[(&str, &str)] = &[
    ("proto-max-bulk-len", "1mb"),
    ("client-query-buffer-limit", "1mb"),
    ("max-reply-size", "1mb"),
    ("lua-memory-limit", "1mb"),
    ("client-output-buffer-limit", "normal 1kb 0 0"),
    ("maxmemory", "1"),
    ("maxmemory-policy", "noeviction"),
    ("min-replicas-to-write", "1"),
];

fn open(disk: &SimulatedDisk, directives: &[(&str, &str)]) -> Engine {
    let mut config = Config::default();
    let usual = [
        ("dir", "/data"),
        ("save", ""),
        ("enable-debug-command", "yes"),
    ];
    for (name, value) in usual.iter().chain(directives) {
        config.set(name, value).unwrap();
    }
    let clock = ManualClock::new(1_800_000_000_000);
    Engine::builder()
        .config(config)
        .seed(1)
        .clock(clock)
        .disk(disk.clone())
        .build()
        .unwrap()
}

/// The digest, and what that leaves out. `max-reply-size` is raised for the purpose.
fn all_data(engine: &mut Engine) -> Vec<Value> {
    _ = engine.execute(&["CONFIG", "SET", "max-reply-size", "1gb"]);
    let mut data = contents(engine);
    data.push(engine.execute(&["DEBUG", "DIGEST"]));
    data
}

/// A primary that sends what is put into it.
#[derive(Clone, Default)]
struct Primary(Arc<Mutex<VecDeque<u8>>>);

impl io::Read for Primary {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.lock().unwrap().read(buffer)? {
            0 => Err(io::ErrorKind::WouldBlock.into()),
            len => Ok(len),
        }
    }
}

impl io::Write for Primary {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl PrimaryLink for Primary {}

impl Host for Primary {
    fn open_primary_link(
        &mut self,
        _: &Config,
        _: &str,
        _: u16,
    ) -> io::Result<Box<dyn PrimaryLink>> {
        Ok(Box::new(self.clone()))
    }
}

/// A replica that has applied `stream`, after a full sync without data.
fn replica_after(stream: Vec<u8>) -> Engine {
    let mut replica = open(
        &SimulatedDisk::new(0),
        &[LOWEST_LIMITS, &[("replicaof", "127.0.0.1 1")]].concat(),
    );
    let handshake = format!(
        "+OK\r\n+OK\r\n+OK\r\n+OK\r\n+FULLRESYNC {} 0\r\n$18\r\n",
        "0".repeat(40)
    );
    let mut primary = Primary::default();
    primary
        .0
        .lock()
        .unwrap()
        .extend([handshake.as_bytes(), b"REDIS0011\xff", &[0; 8], &stream].concat());
    while replica.tick(&mut primary).is_zero() {}
    assert!(
        replica
            .execute(&["ROLE"])
            .to_string()
            .contains("\"connected\""),
        "{}",
        replica.execute(&["INFO"])
    );
    replica
}

/// Now and then makes a command's last word, or its offset, larger than the lowest limits.
fn enlarge(mut command: Words, rng: &mut fastrand::Rng) -> Words {
    match (&command[0][..], command.len()) {
        (b"SETBIT", 4) if rng.u8(..8) == 0 => command[2] = b"9000000".into(),
        (b"SETRANGE", 4) if rng.u8(..4) == 0 => command[2] = b"1100000".into(),
        (_, len @ 3..) if rng.u8(..60) == 0 => command[len - 1] = vec![b'x'; 1_100_000],
        _ => {}
    }
    command
}

#[test]
fn a_restart_and_a_replica_with_lower_limits_get_the_same_data() {
    for seed in 0..12 {
        let (disk, mut rng) = (SimulatedDisk::new(seed), fastrand::Rng::with_seed(seed));
        let mut primary = open(
            &disk,
            &[("appendonly", "yes"), ("proto-max-bulk-len", "4mb")],
        );
        primary.record_effects(true);
        for command in some(&mut Generator::seeded(100 + seed), 1200) {
            _ = primary.execute(&enlarge(command, &mut rng));
        }
        let (expected, mut replica) = (
            all_data(&mut primary),
            replica_after(primary.take_effects()),
        );
        assert!(
            all_data(&mut replica) == expected,
            "the replica differs with seed {seed}"
        );
        drop(primary);
        let mut restarted = open(&disk, &[LOWEST_LIMITS, &[("appendonly", "yes")]].concat());
        assert!(
            all_data(&mut restarted) == expected,
            "the restart differs with seed {seed}"
        );
    }
}

/// Runs a command in a transaction whose first reply leaves `room` bytes under `max-reply-size`.
fn run_with_room(engine: &mut Engine, command: &Words, room: usize) -> Value {
    const PADDING: usize = 1 << 20;
    _ = engine.execute(&["MULTI"]);
    _ = engine.execute(&[
        &b"ECHO"[..],
        &vec![b'x'; PADDING - "*2\r\n$1048000\r\n\r\n".len() - room],
    ]);
    _ = engine.execute(command);
    match engine.execute(&["EXEC"]) {
        Value::Array(mut replies) => replies.pop().unwrap(),
        refusal => refusal,
    }
}

/// The digest, and all of each key that the command names: the digest leaves out expiry times and consumer groups.
fn state(engine: &mut Engine, command: &Words) -> Vec<Value> {
    let mut state = vec![engine.execute(&["DEBUG", "DIGEST"])];
    for word in command.iter().skip(1).take(8) {
        state.push(engine.execute(&[&b"DUMP"[..], word]));
        state.push(engine.execute(&[&b"PEXPIRETIME"[..], word]));
    }
    state
}

#[test]
fn a_command_that_answers_with_an_error_changes_nothing() {
    let (mut rng, mut errors, mut too_large) = (fastrand::Rng::with_seed(1), 0, 0);
    for seed in 0..30 {
        let directives = [("max-reply-size", "1mb"), ("proto-max-bulk-len", "1mb")];
        // The first engine runs ahead, and tells which commands fail.
        let [mut ahead, mut engine] = [(); 2].map(|()| open(&SimulatedDisk::new(0), &directives));
        let controls_transaction = |command: &Words| {
            words("MULTI EXEC DISCARD WATCH RESET QUIT")
                .iter()
                .any(|name| name.eq_ignore_ascii_case(&command[0]))
        };
        for command in some(&mut Generator::seeded(200 + seed), 700)
            .filter(|command| !controls_transaction(command))
        {
            let room = Some(rng.usize(..60)).filter(|_| rng.u8(..3) == 0);
            let run = |engine: &mut Engine| match room {
                Some(room) => run_with_room(engine, &command, room),
                None => engine.execute(&command),
            };
            let error @ Value::Error(_) = run(&mut ahead) else {
                _ = run(&mut engine);
                continue;
            };
            let before = state(&mut engine, &command);
            assert!(matches!(run(&mut engine), Value::Error(_)));
            assert!(
                state(&mut engine, &command) == before,
                "{} gave {error}",
                display(&command)
            );
            errors += 1;
            too_large += usize::from(error.to_string().contains("max-reply-size"));
        }
    }
    assert!(
        errors > 2000 && too_large > 200,
        "{errors} errors, {too_large} for the size"
    );
}
