//! A cache's size and a warm-up's length, as they are given.

use std::fmt;
use std::str::FromStr;

use indicatif::HumanCount;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Size {
    /// Of the distinct keys, or of their bytes.
    Percent(f64),
    Bytes(u64),
    Objects(u64),
}

const UNITS: [(&str, u64); 5] = [
    ("tb", 1 << 40),
    ("gb", 1 << 30),
    ("mb", 1 << 20),
    ("kb", 1 << 10),
    ("b", 1),
];

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const USAGE: &str = "a size is a percentage above 0, up to 100; or bytes, such as 64mb; or objects, such as 5000objects";
        let text = text.to_ascii_lowercase().replace("ib", "b");
        let (number, unit) = text.split_at(
            text.find(|letter: char| letter.is_alphabetic() || letter == '%')
                .unwrap_or(text.len()),
        );
        let number: f64 = number.trim().parse().map_err(|_| USAGE)?;
        let whole = |number: f64| (1.0..1e18).contains(&number).then_some(number as u64);
        let size = match unit.trim() {
            "" | "%" => (number > 0.0 && number <= 100.0).then_some(Self::Percent(number)),
            "objects" | "keys" if number.fract() == 0.0 => whole(number).map(Self::Objects),
            unit => UNITS
                .iter()
                .find(|(name, _)| *name == unit)
                .and_then(|&(_, bytes)| whole(number * bytes as f64))
                .map(Self::Bytes),
        };
        size.ok_or(USAGE)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Objects(count) => HumanCount(count).fmt(f),
            Self::Bytes(bytes) => {
                let fitting = UNITS.iter().find(|(_, unit)| bytes.is_multiple_of(*unit));
                let (name, unit) = fitting.ok_or(fmt::Error)?;
                write!(f, "{}{name}", bytes / unit)
            }
        }
    }
}

/// The requests at the start that are replayed, and not counted.
#[derive(Clone, Copy, Debug)]
pub(super) enum WarmUp {
    Requests(u32),
    Percent(f64),
}

impl WarmUp {
    pub(super) fn of(self, requests: u32) -> u32 {
        match self {
            Self::Requests(count) => count,
            Self::Percent(percent) => share(requests.into(), percent) as u32,
        }
    }
}

impl FromStr for WarmUp {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let warm_up = match text.strip_suffix('%') {
            Some(number) => number
                .parse()
                .ok()
                .filter(|percent| (0.0..100.0).contains(percent))
                .map(Self::Percent),
            None => text.parse().ok().map(Self::Requests),
        };
        warm_up.ok_or("a warm-up is a number of requests, or a share of them such as 20%")
    }
}

/// Rounded down.
pub(super) fn share(total: u64, percent: f64) -> u64 {
    // In whole billionths, because floating point makes 0.57% of 10,000 a little less than 57.
    let billionths = (percent * 1e7).round() as u128;
    (u128::from(total) * billionths / 1_000_000_000) as u64
}
