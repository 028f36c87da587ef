//! `CLIENT`.

use mortise_encodings::parse_int;
use mortise_persistence::resp::Protocol;

use crate::commands::prelude::*;
use crate::commands::server;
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
        ("flags", &"N"),
        ("db", &session.db),
        ("qbuf", &connection.unread),
        ("omem", &(connection.unsent + session.outbox.len())),
        ("cmd", &session.last_command.map_or("NULL", |command| command.name)),
        ("user", &"default"),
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
            b"normal" => sessions.iter().collect(),
            b"master" | b"replica" | b"slave" | b"pubsub" => Vec::new(),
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
