//! Appends to an AOF, and takes it through a rewrite.
//!
//! When a rewrite starts, the AOF [switches](Log::rotate) to a new increment file. When the snapshot
//! of that instant is complete, it is [installed](Log::install) as the base, and the earlier files
//! are removed. A crash at any step leaves a manifest whose files hold every commit.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::manifest::{Layout, Manifest, Part};
use super::{ANNOTATION, CLOSED, annotate, annotation};
use crate::disk::{self, Disk, File};
use crate::source::ByteSource;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Nothing is lost, and the same can be tried again.
    #[error("{0}")]
    Passing(#[from] io::Error),
    /// What the disk holds is no longer known, so the AOF must be made anew.
    #[error("{0}")]
    Lasting(io::Error),
}

pub struct Log {
    disk: Arc<dyn Disk>,
    layout: Layout,
    manifest: Manifest,
    /// Whether the disk has this manifest. An AOF that is being made anew has no base yet, and leaves the old one.
    is_listed: bool,
    file: Box<dyn File>,
    len: u64,
    /// Annotated commits that the file does not have yet.
    unwritten: Vec<u8>,
    is_synced: bool,
}

/// The empty commit that tells a reader to expect annotations.
fn opening() -> Vec<u8> {
    annotation(&[])
}

/// A file whose number is above those of all that are there, listed or not.
fn next_part(
    disk: &dyn Disk,
    layout: &Layout,
    manifest: &Manifest,
    ending: &str,
) -> io::Result<Part> {
    let (names, kind) = (disk.list(&layout.folder)?, &ending[..4]);
    let found = names
        .iter()
        .filter(|name| name.rsplit('.').nth(1) == Some(kind))
        .filter_map(|name| layout.number_in(name));
    let listed = if kind == "base" {
        manifest.base.as_ref()
    } else {
        manifest.increments.last()
    };
    let number = found
        .chain(listed.map(|part| part.number))
        .max()
        .unwrap_or(0)
        .saturating_add(1);
    Ok(Part {
        name: format!("{}.{number}.{ending}", layout.name),
        number,
    })
}

fn new_increment(
    disk: &dyn Disk,
    layout: &Layout,
    manifest: &Manifest,
) -> io::Result<(Part, Box<dyn File>)> {
    let part = next_part(disk, layout, manifest, "incr.aof")?;
    let path = layout.folder.join(&part.name);
    let made = disk.create(&path).and_then(|mut file| {
        file.commit(&opening(), 0)??;
        disk::sync_folder(disk, &layout.folder).map(|()| file)
    });
    made.map(|file| (part, file))
        .inspect_err(|_| _ = disk.remove(&path))
}

impl Log {
    /// Starts an AOF anew. Until its first base is installed, whatever AOF the folder has stays in force.
    pub fn create(disk: Arc<dyn Disk>, layout: Layout) -> io::Result<Self> {
        disk.create_folder(&layout.folder)?;
        disk::sync_folder(&*disk, disk::folder_of(&layout.folder))?;
        let (part, file) = new_increment(&*disk, &layout, &Manifest::default())?;
        let (manifest, len) = (
            Manifest {
                base: None,
                increments: vec![part],
            },
            opening().len() as u64,
        );
        Ok(Self {
            disk,
            layout,
            manifest,
            is_listed: false,
            file,
            len,
            unwritten: Vec::new(),
            is_synced: true,
        })
    }

    /// Continues an AOF that has been loaded. What a crash has left of its `last_commit` is
    /// annotated first. Another program may have added that, so the AOF is marked as closed before
    /// the checksum.
    pub fn resume(
        disk: Arc<dyn Disk>,
        layout: Layout,
        mut manifest: Manifest,
        mut last_commit: Option<usize>,
    ) -> io::Result<Self> {
        if manifest.increments.is_empty() {
            last_commit = None;
            manifest
                .increments
                .push(new_increment(&*disk, &layout, &manifest)?.0);
            disk::replace(&*disk, &layout.manifest(), manifest.to_string().as_bytes())?;
        }
        let path = layout
            .folder
            .join(manifest.files().last().unwrap_or_default());
        let reader = disk.reader(&path)?;
        let len = reader.size();
        let mut tail = ByteSource::File(&*reader)
            .read(last_commit.unwrap_or(len)..len)?
            .to_vec();
        let tail_len = tail.len();
        if tail_len > 0 {
            tail.extend(format!("{ANNOTATION}{CLOSED}\r\n").bytes());
        }
        annotate(&mut tail, 0);
        let unwritten = tail.split_off(tail_len);
        let mut file = disk.open(&path)?;
        // A process that was killed may have left bytes and directory entries that are not synced
        // yet.
        file.sync()
            .and_then(|()| disk::sync_folder(&*disk, &layout.folder))?;
        Ok(Self {
            disk,
            layout,
            manifest,
            is_listed: true,
            file,
            len: len as u64,
            unwritten,
            is_synced: true,
        })
    }

