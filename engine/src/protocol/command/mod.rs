//! The command table. It describes commands, in [`specs`], and has no handlers.

mod absent;
mod catalog;
mod keys;
mod lookup;
mod specs;
pub(crate) mod syntax;

pub(crate) use absent::{feature_of_command, feature_of_type, is_absent, is_absent_category};
pub(crate) use catalog::Catalog;
pub use keys::KeySpec;
pub(crate) use keys::{Access, Extent};
pub(crate) use lookup::{
    COMMANDS_BY_NUMBER, FIRST_REGISTERED, Id, MOST_COMMANDS, Table, hash_of, number_of,
};

use mortise_encodings::{allocation_size, buffer_size};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Flags: u64 {
        const WRITE = 1;
        const READONLY = 1 << 1;
        /// It may need more memory.
        const DENYOOM = 1 << 2;
        const ADMIN = 1 << 3;
        const PUBSUB = 1 << 4;
        const NOSCRIPT = 1 << 5;
        const BLOCKING = 1 << 6;
        /// It runs while data is being loaded.
        const LOADING = 1 << 7;
        /// It runs on a replica whose data is stale.
        const STALE = 1 << 8;
        const SKIP_MONITOR = 1 << 14;
        const SKIP_SLOWLOG = 1 << 9;
        /// It needs no `ASKING` before it.
        const ASKING = 1 << 16;
        const FAST = 1 << 10;
        const NO_AUTH = 1 << 11;
        const NO_MANDATORY_KEYS = 1 << 15;
        const NO_MULTI = 1 << 12;
        /// It runs while a script is over its time.
        const ALLOW_BUSY = 1 << 13;

        // `COMMAND` does not list the rest as flags.

        /// In the ACL category `@dangerous`, though it is not for administrators only.
        const DANGEROUS = 1 << 17;
        /// In `@keyspace`, though its group is another.
        const KEYSPACE = 1 << 25;
        /// In `@connection`, though its group is another.
        const CONNECTION = 1 << 18;
        /// It looks up the field or member that is its second argument.
        const BY_MEMBER = 1 << 19;
        /// With `BY_MEMBER`: a score comes before the member.
        const SCORED = 1 << 20;

        /// It runs at once inside `MULTI`.
        const NOT_QUEUED = 1 << 21;
        /// It runs in a RESP2 session that has subscriptions.
        const WHILE_SUBSCRIBED = 1 << 22;

        /// It is no write, yet may reach replicas.
        const MAY_REPLICATE = 1 << 23;
        /// It runs a script, whose own commands say what it reads and writes.
        const SCRIPT = 1 << 24;
        /// With `SCRIPT`: its first argument is a script's digest, or a function's name, and not a script.
        const BY_DIGEST = 1 << 26;
        const FUNCTION = 1 << 27;

        /// It begins a transaction.
        const MULTI = 1 << 28;
        /// It runs the queued commands.
        const EXEC = 1 << 29;
        /// It changes no key, yet an AOF or a primary's stream may hold it.
        const REPLAYED = 1 << 30;
        /// A replica may send it on the connection that carries the stream.
        const FROM_REPLICA = 1 << 31;
        /// In a primary's stream, it asks for an acknowledgement.
        const ASKS_FOR_ACK = 1 << 32;
        /// It sends keys to another server.
        const MIGRATES = 1 << 33;
        /// It sorts a list, a set or a sorted set, and its patterns may read keys that it does not name.
        const SORTS = 1 << 34;
        /// Any node of a cluster serves it, whatever channels it names.
        const ANY_SLOT = 1 << 35;
        /// Scripts may call it once `DEBUG` has allowed that.
        const DEBUG = 1 << 36;
        /// In the ACL category `@admin`, though `MONITOR` shows it.
        const ADMIN_CATEGORY = 1 << 37;

        /// It changes or uses the state of its session, so callers that share a session cannot have it.
        const SESSION = 1 << 38;
        /// It needs the network, or its session's output is not one reply for each command. A `Db` refuses it.
        const NEEDS_SOCKET = 1 << 39;

        /// It needs no value of the keys that it names, so it reads no cold one.
        const NO_VALUE = 1 << 40;
        /// It selects the database that its argument names.
        const SELECTS = 1 << 41;

        /// All that the commands which run scripts have in common.
        const RUNS_SCRIPT = Self::SCRIPT.bits() | Self::NOSCRIPT.bits() | Self::STALE.bits() | Self::SKIP_MONITOR.bits() | Self::NO_MANDATORY_KEYS.bits();
        /// It starts or ends a subscription.
        const SUBSCRIPTION = Self::NEEDS_SOCKET.bits() | Self::PUBSUB.bits() | Self::NOSCRIPT.bits() | Self::ANY_TIME.bits() | Self::WHILE_SUBSCRIBED.bits();
        /// It needs no data.
        const ANY_TIME = Self::LOADING.bits() | Self::STALE.bits();
        /// A write that may need more memory.
        const GROWS = Self::WRITE.bits() | Self::DENYOOM.bits();
    }
}

