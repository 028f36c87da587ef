//! Results as one page, which needs no other file and runs no script.

use html_escape::encode_safe as escape;

use super::grid::{Entry, Grid};
use super::styles::Styles;
use super::{LEGEND, csv_path, plot, slug, summary};
use crate::error::Outcome;
use crate::results::{Results, Table};

pub(super) fn page(results: &Results) -> Outcome<String> {
    let styles = Styles::of(&results.tables);
    let mut sections: Vec<&str> = Vec::new();
    for section in results.tables.iter().map(Table::section) {
        if !sections.contains(&section) {
            sections.push(section);
        }
    }
    let picks = summary::of(results).map_or(String::new(), |picks| {
        let (title, method) = (summary::TITLE, summary::METHOD);
        format!(
            "<h2>{title}</h2>\n<article class=\"picks\">\n{}<p>{method}</p>\n</article>\n",
            grid(&picks)
        )
    });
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
            .filter(|table| table.section() == section)
        {
            body += &article(table, &styles)?;
        }
    }
    Ok(format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>Mortise lab</title>\n\
         <style>\n{}</style>\n<nav>\n{contents}</nav>\n<main>\n<h1>Mortise lab</h1>\n{picks}<p>{}</p>\n<p>{LEGEND}</p>\n{body}</main>\n</html>\n",
        include_str!("style.css"),
        escape(&results.setting.describe()),
    ))
}

fn article(table: &Table, styles: &Styles) -> Outcome<String> {
    Ok(format!(
        "<article>\n<h3>{} <code>{}</code> <a href=\"{}\">CSV</a></h3>\n<p>{}</p>\n{}{}</article>\n",
        escape(&table.title),
        escape(&table.id),
        csv_path(table),
        escape(&table.method),
        grid(&Grid::of(table)),
        plot::svg(table, styles)?.unwrap_or_default(),
    ))
}

fn grid(grid: &Grid) -> String {
    let mut text = String::from("<div><table>\n<tr>");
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
    text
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
