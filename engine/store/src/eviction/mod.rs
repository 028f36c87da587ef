//! Eviction policies: the trait, and those that are built in.
//!
//! An [`Evictor`] owns 32 bits of each key, its [`Mark`], and any structure of its own. It is told what happens to keys,
//! looks at them through a [`Sampler`], and names victims, which the engine removes. Whether all keys may go, or only
//! those with an expiry time, is not its concern: each [`Policy`] has an `allkeys-` and a `volatile-` form.

mod adaptive;
mod arc;
mod fifo;
mod gdsf;
mod ghost_list;
mod ghosts;
mod lfu;
mod lhd;
mod lists;
mod lrm;
mod lru;
mod policy;
mod pool;
mod queue;
mod random;
mod s3fifo;
mod sieve;
mod stamp;
mod ttl;
mod wtinylfu;

use mortise_encodings::Rng;
pub use mortise_encodings::{Declaration, Parameter, Parameters};
pub use mortise_persistence::Usage;
pub use policy::{Choice, Policy};

pub use crate::table::mark::{KeyId, Mark, Scope};
pub use crate::table::sampler::{Sample, Sampler};

/// The policies that are built in.
pub const POLICIES: &[Policy] = &[
    Policy::of::<lru::Lru>("lru"),
    Policy::of::<lfu::Lfu>("lfu"),
    Policy::of::<random::Random>("random"),
    Policy::of::<ttl::Ttl>("ttl").going_by_ttl(),
    Policy::of::<lrm::Lrm>("lrm"),
    Policy::of::<s3fifo::S3Fifo>("s3fifo"),
    Policy::of::<sieve::Sieve>("sieve"),
    Policy::of::<adaptive::Adaptive>("adaptive"),
    Policy::of::<fifo::Fifo>("fifo"),
    Policy::of::<arc::Arc>("arc"),
    Policy::of::<wtinylfu::WTinyLfu>("wtinylfu"),
    Policy::of::<gdsf::Gdsf>("gdsf"),
    Policy::of::<lhd::Lhd>("lhd"),
];

/// Chooses the keys that go when memory is full.
///
/// It keeps a mark for every key, but may name only the *evictable* ones: those that have been
/// [admitted](Self::admitted) and not [removed](Self::removed) since. No call may take long, however many keys there are.
pub trait Evictor: Send {
    /// What a mark tells of its key's use: for `OBJECT IDLETIME` or `OBJECT FREQ`, for snapshots, and for the policy
    /// that follows this one.
    fn usage(mark: Mark, env: &Env) -> Usage
    where
        Self: Sized;

    /// The same from its own state, for a policy whose marks do not tell. With `None`, [`usage`](Self::usage) answers.
    fn usage_of(&self, _key: KeyId, _mark: Mark) -> Option<Usage> {
        None
    }

    /// Its parameters, which become directives.
    fn parameters() -> &'static [Declaration]
    where
        Self: Sized,
    {
        &[]
    }

    /// Takes the values of its parameters: before any other call, and whenever a directive may have changed.
    fn configure(&mut self, _values: &Parameters) {}

    /// Whether snapshots should keep each key's usage, because victims are chosen by it.
    fn values_usage() -> bool
    where
        Self: Sized,
    {
        true
    }

    /// The mark of a key that is new to it. One that was loaded, restored or under another policy may have a past.
    fn first_mark(&mut self, _past: Option<Usage>, _env: &mut Env) -> Mark {
        0
    }

    /// A command has looked a key up, to read or to write, whether or not it is evictable. Returns the key's next mark.
    fn hit(&mut self, _key: KeyId, mark: Mark, _env: &mut Env) -> Mark {
        mark
    }

    /// A command has changed a key. Returns the key's next mark.
    fn changed(&mut self, _key: KeyId, mark: Mark, _env: &mut Env) -> Mark {
        mark
    }

    /// A command wanted to read a key that is not there.
    fn missed(&mut self, _key: KeyId, _env: &mut Env) {}

