//! Results for people: a page, Markdown with plots, the generated parts of a paper, and the changes between two runs.

pub(crate) mod changes;
pub(crate) mod csv;
mod grid;
mod html;
mod markdown;
mod noise;
pub(crate) mod plot;
mod styles;
mod summary;

use std::path::{Path, PathBuf};

use markdown::Page;

use crate::error::Outcome;
use crate::results::{Results, Table};

const LEGEND: &str = "A figure is the median of its rounds, and ± is half the way from the lowest to the highest. A figure is \
                      bold if it leads by more than the noise. A ratio holds the first column against its best rival, and above 1 the first is ahead.";

/// What is left of an id that can be the name of a file or of an anchor.
fn slug(id: &str) -> String {
    id.replace(|letter: char| !letter.is_alphanumeric(), "-")
}

fn csv_path(table: &Table) -> String {
    format!("tables/{}.csv", slug(&table.id))
}

fn write(path: &Path, text: &str) -> Outcome {
    let written = path
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(path, text));
    written.map_err(|cause| format!("{}: {cause}", path.display()).into())
}

pub(crate) fn save(results: &Results, folder: &Path) -> Outcome {
    // A line for each table lets a diff say which have changed.
    write(
        &folder.join("results.json"),
        &(serde_json::to_string(results)?.replace("{\"id\":", "\n{\"id\":") + "\n"),
    )
}

fn write_page(page: &Page, path: &Path) -> Outcome {
    page.plots
        .iter()
        .try_for_each(|(name, svg)| write(&path.parent().unwrap_or(path).join(name), svg))?;
    write(path, &page.text)
}

/// What to pick, for the terminal.
pub(crate) fn picks(results: &Results) -> String {
    let line = |(name, entries): &(String, Vec<grid::Entry>)| match &entries[..] {
        [unit, pick, next, lead] => format!(
            "{name} ({}): {} before {}, {}\n",
            unit.text, pick.text, next.text, lead.text
        ),
        _ => String::new(),
    };
    summary::of(results).map_or(String::new(), |picks| picks.rows.iter().map(line).collect())
}

/// Writes all forms, and returns the path of the page.
pub(crate) fn publish(results: &Results, folder: &Path) -> Outcome<PathBuf> {
    let path = folder.join("report.html");
    for table in &results.tables {
        write(&folder.join(csv_path(table)), &csv::of(table))?;
    }
    write_page(&Page::of(results)?, &folder.join("report.md"))?;
    write(&path, &html::page(results)?).map(|()| path)
}

/// Fills a paper's marked sections. Its results and plots go in the folder beside it that has its name.
pub(crate) fn fill_paper(results: &Results, paper: &Path) -> Outcome {
    let fill = || -> Outcome<Page> {
        let (text, name) = (
            std::fs::read_to_string(paper)?,
            paper.file_stem().unwrap_or_default().to_string_lossy(),
        );
        Page::fill(&text, results, &name)
    };
    let page = fill().map_err(|cause| format!("{}: {cause}", paper.display()))?;
    save(results, &paper.with_extension(""))?;
    write_page(&page, paper)
}
