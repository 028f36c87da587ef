//! Receives a primary's snapshot into a scratch file or into memory, while the old data is still served.

use std::path::PathBuf;
use std::sync::Arc;

use mortise_persistence::disk::{Contents, Disk, File, Reader};
use mortise_persistence::position::Position;

use super::link::{Channel, Fault};
use crate::protocol::OpenError;

const MARK_LEN: usize = 40;
/// A file up to this size is read into memory, so that no read can fail once the old data has gone. A larger one is read
/// twice, for the dry run and for the load.
const MOST_READ_AT_ONCE: u64 = 64 << 20;

pub(crate) enum End {
    Len(u64),
    Mark(Vec<u8>),
}

pub(crate) struct Download {
    /// The replication position of the snapshot's instant.
    pub(crate) position: Position,
    /// Without one, the snapshot is kept in `memory`.
    pub(crate) scratch: Option<ScratchFile>,
    pub(crate) memory: Vec<u8>,
    pub(crate) written: u64,
    pub(crate) end: Option<End>,
}

pub(crate) struct ScratchFile {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) path: PathBuf,
    pub(crate) file: Option<Box<dyn File>>,
}

impl ScratchFile {
    pub(crate) fn failure(&self, cause: std::io::Error) -> Fault {
        Fault::Passing(OpenError::File(self.path.clone(), cause).to_string())
    }
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        _ = self.disk.remove(&self.path);
    }
}

impl End {
    pub(crate) fn parse(line: &[u8]) -> Option<Self> {
        match line.strip_prefix(b"$EOF:") {
            Some(mark) => (mark.len() == MARK_LEN).then(|| Self::Mark(mark.into())),
            None => str::from_utf8(line.strip_prefix(b"$")?)
                .ok()?
                .parse()
                .ok()
                .map(Self::Len),
        }
    }
}

impl Download {
    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        if let Some(scratch) = &mut self.scratch {
            let outcome = scratch
                .file
                .iter_mut()
                .try_for_each(|file| file.write_at(bytes, self.written));
            outcome.map_err(|cause| scratch.failure(cause))?;
        } else {
            self.memory.try_reserve(bytes.len()).map_err(|cause| {
                Fault::Passing(format!("the snapshot does not fit in memory: {cause}"))
            })?;
            self.memory.extend_from_slice(bytes);
        }
        self.written += bytes.len() as u64;
        Ok(())
    }

    pub(crate) fn contents(&mut self) -> Result<Box<dyn Reader>, Fault> {
        match &self.scratch {
            Some(scratch) if self.written <= MOST_READ_AT_ONCE => {
                let contents = scratch
                    .disk
                    .read(&scratch.path)
                    .map_err(|cause| scratch.failure(cause))?;
                Ok(Box::new(contents))
            }
            Some(scratch) => scratch
                .disk
                .reader(&scratch.path)
                .map_err(|cause| scratch.failure(cause)),
            None => Ok(Box::new(
                Box::new(std::mem::take(&mut self.memory)) as Contents
            )),
        }
    }

    /// Takes what there is of the snapshot from the input, and says whether that is all of it.
    pub(crate) fn take(&mut self, channel: &mut Channel) -> Result<bool, Fault> {
        if self.end.is_none()
            && let Some(line) = channel.line()?
        {
            self.end = Some(End::parse(&line).ok_or_else(|| Fault::unexpected("PSYNC", &line))?);
        }
        let Some(end) = &self.end else {
            return Ok(false);
        };
        let input = &mut channel.input;
        let (len, trailer) = match end {
            End::Len(total) if total - self.written > input.len() as u64 => (input.len(), None),
            End::Len(total) => ((total - self.written) as usize, Some(0)),
            End::Mark(mark) => match memchr::memmem::find(input, mark) {
                Some(len) => (len, Some(MARK_LEN)),
                None => (input.len().saturating_sub(MARK_LEN), None),
            },
        };
        if len > 0 {
            self.append(&input[..len])?;
        }
        input.drain(..len + trailer.unwrap_or(0));
        Ok(trailer.is_some())
    }
}
