//! The usual cases for lists.

use std::ops::Range;
use std::{ptr, slice};

use crate::bytes::position_of_word;
use crate::layout::{self, BOXED, COUNTED, FLOATS, HEADER_BYTES, Header, ITEM_COST, LIST_COST, TEXT_COST};
use crate::list::{self, SMALLEST_CAPACITY};
use crate::meter::{FREE_ITEMS, Meter};
use crate::text::storage;
use crate::{Item, List, block, item};

/// Most lists have a block of this size. Where that is tested for, nothing has to wait for a size to be worked out.
const SMALLEST_BLOCK: usize = HEADER_BYTES + SMALLEST_CAPACITY * size_of::<Item>();

/// A new list of that length, whose items and summary are yet to be written.
#[inline(always)]
unsafe fn allocate(meter: &Meter, length: usize) -> Option<*mut Header> {
    // SAFETY: the meter is installed.
    unsafe { take_block(meter, length, length, LIST_COST + ITEM_COST * length) }
}

/// The same with at least that capacity, for which the script is `charged` so many bytes.
#[inline(always)]
pub(super) unsafe fn take_block(
    meter: &Meter,
    length: usize,
    capacity: usize,
    charged: usize,
) -> Option<*mut Header> {
    // SAFETY: the meter is installed, and the block is ours.
    let of_size = |size: usize| unsafe {
        let header = meter.take_block(size, charged)?;
        let capacity = ((size - HEADER_BYTES) / size_of::<Item>()) as u32;
        header.write(Header { references: 1, length: length as u32, capacity, summary: 0 });
        Some(header)
    };
    match capacity {
        ..=SMALLEST_CAPACITY => of_size(SMALLEST_BLOCK),
        _ => of_size(block::size_for(HEADER_BYTES + capacity * size_of::<Item>())),
    }
}

/// As [`List::free`].
pub unsafe extern "C" fn free_list(meter: &Meter, list: u64) {
    // SAFETY: it was the last handle.
    unsafe {
        match u64::from((*layout::header(list)).summary) & COUNTED {
            0 => free_block(meter, list),
            _ => free_with_items(meter, list),
        }
    }
}

/// Gives up the items from the last on, so that the general function can take over at any of them.
#[inline(never)]
unsafe extern "C" fn free_with_items(meter: &Meter, list: u64) {
    let header = layout::header(list);
    // SAFETY: the list owns its items.
    unsafe {
        let (length, cache) = ((*header).length as usize, meter.cache());
        let (mut refunded, mut sizes) = (0, 0);
        for index in (0..length).rev() {
            let item = *layout::payload::<u64>(header).add(index);
            if !layout::release(item) {
                continue;
            }
            let boxed = layout::header(item);
            let (block, cost) = match item & FLOATS {
                0 => (storage::small_block(&*boxed), TEXT_COST + (*boxed).length as usize),
                _ => (Some((0, item::FLOATS_BLOCK)), item::floats_cost(item)),
            };
            let Some((_, size)) = block.filter(|&(cut, size)| cache.keep(boxed.byte_sub(cut), size)) else {
                ((*boxed).references, (*header).length) = (1, index as u32 + 1);
                meter.discharge(refunded + ITEM_COST * (length - index - 1), sizes);
                return List::free(list);
            };
            (refunded, sizes) = (refunded + cost, sizes + size);
        }
        meter.discharge(refunded, sizes);
        free_block(meter, list);
    }
}

#[inline(always)]
unsafe fn free_block(meter: &Meter, list: u64) {
    let header = layout::header(list);
    // SAFETY: the list owns nothing more.
    unsafe {
        let refunded = LIST_COST + ITEM_COST * (*header).length as usize;
        let (start, size) = list::block_of(header);
        let is_kept = meter.keep_block(start, size, refunded);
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
        (meter.available.get() >= ITEM_COST as i64).then_some(())?;
        let header = if let Some(header) = with_room(list) { header } else { outgrow(meter, list, 1)? };
        meter.available.update(|available| available - ITEM_COST as i64);
        put(header, item);
        Some(layout::handle(header, COUNTED))
    }
}

/// As [`List::reserve`].
#[inline(always)]
pub unsafe fn reserve(meter: &Meter, list: u64, more: usize) -> Option<u64> {
    // SAFETY: the meter is installed.
    let header =
        unsafe { if list == 0 { take_block(meter, 0, more, LIST_COST) } else { outgrow(meter, list, more) } };
    Some(layout::handle(header?, COUNTED))
}

/// Moves a short list that is unique out of a block that has no room for so many more items.
#[inline(always)]
pub(super) unsafe fn outgrow(meter: &Meter, list: u64, more: usize) -> Option<*mut Header> {
    // SAFETY: a capacity that fills a power of two is that of a whole block, and the new one is larger.
    unsafe {
        let old = layout::is_unique(list).then(|| layout::header(list))?;
        let Header { length, capacity, summary, .. } = *old;
        let (length, size) = (length as usize, HEADER_BYTES + capacity as usize * size_of::<Item>());
        let is_full = length < FREE_ITEMS && length + more > capacity as usize;
        (is_full && size & (size - 1) == 0 && meter.cache().has_vacancy(size)).then_some(())?;
        let new = take_block(meter, length, list::grown(length, more, meter.can_spare()), 0)?;
        (*new).summary = summary;
        // One at a time, as they were just written: a wider load would have to wait.
        let copy = |at: usize| {
            layout::payload::<u64>(new).add(at).write(layout::payload::<u64>(old).add(at).read_volatile())
        };
        if length == SMALLEST_CAPACITY {
            (0..SMALLEST_CAPACITY).for_each(copy)
        } else {
            (0..length).for_each(copy)
        }
        meter.keep_block(old, size, 0);
        Some(new)
    }
}

/// As [`Item::position_in`], for an item that has one form only and a short list. It gives -1 for none.
#[inline(always)]
pub unsafe fn find(list: u64, item: u64) -> Option<u64> {
    let header = (list != 0 && item & BOXED == 0).then(|| layout::header(list))?;
    // SAFETY: so many items follow the header.
    let items = unsafe { slice::from_raw_parts(layout::payload(header), (*header).length as usize) };
    (items.len() < FREE_ITEMS).then(|| position_of_word(items, item).map_or(u32::MAX.into(), |at| at as u64))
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

/// As [`List::append`], for a few items of the tail. `choose` is given its length.
#[inline(always)]
pub unsafe fn append_items(
    meter: &Meter,
    list: u64,
    tail: u64,
    choose: impl FnOnce(usize) -> Option<Range<usize>>,
) -> Option<u64> {
    // SAFETY: the list has the room, and is not the tail, as it is unique.
    unsafe {
        let (header, source) = (layout::header(list), layout::header(tail));
        (tail != 0 && layout::is_unique(list)).then_some(())?;
        let taken = choose((*source).length as usize).filter(|it| it.end <= (*source).length as usize)?;
        let (length, more) = ((*header).length as usize, taken.len());
        (more < FREE_ITEMS && length + more <= (*header).capacity as usize).then_some(())?;
        meter.admit(ITEM_COST * more, 0).ok()?;
        (*header).length = (length + more) as u32;
        copy_from(source, taken, header, length);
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
