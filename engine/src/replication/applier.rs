//! The state of a replica that applies its primary's stream.

use std::collections::VecDeque;

use mortise_persistence::resp::Requests;
use mortise_store::UnixMillis;

use crate::protocol::SessionId;
use crate::protocol::command::OwnedCommand;

pub(crate) struct Applier {
    pub(crate) session: SessionId,
    pub(crate) requests: Requests,
    /// The commands since `MULTI`, and the bytes that they came in.
    pub(crate) transaction: Option<(Vec<OwnedCommand>, Vec<u8>)>,
    pub(crate) replies: Vec<u8>,
    /// Batches of the AOF, each with the offset that lasts once it does.
    pub(crate) unsynced: VecDeque<(u64, u64)>,
    pub(crate) synced: Option<u64>,
    pub(crate) last_report: UnixMillis,
    pub(crate) is_report_due: bool,
    pub(crate) has_reported_peers: bool,
}

impl Applier {
    pub(crate) fn new(session: SessionId) -> Self {
        let (requests, transaction, replies, unsynced, synced, last_report) = Default::default();
        Self {
            session,
            requests,
            transaction,
            replies,
            unsynced,
            synced,
            last_report,
            is_report_due: true,
            has_reported_peers: false,
        }
    }
}
