//! The boxes that C holds as handles, and the places that it gives for results.

use std::ffi::c_int;
use std::ptr;

use crate::status::{Failure, Outcome, report};

/// Gives the caller a new handle, or null if `make` fails.
///
/// # Safety
/// `place` is null, or may be written.
pub(crate) unsafe fn create<T>(place: *mut *mut T, make: impl FnOnce() -> Outcome<T>) -> c_int {
    // SAFETY: the caller's promise.
    report(|| unsafe {
        put(place, ptr::null_mut(), "the place for the handle")?;
        place.write(Box::into_raw(Box::new(make()?)));
        Ok(())
    })
}

/// # Safety
/// `handle` is null, or came from [`create`] and is not used again.
pub(crate) unsafe fn take<T>(handle: *mut T, what: &str) -> Outcome<T> {
    // SAFETY: the caller's promise.
    if handle.is_null() { Err(Failure::null(what)) } else { Ok(*unsafe { Box::from_raw(handle) }) }
}

/// # Safety
/// As for [`take`].
pub(crate) unsafe fn delete<T>(handle: *mut T) {
    if !handle.is_null() {
        // SAFETY: the caller's promise.
        report(|| unsafe { take(handle, "the handle") }.map(drop));
    }
}

/// # Safety
/// `pointer` is null, or valid while the result is in use.
#[inline(always)]
pub(crate) unsafe fn borrow<'a, T>(pointer: *const T, what: &str) -> Outcome<&'a T> {
    // SAFETY: the caller's promise.
    unsafe { pointer.as_ref() }.ok_or_else(|| Failure::null(what))
}

/// # Safety
/// As for [`borrow`], and nothing else uses it meanwhile.
#[inline(always)]
pub(crate) unsafe fn borrow_mut<'a, T>(pointer: *mut T, what: &str) -> Outcome<&'a mut T> {
    // SAFETY: the caller's promise.
    unsafe { pointer.as_mut() }.ok_or_else(|| Failure::null(what))
}

/// # Safety
/// `place` is null, or may be written. It need not be initialised.
#[inline(always)]
pub(crate) unsafe fn put<T>(place: *mut T, value: T, what: &str) -> Outcome {
    if place.is_null() {
        return Err(Failure::null(what));
    }
    // SAFETY: the caller's promise.
    unsafe { place.write(value) };
    Ok(())
}
