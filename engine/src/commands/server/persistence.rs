//! Commands about snapshots and the log.

use crate::OpenError;
use crate::commands::prelude::*;
use crate::durability::{Folder, Purpose};

const IN_PROGRESS: Error = Error::new("ERR Background save already in progress");

fn check_folder(cx: &Context<'_>) -> Outcome {
    cx.core.durability.folder.as_ref().map(drop).ok_or_else(|| format!("ERR {}", OpenError::NoFolder).into())
}

pub(super) fn save(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    if cx.core.durability.snapshots.dump.started.is_some() {
        return Err(IN_PROGRESS);
    }
    cx.core
        .save_now(cx.keys, Purpose::Dump)
        .map_err(|cause| format!("ERR cannot save the snapshot: {cause}"))?;
    cx.reply.ok();
    Ok(())
}

pub(super) fn bgsave(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut options = Options::new(args);
    let may_wait = options.take("schedule") || cx.is_nested;
    options.end().and_then(|()| check_folder(cx))?;
    let snapshots = &mut cx.core.durability.snapshots;
    let is_rewriting = snapshots.rewrite.started.is_some();
    if snapshots.dump.started.is_some() {
        return Err(IN_PROGRESS);
    }
    if is_rewriting && !may_wait {
        return Err(Error::new(
            "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE SCHEDULE in order to \
             schedule a BGSAVE whenever possible.",
        ));
    }
    (snapshots.dump.is_wanted, cx.core.durability.has_orders) = (true, true);
    cx.reply.status(if is_rewriting || cx.is_nested {
        "Background saving scheduled"
    } else {
        "Background saving started"
    });
    Ok(())
}

pub(super) fn bgrewriteaof(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    check_folder(cx)?;
    if cx.core.durability.snapshots.rewrite.started.is_some() {
        return Err(Error::new("ERR Background append only file rewriting already in progress"));
    }
    let (durability, mut files) = (&mut cx.core.durability, cx.core.config.files.clone());
    files.is_logged = true;
    durability.folder = Folder::claim(&*durability.disk, &files, durability.folder.as_mut())
        .map_err(|cause| format!("ERR {cause}"))?;
    (durability.snapshots.rewrite.is_wanted, durability.has_orders) = (true, true);
    let when = if durability.snapshots.is_running() || cx.is_nested { "scheduled" } else { "started" };
    cx.reply.status(format!("Background append only file rewriting {when}"));
    Ok(())
}

pub(super) fn lastsave(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.reply.int(cx.core.durability.snapshots.last_save.0 / 1000);
    Ok(())
}

/// Has the session wait unless it is `satisfied`, and says whether it does.
fn waits(cx: &mut Context<'_>, timeout: &[u8], is_satisfied: bool) -> Result<bool, Error> {
    let millis = parse::int_or(timeout, "ERR timeout is not an integer or out of range")?;
    let deadline = parse::timeout_millis(millis, cx.keys.now())?;
    Ok(!is_satisfied && cx.wait_for(Wait::new(&[], None, deadline)))
}

pub(in crate::commands) fn wait(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if !waits(cx, args[1], parse::int(args[0])? <= 0)? {
        cx.reply.count(0);
    }
    Ok(())
}

pub(in crate::commands) fn waitaof(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (needs_local, replicas) = (parse::int_within(args[0], 0..=1)? == 1, parse::count(args[1])?);
    if needs_local && !cx.core.config.files.is_logged {
        waits(cx, args[2], true)?;
        return Err(Error::new(
            "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.",
        ));
    }
    let is_synced = cx.core.durability.log.has_synced(cx.core.sessions[cx.id].held.last_write);
    if !waits(cx, args[2], replicas == 0 && (is_synced || !needs_local))? {
        cx.reply.array(2);
        cx.reply.flag(is_synced);
        cx.reply.count(0);
    }
    Ok(())
}
