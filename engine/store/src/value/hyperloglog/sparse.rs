//! Registers as runs of one rank.
//!
//! ```text
//! 00llllll             l + 1 empty registers
//! 01llllll llllllll    the same, up to 16,384
//! 1rrrrrll             l + 1 registers of rank r + 1
//! ```
//!
//! The same registers can be coded in several ways. Runs are split and joined where Redis does it, so that
//! the same elements give the same bytes.

use std::ops::Range;

use super::{CORRUPT, HEADER, Sighting};
use crate::base::error::Error;

const HIGHEST_RANK: u8 = 32;
const LONGEST_RANKED_RUN: usize = 4;
/// How many times a change looks at a run, to join it to the next.
const TIDYING_STEPS: usize = 5;

#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) rank: u8,
    pub(super) len: usize,
}

impl Run {
    fn code(self) -> impl Iterator<Item = u8> {
        let [high, low] = (self.len.saturating_sub(1) as u16).to_be_bytes();
        let code = match (self.rank, self.len) {
            (_, 0) => [None, None],
            (0, ..=64) => [Some(low), None],
            (0, _) => [Some(0x40 | high), Some(low)],
            (rank, _) => [Some(0x80 | (rank - 1) << 2 | low), None],
        };
        code.into_iter().flatten()
    }
}

/// The runs from offset `at` on, each with the position of its code.
pub(super) fn runs(bytes: &[u8], mut at: usize) -> impl Iterator<Item = (Range<usize>, Run)> {
    std::iter::from_fn(move || {
        let (rank, len, size) = match bytes[at..] {
            [code @ 0x80..=0xff, ..] => ((code >> 2 & 31) + 1, u16::from(code & 3), 1),
            [code @ 0..0x40, ..] => (0, code.into(), 1),
            [high, low, ..] => (0, u16::from_be_bytes([high & 63, low]), 2),
            _ => return None,
        };
        at += size;
        Some((
            at - size..at,
            Run {
                rank,
                len: usize::from(len) + 1,
            },
        ))
    })
}

/// Raises a register and says whether it was lower, unless the sketch has to turn dense for that.
pub(super) fn raise(
    bytes: &mut Vec<u8>,
    (index, rank): Sighting,
    longest: usize,
) -> Result<Option<bool>, Error> {
    if rank > HIGHEST_RANK {
        return Ok(None);
    }
    let (mut before, mut at) = (index, HEADER);
    let holds_it = |(span, run): &(Range<usize>, Run)| {
        before
            .checked_sub(run.len)
            .map(|left| (before, at) = (left, span.start))
            .is_none()
    };
    let (span, run) = runs(bytes, HEADER).find(holds_it).ok_or(CORRUPT)?;
    if run.rank >= rank {
        return Ok(Some(false));
    }
    let parts = [
        Run { len: before, ..run },
        Run { rank, len: 1 },
        Run {
            len: run.len - before - 1,
            ..run
        },
    ];
    let code = || parts.into_iter().flat_map(Run::code);
    if code().count() > span.len() && bytes.len() + code().count() - span.len() > longest {
        return Ok(None);
    }
    bytes.splice(span, code());
    for _ in 0..TIDYING_STEPS {
        let mut ahead = runs(bytes, at);
        let (Some((span, run)), Some((_, next))) = (ahead.next(), ahead.next()) else {
            break;
        };
        drop(ahead);
        if run.rank > 0 && run.rank == next.rank && run.len + next.len <= LONGEST_RANKED_RUN {
            bytes.splice(
                at..at + 2,
                Run {
                    len: run.len + next.len,
                    ..run
                }
                .code(),
            );
        } else {
            at = span.end;
        }
    }
    Ok(Some(true))
}

/// The runs, as `PFDEBUG DECODE` gives them.
pub fn describe(bytes: &[u8]) -> String {
    let words = runs(bytes, HEADER).map(|(span, Run { rank, len })| match (rank, span.len()) {
        (0, 1) => format!("z:{len}"),
        (0, _) => format!("Z:{len}"),
        _ => format!("v:{rank},{len}"),
    });
    words.collect::<Vec<_>>().join(" ")
}
