//! A block as an encoding that can only be read.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use super::{Flat, Items, Rules, UNRESERVED, row_count, score_of};
use crate::cursor::Cursor;
use crate::encoding::{Corrupt, Direction, DoesNotFit, Encoding};
use crate::flow::Flow;
use crate::hash::{Hash, HashEncoding};
use crate::item::Item;
use crate::list::{End, List, ListEncoding};
use crate::memory::buffer_size;
use crate::random::Rng;
use crate::set::{Set, SetEncoding};
use crate::settings::Settings;
use crate::zset::{ZSet, ZSetEncoding};

const READ_ONLY: &str = "a view is never lent for a write";

pub(super) struct View<V> {
    block: Vec<u8>,
    rules: Arc<Rules>,
    /// Where each item starts, once one has been asked for by its index.
    offsets: OnceCell<Vec<u16>>,
    /// For what only the real encoding can answer.
    rebuilt: OnceCell<V>,
}

impl<V: Flat> View<V> {
    pub(super) fn new(block: Vec<u8>, rules: &Arc<Rules>) -> Self {
        Self {
            block,
            rules: Arc::clone(rules),
            offsets: OnceCell::new(),
            rebuilt: OnceCell::new(),
        }
    }

    fn items(&self) -> Items<'_> {
        Items::of(&self.block)
    }

    fn item(&self, index: usize) -> &[u8] {
        let offsets = self.offsets.get_or_init(|| {
            let mut items = self.items();
            let next = || {
                let offset = self.block.len() - items.0.len();
                items.next().map(|_| offset as u16)
            };
            std::iter::from_fn(next).collect()
        });
        Items(&self.block[offsets[index].into()..])
            .next()
            .unwrap_or_default()
    }

    fn rebuilt(&self) -> &V {
        self.rebuilt
            .get_or_init(|| V::rebuild(&self.block, &self.rules))
    }

    fn walk_rows(
        &self,
        start: usize,
        direction: Direction,
        visit: impl FnMut(usize) -> Flow,
    ) -> Flow {
        let rows = row_count(&self.block);
        match direction {
            _ if start >= rows => Flow::Continue(()),
            Direction::Forward => (start..rows).try_for_each(visit),
            Direction::Backward => (0..=start).rev().try_for_each(visit),
        }
    }
}

impl<V: Flat + Send + 'static> Encoding for View<V> {
    fn name(&self) -> &'static str {
        let rungs = V::ladder(&self.rules.encodings).registered();
        rungs[usize::from(self.block[0] & !UNRESERVED)].name()
    }

    fn len(&self) -> usize {
        row_count(&self.block)
    }

    fn heap_bytes(&self) -> usize {
        buffer_size(&self.block)
    }

    fn validate(&self) -> Result<(), Corrupt> {
        self.rebuilt().validate()
    }
}

impl HashEncoding for View<Hash> {
    fn get(&self, field: &[u8], visit: &mut dyn FnMut(Item<'_>)) {
        if let Some((_, value)) = self.items().pairs().find(|&(own, _)| own == field) {
            visit(Item::Bytes(value));
        }
    }

    fn for_each(&self, visit: &mut dyn FnMut(Item<'_>, Item<'_>) -> Flow) -> Flow {
        let mut pairs = self.items().pairs();
        pairs.try_for_each(|(field, value)| visit(Item::Bytes(field), Item::Bytes(value)))
    }

    fn random(&self, rng: &mut Rng, visit: &mut dyn FnMut(Item<'_>, Item<'_>)) {
        let row = rng.below(self.len());
        visit(
            Item::Bytes(self.item(2 * row)),
            Item::Bytes(self.item(2 * row + 1)),
        );
    }

    fn scan(&self, cursor: Cursor, visit: &mut dyn FnMut(Item<'_>, Item<'_>)) -> Cursor {
        self.rebuilt().scan(cursor, visit)
    }

    fn duplicate(&self) -> Box<dyn HashEncoding> {
        self.rebuilt().duplicate()
    }

    fn insert(&mut self, _: &[u8], _: &[u8], _: &Settings) -> Result<bool, DoesNotFit> {
        unreachable!("{READ_ONLY}")
    }

    fn remove(&mut self, _: &[u8]) -> bool {
        unreachable!("{READ_ONLY}")
    }
}

impl SetEncoding for View<Set> {
    fn contains(&self, member: &[u8]) -> bool {
        self.items().any(|own| own == member)
    }

