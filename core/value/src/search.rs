//! Finds a byte in a short text without the set-up that a general search needs.

use crate::Text;

impl Text {
    /// The offset of the first such byte.
    #[inline(always)]
    pub fn find_byte(&self, byte: u8) -> Option<usize> {
        #[cfg(target_arch = "x86_64")]
        if self.bits() & crate::layout::BOXED != 0 && self.len() <= 192 {
            // SAFETY: the text is boxed, and every x86-64 has SSE2.
            return unsafe { find_in_boxed(self, byte) };
        }
        memchr::memchr(byte, self.as_bytes())
    }
}

/// Looks at 48 bytes at a time, with no branch on where the byte is. Each load ends inside the text, and
/// may start in the header before it.
///
/// # Safety
/// The text is boxed.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn find_in_boxed(text: &Text, byte: u8) -> Option<usize> {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_set1_epi8};

    let (header, length) = (crate::layout::header(text.bits()).cast::<u8>(), text.len());
    (0..length).step_by(48).find_map(|start| {
        let hits = [16, 32, 48].into_iter().fold(0u64, |hits, reach| {
            let end = reach.min(length - start);
            // SAFETY: the 16 bytes that end at `start + end` lie in the header and the text.
            let equal = unsafe {
                _mm_movemask_epi8(_mm_cmpeq_epi8(
                    _mm_loadu_si128(header.add(start + end).cast()),
                    _mm_set1_epi8(byte as i8),
                ))
            };
            hits | (equal as u64) << end >> 16
        });
        (hits != 0).then(|| start + hits.trailing_zeros() as usize)
    })
}
