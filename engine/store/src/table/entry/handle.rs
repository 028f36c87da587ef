//! What the table keeps of an entry: the number of its cell, and two flags.

use mortise_encodings::segmented::Handle;

/// Set if the entry has something to expire, so that a sweep reads no other entry.
const TIMED: u8 = 1;
/// Set by a sweep if the entry does not expire for a long while.
const DISTANT: u8 = 2;

#[inline]
pub(super) fn new(cell: u32, is_timed: bool) -> Handle {
    Handle::narrow(cell, if is_timed { TIMED } else { 0 })
}

/// Whether the entry behind `handle` has something to expire.
#[inline]
pub(in crate::table) fn is_timed(handle: Handle) -> bool {
    handle.parts().1 & TIMED != 0
}

#[inline]
pub(in crate::table) fn is_distant(handle: Handle) -> bool {
    handle.parts().1 & DISTANT != 0
}

#[inline]
pub(in crate::table) fn with_distance(handle: Handle, is_distant: bool) -> Handle {
    let (cell, flags) = handle.parts();
    Handle::narrow(
        cell,
        flags & !DISTANT | if is_distant { DISTANT } else { 0 },
    )
}
