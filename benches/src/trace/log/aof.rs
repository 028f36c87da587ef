//! The commands of an AOF: one file, which may start with a snapshot, or all that a manifest lists.

use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use mortise_persistence::aof::{self, Manifest};
use mortise_persistence::disk::{Disk, Reader, SystemDisk};
use mortise_persistence::source::ByteSource;
use mortise_persistence::{Damage, snapshot};
use tempfile::NamedTempFile;

use super::Flow;
use crate::trace::error::Error;
use crate::trace::source::{Source, unreadable};

pub(super) struct Aof {
    parts: Vec<Part>,
    /// A copy of the snapshot that it starts with.
    base: Option<NamedTempFile>,
}

struct Part {
    path: PathBuf,
    reader: Box<dyn Reader>,
    commands: Range<usize>,
}

enum Stop {
    Asked,
    Failed(Error),
    Damaged(Damage),
}

impl From<Damage> for Stop {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage)
    }
}

fn damaged(path: &Path, damage: &Damage) -> Error {
    Error::Content(
        path.into(),
        format!("it is not an AOF, or is damaged: {damage}"),
    )
}

impl Aof {
    pub(super) fn open(source: Source) -> Result<Self, Error> {
        let path = source.path.clone();
        let mut aof = Self {
            parts: Vec::new(),
            base: None,
        };
        if Manifest::is_at(&path) {
            let text = mortise_persistence::text::read(&path);
            let text = text.map_err(|error| unreadable(&path, error))?;
            let manifest = Manifest::parse(&text).map_err(|damage| damaged(&path, &damage))?;
            for part in manifest.paths(&path) {
                aof.add(&part, &part)?;
            }
        } else if source.is_plain_file {
            aof.add(&path, &path)?;
        } else {
            let mut copy = NamedTempFile::new().map_err(Error::temporary)?;
            io::copy(&mut source.into_bytes(), &mut copy)
                .map_err(|error| unreadable(&path, error))?;
            aof.add(&path, copy.path())?;
        }
        if aof.base.is_some() && aof.parts.iter().all(|part| part.commands.is_empty()) {
            let reason = "it is a snapshot, and holds no commands";
            return Err(Error::Content(path, reason.into()));
        }
        Ok(aof)
    }

    /// Checks the file at `location`, which messages call `path`.
    fn add(&mut self, path: &Path, location: &Path) -> Result<(), Error> {
        let fault = |damage| damaged(path, &damage);
        let reader = SystemDisk::plain().reader(location);
        let reader = reader.map_err(|error| unreadable(path, error))?;
        let bytes = ByteSource::File(&*reader);
        let mut start = 0;
        if self.parts.is_empty() && snapshot::has_magic(bytes).map_err(fault)? {
            start = snapshot::check(bytes).map_err(fault)?;
            let mut base = NamedTempFile::new().map_err(Error::temporary)?;
            std::fs::File::open(location)
                .and_then(|file| io::copy(&mut file.take(start as u64), &mut base))
                .map_err(Error::temporary)?;
            self.base = Some(base);
        }
        let scan = aof::scan(bytes, start, &mut |_| ()).map_err(fault)?;
        if let Some(damage) = scan.damage {
            return Err(fault(damage));
        }
        if scan.sound_len < bytes.size() {
            let left = bytes.size() - scan.sound_len;
            eprintln!(
                "{}: the last {left} bytes are no whole command, and are left out",
                path.display()
            );
        }
        self.parts.push(Part {
            path: path.into(),
            reader,
            commands: start..scan.sound_len,
        });
        Ok(())
    }

    pub(super) fn base(&self) -> Option<&Path> {
        self.base.as_ref().map(NamedTempFile::path)
    }

    /// Gives each command with its database. `SELECT`, `MULTI` and `EXEC` are not among them.
    pub(super) fn for_each(
        &self,
        mut visit: impl FnMut(u32, &[&[u8]]) -> Flow,
    ) -> Result<(), Error> {
        for part in &self.parts {
            let mut database = 0;
            let bytes = ByteSource::File(&*part.reader);
            let outcome = aof::for_each_command(bytes, part.commands.clone(), |words, offset| {
                match (&*words[0].to_ascii_lowercase(), &words[1..]) {
                    (b"select", [index]) => {
                        let index = String::from_utf8_lossy(index).parse();
                        database =
                            index.map_err(|_| Damage::new(offset, "SELECT has no number"))?;
                    }
                    (b"multi" | b"exec", []) => {}
                    _ if visit(database, words).map_err(Stop::Failed)?.is_break() => {
                        return Err(Stop::Asked);
                    }
                    _ => {}
                }
                Ok(())
            });
            match outcome {
                Ok(()) => {}
                Err(Stop::Asked) => break,
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Damaged(damage)) => return Err(damaged(&part.path, &damage)),
            }
        }
        Ok(())
    }
}
