//! Reads that overlap, up to a number of bytes.

use mortise_store::{ColdRead, DbIndex, Keyspace};

use crate::config::Config;
use crate::protocol::command::{Command, Flags};
use crate::protocol::{Error, Outcome, arguments};

/// One caller's reads have up to one part in so many of `maxmemory`, or else so many bytes.
const SHARE: usize = 32;
const LEAST_BYTES: usize = 1 << 20;

/// The database that is selected after a command has run in `db`.
pub(crate) fn database_after(
    keys: &Keyspace,
    db: DbIndex,
    command: &Command,
    words: &[&[u8]],
) -> DbIndex {
    if !command.flags.contains(Flags::SELECTS) {
        return db;
    }
    let number = words.get(1).and_then(|word| arguments::int32(word).ok());
    number
        .and_then(|number| keys.index(number).ok())
        .unwrap_or(db)
}

/// Reads that are kept, so that a command finds their records in memory.
pub(crate) struct Reads {
    pub(crate) list: Vec<ColdRead>,
    pub(super) bytes: usize,
    most_bytes: usize,
}

impl Reads {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            list: Vec::new(),
            bytes: 0,
            most_bytes: LEAST_BYTES.max(config.memory.limit / SHARE),
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes >= self.most_bytes
    }

    pub(crate) fn clear(&mut self) {
        self.list.clear();
        self.bytes = 0;
    }

    pub(super) fn add(&mut self, read: Option<ColdRead>) {
        if let Some(read) = read {
            self.bytes += read.size();
            self.list.push(read);
        }
    }

    /// Starts as many of a command's reads as it has room for, for a thread that will wait for them.
    pub(crate) fn start(
        &mut self,
        keys: &mut Keyspace,
        db: DbIndex,
        command: &Command,
        words: &[&[u8]],
    ) {
        for (key, _) in command.values_in(words) {
            if self.is_full() {
                break;
            }
            self.add(keys.read_ahead_blocking(db, key));
        }
    }
}

/// Finds out whether all the values of a transaction or a script can be read. It keeps only the first batch of them.
pub(super) struct ReadCheck {
    batch: Reads,
    kept: Vec<ColdRead>,
}

impl ReadCheck {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            batch: Reads::new(config),
            kept: Vec::new(),
        }
    }

    pub(super) fn add(
        &mut self,
        keys: &mut Keyspace,
        db: DbIndex,
        command: &Command,
        words: &[&[u8]],
    ) -> Outcome {
        for (key, _) in command.values_in(words) {
            if self.batch.is_full() {
                self.check_batch(keys)?;
            }
            self.batch.add(keys.read_ahead_blocking(db, key));
        }
        Ok(())
    }

    /// Waits for the rest, and returns the reads to keep.
    pub(super) fn finish(mut self, keys: &mut Keyspace) -> Result<Vec<ColdRead>, Error> {
        self.check_batch(keys)?;
        Ok(self.kept)
    }

    fn check_batch(&mut self, keys: &mut Keyspace) -> Outcome {
        keys.submit_reads();
        for read in &self.batch.list {
            keys.check_read(read)?;
        }
        if self.kept.is_empty() {
            self.kept = std::mem::take(&mut self.batch.list);
        }
        self.batch.clear();
        Ok(())
    }
}
