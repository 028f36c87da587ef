//! The subcommands of `CLIENT` for client-side caching.

use crate::node::commands::prelude::*;
use crate::session::tracking::{Mode, Tracking};

pub(super) fn tracking(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (mut options, mut tracking, mut prefixes) =
        (Options::new(&args[1..]), Tracking::default(), Vec::new());
    let (mut broadcasts, mut opts_in, mut opts_out) = (false, false, false);
    while let Some(option) = options.keyword() {
        match &*option {
            b"redirect" => {
                let number = options.value()?;
                if tracking.redirect.is_some() {
                    return Err(Error::new(
                        "ERR A client can only redirect to a single other client",
                    ));
                }
                let listener = cx.core.sessions.numbered(parse::int(number)?);
                tracking.redirect = Some(listener.ok_or(Error::new(
                    "ERR The client ID you want redirect to does not exist",
                ))?);
            }
            b"prefix" => prefixes.push(options.value()?),
            b"bcast" => broadcasts = true,
            b"optin" => opts_in = true,
            b"optout" => opts_out = true,
            b"noloop" => tracking.skips_own = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    let session = &mut cx.core.sessions[cx.id];
    match &*Keyword::of(args[0]) {
        b"on" => {}
        b"off" => {
            cx.core.tracker.stop(session);
            cx.reply.ok();
            return Ok(());
        }
        _ => return Err(Error::SYNTAX),
    }
    let earlier = session.tracking.as_ref().map(|tracking| tracking.mode);
    let switching = |what| {
        format!(
            "ERR You can't switch {what} before disabling tracking for this client, and then re-enabling it with a different mode."
        )
    };
    tracking.mode = match (broadcasts, opts_in, opts_out) {
        (false, ..) if !prefixes.is_empty() => {
            return Err(Error::new(
                "ERR PREFIX option requires BCAST mode to be enabled",
            ));
        }
        _ if earlier.is_some_and(|mode| (mode == Mode::Broadcast) != broadcasts) => {
            return Err(switching("BCAST mode on/off").into());
        }
        (true, false, false) => Mode::Broadcast,
        (true, ..) => {
            return Err(Error::new(
                "ERR OPTIN and OPTOUT are not compatible with BCAST",
            ));
        }
        (_, true, true) => {
            return Err(Error::new(
                "ERR You can't specify both OPTIN mode and OPTOUT mode",
            ));
        }
        (_, true, _) if earlier != Some(Mode::OptOut) => Mode::OptIn,
        (_, _, true) if earlier != Some(Mode::OptIn) => Mode::OptOut,
        (_, false, false) => Mode::Reads,
        _ => return Err(switching("OPTIN/OPTOUT mode").into()),
    };
    let existing = session
        .tracking
        .iter()
        .flat_map(|tracking| &tracking.prefixes);
    check_overlaps(existing.map(|prefix| &**prefix), &prefixes)?;
    prefixes.extend((broadcasts && prefixes.is_empty()).then_some(&b""[..]));
    tracking.prefixes = prefixes.into_iter().map(Box::from).collect();
    cx.core.tracker.start(session, tracking);
    cx.core.choose_events(cx.keys);
    cx.reply.ok();
    Ok(())
}

/// In sorted order, a prefix that starts any other starts its neighbour.
fn check_overlaps<'a>(existing: impl Iterator<Item = &'a [u8]>, new: &[&'a [u8]]) -> Outcome {
    let mut all: Vec<_> = existing
        .map(|prefix| (prefix, None))
        .chain(
            new.iter()
                .zip(0..)
                .map(|(&prefix, index)| (prefix, Some(index))),
        )
        .collect();
    all.sort();
    let Some(mut pair) = all
        .array_windows()
        .copied()
        .find(|[a, b]| b.0.starts_with(a.0) && a.1.or(b.1).is_some())
    else {
        return Ok(());
    };
    pair.sort_by_key(|&(_, index)| index.unwrap_or(usize::MAX));
    let link = if pair[1].1.is_some() {
        "' overlaps with another provided prefix '"
    } else {
        "' overlaps with an existing prefix '"
    };
    Err([
        b"ERR Prefix '",
        pair[0].0,
        link.as_bytes(),
        pair[1].0,
        b"'. Prefixes for a single client must not overlap.",
    ]
    .concat()
    .into())
}

pub(super) fn caching(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let tracking = cx.session().tracking.as_mut().ok_or(Error::new(
        "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled",
    ))?;
    match (&*Keyword::of(args[0]), tracking.mode) {
        (b"yes", Mode::OptIn) | (b"no", Mode::OptOut) => tracking.has_opted = true,
        (b"yes", _) => {
            return Err(Error::new(
                "ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.",
            ));
        }
        (b"no", _) => {
            return Err(Error::new(
                "ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.",
            ));
        }
        _ => return Err(Error::SYNTAX),
    }
    cx.reply.ok();
    Ok(())
}

/// The number of the session that is told instead of this one: 0 for none, and -1 when it is not tracking.
pub(super) fn redirect_number(tracking: Option<&Tracking>) -> i64 {
    tracking.map_or(-1, |tracking| {
        tracking.redirect.map_or(0, |id| id.number() as i64)
    })
}

pub(super) fn getredir(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.reply
        .int(redirect_number(cx.core.sessions[cx.id].tracking.as_deref()));
    Ok(())
}

pub(super) fn trackinginfo(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let tracking = cx.core.sessions[cx.id].tracking.as_deref();
    let flags: Vec<_> = tracking.map_or(vec!["off"], |tracking| {
        let flags = [
            ("on", true),
            ("bcast", tracking.mode == Mode::Broadcast),
            ("optin", tracking.mode == Mode::OptIn),
            ("optout", tracking.mode == Mode::OptOut),
            (
                if tracking.mode == Mode::OptIn {
                    "caching-yes"
                } else {
                    "caching-no"
                },
                tracking.has_opted,
            ),
            ("noloop", tracking.skips_own),
            (
                "broken_redirect",
                tracking
                    .redirect
                    .is_some_and(|id| cx.core.sessions.get(id).is_none()),
            ),
        ];
        flags
            .into_iter()
            .filter_map(|(name, applies)| applies.then_some(name))
            .collect()
    });
    cx.reply.map(3);
    cx.reply.bulk("flags");
    cx.reply.set(flags.len());
    flags.into_iter().for_each(|flag| cx.reply.bulk(flag));
    cx.reply.int_field("redirect", redirect_number(tracking));
    cx.reply.bulk("prefixes");
    cx.reply
        .array(tracking.map_or(0, |tracking| tracking.prefixes.len()));
    tracking
        .into_iter()
        .flat_map(|tracking| &tracking.prefixes)
        .for_each(|prefix| cx.reply.bulk(prefix));
    Ok(())
}
