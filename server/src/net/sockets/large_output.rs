//! Output that refers to large strings, on its way out in chunks.

use std::sync::Arc;

use mortise_persistence::resp::{SharedPart, SharedParts, SharedString};

use crate::net::backend::Chunk;

/// The most that is copied for one chunk.
const WINDOW: usize = 256 << 10;

pub(super) struct LargeOutput {
    buffer: Vec<u8>,
    /// How much of the buffer has gone into chunks.
    taken: usize,
    parts: SharedParts,
}

impl LargeOutput {
    pub(super) fn new(buffer: Vec<u8>, parts: SharedParts) -> Self {
        Self {
            buffer,
            taken: 0,
            parts,
        }
    }

    /// The bytes that have not been taken.
    pub(super) fn len(&self) -> usize {
        self.buffer.len() - self.taken + self.parts.len()
    }

    pub(super) fn shared_len(&self) -> usize {
        self.parts.len()
    }

    pub(super) fn buffer(&self) -> &Vec<u8> {
        &self.buffer
    }

    /// Takes the next bytes. A string that lies in one piece is referred to, unless `must_copy`. All else is copied to
    /// the buffer that `spare` gives.
    pub(super) fn take(&mut self, must_copy: bool, spare: impl FnOnce() -> Vec<u8>) -> Chunk {
        let Some(part) = self.parts.first().filter(|part| part.offset == self.taken) else {
            let end = self
                .parts
                .first()
                .map_or(self.buffer.len(), |part| part.offset)
                .min(self.taken + WINDOW);
            let mut copy = spare();
            copy.extend_from_slice(&self.buffer[self.taken..end]);
            self.taken = end;
            return Chunk::Owned(copy);
        };
        let chunk = match part {
            SharedPart {
                string: SharedString::Whole(bytes),
                range,
                ..
            } if !must_copy => Chunk::Shared(Arc::clone(bytes), range.clone()),
            _ => {
                let mut copy = spare();
                part.copy_to(part.range.len().min(WINDOW), &mut copy);
                Chunk::Owned(copy)
            }
        };
        self.parts.consume(chunk.len());
        chunk
    }
}
