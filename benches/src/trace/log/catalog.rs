//! Asks an engine which keys a command has, and what it does to them.

use mortise_engine::{Engine, Value};

use crate::trace::error::Error;

pub(crate) struct Catalog(Engine);

pub(crate) struct KeyUse {
    pub(crate) name: Vec<u8>,
    pub(crate) is_read_only: bool,
    /// Whether the command returns the value, or something that is made of it.
    pub(crate) is_accessed: bool,
    pub(crate) is_removed: bool,
}

impl Catalog {
    pub(crate) fn new() -> Result<Self, Error> {
        Engine::builder().build().map(Self).map_err(Error::engine)
    }

    /// There are none for a command that is unknown or malformed.
    pub(crate) fn keys(&mut self, words: &[&[u8]]) -> Vec<KeyUse> {
        let question = [&[&b"COMMAND"[..], b"GETKEYSANDFLAGS"], words].concat();
        let reply = self.0.execute(&question);
        let key_use = |pair: &Value| {
            let [name, flags] = pair.as_array()? else {
                return None;
            };
            let has = |flag| {
                let flags = flags.as_array().unwrap_or_default();
                flags.iter().any(|own| own.as_str() == Some(flag))
            };
            let key = KeyUse {
                name: name.as_bytes()?.into(),
                is_read_only: has("RO"),
                is_accessed: has("access"),
                is_removed: has("RM"),
            };
            // A shard channel is routed as a key is.
            (!has("not_key")).then_some(key)
        };
        let pairs = reply.as_array().unwrap_or_default();
        pairs.iter().filter_map(key_use).collect()
    }
}
