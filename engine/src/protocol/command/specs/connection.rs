//! Commands about the session itself.

use crate::protocol::command::{Command, commands};

pub(super) const COMMANDS: &[Command] = commands! { "connection";
    /// Answers PONG, or with the message.
    "ping" -1 "[message]" [FAST WHILE_SUBSCRIBED REPLAYED FROM_REPLICA] [];
    /// Answers with the message.
    "echo" 2 "message" [ANY_TIME FAST] [];
    /// Chooses the protocol's version, and describes the server.
    "hello" -1 "[protover [AUTH username password] [SETNAME clientname]]"
        [NOSCRIPT ANY_TIME FAST NO_AUTH ALLOW_BUSY SESSION] [];
    /// Logs in.
    "auth" -2 "[username] password" [NOSCRIPT ANY_TIME FAST NO_AUTH ALLOW_BUSY SESSION] [];
    /// Chooses the database.
    "select" 2 "index" [ANY_TIME FAST REPLAYED SELECTS SESSION] [];
    /// Makes the connection as good as new.
    "reset" 1 "" [NOSCRIPT ANY_TIME FAST NO_AUTH ALLOW_BUSY NOT_QUEUED WHILE_SUBSCRIBED SESSION] [];
    /// Closes the connection.
    "quit" -1 "" [NOSCRIPT ANY_TIME FAST NO_AUTH ALLOW_BUSY NOT_QUEUED WHILE_SUBSCRIBED SESSION] [];
    /// Inspects and changes connections.
    "client" -2 "" [] [] CLIENT;
};

const CLIENT: &[Command] = commands! { "connection";
    /// Gives the connection's number.
    "client|id" 2 "" [NOSCRIPT ANY_TIME] [];
    /// Gives the connection's name.
    "client|getname" 2 "" [NOSCRIPT ANY_TIME] [];
    /// Names the connection.
    "client|setname" 3 "connection-name" [NOSCRIPT ANY_TIME SESSION] [];
    /// Says which library the client uses.
    "client|setinfo" 4 "LIB-NAME libname | LIB-VER libver" [NOSCRIPT ANY_TIME SESSION] [];
    /// Describes the connection.
    "client|info" 2 "" [NOSCRIPT ANY_TIME] [];
    /// Describes the connections, one on each line.
    "client|list" -2 "[TYPE NORMAL|MASTER|REPLICA|PUBSUB] [ID client-id ...]" [ADMIN NOSCRIPT ANY_TIME] [];
    /// Closes the connections that pass all the filters.
    "client|kill" -3 "ip:port | <ID client-id | TYPE NORMAL|MASTER|REPLICA|PUBSUB | USER username | ADDR ip:port | \
        LADDR ip:port | SKIPME YES|NO | MAXAGE seconds> [...]" [ADMIN NOSCRIPT ANY_TIME] [];
    /// Has all commands, or those that may write, wait for some milliseconds.
    "client|pause" -3 "timeout [WRITE|ALL]" [ADMIN NOSCRIPT ANY_TIME] [];
    /// Ends a pause.
    "client|unpause" 2 "" [ADMIN NOSCRIPT ANY_TIME] [];
    /// Says whether the connection gets replies.
    "client|reply" 3 "ON|OFF|SKIP" [NOSCRIPT ANY_TIME NEEDS_SOCKET] [];
    /// Says whether the connection is exempt from maxmemory-clients.
    "client|no-evict" 3 "ON|OFF" [ADMIN NOSCRIPT ANY_TIME SESSION] [];
    /// Says whether the connection's commands, but for TOUCH, leave keys as idle as they were.
    "client|no-touch" 3 "ON|OFF" [NOSCRIPT ANY_TIME SESSION] [];
    /// Ends the wait of a blocked connection.
    "client|unblock" -3 "client-id [TIMEOUT|ERROR]" [ADMIN NOSCRIPT ANY_TIME] [];
    /// Starts or stops being told of changes to keys that may be cached.
    "client|tracking" -3 "ON|OFF [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]"
        [NOSCRIPT ANY_TIME NEEDS_SOCKET] [];
    /// Says whether the keys of the next command will be cached.
    "client|caching" 3 "YES|NO" [NOSCRIPT ANY_TIME SESSION] [];
    /// Gives the number of the connection that is told of changes instead of this one.
    "client|getredir" 2 "" [NOSCRIPT ANY_TIME] [];
    /// Describes the connection's tracking.
    "client|trackinginfo" 2 "" [NOSCRIPT ANY_TIME] [];
    /// Lists the subcommands.
    "client|help" 2 "" [ANY_TIME] [];
};
