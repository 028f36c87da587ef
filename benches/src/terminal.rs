//! Output for the person who runs the lab.

use std::io::Write;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::error::Outcome;

/// Unlike `print!`, it does not panic at a closed pipe.
pub(crate) fn print(text: &str) -> Outcome {
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

/// It is drawn only on a terminal, and leaves nothing behind.
pub(crate) fn progress_bar(task: &'static str, len: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}% in {elapsed:>3}  {wide_msg}")
        .expect("the template is well formed");
    ProgressBar::new(len)
        .with_style(style)
        .with_message(task)
        .with_finish(ProgressFinish::AndClear)
}
