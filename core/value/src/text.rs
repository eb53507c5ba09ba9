//! Strings and keys. A text is always valid UTF-8; its length, and indexing when it is ASCII, are O(1).

use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::{mem, ptr, slice};

use crate::block;
use crate::bytes::{HIGH_BITS, copy, excess, pack};
use crate::layout::{self, BOXED, COUNTED, HEADER_BYTES, Header, KEY, LENGTH_SHIFT, SHORT_TEXT, TEXT_COST};
use crate::meter::{self, Result, spend_on_bytes};

/// A new block leaves this much spare, so that a short text is appended with one unconditional store.
const SLACK: usize = 8;

#[inline(always)]
fn block_size(length: usize) -> usize {
    block::size_for(HEADER_BYTES + length + SLACK)
}

/// An owned handle to a text.
#[repr(transparent)]
#[derive(Default)]
pub struct Text(u64, PhantomData<*const ()>);

owns_handle!(Text, as_str);

impl Text {
    /// The empty string.
    pub const EMPTY: Self = Self(0, PhantomData);

    /// A string with that content.
    #[inline(always)]
    pub fn new(content: &str) -> Result<Self> {
        Self::unboxed(content).map_or_else(|| Self::boxed(content), Ok)
    }

    /// The same, if it fits in a handle.
    #[inline(always)]
    pub fn unboxed(content: &str) -> Option<Self> {
        let packed = (content.len() <= SHORT_TEXT).then(|| pack(content.as_bytes()))?;
        (packed & HIGH_BITS == 0).then(|| Self::short(packed, content.len()))
    }

    #[inline(never)]
    fn boxed(content: &str) -> Result<Self> {
        Self::join(Part::measure(content), Part::EMPTY, 0)
    }

    /// The string of `length` ASCII characters, at most 7, that are the bytes of `packed`, first lowest.
    #[inline(always)]
    pub fn from_packed(packed: u64, length: usize) -> Self {
        let length = length & SHORT_TEXT;
        Self::short(packed & !HIGH_BITS & ((1 << (8 * length)) - 1), length)
    }

    #[inline(always)]
    fn short(packed: u64, length: usize) -> Self {
        Self(packed << 8 | (length as u64) << LENGTH_SHIFT, PhantomData)
    }

    /// The script has paid `credit` bytes for it already.
    #[inline(always)]
    fn join(first: Part, second: Part, credit: usize) -> Result<Self> {
        let length = first.bytes.len() + second.bytes.len();
        let (text, start) = Self::allocate(length, first.excess + second.excess, credit)?;
        // SAFETY: the new block has the capacity for both parts.
        unsafe {
            copy(first.bytes, start);
            copy(second.bytes, start.add(first.bytes.len()));
        }
        Ok(text)
    }

    /// A text whose bytes the caller must write at that address, where [`SLACK`] more fit.
    #[inline(always)]
    fn allocate(length: usize, excess: u32, credit: usize) -> Result<(Self, *mut u8)> {
        let header = block::acquire(block_size(length), TEXT_COST + length - credit)?;
        spend_on_bytes(length);
        // SAFETY: the block is ours, and larger than a header.
        unsafe { header.write(Self::header_for(length, excess)) };
        Ok((Self(layout::handle(header, COUNTED), PhantomData), layout::payload(header)))
    }

    /// That of a new text.
    #[inline(always)]
    pub(crate) fn header_for(length: usize, excess: u32) -> Header {
        let capacity = (block_size(length) - HEADER_BYTES) as u32;
        Header { references: 1, length: length as u32, capacity, summary: excess }
    }

    #[inline(always)]
    pub(crate) fn bits(&self) -> u64 {
        self.0
    }

    #[inline(always)]
    fn header(&self) -> Option<&Header> {
        // SAFETY: a boxed handle points to a header that lives as long as the handle.
        (self.0 & BOXED != 0).then(|| unsafe { &*layout::header(self.0) })
    }

    #[inline(always)]
    fn short_length(&self) -> usize {
        (self.0 >> LENGTH_SHIFT) as usize & SHORT_TEXT
    }

