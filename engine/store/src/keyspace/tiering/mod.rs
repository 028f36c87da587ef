//! Moves values between entries and the [tier](crate::tier).
//!
//! A value is *demoted* when the evictor names its key: it is appended to a segment, and its entry keeps the address. It is
//! *promoted* when it comes back. Neither changes a key, so no observer or snapshot is told. To the evictor, a cold key is not
//! evictable, as a key without a TTL is not under a `volatile-` policy.

mod deletion;
mod demotion;
mod promotion;
mod reclaim;
mod saving;

use std::io;
use std::path::Path;
use std::sync::Arc;

use mortise_encodings::Encodings;
use reclaim::Reclaim;

use super::Keyspace;
use crate::base::clock::UnixMillis;
use crate::base::error::ColdError;
use crate::eviction::Scope;
use crate::table::databases::Databases;
use crate::tier::{ColdRead, Space, Tier, TierCounters, TierOptions, TierSettings};
use crate::value::object::Object;
use crate::value::registered::Registry;
use crate::value::snapshot::{Rules, Serialized};

pub use demotion::Freeing;
pub use promotion::Promotion;
pub(super) use saving::ColdBatch;

pub(super) struct Tiering {
    pub(super) tier: Tier,
    encodings: Encodings,
    types: Arc<dyn Registry + Send>,
    /// The keys that `maxmemory-policy` allows to be deleted.
    pub(super) deletable: Scope,
    /// A value on its way into a record.
    serialized: Vec<u8>,
    /// How many victims in a row have been too large.
    oversized_victims: usize,
    /// The count of admitted keys at the last of those.
    admitted_at_oversized: u64,
    /// Bits of the hashes of keys whose cold values have been read lately, each at an index that other bits choose.
    recently_read: Vec<u16>,
    /// The reads of the running command.
    reads: Vec<ColdRead>,
    /// Why the running command has not got a value.
    failure: Option<ColdError>,
    reclaim: Reclaim,
}

impl Tiering {
    fn space(&self, databases: &Databases) -> Space {
        let live = databases
            .occupied()
            .map(|(_, database)| database.cold_bytes());
        self.tier.space(live.sum())
    }

    /// Waits for a read, and builds its value. A field that has expired is still in it.
    fn build(&self, read: &ColdRead) -> Result<Object, ColdError> {
        let rules = Rules {
            encodings: &self.encodings,
            types: &*self.types,
            expired_before: UnixMillis::EPOCH,
        };
        Serialized::parse(read.value()?)
            .and_then(|value| value.to_object(rules))
            .map_err(ColdError::new)
    }

    #[inline]
    pub(super) fn memory(&self) -> usize {
        self.tier.memory() + size_of_val(&*self.recently_read)
    }
}

/// The state of the tier.
#[non_exhaustive]
pub struct TierReport<'a> {
    /// The folder of its files.
    pub folder: &'a Path,
    /// The keys whose values are in it.
    pub cold_values: usize,
    /// The bytes of their records.
    pub cold_bytes: usize,
    /// The number of its files.
    pub segments: usize,
    /// Their length.
    pub file_bytes: usize,
    /// The most that they may take.
    pub max_bytes: usize,
    /// Whether that keeps more values from going cold.
    pub is_full: bool,
    /// Why it cannot be written to.
    pub failure: Option<&'a str>,
    /// Its counts.
    pub counters: &'a TierCounters,
}

impl Keyspace {
    /// Has values go to a disk when memory is needed. The keyspace is empty, and its policy is set afterwards.
    pub fn open_tier(
        &mut self,
        options: TierOptions,
        types: Arc<dyn Registry + Send>,
    ) -> io::Result<()> {
        self.writes.tiering = Some(Box::new(Tiering {
            tier: Tier::open(options)?,
            encodings: Encodings::default(),
            types,
            deletable: Scope::Nothing,
            serialized: Vec::new(),
            oversized_victims: 0,
            admitted_at_oversized: 0,
            recently_read: Vec::new(),
            reads: Vec::new(),
            failure: None,
            reclaim: Reclaim::default(),
        }));
        self.writes.marks.is_tiering = true;
        for database in self.databases.uncounted() {
            database.start_tiering();
        }
        Ok(())
    }

    /// Applies the tier's directives, and says how values are built when they come back.
    pub fn configure_tier(
        &mut self,
        settings: TierSettings,
        encodings: &Encodings,
        types: &(impl Registry + Send + Clone + 'static),
    ) {
        if let Some(tiering) = &mut self.writes.tiering {
            tiering.tier.settings = settings;
            // A value that was too large may fit now.
            tiering.oversized_victims = 0;
            tiering.encodings = encodings.clone();
            tiering.types = Arc::new(types.clone());
        }
    }

    /// Removes the tier's files. No value is read afterwards.
    pub fn close_tier(&mut self) {
        self.writes.tiering = None;
    }

    /// Whether it has a tier.
    #[inline]
    pub fn is_tiering(&self) -> bool {
        self.writes.tiering.is_some()
    }

    /// Whether any value may be cold.
    #[inline]
    pub fn has_cold_values(&self) -> bool {
        let tiering = self.writes.tiering.as_ref();
        tiering.is_some_and(|tiering| tiering.tier.segments.count() > 0)
    }

    /// The memory of the bytes on their way to the tier and from it.
    #[inline]
    pub fn tier_buffer_bytes(&self) -> usize {
        let tiering = self.writes.tiering.as_ref();
        tiering.map_or(0, |tiering| tiering.tier.buffer_bytes())
    }

    /// Whether a write or the reclaiming of space waits for the disk.
    pub fn is_tier_active(&self) -> bool {
        let tiering = self.writes.tiering.as_ref();
        tiering.is_some_and(|tiering| {
            tiering.tier.segments.is_writing() || tiering.reclaim.is_running()
        })
    }

    /// The state of the tier, if there is one.
    pub fn tier_report(&self) -> Option<TierReport<'_>> {
        let tiering = self.writes.tiering.as_ref()?;
        let (space, segments) = (tiering.space(&self.databases), &tiering.tier.segments);
        Some(TierReport {
            folder: segments.folder(),
            cold_values: self
                .occupied()
                .map(|(_, database)| database.cold_len())
                .sum(),
            cold_bytes: space.live,
            segments: segments.count(),
            file_bytes: space.files,
            max_bytes: space.max,
            is_full: space.is_full(),
            failure: segments.failure(),
            counters: &tiering.tier.counters,
        })
    }
}
