//! HyperLogLog (Flajolet, Fusy, Gandouet and Meunier, 2007), in the strings that Redis uses for it.
//!
//! An element's hash picks one of 16,384 registers, which keeps the highest rank that it has seen: one more
//! than the number of zeros that the rest of the hash ends in.
//!
//! ```text
//! | "HYLL" | 0 dense, 1 sparse | 3 unused | cached count, little-endian; top bit: stale | registers |
//! ```
//!
//! Dense registers take six bits each, the lowest bit first. Sparse ones are run-length coded.

mod sparse;
mod union;

use std::borrow::Cow;

use mortise_encodings::Encodings;
use mortise_encodings::string::{Str, Text};
use multiversion::multiversion;

use super::{bits, murmur};
use crate::base::error::Error;

pub use sparse::describe;
pub use union::Union;

const REGISTERS: usize = 1 << 14;
const HIGHEST_RANK: usize = 51;
const HEADER: usize = 16;
const DENSE_LEN: usize = HEADER + REGISTERS * 6 / 8;
const COUNT_AT: usize = 8;
const STALE: u64 = 1 << 63;
const EMPTY: &[u8] = b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\0\x7f\xff";

const CORRUPT: Error = Error::CorruptHyperLogLog;

/// A register, and a rank for it.
pub type Sighting = (usize, u8);

pub fn sighting(element: &[u8]) -> Sighting {
    let hash = murmur::hash(element, 0xadc8_3b19);
    (
        hash as usize % REGISTERS,
        (hash >> 14 | 1 << 50).trailing_zeros() as u8 + 1,
    )
}

/// A string with a sound header. Sparse registers are checked only as they are read.
pub struct Sketch<'a> {
    string: Str<'a>,
    header: [u8; HEADER],
}

impl<'a> Sketch<'a> {
    /// A missing string is an empty sketch.
    pub fn of(string: Option<Str<'a>>) -> Result<Self, Error> {
        let (string, mut header) = (string.unwrap_or(Str::Bytes(EMPTY)), [0; HEADER]);
        bits::read(string, 0, &mut header);
        match (header.split_at(4), string.len()) {
            ((b"HYLL", [0, ..]), DENSE_LEN) | ((b"HYLL", [1, ..]), HEADER..) => {
                Ok(Self { string, header })
            }
            _ => Err(Error::NotHyperLogLog),
        }
    }

    pub fn is_dense(&self) -> bool {
        self.header[4] == 0
    }

    pub fn cached_count(&self) -> Option<u64> {
        self.header
            .last_chunk()
            .map(|count| u64::from_le_bytes(*count))
            .filter(|count| count & STALE == 0)
    }

    pub fn bytes(&self) -> Cow<'a, [u8]> {
        self.string.to_bytes()
    }

    /// Its bytes in the dense form.
    pub fn to_dense(&self) -> Result<Vec<u8>, Error> {
        Ok(Registers::of(self)?.to_dense(self.header))
    }

    /// The bytes of a sparse sketch with its registers raised, unless none rises. It turns dense
    /// rather than grow past `longest`.
    pub fn raised(
        &self,
        mut sightings: impl Iterator<Item = Sighting>,
        longest: usize,
    ) -> Result<Option<Vec<u8>>, Error> {
        let (mut bytes, mut has_risen) = (self.bytes().into_owned(), false);
        while let Some(sighting) = sightings.next() {
            match sparse::raise(&mut bytes, sighting, longest)? {
                Some(is_higher) => has_risen |= is_higher,
                None => {
                    let mut registers = Registers::of(&Sketch::of(Some(Str::Bytes(&bytes)))?)?;
                    sightings
                        .chain([sighting])
                        .for_each(|sighting| registers.raise(sighting));
                    return Ok(Some(registers.to_dense(self.header)));
                }
            }
        }
        Ok(has_risen.then_some(bytes))
    }
}

/// Raises a register of a dense sketch, and says whether it was lower.
pub fn raise_dense(text: &mut Text, (index, rank): Sighting, encodings: &Encodings) -> bool {
    let (offset, shift, mut bytes) = (HEADER + index * 6 / 8, index * 6 % 8, [0; 2]);
    bits::read(Str::Edited(&**text), offset, &mut bytes);
    let pair = u16::from_le_bytes(bytes);
    let is_higher = u16::from(rank) > pair >> shift & 63;
    if is_higher {
        let pair = pair & !(63 << shift) | u16::from(rank) << shift;
        text.write(
            offset,
            &pair.to_le_bytes()[..2.min(DENSE_LEN - offset)],
            encodings,
        );
    }
    is_higher
}

/// Stores the count, or marks the stored one as stale.
pub fn cache(text: &mut Text, count: Option<u64>, encodings: &Encodings) {
    match count {
        Some(count) => text.write(COUNT_AT, &count.to_le_bytes(), encodings),
        None => bits::set(text, (HEADER - 1) * 8..(HEADER - 1) * 8 + 1, 1, encodings),
    }
}

/// The registers of one sketch or of a union, a byte each.
#[derive(Clone, PartialEq, Eq)]
pub struct Registers(Vec<u8>);

impl Default for Registers {
    fn default() -> Self {
        Self(vec![0; REGISTERS])
    }
}

impl Registers {
    pub fn of(sketch: &Sketch<'_>) -> Result<Self, Error> {
        let mut registers = Self::default();
        registers.unite(sketch).map(|()| registers)
    }

    pub fn ranks(&self) -> &[u8] {
        &self.0
    }

