//! The one door for writes.
//!
//! Every change to a key, expiry and eviction included, is made through a [`Key`]. It looks the key up once, keeps the
//! memory count, removes a collection that has been emptied, tells the evictor and writes the journal.

use mortise_encodings::Encodings;
use mortise_encodings::hash::Hash;
use mortise_encodings::string::{Str, Text};

use super::database::{Database, Found};
use super::entry::{Content, Entry};
use super::object::{Object, Stored, Typed};
use super::{Class, DbIndex, Event, WriteContext};
use crate::clock::UnixMillis;
use crate::error::Error;
use crate::eviction::{Removal, Usage};
use crate::snapshot;
use crate::value::stream::Idempotence;
use crate::value::timed_hash::TimedHash;

/// A key that is open for writing, whether or not it exists.
///
/// After changing it, a handler says what it did with [`changed`](Self::changed). A command that never says
/// so has written nothing, and leaves no effect.
pub struct Key<'a> {
    database: &'a mut Database,
    writes: &'a mut WriteContext,
    db: DbIndex,
    name: &'a [u8],
    hash: u64,
    found: Option<Found>,
    /// The size of the object when it was lent out for change.
    lent_at: Option<usize>,
    has_changed: bool,
    /// Whether it has been made, and that not yet announced. It may still be left empty.
    is_new: bool,
}

impl<'a> Key<'a> {
    /// Opens a key, and first removes it if it is due.
    #[inline]
    pub(super) fn open(
        database: &'a mut Database,
        writes: &'a mut WriteContext,
        db: DbIndex,
        name: &'a [u8],
    ) -> Self {
        let hash = writes.hash(name);
        let found = find_live(database, writes, db, name, hash);
        if let Some(found) = found {
            writes.marks.hit(database, found);
        }
        Self { database, writes, db, name, hash, found, lent_at: None, has_changed: false, is_new: false }
    }

