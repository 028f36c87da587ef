//! Commands that carry a value from one server to another.

use mortise_encodings::Corrupt;
use mortise_persistence::rdb::payload::{self, Payload};
use mortise_persistence::records::{Recorder, Usage};
use mortise_store::snapshot::{self, Assembly, Label, Rules};
use mortise_store::{Object, Stored};

use super::prelude::*;
use crate::config::Config;

pub(super) const HANDLERS: &[Binding] = handlers! {
    "dump" => dump;
    "restore" => restore;
    "restore-asking" => restore;
};

pub(crate) const BAD_ENVELOPE: Error =
    Error::of(ErrorKind::BadPayload, "ERR DUMP payload version or checksum are wrong");

/// The payload of what `record` records.
pub(crate) fn seal(config: &Config, record: impl FnOnce(&mut Recorder<'_>)) -> Result<Vec<u8>, Error> {
    payload::write(config.files.dialect, config.files.compresses, record)
        .map_err(|cause| format!("ERR {cause}").into())
}

pub(crate) fn payload_of(value: Stored<'_>, config: &Config) -> Result<Vec<u8>, Error> {
    seal(config, |recorder| snapshot::record(&Label::<&[u8]>::default(), value, recorder))
}

fn dump(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    cx.reply
        .bulk_or_null(cx.keys.read(args[0]).map(|entry| payload_of(entry.value(), cx.config)).transpose()?);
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

fn restore(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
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
    let rules = Rules { encodings: &cx.config.encodings, expired_before: UnixMillis::EPOCH };
    let given = Payload::open(args[2]).ok_or(BAD_ENVELOPE)?;
    let (value, has_old_listpack) = value_of(&given, rules).map_err(|cause| {
        Error::from(format!("ERR Bad data format: {cause}")).with_kind(ErrorKind::BadPayload)
    })?;
    if value.view().string().is_ok_and(|string| string.len() > limits.string_len) {
        return Err(Error::STRING_TOO_LONG);
    }
    let converted = if has_old_listpack {
        // Redis 8.8 and Valkey 9.1 would misread the old form, as replicas or from the AOF.
        Some(payload_of(value.view(), cx.config)?)
    } else if !given.is_common() && cx.effects.is_recording() {
        // Each of them refuses the other's versions, which few values need.
        let is_common = |bytes: &Vec<u8>| Payload::open(bytes).is_some_and(|payload| payload.is_common());
        payload_of(value.view(), cx.config).ok().filter(is_common)
    } else {
        None
    };
    limits.check_fits(value.memory())?;
    cx.reply.ok();
    if deadline.is_some_and(|deadline| key.is_past(deadline)) {
        if key.remove() {
            key.changed(Event::DEL);
            cx.effects.replace(&[cx.config.laziness.removal(), key.name()]);
        }
        return Ok(());
    }
    key.replace(value, deadline, Class::GENERIC.event("restore"));
    usage.inspect(|&usage| key.set_usage(usage));
    if deadline.is_some() && !is_absolute || converted.is_some() {
        let time = Item::Int(deadline.map_or(0, |deadline| deadline.0)).to_vec();
        let payload = converted.as_deref().unwrap_or(args[2]);
        let head: [&[u8]; 5] = [b"RESTORE", args[0], &time, payload, b"ABSTTL"];
        cx.effects.replace_with_list(&head, &args[3..]);
    }
    Ok(())
}
