//! The limits on sizes that apply to a command, by its source.

use mortise_encodings::allocation_size;

use super::Config;
use crate::protocol::{Error, Outcome, Source};

/// A write of this size is compared with the memory limit before it runs. An empty engine takes less.
pub(crate) const LARGE_WRITE: usize = 64 << 10;

/// The sizes in bytes that a command may reach. Handlers read them here, and not from the directives.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// `proto-max-bulk-len`.
    pub(crate) string_len: usize,
    /// `max-reply-size`.
    pub(crate) reply_len: usize,
    /// `lua-memory-limit`.
    #[cfg_attr(not(feature = "scripting"), expect(dead_code))]
    pub(crate) lua_memory: usize,
    /// Zero for no limit.
    maxmemory: usize,
}

impl Limits {
    /// The highest `lua-memory-limit`.
    const MOST_LUA_MEMORY: usize = 2 << 30;

    #[inline]
    pub(crate) fn of(source: Source, config: &Config) -> Self {
        if source.is_replay() {
            return Self::for_replay(config);
        }
        Self {
            string_len: config.proto_max_bulk_len,
            reply_len: config.max_reply_size,
            lua_memory: config.lua_memory_limit,
            maxmemory: config.memory.limit,
        }
    }

    /// The directives may have been lowered since the command was accepted. So only what this machine cannot hold is
    /// refused, which keeps a damaged file from ending the process.
    #[cold]
    fn for_replay(config: &Config) -> Self {
        let machine = config.machine_memory;
        Self {
            string_len: machine.max(config.proto_max_bulk_len),
            reply_len: machine.max(config.max_reply_size),
            lua_memory: Self::MOST_LUA_MEMORY,
            maxmemory: 0,
        }
    }

    /// The most bytes that one value may have, by `proto-max-bulk-len` and by `maxmemory`.
    pub(crate) fn largest_value(self) -> usize {
        match self.maxmemory {
            0 => self.string_len,
            limit => self
                .string_len
                .min(limit.saturating_sub(LARGE_WRITE).max(LARGE_WRITE)),
        }
    }

    /// The error for a larger value: `OOM`, or `too_long` if `proto-max-bulk-len` is the lower limit.
    pub(crate) fn error_for_larger(self, too_long: Error) -> Error {
        if self.largest_value() < self.string_len {
            Error::OUT_OF_MEMORY
        } else {
            too_long
        }
    }

    /// Fails if a string may not grow to `len` bytes.
    #[inline]
    pub(crate) fn check_string(self, len: usize) -> Outcome {
        if len > self.string_len {
            return Err(Error::STRING_TOO_LONG);
        }
        self.check_fits(len)
    }

    /// Fails if so many bytes are over `maxmemory` by themselves. To store them would evict every key, and then them.
    #[inline]
    pub(crate) fn check_fits(self, bytes: usize) -> Outcome {
        let is_limited = bytes >= LARGE_WRITE && self.maxmemory > 0;
        if is_limited
            && allocation_size(bytes.min(isize::MAX as usize / 2)) + LARGE_WRITE > self.maxmemory
        {
            return Err(Error::OUT_OF_MEMORY);
        }
        Ok(())
    }
}
