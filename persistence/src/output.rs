//! A file that is written once, from start to end, but for its header.

use std::io;

use crate::disk::File;

const BUFFER: usize = 512 << 10;
/// Writeback is started for this much at a time, so that the final fsync has little left to do.
const RELEASED_AT_ONCE: u64 = 8 << 20;

pub(crate) struct Output {
    file: Box<dyn File>,
    /// What is still to be written.
    pub(crate) bytes: Vec<u8>,
    offset: u64,
    released: u64,
    /// Whether it is synced, so that it survives a power cut.
    pub(crate) is_durable: bool,
}

impl Output {
    pub(crate) fn new(file: Box<dyn File>, header_len: u64) -> Self {
        Self {
            file,
            bytes: Vec::new(),
            offset: header_len,
            released: 0,
            is_durable: true,
        }
    }

    /// Writes a provisional header.
    pub(crate) fn begin(&mut self, header: &[u8]) -> io::Result<()> {
        self.file.write_at(header, 0)
    }

    /// The length of the file so far.
    pub(crate) fn written(&self) -> u64 {
        self.offset
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes.len() >= BUFFER
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.file.write_at(&self.bytes, self.offset)?;
        self.offset += self.bytes.len() as u64;
        self.bytes.clear();
        self.bytes.shrink_to(2 * BUFFER);
        while self.is_durable && self.offset - self.released >= RELEASED_AT_ONCE {
            self.file.release(self.released, RELEASED_AT_ONCE);
            self.released += RELEASED_AT_ONCE;
        }
        Ok(())
    }

    /// Writes the header, syncs the file if it is to be durable, and returns the length.
    pub(crate) fn finish(mut self, header: &[u8]) -> io::Result<u64> {
        self.flush()?;
        let outcome = if self.is_durable {
            self.file.commit(header, 0)?
        } else {
            self.begin(header)
        };
        outcome.map(|()| self.offset)
    }
}
