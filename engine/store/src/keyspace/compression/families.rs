//! Families of values, each of which has a model of its own: those of one type whose keys start alike.
//!
//! A family that is too small for a model is forgotten at the end of a pass. Its values then count for their type's *pool*,
//! and use the pool's model.

use std::sync::Arc;

use mortise_encodings::HashSeed;

use crate::value::compressed::{Kind, Model};

const SEPARATORS: &[u8] = b":/|.#_-";
const LONGEST_PREFIX: usize = 32;
const MOST_FAMILIES: usize = 64;

/// A model is given up when values come out larger by this share than those that it was tested on.
const DRIFT: f64 = 0.15;

/// What a value must at most keep of its size to be stored compressed.
pub(super) const WORTH_IT: f64 = 7.0 / 8.0;

/// That of a pool is the number of its type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FamilyId(u64);

impl FamilyId {
    /// A key's prefix is its first two parts, up to any digit.
    #[inline]
    pub(super) fn of(kind: Kind, key: &[u8]) -> Self {
        let mut len = 0;
        let mut parts = 0;
        for (byte, end) in key.iter().zip(1..=LONGEST_PREFIX) {
            if byte.is_ascii_digit() || parts == 2 {
                break;
            }
            if SEPARATORS.contains(byte) {
                len = end;
                parts += 1;
            }
        }
        Self(HashSeed(kind as u64).hash(&key[..len]) | 1 << 63)
    }

    fn pool(kind: Kind) -> Self {
        Self(kind as u64)
    }
}

pub(super) struct Family {
    pub(super) id: FamilyId,
    kind: Kind,
    pub(super) model: Option<Arc<Model>>,
    /// What the model has made of the samples that it was tested on, as a share of their bytes.
    expected_share: f64,
    /// The bytes of its values that have found no model of its own.
    waiting: usize,
    /// How often in a row no model could be had, or one was no use. Each time doubles the bytes for the next try.
    failures: u32,
    /// Since the model was last judged.
    recent: Outcome,
}

/// What a model has made of some values.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    pub(super) plain: usize,
    pub(super) encoded: usize,
    pub(super) memory_before: usize,
    pub(super) memory_after: usize,
}

impl Outcome {
    pub(super) fn saved(self) -> usize {
        self.memory_before - self.memory_after
    }
}

impl Family {
    fn new(id: FamilyId, kind: Kind) -> Self {
        Self {
            id,
            kind,
            model: None,
            expected_share: 1.0,
            waiting: 0,
            failures: 0,
            recent: Outcome::default(),
        }
    }

    fn needs_model(&self, training_bytes: usize) -> bool {
        self.model.is_none() && self.waiting >> self.failures >= training_bytes
    }

    /// Whether it stands apart from its pool.
    fn is_established(&self, training_bytes: usize) -> bool {
        self.model.is_some() || self.failures > 0 || self.waiting >= training_bytes
    }

    /// Takes a model with the share that it is expected to keep, or learns that there is none.
    pub(super) fn adopt(&mut self, trained: Option<(Arc<Model>, f64)>) {
        self.waiting = 0;
        self.recent = Outcome::default();
        match trained {
            Some((model, share)) => {
                self.model = Some(model);
                self.expected_share = share;
            }
            None => self.fail(),
        }
    }

    fn fail(&mut self) {
        self.model = None;
        self.failures = (self.failures + 1).min(10);
    }

    /// Counts a value. After so many bytes, it gives up a model that has drifted or that saves too little.
    pub(super) fn judge(&mut self, outcome: Outcome, training_bytes: usize, may_retrain: bool) {
        let recent = &mut self.recent;
        recent.plain += outcome.plain;
        recent.encoded += outcome.encoded;
        recent.memory_before += outcome.memory_before;
        recent.memory_after += outcome.memory_after;
        if recent.plain < training_bytes {
            return;
        }
        let recent = std::mem::take(recent);
        let has_drifted =
            recent.encoded as f64 > recent.plain as f64 * self.expected_share * (1.0 + DRIFT);
        if has_drifted && may_retrain {
            self.model = None;
        } else if recent.memory_after as f64 > recent.memory_before as f64 * (1.0 + WORTH_IT) / 2.0
        {
            self.fail();
        } else {
            self.failures = 0;
        }
    }
}

/// The pools come first.
pub(super) struct Families(Vec<Family>);

impl Default for Families {
    fn default() -> Self {
        Self(
            Kind::ALL
                .map(|kind| Family::new(FamilyId::pool(kind), kind))
                .into(),
        )
    }
}

impl Families {
    pub(super) fn get_mut(&mut self, id: FamilyId) -> Option<&mut Family> {
        self.0.iter_mut().find(|family| family.id == id)
    }

    /// The family whose model a value gets: its own, or else its pool.
    #[inline]
    pub(super) fn serving(
        &mut self,
        kind: Kind,
        id: FamilyId,
        training_bytes: usize,
    ) -> &mut Family {
        let is_own = |family: &Family| family.id == id && family.is_established(training_bytes);
        let index = self.0.iter().position(is_own).unwrap_or(kind as usize);
        &mut self.0[index]
    }

    /// Counts a value whose time has come, towards a model for its family.
    #[inline]
    pub(super) fn count(&mut self, kind: Kind, id: FamilyId, bytes: usize) {
        let index = match self.0.iter().position(|family| family.id == id) {
            Some(index) => index,
            None if self.0.len() == MOST_FAMILIES => kind as usize,
            None => {
                self.0.push(Family::new(id, kind));
                self.0.len() - 1
            }
        };
        let family = &mut self.0[index];
        if family.model.is_none() {
            family.waiting += bytes;
        }
    }

    pub(super) fn next_to_train(&self, training_bytes: usize) -> Option<FamilyId> {
        let needy = self
            .0
            .iter()
            .filter(|family| family.needs_model(training_bytes));
        needy
            .max_by_key(|family| family.waiting)
            .map(|family| family.id)
    }

    /// Forgets the families that are too small.
    pub(super) fn merge_small(&mut self, training_bytes: usize) {
        for family in self.0.split_off(Kind::ALL.len()) {
            if family.is_established(training_bytes) {
                self.0.push(family);
            } else if self.0[family.kind as usize].model.is_none() {
                self.0[family.kind as usize].waiting += family.waiting;
            }
        }
        // One that does not compress makes room for another.
        let own = &self.0[Kind::ALL.len()..];
        if self.0.len() == MOST_FAMILIES
            && let Some(index) = own.iter().position(|family| family.model.is_none())
        {
            self.0.remove(Kind::ALL.len() + index);
        }
    }

    /// Drops the models that no value has.
    pub(super) fn drop_idle_models(&mut self) {
        for family in &mut self.0 {
            family.model.take_if(|model| Arc::strong_count(model) == 1);
        }
    }

    /// Has new models trained, after the codec has changed.
    pub(super) fn drop_models(&mut self) {
        for family in &mut self.0 {
            family.model = None;
            family.failures = 0;
        }
    }
}
