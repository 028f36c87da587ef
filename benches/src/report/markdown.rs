//! Results as Markdown, whole or in the sections that a paper marks.
//!
//! ```text
//! <!-- lab: table servers/commands/cpu -->     or `plot ID`, or `setting`
//! whatever stands here is replaced
//! <!-- /lab -->
//! ```

use std::collections::BTreeMap;

use super::grid::{Entry, Grid};
use super::styles::Styles;
use super::{plot, summary};
use crate::error::Outcome;
use crate::results::{Results, Table};

const START: &str = "<!-- lab: ";
const END: &str = "<!-- /lab -->";

/// A page, and its plots by their paths from the page's folder.
#[derive(Default)]
pub(super) struct Page {
    pub(super) text: String,
    pub(super) plots: BTreeMap<String, String>,
}

/// Text that is shown as it is, on one line.
fn escape(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '#' | '~' | '$' => {
            format!("\\{letter}")
        }
        _ if letter.is_control() => " ".into(),
        _ => letter.into(),
    });
    escaped.collect()
}

fn entry(entry: &Entry) -> String {
    let text = if entry.is_best {
        format!("**{}**", escape(&entry.text))
    } else {
        escape(&entry.text)
    };
    let spread = entry
        .spread
        .map(|spread| format!(" ±{spread}%"))
        .unwrap_or_default();
    text + &spread
        + &entry
            .note
            .map(|note| format!(" <sup>{note}</sup>"))
            .unwrap_or_default()
}

pub(super) fn grid(grid: &Grid) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut text = line(
        grid.headings
            .iter()
            .map(|heading| escape(heading))
            .collect(),
    );
    text += &format!("|---|{}\n", "--:|".repeat(grid.headings.len() - 1));
    for (name, entries) in &grid.rows {
        text += &line(
            [escape(name)]
                .into_iter()
                .chain(entries.iter().map(entry))
                .collect(),
        );
    }
    for (note, number) in grid.notes.iter().zip(1..) {
        text += &format!("\n<sup>{number}</sup> {}\n", escape(note));
    }
    text
}

impl Page {
    pub(super) fn of(results: &Results) -> Outcome<Self> {
        let styles = Styles::of(&results.tables);
        let picks = summary::of(results).map_or(String::new(), |picks| {
            format!(
                "## {}\n\n{}\n{}\n\n",
                summary::TITLE,
                grid(&picks),
                summary::METHOD
            )
        });
        let text = format!(
            "# Mortise lab\n\n{picks}{}\n\n{}\n",
            escape(&results.setting.describe()),
            super::LEGEND
        );
        let mut page = Self {
            text,
            ..Self::default()
        };
        for table in &results.tables {
            let (title, id, method) = (
                escape(&table.title),
                escape(&table.id),
                escape(&table.method),
            );
            page.text += &format!(
                "\n## {title}\n\n{id}: {method}\n\n{}\n",
                grid(&Grid::of(table))
            );
            page.add_plot(table, &styles, "plots")?;
        }
        Ok(page)
    }

    /// `paper` with its marked sections filled. Its plots go in `folder`.
    pub(super) fn fill(paper: &str, results: &Results, folder: &str) -> Outcome<Self> {
        let styles = Styles::of(&results.tables);
        let (mut page, mut lines) = (Self::default(), paper.lines().zip(1..));
        while let Some((line, number)) = lines.next() {
            page.text += &format!("{line}\n");
            let Some(order) = line
                .trim()
                .strip_prefix(START)
                .and_then(|rest| rest.strip_suffix("-->"))
            else {
                continue;
            };
            let find = |id| {
                results
                    .find(id)
                    .ok_or(format!("line {number}: the results have no table {id:?}"))
            };
            match order.split_whitespace().collect::<Vec<_>>()[..] {
                ["setting"] => page.text += &(escape(&results.setting.describe()) + "\n"),
                ["table", id] => {
                    let table = find(id)?;
                    page.text += &format!(
                        "**{}.** {}\n\n{}",
                        escape(&table.title),
                        escape(&table.method),
                        grid(&Grid::of(table))
                    );
                }
                ["plot", id] => page.add_plot(find(id)?, &styles, folder)?,
                _ => {
                    return Err(
                        format!("line {number}: write `setting`, `table ID` or `plot ID`").into(),
                    );
                }
            }
            match lines.find(|(line, _)| line.trim() == END || line.trim().starts_with(START)) {
                Some((line, _)) if line.trim() == END => page.text += &format!("{END}\n"),
                _ => return Err(format!("line {number}: no {END} follows").into()),
            }
        }
        Ok(page)
    }

    fn add_plot(&mut self, table: &Table, styles: &Styles, folder: &str) -> Outcome {
        if let Some(svg) = plot::svg(table, styles)? {
            let path = format!("{folder}/{}.svg", super::slug(&table.id));
            self.text += &format!("![{}](<{path}>)\n", escape(&table.title));
            self.plots.insert(path, svg);
        }
        Ok(())
    }
}
