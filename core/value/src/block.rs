//! Memory for counted objects: blocks whose size is a power of two, with a few of each small size kept
//! by each thread. A block may be freed on another thread than the one that made it.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};

use crate::layout::Header;
use crate::meter::{self, OutOfMemory, Result};

const SMALLEST: usize = 32;
const CLASSES: usize = 8;
/// A block that is kept would hide its use after being freed from a fuzzer's sanitizer.
const KEPT_OF_EACH: u32 = if cfg!(fuzzing) { 0 } else { 128 };

struct Cache {
    free: [Cell<*mut Header>; CLASSES],
    /// How many more blocks each class takes. Zero until a `Drain` is sure to run, and after it has.
    vacancies: [Cell<u32>; CLASSES],
    /// How many blocks of each class it may keep. That is settled when the first is freed.
    capacity: Cell<Option<u32>>,
    from_system: Cell<isize>,
}

/// Empties the cache when its thread ends. It stands apart so that using the cache needs no check.
struct Drain;

thread_local! {
    static CACHE: Cache = const {
        Cache {
            free: [const { Cell::new(ptr::null_mut()) }; CLASSES],
            vacancies: [const { Cell::new(0) }; CLASSES],
            capacity: Cell::new(None),
            from_system: Cell::new(0),
        }
    };
    static DRAIN: Drain = const { Drain };
}

impl Cache {
    #[inline(always)]
    fn take(&self, class: usize) -> Option<*mut Header> {
        let block = self.free.get(class)?.get();
        if block.is_null() {
            return None;
        }
        // SAFETY: `release` wrote the next block's address at the start of this one.
        self.free[class].set(unsafe { block.cast::<*mut Header>().read() });
        self.vacancies[class].set(self.vacancies[class].get() + 1);
        Some(block)
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        keep_no_blocks();
    }
}

/// Makes this thread give every freed block straight back to the allocator, where a memory checker sees it.
pub fn keep_no_blocks() {
    CACHE.with(|cache| {
        cache.capacity.set(Some(0));
        for class in 0..CLASSES {
            while let Some(block) = cache.take(class) {
                cache.from_system.set(cache.from_system.get() - 1);
                // SAFETY: the cache owned the block, and its class gives its size.
                unsafe { alloc::dealloc(block.cast(), layout(SMALLEST << class)) }
            }
            cache.vacancies[class].set(0);
        }
    });
}

pub(crate) fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, align_of::<Header>()).expect("the meter bounds an object's size")
}

/// The size of the block that holds `bytes`, header included.
#[inline(always)]
pub(crate) fn size_for(bytes: usize) -> usize {
    1 << (usize::BITS - ((bytes - 1) | (SMALLEST - 1)).leading_zeros())
}

#[inline(always)]
fn class_of(size: usize) -> usize {
    (size.trailing_zeros() - SMALLEST.trailing_zeros()) as usize
}

/// A block of a size that `size_for` gave, which starts with `header`. Without one, the bytes that were
/// `charged` for it are refunded.
#[inline(always)]
pub(crate) fn acquire(size: usize, header: Header, charged: usize) -> Result<*mut Header> {
    let block = match CACHE.with(|cache| cache.take(class_of(size))) {
        Some(block) => block,
        None => from_system(size, charged).ok_or(OutOfMemory::Host)?.as_ptr(),
    };
    meter::count_allocated(size);
    // SAFETY: the block is ours, aligned, and larger than a header.
    unsafe { block.write(header) };
    Ok(block)
}

/// Only here is the cap looked at, as a block from the cache takes nothing more from the system.
#[cold]
fn from_system(size: usize, charged: usize) -> Option<NonNull<Header>> {
    // SAFETY: the size is not zero.
    let allocate = |()| NonNull::new(unsafe { alloc::alloc(layout(size)) }.cast());
    let block = meter::ensure_under_cap(size).ok().and_then(allocate);
    match block {
        Some(_) => CACHE.with(|cache| cache.from_system.set(cache.from_system.get() + 1)),
        None => meter::refund(charged),
    }
    block
}

pub(crate) fn allocate(size: usize) -> *mut Header {
    assert!(size >= size_of::<Header>());
    // SAFETY: the size is not zero.
    let block = unsafe { alloc::alloc(layout(size)) };
    if block.is_null() {
        alloc::handle_alloc_error(layout(size));
    }
    block.cast()
}

/// # Safety
/// The block came from `acquire` with that size, and nothing refers to it any more.
#[inline(always)]
pub(crate) unsafe fn release(block: *mut Header, size: usize) {
    meter::count_freed(size);
    let class = class_of(size);
    CACHE.with(|cache| match cache.vacancies.get(class) {
        Some(vacancies) if vacancies.get() > 0 => {
            vacancies.set(vacancies.get() - 1);
            // SAFETY: the caller gave the block up, so its start is free to hold the link.
            unsafe { block.cast::<*mut Header>().write(cache.free[class].replace(block)) }
        }
        // SAFETY: the caller's promise.
        _ => unsafe { to_system(cache, block, size) },
    });
}

/// # Safety
/// As for [`release`].
#[cold]
unsafe fn to_system(cache: &Cache, block: *mut Header, size: usize) {
    if cache.capacity.get().is_none() {
        let capacity = DRAIN.try_with(|_| KEPT_OF_EACH).unwrap_or(0);
        cache.capacity.set(Some(capacity));
        cache.vacancies.iter().for_each(|vacancies| vacancies.set(capacity));
    }
    cache.from_system.set(cache.from_system.get() - 1);
    // SAFETY: the caller of `release` promises the block's origin and size.
    unsafe { alloc::dealloc(block.cast(), layout(size)) }
}

/// The counted objects made on this thread, less those freed on it. Tests find leaks with it.
pub fn live_objects() -> isize {
    CACHE.with(|cache| {
        let kept = |vacancies: &Cell<u32>| (cache.capacity.get().unwrap_or(0) - vacancies.get()) as isize;
        cache.from_system.get() - cache.vacancies.iter().map(kept).sum::<isize>()
    })
}
