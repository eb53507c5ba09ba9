//! The freed blocks that a thread keeps: a few of each small size. Sizes are powers of two.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use crate::layout::Header;

/// The size of the smallest block.
pub(crate) const SMALLEST: usize = 32;
const CLASSES: usize = 8;
const LARGEST_KEPT: usize = SMALLEST << (CLASSES - 1);

/// The size of the block that holds `bytes`, header included.
#[inline(always)]
pub(crate) fn size_for(bytes: usize) -> usize {
    /// On some processors a table is several times faster than the instruction that counts leading zeros.
    const SIZES: [u16; LARGEST_KEPT / SMALLEST] = {
        let (mut sizes, mut index) = ([0; _], 0);
        while index < sizes.len() {
            sizes[index] = (SMALLEST * (index + 1).next_power_of_two()) as u16;
            index += 1;
        }
        sizes
    };
    SIZES.get(bytes.wrapping_sub(1) / SMALLEST).map_or_else(|| bytes.next_power_of_two(), |&size| size.into())
}

struct Class {
    /// Each block starts with the address of the next.
    first: Cell<*mut Header>,
    /// How many more blocks it takes.
    vacancies: Cell<u32>,
}

pub(crate) struct Cache {
    /// By size, so that finding one takes no logarithm. Most are never used.
    classes: [Class; LARGEST_KEPT / SMALLEST + 1],
    /// How many blocks of each size it may keep. It keeps none until that is set.
    capacity: Cell<Option<u32>>,
}

impl Cache {
    pub const fn new() -> Self {
        Self {
            classes: [const { Class { first: Cell::new(ptr::null_mut()), vacancies: Cell::new(0) } }; _],
            capacity: Cell::new(None),
        }
    }

    #[inline(always)]
    fn class(&self, size: usize) -> Option<&Class> {
        self.classes.get(size / SMALLEST)
    }

    /// A block of that size, if it has one and `is_admitted` then says so.
    #[inline(always)]
    pub fn take(&self, size: usize, is_admitted: impl FnOnce() -> bool) -> Option<NonNull<Header>> {
        let class = self.class(size)?;
        let block = NonNull::new(class.first.get()).filter(|_| is_admitted())?;
        // SAFETY: `keep` wrote the next block's address there.
        class.first.set(unsafe { block.cast().read() });
        class.vacancies.update(|vacancies| vacancies + 1);
        Some(block)
    }

    /// Says whether it has taken the block.
    ///
    /// # Safety
    /// The block has that size, and nothing refers to it any more.
    #[inline(always)]
    pub unsafe fn keep(&self, block: *mut Header, size: usize) -> bool {
        let Some(class) = self.class(size).filter(|class| class.vacancies.get() > 0) else { return false };
        class.vacancies.update(|vacancies| vacancies - 1);
        // SAFETY: the caller's promise.
        unsafe { block.cast::<*mut Header>().write(class.first.replace(block)) };
        true
    }

    /// Whether it would take a block of that size.
    #[inline(always)]
    pub fn has_vacancy(&self, size: usize) -> bool {
        self.class(size).is_some_and(|class| class.vacancies.get() > 0)
    }

    pub fn has_capacity(&self) -> bool {
        self.capacity.get().is_some()
    }

    /// Gives `free` each block that it has, with its size, and keeps so many of each size from now on.
    pub fn reset(&self, capacity: u32, mut free: impl FnMut(*mut Header, usize)) {
        for size in Self::sizes() {
            while let Some(block) = self.take(size, || true) {
                free(block.as_ptr(), size);
            }
            self.classes[size / SMALLEST].vacancies.set(capacity);
        }
        self.capacity.set(Some(capacity));
    }

    /// How many blocks it has.
    pub fn count(&self) -> u32 {
        let vacancies = Self::sizes().map(|size| self.classes[size / SMALLEST].vacancies.get());
        vacancies.map(|vacancies| self.capacity.get().unwrap_or(0) - vacancies).sum()
    }

    fn sizes() -> impl Iterator<Item = usize> {
        (0..CLASSES).map(|class| SMALLEST << class)
    }
}
