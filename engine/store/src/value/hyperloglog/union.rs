//! The union of sketches. Dense ones are merged as they are packed.
//!
//! Six bytes hold eight registers. Each of them lies within a word of 16 bits that starts at an even or an odd byte:
//!
//! ```text
//! even words   | 0: registers 0, 1 | 2: registers 3, 4 | 4: registers 6, 7 |
//! odd words              | 1: register 2     | 3: register 5     | 5: none
//! ```
//!
//! If two words differ only in one register, the greater word has the greater register. So a pass takes one register of each word.

use multiversion::multiversion;

use super::{HEADER, Registers, Sketch, dense_header, unite_dense};
use crate::base::error::Error;

/// The words that one turn of a pass takes.
const ROW: usize = 384;

/// For each pass: the byte at which its words start, and the bits of its register in each of them.
static PASSES: [(usize, [u16; ROW]); 3] = [
    (0, repeated([63, 63 << 2, 63 << 4])),
    (0, repeated([63 << 6, 63 << 8, 63 << 10])),
    (1, repeated([63 << 4, 63 << 6, 0])),
];

const fn repeated(masks: [u16; 3]) -> [u16; ROW] {
    let mut row = [0; ROW];
    let mut index = 0;
    while index < ROW {
        row[index] = masks[index % 3];
        index += 1;
    }
    row
}

/// Raises the packed registers in `own` to those in `other`.
#[multiversion(targets("x86_64+avx2"))]
fn unite_packed(own: &mut [u8], other: &[u8]) {
    for (start, masks) in &PASSES {
        let own = own[*start..].as_chunks_mut().0;
        let other = other[*start..].as_chunks().0;
        for (own, other) in own.chunks_mut(ROW).zip(other.chunks(ROW)) {
            for ((own, &other), mask) in own.iter_mut().zip(other).zip(masks) {
                let word = u16::from_le_bytes(*own);
                let rival = word & !mask | u16::from_le_bytes(other) & mask;
                *own = word.max(rival).to_le_bytes();
            }
        }
    }
}

/// The highest rank of each register among some sketches.
#[derive(Default)]
pub struct Union {
    /// Of the dense ones, as a sketch.
    dense: Option<Vec<u8>>,
    sparse: Option<Registers>,
}

impl Union {
    pub fn add(&mut self, sketch: &Sketch<'_>) -> Result<(), Error> {
        if !sketch.is_dense() {
            return self.sparse.get_or_insert_default().unite(sketch);
        }
        match &mut self.dense {
            Some(dense) => unite_packed(&mut dense[HEADER..], &sketch.bytes()[HEADER..]),
            None => self.dense = Some(sketch.bytes().into_owned()),
        }
        Ok(())
    }

    /// Whether any of its sketches is dense.
    pub fn is_dense(&self) -> bool {
        self.dense.is_some()
    }

    pub fn into_registers(self) -> Registers {
        let mut registers = self.sparse.unwrap_or_default();
        if let Some(dense) = self.dense {
            unite_dense(registers.0.as_chunks_mut().0, dense[HEADER..].as_chunks().0);
        }
        registers
    }

    /// A dense sketch of it, with the cached count of `sketch`.
    pub fn into_dense_like(self, sketch: &Sketch<'_>) -> Vec<u8> {
        match self {
            Self {
                dense: Some(mut dense),
                sparse: None,
            } => {
                dense[..HEADER].copy_from_slice(&dense_header(sketch.header));
                dense
            }
            mixed => mixed.into_registers().to_dense(sketch.header),
        }
    }
}

#[test]
fn packed_registers_unite_as_plain_ones_do() {
    use mortise_encodings::Rng;
    use mortise_encodings::string::Str;

    let mut rng = Rng::new(1);
    let empty = Sketch::of(None).unwrap();
    let (mut union, mut expected) = (Union::default(), Registers::default());
    for _ in 0..3 {
        let ranks = (0..super::REGISTERS).map(|_| rng.below(64) as u8);
        let bytes = Registers(ranks.collect()).to_dense(empty.header);
        let sketch = Sketch::of(Some(Str::Bytes(&bytes))).unwrap();
        union.add(&sketch).unwrap();
        expected.unite(&sketch).unwrap();
    }
    assert!(union.into_dense_like(&empty) == expected.to_dense(empty.header));
}
