//! A UUID, as two numbers.

use std::fmt;

use lunatik_lso::Value;
use serde::{Deserialize, Serialize};

/// Names a prim, an avatar, an asset or a request. The order is that of the text.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key([u64; 2]);

/// Where each group of four digits starts in the text.
const GROUPS: [usize; 8] = [0, 4, 9, 14, 19, 24, 28, 32];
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
        const VALUES: [u8; 256] = {
            let (mut values, mut byte) = ([0xff; 256], 0);
            while byte < 256 {
                if let Some(digit) = (byte as u8 as char).to_digit(16) {
                    values[byte] = digit as u8;
                }
                byte += 1;
            }
            values
        };
        let Ok(bytes) = <&[u8; 36]>::try_from(text.as_bytes()) else { return Self::NULL };
        let (mut halves, mut all_digits) = ([0, 0], 0);
        for (group, start) in GROUPS.into_iter().enumerate() {
            for &byte in &bytes[start..start + 4] {
                let digit = VALUES[usize::from(byte)];
                (halves[group / 4], all_digits) =
                    (halves[group / 4] << 4 | u64::from(digit), all_digits | digit);
            }
        }
        if all_digits < 16 && DASHES.iter().all(|&at| bytes[at] == b'-') { Self(halves) } else { Self::NULL }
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
    #[inline]
    pub fn with_text<R>(self, read: impl FnOnce(&str) -> R) -> R {
        let mut text = [b'-'; 36];
        for (index, starts) in GROUPS.chunks(2).enumerate() {
            // Eight digits at once: spread the nibbles over bytes, then add '0', and 39 more above 9.
            let mut digits = u64::from((self.0[index / 2] >> (32 - index % 2 * 32)) as u32);
            digits = (digits | digits << 16) & 0x0000_ffff_0000_ffff;
            digits = (digits | digits << 8) & 0x00ff_00ff_00ff_00ff;
            digits = (digits | digits << 4) & 0x0f0f_0f0f_0f0f_0f0f;
            let letters = (digits + 0x0606_0606_0606_0606) >> 4 & 0x0101_0101_0101_0101;
            let ascii = (digits + 0x3030_3030_3030_3030 + letters * 39).to_be_bytes();
            text[starts[0]..][..4].copy_from_slice(&ascii[..4]);
            text[starts[1]..][..4].copy_from_slice(&ascii[4..]);
        }
        #[allow(unsafe_code, reason = "a check would cost more than all the rest")]
        // SAFETY: each byte is a dash or a hexadecimal digit.
        read(unsafe { str::from_utf8_unchecked(&text) })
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
        for broken in [&text[1..], &text.replace('-', "0"), &text.replace('f', "g"), ""] {
            assert!(Key::parse(broken).is_null(), "{broken}");
        }
    }
}
