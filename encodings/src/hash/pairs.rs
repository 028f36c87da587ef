//! A small hash: pairs of [tagged](crate::tagged) items in one allocation, in the order that they came.
//!
//! A hash is never walked backwards, so it needs none of a listpack's trailing lengths. And with both tags in front, a
//! search steps over a pair at once, and reads a field only if its tag is the right one.
//!
//! ```text
//! | bytes: u32 | pairs: u16 | field's tag | value's tag | field | value | ..
//!
//! {"age": 36}  =  0c 00 00 00 | 01 00 | 03 f7 'a' 'g' 'e' 24
//! ```
//!
//! # Invariants
//! - No tag is long, and the pairs fill the allocation's length exactly.
//! - An item that spells an integer is kept as one. No field is there twice.

use std::collections::HashSet;
use std::ops::Range;

use super::HashEncoding;
use crate::blob::{Blob, PREFIX};
use crate::encoding::{Corrupt, DoesNotFit, Encoding, PrefetchStage};
use crate::flow::Flow;
use crate::item::Item;
use crate::random::Rng;
use crate::settings::Settings;
use crate::tagged::{LONG, measure, read, short_size, write};

const COUNT: Range<usize> = PREFIX..PREFIX + size_of::<u16>();
const TAGS: usize = 2;

#[derive(Clone)]
pub(super) struct Pairs(Blob);

struct Pair<'a> {
    /// Its offset.
    start: usize,
    tags: [u8; TAGS],
    bodies: &'a [u8],
}

impl<'a> Pair<'a> {
    #[inline]
    fn span(&self) -> Range<usize> {
        self.start..self.start + TAGS + self.bodies.len()
    }

    #[inline]
    fn field(&self) -> Item<'a> {
        read(
            self.tags[0],
            &self.bodies[..short_size(self.tags[0]).into()],
        )
    }

    #[inline]
    fn value(&self) -> Item<'a> {
        read(
            self.tags[1],
            &self.bodies[short_size(self.tags[0]).into()..],
        )
    }
}

impl Default for Pairs {
    fn default() -> Self {
        Self(Blob::new(&0_u16.to_le_bytes()))
    }
}

impl Pairs {
    #[inline]
    fn iter(&self) -> impl Iterator<Item = Pair<'_>> {
        let (bytes, mut next) = (self.0.bytes(), COUNT.end);
        std::iter::from_fn(move || {
            let (&tags, rest) = bytes.get(next..)?.split_first_chunk()?;
            let size = tags.iter().map(|&tag| usize::from(short_size(tag))).sum();
            let pair = Pair {
                start: next,
                tags,
                bodies: rest.get(..size)?,
            };
            next = pair.span().end;
            Some(pair)
        })
    }

    #[inline]
    fn find(&self, field: Item<'_>) -> Option<Pair<'_>> {
        let (tag, _) = measure(field);
        self.iter().find(|pair| {
            pair.tags[0] == tag
                && match field {
                    // Fields often differ only in how they end.
                    Item::Bytes(text) => {
                        let body = &pair.bodies[..text.len()];
                        body.last() == text.last() && body == text
                    }
                    Item::Int(_) => pair.field() == field,
                }
        })
    }

    fn set_len(&mut self, len: u16) {
        self.0.bytes_mut(COUNT).copy_from_slice(&len.to_le_bytes());
    }
}

impl Encoding for Pairs {
    fn name(&self) -> &'static str {
        "pairs"
    }

    #[inline]
    fn len(&self) -> usize {
        let count = &self.0.bytes()[COUNT];
        u16::from_le_bytes([count[0], count[1]]).into()
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    fn validate(&self) -> Result<(), Corrupt> {
        let end = self.iter().last().map_or(COUNT.end, |pair| pair.span().end);
        Corrupt::unless(end == self.0.len(), "a small hash ends within a pair")?;
        let is_found = |pair: Pair<'_>| {
            !pair.tags.contains(&LONG)
                && pair
                    .field()
                    .with_bytes(|field| self.find(Item::compact(field)).is_some())
        };
        Corrupt::unless(self.iter().all(is_found), "a pair has the wrong tag")?;
        let fields: HashSet<_> = self.iter().map(|pair| pair.field().to_vec()).collect();
        let is_counted = fields.len() == self.len() && self.iter().count() == self.len();
        Corrupt::unless(is_counted, "a small hash repeats a field or miscounts them")
    }
}

