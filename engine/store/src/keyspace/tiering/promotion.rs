//! Gives commands their cold values.
//!
//! Before a command runs, its values are [prepared](Keyspace::prepare_value). One that it may change is promoted. One that it
//! only reads is mostly decoded from the record, as a compressed value is, and stays cold: to promote it would send another value
//! to the disk. It is promoted when it is read again soon.

use super::Tiering;
use crate::base::clock::UnixMillis;
use crate::base::db_index::DbIndex;
use crate::base::error::ColdError;
use crate::keyspace::{Keyspace, WriteContext};
use crate::table::database::{Database, Lookup};
use crate::table::entry::{Cold, Content, Entry, FieldTimes};
use crate::tier::{ColdRead, Waiter};
use crate::value::compressed::Decoded;
use crate::value::object::{Object, Stored};

/// The table of recent reads has an entry for so many bytes of `maxmemory`.
const BYTES_PER_RECENT_READ: usize = 1024;

/// How long the expiry of a hash's fields is put off if the hash cannot be read.
const RETRY_MILLIS: i64 = 1000;

/// When a cold value comes back into memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promotion {
    /// Now.
    Always,
    /// If it has been read lately.
    IfReadAgain,
    /// Only if it cannot be read otherwise.
    Never,
}

/// The commands of a stream look into its entry.
fn is_read_in_memory_only(cold: Cold) -> bool {
    cold.type_name() == "stream"
}

impl Tiering {
    /// Takes note of a read of a key, and says whether there has been another lately.
    fn is_read_again(&mut self, fingerprint: u64) -> bool {
        let len = (self.tier.settings.memory_limit / BYTES_PER_RECENT_READ).max(1);
        if self.recently_read.len() != len {
            self.recently_read = vec![0; len];
        }
        let index = ((u128::from(fingerprint) * len as u128) >> u64::BITS) as usize;
        let bits = (fingerprint >> 16) as u16 | 1;
        std::mem::replace(&mut self.recently_read[index], bits) == bits
    }

    /// Reads and builds a cold value.
    fn load(&mut self, cold: Cold) -> Result<Object, ColdError> {
        let read = self.tier.read(cold.extent(), Waiter::Caller);
        self.tier.submit();
        self.build(&read)
            .inspect_err(|error| self.tier.note_failure(cold.extent(), error))
    }

    /// As [`load`](Self::load). A failure is kept for the end of the running command.
    pub(in crate::keyspace) fn load_for_command(&mut self, cold: Cold) -> Option<Object> {
        self.load(cold)
            .map_err(|error| self.failure = Some(error))
            .ok()
    }
}

impl WriteContext {
    /// Brings a key's value back into memory, if it is cold.
    fn promote(&mut self, lookup: &mut Lookup<'_>) -> Result<(), ColdError> {
        let (Some(tiering), Some(cold)) = (&mut self.tiering, lookup.get().and_then(Entry::cold))
        else {
            return Ok(());
        };
        let object = tiering.load(cold)?;
        tiering.tier.counters.promotions += 1;
        self.allocated += object.memory();
        Content::with(object, |content| {
            let Some(mut entry) = lookup.get_mut() else {
                return;
            };
            let expires_at = entry.get().expires_at();
            self.marks
                .replacing(&mut entry, &content, expires_at.is_some());
            lookup.overwrite(content, expires_at);
        });
        Ok(())
    }

    /// Promotes a hash of which fields have expired, so that they can be removed. If it cannot be read, that is put off.
    #[inline]
    pub(in crate::keyspace) fn promote_for_expiry(&mut self, lookup: &mut Lookup<'_>) {
        let now = self.expired_before;
        let Some(entry) = lookup
            .get()
            .filter(|entry| entry.is_cold() && !entry.has_expired(now))
        else {
            return;
        };
        let (cold, expires_at) = (entry.cold(), entry.expires_at());
        if self.promote(lookup).is_err()
            && let Some(cold) = cold
            && let Some(FieldTimes { latest, .. }) = cold.field_times()
        {
            let earliest = UnixMillis(now.0 + RETRY_MILLIS).min(latest);
            let later = cold.with_field_times(FieldTimes { earliest, latest });
            lookup.overwrite(Content::Cold(later), expires_at);
        }
    }

    /// The value of an entry that is not plain. A cold one that cannot be read is missing, and fails the running command.
    #[inline(never)]
    pub(in crate::keyspace) fn decode<'a>(
        &'a mut self,
        database: &'a Database,
        entry: Entry<'a>,
    ) -> Option<Stored<'a>> {
        let Some(cold) = entry.cold() else {
            return Some(database.value_of(entry, &mut self.decoded));
        };
        let object = self.tiering.as_mut()?.load_for_command(cold)?;
        Some(self.decoded.hold(object))
    }
}

impl Keyspace {
    /// Starts to read a key's value, if it is cold. While the read is kept, no command waits for the disk once it has ended.
    /// [`submit_reads`](Self::submit_reads) must follow.
    pub fn read_ahead(&mut self, db: DbIndex, key: &[u8]) -> Option<ColdRead> {
        self.start_read(db, key, Waiter::Engine)
    }

