//! Strings and keys. A text is always valid UTF-8. Its length is O(1); indexing, appending and dropping either end of
//! a unique one are amortised O(1).

mod append;
mod cut;
mod index;
mod padded;
pub(crate) mod storage;
mod writer;

use std::marker::PhantomData;
use std::ops::Deref;
use std::{hint, ptr, slice};

pub use self::padded::Padded;
pub use self::writer::Writer;
use crate::bytes::{HIGH_BITS, begins_with, copy, excess, pack};
use crate::layout::{self, BOXED, COUNTED, Header, KEY, LENGTH_SHIFT, SHORT_TEXT, TEXT_COST};
use crate::meter::{Result, spend_on_bytes};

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
        Self::join([Part::measure(content), Part::EMPTY], 0, 0)
    }

    /// The string of those bytes, if all are ASCII.
    #[inline]
    pub fn from_ascii(bytes: &[u8]) -> Option<Result<Self>> {
        bytes.is_ascii().then(|| match bytes.len() {
            length @ ..=SHORT_TEXT => Ok(Self::short(pack(bytes), length)),
            _ => Self::join([Part { bytes, excess: 0 }, Part::EMPTY], 0, 0),
        })
    }

    /// The string of `length` ASCII characters, at most 7, that are the bytes of `packed`, first lowest.
    #[inline(always)]
    pub fn from_packed(packed: u64, length: usize) -> Self {
        let length = length & SHORT_TEXT;
        Self::short(packed & !HIGH_BITS & ((1 << (8 * length)) - 1), length)
    }

    #[inline(always)]
    pub(crate) fn short(packed: u64, length: usize) -> Self {
        Self(packed << 8 | (length as u64) << LENGTH_SHIFT, PhantomData)
    }

    /// The two must be too long for a handle, or not ASCII. The block has room for `spare` more bytes, and the
    /// script has paid `credit` bytes for the text already.
    #[inline(always)]
    fn join([first, second]: [Part; 2], spare: usize, credit: usize) -> Result<Self> {
        let length = first.bytes.len() + second.bytes.len();
        let header = storage::allocate(length, first.excess + second.excess, spare, credit)?;
        // SAFETY: the new block has the capacity for both parts.
        unsafe {
            copy(first.bytes, layout::payload(header));
            copy(second.bytes, layout::payload::<u8>(header).add(first.bytes.len()));
        }
        Ok(Self::owning(header))
    }

    #[inline(always)]
    fn owning(header: *mut Header) -> Self {
        Self(layout::handle(header, COUNTED), PhantomData)
    }

    #[inline(always)]
    fn unique_header(&mut self) -> Option<*mut Header> {
        // SAFETY: the handle is alive.
        unsafe { layout::is_unique(self.0) }.then(|| layout::header(self.0))
    }

    /// Its bytes, first lowest and then zeros, if it is in its handle.
    #[inline(always)]
    pub fn as_packed(&self) -> Option<u64> {
        (self.0 & BOXED == 0).then_some(self.0 >> 8)
    }

    #[inline(always)]
    pub(crate) fn bits(&self) -> u64 {
        self.0
    }

    #[inline(always)]
    fn header(&self) -> Option<&Header> {
        // SAFETY: a boxed handle points to a header that lives as long as the handle.
        (self.0 & BOXED != 0).then(|| unsafe {
            hint::assert_unchecked(!layout::header(self.0).is_null());
            &*layout::header(self.0)
        })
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

    /// Its first seven bytes, as a number. Where those of two texts differ, they are in the texts' order.
    #[inline(always)]
    pub fn initials(&self) -> u64 {
        let packed = self.as_packed().unwrap_or_else(|| pack(&self.as_bytes()[..self.len().min(SHORT_TEXT)]));
        packed.swap_bytes()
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

    /// Frees a text whose count has reached zero.
    ///
    /// # Safety
    /// The handle was the last one of a counted text.
    pub unsafe extern "C" fn free(handle: u64) {
        let header = layout::header(handle);
        // SAFETY: the caller's promise.
        unsafe { storage::free(header, TEXT_COST + (*header).length as usize) }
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
                begins_with(self.as_bytes(), other.as_bytes())
            }
    }
}
