//! A table laid out as rows of text, for any form of report.

use super::noise::Estimate;
use crate::results::{Cell, Layout, Source, Table};

pub(super) struct Grid {
    pub(super) headings: Vec<String>,
    pub(super) rows: Vec<(String, Vec<Entry>)>,
    /// The remarks, which entries refer to by number, from 1.
    pub(super) notes: Vec<String>,
}

#[derive(Default)]
pub(super) struct Entry {
    pub(super) text: String,
    /// Half the distance from the lowest sample to the highest, in percent of the median.
    pub(super) spread: Option<u64>,
    pub(super) is_best: bool,
    pub(super) note: Option<usize>,
}

impl Entry {
    pub(super) fn text(text: &str) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }
}

/// Whether a cell leads all its rivals by more than the noise.
fn is_best(table: &Table, cell: &Cell) -> bool {
    let is_rival = |other: &&Cell| {
        if table.has_rival_cases {
            other.subject == cell.subject && other.case != cell.case
        } else {
            other.case == cell.case
                && other.subject != cell.subject
                && !table.is_reference(&other.subject)
        }
    };
    let mut rivals = table
        .cells
        .iter()
        .filter(is_rival)
        .filter_map(Estimate::of)
        .peekable();
    let is_counted = table.source == Source::Counted;
    let Some(own) = Estimate::of(cell).filter(|_| !table.is_reference(&cell.subject)) else {
        return false;
    };
    rivals.peek().is_some() && rivals.all(|rival| own.leads(rival, table.better, is_counted))
}

/// Three digits, or all that a whole number has.
pub(super) fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        9_999.5.. if value > 0.0 => indicatif::HumanCount(value.round() as u64).to_string(),
        size => format!(
            "{value:.*}",
            (2.0 - size.log10().floor()).clamp(0.0, 3.0) as usize
        ),
    }
}

impl Grid {
    pub(super) fn of(table: &Table) -> Self {
        let (subjects, cases) = (table.subjects(), table.cases());
        let (corner, rows, columns) = match &table.layout {
            Layout::Curves(axis) => (format!("{} \\ {axis}", table.unit), &subjects, &cases),
            Layout::Cases | Layout::Contest => (table.unit.clone(), &cases, &subjects),
        };
        let headings = [corner]
            .into_iter()
            .chain(columns.iter().map(|&name| name.into()))
            .collect();
        let mut grid = Self {
            headings,
            rows: Vec::new(),
            notes: Vec::new(),
        };
        for &row in rows {
            let entries = columns.iter().map(|column| {
                let is_curve = matches!(table.layout, Layout::Curves(_));
                let cell = if is_curve {
                    table.get(row, column)
                } else {
                    table.get(column, row)
                };
                cell.map(|cell| grid.entry(table, cell)).unwrap_or_default()
            });
            let entries = entries.collect();
            grid.rows.push((row.into(), entries));
        }
        if table.layout == Layout::Contest && subjects.len() > 1 {
            grid.add_ratios(table);
        }
        grid
    }

    fn entry(&mut self, table: &Table, cell: &Cell) -> Entry {
        let Some((median, (low, high))) = cell.median().zip(cell.range()) else {
            return Entry {
                text: cell.remark.clone().unwrap_or_default(),
                ..Entry::default()
            };
        };
        let note = cell.remark.as_ref().map(|remark| {
            if !self.notes.contains(remark) {
                self.notes.push(remark.clone());
            }
            1 + self.notes.iter().take_while(|&note| note != remark).count()
        });
        Entry {
            text: figure(median),
            spread: (high > low && median > 0.0)
                .then(|| (50.0 * (high - low) / median).round() as u64),
            is_best: is_best(table, cell),
            note,
        }
    }

    /// The first subject against the best of the peers; or, where there is none, of the other forms of Mortise.
    fn add_ratios(&mut self, table: &Table) {
        let subjects = table.subjects();
        let has_peers = subjects.iter().any(|name| !name.starts_with("Mortise"));
        let rivals = subjects[1..]
            .iter()
            .filter(|name| !has_peers || !name.starts_with("Mortise"));
        let ratio = |case: &str| {
            let median = |subject: &&str| table.get(subject, case)?.median();
            let ratio = table.better.ratio(
                median(&subjects[0])?,
                table.better.best(rivals.clone().filter_map(median))?,
            );
            Some(ratio).filter(|ratio| ratio.is_finite() && *ratio > 0.0)
        };
        let entry = |ratio: Option<f64>| Entry {
            text: ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default(),
            ..Entry::default()
        };
        let ratios: Vec<_> = self
            .rows
            .iter()
            .filter_map(|(case, _)| ratio(case))
            .collect();
        self.headings.push("Ratio".into());
        self.rows
            .iter_mut()
            .for_each(|(case, entries)| entries.push(entry(ratio(case))));
        if ratios.len() > 4 {
            let mean =
                (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
            let entries = subjects.iter().map(|_| None).chain([Some(mean)]).map(entry);
            self.rows.push(("Geometric mean".into(), entries.collect()));
        }
    }
}
