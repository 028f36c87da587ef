//! Finds numbers in text such as `INFO` replies and `/proc` files.

/// The number on the line that starts with `label`.
pub(crate) fn number_after(text: &str, label: &str) -> Option<usize> {
    text.lines().find_map(|line| {
        line.strip_prefix(label)?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    })
}
