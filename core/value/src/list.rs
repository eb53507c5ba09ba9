//! Lists. Appending to a unique list, and dropping items near either end of it, are amortised O(1). Its block follows
//! its length down too, so the memory that it takes stays within 3.4 times what it counts, once its script holds 32 KiB.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, Range};
use std::{ptr, slice};

use crate::layout::{
    self, ADDRESS, BOXED, COUNTED, FLOATS, HEADER_BYTES, Header, ITEM_COST, LIST_COST, ROTATION,
};
use crate::meter::{self, Result, spend_on_items};
use crate::{Item, ListRef, block};

/// No block holds fewer items, as most lists that start small grow a little.
pub(crate) const SMALLEST_CAPACITY: usize = 6;

/// If [there is memory to spare](block::can_spare), a shorter list grows fourfold, and does not shrink again.
const FAST_GROWTH: usize = 32;
/// So it keeps a block of this capacity, which fills a power of two, or of less.
pub(crate) const SPARE_CAPACITY: usize = 4 * FAST_GROWTH - 2;

/// So few items behind a gap move up to close it, though fewer may be before it. Which is nearer is hard to predict.
pub(crate) const NEAR_END: usize = 64;

/// An owned handle to a list.
#[repr(transparent)]
#[derive(Default)]
pub struct List(u64, PhantomData<*const ()>);

owns_handle!(List, deref);

fn cost(length: usize) -> usize {
    LIST_COST + ITEM_COST * length
}

