//! A text's block: what has been cut off its front, the header, the bytes and their spare capacity. A large block ends
//! with room for [breadcrumbs](super::index).

use crate::block;
use crate::layout::{self, HEADER_BYTES, Header, TEXT_COST};
use crate::meter::{Result, spend_on_bytes};

/// A new block leaves this much spare, so that a short text is appended with one unconditional store.
pub(super) const SLACK: usize = 8;

/// The largest block that has no room for breadcrumbs.
const UNINDEXED_BYTES: usize = 256;

/// A sixteenth of any larger block.
#[inline(always)]
fn crumb_bytes(size: usize) -> usize {
    (size / 16) & !31
}

#[inline(always)]
pub(crate) fn size_for(length: usize) -> usize {
    let bytes = HEADER_BYTES + length + SLACK;
    let size = block::size_for(bytes);
    if bytes + crumb_bytes(size) > size { 2 * size } else { size }
}

#[inline(always)]
pub(super) fn size_of(header: &Header) -> usize {
    block::size_for(HEADER_BYTES + header.capacity as usize)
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
        (trailing_bytes(&*header) > 0).then_some(end.cast())
    }
}

/// A text whose bytes the caller must write. `spare` and [`SLACK`] more fit. The script has paid `credit` bytes for it.
#[inline(always)]
pub(crate) fn allocate(length: usize, excess: u32, spare: usize, credit: usize) -> Result<*mut Header> {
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

/// # Safety
/// The header is a counted text's, to which nothing refers any more.
#[inline(always)]
pub(super) unsafe fn free(header: *mut Header, refunded: usize) {
    // SAFETY: the caller's promise. A cut moves the header, but not the end of the capacity.
    unsafe {
        let (size, extent) = (size_of(&*header), HEADER_BYTES + (*header).capacity as usize);
        if extent <= UNINDEXED_BYTES {
            return block::release(header.byte_add(extent).byte_sub(size), size, refunded);
        }
        free_indexed(header.byte_add(extent), size, refunded);
    }
}

/// # Safety
/// As for [`free`], of a text whose capacity ends there.
#[inline(never)]
unsafe fn free_indexed(end: *mut Header, size: usize, refunded: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        block::release(end.byte_add(crumb_bytes(size)).byte_sub(size), size, refunded);
    }
}
