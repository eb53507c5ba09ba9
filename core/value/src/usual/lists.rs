//! The usual cases for lists.

use std::ops::Range;
use std::slice;

use super::texts::try_free;
use crate::layout::{self, COUNTED, FLOATS, HEADER_BYTES, Header, ITEM_COST, LIST_COST, TEXT_COST};
use crate::list::{self, SMALLEST_CAPACITY};
use crate::meter::{FREE_ITEMS, Meter};
use crate::{Item, List, block, item};

/// Most lists have a block of this size. Where that is tested for, nothing has to wait for a size to be worked out.
const SMALLEST_BLOCK: usize = HEADER_BYTES + SMALLEST_CAPACITY * size_of::<Item>();

/// A new list of that length, whose items and summary are yet to be written.
#[inline(always)]
unsafe fn allocate(meter: &Meter, length: usize) -> Option<*mut Header> {
    // SAFETY: the meter is installed, and the block is ours.
    let of_size = |size: usize| unsafe {
        let header = meter.take_block(size, LIST_COST + ITEM_COST * length)?;
        let capacity = ((size - HEADER_BYTES) / size_of::<Item>()) as u32;
        header.write(Header { references: 1, length: length as u32, capacity, summary: 0 });
        Some(header)
    };
    match length {
        ..=SMALLEST_CAPACITY => of_size(SMALLEST_BLOCK),
        _ => of_size(block::size_for(HEADER_BYTES + length * size_of::<Item>())),
    }
}

/// As [`List::free`].
pub unsafe extern "C" fn free_list(meter: &Meter, list: u64) {
    let header = layout::header(list);
    // SAFETY: it was the last handle, and the list owns its items.
    unsafe {
        let length = (*header).length as usize;
        if u64::from((*header).summary) & COUNTED != 0 {
            for (index, &item) in
                slice::from_raw_parts(layout::payload::<u64>(header), length).iter().enumerate()
            {
                if layout::release(item) {
                    return free_items_from(meter, list, index);
                }
            }
        }
        free_block(meter, list);
    }
}

/// The item at `first` has lost its last reference, and the later ones are still owned.
#[inline(never)]
unsafe extern "C" fn free_items_from(meter: &Meter, list: u64, first: usize) {
    let header = layout::header(list);
    // SAFETY: as in `free_list`.
    unsafe {
        let free = |item: u64| {
            let boxed = layout::header(item);
            let is_kept = match item & FLOATS {
                0 => try_free(meter, boxed, TEXT_COST + (*boxed).length as usize),
                _ => meter.keep_block(boxed, item::FLOATS_BLOCK, item::floats_cost(item)),
            };
            if !is_kept {
                Item::free(item);
            }
        };
        let items = layout::payload::<u64>(header);
        free(*items.add(first));
        for index in first + 1..(*header).length as usize {
            if layout::release(*items.add(index)) {
                free(*items.add(index));
            }
        }
        free_block(meter, list);
    }
}

#[inline(always)]
unsafe fn free_block(meter: &Meter, list: u64) {
    let header = layout::header(list);
    // SAFETY: the list owns nothing more. That capacity is left only to a smallest block that is whole.
    unsafe {
        let refunded = LIST_COST + ITEM_COST * (*header).length as usize;
        let is_kept = if (*header).capacity as usize == SMALLEST_CAPACITY {
            meter.keep_block(header, SMALLEST_BLOCK, refunded)
        } else {
            let (start, size) = list::block_of(header);
            meter.keep_block(start, size, refunded)
        };
        if !is_kept {
            (*header).summary = 0;
            List::free(list);
        }
    }
}

/// As [`List::push`].
#[inline(always)]
pub unsafe fn push(meter: &Meter, list: u64, item: u64) -> Option<u64> {
    // SAFETY: a new list has a place for the item, and another has been checked.
    unsafe {
        if list == 0 {
            let header = allocate(meter, 1)?;
            (*header).summary = item as u32;
            layout::payload::<u64>(header).write(item);
            return Some(layout::handle(header, COUNTED));
        }
        let header = with_room(list)?;
        meter.admit(ITEM_COST, 0).ok()?;
        put(header, item);
        Some(list)
    }
}

/// As [`Item::vector`] and then [`List::push`], onto a list that is not empty.
#[inline(always)]
pub unsafe fn push_vector(meter: &Meter, list: u64, [x, y, z]: [f32; 3]) -> Option<u64> {
    // SAFETY: the list has a place for the item, and the block is one for floats.
    unsafe {
        let header = with_room(list)?;
        let block = meter.take_block(item::FLOATS_BLOCK, item::floats_cost(0) + ITEM_COST)?;
        put(header, Item::floats_in(block, [x, y, z, 0.0], 0).into_bits());
    }
    Some(list)
}

/// The header of a list that is unique and has a spare place.
#[inline(always)]
unsafe fn with_room(list: u64) -> Option<*mut Header> {
    let header = layout::header(list);
    // SAFETY: a unique list has a header.
    unsafe { (layout::is_unique(list) && (*header).length < (*header).capacity).then_some(header) }
}

#[inline(always)]
unsafe fn put(header: *mut Header, item: u64) {
    // SAFETY: the list has room.
    unsafe {
        let length = (*header).length;
        ((*header).length, (*header).summary) = (length + 1, (*header).summary | item as u32);
        layout::payload::<u64>(header).add(length as usize).write(item);
    }
}

/// As [`List::keep`], for a few items of a list that is shared. `choose` is given the length.
#[inline(always)]
pub unsafe fn copy_items(
    meter: &Meter,
    list: u64,
    choose: impl FnOnce(usize) -> Option<Range<usize>>,
) -> Option<u64> {
    // SAFETY: the range is checked against the list's length.
    unsafe {
        let whole = (list != 0 && !layout::is_unique(list)).then(|| layout::header(list))?;
        let length = (*whole).length as usize;
        let kept = choose(length)
            .filter(|it| it.end <= length && (1..FREE_ITEMS.min(length)).contains(&it.len()))?;
        let (header, mut summary) = (allocate(meter, kept.len())?, 0);
        for (to, from) in kept.enumerate() {
            let item = *layout::payload::<u64>(whole).add(from);
            summary |= item as u32;
            layout::retain(item);
            layout::payload::<u64>(header).add(to).write(item);
        }
        (*header).summary = summary;
        layout::release(list);
        Some(layout::handle(header, COUNTED))
    }
}
