//! `DEBUG`.

use std::time::Duration;

use mortise_encodings::string::Str;
use mortise_store::eviction::Usage;
use mortise_store::{Decoded, Loaded, Object, Stored};

use crate::commands::{generic, transfer};
use crate::config::parse_memory;
use crate::durability::Purpose;
use crate::node::commands::prelude::*;
use crate::node::digest::Fingerprint;
use crate::node::durability::Reload;
use crate::protocol::Source;

const HELP: &[&str] = &[
    "DEBUG <subcommand> [<arg> ...]. Subcommands are:",
    "DEMOTE",
    "    Sends every value to the tier, and waits until it is written.",
    "DIGEST",
    "    Gives a fingerprint of all keys, which is the one that Redis gives for the same data.",
    "DIGEST-VALUE [key ...]",
    "    Gives a fingerprint of each key's value.",
    "LOADAOF",
    "    Replaces the data by what the AOF holds.",
    "OBJECT key",
    "    Tells how a value is kept. The field `structure` names the real encoding of a core type.",
    "PAUSE-CRON 0|1",
    "    Stops all upkeep of the keys, or has it go on.",
    "POPULATE count [prefix [size]]",
    "    Makes the keys prefix:0 and on that are missing.",
    "PROTOCOL type",
    "    Gives a sample of a type of reply, to test a client with.",
    "QUICKLIST-PACKED-THRESHOLD size",
    "    Has list elements of this size kept in nodes of their own; 0 for the usual rule.",
    "RELOAD [NOSAVE] [NOFLUSH] [MERGE]",
    "    Takes a snapshot unless NOSAVE, drops the data unless NOFLUSH, and loads the snapshot.",
    "    A key or library that is there already is an error, unless MERGE has it replaced.",
    "SET-ACTIVE-EXPIRE 0|1",
    "    Stops the sweep for expired keys, or has it go on.",
    "SET-DISABLE-DENY-SCRIPTS 0|1",
    "    Lets scripts call DEBUG, or stops them again.",
    "SLEEP seconds",
    "    Holds up the whole server.",
];

pub(super) fn debug(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if !cx.is_among(cx.core.config.debug_command) {
        return Err(Error::new(
            "ERR DEBUG command not allowed. Start the server with enable-debug-command set to \"yes\", or to \"local\" \
             for connections from this machine.",
        ));
    }
    let dialect = cx.core.config.files.dialect;
    match (&args[0].to_ascii_lowercase()[..], &args[1..]) {
        (b"help", []) => {
            cx.reply.array(HELP.len());
            HELP.iter().for_each(|line| cx.reply.status(line));
        }
        (b"digest", []) => cx
            .reply
            .status(Fingerprint::of_all(cx.keys, dialect)?.to_string()),
        (b"digest-value", names) => {
            cx.reply.array(names.len());
            let db = cx.keys.selected();
            for name in names {
                let mut digest = Fingerprint::default();
                if let Some(entry) = cx.keys.peek(db, name) {
                    digest.add_value(cx.keys, cx.keys.database(db), entry, dialect)?;
                }
                cx.reply.status(digest.to_string());
            }
        }
        (b"demote", []) if cx.keys.is_tiering() => {
            cx.keys.demote_all();
            cx.reply.ok();
        }
        (b"demote", []) => return Err(Error::new("ERR tiering is off")),
        (b"reload", options) => {
            let (mut must_save, mut how) = (true, Reload::default());
            for option in options {
                match &*Keyword::of(option) {
                    b"nosave" => must_save = false,
                    b"noflush" => how.keeps_data = true,
                    b"merge" => how.overwrites = true,
                    _ => {
                        return Err(Error::new(
                            "ERR DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options.",
                        ));
                    }
                }
            }
            reload(cx, must_save, how)?;
        }
        (b"loadaof", []) => reload(
            cx,
            false,
            Reload {
                from_aof: true,
                ..Reload::default()
            },
        )?,
        (b"object", [name]) => object(cx, name)?,
        (b"populate", [count, rest @ ..]) if rest.len() <= 2 => {
            populate(cx, parse::count(count)?, rest)?
        }
        (b"protocol", [kind]) => sample(cx, kind)?,
        (name, [value]) => {
            let switches = &mut cx.core.switches;
            match name {
                b"pause-cron" => switches.skips_upkeep = parse::int(value)? != 0,
                b"set-active-expire" => switches.skips_sweep = parse::int(value)? == 0,
                b"set-disable-deny-scripts" => switches.scripts_may_debug = parse::int(value)? != 0,
                b"sleep" => std::thread::sleep(
                    Duration::try_from_secs_f64(parse::double(value)?)
                        .map_err(|_| Error::NOT_A_FLOAT)?,
                ),
                b"quicklist-packed-threshold" => {
                    let len = parse_memory(&String::from_utf8_lossy(value), 0..=u32::MAX.into());
                    let len = len.map_err(|_| {
                        Error::new("ERR argument must be a memory value bigger than 1 and smaller than 4gb")
                    })?;
                    cx.core.config.encodings.settings.list_plain_len =
                        if len == 0 { usize::MAX } else { len };
                }
                _ => return Err(Error::SUBCOMMAND_SYNTAX),
            }
            cx.reply.ok();
        }
        _ => return Err(Error::SUBCOMMAND_SYNTAX),
    }
    Ok(())
}

