//! Front coding against some of the samples: a value names the one that it starts most like, and keeps only the rest.
//!
//! ```text
//! | which sample | how many bytes they share | the value's other bytes |
//! ```

use mortise_engine::encodings::codec::Codec;
use mortise_engine::encodings::{Parameters, buffer_size};

/// As much as one byte can count.
const MOST: usize = u8::MAX as usize;

/// The starts of some samples, in order.
pub(crate) struct Prefixes(Vec<Vec<u8>>);

impl Codec for Prefixes {
    fn train(samples: &[&[u8]], _: &Parameters) -> Option<Self> {
        let chosen = samples.iter().take(MOST);
        let mut starts: Vec<_> = chosen
            .map(|sample| sample[..sample.len().min(MOST)].to_vec())
            .collect();
        starts.sort_unstable();
        Some(Self(starts))
    }

    fn encode(&self, plain: &[u8], output: &mut Vec<u8>) {
        let shared_with = |index: usize| {
            let pairs = self.0[index].iter().zip(plain);
            pairs.take_while(|(ours, theirs)| ours == theirs).count()
        };
        // The most alike is one of its two neighbours in the order.
        let after = self.0.partition_point(|start| **start < *plain);
        let (before, after) = (after.saturating_sub(1), after.min(self.0.len() - 1));
        let best = std::cmp::max_by_key(before, after, |&index| shared_with(index));
        let shared = shared_with(best);
        output.extend([best as u8, shared as u8]);
        output.extend(&plain[shared..]);
    }

    fn decode(&self, encoded: &[u8], _: usize, output: &mut Vec<u8>) {
        output.extend(&self.0[usize::from(encoded[0])][..encoded[1].into()]);
        output.extend(&encoded[2..]);
    }

    fn heap_bytes(&self) -> usize {
        buffer_size(&self.0) + self.0.iter().map(buffer_size).sum::<usize>()
    }
}
