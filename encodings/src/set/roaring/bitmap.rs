//! The bits of one block.

use crate::encoding::Corrupt;
use crate::flow::Flow;
use crate::memory::prefetch;

const WORDS: usize = 1024;
/// The words that are counted together, so that a rank is found without counting them all.
const STRETCH: usize = 128;

#[derive(Clone)]
pub(super) struct Bitmap {
    words: Box<[u64; WORDS]>,
    counts: [u16; WORDS / STRETCH],
}

/// The word that holds `low`, and its bit there.
#[inline]
fn bit_of(low: u16) -> (usize, u64) {
    (usize::from(low / 64), 1 << (low % 64))
}

fn ones(words: &[u64]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}

impl Bitmap {
    pub(super) const BYTES: usize = size_of::<[u64; WORDS]>();

    pub(super) fn new(lows: &[u16]) -> Self {
        let mut bitmap = Self {
            words: Box::new([0; WORDS]),
            counts: Default::default(),
        };
        lows.iter().for_each(|&low| _ = bitmap.set(low, true));
        bitmap
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.count_before(self.counts.len())
    }

    #[inline]
    fn count_before(&self, stretch: usize) -> usize {
        self.counts[..stretch]
            .iter()
            .map(|&count| usize::from(count))
            .sum()
    }

    #[inline]
    pub(super) fn contains(&self, low: u16) -> bool {
        let (word, bit) = bit_of(low);
        self.words[word] & bit != 0
    }

    /// Sets or clears a bit, and says whether that changed it.
    #[inline]
    pub(super) fn set(&mut self, low: u16, is_set: bool) -> bool {
        let changes = self.contains(low) != is_set;
        if changes {
            let (word, bit) = bit_of(low);
            let count = &mut self.counts[word / STRETCH];
            self.words[word] ^= bit;
            *count = if is_set { *count + 1 } else { *count - 1 };
        }
        changes
    }

    /// How many bits are set below `low`.
    pub(super) fn rank(&self, low: u16) -> usize {
        let (word, bit) = bit_of(low);
        let stretch = word / STRETCH;
        self.count_before(stretch)
            + ones(&self.words[stretch * STRETCH..word])
            + ones(&[self.words[word] & (bit - 1)])
    }

    /// Visits the bits that are set, but for the first `skip`.
    pub(super) fn walk(&self, mut skip: usize, mut visit: impl FnMut(u16) -> Flow) -> Flow {
        let mut passes = |count: usize| skip.checked_sub(count).map(|left| skip = left).is_some();
        let mut first = STRETCH
            * self
                .counts
                .iter()
                .take_while(|&&count| passes(count.into()))
                .count();
        first += self.words[first..]
            .iter()
            .take_while(|&&word| passes(ones(&[word])))
            .count();
        for (number, mut word) in self.words.iter().copied().enumerate().skip(first) {
            (0..std::mem::take(&mut skip)).for_each(|_| word &= word - 1);
            while word != 0 {
                visit(number as u16 * 64 + word.trailing_zeros() as u16)?;
                word &= word - 1;
            }
        }
        Flow::Continue(())
    }

    #[inline]
    pub(super) fn prefetch(&self, low: u16) {
        prefetch(&raw const self.words[bit_of(low).0]);
    }

    pub(super) fn validate(&self) -> Result<(), Corrupt> {
        let counts = self.words.chunks(STRETCH).map(ones);
        Corrupt::unless(
            counts.eq(self.counts.map(usize::from)),
            "a bitmap's count is wrong",
        )
    }
}
