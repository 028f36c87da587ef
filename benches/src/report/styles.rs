//! The colour and the marker of each subject, which are the same in all plots of a report.

use std::collections::HashMap;
use std::f64::consts::TAU;

use mortise_engine::Config;
use plotters::style::{BLACK, RGBColor};

use crate::results::Table;
use crate::sweep::without_scope;

/// The first six are Okabe and Ito's, which the colour-blind can tell apart.
const COLOURS: &[RGBColor] = &[
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(90, 40, 140),
    RGBColor(200, 0, 40),
    RGBColor(120, 160, 0),
    RGBColor(110, 80, 20),
    RGBColor(0, 90, 90),
    RGBColor(230, 40, 220),
    RGBColor(20, 30, 200),
    RGBColor(150, 130, 230),
    RGBColor(0, 200, 60),
    RGBColor(240, 120, 110),
    RGBColor(110, 0, 50),
];

/// Polygons and stars: how many corners, how far they are turned, and how far in every other one lies.
const SHAPES: &[(u32, f64, f64)] = &[
    (10, 0.0, 1.0),
    (4, 0.125, 1.0),
    (3, 0.0, 1.0),
    (4, 0.0, 1.0),
    (3, 0.5, 1.0),
    (10, 0.0, 0.45),
    (3, 0.25, 1.0),
    (8, 0.0, 0.35),
    (3, 0.75, 1.0),
    (8, 0.125, 0.35),
];

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub(super) colour: RGBColor,
    pub(super) is_hollow: bool,
    shape: usize,
}

impl Style {
    /// The marker's corners, in pixels from its centre. The first comes again at the end.
    pub(super) fn outline(self) -> Vec<(i32, i32)> {
        let (corners, turn, inner) = SHAPES[self.shape];
        let outer = if corners == 3 || inner < 1.0 {
            6.4
        } else {
            5.0
        };
        let corner = |index: u32| {
            let angle = TAU * (turn + f64::from(index) / f64::from(corners));
            let radius = if index % 2 == 1 { outer * inner } else { outer };
            let (sine, cosine) = angle.sin_cos();
            (
                (radius * sine).round() as i32,
                (-radius * cosine).round() as i32,
            )
        };
        (0..=corners).map(corner).collect()
    }
}

/// By name, without a policy's scope.
pub(super) struct Styles(HashMap<String, usize>);

impl Styles {
    /// A built-in policy has the same style in every report. Any other subject takes the first that no subject beside it has.
    pub(super) fn of(tables: &[Table]) -> Self {
        let config = Config::default();
        let policies = config.policies().iter().map(|policy| policy.name().into());
        let mut indexes: HashMap<String, usize> = policies.zip(0..).collect();
        let fields: Vec<Vec<&str>> = tables
            .iter()
            .map(|table| {
                let subjects = table.subjects().into_iter();
                let rivals = subjects.filter(|subject| !table.is_reference(subject));
                rivals.map(without_scope).collect()
            })
            .collect();
        for &subject in fields.iter().flatten() {
            if indexes.contains_key(subject) {
                continue;
            }
            let beside = fields.iter().filter(|field| field.contains(&subject));
            let taken: Vec<_> = beside
                .flatten()
                .filter_map(|&other| indexes.get(other))
                .collect();
            let free = (0..).find(|index| !taken.contains(&index));
            indexes.insert(subject.into(), free.unwrap_or(0));
        }
        Self(indexes)
    }

    /// References are black or grey, and hollow.
    pub(super) fn get(&self, table: &Table, subject: &str) -> Style {
        if let Some(index) = table.references.iter().position(|name| name == subject) {
            return Style {
                colour: [RGBColor(140, 140, 140), BLACK][index % 2],
                is_hollow: true,
                shape: SHAPES.len() - 2 + index % 2,
            };
        }
        let index = self.0.get(without_scope(subject)).copied().unwrap_or(0);
        Style {
            colour: COLOURS[index % COLOURS.len()],
            is_hollow: index / SHAPES.len() % 2 == 1,
            shape: index % SHAPES.len(),
        }
    }
}
