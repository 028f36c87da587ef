//! What a run of the lab has found, as `results.json` holds it.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::error::Outcome;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Results {
    format: u32,
    pub(crate) setting: Setting,
    pub(crate) tables: Vec<Table>,
}

/// All that a figure may depend on, besides what is measured.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Setting {
    pub(crate) date: String,
    pub(crate) version: String,
    pub(crate) commit: String,
    pub(crate) has_debug_assertions: bool,
    pub(crate) peers: Vec<String>,
    pub(crate) processor: String,
    pub(crate) cores: usize,
    pub(crate) memory_mib: usize,
    pub(crate) kernel: String,
    /// How many cores other work was keeping busy at the start.
    pub(crate) busy_cores: f64,
    pub(crate) scale: String,
    pub(crate) rounds: u32,
    pub(crate) seed: u64,
}

/// One quantity, for some subjects, such as encodings, in some cases, such as sizes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Table {
    /// A path, such as `encodings/zset/words/rank`.
    pub(crate) id: String,
    pub(crate) title: String,
    pub(crate) unit: String,
    pub(crate) better: Better,
    pub(crate) layout: Layout,
    pub(crate) source: Source,
    /// How it was measured.
    pub(crate) method: String,
    /// The subjects that are there only for scale, and so are never the best.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) references: Vec<String>,
    /// Whether the cases of one subject compete, and not the subjects in one case.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_rival_cases: bool,
    pub(crate) cells: Vec<Cell>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Better {
    Lower,
    Higher,
    Neither,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Layout {
    /// The cases lie along an axis, which has this name.
    Curves(String),
    /// The cases have no order.
    Cases,
    /// As `Cases`, and the first subject is held against its rivals.
    Contest,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    /// Each round gives another value.
    Measured,
    /// A seed always gives the same.
    Counted,
    /// It is made from other tables.
    Derived,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Cell {
    pub(crate) subject: String,
    pub(crate) case: String,
    /// One for each round.
    pub(crate) samples: Vec<f64>,
    /// What to know of the samples, or why there are none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) remark: Option<String>,
}

impl Results {
    pub(crate) fn new(setting: Setting) -> Self {
        Self {
            format: FORMAT,
            setting,
            tables: Vec::new(),
        }
    }

    /// Reads a file, or the `results.json` of a folder.
    pub(crate) fn read(path: &Path) -> Outcome<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let path = &if path.is_dir() {
            path.join("results.json")
        } else {
            path.into()
        };
        let read = || -> Outcome<Self> {
            let bytes = mortise_persistence::text::read(path)?;
            let text = String::from_utf8_lossy(&bytes);
            match serde_json::from_str(&text)? {
                Version { format: FORMAT } => Ok(serde_json::from_str(&text)?),
                Version { format } => {
                    Err(format!("it has format {format}, and this lab reads {FORMAT}").into())
                }
            }
        };
        read().map_err(|cause| format!("{}: {cause}", path.display()).into())
    }

    pub(crate) fn find(&self, id: &str) -> Option<&Table> {
        self.tables.iter().find(|table| table.id == id)
    }

    /// The table that has the id of `blank`, which is added if there is none.
    pub(crate) fn open(&mut self, blank: Table) -> &mut Table {
        Table::find_or_add(&mut self.tables, blank)
    }
}

/// The first line of `/proc/stat` counts hundredths of a second, of which the fourth and fifth kinds are idle.
fn busy_cores() -> f64 {
    let busy = || -> f64 {
        let text = std::fs::read_to_string("/proc/stat").unwrap_or_default();
        let counts = text
            .split_whitespace()
            .skip(1)
            .take(8)
            .flat_map(str::parse::<f64>);
        counts
            .enumerate()
            .filter(|(kind, _)| !(3..5).contains(kind))
            .map(|(_, count)| count)
            .sum()
    };
    let before = busy();
    std::thread::sleep(Duration::from_millis(100));
    (busy() - before) / 10.0
}

impl Setting {
    pub(crate) fn here(scale: String, rounds: u32, seed: u64) -> Self {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let (processors, memory) = (read("/proc/cpuinfo"), read("/proc/meminfo"));
        let model = processors
            .lines()
            .find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
        let git = [
            "-C",
            env!("CARGO_MANIFEST_DIR"),
            "describe",
            "--always",
            "--dirty",
            "--abbrev=12",
        ];
        let commit = Command::new("git")
            .args(git)
            .output()
            .ok()
            .filter(|output| output.status.success());
        Self {
            date: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            version: env!("CARGO_PKG_VERSION").into(),
            commit: commit.map_or("unknown".into(), |output| {
                String::from_utf8_lossy(&output.stdout).trim().into()
            }),
            has_debug_assertions: cfg!(debug_assertions),
            peers: Vec::new(),
            processor: model.unwrap_or(std::env::consts::ARCH).into(),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            memory_mib: crate::parse::number_after(&memory, "MemTotal:").unwrap_or(0) >> 10,
            kernel: read("/proc/sys/kernel/osrelease")
                .trim()
                .split('-')
                .next()
                .unwrap_or_default()
                .into(),
            busy_cores: busy_cores(),
            scale,
            rounds,
            seed,
        }
    }

    pub(crate) fn machine(&self) -> String {
        let Self {
            cores,
            processor,
            memory_mib,
            kernel,
            ..
        } = self;
        format!(
            "{cores} cores of {processor}, {} GiB, Linux {kernel}",
            memory_mib.div_ceil(1024)
        )
    }

    pub(crate) fn describe(&self) -> String {
        let Self {
            date,
            version,
            commit,
            scale,
            rounds,
            seed,
            ..
        } = self;
        let peers = if self.peers.is_empty() {
            String::new()
        } else {
            format!(", beside {}", self.peers.join(" and "))
        };
        let crowding = if self.busy_cores > 0.5 {
            format!(
                " Other work was keeping {:.1} cores busy, which disturbs the times.",
                self.busy_cores
            )
        } else {
            String::new()
        };
        let warning = if self.has_debug_assertions {
            " This build has debug assertions, so its times are too long."
        } else {
            ""
        };
        format!(
            "Mortise {version} at commit {commit}{peers}, on {}. Scale {scale}, {rounds} rounds, seed {seed}, {date}.{warning}{crowding}",
            self.machine()
        )
    }
}

impl Table {
    /// One whose cells are measured, and in which less is better.
    pub(crate) fn new(
        id: impl Into<String>,
        title: impl Into<String>,
        unit: &str,
        layout: Layout,
    ) -> Self {
        Self {
            id: id.into(),
            title: title.into(),
            unit: unit.into(),
            better: Better::Lower,
            layout,
            source: Source::Measured,
            method: String::new(),
            references: Vec::new(),
            has_rival_cases: false,
            cells: Vec::new(),
        }
    }

    /// The same table with no cells.
    pub(crate) fn blank(&self) -> Self {
        Self {
            better: self.better,
            source: self.source,
            method: self.method.clone(),
            references: self.references.clone(),
            has_rival_cases: self.has_rival_cases,
            ..Self::new(&self.id, &self.title, &self.unit, self.layout.clone())
        }
    }

    /// The one of `tables` that has the id of `blank`, which is added if there is none.
    pub(crate) fn find_or_add(tables: &mut Vec<Self>, blank: Self) -> &mut Self {
        let found = tables.iter().position(|table| table.id == blank.id);
        let index = found.unwrap_or(tables.len());
        if found.is_none() {
            tables.push(blank);
        }
        &mut tables[index]
    }

    /// The tables whose ids differ only in their last part stand together.
    pub(crate) fn section(&self) -> &str {
        self.id
            .rsplit_once('/')
            .map_or(&*self.id, |(section, _)| section)
    }

    pub(crate) fn method(self, method: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            ..self
        }
    }

    pub(crate) fn better(self, better: Better) -> Self {
        Self { better, ..self }
    }

    pub(crate) fn source(self, source: Source) -> Self {
        Self { source, ..self }
    }

    pub(crate) fn references(self, names: &[&str]) -> Self {
        Self {
            references: names.iter().map(|&name| name.into()).collect(),
            ..self
        }
    }

    pub(crate) fn is_reference(&self, subject: &str) -> bool {
        self.references.iter().any(|name| name == subject)
    }

    pub(crate) fn get(&self, subject: &str, case: &str) -> Option<&Cell> {
        self.cells
            .iter()
            .find(|cell| cell.subject == subject && cell.case == case)
    }

    pub(crate) fn cell(&mut self, subject: &str, case: &str) -> &mut Cell {
        let index = self
            .cells
            .iter()
            .position(|cell| cell.subject == subject && cell.case == case);
        let index = index.unwrap_or_else(|| {
            self.cells.push(Cell {
                subject: subject.into(),
                case: case.into(),
                samples: Vec::new(),
                remark: None,
            });
            self.cells.len() - 1
        });
        &mut self.cells[index]
    }

    pub(crate) fn subjects(&self) -> Vec<&str> {
        self.distinct(|cell| &cell.subject)
    }

    pub(crate) fn cases(&self) -> Vec<&str> {
        self.distinct(|cell| &cell.case)
    }

    fn distinct(&self, name: fn(&Cell) -> &String) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        self.cells
            .iter()
            .map(|cell| &**name(cell))
            .filter(|&name| seen.insert(name))
            .collect()
    }
}

