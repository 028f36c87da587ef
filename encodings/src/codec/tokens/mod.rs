//! A dictionary of up to 4,096 tokens, each of 1 to 16 bytes. A value is the 12-bit codes of its tokens.
//!
//! Training starts from the 256 single bytes, and merges neighbouring tokens that often come together, as in Gargiulo and
//! Venturini, "OnPair: Short Strings Compression for Fast Random Access", arXiv 2508.02280. Here it goes over the sample several times, and
//! drops the tokens that longer ones have made idle. Encoding takes the longest token each time. Decoding is one copy a token.
//!
//! ```text
//! two codes in three bytes:   | low 8 bits of A | high 4 of A, low 4 of B | high 8 of B |
//! ```

mod matcher;
mod training;

use matcher::Matcher;

use super::Codec;
use crate::memory::allocation_size;
use crate::parameter::Parameters;

const LONGEST: usize = 16;
const MOST_TOKENS: usize = 1 << 12;

pub(super) struct Tokens {
    /// By code, padded with zeros.
    texts: Box<[[u8; LONGEST]; MOST_TOKENS]>,
    lens: Box<[u8; MOST_TOKENS]>,
    matcher: Matcher,
}

impl Codec for Tokens {
    fn train(samples: &[&[u8]], _: &Parameters) -> Option<Self> {
        let tokens = training::choose(samples);
        let mut texts = Box::new([[0; LONGEST]; MOST_TOKENS]);
        let mut lens = Box::new([0; MOST_TOKENS]);
        for (code, token) in tokens.iter().enumerate() {
            texts[code] = token.bytes;
            lens[code] = token.len;
        }
        let matcher = Matcher::new(tokens.iter().map(training::Token::text));
        Some(Self {
            texts,
            lens,
            matcher,
        })
    }

    fn encode(&self, plain: &[u8], output: &mut Vec<u8>) {
        let mut rest = plain;
        while !rest.is_empty() {
            let first = self.matcher.take(&mut rest);
            if rest.is_empty() {
                output.extend_from_slice(&first.to_le_bytes());
                break;
            }
            let both = u32::from(first) | u32::from(self.matcher.take(&mut rest)) << 12;
            output.extend_from_slice(&both.to_le_bytes()[..3]);
        }
    }

    fn decode(&self, encoded: &[u8], len: usize, output: &mut Vec<u8>) {
        // Every copy has 16 bytes, so the last may run over.
        let start = output.len();
        output.resize(start + len + LONGEST, 0);
        let room = &mut output[start..];
        let mut end = 0;
        let mut put = |code: u32| {
            let code = code as usize % MOST_TOKENS;
            room[end..end + LONGEST].copy_from_slice(&self.texts[code]);
            end += usize::from(self.lens[code]);
        };
        let (pairs, rest) = encoded.as_chunks();
        for &[low, middle, high] in pairs {
            let both = u32::from_le_bytes([low, middle, high, 0]);
            put(both);
            put(both >> 12);
        }
        if let [low, high] = *rest {
            put(u16::from_le_bytes([low, high]).into());
        }
        output.truncate(start + len);
    }

    fn heap_bytes(&self) -> usize {
        allocation_size(size_of_val(&*self.texts))
            + allocation_size(size_of_val(&*self.lens))
            + self.matcher.heap_bytes()
    }
}
