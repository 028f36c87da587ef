//! Lists against a `Vec`.

use std::ops::Range;

use proptest::prelude::*;

use super::{Subject, check, item, range_within, run_of_numbers};
use crate::encoding::{Direction, DoesNotFit};
use crate::flow::Flow;
use crate::ladder::Rung;
use crate::list::{End, List};
use crate::settings::Settings;

/// Panics unless the encoding behaves as a list.
pub fn check_list(rung: &Rung<List>) {
    check::<Modelled>(rung);
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Push(End, Vec<u8>),
    /// Numbers, padded to this width.
    PushMany(End, Range<u32>, usize),
    Pop(End, usize),
    Insert(usize, Vec<u8>),
    Replace(usize, Vec<u8>),
    RemoveRange(usize, usize),
    /// A few elements, from an index on.
    RemoveFew(usize, usize),
    /// A part of the list, at one end.
    Trim(End, usize),
    RemoveEqual(Vec<u8>, End, usize),
    Walk(usize),
}

#[derive(Clone)]
pub(super) struct Modelled {
    value: List,
    model: Vec<Vec<u8>>,
}

impl Modelled {
    fn push(&mut self, end: End, element: Vec<u8>, settings: &Settings) -> Result<(), DoesNotFit> {
        (*self.value).push(end, &element, settings)?;
        self.model.insert(
            if end == End::Head {
                0
            } else {
                self.model.len()
            },
            element,
        );
        Ok(())
    }

    fn walked(&self, start: usize, direction: Direction, most: usize) -> Vec<Vec<u8>> {
        let mut elements = Vec::new();
        let _ = self.value.walk(start, direction, &mut |element| {
            elements.push(element.to_vec());
            if elements.len() < most {
                Flow::Continue(())
            } else {
                Flow::Break(())
            }
        });
        elements
    }
}

impl Subject for Modelled {
    type Value = List;
    type Step = Step;

    fn steps() -> impl Strategy<Value = Step> {
        let end = || prop::sample::select(&[End::Head, End::Tail][..]);
        let most = prop::sample::select(&[1, 2, 5, usize::MAX][..]);
        let width = prop::sample::select(&[0, 0, 40, 245, 246][..]);
        prop_oneof![
            10 => (end(), item()).prop_map(|(end, element)| Step::Push(end, element)),
            2 => (end(), run_of_numbers(), width).prop_map(|(end, run, width)| Step::PushMany(end, run, width)),
            5 => (end(), prop_oneof![4 => Just(1), 1 => 1..60_usize]).prop_map(|(end, count)| Step::Pop(end, count)),
            8 => (any::<usize>(), item()).prop_map(|(index, element)| Step::Insert(index, element)),
            5 => (any::<usize>(), item()).prop_map(|(index, element)| Step::Replace(index, element)),
            2 => any::<(usize, usize)>().prop_map(|(one, other)| Step::RemoveRange(one, other)),
            3 => (any::<usize>(), 1..6_usize).prop_map(|(index, count)| Step::RemoveFew(index, count)),
            1 => (end(), any::<usize>()).prop_map(|(end, count)| Step::Trim(end, count)),
            4 => (item(), end(), most).prop_map(|(element, end, most)| Step::RemoveEqual(element, end, most)),
            4 => any::<usize>().prop_map(Step::Walk),
        ]
    }

    fn new(value: List) -> Self {
        Self {
            value,
            model: Vec::new(),
        }
    }

    fn apply(&mut self, step: Step, settings: &Settings) -> Result<(), DoesNotFit> {
        let Self { value, model } = self;
        let len = model.len();
        match step {
            Step::Push(end, element) => self.push(end, element, settings)?,
            Step::PushMany(end, mut run, width) => run.try_for_each(|number| {
                self.push(end, format!("{:width$}", number % 30).into(), settings)
            })?,
            Step::Pop(end, count) => {
                for _ in 0..count {
                    let (mut popped, last) = (None, model.len().checked_sub(1));
                    value.pop(end, &mut |element| popped = Some(element.to_vec()));
                    expect!(
                        "pop",
                        popped,
                        last.map(|last| model.remove(if end == End::Head { 0 } else { last }))
                    );
                }
            }
            Step::Insert(index, element) => {
                (**value).insert(index % (len + 1), &element, settings)?;
                model.insert(index % (len + 1), element);
            }
            Step::Replace(..) if len == 0 => {}
            Step::Replace(index, element) => {
                (**value).replace(index % len, &element, settings)?;
                model[index % len] = element;
            }
            Step::RemoveRange(one, other) => {
                value.remove_range(range_within(len, (one, other)));
                model.drain(range_within(len, (one, other)));
            }
            Step::RemoveFew(index, count) => {
                self.apply(Step::RemoveRange(index, count), settings)?
            }
            Step::Trim(end, count) => {
                let count = count % (len + 1);
                self.apply(
                    Step::RemoveRange(if end == End::Head { 0 } else { len - count }, count),
                    settings,
                )?
            }
            Step::RemoveEqual(element, from, most) => {
                let mut equal: Vec<_> = (0..len).filter(|&index| model[index] == element).collect();
                let count = equal.len().min(most);
                let doomed = if from == End::Head {
                    equal.drain(..count)
                } else {
                    equal.drain(equal.len() - count..)
                };
                doomed.rev().for_each(|index| drop(model.remove(index)));
                expect!(
                    "remove_equal",
                    value.remove_equal(&element, from, most),
                    count
                );
            }
            Step::Walk(start) => {
                let start = start % (len + 2);
                let (forward, backward) = (self.model.get(start..), self.model.get(..=start));
                expect!(
                    "walk forward",
                    self.walked(start, Direction::Forward, 9),
                    forward
                        .unwrap_or_default()
                        .iter()
                        .take(9)
                        .cloned()
                        .collect::<Vec<_>>()
                );
                expect!(
                    "walk backward",
                    self.walked(start, Direction::Backward, usize::MAX),
                    backward
                        .unwrap_or_default()
                        .iter()
                        .rev()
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
            self.walked(0, Direction::Forward, usize::MAX),
            self.model
        );
        expect!("len", self.value.len(), self.model.len());
    }

    fn fork(&self) -> Self {
        self.clone()
    }

    fn value(&self) -> &List {
        &self.value
    }

    fn value_mut(&mut self) -> &mut List {
        &mut self.value
    }

    fn memory(value: &List) -> usize {
        value.memory()
    }

    fn into_value(self) -> List {
        self.value
    }
}
