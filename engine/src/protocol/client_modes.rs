//! What a client's commands set in its session for the cluster, replication and scripting.

use mortise_persistence::rdb::Dialect;

/// What is left of a session's `ASKING`. It holds for one command, or for one transaction.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Asking {
    #[default]
    No,
    Next,
    Now,
}

/// What becomes of a debugged script's writes.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "scripting"), expect(dead_code))]
pub(crate) enum DebugMode {
    RollBack,
    Keep,
}

/// What a session has said of itself with `REPLCONF`.
#[derive(Clone, Default)]
pub(crate) struct Capabilities {
    pub(crate) address: Option<String>,
    pub(crate) port: u16,
    pub(crate) takes_new_id: bool,
    pub(crate) takes_mark: bool,
    pub(crate) wants_only_snapshot: bool,
    pub(crate) is_mortise: bool,
    /// Whether it has stated a version of Valkey that knows field TTLs.
    pub(crate) is_new_valkey: bool,
}

impl Capabilities {
    /// The dialect that it is known to load, up to the newest version.
    pub(crate) fn dialect(&self) -> Option<Dialect> {
        self.is_mortise
            .then_some(Dialect::Redis)
            .or(self.is_new_valkey.then_some(Dialect::Valkey))
    }
}
