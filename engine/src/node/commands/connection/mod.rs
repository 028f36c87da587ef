//! Commands about the session itself.

pub(super) mod client;
mod listing;
mod tracking;

use mortise_encodings::parse_int;
use mortise_persistence::resp::Protocol;
use mortise_store::DbIndex;

use super::prelude::*;
use crate::protocol::REDIS_VERSION;
use crate::session::acl::DEFAULT;
use crate::session::{Replying, SessionState};

pub(super) const HANDLERS: &[Binding] = handlers! {
    "ping" => ping;
    "echo" => echo;
    "hello" => hello;
    "auth" => auth;
    "select" => select;
    "reset" => reset;
    "quit" => quit;
};

fn ping(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    match args {
        [] | [_] if cx.session().only_listens() => {
            cx.reply.array(2);
            cx.reply.text_field("pong", args.concat());
        }
        [] => cx.reply.raw(b"+PONG\r\n"),
        [message] => cx.reply.bulk(message),
        _ => return Err(cx.arity_error()),
    }
    Ok(())
}

fn echo(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.reply.bulk(args[0]);
    Ok(())
}

fn auth(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    match args {
        [user, password] => cx.log_in(user, password).map(|()| cx.reply.ok()),
        [password] if !cx.core.acl.users.default_user().needs_no_password() => {
            auth(cx, &[DEFAULT, password])
        }
        [_] => Err(Error::new(
            "ERR AUTH <password> called without any password configured for the default user. \
             Are you sure your configuration is correct?",
        )),
        _ => Err(Error::SYNTAX),
    }
}

fn set_protocol(cx: &mut Context<'_>, protocol: Protocol) {
    cx.session().protocol = protocol;
    cx.reply.set_protocol(protocol);
}

fn hello(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let protocol = match args.first().map(|word| parse_int(word)) {
        None => cx.reply.protocol(),
        Some(Some(2)) => Protocol::Resp2,
        Some(Some(3)) => Protocol::Resp3,
        Some(Some(_)) => return Err(Error::new("NOPROTO unsupported protocol version")),
        Some(None) => {
            return Err(Error::new(
                "ERR Protocol version is not an integer or out of range",
            ));
        }
    };
    let (mut options, mut user, mut name) =
        (Options::new(args.get(1..).unwrap_or_default()), None, None);
    while let Some(option) = options.keyword() {
        match &*option {
            b"auth" if let Ok(credentials) = options.values(2) => user = Some(credentials),
            b"setname" if let Ok(word) = options.value() => name = Some(client::name(word)?),
            _ => {
                return Err(Error::quoting(
                    "ERR Syntax error in HELLO option '",
                    option.word,
                    "'",
                ));
            }
        }
    }
    user.map_or(Ok(()), |credentials| {
        cx.log_in(credentials[0], credentials[1])
    })?;
    if cx.session().is_unauthenticated() {
        return Err(Error::new(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> \
             <pass> option can be used to authenticate the client and select the RESP protocol version at the same time",
        ));
    }
    if let Some(name) = name {
        cx.session().name = name;
    }
    set_protocol(cx, protocol);
    cx.reply.map(8);
    cx.reply.text_field("server", "redis");
    cx.reply.text_field("version", REDIS_VERSION);
    cx.reply
        .int_field("proto", if protocol == Protocol::Resp3 { 3 } else { 2 });
    cx.reply.int_field("id", cx.id.number() as i64);
    cx.reply.text_field("mode", cx.core.mode());
    cx.reply.text_field(
        "role",
        if cx.core.replication.is_replica() {
            "replica"
        } else {
            "master"
        },
    );
    cx.reply.bulk("modules");
    cx.reply.array(0);
    cx.reply
        .text_field("mortise_version", env!("CARGO_PKG_VERSION"));
    Ok(())
}

fn use_database(cx: &mut Context<'_>, db: DbIndex) {
    cx.session().db = db;
    cx.keys.select(db);
}

fn select(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let number = parse::int32(args[0])?;
    if number != 0 {
        cx.check_standalone("ERR SELECT is not allowed in cluster mode")?;
    }
    use_database(cx, cx.keys.index(number)?);
    cx.reply.ok();
    Ok(())
}

fn reset(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.core.stop_observing(cx.id);
    let session = &mut cx.core.sessions[cx.id];
    (session.transaction, session.debug_mode, session.replying) = (None, None, Replying::On);
    (session.is_exempt_from_eviction, session.is_no_touch) = (false, false);
    (session.asking, session.reads_from_replica) = Default::default();
    cx.core.acl.users.log_out(session);
    cx.keys.set_no_touch(false);
    use_database(cx, DbIndex::default());
    set_protocol(cx, Protocol::Resp2);
    cx.session().name.clear();
    cx.reply.status("RESET");
    Ok(())
}

fn quit(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.session().state = SessionState::Closing;
    cx.reply.ok();
    Ok(())
}
