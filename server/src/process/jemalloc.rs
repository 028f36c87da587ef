//! jemalloc, as the engine wants to know it. In the names of its controls, arena 4096 stands for all of them.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_uint};
use std::ptr;

use mortise_engine::{Allocator, AllocatorUsage, SizeClass};
use tikv_jemalloc_sys::mallctl;

/// The controls of jemalloc, for [`Config::set_allocator`](mortise_engine::Config::set_allocator) in a program whose
/// global allocator is [`Jemalloc`](crate::Jemalloc).
#[derive(Clone, Copy, Debug, Default)]
pub struct JemallocControl;

/// # Safety
/// The control `name` has the type `T`.
unsafe fn read<T: Default>(name: &CStr) -> T {
    let (mut value, mut len) = (T::default(), size_of::<T>());
    // SAFETY: it writes at most `len` bytes, which are a `T` by the caller's word.
    unsafe { mallctl(name.as_ptr(), (&raw mut value).cast(), &raw mut len, ptr::null_mut(), 0) };
    value
}

/// # Safety
/// The control `name` has the type `T`.
unsafe fn write<T>(name: &CStr, mut value: T) {
    // SAFETY: it reads a `T`.
    unsafe {
        mallctl(name.as_ptr(), ptr::null_mut(), ptr::null_mut(), (&raw mut value).cast(), size_of::<T>())
    };
}

fn size_class(bin: c_uint) -> SizeClass {
    let figure = |table: &str, field: &str| {
        let name = CString::new(format!("{table}.{bin}.{field}")).expect("it has no zero byte");
        // SAFETY: the four fields below are `size_t`.
        unsafe { read::<usize>(&name) }
    };
    let mut class = SizeClass::default();
    class.size = figure("arenas.bin", "size");
    class.allocated = figure("stats.arenas.4096.bins", "curregs") * class.size;
    let pages = figure("stats.arenas.4096.bins", "curslabs") * figure("arenas.bin", "slab_size");
    class.free = pages.saturating_sub(class.allocated);
    class
}

impl Allocator for JemallocControl {
    fn name(&self) -> String {
        // SAFETY: the version is a pointer to a static C string, and is always there.
        let version = unsafe { CStr::from_ptr(read::<*const c_char>(c"version")) }.to_string_lossy();
        format!("jemalloc-{}", version.split('-').next().unwrap_or_default())
    }

    fn usage(&self) -> AllocatorUsage {
        let mut usage = AllocatorUsage::default();
        // SAFETY: the epoch is a `uint64_t`, and writing it refreshes the others, which are all `size_t`.
        unsafe {
            write(c"epoch", 1_u64);
            usage.allocated = read(c"stats.allocated");
            usage.active = read(c"stats.active");
            usage.idle = read::<usize>(c"stats.arenas.4096.pdirty") * read::<usize>(c"arenas.page");
        }
        // SAFETY: the count of bins is an `unsigned`.
        usage.classes = (0..unsafe { read::<c_uint>(c"arenas.nbins") }).map(size_class).collect();
        usage
    }

    fn purge(&self) {
        // SAFETY: this control takes and gives nothing.
        unsafe {
            mallctl(c"arena.4096.purge".as_ptr(), ptr::null_mut(), ptr::null_mut(), ptr::null_mut(), 0)
        };
    }

    fn packing(&self, work: &mut dyn FnMut()) {
        const CACHE: &CStr = c"thread.tcache.enabled";
        // SAFETY: the control is a `bool`.
        unsafe {
            let was_enabled = read::<bool>(CACHE);
            write(CACHE, false);
            work();
            write(CACHE, was_enabled);
        }
    }
}
