//! A session's output that waits for the AOF's group commit.

use std::collections::VecDeque;

/// A session's turn ends once this much of its output is held.
const MOST_PENDING: usize = 64 << 10;

/// A session's output that must wait.
#[derive(Default)]
pub(crate) struct PendingReplies {
    pub(crate) bytes: Vec<u8>,
    pub(crate) parts: VecDeque<Part>,
    pub(crate) replies: usize,
    /// Whether it waits for the disk to catch up.
    pub(crate) is_slowed: bool,
    /// The batch of its last write.
    pub(crate) last_write: u64,
}

/// A reply or a push message, and the AOF batch that it waits for.
pub(crate) struct Part {
    pub(crate) len: usize,
    pub(crate) batch: u64,
    pub(crate) is_reply: bool,
}

impl PendingReplies {
    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub(crate) fn has_replies(&self) -> bool {
        self.replies > 0
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.is_slowed || self.replies > 0 && self.bytes.len() >= MOST_PENDING
    }
}
