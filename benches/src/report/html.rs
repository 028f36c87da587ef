//! Results as one page, which needs no other file and runs no script.

use html_escape::encode_safe as escape;

use super::grid::{Entry, Grid};
use super::{LEGEND, plot, slug};
use crate::error::Outcome;
use crate::results::{Results, Table};

/// The tables whose ids differ only in their last part stand together.
fn section_of(table: &Table) -> &str {
    table
        .id
        .rsplit_once('/')
        .map_or(&*table.id, |(section, _)| section)
}

pub(super) fn page(results: &Results) -> Outcome<String> {
    let mut sections: Vec<&str> = Vec::new();
    for section in results.tables.iter().map(section_of) {
        sections.extend((!sections.contains(&section)).then_some(section));
    }
    let (mut contents, mut body, mut last_suite) = (String::new(), String::new(), "");
    for section in sections {
        let ((suite, rest), anchor) = (
            section.split_once('/').unwrap_or((section, section)),
            slug(section),
        );
        if std::mem::replace(&mut last_suite, suite) != suite {
            contents += &format!("<strong>{}</strong>\n", escape(suite));
        }
        contents += &format!("<a href=\"#{anchor}\">{}</a>\n", escape(rest));
        body += &format!("<h2 id=\"{anchor}\">{}</h2>\n", escape(section));
        for table in results
            .tables
            .iter()
            .filter(|table| section_of(table) == section)
        {
            body += &article(table)?;
        }
    }
    Ok(format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>Mortise lab</title>\n\
         <style>\n{}</style>\n<nav>\n{contents}</nav>\n<main>\n<h1>Mortise lab</h1>\n<p>{}</p>\n<p>{LEGEND}</p>\n{body}</main>\n</html>\n",
        include_str!("style.css"),
        escape(&results.setting.describe()),
    ))
}

fn article(table: &Table) -> Outcome<String> {
    let grid = Grid::of(table);
    let (title, id, method) = (
        escape(&table.title),
        escape(&table.id),
        escape(&table.method),
    );
    let mut text = format!(
        "<article>\n<h3>{title} <code>{id}</code></h3>\n<p>{method}</p>\n<div><table>\n<tr>"
    );
    grid.headings
        .iter()
        .for_each(|heading| text += &format!("<th scope=\"col\">{}", escape(heading)));
    for (name, entries) in &grid.rows {
        text += &format!(
            "\n<tr><th scope=\"row\">{}{}",
            escape(name),
            entries.iter().map(entry).collect::<String>()
        );
    }
    text += "\n</table></div>\n";
    for (note, number) in grid.notes.iter().zip(1..) {
        text += &format!("<p><sup>{number}</sup> {}</p>\n", escape(note));
    }
    Ok(text + &plot::svg(table)?.unwrap_or_default() + "</article>\n")
}

fn entry(entry: &Entry) -> String {
    format!(
        "<td{}>{}{}{}",
        if entry.is_best { " class=\"best\"" } else { "" },
        escape(&entry.text),
        entry
            .spread
            .map(|spread| format!(" <small>±{spread}%</small>"))
            .unwrap_or_default(),
        entry
            .note
            .map(|note| format!("<sup>{note}</sup>"))
            .unwrap_or_default(),
    )
}
