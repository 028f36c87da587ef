//! Where a command comes from. That decides which checks it passes, and which limits apply to it.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Client,
    /// `EXEC`, which has been checked for all of its commands.
    Transaction,
    /// A blocked client that has been woken.
    Retry,
    Script,
    /// The libraries in a snapshot.
    Snapshot,
    Aof(Writer),
    Primary(Writer),
}

/// The kind of server that wrote an AOF, or that writes a replication stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Writer {
    Mortise,
    /// Redis or Valkey.
    Peer,
}

impl Source {
    /// Whether the command is a part of a transaction, a script, a file or a stream.
    #[inline]
    pub(crate) fn is_nested(self) -> bool {
        !matches!(self, Self::Client | Self::Retry)
    }

    /// Whether Redis or Valkey has accepted the command before.
    #[inline]
    pub(crate) fn is_from_peer(self) -> bool {
        matches!(self, Self::Aof(Writer::Peer) | Self::Primary(Writer::Peer))
    }

    /// Whether a server has accepted the command before, so that no check may refuse it now.
    #[inline]
    pub(crate) fn is_replay(self) -> bool {
        matches!(self, Self::Snapshot | Self::Aof(_) | Self::Primary(_))
    }
}