fn block_size(capacity: usize) -> usize {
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
fn is_sparse(size: usize, length: usize) -> bool {
    size > block_size((3 * length).max(SMALLEST_CAPACITY))
        && (size > block_size(SPARE_CAPACITY) || !block::can_spare())
}

/// An empty block with the capacity for at least that many items. The script is `charged` so many bytes.
#[inline(always)]
fn new_block(capacity: usize, charged: usize) -> Result<*mut Header> {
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
unsafe fn write_copies(header: *mut Header, index: usize, items: &[Item]) {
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
unsafe fn drop_items(header: *mut Header, range: Range<usize>) {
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
unsafe fn move_items(header: *mut Header, from: usize, to: usize, count: usize) {
    if count > 0 {
        spend_on_items(count / 4);
        // SAFETY: the caller's promise.
        unsafe {
            ptr::copy(layout::payload::<u64>(header).add(from), layout::payload::<u64>(header).add(to), count)
        };
    }
}

/// The end of a list that is being [built](List::build). Its items are charged a block at a time.
pub struct Filler {
    header: *mut Header,
    length: usize,
    summary: u32,
}

impl Filler {
    /// Appends an item.
    #[inline(always)]
    pub fn push(&mut self, item: Item) -> Result<()> {
        // SAFETY: the list is ours, and the item goes to a spare place in it.
        unsafe {
            if self.length == (*self.header).capacity as usize {
                self.header = Self::grow(self.header, self.length, self.summary)?;
            }
            self.summary |= item.bits() as u32;
            layout::payload::<u64>(self.header).add(self.length).write(item.into_bits());
        }
        self.length += 1;
        Ok(())
    }

    /// It takes the fields, so that they can stay in registers. On an error the list stays where it is.
    #[inline(never)]
    fn grow(header: *mut Header, length: usize, summary: u32) -> Result<*mut Header> {
        Self { header, length, summary }.settle()?;
        ManuallyDrop::new(List(layout::handle(header, COUNTED), PhantomData)).grow(1)
    }

    /// Makes the items so far part of the list, even if they do not fit in the script's memory.
    #[inline(always)]
    fn settle(&self) -> Result<()> {
        // SAFETY: the list is ours.
        let header = unsafe { &mut *self.header };
        let charged = header.length as usize;
        (header.length, header.summary) = (self.length as u32, self.summary);
        meter::overdraw(ITEM_COST * (self.length - charged))
    }

    #[inline(always)]
    fn finish(self) -> Result<List> {
        let list = List(layout::handle(self.header, COUNTED), PhantomData);
        self.settle().map(|()| list)
    }
}

impl List {
    /// The empty list.
    pub const EMPTY: Self = Self(0, PhantomData);

    /// The list of all those items, in order.
    #[inline(always)]
    pub fn concat(parts: &[&[Item]]) -> Result<Self> {
        let length = parts.iter().map(|part| part.len()).sum();
        if length == 0 {
            return Ok(Self::EMPTY);
        }
        let header = new_block(length, cost(length))?;
        for part in parts {
            // SAFETY: the new block has the capacity for all the parts.
            unsafe {
                write_copies(header, (*header).length as usize, part);
                (*header).length += part.len() as u32;
            }
        }
        Ok(Self(layout::handle(header, COUNTED), PhantomData))
    }

    /// The list of what `fill` pushes, which is likely to be at most so many items.
    #[inline(always)]
    pub fn build(capacity: usize, fill: impl FnOnce(&mut Filler) -> Result<()>) -> Result<Self> {
        let header = new_block(
            if capacity > SMALLEST_CAPACITY && block::can_spare() { capacity } else { 0 },
            cost(0),
        )?;
        let mut filler = Filler { header, length: 0, summary: 0 };
        let filled = fill(&mut filler);
        let list = filler.finish();
        filled.and(list.map(|list| if list.is_empty() { Self::EMPTY } else { list }))
    }

    /// A copy of borrowed values, of which none may be a list.
    pub fn copy_of(values: ListRef) -> Result<Self> {
        if values.is_empty() {
            return Ok(Self::EMPTY);
        }
        Self::build(values.len(), |list| values.iter().try_for_each(|value| list.push(Item::copy_of(value)?)))
    }

    #[inline(always)]
    fn unique_header(&mut self) -> Option<*mut Header> {
        // SAFETY: the handle is alive.
        unsafe { layout::is_unique(self.0) }.then(|| layout::header(self.0))
    }

    /// Appends an item.
    #[inline(always)]
    pub fn push(&mut self, item: Item) -> Result<()> {
        // SAFETY: a unique list's header is ours.
        let has_capacity =
            self.unique_header().filter(|&header| unsafe { (*header).length < (*header).capacity });
        let header = match has_capacity {
            Some(header) => header,
            None if self.0 == 0 => {
                let header = new_block(0, cost(0))?;
                self.0 = layout::handle(header, COUNTED);
                header
            }
            None => self.grow(1)?,
        };
        if let Err(why) = meter::charge(ITEM_COST) {
            self.forget_if_empty();
            return Err(why);
        }
        // SAFETY: the list is unique, and has a spare place.
        unsafe {
            (*header).summary |= item.bits() as u32;
            layout::payload::<u64>(header).add((*header).length as usize).write(item.into_bits());
            (*header).length += 1;
        }
        Ok(())
    }

    #[cold]
    fn forget_if_empty(&mut self) {
        if self.is_empty() {
            *self = Self::EMPTY;
        }
    }

    /// Makes it unique, with room for so many more items. If it is empty, it must get one before anything but a push
    /// or an append is done with it.
    #[inline(always)]
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        // SAFETY: a unique list's header is ours.
        let has_room =
            |header: *mut Header| unsafe { (*header).length as usize + more <= (*header).capacity as usize };
        if self.unique_header().is_some_and(has_room) { Ok(()) } else { self.grow(more).map(drop) }
    }

    #[inline(never)]
    fn grow(&mut self, more: usize) -> Result<*mut Header> {
        let length = self.len();
        if self.unique_header().is_some() {
            // SAFETY: the list is unique.
            return unsafe { self.move_to_block(grown(length, more, block::can_spare()), 0) };
        }
        let header = new_block(length + more, cost(length))?;
        // SAFETY: the new block has the capacity for the copies.
        unsafe {
            write_copies(header, 0, self);
            (*header).length = length as u32;
        }
        *self = Self(layout::handle(header, COUNTED), PhantomData);
        Ok(header)
    }

    /// # Safety
    /// The list is unique, and no longer than `capacity`.
    unsafe fn move_to_block(&mut self, capacity: usize, charged: usize) -> Result<*mut Header> {
        let (old, new) = (layout::header(self.0), new_block(capacity, charged)?);
        // SAFETY: the items move with their references, and nobody else knows the old block.
        unsafe {
            ptr::copy_nonoverlapping(
                layout::payload::<u64>(old),
                layout::payload(new),
                (*old).length as usize,
            );
            ((*new).length, (*new).summary) = ((*old).length, (*old).summary);
            let (start, size) = block_of(old);
            block::release(start, size, 0);
        }
        self.0 = layout::handle(new, COUNTED);
        Ok(new)
    }

    /// Appends another list's items.
    #[inline]
    pub fn append(&mut self, tail: &Self) -> Result<()> {
        if self.0 == 0 {
            *self = tail.clone();
            return Ok(());
        }
        self.splice(self.len()..self.len(), tail)
    }

    /// Puts copies of `items` in place of that range.
    #[inline(always)]
    pub fn splice(&mut self, range: Range<usize>, items: &[Item]) -> Result<()> {
        let removed = self[range.clone()].len();
        let length = self.len() - removed + items.len();
        match self.unique_header().filter(|_| length > 0) {
            // SAFETY: the list is unique, so `items` lies elsewhere, and the range is inside it.
            Some(header) if items.len() >= removed => unsafe { self.widen(header, range, items) },
            Some(header) => {
                // SAFETY: likewise.
                unsafe { self.narrow(header, range, items) };
                Ok(())
            }
            None => self.splice_copy(range, items),
        }
    }

    #[inline(never)]
    fn splice_copy(&mut self, range: Range<usize>, items: &[Item]) -> Result<()> {
        if !range.is_empty() || !items.is_empty() {
            *self = Self::concat(&[&self[..range.start], items, &self[range.end..]])?;
        }
        Ok(())
    }

    /// # Safety
    /// The header is that of this list, which is unique. The range is inside it, and no longer than `items`.
    #[inline(never)]
    unsafe fn widen(&mut self, mut header: *mut Header, range: Range<usize>, items: &[Item]) -> Result<()> {
        // SAFETY: the caller's promise, and the block holds the new length before the items move.
        unsafe {
            let (more, after) = (items.len() - range.len(), (*header).length as usize - range.end);
            let length = (*header).length as usize + more;
            if length > (*header).capacity as usize {
                header =
                    self.move_to_block(grown(length - more, more, block::can_spare()), ITEM_COST * more)?;
            } else if more > 0 {
                meter::charge(ITEM_COST * more)?;
            }
            drop_items(header, range.clone());
            if more > 0 {
                move_items(header, range.end, range.end + more, after);
            }
            (*header).length = length as u32;
            write_copies(header, range.start, items);
        }
        Ok(())
    }

    /// Closes the gap from the nearer end.
    ///
    /// # Safety
    /// The header is that of this list, which is unique. The range is inside it, and longer than `items`. Some item stays.
    #[inline(never)]
    unsafe fn narrow(&mut self, mut header: *mut Header, range: Range<usize>, items: &[Item]) {
        // SAFETY: the caller's promise. The header moves only over places that are given up, and stays in its half.
        unsafe {
            let (fewer, after) = (range.len() - items.len(), (*header).length as usize - range.end);
            let (length, capacity) = ((*header).length as usize - fewer, (*header).capacity as usize - fewer);
            let (start, size) = block_of(header);
            let is_at_front = range.start < after && (range.start == 0 || after >= NEAR_END);
            let may_advance = 2 * block_size(capacity) > size;
            meter::refund(ITEM_COST * fewer);
            drop_items(header, range.clone());
            if is_at_front && may_advance {
                move_items(header, 0, fewer, range.start);
                let moved = Header { capacity: capacity as u32, ..*header };
                header = header.byte_add(fewer * size_of::<Item>());
                header.write(moved);
                self.0 = layout::handle(header, COUNTED);
            } else {
                move_items(header, range.end, range.end - fewer, after);
            }
            (*header).length = length as u32;
            write_copies(header, range.start, items);
            if is_sparse(size, length) || is_at_front && !may_advance && header != start {
                // If no other block is to be had, the list keeps its own.
                _ = self.move_to_block(length + length / 4, 0);
            }
        }
    }

    /// The list of those items.
    #[inline(always)]
    pub fn keep(mut self, range: Range<usize>) -> Result<Self> {
        let length = self.len();
        if range.len() < length && (self.unique_header().is_none() || 2 * range.len() < length) {
            return Self::concat(&[&self[range]]);
        }
        for cut in [range.end..length, 0..range.start] {
            if !cut.is_empty() {
                self.splice(cut, &[])?;
            }
        }
        Ok(self)
    }

    /// Replaces the item at an index, which must have one.
    #[inline(always)]
    pub fn set(&mut self, index: usize, item: Item) -> Result<()> {
        let Some(header) = self.unique_header().filter(|_| index < self.len()) else {
            return self.splice(index..index + 1, &[item]);
        };
        // SAFETY: the list is unique, and has that item.
        unsafe {
            (*header).summary |= item.bits() as u32;
            *layout::payload::<Item>(header).add(index) = item;
        }
        Ok(())
    }

    /// Changes the members of the vector or rotation at an index, if nothing else holds it or the list.
    #[inline(always)]
    pub fn set_members<const N: usize>(&mut self, index: usize, members: [f32; N]) -> bool {
        let tag = COUNTED | BOXED | FLOATS | if N == 4 { ROTATION } else { 0 };
        let item = self.unique_header().and_then(|_| self.get(index)).map_or(0, Item::bits);
        // SAFETY: such an item points to four floats.
        unsafe {
            let is_own = item & !ADDRESS == tag && layout::is_unique(item);
            if is_own {
                const { assert!(N == 3 || N == 4) };
                layout::payload::<[f32; N]>(layout::header(item)).write(members);
            }
            is_own
        }
    }

    /// Lets `reorder` swap the items about, in a copy if the list is shared.
    pub fn rearrange(&mut self, reorder: impl FnOnce(&mut [Item])) -> Result<()> {
        if self.unique_header().is_none() {
            *self = Self::concat(&[self])?;
        }
        if let Some(header) = self.unique_header() {
            // SAFETY: the list is unique. The summary assumes the worst, as any item may be put in.
            unsafe {
                (*header).summary |= COUNTED as u32;
                reorder(slice::from_raw_parts_mut(layout::payload(header), (*header).length as usize));
            }
        }
        Ok(())
    }

    /// The most items that [`scatter_blocks`](Self::scatter_blocks) takes.
    pub const MOST_SCATTERED: usize = 256;

    /// Moves each block of `stride` items to its place, in a copy if the list is shared.
    ///
    /// # Panics
    /// Unless each block has a place of its own.
    #[inline(always)]
    pub fn scatter_blocks(&mut self, stride: usize, places: &[u8]) -> Result<()> {
        let taken = places.iter().fold(0u64, |taken, &place| taken | 1 << place.min(63));
        assert!(places.len() < 63 && taken == (1 << places.len()) - 1);
        assert!(stride <= Self::MOST_SCATTERED && places.len() * stride == self.len());
        if self.unique_header().is_none() {
            *self = Self::concat(&[self])?;
        }
        let (mut copy, items) = (
            [MaybeUninit::<u64>::uninit(); Self::MOST_SCATTERED],
            layout::payload::<u64>(layout::header(self.0)),
        );
        let copy = &mut copy[..self.len()];
        // SAFETY: the list is unique, and each item goes back to one place in it.
        unsafe {
            ptr::copy_nonoverlapping(items, copy.as_mut_ptr().cast(), copy.len());
            for member in 0..stride {
                for (block, &place) in places.iter().enumerate() {
                    *items.add(usize::from(place) * stride + member) =
                        copy.get_unchecked(block * stride + member).assume_init();
                }
            }
        }
        Ok(())
    }

    /// Frees a list whose count has reached zero.
    ///
    /// # Safety
    /// The handle was the last one of a counted list.
    pub unsafe extern "C" fn free(handle: u64) {
        let header = layout::header(handle);
        // SAFETY: the list owns its items.
        unsafe {
            let length = (*header).length as usize;
            if u64::from((*header).summary) & COUNTED != 0 {
                ptr::drop_in_place(ptr::slice_from_raw_parts_mut(layout::payload::<Item>(header), length));
            }
            let (start, size) = block_of(header);
            block::release(start, size, cost(length));
        }
    }
}

impl Deref for List {
    type Target = [Item];

    #[inline(always)]
    fn deref(&self) -> &[Item] {
        if self.0 == 0 {
            return &[];
        }
        let header = layout::header(self.0);
        // SAFETY: any other handle points to a header, which that many items follow.
        unsafe { slice::from_raw_parts(layout::payload(header), (*header).length as usize) }
    }
}
