//! What the tables of one type and shape come to: the figures at the largest size, and the crossovers.

use super::{Entrant, group};
use crate::results::{Better, Cell, Layout, Results, Source, Table};

/// Puts them before the tables that they come from, in place of any earlier ones.
pub(super) fn rewrite(field: &[Entrant], results: &mut Results) {
    let (prefix, name) = (
        group(&field[0]) + "/",
        format!("{}, {}", field[0].kind, field[0].shape.name),
    );
    results
        .tables
        .retain(|table| !(table.id.starts_with(&prefix) && table.source == Source::Derived));
    let Some(first) = results
        .tables
        .iter()
        .position(|table| table.id.starts_with(&prefix))
    else {
        return;
    };
    let size = results.tables[first].cases().pop().unwrap_or_default();

    let mut summary = Table::new(
        format!("{prefix}summary"),
        format!("{name}: at {size} items"),
        "ns of CPU",
        Layout::Cases,
    )
    .method(format!("Items are {}.", field[0].shape.about));
    let mut memory = Table::new(
        format!("{prefix}summary-bytes"),
        format!("{name}: memory at {size} items"),
        "bytes an item",
        Layout::Cases,
    )
    .method(&summary.method);
    let mut crossover = Table::new(format!("{prefix}crossover"), format!("{name}: crossover"), "items", Layout::Cases)
        .method("The size from which the large encoding stays ahead of the small one, interpolated between the sizes that were tried.")
        .better(Better::Neither);
    for table in results
        .tables
        .iter()
        .filter(|table| table.id.starts_with(&prefix))
    {
        let what = table.id[prefix.len()..].replace('-', " ");
        let largest = table.cells.iter().filter(|cell| cell.case == size);
        let into = if table.source == Source::Counted {
            &mut memory
        } else {
            &mut summary
        };
        into.cells.extend(largest.map(|cell| Cell {
            case: what.clone(),
            ..cell.clone()
        }));
        for small in field.iter().filter(|entrant| !entrant.is_large) {
            for large in field.iter().filter(|entrant| entrant.is_large) {
                let leads = leads(table, small.name, large.name);
                if !leads.is_empty() {
                    let cell = crossover.cell(&what, &format!("{} to {}", small.name, large.name));
                    cell.remark = Some(crossing(&leads));
                }
            }
        }
    }
    let derived = [summary, memory, crossover]
        .into_iter()
        .filter(|table| !table.cells.is_empty());
    results.tables.splice(
        first..first,
        derived.map(|table| table.source(Source::Derived)),
    );
}

/// At each size that both have: the logarithm of how many times better the small encoding is.
fn leads(table: &Table, small: &str, large: &str) -> Vec<(f64, f64)> {
    let lead = |case: &str| {
        let [small, large] =
            [small, large].map(|subject| table.get(subject, case).and_then(Cell::median));
        Some((case.replace(',', "").parse().ok()?, (large? / small?).ln()))
    };
    table.cases().into_iter().filter_map(lead).collect()
}

fn crossing(leads: &[(f64, f64)]) -> String {
    match leads
        .iter()
        .rposition(|&(_, lead)| lead >= 0.0)
        .map(|last| &leads[last..])
    {
        Some([(size, lead), (next_size, next_lead), ..]) => {
            format!(
                "{:.0}",
                size * (next_size / size).powf(lead / (lead - next_lead))
            )
        }
        Some(_) => format!("over {}", leads[leads.len() - 1].0),
        None => format!("under {}", leads[0].0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_crossover_is_where_the_small_encoding_last_loses_its_lead() {
        assert_eq!(
            crossing(&[(8.0, -1.0), (32.0, 1.0), (128.0, -1.0), (512.0, -3.0)]),
            "64"
        );
        assert_eq!(crossing(&[(8.0, -1.0), (32.0, 0.5)]), "over 32");
        assert_eq!(crossing(&[(8.0, -1.0), (32.0, -0.5)]), "under 8");
    }
}
