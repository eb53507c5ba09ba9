//! Reads, searches and copies short runs of bytes in pieces that overlap, which is faster than a loop or a call.

use std::ptr;

use crate::meter::spend_on_bytes;

/// The bits that are clear in eight ASCII bytes.
pub(crate) const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

/// So many bytes are compared at once.
pub const CHUNK: usize = 16;

/// For each chunk, a bit for each of its bytes that is one of those `wanted`.
#[inline(always)]
pub fn places_in_chunk<const N: usize>(chunks: [[u8; CHUNK]; N], wanted: &[u8]) -> [u16; N] {
    let mut places = [0; N];
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE2, and a chunk is as large as a vector.
    unsafe {
        use std::arch::x86_64::*;
        let mut equal = [_mm_setzero_si128(); N];
        for &byte in wanted {
            let bytes = _mm_set1_epi32(i32::from_ne_bytes([byte; 4]));
            for index in 0..N {
                let chunk = _mm_loadu_si128(chunks[index].as_ptr().cast());
                equal[index] = _mm_or_si128(equal[index], _mm_cmpeq_epi8(chunk, bytes));
            }
        }
        (0..N).for_each(|index| places[index] = _mm_movemask_epi8(equal[index]) as u16);
    }
    #[cfg(not(target_arch = "x86_64"))]
    for (places, chunk) in places.iter_mut().zip(chunks) {
        for &byte in wanted {
            *places |= (0..CHUNK).fold(0, |bits, at| bits | u16::from(chunk[at] == byte) << at);
        }
    }
    places
}

/// The index of the first word that is the one wanted.
#[inline(always)]
pub(crate) fn position_of_word(words: &[u64], wanted: u64) -> Option<usize> {
    let Some(last) = words.last_chunk() else { return words.iter().position(|&word| word == wanted) };
    let mut eights = words.as_chunks().0.iter().enumerate();
    let found = eights.find_map(|(at, eight)| Some(8 * at + place_of_word(eight, wanted)?));
    found.or_else(|| Some(words.len() - 8 + place_of_word(last, wanted)?))
}

/// The same among eight, with no branch on which it is.
#[inline(always)]
fn place_of_word(words: &[u64; 8], wanted: u64) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE2, and the words fill four vectors.
    unsafe {
        use std::arch::x86_64::*;
        let [a, b, c, d] = [0, 2, 4, 6].map(|at| {
            _mm_cmpeq_epi32(_mm_loadu_si128(words.as_ptr().add(at).cast()), _mm_set1_epi64x(wanted as i64))
        });
        let halves = _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d)));
        let places = halves & halves >> 1 & 0x5555;
        (places != 0).then(|| places.trailing_zeros() as usize / 2)
    }
    #[cfg(not(target_arch = "x86_64"))]
    words.iter().position(|&word| word == wanted)
}

/// As [`slice::starts_with`], with no call for a short pattern.
#[inline(always)]
pub fn begins_with(bytes: &[u8], pattern: &[u8]) -> bool {
    /// Of from `N` to `2 * N` bytes.
    #[inline(always)]
    fn are_equal<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    bytes.get(..pattern.len()).is_some_and(|start| match pattern.len() {
        1 => start[0] == pattern[0],
        2..4 => are_equal::<2>(start, pattern),
        4..8 => are_equal::<4>(start, pattern),
        8..=16 => are_equal::<8>(start, pattern),
        17..=32 => are_equal::<16>(start, pattern),
        _ => start == pattern,
    })
}

/// At most 7 bytes as a number, first lowest.
#[inline(always)]
pub(crate) fn pack(bytes: &[u8]) -> u64 {
    let length = bytes.len();
    if let (Some(head), Some(tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u64::from(u32::from_le_bytes(*head)) | u64::from(u32::from_le_bytes(*tail)) << (8 * (length - 4))
    } else if length > 0 {
        let byte = |index: usize| u64::from(bytes[index]) << (8 * index);
        byte(0) | byte(length / 2) | byte(length - 1)
    } else {
        0
    }
}

/// How many more bytes than characters a text has.
#[inline(always)]
pub(crate) fn excess(text: &str) -> u32 {
    #[inline(never)]
    fn count(text: &str) -> u32 {
        spend_on_bytes(text.len());
        if text.is_ascii() { 0 } else { (text.len() - text.chars().count()) as u32 }
    }
    /// Of from `N` to `2 * N` bytes.
    #[inline(always)]
    fn all_bits<const N: usize>(bytes: &[u8]) -> u64 {
        let words =
            |piece: &[u8]| piece.as_chunks().0.iter().fold(0, |all, &it| all | u64::from_le_bytes(it));
        words(&bytes[..N]) | words(&bytes[bytes.len() - N..])
    }
    let (bytes, length) = (text.as_bytes(), text.len());
    let bits = match () {
        () if length.wrapping_sub(8) <= 8 => all_bits::<8>(bytes),
        () if length.wrapping_sub(24) <= 24 => all_bits::<24>(bytes),
        () if length.wrapping_sub(16) <= 16 => all_bits::<16>(bytes),
        () => HIGH_BITS,
    };
    if bits & HIGH_BITS == 0 { 0 } else { count(text) }
}

/// So many bytes are copied with no call.
pub(crate) const SHORT_COPY: usize = 64;

/// # Safety
/// `to` has the capacity for the bytes, and lies elsewhere.
#[inline(always)]
pub(crate) unsafe fn copy(bytes: &[u8], to: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes.len() {
            0 => {}
            length @ ..=SHORT_COPY => copy_short(bytes.as_ptr(), to, length),
            length => ptr::copy_nonoverlapping(bytes.as_ptr(), to, length),
        }
    }
}

/// # Safety
/// Both have `length` bytes, which is from one to [`SHORT_COPY`]. They may overlap.
#[inline(always)]
pub(crate) unsafe fn copy_short(from: *const u8, to: *mut u8, length: usize) {
    // Arrays would be copied by way of the stack.
    #[cfg(target_arch = "x86_64")]
    type Vector = std::arch::x86_64::__m128i;
    #[cfg(not(target_arch = "x86_64"))]
    type Vector = u128;
    type Vectors = (Vector, Vector);
    /// Copies from one to two pieces of that type.
    #[inline(always)]
    unsafe fn in_two<T>(from: *const u8, to: *mut u8, length: usize) {
        let last = length - size_of::<T>();
        // SAFETY: both pieces lie within the bytes.
        unsafe {
            let (head, tail) =
                (from.cast::<T>().read_unaligned(), from.add(last).cast::<T>().read_unaligned());
            to.cast::<T>().write_unaligned(head);
            to.add(last).cast::<T>().write_unaligned(tail);
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        if length > 16 {
            if length <= 32 {
                in_two::<Vector>(from, to, length)
            } else {
                in_two::<Vectors>(from, to, length)
            }
        } else if length >= 8 {
            in_two::<u64>(from, to, length);
        } else if length >= 4 {
            in_two::<u32>(from, to, length);
        } else if length >= 2 {
            in_two::<u16>(from, to, length);
        } else {
            to.write(from.read());
        }
    }
}
