//! The list of an AOF's files.
//!
//! ```text
//! file appendonly.aof.1.base.rdb seq 1 type b
//! file appendonly.aof.1.incr.aof seq 1 type i
//! ```

use std::fmt::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::Damage;
use crate::resp::split_words;
use crate::text::without_bom;

/// Where an AOF's files are.
#[derive(Clone, Debug)]
pub struct Layout {
    pub folder: PathBuf,
    /// What their names start with.
    pub name: String,
}

impl Layout {
    pub fn manifest(&self) -> PathBuf {
        self.folder.join(format!("{}.manifest", self.name))
    }

    /// The AOF that a manifest, a base or an increment is part of, by its name.
    pub fn around(file: &Path) -> Option<Self> {
        let own = file.file_name()?.to_str()?;
        let name = own
            .strip_suffix(".manifest")
            .or_else(|| own.rsplitn(4, '.').nth(3))?;
        Some(Self {
            folder: file.parent()?.into(),
            name: name.into(),
        })
    }

    /// What its user locks. It lies beside the folder, which may not be there yet.
    pub fn lock(&self) -> PathBuf {
        self.folder.with_file_name(format!(
            ".{}.{}.lock",
            self.folder.file_name().unwrap_or_default().display(),
            self.name
        ))
    }

    /// Where a rewrite makes the next base.
    pub fn new_base(&self) -> PathBuf {
        self.folder.join(format!("{}.base.tmp", self.name))
    }

    /// The number in the name of one of its bases or increments.
    pub(super) fn number_in(&self, file: &str) -> Option<u64> {
        let (number, ending) = file
            .strip_prefix(&self.name)?
            .strip_prefix('.')?
            .split_once('.')?;
        number
            .parse()
            .ok()
            .filter(|_| matches!(ending, "base.rdb" | "base.aof" | "incr.aof"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Part {
    pub(super) name: String,
    pub(super) number: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub(super) base: Option<Part>,
    pub(super) increments: Vec<Part>,
}

impl Manifest {
    pub fn parse(text: &[u8]) -> Result<Self, Damage> {
        let (mut manifest, mut offset) = (Self::default(), 0);
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            let content = without_bom(line).trim_ascii();
            if !content.is_empty() && !content.starts_with(b"#") {
                manifest
                    .add(content)
                    .map_err(|cause| Damage::new(offset, cause))?;
            }
            offset += line.len();
        }
        if manifest == Self::default() {
            Err(Damage::new(0, "the manifest lists no file"))
        } else {
            Ok(manifest)
        }
    }

    fn add(&mut self, line: &[u8]) -> Result<(), &'static str> {
        const MALFORMED: &str = "a line does not give a file, its seq and its type";
        let words = split_words(line).map_err(|_| MALFORMED)?;
        let field = |name: &str| {
            let pair = words
                .as_chunks()
                .0
                .iter()
                .find(|[key, _]| key.eq_ignore_ascii_case(name.as_bytes()));
            pair.and_then(|[_, value]| str::from_utf8(value).ok())
                .ok_or(MALFORMED)
        };
        let number: u32 = field("seq")?.parse().map_err(|_| MALFORMED)?;
        let part = Part {
            name: field("file")?.into(),
            number: number.into(),
        };
        if part.name.contains(['/', '\\']) {
            return Err("a file's name is a path");
        }
        match &*field("type")?.to_ascii_lowercase() {
            "b" if self.base.is_some() => return Err("there is a second base"),
            "b" => self.base = Some(part),
            "i" if self
                .increments
                .last()
                .is_some_and(|last| last.number >= part.number) =>
            {
                return Err("the files are out of order");
            }
            "i" => self.increments.push(part),
            // Redis has replaced it, and not yet removed it.
            "h" => {}
            _ => return Err("a file's type is unknown"),
        }
        Ok(())
    }

    /// Whether a file's name is that of a manifest.
    pub fn is_at(path: &Path) -> bool {
        path.extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("manifest"))
    }

    /// Where the files are, given where the manifest is.
    pub fn paths(&self, own: &Path) -> Vec<PathBuf> {
        self.files().map(|name| own.with_file_name(name)).collect()
    }

    /// The names of the files, in the order in which they are loaded.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.base
            .iter()
            .chain(&self.increments)
            .map(|part| &*part.name)
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bases = self.base.iter().map(|part| (part, 'b'));
        for (Part { name, number }, kind) in
            bases.chain(self.increments.iter().map(|part| (part, 'i')))
        {
            let escaped = name.as_bytes().escape_ascii().to_string();
            let quote = if escaped == *name && !name.contains(' ') {
                ""
            } else {
                "\""
            };
            write!(f, "file {quote}{escaped}{quote} seq {number} type {kind}")?;
            f.write_char('\n')?;
        }
        Ok(())
    }
}
