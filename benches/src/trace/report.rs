//! What a replay has found: as text, as CSV, and as tables of results.

use std::fmt::{self, Write};

use indicatif::{HumanBytes, HumanCount};

use super::budget::Budget;
use super::options::Metadata;
use super::reference::Rule;
use super::size::Size;
use super::tally::Tally;
use crate::report::csv;
use crate::results::{Layout, Source, Table};
use crate::sweep::Sweep;

/// The misses of one policy or reference.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Curve {
    /// `Belady`, `exact LRU`, or a value of `maxmemory-policy`.
    pub name: String,
    /// One count for each size, from the smallest up.
    pub misses: Vec<u64>,
    /// The same with the policy's metadata free, if that was asked for.
    pub free_misses: Vec<u64>,
    /// Its index in the sweep, if that affects it.
    point: Option<usize>,
    /// For each size, with the metadata charged and free.
    tallies: Vec<[Tally; 2]>,
}

impl Curve {
    pub(super) fn new(name: String, point: Option<usize>, tallies: &[[Tally; 2]]) -> Self {
        Self {
            name,
            misses: tallies.iter().map(|[first, _]| first.misses).collect(),
            free_misses: tallies.iter().map(|[_, free]| free.misses).collect(),
            point,
            tallies: tallies.into(),
        }
    }
}

/// What a replay has found. It displays as tables.
pub struct Report {
    pub(super) title: String,
    pub(super) keys: u32,
    pub(super) is_sized: bool,
    pub(super) has_ttls: bool,
    pub(super) warm_up: u32,
    pub(super) metadata: Metadata,
    pub(super) budgets: Vec<Budget>,
    pub(super) curves: Vec<Curve>,
    pub(super) sweep: Sweep,
}

/// One of the figures that each replay gives.
#[derive(Clone, Copy)]
struct View {
    counts_bytes: bool,
    is_free: bool,
}

impl View {
    fn percent(self, tallies: &[Tally; 2]) -> f64 {
        let tally = &tallies[usize::from(self.is_free)];
        if self.counts_bytes {
            tally.byte_miss_percent()
        } else {
            tally.miss_percent()
        }
    }

    fn unit(self) -> &'static str {
        if self.counts_bytes {
            "% of bytes that miss"
        } else {
            "% of reads that miss"
        }
    }

    fn charge(self) -> &'static str {
        if self.is_free {
            "A policy's metadata is free."
        } else {
            "A policy's metadata counts against the cache size."
        }
    }

    /// What sets its table apart from the usual one.
    fn qualities(self) -> Vec<(&'static str, &'static str)> {
        let mut qualities = Vec::new();
        if self.counts_bytes {
            qualities.push(("-bytes", ", by bytes"));
        }
        if self.is_free {
            qualities.push(("-free", ", metadata free"));
        }
        qualities
    }
}

impl Report {
    /// How many requests could have missed.
    pub fn reads(&self) -> u64 {
        self.curves[0].tallies[0][0].reads
    }

    /// The references, and then the policies.
    pub fn curves(&self) -> &[Curve] {
        &self.curves
    }

    /// One row for each policy at each size.
    pub fn csv(&self) -> String {
        let unit = if self.is_sized { "bytes" } else { "keys" };
        let mut text = format!(
            "policy,size_percent,capacity_{unit},maxmemory,reads,misses,miss_percent,read_bytes,missed_bytes,\
             byte_miss_percent,free_misses,free_miss_percent,free_missed_bytes,free_byte_miss_percent,setting\n"
        );
        for curve in &self.curves {
            for (budget, [first, free]) in self.budgets.iter().zip(&curve.tallies) {
                let free = if self.metadata == Metadata::Charged {
                    ",,,".into()
                } else {
                    format!(
                        "{},{:.4},{},{:.4}",
                        free.misses,
                        free.miss_percent(),
                        free.missed_bytes,
                        free.byte_miss_percent()
                    )
                };
                _ = writeln!(
                    text,
                    "{},{},{},{},{},{},{:.4},{},{},{:.4},{free},{}",
                    csv::field(&curve.name),
                    budget.percent,
                    budget.capacity,
                    budget.maxmemory,
                    first.reads,
                    first.misses,
                    first.miss_percent(),
                    first.read_bytes,
                    first.missed_bytes,
                    first.byte_miss_percent(),
                    csv::field(self.setting_of(curve)),
                );
            }
        }
        text
    }

