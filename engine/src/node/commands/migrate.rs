//! `MIGRATE`.

use std::io::{self, BufReader};
use std::time::Duration;

use mortise_persistence::resp::{Value, write_command};

use super::prelude::*;
use crate::commands::expiry;
use crate::commands::transfer::payload_of;

pub(super) const HANDLERS: &[Binding] = handlers! {
    "migrate" => migrate;
};

#[derive(Default)]
struct Migration<'a> {
    keeps_keys: bool,
    may_replace: bool,
    credentials: Args<'a>,
    keys: Args<'a>,
}

impl<'a> Migration<'a> {
    fn parse(args: Args<'a>) -> Result<Self, Error> {
        let (mut options, mut migration) = (
            Options::new(&args[5..]),
            Self {
                keys: &args[2..3],
                ..Self::default()
            },
        );
        while let Some(option) = options.keyword() {
            match &*option {
                b"copy" => migration.keeps_keys = true,
                b"replace" => migration.may_replace = true,
                b"auth" => migration.credentials = options.values(1)?,
                b"auth2" => migration.credentials = options.values(2)?,
                b"keys" if args[2].is_empty() => {
                    return Ok(Self {
                        keys: options.rest(),
                        ..migration
                    });
                }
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
        parse::int(args[4])?
            .try_into()
            .ok()
            .filter(|&millis| millis > 0)
            .unwrap_or(1000),
    );
    parse::int(args[3])?;
    if cx.keys.has_undo_log() {
        return Err(Error::new(
            "ERR MIGRATE could not be taken back, so the debugger does not run it",
        ));
    }
    let (mut restores, mut names, now) = (Vec::new(), Vec::new(), cx.keys.now());
    let restore = if cx.core.cluster.is_some() {
        "RESTORE-ASKING"
    } else {
        "RESTORE"
    }
    .as_bytes();
    for &name in migration.keys {
        let Some(mortise_store::Loaded { entry, value }) = cx.keys.read(name) else {
            continue;
        };
        let ttl = Item::Int(
            entry
                .expires_at()
                .map_or(0, |expires_at| (expires_at.0 - now.0).max(1)),
        )
        .to_vec();
        let words: [&[u8]; 5] = [
            restore,
            name,
            &ttl,
            &payload_of(value, &cx.core.config)?,
            b"REPLACE",
        ];
        write_command(
            &mut restores,
            &words[..4 + usize::from(migration.may_replace)],
        );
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
    let line = port.and_then(|port| {
        cx.host
            .dial(&String::from_utf8_lossy(args[0]), port, timeout)
    });
    let mut line =
        BufReader::new(line.map_err(|cause| {
            format!("IOERR error or timeout connecting to the client: {cause}")
        })?);
    // No key is sent before the target has agreed to the database, or it would land in another.
    let (mut greeting, mut count) = (Vec::new(), 1);
    if !migration.credentials.is_empty() {
        write_command(
            &mut greeting,
            &[&[&b"AUTH"[..]], migration.credentials].concat(),
        );
        count += 1;
    }
    write_command(&mut greeting, &[b"SELECT", args[3]]);
    exchange(&mut line, &greeting, count)?
        .into_iter()
        .collect::<Outcome>()?;

    let outcomes = exchange(&mut line, &restores, names.len())?;
    for (name, _) in names
        .into_iter()
        .zip(&outcomes)
        .filter(|(_, outcome)| outcome.is_ok() && !migration.keeps_keys)
    {
        expiry::delete(&mut cx.keys.write(name), &mut cx.core.effects);
    }
    outcomes
        .into_iter()
        .collect::<Outcome>()
        .map(|()| cx.reply.ok())
}

/// Sends `count` commands, and tells how each went.
fn exchange(
    line: &mut BufReader<Box<dyn crate::node::MigrateConnection>>,
    commands: &[u8],
    count: usize,
) -> Result<Vec<Outcome>, Error> {
    line.get_mut()
        .write_all(commands)
        .map_err(|_| Error::new("IOERR error or timeout writing to target instance"))?;
    let mut is_broken = false;
    let mut outcome = || match (!is_broken).then(|| Value::read(line)) {
        Some(Ok(Value::Status(_))) => Ok(()),
        Some(Ok(Value::Error(text))) => Err(Error::quoting(
            "ERR Target instance replied with error: ",
            text.as_ref(),
            "",
        )),
        _ => {
            is_broken = true;
            Err(Error::new(
                "IOERR error or timeout reading to target instance",
            ))
        }
    };
    Ok((0..count).map(|_| outcome()).collect())
}
