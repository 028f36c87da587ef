//! Compresses one value.

use std::sync::Arc;

use mortise_encodings::codec::LONGEST_BLOCK;
use mortise_encodings::flat::Rules;
use mortise_encodings::string::Str;

use super::families::{FamilyId, Outcome, WORTH_IT};
use crate::table::database::{Database, Lookup};
use crate::table::entry::{Content, Entry};
use crate::value::compressed::{
    self, BlocksBuilder, Compressed, Kind, LARGEST_COLLECTION, LONGEST_LEFT_PLAIN, Model,
};
use crate::value::object::{Object, Stored};
use crate::value::snapshot;

/// A long string is given up if so many of its first bytes do not shrink.
const TRIED_BYTES: usize = 4 * LONGEST_BLOCK;

/// A value that may be worth compressing.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) kind: Kind,
    pub(super) family: FamilyId,
    /// The length of a string, or the memory of a collection.
    pub(super) bytes: usize,
    value: Stored<'a>,
}

impl<'a> Candidate<'a> {
    #[inline]
    pub(super) fn of(entry: Entry<'a>) -> Option<Self> {
        let value = entry.plain()?;
        let (kind, bytes) = match value {
            Stored::Str(Str::Bytes(bytes)) => (Kind::String, bytes.len()),
            Stored::Str(_) => return None,
            Stored::Other(object) if object.memory() > LARGEST_COLLECTION => return None,
            Stored::Other(object) => (Kind::of(object)?, object.memory()),
        };
        (bytes > LONGEST_LEFT_PLAIN).then(|| Self {
            kind,
            family: FamilyId::of(kind, entry.key()),
            bytes,
            value,
        })
    }

    /// What a codec is given, unless it is a collection that is too large, or that a snapshot is copying.
    pub(super) fn plain_bytes<'b>(self, rules: &Rules, block: &'b mut Vec<u8>) -> Option<&'b [u8]>
    where
        'a: 'b,
    {
        match self.value {
            Stored::Str(Str::Bytes(bytes)) => Some(bytes),
            Stored::Other(object) if !snapshot::is_captured(object) => {
                compressed::flatten(object, rules, block).then_some(block)
            }
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Buffers {
    pub(super) block: Vec<u8>,
    encoded: Vec<u8>,
}

/// For a collection, or a string of up to a block. Returns `None` if it cannot be encoded at all.
pub(super) fn compress(
    lookup: &mut Lookup<'_>,
    model: &Arc<Model>,
    buffers: &mut Buffers,
) -> Option<Outcome> {
    let entry = lookup.get()?;
    let candidate = Candidate::of(entry)?;
    if let Stored::Other(object) = candidate.value {
        candidate.plain_bytes(&model.rules, &mut buffers.block)?;
        if !compressed::survives(object, &model.rules, &mut buffers.block) {
            return None;
        }
    }
    let plain = match candidate.value {
        Stored::Str(Str::Bytes(bytes)) => bytes,
        _ => &buffers.block[..],
    };
    Compressed::write(candidate.kind, plain, model, &mut buffers.encoded);
    let mut outcome = Outcome {
        plain: plain.len(),
        encoded: buffers.encoded.len() - Compressed::HEADER,
        memory_before: candidate.bytes,
        memory_after: candidate.bytes,
    };
    if outcome.encoded > 2 * LONGEST_BLOCK {
        return Some(outcome);
    }
    let after = entry.memory_with(&Content::Compressed(Compressed(&buffers.encoded)));
    let saved = entry.memory().saturating_sub(after).min(candidate.bytes);
    if is_enough(saved, candidate.bytes) && lookup.store_compressed(&mut buffers.encoded, model) {
        outcome.memory_after -= saved;
    }
    Some(outcome)
}

fn is_enough(saved: usize, bytes: usize) -> bool {
    saved as f64 >= bytes as f64 * (1.0 - WORTH_IT)
}

/// A long string that is being compressed, a block in each step. The key keeps its plain value until the last.
pub(super) struct LongString {
    pub(super) database: u16,
    pub(super) family: FamilyId,
    hash: u64,
    builder: BlocksBuilder,
}

impl LongString {
    pub(super) fn start(
        lookup: &mut Lookup<'_>,
        hash: u64,
        family: FamilyId,
        model: Arc<Model>,
    ) -> Option<Self> {
        let database = lookup.database().id;
        let plain = lookup
            .get_mut()?
            .edit(|object| object.share_bytes().cloned())??;
        Some(Self {
            database,
            family,
            hash,
            builder: BlocksBuilder::new(plain, model),
        })
    }

    /// Says whether there is another step to take.
    pub(super) fn step(&mut self) -> bool {
        let is_left = self.builder.step();
        let (passed, encoded) = self.builder.progress();
        let is_hopeless =
            passed >= TRIED_BYTES && !is_enough(passed.saturating_sub(encoded), passed);
        let is_dropped = Arc::strong_count(&self.builder.plain) == 1;
        is_left && !is_hopeless && !is_dropped
    }

    /// Stores the result if it is whole and small enough, and the key still has that string. Returns the plain string with it,
    /// since that may take long to free.
    pub(super) fn finish(self, database: &mut Database) -> (Outcome, Arc<Box<[u8]>>) {
        let (passed, encoded) = self.builder.progress();
        let plain = Arc::clone(&self.builder.plain);
        let mut outcome = Outcome {
            plain: passed,
            encoded,
            memory_before: passed,
            memory_after: passed,
        };
        let mut lookup = database.lookup_hash(self.hash);
        let is_same = |entry: &Entry<'_>| matches!(entry.object(), Some(Object::Shared(own)) if Arc::ptr_eq(own, &plain));
        if let Some(entry) = lookup
            .get()
            .filter(is_same)
            .filter(|_| passed == plain.len())
        {
            let content = Content::Object(self.builder.finish());
            let saved = entry
                .memory()
                .saturating_sub(entry.memory_with(&content))
                .min(passed);
            if is_enough(saved, passed) {
                let expires_at = entry.expires_at();
                lookup.overwrite(content, expires_at);
                outcome.memory_after -= saved;
            }
        }
        (outcome, plain)
    }
}