pub(crate) struct Command {
    /// In lower case. A subcommand's is `parent|name`.
    pub(crate) name: &'static str,
    pub(crate) id: Id,
    /// How many words it has, its name included; if negative, at least that many.
    pub(crate) arity: i32,
    pub(crate) group: &'static str,
    pub(crate) syntax: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) flags: Flags,
    pub(crate) keys: &'static [KeySpec],
    pub(crate) subcommands: &'static [Command],
    pub(crate) is_subcommand: bool,
}

/// Declares the rows of one group of commands:
///
/// ```text
/// /// The summary.
/// "name" arity "syntax" [FLAGS] [KEY_SPECS] OPTIONAL_SUBCOMMANDS;
/// ```
macro_rules! commands {
    ($group:literal; $(
        #[doc = $summary:literal]
        $name:literal $arity:literal $syntax:literal [$($flag:ident)*]
        [$($keys:ident $(.$method:ident($($argument:expr)?))*),*] $($subcommands:ident)?;
    )*) => {
        &[$($crate::protocol::command::Command {
            name: $name,
            id: $crate::protocol::command::Id::BuiltIn($crate::protocol::command::hash_of($name)),
            arity: $arity,
            group: $group,
            syntax: $syntax,
            summary: $summary.trim_ascii(),
            flags: $crate::protocol::command::Flags::empty()$(.union($crate::protocol::command::Flags::$flag))*,
            keys: &[$($crate::protocol::command::KeySpec::$keys$(.$method($($argument)?))*),*],
            subcommands: [$($subcommands,)? &[]][0],
            is_subcommand: $crate::protocol::command::has_bar($name),
        }),*]
    };
}

use commands;

/// Binds handlers to the names of commands: `"name" => handler;`.
macro_rules! handlers {
    ($($name:literal => $handler:expr;)*) => {
        &[$(($name, $handler)),*]
    };
}

pub(crate) use handlers;

/// The command with this name. A wrong name fails the build.
macro_rules! command {
    ($name:literal) => {
        const {
            use $crate::protocol::command::{COMMANDS_BY_NUMBER, number_of};
            COMMANDS_BY_NUMBER[number_of($name)].unwrap()
        }
    };
}

pub(crate) use command;

/// An estimate of the memory that `words` take as keys or elements. It errs on the high side for compact encodings.
#[inline]
pub(crate) fn most_bytes_for(words: &[&[u8]]) -> usize {
    const OVERHEAD_PER_WORD: usize = 32;
    words
        .iter()
        .map(|word| word.len() + OVERHEAD_PER_WORD)
        .sum()
}

pub(crate) const fn has_bar(name: &str) -> bool {
    let mut rest = name.as_bytes();
    while let [first, others @ ..] = rest {
        if *first == b'|' {
            return true;
        }
        rest = others;
    }
    false
}

