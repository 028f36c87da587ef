//! The committed figures, and the gate that holds the counts to them.

use std::collections::BTreeMap;

/// By how many percent a count may exceed its figure.
const ALLOWANCE: u64 = 10;

const HEADING: &str =
    "# Instructions a command on x86-64. docs/testing.md says how to rewrite them.\n";

/// Instructions a command, by the name of the case.
pub type Figures = BTreeMap<String, u64>;

pub fn render(figures: &Figures) -> String {
    let lines = figures
        .iter()
        .map(|(name, figure)| format!("{name:<40} {figure:>7}\n"));
    [HEADING.into()].into_iter().chain(lines).collect()
}

/// All that is wrong with `counts`, given the text of the figures.
pub fn faults(counts: &Figures, figures: &str) -> Vec<String> {
    let (mut unmatched, mut faults) = (counts.clone(), Vec::new());
    for line in figures.lines().filter(|line| !line.starts_with('#')) {
        let Some((name, Ok(figure))) = line
            .split_once(' ')
            .map(|(name, rest)| (name, rest.trim().parse::<u64>()))
        else {
            faults.push(format!("{line:?} is not a name and a figure"));
            continue;
        };
        match unmatched.remove(name) {
            None => faults.push(format!("{name} has a figure and no case")),
            Some(count) if count * 100 > figure * (100 + ALLOWANCE) => {
                faults.push(format!(
                    "{name} takes {count} instructions, over {ALLOWANCE}% above its {figure}"
                ));
            }
            Some(_) => {}
        }
    }
    faults.extend(unmatched.keys().map(|name| format!("{name} has no figure")));
    faults
}
