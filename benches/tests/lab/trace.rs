//! `mortise-bench trace`: what it reads, what it refuses, and what it counts.

use std::io::Write;
use std::process::Command;

use mortise_bench::trace::{self, Error, Options, Report};
use mortise_engine::Config;
use mortise_engine::eviction::{Env, Evictor, KeyId, Mark, Policy, Sampler, Usage};

pub(crate) fn generated(flags: &str) -> Result<Report, Error> {
    trace::measure(
        &Options::from_flags(flags.split_whitespace())?,
        &Config::default(),
    )
}

pub(crate) fn replay(content: impl AsRef<[u8]>, flags: &str) -> Result<Report, Error> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    let words = [file.path().to_str().unwrap()]
        .into_iter()
        .chain(flags.split_whitespace());
    trace::measure(&Options::from_flags(words)?, &Config::default())
}

pub(crate) fn misses<'a>(report: &'a Report, name: &str) -> &'a [u64] {
    &report
        .curves()
        .iter()
        .find(|curve| curve.name == name)
        .expect(name)
        .misses
}

pub(crate) fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

/// A line for each of 300 requests to 40 keys.
pub(crate) fn lines(line: impl Fn(usize, u32) -> String) -> String {
    let mut rng = fastrand::Rng::with_seed(3);
    (0..300)
        .map(|index| line(index, rng.u32(0..40).min(rng.u32(0..40))) + "\n")
        .collect()
}

fn assert_alike(plain: &str, variants: &[(&[u8], &str)]) {
    let replay =
        |content: &[u8], flags| replay(content, &format!("--sizes 20,60 --policies lru {flags}"));
    let expected = replay(plain.as_bytes(), "").unwrap();
    assert_eq!(expected.reads(), 300);
    for (number, (content, flags)) in variants.iter().enumerate() {
        let report =
            replay(content, flags).unwrap_or_else(|error| panic!("variant {number}: {error}"));
        assert_eq!(
            (report.reads(), report.curves()),
            (300, expected.curves()),
            "variant {number}"
        );
    }
}

const SEEDED: &str = "--seed 7 --requests 12000 --keys 2000 --rate 20 --sizes 5,20";

#[test]
fn each_policy_misses_as_often_as_it_did() {
    let pinned: &[(&str, &[u64])] = &[
        ("Belady", &[5507, 4237]),
        ("exact LRU", &[7427, 5941]),
        ("allkeys-lru", &[7442, 5933]),
        ("allkeys-lfu", &[7168, 5762]),
        ("allkeys-random", &[7887, 6143]),
        ("allkeys-ttl", &[7442, 5933]),
        ("allkeys-lrm", &[7864, 6149]),
        ("allkeys-s3fifo", &[7291, 5763]),
        ("allkeys-sieve", &[7696, 5781]),
        ("allkeys-adaptive", &[7107, 5590]),
        ("allkeys-fifo", &[8063, 6232]),
        ("allkeys-arc", &[7411, 5855]),
        ("allkeys-wtinylfu", &[7477, 5793]),
        ("allkeys-gdsf", &[8016, 6448]),
        ("allkeys-lhd", &[7240, 5614]),
    ];
    let report = generated(SEEDED).unwrap();
    let counted: Vec<_> = report
        .curves()
        .iter()
        .map(|curve| (&*curve.name, &*curve.misses))
        .collect();
    assert_eq!(counted, pinned);
    assert_eq!(pinned.len(), 2 + Config::default().policies().len());
}

#[test]
fn a_policy_from_another_crate_takes_part() {
    #[derive(Default)]
    struct Any;

    impl Evictor for Any {
        fn usage(_: Mark, _: &Env) -> Usage {
            Usage::Frequency(0)
        }

        fn victim(&mut self, keys: &mut Sampler<'_>, _: &mut Env) -> Option<KeyId> {
            keys.draw().map(|key| key.id())
        }
    }

    let mut config = Config::default();
    config.register_policy(Policy::of::<Any>("any"));
    let options =
        Options::from_flags(["--requests", "1000", "--keys", "500", "--sizes", "20"]).unwrap();
    let report = trace::measure(&options, &config).unwrap();
    assert!(
        (misses(&report, "Belady")[0]..report.reads()).contains(&misses(&report, "allkeys-any")[0])
    );
}

#[test]
fn directives_reach_the_engines() {
    let lru = |samples| {
        let report = generated(&format!(
            "{SEEDED} --policies lru --set maxmemory-samples={samples}"
        ));
        misses(&report.unwrap(), "allkeys-lru")[1]
    };
    assert!(lru(1) > lru(10));
}

