//! The manual's recipes do what it says, and its links lead somewhere.

use std::path::{Path, PathBuf};

use mortise_engine::Value;
use mortise_persistence::resp::split_words;

use crate::Rig;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Loads the section's `lua` blocks as libraries, and plays its `text` blocks.
fn follow(section: &str) {
    let (mut rig, mut checked) = (Rig::new(), 0);
    for block in section.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        if language == "lua" {
            let reply = rig.engine.execute(&["FUNCTION", "LOAD", text]);
            assert!(matches!(reply, Value::Bulk(_)), "{reply}");
            continue;
        }
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if let Some(seconds) = line
                .strip_prefix("# ")
                .and_then(|rest| rest.strip_suffix(" s later"))
            {
                rig.advance(seconds.parse::<u64>().unwrap() * 1000);
            } else if !line.starts_with('#') {
                let reply = rig.engine.execute(&split_words(line.as_bytes()).unwrap());
                assert_eq!(Some(&*format!("  => {reply}")), lines.next(), "{line}");
                checked += 1;
            }
        }
    }
    assert!(checked > 0, "a recipe has no commands: {section:.30}");
}

#[test]
#[cfg_attr(not(feature = "scripting"), ignore = "needs Lua")]
fn every_recipe_gives_the_replies_on_its_page() {
    let page = std::fs::read_to_string(root().join("docs/recipes.md")).unwrap();
    let recipes: Vec<_> = page.split("\n## ").skip(1).collect();
    assert!(!recipes.is_empty());
    recipes.into_iter().for_each(follow);
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    std::fs::read_to_string(page)
        .unwrap()
        .split("```")
        .step_by(2)
        .collect()
}

/// The names by which a page's headings are linked to.
fn anchors(page: &Path) -> Vec<String> {
    let is_kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .chars()
            .filter(is_kept)
            .collect()
    };
    let prose = prose(page).to_lowercase();
    prose
        .lines()
        .filter(|line| line.starts_with('#'))
        .map(anchor)
        .map(|name: String| name.replace(' ', "-"))
        .collect()
}

fn pages_in(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries
            .flat_map(|entry| pages_in(entry.unwrap().path()))
            .collect(),
        Err(_) => Vec::from_iter(
            path.extension()
                .is_some_and(|extension| extension == "md")
                .then_some(path),
        ),
    }
}

#[test]
fn every_relative_link_leads_to_a_file_and_its_heading() {
    let (mut count, mut broken) = (0, Vec::new());
    for page in ["README.md", "docs", "papers"]
        .into_iter()
        .flat_map(|name| pages_in(root().join(name)))
    {
        let prose = prose(&page);
        let links = prose
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0.trim_matches(['<', '>'])));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            if !target.exists()
                || !anchor.is_empty() && !anchors(&target).iter().any(|own| own == anchor)
            {
                broken.push(format!("{}: {link}", page.display()));
            }
            count += 1;
        }
    }
    assert!(count > 0 && broken.is_empty(), "{broken:#?}");
}
