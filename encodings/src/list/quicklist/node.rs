//! A node of the quicklist.

use std::borrow::Cow;
use std::sync::Arc;

use crate::listpack::{self, Listpack};
use crate::{Corrupt, Direction, Flow, Item, allocation_size, lzf};

/// Compression must save this many bytes to be worth the reader's while.
const LEAST_SAVING: usize = 8;

#[derive(Clone)]
enum Content {
    Packed(Listpack),
    /// One element that is too long for a listpack.
    Plain(Box<[u8]>),
    /// Either of the others.
    Compressed(Box<[u8]>),
}

/// Some consecutive elements. Its clones share them until one is changed.
#[derive(Clone)]
pub(super) struct Node {
    content: Arc<Content>,
    /// The size of the content when it is not compressed.
    size: usize,
    count: u32,
    is_plain: bool,
    /// Whether compression has been tried since the last change.
    was_tried: bool,
}

impl Node {
    pub(super) fn packed(listpack: Listpack) -> Self {
        let (size, count) = (listpack.as_bytes().len(), listpack.len() as u32);
        Self { content: Arc::new(Content::Packed(listpack)), size, count, is_plain: false, was_tried: false }
    }

    pub(super) fn plain(element: &[u8]) -> Self {
        let content = Arc::new(Content::Plain(element.into()));
        Self { content, size: element.len(), count: 1, is_plain: true, was_tried: false }
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.count as usize
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.is_plain
    }

    #[inline]
    pub(super) fn is_compressed(&self) -> bool {
        matches!(*self.content, Content::Compressed(_))
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        let bytes = if let Content::Compressed(bytes) = &*self.content { bytes.len() } else { self.size };
        allocation_size(2 * size_of::<usize>() + size_of::<Content>()) + allocation_size(bytes)
    }

    /// Visits elements from `index` on, until `visit` breaks.
    pub(super) fn walk(
        &self,
        index: usize,
        direction: Direction,
        visit: &mut dyn FnMut(Item<'_>) -> Flow,
    ) -> Flow {
        match &*self.readable() {
            Content::Packed(listpack) => listpack.walk(index, direction, visit),
            Content::Plain(element) | Content::Compressed(element) => visit(Item::Bytes(element)),
        }
    }

    /// Changes the listpack of a node that is not plain, and leaves it uncompressed.
    #[inline]
    pub(super) fn edit<R>(&mut self, edit: impl FnOnce(&mut Listpack) -> R) -> R {
        self.decompress();
        let Content::Packed(listpack) = Arc::make_mut(&mut self.content) else {
            unreachable!("a plain node is replaced whole");
        };
        let result = edit(listpack);
        (self.size, self.count, self.was_tried) = (listpack.as_bytes().len(), listpack.len() as u32, false);
        result
    }

    pub(super) fn compress(&mut self) {
        if std::mem::replace(&mut self.was_tried, true) {
            return;
        }
        let bytes = match &*self.content {
            Content::Packed(listpack) => listpack.as_bytes(),
            Content::Plain(element) => element,
            Content::Compressed(_) => return,
        };
        let mut compressed = Vec::new();
        if lzf::compress(bytes, bytes.len().saturating_sub(LEAST_SAVING), &mut compressed) {
            self.content = Arc::new(Content::Compressed(compressed.into()));
        }
    }

    #[inline]
    pub(super) fn decompress(&mut self) {
        if let Cow::Owned(content) = self.readable() {
            (self.content, self.was_tried) = (Arc::new(content), false);
        }
    }

    pub(super) fn validate(&self) -> Result<(), Corrupt> {
        let (count, size) = match &*self.readable() {
            Content::Packed(pack) => {
                listpack::validate(pack.as_bytes()).map(|()| (pack.len(), pack.as_bytes().len()))?
            }
            Content::Plain(element) | Content::Compressed(element) => (1, element.len()),
        };
        Corrupt::unless(
            count > 0 && (count, size) == (self.count(), self.size),
            "a node is empty or miscounted",
        )
    }

    /// The content, never compressed.
    #[inline]
    fn readable(&self) -> Cow<'_, Content> {
        let Content::Compressed(compressed) = &*self.content else { return Cow::Borrowed(&self.content) };
        let bytes = lzf::decompress(compressed, self.size).expect("the node compressed these bytes itself");
        Cow::Owned(if self.is_plain {
            Content::Plain(bytes.into())
        } else {
            Content::Packed(Listpack::from_trusted(&bytes))
        })
    }
}