#[test]
fn the_references_agree_with_a_naive_cache() {
    let text = lines(|_, key| key.to_string());
    let keys: Vec<_> = text.lines().collect();
    let distinct = keys.iter().collect::<std::collections::HashSet<_>>().len();
    let naive = |percent: usize, is_belady: bool| {
        let (mut cache, mut misses) = (Vec::new(), 0);
        for (index, key) in keys.iter().enumerate() {
            let wait = |key: &&str| {
                keys[index..]
                    .iter()
                    .position(|next| next == key)
                    .unwrap_or(usize::MAX)
            };
            misses += u64::from(!cache.contains(key));
            cache.retain(|other| other != key);
            if cache.len() == distinct * percent / 100 {
                cache.remove(if is_belady {
                    (0..cache.len()).max_by_key(|&at| wait(&cache[at])).unwrap()
                } else {
                    0
                });
            }
            cache.push(*key);
        }
        misses
    };
    let report = replay(&text, "--sizes 60,5%,25,100 --policies lru").unwrap();
    assert_eq!(
        misses(&report, "exact LRU"),
        [5, 25, 60, 100].map(|percent| naive(percent, false))
    );
    assert_eq!(
        misses(&report, "Belady"),
        [5, 25, 60, 100].map(|percent| naive(percent, true))
    );
}

#[test]
fn the_spelling_of_a_list_of_keys_changes_nothing() {
    let plain = lines(|_, key| key.to_string());
    let (front, back) = plain.split_at(401);
    let utf16: Vec<_> = format!("\u{feff}{plain}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_alike(
        &plain,
        &[
            (plain.replace('\n', "\r\n").as_bytes(), ""),
            (plain.replace('\n', " \n\n\t\n").as_bytes(), ""),
            (plain.replace('\n', "\r").as_bytes(), ""),
            (plain.trim_end().as_bytes(), ""),
            (format!("\u{feff}\n\"Key\"\r\n{plain}").as_bytes(), ""),
            (format!("block\n{plain}").as_bytes(), ""),
            (
                format!("Taken on 1 May\n{plain}").as_bytes(),
                "--skip-lines 1",
            ),
            (format!("{plain}{plain}").as_bytes(), "--requests 300"),
            (
                lines(|at, key| {
                    if at % 2 == 0 {
                        format!("\"{key}\"")
                    } else {
                        key.to_string()
                    }
                })
                .as_bytes(),
                "",
            ),
            (
                lines(|_, key| format!("user {key}, \"x")).as_bytes(),
                "--format keys",
            ),
            (
                lines(|at, key| format!("{at} {key}"))
                    .replace(' ', "|")
                    .as_bytes(),
                "--delimiter | --column key=2",
            ),
            (&utf16, ""),
            (&gzip(&plain), ""),
            (&[gzip(front), gzip(back)].concat(), ""),
            (&[zstd(front), zstd(back)].concat(), ""),
        ],
    );
}

#[test]
fn the_spelling_of_columns_changes_nothing() {
    let size = |key| 50 + 30 * (key % 7);
    let rows = lines(|at, key| format!("{at},k{key},{},40", size(key)));
    let plain = format!("time,key,size,ttl\n{rows}");
    let reordered = lines(|at, key| format!("40.0; {} ;\"k;\"\"{key}\";x;{at}", size(key)));
    let in_millis =
        lines(|at, key| format!("{},k{key},{},40", 1_700_000_000_000 + 1000 * at, size(key)));
    let twitter = lines(|at, key| format!("{at},k,{key},20,{},9,get,40", size(key) - 12));
    let twitter_header = "timestamp,anonymized key,key size,value size,client id,operation,TTL";
    let numbered = "--column time=1 --column key=2 --column size=3 --column ttl=4";
    assert_alike(
        &plain,
        &[
            (plain.replace(',', "\t").as_bytes(), ""),
            (plain.replace('\n', "\r\n,,,\r\n").as_bytes(), ""),
            (
                format!("\u{feff}TTL;Value Size;\"KEY\";note;Timestamp\n{reordered}").as_bytes(),
                "",
            ),
            (
                format!("time,url,id,ttl\n{rows}").as_bytes(),
                "--column key=URL --column size=id",
            ),
            (
                format!("time,key,size,ttl\n{in_millis}").as_bytes(),
                "--time-unit ms",
            ),
            (plain.as_bytes(), "--column time=- --rate 1"),
            (rows.as_bytes(), numbered),
            (format!("a,b,c,d\n{rows}").as_bytes(), numbered),
            (twitter.as_bytes(), ""),
            (&zstd(&twitter), "--format twitter"),
            (format!("{twitter_header}\n{twitter}").as_bytes(), ""),
        ],
    );
}

