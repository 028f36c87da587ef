//! The longest common subsequence of two strings.

use crate::commands::prelude::*;

/// Bytes that stand side by side in both strings.
struct Run {
    starts: [usize; 2],
    len: usize,
}

pub(super) fn lcs(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let mut strings = Vec::new();
    for value in cx.keys.read_all(&args[..2]) {
        let string = value.map(|value| value.string()).transpose();
        let string =
            string.map_err(|_| Error::new("ERR The specified keys must contain string values"))?;
        strings.push(string.map(|string| string.to_bytes()).unwrap_or_default());
    }
    let mut options = Options::new(&args[2..]);
    let (mut wants_len, mut wants_runs, mut with_lens, mut shortest) = (false, false, false, 0);
    while let Some(option) = options.keyword() {
        match &*option {
            b"len" => wants_len = true,
            b"idx" => wants_runs = true,
            b"withmatchlen" => with_lens = true,
            b"minmatchlen" => shortest = options.int()?.max(0) as usize,
            _ => return Err(Error::SYNTAX),
        }
    }
    if wants_len && wants_runs {
        return Err(Error::new(
            "ERR If you want both the length and indexes, please just use IDX.",
        ));
    }
    let (one, other) = (&*strings[0], &*strings[1]);
    // Redis's limit, which bounds the time too, counts four bytes for each pair of positions.
    if (one.len() + 1).saturating_mul(other.len() + 1) > cx.config.proto_max_bulk_len / 4 {
        return Err(Error::new(
            "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
        ));
    }

    let runs = common_runs(one, other);
    let len: usize = runs.iter().map(|run| run.len).sum();
    if wants_len {
        cx.reply.count(len);
    } else if wants_runs {
        let listed = || runs.iter().filter(|run| run.len >= shortest);
        cx.reply.map(2);
        cx.reply.bulk("matches");
        cx.reply.array(listed().count());
        for run in listed() {
            cx.reply.array(2 + usize::from(with_lens));
            for start in run.starts {
                cx.reply.array(2);
                cx.reply.count(start);
                cx.reply.count(start + run.len - 1);
            }
            if with_lens {
                cx.reply.count(run.len);
            }
        }
        cx.reply.int_field("len", len as i64);
    } else {
        cx.reply.bulk_with(len, |output| {
            output.extend(
                runs.iter()
                    .rev()
                    .flat_map(|run| &one[run.starts[0]..][..run.len]),
            )
        });
    }
    Ok(())
}

/// The runs of a longest common subsequence, last first.
///
/// It keeps one row of lengths, and for each pair of positions one bit: which string to shorten at a mismatch.
fn common_runs(one: &[u8], other: &[u8]) -> Vec<Run> {
    let mut shortens_one = vec![0_u64; (one.len() * other.len()).div_ceil(64)];
    let mut lengths = vec![0_u32; other.len()];
    for (row, byte) in one.iter().enumerate() {
        let (mut diagonal, mut left) = (0, 0);
        for (bit, (length, other_byte)) in (row * other.len()..).zip(lengths.iter_mut().zip(other))
        {
            let above = *length;
            shortens_one[bit / 64] |= u64::from(above > left) << (bit % 64);
            left = if byte == other_byte {
                diagonal + 1
            } else {
                above.max(left)
            };
            (*length, diagonal) = (left, above);
        }
    }
    let (mut runs, mut ends) = (Vec::<Run>::new(), [one.len(), other.len()]);
    while let [Some(row), Some(column)] = ends.map(|end| end.checked_sub(1)) {
        let bit = row * other.len() + column;
        if one[row] == other[column] {
            let len = runs
                .pop_if(|run| run.starts == ends)
                .map_or(0, |run| run.len);
            ends = [row, column];
            runs.push(Run {
                starts: ends,
                len: len + 1,
            });
        } else {
            ends[usize::from(shortens_one[bit / 64] >> (bit % 64) & 1 == 0)] -= 1;
        }
    }
    runs
}
