//! An array of words on the heap that takes one pointer in its owner.

use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};

/// It points into a boxed slice, past a first word that has its length in the low half and the slice's in the high.
pub(crate) struct Words(NonNull<u64>);

impl Words {
    /// A copy, in a block of a multiple of so many words.
    pub fn new(words: &[u64], multiple: usize) -> Self {
        let size = (1 + words.len()).next_multiple_of(multiple);
        let mut block = Vec::with_capacity(size);
        block.push(
            u64::from(u32::try_from(size).expect("an image has far fewer globals")) << 32
                | words.len() as u64,
        );
        block.extend_from_slice(words);
        block.resize(size, 0);
        // SAFETY: the block has that first word.
        Self(unsafe { NonNull::from(Box::leak(block.into_boxed_slice())).cast().add(1) })
    }

    #[inline(always)]
    fn header(&self) -> u64 {
        // SAFETY: `new` put it there.
        unsafe { self.0.sub(1).read() }
    }

    /// How many words its block has.
    #[inline(always)]
    pub fn size(&self) -> usize {
        (self.header() >> 32) as usize
    }

    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut u64 {
        self.0.as_ptr()
    }
}

impl Deref for Words {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        // SAFETY: so many words follow the first.
        unsafe { NonNull::slice_from_raw_parts(self.0, self.header() as u32 as usize).as_ref() }
    }
}

impl DerefMut for Words {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u64] {
        // SAFETY: likewise, and it owns them.
        unsafe { NonNull::slice_from_raw_parts(self.0, self.header() as u32 as usize).as_mut() }
    }
}

impl Drop for Words {
    fn drop(&mut self) {
        // SAFETY: that is the box that `new` leaked.
        drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(self.0.as_ptr().sub(1), self.size())) });
    }
}
