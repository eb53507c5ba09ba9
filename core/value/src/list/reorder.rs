//! Moves a list's items about, in a copy if the list is shared.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use super::List;
use crate::Item;
use crate::layout::{self, COUNTED};
use crate::meter::Result;

impl List {
    /// The most items that [`scatter_blocks`](Self::scatter_blocks) takes.
    pub const MOST_SCATTERED: usize = 256;

    /// Lets `reorder` swap the items about.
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

    /// Moves each block of `stride` items to its place.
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
}
