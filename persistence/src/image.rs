//! The image: chunks as they are in memory, so that loading parses nothing. All is little-endian.
//!
//! ```text
//! file:    | "MORTISE\n" | version: u64 | the file's length: u64 | frame ... |
//! frame:   | checksum: u64 | index length: u64 | words' length: u64 | index | words | zeros up to a multiple of 8 |
//! ```
//!
//! The index is the chunk's spans, archived by rkyv. The checksum is the xxh3 of the rest of the frame, seeded with the
//! frame's offset, so a frame that has moved is damaged too.

use std::io;
use std::ops::Range;

use rkyv::rancor;
use rkyv::util::AlignedVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::disk::File;
use crate::error::Damage;
use crate::output::Output;
use crate::records::{Chunk, Span};
use crate::source::ByteSource;

pub(crate) const MAGIC: &[u8; 8] = b"MORTISE\n";
const VERSION: u64 = 1;
/// Three words, both of the file and of a frame.
const HEADER_LEN: usize = 24;

pub(crate) struct Writer {
    output: Output,
    len: u64,
}

impl Writer {
    pub(crate) fn new(file: Box<dyn File>) -> Self {
        Self {
            output: Output::new(file, HEADER_LEN as u64),
            len: HEADER_LEN as u64,
        }
    }

    pub(crate) fn write(&mut self, chunk: &Chunk) -> io::Result<()> {
        let index = rkyv::to_bytes::<rancor::BoxedError>(&chunk.spans).map_err(io::Error::other)?;
        let (start, bytes) = (self.output.bytes.len(), &mut self.output.bytes);
        bytes.extend(
            [0, index.len() as u64, chunk.words.len() as u64]
                .map(u64::to_le_bytes)
                .as_flattened(),
        );
        bytes.extend_from_slice(&index);
        bytes.extend_from_slice(&chunk.words);
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        let checksum = xxh3_64_with_seed(&bytes[start + 8..], self.len);
        bytes[start..][..8].copy_from_slice(&checksum.to_le_bytes());
        self.len += (bytes.len() - start) as u64;
        if self.output.is_full() {
            self.output.flush()
        } else {
            Ok(())
        }
    }

    pub(crate) fn finish(self) -> io::Result<u64> {
        self.output
            .finish([*MAGIC, VERSION.to_le_bytes(), self.len.to_le_bytes()].as_flattened())
    }
}

fn header(bytes: &[u8]) -> Option<[u64; 3]> {
    bytes
        .as_chunks()
        .0
        .first_chunk()
        .map(|words| words.map(u64::from_le_bytes))
}

/// Where each frame lies.
pub(crate) fn frames(source: ByteSource<'_>) -> Result<Vec<Range<usize>>, Damage> {
    let [_, version, len] = header(&source.peek(0..HEADER_LEN)?)
        .ok_or_else(|| Damage::new(0, "the header is cut short"))?;
    if version != VERSION {
        return Err(Damage::new(
            8,
            format!("version {version} of the image format is unknown"),
        ));
    }
    if len != source.size() as u64 {
        return Err(Damage::new(
            source.size().min(len as usize),
            format!("the file should have {len} bytes"),
        ));
    }
    let (mut frames, mut at) = (Vec::new(), HEADER_LEN);
    while at < source.size() {
        let end = header(&source.peek(at..at + HEADER_LEN)?)
            .and_then(|[_, index, words]| {
                index
                    .checked_add(words)?
                    .checked_add((at + HEADER_LEN) as u64)?
                    .checked_next_multiple_of(8)
            })
            .filter(|&end| end <= len)
            .ok_or_else(|| Damage::new(at, "a frame runs past the end"))?;
        frames.push(std::mem::replace(&mut at, end as usize)..at);
    }
    Ok(frames)
}

/// Reads and checks one of the [`frames`].
pub(crate) fn read_frame(source: ByteSource<'_>, frame: Range<usize>) -> Result<Chunk, Damage> {
    let at = frame.start;
    let mut bytes = source.peek(frame)?;
    let [_, index_len, words_len] = header(&bytes)
        .filter(|&[checksum, ..]| checksum == xxh3_64_with_seed(&bytes[8..], at as u64))
        .ok_or_else(|| Damage::new(at, "a frame's checksum does not match it"))?;
    let malformed = || Damage::new(at, "a frame's index is malformed");
    let mut index = AlignedVec::<8>::new();
    index.extend_from_slice(
        bytes[HEADER_LEN..]
            .get(..index_len as usize)
            .ok_or_else(malformed)?,
    );
    let spans = rkyv::access::<rkyv::Archived<Vec<Span>>, rancor::Failure>(&index)
        .map_err(|_| malformed())?;
    bytes.drain(..HEADER_LEN + index.len());
    bytes.truncate(words_len as usize);
    Ok(Chunk {
        spans: spans.to_vec(),
        words: bytes,
    })
}
