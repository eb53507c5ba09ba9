//! Finds a character by its index in a text that is not ASCII.
//!
//! A short text is counted eight bytes at a time. A long one keeps *breadcrumbs* at the end of its block: the offset of
//! every 64th character, as far as it has been indexed. A constant has all of them, and so is never written.

use super::Text;
use super::storage::{self, CHARACTERS_PER_CRUMB};
use crate::bytes::{HIGH_BITS, excess};
use crate::layout;
use crate::meter::spend_on_bytes;

/// So many characters before the end are found from there.
const LAST_CHARACTERS: usize = 8;
const LOW_BITS: u64 = HIGH_BITS >> 7;

impl Text {
    /// Where the character of that index starts; the end, if there is none.
    #[inline(always)]
    pub fn byte_offset(&self, index: usize) -> usize {
        if index >= self.char_count() {
            return self.len();
        } else if self.is_ascii() {
            return index;
        }
        // SAFETY: the text has that character, and is boxed as it is not ASCII.
        unsafe { if index < CHARACTERS_PER_CRUMB { self.skip(0, index) } else { self.find_far(index) } }
    }

    /// The character of that index, if the text is boxed and that is before its first breadcrumb.
    #[inline(always)]
    pub fn early_character(&self, index: usize) -> Option<char> {
        (self.as_packed().is_none() && index < self.char_count().min(CHARACTERS_PER_CRUMB)).then_some(())?;
        // SAFETY: it has that character, which starts there.
        unsafe { Some(self.get_unchecked(self.skip(0, index)..).chars().next().unwrap_unchecked()) }
    }

    /// The index of the character that starts at that byte.
    #[inline(always)]
    pub fn char_index(&self, offset: usize) -> usize {
        if self.is_ascii() || offset == 0 { offset } else { offset - excess(&self[..offset]) as usize }
    }

    /// Where the character starts that is so many after the one at `offset`.
    ///
    /// # Safety
    /// The text is boxed, and has that character.
    #[inline(always)]
    unsafe fn skip(&self, mut offset: usize, mut count: usize) -> usize {
        loop {
            // SAFETY: the caller's promise.
            let bytes = unsafe {
                match (offset + 8).checked_sub(self.len()) {
                    Some(past @ 1..) => self.word_before(self.len()) >> (8 * past),
                    _ => self.word_before(offset + 8),
                }
            };
            // Each byte gets the count of the characters that have started up to it.
            let started = ((!bytes >> 7 | bytes >> 6) & LOW_BITS).wrapping_mul(LOW_BITS);
            let all = (started >> 56) as usize;
            if count < all {
                let are_past = ((started | HIGH_BITS) - (count as u64 + 1) * LOW_BITS) & HIGH_BITS;
                return offset + are_past.trailing_zeros() as usize / 8;
            }
            (offset, count) = (offset + 8, count - all);
        }
    }

    /// # Safety
    /// The text is not ASCII, and has that character.
    #[inline(never)]
    unsafe fn find_far(&self, index: usize) -> usize {
        if let after @ ..LAST_CHARACTERS = self.char_count() - 1 - index {
            return self.char_indices().nth_back(after).map_or(0, |(offset, _)| offset);
        }
        // SAFETY: the caller's promise.
        unsafe {
            match self.crumb(index / CHARACTERS_PER_CRUMB) {
                Some(offset) => self.skip(offset, index % CHARACTERS_PER_CRUMB),
                None => self.skip(0, index),
            }
        }
    }

    /// The breadcrumb of that number, from 1, if the block has room for any.
    ///
    /// # Safety
    /// The text is not ASCII, and has that crumb's character.
    unsafe fn crumb(&self, number: usize) -> Option<usize> {
        // SAFETY: the caller's promise. A crumb takes 4 bytes for 64 or more, and the room is a sixteenth of the block.
        unsafe {
            let crumbs = storage::crumbs(layout::header(self.0))?;
            let read = move |number| crumbs.add(number).read_unaligned() as usize;
            let known = read(0);
            if known < number {
                let start = if known == 0 { 0 } else { read(known) };
                let end = (known + 1..=number).fold(start, |last, next| {
                    *crumbs.add(next) = self.skip(last, CHARACTERS_PER_CRUMB) as u32;
                    read(next)
                });
                *crumbs = number as u32;
                spend_on_bytes(4 * (end - start));
            }
            Some(read(number))
        }
    }

    /// Lays every breadcrumb, for a copy that threads will share.
    pub(crate) fn lay_crumbs(&self) {
        if let number @ 1.. = self.char_count().saturating_sub(1) / CHARACTERS_PER_CRUMB
            && !self.is_ascii()
        {
            // SAFETY: that is a character's.
            unsafe { self.crumb(number) };
        }
    }
}
