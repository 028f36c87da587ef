//! A small hash: fields and values in turn in one listpack, in the order that they came.

use super::HashEncoding;
use crate::encoding::{DoesNotFit, Encoding, PrefetchStage};
use crate::flow::Flow;
use crate::item::Item;
use crate::listpack::{Listpack, encoding_of_rows};
use crate::random::Rng;
use crate::settings::Settings;

#[derive(Clone, Default)]
pub(super) struct ListpackHash(Listpack);

encoding_of_rows!(ListpackHash, 2, |hash| hash.0.validate_rows(2));

impl HashEncoding for ListpackHash {
    fn get(&self, field: &[u8], visit: &mut dyn FnMut(Item<'_>)) {
        if let Some((_, at)) = self.0.find::<2>(field) {
            visit(self.0.read(self.0.skip(at, 1)).0);
        }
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
        self.0.admit(field.len() + value.len())?;
        let found = self.0.find::<2>(field);
        limits.admit_count(self.len() + usize::from(found.is_none()))?;
        match found {
            Some((_, at)) => self.0.replace(self.0.skip(at, 1), Item::compact(value)),
            None => self
                .0
                .insert(self.0.end(), &[Item::compact(field), Item::compact(value)]),
        }
        Ok(found.is_none())
    }

    fn remove(&mut self, field: &[u8]) -> bool {
        self.0
            .find::<2>(field)
            .map(|(_, at)| self.0.remove(at, 2))
            .is_some()
    }

    fn for_each(&self, visit: &mut dyn FnMut(Item<'_>, Item<'_>) -> Flow) -> Flow {
        let mut items = self.0.items_from(Listpack::FIRST);
        std::iter::from_fn(|| items.next_pair()).try_for_each(|(field, value)| visit(field, value))
    }

    fn random(&self, rng: &mut Rng, visit: &mut dyn FnMut(Item<'_>, Item<'_>)) {
        let at = self.0.seek(2 * rng.below(self.len().max(1)));
        if let Some((field, value)) = self.0.items_from(at).next_pair() {
            visit(field, value);
        }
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
