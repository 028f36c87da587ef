//! Reads replies, for callers that are clients themselves: scripts, tests and embedding programs.

use std::fmt;
use std::io::{self, BufRead, Read};

/// Aggregates may nest this deep, which bounds the stack that reading, printing and dropping take.
const MAX_DEPTH: usize = 256;

/// A reply in RESP2 or RESP3.
///
/// The `as_` methods look at it, and `try_into` converts it to a number, a `bool`, a `String`, bytes or a `Vec<Value>`.
#[derive(Clone, PartialEq, Eq)]
#[must_use = "it may be an error reply"]
#[non_exhaustive]
pub enum Value {
    /// A status line, such as `OK`.
    Status(Vec<u8>),
    /// An error, which starts with its code.
    Error(Vec<u8>),
    /// An integer.
    Int(i64),
    /// A binary-safe string.
    Bulk(Vec<u8>),
    /// RESP2's null string, and RESP3's only null.
    Null,
    /// RESP2's null array.
    NullArray,
    /// An array.
    Array(Vec<Value>),
    /// A map, in the order that it was sent.
    Map(Vec<(Value, Value)>),
    /// A set, in the order that it was sent.
    Set(Vec<Value>),
    /// A message that no command asked for.
    Push(Vec<Value>),
    /// A double, as it was spelt.
    Double(String),
    /// A boolean.
    Boolean(bool),
    /// An integer of any size, as it was spelt.
    BigNumber(String),
    /// Text for a person to read.
    Verbatim {
        /// `txt` or `mkd`.
        format: [u8; 3],
        /// The text, without its format.
        text: Vec<u8>,
    },
}

/// Why some bytes are not a reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidReply {
    /// The first byte names no type.
    #[error("no reply starts with '{}'", .0.escape_ascii())]
    UnknownType(u8),
    /// The named part is not written as RESP says.
    #[error("the reply has a malformed {0}")]
    Malformed(&'static str),
    /// Aggregates nest too deep.
    #[error("the reply nests more than {MAX_DEPTH} deep")]
    TooDeep,
}

impl From<InvalidReply> for io::Error {
    fn from(cause: InvalidReply) -> Self {
        Self::new(io::ErrorKind::InvalidData, cause)
    }
}

impl Value {
    /// The reply at the start of `input` and its length, or `None` if it is not all there yet.
    ///
    /// Each call starts over, so take replies from a stream with [`read`](Self::read).
    pub fn parse(input: &[u8]) -> Result<Option<(Self, usize)>, InvalidReply> {
        let mut rest = input;
        match Self::read(&mut rest).map_err(io::Error::downcast::<InvalidReply>) {
            Ok(value) => Ok(Some((value, input.len() - rest.len()))),
            Err(Ok(invalid)) => Err(invalid),
            // Reading from a slice fails only at its end.
            Err(Err(_)) => Ok(None),
        }
    }

    /// Reads one reply, and nothing after it.
    ///
    /// Fails with `UnexpectedEof` if the stream ends first, and with `InvalidData` around an [`InvalidReply`].
    pub fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        Decoder {
            reader,
            line: Vec::new(),
        }
        .value(0)
    }
}

struct Decoder<'a> {
    reader: &'a mut dyn BufRead,
    /// The latest line, without its end.
    line: Vec<u8>,
}

