//! The segments: files to which records are appended, and which are removed whole.
//!
//! Records gather in the *tail*, a block in memory. A full block is sealed and sent to the writer. It can be read from memory until
//! its write has succeeded, so a failed write loses nothing.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::{Arc, OnceLock};

use mortise_persistence::disk::Disk;
use mortise_persistence::disk::direct::{AlignedBuffer, BLOCK, DirectRead};

use super::extent::{Extent, LARGEST_SEGMENT, MOST_SEGMENTS};
use super::files::{Block, Files, SegmentFile};
use super::folder::Folder;
use super::record::{self, Owner};
use super::stats::TierCounters;
use super::writer::{Job, Writer};
use crate::base::clock::UnixMillis;

/// How long after a failure a write is tried again.
const RETRY_MILLIS: u64 = 1000;

/// About what a renamed record takes in its map.
const RENAMED_BYTES: usize = 40;

#[derive(Default)]
pub(crate) struct Segment {
    /// The records of each sealed block, without its padding.
    pub(crate) blocks: Vec<Extent>,
    /// The length of its file once those are written.
    pub(crate) len: usize,
    /// By offset: the records whose keys are no longer those that they were written for.
    pub(crate) renamed: HashMap<u32, Owner>,
    /// When an attempt to empty it has last failed.
    pub(crate) failed_at: Option<UnixMillis>,
}

/// How large new blocks and segments get.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub(crate) block: usize,
    pub(crate) segment: usize,
}

struct Failure {
    cause: String,
    is_disk_full: bool,
    time: UnixMillis,
    /// The blocks that wait to be tried again.
    blocks: Vec<Arc<Block>>,
}

pub(crate) struct Segments {
    disk: Arc<dyn Disk>,
    writer: Writer,
    /// By slot.
    slots: Vec<Option<Segment>>,
    files: Files,
    /// The slot of the segment that is appended to.
    current: Option<u16>,
    tail: Option<Block>,
    writes_in_flight: usize,
    failure: Option<Failure>,
    count: usize,
    sealed_bytes: usize,
    renamed_count: usize,
    files_made: u64,
    folder: Arc<Folder>,
}

impl Segments {
    pub(super) fn new(disk: Arc<dyn Disk>, folder: Folder, writer: Writer) -> Self {
        Self {
            disk,
            writer,
            slots: Vec::new(),
            files: Files::default(),
            current: None,
            tail: None,
            writes_in_flight: 0,
            failure: None,
            count: 0,
            sealed_bytes: 0,
            renamed_count: 0,
            files_made: 0,
            folder: Arc::new(folder),
        }
    }

    #[inline]
    pub(crate) fn count(&self) -> usize {
        self.count
    }

    pub(crate) fn folder(&self) -> &std::path::Path {
        &self.folder.path
    }

    /// The length of all files, once the sealed blocks are written.
    pub(crate) fn file_bytes(&self) -> usize {
        self.sealed_bytes
    }

    pub(crate) fn unwritten_blocks(&self) -> usize {
        self.files.unwritten.len()
    }

    pub(crate) fn is_writing(&self) -> bool {
        self.writes_in_flight > 0
    }

    /// Why a block cannot be written.
    pub(crate) fn failure(&self) -> Option<&str> {
        self.failure.as_ref().map(|failure| &*failure.cause)
    }

    /// Whether that is for want of space.
    pub(crate) fn is_disk_full(&self) -> bool {
        self.failure
            .as_ref()
            .is_some_and(|failure| failure.is_disk_full)
    }

    pub(super) fn renamed_bytes(&self) -> usize {
        self.renamed_count * RENAMED_BYTES
    }

    pub(crate) fn buffer_bytes(&self) -> usize {
        let sealed = self.files.unwritten.iter().map(|block| &**block);
        sealed
            .chain(&self.tail)
            .map(|block| block.buffer.capacity())
            .sum()
    }

    pub(crate) fn get_mut(&mut self, slot: u16) -> Option<&mut Segment> {
        self.slots.get_mut(usize::from(slot))?.as_mut()
    }

