//! Moves the parts of a collection to new allocations, a few in each step.
//!
//! A structure names its parts through nested calls of [`Defrag::each`]. When a step has done its share of work, the
//! calls unwind and leave their indexes as a path, from which the next step goes on. The structure may change between
//! two steps: a part is then passed over or visited twice, which does no harm.
//!
//! A moved allocation keeps its size, so no count of memory changes.

use std::sync::Arc;

use crate::flow::Flow;
use crate::memory::{allocation_size, buffer_size};

/// The work in reaching a part, as so many bytes copied.
const PART_COST: usize = 64;

/// Whether an allocation that takes so many bytes lies in pages with others.
pub fn shares_pages(bytes: usize) -> bool {
    !bytes.is_multiple_of(4096)
}

/// One step over a collection.
pub struct Defrag<'a> {
    /// The index at each level where the last step stopped, the outermost last.
    path: &'a mut Vec<usize>,
    is_fragmented: &'a dyn Fn(usize) -> bool,
    budget: usize,
    /// The work so far, as so many bytes copied.
    pub work: usize,
    /// The memory of the allocations that it has looked at.
    pub passed: usize,
    /// The memory of those that it has moved.
    pub moved: usize,
}

impl<'a> Defrag<'a> {
    /// A step of about `budget` bytes of work from `path` on, which is empty at first. It moves the allocations whose
    /// size `is_fragmented` accepts.
    pub fn new(
        path: &'a mut Vec<usize>,
        budget: usize,
        is_fragmented: &'a dyn Fn(usize) -> bool,
    ) -> Self {
        Self {
            path,
            is_fragmented,
            budget: budget.max(1),
            work: 0,
            passed: 0,
            moved: 0,
        }
    }

    /// Visits the parts `0..count` that are still to come. It breaks when the step is over.
    ///
    /// A visit calls this at most once, directly or not, and moves its own allocations only after that call.
    pub fn each(&mut self, count: usize, mut visit: impl FnMut(&mut Self, usize) -> Flow) -> Flow {
        for index in self.path.pop().unwrap_or(0)..count {
            if self.work >= self.budget || visit(self, index).is_break() {
                self.path.push(index);
                return Flow::Break(());
            }
            self.path.clear();
            self.work += PART_COST;
        }
        self.path.clear();
        Flow::Continue(())
    }

    /// Moves a vector's buffer.
    pub fn vec<T>(&mut self, items: &mut Vec<T>) {
        if self.should_move(buffer_size(items)) {
            let mut moved = Vec::with_capacity(items.capacity());
            moved.append(items);
            *items = moved;
        }
    }

    /// Moves a boxed slice.
    pub fn slice<T>(&mut self, items: &mut Box<[T]>) {
        let mut vec = std::mem::take(items).into_vec();
        self.vec(&mut vec);
        *items = vec.into();
    }

    /// Moves a box.
    pub fn boxed<T: Default>(&mut self, boxed: &mut Box<T>) {
        if self.should_move(allocation_size(size_of::<T>())) {
            let value = std::mem::take(&mut **boxed);
            drop(std::mem::replace(boxed, Box::new(value)));
        }
    }

    /// Has `visit` move what an `Arc`'s content owns, and then moves the `Arc`. One that is shared stays as it is.
    pub fn arc<T: Default>(
        &mut self,
        arc: &mut Arc<T>,
        visit: impl FnOnce(&mut Self, &mut T) -> Flow,
    ) -> Flow {
        let Some(content) = Arc::get_mut(arc) else {
            return Flow::Continue(());
        };
        visit(self, content)?;
        if self.should_move(allocation_size(2 * size_of::<usize>() + size_of::<T>())) {
            *arc = Arc::new(std::mem::take(content));
        }
        Flow::Continue(())
    }

    /// Counts an allocation that takes so many bytes, and says whether the caller should move it.
    pub fn should_move(&mut self, bytes: usize) -> bool {
        self.passed += bytes;
        let should_move = shares_pages(bytes) && (self.is_fragmented)(bytes);
        if should_move {
            self.moved += bytes;
            self.work += bytes;
        }
        should_move
    }
}
