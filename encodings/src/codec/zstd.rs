//! Zstandard, with a trained dictionary.

use std::sync::{Mutex, PoisonError};

use zstd::bulk::{Compressor, Decompressor};

use super::{Codec, LONGEST_BLOCK, append_with};
use crate::parameter::{Declaration, Parameter, Parameters};

const LEVEL: Parameter<usize> =
    Parameter::integer("zstd.level", 3, 1..=19, "The level of compression.");
const DICTIONARY_BYTES: Parameter<usize> = Parameter::integer(
    "zstd.dictionary-bytes",
    65_536,
    256..=1 << 20,
    "The largest size of a dictionary. It has at most a quarter of the samples' bytes.",
);

pub(super) struct Zstd {
    compressor: Mutex<Compressor<'static>>,
    decompressor: Mutex<Decompressor<'static>>,
    heap_bytes: usize,
}

impl Codec for Zstd {
    fn train(samples: &[&[u8]], parameters: &Parameters) -> Option<Self> {
        let bytes: usize = samples.iter().map(|sample| sample.len()).sum();
        let most = parameters.get(&DICTIONARY_BYTES).min(bytes / 4);
        let dictionary = zstd::dict::from_samples(samples, most).ok()?;
        let level = parameters.get(&LEVEL) as i32;
        let mut compressor = Compressor::with_dictionary(level, &dictionary).ok()?;
        compressor.include_dictid(false).ok()?;
        compressor.include_contentsize(false).ok()?;
        let mut decompressor = Decompressor::with_dictionary(&dictionary).ok()?;
        // The contexts allocate at their first use, by the size of the input.
        let longest = compressor.compress(&[0; LONGEST_BLOCK]).ok()?;
        decompressor.decompress(&longest, LONGEST_BLOCK).ok()?;
        Some(Self {
            // A decompressor does not tell its size. It has a copy of the dictionary, and under 128 KiB of tables.
            heap_bytes: compressor.context_mut().sizeof() + dictionary.len() + (128 << 10),
            compressor: compressor.into(),
            decompressor: decompressor.into(),
        })
    }

    fn parameters() -> &'static [Declaration] {
        const { &[LEVEL.declaration(), DICTIONARY_BYTES.declaration()] }
    }

    fn encode(&self, plain: &[u8], output: &mut Vec<u8>) {
        let mut compressor = self
            .compressor
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        append_with(
            output,
            zstd::zstd_safe::compress_bound(plain.len()),
            |room| {
                compressor
                    .compress_to_buffer(plain, room)
                    .expect("there is room for the longest result")
            },
        );
    }

    fn decode(&self, encoded: &[u8], len: usize, output: &mut Vec<u8>) {
        let mut decompressor = self
            .decompressor
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        append_with(output, len, |room| {
            decompressor
                .decompress_to_buffer(encoded, room)
                .expect("it was encoded with this dictionary")
        });
    }

    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }
}
