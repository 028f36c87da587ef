//! Generated commands under a codec that trains, compresses and retrains all the time; and the suite `codecs`.

use std::sync::Mutex;

use mortise_bench::compare;
use mortise_bench::generator::Generator;
use mortise_engine::disk::SimulatedDisk;
use mortise_engine::encodings::Parameters;
use mortise_engine::encodings::codec::{Codec, Scheme};
use mortise_engine::{Config, Engine, ManualClock};
use tempfile::TempDir;

use crate::suites::{measured, results, tiny};
use crate::{contents, some};

/// Keeps each value in its model, so that all shrink and no other model can decode them. Its codes grow, which looks like drift.
struct Table(Mutex<Vec<Vec<u8>>>);

impl Codec for Table {
    fn train(_: &[&[u8]], _: &Parameters) -> Option<Self> {
        Some(Self(Mutex::default()))
    }

    fn encode(&self, plain: &[u8], output: &mut Vec<u8>) {
        let mut values = self.0.lock().unwrap();
        output.extend((values.len() as u16).to_le_bytes());
        output.resize(output.len() + (values.len() / 4).min(12), 0);
        values.push(plain.into());
    }

    fn decode(&self, encoded: &[u8], _: usize, output: &mut Vec<u8>) {
        let index = u16::from_le_bytes([encoded[0], encoded[1]]);
        output.extend(&self.0.lock().unwrap()[usize::from(index)]);
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}

fn open(codec: &str, disk: &SimulatedDisk, more: &[(&str, &str)]) -> Engine {
    let mut config = Config::default();
    config
        .encodings_mut()
        .codecs
        .register(Scheme::of::<Table>("table"));
    let eager = [
        ("value-codec", codec),
        ("value-codec-delay", "0"),
        ("value-codec-training-size", "256"),
        ("dir", "/data"),
        ("save", ""),
    ];
    for (name, value) in eager.iter().chain(more) {
        config.set(name, value).unwrap();
    }
    let builder = Engine::builder().config(config).seed(1).disk(disk.clone());
    builder
        .clock(ManualClock::new(1_800_000_000_000))
        .build()
        .unwrap()
}

fn info(engine: &mut Engine, field: &str) -> usize {
    let text = engine.execute(&["INFO", "memory"]);
    let value = text
        .as_str()
        .unwrap()
        .lines()
        .find_map(|line| line.strip_prefix(field));
    value.unwrap()[1..].parse().unwrap()
}

#[test]
fn a_codec_that_is_always_at_work_changes_no_reply() {
    let large = ["hash", "set", "zset", "list"].map(|kind| format!("{kind}-small-encodings"));
    let large = large.each_ref().map(|name| (&**name, ""));
    let classic = [
        ("hash-encoding", "chained"),
        ("set-encoding", "segmented"),
        ("zset-encoding", "skiplist"),
    ];
    let classic = [&large[..], &classic].concat();
    for (seed, more) in [(1, &[][..]), (2, &large), (3, &classic)] {
        let [mut eager, mut plain] =
            ["table", "none"].map(|codec| open(codec, &SimulatedDisk::new(0), more));
        let mut generator = Generator::seeded(seed);
        let mut compressed = 0;
        for _ in 0..150 {
            compare::engines(&mut generator, 20, [&mut eager, &mut plain])
                .unwrap_or_else(|error| panic!("{error}"));
            for engine in [&mut eager, &mut plain] {
                _ = engine.execute(&["DISCARD"]);
                while engine.tick(&mut ()).is_zero() {}
            }
            let session = eager.open_session();
            let text = eager
                .call(session, &["INFO", "memory"])
                .remove(0)
                .to_string();
            eager.close_session(session);
            compressed += usize::from(!text.contains("compressed_values:0"));
        }
        assert!(compressed > 75, "{compressed}");
    }
}

#[test]
fn a_power_cut_under_such_a_codec_loses_nothing() {
    let logged = [("appendonly", "yes"), ("appendfsync", "always")];
    let mut disk = SimulatedDisk::new(1);
    let mut engine = open("table", &disk, &logged);
    let mut generator = Generator::seeded(3);
    let mut trained = 0;
    for _ in 0..12 {
        for (index, command) in some(&mut generator, 1000).enumerate() {
            // Directives are not in the AOF.
            if !command[0].eq_ignore_ascii_case(b"config") {
                _ = engine.execute(&command);
            }
            if index == 900 {
                _ = engine.execute(&["BGREWRITEAOF"]);
            }
            if index % 10 == 0 {
                (0..20).for_each(|_| _ = engine.tick(&mut ()));
            }
        }
        trained += info(&mut engine, "codec_models_trained");
        let expected = contents(&mut engine);
        disk = disk.after_power_cut();
        engine = open("table", &disk, &logged);
        assert!(contents(&mut engine) == expected);
    }
    assert!(trained > 12, "{trained}");
}

#[test]
fn the_suite_races_every_codec_on_a_file_of_lines_and_on_a_snapshot() {
    let folder = TempDir::new().unwrap();
    let line = |n| {
        format!(
            "https://example.org/catalogue/items/{}/reviews?page={}",
            n * 7919,
            n % 9
        )
    };
    let lines: Vec<_> = (0..2000).map(line).collect();
    std::fs::write(folder.path().join("urls.txt"), lines.join("\r\n")).unwrap();
    let commands: String = lines
        .iter()
        .map(|line| format!("HSET {line} url {line} visits 1\n"))
        .collect();
    std::fs::write(
        folder.path().join("dump.rdb"),
        crate::formats::snapshot(&commands),
    )
    .unwrap();
    std::fs::write(
        folder.path().join("upper.txt"),
        lines.join("\n").to_uppercase(),
    )
    .unwrap();
    tiny(
        &folder,
        "codecs --values urls.txt --values dump.rdb --values upper.txt",
    )
    .unwrap();
    let results = results(&folder);
    assert_eq!(
        measured(&results, "codecs/ratio", "case"),
        ["dump", "upper", "urls"]
    );
    assert_eq!(
        measured(&results, "codecs/cache", "case"),
        ["upper", "urls"]
    );
    assert_eq!(measured(&results, "codecs/families", "case").len(), 2);
    assert_eq!(measured(&results, "codecs/drift", "case").len(), 2);
    let count = Config::default().encodings().codecs.registered().len();
    assert_eq!(measured(&results, "codecs/decode", "subject").len(), count);
    assert_eq!(
        measured(&results, "codecs/memory", "subject").len(),
        count + 1
    );
}
