//! Writes a text of many small parts. They gather on the stack, so that most such texts are allocated once.

use std::mem::MaybeUninit;
use std::slice;

use super::{Part, Text};
use crate::bytes::{HIGH_BITS, copy, pack};
use crate::layout::SHORT_TEXT;
use crate::meter::Result;

const BUFFER_BYTES: usize = 1088;
/// A longer part goes straight to the text.
const PART_BYTES: usize = 64;

/// The end of a text that is being [written](Text::write).
pub struct Writer {
    text: Text,
    /// Between calls, it leaves room for one more part.
    length: usize,
    excess: u32,
    /// The part with which the text starts. If that is all, the two are shared.
    first: Text,
    buffer: [MaybeUninit<u8>; BUFFER_BYTES],
}

impl Text {
    /// Appends what `write` writes. The result is a string.
    #[inline(always)]
    pub fn write(self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<Self> {
        let mut writer = Writer {
            text: self,
            length: 0,
            excess: 0,
            first: Self::EMPTY,
            buffer: [const { MaybeUninit::uninit() }; _],
        };
        write(&mut writer)?;
        if writer.text.is_empty() && writer.length == writer.first.len() {
            return Ok(writer.first.with_key_mark(false));
        }
        writer.flush()?;
        Ok(writer.text)
    }
}

impl Writer {
    /// Adds a text.
    #[inline(always)]
    pub fn push(&mut self, text: &Text) -> Result<()> {
        if let Some(packed) = text.as_packed() {
            // SAFETY: there is room for a part.
            unsafe { self.end().cast::<u64>().write_unaligned(packed) };
            self.advance(text.short_length())
        } else if text.len() <= PART_BYTES {
            if self.length == 0 {
                self.first = text.clone();
            }
            self.push_part(text.part())
        } else {
            self.push_long(text)
        }
    }

    /// Adds the first so many bytes of each word, first lowest. At most eight count, and only the low seven bits of each.
    #[inline(always)]
    pub fn push_words<const N: usize>(&mut self, words: [(u64, usize); N]) -> Result<()> {
        const { assert!(8 * N <= PART_BYTES) };
        let (end, mut bytes) = (self.end(), 0);
        for (word, length) in words {
            // SAFETY: there is room for a part.
            unsafe { end.add(bytes).cast::<u64>().write_unaligned(word & !HIGH_BITS) };
            bytes += length.min(8);
        }
        self.advance(bytes)
    }

    /// Adds characters.
    #[inline(always)]
    pub fn push_str(&mut self, text: &str) -> Result<()> {
        match Text::unboxed(text) {
            Some(short) => self.push(&short),
            None => self.push_boxed_str(text),
        }
    }

    #[inline(never)]
    fn push_boxed_str(&mut self, text: &str) -> Result<()> {
        if text.len() <= PART_BYTES {
            return self.push_part(Part::measure(text));
        }
        self.flush().and_then(|()| self.text.push_str(text))
    }

    #[inline(never)]
    fn push_long(&mut self, text: &Text) -> Result<()> {
        self.flush().and_then(|()| self.text.push(text))
    }

    /// It has at most [`PART_BYTES`].
    #[inline(always)]
    fn push_part(&mut self, part: Part) -> Result<()> {
        // SAFETY: there is room for a part.
        unsafe { copy(part.bytes, self.end()) };
        self.excess += part.excess;
        self.advance(part.bytes.len())
    }

    #[inline(always)]
    fn end(&mut self) -> *mut u8 {
        self.buffer.as_mut_ptr().cast::<u8>().wrapping_add(self.length)
    }

    #[inline(always)]
    fn advance(&mut self, bytes: usize) -> Result<()> {
        self.length += bytes;
        if self.length > BUFFER_BYTES - PART_BYTES { self.flush() } else { Ok(()) }
    }

    #[inline(never)]
    fn flush(&mut self) -> Result<()> {
        let (length, excess) = (std::mem::take(&mut self.length), std::mem::take(&mut self.excess));
        // SAFETY: so many bytes have been written.
        let bytes = unsafe { slice::from_raw_parts(self.buffer.as_ptr().cast(), length) };
        if length <= SHORT_TEXT && excess == 0 {
            self.text.push(&Text::short(pack(bytes), length))
        } else if self.text.is_empty() {
            Text::copy_of(bytes, excess).map(|text| self.text = text)
        } else {
            self.text.push_part(Part { bytes, excess })
        }
    }
}
