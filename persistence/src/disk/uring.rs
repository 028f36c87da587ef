//! A file that is written through io_uring, where a write and its sync are one submission.
#![allow(unsafe_code)]

use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;

use io_uring::types::{Fd, FsyncFlags};
use io_uring::{IoUring, Probe, opcode, squeue};

use super::File;

const LONGEST_WRITE: usize = 1 << 30;

pub(super) fn ring() -> io::Result<IoUring> {
    let (ring, mut probe) = (IoUring::new(2)?, Probe::new());
    ring.submitter().register_probe(&mut probe)?;
    if probe.is_supported(opcode::Write::CODE) { Ok(ring) } else { Err(ErrorKind::Unsupported.into()) }
}

pub(super) struct RingFile {
    /// Gone once the kernel has refused a submission.
    ring: Option<IoUring>,
    file: fs::File,
}

impl RingFile {
    pub(super) fn new(file: fs::File) -> io::Result<Self> {
        Ok(Self { ring: Some(ring()?), file })
    }

    fn write_entry(&self, bytes: &[u8], offset: u64) -> squeue::Entry {
        let len = bytes.len().min(LONGEST_WRITE) as u32;
        opcode::Write::new(Fd(self.file.as_raw_fd()), bytes.as_ptr(), len).offset(offset).build()
    }

    fn sync_entry(&self) -> squeue::Entry {
        opcode::Fsync::new(Fd(self.file.as_raw_fd())).flags(FsyncFlags::DATASYNC).build()
    }

    /// Submits operations, and waits for the result of each.
    ///
    /// # Safety
    /// The memory that they name lives until this returns.
    unsafe fn run<const N: usize>(
        &mut self,
        entries: [squeue::Entry; N],
    ) -> io::Result<[io::Result<usize>; N]> {
        let ring = self.ring.as_mut().ok_or_else(|| io::Error::other("io_uring has failed"))?;
        for (entry, place) in entries.into_iter().zip(0..) {
            // SAFETY: by the caller's word, and because the loop below ends only when nothing is in flight.
            unsafe { ring.submission().push(&entry.user_data(place)) }.map_err(io::Error::other)?;
        }
        while ring.completion().len() < N {
            let (outcome, unsubmitted) = (ring.submit_and_wait(N), ring.submission().len());
            let is_idle = unsubmitted + ring.completion().len() == N;
            if let Some(error) =
                outcome.err().filter(|error| is_idle && error.kind() != ErrorKind::Interrupted)
            {
                self.ring = None;
                return Err(error);
            }
        }
        let mut results = [0; N];
        ring.completion()
            .for_each(|completion| results[completion.user_data() as usize] = completion.result());
        Ok(results.map(|result| usize::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result))))
    }
}

impl File for RingFile {
    fn write_at(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < bytes.len() {
            // SAFETY: `bytes` outlives the call.
            let [written] = unsafe { self.run([self.write_entry(&bytes[done..], offset + done as u64)]) }?;
            done += Some(written?).filter(|&len| len > 0).ok_or(ErrorKind::WriteZero)?;
        }
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        // SAFETY: it names no memory.
        let [synced] = unsafe { self.run([self.sync_entry()]) }?;
        synced.map(drop)
    }

    fn commit(&mut self, bytes: &[u8], offset: u64) -> io::Result<io::Result<()>> {
        // Without the link, the sync could pass the write.
        let write = self.write_entry(bytes, offset).flags(squeue::Flags::IO_LINK);
        // SAFETY: `bytes` outlives the call.
        let [written, synced] = unsafe { self.run([write, self.sync_entry()]) }?;
        let written = written?;
        // A short write cancels what is linked to it.
        let synced = synced.map(drop).or_else(|error| match error.raw_os_error() {
            Some(libc::ECANCELED) if written < bytes.len() => Ok(()),
            _ => Err(error),
        });
        if written == bytes.len() || synced.is_err() {
            return Ok(synced);
        }
        self.write_at(&bytes[written..], offset + written as u64).map(|()| self.sync())
    }

    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_at(buffer, offset)
    }

    fn set_len(&mut self, len: u64) -> io::Result<()> {
        self.file.set_len(len)
    }

    fn release(&mut self, offset: u64, len: u64) {
        self.file.release(offset, len);
    }
}
