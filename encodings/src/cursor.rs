//! A position in a scan.

/// Where a scan goes on. It is both the first cursor and, when a step returns it, the end.
///
/// The built-in tables walk the space of 64-bit hashes upwards, and a cursor stands for the lowest
/// hash not yet visited. That position means the same however the table has grown or shrunk, so each
/// member is visited exactly once. The bits are kept reversed, which makes the numbers that clients
/// see small.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor(pub u64);

impl Cursor {
    /// Starts a scan, and ends it.
    pub const START: Self = Self(0);

    /// The cursor that has passed every hash below `hash`.
    pub fn at_hash(hash: u64) -> Self {
        Self(hash.reverse_bits())
    }

    /// The lowest hash that this cursor has not passed.
    pub fn next_hash(self) -> u64 {
        self.0.reverse_bits()
    }
}
