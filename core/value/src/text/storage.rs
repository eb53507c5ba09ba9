//! A text's block: what has been cut off its front, the header, the bytes and their spare capacity. A large block ends
//! with room for [breadcrumbs](super::index).

use crate::block;
use crate::bytes::CHUNK;
use crate::layout::{self, HEADER_BYTES, Header, SHORT_TEXT, TEXT_COST};
use crate::meter::{Result, spend_on_bytes};

/// A new block leaves this much spare, so that a short text is appended with one unconditional store.
pub(crate) const SLACK: usize = 8;

/// Most texts have a block of this size. Where that is tested for, nothing has to wait for a size to be worked out.
pub(crate) const COMMON_BLOCK: usize = 64;
/// The most bytes for which it is taken.
const LONGEST_IN_COMMON_BLOCK: usize = COMMON_BLOCK - HEADER_BYTES - SLACK;

pub(super) const CHARACTERS_PER_CRUMB: usize = 64;

/// The largest block that has no room for breadcrumbs.
const UNINDEXED_BYTES: usize = 256;

/// A sixteenth of any larger block.
#[inline(always)]
fn crumb_bytes(size: usize) -> usize {
    (size / 16) & !31
}

#[inline(always)]
pub(crate) fn takes_common_block(length: usize) -> bool {
    (SHORT_TEXT + 1..=LONGEST_IN_COMMON_BLOCK).contains(&length)
}

#[inline(always)]
pub(crate) fn size_for(length: usize) -> usize {
    let bytes = HEADER_BYTES + length + SLACK;
    let size = if takes_common_block(length) { COMMON_BLOCK } else { block::size_for(bytes) };
    if bytes + crumb_bytes(size) > size { 2 * size } else { size }
}

#[inline(always)]
fn size_of(header: &Header) -> usize {
    block::size_for(HEADER_BYTES + header.capacity as usize)
}

/// Whether a text may stay in its block when it loses `front` bytes there and keeps `length`. The header must stay in the
/// block's first half, and the block must not be too empty.
#[inline(always)]
pub(crate) fn may_cut(
    header: &Header,
    front: usize,
    length: usize,
    can_spare: impl FnOnce() -> bool,
) -> bool {
    let is_roomy = is_small(header) && can_spare() || size_of(header) <= 4 * (TEXT_COST + length);
    stays_in_first_half(header, front) && is_roomy
}

/// Whether its block has no room for breadcrumbs.
#[inline(always)]
pub(crate) fn is_small(header: &Header) -> bool {
    HEADER_BYTES + header.capacity as usize <= UNINDEXED_BYTES
}

/// Whether the header does, when it moves over so many bytes.
#[inline(always)]
pub(crate) fn stays_in_first_half(header: &Header, front: usize) -> bool {
    let before = HEADER_BYTES + header.capacity as usize - 1;
    let after = before - front;
    before ^ after < after
}

/// Leaves a text with those bytes alone, and gives its header, which has moved over what is cut off the front.
///
/// # Safety
/// The text is unique, and [may be cut](may_cut) so. The bytes are whole characters, with that excess.
#[inline(always)]
pub(crate) unsafe fn cut(header: *mut Header, start: usize, length: usize, excess: u32) -> *mut Header {
    // SAFETY: the caller's promise.
    unsafe {
        forget_crumbs_after(header, if start == 0 { length - excess as usize } else { 0 });
        cut_small(header, start, length, excess)
    }
}

/// # Safety
/// As for [`cut`], and the text has no breadcrumbs to forget.
#[inline(always)]
pub(crate) unsafe fn cut_small(header: *mut Header, start: usize, length: usize, excess: u32) -> *mut Header {
    // SAFETY: the caller's promise.
    unsafe {
        let (moved, capacity) = (header.byte_add(start), (*header).capacity - start as u32);
        moved.write(Header { references: 1, length: length as u32, capacity, summary: excess });
        moved
    }
}

/// How many spare bytes a text of that length gets that has moved to take a tail. It is likely to grow again.
#[inline(always)]
pub(crate) fn spare(length: usize, was_unique: bool, can_spare: bool) -> usize {
    match (was_unique, can_spare) {
        (true, true) => length.min(128).max(length / 4),
        (true, false) => length / 4,
        (false, _) => 24 * usize::from(can_spare),
    }
}

/// How many bytes follow the capacity.
#[inline(always)]
pub(crate) fn trailing_bytes(header: &Header) -> usize {
    crumb_bytes(size_of(header))
}

/// That of a new text in a block of that size.
#[inline(always)]
pub(crate) fn header(length: usize, excess: u32, size: usize) -> Header {
    let capacity = (size - crumb_bytes(size) - HEADER_BYTES) as u32;
    Header { references: 1, length: length as u32, capacity, summary: excess }
}

