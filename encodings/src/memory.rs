//! What encodings know of the allocator and the cache.

/// The bytes that an allocation of `size` takes, by jemalloc's default classes: 8, then steps of 16
/// up to 128, then four classes for each doubling.
#[inline]
pub fn allocation_size(size: usize) -> usize {
    match size {
        0 => 0,
        1..=8 => 8,
        9..=128 => size.next_multiple_of(16),
        _ => {
            let mask = (1 << ((size - 1).ilog2() - 2)) - 1;
            (size + mask) & !mask
        }
    }
}

/// The [`allocation_size`] of a vector's buffer, without what its items own.
#[inline]
pub fn buffer_size<T>(items: &Vec<T>) -> usize {
    allocation_size(items.capacity() * size_of::<T>())
}

/// Makes room for `more` items, growing to the next size class and no further, where a `Vec` would double.
#[inline]
pub(crate) fn reserve_class<T>(items: &mut Vec<T>, more: usize) {
    if items.capacity() - items.len() < more {
        items.reserve_exact(
            allocation_size((items.len() + more) * size_of::<T>()) / size_of::<T>() - items.len(),
        );
    }
}

/// Gives back the room of a buffer that is a third empty.
#[inline]
pub(crate) fn shrink_class(bytes: &mut Vec<u8>) {
    if bytes.len() < bytes.capacity() * 2 / 3 {
        bytes.shrink_to(allocation_size(bytes.len()));
    }
}

/// Asks the processor to load the cache line at `address`. Any address will do: nothing is read.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register or memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// Asks for every cache line of a value, without reading it.
#[inline(always)]
pub(crate) fn prefetch_all<T>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    (0..size_of::<T>())
        .step_by(64)
        .chain([size_of::<T>() - 1])
        .for_each(|offset| prefetch(start.wrapping_add(offset)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_round_up_to_their_class() {
        let classes = [
            (1, 8),
            (9, 16),
            (39, 48),
            (128, 128),
            (129, 160),
            (257, 320),
            (4096, 4096),
            (4097, 5120),
        ];
        for (size, class) in classes {
            assert_eq!(allocation_size(size), class);
        }
    }
}
