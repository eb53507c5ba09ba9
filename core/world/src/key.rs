//! A UUID, as two numbers.

use std::fmt;

use lunatik_lso::Value;
use serde::{Deserialize, Serialize};
use uuid_simd::{AsOut, AsciiCase};

/// Names a prim, an avatar, an asset or a request. The order is that of the text.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key([u64; 2]);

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
        let mut bytes = [0; 16];
        let parsed = uuid_simd::parse_hyphenated(text.as_bytes(), bytes.as_out());
        parsed.map_or(Self::NULL, |bytes| Self::from_bits(u128::from_be_bytes(*bytes)))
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
        let (bytes, mut text) =
            ((u128::from(self.0[0]) << 64 | u128::from(self.0[1])).to_be_bytes(), [0; 36]);
        let text = uuid_simd::format_hyphenated(&bytes, text.as_out(), AsciiCase::Lower);
        #[allow(unsafe_code, reason = "a check would cost more than all the rest")]
        // SAFETY: each byte is a dash or a hexadecimal digit.
        read(unsafe { str::from_utf8_unchecked(text) })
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