    /// Each with its slot.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u16, &Segment)> {
        (0..)
            .zip(&self.slots)
            .filter_map(|(slot, segment)| Some((slot, segment.as_ref()?)))
    }

    /// Whether another segment can be started.
    pub(crate) fn has_free_slot(&self) -> bool {
        self.count < MOST_SEGMENTS
    }

    /// Appends a record. There is a [free slot](Self::has_free_slot).
    pub(crate) fn append(&mut self, owner: Owner, value: &[u8], sizes: Sizes) -> Extent {
        let len = record::len_for(value.len());
        let has_room = |tail: &Block| tail.buffer.bytes().len() + len <= tail.buffer.capacity();
        if !self.tail.as_ref().is_some_and(has_room) {
            self.seal();
            self.start_block(len.max(sizes.block), sizes.segment);
        }
        let tail = self.tail.as_mut().expect("a block has been started");
        let start = tail.buffer.bytes().len();
        let extent = Extent {
            segment: tail.segment,
            offset: (tail.offset + start) as u32,
            len: len as u32,
        };
        tail.buffer.resize(start + len);
        record::write(&mut tail.buffer.bytes_mut()[start..], extent, owner, value);
        extent
    }

    fn start_block(&mut self, capacity: usize, segment_size: usize) {
        let buffer = AlignedBuffer::with_capacity(capacity);
        let current = self
            .current
            .and_then(|slot| Some((slot, self.get_mut(slot)?.len)));
        let (segment, offset) = current
            .filter(|(_, len)| len + buffer.capacity() <= segment_size.min(LARGEST_SEGMENT))
            .unwrap_or_else(|| (self.start_segment(), 0));
        self.tail = Some(Block {
            segment,
            offset,
            buffer,
        });
    }

    fn start_segment(&mut self) -> u16 {
        let slot = self
            .slots
            .iter()
            .position(Option::is_none)
            .unwrap_or_else(|| {
                self.slots.push(None);
                self.files.files.push(None);
                self.slots.len() - 1
            });
        self.slots[slot] = Some(Segment::default());
        self.files.files[slot] = Some(Arc::new(SegmentFile {
            disk: Arc::clone(&self.disk),
            path: self.folder.segment_path(self.files_made),
            reader: OnceLock::new(),
            _folder: Arc::clone(&self.folder),
        }));
        self.files_made += 1;
        self.count += 1;
        *self.current.insert(slot as u16)
    }

    /// Sends the tail to the writer.
    pub(crate) fn seal(&mut self) {
        let Some(mut block) = self.tail.take() else {
            return;
        };
        let used = block.buffer.bytes().len();
        let padded = used.next_multiple_of(BLOCK);
        block.buffer.resize(padded);
        let segment = self.get_mut(block.segment).expect("the tail has a segment");
        segment.blocks.push(Extent {
            segment: block.segment,
            offset: block.offset as u32,
            len: used as u32,
        });
        segment.len += padded;
        self.sealed_bytes += padded;
        let block = Arc::new(block);
        self.files.unwritten.push_back(Arc::clone(&block));
        self.write(block);
    }

    fn write(&mut self, block: Arc<Block>) {
        let file = self.files.files[usize::from(block.segment)].clone();
        self.writer
            .send(Job::Write(file.expect("a block has a segment"), block));
        self.writes_in_flight += 1;
    }

    /// Has nothing more appended to a segment.
    pub(crate) fn close(&mut self, slot: u16) {
        if self.current.take_if(|current| *current == slot).is_some() {
            self.seal();
        }
    }

    /// Removes a segment that has no live record.
    pub(super) fn remove(&mut self, slot: u16) {
        let Some(segment) = self.slots[usize::from(slot)].take() else {
            return;
        };
        self.count -= 1;
        self.sealed_bytes -= segment.len;
        self.renamed_count -= segment.renamed.len();
        self.current.take_if(|current| *current == slot);
        self.tail.take_if(|tail| tail.segment == slot);
        self.files.unwritten.retain(|block| block.segment != slot);
        if let Some(failure) = &mut self.failure {
            failure.blocks.retain(|block| block.segment != slot);
            // There may be room now, so the next poll tries again.
            failure.time = UnixMillis::EPOCH;
        }
        if let Some(file) = self.files.files[usize::from(slot)].take() {
            self.writer.send(Job::Release(file));
        }
    }

    /// Takes note that a record now belongs to another key.
    pub(crate) fn rename(&mut self, extent: Extent, owner: Owner) {
        let segment = self
            .get_mut(extent.segment)
            .expect("a live record has a segment");
        let is_new = segment.renamed.insert(extent.offset, owner).is_none();
        self.renamed_count += usize::from(is_new);
    }

    /// The read of a live extent, and its bytes if they are still in memory.
    pub(super) fn locate(&self, extent: Extent) -> (DirectRead, Option<&[u8]>) {
        let (read, unwritten) = self.files.locate(extent);
        (read, unwritten.or_else(|| self.tail.as_ref()?.get(extent)))
    }

    /// All that is needed to read any record that is live now.
    pub(super) fn pin(&mut self) -> Files {
        self.seal();
        self.files.clone()
    }

    /// Takes in the writes that have ended, and repeats failed ones after a while. With `may_wait`, it waits for one if any is in
    /// flight.
    pub(super) fn poll(
        &mut self,
        now: UnixMillis,
        mut may_wait: bool,
        counters: &mut TierCounters,
    ) {
        if let Some(failure) = &mut self.failure
            && failure.time.0.abs_diff(now.0) >= RETRY_MILLIS
        {
            failure.time = now;
            for block in std::mem::take(&mut failure.blocks) {
                self.write(block);
            }
        }
        while let Some((block, outcome)) = self.writer.report(may_wait && self.is_writing()) {
            may_wait = false;
            self.writes_in_flight -= 1;
            let unwritten = &mut self.files.unwritten;
            // Otherwise its segment has been removed.
            let Some(index) = unwritten.iter().position(|own| Arc::ptr_eq(own, &block)) else {
                continue;
            };
            if let Err(error) = outcome {
                counters.write_errors += 1;
                let failure = self.failure.get_or_insert_with(|| {
                    tracing::warn!("cannot write to the tier, so no more values go cold: {error}");
                    Failure {
                        cause: error.to_string(),
                        is_disk_full: matches!(
                            error.kind(),
                            ErrorKind::StorageFull | ErrorKind::QuotaExceeded
                        ),
                        time: now,
                        blocks: Vec::new(),
                    }
                });
                failure.blocks.push(block);
            } else {
                counters.written_bytes += block.buffer.bytes().len() as u64;
                unwritten.remove(index);
            }
        }
        if self.files.unwritten.is_empty() && self.failure.take().is_some() {
            tracing::info!("values go cold again");
        }
    }
}
