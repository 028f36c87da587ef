//! `--set NAME=A,B,C`: directives for the engines, each with one value or several to compare.

use std::str::FromStr;

use mortise_engine::Config;

use crate::results::{Cell, Layout, Source, Table};

const MOST_POINTS: usize = 100;

/// One `--set`.
#[derive(Clone, Debug)]
pub(crate) struct Assignment {
    pub(crate) name: String,
    values: Vec<String>,
}

impl FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, list) = text
            .split_once('=')
            .ok_or("write NAME=VALUE, or NAME=A,B,C")?;
        let mut values: Vec<String> = Vec::new();
        for value in list.split(',').map(str::trim) {
            if !values.iter().any(|earlier| earlier == value) {
                values.push(value.into());
            }
        }
        Ok(Self {
            name: name.trim().to_ascii_lowercase(),
            values,
        })
    }
}

impl Assignment {
    pub(crate) fn is_swept(&self) -> bool {
        self.values.len() > 1
    }
}

/// Whether a directive is one of those that say how the values of a type are kept.
pub(crate) fn is_of_encodings(directive: &str) -> bool {
    ["string-", "list-", "hash-", "set-", "zset-", "stream-"]
        .iter()
        .any(|start| directive.starts_with(start))
}

/// One value for each directive.
#[derive(Clone)]
pub(crate) struct Point {
    pub(crate) config: Config,
    pub(crate) directives: Vec<(String, String)>,
    /// The directives that have several values, such as `s3fifo.small-ratio=0.2`.
    pub(crate) label: String,
    /// Only their values.
    case: String,
}

/// Every combination of the values.
pub(crate) struct Sweep {
    pub(crate) points: Vec<Point>,
    /// The directives that have several values.
    names: Vec<String>,
}

/// The encoding or the policy that a directive is a parameter of.
pub(crate) fn part_of(directive: &str) -> Option<&str> {
    directive.split_once('.').map(|(part, _)| part)
}

/// A policy's name without `allkeys-` or `volatile-`.
pub(crate) fn without_scope(policy: &str) -> &str {
    ["allkeys-", "volatile-"]
        .into_iter()
        .find_map(|scope| policy.strip_prefix(scope))
        .unwrap_or(policy)
}

impl Sweep {
    pub(crate) fn new(assignments: &[Assignment], base: &Config) -> Result<Self, String> {
        let mut points = vec![Point {
            config: base.clone(),
            directives: Vec::new(),
            label: String::new(),
            case: String::new(),
        }];
        let mut names = Vec::new();
        for (index, Assignment { name, values }) in assignments.iter().enumerate() {
            if assignments[..index].iter().any(|other| other.name == *name) {
                return Err(format!("--set {name} is given twice: write {name}=A,B"));
            }
            if points.len() * values.len() > MOST_POINTS {
                return Err(format!("--set gives over {MOST_POINTS} combinations"));
            }
            let is_swept = values.len() > 1;
            if is_swept {
                names.push(name.clone());
            }
            points = points
                .iter()
                .flat_map(|point| values.iter().map(|value| point.with(name, value, is_swept)))
                .collect::<Result<_, _>>()?;
        }
        Ok(Self { points, names })
    }

    /// Whether the points may differ for the encoding or the policy of this name.
    pub(crate) fn affects(&self, name: &str) -> bool {
        self.names
            .iter()
            .any(|swept| part_of(swept).is_none_or(|part| part == without_scope(name)))
    }

    fn affects_subject(&self, table: &Table, subject: &str) -> bool {
        let is_ours = |subject: &str| subject.starts_with("Mortise");
        if table.subjects().into_iter().any(is_ours) {
            is_ours(subject)
        } else {
            !table.is_reference(subject) && self.affects(subject)
        }
    }

    /// Makes one list of the tables of each point. A subject that the points affect appears once for each of them.
    /// Tables with the points along their axis follow.
    pub(crate) fn merge(&self, by_point: &[&[Table]]) -> Vec<Table> {
        if let [only] = by_point {
            return only.to_vec();
        }
        let mut merged: Vec<Table> = Vec::new();
        let mut curves: Vec<Table> = Vec::new();
        for (point, tables) in self.points.iter().zip(by_point) {
            for table in *tables {
                for cell in table.cells.iter().filter(|cell| !cell.samples.is_empty()) {
                    let into = Table::find_or_add(&mut merged, table.blank());
                    if !self.affects_subject(table, &cell.subject) {
                        let pooled = into.cell(&cell.subject, &cell.case);
                        if table.source == Source::Measured || pooled.samples.is_empty() {
                            pooled.samples.extend(&cell.samples);
                            pooled.remark = pooled.remark.take().or(cell.remark.clone());
                        }
                        continue;
                    }
                    into.cells.push(Cell {
                        subject: format!("{}, {}", cell.subject, point.label),
                        ..cell.clone()
                    });
                    if table.source != Source::Derived {
                        let along = Table::find_or_add(&mut curves, self.along_axis(table));
                        along.cells.push(Cell {
                            subject: format!("{}, {}", cell.subject, cell.case),
                            case: point.case.clone(),
                            ..cell.clone()
                        });
                    }
                }
            }
        }
        merged.extend(curves);
        merged
    }

    fn along_axis(&self, table: &Table) -> Table {
        let axis = self.names.join(" and ");
        Table {
            id: format!("sweep/{}", table.id),
            title: format!("{}, by {axis}", table.title),
            layout: Layout::Curves(axis),
            source: Source::Derived,
            has_rival_cases: true,
            ..table.blank()
        }
    }
}

impl Point {
    fn with(&self, name: &str, value: &str, is_swept: bool) -> Result<Self, String> {
        let mut point = self.clone();
        point
            .config
            .set(name, value)
            .map_err(|cause| format!("--set {name}={value}: {cause}"))?;
        point.directives.push((name.into(), value.into()));
        if is_swept {
            point.label = format!("{} {name}={value}", self.label).trim().into();
            point.case = format!("{} {value}", self.case).trim().into();
        }
        Ok(point)
    }
}
