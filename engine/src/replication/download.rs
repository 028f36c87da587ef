//! Receives a primary's snapshot into a scratch file or into memory, while the old data is still served.

use std::path::PathBuf;
use std::sync::Arc;

use mortise_persistence::disk::{Contents, Disk, File, Reader};
use mortise_persistence::place::Place;
use mortise_persistence::source::ByteSource;
use mortise_store::Keyspace;

use super::Phase;
use super::link::{Channel, Fault};
use crate::config::replication::DisklessLoad;
use crate::node::{Core, Host};
use crate::protocol::OpenError;

const MARK_LEN: usize = 40;
/// A file up to this size is read into memory, so that no read can fail once the old data has gone. A larger one is read
/// twice, for the dry run and for the load.
const MOST_READ_AT_ONCE: u64 = 64 << 20;

enum End {
    Len(u64),
    Mark(Vec<u8>),
}

pub(super) struct Download {
    /// The place of the snapshot's instant.
    place: Place,
    /// Without one, the snapshot is kept in `memory`.
    scratch: Option<ScratchFile>,
    memory: Vec<u8>,
    written: u64,
    end: Option<End>,
}

struct ScratchFile {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    file: Option<Box<dyn File>>,
}

impl ScratchFile {
    fn failure(&self, cause: std::io::Error) -> Fault {
        Fault::Passing(OpenError::File(self.path.clone(), cause).to_string())
    }
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        _ = self.disk.remove(&self.path);
    }
}

impl End {
    fn parse(line: &[u8]) -> Option<Self> {
        match line.strip_prefix(b"$EOF:") {
            Some(mark) => (mark.len() == MARK_LEN).then(|| Self::Mark(mark.into())),
            None => str::from_utf8(line.strip_prefix(b"$")?).ok()?.parse().ok().map(Self::Len),
        }
    }
}

impl Download {
    fn append(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        if let Some(scratch) = &mut self.scratch {
            let outcome = scratch.file.iter_mut().try_for_each(|file| file.write_at(bytes, self.written));
            outcome.map_err(|cause| scratch.failure(cause))?;
        } else {
            self.memory
                .try_reserve(bytes.len())
                .map_err(|cause| Fault::Passing(format!("the snapshot does not fit in memory: {cause}")))?;
            self.memory.extend_from_slice(bytes);
        }
        self.written += bytes.len() as u64;
        Ok(())
    }

    fn contents(&mut self) -> Result<Box<dyn Reader>, Fault> {
        match &self.scratch {
            Some(scratch) if self.written <= MOST_READ_AT_ONCE => {
                let contents = scratch.disk.read(&scratch.path).map_err(|cause| scratch.failure(cause))?;
                Ok(Box::new(contents))
            }
            Some(scratch) => scratch.disk.reader(&scratch.path).map_err(|cause| scratch.failure(cause)),
            None => Ok(Box::new(Box::new(std::mem::take(&mut self.memory)) as Contents)),
        }
    }

    /// Takes what there is of the snapshot from the input, and says whether that is all of it.
    fn take(&mut self, channel: &mut Channel) -> Result<bool, Fault> {
        if self.end.is_none()
            && let Some(line) = channel.line()?
        {
            self.end = Some(End::parse(&line).ok_or_else(|| Fault::unexpected("PSYNC", &line))?);
        }
        let Some(end) = &self.end else { return Ok(false) };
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

impl Core {
    pub(super) fn start_download(&self, keys: &Keyspace, place: Place) -> Result<Download, Fault> {
        let is_diskless = match self.config.replication.diskless_load {
            DisklessLoad::Disabled => false,
            DisklessLoad::OnEmptyDb => keys.occupied().all(|(_, database)| database.len() == 0),
            DisklessLoad::SwapDb | DisklessLoad::FlushDb => true,
        };
        let scratch = if is_diskless { None } else { Some(self.create_scratch_file()?) };
        Ok(Download { place, scratch, memory: Vec::new(), written: 0, end: None })
    }

    fn create_scratch_file(&self) -> Result<ScratchFile, Fault> {
        let folder =
            self.durability.folder.as_ref().ok_or(Fault::Passing(OpenError::NoFolder.to_string()))?;
        let disk = Arc::clone(&self.durability.disk);
        let mut scratch = ScratchFile { disk, path: folder.for_download(), file: None };
        scratch.file = Some(scratch.disk.create(&scratch.path).map_err(|cause| scratch.failure(cause))?);
        Ok(scratch)
    }

    /// Takes what has come of the snapshot, and loads it once it is whole. Says whether it has.
    pub(super) fn download(
        &mut self,
        keys: &mut Keyspace,
        host: &mut dyn Host,
        channel: &mut Channel,
        download: &mut Download,
    ) -> Result<bool, Fault> {
        let is_whole = download.take(channel)?;
        let total = if let Some(End::Len(total)) = download.end { Some(total) } else { None };
        self.replication.upstream.phase = Phase::Syncing { received: download.written, total };
        self.replication.upstream.download_bytes = download.memory.len();
        if !is_whole {
            return Ok(false);
        }
        let contents = download.contents()?;
        let mut keep_alive = || _ = channel.wire.write(b"\n").and_then(|_| channel.wire.flush());
        let outcome = self.replace_data(keys, host, ByteSource::File(&*contents), &mut keep_alive);
        // Whoever closes the file last frees its pages, which takes long.
        let file = download.scratch.take().and_then(|mut scratch| scratch.file.take());
        self.replication.upstream.download_bytes = 0;
        keys.after_freeing(move || drop((contents, file)));
        match outcome {
            Ok(Some(db)) => self.enter_stream(keys, Place { db, ..download.place.clone() }),
            Ok(None) => return Err(Fault::Passing("the server is shutting down".into())),
            Err(damage) => {
                return Err(Fault::Lasting(format!("the primary's snapshot cannot be loaded: {damage}")));
            }
        }
        Ok(true)
    }
}
