//! Records in a temporary file, in compressed blocks, so that a trace of any length can be read many times.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::error::Error;

/// The most records in a block.
pub(super) const BLOCK_LEN: usize = 1 << 14;

/// A value that is stored as `N` numbers.
pub(super) trait Record<const N: usize> {
    fn to_numbers(&self) -> [u32; N];
    fn from_numbers(numbers: [u32; N]) -> Self;
}

pub(super) struct Spool<R, const N: usize> {
    file: File,
    blocks: Vec<Range<u64>>,
    record: PhantomData<R>,
}

impl<R: Record<N>, const N: usize> Spool<R, N> {
    pub(super) fn new() -> Result<Self, Error> {
        Ok(Self {
            file: tempfile::tempfile().map_err(Error::temporary)?,
            blocks: Vec::new(),
            record: PhantomData,
        })
    }

    pub(super) fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Adds a block. It is stored column by column, which compresses far better.
    pub(super) fn push(&mut self, records: &[R]) -> Result<(), Error> {
        let mut columns = vec![[0; 4]; N * records.len()];
        for (row, record) in records.iter().enumerate() {
            for (column, number) in record.to_numbers().into_iter().enumerate() {
                columns[column * records.len() + row] = number.to_le_bytes();
            }
        }
        let start = self.blocks.last().map_or(0, |last| last.end);
        let bytes = zstd::bulk::compress(columns.as_flattened(), 1).map_err(Error::temporary)?;
        self.blocks.push(start..start + bytes.len() as u64);
        self.file
            .write_all_at(&bytes, start)
            .map_err(Error::temporary)
    }

    pub(super) fn block(&self, index: usize) -> Result<Vec<R>, Error> {
        let bytes = self.read(&self.blocks[index]).map_err(Error::temporary)?;
        let columns = bytes.as_chunks().0;
        let len = columns.len() / N;
        let numbers =
            |row| std::array::from_fn(|column| u32::from_le_bytes(columns[column * len + row]));
        Ok((0..len).map(numbers).map(R::from_numbers).collect())
    }

    /// For blocks that were added from the last to the first.
    pub(super) fn reversed(mut self) -> Self {
        self.blocks.reverse();
        self
    }

    fn read(&self, range: &Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.file.read_exact_at(&mut bytes, range.start)?;
        zstd::bulk::decompress(&bytes, 4 * N * BLOCK_LEN)
    }
}
