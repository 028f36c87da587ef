//! An allocator that counts, so that `heap_bytes` is checked against the truth.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::memory::allocation_size;

thread_local! {
    static FREED: Cell<usize> = const { Cell::new(0) };
    static LIVE: Cell<isize> = const { Cell::new(0) };
}

fn count_live(freed: usize, allocated: usize) {
    LIVE.set(LIVE.get() - allocation_size(freed) as isize + allocation_size(allocated) as isize);
}

/// The system's allocator, with a count of what each thread allocates and frees. The kit needs it to be the global one.
pub struct CountingAllocator;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count_live(0, layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        count_live(layout.size(), 0);
        FREED.set(FREED.get().wrapping_add(allocation_size(layout.size())));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(start, layout) }
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count_live(layout.size(), size);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.realloc(start, layout, size) }
    }
}

/// The memory that this thread has allocated, less what it has freed.
#[doc(hidden)]
pub fn live_bytes() -> isize {
    LIVE.get()
}

/// The memory that dropping `value` gives back.
#[doc(hidden)]
pub fn freed_by<T>(value: T) -> usize {
    let measure = |action: &mut dyn FnMut()| {
        let before = FREED.get();
        action();
        FREED.get().wrapping_sub(before)
    };
    let is_counting = measure(&mut || drop(std::hint::black_box(Box::new(0_u8)))) > 0;
    assert!(
        is_counting,
        "the kit needs `#[global_allocator] static A: CountingAllocator = CountingAllocator;`"
    );
    let mut value = Some(value);
    measure(&mut || drop(value.take()))
}
