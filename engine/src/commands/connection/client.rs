//! `CLIENT`.

use mortise_encodings::parse_int;
use mortise_persistence::resp::Protocol;

use super::tracking;
use crate::commands::prelude::*;
use crate::commands::server;
use crate::followers::pubsub::Space;
use crate::session::Session;

pub(super) const SUBCOMMANDS: &[Command] = commands! { "connection";
    /// Gives the connection's number.
    "client|id" 2 "" [NOSCRIPT ANY_TIME] [] => id;
    /// Gives the connection's name.
    "client|getname" 2 "" [NOSCRIPT ANY_TIME] [] => getname;
    /// Names the connection.
    "client|setname" 3 "connection-name" [NOSCRIPT ANY_TIME] [] => setname;
    /// Says which library the client uses.
    "client|setinfo" 4 "LIB-NAME libname|LIB-VER libver" [NOSCRIPT ANY_TIME] [] => setinfo;
    /// Describes the connection.
    "client|info" 2 "" [NOSCRIPT ANY_TIME] [] => info;
    /// Describes the connections, one on each line.
    "client|list" -2 "[TYPE NORMAL|MASTER|REPLICA|PUBSUB] [ID client-id ...]" [ADMIN NOSCRIPT ANY_TIME] [] => list;
    /// Ends the wait of a blocked connection.
    "client|unblock" -3 "client-id [TIMEOUT|ERROR]" [ADMIN NOSCRIPT ANY_TIME] [] => unblock;
    /// Starts or stops being told of changes to keys that may be cached.
    "client|tracking" -3 "ON|OFF [REDIRECT client-id] [PREFIX prefix ...] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]"
        [NOSCRIPT ANY_TIME] [] => tracking::tracking;
    /// Says whether the keys of the next command will be cached.
    "client|caching" 3 "YES|NO" [NOSCRIPT ANY_TIME] [] => tracking::caching;
    /// Gives the number of the connection that is told of changes in this one's place.
    "client|getredir" 2 "" [NOSCRIPT ANY_TIME] [] => tracking::getredir;
    /// Describes the connection's tracking.
    "client|trackinginfo" 2 "" [NOSCRIPT ANY_TIME] [] => tracking::trackinginfo;
    /// Lists the subcommands.
    "client|help" 2 "" [ANY_TIME] [] => server::help;
};

/// A word that cannot break out of its field in `CLIENT LIST`.
fn label(word: &[u8]) -> Option<String> {
    word.iter().all(u8::is_ascii_graphic).then(|| String::from_utf8_lossy(word).into())
}

pub(super) fn name(word: &[u8]) -> Result<String, Error> {
    label(word).ok_or(Error::new("ERR Client names cannot contain spaces, newlines or special characters."))
}

fn id(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.reply.int(cx.id.number() as i64);
    Ok(())
}

fn getname(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.reply.bulk_or_null(Some(&cx.core.sessions[cx.id].name).filter(|name| !name.is_empty()));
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
        Error::quoting("ERR ", args[0], " cannot contain spaces, newlines or special characters.")
    })?;
    cx.reply.ok();
    Ok(())
}

fn unblock(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let is_error = match args {
        [_] => false,
        [_, reason] if reason.eq_ignore_ascii_case(b"timeout") => false,
        [_, reason] if reason.eq_ignore_ascii_case(b"error") => true,
        [_, _] => return Err(Error::new("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")),
        _ => return Err(cx.subcommand_error()),
    };
    let reply = |reply: &mut ReplyWriter<'_>| {
        if is_error {
            reply.error("UNBLOCKED client unblocked via CLIENT UNBLOCK")
        } else {
            reply.null_array()
        }
    };
    let session = cx.core.sessions.numbered(parse::int(args[0])?);
    cx.reply.flag(session.is_some_and(|id| cx.core.blocked.release(id, &mut cx.core.sessions, reply)));
    Ok(())
}

fn flags(session: &Session) -> String {
    let flags = [
        ('P', !session.subscriptions.is_empty()),
        ('x', session.transaction.is_some()),
        ('b', session.parked.is_some()),
        ('t', session.tracking.is_some()),
        ('d', session.watching.is_spoilt),
    ];
    let letters: String =
        flags.into_iter().filter_map(|(letter, applies)| applies.then_some(letter)).collect();
    if letters.is_empty() { "N".into() } else { letters }
}

fn describe(cx: &Context<'_>, session: &Session) -> String {
    let connection = cx.host.connection(session.id).unwrap_or_default();
    let seconds_since = |then: UnixMillis| (cx.keys.now().0 - then.0).max(0) / 1000;
    let fields: [(&str, &dyn std::fmt::Display); _] = [
        ("id", &session.id.number()),
        ("addr", &connection.peer),
        ("laddr", &connection.local),
        ("fd", &connection.fd),
        ("name", &session.name),
        ("age", &seconds_since(session.opened)),
        ("idle", &seconds_since(session.last_active)),
        ("flags", &flags(session)),
        ("db", &session.db),
        ("sub", &session.subscriptions.of(Space::Channel).len()),
        ("psub", &session.subscriptions.of(Space::Pattern).len()),
        ("ssub", &session.subscriptions.of(Space::Shard).len()),
        ("multi", &session.transaction.as_ref().map_or(-1, |transaction| transaction.queue.len() as i64)),
        ("watch", &session.watching.keys.len()),
        ("qbuf", &connection.unread),
        ("omem", &(connection.unsent + session.outbox.len())),
        ("cmd", &session.last_command.map_or("NULL", |command| command.name)),
        ("user", &"default"),
        ("redir", &tracking::redirect_number(session.tracking.as_deref())),
        ("resp", &if session.protocol == Protocol::Resp3 { 3 } else { 2 }),
        ("lib-name", &session.library_name),
        ("lib-ver", &session.library_version),
        ("tot-cmds", &session.commands_run),
    ];
    fields.map(|(name, value)| format!("{name}={value}")).join(" ") + "\n"
}

fn info(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let line = describe(cx, &cx.core.sessions[cx.id]);
    cx.reply.verbatim(line);
    Ok(())
}

fn list(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let sessions = &cx.core.sessions;
    let listed: Vec<&Session> = match args {
        [] => sessions.iter().collect(),
        [option, kind] if option.eq_ignore_ascii_case(b"type") => match &*Keyword::of(kind) {
            b"normal" => sessions.iter().filter(|session| session.subscriptions.is_empty()).collect(),
            b"pubsub" => sessions.iter().filter(|session| !session.subscriptions.is_empty()).collect(),
            b"master" | b"replica" | b"slave" => Vec::new(),
            _ => return Err(Error::quoting("ERR Unknown client type '", kind, "'")),
        },
        [option, numbers @ ..] if option.eq_ignore_ascii_case(b"id") && !numbers.is_empty() => {
            let numbers: Option<Vec<_>> = numbers.iter().map(|word| parse_int(word)).collect();
            let numbers = numbers.ok_or(Error::new("ERR Invalid client ID"))?;
            numbers
                .into_iter()
                .filter_map(|number| sessions.numbered(number))
                .map(|id| &sessions[id])
                .collect()
        }
        _ => return Err(Error::SYNTAX),
    };
    let lines: String = listed.into_iter().map(|session| describe(cx, session)).collect();
    cx.reply.verbatim(lines);
    Ok(())
}
