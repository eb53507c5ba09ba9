//! Lists. Appending to a unique list is amortised O(1), and its block follows its length down too, so the
//! memory that it takes stays within 3.4 times what it counts, or 4 times for a script's first few.

use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::{ptr, slice};

use crate::layout::{self, COUNTED, HEADER_BYTES, Header, ITEM_COST, LIST_COST};
use crate::meter::{self, Result, spend_on_items};
use crate::{Item, ListRef, block};

/// No block holds fewer items, as most lists that start small grow a little.
const SMALLEST_CAPACITY: usize = 6;

/// A shorter list that is pushed onto grows fourfold, as moving costs it more than the spare capacity does...
const FAST_GROWTH: usize = 32;
/// ...while its script holds fewer bytes than this.
const FAST_GROWTH_HELD_BYTES: usize = 32 * 1024;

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

/// Whether a list of that length must move to a smaller block.
#[inline(always)]
fn is_sparse(capacity: u32, length: usize) -> bool {
    capacity as usize > (3 * length).max(SMALLEST_CAPACITY)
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

impl List {
    /// The empty list.
    pub const EMPTY: Self = Self(0, PhantomData);

    /// The list of all those items, in order.
    #[inline]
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

    /// A copy of borrowed values, of which none may be a list.
    pub fn copy_of(values: ListRef) -> Result<Self> {
        if values.is_empty() {
            return Ok(Self::EMPTY);
        }
        let mut list = Self(layout::handle(new_block(values.len(), cost(0))?, COUNTED), PhantomData);
        values.iter().try_for_each(|value| list.push(Item::copy_of(value)?))?;
        Ok(list)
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
            None => self.reserve_one()?,
        };
        meter::charge(ITEM_COST)?;
        // SAFETY: the list is unique, and has a spare place.
        unsafe {
            (*header).summary |= item.bits() as u32;
            layout::payload::<u64>(header).add((*header).length as usize).write(item.into_bits());
            (*header).length += 1;
        }
        Ok(())
    }

    fn reserve_one(&mut self) -> Result<*mut Header> {
        let length = self.len();
        if self.unique_header().is_some() {
            let grows_fast = length < FAST_GROWTH && meter::held_bytes() < FAST_GROWTH_HELD_BYTES;
            // SAFETY: the list is unique.
            return unsafe { self.move_to_block(if grows_fast { 4 * length } else { length } + 1, 0) };
        }
        let header = new_block(length + 1, cost(length))?;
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
            block::release(old, block_size((*old).capacity as usize), 0);
        }
        self.0 = layout::handle(new, COUNTED);
        Ok(new)
    }

    /// Appends another list's items.
    #[inline]
    pub fn append(&mut self, tail: &Self) -> Result<()> {
        if self.is_empty() {
            *self = tail.clone();
            return Ok(());
        }
        self.splice(self.len()..self.len(), tail)
    }

    /// Puts copies of `items` in place of that range.
    #[inline]
    pub fn splice(&mut self, range: Range<usize>, items: &[Item]) -> Result<()> {
        let (old_length, removed) = (self.len(), self[range.clone()].len());
        let length = old_length - removed + items.len();
        if removed == 0 && items.is_empty() {
            return Ok(());
        }
        let Some(mut header) = self.unique_header().filter(|_| length > 0) else {
            *self = Self::concat(&[&self[..range.start], items, &self[range.end..]])?;
            return Ok(());
        };
        // SAFETY: the list is unique, so `items` lies elsewhere. The range is inside it, and the block
        // holds the longer of the two lengths while the items move.
        unsafe {
            if length > (*header).capacity as usize {
                header = self.move_to_block(length, ITEM_COST * (length - old_length))?;
            } else if length > old_length {
                meter::charge(ITEM_COST * (length - old_length))?;
            } else {
                meter::refund(ITEM_COST * (old_length - length));
            }
            let start = layout::payload::<Item>(header).add(range.start);
            ptr::drop_in_place(ptr::slice_from_raw_parts_mut(start, removed));
            if removed != items.len() {
                spend_on_items(removed + (old_length - range.end) / 4);
                ptr::copy(start.add(removed), start.add(items.len()), old_length - range.end);
                (*header).length = length as u32;
            }
            write_copies(header, range.start, items);
            if length < old_length && is_sparse((*header).capacity, length) {
                // If no smaller block is to be had, the list keeps its own.
                _ = self.move_to_block(length, 0);
            }
        }
        Ok(())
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

    /// Removes the item at an index, which must have one.
    #[inline(always)]
    pub fn remove(&mut self, index: usize) -> Result<()> {
        // SAFETY: a unique list's header is ours.
        let is_last_of_many = |header: &*mut Header| unsafe {
            (**header).length as usize == index + 1 && index > 0 && !is_sparse((**header).capacity, index)
        };
        let Some(header) = self.unique_header().filter(is_last_of_many) else {
            return self.splice(index..index + 1, &[]);
        };
        meter::refund(ITEM_COST);
        // SAFETY: the list is unique, and gives up its last item.
        unsafe {
            (*header).length -= 1;
            layout::payload::<Item>(header).add(index).drop_in_place();
        }
        Ok(())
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

    /// Frees a list whose count has reached zero.
    ///
    /// # Safety
    /// The handle was the last one of a counted list.
    pub unsafe extern "C" fn free(handle: u64) {
        let header = layout::header(handle);
        // SAFETY: the list owns its items, and `new_block` set its capacity from the block's size.
        unsafe {
            let length = (*header).length as usize;
            if u64::from((*header).summary) & COUNTED != 0 {
                ptr::drop_in_place(ptr::slice_from_raw_parts_mut(layout::payload::<Item>(header), length));
            }
            block::release(header, block_size((*header).capacity as usize), cost(length));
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