impl Better {
    /// How many times better `value` is than `other`.
    pub(crate) fn ratio(self, value: f64, other: f64) -> f64 {
        if self == Self::Higher {
            value / other
        } else {
            other / value
        }
    }

    pub(crate) fn best(self, values: impl Iterator<Item = f64>) -> Option<f64> {
        values
            .reduce(if self == Self::Higher {
                f64::max
            } else {
                f64::min
            })
            .filter(|_| self != Self::Neither)
    }
}

impl Cell {
    /// Five digits are more than any measurement has, and keep the file small.
    pub(crate) fn add(&mut self, sample: f64) -> &mut Self {
        self.samples.extend(
            format!("{sample:.4e}")
                .parse()
                .ok()
                .filter(|sample: &f64| sample.is_finite()),
        );
        self
    }

    #[cfg(feature = "servers")]
    pub(crate) fn remark_if(&mut self, applies: bool, remark: impl Into<String>) {
        if applies {
            self.remark = Some(remark.into());
        }
    }

    pub(crate) fn median(&self) -> Option<f64> {
        let mut sorted = self.samples.clone();
        sorted.sort_by(f64::total_cmp);
        Some(f64::midpoint(
            *sorted.get(sorted.len() / 2)?,
            sorted[(sorted.len() - 1) / 2],
        ))
    }

    /// The lowest sample and the highest.
    pub(crate) fn range(&self) -> Option<(f64, f64)> {
        self.samples
            .iter()
            .map(|&sample| (sample, sample))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }
}
