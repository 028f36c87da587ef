//! The expiry times of a hash's fields, in their order, without the fields' names.
//!
//! A field is known by its *fingerprint*: the first 32 bits of its name's hash. Only one that shares its fingerprint with
//! another field of the hash is known by its name.
//!
//! ```text
//! up to 512:   | time: 6 bytes | fingerprint | ..                    sorted
//! any number:  a sorted set, with the time as the score of   | fingerprint |   or   | fingerprint | 0 | name |
//! ```

use mortise_encodings::zset::ZSet;
use mortise_encodings::{Defrag, Direction, Encodings, Flow, HashSeed, allocation_size};
use smallvec::SmallVec;

use crate::base::clock::UnixMillis;

const MOST_IN_ARRAY: usize = 512;

pub(super) type Fingerprint = u32;

/// What an expiry time is kept under.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Label(SmallVec<[u8; 48]>);

impl Label {
    pub(super) fn short(fingerprint: Fingerprint) -> Self {
        Self(fingerprint.to_be_bytes()[..].into())
    }

    pub(super) fn named(fingerprint: Fingerprint, name: &[u8]) -> Self {
        let mut label = Self::short(fingerprint);
        label.0.push(0);
        label.0.extend_from_slice(name);
        label
    }

    pub(super) fn fingerprint(&self) -> Fingerprint {
        let bytes = self.0.first_chunk();
        Fingerprint::from_be_bytes(*bytes.expect("a label starts with a fingerprint"))
    }

    pub(super) fn name(&self) -> Option<&[u8]> {
        self.0.get(size_of::<Fingerprint>() + 1..)
    }
}

/// Both are big-endian, so that rows sort by time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    time: [u8; 6],
    fingerprint: [u8; 4],
}

impl Row {
    fn new(time: UnixMillis, label: &Label) -> Self {
        let [_, _, time @ ..] = time.0.to_be_bytes();
        Self {
            time,
            fingerprint: label.fingerprint().to_be_bytes(),
        }
    }

    fn time(&self) -> UnixMillis {
        let mut bytes = [0; 8];
        bytes[2..].copy_from_slice(&self.time);
        UnixMillis(i64::from_be_bytes(bytes))
    }
}

fn position(rows: &[Row], label: &Label) -> Option<usize> {
    let fingerprint: [u8; 4] = label.0[..].try_into().ok()?;
    rows.iter().position(|row| row.fingerprint == fingerprint)
}

#[derive(Clone)]
enum Form {
    Array(Vec<Row>),
    Sorted(ZSet),
}

/// Every time is from 0 to [`LATEST`](super::LATEST).
#[derive(Clone)]
pub(crate) struct Expiries {
    form: Form,
    pub(super) seed: HashSeed,
    /// How many labels have a name.
    named: usize,
}

impl Expiries {
    pub(super) fn new(seed: HashSeed) -> Self {
        Self {
            form: Form::Array(Vec::new()),
            seed,
            named: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        match &self.form {
            Form::Array(rows) => rows.len(),
            Form::Sorted(sorted) => sorted.len(),
        }
    }

    pub(super) fn has_short_labels(&self) -> bool {
        self.len() > self.named
    }

    pub(crate) fn memory(&self) -> usize {
        match &self.form {
            Form::Array(rows) => mortise_encodings::buffer_size(rows),
            Form::Sorted(sorted) => sorted.memory(),
        }
    }

    pub(super) fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        match &mut self.form {
            Form::Array(rows) => {
                defrag.vec(rows);
                Flow::Continue(())
            }
            Form::Sorted(sorted) => sorted.defragment(defrag),
        }
    }

    #[inline]
    pub(super) fn fingerprint(&self, field: &[u8]) -> Fingerprint {
        (self.seed.hash(field) >> 32) as Fingerprint
    }

    /// The expiry time of a field that is in the hash. For any other it may be wrong.
    pub(crate) fn of_field(&self, field: &[u8]) -> Option<UnixMillis> {
        self.find(field).map(|(_, time)| time)
    }

