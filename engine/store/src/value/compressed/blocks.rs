//! A long string in blocks that are compressed one by one. A read decodes only the blocks that it needs, one at a time, so
//! no reader holds a plain copy. Replies and snapshots share the compressed bytes. A write decodes only the blocks that
//! it changes, and keeps them plain beside the others.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use mortise_encodings::codec::LONGEST_BLOCK;
use mortise_encodings::string::{Str, StringEncoding, Text};
use mortise_encodings::{Corrupt, DoesNotFit, Encoding, Settings, allocation_size};

use super::Model;
use crate::value::cow_map::CowMap;
use crate::value::object::Object;

/// An `Arc` keeps two counts before its box.
const SHARED_BOX: usize = 4 * size_of::<usize>();

#[derive(Clone)]
pub(crate) struct Blocks {
    /// The encoded blocks, and then where each ends, in 8 bytes. One that has its plain length is plain.
    bytes: Arc<Box<[u8]>>,
    /// Its length when it was compressed.
    base_len: usize,
    len: usize,
    model: Arc<Model>,
    /// The blocks that have been written to since, by number and padded with zeros.
    edited: CowMap<usize, Arc<Box<[u8]>>>,
}

/// Compresses a string a block at a time.
pub(crate) struct BlocksBuilder {
    model: Arc<Model>,
    bytes: Vec<u8>,
    ends: Vec<u64>,
    passed: usize,
}

impl BlocksBuilder {
    pub(crate) fn new(model: Arc<Model>) -> Self {
        Self {
            model,
            bytes: Vec::new(),
            ends: Vec::new(),
            passed: 0,
        }
    }

    /// The plain bytes that it has passed, and what they have come to.
    pub(crate) fn progress(&self) -> (usize, usize) {
        (self.passed, self.bytes.len() + size_of_val(&self.ends[..]))
    }

    /// Encodes the next block of `plain`, which is the same at each step and has one left.
    pub(crate) fn step(&mut self, plain: Str<'_>, block: &mut Vec<u8>) {
        copy_block(plain, self.passed, block);
        let start = self.bytes.len();
        self.model.codec.encode(block, &mut self.bytes);
        if self.bytes.len() - start >= block.len() {
            self.bytes.truncate(start);
            self.bytes.extend_from_slice(block);
        }
        self.ends.push(self.bytes.len() as u64);
        self.passed += block.len();
    }

    pub(crate) fn finish(mut self) -> Object {
        self.bytes.reserve_exact(size_of_val(&self.ends[..]));
        self.bytes
            .extend(self.ends.iter().flat_map(|end| end.to_le_bytes()));
        let blocks = Blocks {
            bytes: Arc::new(self.bytes.into()),
            base_len: self.passed,
            len: self.passed,
            model: self.model,
            edited: CowMap::default(),
        };
        blocks.into_object()
    }
}

/// Replaces `block` by up to a block of a string.
pub(crate) fn copy_block(string: Str<'_>, start: usize, block: &mut Vec<u8>) {
    block.clear();
    let end = string.len().min(start + LONGEST_BLOCK);
    string.read(start..end, |piece| block.extend_from_slice(piece));
}

impl Blocks {
    #[inline]
    pub(crate) fn of(object: &Object) -> Option<&Self> {
        let Object::Text(text) = object else {
            return None;
        };
        (&**text as &dyn Any).downcast_ref()
    }

    pub(crate) fn into_object(self) -> Object {
        Object::Text(Text::boxed(self))
    }

    /// Its plain and its compressed length, as they were before any edit.
    pub(crate) fn base_lengths(&self) -> (usize, usize) {
        (
            self.base_len,
            SHARED_BOX + allocation_size(self.bytes.len()),
        )
    }

    /// Whether so much is plain that it is worth compressing anew.
    pub(crate) fn is_stale(&self) -> bool {
        self.edited.len() * LONGEST_BLOCK > self.len / 4
    }

    /// Replaces `block` by one as it was before any edit, padded with zeros.
    fn decode(&self, index: usize, block: &mut Vec<u8>) {
        block.clear();
        let len = LONGEST_BLOCK.min(self.base_len.saturating_sub(index * LONGEST_BLOCK));
        if len > 0 {
            let table = self.bytes.len() - 8 * self.base_len.div_ceil(LONGEST_BLOCK);
            let ends = self.bytes[table..].as_chunks().0;
            let end = |index: usize| u64::from_le_bytes(ends[index]) as usize;
            let encoded = &self.bytes[index.checked_sub(1).map_or(0, end)..end(index)];
            if encoded.len() < len {
                self.model.codec.decode(encoded, len, block);
            } else {
                block.extend_from_slice(encoded);
            }
        }
        block.resize(LONGEST_BLOCK, 0);
    }
}

impl Encoding for Blocks {
    fn name(&self) -> &'static str {
        "compressed"
    }

    fn len(&self) -> usize {
        self.len
    }

    fn heap_bytes(&self) -> usize {
        self.base_lengths().1
            + self.edited.heap_bytes()
            + self.edited.len() * (SHARED_BOX + LONGEST_BLOCK)
    }

    fn validate(&self) -> Result<(), Corrupt> {
        let mut len = 0;
        self.read(0..self.len, &mut |piece| len += piece.len());
        Corrupt::unless(
            len == self.len,
            "the blocks do not come to the string's length",
        )
    }
}

impl StringEncoding for Blocks {
    fn read(&self, mut range: Range<usize>, visit: &mut dyn FnMut(&[u8])) {
        let mut buffer = Vec::new();
        while !range.is_empty() {
            let index = range.start / LONGEST_BLOCK;
            let start = index * LONGEST_BLOCK;
            let block = match self.edited.get(&index) {
                Some(block) => &block[..],
                None => {
                    self.decode(index, &mut buffer);
                    &buffer
                }
            };
            let end = range.end.min(start + LONGEST_BLOCK);
            visit(&block[range.start - start..end - start]);
            range.start = end;
        }
    }

    fn write(
        &mut self,
        mut offset: usize,
        mut bytes: &[u8],
        _: &Settings,
    ) -> Result<(), DoesNotFit> {
        self.len = self.len.max(offset + bytes.len());
        while !bytes.is_empty() {
            let (index, start) = (offset / LONGEST_BLOCK, offset % LONGEST_BLOCK);
            if self.edited.get(&index).is_none() {
                let mut block = Vec::new();
                self.decode(index, &mut block);
                self.edited.insert(index, Arc::new(block.into()));
            }
            let (piece, rest) = bytes.split_at(bytes.len().min(LONGEST_BLOCK - start));
            let (_, block) = self.edited.get_mut(&index).expect("it has been added");
            Arc::make_mut(block)[start..start + piece.len()].copy_from_slice(piece);
            offset += piece.len();
            bytes = rest;
        }
        Ok(())
    }

    fn duplicate(&self) -> Box<dyn StringEncoding> {
        Box::new(self.clone())
    }
}
