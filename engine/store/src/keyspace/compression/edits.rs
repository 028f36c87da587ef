//! What the write path does about compression.

use std::sync::Arc;

use mortise_encodings::flat::Rules;

use super::encoding::{self, Buffers};
use crate::table::database::Lookup;
use crate::table::entry::Entry;
use crate::table::mark::Countdown;
use crate::value::compressed::{self, Model};
use crate::value::object::Object;

pub(in crate::keyspace) struct Edits {
    /// None if there is no codec.
    rules: Option<Arc<Rules>>,
    /// By how many more bytes values may grow by being decoded, and stay so.
    pub(super) room: usize,
    /// The model of a value that has been decoded without room.
    model: Option<Arc<Model>>,
}

impl Edits {
    pub(in crate::keyspace) fn new(rules: Option<Arc<Rules>>) -> Self {
        Self {
            rules,
            room: usize::MAX,
            model: None,
        }
    }

    pub(in crate::keyspace) fn forget(&mut self) {
        self.model = None;
    }

    /// A collection as it would come back from compression, if it has stayed plain only for want of a model that shrinks it.
    ///
    /// A table keeps traces of its history, which show in its size and order after more writes. Compression removes them. So
    /// they are removed here too, or a client could tell whether its value was compressed.
    pub(in crate::keyspace) fn rebuilt(&self, entry: Entry<'_>) -> Option<Object> {
        let object = entry
            .object()
            .filter(|_| entry.countdown() <= Countdown::WAITING)?;
        compressed::rebuilt(object, self.rules.as_ref()?)
    }

    /// Counts a value that has been decoded for a write.
    pub(in crate::keyspace) fn note_decoding(&mut self, growth: usize, model: Option<Arc<Model>>) {
        match self.room.checked_sub(growth) {
            Some(room) => self.room = room,
            None => self.model = model,
        }
    }

    #[inline]
    pub(in crate::keyspace) fn must_compress(&self) -> bool {
        self.model.is_some()
    }

    /// Compresses a key's value after a write. If the key has gone, its value may be about to get another, as in `RENAME`.
    #[cold]
    pub(in crate::keyspace) fn compress(&mut self, lookup: &mut Lookup<'_>) {
        if let Some(model) = self.model.take_if(|_| lookup.exists()) {
            encoding::compress(lookup, &model, &mut Buffers::default());
        }
    }
}
