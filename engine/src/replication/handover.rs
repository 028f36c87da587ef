//! `FAILOVER` and `SHUTDOWN`, which hold all writes until replicas have caught up.

use mortise_store::UnixMillis;

use crate::config::replication::Address;
use crate::protocol::{Error, SessionId};

pub(crate) struct Failover {
    /// Without one, it is the first replica that catches up.
    pub(crate) target: Option<Address>,
    pub(crate) deadline: UnixMillis,
    /// Whether the target takes over at the deadline, whatever it lacks.
    pub(crate) is_forced: bool,
}

/// A shutdown.
#[derive(Default)]
pub(crate) struct PendingShutdown {
    /// It overrides the save points.
    pub(crate) must_save: Option<bool>,
    /// Whether it goes ahead even if the data cannot be saved.
    pub(crate) is_forced: bool,
    pub(crate) deadline: UnixMillis,
    /// The sessions that are told if it does not come about.
    pub(crate) callers: Vec<SessionId>,
}

impl PendingShutdown {
    pub(crate) const FAILED: Error = Error::new("ERR Errors trying to SHUTDOWN. Check logs.");

    pub(crate) fn new(must_save: Option<bool>, is_forced: bool) -> Self {
        Self {
            must_save,
            is_forced,
            ..Self::default()
        }
    }
}
