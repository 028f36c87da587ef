//! Sets of byte strings.

use crate::{Cursor, DoesNotFit, Encoding, Flow, Item, PrefetchStage, Rng, Settings};

/// A structure that can hold a set.
pub trait SetEncoding: Encoding {
    /// Whether `member` is in the set.
    fn contains(&self, member: &[u8]) -> bool;

    /// Adds a member, and says whether it is new.
    fn insert(&mut self, member: &[u8], settings: &Settings) -> Result<bool, DoesNotFit>;

    /// Removes a member, and says whether it was there.
    fn remove(&mut self, member: &[u8]) -> bool;

    /// Visits each member, until `visit` breaks.
    fn for_each(&self, visit: &mut dyn FnMut(Item<'_>) -> Flow) -> Flow;

    /// Visits one member, picked fairly. An empty set visits nothing.
    fn random(&self, rng: &mut Rng, visit: &mut dyn FnMut(Item<'_>));

    /// A copy that shares nothing that can change.
    fn duplicate(&self) -> Box<dyn SetEncoding>;

    /// Hears that `count` members are about to be written, and may prepare or refuse.
    fn reserve(&mut self, _count: usize, _settings: &Settings) -> Result<(), DoesNotFit> {
        Ok(())
    }

    /// As [`HashEncoding::scan`](crate::hash::HashEncoding::scan).
    fn scan(&self, _cursor: Cursor, visit: &mut dyn FnMut(Item<'_>)) -> Cursor {
        let _ = self.for_each(&mut |member| {
            visit(member);
            Flow::Continue(())
        });
        Cursor::START
    }

    /// As [`HashEncoding::has_passed`](crate::hash::HashEncoding::has_passed).
    fn has_passed(&self, _cursor: Cursor, _member: &[u8]) -> Option<bool> {
        None
    }

    /// Starts loading the memory that a lookup of `member` will need.
    fn prefetch(&self, _member: &[u8], _stage: PrefetchStage) {}
}
