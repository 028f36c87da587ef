//! The entries of streams: logs of records, each with a rising id. Consumer groups are no encoding's concern.

mod block;
mod blocks;
mod radix;
mod tree;

use std::fmt;

use crate::encoding::{Direction, DoesNotFit, Encoding};
use crate::flow::Flow;
use crate::item::Item;
use crate::ladder::Rung;
use crate::ladder::{Climber, until_refused, value};
use crate::settings::Settings;

pub(crate) const RUNGS: &[Rung<Log>] = &[
    Rung::large("radix", |_| Log::boxed(tree::BlockTree::default())),
    Rung::large("blocks", |_| Log::boxed(blocks::Blocks::default())),
];

/// The id of an entry, written `ms-seq`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId {
    /// Usually the Unix time in milliseconds.
    pub ms: u64,
    /// Tells apart the entries of one millisecond.
    pub seq: u64,
}

impl StreamId {
    /// The lowest id.
    pub const MIN: Self = Self { ms: 0, seq: 0 };
    /// The highest id.
    pub const MAX: Self = Self {
        ms: u64::MAX,
        seq: u64::MAX,
    };

    /// The id just above.
    pub fn next(self) -> Option<Self> {
        u128::from(self).checked_add(1).map(Self::from)
    }

    /// The id just below.
    pub fn previous(self) -> Option<Self> {
        u128::from(self).checked_sub(1).map(Self::from)
    }
}

impl From<StreamId> for u128 {
    fn from(id: StreamId) -> Self {
        Self::from(id.ms) << 64 | Self::from(id.seq)
    }
}

impl From<u128> for StreamId {
    fn from(bits: u128) -> Self {
        Self {
            ms: (bits >> 64) as u64,
            seq: bits as u64,
        }
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.ms, self.seq)
    }
}

/// A structure that can hold a stream's entries. An entry's words are its fields and values, in turn.
pub trait StreamEncoding: Encoding {
    /// Adds an entry whose id is above all that it holds. It has a field, and at most 1 GiB of words.
    fn append(
        &mut self,
        id: StreamId,
        words: &[&[u8]],
        settings: &Settings,
    ) -> Result<(), DoesNotFit>;

    /// Removes an entry, and says whether it was there.
    fn remove(&mut self, id: StreamId) -> bool;

    /// Removes the first `count` entries, of which there are at least that many.
    fn remove_first(&mut self, count: usize);

    /// The next entries that are cheap to remove together, which is what trimming with `~` goes by: how
    /// many they are, and an id that none of them is above and every later entry is. `from` is the lowest
    /// id, or follows the id that ended the run before.
    fn next_run(&self, from: StreamId) -> Option<(usize, StreamId)>;

    /// Visits entries from the id `from` on, until `visit` breaks.
    fn walk(
        &self,
        from: StreamId,
        direction: Direction,
        visit: &mut dyn FnMut(StreamId, &[Item<'_>]) -> Flow,
    ) -> Flow;

    /// A copy that shares nothing that can change.
    fn duplicate(&self) -> Box<dyn StreamEncoding>;

    /// The numbers of blocks and of index nodes, which `XINFO STREAM` gives.
    fn shape(&self) -> (usize, usize) {
        (0, 0)
    }
}

value! {
    /// A stream's entries, on whichever rung they have reached.
    Log: StreamEncoding, []
}

impl Log {
    /// The id of the first entry from `from` on.
    pub fn nearest(&self, from: StreamId, direction: Direction) -> Option<StreamId> {
        let mut found = None;
        let _ = self.walk(from, direction, &mut |id, _| {
            found = Some(id);
            Flow::Break(())
        });
        found
    }

    /// Whether an entry has this id.
    pub fn contains(&self, id: StreamId) -> bool {
        self.nearest(id, Direction::Forward) == Some(id)
    }
}

impl Climber for Log {
    fn copy_into(&self, empty: &mut Self, settings: &Settings) -> Result<(), DoesNotFit> {
        let mut outcome = Ok(());
        let _ = self.walk(StreamId::MIN, Direction::Forward, &mut |id, items| {
            let words: Vec<_> = items.iter().map(|item| item.to_vec()).collect();
            until_refused(
                &mut outcome,
                (**empty).append(
                    id,
                    &words.iter().map(Vec::as_slice).collect::<Vec<_>>(),
                    settings,
                ),
            )
        });
        outcome
    }
}
