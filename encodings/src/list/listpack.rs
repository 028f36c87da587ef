//! A short list: its elements in one listpack.

use std::ops::Range;

use super::pack::{Capacity, Pack};
use super::{End, ListEncoding};
use crate::encoding::{Direction, DoesNotFit, Encoding};
use crate::flow::Flow;
use crate::item::Item;
use crate::listpack::{self, Listpack, encoding_of_rows};
use crate::settings::Settings;

#[derive(Clone, Default)]
pub(super) struct ListpackList(Listpack);

encoding_of_rows!(ListpackList, 1, |list| listpack::validate(
    list.0.as_bytes()
));

impl ListpackList {
    fn admit(&self, element: &[u8], settings: &Settings) -> Result<(), DoesNotFit> {
        let fits =
            Capacity::of(settings).holds(self.len() + 1, self.0.as_bytes().len() + element.len());
        if fits {
            Ok(())
        } else {
            Err(DoesNotFit::TooMany)
        }
    }
}

impl ListEncoding for ListpackList {
    fn insert(
        &mut self,
        index: usize,
        element: &[u8],
        settings: &Settings,
    ) -> Result<(), DoesNotFit> {
        self.admit(element, settings)
            .map(|()| self.0.insert_at(index, Item::compact(element)))
    }

    fn replace(
        &mut self,
        index: usize,
        element: &[u8],
        settings: &Settings,
    ) -> Result<(), DoesNotFit> {
        self.admit(element, settings)
            .map(|()| self.0.replace(self.0.seek(index), Item::compact(element)))
    }

    fn remove_range(&mut self, indexes: Range<usize>) {
        self.0.remove_range(indexes);
    }

    fn remove_equal(&mut self, element: &[u8], from: End, most: usize) -> usize {
        self.0.remove_equal(Item::compact(element), from, most)
    }

    fn walk(
        &self,
        start: usize,
        direction: Direction,
        visit: &mut dyn FnMut(Item<'_>) -> Flow,
    ) -> Flow {
        self.0.walk(start, direction, visit)
    }

    fn duplicate(&self) -> Box<dyn ListEncoding> {
        Box::new(self.clone())
    }
}
