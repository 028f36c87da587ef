//! Reads the text files that people edit: configuration, ACL, PEM, `nodes.conf`, traces and results.
//!
//! A leading byte order mark is dropped, and a file that it marks as UTF-16 is converted to UTF-8.
//! All other bytes stay as they are, even if they are not UTF-8, since they may be a password.

use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Decodes a text file as it is read.
pub fn reader<R: Read>(source: R) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source)
}

/// Reads and decodes a whole file.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    Ok(decode(&std::fs::read(path)?))
}

/// Decodes a file that is already in memory.
pub fn decode(bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(bytes.len());
    reader(bytes)
        .read_to_end(&mut text)
        .expect("reading from memory cannot fail");
    text
}

/// The lines of decoded text, each with its line end: LF, CRLF or CR.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|&byte, &next| byte != b'\n' && (byte != b'\r' || matches!(next, b'\r' | b'\n')))
        .map(without_bom)
}

/// Files that have been concatenated can have a byte order mark at the start of any line.
pub(crate) fn without_bom(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_is_converted_in_both_byte_orders() {
        let text = "requirepass pä€𝄞\r\n".repeat(1000);
        let marked = format!("\u{feff}{text}");
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = marked.encode_utf16().flat_map(to_bytes).collect();
            assert_eq!(decode(&bytes), text.as_bytes());
        }
    }

    #[test]
    fn bytes_that_are_not_utf8_are_kept() {
        assert_eq!(decode(b"user a >\xe9\xff"), b"user a >\xe9\xff");
        assert_eq!(decode(b"\xef\xbb\xbfuser a >\xe9\xff"), b"user a >\xe9\xff");
    }
}