impl Decoder<'_> {
    fn value(&mut self, depth: usize) -> io::Result<Value> {
        let mut marker = [0];
        self.reader.read_exact(&mut marker)?;
        self.next_line()?;
        match (marker[0], &self.line[..]) {
            (b'*', b"-1") => Ok(Value::NullArray),
            (b'*', _) => self.elements(depth, Self::value).map(Value::Array),
            (b'~', _) => self.elements(depth, Self::value).map(Value::Set),
            (b'>', _) => self.elements(depth, Self::value).map(Value::Push),
            (b'%', _) => self.elements(depth, Self::pair).map(Value::Map),
            (marker, _) => self.scalar(marker),
        }
    }

    fn pair(&mut self, depth: usize) -> io::Result<(Value, Value)> {
        Ok((self.value(depth)?, self.value(depth)?))
    }

    fn elements<T>(
        &mut self,
        depth: usize,
        element: fn(&mut Self, usize) -> io::Result<T>,
    ) -> io::Result<Vec<T>> {
        if depth == MAX_DEPTH {
            return Err(InvalidReply::TooDeep.into());
        }
        let mut elements = Vec::new();
        for _ in 0..self.number::<u64>("length")? {
            elements.push(element(self, depth + 1)?);
        }
        Ok(elements)
    }

    fn scalar(&mut self, marker: u8) -> io::Result<Value> {
        Ok(match (marker, &self.line[..]) {
            (b'+', line) => Value::Status(line.to_vec()),
            (b'-', line) => Value::Error(line.to_vec()),
            (b':', _) => Value::Int(self.number("integer")?),
            (b'$', b"-1") | (b'_', b"") => Value::Null,
            (b'_', _) => return Err(InvalidReply::Malformed("null").into()),
            (b'$', _) => Value::Bulk(self.blob()?),
            (b'!', _) => Value::Error(self.blob()?),
            (b',', _) => Value::Double(self.number("double")?),
            (b'(', _) => Value::BigNumber(self.number("big number")?),
            (b'#', b"t") => Value::Boolean(true),
            (b'#', b"f") => Value::Boolean(false),
            (b'#', _) => return Err(InvalidReply::Malformed("boolean").into()),
            (b'=', _) => match self.blob()?.split_first_chunk() {
                Some((&format, [b':', text @ ..])) => Value::Verbatim {
                    format,
                    text: text.to_vec(),
                },
                _ => return Err(InvalidReply::Malformed("verbatim string").into()),
            },
            _ => return Err(InvalidReply::UnknownType(marker).into()),
        })
    }

    /// The bytes that the latest line announced. Memory grows only as they arrive.
    fn blob(&mut self) -> io::Result<Vec<u8>> {
        let len = self.number("length")?;
        let mut blob = Vec::new();
        self.reader.take(len).read_to_end(&mut blob)?;
        let mut end = [0; 2];
        self.reader.read_exact(&mut end)?;
        if end != *b"\r\n" {
            return Err(InvalidReply::Malformed("line end").into());
        }
        Ok(blob)
    }

    fn next_line(&mut self) -> io::Result<()> {
        self.line.clear();
        self.reader.read_until(b'\n', &mut self.line)?;
        match (self.line.pop(), self.line.pop()) {
            (Some(b'\n'), Some(b'\r')) => Ok(()),
            (Some(b'\n'), _) => Err(InvalidReply::Malformed("line end").into()),
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    fn number<T: std::str::FromStr>(&self, what: &'static str) -> Result<T, InvalidReply> {
        str::from_utf8(&self.line)
            .ok()
            .and_then(|text| text.parse().ok())
            .ok_or(InvalidReply::Malformed(what))
    }
}

/// One line, in which each type has a look of its own:
/// `[+OK, -ERR no, 7, "a\n", nil, nil-array, {"k": double(1.5)}, set[true], push[big(9)], txt"hi"]`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(text) => write!(f, "+{}", Escaped(text)),
            Self::Error(text) => write!(f, "-{}", Escaped(text)),
            // A minus sign would read as an error's marker.
            Self::Int(value @ ..0) => write!(f, "({value})"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Bulk(bytes) => write!(f, "\"{}\"", Escaped(bytes)),
            Self::Null => f.write_str("nil"),
            Self::NullArray => f.write_str("nil-array"),
            Self::Array(elements) => write_list(f, "", elements),
            Self::Set(elements) => write_list(f, "set", elements),
            Self::Push(elements) => write_list(f, "push", elements),
            Self::Map(pairs) => {
                f.write_str("{")?;
                for (index, (key, value)) in pairs.iter().enumerate() {
                    write!(f, "{}{key}: {value}", separator(index))?;
                }
                f.write_str("}")
            }
            Self::Double(text) => write!(f, "double({})", Escaped(text.as_bytes())),
            Self::Boolean(value) => write!(f, "{value}"),
            Self::BigNumber(text) => write!(f, "big({})", Escaped(text.as_bytes())),
            Self::Verbatim { format, text } => {
                write!(f, "{}\"{}\"", Escaped(format), Escaped(text))
            }
        }
    }
}

