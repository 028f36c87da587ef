//! A report as text, and as a table of results.

use std::fmt;

use indicatif::{HumanBytes, HumanCount};

use super::Report;
use super::budget::Budget;
use super::reference::Rule;
use crate::results::{Layout, Source, Table};

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading =
            |name, cell: fn(&Budget) -> String| (name, self.budgets.iter().map(cell).collect());
        let mut rows: Vec<(&str, Vec<String>)> =
            vec![heading("size", |budget| format!("{}%", budget.percent))];
        if !self.is_sized {
            rows.push(heading("keys", |budget| {
                HumanCount(budget.capacity).to_string()
            }));
        }
        rows.push(heading("maxmemory", |budget| {
            HumanBytes(budget.maxmemory).to_string()
        }));
        let headings = rows.len();
        rows.extend(self.curves.iter().map(|curve| {
            (
                &*curve.name,
                curve
                    .misses
                    .iter()
                    .map(|&misses| format!("{:.2}", self.percent(misses)))
                    .collect(),
            )
        }));

        writeln!(f, "{}: {}", self.title, self.summary())?;
        writeln!(
            f,
            "Misses in percent of reads, first uses included. Sizes are shares of the {}.\n",
            self.whole()
        )?;
        let name_width = rows
            .iter()
            .map(|(name, _)| name.chars().count())
            .max()
            .unwrap_or(0);
        let width = rows
            .iter()
            .flat_map(|(_, cells)| cells)
            .map(String::len)
            .max()
            .unwrap_or(0)
            + 2;
        for (index, (name, cells)) in rows.iter().enumerate() {
            if index == headings {
                writeln!(f, "{}", "-".repeat(name_width + width * cells.len()))?;
            }
            write!(f, "{name:name_width$}")?;
            cells
                .iter()
                .try_for_each(|cell| write!(f, "{cell:>width$}"))?;
            writeln!(f)?;
        }
        if self.is_sized || self.expires {
            writeln!(
                f,
                "\nBelady's rule is no strict bound where sizes vary or keys expire."
            )?;
        }
        Ok(())
    }
}

impl Report {
    pub(crate) fn table(&self, id: String) -> Table {
        let axis = Layout::Curves(format!("share of the {}", self.whole()));
        let mut table = Table::new(id, &self.title, "% of reads that miss", axis)
            .method(format!(
                "{}. First uses are misses. A policy's metadata counts against the cache size.",
                self.summary()
            ))
            .references(&[Rule::Belady, Rule::Lru].map(Rule::name))
            .source(Source::Counted);
        for curve in &self.curves {
            for (budget, &misses) in self.budgets.iter().zip(&curve.misses) {
                table
                    .cell(&curve.name, &format!("{}%", budget.percent))
                    .add(self.percent(misses));
            }
        }
        table
    }

    fn summary(&self) -> String {
        format!(
            "{} reads, {} distinct keys",
            HumanCount(self.reads),
            HumanCount(self.keys.into())
        )
    }

    /// What a size of 100% holds.
    fn whole(&self) -> &'static str {
        if self.is_sized {
            "distinct keys' bytes"
        } else {
            "distinct keys"
        }
    }
}

/// One row for each policy at each size.
pub(super) fn csv(report: &Report) -> String {
    let unit = if report.is_sized { "bytes" } else { "keys" };
    let mut text =
        format!("policy,size_percent,capacity_{unit},maxmemory,reads,misses,miss_percent\n");
    for curve in &report.curves {
        for (
            Budget {
                percent,
                capacity,
                maxmemory,
            },
            &misses,
        ) in report.budgets.iter().zip(&curve.misses)
        {
            let (name, reads, ratio) = (&curve.name, report.reads, report.percent(misses));
            text +=
                &format!("{name},{percent},{capacity},{maxmemory},{reads},{misses},{ratio:.4}\n");
        }
    }
    text
}
