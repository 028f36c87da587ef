//! FSST (Boncz, Neumann and Leis, "FSST: Fast Random Access String Compression", VLDB 2020): 255 symbols of up to 8 bytes, with
//! codes of one byte. The crate `fsst-rs` does the work.

use fsst::Compressor;

use super::Codec;
use crate::parameter::Parameters;

/// The crate does not tell. Its tables have a fixed size, of which the largest has a code for each two bytes.
const TABLE_BYTES: usize = 176 << 10;

pub(super) struct Fsst(Box<Compressor>);

impl Codec for Fsst {
    fn train(samples: &[&[u8]], _: &Parameters) -> Option<Self> {
        Some(Self(Box::new(Compressor::train(&samples.to_vec()))))
    }

    fn encode(&self, plain: &[u8], output: &mut Vec<u8>) {
        output.extend(self.0.compress(plain));
    }

    fn decode(&self, encoded: &[u8], _: usize, output: &mut Vec<u8>) {
        output.extend(self.0.decompressor().decompress(encoded));
    }

    fn heap_bytes(&self) -> usize {
        TABLE_BYTES
    }
}
