//! Commands that carry a value from one server to another.

use std::io::{self, BufReader};
use std::time::Duration;

use mortise_encodings::Corrupt;
use mortise_persistence::rdb::Dialect;
use mortise_persistence::rdb::payload::{self, Payload};
use mortise_persistence::records::{Recorder, Usage};
use mortise_persistence::resp::{Value, write_command};

use super::expiry;
use super::prelude::*;
use crate::Config;
use crate::keyspace::{Object, Stored};
use crate::snapshot::{self, Assembly, Label, Rules};

pub(super) const COMMANDS: &[Command] = commands! { "generic";
    /// Gives a key's value in the form that RESTORE takes.
    "dump" 2 "key" [READONLY] [READ] => dump;
    /// Makes a key from what DUMP gave.
    "restore" -4 "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]" [GROWS DANGEROUS] [OVERWRITE] => restore;
    /// As RESTORE, into a slot that is on its way to this node.
    "restore-asking" -4 "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]"
        [GROWS ASKING DANGEROUS] [OVERWRITE] => restore;
    /// Moves keys to another server, and waits until it has them.
    "migrate" -6 "host port key|\"\" db timeout [COPY] [REPLACE] [AUTH password | AUTH2 user password] [KEYS key ...]"
        [WRITE DANGEROUS MIGRATES] [TAKE.at(3), TAKE.at(6).after("KEYS").all()] => migrate;
};

pub(super) const BAD_ENVELOPE: Error =
    Error::of(ErrorKind::BadPayload, "ERR DUMP payload version or checksum are wrong");

