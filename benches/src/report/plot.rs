//! A table as SVG: curves where its cases lie along an axis, and else a row of dots for each case.

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};
use plotters::coord::types::RangedCoordf64;
use plotters::coord::{CoordTranslate, Shift};
use plotters::prelude::*;

use super::styles::{Style, Styles};
use crate::results::{Better, Cell, Layout, Table};

/// Without the legend.
const CHART_WIDTH: u32 = 720;
const FONT: (&str, u32) = ("sans-serif", 16);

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
        let positions = positions
            .filter(|positions| positions.is_sorted())
            .unwrap_or_else(|| (0..cases.len()).map(|index| index as f64).collect());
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

/// The plots of some tables, one below the other.
pub(crate) fn stacked(tables: &[Table]) -> Drawn<String> {
    let styles = Styles::of(tables);
    Ok(draw_all(&tables.iter().collect::<Vec<_>>(), &styles)?.unwrap_or_default())
}

/// There is none for a table in which nothing is better than anything else.
pub(super) fn svg(table: &Table, styles: &Styles) -> Drawn<Option<String>> {
    draw_all(&[table], styles)
}

fn draw_all(tables: &[&Table], styles: &Styles) -> Drawn<Option<String>> {
    let plots: Vec<_> = tables
        .iter()
        .filter_map(|&table| Some((table, values_of(table)?)))
        .collect();
    let width = plots.iter().map(|(table, _)| {
        let title = 24 + 9 * table.title.chars().count().min(160) as u32;
        title.max(CHART_WIDTH + width_of(&table.subjects()) + 40)
    });
    let Some(width) = width.max() else {
        return Ok(None);
    };
    let height = plots.iter().map(|(table, _)| height_of(table)).sum();
    let mut text = String::new();
    {
        let root = SVGBackend::with_string(&mut text, (width, height)).into_drawing_area();
        root.fill(&WHITE)?;
        let mut rest = root.clone();
        for (table, values) in plots {
            let area;
            (area, rest) = rest.split_vertically(height_of(table));
            area.draw(&Text::new(&*table.title, (12, 10), (FONT.0, 20)))?;
            let (chart, legend) = area.margin(42, 4, 4, 0).split_horizontally(CHART_WIDTH);
            draw_cells(&chart.margin(0, 0, 0, 24), table, values, styles)?;
            draw_legend(&legend, table, styles)?;
        }
        root.present()?;
    }
    Ok(Some(text))
}

fn values_of(table: &Table) -> Option<Axis> {
    let ranges = table.cells.iter().filter_map(Cell::range);
    let (low, high) = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
    (table.better != Better::Neither && high - low < 1e15 && high < 1e15)
        .then(|| Axis::of_values(low, high))
}

fn height_of(table: &Table) -> u32 {
    let subjects = table.subjects().len() as u32;
    let chart = match table.layout {
        Layout::Curves(_) => 420,
        _ => 100 + table.cases().len() as u32 * (14 + 8 * subjects),
    };
    chart.max(60 + 22 * subjects)
}

/// About what the longest of some labels takes.
fn width_of(labels: &[&str]) -> u32 {
    let lengths = labels.iter().map(|label| label.chars().count().min(80));
    7 * lengths.max().unwrap_or(0) as u32
}

/// `area` may have the coordinates of a chart.
fn draw_marker<C: CoordTranslate>(
    area: &DrawingArea<SVGBackend<'_>, C>,
    at: C::From,
    style: Style,
) -> Drawn<()> {
    let fill = if style.is_hollow { WHITE } else { style.colour };
    let inside = Polygon::new(style.outline(), fill);
    let edge = PathElement::new(style.outline(), style.colour);
    area.draw(&(EmptyElement::at(at) + inside + edge))
}

fn draw_cells(area: &Area<'_>, table: &Table, values: Axis, styles: &Styles) -> Drawn<()> {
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
        let marker = styles.get(table, subject);
        let style = marker.colour.stroke_width(2);
        let shift = 0.6 * (0.5 - (index as f64 + 0.5) / subjects.len() as f64);
        let mut points = Vec::new();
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
            if high > low {
                let range = PathElement::new([point(low), point(high)], style.stroke_width(1));
                chart.draw_series([range])?;
            }
            points.push(point(median));
        }
        if along.is_some() && table.is_reference(subject) {
            chart.draw_series(DashedLineSeries::new(points.clone(), 7, 5, style))?;
        } else if along.is_some() {
            chart.draw_series(LineSeries::new(points.clone(), style))?;
        }
        for point in points {
            draw_marker(chart.plotting_area(), point, marker)?;
        }
    }
    Ok(())
}

fn draw_legend(area: &Area<'_>, table: &Table, styles: &Styles) -> Drawn<()> {
    for (subject, y) in table.subjects().into_iter().zip((10..).step_by(22)) {
        draw_marker(area, (8, y), styles.get(table, subject))?;
        area.draw(&Text::new(subject, (20, y - 6), FONT))?;
    }
    Ok(())
}
