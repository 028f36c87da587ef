//! What has changed between two runs by more than their noise.

use std::fmt::Write;

use super::grid::{Entry, Grid, figure};
use super::markdown;
use crate::results::{Better, Cell, Results, Source};

/// Runs on one machine differ by about this share, even where the rounds of each agree.
const DRIFT: f64 = 0.1;

/// Whether the gap between two cells' samples is wider than either's own spread, and than the drift.
fn is_beyond_noise(before: (f64, f64), after: (f64, f64)) -> bool {
    let gap = (after.0 - before.1).max(before.0 - after.1);
    gap > (before.1 - before.0)
        .max(after.1 - after.0)
        .max(DRIFT * before.0.abs().min(after.0.abs()))
}

/// The changes as Markdown, the largest first, and a count of the rest.
pub(crate) fn describe(before: &Results, after: &Results) -> String {
    let (mut changes, mut unchanged, mut unjudged, mut paired) = (Vec::new(), 0, 0, 0);
    let figures = |results: &Results| {
        let tables = results
            .tables
            .iter()
            .filter(|table| table.source != Source::Derived);
        tables
            .flat_map(|table| &table.cells)
            .filter_map(Cell::median)
            .count()
    };
    for table in after
        .tables
        .iter()
        .filter(|table| table.source != Source::Derived)
    {
        for new in &table.cells {
            let Some(old) = before
                .find(&table.id)
                .and_then(|table| table.get(&new.subject, &new.case))
            else {
                continue;
            };
            let [Some((from, old_range)), Some((to, new_range))] =
                [old, new].map(|cell| cell.median().zip(cell.range()))
            else {
                continue;
            };
            paired += 1;
            match table.source {
                Source::Measured if old.samples.len().min(new.samples.len()) < 2 => unjudged += 1,
                Source::Measured if !is_beyond_noise(old_range, new_range) => unchanged += 1,
                _ if from == to => unchanged += 1,
                _ => {
                    let verdict = match table.better {
                        Better::Neither => "",
                        way if (to > from) == (way == Better::Higher) => "better",
                        _ => "worse",
                    };
                    let change = format!("{:+.1}%", 100.0 * (to - from) / from.abs());
                    let texts = [
                        new.subject.clone(),
                        new.case.clone(),
                        figure(from),
                        figure(to),
                        change,
                        verdict.into(),
                    ];
                    let entries = texts.map(|text| Entry {
                        text,
                        ..Entry::default()
                    });
                    changes.push(((to / from).ln().abs(), (table.id.clone(), entries.into())));
                }
            }
        }
    }
    changes.sort_by(|a, b| b.0.total_cmp(&a.0));

    let (mut text, count, [old, new]) = (
        String::new(),
        changes.len(),
        [&before.setting, &after.setting],
    );
    for (what, differs) in [
        ("machines", old.machine() != new.machine()),
        ("scales", old.scale != new.scale),
        ("seeds", old.seed != new.seed),
        (
            "debug assertions",
            old.has_debug_assertions != new.has_debug_assertions,
        ),
    ] {
        if differs {
            _ = writeln!(
                text,
                "The runs differ in their {what}, which may explain any change.\n"
            );
        }
    }
    if count > 0 {
        let headings = ["Table", "Subject", "Case", "Before", "After", "Change", ""]
            .map(String::from)
            .into();
        let rows = changes.into_iter().map(|(_, row)| row).collect();
        _ = writeln!(
            text,
            "{}",
            markdown::grid(&Grid {
                headings,
                rows,
                notes: Vec::new()
            })
        );
    }
    let unpaired = (figures(before) + figures(after)).saturating_sub(2 * paired);
    _ = writeln!(
        text,
        "{count} changed beyond noise, {unchanged} did not, {unjudged} have too few rounds to tell, and {unpaired} are in only one run."
    );
    text
}
