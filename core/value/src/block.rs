//! Memory for counted objects: blocks that are charged to the running script, and come from the thread's
//! [cache](crate::cache) or from the system. A block may be freed on another thread than the one that made it.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

pub(crate) use crate::cache::size_for;
use crate::layout::Header;
use crate::meter::{self, LARGEST_OBJECT, Meter, OutOfMemory, Result, with_thread};

const ALIGNMENT: usize = 16;
/// A block that is kept would hide its use after being freed from a fuzzer's sanitizer.
const KEPT_OF_EACH: u32 = if cfg!(fuzzing) { 0 } else { 128 };

/// Empties the cache when its thread ends. It stands apart so that using the cache needs no check.
struct Drain;

thread_local! {
    static DRAIN: Drain = const { Drain };
    static FROM_SYSTEM: Cell<isize> = const { Cell::new(0) };
}

impl Drop for Drain {
    fn drop(&mut self) {
        keep_no_blocks();
    }
}

/// Makes this thread give every freed block straight back to the allocator, where a memory checker sees it.
pub fn keep_no_blocks() {
    // SAFETY: the cache gives up blocks that came from `acquire`.
    with_thread(|thread| thread.cache.reset(0, |block, size| unsafe { to_system(block, size) }));
}

pub(crate) fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, ALIGNMENT).expect("the meter bounds an object's size")
}

/// See [`Meter::can_spare`].
#[inline(always)]
pub(crate) fn can_spare() -> bool {
    meter::with_current(true, Meter::can_spare)
}

/// A block of a size that `size_for` gave, for which the script is `charged` so many bytes. It has no header yet.
#[inline(always)]
pub(crate) fn acquire(size: usize, charged: usize) -> Result<*mut Header> {
    match try_acquire(size, charged) {
        Some(block) => Ok(block),
        None => from_system(size, charged),
    }
}

/// The same, if the cache has one and the script has the memory.
#[inline(always)]
pub(crate) fn try_acquire(size: usize, charged: usize) -> Option<*mut Header> {
    with_thread(
        #[inline(always)]
        |thread| {
            let is_admitted = || thread.meter().is_none_or(|meter| meter.admit(charged, size).is_ok());
            thread.cache.take(size, is_admitted).map(NonNull::as_ptr)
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
    FROM_SYSTEM.set(FROM_SYSTEM.get() + 1);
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
    with_thread(
        #[inline(always)]
        |thread| {
            thread.meter().inspect(|meter| meter.discharge(refunded, size));
            // SAFETY: the caller's promise.
            unsafe {
                if !thread.cache.keep(block, size) {
                    overflow(block, size);
                }
            }
        },
    );
}

/// # Safety
/// As for [`release`].
#[cold]
#[inline(never)]
unsafe extern "C" fn overflow(block: *mut Header, size: usize) {
    with_thread(|thread| {
        if !thread.cache.has_capacity() {
            thread.cache.reset(DRAIN.try_with(|_| KEPT_OF_EACH).unwrap_or(0), |_, _| {});
        }
    });
    // SAFETY: the caller's promise.
    unsafe { to_system(block, size) }
}

/// # Safety
/// As for [`release`].
unsafe fn to_system(block: *mut Header, size: usize) {
    FROM_SYSTEM.set(FROM_SYSTEM.get() - 1);
    // SAFETY: the caller's promise.
    unsafe { alloc::dealloc(block.cast(), layout(size)) }
}

/// The counted objects made on this thread, less those freed on it. Tests find leaks with it.
pub fn live_objects() -> isize {
    FROM_SYSTEM.get() - with_thread(|thread| thread.cache.count()) as isize
}
