//! A table as CSV, with a row for each figure.

use std::fmt::Write;

use crate::results::Table;

/// Text as one cell. A spreadsheet would run text that starts like a formula, so that gets an apostrophe first.
pub(crate) fn field(text: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        "'"
    } else {
        ""
    };
    if text.contains([',', '"', '\r', '\n']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

pub(super) fn of(table: &Table) -> String {
    let mut text = String::from("subject,case,unit,median,lowest,highest,rounds,remark\n");
    for cell in &table.cells {
        let figures = match cell.median().zip(cell.range()) {
            Some((median, (low, high))) => format!("{median},{low},{high}"),
            None => ",,".into(),
        };
        _ = writeln!(
            text,
            "{},{},{},{figures},{},{}",
            field(&cell.subject),
            field(&cell.case),
            field(&table.unit),
            cell.samples.len(),
            field(cell.remark.as_deref().unwrap_or_default()),
        );
    }
    text
}
