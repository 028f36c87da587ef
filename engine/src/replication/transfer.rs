//! A snapshot on its way to one replica.
//!
//! The snapshot's thread writes a scratch file, which each replica reads at its own pace, so a slow one holds up neither
//! the snapshot nor the others, and costs no memory. In a diskless sync the file is [in memory](super::memory_disk), and
//! the snapshot waits for the slowest replica.
//!
//! The length comes first. Where the replica agrees, and the file's header is known from the start, a random mark takes
//! the place of the length, and the file is sent while it grows.
//!
//! ```text
//! $1234 \r\n file             $EOF:mark \r\n file mark
//! ```

use std::io;

use mortise_persistence::disk::File;

use super::MemoryDisk;

/// The protocol has no keepalive inside a file. So this much of a growing file is held back, and sent a byte a second
/// while there is nothing else to send.
const KEEPALIVE_RESERVE: u64 = 32 << 10;

/// A diskless snapshot waits while a replica has yet to be sent this much of it.
const MOST_UNSENT: u64 = 4 << 20;

pub(crate) struct Transfer {
    pub(crate) file: Box<dyn File>,
    /// What holds the file in a diskless sync.
    pub(crate) memory: Option<MemoryDisk>,
    pub(super) mark: Option<String>,
    pub(crate) sent: u64,
    /// How much of the file can be read.
    pub(crate) final_len: u64,
    pub(crate) is_whole: bool,
}

impl Transfer {
    pub(crate) fn new(
        file: Box<dyn File>,
        memory: Option<MemoryDisk>,
        mark: Option<String>,
    ) -> Self {
        Self {
            file,
            memory,
            mark,
            sent: 0,
            final_len: 0,
            is_whole: false,
        }
    }

    /// Records how much of the file has been written, and whether that is all.
    pub(crate) fn set_final_len(&mut self, len: u64, is_whole: bool) {
        if !self.is_whole && (is_whole || self.mark.is_some()) {
            (self.final_len, self.is_whole) = (len, is_whole);
        }
    }

    /// How many bytes can be sent now.
    fn available(&self) -> u64 {
        let reserve = if self.is_whole { 0 } else { KEEPALIVE_RESERVE };
        (self.final_len - self.sent).saturating_sub(reserve)
    }

    /// Whether it has bytes to send.
    pub(super) fn is_ready(&self) -> bool {
        self.available() > 0
    }

    pub(crate) fn is_over(&self) -> bool {
        self.is_whole && !self.is_ready()
    }

    /// Whether the running snapshot must wait for this replica.
    pub(crate) fn holds_up_snapshot(&self) -> bool {
        self.memory.is_some() && !self.is_whole && self.available() >= MOST_UNSENT
    }

    /// The next bytes, with `room` of the file at most.
    pub(crate) fn read(&mut self, room: usize, is_keepalive_due: bool) -> io::Result<Vec<u8>> {
        let least = u64::from(is_keepalive_due && self.sent < self.final_len);
        let len = self.available().max(least).min(room as u64) as usize;
        let mut piece = match &self.mark {
            _ if len == 0 || self.sent > 0 => Vec::new(),
            Some(mark) => format!("$EOF:{mark}\r\n").into(),
            None => format!("${}\r\n", self.final_len).into(),
        };
        let start = piece.len();
        piece.resize(start + len, 0);
        self.file.read_at(&mut piece[start..], self.sent)?;
        self.sent += len as u64;
        piece.extend(
            self.mark
                .iter()
                .filter(|_| self.is_over())
                .flat_map(|mark| mark.bytes()),
        );
        Ok(piece)
    }
}
