//! `DEBUG`.

use crate::commands::prelude::*;
use crate::durability::Purpose;
use crate::snapshot::Fingerprint;

const HELP: &[&str] = &[
    "DEBUG <subcommand> [<arg> ...]. Subcommands are:",
    "DIGEST",
    "    Gives a fingerprint of all keys, which is the one that Redis gives for the same data.",
    "DIGEST-VALUE [key ...]",
    "    Gives a fingerprint of each key's value.",
    "LOADAOF",
    "    Replaces the data by what the log holds.",
    "RELOAD [NOSAVE]",
    "    Takes a snapshot, and replaces the data by what that holds.",
];

pub(super) fn debug(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if !cx.is_among(cx.core.config.debug_command) {
        return Err(Error::new(
            "ERR DEBUG command not allowed. Start the server with enable-debug-command set to \"yes\", or to \"local\" \
             for connections from this machine.",
        ));
    }
    let dialect = cx.core.config.files.dialect;
    match (&*Keyword::of(args[0]), &args[1..]) {
        (b"help", []) => {
            cx.reply.array(HELP.len());
            HELP.iter().for_each(|line| cx.reply.status(line));
        }
        (b"digest", []) => cx.reply.status(Fingerprint::of_all(cx.keys, dialect).to_string()),
        (b"digest-value", names) => {
            cx.reply.array(names.len());
            for entry in names.iter().map(|name| cx.keys.peek(cx.keys.selected(), name)) {
                cx.reply.status(
                    entry
                        .map(|entry| *Fingerprint::default().add_value(entry, dialect))
                        .unwrap_or_default()
                        .to_string(),
                );
            }
        }
        (b"reload", options) => {
            let mut options = Options::new(options);
            let must_save = !options.take("nosave");
            options.end().map_err(|_| Error::new("ERR DEBUG RELOAD only supports the NOSAVE option"))?;
            reload(cx, must_save, false)?;
        }
        (b"loadaof", []) => reload(cx, false, true)?,
        _ => {
            return Err(Error::quoting(
                "ERR unknown subcommand or wrong number of arguments for '",
                args[0],
                "'. Try DEBUG HELP.",
            ));
        }
    }
    Ok(())
}

fn reload(cx: &mut Context<'_>, must_save: bool, from_log: bool) -> Outcome {
    if cx.core.durability.loading.is_some() {
        return Err(Error::LOADING);
    }
    if cx.is_nested {
        return Err(Error::NOT_IN_TRANSACTION);
    }
    let failed = |cause: &dyn std::error::Error| Error::from(format!("ERR {cause}"));
    if must_save {
        cx.core.save_now(cx.keys, Purpose::Dump).map_err(|cause| failed(&cause))?;
    }
    cx.core.reload(cx.keys, from_log).map_err(|cause| failed(&cause))?;
    if !must_save && !from_log {
        cx.core.rebase_log(cx.keys).map_err(|cause| failed(&cause))?;
    }
    cx.reply.ok();
    Ok(())
}
