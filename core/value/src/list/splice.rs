//! Replaces a range of a list, in place if the list is unique.

use std::ops::Range;

use super::List;
use super::storage::{block_of, block_size, drop_items, grown, is_sparse, move_items, write_copies};
use crate::layout::{self, COUNTED, Header, ITEM_COST};
use crate::meter::{self, Result};
use crate::{Item, block};

/// So few items behind a gap move up to close it, though fewer may be before it. Which is nearer is hard to predict.
pub(crate) const NEAR_END: usize = 64;

impl List {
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
}
