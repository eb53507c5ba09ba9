//! Parts of a text, and its other case. One that is unique and is given up changes in place.

use std::ops::Range;
use std::{mem, ptr, slice};

use super::{Part, Text, storage};
use crate::block;
use crate::bytes::{HIGH_BITS, pack};
use crate::layout::{self, Header, KEY, SHORT_TEXT};
use crate::meter::{self, Result, spend_on_bytes};

#[inline(always)]
fn first_to_flip(to_upper: bool) -> u8 {
    if to_upper { b'a' } else { b'A' }
}

/// Flips the case of each of eight ASCII bytes that is one of the 26 from `first` on.
#[inline(always)]
fn flip_case(bytes: u64, first: u8) -> u64 {
    let at_least = |byte: u8| bytes + u64::from_ne_bytes([0x80 - byte; 8]);
    bytes ^ (at_least(first) & !at_least(first + 26) & HIGH_BITS) >> 2
}

impl Text {
    /// The string of those bytes, which must be whole characters.
    #[inline(always)]
    pub fn slice(&self, bytes: Range<usize>) -> Result<Self> {
        match self.short_slice(&bytes) {
            Some(short) => Ok(short),
            None if bytes == (0..self.len()) => Ok(self.clone().with_key_mark(false)),
            None if self.is_ascii() => Self::copy_of(&self.as_bytes()[bytes], 0),
            None => Self::new(&self[bytes]),
        }
    }

    /// The same if the text is ASCII and the result fits in a handle.
    #[inline(always)]
    pub(super) fn short_slice(&self, bytes: &Range<usize>) -> Option<Self> {
        let length = bytes.end.wrapping_sub(bytes.start);
        if length > SHORT_TEXT || length > bytes.end || bytes.end > self.len() || !self.is_ascii() {
            return None;
        }
        let last_eight = match self.as_packed() {
            Some(packed) => packed << 8 << (56 - 8 * bytes.end),
            // SAFETY: the eight bytes that end there lie in the header and the text.
            None => unsafe { self.word_before(bytes.end) },
        };
        Some(Self::ending_with(last_eight, length))
    }

    /// The string of the last of those eight bytes, which are ASCII and at most seven.
    #[inline(always)]
    pub(crate) fn ending_with(last_eight: u64, length: usize) -> Self {
        Self::short(last_eight >> 8 >> (56 - 8 * length), length)
    }

    /// # Safety
    /// The text is boxed, and has `end` bytes or more.
    #[inline(always)]
    pub(super) unsafe fn word_before(&self, end: usize) -> u64 {
        // SAFETY: the caller's promise, and a header is longer than a word.
        unsafe { layout::payload::<u64>(layout::header(self.0)).byte_add(end).sub(1).read_unaligned() }
    }

    /// Of whole characters that are too long for a handle, or not ASCII.
    #[inline(never)]
    pub(super) fn copy_of(bytes: &[u8], excess: u32) -> Result<Self> {
        Self::join([Part { bytes, excess }, Part::EMPTY], 0, 0)
    }

    /// The string of those characters, which it must have.
    #[inline(always)]
    pub fn keep(self, characters: Range<usize>) -> Result<Self> {
        let Range { start, end } = characters;
        assert!(start <= end && end <= self.char_count());
        if let Some(packed) = self.as_packed() {
            mem::forget(self);
            Ok(Self::ending_with(packed << 8 << (56 - 8 * end), end - start))
        } else if !self.is_ascii() {
            self.keep_any(characters)
        } else if end - start <= SHORT_TEXT {
            // SAFETY: it is boxed, and has those bytes.
            Ok(Self::ending_with(unsafe { self.word_before(end) }, end - start))
        } else {
            // SAFETY: likewise.
            unsafe { self.keep_bytes(start, end - start, 0) }
        }
    }

    #[inline(never)]
    fn keep_any(self, characters: Range<usize>) -> Result<Self> {
        let bytes = self.byte_offset(characters.start)..self.byte_offset(characters.end);
        match bytes.len() - characters.len() {
            0 if bytes.len() <= SHORT_TEXT => {
                Ok(Self::short(pack(&self.as_bytes()[bytes]), characters.len()))
            }
            // SAFETY: a text that is not ASCII is boxed, and the offsets are its own.
            excess => unsafe { self.keep_bytes(bytes.start, bytes.len(), excess as u32) },
        }
    }

