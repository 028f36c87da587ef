//! What a blocking command waits for.

use mortise_store::UnixMillis;

/// What a handler asks to wait for. With no keys, that is acknowledgements: it is run again when more have come,
/// and a last time when its time is up.
pub(crate) struct Wait {
    pub(crate) keys: Vec<Box<[u8]>>,
    /// A key wakes it only while it has this type. With `None`, any change does, deletion too.
    pub(crate) type_name: Option<&'static str>,
    pub(crate) deadline: UnixMillis,
    /// When to run it again even if no key has changed.
    pub(crate) retry_at: UnixMillis,
    /// Arguments to run it with, counted from its end, in place of those that it came with.
    pub(crate) last_words: Vec<Box<[u8]>>,
}

impl Wait {
    pub(crate) fn new(
        keys: &[&[u8]],
        type_name: Option<&'static str>,
        deadline: UnixMillis,
    ) -> Self {
        let keys = keys.iter().map(|&key| key.into()).collect();
        Self {
            keys,
            type_name,
            deadline,
            retry_at: UnixMillis::NEVER,
            last_words: Vec::new(),
        }
    }
}