impl Command {
    /// How many words its name takes.
    #[inline]
    pub(crate) fn name_words(&self) -> usize {
        1 + usize::from(self.is_subcommand)
    }

    #[inline]
    pub(crate) fn takes(&self, words: usize) -> bool {
        let arity = self.arity.unsigned_abs() as usize;
        words == arity || self.arity < 0 && words > arity
    }

    /// The index of its key, if it has just one whatever its words.
    #[inline]
    pub(crate) fn only_key(&self) -> Option<usize> {
        match *self.keys {
            [
                KeySpec {
                    first,
                    keyword: None,
                    extent: Extent::Fixed(1),
                    ..
                },
            ] => Some(first),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn first_member(&self) -> Option<usize> {
        self.flags
            .contains(Flags::BY_MEMBER)
            .then(|| 2 + usize::from(self.flags.contains(Flags::SCORED)))
    }

    /// Whether it may add to the data.
    #[inline]
    pub(crate) fn may_grow(&self) -> bool {
        self.flags.intersects(Flags::DENYOOM | Flags::SCRIPT)
            && !self.flags.contains(Flags::READONLY)
    }

    /// How many bytes it is taken to store: all of its words, if it may need more memory.
    #[inline]
    pub(crate) fn stored_bytes(&self, words: &[&[u8]]) -> usize {
        if self.flags.contains(Flags::GROWS) {
            words.iter().map(|word| word.len()).sum()
        } else {
            0
        }
    }

    /// The [stored bytes](Self::stored_bytes), and what a structure may add to each word.
    #[inline]
    pub(crate) fn most_stored_bytes(&self, words: &[&[u8]]) -> usize {
        if self.flags.contains(Flags::GROWS) {
            most_bytes_for(words)
        } else {
            0
        }
    }

    /// Whether its reply may tell of the keyspace.
    pub(crate) fn reads_data(&self) -> bool {
        self.flags.intersects(Flags::READONLY | Flags::WRITE) && !self.flags.contains(Flags::SCRIPT)
    }

    /// Whether an AOF or a primary's stream may hold it.
    pub(crate) fn may_be_replayed(&self) -> bool {
        self.flags
            .intersects(Flags::WRITE | Flags::MAY_REPLICATE | Flags::REPLAYED)
            && !self.flags.contains(Flags::MIGRATES)
    }

    /// Its words, with the name that it has wherever it is not renamed.
    #[cold]
    pub(crate) fn as_declared<'a>(&self, words: &[&'a [u8]]) -> Vec<&'a [u8]> {
        let name = self.name.split('|').next().unwrap_or(self.name);
        [&[name.as_bytes()], &words[1..]].concat()
    }

    /// The last word of its name.
    pub(crate) fn short_name(&self) -> &'static str {
        self.name.rsplit('|').next().unwrap_or(self.name)
    }

    /// The command itself, and then its subcommands.
    pub(crate) fn with_subcommands(&'static self) -> impl Iterator<Item = &'static Command> {
        [self].into_iter().chain(self.subcommands)
    }

    pub(crate) fn subcommand(&self, name: &[u8]) -> Option<&'static Command> {
        let prefix_len = self.name.len() + 1;
        self.subcommands
            .iter()
            .find(|command| name.eq_ignore_ascii_case(&command.name.as_bytes()[prefix_len..]))
    }

    /// Its ACL categories, without their `@`.
    pub(crate) fn categories(&self) -> impl Iterator<Item = &'static str> {
        let has = |flags| self.flags.intersects(flags);
        let is_sort = has(Flags::SORTS);
        let of_group = match self.group {
            _ if has(Flags::KEYSPACE) => Some("keyspace"),
            _ if is_sort => Some("set"),
            "server" | "pubsub" => None,
            _ if !self.subcommands.is_empty() => None,
            "generic" if has(Flags::CONNECTION) => None,
            "generic" => Some("keyspace"),
            "sorted-set" => Some("sortedset"),
            "transactions" => Some("transaction"),
            group => Some(group),
        };
        let is_late = matches!(of_group, Some("connection" | "transaction" | "scripting"));
        let is_early = of_group == Some("keyspace");
        let categories = [
            (is_early, "keyspace"),
            (has(Flags::READONLY) && !has(Flags::SCRIPT), "read"),
            (has(Flags::WRITE), "write"),
            (!is_early && !is_late, of_group.unwrap_or_default()),
            (is_sort, "sortedset"),
            (is_sort, "list"),
            (has(Flags::PUBSUB), "pubsub"),
            (has(Flags::ADMIN | Flags::ADMIN_CATEGORY), "admin"),
            (has(Flags::FAST), "fast"),
            (!has(Flags::FAST), "slow"),
            (has(Flags::BLOCKING), "blocking"),
            (has(Flags::ADMIN | Flags::DANGEROUS), "dangerous"),
            (is_late, of_group.unwrap_or_default()),
            (has(Flags::CONNECTION), "connection"),
        ];
        categories
            .into_iter()
            .filter_map(|(applies, name)| (applies && !name.is_empty()).then_some(name))
    }

    /// The keys among its words.
    pub(crate) fn keys_in<'a>(&self, words: &'a [&'a [u8]]) -> impl Iterator<Item = &'a [u8]> {
        self.keys
            .iter()
            .filter_map(|spec| spec.indexes(words))
            .flatten()
            .map(|index| words[index])
    }

    /// The keys whose values it needs, each with whether it may change the value.
    pub(crate) fn values_in<'a>(
        &self,
        words: &'a [&'a [u8]],
    ) -> impl Iterator<Item = (&'a [u8], bool)> {
        let specs = if self.flags.contains(Flags::NO_VALUE) {
            &[]
        } else {
            self.keys
        };
        specs.iter().flat_map(move |spec| {
            let access = spec.access.narrowed(self.name, words);
            let may_change = access.contains(Access::RW) || !self.flags.contains(Flags::READONLY);
            let indexes = spec
                .indexes(words)
                .filter(|_| access.intersects(Access::RO | Access::RW));
            indexes
                .into_iter()
                .flatten()
                .map(move |index| (words[index], may_change))
        })
    }

    /// The index of each key, and what this call does to it.
    pub(crate) fn accesses(&self, words: &[&[u8]]) -> impl Iterator<Item = (usize, Access)> {
        // With `KEYS`, an empty word stands where the one key would.
        let has_gap = self.flags.contains(Flags::MIGRATES)
            && self.keys[1]
                .indexes(words)
                .is_some_and(|mut keys| keys.next().is_some());
        self.keys[usize::from(has_gap && words[3].is_empty())..]
            .iter()
            .flat_map(move |spec| {
                let access = spec.access.narrowed(self.name, words);
                spec.indexes(words)
                    .into_iter()
                    .flatten()
                    .map(move |index| (index, access))
            })
    }
}

/// A command that runs later than its input lasts.
pub(crate) struct OwnedCommand {
    pub(crate) command: &'static Command,
    pub(crate) words: Vec<Box<[u8]>>,
}

impl OwnedCommand {
    pub(crate) fn new(command: &'static Command, words: &[&[u8]]) -> Self {
        Self {
            command,
            words: words.iter().map(|&word| word.into()).collect(),
        }
    }

    pub(crate) fn words(&self) -> smallvec::SmallVec<[&[u8]; 8]> {
        self.words.iter().map(|word| &**word).collect()
    }

    /// The memory that it owns.
    pub(crate) fn memory(&self) -> usize {
        buffer_size(&self.words)
            + self
                .words
                .iter()
                .map(|word| allocation_size(word.len()))
                .sum::<usize>()
    }
}
