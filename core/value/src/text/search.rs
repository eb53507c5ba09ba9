//! Finds bytes in a text without the set-up that a general search needs.

use super::Text;

/// So many bytes are searched at a time, with no branch on where a byte is.
const WINDOW: usize = 48;
/// In a longer text, a general search for one byte is faster.
const SHORT_BYTES: usize = 4 * WINDOW;

/// Up to 16 bytes to look for.
#[derive(Clone, Copy, Default)]
pub struct ByteSet {
    /// The first is lowest.
    bytes: u128,
    count: u32,
}

impl ByteSet {
    /// # Panics
    /// If it is full.
    #[inline(always)]
    pub fn with(self, byte: u8) -> Self {
        assert!(self.count < 16);
        Self { bytes: self.bytes << 8 | u128::from(byte), count: self.count + 1 }
    }

    #[inline(always)]
    fn iter(self) -> impl Iterator<Item = u8> {
        self.bytes.to_le_bytes().into_iter().take(self.count as usize)
    }
}

impl Text {
    /// The offset of the first such byte.
    #[inline(always)]
    pub fn find_byte(&self, byte: u8) -> Option<usize> {
        match self.len() {
            ..=SHORT_BYTES => self.places_of(ByteSet::default().with(byte)).next(),
            _ => memchr::memchr(byte, self.as_bytes()),
        }
    }

    /// The offset of each byte that is in the set, in order.
    #[inline(always)]
    pub fn places_of(&self, set: ByteSet) -> impl Iterator<Item = usize> {
        let (mut next, mut places) = (0, 0u64);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                while places == 0 {
                    (next < self.len()).then_some(())?;
                    (places, next) = (self.places_in_window(next, set), next + WINDOW);
                }
                let place = places.trailing_zeros() as usize;
                places &= places - 1;
                Some(next - WINDOW + place)
            },
        )
    }

    /// A bit for each byte of the window that is in the set. `start` is inside the text.
    #[inline(always)]
    fn places_in_window(&self, start: usize, set: ByteSet) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self.as_packed().is_none() {
            // SAFETY: the text is boxed, and every x86-64 has SSE2.
            return unsafe { places_in_boxed(self, start, set) };
        }
        let window = self.as_bytes()[start..].iter().take(WINDOW).rev();
        window.fold(0, |places, &byte| places << 1 | u64::from(set.iter().any(|it| it == byte)))
    }
}

/// Each load ends inside the text, and may start in the header before it.
///
/// # Safety
/// The text is boxed, and `start` is inside it.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn places_in_boxed(text: &Text, start: usize, set: ByteSet) -> u64 {
    use std::arch::x86_64::*;

    let header = crate::layout::header(text.bits()).cast::<u8>();
    let rest = text.len() - start;
    let ends = [rest.min(16), rest.min(32), rest.min(WINDOW)];
    // SAFETY: the 16 bytes that end at each of those lie in the header and the text.
    unsafe {
        let (mut equal, mut places) = ([_mm_setzero_si128(); 3], 0);
        for byte in set.iter() {
            for index in 0..3 {
                let chunk = _mm_loadu_si128(header.add(start + ends[index]).cast());
                equal[index] = _mm_or_si128(equal[index], _mm_cmpeq_epi8(chunk, _mm_set1_epi8(byte as i8)));
            }
        }
        for index in 0..3 {
            places |= (_mm_movemask_epi8(equal[index]) as u64) << ends[index];
        }
        places >> 16
    }
}
