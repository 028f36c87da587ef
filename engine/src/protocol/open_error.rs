//! The errors of a start, and of a load.

use std::io;
use std::path::PathBuf;

use mortise_persistence::Damage;

/// Why an engine, or a file, could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The `dir` directive names no folder that can be used.
    #[error("cannot use the folder {0:?}: {1}")]
    Folder(PathBuf, #[source] io::Error),
    /// Something needs a folder, and `dir` is not set.
    #[error("there is no folder for files: set dir")]
    NoFolder,
    /// Another engine has this file.
    #[error("another server is using {0:?}: give each its own dir")]
    InUse(PathBuf),
    /// A file cannot be read or written.
    #[error("cannot use {0:?}: {1}")]
    File(PathBuf, #[source] io::Error),
    /// A file is damaged, or holds what the engine lacks. It has been left as it was.
    #[error("cannot load {0:?}: {1}")]
    Damaged(PathBuf, #[source] Damage),
    /// An AOF's last file ends in the middle of a command or a transaction, after this many bytes.
    #[error("{0:?} is cut short after offset {1}")]
    Cut(PathBuf, usize),
    /// `disk-backend` asks for io_uring, which the system refuses.
    #[error("io_uring is not available: {0}")]
    Backend(#[source] io::Error),
    /// The users cannot be set up, for this reason.
    #[error("cannot load the users: {0}")]
    Users(String),
    /// The directives make no node of a cluster, for this reason.
    #[error("cannot start in cluster mode: {0}")]
    Cluster(String),
    /// The system refuses another thread.
    #[error("cannot start a thread: {0}")]
    Thread(#[source] io::Error),
    /// The engine was shut down while it was loading.
    #[error("the load was interrupted by a shutdown")]
    Interrupted,
}
