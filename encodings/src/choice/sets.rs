//! The methods of [`Set`] that choose its encoding.

use super::Encodings;
use crate::encoding::DoesNotFit;
use crate::set::Set;

impl Set {
    /// An empty set that is about to get `count` members, starting with `first`.
    pub fn new(first: &[u8], count: usize, encodings: &Encodings) -> Self {
        encodings.set.start(&encodings.settings, |set| {
            if set.admits(first) {
                (**set).reserve(count, &encodings.settings)
            } else {
                Err(DoesNotFit::Item)
            }
        })
    }

    /// Prepares for `count` members to be written.
    pub fn reserve(&mut self, count: usize, Encodings { set, settings, .. }: &Encodings) {
        set.write(self, settings, |set| (**set).reserve(count, settings));
    }

    /// Adds a member, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, member: &[u8], Encodings { set, settings, .. }: &Encodings) -> bool {
        set.write(self, settings, |set| (**set).insert(member, settings))
    }

    /// What Redis calls the rung that it is on.
    #[doc(hidden)]
    pub fn redis_name(&self, encodings: &Encodings) -> &'static str {
        encodings.set.redis_name(self.name())
    }
}