    pub fn sightings(&self) -> impl Iterator<Item = Sighting> {
        self.0
            .iter()
            .copied()
            .enumerate()
            .filter(|&(_, rank)| rank > 0)
    }

    pub fn raise(&mut self, (index, rank): Sighting) {
        self.0[index] = self.0[index].max(rank);
    }

    pub fn unite(&mut self, sketch: &Sketch<'_>) -> Result<(), Error> {
        let bytes = sketch.bytes();
        if sketch.is_dense() {
            unite_dense(self.0.as_chunks_mut().0, bytes[HEADER..].as_chunks().0);
            return Ok(());
        }
        let mut rest = &mut self.0[..];
        for (_, run) in sparse::runs(&bytes, HEADER) {
            let registers = rest.split_off_mut(..run.len).ok_or(CORRUPT)?;
            registers
                .iter_mut()
                .for_each(|register| *register = run.rank.max(*register));
        }
        if rest.is_empty() {
            Ok(())
        } else {
            Err(CORRUPT)
        }
    }

    fn to_dense(&self, header: [u8; HEADER]) -> Vec<u8> {
        let mut bytes = vec![0; DENSE_LEN];
        bytes[..HEADER].copy_from_slice(&dense_header(header));
        pack(self.0.as_chunks().0, bytes[HEADER..].as_chunks_mut().0);
        bytes
    }

    /// The improved estimator of Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog
    /// sketches" (2017), which needs no table of corrections.
    pub fn estimate(&self) -> u64 {
        let histogram = histogram(self.0.as_chunks().0);
        let (m, counts) = (REGISTERS as f64, histogram.map(f64::from));
        let full = m * tau(1.0 - counts[HIGHEST_RANK] / m);
        let middle = counts[1..HIGHEST_RANK]
            .iter()
            .rfold(full, |sum, count| (sum + count) / 2.0);
        (m * m / (2.0 * std::f64::consts::LN_2) / (middle + m * sigma(counts[0] / m))).round()
            as u64
    }
}

fn dense_header(mut header: [u8; HEADER]) -> [u8; HEADER] {
    header[4] = 0;
    header
}

/// How many registers have each rank. Few ranks occur, so a vector pass for each is quicker than one pass for all.
#[multiversion(targets("x86_64+avx2"))]
fn histogram(registers: &[[u8; 128]]) -> [u32; 64] {
    let mut counts = [0; 64];
    let mut left = REGISTERS as u32;
    for (count, rank) in counts.iter_mut().zip(0_u8..) {
        // There are 128 rows, so no lane overflows.
        let mut lanes = [0_u8; 128];
        for row in registers {
            for (lane, &own) in lanes.iter_mut().zip(row) {
                *lane = lane.wrapping_add(u8::from(own == rank));
            }
        }
        *count = lanes.iter().map(|&lane| u32::from(lane)).sum();
        left -= *count;
        if left == 0 {
            break;
        }
    }
    counts
}

/// Raises `registers` to those that are `packed`, four in three bytes.
#[multiversion(targets("x86_64+avx2"))]
fn unite_dense(registers: &mut [[u8; 4]], packed: &[[u8; 3]]) {
    for (four, &[a, b, c]) in registers.iter_mut().zip(packed) {
        four[0] = four[0].max(a & 63);
        four[1] = four[1].max((a >> 6 | b << 2) & 63);
        four[2] = four[2].max((b >> 4 | c << 4) & 63);
        four[3] = four[3].max(c >> 2);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn pack(registers: &[[u8; 4]], packed: &mut [[u8; 3]]) {
    for (&[a, b, c, d], three) in registers.iter().zip(packed) {
        three[0] = a | b << 6;
        three[1] = b >> 2 | c << 4;
        three[2] = c >> 4 | d << 2;
    }
}

/// Adds the terms of a series to `sum` until they make no difference.
fn series(mut sum: f64, mut term: impl FnMut() -> f64) -> f64 {
    loop {
        let next = sum + term();
        if next == sum {
            return sum;
        }
        sum = next;
    }
}

/// The paper's correction for the share of registers that are empty.
fn sigma(share: f64) -> f64 {
    let (mut power, mut weight) = (share, 0.5);
    series(share, || {
        (power, weight) = (power * power, weight * 2.0);
        power * weight
    })
}

/// Its correction for those that are full, given the share that is not.
fn tau(share: f64) -> f64 {
    let (mut root, mut weight) = (share, 1.0);
    let term = || {
        (root, weight) = (root.sqrt(), weight / 2.0);
        -(1.0 - root).powi(2) * weight
    };
    if share == 0.0 {
        0.0
    } else {
        series(1.0 - share, term) / 3.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_standard_error_is_near_0_81_percent() {
        const TRIALS: u64 = 40;
        const ELEMENTS: u64 = 100_000;
        let squares = (0..TRIALS).map(|trial| {
            let mut registers = Registers::default();
            (0..ELEMENTS).for_each(|n| registers.raise(sighting(&(trial << 32 | n).to_le_bytes())));
            (registers.estimate() as f64 / ELEMENTS as f64 - 1.0).powi(2)
        });
        let error = (squares.sum::<f64>() / TRIALS as f64).sqrt();
        // Forty trials measure it to about a ninth.
        assert!((0.0055..0.0095).contains(&error), "{error}");
    }

    #[test]
    fn nothing_counts_as_zero() {
        assert_eq!(
            Registers::of(&Sketch::of(None).unwrap())
                .unwrap()
                .estimate(),
            0
        );
    }
}
