//! The methods of [`ZSet`] that choose its encoding.

use super::Encodings;
use crate::zset::ZSet;

impl ZSet {
    /// An empty sorted set that is about to get `count` members.
    pub fn new(count: usize, encodings: &Encodings) -> Self {
        encodings.zset.start(&encodings.settings, |zset| {
            (**zset).reserve(count, &encodings.settings)
        })
    }

    /// The sorted set of `rows`, which are in order, unless a member is there twice.
    pub fn from_sorted<'a>(
        rows: impl ExactSizeIterator<Item = (&'a [u8], f64)> + Clone,
        encodings: &Encodings,
    ) -> Option<Self> {
        let (settings, mut is_distinct) = (&encodings.settings, false);
        let zset = encodings.zset.start(settings, |zset| {
            (**zset).reserve(rows.len(), settings)?;
            zset.fill(&mut rows.clone(), settings)
                .map(|outcome| is_distinct = outcome)
        });
        is_distinct.then_some(zset)
    }

    /// Prepares for `count` members to be written.
    pub fn reserve(&mut self, count: usize, Encodings { zset, settings, .. }: &Encodings) {
        zset.write(self, settings, |zset| (**zset).reserve(count, settings));
    }

    /// Adds a member or moves it, and returns the score that it had.
    #[inline]
    pub fn insert(
        &mut self,
        member: &[u8],
        score: f64,
        Encodings { zset, settings, .. }: &Encodings,
    ) -> Option<f64> {
        zset.write(self, settings, |zset| {
            (**zset).insert(member, score, settings)
        })
    }

    /// Adds a new member that sorts after all the others.
    pub fn append(
        &mut self,
        member: &[u8],
        score: f64,
        Encodings { zset, settings, .. }: &Encodings,
    ) {
        zset.write(self, settings, |zset| {
            (**zset).append(member, score, settings)
        });
    }

    /// What Redis calls the rung that it is on.
    #[doc(hidden)]
    pub fn redis_name(&self, encodings: &Encodings) -> &'static str {
        encodings.zset.redis_name(self.name())
    }
}