    #[inline]
    pub fn name(&self) -> &'a [u8] {
        self.name
    }

    /// The time of the running command.
    #[inline]
    pub fn now(&self) -> UnixMillis {
        self.writes.now
    }

    /// Whether to give a key this deadline is to delete it.
    #[inline]
    pub fn is_past(&self, deadline: UnixMillis) -> bool {
        deadline <= self.writes.expired_before
    }

    /// Has the evictor take the key, which exists, for a newcomer with this past.
    pub fn set_usage(&mut self, past: Usage) {
        if let Some(found) = self.found {
            self.writes.marks.removing(self.database, found, Removal::Deleted);
            self.writes.marks.created(self.database, found, Some(past));
        }
    }

    #[inline]
    pub fn exists(&self) -> bool {
        self.found.is_some()
    }

    #[inline]
    pub fn value(&self) -> Option<Stored<'_>> {
        self.entry().map(Entry::value)
    }

    #[inline]
    pub fn deadline(&self) -> Option<UnixMillis> {
        self.entry()?.deadline()
    }

    /// The key's string, or `WRONGTYPE`.
    #[inline]
    pub fn string(&self) -> Result<Option<Str<'_>>, Error> {
        self.value().map(Stored::string).transpose()
    }

    /// The key's `T`, or `WRONGTYPE`.
    #[inline]
    pub fn get<T: Typed>(&self) -> Result<Option<&T>, Error> {
        self.value().map(Stored::typed).transpose()
    }

    /// The key's `T` to change, or `WRONGTYPE`. If it is left empty, the key goes.
    #[inline]
    pub fn get_mut<T: Typed>(&mut self) -> Result<Option<&mut T>, Error> {
        if !self.exists() {
            return Ok(None);
        }
        self.lend().and_then(T::of_mut).map(Some).ok_or(Error::WrongType)
    }

    /// As [`get_mut`](Self::get_mut), with a missing key made first.
    #[inline]
    pub fn get_or_create<T: Typed>(&mut self, create: impl FnOnce() -> T) -> Result<&mut T, Error> {
        if !self.exists() {
            self.store(Content::Object(create().into()), None);
        }
        self.lend().and_then(T::of_mut).ok_or(Error::WrongType)
    }

    /// The key's string in a form that can be edited in place, or `WRONGTYPE`. A missing key is made empty.
    pub fn edit_string(&mut self, encodings: &Encodings) -> Result<&mut Text, Error> {
        if !matches!(self.string()?, Some(Str::Edited(_))) {
            if let Some(object) = self.lend()
                && let Some(bytes) = object.share_bytes()
            {
                *object = Object::Text(Text::adopting(bytes, encodings));
            } else {
                let text = Text::new(&self.string()?.map(Str::to_bytes).unwrap_or_default(), encodings);
                self.store(Content::Object(Object::Text(text)), self.deadline());
            }
        }
        match self.lend() {
            Some(Object::Text(text)) => Ok(text),
            _ => Err(Error::WrongType),
        }
    }

    /// The key's hash in a form whose fields can have deadlines, or `WRONGTYPE`.
    pub fn time_fields(&mut self, encodings: &Encodings) -> Result<&mut TimedHash, Error> {
        if let Some(Object::Hash(hash)) = self.lend() {
            let timed = TimedHash::new(std::mem::replace(hash, Hash::new(0, encodings)), encodings);
            self.store(Content::Object(timed.into()), self.deadline());
        }
        self.get_mut()?.ok_or(Error::WrongType)
    }

    /// Removes those of `fields` that have expired. A field that has not is left, or the key would not have been found.
    #[inline]
    pub fn expire_fields<'f>(&mut self, fields: impl IntoIterator<Item = &'f [u8]>) {
        let now = self.writes.expired_before;
        let is_timed = self.found.is_some_and(Found::is_timed);
        if !is_timed
            || !self
                .entry()
                .and_then(Entry::object)
                .and_then(Object::field_expiry)
                .is_some_and(|next| next.has_passed(now))
        {
            return;
        }
        let Some(timed) = self.lend().and_then(TimedHash::of_mut) else { return };
        let mut expired = Vec::new();
        for field in fields {
            if timed.is_expired(field, now) {
                timed.hash.remove(field);
                timed.clear_expiry(field);
                expired.push(field);
            }
        }
        if !expired.is_empty() {
            self.writes.counters.expired_fields += expired.len() as u64;
            self.writes.events.record_fields(self.db, self.name, Event::FIELDS_EXPIRED, expired);
        }
    }

    /// Makes the key this string, whatever it was. To keep its deadline, pass [`deadline`](Self::deadline).
    #[inline]
    pub fn set_string(&mut self, bytes: &[u8], deadline: Option<UnixMillis>) {
        self.store(Content::string(bytes), deadline);
    }

    /// Makes the key this value, whatever it was.
    #[inline]
    pub fn set(&mut self, value: impl Into<Object>, deadline: Option<UnixMillis>) {
        Content::with(value.into(), |content| self.store(content, deadline));
    }

    /// What the `STORE` commands do: makes the key `result` and announces `event`, or, if the result is
    /// empty, deletes the key.
    pub fn set_result(&mut self, result: impl Into<Object>, event: Event) {
        let result = result.into();
        if !result.is_spent() {
            self.replace(result, None, event);
        } else if self.remove() {
            self.changed(Event::DEL);
        }
    }

    /// Sets or clears the deadline of a key that exists.
    pub fn set_expiry(&mut self, deadline: Option<UnixMillis>) {
        self.prepare();
        if let Some(found) = &mut self.found {
            self.writes.marks.retiming(self.database, *found, deadline.is_some());
            self.database.set_expiry(found, deadline);
        }
    }

    /// Deletes the key, and says whether it was there.
    pub fn remove(&mut self) -> bool {
        self.remove_and_free(self.writes.lazy_free.when.server_del)
    }

    /// As [`remove`](Self::remove), saying whether a large value is freed on another thread.
    pub fn remove_and_free(&mut self, is_lazy: bool) -> bool {
        self.prepare();
        let Some(found) = self.found.take() else { return false };
        self.writes.marks.removing(self.database, found, Removal::Deleted);
        self.writes.lazy_free.dispose(self.database.remove(found), is_lazy);
        true
    }

    /// Deletes the key, and hands over its value.
    pub fn take(&mut self) -> Option<Object> {
        self.prepare();
        let inline = self.entry().filter(|entry| entry.object().is_none()).map(Entry::to_object);
        let found = self.found.take()?;
        self.writes.marks.removing(self.database, found, Removal::Deleted);
        self.database.remove(found).or(inline)
    }

    /// Says what was done to the key.
    #[inline]
    pub fn changed(&mut self, event: Event) {
        self.changed_fields(event, [] as [&[u8]; 0]);
    }

    /// As [`changed`](Self::changed), where that was done to so many elements. Each counts towards the save points.
    #[inline]
    pub fn changed_many(&mut self, event: Event, elements: usize) {
        self.count_elements(elements);
        self.changed(event);
    }

    /// Has the change that is about to be told count once for each of its elements, and at least once, unless it only
    /// follows from an earlier one.
    #[inline]
    pub fn count_elements(&mut self, elements: usize) -> &mut Self {
        self.writes.changes += if self.has_changed { 0 } else { elements.saturating_sub(1) as u64 };
        self
    }

    /// Makes what is done to this key a part of a change to another, which has been counted.
    #[inline]
    pub fn continuing(&mut self) -> &mut Self {
        self.has_changed = true;
        self
    }

    /// Says what was done to some fields of the key's hash.
    #[inline]
    pub fn changed_fields(&mut self, event: Event, fields: impl IntoIterator<Item: AsRef<[u8]>>) {
        self.changed_quietly();
        self.writes.events.record_fields(self.db, self.name, event, fields);
    }

    /// Says that something was changed which nobody follows, such as a consumer group.
    #[inline]
    pub fn changed_quietly(&mut self) {
        // All that is done while the key is open is one change.
        self.writes.changes += u64::from(!std::mem::replace(&mut self.has_changed, true));
        self.found.inspect(|&found| self.writes.marks.changed(self.database, found));
        if std::mem::take(&mut self.is_new) {
            self.writes.events.record(self.db, self.name, Event::NEW);
        }
    }

    /// Announces, if the key exists, that a value of this type is about to take the place of its own.
    #[inline]
    pub fn replacing_with(&mut self, type_name: &str) -> &mut Self {
        if self.writes.events.follows(Class::OVERWRITTEN | Class::TYPE_CHANGED)
            && let Some(old) = self.value().map(Stored::type_name)
        {
            self.writes.events.record(self.db, self.name, Event::OVERWRITTEN);
            if old != type_name {
                self.writes.events.record(self.db, self.name, Event::TYPE_CHANGED);
            }
        }
        self
    }

    /// Makes the key a value that was built elsewhere, and announces `event`.
    pub fn replace(&mut self, value: Object, deadline: Option<UnixMillis>, event: Event) {
        self.replacing_with(value.view().type_name()).set(value, deadline);
        self.changed(event);
    }

    #[inline]
    fn entry(&self) -> Option<Entry<'_>> {
        self.found.map(|found| self.database.entry(found))
    }

    /// Comes before every change: the last moment at which the key is as it was.
    #[inline]
    fn prepare(&mut self) {
        if let Some((before, found)) = self.lent_at.take().zip(self.found) {
            self.writes.allocated += take_back(self.database, found, before).saturating_sub(before);
        }
        if let Some(undo_log) = &mut self.writes.undo_log {
            undo_log.before_change(self.database, self.db, self.name, self.hash);
        }
        if let Some((saving, found)) = self.writes.saving.as_mut().zip(self.found) {
            saving.before_change(self.database, found);
        }
    }

    #[inline]
    fn lend(&mut self) -> Option<&mut Object> {
        self.prepare();
        let object = self.database.object_mut(self.found?)?;
        self.lent_at = Some(object.memory());
        Some(object)
    }

    #[inline]
    fn store(&mut self, content: Content<'_>, deadline: Option<UnixMillis>) {
        self.prepare();
        if let Content::Object(object) = &content {
            self.writes.allocated += object.memory();
            if self.writes.saving.is_some() && snapshot::is_captured(object) {
                self.database.unsaved.wrapped.push(self.name.into());
            }
        }
        if let Some(found) = &mut self.found {
            self.writes.marks.retiming(self.database, *found, deadline.is_some());
            let old = self.database.overwrite(found, content, deadline);
            self.writes.lazy_free.dispose(old, self.writes.lazy_free.when.server_del);
        } else {
            let found = self.database.insert(self.name, self.hash, content, deadline);
            self.writes.marks.created(self.database, found, None);
            self.found = Some(found);
            self.is_new = true;
        }
    }

    fn close_lent(&mut self) {
        self.prepare();
        if self.entry().and_then(Entry::object).is_some_and(Object::is_spent)
            && self.remove()
            && self.has_changed
        {
            self.changed(Event::DEL);
        }
    }
}

