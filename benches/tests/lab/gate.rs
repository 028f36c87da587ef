//! The gate of the instruction counts.

#[allow(unreachable_pub)]
#[path = "../../benches/instructions/figures.rs"]
mod figures;

use figures::{Figures, faults, render};

fn of(rows: &[(&str, u64)]) -> Figures {
    rows.iter()
        .map(|&(name, count)| (name.into(), count))
        .collect()
}

#[test]
fn a_count_may_be_a_tenth_above_its_figure_and_no_more() {
    let figures = render(&of(&[("get", 1000), ("set", 2000)]));
    assert_eq!(faults(&of(&[("get", 1100), ("set", 5)]), &figures), [""; 0]);
    assert_eq!(
        faults(&of(&[("get", 1101), ("set", 2000)]), &figures),
        ["get takes 1101 instructions, over 10% above its 1000"]
    );
}

#[test]
fn each_case_needs_one_figure_and_each_figure_a_case() {
    assert_eq!(
        faults(
            &of(&[("get", 1), ("set", 1)]),
            "get 1\nget 9\ndel 1\nset many\n"
        ),
        [
            "get has a figure and no case",
            "del has a figure and no case",
            "\"set many\" is not a name and a figure",
            "set has no figure"
        ]
    );
}
