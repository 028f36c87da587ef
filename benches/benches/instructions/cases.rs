//! What is counted: the hot commands, and those of each type under each of its encodings.

use mortise_encodings::{Encodings, Ladder, Rung};
use mortise_engine::Config;

/// A command that fills, and the commands that are counted after it, by name. A `#` stands for a member's number.
type Family = (&'static str, &'static [(&'static str, &'static str)]);

#[rustfmt::skip]
const PLAIN: &[Family] = &[
    ("SET key:# value:#", &[
        ("get", "GET key:#"),
        ("set", "SET key:# other:#"),
        ("set-new", "SET other:# other:#"),
        ("set-ex", "SET key:# other:# EX 100"),
        ("mget", "MGET key:# key:100001 key:100002 key:100003 key:100004"),
        ("del", "DEL key:#"),
        ("eval", "EVAL return(redis.call('GET',KEYS[1])) 1 key:#"),
    ]),
    ("SET key:# 1", &[("incr", "INCR key:#")]),
    ("PFADD sketch element:#", &[("pfadd", "PFADD sketch other:#")]),
    ("GEOADD places 13.# 38.# place:#", &[("geosearch", "GEOSEARCH places FROMMEMBER place:# BYRADIUS 1 m")]),
    ("BF.ADD filter item:#", &[("bf.add", "BF.ADD filter other:#")]),
];

// From here on, an `@` stands for the key.
const STRING: Family = (
    "SETBIT @ # 1",
    &[("setbit", "SETBIT @ # 0"), ("append", "APPEND @ more:#")],
);
const LIST: Family = (
    "RPUSH @ item:#",
    &[
        ("lpush", "LPUSH @ item:#"),
        ("rpush", "RPUSH @ item:#"),
        ("lpop", "LPOP @"),
        ("lindex", "LINDEX @ %"),
        ("lrange", "LRANGE @ 10 19"),
    ],
);
const HASH: Family = (
    "HSET @ field:# value:#",
    &[
        ("hget", "HGET @ field:#"),
        ("hset", "HSET @ field:# other:#"),
        ("hset-new", "HSET @ other:# other:#"),
    ],
);
const TEXT_SET: Family = (
    "SADD @ member:#",
    &[
        ("sadd-text", "SADD @ other:#"),
        ("sismember-text", "SISMEMBER @ member:#"),
    ],
);
const DENSE_SET: Family = (
    "SADD @ #0",
    &[
        ("sadd-dense", "SADD @ #5"),
        ("sismember-dense", "SISMEMBER @ #0"),
    ],
);
const SPARSE_SET: Family = (
    "SADD @ ###",
    &[
        ("sadd-sparse", "SADD @ ##000000"),
        ("sismember-sparse", "SISMEMBER @ ###"),
    ],
);
const ZSET: Family = (
    "ZADD @ # member:#",
    &[
        ("zadd", "ZADD @ #.5 other:#"),
        ("zincrby", "ZINCRBY @ 3 member:#"),
        ("zrank", "ZRANK @ member:#"),
        ("zscore", "ZSCORE @ member:#"),
        ("zrange", "ZRANGE @ 10 19"),
    ],
);
const STREAM: Family = (
    "XADD @ #-0 field value:#",
    &[
        ("xadd", "XADD @ * field value:#"),
        ("xrange", "XRANGE @ # + COUNT 10"),
    ],
);

/// The members that a case starts with.
pub const MEMBERS: usize = 2000;
/// They are spread over so many keys for a small encoding, which the counted commands then do not outgrow.
const SMALL_KEYS: usize = 50;

pub struct Case {
    pub name: String,
    pub directives: Vec<(String, String)>,
    pub fill: &'static str,
    pub command: &'static str,
    pub setting: Setting,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Plain,
    /// The values stay on a small rung.
    Small,
    /// Memory is full once it has been filled.
    Full,
}

impl Case {
    /// A command about the member of this number. In the template, a `%` stands for its index under its key.
    pub fn line(&self, template: &str, number: usize) -> String {
        let keys = if self.setting == Setting::Small {
            SMALL_KEYS
        } else {
            1
        };
        let line = template.replace('#', &(100_000 + number).to_string());
        line.replace('@', &format!("key:{}", number % keys))
            .replace('%', &(number / keys).to_string())
    }
}

pub fn all() -> Vec<Case> {
    let Encodings {
        string,
        list,
        hash,
        set,
        zset,
        stream,
        settings,
        ..
    } = &Encodings::default();
    let mut cases = Vec::new();
    PLAIN
        .iter()
        .for_each(|&family| cases.extend(of(family, "", Vec::new(), Setting::Plain)));
    for policy in Config::default()
        .policies()
        .iter()
        .map(|policy| policy.name())
    {
        let family: Family = (
            "SET key:# value:# EX 100",
            &[("set", "SET other:# other:# EX 200")],
        );
        let directives = vec![("maxmemory-policy".into(), format!("allkeys-{policy}"))];
        cases.extend(of(
            family,
            &format!("evicting/{policy}/"),
            directives,
            Setting::Full,
        ));
    }
    cases.extend(on_each_rung("string", string, STRING, |_| true));
    cases.extend(on_each_rung("list", list, LIST, |_| true));
    cases.extend(on_each_rung("hash", hash, HASH, |_| true));
    cases.extend(on_each_rung("set", set, TEXT_SET, |rung| {
        rung.make(settings).admits(b"member")
    }));
    cases.extend(on_each_rung("set", set, DENSE_SET, |_| true));
    cases.extend(on_each_rung("set", set, SPARSE_SET, |_| true));
    cases.extend(on_each_rung("zset", zset, ZSET, |_| true));
    cases.extend(on_each_rung("stream", stream, STREAM, |_| true));
    cases
}

fn on_each_rung<V>(
    kind: &str,
    ladder: &Ladder<V>,
    family: Family,
    suits: impl Fn(&Rung<V>) -> bool,
) -> Vec<Case> {
    let has_small_rungs = ladder.registered().iter().any(|rung| !rung.is_large());
    let cases = |rung: &Rung<V>| {
        let (small, setting) = if rung.is_large() {
            ("", Setting::Plain)
        } else {
            (rung.name(), Setting::Small)
        };
        let directives = [
            rung.is_large()
                .then(|| (format!("{kind}-encoding"), rung.name().into())),
            has_small_rungs.then(|| (format!("{kind}-small-encodings"), small.into())),
        ];
        of(
            family,
            &format!("{kind}/{}/", rung.name()),
            directives.into_iter().flatten().collect(),
            setting,
        )
    };
    ladder
        .registered()
        .iter()
        .filter(|rung| suits(rung))
        .flat_map(cases)
        .collect()
}

fn of(
    (fill, commands): Family,
    prefix: &str,
    directives: Vec<(String, String)>,
    setting: Setting,
) -> Vec<Case> {
    let case = |&(name, command)| Case {
        name: format!("{prefix}{name}"),
        directives: directives.clone(),
        fill,
        command,
        setting,
    };
    commands.iter().map(case).collect()
}
