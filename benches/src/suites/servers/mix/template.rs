//! A word with placeholders, such as `user:{id:11}`.

use std::ops::RangeInclusive;

use crate::load::script::Script;
use crate::suites::servers::actors::{Text, append_value, numbered, stamp};

const PLACEHOLDERS: &str = "{id}, {id:DIGITS}, {connection}, {connection:DIGITS}, {count}, {value:BYTES}, \
                            {value:LEAST-MOST}, {random:LEAST-MOST}, {prefix}, and in a reply {text:BYTES}; {{ is a brace";

const MOST_DIGITS: usize = 64;
const LONGEST_VALUE: u32 = 64 << 20;

/// What an operation has chosen.
#[derive(Clone, Copy)]
pub(super) struct Choice<'a> {
    pub(super) id: u32,
    /// How many records it spans.
    pub(super) count: u32,
    pub(super) connection: u32,
    pub(super) prefix: &'a str,
}

#[derive(Clone)]
enum Part {
    Literal(Vec<u8>),
    /// With the number of digits, if that is fixed.
    Id(Option<usize>),
    Connection(Option<usize>),
    Count,
    Value(RangeInclusive<u32>),
    Random(RangeInclusive<u32>),
    Prefix,
    /// Any bytes, of this length.
    Text(u32),
}

#[derive(Clone)]
pub(super) struct Template(Vec<Part>);

impl Part {
    fn parse(inside: &str) -> Option<Self> {
        let (name, argument) = match inside.split_once(':') {
            Some((name, argument)) => (name, Some(argument)),
            None => (inside, None),
        };
        let digits = || match argument {
            Some(text) => text
                .parse()
                .ok()
                .filter(|&count| count <= MOST_DIGITS)
                .map(Some),
            None => Some(None),
        };
        let range = || {
            let text = argument?;
            let (least, most) = text.split_once('-').unwrap_or((text, text));
            Some(least.parse().ok()?..=most.parse().ok()?).filter(|range| !range.is_empty())
        };
        match (name, argument) {
            ("id", _) => digits().map(Self::Id),
            ("connection", _) => digits().map(Self::Connection),
            ("count", None) => Some(Self::Count),
            ("prefix", None) => Some(Self::Prefix),
            ("value", _) => range()
                .filter(|lengths| *lengths.end() <= LONGEST_VALUE)
                .map(Self::Value),
            ("random", _) => range().map(Self::Random),
            ("text", Some(len)) => len.parse().ok().map(Self::Text),
            _ => None,
        }
    }

    fn write(&self, choice: Choice<'_>, rng: &mut fastrand::Rng, text: &mut Text) {
        let mut number = |number: u32, digits: Option<usize>| match digits {
            Some(digits) => text.extend_from_slice(&numbered(b"", number, digits)),
            None => text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        };
        match self {
            Self::Id(digits) => number(choice.id, *digits),
            Self::Connection(digits) => number(choice.connection, *digits),
            Self::Count => number(choice.count, None),
            Self::Random(range) => number(rng.u32(range.clone()), None),
            Self::Literal(bytes) => text.extend_from_slice(bytes),
            Self::Prefix => text.extend_from_slice(choice.prefix.as_bytes()),
            Self::Value(lengths) => append_value(choice.id, value_len(choice.id, lengths), text),
            Self::Text(_) => {}
        }
    }
}

/// A record's values always have the same length, so that replies can be checked.
fn value_len(id: u32, lengths: &RangeInclusive<u32>) -> usize {
    fastrand::Rng::with_seed(id.into()).u32(lengths.clone()) as usize
}

impl Template {
    fn parse(word: &[u8]) -> Result<Self, String> {
        let mut parts = Vec::new();
        let mut rest = word;
        while let [byte, later @ ..] = rest {
            if *byte == b'{' && !later.starts_with(b"{") {
                let inside = later.split(|&byte| byte == b'}').next().unwrap_or_default();
                let name = String::from_utf8_lossy(inside);
                let part = Part::parse(&name).filter(|_| inside.len() < later.len());
                parts.push(part.ok_or_else(|| {
                    format!("{name:?} is no placeholder: there are {PLACEHOLDERS}")
                })?);
                rest = &later[inside.len() + 1..];
                continue;
            }
            match parts.last_mut() {
                Some(Part::Literal(bytes)) => bytes.push(*byte),
                _ => parts.push(Part::Literal(vec![*byte])),
            }
            let is_doubled = b"{}".contains(byte) && later.first() == Some(byte);
            rest = &later[usize::from(is_doubled)..];
        }
        Ok(Self(parts))
    }

    pub(super) fn of_argument(word: &[u8]) -> Result<Self, String> {
        let template = Self::parse(word)?;
        if template.0.iter().any(|part| matches!(part, Part::Text(_))) {
            return Err("{text} belongs in a reply".into());
        }
        Ok(template)
    }

    pub(super) fn of_reply(text: &str) -> Result<Self, String> {
        let template = Self::parse(text.as_bytes())?;
        if template
            .0
            .iter()
            .any(|part| matches!(part, Part::Random(_)))
        {
            return Err("a reply cannot be {random}".into());
        }
        Ok(template)
    }

    pub(super) fn add_prefix(&mut self) {
        self.0.insert(0, Part::Prefix);
    }

    pub(super) fn spell(&self, choice: Choice<'_>, rng: &mut fastrand::Rng) -> Text {
        let mut text = Text::new();
        for part in &self.0 {
            part.write(choice, rng, &mut text);
        }
        text
    }

    /// Expects a string of the right length. Its bytes are checked up to the first `{text}`, or to the start of a `{value}`.
    pub(super) fn expect(&self, choice: Choice<'_>, rng: &mut fastrand::Rng, script: &mut Script) {
        let mut start = Text::new();
        let mut checked = None;
        let mut unspelt = 0;
        for part in &self.0 {
            match part {
                Part::Text(len) => unspelt += *len as usize,
                Part::Value(lengths) => {
                    let len = value_len(choice.id, lengths);
                    let stamp = stamp(choice.id);
                    let shown = len.min(stamp.len());
                    start.extend_from_slice(&stamp[..shown]);
                    unspelt += len - shown;
                }
                _ => part.write(choice, rng, &mut start),
            }
            if unspelt > 0 {
                checked.get_or_insert(start.len());
            }
        }
        script.then_string(
            &start[..checked.unwrap_or(start.len())],
            start.len() + unspelt,
        );
    }
}