/// The count of a text's breadcrumbs, which they follow, if its block has room for any.
///
/// # Safety
/// The header is a live text's. If that is a constant, it is not ASCII.
#[inline(always)]
pub(super) unsafe fn crumbs(header: *mut Header) -> Option<*mut u32> {
    // SAFETY: the caller's promise.
    unsafe {
        let end = layout::payload::<u8>(header).add((*header).capacity as usize);
        (HEADER_BYTES + (*header).capacity as usize > UNINDEXED_BYTES).then_some(end.cast())
    }
}

/// For a change that keeps only so many characters in their places.
///
/// # Safety
/// The text is unique.
#[inline(always)]
pub(super) unsafe fn forget_crumbs_after(header: *mut Header, characters: usize) {
    // SAFETY: the caller's promise. An ASCII text may still have crumbs from before a cut.
    unsafe {
        if let Some(count) = crumbs(header) {
            *count = (*count).min((characters / CHARACTERS_PER_CRUMB) as u32);
        }
    }
}

/// A text whose bytes the caller must write. `spare` and [`SLACK`] more fit. The script has paid `credit` bytes for it.
#[inline(always)]
pub(crate) fn allocate(length: usize, excess: u32, spare: usize, credit: usize) -> Result<*mut Header> {
    match try_allocate(length, excess, spare, credit, block::try_acquire) {
        Some(header) => Ok(header),
        None => allocate_any(length, excess, spare, credit),
    }
}

/// The same in the usual case, which makes no call: a small block, which `acquire` takes from the cache.
#[inline(always)]
pub(crate) fn try_allocate(
    length: usize,
    excess: u32,
    spare: usize,
    credit: usize,
    acquire: impl Fn(usize, usize) -> Option<*mut Header>,
) -> Option<*mut Header> {
    let bytes = HEADER_BYTES + length + spare + SLACK;
    let (block, size) = if takes_common_block(length + spare) {
        (acquire(COMMON_BLOCK, TEXT_COST + length - credit)?, COMMON_BLOCK)
    } else {
        let size = (bytes <= UNINDEXED_BYTES).then(|| block::size_for(bytes))?;
        (acquire(size, TEXT_COST + length - credit)?, size)
    };
    let (length, capacity) = (length as u32, (size - HEADER_BYTES) as u32);
    // SAFETY: the block is ours.
    unsafe { block.write(Header { references: 1, length, capacity, summary: excess }) };
    Some(block)
}

/// Makes a new block a text of so many ASCII bytes, which [take the common block](takes_common_block), with no branch on how many they are.
///
/// # Safety
/// The block has that size, and a chunk before the bytes can be read.
#[inline(always)]
pub(crate) unsafe fn fill_common_block(block: *mut Header, bytes: *const u8, length: usize) {
    // SAFETY: each chunk ends inside the bytes. It may start before them, and go to where the header is then written.
    unsafe {
        for end in [length.min(CHUNK), length.min(2 * CHUNK), length] {
            layout::payload::<u8>(block)
                .add(end)
                .sub(CHUNK)
                .copy_from_nonoverlapping(bytes.add(end).sub(CHUNK), CHUNK);
        }
        block.write(header(length, 0, COMMON_BLOCK));
    }
}

#[cold]
#[inline(never)]
fn allocate_any(length: usize, excess: u32, spare: usize, credit: usize) -> Result<*mut Header> {
    let size = size_for(length + spare);
    let block = block::acquire(size, TEXT_COST + length - credit)?;
    // SAFETY: the block is ours, and has that size.
    unsafe {
        block.write(header(length, excess, size));
        if crumb_bytes(size) > 0 {
            block.byte_add(size - crumb_bytes(size)).cast::<u32>().write(0);
            spend_on_bytes(length);
        }
    }
    Ok(block)
}

/// How many bytes have been cut off the front of a text in a small block, and that block's size.
#[inline(always)]
pub(crate) fn small_block(header: &Header) -> Option<(usize, usize)> {
    let extent = Some(HEADER_BYTES + header.capacity as usize).filter(|&extent| extent <= UNINDEXED_BYTES)?;
    if extent & (extent - 1) == 0 {
        return Some((0, extent));
    }
    // Most texts are whole, and need not wait for this.
    std::hint::cold_path();
    Some((block::size_for(extent) - extent, block::size_for(extent)))
}

/// # Safety
/// The header is a counted text's, to which nothing refers any more.
#[inline(always)]
pub(crate) unsafe fn free(header: *mut Header, refunded: usize) {
    // SAFETY: the caller's promise. A cut moves the header, but not the end of the capacity.
    unsafe {
        match small_block(&*header) {
            Some((cut, size)) => block::release(header.byte_sub(cut), size, refunded),
            None => free_indexed(header, refunded),
        }
    }
}

/// # Safety
/// As for [`free`].
#[inline(never)]
unsafe extern "C" fn free_indexed(header: *mut Header, refunded: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        let (size, end) = (size_of(&*header), header.byte_add(HEADER_BYTES + (*header).capacity as usize));
        block::release(end.byte_add(crumb_bytes(size)).byte_sub(size), size, refunded);
    }
}
