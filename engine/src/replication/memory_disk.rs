//! Takes the place of the disk in a diskless full sync.
//!
//! It holds two kinds of files, both in pages that are freed as early as possible. The snapshot is read by every replica
//! that shares it, and is freed up to the slowest. The RDB writer's spool is freed as it is read, which happens once.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mortise_persistence::disk::{Contents, Disk, File, Lock};

const PAGE: usize = 64 << 10;

/// The bytes in all the pages of an engine's diskless syncs.
pub(super) type Usage = Arc<AtomicUsize>;

struct Page {
    bytes: Vec<u8>,
    /// How many of them have been read.
    read: usize,
    usage: Usage,
}

impl Page {
    fn new(usage: &Usage) -> Self {
        usage.fetch_add(PAGE, Ordering::Relaxed);
        Self {
            bytes: vec![0; PAGE],
            read: 0,
            usage: Arc::clone(usage),
        }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        self.usage.fetch_sub(PAGE, Ordering::Relaxed);
    }
}

/// Splits `len` bytes at `offset` by pages: each page's number, the range in it, and the range among those bytes.
fn spans(offset: u64, len: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        if done == len {
            return None;
        }
        let position = offset + done as u64;
        let start = (position % PAGE as u64) as usize;
        let count = (PAGE - start).min(len - done);
        done += count;
        Some((
            position / PAGE as u64,
            start..start + count,
            done - count..done,
        ))
    })
}

#[derive(Clone)]
struct MemoryFile {
    pages: Arc<Mutex<BTreeMap<u64, Page>>>,
    usage: Usage,
    is_read_once: bool,
}

impl MemoryFile {
    fn new(usage: &Usage, is_read_once: bool) -> Self {
        Self {
            pages: Arc::default(),
            usage: Arc::clone(usage),
            is_read_once,
        }
    }

    fn pages(&self) -> MutexGuard<'_, BTreeMap<u64, Page>> {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl File for MemoryFile {
    fn write_at(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        // The lock is taken for each page, so that the engine's thread never waits for a long copy.
        for (number, in_page, in_bytes) in spans(offset, bytes.len()) {
            let mut pages = self.pages();
            let page = pages
                .entry(number)
                .or_insert_with(|| Page::new(&self.usage));
            page.bytes[in_page].copy_from_slice(&bytes[in_bytes]);
        }
        Ok(())
    }

    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        for (number, in_page, in_buffer) in spans(offset, buffer.len()) {
            let mut pages = self.pages();
            let page = pages.get_mut(&number).ok_or(ErrorKind::UnexpectedEof)?;
            page.read += in_page.len();
            buffer[in_buffer].copy_from_slice(&page.bytes[in_page]);
            if self.is_read_once && page.read == PAGE {
                pages.remove(&number);
            }
        }
        Ok(())
    }

    fn set_len(&mut self, _: u64) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn sync(&mut self) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}

/// The files of one full sync. Its clones are the same disk.
#[derive(Clone)]
pub(crate) struct MemoryDisk {
    snapshot: MemoryFile,
}

impl MemoryDisk {
    /// The path of the snapshot. Any other path opens a new spool.
    pub(crate) const SNAPSHOT: &str = "snapshot";

    pub(super) fn new(usage: &Usage) -> Self {
        Self {
            snapshot: MemoryFile::new(usage, false),
        }
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.snapshot.pages, &other.snapshot.pages)
    }

    /// Frees the snapshot's pages that lie wholly before `offset`.
    pub(super) fn free_before(&self, offset: u64) {
        let mut pages = self.snapshot.pages();
        while let Some(first) = pages
            .first_entry()
            .filter(|first| *first.key() < offset / PAGE as u64)
        {
            first.remove();
        }
    }
}

impl Disk for MemoryDisk {
    fn name(&self) -> &'static str {
        "memory"
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        if path == Path::new(Self::SNAPSHOT) {
            Ok(Box::new(self.snapshot.clone()))
        } else {
            Ok(Box::new(MemoryFile::new(&self.snapshot.usage, true)))
        }
    }

    /// No file is written twice, so there is nothing to truncate.
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        self.open(path)
    }

    fn create_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    /// A file goes with its last handle.
    fn remove(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn read(&self, _: &Path) -> io::Result<Contents> {
        Err(ErrorKind::Unsupported.into())
    }

    fn rename(&self, _: &Path, _: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn list(&self, _: &Path) -> io::Result<Vec<String>> {
        Err(ErrorKind::Unsupported.into())
    }

    fn sync_folder(&self, _: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn lock(&self, _: &Path) -> io::Result<Lock> {
        Err(ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_are_freed_once_they_have_been_read_or_passed() {
        let usage = Usage::default();
        let disk = MemoryDisk::new(&usage);
        let bytes: Vec<u8> = (0..3 * PAGE + 5).map(|index| (index % 251) as u8).collect();
        for (name, pages_left) in [("spool", 1), (MemoryDisk::SNAPSHOT, 4)] {
            let mut file = disk.create(Path::new(name)).unwrap();
            file.write_at(&bytes[9..], 9).unwrap();
            file.write_at(&bytes[..9], 0).unwrap();
            let mut read = vec![0; bytes.len()];
            let (first, second) = read.split_at_mut(PAGE + 1);
            file.read_at(second, PAGE as u64 + 1).unwrap();
            file.read_at(first, 0).unwrap();
            assert!(read == bytes);
            assert_eq!(usage.load(Ordering::Relaxed), pages_left * PAGE);
        }
        disk.free_before(2 * PAGE as u64 + 1);
        assert_eq!(usage.load(Ordering::Relaxed), 2 * PAGE);
    }
}
