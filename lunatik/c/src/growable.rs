//! Structs that begin with their own size, so that they can gain fields without breaking a compiled caller.
//!
//! An older caller's struct is shorter, and its missing fields read as zero. A newer caller's is longer, and is
//! accepted as long as it leaves at zero the fields that this library does not know.

use std::mem::MaybeUninit;

use crate::status::{Failure, Outcome};

/// A larger size is taken for one that was never set.
const MAX_BYTES: usize = 1024;

/// A struct of that kind. It must not end in padding, where a later field would find an older caller's garbage.
///
/// # Safety
/// It is `repr(C)`, its first field is its size as a `usize`, and zero is a value of every field.
pub(crate) unsafe trait Growable: Sized {
    /// What C calls it.
    const NAME: &str;
}

/// # Safety
/// `given` points to a struct whose `size` is set.
unsafe fn size_given<T: Growable>(given: *const T) -> Outcome<usize> {
    // SAFETY: the caller's promise, and the trait's that the size comes first.
    match unsafe { given.cast::<usize>().read() } {
        size @ 1..=MAX_BYTES if size.is_multiple_of(size_of::<usize>()) => Ok(size),
        size => Err(Failure::argument(format!("the size is {size}; set it to sizeof({})", T::NAME))),
    }
}

/// Null gives the defaults.
///
/// # Safety
/// `given` is null, or points to as many bytes as its `size` says.
pub(crate) unsafe fn read<T: Growable>(given: *const T) -> Outcome<T> {
    let mut known = MaybeUninit::<T>::zeroed();
    // SAFETY: the caller's promise covers `size` bytes, and the trait's covers the fields that stay zero.
    unsafe {
        if !given.is_null() {
            let (size, bytes) = (size_given(given)?, given.cast::<u8>());
            if (size_of::<T>()..size).any(|offset| bytes.add(offset).read() != 0) {
                return Err(Failure::argument(format!("{} sets a field that this library lacks", T::NAME)));
            }
            bytes.copy_to_nonoverlapping(known.as_mut_ptr().cast(), size.min(size_of::<T>()));
        }
        Ok(known.assume_init())
    }
}

/// Fills in all but the size.
///
/// # Safety
/// `place` is null, or points to as many bytes as its `size` says.
pub(crate) unsafe fn write<T: Growable>(place: *mut T, value: &T) -> Outcome {
    if place.is_null() {
        return Err(Failure::null(&format!("the {}", T::NAME)));
    }
    // SAFETY: the caller's promise covers `size` bytes, and no more are written.
    unsafe {
        let (size, bytes) = (size_given(place)?, place.cast::<u8>());
        bytes.write_bytes(0, size);
        bytes.copy_from_nonoverlapping(std::ptr::from_ref(value).cast(), size.min(size_of::<T>()));
        place.cast::<usize>().write(size);
    }
    Ok(())
}
