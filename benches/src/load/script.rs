//! Commands with the replies that they must get.

use std::io;

use mortise_persistence::resp::write_command;

/// In a reply's pattern, this stands for the rest of the line.
pub(crate) const ANY: &[u8] = b"\0";

pub(crate) const OK: &[u8] = b"+OK\r\n";
pub(crate) const ZERO: &[u8] = b":0\r\n";
pub(crate) const ONE: &[u8] = b":1\r\n";
pub(crate) const INTEGER: &[u8] = b":\0\r\n";
pub(crate) const STRING: &[u8] = b"$\0\r\n\0\r\n";

/// What a connection has yet to send, and to receive. Replies are checked as they come, and never parsed, which
/// leaves the client far less to do than the server.
#[derive(Default)]
pub(crate) struct Script {
    pub(super) requests: Vec<u8>,
    patterns: Vec<u8>,
    /// How much of them has been matched, and how much before they were last cleared.
    matched: usize,
    cleared: usize,
}

impl Script {
    /// Adds a command, and the pattern of its reply or of that reply's start.
    pub(crate) fn call(&mut self, words: &[&[u8]], reply: &[u8]) -> &mut Self {
        write_command(&mut self.requests, words);
        self.then(reply)
    }

    pub(crate) fn then(&mut self, pattern: &[u8]) -> &mut Self {
        self.patterns.extend_from_slice(pattern);
        self
    }

    /// Adds the pattern of a line with a number, such as an array's length.
    pub(crate) fn then_number(&mut self, marker: u8, number: usize) -> &mut Self {
        self.then(&[marker])
            .then(itoa::Buffer::new().format(number).as_bytes())
            .then(b"\r\n")
    }

    /// Adds the pattern of a string of `len` bytes that begins with `start`.
    pub(crate) fn then_string(&mut self, start: &[u8], len: usize) -> &mut Self {
        self.then_number(b'$', len)
            .then(start)
            .then(if start.len() < len { ANY } else { b"" })
            .then(b"\r\n")
    }

    /// A count that grows with the patterns, and that [`progress`](Self::progress) reaches when they have been matched.
    pub(super) fn end(&self) -> usize {
        self.cleared + self.patterns.len()
    }

    pub(super) fn progress(&self) -> usize {
        self.cleared + self.matched
    }

    /// Takes the next bytes from the server.
    pub(super) fn check(&mut self, mut input: &[u8]) -> io::Result<()> {
        while !input.is_empty() {
            let pattern = &self.patterns[self.matched..];
            let (taken, matched) = if pattern.starts_with(ANY) {
                memchr::memchr(b'\r', input).map_or((input.len(), 0), |end| (end, 1))
            } else {
                let within = &pattern[..pattern.len().min(input.len())];
                let literal = &within[..memchr::memchr(ANY[0], within).unwrap_or(within.len())];
                if literal.is_empty() || !input.starts_with(literal) {
                    return Err(mismatch(pattern, input));
                }
                (literal.len(), literal.len())
            };
            (input, self.matched) = (&input[taken..], self.matched + matched);
        }
        if self.matched == self.patterns.len() {
            self.cleared += std::mem::take(&mut self.matched);
            self.patterns.clear();
        }
        Ok(())
    }
}

#[cold]
fn mismatch(pattern: &[u8], input: &[u8]) -> io::Error {
    let alike = pattern
        .iter()
        .zip(input)
        .take_while(|(a, b)| a == b)
        .count();
    let line = memchr::memrchr(b'\n', &input[..alike]).map_or(0, |end| end + 1);
    let [expected, got] = [pattern, input].map(|bytes| {
        let rest = &bytes[line..];
        rest[..memchr::memchr(b'\r', rest).unwrap_or(rest.len()).min(200)]
            .escape_ascii()
            .to_string()
    });
    io::Error::other(format!(
        "it answered \"{got}\" where \"{}\" was due",
        expected.replace("\\x00", "…")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script() -> Script {
        let mut script = Script::default();
        script
            .call(&[b"A"], INTEGER)
            .call(&[b"B"], b"")
            .then_string(b"ab", 4)
            .call(&[b"C"], OK);
        script
    }

    #[test]
    fn right_replies_pass_however_they_are_cut() {
        let replies = b":12\r\n$4\r\nabcd\r\n+OK\r\n";
        for size in 1..=replies.len() {
            let mut script = script();
            for piece in replies.chunks(size) {
                assert!(script.progress() < script.end());
                script.check(piece).unwrap();
            }
            assert_eq!(script.progress(), script.end());
        }
    }

    #[test]
    fn a_wrong_reply_is_quoted() {
        for (replies, quote) in [
            (&b"-ERR no\r\n"[..], "\"-ERR no\" where \":…\""),
            (b":1\r\n$-1\r\n", "\"$-1\" where \"$4\""),
            (b":1\r\n$4\r\naXcd\r\n", "\"aXcd\" where \"ab…\""),
            (
                b":1\r\n$4\r\nabcd\r\n+OK\r\n+MORE\r\n",
                "\"+MORE\" where \"\"",
            ),
        ] {
            let error = script().check(replies).unwrap_err().to_string();
            assert!(error.contains(quote), "{error}");
        }
    }
}
