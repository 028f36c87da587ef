//! A table as SVG: curves where its cases lie along an axis, and else a row of dots for each case.

use plotters::coord::Shift;
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::results::{Better, Cell, Layout, Table};

const WIDTH: u32 = 860;
const FONT: (&str, u32) = ("sans-serif", 16);

/// Okabe and Ito's colours, which the colour-blind can tell apart, with darker ones for their yellow.
const COLOURS: &[RGBColor] = &[
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(90, 40, 140),
    RGBColor(110, 80, 20),
    RGBColor(120, 160, 0),
    RGBColor(170, 0, 60),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn<T> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

/// A linear axis with chosen marks. A logarithmic one is that of the logarithms.
#[derive(Clone)]
struct Axis {
    range: std::ops::Range<f64>,
    marks: Vec<(f64, String)>,
    is_logarithmic: bool,
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        RangedCoordf64::from(self.range.clone()).map(value, limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.marks.iter().map(|&(position, _)| position).collect()
    }

    fn range(&self) -> std::ops::Range<f64> {
        self.range.clone()
    }
}

impl Axis {
    /// It spans only the values, since subjects are often close together.
    fn of_values(low: f64, high: f64) -> Self {
        let is_logarithmic = low > 0.0 && high / low > 8.0;
        let mut axis = Self {
            range: 0.0..0.0,
            marks: Vec::new(),
            is_logarithmic,
        };
        let (low, high) = (axis.position(low), axis.position(high));
        let padding = (0.06 * (high - low)).max(0.01 * high.abs()).max(0.01);
        axis.range = low - padding..high + padding;
        let values: Vec<f64> = if is_logarithmic {
            let steps: &[f64] = if high - low > 3.0 {
                &[1.0]
            } else {
                &[1.0, 2.0, 5.0]
            };
            (-6..16)
                .flat_map(|power| steps.iter().map(move |step| step * 10_f64.powi(power)))
                .collect()
        } else {
            RangedCoordf64::from(axis.range.clone()).key_points(7)
        };
        let marks = values.into_iter().map(|value| {
            (
                axis.position(value),
                ((value * 1e6).round() / 1e6).to_string(),
            )
        });
        axis.marks = marks
            .filter(|(position, _)| axis.range.contains(position))
            .collect();
        axis
    }

    /// Cases that are all numbers stand by their logarithms, and others at even steps.
    fn of_cases(cases: &[&str], margin: f64) -> Self {
        let number = |case: &&str| {
            case.trim_end_matches('%')
                .replace(',', "")
                .parse()
                .ok()
                .filter(|n: &f64| n.is_normal() && *n > 0.0)
        };
        let positions: Option<Vec<f64>> =
            cases.iter().map(|case| number(case).map(f64::ln)).collect();
        let positions =
            positions.unwrap_or_else(|| (0..cases.len()).map(|index| index as f64).collect());
        let (low, high) = positions
            .iter()
            .fold((f64::MAX, f64::MIN), |(low, high), &position| {
                (low.min(position), high.max(position))
            });
        let marks = positions
            .into_iter()
            .zip(cases.iter().map(|&case| case.into()))
            .collect();
        Self {
            range: low - margin..high + margin,
            marks,
            is_logarithmic: false,
        }
    }

    fn position(&self, value: f64) -> f64 {
        if self.is_logarithmic {
            value.log10()
        } else {
            value
        }
    }

    fn label(&self, position: &f64) -> String {
        self.marks
            .iter()
            .find(|(own, _)| own == position)
            .map(|(_, label)| label.clone())
            .unwrap_or_default()
    }
}

/// There is none for a table in which nothing is better than anything else.
pub(crate) fn svg(table: &Table) -> Drawn<Option<String>> {
    let ranges = table.cells.iter().filter_map(Cell::range);
    let span = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let Some((low, high)) = span
        .filter(|&(low, high)| table.better != Better::Neither && high - low < 1e15 && high < 1e15)
    else {
        return Ok(None);
    };
    let (subjects, cases) = (table.subjects().len() as u32, table.cases().len() as u32);
    let is_curves = matches!(table.layout, Layout::Curves(_));
    let height = if is_curves {
        380
    } else {
        100 + cases * (14 + 5 * subjects)
    }
    .max(60 + 22 * subjects);
    let mut text = String::new();
    {
        let root = SVGBackend::with_string(&mut text, (WIDTH, height)).into_drawing_area();
        root.fill(&WHITE)?;
        root.draw(&Text::new(&*table.title, (12, 10), (FONT.0, 20)))?;
        let legend_width = width_of(&table.subjects()) + 40;
        let (chart, legend) = root
            .margin(42, 4, 4, 0)
            .split_horizontally(WIDTH - 4 - legend_width);
        draw_cells(
            &chart.margin(0, 0, 0, 24),
            table,
            Axis::of_values(low, high),
        )?;
        draw_legend(&legend, table)?;
        root.present()?;
    }
    Ok(Some(text))
}

/// About what the longest of some labels takes.
fn width_of(labels: &[&str]) -> u32 {
    7 * labels
        .iter()
        .map(|label| label.chars().count().min(36) as u32)
        .max()
        .unwrap_or(0)
}

/// References are grey or black.
fn colour(table: &Table, subject: &str) -> RGBColor {
    let is_reference = table.is_reference(subject);
    let earlier = table
        .subjects()
        .into_iter()
        .take_while(|&other| other != subject);
    let index = earlier
        .filter(|other| table.is_reference(other) == is_reference)
        .count();
    if is_reference {
        [RGBColor(140, 140, 140), BLACK][index % 2]
    } else {
        COLOURS[index % COLOURS.len()]
    }
}

fn draw_cells(area: &Area<'_>, table: &Table, values: Axis) -> Drawn<()> {
    let (subjects, mut names) = (table.subjects(), table.cases());
    let way = if table.better == Better::Higher {
        "higher"
    } else {
        "lower"
    };
    let unit = format!("{}; {way} is better", table.unit);
    let along = if let Layout::Curves(axis) = &table.layout {
        Some(axis)
    } else {
        None
    };
    if along.is_none() {
        names.reverse();
    }
    let cases = Axis::of_cases(&names, if along.is_some() { 0.15 } else { 0.5 });
    let ((x, x_name), (y, y_name), margin) = match along {
        Some(axis) => ((&cases, &**axis), (&values, &*unit), 80),
        None => ((&values, &*unit), (&cases, ""), width_of(&names) + 20),
    };
    let mut builder = ChartBuilder::on(area);
    let mut chart = builder
        .x_label_area_size(46)
        .y_label_area_size(margin)
        .build_cartesian_2d(x.clone(), y.clone())?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .label_style(FONT)
        .x_label_formatter(&|position| x.label(position))
        .y_label_formatter(&|position| y.label(position))
        .x_desc(x_name)
        .y_desc(y_name)
        .draw()?;
    // Backwards, so that nothing hides the first subject.
    for (index, subject) in subjects.iter().enumerate().rev() {
        let style = colour(table, subject).stroke_width(2);
        let shift = 0.6 * (0.5 - (index as f64 + 0.5) / subjects.len() as f64);
        let mut curve = Vec::new();
        for (position, case) in &cases.marks {
            let point = |value| {
                if along.is_some() {
                    (*position, values.position(value))
                } else {
                    (values.position(value), position + shift)
                }
            };
            let cell = table.get(subject, case);
            let Some((median, (low, high))) = cell.and_then(|cell| cell.median().zip(cell.range()))
            else {
                continue;
            };
            chart.draw_series(
                (high > low)
                    .then(|| PathElement::new([point(low), point(high)], style.stroke_width(1))),
            )?;
            chart.draw_series([Circle::new(
                point(median),
                if along.is_some() { 3 } else { 4 },
                style.filled(),
            )])?;
            curve.extend(along.map(|_| point(median)));
        }
        if table.is_reference(subject) {
            chart.draw_series(DashedLineSeries::new(curve, 7, 5, style))?;
        } else {
            chart.draw_series(LineSeries::new(curve, style))?;
        }
    }
    Ok(())
}

fn draw_legend(area: &Area<'_>, table: &Table) -> Drawn<()> {
    for (subject, y) in table.subjects().into_iter().zip((10..).step_by(22)) {
        area.draw(&Circle::new((8, y), 5, colour(table, subject).filled()))?;
        area.draw(&Text::new(subject, (20, y - 6), FONT))?;
    }
    Ok(())
}