    /// The first has the id `SECTION/NAME`. The others have sections such as `SECTION-free`.
    pub(crate) fn tables(&self, section: &str, name: &str) -> Vec<Table> {
        let at_point = |point| {
            let mut tables = Vec::new();
            for view in self.views() {
                let (suffix, remark): (String, String) = view.qualities().into_iter().unzip();
                let id = |kind| format!("{section}{suffix}{kind}/{name}");
                let table = self.table(id(""), format!("{}{remark}", self.title), view, point);
                let relative = relative_to_lru(&table, id("-relative"));
                tables.extend([table, relative]);
            }
            tables
        };
        let by_point: Vec<_> = (0..self.sweep.points.len()).map(at_point).collect();
        self.sweep
            .merge(&by_point.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }

    fn views(&self) -> Vec<View> {
        let mut views = Vec::new();
        for counts_bytes in [false, true] {
            for (is_free, left_out_by) in [(false, Metadata::Free), (true, Metadata::Charged)] {
                if self.metadata != left_out_by && (self.is_sized || !counts_bytes) {
                    views.push(View {
                        counts_bytes,
                        is_free,
                    });
                }
            }
        }
        views
    }

    fn table(&self, id: String, title: String, view: View, point: usize) -> Table {
        let axis = match self.budgets[0].size {
            Size::Percent(_) => format!("share of the {}", self.whole()),
            Size::Bytes(_) => "bytes in the cache".into(),
            Size::Objects(_) => "objects in the cache".into(),
        };
        let method = format!(
            "{}. First uses are misses. {}",
            self.summary(),
            view.charge()
        );
        let mut table = Table::new(id, title, view.unit(), Layout::Curves(axis))
            .method(method)
            .references(&[Rule::Belady, Rule::Lru].map(Rule::name))
            .source(Source::Counted);
        for curve in &self.curves {
            if curve.point.is_none_or(|own| own == point) {
                for (budget, tallies) in self.budgets.iter().zip(&curve.tallies) {
                    table
                        .cell(&curve.name, &budget.size.to_string())
                        .add(view.percent(tallies));
                }
            }
        }
        table
    }

    fn setting_of(&self, curve: &Curve) -> &str {
        curve
            .point
            .map_or("", |point| &self.sweep.points[point].label)
    }

    fn summary(&self) -> String {
        let warm_up = match self.warm_up {
            0 => String::new(),
            count => format!(" after a warm-up of {} requests", HumanCount(count.into())),
        };
        format!(
            "{} reads{warm_up}, {} distinct keys",
            HumanCount(self.reads()),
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

    fn write_view(&self, f: &mut fmt::Formatter<'_>, view: View) -> fmt::Result {
        let heading = |name: &str, cell: fn(&Budget) -> String| {
            (name.to_owned(), self.budgets.iter().map(cell).collect())
        };
        let mut rows: Vec<(String, Vec<String>)> =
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
        for curve in &self.curves {
            let name = format!("{} {}", curve.name, self.setting_of(curve));
            let cell = |tallies| format!("{:.2}", view.percent(tallies));
            rows.push((name.trim().into(), curve.tallies.iter().map(cell).collect()));
        }

        writeln!(f, "\n{}. {}\n", view.unit(), view.charge())?;
        let names = rows.iter().map(|(name, _)| name.chars().count());
        let name_width = names.max().unwrap_or(0);
        let cells = rows.iter().flat_map(|(_, cells)| cells);
        let width = cells.map(String::len).max().unwrap_or(0) + 2;
        for (index, (name, cells)) in rows.iter().enumerate() {
            if index == headings {
                writeln!(f, "{}", "-".repeat(name_width + width * cells.len()))?;
            }
            write!(f, "{name:name_width$}")?;
            for cell in cells {
                write!(f, "{cell:>width$}")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

fn relative_to_lru(table: &Table, id: String) -> Table {
    let mut relative = Table {
        id,
        title: format!("{}, relative to LRU", table.title),
        unit: "% more misses than exact LRU".into(),
        source: Source::Derived,
        ..table.blank()
    };
    // Belady's rule is so far below the policies that they could not be told apart.
    for cell in table
        .cells
        .iter()
        .filter(|cell| cell.subject != Rule::Belady.name())
    {
        let lru = table.get(Rule::Lru.name(), &cell.case);
        if let Some((own, lru)) = cell.median().zip(lru.and_then(|lru| lru.median())) {
            relative
                .cell(&cell.subject, &cell.case)
                .add(100.0 * (own / lru - 1.0));
        }
    }
    relative
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", self.title, self.summary())?;
        writeln!(
            f,
            "First uses are misses. Sizes are shares of the {}.",
            self.whole()
        )?;
        for view in self.views() {
            self.write_view(f, view)?;
        }
        if (self.is_sized || self.has_ttls) && self.curves[0].name == Rule::Belady.name() {
            writeln!(
                f,
                "\nBelady's rule is no strict bound where sizes vary or keys expire."
            )?;
        }
        Ok(())
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
