//! Lists of byte strings.

mod chunktree;
mod listpack;
mod node;
mod pack;
mod quicklist;

use std::ops::Range;

use chunktree::ChunkTree;
use listpack::ListpackList;
use quicklist::Quicklist;

use crate::encoding::{Direction, DoesNotFit, Encoding};
use crate::flow::Flow;
use crate::item::Item;
use crate::ladder::Rung;
use crate::ladder::{Climber, until_refused, value};
use crate::settings::Settings;

pub(crate) const RUNGS: &[Rung<List>] = &[
    Rung::small("listpack", |_| {
        List(Form::Listpack(ListpackList::default()))
    }),
    Rung::large("quicklist", |settings| {
        List::boxed(Quicklist::new(settings))
    }),
    Rung::large("chunktree", |settings| {
        List::boxed(ChunkTree::new(settings))
    }),
];

/// One end of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// Index 0, which commands call `LEFT`.
    Head,
    /// The last index, which commands call `RIGHT`.
    Tail,
}

/// A structure that can hold a list.
pub trait ListEncoding: Encoding {
    /// Puts `element` at `index`, which is at most the length, and moves the later ones up.
    fn insert(
        &mut self,
        index: usize,
        element: &[u8],
        settings: &Settings,
    ) -> Result<(), DoesNotFit>;

    /// Overwrites the element at `index`, which lies within the list.
    fn replace(
        &mut self,
        index: usize,
        element: &[u8],
        settings: &Settings,
    ) -> Result<(), DoesNotFit>;

    /// Removes the elements at `indexes`, which lie within the list.
    fn remove_range(&mut self, indexes: Range<usize>);

    /// Removes up to `most` elements that equal `element`, nearest to `from` first, and counts them.
    fn remove_equal(&mut self, element: &[u8], from: End, most: usize) -> usize;

    /// Visits elements from `start` on, until `visit` breaks. An index past the end visits nothing.
    fn walk(
        &self,
        start: usize,
        direction: Direction,
        visit: &mut dyn FnMut(Item<'_>) -> Flow,
    ) -> Flow;

    /// A copy that shares nothing that can change.
    fn duplicate(&self) -> Box<dyn ListEncoding>;

    /// Adds an element at one end.
    fn push(&mut self, end: End, element: &[u8], settings: &Settings) -> Result<(), DoesNotFit> {
        self.insert(
            if end == End::Head { 0 } else { self.len() },
            element,
            settings,
        )
    }

    /// Shows `visit` the element at one end, and removes it. An empty list visits nothing.
    fn pop(&mut self, end: End, visit: &mut dyn FnMut(Item<'_>)) {
        let Some(last) = self.len().checked_sub(1) else {
            return;
        };
        let index = if end == End::Head { 0 } else { last };
        let _ = self.walk(index, Direction::Forward, &mut |element| {
            visit(element);
            Flow::Break(())
        });
        self.remove_range(index..index + 1);
    }

    /// Whether the list has shrunk so far that it should move back down its ladder.
    fn has_shrunk(&self, _settings: &Settings) -> bool {
        false
    }
}

value! {
    /// A list, on whichever rung it has reached.
    List: ListEncoding, [Listpack(ListpackList)]
}

impl Climber for List {
    fn copy_into(&self, empty: &mut Self, settings: &Settings) -> Result<(), DoesNotFit> {
        let mut outcome = Ok(());
        let _ = self.walk(0, Direction::Forward, &mut |element| {
            until_refused(
                &mut outcome,
                element.with_bytes(|element| (**empty).push(End::Tail, element, settings)),
            )
        });
        outcome
    }
}