    /// A key has become evictable: it is new or, under a `volatile-` policy, has got an expiry time. Returns its next mark.
    fn admitted(&mut self, _key: KeyId, mark: Mark, _env: &mut Env) -> Mark {
        mark
    }

    /// A key is no longer evictable.
    fn removed(&mut self, _key: KeyId, _mark: Mark, _cause: Removal) {}

    /// All keys whose ids have this [`database`](KeyId::database) are gone. It is not told of each one.
    fn flushed(&mut self, _database: u16) {}

    /// Whether to refuse a newcomer, now that memory is full. A key is stored and [admitted](Self::admitted) first, so that its
    /// write succeeds. This is asked before the next victim is chosen, and a key that is refused is evicted in its place.
    /// The newcomer may be gone by then.
    fn refuses(&mut self, _newcomer: KeyId, _keys: &mut Sampler<'_>, _env: &mut Env) -> bool {
        false
    }

    /// Names the key to evict, while there is an evictable one. After a microsecond or two of work without an
    /// answer it returns `None`, and is asked again.
    fn victim(&mut self, keys: &mut Sampler<'_>, env: &mut Env) -> Option<KeyId>;

    /// Does some microseconds of upkeep between commands, and says whether more is waiting.
    fn tidy(&mut self, _keys: &mut Sampler<'_>) -> bool {
        false
    }

    /// The memory that it owns, in O(1). That counts against `maxmemory`.
    fn heap_bytes(&self) -> usize {
        0
    }
}

/// Why a key is no longer evictable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Removal {
    /// It was a victim. With tiering, the key stays and its value has gone cold.
    Evicted,
    /// Its expiry time has passed.
    Expired,
    /// A command has deleted it.
    Deleted,
    /// It stays, and keeps its mark. It has lost its expiry time under a `volatile-` policy, or its value cannot go cold.
    Persisted,
}

/// The time, the directives and the randomness that a policy works with, and what is known of the key of the present call.
#[derive(Clone, Debug)]
pub struct Env {
    pub(crate) unix_millis: u64,
    pub(crate) tuning: Tuning,
    pub(crate) rng: Rng,
    pub(crate) key_size: usize,
    pub(crate) is_evictable: bool,
}

impl Env {
    /// The engine's time, in milliseconds since the Unix epoch. It may step back.
    #[inline]
    pub fn unix_millis(&self) -> u64 {
        self.unix_millis
    }

    /// `maxmemory-samples`.
    #[inline]
    pub fn samples(&self) -> usize {
        self.tuning.samples
    }

    /// `maxmemory`, unless there is no limit.
    #[inline]
    pub fn capacity(&self) -> Option<usize> {
        Some(self.tuning.capacity).filter(|&bytes| bytes > 0)
    }

    /// In [`admitted`](Evictor::admitted) and [`changed`](Evictor::changed): the bytes of the key and its value. A collection
    /// is admitted empty, and then changed.
    #[inline]
    pub fn key_size(&self) -> usize {
        self.key_size
    }

    /// In [`hit`](Evictor::hit) and [`changed`](Evictor::changed): whether the key is evictable.
    #[inline]
    pub fn is_evictable(&self) -> bool {
        self.is_evictable
    }

    /// Randomness that follows from the engine's seed.
    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }
}

/// The directives that policies follow.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// `maxmemory-samples`.
    pub samples: usize,
    /// `lfu-log-factor`.
    pub lfu_log_factor: u32,
    /// `lfu-decay-time`.
    pub lfu_decay_minutes: u32,
    /// `maxmemory`, or zero.
    pub capacity: usize,
    /// Whether the evictor's own memory does not count against that. It is for comparisons with simulators.
    pub is_metadata_free: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            samples: 5,
            lfu_log_factor: 10,
            lfu_decay_minutes: 1,
            capacity: 0,
            is_metadata_free: false,
        }
    }
}
