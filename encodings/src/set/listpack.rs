//! A small set: its members in one listpack, in the order that they came.

use super::SetEncoding;
use crate::encoding::{DoesNotFit, Encoding, PrefetchStage};
use crate::flow::Flow;
use crate::item::Item;
use crate::listpack::{Listpack, encoding_of_rows};
use crate::random::Rng;
use crate::settings::Settings;

#[derive(Clone, Default)]
pub(super) struct ListpackSet(Listpack);

encoding_of_rows!(ListpackSet, 1, |set| set.0.validate_rows(1));

impl SetEncoding for ListpackSet {
    fn contains(&self, member: &[u8]) -> bool {
        self.0.find::<1>(member).is_some()
    }

    fn insert(&mut self, member: &[u8], settings: &Settings) -> Result<bool, DoesNotFit> {
        if self.contains(member) {
            return Ok(false);
        }
        settings.set_listpack.admit_count(self.len() + 1)?;
        settings.set_listpack.admit_item(member)?;
        self.0.admit(member.len())?;
        self.0.push(Item::compact(member));
        Ok(true)
    }

    fn remove(&mut self, member: &[u8]) -> bool {
        self.0
            .find::<1>(member)
            .map(|(_, at)| self.0.remove(at, 1))
            .is_some()
    }

    fn for_each(&self, visit: &mut dyn FnMut(Item<'_>) -> Flow) -> Flow {
        self.0.iter().try_for_each(visit)
    }

    fn random(&self, rng: &mut Rng, visit: &mut dyn FnMut(Item<'_>)) {
        self.0
            .items_from(self.0.seek(rng.below(self.len().max(1))))
            .take(1)
            .for_each(visit);
    }

    fn duplicate(&self) -> Box<dyn SetEncoding> {
        Box::new(self.clone())
    }

    fn reserve(&mut self, count: usize, settings: &Settings) -> Result<(), DoesNotFit> {
        settings.set_listpack.admit_count(count)
    }

    fn prefetch(&self, _: &[u8], _: PrefetchStage) {
        self.0.prefetch();
    }
}
