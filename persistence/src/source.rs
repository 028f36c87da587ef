//! Reads a file of any size through a small buffer.
//!
//! Files are not mapped into memory. A mapped file that is truncated, or that has a bad sector, ends the process with
//! `SIGBUS`, and its bytes can change after they have been checked. Here both are read errors.

use std::io;
use std::ops::Range;

use memmap2::MmapMut;

use crate::disk::Reader;
use crate::error::Damage;

/// How much is read at once. It fits a core's own cache.
const READ_LEN: usize = 256 << 10;

/// The bytes of a snapshot or an AOF file.
#[derive(Clone, Copy)]
pub enum ByteSource<'a> {
    Memory(&'a [u8]),
    File(&'a dyn Reader),
}

impl<'a> From<&'a [u8]> for ByteSource<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Memory(bytes)
    }
}

impl ByteSource<'_> {
    /// The length in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Memory(bytes) => bytes.len(),
            Self::File(file) => file.size(),
        }
    }

    /// A copy of the bytes in `range`, or of those before the end.
    pub fn read(self, range: Range<usize>) -> io::Result<Vec<u8>> {
        let end = range.end.min(self.size());
        let start = range.start.min(end);
        match self {
            Self::Memory(bytes) => Ok(bytes[start..end].into()),
            Self::File(_) if start == end => Ok(Vec::new()),
            Self::File(file) => {
                let mut bytes = vec![0; end - start];
                file.read_at(&mut bytes, start).map(|()| bytes)
            }
        }
    }

    /// As [`read`](Self::read), for a load.
    pub fn peek(self, range: Range<usize>) -> Result<Vec<u8>, Damage> {
        self.read(range.clone())
            .map_err(|cause| Damage::new(range.start, describe(&cause)))
    }

    /// Passes the bytes in `range` to `take`, piece by piece, each with its offset.
    pub(crate) fn for_each_piece(
        self,
        range: Range<usize>,
        mut take: impl FnMut(&[u8], usize) -> io::Result<()>,
    ) -> io::Result<()> {
        for start in range.clone().step_by(READ_LEN) {
            take(&self.read(start..range.end.min(start + READ_LEN))?, start)?;
        }
        Ok(())
    }
}

/// The cause of a failed read, as a load reports it.
pub(crate) fn describe(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "the file was truncated while it was being read".into(),
        _ => format!("the file cannot be read: {error}"),
    }
}

/// A position in a source, and the bytes around it that have been read.
///
/// A parser works on [`rest`](Self::rest). If an item runs past that, the parser calls [`extend`](Self::extend) and tries
/// the item again. So the buffer grows to hold the largest item, and not the file.
pub(crate) struct Window<'a> {
    source: ByteSource<'a>,
    /// Anonymous memory. Capacity that is never written costs nothing, and a large buffer returns to the system when it is
    /// dropped, where the allocator would keep it.
    buffer: Option<MmapMut>,
    /// The offsets in the source of the bytes that are at hand.
    buffered: Range<usize>,
    position: usize,
    end: usize,
}

impl<'a> Window<'a> {
    /// Starts at the beginning of `range`, and reads nothing after its end.
    pub(crate) fn new(source: ByteSource<'a>, range: Range<usize>) -> Self {
        let buffered = match source {
            ByteSource::Memory(_) => 0..range.end,
            ByteSource::File(_) => range.start..range.start,
        };
        Self {
            source,
            buffer: None,
            buffered,
            position: range.start,
            end: range.end,
        }
    }

    #[inline]
    pub(crate) fn position(&self) -> usize {
        self.position
    }

    /// The number of bytes from the position to the end, buffered or not.
    pub(crate) fn left(&self) -> usize {
        self.end - self.position
    }

    /// The buffered bytes from the position on.
    #[inline]
    pub(crate) fn rest(&self) -> &[u8] {
        &self.bytes()[self.position - self.buffered.start..]
    }

    /// The bytes in `range`, if they are all buffered.
    pub(crate) fn get(&self, range: Range<usize>) -> Option<&[u8]> {
        self.bytes()
            .get(range.start.checked_sub(self.buffered.start)?..)?
            .get(..range.len())
    }

    /// Whether [`rest`](Self::rest) reaches the end.
    pub(crate) fn is_complete(&self) -> bool {
        self.buffered.end == self.end
    }

    /// Moves past `len` bytes of [`rest`](Self::rest).
    #[inline]
    pub(crate) fn advance(&mut self, len: usize) {
        self.position += len;
    }

    pub(crate) fn seek(&mut self, position: usize) {
        if !(self.buffered.start..=self.buffered.end).contains(&position) {
            self.buffered = position..position;
        }
        self.position = position;
    }

    /// Drops the bytes before the position, and reads more. Each call adds at least a quarter to [`rest`](Self::rest), so
    /// the retries of a large item take linear time in all.
    #[cold]
    pub(crate) fn extend(&mut self) -> io::Result<()> {
        let ByteSource::File(file) = self.source else {
            return Ok(());
        };
        let kept = self.rest().len();
        let len = (kept + READ_LEN.max(kept / 4)).min(self.left());
        let start = self.position - self.buffered.start;
        let buffer = match &mut self.buffer {
            Some(buffer) if (len..=4 * len.max(READ_LEN)).contains(&buffer.len()) => {
                buffer.copy_within(start..start + kept, 0);
                buffer
            }
            _ => {
                let mut buffer = MmapMut::map_anon(2 * len)?;
                buffer[..kept].copy_from_slice(self.rest());
                self.buffer.insert(buffer)
            }
        };
        self.buffered.start = self.position;
        file.read_at(&mut buffer[kept..len], self.buffered.end)?;
        self.buffered.end = self.position + len;
        Ok(())
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        let bytes = match self.source {
            ByteSource::Memory(bytes) => bytes,
            ByteSource::File(_) => self.buffer.as_deref().unwrap_or_default(),
        };
        &bytes[..self.buffered.end - self.buffered.start]
    }
}
