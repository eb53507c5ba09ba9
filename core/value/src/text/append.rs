//! Adding to either end of a text, in place if it is unique.

use std::ops::Range;
use std::{mem, ptr};

use super::storage::{self, SLACK};
use super::{Part, Text};
use crate::block;
use crate::bytes::copy;
use crate::layout::{self, BOXED, Header, KEY, SHORT_TEXT, TEXT_COST};
use crate::meter::{self, Result, spend_on_bytes};

impl Text {
    /// Appends a text. The result is a string.
    #[inline(always)]
    pub fn push(&mut self, tail: &Self) -> Result<()> {
        if (self.0 | tail.0) & BOXED == 0 {
            return self.push_unboxed(tail);
        } else if tail.0 & BOXED == 0 {
            if let Some(end) = self.grow_in_place(tail.short_length(), SLACK, 0)? {
                // SAFETY: `SLACK` bytes fit there.
                unsafe { end.cast::<u64>().write_unaligned(tail.0 >> 8) };
                return Ok(());
            }
        } else if self.0 & !KEY == 0 {
            self.0 = tail.clone().with_key_mark(false).into_bits();
            return Ok(());
        }
        self.push_part(tail.part())
    }

    /// The string of both. If only the tail is unique, it is the one that grows.
    #[inline(always)]
    pub fn concat(mut self, mut tail: Self) -> Result<Self> {
        match tail.unique_header() {
            // SAFETY: it is that of the tail, which is unique.
            Some(header) if self.unique_header().is_none() => unsafe { tail.prepend(header, self.part()) },
            _ => self.push(&tail).map(|()| self),
        }
    }

    /// # Safety
    /// It is unique, and has that header.
    #[inline(always)]
    unsafe fn prepend(mut self, mut header: *mut Header, head: Part) -> Result<Self> {
        // SAFETY: the caller's promise. The text stays in its block, and `head` lies elsewhere.
        unsafe {
            let (Header { length, mut capacity, summary, .. }, more) = (*header, head.bytes.len());
            let fits =
                |&(cut, _): &(usize, usize)| more <= cut || length as usize + more <= capacity as usize;
            let Some((cut, _)) = storage::small_block(&*header).filter(fits) else {
                return self.move_and_prepend(head.bytes, head.excess);
            };
            meter::charge(more)?;
            if more <= cut {
                (header, capacity) = (header.byte_sub(more), capacity + more as u32);
            } else {
                let start = layout::payload::<u8>(header);
                ptr::copy(start, start.add(more), length as usize);
            }
            let (length, summary) = (length + more as u32, summary + head.excess);
            header.write(Header { references: 1, length, capacity, summary });
            copy(head.bytes, layout::payload(header));
        }
        self.0 = Self::owning(header).into_bits();
        Ok(self)
    }

    /// # Safety
    /// It is unique.
    #[inline(never)]
    unsafe fn move_and_prepend(self, bytes: &[u8], excess: u32) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(self.with_key_mark(false));
        }
        let spare = storage::spare(self.len(), false, block::can_spare());
        let joined = Self::join([Part { bytes, excess }, self.part()], spare, TEXT_COST + self.len())?;
        // SAFETY: that was the only handle.
        unsafe { storage::free(layout::header(self.into_bits()), 0) };
        Ok(joined)
    }

    /// Appends those characters of a text, which must have them. The result is a string.
    #[inline(always)]
    pub fn push_characters(&mut self, from: &Self, characters: Range<usize>) -> Result<()> {
        if !from.is_ascii() {
            return self
                .push_str(&from[from.byte_offset(characters.start)..from.byte_offset(characters.end)]);
        }
        match from.short_slice(&characters) {
            Some(short) => self.push(&short),
            None => self.push_part(Part { bytes: &from.as_bytes()[characters], excess: 0 }),
        }
    }

    /// Both are in their handles.
    #[inline(always)]
    fn push_unboxed(&mut self, tail: &Self) -> Result<()> {
        let (length, total) = (self.short_length(), self.short_length() + tail.short_length());
        if total <= SHORT_TEXT {
            self.0 = Self::short(self.0 >> 8 | (tail.0 >> 8) << (8 * length), total).into_bits();
            return Ok(());
        }
        let header = storage::allocate(total, 0, storage::spare(total, false, block::can_spare()), 0)?;
        // SAFETY: each store ends within the text or the slack after it.
        unsafe {
            layout::payload::<u64>(header).write_unaligned(self.0 >> 8);
            layout::payload::<u64>(header).byte_add(length).write_unaligned(tail.0 >> 8);
        }
        self.0 = Self::owning(header).into_bits();
        Ok(())
    }

    /// Appends characters. The result is a string.
    pub fn push_str(&mut self, tail: &str) -> Result<()> {
        match Self::unboxed(tail) {
            Some(short) => self.push(&short),
            None => self.push_part(Part::measure(tail)),
        }
    }

    /// The result must be too long for a handle, or not ASCII.
    #[inline(always)]
    pub(super) fn push_part(&mut self, tail: Part) -> Result<()> {
        let more = tail.bytes.len();
        let Some(end) = self.grow_in_place(more, more, tail.excess)? else {
            return self.move_and_push(tail.bytes, tail.excess);
        };
        spend_on_bytes(more);
        // SAFETY: `more` bytes fit there, and `tail` is elsewhere, as this text is unique.
        unsafe { copy(tail.bytes, end) };
        Ok(())
    }

    #[inline(never)]
    fn move_and_push(&mut self, bytes: &[u8], excess: u32) -> Result<()> {
        if bytes.is_empty() {
            self.0 &= !KEY;
            return Ok(());
        }
        let (unique, length) = (self.unique_header(), self.len() + bytes.len());
        let spare = storage::spare(length, unique.is_some(), block::can_spare());
        // A text that only moves to a larger block never counts twice.
        let credit = unique.map_or(0, |_| TEXT_COST + self.len());
        let joined = Self::join([self.part(), Part { bytes, excess }], spare, credit)?;
        let old = mem::replace(self, joined);
        if let Some(header) = unique {
            mem::forget(old);
            // SAFETY: that was the only handle.
            unsafe { storage::free(header, 0) }
        }
        Ok(())
    }

    /// If the text is unique and has `needed` bytes spare, lengthens it and says where the new bytes go.
    #[inline(always)]
    fn grow_in_place(&mut self, more: usize, needed: usize, excess: u32) -> Result<Option<*mut u8>> {
        let Some(header) = self.unique_header() else { return Ok(None) };
        let start = layout::payload::<u8>(header);
        // SAFETY: nobody else refers to a unique text.
        let header = unsafe { &mut *header };
        let length = header.length as usize;
        if length + needed > header.capacity as usize {
            return Ok(None);
        }
        meter::charge(more)?;
        header.length += more as u32;
        header.summary += excess;
        self.0 &= !KEY;
        Ok(Some(start.wrapping_add(length)))
    }
}
