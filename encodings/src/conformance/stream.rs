//! Streams against a sorted `Vec`.

use proptest::prelude::*;

use super::{Subject, check, item};
use crate::encoding::{Direction, DoesNotFit};
use crate::flow::Flow;
use crate::ladder::Rung;
use crate::settings::Settings;
use crate::stream::{Log, StreamId};

/// Panics unless the encoding behaves as a stream.
pub fn check_stream(rung: &Rung<Log>) {
    check::<Modelled>(rung);
}

type Entry = (StreamId, Vec<Vec<u8>>);

/// An entry's index, and a small distance from its id.
type Near = (usize, i8);

#[derive(Clone, Debug)]
pub(super) enum Step {
    /// So many entries, whose ids lie 2 to this power apart.
    Append(usize, u32, Vec<[Vec<u8>; 2]>),
    Remove(Near),
    /// So many entries in a row, one by one.
    RemoveMany(usize, usize),
    RemoveLast,
    RemoveFirst(usize),
    Walk(Near),
}

#[derive(Clone)]
pub(super) struct Modelled {
    value: Log,
    model: Vec<Entry>,
}

impl Modelled {
    fn id(&self, (index, distance): Near) -> StreamId {
        let id = self
            .model
            .get(index % (self.model.len() + 1))
            .map_or(0, |entry| u128::from(entry.0));
        id.wrapping_add_signed(distance.into()).into()
    }

    fn walked(&self, from: StreamId, direction: Direction) -> Vec<Entry> {
        let mut entries = Vec::new();
        let _ = self.value.walk(from, direction, &mut |id, words| {
            entries.push((id, words.iter().map(|word| word.to_vec()).collect()));
            Flow::Continue(())
        });
        entries
    }
}

impl Subject for Modelled {
    type Value = Log;
    type Step = Step;

    fn steps() -> impl Strategy<Value = Step> {
        let near = || (any::<usize>(), prop::sample::select(&[0, 0, -1, 1][..]));
        let pairs = prop::collection::vec(
            [
                prop_oneof![4 => Just(b"field".to_vec()), 1 => item()].boxed(),
                item().boxed(),
            ],
            1..3,
        );
        prop_oneof![
            6 => (1..12_usize, 0..110_u32, pairs).prop_map(|(count, gap, pairs)| Step::Append(count, gap, pairs)),
            1 => (100..300_usize, 0..70_u32).prop_map(|(count, gap)| Step::Append(count, gap, vec![[vec![b'f'], vec![b'v']]])),
            1 => (any::<usize>(), 1..60_usize).prop_map(|(index, count)| Step::RemoveMany(index, count)),
            2 => Just(Step::RemoveLast),
            8 => near().prop_map(Step::Remove),
            2 => prop_oneof![0..4_usize, any::<usize>()].prop_map(Step::RemoveFirst),
            3 => near().prop_map(Step::Walk),
        ]
    }

    fn new(value: Log) -> Self {
        Self {
            value,
            model: Vec::new(),
        }
    }

    fn apply(&mut self, step: Step, settings: &Settings) -> Result<(), DoesNotFit> {
        match step {
            Step::Append(count, gap, pairs) => {
                for _ in 0..count {
                    let id = self.model.last().map_or(0, |entry| u128::from(entry.0)) + (1 << gap);
                    let words: Vec<_> = pairs.iter().flatten().map(Vec::as_slice).collect();
                    (*self.value).append(id.into(), &words, settings)?;
                    self.model.push((id.into(), pairs.concat()));
                }
            }
            Step::Remove(near) => {
                let (id, len) = (self.id(near), self.model.len());
                self.model.retain(|entry| entry.0 != id);
                expect!("remove", self.value.remove(id), self.model.len() < len);
            }
            Step::RemoveMany(index, count) => {
                let start = index % (self.model.len() + 1);
                for (id, _) in self.model.drain(start..self.model.len().min(start + count)) {
                    expect!("remove", self.value.remove(id), true);
                }
            }
            Step::RemoveLast => {
                if let Some((id, _)) = self.model.pop() {
                    expect!("remove", self.value.remove(id), true);
                }
            }
            Step::RemoveFirst(count) => self
                .value
                .remove_first(self.model.drain(..count % (self.model.len() + 1)).count()),
            Step::Walk(near) => {
                let (from, entries) = (self.id(near), || self.model.iter());
                expect!(
                    "walk forward",
                    self.walked(from, Direction::Forward),
                    entries()
                        .filter(|entry| entry.0 >= from)
                        .cloned()
                        .collect::<Vec<_>>()
                );
                expect!(
                    "walk backward",
                    self.walked(from, Direction::Backward),
                    entries()
                        .rev()
                        .filter(|entry| entry.0 <= from)
                        .cloned()
                        .collect::<Vec<_>>()
                );
            }
        }
        Ok(())
    }

    fn compare(&self) {
        expect!(
            "walk over all",
            self.walked(StreamId::MIN, Direction::Forward),
            self.model
        );
        expect!("len", self.value.len(), self.model.len());
        let (mut from, mut rest) = (Some(StreamId::MIN), &self.model[..]);
        while let Some((count, bound)) = from.and_then(|from| self.value.next_run(from)) {
            expect!(
                "the entries of a run",
                count,
                rest.partition_point(|entry| entry.0 <= bound)
            );
            expect!("whether a run has entries", count > 0, true);
            (from, rest) = (bound.next(), &rest[count..]);
        }
        expect!("the entries that no run has", rest.len(), 0);
    }

    fn fork(&self) -> Self {
        self.clone()
    }

    fn value(&self) -> &Log {
        &self.value
    }

    fn value_mut(&mut self) -> &mut Log {
        &mut self.value
    }

    fn memory(value: &Log) -> usize {
        value.memory()
    }

    fn into_value(self) -> Log {
        self.value
    }
}
