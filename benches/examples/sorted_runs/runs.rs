//! A sorted set as two sorted lists, each cut into short runs so that a write moves few rows.
//!
//! ```text
//! by score    [ 1 dog, 2 ant ] [ 2 cat, 5 eel, 9 bee ]
//! by member   [ 2 ant, 9 bee, 2 cat ] [ 1 dog, 5 eel ]
//! ```
//!
//! Both lists have every row, and share its member. No run is empty, and each has room for exactly `runs.length` rows. A full
//! run splits in two. Runs are never merged, and a rank is found by adding up their lengths, so there is much to improve.

use std::sync::Arc;

use mortise_engine::encodings::zset::ZSetEncoding;
use mortise_engine::encodings::{
    Corrupt, Direction, DoesNotFit, Encoding, Flow, Item, Parameter, Settings, allocation_size,
    buffer_size,
};

pub(crate) const NAME: &str = "runs";

pub(crate) const LENGTH: Parameter<usize> = Parameter::integer(
    "runs.length",
    128,
    2..=4096,
    "The rows that a run has room for. A set keeps the length that it was made with.",
);

/// Rows compare as the set orders them.
type Row = (f64, Arc<[u8]>);

/// A run, and an index in it.
type Position = (usize, usize);

struct List {
    runs: Vec<Vec<Row>>,
    run_len: usize,
}

impl List {
    /// The position of the first row that is not below, or else the end of the last run.
    fn seek(&self, is_below: impl Fn(&Row) -> bool) -> Position {
        let Some((_, others)) = self.runs.split_last() else {
            return (0, 0);
        };
        let run = others.partition_point(|run| is_below(&run[run.len() - 1]));
        (run, self.runs[run].partition_point(is_below))
    }

    fn insert(&mut self, (run, index): Position, row: Row) {
        if self.runs.is_empty() {
            self.runs.push(Vec::with_capacity(self.run_len));
        }
        self.runs[run].insert(index, row);
        if self.runs[run].len() == self.run_len {
            let mut upper = Vec::with_capacity(self.run_len);
            upper.extend(self.runs[run].drain(self.run_len / 2..));
            self.runs.insert(run + 1, upper);
        }
    }

    fn remove(&mut self, (run, index): Position) -> Row {
        let row = self.runs[run].remove(index);
        if self.runs[run].is_empty() {
            self.runs.remove(run);
        }
        row
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.runs.iter().flatten()
    }

    fn heap_bytes(&self) -> usize {
        buffer_size(&self.runs) + self.runs.len() * allocation_size(self.run_len * size_of::<Row>())
    }
}

/// A derived clone would give each run only the room that it uses.
impl Clone for List {
    fn clone(&self) -> Self {
        let copy = |run: &Vec<Row>| {
            let mut copy = Vec::with_capacity(self.run_len);
            copy.extend_from_slice(run);
            copy
        };
        Self {
            runs: self.runs.iter().map(copy).collect(),
            run_len: self.run_len,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Runs {
    by_score: List,
    by_member: List,
    len: usize,
    member_bytes: usize,
}

/// An `Arc` keeps two counts before its bytes.
fn member_size(member: &[u8]) -> usize {
    allocation_size(2 * size_of::<usize>() + member.len())
}

impl Runs {
    pub(crate) fn new(settings: &Settings) -> Self {
        let list = List {
            runs: Vec::new(),
            run_len: settings.parameters.get(&LENGTH),
        };
        Self {
            by_score: list.clone(),
            by_member: list,
            len: 0,
            member_bytes: 0,
        }
    }

    /// Where `member` is or would be in `by_member`, and its score.
    fn find(&self, member: &[u8]) -> (Position, Option<f64>) {
        let (run, index) = self.by_member.seek(|row| *row.1 < *member);
        let row = self.by_member.runs.get(run).and_then(|run| run.get(index));
        (
            (run, index),
            row.filter(|row| *row.1 == *member).map(|row| row.0),
        )
    }
}

impl Encoding for Runs {
    fn name(&self) -> &'static str {
        NAME
    }

    fn len(&self) -> usize {
        self.len
    }

    fn heap_bytes(&self) -> usize {
        self.by_score.heap_bytes() + self.by_member.heap_bytes() + self.member_bytes
    }

    fn validate(&self) -> Result<(), Corrupt> {
        for list in [&self.by_score, &self.by_member] {
            Corrupt::unless(
                list.runs
                    .iter()
                    .all(|run| (1..list.run_len).contains(&run.len())),
                "a run is empty or full",
            )?;
            Corrupt::unless(list.rows().count() == self.len, "the length is wrong")?;
        }
        Corrupt::unless(
            self.by_score.rows().is_sorted_by(|a, b| a < b),
            "scores are out of order",
        )?;
        Corrupt::unless(
            self.by_member.rows().is_sorted_by(|a, b| a.1 < b.1),
            "members are out of order",
        )?;
        Corrupt::unless(
            self.by_score
                .rows()
                .all(|row| self.score(&row.1) == Some(row.0)),
            "the lists differ",
        )
    }
}

impl ZSetEncoding for Runs {
    fn score(&self, member: &[u8]) -> Option<f64> {
        self.find(member).1
    }

    fn insert(
        &mut self,
        member: &[u8],
        score: f64,
        _: &Settings,
    ) -> Result<Option<f64>, DoesNotFit> {
        let old = self.score(member);
        if old != Some(score) {
            self.remove(member);
            let row: Row = (score, member.into());
            self.by_member.insert(self.find(member).0, row.clone());
            self.by_score
                .insert(self.by_score.seek(|other| *other < row), row);
            self.len += 1;
            self.member_bytes += member_size(member);
        }
        Ok(old)
    }

    fn remove(&mut self, member: &[u8]) -> bool {
        let (position, Some(_)) = self.find(member) else {
            return false;
        };
        let row = self.by_member.remove(position);
        self.by_score
            .remove(self.by_score.seek(|other| *other < row));
        self.len -= 1;
        self.member_bytes -= member_size(member);
        true
    }

    fn walk(
        &self,
        start: usize,
        direction: Direction,
        visit: &mut dyn FnMut(Item<'_>, f64) -> Flow,
    ) -> Flow {
        let (runs, mut index) = (&self.by_score.runs, start);
        let visit = |(score, member): &Row| visit(Item::Bytes(member), *score);
        for (number, run) in runs.iter().enumerate() {
            if index < run.len() {
                let (earlier, later) = (
                    runs[..number].iter().flatten(),
                    runs[number + 1..].iter().flatten(),
                );
                return match direction {
                    Direction::Forward => run[index..].iter().chain(later).try_for_each(visit),
                    Direction::Backward => earlier.chain(&run[..=index]).rev().try_for_each(visit),
                };
            }
            index -= run.len();
        }
        Flow::Continue(())
    }

    fn duplicate(&self) -> Box<dyn ZSetEncoding> {
        Box::new(self.clone())
    }
}
