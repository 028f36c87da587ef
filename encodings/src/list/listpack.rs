//! A short list: its elements in one listpack.

use std::ops::Range;

use super::{End, ListEncoding};
use crate::listpack::{self, Listpack, encoding_of_rows};
use crate::{Direction, DoesNotFit, Encoding, Flow, Item, Settings};

/// How large a listpack of list elements may grow.
#[derive(Clone, Copy)]
pub(super) struct Capacity {
    pub(super) count: usize,
    pub(super) bytes: usize,
}

impl Capacity {
    #[inline]
    pub(super) fn of(settings: &Settings) -> Self {
        match settings.list_listpack_size {
            // Long elements would make a listpack of a fixed count slow to edit.
            count @ 0.. => Self { count: count.max(1) as usize, bytes: 8 << 10 },
            class => Self { count: usize::MAX, bytes: 2048 << class.unsigned_abs().min(5) },
        }
    }

    #[inline]
    pub(super) fn holds(self, count: usize, bytes: usize) -> bool {
        count <= self.count && bytes <= self.bytes
    }
}

#[derive(Clone, Default)]
pub(super) struct ListpackList(Listpack);

encoding_of_rows!(ListpackList, 1, |list| listpack::validate(list.0.as_bytes()));

impl ListpackList {
    fn admit(&self, element: &[u8], settings: &Settings) -> Result<(), DoesNotFit> {
        let fits = Capacity::of(settings).holds(self.len() + 1, self.0.as_bytes().len() + element.len());
        if fits { Ok(()) } else { Err(DoesNotFit::TooMany) }
    }
}

impl ListEncoding for ListpackList {
    fn insert(&mut self, index: usize, element: &[u8], settings: &Settings) -> Result<(), DoesNotFit> {
        self.admit(element, settings).map(|()| self.0.insert(self.0.seek(index), &[Item::compact(element)]))
    }

    fn replace(&mut self, index: usize, element: &[u8], settings: &Settings) -> Result<(), DoesNotFit> {
        self.admit(element, settings).map(|()| self.0.replace(self.0.seek(index), Item::compact(element)))
    }

    fn remove_range(&mut self, indexes: Range<usize>) {
        self.0.splice(self.0.span(indexes.clone()), indexes.len(), &[]);
    }

    fn remove_equal(&mut self, element: &[u8], from: End, most: usize) -> usize {
        remove_equal(&mut self.0, Item::compact(element), from, most)
    }

    fn walk(&self, start: usize, direction: Direction, visit: &mut dyn FnMut(Item<'_>) -> Flow) -> Flow {
        self.0.walk(start, direction, visit)
    }

    fn duplicate(&self) -> Box<dyn ListEncoding> {
        Box::new(self.clone())
    }
}

/// As [`ListEncoding::remove_equal`], within one listpack.
pub(super) fn remove_equal(listpack: &mut Listpack, element: Item<'_>, from: End, most: usize) -> usize {
    let equal = listpack.iter().filter(|&item| item == element).count();
    let count = equal.min(most);
    let doomed = if from == End::Head { 1..=count } else { equal - count + 1..=equal };
    let mut seen = 0;
    if count > 0 {
        listpack.retain(|item| {
            seen += usize::from(item == element);
            item != element || !doomed.contains(&seen)
        });
    }
    count
}
