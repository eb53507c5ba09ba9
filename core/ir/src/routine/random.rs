//! The random builtins, as pure functions of the number of the draw.
//!
//! That number lives in two hidden globals, which the seed starts at a random place. So randomness needs
//! no stop, is the same in every tier, and is saved with the rest of a script. The bits are SplitMix64's
//! (Steele, Lea and Flood, 2014); they are not fit for secrets, and neither are Second Life's.

use lunatik_value::{List, Result, Text, spend_fuel};

use super::Routine;

impl Routine {
    /// Whether its last two arguments are the halves of a draw's number.
    pub fn is_random(self) -> bool {
        matches!(self, Self::Frand | Self::Randomize | Self::GenerateKey)
    }
}

/// The random bits for a number.
pub fn scramble(number: u64) -> u64 {
    let mut bits = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

fn draw(low: i32, high: i32) -> u64 {
    scramble(u64::from(high as u32) << 32 | u64::from(low as u32))
}

/// llFrand: from zero towards `magnitude`, and never that.
pub(super) fn below(magnitude: f32, low: i32, high: i32) -> f32 {
    if magnitude.is_infinite() || magnitude.abs() < f32::MIN_POSITIVE {
        return if magnitude.is_subnormal() { 0f32.copysign(magnitude) } else { 0.0 };
    }
    (draw(low, high) >> 40) as f32 / (1 << 24) as f32 * magnitude
}

/// llListRandomize. A list that is not whole strides stays as it is.
pub(super) fn shuffle(mut list: List, stride: i32, low: i32, high: i32) -> Result<List> {
    let (stride, start) = (stride.max(1) as usize, draw(low, high));
    if list.len().is_multiple_of(stride) {
        spend_fuel(4 * list.len());
        list.rearrange(|items| {
            for last in (1..items.len() / stride).rev() {
                let chosen =
                    (u128::from(scramble(start.wrapping_add(last as u64))) * (last as u128 + 1)) >> 64;
                (0..stride)
                    .for_each(|member| items.swap(last * stride + member, chosen as usize * stride + member));
            }
        })?;
    }
    Ok(list)
}

/// llGenerateKey: a UUID of version 4.
pub(super) fn key(low: i32, high: i32) -> Result<Text> {
    let first = draw(low, high);
    let (front, back) = (first & !0xf000 | 0x4000, scramble(first) >> 2 | 1 << 63);
    let groups = [front >> 32, front >> 16 & 0xffff, front & 0xffff, back >> 48, back & 0xffff_ffff_ffff];
    let [a, b, c, d, e] = groups;
    spend_fuel(200);
    Ok(Text::new(&format!("{a:08x}-{b:04x}-{c:04x}-{d:04x}-{e:012x}"))?.with_key_mark(true))
}
