//! Loads a snapshot, and answers clients meanwhile.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use mortise_encodings::{Corrupt, HashSeed, Item};
use mortise_persistence::records::{Head, Kind, Record, Records};
use mortise_persistence::{Damage, in_key, snapshot};

use crate::clock::UnixMillis;
use crate::context::{Context, Core};
use crate::keyspace::{DbIndex, Key, Keyspace, Object};
use crate::scripting::Libraries;
use crate::snapshot::{Assembly, Label, OwnedLabel, Rules};
use crate::{Host, OpenError, Reception, SessionId};

const ATTEND_PERIOD: Duration = Duration::from_millis(10);
const REPORT_PERIOD: Duration = Duration::from_secs(2);
/// How many keys ahead their buckets are asked for.
const LOOK_AHEAD: usize = 12;

/// How far a load has come.
#[derive(Clone, Copy)]
pub(crate) struct Loading {
    pub(crate) started: UnixMillis,
    pub(crate) total_bytes: usize,
    pub(crate) loaded_bytes: usize,
}

/// Why a load has ended early.
pub(super) enum Halt {
    Damage(Damage),
    Shutdown,
}

impl From<Damage> for Halt {
    fn from(damage: Damage) -> Self {
        Self::Damage(damage)
    }
}

impl Halt {
    pub(super) fn in_file(self, path: &Path) -> OpenError {
        match self {
            Self::Damage(damage) => OpenError::Damaged(path.into(), damage),
            Self::Shutdown => OpenError::Interrupted,
        }
    }
}

/// While it lives, clients are told that data is being loaded.
pub(crate) struct Loader<'a> {
    pub(super) keys: &'a mut Keyspace,
    pub(super) core: &'a mut Core,
    pub(super) host: &'a mut dyn Host,
    /// Runs the log's commands.
    pub(super) session: SessionId,
    pub(super) output: Vec<u8>,
    /// The bytes in the files before the one that is being loaded.
    pub(super) earlier_bytes: usize,
    /// The large values that have begun, by their lanes.
    open: HashMap<u32, (OwnedLabel, Assembly)>,
    attended: Instant,
    reported: Instant,
}

/// What other threads have done for a chunk: the hash of each key, and each value that is whole and needs memory.
#[derive(Default)]
struct Prepared {
    hashes: Vec<(u16, u64)>,
    values: Vec<(usize, Result<Option<Object>, Corrupt>)>,
}

/// A string that goes into its entry.
#[inline]
fn short_string<'a>(head: &Head<'_>, mut record: Record<'a>) -> Option<Item<'a>> {
    let is_short = head.kind == Kind::String && head.count <= Key::LONGEST_INLINE as u64 && record.is_last;
    is_short.then(|| record.words.item().ok()).flatten().filter(|_| record.words.is_empty())
}

fn begin(head: Head<'_>, mut record: Record<'_>, rules: Rules<'_>) -> Result<Assembly, Corrupt> {
    let mut assembly = Assembly::new(head, &mut record.words, rules)?;
    assembly.add(record.words, rules).map(|()| assembly)
}

fn prepare(records: Records<'_>, seed: HashSeed, rules: Rules<'_>) -> Prepared {
    let mut prepared = Prepared { hashes: Vec::with_capacity(records.size_hint().0), values: Vec::new() };
    for (place, record) in records.map_while(Result::ok).enumerate() {
        prepared.hashes.push(record.head.map_or((0, 0), |head| (head.db, seed.hash(head.key))));
        if let Some(head) =
            record.head.filter(|head| record.is_last && !matches!(head.kind, Kind::Library | Kind::Census))
            && short_string(&head, record).is_none()
        {
            prepared.values.push((
                place,
                begin(head, record, rules).and_then(|assembly| assembly.finish(rules, &mut || {})),
            ));
        }
    }
    prepared
}

impl<'a> Loader<'a> {
    pub(crate) fn new(keys: &'a mut Keyspace, core: &'a mut Core, host: &'a mut dyn Host) -> Self {
        core.durability.loading = Some(Loading { started: keys.now(), total_bytes: 0, loaded_bytes: 0 });
        let (session, now) = (core.sessions.open_unlisted(keys.now()), Instant::now());
        Self {
            keys,
            core,
            host,
            session,
            output: Vec::new(),
            earlier_bytes: 0,
            open: HashMap::new(),
            attended: now,
            reported: now,
        }
    }

    pub(super) fn expect(&mut self, bytes: usize) {
        self.core.durability.loading.iter_mut().for_each(|loading| loading.total_bytes += bytes);
    }

    /// Hears how far the file has been loaded, and now and then answers clients.
    pub(super) fn pulse(&mut self, offset: usize) -> Result<(), Halt> {
        if let Some(loading) =
            self.core.durability.loading.as_mut().filter(|_| self.attended.elapsed() >= ATTEND_PERIOD)
        {
            loading.loaded_bytes = self.earlier_bytes + offset;
            self.attended = Instant::now();
            if self.reported.elapsed() >= REPORT_PERIOD {
                self.reported = self.attended;
                tracing::info!("loaded {} of {} bytes", loading.loaded_bytes, loading.total_bytes);
            }
            self.host.attend(&mut Reception::new(self.keys, self.core), Duration::ZERO);
        }
        if self.core.is_stopped || self.core.must_stop { Err(Halt::Shutdown) } else { Ok(()) }
    }

