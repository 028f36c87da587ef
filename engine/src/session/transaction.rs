//! A session's queued commands.

use mortise_encodings::buffer_size;

use crate::protocol::command::OwnedCommand;

/// The commands since `MULTI`.
#[derive(Default)]
pub(crate) struct Transaction {
    pub(crate) queue: Vec<OwnedCommand>,
    /// The memory in the queue.
    pub(crate) bytes: usize,
    /// The low and the high estimate of the bytes that the queued commands store.
    pub(crate) stored_bytes: usize,
    pub(crate) most_stored_bytes: usize,
    /// Whether a queued command may add to the data.
    pub(crate) may_grow: bool,
    /// Whether a command could not be queued.
    pub(crate) is_cancelled: bool,
}

impl Transaction {
    pub(crate) fn push(&mut self, command: OwnedCommand) {
        self.bytes -= buffer_size(&self.queue);
        self.bytes += command.memory();
        self.queue.push(command);
        self.bytes += buffer_size(&self.queue);
    }
}
