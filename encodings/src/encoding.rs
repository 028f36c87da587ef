//! What the encodings of all types have in common.

use std::any::Any;
use std::borrow::Cow;

use crate::defrag::Defrag;
use crate::flow::Flow;

/// The part of an encoding that does not depend on its type.
pub trait Encoding: Any + Send {
    /// The name under which this structure is registered, such as `skiplist`.
    fn name(&self) -> &'static str;

    /// The number of elements, members or fields; for a string, of bytes.
    fn len(&self) -> usize;

    /// Whether it holds nothing.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that it owns, not counting `Self`, in O(1). Each allocation counts as its
    /// [`allocation_size`](crate::allocation_size). It must be exact, in a duplicate too: the clone of a `Vec` may have
    /// another capacity.
    fn heap_bytes(&self) -> usize;

    /// Checks every invariant of the structure. It may be slow.
    fn validate(&self) -> Result<(), Corrupt>;

    /// Moves some of its parts to new allocations. It breaks if more are left for another step.
    #[doc(hidden)]
    fn defragment(&mut self, _defrag: &mut Defrag<'_>) -> Flow {
        Flow::Continue(())
    }
}

/// A write that an encoding refused, having changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DoesNotFit {
    /// The collection has outgrown the encoding, so the value moves straight to the large rung.
    #[error("too many items for this encoding")]
    TooMany,
    /// This item is too long or of the wrong form, so the value moves to the next rung that takes it.
    #[error("this encoding cannot hold the item")]
    Item,
}

/// A broken invariant, in words.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Corrupt(Cow<'static, str>);

impl Corrupt {
    /// Names what is broken.
    pub fn new(what: impl Into<Cow<'static, str>>) -> Self {
        Self(what.into())
    }

    /// Fails with `what` unless the invariant `holds`.
    pub fn unless(holds: bool, what: &'static str) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::new(what)) }
    }
}

/// The way that a walk over an ordered collection goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Towards higher indexes or ranks.
    Forward,
    /// Towards lower ones.
    Backward,
}

/// The steps in which a lookup's memory is asked for, ahead of the lookup. Each step may read what
/// the one before it asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PrefetchStage {
    /// The memory that the member's hash leads to.
    Bucket,
    /// The memory that the bucket points at.
    Entry,
    /// The memory that the entry points at.
    Content,
}
