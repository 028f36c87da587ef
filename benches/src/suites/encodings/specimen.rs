//! Values of any type and encoding, filled and ready to be timed.

use std::rc::Rc;

use mortise_encodings::{Ladder, Rung, Settings};

/// Does something to a value, given one of its items and that item's index.
type Operation<V> = fn(&mut V, &[u8], usize, &Settings) -> bool;

/// What items look like.
#[derive(Clone, Copy)]
pub struct Shape {
    /// Its part of a job's path.
    pub name: &'static str,
    pub(super) about: &'static str,
    pub(super) item: fn(usize) -> String,
}

pub(super) struct Kind<V: 'static> {
    pub(super) name: &'static str,
    pub(super) shapes: &'static [Shape],
    /// Whether items are added in the order of their indexes, and not at random.
    pub(super) is_sequence: bool,
    pub(super) memory: fn(&V) -> usize,
    pub(super) add: Operation<V>,
    pub(super) operations: &'static [(&'static str, Operation<V>)],
}

type Fill = dyn Fn(&Batch, usize, &Settings) -> Option<Box<dyn Specimen>>;

/// An encoding, with a shape of item.
#[derive(Clone)]
pub struct Entrant {
    /// The type of value.
    pub kind: &'static str,
    /// What its items look like.
    pub shape: Shape,
    /// The encoding.
    pub name: &'static str,
    /// Whether it takes any number of items.
    pub is_large: bool,
    /// In the order in which they must be run.
    pub operations: Vec<&'static str>,
    is_sequence: bool,
    fill: Rc<Fill>,
}

/// Items, side by side, so that fetching the next costs next to nothing.
#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    /// For each item: which of the values it is for, its index, and where it ends.
    marks: Vec<[u32; 3]>,
}

/// Some values that hold the same items.
pub trait Specimen {
    /// All that they own.
    fn memory(&self) -> usize;

    /// Runs an operation on each item of `batch`, and says whether all answers were right.
    fn run(&mut self, operation: usize, batch: &Batch) -> bool;
}

struct Values<V: 'static> {
    kind: &'static Kind<V>,
    values: Vec<V>,
    settings: Settings,
}

impl Batch {
    fn of(shape: Shape, positions: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut batch = Self::default();
        for (value, index) in positions {
            batch.bytes.extend((shape.item)(index).bytes());
            batch
                .marks
                .push([value, index, batch.bytes.len()].map(|number| number as u32));
        }
        batch
    }

    fn all(&self, mut operation: impl FnMut(usize, &[u8], usize) -> bool) -> bool {
        let mut start = 0;
        self.marks.iter().all(|&[value, index, end]| {
            let item = &self.bytes[std::mem::replace(&mut start, end as usize)..end as usize];
            operation(value as usize, item, index as usize)
        })
    }
}

impl<V> Specimen for Values<V> {
    fn memory(&self) -> usize {
        self.values.iter().map(self.kind.memory).sum()
    }

    fn run(&mut self, operation: usize, batch: &Batch) -> bool {
        let operation = self.kind.operations[operation].1;
        batch.all(|value, item, index| {
            operation(&mut self.values[value], item, index, &self.settings)
        })
    }
}

impl<V> Kind<V> {
    pub(super) fn entrants(&'static self, ladder: &Ladder<V>) -> Vec<Entrant> {
        let entrant = |shape: Shape, rung: Rung<V>| Entrant {
            kind: self.name,
            shape,
            name: rung.name(),
            is_large: rung.is_large(),
            operations: self.operations.iter().map(|&(name, _)| name).collect(),
            is_sequence: self.is_sequence,
            fill: Rc::new(move |items, copies, settings| {
                let filled = |_| {
                    let mut value = rung.make(settings);
                    items
                        .all(|_, item, index| (self.add)(&mut value, item, index, settings))
                        .then_some(value)
                };
                let values = (0..copies).map(filled).collect::<Option<_>>()?;
                Some(Box::new(Values {
                    kind: self,
                    values,
                    settings: settings.clone(),
                }))
            }),
        };
        self.shapes
            .iter()
            .flat_map(|&shape| {
                ladder
                    .registered()
                    .iter()
                    .map(move |&rung| entrant(shape, rung))
            })
            .collect()
    }
}

impl Entrant {
    /// The items of a value, in the order in which they are added.
    pub fn items(&self, size: usize, rng: &mut fastrand::Rng) -> Batch {
        let mut indexes: Vec<_> = (0..size).collect();
        if !self.is_sequence {
            rng.shuffle(&mut indexes);
        }
        Batch::of(self.shape, indexes.into_iter().map(|index| (0, index)))
    }

    /// `count` items, picked at random from `copies` values of `size`.
    pub fn probes(
        &self,
        count: usize,
        copies: usize,
        size: usize,
        rng: &mut fastrand::Rng,
    ) -> Batch {
        Batch::of(
            self.shape,
            (0..count).map(|_| (rng.usize(..copies), rng.usize(..size))),
        )
    }

    /// Makes values, unless the encoding refuses an item. A small one is let grow past its usual limit.
    pub fn fill(
        &self,
        items: &Batch,
        copies: usize,
        settings: &Settings,
    ) -> Option<Box<dyn Specimen>> {
        let mut settings = settings.clone();
        if !self.is_large {
            let most = items.marks.len() + 1;
            for limits in [
                &mut settings.hash_listpack,
                &mut settings.set_listpack,
                &mut settings.zset_listpack,
            ] {
                limits.entries = most;
            }
            (settings.set_intset_entries, settings.list_listpack_size) = (most, most as i32);
        }
        (self.fill)(items, copies, &settings)
    }
}
