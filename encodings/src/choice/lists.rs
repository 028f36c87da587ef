//! The methods of [`List`] that choose its encoding.

use super::Encodings;
use crate::ladder::Climber;
use crate::list::{End, List};

impl List {
    /// An empty list.
    pub fn new(encodings: &Encodings) -> Self {
        encodings.list.start(&encodings.settings, |_| Ok(()))
    }

    /// Adds an element at one end.
    #[inline]
    pub fn push(&mut self, end: End, element: &[u8], Encodings { list, settings, .. }: &Encodings) {
        list.write(self, settings, |list| (**list).push(end, element, settings));
    }

    /// Puts `element` at `index`, which is at most the length, and moves the later ones up.
    pub fn insert(
        &mut self,
        index: usize,
        element: &[u8],
        Encodings { list, settings, .. }: &Encodings,
    ) {
        list.write(self, settings, |list| {
            (**list).insert(index, element, settings)
        });
    }

    /// Overwrites the element at `index`, which lies within the list.
    pub fn replace(
        &mut self,
        index: usize,
        element: &[u8],
        Encodings { list, settings, .. }: &Encodings,
    ) {
        list.write(self, settings, |list| {
            (**list).replace(index, element, settings)
        });
    }

    /// Moves a list that has shrunk back down its ladder.
    #[inline]
    pub fn settle(&mut self, Encodings { list, settings, .. }: &Encodings) {
        if self.has_shrunk(settings) && !list.small().is_empty() && !self.is_empty() {
            *self = list.start(settings, |lower| self.copy_into(lower, settings));
        }
    }

    /// What Redis calls the rung that it is on.
    #[doc(hidden)]
    pub fn redis_name(&self, encodings: &Encodings) -> &'static str {
        encodings.list.redis_name(self.name())
    }
}
