//! An ordered set of integers: which container one belongs to, and how runs are cut and joined.

use super::container::{Block, Container, Inserted, RUN_MOST};
use crate::counted::{Leaf, LeafId, Tree};
use crate::defrag::Defrag;
use crate::encoding::{Corrupt, Direction};
use crate::flow::Flow;

/// Two runs join when together they have no more members, well short of the next cut.
const JOIN_AT: usize = RUN_MOST / 2;
/// A prefetch searches the tree, which costs more than it saves until the containers outgrow the cache.
const PREFETCH_FROM: usize = 16 << 20;

#[derive(Clone, Default)]
pub(super) struct Integers(Tree<Container>);

impl Integers {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    pub(super) fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        self.0.defragment(defrag, |defrag, container| {
            match container {
                Container::Run(run) => run.defragment(defrag),
                Container::Array(_, array) => array.defragment(defrag),
                // It has its pages to itself.
                Container::Bitmap(..) => defrag.passed += container.heap_bytes(),
            }
            Flow::Continue(())
        })
    }

    /// The last container that starts no later than the block of `number`, or else the first.
    #[inline]
    fn find(&self, number: i64) -> Option<LeafId> {
        // No key lies between two blocks, so there is no tie to break.
        self.0.search(Block::of(number).key() + 0.5, |_| true)
    }

    #[inline]
    pub(super) fn contains(&self, number: i64) -> bool {
        self.find(number)
            .is_some_and(|id| self.0.leaf(id).contains(number))
    }

    /// How many members are below `number`.
    pub(super) fn rank(&self, number: i64) -> usize {
        self.find(number)
            .map_or(0, |id| self.0.rank_of(id) + self.0.leaf(id).rank(number))
    }

    /// The member of this rank.
    pub(super) fn get(&self, rank: usize) -> Option<i64> {
        let mut found = None;
        let _ = self.walk(rank, |number| {
            found = Some(number);
            Flow::Break(())
        });
        found
    }

    /// Visits the members from this rank on.
    #[inline]
    pub(super) fn walk(&self, rank: usize, mut visit: impl FnMut(i64) -> Flow) -> Flow {
        let Some((id, mut rank)) = self.0.locate(rank) else {
            return Flow::Continue(());
        };
        let mut containers = self.0.walk(Some(id), Direction::Forward);
        containers.try_for_each(|container| container.walk(std::mem::take(&mut rank), &mut visit))
    }

    pub(super) fn insert(&mut self, number: i64) -> bool {
        let id = match self.home_for(number) {
            Ok(id) => id,
            Err(previous) => {
                self.0.insert(previous, Container::run(vec![number]));
                return true;
            }
        };
        match self.0.edit(id, |container| container.insert(number)) {
            Inserted::Nothing => return false,
            Inserted::Member => {}
            Inserted::Overflow(rank) => self.cut(id, rank),
            Inserted::Crowd(ranks) => {
                self.cut(id, ranks.end);
                if ranks.start == 0 {
                    self.0
                        .edit(id, |run| *run = Container::array(run.as_run().items()));
                } else {
                    let crowd = self.0.edit(id, |run| run.as_run().split_off(ranks.start));
                    self.0.insert(Some(id), Container::array(&crowd));
                }
            }
        }
        true
    }

    /// The container that takes `number`, or else the one that a new run must follow.
    #[inline]
    fn home_for(&self, number: i64) -> Result<LeafId, Option<LeafId>> {
        let id = self.find(number).ok_or(None)?;
        match self.0.leaf(id) {
            container if container.admits(number) => Ok(id),
            container if Block::of(number) < container.first_block() => Err(None),
            _ => self.run_beside(id, Direction::Forward).ok_or(Some(id)),
        }
    }

    fn run_beside(&self, id: LeafId, direction: Direction) -> Option<LeafId> {
        self.0
            .neighbour(id, direction)
            .filter(|&other| self.0.leaf(other).is_run())
    }

    /// Moves the members of a run, from `rank` on, to a new one.
    fn cut(&mut self, id: LeafId, rank: usize) {
        if rank < self.0.leaf(id).len() {
            let upper = self.0.edit(id, |run| run.as_run().split_off(rank));
            self.0.insert(Some(id), Container::run(upper));
        }
    }

    pub(super) fn remove(&mut self, number: i64) -> bool {
        let Some(id) = self.find(number) else {
            return false;
        };
        let was_there = self.0.edit(id, |container| container.remove(number));
        match self.0.leaf(id) {
            container if container.len() == 0 => drop(self.0.remove(id)),
            container if was_there && container.is_run() && container.len() < JOIN_AT => {
                self.join(id)
            }
            _ => {}
        }
        was_there
    }

    /// Joins a run with a neighbour, if both are short.
    fn join(&mut self, id: LeafId) {
        let pairs = [
            self.run_beside(id, Direction::Backward)
                .map(|previous| [previous, id]),
            self.run_beside(id, Direction::Forward)
                .map(|next| [id, next]),
        ];
        let fits = |pair: &[LeafId; 2]| {
            pair.iter().map(|&id| self.0.leaf(id).len()).sum::<usize>() <= JOIN_AT
        };
        if let Some([lower, upper]) = pairs.into_iter().flatten().find(fits) {
            let mut taken = self.0.remove(upper);
            let lower = if lower == self.0.next_id() {
                upper
            } else {
                lower
            };
            self.0
                .edit(lower, |run| run.as_run().extend(taken.as_run().items()));
        }
    }

    #[inline]
    pub(super) fn prefetch(&self, number: i64) {
        if self.heap_bytes() >= PREFETCH_FROM {
            self.find(number)
                .inspect(|&id| self.0.leaf(id).prefetch(number));
        }
    }

    pub(super) fn containers(&self) -> impl Iterator<Item = &Container> {
        self.0.walk(self.0.first(), Direction::Forward)
    }

    pub(super) fn validate(&self) -> Result<(), Corrupt> {
        self.0.validate()?;
        let mut last = None;
        self.containers().try_for_each(|container| {
            let before = last.replace(container.validate()?);
            Corrupt::unless(
                before < Some(container.first_block()),
                "containers share a block, or are out of order",
            )
        })
    }
}
