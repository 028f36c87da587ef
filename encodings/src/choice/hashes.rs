//! The methods of [`Hash`] that choose its encoding.

use super::Encodings;
use crate::hash::Hash;

impl Hash {
    /// An empty hash that is about to get `count` fields.
    pub fn new(count: usize, encodings: &Encodings) -> Self {
        encodings.hash.start(&encodings.settings, |hash| {
            (**hash).reserve(count, &encodings.settings)
        })
    }

    /// Prepares for `count` fields to be written.
    pub fn reserve(&mut self, count: usize, Encodings { hash, settings, .. }: &Encodings) {
        hash.write(self, settings, |hash| (**hash).reserve(count, settings));
    }

    /// Sets a field, and says whether it is new.
    #[inline]
    pub fn insert(
        &mut self,
        field: &[u8],
        value: &[u8],
        Encodings { hash, settings, .. }: &Encodings,
    ) -> bool {
        hash.write(self, settings, |hash| {
            (**hash).insert(field, value, settings)
        })
    }

    /// What Redis calls the rung that it is on.
    #[doc(hidden)]
    pub fn redis_name(&self, encodings: &Encodings) -> &'static str {
        encodings.hash.redis_name(self.name())
    }
}
