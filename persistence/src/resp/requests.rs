//! Parsed commands, as places in the buffer that they arrived in.

use std::ops::Range;

/// A queue of parsed commands. It holds offsets and no bytes, so it is reused without allocating.
#[derive(Debug, Default)]
pub struct Requests {
    /// The arguments of all the commands, in order.
    arguments: Vec<Range<usize>>,
    /// For each command, where its arguments end in `arguments`.
    ends: Vec<usize>,
}

impl Requests {
    /// The number of whole commands.
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there is no whole command.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The command at `index`. `input` is the buffer that was parsed.
    #[inline]
    pub fn get<'a>(&'a self, index: usize, input: &'a [u8]) -> Request<'a> {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        Request { input, arguments: &self.arguments[start..self.ends[index]] }
    }
}

/// One command: its name, then its arguments. It always has a name.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    input: &'a [u8],
    arguments: &'a [Range<usize>],
}

impl<'a> Request<'a> {
    /// The word at `index`, where 0 is the name.
    #[inline]
    pub fn word(&self, index: usize) -> Option<&'a [u8]> {
        self.arguments.get(index).map(|place| &self.input[place.clone()])
    }

    /// All the words, the name first.
    #[inline]
    pub fn words(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.arguments.iter().map(move |place| &self.input[place.clone()])
    }
}