impl HashEncoding for Pairs {
    fn get(&self, field: &[u8], visit: &mut dyn FnMut(Item<'_>)) {
        self.find(Item::compact(field))
            .inspect(|pair| visit(pair.value()));
    }

    fn insert(
        &mut self,
        field: &[u8],
        value: &[u8],
        settings: &Settings,
    ) -> Result<bool, DoesNotFit> {
        let limits = settings.hash_listpack;
        limits.admit_item(field)?;
        limits.admit_item(value)?;
        let (field, value) = (Item::compact(field), Item::compact(value));
        let ((field_tag, field_size), (value_tag, value_size)) = (measure(field), measure(value));
        let found = self.find(field).map(|pair| pair.span());
        let (is_new, end) = (found.is_none(), self.0.len());
        let len = self.len() + usize::from(is_new);
        limits.admit_count(len)?;
        // Under limits that are wider than this format, the next small rung may take it.
        let len = u16::try_from(len)
            .ok()
            .filter(|_| field_tag != LONG && value_tag != LONG);
        self.set_len(len.ok_or(DoesNotFit::Item)?);
        let pair = self
            .0
            .splice(found.unwrap_or(end..end), TAGS + field_size + value_size);
        pair[..TAGS].copy_from_slice(&[field_tag, value_tag]);
        write(field, &mut pair[TAGS..][..field_size]);
        write(value, &mut pair[TAGS + field_size..]);
        Ok(is_new)
    }

    fn remove(&mut self, field: &[u8]) -> bool {
        let Some(span) = self.find(Item::compact(field)).map(|pair| pair.span()) else {
            return false;
        };
        self.0.splice(span, 0);
        self.set_len(self.len() as u16 - 1);
        true
    }

    fn for_each(&self, visit: &mut dyn FnMut(Item<'_>, Item<'_>) -> Flow) -> Flow {
        self.iter()
            .try_for_each(|pair| visit(pair.field(), pair.value()))
    }

    fn random(&self, rng: &mut Rng, visit: &mut dyn FnMut(Item<'_>, Item<'_>)) {
        self.iter()
            .nth(rng.below(self.len().max(1)))
            .inspect(|pair| visit(pair.field(), pair.value()));
    }

    fn duplicate(&self) -> Box<dyn HashEncoding> {
        Box::new(self.clone())
    }

    fn reserve(&mut self, count: usize, settings: &Settings) -> Result<(), DoesNotFit> {
        settings.hash_listpack.admit_count(count)
    }

    fn prefetch(&self, _: &[u8], _: PrefetchStage) {
        self.0.prefetch();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::choice::Encodings;
    use crate::hash::Hash;

    #[test]
    fn the_bytes_are_those_of_the_diagram() {
        let mut hash = Pairs::default();
        assert_eq!(hash.insert(b"age", b"36", &Settings::default()), Ok(true));
        assert_eq!(hash.0.bytes(), b"\x0c\0\0\0\x01\0\x03\xf7age\x24");
    }

    #[test]
    fn a_listpack_takes_what_the_limits_allow_and_a_tag_cannot_tell() {
        let mut encodings = Encodings::default();
        encodings.hash.choose_small(&["pairs", "listpack"]).unwrap();
        encodings.settings.hash_listpack.value = 1000;
        let mut hash = Hash::new(1, &encodings);
        for (len, name) in [(245, "pairs"), (246, "listpack")] {
            assert!(hash.insert(&vec![b'f'; len], &[b'v'; 245], &encodings));
            assert_eq!(hash.name(), name);
        }
        assert_eq!(hash.read(&[b'f'; 245], |value| value.text_len()), Some(245));
    }
}
