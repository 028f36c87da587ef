//! Where a scan stands among the integers.
//!
//! One cursor must tell a position among the words from one among the integers, and stay below 2^53, since some clients
//! keep it in a double. So integers beyond ±2^48 share each position 4096 at a time, and a step takes whole positions.

use crate::cursor::Cursor;

/// Up to this distance from zero, each integer has its own position.
const NEAR: i64 = 1 << 48;
/// Beyond, so many low bits are left out.
const DROPPED_BITS: u32 = 12;
/// The cursor at zero. The lowest position's is above 2^50, which a table's would reach with as many buckets.
const ZERO: u64 = 1 << 52;

/// Positions are in the order of their integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position(i64);

impl Position {
    const FIRST: Self = Self::of(i64::MIN);
    /// The position after the last integer's.
    pub(super) const END: Self = Self(Self::of(i64::MAX).0 + 1);

    pub(super) const fn of(number: i64) -> Self {
        let near = near(number);
        Self(near + ((number - near) >> DROPPED_BITS))
    }

    /// The lowest integer at this position.
    pub(super) fn first(self) -> Option<i64> {
        let near = near(self.0);
        near.checked_add((self.0 - near) << DROPPED_BITS)
    }

    /// The position that a cursor stands for, unless it is one of the words'. Any number will do.
    pub(super) fn from_cursor(Cursor(cursor): Cursor) -> Option<Self> {
        let position = Self(cursor.min(Cursor::from(Self::END).0) as i64 - ZERO as i64);
        (position >= Self::FIRST).then_some(position)
    }
}

impl From<Position> for Cursor {
    fn from(position: Position) -> Self {
        Self(ZERO.wrapping_add_signed(position.0))
    }
}

const fn near(number: i64) -> i64 {
    match number {
        NEAR.. => NEAR,
        _ if number < -NEAR => -NEAR,
        _ => number,
    }
}
