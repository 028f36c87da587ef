//! Commands about snapshots and the AOF.

use crate::durability::{Folder, Purpose};
use crate::node::commands::prelude::*;
use crate::protocol::OpenError;

const IN_PROGRESS: Error = Error::new("ERR Background save already in progress");

fn check_folder(cx: &Context<'_>) -> Outcome {
    cx.core
        .durability
        .folder
        .as_ref()
        .map(drop)
        .ok_or_else(|| format!("ERR {}", OpenError::NoFolder).into())
}

pub(super) fn save(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    if cx.core.durability.snapshots.dump.started.is_some() {
        return Err(IN_PROGRESS);
    }
    if cx.core.durability.group_commit.callers_wait {
        check_folder(cx)?;
        cx.core.durability.await_dump();
    } else {
        cx.core
            .save_now(cx.keys, Purpose::Dump)
            .map_err(|cause| format!("ERR cannot save the snapshot: {cause}"))?;
    }
    cx.reply.ok();
    Ok(())
}

pub(super) fn bgsave(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut options = Options::new(args);
    let may_wait = options.take("schedule") || cx.source.is_nested();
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
    (snapshots.dump.is_wanted, cx.core.durability.has_actions) = (true, true);
    cx.reply.status(if is_rewriting || cx.source.is_nested() {
        "Background saving scheduled"
    } else {
        "Background saving started"
    });
    Ok(())
}

pub(super) fn bgrewriteaof(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    check_folder(cx)?;
    if cx.core.durability.snapshots.rewrite.started.is_some() {
        return Err(Error::new(
            "ERR Background append only file rewriting already in progress",
        ));
    }
    let (durability, mut files) = (&mut cx.core.durability, cx.core.config.files.clone());
    files.is_aof_on = true;
    durability.folder = Folder::claim(&*durability.disk, &files, durability.folder.as_mut())
        .map_err(|cause| format!("ERR {cause}"))?;
    (
        durability.snapshots.rewrite.is_wanted,
        durability.has_actions,
    ) = (true, true);
    let when = if durability.snapshots.is_running() || cx.source.is_nested() {
        "scheduled"
    } else {
        "started"
    };
    cx.reply
        .status(format!("Background append only file rewriting {when}"));
    Ok(())
}

pub(super) fn lastsave(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.reply
        .int(cx.core.durability.snapshots.last_save.0 / 1000);
    Ok(())
}