    /// Adds the snapshot at the start of `bytes`, and returns its length.
    pub(super) fn snapshot(&mut self, bytes: &[u8]) -> Result<usize, Halt> {
        let encodings = self.core.config.encodings.clone();
        let rules = Rules { encodings: &encodings, horizon: self.keys.horizon() };
        let len = snapshot::read(
            bytes,
            |records| prepare(records, encodings.settings.seed, rules),
            |records, prepared, offset| {
                self.take_chunk(records, prepared, rules, offset)
                    .map_err(|cause| Damage::new(offset, cause))?;
                self.pulse(offset)
            },
        )?;
        if self.open.is_empty() { Ok(len) } else { Err(Damage::new(len, "a value has no end").into()) }
    }

    fn take_chunk(
        &mut self,
        records: Records<'_>,
        prepared: Prepared,
        rules: Rules<'_>,
        offset: usize,
    ) -> Result<(), Corrupt> {
        let mut values = prepared.values.into_iter().peekable();
        for (place, record) in records.enumerate() {
            if let Some((Ok(db), hash)) =
                prepared.hashes.get(place + LOOK_AHEAD).map(|&(db, hash)| (self.keys.index(db.into()), hash))
            {
                self.keys.database(db).prefetch_bucket(hash);
            }
            let mut record = record?;
            let Some(head) = record.head else {
                let (label, mut assembly) =
                    self.open.remove(&record.lane).ok_or(Corrupt::new("a fragment has no beginning"))?;
                assembly.add(record.words, rules).map_err(|cause| in_key(&label.key, cause))?;
                if record.is_last {
                    let value = assembly.finish(rules, &mut || _ = self.pulse(offset));
                    self.insert(&label, value)?;
                } else {
                    self.open.insert(record.lane, (label, assembly));
                }
                continue;
            };
            let label = Label {
                db: self.database(head.db)?,
                key: head.key,
                deadline: head.deadline.map(UnixMillis),
                usage: head.usage,
            };
            if let Some(string) = short_string(&head, record) {
                self.place(&label, |key| string.with_bytes(|bytes| key.set_string(bytes, label.deadline)))?;
            } else if let Some((_, value)) = values.next_if(|(own, _)| *own == place) {
                self.insert(&label, value)?;
            } else if head.kind == Kind::Library {
                self.library(record.words.bytes()?)?;
            } else if head.kind != Kind::Census {
                let assembly = begin(head, record, rules).map_err(|cause| in_key(head.key, cause))?;
                Corrupt::unless(
                    self.open.insert(record.lane, (label.to_owned(), assembly)).is_none(),
                    "a value has no end",
                )?;
            }
        }
        Ok(())
    }

    #[inline]
    fn database(&self, number: u16) -> Result<DbIndex, Corrupt> {
        self.keys.index(number.into()).map_err(|_| {
            Corrupt::new(format!("it has database {number}, so the directive databases must be higher"))
        })
    }

    fn insert(
        &mut self,
        label: &Label<impl AsRef<[u8]>>,
        value: Result<Option<Object>, Corrupt>,
    ) -> Result<(), Corrupt> {
        let value = value.map_err(|cause| in_key(label.key.as_ref(), cause))?;
        value.map_or(Ok(()), |value| self.place(label, |key| key.set(value, label.deadline)))
    }

    #[inline]
    fn place(
        &mut self,
        label: &Label<impl AsRef<[u8]>>,
        set: impl FnOnce(&mut Key<'_>),
    ) -> Result<(), Corrupt> {
        if label.deadline.is_some_and(|deadline| deadline.has_passed(self.keys.horizon())) {
            return Ok(());
        }
        let mut key = self.keys.write_in(label.db, label.key.as_ref());
        if key.exists() {
            return Err(in_key(key.name(), Corrupt::new("it is there twice")));
        }
        set(&mut key);
        label.usage.inspect(|&usage| key.set_usage(usage));
        Ok(())
    }

    fn library(&mut self, code: &[u8]) -> Result<(), Corrupt> {
        let mut unread = Vec::new();
        let mut cx = Context::new(self.keys, self.core, self.session, &mut unread, self.host);
        Libraries::with(&mut cx, |libraries, cx| libraries.load(cx, code, false).map(drop)).map_err(|error| {
            Corrupt::new(format!("a library does not load: {}", error.text().escape_ascii()))
        })
    }
}

impl Drop for Loader<'_> {
    fn drop(&mut self) {
        self.core.durability.loading = None;
        self.core.unfollow_all(self.session);
        self.core.sessions.close(self.session);
        self.keys.suspend_expiry(false);
    }
}
