//! The methods of [`Log`] that choose its encoding.

use super::Encodings;
use crate::stream::{Log, StreamId};

impl Log {
    /// No entries.
    pub fn new(encodings: &Encodings) -> Self {
        encodings.stream.start(&encodings.settings, |_| Ok(()))
    }

    /// Adds an entry whose id is above all that it holds.
    pub fn append(
        &mut self,
        id: StreamId,
        words: &[&[u8]],
        Encodings {
            stream, settings, ..
        }: &Encodings,
    ) {
        stream.write(self, settings, |log| (**log).append(id, words, settings));
    }

    /// What Redis calls the rung that it is on.
    #[doc(hidden)]
    pub fn redis_name(&self, encodings: &Encodings) -> &'static str {
        encodings.stream.redis_name(self.name())
    }
}
