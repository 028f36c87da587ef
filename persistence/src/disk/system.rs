//! The operating system's files.
#![allow(unsafe_code)]

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::uring::RingFile;
use super::{Contents, Disk, File, Lock};

/// The operating system's files, written through io_uring or by plain system calls.
#[derive(Clone, Copy, Debug)]
pub struct SystemDisk {
    uses_ring: bool,
}

impl SystemDisk {
    /// Writes with `pwrite` and `fdatasync`, which work everywhere.
    pub fn plain() -> Self {
        Self { uses_ring: false }
    }

    /// Writes through io_uring, or fails where the system refuses that.
    pub fn io_uring() -> io::Result<Self> {
        super::uring::ring().map(|_| Self { uses_ring: true })
    }
}

fn open(path: &Path) -> io::Result<fs::File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)
}

impl Disk for SystemDisk {
    fn name(&self) -> &'static str {
        if self.uses_ring { "io_uring" } else { "pwrite" }
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let file = open(path)?;
        Ok(if self.uses_ring { Box::new(RingFile::new(file)?) } else { Box::new(file) })
    }

    fn read(&self, path: &Path) -> io::Result<Contents> {
        let file = fs::File::open(path)?;
        if file.metadata()?.is_dir() {
            return Err(ErrorKind::IsADirectory.into());
        }
        // SAFETY: a snapshot is replaced by renaming and a log only grows, so the mapped bytes stay as they are.
        // Nothing can keep another program from breaking that rule.
        Ok(Box::new(unsafe { memmap2::Mmap::map(&file) }?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        folder.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        fs::File::open(path)?.sync_all()
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        let file = open(path)?;
        file.try_lock()?;
        Ok(Box::new(file))
    }
}

impl File for fs::File {
    fn write_at(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn set_len(&mut self, len: u64) -> io::Result<()> {
        fs::File::set_len(self, len)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }

    fn release(&mut self, offset: u64, len: u64) {
        // SAFETY: the call takes no memory. It does not wait, so it leaves any error for the next sync to report.
        unsafe {
            libc::sync_file_range(self.as_raw_fd(), offset as _, len as _, libc::SYNC_FILE_RANGE_WRITE)
        };
    }
}
