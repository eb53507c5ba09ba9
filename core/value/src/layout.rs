//! The bits of a handle and the header behind it, which native code reads and writes too.
//!
//! | low byte   | is                      | the other 56 bits                  |
//! |------------|-------------------------|------------------------------------|
//! | `00nnnk00` | a text of n ASCII bytes | the bytes, first lowest            |
//! | `01000000` | an integer in a list    | its bits, in the high half         |
//! | `10000000` | a float in a list       | its bits, in the high half         |
//! | `....0k1c` | a text or a list        | the address of a [`Header`]        |
//! | `....1r1c` | a vector or rotation    | the address of a [`Header`]        |
//!
//! `k` marks a key, `r` a rotation, and `c` a counted object; a constant is not counted. Zero is the
//! empty text and the empty list. A text that fits in its handle is always there, so two handles of which
//! one is unboxed are equal texts only if they are equal bits, `k` apart.

/// The object has a count of references, which a copy of the handle must raise.
pub const COUNTED: u64 = 1;
/// The handle holds an address.
pub const BOXED: u64 = 2;
/// The text was made as a key.
pub const KEY: u64 = 4;
/// With [`BOXED`]: the object is a vector or a rotation.
pub const FLOATS: u64 = 8;
/// With [`FLOATS`]: the object is a rotation.
pub const ROTATION: u64 = 4;
/// Where a boxed handle keeps its address. That may be any byte's, so a header can follow a value's start.
pub const ADDRESS_SHIFT: u32 = 4;
/// The bits that hold it.
pub const ADDRESS: u64 = !0 << ADDRESS_SHIFT;
/// The low byte of an integer item.
pub const INTEGER: u64 = 0x40;
/// The low byte of a float item.
pub const FLOAT: u64 = 0x80;
/// Where an unboxed text keeps its length.
pub const LENGTH_SHIFT: u32 = 3;
/// The most bytes that an unboxed text holds.
pub const SHORT_TEXT: usize = 7;

/// Work on fewer bytes than this is part of an operation's fixed price, and spends no fuel.
pub const FREE_BYTES: usize = 256;

/// What a boxed text counts against the memory limit, beside its bytes.
pub const TEXT_COST: usize = 7;
/// What a list counts, beside its items.
pub const LIST_COST: usize = 11;
/// What an item counts. A boxed vector or rotation counts the rest of its size itself.
pub const ITEM_COST: usize = 8;

/// The start of every boxed object. Its bytes or items follow.
///
/// To drop the first of those, the header moves forward in its block. It stays in the first half, so what is left from
/// it on still gives the block's size.
#[repr(C, packed)]
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// How many handles own it.
    pub references: u32,
    /// Bytes or items in use.
    pub length: u32,
    /// Bytes or items that fit, from the first one in use.
    pub capacity: u32,
    /// Of a text: its bytes less its characters, so zero for ASCII. Of a list: the low halves of all the
    /// items that it has held, or'ed, so that [`COUNTED`] is clear if none needs counting.
    pub summary: u32,
}

/// The size of a [`Header`].
pub const HEADER_BYTES: usize = size_of::<Header>();

#[inline(always)]
pub(crate) fn header(handle: u64) -> *mut Header {
    std::ptr::with_exposed_provenance_mut((handle >> ADDRESS_SHIFT) as usize)
}

#[inline(always)]
pub(crate) fn handle(header: *mut Header, tag: u64) -> u64 {
    (header.expose_provenance() as u64) << ADDRESS_SHIFT | BOXED | tag
}

#[inline(always)]
pub(crate) fn payload<T>(header: *mut Header) -> *mut T {
    header.wrapping_add(1).cast()
}

/// Adds a reference to any kind of handle.
///
/// # Safety
/// The handle is alive. The new reference goes where it takes memory, as in a list or a frame, so that the count
/// stays far from overflow.
#[inline(always)]
pub unsafe fn retain(handle: u64) {
    if handle & COUNTED != 0 {
        // SAFETY: a live counted handle points to a header.
        unsafe { (*header(handle)).references += 1 }
    }
}

/// Adds a reference for safe code, which could forget so many that the count came round to zero.
///
/// # Safety
/// The handle is alive.
#[inline(always)]
pub(crate) unsafe fn retain_checked(handle: u64) {
    if handle & COUNTED != 0 {
        // SAFETY: a live counted handle points to a header.
        let header = unsafe { &mut *header(handle) };
        header.references += 1;
        if (header.references as i32) < 0 {
            std::process::abort();
        }
    }
}

/// Gives up a reference, and says whether it was the last.
///
/// # Safety
/// The caller owns the handle.
#[inline(always)]
pub(crate) unsafe fn release(handle: u64) -> bool {
    // SAFETY: an owned counted handle points to a header whose count includes it.
    handle & COUNTED != 0
        && unsafe {
            (*header(handle)).references -= 1;
            (*header(handle)).references == 0
        }
}

/// Whether the object may be changed in place.
///
/// # Safety
/// The handle is alive.
#[inline(always)]
pub unsafe fn is_unique(handle: u64) -> bool {
    // SAFETY: a live counted handle points to a header.
    handle & COUNTED != 0 && unsafe { (*header(handle)).references == 1 }
}
