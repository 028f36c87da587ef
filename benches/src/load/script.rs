//! Commands with the replies that they must get.

use std::io;

use mortise_persistence::resp::write_command;

/// In a reply's pattern, this stands for the rest of the line.
pub(crate) const ANY: &[u8] = b"\0";

/// In a pattern, this stands for a whole reply of any type, unless it is or holds an error.
pub(crate) const ANY_REPLY: &[u8] = b"\x01";

pub(crate) const OK: &[u8] = b"+OK\r\n";
pub(crate) const ZERO: &[u8] = b":0\r\n";
pub(crate) const ONE: &[u8] = b":1\r\n";
pub(crate) const INTEGER: &[u8] = b":\0\r\n";
pub(crate) const STRING: &[u8] = b"$\0\r\n\0\r\n";

/// What a connection has yet to send, and to receive. Replies are checked as they come, and never stored, which
/// leaves the client far less to do than the server.
#[derive(Default)]
pub(crate) struct Script {
    pub(super) requests: Vec<u8>,
    patterns: Vec<u8>,
    /// How much of them has been matched, and how much before they were last cleared.
    matched: usize,
    cleared: usize,
    skipper: Skipper,
}

/// Passes over one reply, which may come in pieces.
#[derive(Default)]
struct Skipper {
    /// The reply and its elements that have not yet begun.
    items: usize,
    /// What is left of a string, with its line end.
    bytes: usize,
    line: Vec<u8>,
}

impl Skipper {
    /// Returns how much of `input` belongs to the reply, and whether that has ended.
    fn take(&mut self, input: &[u8]) -> io::Result<(usize, bool)> {
        if self.items == 0 && self.bytes == 0 {
            self.items = 1;
        }
        let mut rest = input;
        while !rest.is_empty() && (self.items > 0 || self.bytes > 0) {
            if self.bytes > 0 {
                let len = self.bytes.min(rest.len());
                self.bytes -= len;
                rest = &rest[len..];
                continue;
            }
            let len = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
            self.line.extend_from_slice(&rest[..len]);
            rest = &rest[len..];
            if self.line.ends_with(b"\n") {
                self.end_line()?;
            }
        }
        Ok((input.len() - rest.len(), self.items == 0 && self.bytes == 0))
    }

    fn end_line(&mut self) -> io::Result<()> {
        let line = self.line.trim_ascii_end();
        let count = || str::from_utf8(&line[1..]).ok()?.parse::<u32>().ok();
        self.items -= 1;
        match line.first() {
            Some(b'-') => {
                // The refusal of an unknown command goes on to repeat its arguments.
                let end = memchr::memmem::find(line, b", with args").unwrap_or(line.len());
                let reply =
                    String::from_utf8_lossy(&line[..end]).replace(char::is_control, "\u{fffd}");
                return Err(io::Error::other(format!("it answered \"{reply}\"")));
            }
            Some(b'$') => self.bytes = count().map_or(0, |len| len as usize + 2),
            Some(b'*') => self.items += count().unwrap_or(0) as usize,
            _ => {}
        }
        self.line.clear();
        Ok(())
    }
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

    /// Adds the patterns that `add` does, `count` times.
    pub(crate) fn repeat(&mut self, count: usize, add: impl FnOnce(&mut Self)) {
        let start = self.patterns.len();
        add(self);
        let end = self.patterns.len();
        for _ in 1..count {
            self.patterns.extend_from_within(start..end);
        }
        self.patterns.truncate(start + count * (end - start));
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
            } else if pattern.starts_with(ANY_REPLY) {
                let (taken, has_ended) = self.skipper.take(input)?;
                (taken, usize::from(has_ended))
            } else {
                let within = &pattern[..pattern.len().min(input.len())];
                let literal = &within
                    [..memchr::memchr2(ANY[0], ANY_REPLY[0], within).unwrap_or(within.len())];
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
    fn any_reply_but_an_error_is_passed_over_however_it_is_cut() {
        let replies = b"*3\r\n$4\r\n-\r\n*\r\n*-1\r\n*2\r\n$-1\r\n$0\r\n\r\n*0\r\n+OK\r\n";
        for size in 1..=replies.len() {
            let mut script = Script::default();
            script.then(ANY_REPLY).then(ANY_REPLY).then(OK);
            for piece in replies.chunks(size) {
                assert!(script.progress() < script.end());
                script.check(piece).unwrap();
            }
            assert_eq!(script.progress(), script.end());
        }
        let error = Script::default()
            .then(ANY_REPLY)
            .check(b"*1\r\n-ERR no\r\n");
        assert!(error.unwrap_err().to_string().contains("-ERR no"));
    }

    #[test]
    fn an_unknown_command_is_quoted_without_its_arguments() {
        let error = Script::default()
            .then(ANY_REPLY)
            .check(b"-ERR unknown command 'ARSET', with args beginning with: 'a' '1'\r\n");
        assert_eq!(
            error.unwrap_err().to_string(),
            "it answered \"-ERR unknown command 'ARSET'\""
        );
    }

    #[test]
    fn a_quoted_error_has_no_control_characters() {
        let error = Script::default()
            .then(ANY_REPLY)
            .check(b"-ERR a\rb\x1b[2J\r\n");
        assert_eq!(
            error.unwrap_err().to_string(),
            "it answered \"-ERR a\u{fffd}b\u{fffd}[2J\""
        );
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
