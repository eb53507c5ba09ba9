//! Lists. Appending to a unique list, and dropping items near either end of it, are amortised O(1). Its block follows
//! its length down too, so the memory that it takes stays within 3.4 times what it counts, once its script holds 32 KiB.

mod filler;
mod reorder;
mod splice;
mod storage;

use std::marker::PhantomData;
use std::ops::Deref;
use std::{ptr, slice};

pub use self::filler::Filler;
pub(crate) use self::splice::NEAR_END;
pub(crate) use self::storage::{SMALLEST_CAPACITY, SPARE_CAPACITY, block_of, grown};
use self::storage::{cost, new_block, write_copies};
use crate::layout::{self, ADDRESS, BOXED, COUNTED, FLOATS, Header, ITEM_COST, ROTATION};
use crate::meter::{self, Result};
use crate::{Item, ListRef, block};

/// An owned handle to a list.
#[repr(transparent)]
#[derive(Default)]
pub struct List(u64, PhantomData<*const ()>);

owns_handle!(List, deref);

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
