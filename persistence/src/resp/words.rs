//! Splits a line into words, by the quoting rules that inline commands, redis-cli and config files share.
//!
//! | Form | Meaning |
//! |---|---|
//! | `a b` | Blanks separate words |
//! | `"a b\n\x41"` | Knows `\n`, `\r`, `\t`, `\b`, `\a` and `\xHH`; a backslash before any other byte gives that byte |
//! | `'a b\''` | Knows only `\'` |
//!
//! A quote may open inside a word, but it must end the word when it closes.

use std::ops::Range;

/// A quote is never closed, or text follows the closing one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unbalanced quotes")]
#[non_exhaustive]
pub struct UnbalancedQuotes;

/// The words of `line`, with quotes and escapes resolved.
///
/// ```
/// let words = mortise_persistence::resp::split_words(br#"SET "a b" 'it\'s'"#).unwrap();
/// assert_eq!(words, [&b"SET"[..], b"a b", b"it's"]);
/// ```
pub fn split_words(line: &[u8]) -> Result<Vec<Vec<u8>>, UnbalancedQuotes> {
    let mut line = line.to_vec();
    let mut ranges = Vec::new();
    split_in_place(&mut line, |range| ranges.push(range))?;
    Ok(ranges
        .into_iter()
        .map(|range| line[range].to_vec())
        .collect())
}

/// One line of ASCII, in double quotes, that [`split_words`] reads as `word`.
pub fn quote_word(word: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in word {
        match byte {
            b'\'' => text.push('\''),
            0x07 => text.push_str("\\a"),
            0x08 => text.push_str("\\b"),
            _ => text.extend(byte.escape_ascii().map(char::from)),
        }
    }
    text + "\""
}

/// Rewrites each word over its own spelling, which is never shorter, and tells `found` where it lies.
pub(super) fn split_in_place(
    line: &mut [u8],
    mut found: impl FnMut(Range<usize>),
) -> Result<(), UnbalancedQuotes> {
    let mut read = 0;
    while let Some(blanks) = line[read..].iter().position(|&byte| !is_blank(byte)) {
        let start = read + blanks;
        let ends_bare_text =
            |byte: &u8| matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b'"' | b'\'');
        read = line[start..]
            .iter()
            .position(ends_bare_text)
            .map_or(line.len(), |len| start + len);
        let mut end = read;
        if let Some(&quote @ (b'"' | b'\'')) = line.get(read) {
            read += 1;
            while line.get(read) != Some(&quote) {
                let (byte, spelling) = quoted_byte(&line[read..], quote).ok_or(UnbalancedQuotes)?;
                line[end] = byte;
                end += 1;
                read += spelling;
            }
            read += 1;
            if line.get(read).is_some_and(|&byte| !is_blank(byte)) {
                return Err(UnbalancedQuotes);
            }
        }
        found(start..end);
    }
    Ok(())
}

/// The first byte that quoted `text` stands for, and the length of its spelling.
fn quoted_byte(text: &[u8], quote: u8) -> Option<(u8, usize)> {
    let hex = |digit: u8| char::from(digit).to_digit(16);
    Some(match (quote, text) {
        (b'"', &[b'\\', b'x', high, low, ..])
            if let (Some(high), Some(low)) = (hex(high), hex(low)) =>
        {
            ((high * 16 + low) as u8, 4)
        }
        (b'"', [b'\\', b'n', ..]) => (b'\n', 2),
        (b'"', [b'\\', b'r', ..]) => (b'\r', 2),
        (b'"', [b'\\', b't', ..]) => (b'\t', 2),
        (b'"', [b'\\', b'b', ..]) => (0x08, 2),
        (b'"', [b'\\', b'a', ..]) => (0x07, 2),
        (b'"', &[b'\\', byte, ..]) | (b'\'', &[b'\\', byte @ b'\'', ..]) => (byte, 2),
        _ => (*text.first()?, 1),
    })
}

/// C's `isspace`, which unlike Rust's includes the vertical tab.
fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_escapes_are_resolved() {
        let cases: [(&[u8], &[&[u8]]); 9] = [
            (b"", &[]),
            (b" \t\x0b\r\n", &[]),
            (b"  a\tbc \r", &[b"a", b"bc"]),
            (br#""" ''"#, &[b"", b""]),
            (br#""\n\r\t\b\a\\\"\q""#, &[b"\n\r\t\x08\x07\\\"q"]),
            (br#""\x00\xfF\xg1\x4""#, &[b"\x00\xffxg1x4"]),
            (br#"'\n\'"' x"#, &[br#"\n'""#, b"x"]),
            (br#"key"a b" c\d"#, &[b"keya b", br"c\d"]),
            (b"\xff\x00 \xc3\xa9", &[b"\xff\x00", b"\xc3\xa9"]),
        ];
        for (line, words) in cases {
            assert_eq!(split_words(line).unwrap(), words, "{}", line.escape_ascii());
        }
    }

    #[test]
    fn any_word_is_quoted_on_one_line_and_read_back() {
        let word = Vec::from_iter(0..=u8::MAX);
        assert!(
            quote_word(&word)
                .bytes()
                .all(|byte| matches!(byte, b' '..=b'~'))
        );
        assert_eq!(split_words(quote_word(&word).as_bytes()).unwrap(), [word]);
    }

    #[test]
    fn a_quote_must_close_and_end_its_word() {
        for line in [
            r#""a"#, "'a", r#""a"b"#, "'a''b'", r#""a\""#, r#""a\"#, r"'a\'", "it's",
        ] {
            assert_eq!(
                split_words(line.as_bytes()),
                Err(UnbalancedQuotes),
                "{line}"
            );
        }
    }
}
