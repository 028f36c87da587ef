//! A file that may be compressed: what kind it is, its bytes, and its lines.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use mortise_persistence::aof::Manifest;
use mortise_persistence::{snapshot, text};

use super::error::Error;
use crate::terminal::progress_bar;

/// In a list of keys or in CSV.
pub(super) const MAX_LINE_LEN: usize = 64 << 10;

/// How much of a file is looked at to tell its kind.
const HEAD_LEN: u64 = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A list of keys, or CSV.
    Rows,
    OracleGeneral,
    Monitor,
    /// It may start with a snapshot, or be a manifest.
    Aof,
}

/// The bytes of a file, decompressed. It is read once, so a pipe will do.
pub(super) struct Source {
    pub(super) path: PathBuf,
    /// Whether they are those of a regular file, as they are.
    pub(super) is_plain_file: bool,
    head: Vec<u8>,
    rest: Box<dyn Read>,
}

impl Source {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        Self::decompress(path).map_err(|error| unreadable(path, error))
    }

    /// The first bytes tell the compression, so the name does not matter.
    fn decompress(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let mut file = progress_bar("Reading", metadata.len()).wrap_read(file);
        let mut magic = Vec::new();
        (&mut file).take(4).read_to_end(&mut magic)?;
        let whole = io::Cursor::new(magic.clone()).chain(file);
        let mut is_plain_file = false;
        let mut rest: Box<dyn Read> = match magic[..] {
            [0x1f, 0x8b, 8, ..] => Box::new(flate2::read::MultiGzDecoder::new(whole)),
            // The second is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                Box::new(zstd::Decoder::new(whole)?)
            }
            _ => {
                is_plain_file = metadata.is_file();
                Box::new(whole)
            }
        };
        let mut head = Vec::new();
        (&mut rest).take(HEAD_LEN).read_to_end(&mut head)?;
        Ok(Self {
            path: path.into(),
            is_plain_file,
            head,
            rest,
        })
    }

    /// By its name, or else by its lines after the first `skipped`.
    pub(super) fn kind(&self, skipped: u64) -> Kind {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.to_ascii_lowercase();
        if name.contains(".oraclegeneral") {
            return Kind::OracleGeneral;
        }
        if name.contains(".aof") || Manifest::is_at(&self.path) || self.is_snapshot() {
            return Kind::Aof;
        }
        let head = text::decode(&self.head);
        let mut lines = text::lines(&head)
            .skip(skipped as usize)
            .map(<[u8]>::trim_ascii)
            .filter(|line| !line.is_empty() && !line.starts_with(b"#") && !is_ok_reply(line));
        let is_length = |line: Option<&[u8]>, marker: &[u8]| {
            line.and_then(|line| line.strip_prefix(marker))
                .is_some_and(|digits| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit))
        };
        let first = lines.next();
        if first.is_some_and(|line| MonitorLine::parse(line).is_some()) {
            Kind::Monitor
        } else if is_length(first, b"*") && is_length(lines.next(), b"$") {
            Kind::Aof
        } else {
            Kind::Rows
        }
    }

    pub(super) fn is_snapshot(&self) -> bool {
        snapshot::has_magic(self.head[..].into()) == Ok(true)
    }

    pub(super) fn into_bytes(self) -> impl Read {
        io::Cursor::new(self.head).chain(self.rest)
    }

    pub(super) fn into_lines(self, skipped: u64, max_len: usize) -> Result<Lines, Error> {
        let mut lines = Lines {
            path: self.path.clone(),
            input: Box::new(BufReader::with_capacity(
                MAX_LINE_LEN,
                text::reader(self.into_bytes()),
            )),
            max_len,
            count: 0,
            blanks: 0,
            is_ended: true,
            ahead: VecDeque::new(),
        };
        while lines.count < skipped && lines.read_any(&mut Vec::new())? {}
        Ok(lines)
    }
}

pub(super) fn unreadable(path: &Path, error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::UnexpectedEof {
        Error::Content(path.into(), "the compressed data is cut short".into())
    } else {
        Error::File(path.into(), error)
    }
}

/// What `MONITOR` answers before its first line.
pub(super) fn is_ok_reply(line: &[u8]) -> bool {
    matches!(line, b"OK" | b"+OK")
}

