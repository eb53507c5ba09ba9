//! Memory for counted objects: blocks whose size is a power of two, with a few of each small size kept
//! by each thread. A block may be freed on another thread than the one that made it.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};

use crate::layout::Header;
use crate::meter::{self, LARGEST_OBJECT, OutOfMemory, Result};

const SMALLEST: usize = 32;
const ALIGNMENT: usize = 16;
const CLASSES: usize = 8;
const GENEROUS_BYTES: usize = 32 * 1024;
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
    fn peek(&self, class: usize) -> Option<*mut Header> {
        Some(self.free.get(class)?.get()).filter(|block| !block.is_null())
    }

    /// # Safety
    /// `peek` has just given that block.
    #[inline(always)]
    unsafe fn take(&self, class: usize, block: *mut Header) {
        // SAFETY: `release` wrote the next block's address at the start of this one.
        self.free[class].set(unsafe { block.cast::<*mut Header>().read() });
        self.vacancies[class].set(self.vacancies[class].get() + 1);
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
            while let Some(block) = cache.peek(class) {
                cache.from_system.set(cache.from_system.get() - 1);
                // SAFETY: the cache owned the block, and its class gives its size.
                unsafe {
                    cache.take(class, block);
                    alloc::dealloc(block.cast(), layout(SMALLEST << class));
                }
            }
            cache.vacancies[class].set(0);
        }
    });
}

pub(crate) fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, ALIGNMENT).expect("the meter bounds an object's size")
}

/// The size of the block that holds `bytes`, header included.
#[inline(always)]
pub(crate) fn size_for(bytes: usize) -> usize {
    1 << (usize::BITS - ((bytes - 1) | (SMALLEST - 1)).leading_zeros())
}

/// Whether a value may take a larger block than it needs, to move less often. It may while its script holds little.
#[inline(always)]
pub(crate) fn can_spare() -> bool {
    meter::held_bytes() < GENEROUS_BYTES
}

#[inline(always)]
fn class_of(size: usize) -> usize {
    (size.trailing_zeros() - SMALLEST.trailing_zeros()) as usize
}

/// A block of a size that `size_for` gave, for which the script is `charged` so many bytes. It has no header yet.
#[inline(always)]
pub(crate) fn acquire(size: usize, charged: usize) -> Result<*mut Header> {
    let class = class_of(size);
    CACHE.with(
        #[inline(always)]
        |cache| {
            let Some(block) = cache.peek(class) else { return from_system(size, charged) };
            meter::with_current(Ok(()), |meter| meter.admit(charged, size))?;
            // SAFETY: `peek` gave it.
            unsafe { cache.take(class, block) };
            Ok(block)
        },
    )
}

/// Only here is the cap looked at, as a block from the cache takes nothing more from the system.
#[cold]
#[inline(never)]
fn from_system(size: usize, charged: usize) -> Result<*mut Header> {
    if size > LARGEST_OBJECT {
        return Err(OutOfMemory::Limit);
    }
    meter::ensure_available(charged)?;
    meter::ensure_under_cap(size)?;
    // SAFETY: the size is not zero.
    let block = NonNull::new(unsafe { alloc::alloc(layout(size)) }).ok_or(OutOfMemory::Host)?;
    CACHE.with(|cache| cache.from_system.set(cache.from_system.get() + 1));
    meter::with_current(Ok(()), |meter| meter.admit(charged, size)).expect("the bytes are available");
    Ok(block.as_ptr().cast())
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

/// Frees a block, and gives the script so many bytes back.
///
/// # Safety
/// The block came from `acquire` with that size, and nothing refers to it any more.
#[inline(always)]
pub(crate) unsafe fn release(block: *mut Header, size: usize, refunded: usize) {
    meter::with_current((), |meter| meter.discharge(refunded, size));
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
#[inline(never)]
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
