//! The tier: the files that hold cold values. It knows nothing of entries. See `docs/tiering.md`.

mod extent;
mod files;
mod folder;
mod reads;
pub(crate) mod record;
mod segments;
mod space;
mod stats;
mod writer;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::task::Waker;

use files::Files;
use folder::Folder;
use mortise_persistence::disk::Disk;
use mortise_persistence::disk::direct::DirectRead;
use reads::ReadQueue;
use segments::Segments;
use writer::Writer;

use crate::base::clock::UnixMillis;
use crate::base::cpus::CpuList;
use crate::base::error::ColdError;

pub(crate) use extent::{Extent, LARGEST_RECORD};
pub use reads::ColdRead;
pub(crate) use reads::Waiter;
pub(crate) use space::Space;
pub use space::TierSettings;
pub use stats::TierCounters;

/// What a tier is opened with.
pub struct TierOptions {
    /// The disk that has its files.
    pub disk: Arc<dyn Disk>,
    /// The folder in which it makes one of its own.
    pub parent: PathBuf,
    /// It is woken when a read or a write has ended.
    pub waker: Option<Waker>,
    /// Where its threads run.
    pub cpus: CpuList,
}

pub(crate) struct Tier {
    pub(crate) settings: TierSettings,
    /// What `max_size` is if it is not set.
    default_max_size: usize,
    pub(crate) segments: Segments,
    queue: ReadQueue,
    /// The reads that somebody keeps, so that an extent is read once for all who want it.
    reads: HashMap<Extent, Weak<reads::State>>,
    /// At so many, those that nobody keeps are taken out.
    most_reads: usize,
    pub(crate) counters: TierCounters,
}

impl Tier {
    pub(crate) fn open(options: TierOptions) -> io::Result<Self> {
        let TierOptions {
            disk,
            parent,
            waker,
            cpus,
        } = options;
        let folder = Folder::claim(&disk, &parent)?;
        // The other half is for snapshots, which hold the same values.
        let half = disk.free_space(&folder.path).unwrap_or(u64::MAX) as usize / 2;
        let queue = ReadQueue::new(&*disk, cpus, &waker)?;
        let writer = Writer::start(disk.may_block(), cpus, waker)?;
        Ok(Self {
            settings: TierSettings::default(),
            default_max_size: half.clamp(TierSettings::SMALLEST, TierSettings::LARGEST),
            segments: Segments::new(disk, folder, writer),
            queue,
            reads: HashMap::new(),
            most_reads: 0,
            counters: TierCounters::default(),
        })
    }

    /// The state of the files, which have `live` bytes of live records.
    pub(crate) fn space(&self, live: usize) -> Space {
        Space {
            live,
            files: self.segments.file_bytes(),
            max: match self.settings.max_size {
                0 => self.default_max_size,
                max => max,
            },
            memory_limit: self.settings.memory_limit,
        }
    }

    /// The memory that it needs for as long as its records live.
    #[inline]
    pub(crate) fn memory(&self) -> usize {
        self.segments.renamed_bytes()
    }

    /// The memory of the bytes on their way to the disk and from it.
    pub(crate) fn buffer_bytes(&self) -> usize {
        self.segments.buffer_bytes() + self.queue.held_bytes()
    }

    /// Starts to read a live extent, unless somebody keeps a read of it. Call [`submit`](Self::submit) before waiting.
    pub(crate) fn read(&mut self, extent: Extent, waiter: Waiter) -> ColdRead {
        if let Some(state) = self.reads.get(&extent).and_then(Weak::upgrade) {
            return ColdRead(state);
        }
        if self.reads.len() >= self.most_reads {
            self.reads.retain(|_, state| state.strong_count() > 0);
            self.most_reads = 2 * self.reads.len() + 64;
            self.reads.shrink_to(2 * self.most_reads);
        }
        let read = self.read_unshared(extent, waiter);
        self.reads.insert(extent, Arc::downgrade(&read.0));
        read
    }

    /// As [`read`](Self::read), for this caller alone.
    pub(crate) fn read_unshared(&self, extent: Extent, waiter: Waiter) -> ColdRead {
        let (read, at_hand) = self.segments.locate(extent);
        self.queue.start(extent, read, at_hand, waiter)
    }

    pub(crate) fn submit(&self) {
        self.queue.submit();
    }

    /// Counts a cold value that a command has used.
    pub(crate) fn count_read(&mut self, read: &ColdRead) {
        self.counters.lookups += 1;
        self.counters.cold_lookups += 1;
        if let Some(latency) = read.latency() {
            self.counters.add_latency(latency);
        }
    }

    /// Counts and logs a failed read. The next attempt goes to the disk again.
    #[cold]
    pub(crate) fn note_failure(&mut self, extent: Extent, error: &ColdError) {
        self.reads.remove(&extent);
        self.count_failure(error);
    }

    pub(crate) fn count_failure(&mut self, error: &ColdError) {
        self.counters.read_errors += 1;
        let count = self.counters.read_errors;
        if count.is_power_of_two() {
            tracing::warn!(
                "{:?}: {error} (failed reads so far: {count})",
                self.segments.folder()
            );
        }
    }

    /// Takes in the writes that have ended. With `may_wait`, it waits for one if any is in flight.
    pub(crate) fn poll(&mut self, now: UnixMillis, may_wait: bool) {
        self.segments.poll(now, may_wait, &mut self.counters);
    }

    /// Removes a segment that has no live record.
    pub(crate) fn remove_segment(&mut self, slot: u16) {
        self.reads.retain(|extent, _| extent.segment != slot);
        self.segments.remove(slot);
    }

    /// Keeps a live record readable on any thread, whatever then happens to its key.
    pub(crate) fn pin(&self, extent: Extent) -> Pinned {
        Pinned::new(extent, self.segments.locate(extent))
    }

    /// The same for all live records.
    pub(crate) fn pin_all(&mut self) -> PinnedFiles {
        PinnedFiles(self.segments.pin())
    }

    pub(crate) fn reader(&self) -> PinnedReader {
        PinnedReader(self.queue.clone())
    }
}

/// A record whose segment stays until this is dropped.
pub(crate) struct Pinned {
    extent: Extent,
    read: DirectRead,
    at_hand: Option<Vec<u8>>,
}

impl Pinned {
    fn new(extent: Extent, (read, at_hand): (DirectRead, Option<&[u8]>)) -> Self {
        Self {
            extent,
            read,
            at_hand: at_hand.map(Vec::from),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.extent.len as usize
    }
}

pub(crate) struct PinnedFiles(Files);

impl PinnedFiles {
    pub(crate) fn pin(&self, extent: Extent) -> Pinned {
        Pinned::new(extent, self.0.locate(extent))
    }
}

/// Reads pinned records, on any thread.
#[derive(Clone)]
pub(crate) struct PinnedReader(ReadQueue);

impl PinnedReader {
    /// Starts reads that overlap.
    pub(crate) fn start<'a>(&self, records: impl Iterator<Item = &'a Pinned>) -> Vec<ColdRead> {
        let start = |Pinned {
                         extent,
                         read,
                         at_hand,
                     }: &Pinned| {
            self.0
                .start(*extent, read.clone(), at_hand.as_deref(), Waiter::Thread)
        };
        let reads = records.map(start).collect();
        self.0.submit();
        reads
    }
}
