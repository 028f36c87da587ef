//! What can go wrong with a trace or a command log.

use std::io;
use std::path::PathBuf;

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read or written.
    #[error("{path}: {1}", path = .0.display())]
    File(PathBuf, #[source] io::Error),
    /// The line with this number, counted from 1, is wrong.
    #[error("{path}:{1}: {2}", path = .0.display())]
    Line(PathBuf, u64, String),
    /// A file that has no lines is not what it is taken for.
    #[error("{path}: {1}", path = .0.display())]
    Content(PathBuf, String),
    /// The trace reads no key, so it has no miss ratio.
    #[error("{0}: the trace has no reads")]
    Empty(String),
    /// An option cannot be honoured.
    #[error("{0}")]
    Refused(String),
    /// The engine has failed.
    #[error("the engine: {0}")]
    Engine(String),
}

impl Error {
    pub(super) fn temporary(error: io::Error) -> Self {
        Self::File(std::env::temp_dir(), error)
    }

    pub(super) fn engine(error: impl ToString) -> Self {
        Self::Engine(error.to_string())
    }
}
