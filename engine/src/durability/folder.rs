//! The folder that `dir` names, and the locks that keep a second engine off its files.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use mortise_persistence::aof::Layout;
use mortise_persistence::disk::{self, Disk, Lock};

use crate::config::Files;
use crate::protocol::OpenError;

pub(crate) struct Folder {
    pub(crate) dump: PathBuf,
    pub(crate) layout: Layout,
    /// Where Redis kept its log before version 7.
    pub(crate) single_file_aof: PathBuf,
    /// The files that it has claimed. One has no lock where none can be had.
    locks: Vec<(PathBuf, Option<Lock>)>,
}

impl Folder {
    /// Where a snapshot for replicas is written. The file loses its name as soon as it is whole.
    pub(crate) fn for_replicas(&self) -> PathBuf {
        self.dump.with_added_extension("sync")
    }

    /// Where a primary's snapshot is kept until it has been loaded.
    pub(crate) fn for_download(&self) -> PathBuf {
        self.dump.with_added_extension("incoming")
    }

    pub(crate) fn for_position(&self) -> PathBuf {
        self.dump.with_added_extension("place")
    }

    /// Locks the files that `files` names. What it needs of the `old` locks it takes over, if it succeeds.
    pub(crate) fn claim(
        disk: &dyn Disk,
        files: &Files,
        old: Option<&mut Self>,
    ) -> Result<Option<Self>, OpenError> {
        let Some(dir) = &files.dir else {
            return if files.is_aof_on {
                Err(OpenError::NoFolder)
            } else {
                Ok(None)
            };
        };
        let unusable = |cause: io::Error| OpenError::Folder(dir.clone(), cause);
        disk.list(dir).map_err(unusable)?;
        let layout = Layout {
            folder: dir.join(&files.aof_folder),
            name: files.aof_name.clone(),
        };
        let mut wanted = vec![(
            dir.join(&files.dump_name),
            dir.join(format!(".{}.lock", files.dump_name)),
        )];
        wanted.extend(files.is_aof_on.then(|| (layout.manifest(), layout.lock())));

        let is_held = |file: &Path| {
            old.iter()
                .any(|old| old.locks.iter().any(|(own, _)| own == file))
        };
        let mut locks = Vec::new();
        for (file, path) in wanted.iter().filter(|(file, _)| !is_held(file)) {
            match disk::lock_if_possible(disk, path) {
                Ok(lock) => locks.push((file.clone(), lock)),
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                    return Err(OpenError::InUse(file.clone()));
                }
                // A folder that takes no lock takes no snapshot either, and can still be loaded from.
                Err(cause)
                    if !files.is_aof_on
                        && matches!(
                            cause.kind(),
                            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                        )
                        && files.save_points.is_empty() => {}
                Err(cause) => return Err(unusable(cause)),
            }
        }
        // An AOF that has been turned off is still being closed, so its lock stays.
        let is_needed = |(file, _): &mut (PathBuf, Option<Lock>)| {
            *file == layout.manifest() || *file == wanted[0].0
        };
        locks.extend(
            old.into_iter()
                .flat_map(|old| old.locks.extract_if(.., is_needed).collect::<Vec<_>>()),
        );
        Ok(Some(Self {
            dump: dir.join(&files.dump_name),
            single_file_aof: dir.join(&files.aof_name),
            layout,
            locks,
        }))
    }
}
