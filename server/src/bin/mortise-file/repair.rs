//! Cuts a log back to what can be trusted.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use mortise_persistence::aof::{self, Manifest, Scan};
use mortise_persistence::disk::{self, Disk, Lock, SystemDisk};
use mortise_persistence::source::ByteSource;
use mortise_persistence::{Damage, snapshot};

use crate::Outcome;

/// Takes the lock of the server that would use this file, if it has ever been used by one.
fn lock(disk: &SystemDisk, file: &Path) -> Outcome<Option<Lock>> {
    let file = file
        .canonicalize()
        .map_err(|cause| format!("{file:?}: {cause}"))?;
    let Some(lock) = aof::Layout::around(&file)
        .map(|layout| layout.lock())
        .filter(|lock| lock.exists())
    else {
        return Ok(None);
    };
    Ok(disk::lock_if_possible(disk, &lock).map_err(|cause| {
        format!("cannot lock {lock:?}, as a server may be using the log: {cause}")
    })?)
}

fn snapshot_len(source: ByteSource<'_>) -> Result<usize, Damage> {
    if snapshot::has_magic(source)? {
        snapshot::check(source)
    } else {
        Ok(0)
    }
}

pub(crate) fn repair(file: &Path) -> Outcome<String> {
    let disk = SystemDisk::plain();
    let _lock = lock(&disk, file)?;
    let mut paths: Vec<PathBuf> = vec![file.into()];
    if Manifest::is_at(file) {
        let text = disk
            .read(file)
            .map_err(|cause| format!("{file:?}: {cause}"))?;
        let manifest =
            Manifest::parse((*text).as_ref()).map_err(|damage| format!("{file:?}: {damage}"))?;
        paths = manifest.paths(file);
    }
    for (index, path) in paths.iter().enumerate() {
        let reader = disk
            .reader(path)
            .map_err(|cause| format!("{path:?}: {cause}"))?;
        let source = ByteSource::File(&*reader);
        let start = snapshot_len(source)
            .map_err(|damage| format!("{path:?}: {damage}; a snapshot cannot be repaired"))?;
        let Scan {
            sound_len, damage, ..
        } = aof::scan(source, start, &mut drop).map_err(|damage| format!("{path:?}: {damage}"))?;
        if sound_len == source.size() {
            continue;
        }
        if sound_len == 0 && !matches!(source.read(0..1)?[..], [b'*' | b'#' | 0]) {
            return Err(format!(
                "{path:?} does not start as a log does, so it has been left as it was"
            )
            .into());
        }
        let mut report = format!(
            "{path:?}: {}\n",
            damage.map_or("it is cut short".into(), |damage| damage.to_string())
        );
        // Later commands rest on those that go, so they go first.
        for (path, len) in paths[index + 1..]
            .iter()
            .rev()
            .map(|later| (later, 0))
            .chain([(path, sound_len)])
        {
            let side = aof::cut(&disk, path, len)
                .map_err(|cause| format!("cannot cut {path:?}: {cause}"))?;
            writeln!(
                report,
                "moved what follows offset {len} of {path:?} to {side:?}"
            )?;
        }
        return Ok(report);
    }
    Ok(format!("{file:?} needs no cut\n"))
}