impl Drop for Key<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.lent_at.is_some() {
            self.close_lent();
        }
    }
}

/// Brings the counts up to date after a change to an object that had `before` bytes. Returns what it has now.
#[inline]
fn take_back(database: &mut Database, found: Found, before: usize) -> usize {
    let object = database.entry(found).object();
    let (after, field_expiry) = (object.map_or(0, Object::memory), object.and_then(Object::field_expiry));
    if let Some(Object::Stream(stream)) = object
        && stream.idempotence.as_deref().is_some_and(Idempotence::needs_earlier_timer)
    {
        database.reset_timer(found);
    }
    database.resized(before, after);
    if after >> 23 > before >> 23 {
        database.note_growth(found);
    }
    if let Some(next) = field_expiry {
        database.note_expiry(found, next);
    }
    after
}

/// How many expired fields a lookup or a step of the sweep removes from a hash.
const FIELDS_PER_STEP: usize = 256;

/// Finds a key, unless it has expired. A large hash may still have expired fields afterwards.
#[inline]
pub(super) fn find_live(
    database: &mut Database,
    writes: &mut WriteContext,
    db: DbIndex,
    name: &[u8],
    hash: u64,
) -> Option<Found> {
    let found = database.find(name, hash)?;
    let is_due = found.is_timed()
        && database.entry(found).next_expiry().is_some_and(|next| next.has_passed(writes.expired_before));
    (!is_due || expire_on_lookup(database, writes, db, found)).then_some(found)
}

