//! Makes requests of a log's commands. They run on an engine with no limit, which tells each key's size and TTL.

use std::collections::{BTreeSet, HashMap};
use std::num::NonZeroU32;
use std::ops::ControlFlow;

use mortise_engine::{Config, Engine};

use crate::trace::error::Error;
use crate::trace::events::{Builder, LastSeen, MAX_SIZE, NAME_LEN, Operation, Request};
use crate::trace::log::{CommandLog, Entry, KeyUse, Player};

/// A value of at least this size is stored again only when its size has changed by an eighth.
const LARGE: u32 = 4096;

/// A write that follows a read of its key this soon is the same use, as when an application fills its cache.
const SAME_USE_MILLIS: u64 = 1000;

pub(super) fn read(
    mut log: CommandLog,
    config: &Config,
    builder: &mut Builder,
) -> Result<(), Error> {
    let snapshot = log.snapshot().map(std::path::Path::to_path_buf);
    let mut player = None;
    let mut reader = Reader {
        builder,
        last_seen: LastSeen::default(),
        last_reads: HashMap::new(),
        databases: HashMap::new(),
    };
    let note = log.for_each(|entry| {
        let player = match &mut player {
            Some(player) => player,
            None => player.insert(Player::new(config, snapshot.as_deref(), entry)?),
        };
        player.prepare(entry)?;
        reader.add(entry, &mut player.engine)?;
        Ok(if reader.builder.is_full() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    })?;
    drop(log);
    if let Some(note) = note {
        eprintln!("{note}");
    }
    Ok(())
}

struct Reader<'a> {
    builder: &'a mut Builder,
    last_seen: LastSeen,
    /// When each key was read, if that was the last that happened to it.
    last_reads: HashMap<u32, u64>,
    /// By the number under which it is selected now.
    databases: HashMap<u32, Database>,
}

struct Database {
    /// The number that it had before any `SWAPDB`.
    id: u32,
    /// Those that have been used since it was last flushed.
    keys: BTreeSet<u32>,
}

/// A key that exists.
#[derive(Clone, Copy)]
struct Stored {
    size: u32,
    ttl_seconds: Option<NonZeroU32>,
}

impl Stored {
    fn of(name: &[u8], engine: &mut Engine) -> Option<Self> {
        let ttl_millis = engine.execute(&[b"PTTL", name]).as_i64()?;
        if ttl_millis == -2 {
            return None;
        }
        // Names have one width in a replay, so the value makes up for the rest.
        let size = match engine.execute(&[b"STRLEN", name]).as_i64() {
            Some(len) => (len + name.len() as i64 - i64::from(NAME_LEN)).max(1),
            None => engine.execute(&[&b"MEMORY"[..], b"USAGE", name]).as_i64()?,
        };
        let seconds = u64::try_from(ttl_millis).map_or(0, |millis| millis.div_ceil(1000).max(1));
        Some(Self {
            size: size.min(MAX_SIZE.into()) as u32,
            ttl_seconds: u32::try_from(seconds).ok().and_then(NonZeroU32::new),
        })
    }
}

impl Reader<'_> {
    fn database(&mut self, id: u32) -> &mut Database {
        self.databases.entry(id).or_insert(Database {
            id,
            keys: BTreeSet::new(),
        })
    }

    fn add(&mut self, entry: &Entry<'_>, engine: &mut Engine) -> Result<(), Error> {
        if entry.keys.is_empty() {
            return self.add_keyless(entry, engine);
        }
        let look = |engine: &mut Engine| -> Vec<_> {
            let stored = |key: &KeyUse| Stored::of(&key.name, engine);
            entry.keys.iter().map(stored).collect()
        };
        let before = look(engine);
        let after = if entry.keys.iter().all(|key| key.is_read_only) {
            before.clone()
        } else {
            _ = engine.execute(entry.words);
            look(engine)
        };
        for ((key, before), after) in entry.keys.iter().zip(before).zip(after) {
            self.add_key(entry, key, before, after)?;
        }
        Ok(())
    }

    fn add_key(
        &mut self,
        entry: &Entry<'_>,
        key: &KeyUse,
        before: Option<Stored>,
        after: Option<Stored>,
    ) -> Result<(), Error> {
        let is_aof = entry.unix_millis.is_none();
        // An AOF has no reads, so each write stands for a use.
        let is_read = key.is_read_only || key.is_accessed || is_aof && after.is_some();
        let is_deleted = after.is_none() && (before.is_some() || key.is_removed);
        let is_written = !key.is_read_only && after.is_some();
        if !(is_read || is_deleted || is_written) {
            return Ok(());
        }
        let id = self.database(entry.database).id;
        let number = self.builder.number((id, &key.name));
        self.database(entry.database).keys.insert(number);

        let (last_size, last_ttl) = *self.last_seen.of(number);
        let mut size = last_size;
        let mut ttl_seconds = last_ttl;
        if let Some(stored) = after.or(before) {
            let is_close = |last: u32| last >= LARGE && last.abs_diff(stored.size) < last / 8;
            size = last_size
                .filter(|&last| is_close(last))
                .or(Some(stored.size));
            // A read fills with the TTL that the key was written with, and not with what is left of it.
            if !is_aof && (is_written || last_size.is_none()) {
                ttl_seconds = stored.ttl_seconds;
            }
        }
        *self.last_seen.of(number) = (size, ttl_seconds);

        let now = entry.unix_millis.unwrap_or(0);
        let last_read = self.last_reads.remove(&number);
        let is_same_use = is_read || last_read.is_some_and(|then| now <= then + SAME_USE_MILLIS);
        if key.is_read_only {
            self.last_reads.insert(number, now);
        }
        let is_resized = last_size.is_some() && size != last_size;
        let is_large = size.is_some_and(|size| size >= LARGE);
        let change = if is_deleted {
            Some(Operation::Delete)
        } else if !is_written || is_read && !is_resized && ttl_seconds.is_none() {
            None
        } else if is_large && size == last_size {
            Some(Operation::Update)
        } else if is_same_use {
            Some(Operation::Refill)
        } else {
            Some(Operation::Write)
        };
        for operation in [is_read.then_some(Operation::Read), change]
            .into_iter()
            .flatten()
        {
            self.builder.push(Request {
                key: number,
                operation,
                millis: entry.unix_millis,
                size,
                ttl_seconds,
            })?;
        }
        Ok(())
    }

    fn add_keyless(&mut self, entry: &Entry<'_>, engine: &mut Engine) -> Result<(), Error> {
        let name = entry.words[0].to_ascii_lowercase();
        let changes_data = matches!(&*name, b"flushall" | b"flushdb" | b"swapdb");
        if !changes_data || engine.execute(entry.words).as_error().is_some() {
            return Ok(());
        }
        let index = |word| String::from_utf8_lossy(word).parse().unwrap_or(0);
        if let (b"swapdb", &[_, one, other]) = (&*name, entry.words) {
            let [one, other] = [one, other].map(index);
            self.database(one);
            self.database(other);
            if one != other
                && let [Some(one), Some(other)] = self.databases.get_disjoint_mut([&one, &other])
            {
                std::mem::swap(one, other);
            }
            return Ok(());
        }
        let mut flushed = BTreeSet::new();
        for (&index, database) in &mut self.databases {
            if name == b"flushall" || index == entry.database {
                flushed.append(&mut database.keys);
            }
        }
        flushed.into_iter().try_for_each(|key| {
            self.builder.push(Request {
                operation: Operation::Delete,
                millis: entry.unix_millis,
                ..Request::read(key)
            })
        })
    }
}
