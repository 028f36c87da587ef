//! Cold values in a snapshot. The engine only pins their records. The writer's thread reads them, many at once.

use crate::base::error::ColdError;
use crate::tier::{ColdRead, Pinned, PinnedReader, Tier};
use crate::value::snapshot::{OwnedLabel, Serialized, Traffic};
use mortise_persistence::records::Recorder;

/// A batch is full at so many values or bytes.
const MOST_VALUES: usize = 512;
const MOST_BYTES: usize = 512 << 10;

/// Reads are started so many at a time, and two such groups are in flight. A client's read does not wait behind more.
const GROUP: usize = 32;

/// What a value is counted as beside its record.
const OVERHEAD: usize = 128;

/// Cold values that the snapshot has yet to read.
pub(in crate::keyspace) struct ColdBatch {
    reader: PinnedReader,
    hides_keys: bool,
    values: Vec<(OwnedLabel, Pinned)>,
    bytes: usize,
}

impl ColdBatch {
    pub(in crate::keyspace) fn new(tier: &Tier) -> Self {
        Self {
            reader: tier.reader(),
            hides_keys: tier.settings.hides_keys,
            values: Vec::new(),
            bytes: 0,
        }
    }

    pub(in crate::keyspace) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(in crate::keyspace) fn is_full(&self) -> bool {
        self.values.len() >= MOST_VALUES || self.bytes >= MOST_BYTES
    }

    pub(in crate::keyspace) fn push(&mut self, label: OwnedLabel, record: Pinned) {
        self.bytes += OVERHEAD + label.key.len() + record.len();
        self.values.push((label, record));
    }

    /// Reads and records its values, and is then empty. One that cannot be read fails the snapshot.
    pub(in crate::keyspace) fn record(&mut self, recorder: &mut Recorder<'_>, traffic: &Traffic) {
        if !traffic.is_cancelled()
            && let Err(error) = self.record_all(recorder)
        {
            traffic.fail(error.to_string());
        }
        self.values.clear();
        self.bytes = 0;
    }

    fn record_all(&self, recorder: &mut Recorder<'_>) -> Result<(), ColdError> {
        let start = |group| {
            (
                group,
                self.reader
                    .start(<[_]>::iter(group).map(|(_, record)| record)),
            )
        };
        let mut groups = self.values.chunks(GROUP).map(start).peekable();
        while let Some((group, reads)) = groups.next() {
            // That starts the reads of the next group.
            groups.peek();
            for ((label, _), read) in group.iter().zip(reads) {
                if let Err(error) = record_one(label, &read, recorder) {
                    self.log_lost_key(label);
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// The error also reaches clients, who may have no right to the key, so only the log names it.
    fn log_lost_key(&self, label: &OwnedLabel) {
        let db = label.db;
        if self.hides_keys {
            tracing::warn!("a snapshot cannot read the cold value of a key in database {db}");
        } else {
            let key = label.key.escape_ascii();
            tracing::warn!("a snapshot cannot read the cold value of \"{key}\" in database {db}");
        }
    }
}

fn record_one(
    label: &OwnedLabel,
    read: &ColdRead,
    recorder: &mut Recorder<'_>,
) -> Result<(), ColdError> {
    Serialized::parse(read.value()?)
        .and_then(|value| value.record(label, recorder))
        .map_err(ColdError::new)
}
