//! Where replicas get other commands than the AOF does, because they may be Redis or Valkey.
//!
//! Such a replica looks a command up by the name that `rename-command` has given it there.
//!
//! It also discards a whole transaction for one command that it lacks. So an *optional* command, without which the data is
//! still the same, is called from a one-line script, where its failure harms nothing.

use std::ops::Range;

use mortise_persistence::resp::write_command;
use mortise_store::DbIndex;

use super::effects::Stream;
use crate::protocol::command::Command;

const OPTIONAL_CALL: &[u8] = b"redis.pcall(ARGV[1], KEYS[1], unpack(ARGV, 2))";

/// What replicas get in place of one of the running command's effects.
struct Edit {
    /// Where that effect is among them.
    range: Range<usize>,
    command: Vec<u8>,
    /// Whether it must stay out of any `MULTI` block.
    stands_alone: bool,
}

#[derive(Default)]
pub(crate) struct PeerForms {
    /// Whether the effects for replicas go into a replication stream, and not only to the engine's owner.
    pub(crate) has_stream: bool,
    /// Whether a replica that is no Mortise has read the stream, directly or through other replicas. Until then commands
    /// keep their declared names, which Mortise knows whatever it has renamed.
    pub(crate) has_peer: bool,
    /// Whether such a replica, or a former primary that may become one, may be Redis 6.2. It does not state its version.
    pub(crate) may_have_old_redis: bool,
    /// Whether the stream has had a renamed command under its declared name.
    pub(crate) has_used_declared_name: bool,
    /// The new name of each renamed command, which is empty if it is disabled.
    pub(crate) renamed: Vec<(String, &'static Command)>,
    edits: Vec<Edit>,
}

impl PeerForms {
    pub(super) fn new_name(&self, name: &[u8]) -> Option<&str> {
        let is_it =
            |(_, command): &&(_, &Command)| name.eq_ignore_ascii_case(command.name.as_bytes());
        self.renamed
            .iter()
            .find(is_it)
            .map(|(new_name, _)| new_name.as_str())
    }

    /// Appends a command under the name that replicas know it by.
    #[cold]
    pub(super) fn write_renamed(&mut self, output: &mut Vec<u8>, words: &[&[u8]]) {
        match self.new_name(words[0]).filter(|name| !name.is_empty()) {
            Some(name) if self.has_peer => {
                write_command(output, &[&[name.as_bytes()], &words[1..]].concat())
            }
            name => {
                self.has_used_declared_name |= name.is_some() && self.has_stream;
                write_command(output, words);
            }
        }
    }

    /// Records an effect, on a server that has renamed commands.
    #[cold]
    pub(super) fn rename(&mut self, range: Range<usize>, words: &[&[u8]]) {
        if self.has_stream && self.new_name(words[0]).is_some() {
            let mut command = Vec::new();
            self.write_renamed(&mut command, words);
            self.edits.push(Edit {
                range,
                command,
                stands_alone: false,
            });
        }
    }

    /// Records an optional effect, whose second word is its key.
    pub(super) fn make_optional(&mut self, range: Range<usize>, words: &[&[u8]]) {
        if !self.has_stream {
            return;
        }
        // Replicas may then know no such script by these names, so the transaction is split around the command.
        let stands_alone = self.new_name(b"eval").is_some() || self.new_name(words[0]).is_some();
        let mut command = Vec::new();
        if stands_alone {
            self.write_renamed(&mut command, words);
        } else {
            write_command(
                &mut command,
                &[
                    &[b"EVAL", OPTIONAL_CALL, b"1", words[1], words[0]],
                    &words[2..],
                ]
                .concat(),
            );
        }
        self.edits.push(Edit {
            range,
            command,
            stands_alone,
        });
    }

    #[inline]
    pub(super) fn has_edits(&self) -> bool {
        !self.edits.is_empty()
    }

    /// Forgets the effects from `offset` on.
    pub(super) fn retract(&mut self, offset: usize) {
        self.edits.retain(|edit| edit.range.start < offset);
    }

    /// Adds the running command's `count` effects to the replicas' stream, with the edits made.
    #[cold]
    pub(super) fn add_edited(
        &mut self,
        stream: &mut Stream,
        db: DbIndex,
        effects: &[u8],
        count: usize,
    ) {
        // The count decides only whether there is a `MULTI` block, so it need not be exact for the parts of a split one.
        let add = |stream: &mut Stream, commands: &[u8]| {
            if !commands.is_empty() {
                stream.add(db, count, |bytes| bytes.extend_from_slice(commands));
            }
        };
        let mut done = 0;
        for Edit {
            range,
            command,
            stands_alone,
        } in self.edits.drain(..)
        {
            add(stream, &effects[done..range.start]);
            if stands_alone {
                stream.end_group();
                stream.add(db, 1, |bytes| bytes.extend_from_slice(&command));
                stream.end_group();
            } else {
                add(stream, &command);
            }
            done = range.end;
        }
        add(stream, &effects[done..]);
    }
}
