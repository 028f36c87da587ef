//! The errors of a [`Db`](super::Db).

use mortise_persistence::resp::{UnexpectedValue, Value};

use crate::config::ConfigError;
use crate::protocol::{self, OpenError};

/// The result of a [`Db`](super::Db)'s call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call has failed. A command that fails has changed nothing, except as [`Disk`](Self::Disk) says.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The key holds a value of another type.
    #[error("the key holds a value of another type")]
    WrongType,
    /// A counter's value, or an argument, is not an integer of 64 bits.
    #[error("the value is not an integer of 64 bits")]
    NotAnInteger,
    /// A counter would overflow.
    #[error("the counter would overflow")]
    Overflow,
    /// The command needs a key that does not exist.
    #[error("there is no such key")]
    NoSuchKey,
    /// The stream or its consumer group does not exist.
    #[error("there is no such stream or consumer group")]
    NoSuchGroup,
    /// The write does not fit under `maxmemory`.
    #[error("the write does not fit under maxmemory")]
    OutOfMemory,
    /// A file cannot be written, for this reason. Writes are refused until it can. One that was waiting for its fsync has
    /// been made in memory.
    #[error("{0}")]
    Disk(String),
    /// Any other error reply, with its code.
    #[error("{0}")]
    Command(String),
    /// A value is not of the type that was asked for.
    #[error(transparent)]
    Unexpected(#[from] UnexpectedValue),
    /// The named directive was refused.
    #[error("cannot set {0}: {1}")]
    Config(String, #[source] ConfigError),
    /// The store cannot be opened.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// The store has been closed.
    #[error("the store is closed")]
    Closed,
    /// A connection has quit or was killed, or a subscription's unread messages have passed `client-output-buffer-limit`.
    #[error("the session was closed, by a command or by client-output-buffer-limit")]
    Disconnected,
    /// A closure that holds the store has called it through another handle, which would deadlock.
    #[error("the store was called from a closure that already holds it")]
    Reentered,
    /// The engine has panicked, so its data may be inconsistent. Opening it again recovers what its files hold.
    #[error("the engine has panicked: open the store again")]
    Poisoned,
}

impl Error {
    /// Tells the errors apart as a client does, since those of scripts and transactions are only replies.
    pub(super) fn from_reply(text: &[u8]) -> Self {
        let message = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let is = |error: protocol::Error| error.text() == text;
        let mut words = text.splitn(2, |&byte| byte == b' ');
        match words.next().unwrap_or_default() {
            b"WRONGTYPE" => Self::WrongType,
            b"NOGROUP" => Self::NoSuchGroup,
            b"OOM" => Self::OutOfMemory,
            b"MISCONF" => Self::Disk(message(words.next().unwrap_or_default())),
            _ if is(protocol::Error::NOT_AN_INTEGER) => Self::NotAnInteger,
            _ if is(protocol::Error::FIELD_NOT_AN_INTEGER) => Self::NotAnInteger,
            _ if is(protocol::Error::OVERFLOW) => Self::Overflow,
            _ if is(protocol::Error::NO_SUCH_KEY) => Self::NoSuchKey,
            _ => Self::Command(message(text)),
        }
    }
}

/// Why a call cannot have the engine. It is small, so that it costs the other calls nothing.
#[derive(Clone, Copy)]
pub(super) enum Unavailable {
    Closed,
    Reentered,
    Poisoned,
}

impl From<Unavailable> for Error {
    #[cold]
    fn from(cause: Unavailable) -> Self {
        match cause {
            Unavailable::Closed => Self::Closed,
            Unavailable::Reentered => Self::Reentered,
            Unavailable::Poisoned => Self::Poisoned,
        }
    }
}

/// An error for the hot path, whose results then fit in a register.
#[cold]
pub(super) fn boxed(error: impl Into<Error>) -> Box<Error> {
    Box::new(error.into())
}

impl From<protocol::Error> for Error {
    #[cold]
    fn from(error: protocol::Error) -> Self {
        Self::from_reply(error.text())
    }
}

impl From<mortise_store::Error> for Error {
    fn from(error: mortise_store::Error) -> Self {
        protocol::Error::from(error).into()
    }
}

/// The reply in a command's output.
pub(super) fn reply_from(mut output: &[u8]) -> Result<Value> {
    match Value::read(&mut output) {
        Ok(Value::Error(text)) => Err(Error::from_reply(&text)),
        Ok(value) => Ok(value),
        Err(cause) => Err(Error::Command(format!("ERR {cause}"))),
    }
}
