//! A long string in blocks that are compressed one by one. A read decodes only the blocks that it needs, one at a time, so
//! no reader holds a plain copy. Replies and snapshots share the compressed bytes.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use mortise_encodings::codec::LONGEST_BLOCK;
use mortise_encodings::string::{StringEncoding, Text};
use mortise_encodings::{Corrupt, DoesNotFit, Encoding, Settings, allocation_size};

use super::Model;
use crate::value::object::Object;

#[derive(Clone)]
pub(crate) struct Blocks {
    /// The encoded blocks, and then where each ends, in 8 bytes. One that has its plain length is plain.
    bytes: Arc<Box<[u8]>>,
    len: usize,
    model: Arc<Model>,
}

/// Compresses a string a block at a time.
pub(crate) struct BlocksBuilder {
    pub(crate) plain: Arc<Box<[u8]>>,
    model: Arc<Model>,
    bytes: Vec<u8>,
    ends: Vec<u64>,
}

impl BlocksBuilder {
    pub(crate) fn new(plain: Arc<Box<[u8]>>, model: Arc<Model>) -> Self {
        Self {
            plain,
            model,
            bytes: Vec::new(),
            ends: Vec::new(),
        }
    }

    /// The plain bytes that it has passed, and what they have come to.
    pub(crate) fn progress(&self) -> (usize, usize) {
        let passed = self.plain.len().min(self.ends.len() * LONGEST_BLOCK);
        (passed, self.bytes.len() + size_of_val(&self.ends[..]))
    }

    /// Encodes the next block, and says whether there is another.
    pub(crate) fn step(&mut self) -> bool {
        let rest = &self.plain[self.progress().0..];
        let block = &rest[..rest.len().min(LONGEST_BLOCK)];
        let start = self.bytes.len();
        self.model.codec.encode(block, &mut self.bytes);
        if self.bytes.len() - start >= block.len() {
            self.bytes.truncate(start);
            self.bytes.extend_from_slice(block);
        }
        self.ends.push(self.bytes.len() as u64);
        rest.len() > block.len()
    }

    pub(crate) fn finish(mut self) -> Object {
        self.bytes.reserve_exact(size_of_val(&self.ends[..]));
        self.bytes
            .extend(self.ends.iter().flat_map(|end| end.to_le_bytes()));
        let blocks = Blocks {
            bytes: Arc::new(self.bytes.into()),
            len: self.plain.len(),
            model: self.model,
        };
        blocks.into_object()
    }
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

    fn encoded(&self, index: usize) -> &[u8] {
        let table = self.bytes.len() - 8 * self.len.div_ceil(LONGEST_BLOCK);
        let ends = self.bytes[table..].as_chunks().0;
        let end = |index: usize| u64::from_le_bytes(ends[index]) as usize;
        &self.bytes[index.checked_sub(1).map_or(0, end)..end(index)]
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
        // An `Arc` keeps two counts before its box.
        allocation_size(4 * size_of::<usize>()) + allocation_size(self.bytes.len())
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
            let len = LONGEST_BLOCK.min(self.len - start);
            let mut block = self.encoded(index);
            if block.len() < len {
                buffer.clear();
                self.model.codec.decode(block, len, &mut buffer);
                block = &buffer;
            }
            let end = range.end.min(start + len);
            visit(&block[range.start - start..end - start]);
            range.start = end;
        }
    }

    fn write(&mut self, _: usize, _: &[u8], _: &Settings) -> Result<(), DoesNotFit> {
        unreachable!("the write path decodes a string before it is edited")
    }

    fn duplicate(&self) -> Box<dyn StringEncoding> {
        Box::new(self.clone())
    }
}