    /// The content.
    #[inline(always)]
    pub fn as_str(&self) -> &str {
        let (start, length) = match self.header() {
            Some(header) => {
                (layout::payload::<u8>(layout::header(self.0)).cast_const(), header.length as usize)
            }
            None => (ptr::from_ref(self).cast::<u8>().wrapping_add(1), self.short_length()),
        };
        // SAFETY: that many bytes follow, and only whole characters are ever written there.
        unsafe { str::from_utf8_unchecked(slice::from_raw_parts(start, length)) }
    }

    #[inline(always)]
    fn part(&self) -> Part<'_> {
        Part { bytes: self.as_bytes(), excess: self.header().map_or(0, |header| header.summary) }
    }

    /// Its only character, if that is ASCII.
    #[inline(always)]
    pub fn as_byte(&self) -> Option<u8> {
        (self.0 & 0xff & !KEY == 1 << LENGTH_SHIFT).then_some((self.0 >> 8) as u8)
    }

    /// The number of characters.
    #[inline(always)]
    pub fn char_count(&self) -> usize {
        self.header().map_or(self.short_length(), |header| (header.length - header.summary) as usize)
    }

    /// Whether each character is one byte.
    #[inline(always)]
    pub fn is_ascii(&self) -> bool {
        self.header().is_none_or(|header| header.summary == 0)
    }

    /// Whether it was made as a key. That only decides its type as an element of a list.
    #[inline(always)]
    pub fn is_key(&self) -> bool {
        self.0 & KEY != 0
    }

    /// The same text, made as a key or as a string.
    #[inline(always)]
    pub fn with_key_mark(mut self, is_key: bool) -> Self {
        self.0 = self.0 & !KEY | if is_key { KEY } else { 0 };
        self
    }

    /// Where the character of that index starts; the end, if there is none.
    #[inline(always)]
    pub fn byte_offset(&self, index: usize) -> usize {
        if self.is_ascii() { index.min(self.len()) } else { find_character(self, index) }
    }

    /// The index of the character that starts at that byte.
    #[inline(always)]
    pub fn char_index(&self, offset: usize) -> usize {
        if self.is_ascii() { offset } else { offset - Part::measure(&self[..offset]).excess as usize }
    }

    /// The string of those bytes, which must be whole characters.
    #[inline(always)]
    pub fn slice(&self, bytes: Range<usize>) -> Result<Self> {
        let length = bytes.end.wrapping_sub(bytes.start);
        match self.header() {
            Some(header)
                if (1..=SHORT_TEXT).contains(&length)
                    && header.summary == 0
                    && bytes.end <= header.length as usize
                    && length <= bytes.end =>
            {
                // SAFETY: the eight bytes that end there lie in the header and the text.
                let last_eight = unsafe {
                    layout::payload::<u8>(layout::header(self.0))
                        .add(bytes.end)
                        .sub(8)
                        .cast::<u64>()
                        .read_unaligned()
                };
                Ok(Self::short(last_eight >> (64 - 8 * length), length))
            }
            _ => self.slice_any(bytes),
        }
    }

    fn slice_any(&self, bytes: Range<usize>) -> Result<Self> {
        if bytes == (0..self.len()) {
            Ok(self.clone().with_key_mark(false))
        } else if self.is_ascii() {
            let bytes = &self.as_bytes()[bytes];
            match bytes.len() {
                length @ ..=SHORT_TEXT => Ok(Self::short(pack(bytes), length)),
                _ => Self::join(Part { bytes, excess: 0 }, Part::EMPTY, 0),
            }
        } else {
            Self::new(&self[bytes])
        }
    }

    /// Appends a text. The result is a string.
    #[inline(always)]
    pub fn push(&mut self, tail: &Self) -> Result<()> {
        if tail.0 & BOXED == 0 {
            if self.0 & BOXED == 0 {
                let (length, more) = (self.short_length(), tail.short_length());
                if length + more <= SHORT_TEXT {
                    *self = Self::short(self.0 >> 8 | (tail.0 >> 8) << (8 * length), length + more);
                    return Ok(());
                }
            } else if let Some(end) = self.grow_in_place(tail.short_length(), SLACK, 0)? {
                // SAFETY: `SLACK` bytes fit there.
                unsafe { end.cast::<u64>().write_unaligned(tail.0 >> 8) };
                return Ok(());
            }
        }
        self.push_long(tail)
    }

    fn push_long(&mut self, tail: &Self) -> Result<()> {
        if self.0 & !KEY == 0 {
            *self = tail.clone().with_key_mark(false);
            return Ok(());
        } else if (self.0 | tail.0) & BOXED == 0 {
            let length = self.short_length();
            let (joined, start) = Self::allocate(length + tail.short_length(), 0, 0)?;
            // SAFETY: each store ends within the text or the slack after it.
            unsafe {
                start.cast::<u64>().write(self.0 >> 8);
                start.add(length).cast::<u64>().write_unaligned(tail.0 >> 8);
            }
            self.0 = joined.into_bits();
            return Ok(());
        }
        self.push_part(tail.part())
    }

    /// Appends characters. The result is a string.
    #[inline]
    pub fn push_str(&mut self, tail: &str) -> Result<()> {
        match Self::unboxed(tail) {
            Some(short) => self.push(&short),
            None => self.push_part(Part::measure(tail)),
        }
    }

    /// The result must be too long for a handle, or not ASCII.
    fn push_part(&mut self, tail: Part) -> Result<()> {
        let more = tail.bytes.len();
        if more == 0 {
            self.0 &= !KEY;
        } else if let Some(end) = self.grow_in_place(more, more, tail.excess)? {
            spend_on_bytes(more);
            // SAFETY: `more` bytes fit there, and `tail` is elsewhere, as this text is unique.
            unsafe { copy(tail.bytes, end) };
        } else {
            // SAFETY: the handle is alive.
            let freed = if unsafe { layout::is_unique(self.0) } { TEXT_COST + self.len() } else { 0 };
            // A text that only moves to a larger block never counts twice.
            let joined = Self::join(self.part(), tail, freed)?;
            let old = mem::replace(self, joined);
            if freed > 0 {
                // SAFETY: it was the only handle.
                unsafe { free_block(old.into_bits(), 0) }
            }
        }
        Ok(())
    }

    /// If the text is unique and has `needed` bytes spare, lengthens it and says where the new bytes go.
    #[inline(always)]
    fn grow_in_place(&mut self, more: usize, needed: usize, excess: u32) -> Result<Option<*mut u8>> {
        // SAFETY: the handle is alive.
        if !unsafe { layout::is_unique(self.0) } {
            return Ok(None);
        }
        let start = layout::payload::<u8>(layout::header(self.0));
        // SAFETY: nobody else refers to a unique text.
        let header = unsafe { &mut *layout::header(self.0) };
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

/// Whole characters, with how many more bytes than characters they are.
#[derive(Clone, Copy)]
struct Part<'a> {
    bytes: &'a [u8],
    excess: u32,
}

