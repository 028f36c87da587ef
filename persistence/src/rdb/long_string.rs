//! Writes a string that comes in pieces, such as a large Bloom filter's bitmap.
//!
//! A compressed string starts with its compressed length, so it must be held until its end. That is done only if its
//! first piece shrinks to a sixteenth. Pieces that are compressed one by one join to one valid LZF stream.

use mortise_encodings::{Corrupt, lzf};

use super::lengths::put_len;

pub(super) struct LongString {
    len: u64,
    /// The bytes that are still to come.
    left: u64,
    /// What has been compressed so far, unless it is written as it comes.
    compressed: Option<Vec<u8>>,
}

impl LongString {
    pub(super) fn new(len: u64, may_compress: bool) -> Self {
        Self {
            len,
            left: len,
            compressed: may_compress.then(Vec::new),
        }
    }

    /// Takes the next piece, and says whether it was the last.
    pub(super) fn add(&mut self, piece: &[u8], output: &mut Vec<u8>) -> Result<bool, Corrupt> {
        let is_first = self.left == self.len;
        Corrupt::unless(
            (1..=self.left).contains(&(piece.len() as u64)),
            "a piece of a string does not fit",
        )?;
        self.left -= piece.len() as u64;
        let most = if is_first {
            piece.len() / 16
        } else {
            usize::MAX
        };
        self.compressed
            .take_if(|compressed| !lzf::compress(piece, most, compressed));
        match &self.compressed {
            None => {
                if is_first {
                    put_len(output, self.len);
                }
                output.extend_from_slice(piece);
            }
            Some(compressed) if self.left == 0 => {
                output.push(0xc3);
                put_len(output, compressed.len() as u64);
                put_len(output, self.len);
                output.extend_from_slice(compressed);
            }
            Some(_) => {}
        }
        Ok(self.left == 0)
    }
}