/// `1700000000.123456 [0 127.0.0.1:5000] "GET" "key"`
pub(super) struct MonitorLine<'a> {
    pub(super) unix_millis: u64,
    pub(super) database: u32,
    /// The words, in quotes.
    pub(super) command: &'a [u8],
}

impl<'a> MonitorLine<'a> {
    pub(super) fn parse(line: &'a [u8]) -> Option<Self> {
        let end = memchr::memmem::find(line, b"] \"")?;
        let head = String::from_utf8_lossy(&line[..end]);
        let (seconds, rest) = head.split_once(" [")?;
        let seconds: f64 = seconds.parse().ok()?;
        Some(Self {
            unix_millis: (0.0..1e11)
                .contains(&seconds)
                .then_some((seconds * 1e3) as u64)?,
            database: rest.split_once(' ')?.0.parse().ok()?,
            command: &line[end + 2..],
        })
    }
}

/// The lines that are not blank, without their ends: LF, CRLF or CR.
pub(super) struct Lines {
    pub(super) path: PathBuf,
    input: Box<dyn BufRead>,
    max_len: usize,
    /// How many lines have been taken from the input.
    count: u64,
    /// Blank lines that have been consumed with the end of the last one.
    blanks: u64,
    /// Whether the last line that was taken had a line end.
    pub(super) is_ended: bool,
    ahead: VecDeque<(u64, Vec<u8>)>,
}

impl Lines {
    /// Puts the next line in `line`, and returns its number.
    pub(super) fn next(&mut self, line: &mut Vec<u8>) -> Result<Option<u64>, Error> {
        let Some((number, text)) = self.ahead.pop_front() else {
            return self.read(line);
        };
        *line = text;
        Ok(Some(number))
    }

    /// Up to `count` lines with their numbers, which [`next`](Self::next) will return again.
    pub(super) fn peek(&mut self, count: usize) -> Result<&[(u64, Vec<u8>)], Error> {
        let mut line = Vec::new();
        while self.ahead.len() < count
            && let Some(number) = self.read(&mut line)?
        {
            self.ahead.push_back((number, line.clone()));
        }
        Ok(self.ahead.make_contiguous())
    }

    fn read(&mut self, line: &mut Vec<u8>) -> Result<Option<u64>, Error> {
        while self.read_any(line)? {
            let is_binary = |byte: &&u8| byte.is_ascii_control() && **byte != b'\t';
            if let Some(byte) = line.iter().find(is_binary) {
                return Err(self.fault(format!(
                    "byte {byte:#04x} is not text: name a binary format with --format"
                )));
            }
            // A spreadsheet saves an empty row as its delimiters.
            if !line.iter().all(|byte| b" \t,;".contains(byte)) {
                return Ok(Some(self.count));
            }
        }
        Ok(None)
    }

    fn read_any(&mut self, line: &mut Vec<u8>) -> Result<bool, Error> {
        line.clear();
        self.count += 1;
        if self.blanks > 0 {
            self.blanks -= 1;
            return Ok(true);
        }
        self.is_ended = self
            .take_line(line)
            .map_err(|error| unreadable(&self.path, error))?;
        if line.len() > self.max_len {
            let limit = self.max_len >> 10;
            return Err(self.fault(format!("the line is longer than {limit} KiB")));
        }
        Ok(self.is_ended || !line.is_empty())
    }

    /// Says whether the line has an end.
    fn take_line(&mut self, line: &mut Vec<u8>) -> io::Result<bool> {
        loop {
            let buffer = self.input.fill_buf()?;
            if buffer.is_empty() || line.len() > self.max_len {
                return Ok(false);
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let len = end.unwrap_or(buffer.len());
            line.extend_from_slice(&buffer[..len]);
            self.input.consume(len);
            if end.is_some() {
                break;
            }
        }
        // Any number of CRs before an LF are one line end.
        let mut returns = 0;
        while self.input.fill_buf()?.first() == Some(&b'\r') {
            self.input.consume(1);
            returns += 1;
        }
        if self.input.fill_buf()?.first() == Some(&b'\n') {
            self.input.consume(1);
        } else {
            self.blanks = returns - 1;
        }
        Ok(true)
    }

    fn fault(&self, reason: String) -> Error {
        Error::Line(self.path.clone(), self.count, reason)
    }
}

/// Text from a file, fit for a message.
pub(super) fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 60;
    let shown = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    format!("{shown:?}{}", if text.len() > SHOWN { "…" } else { "" })
}