impl<'a> Part<'a> {
    const EMPTY: Self = Self { bytes: &[], excess: 0 };

    #[inline(always)]
    fn measure(content: &'a str) -> Self {
        Self { bytes: content.as_bytes(), excess: excess(content) }
    }
}

fn find_character(content: &str, index: usize) -> usize {
    meter::spend_fuel(index.min(content.len()));
    let mut rest = content.chars();
    if let Some(skipped) = index.checked_sub(1) {
        rest.nth(skipped);
    }
    content.len() - rest.as_str().len()
}

/// # Safety
/// The handle was the last one of a counted text.
#[inline(always)]
unsafe fn free_block(handle: u64, refunded: usize) {
    let header = layout::header(handle);
    // SAFETY: the block came from `allocate`, which set its capacity from its size.
    unsafe { block::release(header, HEADER_BYTES + (*header).capacity as usize, refunded) }
}

impl Text {
    /// Frees a text whose count has reached zero.
    ///
    /// # Safety
    /// The handle was the last one of a counted text.
    pub unsafe extern "C" fn free(handle: u64) {
        // SAFETY: the caller's promise.
        unsafe { free_block(handle, TEXT_COST + (*layout::header(handle)).length as usize) }
    }
}

impl Deref for Text {
    type Target = str;

    #[inline(always)]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

/// Compares content: a key equals the string of the same characters.
impl PartialEq for Text {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        (self.0 ^ other.0) & !KEY == 0
            || self.0 & other.0 & BOXED != 0 && self.len() == other.len() && {
                spend_on_bytes(self.len());
                self.as_bytes() == other.as_bytes()
            }
    }
}