#[test]
fn a_fault_is_named_with_its_line() {
    let long = format!("a\n{}\n", "k".repeat(70_000));
    for (content, line, reason) in [
        ("a\n\nb,c\n", 3, "more than one key"),
        ("12 8 0 1\n", 1, "more than one key"),
        ("a\nb\0\n", 2, "not text"),
        ("a\r\rb,c\r", 3, "more than one key"),
        (&long, 2, "longer than 64 KiB"),
        ("a,10\nb,20\n", 1, "--column key="),
        ("id,key\n1,a\n", 1, "could both be the key"),
        (
            "key,size\r\n\r\na,1\r\nb\r\n",
            4,
            "expected 2 columns, found 1",
        ),
        ("key,size\na,1,2\n", 2, "expected 2 columns, found 3"),
        ("key,size\n\"a,1\nb\",2\n", 2, "never closed"),
        ("key,size\n,1\n", 2, "key is empty"),
        ("key,size\na,\n", 2, "the size \"\""),
        ("key,size\na,-4\n", 2, "the size \"-4\""),
        ("key;size\na;1.000\n", 2, "the size \"1.000\""),
        ("key,size\na,4000000000\n", 2, "512 MiB"),
        ("key,ttl\na,soon\n", 2, "the TTL \"soon\""),
        ("key,time\na,NaN\n", 2, "not a number"),
        ("key,time\na,1700000000000\n", 2, "--time-unit"),
        ("key,time\na,9\nb,8\nc,7\n", 4, "sort the trace"),
        (
            "0,a,1,1,1,get,0\n0,a,1,1,1,fetch,0\n",
            2,
            "the operation \"fetch\"",
        ),
    ] {
        let error = replay(content, "").unwrap_err();
        assert!(
            matches!(&error, Error::Line(_, at, message) if *at == line && message.contains(reason)),
            "{reason}: {error}"
        );
    }
}

#[test]
fn compressed_data_that_is_cut_anywhere_is_refused() {
    let plain = lines(|_, key| key.to_string());
    for whole in [gzip(&plain), zstd(&plain)] {
        for len in 4..whole.len() {
            let error = replay(&whole[..len], "").unwrap_err().to_string();
            assert!(
                error.contains("cut short"),
                "{len} of {}: {error}",
                whole.len()
            );
        }
    }
}

#[test]
fn a_trace_without_reads_is_refused() {
    for content in [
        &b""[..],
        b"\r\n\n",
        b"key\n",
        b"key,size\n",
        b"0,a,1,1,1,set,0\n",
        &gzip(""),
    ] {
        assert!(
            matches!(replay(content, ""), Err(Error::Empty(_))),
            "{}",
            content.escape_ascii()
        );
    }
}

#[test]
fn an_option_that_cannot_be_honoured_is_refused() {
    for (result, reason) in [
        (generated("--policies lru,best"), "no policy \"best\""),
        (generated("--sizes 0"), "percentage"),
        (generated("--set maxmemory=1"), "--sizes"),
        (generated("--set colour=red"), "no such directive"),
        (generated("--set dir=."), "keeps no files"),
        (
            generated("--set hash-max-listpack-value=9"),
            "stores strings",
        ),
        (generated("--sizes 1,2mb"), "mixes units"),
        (generated("--requests 50 --warm-up 50"), "no read to count"),
        (
            generated("--policies lru --set s3fifo.small-ratio=0.2"),
            "concerns only s3fifo",
        ),
        (generated("--set s3fifo.small-ratio=0.2,7"), "a number from"),
        (
            replay("key,size\na,1\n", "--sizes 5objects"),
            "--value-size",
        ),
        (
            replay("a\n", "--snapshot dump.rdb"),
            "no use for --snapshot",
        ),
        (generated("--format csv"), "<FILE>"),
        (replay("a\n", "--workload zipf"), "cannot be used with"),
        (replay("a\n", "--time-unit ms"), "with timestamps"),
        (replay("a\n", "--format keys --column key=1"), "no use for"),
        (replay("key,time\na,1\n", "--rate 5"), "without timestamps"),
        (
            replay("key,time\na,1\n", "--column size=bytes"),
            "no column has the heading",
        ),
        (replay("key,time\na,1\n", "--column size=3"), "no column 3"),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(reason), "{reason}: {error}");
    }
}