    /// # Safety
    /// The text is boxed, and has those bytes. They are whole characters, too long for a handle or not ASCII.
    #[inline(never)]
    unsafe fn keep_bytes(mut self, start: usize, length: usize, excess: u32) -> Result<Self> {
        let header = layout::header(self.0);
        // SAFETY: the caller's promise. Only a unique text is cut.
        unsafe {
            let dropped = (*header).length as usize - length;
            if dropped == 0 {
                return Ok(self.with_key_mark(false));
            }
            if self.unique_header().is_none() || !storage::may_cut(&*header, start, length, block::can_spare)
            {
                let bytes = slice::from_raw_parts(layout::payload::<u8>(header).add(start), length);
                return Self::copy_of(bytes, excess);
            }
            mem::forget(self);
            meter::refund(dropped);
            Ok(Self::owning(storage::cut(header, start, length, excess)))
        }
    }

    /// The string without those characters, which it must have.
    #[inline(always)]
    pub fn remove(self, characters: Range<usize>) -> Result<Self> {
        let count = self.char_count();
        if characters.start > 0 && characters.end < count {
            return self.remove_inner(characters);
        }
        self.keep(if characters.start == 0 { characters.end..count } else { 0..characters.start })
    }

    #[inline(never)]
    fn remove_inner(mut self, characters: Range<usize>) -> Result<Self> {
        let cut = self.byte_offset(characters.start)..self.byte_offset(characters.end);
        let (unique, head, tail) =
            (self.unique_header(), &self.as_bytes()[..cut.start], &self.as_bytes()[cut.end..]);
        let length = head.len() + tail.len();
        let excess = (length - (self.char_count() - characters.len())) as u32;
        if cut.is_empty() {
            return Ok(self.with_key_mark(false));
        } else if length <= SHORT_TEXT && excess == 0 {
            return Ok(Self::short(pack(head) | pack(tail) << (8 * head.len()), length));
        }
        // SAFETY: the header is a live text's.
        let may_stay =
            |&header: &*mut Header| storage::may_cut(unsafe { &*header }, 0, length, block::can_spare);
        let Some(header) = unique.filter(may_stay) else {
            return Self::join([Part { bytes: head, excess }, Part { bytes: tail, excess: 0 }], 0, 0);
        };
        spend_on_bytes(tail.len());
        meter::refund(cut.len());
        // SAFETY: the text is unique, and loses whole characters.
        unsafe {
            let start = layout::payload::<u8>(header);
            ptr::copy(start.add(cut.end), start.add(cut.start), length - cut.start);
            storage::forget_crumbs_after(header, characters.start);
            ((*header).length, (*header).summary) = (length as u32, excess);
        }
        Ok(self.with_key_mark(false))
    }

    /// The string with its ASCII letters as capitals, or else as small ones.
    #[inline(always)]
    pub fn with_ascii_case(self, is_upper: bool) -> Result<Self> {
        match self.unboxed_in_case(is_upper) {
            Some(short) => Ok(short),
            None => self.flip_boxed(first_to_flip(is_upper)),
        }
    }

    /// The same, if it is in its handle.
    #[inline(always)]
    pub fn unboxed_in_case(&self, is_upper: bool) -> Option<Self> {
        Some(Self::short(flip_case(self.as_packed()?, first_to_flip(is_upper)), self.short_length()))
    }

    #[inline(never)]
    fn flip_boxed(mut self, first: u8) -> Result<Self> {
        spend_on_bytes(self.len());
        let must_flip = |byte: u8| byte.wrapping_sub(first) < 26;
        // The bytes come from the old text, as a load of what was just copied would have to wait.
        let (from, length, excess) = (self.as_ptr(), self.len(), self.part().excess);
        let mut shared = None;
        if self.unique_header().is_none() {
            // SAFETY: so many bytes are there.
            let word_at = |at: usize| unsafe { from.add(at).cast::<u64>().read_unaligned() };
            let changes = match excess {
                0 => (0..length - 8)
                    .step_by(8)
                    .chain([length - 8])
                    .any(|at| flip_case(word_at(at), first) != word_at(at)),
                _ => self.bytes().any(must_flip),
            };
            if !changes {
                return Ok(self.with_key_mark(false));
            }
            shared = Some(mem::replace(&mut self, Self::owning(storage::allocate(length, excess, 0, 0)?)));
        }
        let to = layout::payload::<u8>(layout::header(self.0));
        // SAFETY: the text is unique and has that length, and only ASCII bytes change, into others.
        unsafe {
            if excess == 0 {
                let flipped = |at: usize| flip_case(from.add(at).cast::<u64>().read_unaligned(), first);
                let last = flipped(length - 8);
                (0..length - 8)
                    .step_by(8)
                    .for_each(|at| to.add(at).cast::<u64>().write_unaligned(flipped(at)));
                to.add(length - 8).cast::<u64>().write_unaligned(last);
            } else {
                (0..length)
                    .for_each(|at| *to.add(at) = *from.add(at) ^ u8::from(must_flip(*from.add(at))) << 5);
            }
        }
        drop(shared);
        self.0 &= !KEY;
        Ok(self)
    }
}
