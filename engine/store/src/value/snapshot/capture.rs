//! Saves a large hash, set or sorted set a slice at a time, while commands go on changing it.
//!
//! The value is wrapped in an encoding that passes everything on, so no handler knows. A cursor goes over the members
//! once. A member that is about to change ahead of the cursor is recorded first, if it exists, and marked so that the
//! cursor skips it. A wrapper that is dropped hands what is left to the writer's thread.

use std::any::Any;
use std::ops::Range;

use mortise_encodings::hash::{Hash, HashEncoding};
use mortise_encodings::set::{Set, SetEncoding};
use mortise_encodings::zset::{ZSet, ZSetEncoding};
use mortise_encodings::{
    Corrupt, Cursor, Direction, DoesNotFit, Encoding, Encodings, Flow, HashSeed, Item,
    PrefetchStage, Rng, Settings,
};
use mortise_persistence::records::{Kind, Recorder};

use super::record::{expiry_word, score_word};
use super::{Label, Outlet};
use crate::value::object::Object;
use crate::value::timed_hash::Expiries;

/// Gets the words of a row, the first of which is its member.
type Visitor<'a> = &'a mut dyn FnMut(&[Item<'_>]);

/// A value whose members can be gone over exactly once.
pub(crate) trait Members: Send + 'static {
    fn encoding(&self) -> &dyn Encoding;
    fn memory(&self) -> usize;
    fn has_passed(&self, cursor: Cursor, member: &[u8]) -> Option<bool>;
    fn scan(&self, cursor: Cursor, visit: Visitor<'_>) -> Cursor;
    fn find(&self, member: &[u8], visit: Visitor<'_>);
}

/// A hash, and the expiry times of its fields if the snapshot has them.
pub(crate) struct Fields {
    hash: Hash,
    pub(crate) expiries: Option<Expiries>,
}

impl Fields {
    fn row(&self, field: Item<'_>, value: Item<'_>, visit: Visitor<'_>) {
        match &self.expiries {
            None => visit(&[field, value]),
            Some(expiries) => {
                let expires_at = field.with_bytes(|field| expiries.of_field(field));
                visit(&[field, value, expiry_word(expires_at)]);
            }
        }
    }
}

impl Members for Fields {
    fn encoding(&self) -> &dyn Encoding {
        &*self.hash
    }

    fn memory(&self) -> usize {
        self.hash.memory() + self.expiries.as_ref().map_or(0, Expiries::memory)
    }

    fn has_passed(&self, cursor: Cursor, field: &[u8]) -> Option<bool> {
        self.hash.has_passed(cursor, field)
    }

    fn scan(&self, cursor: Cursor, visit: Visitor<'_>) -> Cursor {
        self.hash
            .scan(cursor, &mut |field, value| self.row(field, value, visit))
    }

    fn find(&self, field: &[u8], visit: Visitor<'_>) {
        self.hash.get(field, &mut |value| {
            self.row(Item::Bytes(field), value, visit)
        });
    }
}

impl Members for Set {
    fn encoding(&self) -> &dyn Encoding {
        &**self
    }

    fn memory(&self) -> usize {
        self.memory()
    }

    fn has_passed(&self, cursor: Cursor, member: &[u8]) -> Option<bool> {
        (**self).has_passed(cursor, member)
    }

    fn scan(&self, cursor: Cursor, visit: Visitor<'_>) -> Cursor {
        (**self).scan(cursor, &mut |member| visit(&[member]))
    }

    fn find(&self, member: &[u8], visit: Visitor<'_>) {
        if self.contains(member) {
            visit(&[Item::Bytes(member)]);
        }
    }
}

impl Members for ZSet {
    fn encoding(&self) -> &dyn Encoding {
        &**self
    }

    fn memory(&self) -> usize {
        self.memory()
    }

    fn has_passed(&self, cursor: Cursor, member: &[u8]) -> Option<bool> {
        (**self).has_passed(cursor, member)
    }

    fn scan(&self, cursor: Cursor, visit: Visitor<'_>) -> Cursor {
        (**self).scan(cursor, &mut |member, score| {
            visit(&[member, score_word(score)])
        })
    }

    fn find(&self, member: &[u8], visit: Visitor<'_>) {
        self.score(member)
            .inspect(|&score| visit(&[Item::Bytes(member), score_word(score)]));
    }
}

/// A value, and how far it has been saved.
struct Progress<M> {
    value: M,
    cursor: Cursor,
    /// The members ahead of the cursor that it must skip.
    marks: Set,
}

impl<M: Members> Progress<M> {
    /// Records about `budget` bytes, and takes them off it. Says whether that was all.
    fn advance(&mut self, recorder: &mut Recorder<'_>, budget: &mut usize) -> bool {
        while *budget > 0 {
            let mut bytes = ROW_COST;
            self.cursor = self.value.scan(self.cursor, &mut |row| {
                if self.marks.is_empty() || !row[0].with_bytes(|member| self.marks.remove(member)) {
                    bytes += ROW_COST
                        + row
                            .iter()
                            .map(|word| {
                                if let Item::Bytes(text) = word {
                                    text.len()
                                } else {
                                    0
                                }
                            })
                            .sum::<usize>();
                    recorder.row(row.iter().copied());
                }
            });
            *budget = budget.saturating_sub(bytes);
            if self.cursor == Cursor::START {
                recorder.end();
                recorder.flush();
                return true;
            }
        }
        false
    }
}

/// What reaching a row costs, as so many bytes copied.
const ROW_COST: usize = 64;

/// It has its parts until it is unwrapped or dropped.
pub(crate) struct Captured<M: Members>(Option<(Progress<M>, Recorder<'static>, Outlet)>);

impl<M: Members> Captured<M> {
    fn new(
        value: M,
        kind: Kind,
        label: &Label<&[u8]>,
        outlet: &Outlet,
        encodings: &Encodings,
    ) -> Self {
        let (mut recorder, marks) = (
            outlet.recorder(),
            encodings.set.large().make(&encodings.settings),
        );
        recorder.begin(label.head(kind, value.encoding().len()));
        Self(Some((
            Progress {
                value,
                cursor: Cursor::START,
                marks,
            },
            recorder,
            outlet.clone(),
        )))
    }

    #[inline]
    pub(crate) fn value(&self) -> &M {
        &self
            .0
            .as_ref()
            .expect("a wrapper in use has its value")
            .0
            .value
    }

    /// The value, in which `member` is about to change, as may those that this was called for before.
    pub(crate) fn edit(&mut self, member: &[u8]) -> &mut M {
        let (
            Progress {
                value,
                cursor,
                marks,
            },
            recorder,
            outlet,
        ) = self.0.as_mut().expect("a wrapper in use has its value");
        let is_unsaved =
            value.has_passed(*cursor, member) == Some(false) && !outlet.traffic.is_cancelled();
        if is_unsaved && (**marks).insert(member, &Settings::default()) == Ok(true) {
            value.find(member, &mut |row| recorder.row(row.iter().copied()));
        }
        value
    }

    /// Goes on saving, and gives the value back once all of it is saved.
    fn advance(&mut self, budget: &mut usize) -> Option<M> {
        let is_over = |(progress, recorder, outlet): &mut (Progress<M>, Recorder<'_>, Outlet)| {
            outlet.traffic.is_cancelled() || progress.advance(recorder, budget)
        };
        let (Progress { value, marks, .. }, _, outlet) = self.0.take_if(is_over)?;
        if !marks.is_empty() {
            outlet.hand_over(0, |_| drop(marks));
        }
        Some(value)
    }

    pub(crate) fn of(encoding: &dyn Encoding) -> Option<&Self> {
        (encoding as &dyn Any).downcast_ref()
    }

    pub(crate) fn of_mut(encoding: &mut dyn Encoding) -> Option<&mut Self> {
        (encoding as &mut dyn Any).downcast_mut()
    }
}

impl<M: Members> Drop for Captured<M> {
    fn drop(&mut self) {
        if let Some((mut progress, recorder, outlet)) = self.0.take() {
            outlet.hand_over_lane(recorder, progress.value.memory(), move |recorder| {
                _ = progress.advance(recorder, &mut { usize::MAX })
            });
        }
    }
}

/// Wraps a value if its encoding has a cursor, and says whether it did. A small rung is never wrapped, since the value
/// may leave it.
pub(crate) fn capture(
    object: &mut Object,
    label: &Label<&[u8]>,
    outlet: &Outlet,
    encodings: &Encodings,
) -> bool {
    let wrap_hash = |hash: &mut Hash, expiries: Option<Expiries>| {
        let kind = if expiries.is_some() {
            Kind::TimedHash
        } else {
            Kind::Hash
        };
        let fields = Fields {
            hash: std::mem::replace(hash, Hash::new(0, encodings)),
            expiries,
        };
        *hash = Hash::boxed(Captured::new(fields, kind, label, outlet, encodings));
    };
    macro_rules! has_cursor {
        ($value:expr, $ladder:ident) => {
            $value.name() == encodings.$ladder.large().name()
                && (*$value).has_passed(Cursor::START, b"").is_some()
        };
    }
    match object {
        Object::Hash(hash) if has_cursor!(*hash, hash) => wrap_hash(hash, None),
        Object::TimedHash(timed) if has_cursor!(timed.hash, hash) => {
            let expiries = timed.lend_expiries();
            wrap_hash(&mut timed.hash, expiries);
        }
        Object::Set(set) if has_cursor!(*set, set) => {
            let value = std::mem::replace(set, Set::new(b"", 0, encodings));
            *set = Set::boxed(Captured::new(value, Kind::Set, label, outlet, encodings));
        }
        Object::ZSet(zset) if has_cursor!(*zset, zset) => {
            let value = std::mem::replace(zset, ZSet::new(0, encodings));
            *zset = ZSet::boxed(Captured::new(value, Kind::ZSet, label, outlet, encodings));
        }
        _ => return false,
    }
    true
}

pub(crate) fn is_captured(object: &Object) -> bool {
    match object {
        Object::Set(set) => Captured::<Set>::of(&**set).is_some(),
        Object::ZSet(zset) => Captured::<ZSet>::of(&**zset).is_some(),
        _ => object
            .view()
            .typed::<Hash>()
            .is_ok_and(|hash| Captured::<Fields>::of(&**hash).is_some()),
    }
}

/// Saves about `budget` more bytes of a value that is wrapped, and unwraps it at the end.
pub(crate) fn advance(object: &mut Object, budget: &mut usize) {
    fn unwrap<M: Members>(encoding: &mut dyn Encoding, budget: &mut usize) -> Option<M> {
        Captured::of_mut(encoding)?.advance(budget)
    }
    match object {
        Object::Hash(hash) => unwrap(&mut **hash, budget).map(|fields: Fields| *hash = fields.hash),
        Object::TimedHash(timed) => unwrap(&mut *timed.hash, budget)
            .map(|Fields { hash, expiries }| timed.take_back(hash, expiries)),
        Object::Set(set) => unwrap(&mut **set, budget).map(|value| *set = value),
        Object::ZSet(zset) => unwrap(&mut **zset, budget).map(|value| *zset = value),
        _ => None,
    };
}

impl<M: Members> Encoding for Captured<M> {
    fn name(&self) -> &'static str {
        self.value().encoding().name()
    }

    fn len(&self) -> usize {
        self.value().encoding().len()
    }

    /// What a snapshot takes is no part of the data's size.
    fn heap_bytes(&self) -> usize {
        self.value().memory()
    }

    fn validate(&self) -> Result<(), Corrupt> {
        self.value().encoding().validate()
    }
}

/// Passes reads on to the encoding inside.
macro_rules! pass_on {
    ($inner:tt; $($method:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        fn $method(&self, $($argument: $type),*) $(-> $result)? {
            pass_on!(@inner self $inner).$method($($argument),*)
        }
    )*};
    (@inner $self:ident [$($field:ident)?]) => {
        (*(*$self.value())$(.$field)?)
    };
}

impl HashEncoding for Captured<Fields> {
    pass_on! { [hash];
        get(field: &[u8], visit: &mut dyn FnMut(Item<'_>));
        for_each(visit: &mut dyn FnMut(Item<'_>, Item<'_>) -> Flow) -> Flow;
        random(rng: &mut Rng, visit: &mut dyn FnMut(Item<'_>, Item<'_>));
        duplicate() -> Box<dyn HashEncoding>;
        scan(cursor: Cursor, visit: &mut dyn FnMut(Item<'_>, Item<'_>)) -> Cursor;
        scan_seed() -> Option<HashSeed>;
        prefetch(field: &[u8], stage: PrefetchStage);
    }

    fn insert(
        &mut self,
        field: &[u8],
        value: &[u8],
        settings: &Settings,
    ) -> Result<bool, DoesNotFit> {
        (*self.edit(field).hash).insert(field, value, settings)
    }

    fn remove(&mut self, field: &[u8]) -> bool {
        self.edit(field).hash.remove(field)
    }
}

impl SetEncoding for Captured<Set> {
    pass_on! { [];
        contains(member: &[u8]) -> bool;
        for_each(visit: &mut dyn FnMut(Item<'_>) -> Flow) -> Flow;
        random(rng: &mut Rng, visit: &mut dyn FnMut(Item<'_>));
        duplicate() -> Box<dyn SetEncoding>;
        scan(cursor: Cursor, visit: &mut dyn FnMut(Item<'_>)) -> Cursor;
        prefetch(member: &[u8], stage: PrefetchStage);
    }

    fn insert(&mut self, member: &[u8], settings: &Settings) -> Result<bool, DoesNotFit> {
        (**self.edit(member)).insert(member, settings)
    }

    fn remove(&mut self, member: &[u8]) -> bool {
        self.edit(member).remove(member)
    }
}

impl ZSetEncoding for Captured<ZSet> {
    pass_on! { [];
        score(member: &[u8]) -> Option<f64>;
        rank(member: &[u8]) -> Option<(usize, f64)>;
        count_below_score(score: f64, or_equal: bool) -> usize;
        count_below_member(member: &[u8], or_equal: bool) -> usize;
        walk(start: usize, direction: Direction, visit: &mut dyn FnMut(Item<'_>, f64) -> Flow) -> Flow;
        random(rng: &mut Rng, visit: &mut dyn FnMut(Item<'_>, f64));
        duplicate() -> Box<dyn ZSetEncoding>;
        scan(cursor: Cursor, visit: &mut dyn FnMut(Item<'_>, f64)) -> Cursor;
        prefetch(member: &[u8], stage: PrefetchStage);
    }

    fn insert(
        &mut self,
        member: &[u8],
        score: f64,
        settings: &Settings,
    ) -> Result<Option<f64>, DoesNotFit> {
        (**self.edit(member)).insert(member, score, settings)
    }

    fn remove(&mut self, member: &[u8]) -> bool {
        self.edit(member).remove(member)
    }

    fn remove_range(&mut self, ranks: Range<usize>) {
        let mut members = Vec::new();
        _ = self.walk(ranks.start, Direction::Forward, &mut |member, _| {
            members.push(member.to_vec());
            if members.len() < ranks.len() {
                Flow::Continue(())
            } else {
                Flow::Break(())
            }
        });
        members.iter().for_each(|member| _ = self.edit(member));
        members
            .last()
            .inspect(|member| self.edit(member).remove_range(ranks));
    }
}
