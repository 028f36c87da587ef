//! Buffers bytes that cannot be written to the RDB yet. All but the last few wait in one scratch
//! file.

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crate::disk::{Disk, File};

const MOST_IN_MEMORY: usize = 64 << 10;
const COPIED_AT_ONCE: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Backlog {
    spooled: Vec<Range<u64>>,
    /// What follows those.
    pub(super) bytes: Vec<u8>,
}

impl Backlog {
    pub(super) fn len(&self) -> u64 {
        self.spooled
            .iter()
            .map(|range| range.end - range.start)
            .sum::<u64>()
            + self.bytes.len() as u64
    }
}

pub(super) struct Spool {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    file: Option<Box<dyn File>>,
    len: u64,
}

impl Spool {
    pub(super) fn new(disk: Arc<dyn Disk>, path: PathBuf) -> Self {
        Self {
            disk,
            path,
            file: None,
            len: 0,
        }
    }

    /// Keeps a backlog's share of memory small.
    #[inline]
    pub(super) fn relieve(&mut self, backlog: &mut Backlog) -> io::Result<()> {
        if backlog.bytes.len() > MOST_IN_MEMORY {
            self.spill(backlog)
        } else {
            Ok(())
        }
    }

    pub(super) fn append(&mut self, backlog: &mut Backlog, mut later: Backlog) -> io::Result<()> {
        if !later.spooled.is_empty() {
            self.spill(backlog)?;
            backlog.spooled.append(&mut later.spooled);
        }
        backlog.bytes.append(&mut later.bytes);
        self.relieve(backlog)
    }

    pub(super) fn drain(
        &mut self,
        backlog: Backlog,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut buffer = Vec::new();
        for range in backlog.spooled {
            for start in range.clone().step_by(COPIED_AT_ONCE as usize) {
                buffer.resize((range.end - start).min(COPIED_AT_ONCE) as usize, 0);
                self.file()?.read_at(&mut buffer, start)?;
                take(&buffer)?;
            }
        }
        take(&backlog.bytes)
    }

    fn spill(&mut self, backlog: &mut Backlog) -> io::Result<()> {
        let (start, bytes) = (self.len, std::mem::take(&mut backlog.bytes));
        self.file()?.write_at(&bytes, start)?;
        self.len += bytes.len() as u64;
        let first = backlog
            .spooled
            .pop_if(|last| last.end == start)
            .map_or(start, |last| last.start);
        backlog.spooled.push(first..self.len);
        Ok(())
    }

    /// It loses its name at once, so that nothing is left of it after a crash.
    fn file(&mut self) -> io::Result<&mut Box<dyn File>> {
        let file = match self.file.take() {
            Some(file) => file,
            None => self
                .disk
                .create(&self.path)
                .and_then(|file| self.disk.remove(&self.path).map(|()| file))?,
        };
        Ok(self.file.insert(file))
    }
}