/// As the variant is written in Rust, with bytes as text: `Array([Bulk("a\n"), Int(7)])`.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, content): (_, &dyn fmt::Debug) = match self {
            Self::Null => return f.write_str("Null"),
            Self::NullArray => return f.write_str("NullArray"),
            Self::Verbatim { format, text } => {
                return f
                    .debug_struct("Verbatim")
                    .field("format", &Escaped(format))
                    .field("text", &Escaped(text))
                    .finish();
            }
            Self::Status(text) => ("Status", &Escaped(text)),
            Self::Error(text) => ("Error", &Escaped(text)),
            Self::Bulk(bytes) => ("Bulk", &Escaped(bytes)),
            Self::Int(value) => ("Int", value),
            Self::Array(elements) => ("Array", elements),
            Self::Set(elements) => ("Set", elements),
            Self::Push(elements) => ("Push", elements),
            Self::Map(pairs) => ("Map", pairs),
            Self::Double(text) => ("Double", text),
            Self::BigNumber(text) => ("BigNumber", text),
            Self::Boolean(value) => ("Boolean", value),
        };
        f.debug_tuple(name).field(content).finish()
    }
}

fn write_list(f: &mut fmt::Formatter<'_>, kind: &str, elements: &[Value]) -> fmt::Result {
    write!(f, "{kind}[")?;
    for (index, element) in elements.iter().enumerate() {
        write!(f, "{}{element}", separator(index))?;
    }
    f.write_str("]")
}

fn separator(index: usize) -> &'static str {
    if index == 0 { "" } else { ", " }
}

/// Bytes as [`split_words`](super::split_words) reads them between double quotes.
struct Escaped<'a>(&'a [u8]);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&byte| match byte {
            b'\'' => f.write_str("'"),
            _ => write!(f, "{}", byte.escape_ascii()),
        })
    }
}

impl fmt::Debug for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVERY_TYPE: &[u8] =
        b"*13\r\n+OK\r\n-ERR 'no'\r\n:7\r\n:-7\r\n$4\r\n\"\r\n\xff\r\n$-1\r\n_\r\n*-1\r\n\
        %1\r\n$0\r\n\r\n,1.5\r\n~2\r\n#t\r\n#f\r\n>1\r\n(99\r\n=6\r\ntxt:hi\r\n!3\r\nE\nx\r\n";

    #[test]
    fn every_type_is_read_and_printed_apart() {
        let (value, len) = Value::parse(&[EVERY_TYPE, b"+next\r\n"].concat())
            .unwrap()
            .unwrap();
        assert_eq!(len, EVERY_TYPE.len());
        assert_eq!(
            value.to_string(),
            r#"[+OK, -ERR 'no', 7, (-7), "\"\r\n\xff", nil, nil, nil-array, {"": double(1.5)}, "#
                .to_owned()
                + r#"set[true, false], push[big(99)], txt"hi", -E\nx]"#
        );
    }

    #[test]
    fn a_reply_cut_anywhere_is_incomplete() {
        for len in 0..EVERY_TYPE.len() {
            assert_eq!(Value::parse(&EVERY_TYPE[..len]), Ok(None), "cut at {len}");
        }
    }

    #[test]
    fn a_declared_length_allocates_nothing() {
        for marker in ["$", "*", "%"] {
            assert_eq!(
                Value::parse(format!("{marker}{}\r\n", u64::MAX).as_bytes()),
                Ok(None)
            );
        }
    }

    #[test]
    fn bad_replies_are_named() {
        for (input, cause) in [
            ("?\r\n", InvalidReply::UnknownType(b'?')),
            (":1x\r\n", InvalidReply::Malformed("integer")),
            ("*-2\r\n", InvalidReply::Malformed("length")),
            ("+OK\n", InvalidReply::Malformed("line end")),
            ("$1\r\nab\r\n", InvalidReply::Malformed("line end")),
            ("#x\r\n", InvalidReply::Malformed("boolean")),
            ("=2\r\nab\r\n", InvalidReply::Malformed("verbatim string")),
        ] {
            assert_eq!(Value::parse(input.as_bytes()), Err(cause), "{input:?}");
        }
    }

    #[test]
    fn nesting_is_bounded() {
        let nested = |depth| Value::parse(("*1\r\n".repeat(depth) + ":1\r\n").as_bytes());
        assert!(nested(MAX_DEPTH).unwrap().is_some());
        assert_eq!(nested(MAX_DEPTH + 1), Err(InvalidReply::TooDeep));
    }
}
