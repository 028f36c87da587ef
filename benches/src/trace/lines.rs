//! The lines of a file that may be compressed, and the cells of a line.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use csv_core::ReadRecordResult;

use super::{Error, progress_bar};

const MAX_LINE_LEN: usize = 64 << 10;

/// The lines that are not blank, without their ends.
pub(super) struct Lines<'a> {
    path: &'a Path,
    input: Box<dyn BufRead>,
    /// How many lines have been taken from the input.
    count: u64,
    ahead: VecDeque<(u64, Vec<u8>)>,
}

impl<'a> Lines<'a> {
    pub(super) fn open(path: &'a Path, skipped: u64) -> Result<Self, Error> {
        let input = text_of(path).map_err(|error| Error::File(path.into(), error))?;
        let mut lines = Self {
            path,
            input,
            count: 0,
            ahead: VecDeque::new(),
        };
        while lines.count < skipped && lines.read_any(&mut Vec::new())? {}
        Ok(lines)
    }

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
            if let Some(&byte) = line
                .iter()
                .find(|&&byte| byte.is_ascii_control() && byte != b'\t')
            {
                return Err(self.fault(match byte {
                    b'\r' => "a carriage return has no line feed: lines end in LF or CRLF".into(),
                    _ => format!(
                        "byte {byte:#04x} is not text: a trace is text, or gzip or zstd of it"
                    ),
                }));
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
        let len = (&mut self.input)
            .take(MAX_LINE_LEN as u64 + 1)
            .read_until(b'\n', line);
        match len {
            Ok(len) if len > MAX_LINE_LEN => {
                Err(self.fault("the line is longer than 64 KiB".into()))
            }
            Ok(len) => {
                while line.pop_if(|byte| b"\r\n".contains(byte)).is_some() {}
                Ok(len > 0)
            }
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(self.fault("the compressed data is cut short".into()))
            }
            Err(error) => Err(self.fault(format!("cannot read on: {error}"))),
        }
    }

    fn fault(&self, reason: String) -> Error {
        Error::Line(self.path.into(), self.count, reason)
    }
}

/// The first bytes tell the compression, so the name does not matter and a pipe will do.
fn text_of(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let file = File::open(path)?;
    let mut file = progress_bar("Reading", file.metadata()?.len()).wrap_read(file);
    let mut magic = Vec::new();
    (&mut file).take(4).read_to_end(&mut magic)?;
    let whole = io::Cursor::new(magic.clone()).chain(file);
    let plain: Box<dyn Read> = match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(whole)),
        // The second is a skippable frame, with which pzstd begins.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            Box::new(zstd::Decoder::new(whole)?)
        }
        _ => Box::new(whole),
    };
    let text = mortise_persistence::text::reader(plain);
    Ok(Box::new(BufReader::with_capacity(MAX_LINE_LEN, text)))
}

/// One line of CSV at a time, so that a stray quote cannot swallow the lines after it.
pub(super) struct Cells {
    pub(super) delimiter: u8,
    parser: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
    len: usize,
}

impl Cells {
    pub(super) fn new(delimiter: u8) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        Self {
            delimiter,
            parser,
            text: vec![0; MAX_LINE_LEN + 2],
            ends: vec![0; MAX_LINE_LEN + 2],
            len: 0,
        }
    }

    pub(super) fn split(&mut self, line: &[u8]) -> Result<(), String> {
        self.parser.reset();
        let (_, _, written, ended) = self
            .parser
            .read_record(line, &mut self.text, &mut self.ends);
        let (result, _, _, last) =
            self.parser
                .read_record(b"\n", &mut self.text[written..], &mut self.ends[ended..]);
        self.len = ended + last;
        if result == ReadRecordResult::Record {
            Ok(())
        } else {
            Err("a quote is never closed".into())
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// A cell, without its quotes and the spaces around it.
    pub(super) fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.text[start..self.ends[index]].trim_ascii()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len).map(|index| self.get(index))
    }
}

/// Text from a file, fit for a message.
pub(super) fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 60;
    let shown = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    format!("{shown:?}{}", if text.len() > SHOWN { "…" } else { "" })
}
