//! Cuts a log back to what can be trusted.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use mortise_persistence::aof::{self, Manifest, Scan};
use mortise_persistence::disk::{Disk, Lock, SystemDisk};
use mortise_persistence::{Damage, snapshot};

use crate::Outcome;

/// Takes the lock of the server that would use this file, if it has ever been used by one.
fn lock(disk: &SystemDisk, file: &Path) -> Outcome<Option<Lock>> {
    let file = file.canonicalize().map_err(|cause| format!("{file:?}: {cause}"))?;
    let Some(lock) = aof::Layout::around(&file).map(|layout| layout.lock()).filter(|lock| lock.exists())
    else {
        return Ok(None);
    };
    Ok(Some(
        disk.lock(&lock)
            .map_err(|cause| format!("cannot lock {lock:?}, as a server may be using the log: {cause}"))?,
    ))
}

fn scan(bytes: &[u8]) -> Result<Scan, Damage> {
    let start = if snapshot::has_magic(bytes) { snapshot::check(bytes)? } else { 0 };
    Ok(aof::scan(bytes, start, &mut drop))
}

pub(crate) fn repair(file: &Path) -> Outcome<String> {
    let disk = SystemDisk::plain();
    let (_lock, read) =
        (lock(&disk, file)?, |path: &Path| disk.read(path).map_err(|cause| format!("{path:?}: {cause}")));
    let mut paths: Vec<PathBuf> = vec![file.into()];
    if Manifest::is_at(file) {
        let manifest =
            Manifest::parse((*read(file)?).as_ref()).map_err(|damage| format!("{file:?}: {damage}"))?;
        paths = manifest.paths(file);
    }
    for (place, path) in paths.iter().enumerate() {
        let contents = read(path)?;
        let bytes = (*contents).as_ref();
        let Scan { sound_len, damage, .. } =
            scan(bytes).map_err(|damage| format!("{path:?}: {damage}; a snapshot cannot be repaired"))?;
        if sound_len == bytes.len() {
            continue;
        }
        if sound_len == 0 && !matches!(bytes[0], b'*' | b'#' | 0) {
            return Err(
                format!("{path:?} does not start as a log does, so it has been left as it was").into()
            );
        }
        drop(contents);
        let mut report =
            format!("{path:?}: {}\n", damage.map_or("it is cut short".into(), |damage| damage.to_string()));
        // Later commands rest on those that go, so they go first.
        for (path, len) in paths[place + 1..].iter().rev().map(|later| (later, 0)).chain([(path, sound_len)])
        {
            let side = aof::cut(&disk, path, len).map_err(|cause| format!("cannot cut {path:?}: {cause}"))?;
            writeln!(report, "moved what follows offset {len} of {path:?} to {side:?}")?;
        }
        return Ok(report);
    }
    Ok(format!("{file:?} needs no cut\n"))
}
