//! The parameters that an encoding or an eviction policy declares. Each becomes a directive.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// A parameter whose value is a `T`. Its name is that of its part, a dot, and a word or two, all in lower case.
///
/// ```
/// use mortise_encodings::{Parameter, Parameters};
///
/// const WINDOW: Parameter<f64> = Parameter::number("mine.window-ratio", 0.01, 0.0..=1.0, "The window's share of the cache.");
///
/// let mut values = Parameters::default();
/// assert_eq!(values.get(&WINDOW), 0.01);
/// values.set(&WINDOW.declaration(), "0.2").unwrap();
/// assert_eq!(values.get(&WINDOW), 0.2);
/// ```
pub struct Parameter<T> {
    declaration: Declaration,
    read: fn(&Declaration, f64) -> T,
}

/// A [`Parameter`] of any type, as its part lists it.
#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    name: &'static str,
    help: &'static str,
    kind: Kind,
    /// Every value is kept as a number. That of a word is its index.
    default: f64,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Number(f64, f64),
    Integer(u32, u32),
    Word(&'static [&'static str]),
}

impl<T> Parameter<T> {
    const fn new(
        name: &'static str,
        help: &'static str,
        kind: Kind,
        default: f64,
        read: fn(&Declaration, f64) -> T,
    ) -> Self {
        let mut dots = 0;
        let mut rest = name.as_bytes();
        while let [byte, later @ ..] = rest {
            assert!(
                matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.'),
                "a parameter's name has lower-case letters, digits, dashes and a dot"
            );
            dots += (*byte == b'.') as usize;
            rest = later;
        }
        assert!(dots == 1, "a parameter's name is `part.name`");
        Self {
            declaration: Declaration {
                name,
                help,
                kind,
                default,
            },
            read,
        }
    }

    /// What its part lists.
    pub const fn declaration(&self) -> Declaration {
        self.declaration
    }
}

impl Parameter<f64> {
    /// A number within a range.
    pub const fn number(
        name: &'static str,
        default: f64,
        range: RangeInclusive<f64>,
        help: &'static str,
    ) -> Self {
        let (least, most) = (*range.start(), *range.end());
        assert!(
            least <= default && default <= most,
            "the default is out of range"
        );
        Self::new(
            name,
            help,
            Kind::Number(least, most),
            default,
            |_, value| value,
        )
    }
}

impl Parameter<usize> {
    /// A whole number within a range.
    pub const fn integer(
        name: &'static str,
        default: u32,
        range: RangeInclusive<u32>,
        help: &'static str,
    ) -> Self {
        let (least, most) = (*range.start(), *range.end());
        assert!(
            least <= default && default <= most,
            "the default is out of range"
        );
        Self::new(
            name,
            help,
            Kind::Integer(least, most),
            default as f64,
            |_, value| value as usize,
        )
    }
}

impl Parameter<bool> {
    /// `yes` or `no`.
    pub const fn flag(name: &'static str, default: bool, help: &'static str) -> Self {
        Self::new(
            name,
            help,
            Kind::Word(&["no", "yes"]),
            default as u8 as f64,
            |_, value| value == 1.0,
        )
    }
}

impl Parameter<&'static str> {
    /// One of some words. The first is the default.
    pub const fn word(
        name: &'static str,
        words: &'static [&'static str],
        help: &'static str,
    ) -> Self {
        assert!(!words.is_empty(), "there is no word to choose");
        Self::new(name, help, Kind::Word(words), 0.0, |declaration, value| {
            declaration.word(value).unwrap_or_default()
        })
    }
}

impl Declaration {
    /// The name of its directive, such as `s3fifo.small-ratio`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it does.
    pub fn help(&self) -> &'static str {
        self.help
    }

    /// The values that it takes, such as `a number from 0 to 1`.
    pub fn takes(&self) -> String {
        match self.kind {
            Kind::Number(least, most) => format!("a number from {least} to {most}"),
            Kind::Integer(least, most) => format!("an integer from {least} to {most}"),
            Kind::Word(words) => words.join(" or "),
        }
    }

    fn word(&self, value: f64) -> Option<&'static str> {
        match self.kind {
            Kind::Word(words) => words.get(value as usize).copied(),
            _ => None,
        }
    }

    fn parse(&self, text: &str) -> Option<f64> {
        match self.kind {
            Kind::Number(least, most) => text
                .parse()
                .ok()
                .filter(|value| (least..=most).contains(value)),
            Kind::Integer(least, most) => text
                .parse()
                .ok()
                .filter(|value| (least..=most).contains(value))
                .map(f64::from),
            Kind::Word(words) => words
                .iter()
                .position(|word| word.eq_ignore_ascii_case(text))
                .map(|index| index as f64),
        }
    }
}

/// The values that parameters have been given. Reading one is a search by name, so keep what a hot path needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parameters(Option<Arc<BTreeMap<&'static str, u64>>>);

impl Parameters {
    /// The value of a parameter, or else its default.
    pub fn get<T>(&self, parameter: &Parameter<T>) -> T {
        (parameter.read)(&parameter.declaration, self.number(&parameter.declaration))
    }

    /// The same, as `CONFIG GET` gives it.
    pub fn text(&self, declaration: &Declaration) -> String {
        let value = self.number(declaration);
        declaration
            .word(value)
            .map_or_else(|| value.to_string(), String::from)
    }

    /// Gives a parameter a value, or says which values it takes.
    pub fn set(&mut self, declaration: &Declaration, text: &str) -> Result<(), String> {
        let value = declaration
            .parse(text)
            .ok_or_else(|| format!("argument must be {}", declaration.takes()))?;
        Arc::make_mut(self.0.get_or_insert_default()).insert(declaration.name, value.to_bits());
        Ok(())
    }

    /// Values for some parameters, each of them the default or one of its extremes.
    #[cfg(any(test, feature = "conformance"))]
    #[doc(hidden)]
    pub fn drawn(declarations: &[Declaration], rng: &mut crate::Rng) -> Self {
        let values = declarations.iter().map(|declaration| {
            let (least, most) = match declaration.kind {
                Kind::Number(least, most) => (least, most),
                Kind::Integer(least, most) => (least.into(), most.into()),
                Kind::Word(words) => (rng.below(words.len()) as f64, (words.len() - 1) as f64),
            };
            (
                declaration.name,
                [declaration.default, least, most][rng.below(3)].to_bits(),
            )
        });
        Self(Some(Arc::new(values.collect())))
    }

    fn number(&self, declaration: &Declaration) -> f64 {
        let bits = self
            .0
            .as_ref()
            .and_then(|values| values.get(declaration.name));
        bits.map_or(declaration.default, |&bits| f64::from_bits(bits))
    }
}
