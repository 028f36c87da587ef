//! LZF, Marc Lehmann's fast compression format, which quicklist nodes and Redis's files use.
//!
//! ```text
//! 000lllll + l + 1 bytes            literal bytes
//! LLLooooo oooooooo                 copy L + 2 bytes from o + 1 bytes back, for L from 1 to 6
//! 111ooooo LLLLLLLL oooooooo        copy L + 9 bytes from o + 1 bytes back
//! ```

use crate::encoding::Corrupt;

const LONGEST_LITERAL: usize = 32;
const SHORTEST_COPY: usize = 3;
const LONGEST_COPY: usize = 264;
const FARTHEST: usize = 8192;

/// Appends `input`, compressed, to `output`, unless that takes more than `most` bytes. Says whether it did.
pub fn compress(input: &[u8], most: usize, output: &mut Vec<u8>) -> bool {
    // A table that is sized to the input keeps short inputs cheap.
    let bits = input.len().clamp(64, 4096).ilog2();
    let (mut short, mut long) = ([0_u32; 128], Vec::new());
    let last_seen = if 1 << bits <= short.len() {
        &mut short[..]
    } else {
        long.resize(1 << bits, 0);
        &mut long[..]
    };
    let start = output.len();
    let (mut at, mut written_to) = (0, 0);
    while let Some(&[a, b, c]) = input[at..].first_chunk() {
        let slot = u32::from_le_bytes([a, b, c, 0]).wrapping_mul(0x9e37_79b1) >> (32 - bits);
        let seen = std::mem::replace(&mut last_seen[slot as usize], at as u32);
        let distance = (at as u32).wrapping_sub(seen) as usize;
        if !(1..=FARTHEST.min(at)).contains(&distance)
            || input[at - distance..][..SHORTEST_COPY] != [a, b, c]
        {
            at += 1;
            continue;
        }
        let len = input[at..]
            .iter()
            .zip(&input[at - distance..])
            .take(LONGEST_COPY)
            .take_while(|(x, y)| x == y)
            .count();
        write_literals(&input[written_to..at], output);
        write_copy(distance, len, output);
        at += len;
        written_to = at;
    }
    write_literals(&input[written_to..], output);
    let fits = output.len() - start <= most;
    if !fits {
        output.truncate(start);
    }
    fits
}

fn write_literals(literals: &[u8], output: &mut Vec<u8>) {
    for run in literals.chunks(LONGEST_LITERAL) {
        output.push(run.len() as u8 - 1);
        output.extend_from_slice(run);
    }
}

fn write_copy(distance: usize, len: usize, output: &mut Vec<u8>) {
    let ([high, low], code) = ((distance as u16 - 1).to_be_bytes(), len - 2);
    match code {
        ..7 => output.extend_from_slice(&[(code as u8) << 5 | high, low]),
        _ => output.extend_from_slice(&[0xe0 | high, (code - 7) as u8, low]),
    }
}

/// The `len` bytes that `input` stands for. A length that the input cannot reach reserves no memory.
pub fn decompress(mut input: &[u8], len: usize) -> Result<Vec<u8>, Corrupt> {
    let broken = || Corrupt::new("LZF data is damaged");
    if len / LONGEST_COPY > input.len() / SHORTEST_COPY {
        return Err(broken());
    }
    let mut output = Vec::with_capacity(len);
    while let Some(&control) = input.split_off_first() {
        let (code, low_bits) = (usize::from(control >> 5), usize::from(control & 0x1f));
        if code == 0 {
            output.extend_from_slice(input.split_off(..=low_bits).ok_or_else(broken)?);
        } else {
            let mut next = || {
                input
                    .split_off_first()
                    .map(|&byte| usize::from(byte))
                    .ok_or_else(broken)
            };
            let end = output.len() + 2 + code + if code == 7 { next()? } else { 0 };
            let from = output
                .len()
                .checked_sub((low_bits << 8 | next()?) + 1)
                .ok_or_else(broken)?;
            // A copy may overlap what it writes, and then repeats it.
            while output.len() < end {
                output.extend_from_within(from..output.len().min(from + end - output.len()));
            }
        }
        if output.len() > len {
            return Err(broken());
        }
    }
    if output.len() == len {
        Ok(output)
    } else {
        Err(broken())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Rng;

    #[test]
    fn a_copy_may_overlap_itself() {
        assert_eq!(
            decompress(b"\x01ab\xe0\x00\x01", 11).unwrap(),
            b"abababababa"
        );
    }

    #[test]
    fn any_input_comes_back_and_repeats_shrink() {
        let mut rng = Rng::new(9);
        for round in 0..300 {
            let (len, alphabet) = (
                rng.below(30_000) >> (round % 12),
                [1, 2, 20, 256][round % 4],
            );
            let input: Vec<u8> = (0..len).map(|_| rng.below(alphabet) as u8).collect();
            let mut packed = Vec::new();
            assert!(compress(&input, usize::MAX, &mut packed));
            assert_eq!(decompress(&packed, len).unwrap(), input);
            assert!(alphabet > 1 || packed.len() <= len / 80 + 8);
        }
    }

    #[test]
    fn output_that_would_be_too_long_is_taken_back() {
        let mut output = b"kept".to_vec();
        assert!(!compress(b"abcdefgh", 8, &mut output));
        assert_eq!(output, b"kept");
    }

    #[test]
    fn damage_is_refused() {
        let cases: [(&[u8], usize); 5] = [
            (b"\x05ab", 6),
            (b"\x20\x00", 3),
            (b"\x00a\xe0", 10),
            (b"\x00a", 2),
            (b"\x00a", usize::MAX),
        ];
        for (input, len) in cases {
            assert!(decompress(input, len).is_err());
        }
    }
}
