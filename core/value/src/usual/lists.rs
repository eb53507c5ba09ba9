//! The usual cases for lists.

use std::ops::Range;
use std::{ptr, slice};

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
        let header = allocate(meter, kept.len())?;
        copy_from(whole, kept, header, 0);
        layout::release(list);
        Some(layout::handle(header, COUNTED))
    }
}

/// Writes copies of some items, which are at least one, to another list from `index` on.
#[inline(always)]
unsafe fn copy_from(source: *mut Header, range: Range<usize>, header: *mut Header, index: usize) {
    // SAFETY: the callers have checked the range and the room.
    unsafe {
        let from = layout::payload::<u64>(source).add(range.start);
        let (to, count) = (layout::payload::<u64>(header).add(index), range.len());
        if u64::from((*source).summary) & COUNTED == 0 && count >= 4 {
            // The last four may overlap those before.
            for at in (0..count - 4).step_by(4).chain([count - 4]) {
                to.add(at).cast::<[u64; 4]>().write(from.add(at).cast::<[u64; 4]>().read());
            }
            return;
        }
        let mut summary = 0;
        for at in 0..count {
            let item = *from.add(at);
            summary |= item as u32;
            layout::retain(item);
            to.add(at).write(item);
        }
        (*header).summary |= summary;
    }
}

/// As [`List::append`], for a few items.
#[inline(always)]
pub unsafe fn append_items(meter: &Meter, list: u64, tail: u64) -> Option<u64> {
    // SAFETY: the list has the room, and is not the tail, as it is unique.
    unsafe {
        let (header, source) = (layout::header(list), layout::header(tail));
        (tail != 0 && layout::is_unique(list)).then_some(())?;
        let (length, more) = ((*header).length as usize, (*source).length as usize);
        (more < FREE_ITEMS && length + more <= (*header).capacity as usize).then_some(())?;
        meter.admit(ITEM_COST * more, 0).ok()?;
        (*header).length = (length + more) as u32;
        copy_from(source, 0..more, header, length);
    }
    Some(list)
}

/// As [`List::splice`] of nothing, near the end of a short list that is unique. `choose` is given the length.
#[inline(always)]
pub unsafe fn remove_items(
    meter: &Meter,
    list: u64,
    choose: impl FnOnce(usize) -> Option<Range<usize>>,
) -> Option<u64> {
    // SAFETY: the range is checked against the list's length, and holds one counted item at most.
    unsafe {
        let header = layout::is_unique(list).then(|| layout::header(list))?;
        let Header { length, capacity, summary, .. } = *header;
        let cut = choose(length as usize)
            .filter(|it| 0 < it.start && it.start < it.end && it.end <= length as usize)?;
        let (fewer, after) = (cut.len(), length as usize - cut.end);
        let is_few = fewer == 1 || fewer < FREE_ITEMS && u64::from(summary) & COUNTED == 0;
        let is_small = capacity as usize <= list::SPARE_CAPACITY && meter.can_spare();
        (is_few && is_small && after < list::NEAR_END).then_some(())?;
        meter.discharge(ITEM_COST * fewer, 0);
        (*header).length = length - fewer as u32;
        let gap = layout::payload::<u64>(header).add(cut.start);
        let removed = *gap;
        ptr::copy(gap.add(fewer), gap, after);
        if layout::release(removed) {
            Item::free(removed);
        }
    }
    Some(list)
}
