//! Consecutive entries in one listpack, in Redis's layout.
//!
//! An id is kept as its difference from the block's first, and an entry whose fields are those of the
//! block's first keeps only its values. A removed entry is marked, and stays until the whole block goes.
//!
//! ```text
//! head    | live | removed | n | field 1 .. field n | 0 |
//! entry   | flags | ms - first ms | seq - first seq | value 1 .. value n | items before this one |
//!     or  | flags | ms - first ms | seq - first seq | m | field 1 | value 1 | .. | items before this one |
//! ```

use super::StreamId;
use crate::encoding::{Corrupt, Direction};
use crate::flow::Flow;
use crate::item::Item;
use crate::listpack::{self, Items, Listpack};

const REMOVED: i64 = 1;
const SAME_FIELDS: i64 = 2;

#[derive(Clone)]
pub(super) struct Block {
    listpack: Listpack,
    pub(super) first: StreamId,
    /// The last entry's id, removed or not.
    pub(super) last: StreamId,
}

/// An entry's position, and what its first items say.
#[derive(Clone, Copy)]
struct Row {
    at: usize,
    flags: i64,
    id: StreamId,
    /// The offset after the id.
    body: usize,
}

#[inline]
fn int(items: &mut Items<'_>) -> i64 {
    items.next().and_then(Item::to_int).unwrap_or(0)
}

impl Block {
    /// A block with no entry yet, for one that has this id and these fields and values.
    pub(super) fn new(first: StreamId, words: &[&[u8]]) -> Self {
        let fields = words.iter().step_by(2).map(|field| Item::compact(field));
        let head: Vec<_> = [0, 0, fields.len() as i64]
            .map(Item::Int)
            .into_iter()
            .chain(fields)
            .chain([Item::Int(0)])
            .collect();
        let mut listpack = Listpack::default();
        listpack.insert(Listpack::FIRST, &head);
        Self {
            listpack,
            first,
            last: first,
        }
    }

    /// The numbers of live and of removed entries.
    pub(super) fn counts(&self) -> (usize, usize) {
        let mut items = self.listpack.items_from(Listpack::FIRST);
        (int(&mut items) as usize, int(&mut items) as usize)
    }

    pub(super) fn size(&self) -> usize {
        self.listpack.as_bytes().len()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.listpack.heap_bytes()
    }

    pub(super) fn append(&mut self, id: StreamId, words: &[&[u8]]) {
        let has_same_fields = self
            .fields()
            .eq(words.iter().step_by(2).map(|field| Item::Bytes(field)));
        let deltas = [
            id.ms.wrapping_sub(self.first.ms),
            id.seq.wrapping_sub(self.first.seq),
        ];
        let mut items = Vec::with_capacity(words.len() + 5);
        items.extend(
            [
                if has_same_fields { SAME_FIELDS } else { 0 },
                deltas[0] as i64,
                deltas[1] as i64,
            ]
            .map(Item::Int),
        );
        items.extend((!has_same_fields).then_some(Item::Int(words.len() as i64 / 2)));
        let stride = usize::from(has_same_fields);
        items.extend(
            words[stride..]
                .iter()
                .step_by(1 + stride)
                .map(|word| Item::compact(word)),
        );
        items.push(Item::Int(items.len() as i64));
        self.listpack.insert(self.listpack.end(), &items);
        self.last = id;
        let (live, removed) = self.counts();
        self.set_counts(live + 1, removed);
    }

    /// Drops the removed entries.
    pub(super) fn compact(&mut self) {
        let mut compact = Self::new(self.first, &[]);
        let _ = self.walk(self.first, Direction::Forward, &mut |id, items| {
            let words: Vec<_> = items.iter().map(|item| item.to_vec()).collect();
            compact.append(id, &words.iter().map(Vec::as_slice).collect::<Vec<_>>());
            Flow::Continue(())
        });
        *self = compact;
    }

    /// Removes up to `most` live entries that `is_doomed` accepts, from the front, and counts them.
    pub(super) fn remove(&mut self, most: usize, is_doomed: impl Fn(StreamId) -> bool) -> usize {
        let rows: Vec<_> = self
            .live_rows()
            .filter(|row| is_doomed(row.id))
            .take(most)
            .collect();
        // Flags always take one byte, so no offset moves.
        rows.iter().for_each(|row| {
            self.listpack
                .replace(row.at, Item::Int(row.flags | REMOVED))
        });
        let (live, removed) = self.counts();
        self.set_counts(live - rows.len(), removed + rows.len());
        rows.len()
    }

    /// Visits the live entries from `from` on, until `visit` breaks.
    pub(super) fn walk(
        &self,
        from: StreamId,
        direction: Direction,
        visit: &mut dyn FnMut(StreamId, &[Item<'_>]) -> Flow,
    ) -> Flow {
        let mut words = Vec::new();
        let visit_row = |row: Row| {
            let mut items = self.listpack.items_from(row.body);
            words.clear();
            if row.flags & SAME_FIELDS == 0 {
                let count = 2 * int(&mut items) as usize;
                words.extend(items.take(count));
            } else {
                words.extend(self.fields().zip(items).flat_map(<[_; 2]>::from));
            }
            visit(row.id, &words)
        };
        match direction {
            Direction::Forward => self
                .live_rows()
                .skip_while(|row| row.id < from)
                .try_for_each(visit_row),
            Direction::Backward => self
                .live_rows()
                .take_while(|row| row.id <= from)
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
                .try_for_each(visit_row),
        }
    }

    pub(super) fn validate(&self) -> Result<(), Corrupt> {
        listpack::validate(self.listpack.as_bytes())?;
        let ids: Vec<_> = self.live_rows().map(|row| row.id).collect();
        Corrupt::unless(
            !ids.is_empty() && ids.len() == self.counts().0,
            "a block is empty or miscounted",
        )?;
        let is_within = ids.iter().all(|id| (self.first..=self.last).contains(id));
        Corrupt::unless(
            is_within && ids.is_sorted_by(|a, b| a < b),
            "a block is out of order",
        )
    }

    fn fields(&self) -> impl Iterator<Item = Item<'_>> {
        let mut items = self
            .listpack
            .items_from(self.listpack.skip(Listpack::FIRST, 2));
        let count = int(&mut items) as usize;
        items.take(count)
    }

    fn live_rows(&self) -> impl Iterator<Item = Row> {
        let fields = self.fields().count();
        let mut items = self
            .listpack
            .items_from(self.listpack.skip(Listpack::FIRST, fields + 4));
        let rows = std::iter::from_fn(move || {
            let (at, flags) = (items.offset(), items.next()?.to_int()?);
            let ms = self.first.ms.wrapping_add(int(&mut items) as u64);
            let id = StreamId {
                ms,
                seq: self.first.seq.wrapping_add(int(&mut items) as u64),
            };
            let row = Row {
                at,
                flags,
                id,
                body: items.offset(),
            };
            let words = if flags & SAME_FIELDS == 0 {
                2 * int(&mut items) as usize
            } else {
                fields
            };
            items.nth(words).map(|_| row)
        });
        rows.filter(|row| row.flags & REMOVED == 0)
    }

    fn set_counts(&mut self, live: usize, removed: usize) {
        self.listpack.splice(
            self.listpack.span(0..2),
            2,
            &[live, removed].map(|count| Item::Int(count as i64)),
        );
    }
}