    /// Adds a commit of whole commands and transactions, for the next [`flush`](Self::flush). Returns its length.
    pub fn append(&mut self, batches: impl IntoIterator<Item = Vec<u8>>) -> usize {
        let start = self.unwritten.len();
        for batch in batches {
            if self.unwritten.is_empty() {
                self.unwritten = batch
            } else {
                self.unwritten.extend(batch)
            }
        }
        if self.unwritten.len() > start {
            annotate(&mut self.unwritten, start);
        }
        self.unwritten.len() - start
    }

    /// Writes what has been appended, and fsyncs if `must_sync`. A failed write is retried at the
    /// same offset.
    pub fn flush(&mut self, must_sync: bool) -> Result<(), Failure> {
        match (self.unwritten.is_empty(), must_sync) {
            (true, _) if self.is_synced || !must_sync => return Ok(()),
            (true, _) => self.file.sync().map_err(Failure::Lasting)?,
            (false, true) => self
                .file
                .commit(&self.unwritten, self.len)?
                .map_err(Failure::Lasting)?,
            (false, false) => self.file.write_at(&self.unwritten, self.len)?,
        }
        self.len += std::mem::take(&mut self.unwritten).len() as u64;
        self.is_synced = must_sync;
        Ok(())
    }

    /// Ends the last increment, and starts another.
    pub fn rotate(&mut self) -> Result<(), Failure> {
        self.flush(true)?;
        let (part, file) = new_increment(&*self.disk, &self.layout, &self.manifest)?;
        let mut manifest = self.manifest.clone();
        manifest.increments.push(part);
        self.draft(&manifest)?;
        self.list(manifest)?;
        (self.file, self.len) = (file, opening().len() as u64);
        Ok(())
    }

    /// Installs the [new base](Layout::new_base), which has been synced, in place of all files
    /// before the last increment.
    pub fn install(&mut self) -> Result<(), Failure> {
        self.flush(true)?;
        let base = next_part(&*self.disk, &self.layout, &self.manifest, "base.rdb")?;
        let (path, increments) = (
            self.layout.folder.join(&base.name),
            self.manifest
                .increments
                .last()
                .into_iter()
                .cloned()
                .collect(),
        );
        let manifest = Manifest {
            base: Some(base),
            increments,
        };
        // The draft comes first, so that after a crash a first base is not taken for one that has lost its manifest.
        self.draft(&manifest)
            .and_then(|()| disk::sync_folder(&*self.disk, &self.layout.folder))?;
        disk::publish(&*self.disk, &self.layout.new_base(), &path)?;
        self.list(manifest)
    }

    fn draft(&self, manifest: &Manifest) -> io::Result<()> {
        self.disk
            .create(&disk::temporary(&self.layout.manifest()))?
            .commit(manifest.to_string().as_bytes(), 0)?
    }

    /// Renames the temporary manifest into place.
    fn list(&mut self, manifest: Manifest) -> Result<(), Failure> {
        let path = self.layout.manifest();
        disk::publish(&*self.disk, &disk::temporary(&path), &path).map_err(Failure::Lasting)?;
        (self.manifest, self.is_listed) = (manifest, true);
        Ok(())
    }

    /// The files that nothing will read again if the AOF ends now.
    pub fn leftovers(&self) -> Vec<PathBuf> {
        let mut names = self.disk.list(&self.layout.folder).unwrap_or_default();
        // Redis keeps the name of a single file that it has made a base.
        let is_part =
            |name: &str| self.layout.number_in(name).is_some() || name == self.layout.name;
        names.retain(|name| {
            is_part(name) && self.manifest.files().any(|own| own == name) != self.is_listed
        });
        names
            .into_iter()
            .map(|name| self.layout.folder.join(name))
            .collect()
    }

    /// Marks the end of what this program wrote, and fsyncs.
    pub fn close(&mut self) -> Result<(), Failure> {
        self.unwritten
            .extend(format!("{ANNOTATION}{CLOSED}\r\n").bytes());
        self.flush(true)
    }
}
