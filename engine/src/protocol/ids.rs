//! The ids of sessions, runs, replication streams and nodes.

use mortise_encodings::Rng;

/// Names a session. It is never given to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SessionId {
    pub(crate) number: u64,
    pub(crate) index: u32,
}

impl SessionId {
    /// A small number that no other open session has, by which a front can keep connections in a `Vec`.
    #[inline]
    pub fn index(self) -> usize {
        self.index as usize
    }

    /// What `CLIENT ID` answers.
    pub fn number(self) -> u64 {
        self.number
    }
}

/// Forty hexadecimal digits.
pub(crate) fn draw_id(rng: &mut Rng) -> String {
    (0..5)
        .map(|_| format!("{:08x}", rng.bits() as u32))
        .collect()
}
