//! A vector in pages, so that to grow it never copies more than one.

use std::ops::{Index, IndexMut};

use crate::defrag::Defrag;
use crate::flow::Flow;
use crate::memory::allocation_size;

/// Every page but the last is full, and none is empty.
#[derive(Clone)]
pub(crate) struct PagedVec<T> {
    pages: Vec<Vec<T>>,
    len: usize,
}

impl<T> Default for PagedVec<T> {
    fn default() -> Self {
        Self {
            pages: Vec::new(),
            len: 0,
        }
    }
}

impl<T> PagedVec<T> {
    /// The items in a page of 8 to 16 KiB.
    const PAGE: usize = (8192 / size_of::<T>()).next_power_of_two();

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        self.pages.get(index / Self::PAGE)?.get(index % Self::PAGE)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.pages.iter().flatten()
    }

    pub(crate) fn push(&mut self, item: T) {
        if self.len.is_multiple_of(Self::PAGE) {
            make_room(&mut self.pages, usize::MAX);
            self.pages.push(Vec::new());
        }
        let page = &mut self.pages[self.len / Self::PAGE];
        make_room(page, Self::PAGE);
        page.push(item);
        self.len += 1;
    }

    /// Takes out an item, and puts the last in its place.
    pub(crate) fn swap_remove(&mut self, index: usize) -> T {
        self.len -= 1;
        let page = &mut self.pages[self.len / Self::PAGE];
        let last = page.pop().expect("no page is empty");
        give_back(page);
        if page.is_empty() {
            self.pages.pop();
            give_back(&mut self.pages);
        }
        if index == self.len {
            last
        } else {
            std::mem::replace(&mut self[index], last)
        }
    }

    /// Its own memory, without what the items own.
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        let Some((last, full)) = self.pages.split_last() else {
            return 0;
        };
        allocation_size(self.pages.capacity() * size_of::<Vec<T>>())
            + full.len() * allocation_size(Self::PAGE * size_of::<T>())
            + allocation_size(last.capacity() * size_of::<T>())
    }

    /// Moves its pages, and has `visit` move what each item owns.
    pub(crate) fn defragment(
        &mut self,
        defrag: &mut Defrag<'_>,
        mut visit: impl FnMut(&mut Defrag<'_>, &mut T) -> Flow,
    ) -> Flow {
        defrag.each(self.pages.len(), |defrag, number| {
            let page = &mut self.pages[number];
            defrag.each(page.len(), |defrag, index| visit(defrag, &mut page[index]))?;
            defrag.vec(page);
            Flow::Continue(())
        })?;
        defrag.vec(&mut self.pages);
        Flow::Continue(())
    }
}

/// Doubles a full vector, but from one item on and not past `most`.
fn make_room<T>(items: &mut Vec<T>, most: usize) {
    if items.len() == items.capacity() {
        items.reserve_exact(items.len().clamp(1, most - items.len()));
    }
}

fn give_back<T>(items: &mut Vec<T>) {
    if items.len() <= items.capacity() / 4 {
        items.shrink_to(items.len() * 2);
    }
}

impl<T> Index<usize> for PagedVec<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.pages[index / Self::PAGE][index % Self::PAGE]
    }
}

impl<T> IndexMut<usize> for PagedVec<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.pages[index / Self::PAGE][index % Self::PAGE]
    }
}

impl<T> FromIterator<T> for PagedVec<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut all = Self::default();
        items.into_iter().for_each(|item| all.push(item));
        all
    }
}