    /// The same, with its label.
    pub(super) fn find(&self, field: &[u8]) -> Option<(Label, UnixMillis)> {
        let fingerprint = self.fingerprint(field);
        let with_time = |label| self.get(&label).map(|time| (label, time));
        match with_time(Label::short(fingerprint)) {
            None if self.named > 0 => with_time(Label::named(fingerprint, field)),
            found => found,
        }
    }

    pub(super) fn get(&self, label: &Label) -> Option<UnixMillis> {
        match &self.form {
            Form::Array(rows) => position(rows, label).map(|index| rows[index].time()),
            Form::Sorted(sorted) => sorted.score(&label.0).map(|time| UnixMillis(time as i64)),
        }
    }

    pub(super) fn set(&mut self, label: &Label, time: UnixMillis, encodings: &Encodings) {
        if let Form::Array(rows) = &mut self.form {
            if let Some(index) = position(rows, label) {
                rows.remove(index);
            }
            if label.name().is_none() && rows.len() < MOST_IN_ARRAY {
                let room = allocation_size(size_of::<Row>() * (rows.len() + 1)) / size_of::<Row>();
                rows.reserve_exact(room - rows.len());
                let row = Row::new(time, label);
                rows.insert(rows.partition_point(|other| *other < row), row);
                return;
            }
            let mut sorted = ZSet::new(rows.len(), encodings);
            for row in rows {
                sorted.insert(&row.fingerprint, row.time().0 as f64, encodings);
            }
            self.form = Form::Sorted(sorted);
        }
        if let Form::Sorted(sorted) = &mut self.form {
            let is_new = sorted.insert(&label.0, time.0 as f64, encodings).is_none();
            self.named += usize::from(is_new && label.name().is_some());
        }
    }

    /// The label must be there.
    pub(super) fn remove(&mut self, label: &Label) {
        match &mut self.form {
            Form::Array(rows) => _ = position(rows, label).map(|index| rows.remove(index)),
            Form::Sorted(sorted) => _ = sorted.remove(&label.0),
        }
        self.named -= usize::from(label.name().is_some());
        self.shrink();
    }

    /// Removes the labels that [`first`](Self::first) has given.
    pub(super) fn remove_first(&mut self, labels: &[Label]) {
        match &mut self.form {
            Form::Array(rows) => _ = rows.drain(..labels.len()),
            Form::Sorted(sorted) => sorted.remove_range(0..labels.len()),
        }
        self.named -= labels.iter().filter_map(Label::name).count();
        self.shrink();
    }

    fn shrink(&mut self) {
        match &mut self.form {
            Form::Array(rows) if rows.len() <= rows.capacity() / 2 => rows.shrink_to_fit(),
            Form::Sorted(sorted) if sorted.is_empty() => self.form = Form::Array(Vec::new()),
            _ => {}
        }
    }

    /// The labels with the earliest times. There must be `count`.
    pub(super) fn first(&self, count: usize) -> Vec<Label> {
        let mut labels = Vec::with_capacity(count);
        match &self.form {
            Form::Array(rows) => {
                let rows = rows[..count].iter();
                labels.extend(rows.map(|row| Label(row.fingerprint[..].into())));
            }
            Form::Sorted(sorted) => {
                _ = sorted.walk(0, Direction::Forward, &mut |label, _| {
                    if labels.len() == count {
                        return Flow::Break(());
                    }
                    labels.push(label.with_bytes(|bytes| Label(bytes.into())));
                    Flow::Continue(())
                });
            }
        }
        labels
    }

    pub(super) fn count_passed(&self, now: UnixMillis) -> usize {
        match &self.form {
            Form::Array(rows) => rows.partition_point(|row| row.time().has_passed(now)),
            Form::Sorted(sorted) => sorted.count_below_score(now.0 as f64, false),
        }
    }

    /// The time that has `rank` earlier ones, or never.
    pub(super) fn time_at(&self, rank: usize) -> UnixMillis {
        let mut found = UnixMillis::NEVER;
        match &self.form {
            _ if rank >= self.len() => {}
            Form::Array(rows) => found = rows[rank].time(),
            Form::Sorted(sorted) => {
                _ = sorted.walk(rank, Direction::Forward, &mut |_, time| {
                    found = UnixMillis(time as i64);
                    Flow::Break(())
                });
            }
        }
        found
    }
}
