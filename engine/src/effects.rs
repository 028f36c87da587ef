//! The effect stream: commands that repeat every change, whatever the time and the luck of the draw.
//!
//! A command that changed something stands for itself, unless its handler gives others in its place. The
//! effects of one command, transaction or script form a unit, which is a `MULTI` block if it has several.

use mortise_persistence::resp::write_command;

use crate::keyspace::DbIndex;

bitflags::bitflags! {
    /// Who reads effects.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Readers: u8 {
        const LOG = 1;
        /// Whoever takes them from the engine.
        const REPLICAS = 1 << 1;
    }
}

#[derive(Default)]
pub(crate) struct Effects {
    is_recording: bool,
    /// Those whom a script has kept its commands' effects from.
    excluded: Readers,
    /// What the running command's handler gave in its place.
    replacement: Commands,
    unit: Commands,
    stream: Vec<u8>,
    /// The database that a reader of the stream has selected.
    selected: Option<DbIndex>,
}

#[derive(Default)]
struct Commands {
    bytes: Vec<u8>,
    count: usize,
}

impl Commands {
    fn push(&mut self, words: &[&[u8]]) {
        write_command(&mut self.bytes, words);
        self.count += 1;
    }

    /// Moves the commands to `output`, and counts them.
    fn drain_into(&mut self, output: &mut Vec<u8>) -> usize {
        output.append(&mut self.bytes);
        self.bytes.shrink_to(64 << 10);
        std::mem::take(&mut self.count)
    }
}

impl Effects {
    #[inline]
    pub(crate) fn is_recording(&self) -> bool {
        self.is_recording
    }

    pub(crate) fn set_recording(&mut self, is_recording: bool) {
        (self.is_recording, self.selected) = (is_recording, None);
    }

    /// Says who gets the effects of the commands that follow. Expiry still reaches all.
    pub(crate) fn choose_readers(&mut self, readers: Readers) {
        self.excluded = !readers;
    }

    /// Forgets the effects of the unit that has not ended.
    pub(crate) fn abandon_unit(&mut self) {
        (self.unit, self.selected) = Default::default();
    }

    pub(crate) fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.stream)
    }

    /// Gives a command that stands for the running one. A handler may give several.
    #[inline]
    pub(crate) fn replace(&mut self, words: &[&[u8]]) {
        if self.is_recording {
            self.replacement.push(words);
        }
    }

    /// As [`replace`](Self::replace), with a list of items after the `head`.
    pub(crate) fn replace_with_list(&mut self, head: &[&[u8]], items: &[impl AsRef<[u8]>]) {
        if self.is_recording {
            self.replacement
                .push(&head.iter().copied().chain(items.iter().map(AsRef::as_ref)).collect::<Vec<_>>());
        }
    }

    /// Adds a change that no command asked for, such as an expiry.
    pub(crate) fn add(&mut self, db: DbIndex, words: &[&[u8]]) {
        if self.is_recording {
            self.select(db);
            self.unit.push(words);
        }
    }

    /// Adds the effect of a command that has ended.
    pub(crate) fn end_command(&mut self, db: DbIndex, words: &[&[u8]], has_changed: bool) {
        if self.excluded.contains(Readers::REPLICAS) {
            self.replacement = Commands::default();
        } else if self.replacement.count > 0 {
            self.select(db);
            self.unit.count += self.replacement.drain_into(&mut self.unit.bytes);
        } else if has_changed {
            self.add(db, words);
        }
    }

    #[inline]
    pub(crate) fn end_unit(&mut self) {
        match self.unit.count {
            0 => {}
            1 => _ = self.unit.drain_into(&mut self.stream),
            _ => {
                write_command(&mut self.stream, &["MULTI"]);
                self.unit.drain_into(&mut self.stream);
                write_command(&mut self.stream, &["EXEC"]);
            }
        }
    }

    fn select(&mut self, db: DbIndex) {
        if self.selected.replace(db) != Some(db) {
            write_command(&mut self.unit.bytes, &["SELECT", &db.to_string()]);
        }
    }
}
