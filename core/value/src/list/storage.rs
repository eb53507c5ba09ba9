//! A list's block: what has been cut off its front, the header, the items and their spare capacity.

use std::ops::Range;
use std::ptr;

use crate::layout::{self, COUNTED, HEADER_BYTES, Header, ITEM_COST, LIST_COST};
use crate::meter::{Result, spend_on_items};
use crate::{Item, block};

/// No block holds fewer items, as most lists that start small grow a little.
pub(crate) const SMALLEST_CAPACITY: usize = 6;

/// If [there is memory to spare](block::can_spare), a shorter list grows fourfold, and does not shrink again.
const FAST_GROWTH: usize = 32;

/// So it keeps a block of this capacity, which fills a power of two, or of less.
pub(crate) const SPARE_CAPACITY: usize = 4 * FAST_GROWTH - 2;

pub(super) fn cost(length: usize) -> usize {
    LIST_COST + ITEM_COST * length
}

pub(super) fn block_size(capacity: usize) -> usize {
    HEADER_BYTES + capacity * size_of::<Item>()
}

/// Where a list's block starts, and its size.
///
/// # Safety
/// The header is a counted list's.
#[inline(always)]
pub(crate) unsafe fn block_of(header: *mut Header) -> (*mut Header, usize) {
    // SAFETY: the caller's promise. A cut moves the header, but not the end of the capacity.
    unsafe {
        let extent = block_size((*header).capacity as usize);
        if extent & (extent - 1) == 0 {
            return (header, extent);
        }
        // Most lists are whole, and need not wait for this.
        std::hint::cold_path();
        let size = block::size_for(extent);
        (header.byte_add(extent).byte_sub(size), size)
    }
}

/// The capacity that a list of that length asks for when it must move to take so many more items.
#[inline(always)]
pub(crate) fn grown(length: usize, more: usize, can_spare: bool) -> usize {
    let spare = if length < FAST_GROWTH && can_spare { 3 * length } else { length / 4 };
    length + more + spare
}

/// Whether a list of that length must leave a block of that size for a smaller one.
#[inline(always)]
pub(super) fn is_sparse(size: usize, length: usize) -> bool {
    size > block_size((3 * length).max(SMALLEST_CAPACITY))
        && (size > block_size(SPARE_CAPACITY) || !block::can_spare())
}

/// An empty block with the capacity for at least that many items. The script is `charged` so many bytes.
#[inline(always)]
pub(super) fn new_block(capacity: usize, charged: usize) -> Result<*mut Header> {
    let size = block::size_for(block_size(capacity.max(SMALLEST_CAPACITY)));
    let capacity = ((size - HEADER_BYTES) / size_of::<Item>()) as u32;
    let header = block::acquire(size, charged)?;
    // SAFETY: the block is ours, and larger than a header.
    unsafe { header.write(Header { references: 1, length: 0, capacity, summary: 0 }) };
    Ok(header)
}

/// Writes copies of `items` from `index` on. The length is left to the caller.
///
/// # Safety
/// The list is unique, and those places fit in its block and own nothing.
#[inline(always)]
pub(super) unsafe fn write_copies(header: *mut Header, index: usize, items: &[Item]) {
    spend_on_items(items.len());
    // SAFETY: the caller's promise.
    unsafe {
        let to = layout::payload::<Item>(header).add(index);
        let mut summary = 0;
        for (offset, item) in items.iter().enumerate() {
            summary |= item.bits() as u32;
            layout::retain(item.bits());
            to.add(offset).write(ptr::read(item));
        }
        (*header).summary |= summary;
    }
}

/// # Safety
/// The list is unique, and gives up the items in that range.
#[inline(always)]
pub(super) unsafe fn drop_items(header: *mut Header, range: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe {
        spend_on_items(range.len());
        if u64::from((*header).summary) & COUNTED != 0 {
            let first = layout::payload::<Item>(header).add(range.start);
            (0..range.len()).for_each(|index| first.add(index).drop_in_place());
        }
    }
}

/// # Safety
/// The list is unique, and both runs lie in its block.
#[inline(always)]
pub(super) unsafe fn move_items(header: *mut Header, from: usize, to: usize, count: usize) {
    if count > 0 {
        spend_on_items(count / 4);
        // SAFETY: the caller's promise.
        unsafe {
            ptr::copy(layout::payload::<u64>(header).add(from), layout::payload::<u64>(header).add(to), count)
        };
    }
}