/// The payload of what `record` records.
pub(super) fn seal(config: &Config, record: impl FnOnce(&mut Recorder<'_>)) -> Result<Vec<u8>, Error> {
    payload::write(config.files.dialect, config.files.compresses, record)
        .map_err(|cause| format!("ERR {cause}").into())
}

pub(super) fn payload_of(value: Stored<'_>, config: &Config) -> Result<Vec<u8>, Error> {
    seal(config, |recorder| snapshot::record(&Label::<&[u8]>::default(), value, recorder))
}

fn dump(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.reply.bulk_or_null(
        cx.keys.read(args[0]).map(|entry| payload_of(entry.value(), &cx.core.config)).transpose()?,
    );
    Ok(())
}

/// A payload's value, and whether the payload has a listpack in the old form.
fn value_of(payload: &Payload<'_>, rules: Rules<'_>) -> Result<(Object, bool), Corrupt> {
    let (mut assembly, mut outcome) = (None, Ok(()));
    let has_old_listpack = payload.read_value(&mut Recorder::new(0, |chunk| {
        outcome = outcome.clone().and_then(|()| {
            chunk.records().try_for_each(|record| {
                let mut record = record?;
                if let Some(head) = record.head {
                    assembly = Some(Assembly::new(head, &mut record.words, rules)?);
                }
                assembly.iter_mut().try_for_each(|assembly| assembly.add(record.words, rules))
            })
        });
    }))?;
    let value =
        outcome.and_then(|()| assembly.map_or(Ok(None), |assembly| assembly.finish(rules, &mut || {})))?;
    Ok((value.ok_or(Corrupt::new("the value is empty"))?, has_old_listpack))
}

/// The payloads to restore in turn, so that each server ends with the most complete one that it loads. The first lacks
/// what only some servers have, and the last is exact. Most values have only one.
fn portable_payloads(value: Stored<'_>, config: &Config) -> Result<Vec<Vec<u8>>, Error> {
    let record = |recorder: &mut Recorder<'_>| snapshot::record(&Label::<&[u8]>::default(), value, recorder);
    let failed = |cause| Error::from(format!("ERR {cause}"));
    let compresses = config.files.compresses;
    let for_redis = payload::write(Dialect::Redis, compresses, record).map_err(failed)?;
    if Payload::open(&for_redis).is_some_and(|payload| payload.is_common()) {
        return Ok(vec![for_redis]);
    }
    let basic = payload::write_basic(compresses, record).map_err(failed)?;
    let for_valkey = payload::write(Dialect::Valkey, compresses, record).map_err(failed)?;
    let mut payloads = vec![basic, for_valkey, for_redis];
    payloads.dedup();
    Ok(payloads)
}

fn restore(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (mut options, mut may_replace, mut is_absolute, mut usage) =
        (Options::new(&args[3..]), false, false, None);
    while let Some(option) = options.keyword() {
        match (&*option, usage) {
            (b"replace", _) => may_replace = true,
            (b"absttl", _) => is_absolute = true,
            (b"idletime", None | Some(Usage::IdleSeconds(_))) => {
                let seconds = options
                    .int()?
                    .try_into()
                    .map_err(|_| Error::new("ERR Invalid IDLETIME value, must be >= 0"))?;
                usage = Some(Usage::IdleSeconds(seconds));
            }
            (b"freq", None | Some(Usage::Frequency(_))) => {
                let counter = options
                    .int()?
                    .try_into()
                    .map_err(|_| Error::new("ERR Invalid FREQ value, must be >= 0 and <= 255"))?;
                usage = Some(Usage::Frequency(counter));
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    let limits = cx.limits();
    let mut key = cx.keys.write(args[0]);
    if key.exists() && !may_replace {
        return Err(Error::new("BUSYKEY Target key name already exists."));
    }
    let deadline = match parse::int(args[1])? {
        ..0 => return Err(Error::new("ERR Invalid TTL value, must be >= 0")),
        0 => None,
        millis => Some(UnixMillis(millis.saturating_add(if is_absolute { 0 } else { key.now().0 }))),
    };
    // Fields that are due go by the usual way, which logs it.
    let rules = Rules { encodings: &cx.core.config.encodings, horizon: UnixMillis::DAWN };
    let given = Payload::open(args[2]).ok_or(BAD_ENVELOPE)?;
    let (value, has_old_listpack) = value_of(&given, rules).map_err(|cause| {
        Error::from(format!("ERR Bad data format: {cause}")).with_kind(ErrorKind::BadPayload)
    })?;
    if value.view().string().is_ok_and(|string| string.len() > limits.string_len) {
        return Err(Error::STRING_TOO_LONG);
    }
    limits.check_fits(value.memory())?;
    // Redis and Valkey each refuse the other's versions, and both would misread a listpack in the old form.
    let is_converted = (has_old_listpack || !given.is_common()) && cx.core.effects.is_recording();
    let converted = if is_converted { portable_payloads(value.view(), &cx.core.config)? } else { Vec::new() };
    cx.reply.ok();
    if deadline.is_some_and(|deadline| key.is_past(deadline)) {
        if key.remove() {
            key.changed(Event::DEL);
            cx.core.effects.replace(&[cx.core.config.laziness.removal(), key.name()]);
        }
        return Ok(());
    }
    key.replace(value, deadline, Class::GENERIC.event("restore"));
    usage.inspect(|&usage| key.set_usage(usage));
    let time = || Item::Int(deadline.map_or(0, |deadline| deadline.0)).to_vec();
    for payload in &converted {
        let time = time();
        let words: [&[u8]; 5] = [b"RESTORE", args[0], &time, payload, b"ABSTTL"];
        if Payload::open(payload).is_some_and(|payload| payload.is_common()) {
            cx.core.effects.replace_with_list(&words, &args[3..]);
        } else {
            cx.core.effects.replace_optional(&[&words, &args[3..], &[b"REPLACE"]].concat());
        }
    }
    if converted.is_empty() && deadline.is_some() && !is_absolute {
        cx.core.effects.replace_with_list(&[b"RESTORE", args[0], &time(), args[2], b"ABSTTL"], &args[3..]);
    }
    Ok(())
}

#[derive(Default)]
struct Migration<'a> {
    keeps_keys: bool,
    may_replace: bool,
    credentials: Args<'a>,
    keys: Args<'a>,
}

impl<'a> Migration<'a> {
    fn parse(args: Args<'a>) -> Result<Self, Error> {
        let (mut options, mut migration) =
            (Options::new(&args[5..]), Self { keys: &args[2..3], ..Self::default() });
        while let Some(option) = options.keyword() {
            match &*option {
                b"copy" => migration.keeps_keys = true,
                b"replace" => migration.may_replace = true,
                b"auth" => migration.credentials = options.values(1)?,
                b"auth2" => migration.credentials = options.values(2)?,
                b"keys" if args[2].is_empty() => return Ok(Self { keys: options.rest(), ..migration }),
                b"keys" => {
                    return Err(Error::new(
                        "ERR When using MIGRATE KEYS option, the key argument must be set to the empty string",
                    ));
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(migration)
    }
}

fn migrate(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let migration = Migration::parse(args)?;
    let timeout = Duration::from_millis(
        parse::int(args[4])?.try_into().ok().filter(|&millis| millis > 0).unwrap_or(1000),
    );
    parse::int(args[3])?;
    if cx.keys.is_rehearsing() {
        return Err(Error::new("ERR MIGRATE could not be taken back, so the debugger does not run it"));
    }
    let (mut restores, mut names, now) = (Vec::new(), Vec::new(), cx.keys.now());
    let restore = if cx.core.cluster.is_some() { "RESTORE-ASKING" } else { "RESTORE" }.as_bytes();
    for &name in migration.keys {
        let Some(entry) = cx.keys.read(name) else { continue };
        let ttl = Item::Int(entry.deadline().map_or(0, |deadline| (deadline.0 - now.0).max(1))).to_vec();
        let words: [&[u8]; 5] =
            [restore, name, &ttl, &payload_of(entry.value(), &cx.core.config)?, b"REPLACE"];
        write_command(&mut restores, &words[..4 + usize::from(migration.may_replace)]);
        names.push(name);
    }
    if names.is_empty() {
        cx.reply.status("NOKEY");
        return Ok(());
    }

    let port = parse::int(args[1])
        .ok()
        .and_then(|port| port.try_into().ok())
        .ok_or(io::ErrorKind::InvalidInput.into());
    let line = port.and_then(|port| cx.host.dial(&String::from_utf8_lossy(args[0]), port, timeout));
    let mut line = BufReader::new(
        line.map_err(|cause| format!("IOERR error or timeout connecting to the client: {cause}"))?,
    );
    // No key is sent before the target has agreed to the database, or it would land in another.
    let (mut greeting, mut count) = (Vec::new(), 1);
    if !migration.credentials.is_empty() {
        write_command(&mut greeting, &[&[&b"AUTH"[..]], migration.credentials].concat());
        count += 1;
    }
    write_command(&mut greeting, &[b"SELECT", args[3]]);
    exchange(&mut line, &greeting, count)?.into_iter().collect::<Outcome>()?;

    let outcomes = exchange(&mut line, &restores, names.len())?;
    for (name, _) in
        names.into_iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok() && !migration.keeps_keys)
    {
        expiry::delete(&mut cx.keys.write(name), &mut cx.core.effects);
    }
    outcomes.into_iter().collect::<Outcome>().map(|()| cx.reply.ok())
}

/// Sends `count` commands, and tells how each went.
fn exchange(
    line: &mut BufReader<Box<dyn crate::Line>>,
    commands: &[u8],
    count: usize,
) -> Result<Vec<Outcome>, Error> {
    line.get_mut()
        .write_all(commands)
        .map_err(|_| Error::new("IOERR error or timeout writing to target instance"))?;
    let mut is_broken = false;
    let mut outcome = || match (!is_broken).then(|| Value::read(line)) {
        Some(Ok(Value::Status(_))) => Ok(()),
        Some(Ok(Value::Error(text))) => {
            Err(Error::quoting("ERR Target instance replied with error: ", text.as_ref(), ""))
        }
        _ => {
            is_broken = true;
            Err(Error::new("IOERR error or timeout reading to target instance"))
        }
    };
    Ok((0..count).map(|_| outcome()).collect())
}
