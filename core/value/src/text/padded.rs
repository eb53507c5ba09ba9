//! Searches and cuts a text many bytes at a time, with no branch on how many are left.
//!
//! Each load ends inside the text. It may start before it, in the header, or in padding that stands in for one.

use super::{Text, storage};
use crate::block;
use crate::bytes::{CHUNK, begins_with, places_in_chunk};
use crate::layout::{self, BOXED, HEADER_BYTES, SHORT_TEXT, TEXT_COST};
use crate::meter::Result;

/// So many bytes are searched at a time.
const WINDOW: usize = 3 * CHUNK;
/// In a longer text, a general search for one byte is faster.
const SHORT_BYTES: usize = 4 * WINDOW;

const _: () = assert!(HEADER_BYTES >= CHUNK);

/// A text before whose bytes 16 more can be read.
#[derive(Clone, Copy)]
pub struct Padded<'a> {
    text: &'a Text,
    start: *const u8,
    length: usize,
    /// One more than the most bytes of a part that is sure to fit in a handle.
    short_limit: usize,
}

impl Text {
    /// Lends it to `read`.
    #[inline(always)]
    pub fn padded<R>(&self, read: impl FnOnce(Padded) -> R) -> R {
        let copy;
        let start = if self.0 & BOXED == 0 {
            copy = [0, 0, self.0 >> 8];
            copy.as_ptr().cast::<u8>().wrapping_add(CHUNK)
        } else {
            layout::payload(layout::header(self.0))
        };
        let short_limit = if self.is_ascii() { SHORT_TEXT + 1 } else { 1 };
        read(Padded { text: self, start, length: self.len(), short_limit })
    }

    /// The offset of the first such byte.
    #[inline(always)]
    pub fn find_byte(&self, byte: u8) -> Option<usize> {
        #[inline(never)]
        fn in_the_rest(text: &Text, byte: u8) -> Option<usize> {
            let found = match text.len() {
                ..=SHORT_BYTES => text.padded(|text| text.places_of(&[byte]).next()),
                _ => memchr::memchr(byte, text.as_bytes()),
            };
            crate::spend_on_bytes(found.unwrap_or(text.len()));
            found
        }
        match self.padded(|text| text.places_in_window(0, &[byte])) {
            0 if self.len() > WINDOW => in_the_rest(self, byte),
            0 => None,
            places => Some(places.trailing_zeros() as usize),
        }
    }
}

impl<'a> Padded<'a> {
    /// The content.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: they are the text's, or a copy that outlives this.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }

    /// The offset of each byte that is one of those, in order.
    #[inline(always)]
    pub fn places_of(self, wanted: &[u8]) -> impl Iterator<Item = usize> {
        self.places(
            #[inline(always)]
            move |start| self.places_in_window(start, wanted),
        )
    }

    /// The same, and then the length.
    #[inline(always)]
    pub fn places_and_end(self, wanted: &[u8]) -> impl Iterator<Item = usize> {
        self.places(
            #[inline(always)]
            move |start| {
                let rest = self.length - start;
                self.places_in_window(start, wanted) | if rest <= WINDOW { 1 << rest } else { 0 }
            },
        )
    }

    /// The offsets at which a pattern may start, as its first and last bytes are right. It must not be empty.
    #[inline(always)]
    pub fn likely_starts_of(self, pattern: &[u8]) -> impl Iterator<Item = usize> {
        let (first, last, reach) = (pattern[0], pattern[pattern.len() - 1], pattern.len() - 1);
        self.places(
            #[inline(always)]
            move |start| {
                self.places_in_window(start, &[first])
                    & self.places_in_window(self.length.min(start + reach), &[last])
            },
        )
    }

    /// `in_window` gives a bit for each place in the window that starts at an offset.
    #[inline(always)]
    fn places(self, in_window: impl Fn(usize) -> u64) -> impl Iterator<Item = usize> {
        let (mut start, mut places) = (0, in_window(0));
        std::iter::from_fn(
            #[inline(always)]
            move || {
                while places == 0 {
                    (start + WINDOW < self.length).then_some(())?;
                    start += WINDOW;
                    places = in_window(start);
                }
                let place = places.trailing_zeros() as usize;
                places &= places - 1;
                Some(start + place)
            },
        )
    }

    /// The offset of the first such pattern from `start` on, if it is not empty. It tries each place where the first
    /// and last bytes are right, so it is for short texts.
    #[inline(always)]
    pub fn find(self, pattern: &[u8], mut start: usize) -> Option<usize> {
        let (&first, &last) = pattern.first().zip(pattern.last())?;
        while start + pattern.len() <= self.length {
            let ends = self.places_in_window(start + pattern.len() - 1, &[last]);
            let mut places = self.places_in_window(start, &[first]) & ends;
            while places != 0 {
                let at = start + places.trailing_zeros() as usize;
                if begins_with(&self.bytes()[at..], pattern) {
                    return Some(at);
                }
                places &= places - 1;
            }
            start += WINDOW;
        }
        None
    }

    /// A bit for each byte of the window that is one of those. `start` is not past the end.
    #[inline(always)]
    fn places_in_window(self, start: usize, wanted: &[u8]) -> u64 {
        let rest = self.length - start;
        let ends = [rest.min(CHUNK), rest.min(2 * CHUNK), rest.min(WINDOW)];
        // SAFETY: the chunk that ends at each of those lies in the padding and the text.
        let chunk =
            |end: usize| unsafe { self.start.add(start + end).sub(CHUNK).cast::<[u8; CHUNK]>().read() };
        let [first, second, third] =
            places_in_chunk([chunk(ends[0]), chunk(ends[1]), chunk(ends[2])], wanted);
        (u64::from(first) << ends[0] | u64::from(second) << ends[1] | u64::from(third) << ends[2]) >> CHUNK
    }

    /// As [`Text::slice`].
    #[inline(always)]
    pub fn slice(self, start: usize, end: usize) -> Result<Text> {
        #[inline(never)]
        fn long(text: &Text, start: usize, end: usize) -> Result<Text> {
            text.slice(start..end)
        }
        let length = end.wrapping_sub(start);
        if start > end || end > self.length {
            return long(self.text, start, end);
        }
        if length >= self.short_limit {
            let takes_common_block =
                self.short_limit > 1 && length < self.length && storage::takes_common_block(length);
            return if takes_common_block {
                self.copy_to_common_block(start, length)
            } else {
                long(self.text, start, end)
            };
        }
        // SAFETY: the eight bytes that end there lie in the padding and the text.
        let last_eight = unsafe { self.start.add(end).cast::<u64>().sub(1).read_unaligned() };
        Ok(Text::ending_with(last_eight, length))
    }

    /// Copies some of its bytes, which are ASCII.
    #[inline(always)]
    fn copy_to_common_block(self, start: usize, length: usize) -> Result<Text> {
        let header = block::acquire(storage::COMMON_BLOCK, TEXT_COST + length)?;
        // SAFETY: the padding comes before the bytes.
        unsafe { storage::fill_common_block(header, self.start.add(start), length) };
        Ok(Text::owning(header))
    }
}
