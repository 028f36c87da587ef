//! `CONFIG`.

use crate::commands::prelude::*;
use crate::durability::Folder;
use crate::{Directive, glob};

pub(super) const SUBCOMMANDS: &[Command] = commands! { "server";
    /// Gives the directives that match any of the patterns.
    "config|get" -3 "parameter [parameter ...]" [ADMIN NOSCRIPT ANY_TIME] [] => get;
    /// Changes directives: all of them, or none.
    "config|set" -4 "parameter value [parameter value ...]" [ADMIN NOSCRIPT ANY_TIME] [] => set;
    /// Sets the counters of INFO to zero.
    "config|resetstat" 2 "" [ADMIN NOSCRIPT ANY_TIME] [] => resetstat;
    /// Lists the subcommands.
    "config|help" 2 "" [ANY_TIME] [] => super::help;
};

fn get(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let names =
        Directive::all().iter().flat_map(|directive| directive.names().map(move |name| (name, directive)));
    let is_wanted =
        |name: &str| args.iter().any(|pattern| glob::matches_ignoring_case(pattern, name.as_bytes()));
    let found: Vec<_> = names.filter(|(name, _)| is_wanted(name)).collect();
    cx.reply.map(found.len());
    found
        .into_iter()
        .for_each(|(name, directive)| cx.reply.text_field(name, directive.value(&cx.core.config)));
    Ok(())
}

fn set(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (pairs, []) = args.as_chunks() else { return Err(Error::SYNTAX) };
    let failure = |name: &[u8], reason: &str| {
        Error::quoting(
            "ERR CONFIG SET failed (possibly related to argument '",
            name,
            &format!("') - {reason}"),
        )
    };
    let mut names = Vec::new();
    for [name, _] in pairs {
        let unknown =
            || Error::quoting("ERR Unknown option or number of arguments for CONFIG SET - '", name, "'");
        let directive = Directive::named(&String::from_utf8_lossy(name)).ok_or_else(unknown)?;
        if !directive.is_live() {
            return Err(failure(name, "can't set immutable config"));
        }
        if directive.is_protected() && !cx.is_among(cx.core.config.protected_configs) {
            return Err(failure(name, "can't set protected config"));
        }
        if names.contains(&directive.name()) {
            return Err(failure(name, "duplicate parameter"));
        }
        names.push(directive.name());
    }
    let mut config = cx.core.config.clone();
    for (name, [_, value]) in names.iter().zip(pairs) {
        config
            .set(name, &String::from_utf8_lossy(value))
            .map_err(|error| failure(name.as_bytes(), &error.to_string()))?;
    }
    if let Some(name) = names.iter().find(|&&name| matches!(name, "dir" | "dbfilename" | "appendonly")) {
        let durability = &mut cx.core.durability;
        let is_in_use = durability.snapshots.is_running() || durability.snapshots.rewrite.started.is_some();
        let (old, new) = (&cx.core.config.files, &config.files);
        if durability.loading.is_some() {
            return Err(failure(name.as_bytes(), "data is being loaded"));
        }
        if new.dir != old.dir && (is_in_use || old.is_logged || !durability.log.is_missing())
            || new.dump_name != old.dump_name && is_in_use
        {
            return Err(failure(name.as_bytes(), "a snapshot or the log is being written there"));
        }
        let folder = Folder::claim(&*durability.disk, new, durability.folder.as_mut());
        durability.folder = folder.map_err(|error| failure(name.as_bytes(), &error.to_string()))?;
    }
    cx.core.config = config;
    cx.core.apply_config(cx.keys);
    cx.reply.ok();
    Ok(())
}

fn resetstat(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.core.stats = Default::default();
    cx.keys.reset_counters();
    cx.reply.ok();
    Ok(())
}
