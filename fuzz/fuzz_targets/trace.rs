//! Any trace file is read or refused, and line ends and a byte order mark change nothing.
#![no_main]

use mortise_bench::trace::{self, Options};
use tempfile::NamedTempFile;

/// The first byte chooses among these.
const FLAGS: [&str; 9] = [
    "",
    "--format keys",
    "--skip-lines 1 --time-unit ms",
    "--delimiter | --column key=2 --column size=1",
    "--column time=- --rate 1",
    "--column key=name --column ttl=3",
    "--format oracleGeneral",
    "--format monitor",
    "--format aof",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, text @ ..] = bytes else { return };
    let file = NamedTempFile::new().unwrap();
    let flags = FLAGS[usize::from(*choice) % FLAGS.len()];
    // A few compressed bytes can stand for millions of lines.
    let options = Options::from_flags(flags.split_whitespace().chain([
        "--requests",
        "5000",
        file.path().to_str().unwrap(),
    ]))
    .unwrap();
    let read = |text: &[u8]| {
        std::fs::write(&file, text).unwrap();
        trace::events_of(&options).map_err(|error| error.to_string())
    };
    let plain = read(text);
    // An AOF and a snapshot are binary, even where they look like text.
    let is_binary = ["oracleGeneral", "aof"]
        .iter()
        .any(|format| flags.ends_with(format))
        || text.contains(&b'*')
        || mortise_persistence::snapshot::has_magic(text.into()) == Ok(true);
    if let Some(text) = str::from_utf8(text)
        .ok()
        .filter(|text| !is_binary && text.is_ascii() && !text.contains('\x18'))
    {
        assert_eq!(
            read(format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes()),
            plain
        );
    }
});