    /// As [`read_ahead`](Self::read_ahead), for a thread that will [wait](ColdRead::wait).
    pub fn read_ahead_blocking(&mut self, db: DbIndex, key: &[u8]) -> Option<ColdRead> {
        self.start_read(db, key, Waiter::Thread)
    }

    fn start_read(&mut self, db: DbIndex, key: &[u8], waiter: Waiter) -> Option<ColdRead> {
        let cold = self.peek(db, key)?.cold()?;
        Some(
            self.writes
                .tiering
                .as_mut()?
                .tier
                .read(cold.extent(), waiter),
        )
    }

    /// Sends the reads that have been started to the disk.
    pub fn submit_reads(&self) {
        if let Some(tiering) = &self.writes.tiering {
            tiering.tier.submit();
        }
    }

    /// Waits for a read, and fails unless its record is sound.
    pub fn check_read(&mut self, read: &ColdRead) -> Result<(), ColdError> {
        let outcome = read.value().map(drop);
        if let (Err(error), Some(tiering)) = (&outcome, &mut self.writes.tiering) {
            tiering.tier.note_failure(read.extent(), error);
        }
        outcome
    }

    /// Reads a key's value for the command that is about to run, if it is cold. [`end_command`](Self::end_command) must follow.
    pub fn prepare_value(&mut self, key: &[u8], promotion: Promotion) -> Result<(), ColdError> {
        let hash = self.hash(key);
        let mut lookup = self.databases[self.selected].lookup(key, hash);
        let writes = &mut self.writes;
        let entry = lookup
            .get()
            .filter(|entry| !entry.has_expired(writes.expired_before));
        let (Some(tiering), Some(entry)) = (&mut writes.tiering, entry) else {
            return Ok(());
        };
        let Some(cold) = entry.cold() else {
            tiering.tier.counters.lookups += 1;
            return Ok(());
        };
        let read = tiering.tier.read(cold.extent(), Waiter::Caller);
        tiering.tier.submit();
        read.wait();
        tiering.tier.count_read(&read);
        let promotes = match promotion {
            Promotion::Always => true,
            _ if is_read_in_memory_only(cold) => true,
            Promotion::IfReadAgain => {
                tiering.is_read_again(lookup.database().key_id(hash).fingerprint())
            }
            Promotion::Never => false,
        };
        if promotes {
            return writes.promote(&mut lookup);
        }
        tiering.reads.push(read);
        Ok(())
    }

    /// Whether a command that uses a key's value brings it into memory, however little room there is.
    pub fn must_promote(&self, db: DbIndex, key: &[u8], may_change: bool) -> bool {
        let cold = self.peek(db, key).and_then(Entry::cold);
        cold.is_some_and(|cold| may_change || is_read_in_memory_only(cold))
    }

    /// Whether a key is a cold hash of which a field has expired. Any lookup brings that into memory.
    pub fn has_cold_expired_fields(&self, db: DbIndex, key: &[u8]) -> bool {
        let times = self
            .peek(db, key)
            .and_then(|entry| entry.cold()?.field_times());
        times.is_some_and(|times| times.earliest.has_passed(self.writes.expired_before))
    }

    /// Promotes a key's value, for a command that has not said that it needs it. A failure fails the command.
    #[inline]
    pub fn promote_if_cold(&mut self, key: &[u8]) {
        if self.has_cold_values() {
            self.promote_undeclared(key);
        }
    }

    #[inline(never)]
    fn promote_undeclared(&mut self, key: &[u8]) {
        if self.peek(self.selected, key).is_some_and(Entry::is_cold)
            && let Err(error) = self.prepare_value(key, Promotion::Always)
            && let Some(tiering) = &mut self.writes.tiering
        {
            tiering.failure = Some(error);
        }
    }

    /// Fails if the running command has taken a key to be missing because its cold value could not be read.
    #[inline]
    pub fn check_cold_reads(&self) -> Result<(), ColdError> {
        let tiering = self.writes.tiering.as_ref();
        tiering
            .and_then(|tiering| tiering.failure.clone())
            .map_or(Ok(()), Err)
    }

    /// Lets go of the running command's cold values, and fails as [`check_cold_reads`](Self::check_cold_reads) does.
    pub fn end_command(&mut self) -> Result<(), ColdError> {
        let Some(tiering) = &mut self.writes.tiering else {
            return Ok(());
        };
        if !tiering.reads.is_empty() {
            tiering.reads.clear();
            tiering.reads.shrink_to(64);
            self.writes.decoded = Decoded::default();
            self.decoded_many = Vec::new();
        }
        tiering.failure.take().map_or(Ok(()), Err)
    }

    /// The value of an entry of `database`. A compressed or cold one is decoded into `room`. That is no access to the key.
    pub fn value_of<'a>(
        &self,
        database: &'a Database,
        entry: Entry<'a>,
        room: &'a mut Decoded,
    ) -> Result<Stored<'a>, ColdError> {
        match (&self.writes.tiering, entry.cold()) {
            (Some(tiering), Some(cold)) => {
                let read = tiering.tier.read_unshared(cold.extent(), Waiter::Caller);
                Ok(room.hold(tiering.build(&read)?))
            }
            _ => Ok(database.value_of(entry, room)),
        }
    }
}
