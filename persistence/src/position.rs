//! The `.place` file, in which a server saves its replication ID and offset at shutdown.
//!
//! ```text
//! mortise-place 1 ID OFFSET DATABASE CHECKSUM
//! ```
//!
//! The checksum is the xxh3, in hexadecimal, of the text before it, and of the length and the last
//! 4 KiB of each data file. So the file is invalid once the data files have been replaced, as by a
//! backup.

use std::io;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3Default;

use crate::disk::{self, Disk};
use crate::source::ByteSource;

const HEADING: &str = "mortise-place 1";
const CHECKSUMMED_TAIL: usize = 4096;

/// A position in a replication stream.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub id: String,
    /// The number of bytes before it.
    pub offset: u64,
    /// The database that the stream has selected there.
    pub db: i32,
}

impl Position {
    /// Saves it in `path`, for the data that `files` hold now.
    pub fn save(&self, disk: &dyn Disk, path: &Path, files: &[PathBuf]) -> io::Result<()> {
        disk::replace(disk, path, self.text(disk, files)?.as_bytes())
    }

    /// Durably removes the file at `path`, and returns its position if the checksum matches
    /// `files`.
    pub fn take(disk: &dyn Disk, path: &Path, files: &[PathBuf]) -> Option<Self> {
        let text = String::from_utf8((*disk.read(path).ok()?).as_ref().into()).ok();
        disk.remove(path)
            .and_then(|()| disk::sync_folder(disk, disk::folder_of(path)))
            .ok()?;
        let mut words = text.as_ref()?.strip_prefix(HEADING)?.split_whitespace();
        let (id, offset, db) = (
            words.next()?.into(),
            words.next()?.parse().ok()?,
            words.next()?.parse().ok()?,
        );
        Some(Self { id, offset, db }).filter(|position| position.text(disk, files).ok() == text)
    }

    fn text(&self, disk: &dyn Disk, files: &[PathBuf]) -> io::Result<String> {
        let line = format!("{HEADING} {} {} {}", self.id, self.offset, self.db);
        let mut checksum = Xxh3Default::new();
        checksum.update(line.as_bytes());
        for file in files {
            let file = disk.reader(file)?;
            let len = file.size();
            checksum.update(&(len as u64).to_le_bytes());
            checksum
                .update(&ByteSource::File(&*file).read(len.saturating_sub(CHECKSUMMED_TAIL)..len)?);
        }
        Ok(format!("{line} {:016x}\n", checksum.digest()))
    }
}
