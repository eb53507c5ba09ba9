//! A UUID, as two numbers.

use std::fmt;

use lunatik_lso::Value;
use serde::{Deserialize, Serialize};

/// Names a prim, an avatar, an asset or a request. The order is that of the text.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key([u64; 2]);

/// Where each group of digits starts among the digits and in the text, and its length.
const GROUPS: [(usize, usize, usize); 5] = [(0, 0, 8), (8, 9, 4), (12, 14, 4), (16, 19, 4), (20, 24, 12)];
const DASHES: [usize; 4] = [8, 13, 18, 23];

/// SplitMix64's finaliser.
fn mix(mut state: u64) -> u64 {
    state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ state >> 31
}

impl Key {
    pub const NULL: Self = Self([0, 0]);

    pub const fn from_bits(bits: u128) -> Self {
        Self([(bits >> 64) as u64, bits as u64])
    }

    /// The key that a text spells in either letter case, or else [`NULL`](Self::NULL).
    pub fn parse(text: &str) -> Self {
        let Ok(text) = <&[u8; 36]>::try_from(text.as_bytes()) else { return Self::NULL };
        let mut digits = [0; 32];
        GROUPS
            .into_iter()
            .for_each(|(to, at, count)| digits[to..][..count].copy_from_slice(&text[at..][..count]));
        // With no branch in them, the compiler does these loops in vector registers.
        let (mut bytes, mut is_bad) = ([0; 16], 0);
        for digit in &mut digits {
            let (decimal, letter) = (digit.wrapping_sub(b'0'), (*digit | 0x20).wrapping_sub(b'a'));
            is_bad |= u8::from((decimal > 9) & (letter > 5));
            *digit = decimal.min(letter.wrapping_add(10));
        }
        for (byte, &pair) in bytes.iter_mut().zip(digits.as_chunks().0) {
            *byte = (u16::from_le_bytes(pair) << 4 | u16::from_le_bytes(pair) >> 8) as u8;
        }
        let is_key = is_bad == 0 && DASHES.iter().all(|&at| text[at] == b'-');
        if is_key { Self::from_bits(u128::from_be_bytes(bytes)) } else { Self::NULL }
    }

    pub fn from_seed(seed: u64) -> Self {
        Self([mix(seed), mix(!seed)])
    }

    /// A key that is the same in every world.
    pub fn for_name(name: &str) -> Self {
        Self::from_seed(name.bytes().fold(1, |seed: u64, byte| mix(seed.wrapping_add(byte.into()))))
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    /// Lends `read` its text, with no allocation.
    #[inline(always)]
    pub fn with_text<R>(self, read: impl FnOnce(&str) -> R) -> R {
        let text = self.text();
        #[allow(unsafe_code, reason = "a check would cost more than all the rest")]
        // SAFETY: each byte is a dash or a hexadecimal digit.
        read(unsafe { str::from_utf8_unchecked(&text) })
    }

    fn text(self) -> [u8; 36] {
        let (mut digits, mut text) = ([0; 32], [b'-'; 36]);
        // With no branch in them, the compiler does these loops in vector registers.
        let bytes = (u128::from(self.0[0]) << 64 | u128::from(self.0[1])).to_be_bytes();
        for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(std::hint::black_box(bytes)) {
            *pair = [byte >> 4, byte & 15];
        }
        digits.iter_mut().for_each(|digit| *digit += if *digit > 9 { b'a' - 10 } else { b'0' });
        GROUPS
            .into_iter()
            .for_each(|(at, to, count)| text[to..][..count].copy_from_slice(&digits[at..][..count]));
        text
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.with_text(|text| out.pad(text))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl From<Key> for Value {
    fn from(key: Key) -> Self {
        Self::Key(key.with_text(|text| text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::Key;

    #[test]
    fn a_key_is_read_in_either_case_and_written_in_lower_case() {
        let text = "0123abcd-4567-89ef-a0b1-c2d3e4f59876";
        assert_eq!(Key::parse(&text.to_uppercase()).to_string(), text);
        for broken in [&text[1..], &text.replace('-', "0"), ""] {
            assert!(Key::parse(broken).is_null(), "{broken}");
        }
        for character in '\0'..='\x7f' {
            let changed = text.replace('f', &character.to_string());
            let expected =
                if character.is_ascii_hexdigit() { changed.to_lowercase() } else { Key::NULL.to_string() };
            assert_eq!(Key::parse(&changed).to_string(), expected);
        }
    }
}
