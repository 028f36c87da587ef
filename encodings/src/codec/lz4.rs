//! LZ4's block format, with some samples as a dictionary that matches may refer to. The crate `lz4_flex` does the work.

use lz4_flex::block;

use super::{Codec, append_with};
use crate::memory::allocation_size;
use crate::parameter::{Declaration, Parameter, Parameters};

const DICTIONARY_BYTES: Parameter<usize> = Parameter::integer(
    "lz4.dictionary-bytes",
    4096,
    0..=65_535,
    "The bytes of samples that a value may refer to. They are indexed anew for each value that is encoded.",
);

pub(super) struct Lz4 {
    dictionary: Box<[u8]>,
}

impl Codec for Lz4 {
    fn train(samples: &[&[u8]], parameters: &Parameters) -> Option<Self> {
        let bytes = samples.iter().copied().flatten().copied();
        Some(Self {
            dictionary: bytes.take(parameters.get(&DICTIONARY_BYTES)).collect(),
        })
    }

    fn parameters() -> &'static [Declaration] {
        const { &[DICTIONARY_BYTES.declaration()] }
    }

    fn encode(&self, plain: &[u8], output: &mut Vec<u8>) {
        append_with(
            output,
            block::get_maximum_output_size(plain.len()),
            |room| {
                block::compress_into_with_dict(plain, room, &self.dictionary)
                    .expect("there is room for the longest result")
            },
        );
    }

    fn decode(&self, encoded: &[u8], len: usize, output: &mut Vec<u8>) {
        append_with(output, len, |room| {
            block::decompress_into_with_dict(encoded, room, &self.dictionary)
                .expect("it was encoded with this dictionary")
        });
    }

    fn heap_bytes(&self) -> usize {
        allocation_size(self.dictionary.len())
    }
}
