//! Tells the evictor what happens to keys, and keeps the marks that it answers with.
//!
//! When the policy changes, every mark is *foreign* until the new evictor has adopted its key: at the key's next use, or
//! when a walk gets there. What the former policy knew of the key goes with it. A further change waits for that walk.

use mortise_encodings::Rng;

use crate::eviction::{Choice, Env, Evictor, KeyId, Mark, Policy, Removal, Tuning, Usage};
use crate::table::database::{Database, EntryMut};
use crate::table::entry::Entry;

/// Reads marks, apart from the evictor that made them.
#[derive(Clone)]
pub(super) struct Reader {
    pub(super) choice: Choice,
    pub(super) former: Policy,
    pub(super) env: Env,
}

impl Reader {
    pub(super) fn usage(&self, database: &Database, entry: Entry<'_>) -> Usage {
        let policy = if database.has_foreign_mark(entry) {
            self.former
        } else {
            self.choice.policy
        };
        (policy.usage)(entry.mark(), &self.env)
    }

    /// What a snapshot keeps of it.
    #[inline]
    pub(super) fn saved_usage(&self, database: &Database, entry: Entry<'_>) -> Option<Usage> {
        (self.choice.policy.values_usage)().then(|| self.usage(database, entry))
    }
}

pub(super) struct Marks {
    pub(super) evictor: Box<dyn Evictor>,
    pub(super) reader: Reader,
    /// How many keys the evictor has admitted since it was last asked to tidy.
    pub(super) admissions: usize,
    pub(super) ignores_hits: bool,
}

impl Marks {
    pub(super) fn new(choice: Choice, rng: Rng) -> Self {
        let env = Env {
            unix_millis: 0,
            tuning: Tuning::default(),
            rng,
        };
        Self {
            evictor: (choice.policy.make)(),
            ignores_hits: false,
            reader: Reader {
                choice,
                former: choice.policy,
                env,
            },
            admissions: 0,
        }
    }

    #[inline]
    pub(super) fn first_mark(&mut self, id: KeyId, past: Option<Usage>, has_expiry: bool) -> Mark {
        let mark = self.evictor.first_mark(past, &mut self.reader.env);
        if self.covers(has_expiry) {
            self.admit(id, mark)
        } else {
            mark
        }
    }

    #[inline]
    pub(super) fn created(&mut self, entry: &mut EntryMut<'_>, past: Option<Usage>) {
        let mark = self.first_mark(entry.id(), past, entry.get().expires_at().is_some());
        entry.update_mark(|_| mark);
    }

    #[inline]
    pub(super) fn hit(&mut self, entry: &mut EntryMut<'_>) {
        if self.ignores_hits {
            return;
        }
        self.adopt_if_foreign(entry);
        let id = entry.id();
        entry.update_mark(|mark| self.evictor.hit(id, mark, &mut self.reader.env));
    }

    #[inline]
    pub(super) fn changed(&mut self, entry: &mut EntryMut<'_>) {
        let id = entry.id();
        entry.update_mark(|mark| self.evictor.changed(id, mark, &mut self.reader.env));
    }

    #[inline]
    pub(super) fn missed(&mut self, id: KeyId) {
        self.evictor.missed(id, &mut self.reader.env);
    }

    /// Comes before a key gets another expiry time, or none.
    #[inline]
    pub(super) fn retiming(&mut self, entry: &mut EntryMut<'_>, has_expiry: bool) {
        let id = entry.id();
        match (
            self.covers(entry.get().expires_at().is_some()),
            self.covers(has_expiry),
        ) {
            (false, true) => entry.update_mark(|mark| self.admit(id, mark)),
            (true, false) => self.removing(entry, Removal::Persisted),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn removing(&mut self, entry: &EntryMut<'_>, cause: Removal) {
        if self.covers(entry.get().expires_at().is_some())
            && !entry.database().has_foreign_mark(entry.get())
        {
            self.evictor.removed(entry.id(), entry.get().mark(), cause);
        }
    }

    #[inline]
    pub(super) fn adopt_if_foreign(&mut self, entry: &mut EntryMut<'_>) {
        if entry.is_foreign() {
            self.adopt(entry.reborrow());
        }
    }

    /// Gives an entry with a foreign mark to the present evictor.
    #[cold]
    pub(super) fn adopt(&mut self, mut entry: EntryMut<'_>) {
        let past = self.reader.usage(entry.database(), entry.get());
        let mark = self.first_mark(entry.id(), Some(past), entry.get().expires_at().is_some());
        entry.adopt_mark(mark);
    }

    #[inline]
    fn admit(&mut self, id: KeyId, mark: Mark) -> Mark {
        self.admissions += 1;
        self.evictor.admitted(id, mark, &mut self.reader.env)
    }

    #[inline]
    fn covers(&self, has_expiry: bool) -> bool {
        self.reader.choice.scope.covers(has_expiry)
    }
}
