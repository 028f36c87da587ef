//! `CLIENT`.

use super::{listing, tracking};
use crate::node::commands::prelude::*;
use crate::session::Replying;

pub(in crate::node::commands) const HANDLERS: &[Binding] = handlers! {
    "client|id" => id;
    "client|getname" => getname;
    "client|setname" => setname;
    "client|setinfo" => setinfo;
    "client|info" => listing::info;
    "client|list" => listing::list;
    "client|kill" => listing::kill;
    "client|pause" => pause;
    "client|unpause" => unpause;
    "client|reply" => reply;
    "client|no-evict" => no_evict;
    "client|no-touch" => no_touch;
    "client|unblock" => unblock;
    "client|tracking" => tracking::tracking;
    "client|caching" => tracking::caching;
    "client|getredir" => tracking::getredir;
    "client|trackinginfo" => tracking::trackinginfo;
};

/// A word that cannot break out of its field in `CLIENT LIST`.
fn label(word: &[u8]) -> Option<String> {
    word.iter()
        .all(u8::is_ascii_graphic)
        .then(|| String::from_utf8_lossy(word).into())
}

pub(super) fn name(word: &[u8]) -> Result<String, Error> {
    label(word).ok_or(Error::new(
        "ERR Client names cannot contain spaces, newlines or special characters.",
    ))
}

fn id(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.reply.int(cx.id.number() as i64);
    Ok(())
}

fn getname(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.reply
        .bulk_or_null(Some(&cx.core.sessions[cx.id].name).filter(|name| !name.is_empty()));
    Ok(())
}

fn setname(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.session().name = name(args[0])?;
    cx.reply.ok();
    Ok(())
}

fn setinfo(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let field = match &*Keyword::of(args[0]) {
        b"lib-name" => &mut cx.session().library_name,
        b"lib-ver" => &mut cx.session().library_version,
        _ => return Err(Error::quoting("ERR Unrecognized option '", args[0], "'")),
    };
    *field = label(args[1]).ok_or_else(|| {
        Error::quoting(
            "ERR ",
            args[0],
            " cannot contain spaces, newlines or special characters.",
        )
    })?;
    cx.reply.ok();
    Ok(())
}

fn unblock(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let is_error = match args {
        [_] => false,
        [_, reason] if reason.eq_ignore_ascii_case(b"timeout") => false,
        [_, reason] if reason.eq_ignore_ascii_case(b"error") => true,
        [_, _] => {
            return Err(Error::new(
                "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR",
            ));
        }
        _ => return Err(Error::SUBCOMMAND_SYNTAX),
    };
    let error = is_error.then_some(Error::new("UNBLOCKED client unblocked via CLIENT UNBLOCK"));
    let session = cx.core.sessions.numbered(parse::int(args[0])?);
    cx.reply
        .flag(session.is_some_and(|id| cx.core.unblock(id, error.as_ref())));
    Ok(())
}

fn pause(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let is_for_all = match args {
        [_] => true,
        [_, mode] => parse::either(mode, "all", "write")
            .map_err(|_| Error::new("ERR CLIENT PAUSE mode must be WRITE or ALL"))?,
        _ => return Err(Error::SUBCOMMAND_SYNTAX),
    };
    let millis = parse::int_or(args[0], "ERR timeout is not an integer or out of range")?;
    if millis != 0 {
        cx.core
            .pause
            .extend(parse::timeout_millis(millis, cx.keys.now())?, is_for_all);
        cx.core.apply_pause_and_role(cx.keys);
    }
    cx.reply.ok();
    Ok(())
}

fn unpause(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.core.end_pause(cx.keys, UnixMillis::NEVER);
    cx.reply.ok();
    Ok(())
}

fn reply(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let replying = &mut cx.session().replying;
    *replying = match &*Keyword::of(args[0]) {
        b"on" => Replying::On,
        b"skip" if *replying != Replying::Off => Replying::Skipping(2),
        b"skip" | b"off" => Replying::Off,
        _ => return Err(Error::SYNTAX),
    };
    cx.reply.ok();
    Ok(())
}

fn no_evict(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.session().is_exempt_from_eviction = parse::either(args[0], "on", "off")?;
    cx.reply.ok();
    Ok(())
}

fn no_touch(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let is_on = parse::either(args[0], "on", "off")?;
    cx.session().is_no_touch = is_on;
    cx.keys.set_no_touch(is_on);
    cx.reply.ok();
    Ok(())
}
