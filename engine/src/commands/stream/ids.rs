//! The ways that a command names an entry.

use mortise_encodings::stream::StreamId;
use mortise_store::value::stream::References;

use crate::commands::prelude::*;

pub(super) const INVALID: Error =
    Error::new("ERR Invalid stream ID specified as stream command argument");

pub(super) fn number(text: &[u8]) -> Result<u64, Error> {
    str::from_utf8(text.trim_ascii_start())
        .ok()
        .and_then(|text| text.parse().ok())
        .ok_or(INVALID)
}

fn with_default(word: &[u8], seq: u64) -> Result<StreamId, Error> {
    match memchr::memchr(b'-', word) {
        Some(dash) => Ok(StreamId {
            ms: number(&word[..dash])?,
            seq: number(&word[dash + 1..])?,
        }),
        None => Ok(StreamId {
            ms: number(word)?,
            seq,
        }),
    }
}

/// `ms-seq`, or `ms` for its first id.
pub(super) fn exact(word: &[u8]) -> Result<StreamId, Error> {
    with_default(word, 0)
}

pub(super) fn all(words: Args<'_>) -> Result<Vec<StreamId>, Error> {
    words.iter().map(|word| exact(word)).collect()
}

/// An id, `-` or `+`.
pub(super) fn bound(word: &[u8], seq: u64) -> Result<StreamId, Error> {
    match word {
        b"-" => Ok(StreamId::MIN),
        b"+" => Ok(StreamId::MAX),
        _ => with_default(word, seq),
    }
}

/// The first id of a range. A `(` leaves the named one out.
pub(super) fn start(word: &[u8]) -> Result<StreamId, Error> {
    match word.strip_prefix(b"(") {
        Some(rest) => exact(rest)?
            .next()
            .ok_or(Error::new("ERR invalid start ID for the interval")),
        None => bound(word, 0),
    }
}

/// The last id of a range.
pub(super) fn end(word: &[u8]) -> Result<StreamId, Error> {
    match word.strip_prefix(b"(") {
        Some(rest) => with_default(rest, u64::MAX)?
            .previous()
            .ok_or(Error::new("ERR invalid end ID for the interval")),
        None => bound(word, u64::MAX),
    }
}

pub(super) fn references(keyword: &[u8]) -> Option<References> {
    match keyword {
        b"keepref" => Some(References::Keep),
        b"delref" => Some(References::Delete),
        b"acked" => Some(References::Respect),
        _ => None,
    }
}