    fn for_each(&self, visit: &mut dyn FnMut(Item<'_>) -> Flow) -> Flow {
        self.items().map(Item::Bytes).try_for_each(visit)
    }

    fn random(&self, rng: &mut Rng, visit: &mut dyn FnMut(Item<'_>)) {
        visit(Item::Bytes(self.item(rng.below(self.len()))));
    }

    fn scan(&self, cursor: Cursor, visit: &mut dyn FnMut(Item<'_>)) -> Cursor {
        self.rebuilt().scan(cursor, visit)
    }

    fn duplicate(&self) -> Box<dyn SetEncoding> {
        self.rebuilt().duplicate()
    }

    fn insert(&mut self, _: &[u8], _: &Settings) -> Result<bool, DoesNotFit> {
        unreachable!("{READ_ONLY}")
    }

    fn remove(&mut self, _: &[u8]) -> bool {
        unreachable!("{READ_ONLY}")
    }
}

impl ZSetEncoding for View<ZSet> {
    fn score(&self, member: &[u8]) -> Option<f64> {
        let (_, score) = self.items().pairs().find(|&(own, _)| own == member)?;
        Some(score_of(score))
    }

    fn walk(
        &self,
        start: usize,
        direction: Direction,
        visit: &mut dyn FnMut(Item<'_>, f64) -> Flow,
    ) -> Flow {
        self.walk_rows(start, direction, |row| {
            visit(
                Item::Bytes(self.item(2 * row)),
                score_of(self.item(2 * row + 1)),
            )
        })
    }

    /// Where scores differ, the answer depends on the encoding.
    fn count_below_member(&self, member: &[u8], or_equal: bool) -> usize {
        self.rebuilt().count_below_member(member, or_equal)
    }

    fn scan(&self, cursor: Cursor, visit: &mut dyn FnMut(Item<'_>, f64)) -> Cursor {
        self.rebuilt().scan(cursor, visit)
    }

    fn duplicate(&self) -> Box<dyn ZSetEncoding> {
        self.rebuilt().duplicate()
    }

    fn insert(&mut self, _: &[u8], _: f64, _: &Settings) -> Result<Option<f64>, DoesNotFit> {
        unreachable!("{READ_ONLY}")
    }

    fn remove(&mut self, _: &[u8]) -> bool {
        unreachable!("{READ_ONLY}")
    }
}

impl ListEncoding for View<List> {
    fn walk(
        &self,
        start: usize,
        direction: Direction,
        visit: &mut dyn FnMut(Item<'_>) -> Flow,
    ) -> Flow {
        self.walk_rows(start, direction, |row| visit(Item::Bytes(self.item(row))))
    }

    fn duplicate(&self) -> Box<dyn ListEncoding> {
        self.rebuilt().duplicate()
    }

    fn insert(&mut self, _: usize, _: &[u8], _: &Settings) -> Result<(), DoesNotFit> {
        unreachable!("{READ_ONLY}")
    }

    fn replace(&mut self, _: usize, _: &[u8], _: &Settings) -> Result<(), DoesNotFit> {
        unreachable!("{READ_ONLY}")
    }

    fn remove_range(&mut self, _: Range<usize>) {
        unreachable!("{READ_ONLY}")
    }

    fn remove_equal(&mut self, _: &[u8], _: End, _: usize) -> usize {
        unreachable!("{READ_ONLY}")
    }
}
