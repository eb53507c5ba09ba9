//! Builds a list of many items, which are charged a block at a time.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use super::List;
use super::storage::{SMALLEST_CAPACITY, cost, new_block};
use crate::layout::{self, COUNTED, Header, ITEM_COST};
use crate::meter::{self, Result};
use crate::{Item, block};

/// The end of a list that is being [built](List::build).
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
}