#[test]
fn every_cache_honours_operations_and_expiry_times() {
    let trace = [
        // It is never read, and makes 100% roomy.
        ("0,big,3,90000,1,set,0", false),
        ("0,big,3,0,1,delete,0", false),
        ("0,a,1,50,1,set,10", false),
        ("10,a,1,50,1,get,0", false),
        // The fill has the TTL of the last write.
        ("11,a,1,0,1,get,0", true),
        ("21,a,1,50,1,gets,0", false),
        ("22,a,1,50,1,get,0", true),
        ("22,b,1,50,1,get,0", true),
        ("9000,b,1,50,1,get,0", false),
        ("9000,b,1,0,1,delete,0", false),
        ("9000,b,1,50,1,get,0", true),
    ];
    let expected = trace.iter().filter(|(_, misses)| *misses).count() as u64;
    let report = replay(trace.map(|(line, _)| line).join("\n"), "--sizes 100").unwrap();
    assert_eq!(report.reads(), 7);
    for curve in report.curves() {
        assert_eq!(curve.misses, [expected], "{}", curve.name);
    }
    assert!(report.to_string().contains("no strict bound"));
}

#[test]
fn the_rate_drives_the_clock_of_a_trace_without_timestamps() {
    let trace = format!("key,ttl\n{}", "a,2\n".repeat(12));
    for (rate, expected) in [(1, 4), (2, 3), (1000, 1)] {
        let report = replay(&trace, &format!("--sizes 100 --policies lru --rate {rate}")).unwrap();
        assert!(
            report
                .curves()
                .iter()
                .all(|curve| curve.misses == [expected]),
            "{rate}: {report}"
        );
    }
}

#[test]
fn the_engine_has_as_much_room_as_the_references() {
    // With nothing to evict, the keys that came first hit on the second pass.
    let twice = |line: fn(u32) -> String| {
        (0..4000)
            .map(|at| line(at % 2000) + "\n")
            .collect::<String>()
    };
    let sized = format!(
        "key,size\n{}",
        twice(|key| format!("{key},{}", 10 + 70 * (key % 10)))
    );
    for trace in [twice(|key| key.to_string()), sized] {
        let report = replay(trace, "--sizes 25 --policies volatile-lru").unwrap();
        let held = 4000 - misses(&report, "volatile-lru")[0];
        assert!(held.abs_diff(500) <= 10, "{held}");
    }
}

#[test]
fn scans_and_shifts_cost_misses_and_the_seed_matters() {
    let lru = |flags| {
        let flags = format!("--requests 4000 --keys 200 --sizes 40 --policies lru {flags}");
        misses(&generated(&flags).unwrap(), "exact LRU")[0]
    };
    let zipf = lru("--workload zipf");
    assert!(lru("--workload scans") > zipf && lru("--workload shifting") > zipf);
    assert!(lru("--workload zipf --skew 1.3") < zipf);
    assert_ne!(lru("--workload zipf --seed 2"), zipf);
}

#[test]
fn the_program_prints_and_draws() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("<b>&.txt"), "a\nb\na\nb\n").unwrap();
    let run = |flags: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mortise-bench"));
        let output = command
            .current_dir(&folder)
            .args(["trace", "<b>&.txt"])
            .args(flags)
            .output()
            .unwrap();
        output
            .status
            .success()
            .then(|| String::from_utf8(output.stdout).unwrap())
    };
    assert_eq!(run(&["--svg", "./<b>&.txt"]), None);
    let table = run(&["--sizes", "50,100"]).unwrap();
    let row = table
        .lines()
        .find_map(|line| line.strip_prefix("exact LRU"))
        .unwrap();
    assert_eq!(
        row.split_whitespace().collect::<Vec<_>>(),
        ["100.00", "50.00"]
    );

    let csv = run(&["--sizes", "100", "--csv"]).unwrap();
    assert!(
        csv.lines().any(|line| line.starts_with("Belady,100,2,")
            && line.ends_with(",4,2,50.0000,400,200,50.0000,2,50.0000,200,50.0000,")),
        "{csv}"
    );
    let svg = std::fs::read_to_string(folder.path().join("miss-ratio.svg")).unwrap();
    assert!(
        svg.contains("&lt;b&gt;&amp;.txt") && !svg.contains("<b>") && svg.contains("allkeys-lru")
    );
}
