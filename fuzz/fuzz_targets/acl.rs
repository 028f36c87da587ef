//! Any ACL file or rules are refused, or give users who are the same when they are saved and loaded again.
#![no_main]

use std::path::Path;

use mortise_engine::{Config, Engine, Value};
use mortise_fuzz::{run, succeeds};
use mortise_persistence::resp::split_words;

const PROBES: [&str; 7] = [
    "GET a",
    "SET b 1",
    "LMOVE a b LEFT LEFT",
    "SORT a BY b*",
    "PUBLISH a 1",
    "CONFIG GET port",
    "SELECT 1",
];

fn open(file: &Path) -> Option<Engine> {
    let mut config = Config::default();
    config.set("aclfile", file.to_str().unwrap()).unwrap();
    Engine::builder().config(config).seed(1).build().ok()
}

/// How the users are described, and what `ann` may do.
fn describe(engine: &mut Engine) -> Vec<String> {
    let lines = ["LIST".into(), "GETUSER ann".into()]
        .into_iter()
        .chain(PROBES.map(|line| format!("DRYRUN ann {line}")));
    lines
        .map(|line: String| run(engine, &format!("ACL {line}")).to_string())
        .collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (rules, text) = match bytes {
        [b'=', rules @ ..] => (split_words(rules).unwrap_or_default(), &b""[..]),
        text => (Vec::new(), text),
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let Some(mut engine) = open(file.path()) else {
        return;
    };

    let before = run(&mut engine, "ACL LIST");
    if !succeeds(
        &mut engine,
        &[mortise_bench::words("ACL SETUSER ann"), rules].concat(),
    ) {
        assert_eq!(run(&mut engine, "ACL LIST"), before);
    }
    // The file may have taken that right from the default user.
    if !matches!(run(&mut engine, "ACL SAVE"), Value::Error(_)) {
        assert_eq!(
            describe(&mut engine),
            describe(&mut open(file.path()).expect("what was saved loads"))
        );
    }
});