#[cold]
fn expire_on_lookup(database: &mut Database, writes: &mut WriteContext, db: DbIndex, found: Found) -> bool {
    let is_gone = database.entry(found).is_gone(writes.expired_before);
    while expire(database, writes, db, found) {
        if !is_gone {
            return true;
        }
    }
    false
}

/// Removes a key that is due, or else a step's worth of its fields that are, and says whether the key is
/// left. That is no change by the running command, so it is journalled but not counted.
#[cold]
pub(super) fn expire(database: &mut Database, writes: &mut WriteContext, db: DbIndex, found: Found) -> bool {
    if let Some(undo_log) = &mut writes.undo_log {
        let name = database.entry(found).key();
        undo_log.before_change(database, db, name, writes.hasher.hash(name));
    }
    if let Some(saving) = &mut writes.saving {
        saving.before_change(database, found);
    }
    let mut event = Event::EXPIRED;
    if database.entry(found).is_due(writes.expired_before) {
        writes.counters.expired += 1;
    } else if let Some(timed) = database.entry(found).object().and_then(TimedHash::of)
        && timed.hash.len() > FIELDS_PER_STEP
        && !writes.events.follows(Class::FIELD_NAMES)
        && timed.is_all_expired(writes.expired_before)
    {
        // Nobody asks for the fields' names, so the hash goes as a whole.
        writes.counters.expired_fields += timed.hash.len() as u64;
        writes.events.record(db, database.entry(found).key(), Event::FIELDS_EXPIRED);
        event = Event::DEL;
    } else if let Some(timed) = database.object_mut(found).and_then(TimedHash::of_mut) {
        let before = timed.memory();
        let (fields, is_left) =
            (timed.remove_expired(writes.expired_before, FIELDS_PER_STEP), !timed.hash.is_empty());
        take_back(database, found, before);
        writes.counters.expired_fields += fields.len() as u64;
        writes.events.record_fields(db, database.entry(found).key(), Event::FIELDS_EXPIRED, fields);
        if is_left {
            return true;
        }
        event = Event::DEL;
    }
    writes.events.record(db, database.entry(found).key(), event);
    writes.marks.removing(database, found, Removal::Expired);
    writes.lazy_free.dispose(database.remove(found), writes.lazy_free.when.expire);
    false
}

/// Removes a key for its memory. As an expiry, that is journalled but not counted as a change.
#[inline]
pub(super) fn evict(database: &mut Database, writes: &mut WriteContext, db: DbIndex, found: Found) {
    if database.entry(found).is_due(writes.expired_before) {
        expire(database, writes, db, found);
        return;
    }
    if let Some(saving) = &mut writes.saving {
        saving.before_change(database, found);
    }
    writes.counters.evicted += 1;
    writes.events.record(db, database.entry(found).key(), Event::EVICTED);
    writes.marks.removing(database, found, Removal::Evicted);
    writes.lazy_free.dispose(database.remove(found), writes.lazy_free.when.eviction);
}
