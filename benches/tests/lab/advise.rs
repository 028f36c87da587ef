//! `mortise-bench advise`.

use mortise_engine::{Config, Engine};
use tempfile::TempDir;

use crate::formats::{monitor, snapshot};
use crate::suites::lab;

#[test]
fn it_finds_where_the_memory_goes_and_its_directives_save_what_it_says() {
    let long = "x".repeat(70);
    let mut commands = String::new();
    for id in 0..300 {
        commands += &format!("ZADD app:rank:{id} 1 {long} 2 b 3 c\nSET session:{id:04x}a1 v\n");
    }
    commands += "SET \u{1b}[2J:x v";
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("dump.rdb"), snapshot(&commands)).unwrap();
    let reads: String = (0..900)
        .map(|at| format!("ZCARD app:rank:{}\n", at * at % 290))
        .collect();
    std::fs::write(folder.path().join("monitor.log"), monitor(&reads)).unwrap();

    let text = lab(&folder, "advise dump.rdb monitor.log --sizes 50").unwrap();
    let keys_of = |name: &str| {
        let row = text.lines().find_map(|line| line.strip_prefix(name));
        row.and_then(|row| row.split_whitespace().next())
    };
    for (name, keys) in [
        ("zset (skiplist)", "300"),
        ("app:rank:*", "300"),
        ("session:*", "300"),
        ("under 64 B", "300"),
    ] {
        assert_eq!(keys_of(name), Some(keys), "{name} in {text}");
    }
    assert!(!text.contains('\u{1b}'));

    let (directives, prediction) = text
        .split_once("Directives to use\n\n")
        .unwrap()
        .1
        .split_once("\n\n")
        .unwrap();
    assert!(
        directives.starts_with("zset-max-listpack-value 128\n"),
        "{text}"
    );
    assert!(directives.contains("maxmemory-policy allkeys-"), "{text}");
    let mut config = Config::default();
    for (name, value) in directives.lines().map(|line| line.split_once(' ').unwrap()) {
        config.set(name, value.trim_matches('"')).unwrap();
    }
    // The prediction is for when compression has finished.
    config.set("value-codec-delay", "0").unwrap();
    let mut engine = Engine::builder().config(config).build().unwrap();
    engine.import(folder.path().join("dump.rdb")).unwrap();
    while engine.tick(&mut ()).is_zero() {}
    let predicted: f64 = prediction.split(' ').nth(2).unwrap().parse().unwrap();
    assert!(
        (engine.memory().used as f64 / predicted - 1.0).abs() < 0.05,
        "{text}"
    );

    std::fs::write(folder.path().join("writes.log"), monitor("SET a 1")).unwrap();
    let with_base = [snapshot("SET a 1"), crate::formats::aof("INCR a")].concat();
    std::fs::write(folder.path().join("base.aof"), with_base).unwrap();
    for (log, policies) in [("writes.log", "allkeys-random"), ("base.aof", "allkeys-")] {
        let text = lab(
            &folder,
            &format!("advise dump.rdb {log} --set maxmemory-policy=allkeys-random"),
        )
        .unwrap();
        assert_eq!(text.matches("\nmaxmemory-policy").count(), 1, "{text}");
        assert!(
            text.contains(&format!("\nmaxmemory-policy {policies}")),
            "{text}"
        );
    }
    let error = lab(&folder, "advise monitor.log").unwrap_err();
    assert!(error.contains("monitor.log"), "{error}");
}
