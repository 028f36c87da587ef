//! The cells of a line of CSV.

use csv_core::ReadRecordResult;

use crate::trace::source::MAX_LINE_LEN;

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
