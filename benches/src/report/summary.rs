//! What to pick, and by how much: one row for each group of tables that share a section and a unit.

use super::grid::{Entry, Grid};
use super::noise::Estimate;
use crate::results::{Better, Results, Source, Table};

pub(super) const TITLE: &str = "What to pick";
pub(super) const METHOD: &str = "Subjects are ranked by the geometric mean of their figures, among those that have every \
                                 figure. A pick is bold if it leads the next by more than the noise.";

pub(super) fn of(results: &Results) -> Option<Grid> {
    let mut groups: Vec<Vec<&Table>> = Vec::new();
    let is_ranked =
        |table: &&Table| table.source != Source::Derived && table.better != Better::Neither;
    for table in results.tables.iter().filter(is_ranked) {
        let is_alike = |group: &&mut Vec<&Table>| {
            group[0].section() == table.section() && group[0].unit == table.unit
        };
        match groups.iter_mut().find(is_alike) {
            Some(group) => group.push(table),
            None => groups.push(vec![table]),
        }
    }
    let rows: Vec<_> = groups.iter().filter_map(|group| row(group)).collect();
    (!rows.is_empty()).then(|| Grid {
        headings: ["For", "In", "Pick", "Next", "Lead"]
            .map(String::from)
            .into(),
        rows,
        notes: Vec::new(),
    })
}

fn row(group: &[&Table]) -> Option<(String, Vec<Entry>)> {
    let first = group[0];
    let mut ranking: Vec<_> = first
        .subjects()
        .into_iter()
        .filter(|subject| !first.is_reference(subject))
        .filter_map(|subject| Some((subject, mean(group, subject)?)))
        .collect();
    ranking.sort_by(|(_, a), (_, b)| a.median.total_cmp(&b.median));
    if first.better == Better::Higher {
        ranking.reverse();
    }
    let [(pick, best), (next, second), ..] = ranking[..] else {
        return None;
    };
    let is_clear = best.leads(second, first.better, first.source == Source::Counted);
    let doubt = match (is_clear, first.source, best.rounds.min(second.rounds)) {
        (true, ..) => "",
        (false, Source::Measured, 1) => ", in one round only",
        (false, ..) => ", within the noise",
    };
    let lead = format!(
        "{:.1}% {}{}",
        100.0 * (best.median / second.median - 1.0).abs(),
        if first.better == Better::Higher {
            "more"
        } else {
            "less"
        },
        doubt,
    );
    let entries = vec![
        Entry::text(&first.unit),
        Entry {
            is_best: is_clear,
            ..Entry::text(pick)
        },
        Entry::text(next),
        Entry::text(&lead),
    ];
    let name = if group.len() == 1 {
        &first.id
    } else {
        first.section()
    };
    Some((name.into(), entries))
}

/// Over the cases in which every figure is above zero.
fn mean(group: &[&Table], subject: &str) -> Option<Estimate> {
    let mut estimates = Vec::new();
    for table in group {
        for case in table.cases() {
            let cells = table.cells.iter().filter(|cell| cell.case == case);
            if cells
                .filter_map(Estimate::of)
                .all(|estimate| estimate.low > 0.0)
            {
                estimates.push(Estimate::of(table.get(subject, case)?)?);
            }
        }
    }
    let mean = |figure: fn(&Estimate) -> f64| {
        let logarithms = estimates.iter().map(|estimate| figure(estimate).ln());
        (logarithms.sum::<f64>() / estimates.len() as f64).exp()
    };
    Some(Estimate {
        rounds: estimates.iter().map(|estimate| estimate.rounds).min()?,
        median: mean(|estimate| estimate.median),
        low: mean(|estimate| estimate.low),
        high: mean(|estimate| estimate.high),
    })
}
