//! What a script or a function declares about itself.

use mortise_persistence::resp::split_words;

use crate::protocol::Error;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Permissions: u8 {
        const NO_WRITES = 1;
        const ALLOW_OOM = 1 << 1;
        const ALLOW_STALE = 1 << 2;
        const NO_CLUSTER = 1 << 3;
        const ALLOW_CROSS_SLOT_KEYS = 1 << 4;
        /// A script with no `#!` line, whose commands are checked only as they come.
        const _ = 1 << 5;
    }
}

impl Permissions {
    const UNDECLARED: Self = Self::from_bits_retain(1 << 5);

    /// The flags as scripts spell them.
    pub(crate) fn spellings(self) -> impl Iterator<Item = (String, Self)> {
        self.iter_names()
            .map(|(name, flag)| (name.to_lowercase().replace('_', "-"), flag))
    }

    pub(super) fn spelt(word: &[u8]) -> Option<Self> {
        Self::all()
            .spellings()
            .find(|(name, _)| name.as_bytes() == word)
            .map(|(_, flag)| flag)
    }

    pub(crate) fn declares_writes(self) -> bool {
        !self.intersects(Self::UNDECLARED | Self::NO_WRITES)
    }

    /// Whether it may use keys of several slots, as long as this node serves them.
    pub(crate) fn crosses_slots(self) -> bool {
        self.intersects(Self::UNDECLARED | Self::ALLOW_CROSS_SLOT_KEYS)
    }

    /// What a script's `#!` line declares, and the code after it.
    pub(super) fn of_script(body: &[u8]) -> Result<(Self, &[u8]), Error> {
        if !body.starts_with(b"#!") {
            return Ok((Self::UNDECLARED, body));
        }
        let (line, code) = first_line(body).ok_or(Error::new("ERR Invalid script shebang"))?;
        let words =
            split_words(line).map_err(|_| Error::new("ERR Invalid engine in script shebang"))?;
        if words[0] != b"#!lua" {
            return Err(Error::quoting(
                "ERR Unexpected engine in script shebang: ",
                &words[0],
                "",
            ));
        }
        let mut permissions = Self::empty();
        for word in &words[1..] {
            let list = word
                .strip_prefix(b"flags=")
                .ok_or_else(|| Error::quoting("ERR Unknown lua shebang option: ", word, ""))?;
            for flag in list
                .split(|&byte| byte == b',')
                .filter(|_| !list.is_empty())
            {
                permissions |= Self::spelt(flag).ok_or_else(|| {
                    Error::quoting("ERR Unexpected flag in script shebang: ", flag, "")
                })?;
            }
        }
        Ok((permissions, code))
    }
}

/// The first line, and the rest. That keeps the line's end, so that its lines keep their numbers.
pub(super) fn first_line(text: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b'\n', text).map(|end| text.split_at(end))
}
