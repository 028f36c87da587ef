//! A growable run of bytes behind a one-word pointer.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;
use std::slice;

use crate::memory::allocation_size;

/// The bytes of the length.
pub(crate) const PREFIX: usize = size_of::<u32>();

/// Bytes whose first four are their own length, little-endian, as a listpack's are.
///
/// The allocation is that length's [`allocation_size`], so most edits do not call the allocator.
pub(crate) struct Blob(NonNull<u8>);

// SAFETY: it owns its bytes, as a `Box<[u8]>` does.
unsafe impl Send for Blob {}
// SAFETY: nothing changes through a shared borrow.
unsafe impl Sync for Blob {}

impl Blob {
    /// The length, followed by `body`.
    pub(crate) fn new(body: &[u8]) -> Self {
        let len = PREFIX + body.len();
        let (prefix, layout) = (prefix_of(len), layout_of(len));
        // SAFETY: the layout is not empty, and has room for the length and the body.
        unsafe {
            let start = NonNull::new(alloc::alloc(layout))
                .unwrap_or_else(|| alloc::handle_alloc_error(layout));
            start.cast().write(prefix);
            start
                .add(PREFIX)
                .as_ptr()
                .copy_from_nonoverlapping(body.as_ptr(), body.len());
            Self(start)
        }
    }

    /// The length of all its bytes.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        // SAFETY: the allocation is live, and its first four bytes hold its length.
        u32::from_le_bytes(unsafe { self.0.cast().read() }) as usize
    }

    /// All its bytes, the length first.
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: the blob owns `len()` initialised bytes, which cannot change while it is borrowed.
        unsafe { slice::from_raw_parts(self.0.as_ptr(), self.len()) }
    }

    /// The bytes at `range`, which lies after the length.
    #[inline]
    pub(crate) fn bytes_mut(&mut self, range: Range<usize>) -> &mut [u8] {
        self.check(&range);
        // SAFETY: the range lies within the blob, and leaves its length alone.
        unsafe { slice::from_raw_parts_mut(self.0.add(range.start).as_ptr(), range.len()) }
    }

    /// Replaces the bytes at `range`, which lies after the length, by `len` others, for the caller to fill.
    #[inline]
    pub(crate) fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        self.check(&range);
        let old_len = self.len();
        let new_len = (old_len - range.len()).saturating_add(len);
        let prefix = prefix_of(new_len);
        // SAFETY: the allocation is grown before the tail moves up, and shrunk after it moves down. Every
        // byte below the new length is then an old one or zero.
        unsafe {
            if new_len > old_len {
                self.reallocate(old_len, new_len);
                self.0.add(old_len).write_bytes(0, new_len - old_len);
            }
            if new_len != old_len {
                self.0
                    .add(range.start + len)
                    .copy_from(self.0.add(range.end), old_len - range.end);
            }
            if new_len < old_len {
                self.reallocate(old_len, new_len);
            }
            self.0.cast().write(prefix);
        }
        self.bytes_mut(range.start..range.start + len)
    }

    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        allocation_size(self.len())
    }

    /// Starts loading the first cache lines, without reading the length.
    #[inline]
    pub(crate) fn prefetch(&self) {
        (0..3).for_each(|line| crate::memory::prefetch(self.0.as_ptr().wrapping_add(line * 64)));
    }

    #[inline]
    fn check(&self, range: &Range<usize>) {
        assert!(PREFIX <= range.start && range.start <= range.end && range.end <= self.len());
    }

    /// # Safety
    /// The allocation is that of `old_len` bytes.
    #[inline]
    unsafe fn reallocate(&mut self, old_len: usize, new_len: usize) {
        let (old, new) = (layout_of(old_len), layout_of(new_len));
        if old != new {
            // SAFETY: it was allocated with `old`, and `new` is not empty.
            let moved = unsafe { alloc::realloc(self.0.as_ptr(), old, new.size()) };
            self.0 = NonNull::new(moved).unwrap_or_else(|| alloc::handle_alloc_error(new));
        }
    }
}

#[inline]
fn prefix_of(len: usize) -> [u8; PREFIX] {
    u32::try_from(len)
        .expect("the encodings keep a blob under 4 GiB")
        .to_le_bytes()
}

#[inline]
fn layout_of(len: usize) -> Layout {
    Layout::array::<u8>(allocation_size(len)).expect("the encodings keep a blob under 4 GiB")
}

impl Clone for Blob {
    fn clone(&self) -> Self {
        Self::new(&self.bytes()[PREFIX..])
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.0.as_ptr(), layout_of(self.len())) }
    }
}
