//! Who is interested in which name.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use crate::keyspace::DbIndex;

/// For each name, some members, in order. It keeps no name that has none.
pub(crate) struct Registry<M>(BTreeMap<Box<[u8]>, BTreeSet<M>>);

impl<M> Default for Registry<M> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<M: Ord + Copy> Registry<M> {
    /// The number of names.
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.0.keys().map(|name| &**name)
    }

    pub(crate) fn count(&self, name: &[u8]) -> usize {
        self.0.get(name).map_or(0, BTreeSet::len)
    }

    pub(crate) fn members(&self, name: &[u8]) -> impl Iterator<Item = M> + use<'_, M> {
        self.0.get(name).into_iter().flatten().copied()
    }

    /// The member that follows `after`, or the first.
    pub(super) fn next(&self, name: &[u8], after: Option<M>) -> Option<M> {
        self.0
            .get(name)?
            .range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded))
            .next()
            .copied()
    }

    /// Says whether the member is new.
    pub(super) fn add(&mut self, name: &[u8], member: M) -> bool {
        match self.0.get_mut(name) {
            Some(members) => members.insert(member),
            None => self.0.insert(name.into(), [member].into()).is_none(),
        }
    }

    pub(super) fn remove(&mut self, name: &[u8], member: M) {
        if self.0.get_mut(name).is_some_and(|members| members.remove(&member) && members.is_empty()) {
            self.0.remove(name);
        }
    }

    /// Forgets a name, and hands over its members.
    pub(super) fn take(&mut self, name: &[u8]) -> BTreeSet<M> {
        self.0.remove(name).unwrap_or_default()
    }
}

/// A [`Registry`] for each database that needs one.
pub(super) struct KeyRegistry<M>(BTreeMap<DbIndex, Registry<M>>);

impl<M> Default for KeyRegistry<M> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<M: Ord + Copy> KeyRegistry<M> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn of(&self, db: DbIndex) -> Option<&Registry<M>> {
        self.0.get(&db)
    }

    pub(super) fn add(&mut self, db: DbIndex, key: &[u8], member: M) -> bool {
        self.0.entry(db).or_default().add(key, member)
    }

    pub(super) fn remove(&mut self, db: DbIndex, key: &[u8], member: M) {
        let Some(registry) = self.0.get_mut(&db) else { return };
        registry.remove(key, member);
        if registry.len() == 0 {
            self.0.remove(&db);
        }
    }
}
