//! How the tier uses the disk: the sizes of its files, when dead space is reclaimed, and when demotion must wait.

use super::segments::Sizes;

const SMALLEST_BLOCK: usize = 64 << 10;
const LARGEST_BLOCK: usize = 256 << 10;

/// The directives of the tier that can change while it runs.
#[derive(Clone, Copy, Debug)]
pub struct TierSettings {
    /// `maxmemory`, or zero. The buffers are a small share of it.
    pub memory_limit: usize,
    /// `tiering-max-size`, or zero for half of the space that was free at the start.
    pub max_size: usize,
    /// `tiering-max-value-size`.
    pub max_value_size: usize,
    /// `hide-user-data-from-log`.
    pub hides_keys: bool,
}

impl TierSettings {
    /// The least `max_size`, in which there is room for several segments.
    pub const SMALLEST: usize = 4 << 20;
    /// The most `max_size`, which half of the segments' slots can hold.
    pub const LARGEST: usize = 4 << 40;
}

impl Default for TierSettings {
    fn default() -> Self {
        Self {
            memory_limit: 0,
            max_size: 0,
            max_value_size: 1 << 20,
            hides_keys: false,
        }
    }
}

/// The state of the files, in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Space {
    /// The records that entries refer to.
    pub(crate) live: usize,
    pub(crate) files: usize,
    /// The most that the files may take.
    pub(crate) max: usize,
    pub(super) memory_limit: usize,
}

impl Space {
    /// A segment with a greater share of live bytes is not worth emptying.
    pub(crate) const FULLEST_EMPTIED: f64 = 0.875;

    /// Segments grow with the data, so that there are few files, and little is held by one.
    pub(crate) fn sizes(self) -> Sizes {
        let block = (self.memory_limit / 256)
            .min(self.max / 256)
            .clamp(SMALLEST_BLOCK, LARGEST_BLOCK);
        Sizes {
            block,
            segment: (self.live / 32).max(4 * block).min(self.max / 32),
        }
    }

    /// The most bytes that wait in memory for room on a full disk.
    pub(crate) fn most_unwritten(self) -> usize {
        (self.memory_limit / 4).max(16 * self.sizes().block)
    }

    /// Whether no more values may go cold. A quarter is left for dead records, or to reclaim them would take ever more writes.
    pub(crate) fn is_full(self) -> bool {
        self.live >= self.max / 4 * 3
    }

    pub(crate) fn needs_reclaiming(self) -> bool {
        self.files > self.live / 2 * 3 + 4 * self.sizes().block || self.files >= self.max / 8 * 7
    }

    /// Whether demotion must slow down, so that reclaiming catches up.
    pub(crate) fn is_reclaiming_behind(self) -> bool {
        self.files > self.live / 4 * 7 + 8 * self.sizes().block
    }

    /// Whether the room that is left is all needed to empty a segment.
    pub(crate) fn is_at_max(self) -> bool {
        self.files >= self.max / 12 * 11
    }
}