fn object(cx: &mut Context<'_>, name: &[u8]) -> Outcome {
    let usage = cx.keys.peek_usage(name);
    let database = cx.keys.database(cx.keys.selected());
    let entry = database.entry_named(name).ok_or(Error::NO_SUCH_KEY)?;
    let mut decoded = Decoded::default();
    let value = cx.keys.value_of(database, entry, &mut decoded)?;
    let structure = match value {
        // Its name would tell that the model suits the string.
        Stored::Str(Str::Edited(text)) if text.name() == "compressed" => "plain",
        Stored::Str(Str::Edited(text)) => text.name(),
        Stored::Other(Object::List(list)) => list.name(),
        Stored::Other(Object::Hash(hash)) => hash.name(),
        Stored::Other(Object::TimedHash(timed)) => timed.hash().name(),
        Stored::Other(Object::Set(set)) => set.name(),
        Stored::Other(Object::ZSet(zset)) => zset.name(),
        Stored::Other(Object::Stream(stream)) => stream.log.name(),
        _ => "plain",
    };
    // A payload has a type before the value, and a version and a checksum after it.
    let len = transfer::payload_of(value, &cx.core.config)?.len() - 11;
    let usage = match usage {
        Some(Usage::IdleSeconds(seconds)) => format!(
            " lru:{} lru_seconds_idle:{seconds}",
            (cx.keys.now().0 / 1000 - seconds as i64) & 0xff_ffff
        ),
        Some(Usage::Frequency(counter)) => format!(" lfu_freq:{counter}"),
        _ => String::new(),
    };
    let (index, encoding) = (
        entry.key().as_ptr(),
        generic::redis_encoding(Loaded { entry, value }, &cx.core.config.encodings),
    );
    let tier = if entry.is_cold() { " cold:1" } else { "" };
    cx.reply.status(format!("Value at:{index:p} refcount:1 encoding:{encoding} serializedlength:{len}{usage} structure:{structure}{tier}"));
    Ok(())
}

fn populate(cx: &mut Context<'_>, count: usize, options: Args<'_>) -> Outcome {
    let prefix = options.first().copied().unwrap_or(b"key");
    let size = options
        .get(1)
        .map(|word| parse::int_within(word, 0..=cx.core.config.proto_max_bulk_len as i64))
        .transpose()?;
    for number in 0..count {
        let (name, mut value) = (
            [prefix, format!(":{number}").as_bytes()].concat(),
            format!("value:{number}").into_bytes(),
        );
        value.resize(
            size.filter(|&size| size > 0)
                .map_or(value.len(), |size| size as usize),
            0,
        );
        let (db, mut key) = (cx.keys.selected(), cx.keys.write(&name));
        if !key.exists() {
            key.set_string(&value, None);
            key.changed(Class::STRING.event("set"));
            cx.core.effects.add(db, &[b"SET", &name, &value]);
        }
    }
    cx.reply.ok();
    Ok(())
}

/// Client libraries' tests expect these very values.
fn sample(cx: &mut Context<'_>, kind: &[u8]) -> Outcome {
    let reply = &mut cx.reply;
    match &*Keyword::of(kind) {
        b"string" => reply.bulk("Hello World"),
        b"integer" => reply.int(12345),
        b"double" => reply.double_text(b"3.141"),
        b"bignum" => reply.big_number(b"1234567999999999999999999999999999999"),
        b"null" => reply.null(),
        kind @ (b"array" | b"set" | b"map") => {
            match kind {
                b"array" => reply.array(3),
                b"set" => reply.set(3),
                _ => reply.map(3),
            }
            for number in 0..3 {
                reply.int(number);
                (kind == b"map").then(|| reply.boolean(number == 1));
            }
        }
        b"attrib" => {
            if reply.is_resp3() && cx.source != Source::Script {
                reply.raw(b"|1\r\n$14\r\nkey-popularity\r\n*2\r\n$7\r\nkey:123\r\n:90\r\n");
            }
            reply.bulk("Some real reply following the attribute");
        }
        b"push" if !reply.is_resp3() => {
            return Err(Error::new("ERR RESP2 is not supported by this command"));
        }
        b"push" => {
            reply.bulk("Some real reply following the push reply");
            cx.core.sessions.send(cx.id, |reply| {
                reply.push(2);
                reply.int_field("server-cpu-usage", 42);
            });
        }
        b"verbatim" => reply.verbatim("This is a verbatim\nstring"),
        kind @ (b"true" | b"false") => reply.boolean(kind == b"true"),
        _ => {
            return Err(Error::new(
                "ERR Wrong protocol type name. Please use one of the following: \
                 string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false",
            ));
        }
    }
    Ok(())
}

fn reload(cx: &mut Context<'_>, must_save: bool, how: Reload) -> Outcome {
    if cx.core.durability.loading.is_some() {
        return Err(Error::LOADING);
    }
    if cx.source.is_nested() {
        return Err(Error::NOT_IN_TRANSACTION);
    }
    let failed = |cause: &dyn std::error::Error| Error::from(format!("ERR {cause}"));
    if must_save {
        cx.core
            .save_now(cx.keys, Purpose::Dump)
            .map_err(|cause| failed(&cause))?;
    }
    let outcome = cx.core.reload(cx.keys, how);
    // A load that has failed may have added keys to those that were kept.
    if !must_save && !how.from_aof && (outcome.is_ok() || how.keeps_data) {
        cx.core
            .rebase_aof(cx.keys)
            .map_err(|cause| failed(&cause))?;
    }
    let source = if how.from_aof {
        "AOF files"
    } else {
        "RDB dump"
    };
    outcome.map_err(|cause| format!("ERR Error trying to load the {source}: {cause}"))?;
    cx.reply.ok();
    Ok(())
}
