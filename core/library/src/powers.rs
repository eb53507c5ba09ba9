//! Fast powers and logarithms that give the same floats as the exact functions.
//!
//! Each has a relative error below 2⁻⁴⁰, and gives `None` where that could change the [nearest] float, or where an
//! argument is out of range.

use std::f64::consts::{LN_2, LOG2_E, LOG10_2};

use crate::trigonometry::nearest;

/// The numbers from about 0.7 to 1.4 are cut into so many parts, by their bits.
const PARTS: usize = 128;
const PART_SHIFT: u32 = 23 - PARTS.ilog2();
/// The bits at which the first part starts. One lies in the middle of a part.
const FIRST: u32 = 0x3f33_8000;

/// For each part: about the reciprocal of its middle, as a float so that products are exact, and minus its binary logarithm.
const LOGARITHMS: [(f64, f64); PARTS] = {
    let (mut table, mut part) = ([(0.0, 0.0); PARTS], 0);
    while part < PARTS {
        let middle = f32::from_bits(FIRST + ((2 * part as u32 + 1) << (PART_SHIFT - 1)));
        let reciprocal = middle.recip() as f64;
        // The series of the inverse hyperbolic tangent, from its smallest term.
        let (ratio, mut sum, mut term) = ((1.0 - reciprocal) / (1.0 + reciprocal), 0.0, 16);
        while term > 0 {
            term -= 1;
            sum = sum * ratio * ratio + 1.0 / (2 * term + 1) as f64;
        }
        table[part] = (reciprocal, 2.0 * ratio * sum * LOG2_E);
        part += 1;
    }
    table
};

/// A doubling is cut into so many steps.
const STEPS: usize = 64;

/// Two to the power of each step.
const POWERS: [f64; STEPS] = {
    let (mut table, mut step) = ([1.0; STEPS], 0);
    while step < STEPS {
        let (exponent, mut term) = (LN_2 * step as f64 / STEPS as f64, 24);
        while term > 0 {
            table[step] = 1.0 + table[step] * exponent / term as f64;
            term -= 1;
        }
        step += 1;
    }
    table
};

/// Of a positive float that is normal, with a relative error below 2⁻⁴⁹.
#[inline(always)]
fn binary_logarithm(value: f32) -> Option<f64> {
    (f32::MIN_POSITIVE.to_bits()..f32::INFINITY.to_bits()).contains(&value.to_bits()).then_some(())?;
    let from_first = value.to_bits().wrapping_sub(FIRST);
    let doublings = from_first as i32 >> 23;
    let scaled = f32::from_bits(value.to_bits().wrapping_sub((doublings << 23) as u32));
    let (reciprocal, logarithm) = LOGARITHMS[(from_first >> PART_SHIFT) as usize % PARTS];
    let rest = f64::from(scaled) * reciprocal - 1.0;
    let square = rest * rest;
    let pair = |first: f64| LOG2_E / first - LOG2_E / (first + 1.0) * rest;
    Some(
        f64::from(doublings)
            + logarithm
            + rest * pair(1.0)
            + rest * square * (pair(3.0) + square * pair(5.0)),
    )
}

#[inline(always)]
pub(crate) fn log10(value: f32) -> Option<f32> {
    nearest(binary_logarithm(value)? * LOG10_2)
}

#[inline(always)]
pub(crate) fn pow(base: f32, exponent: f32) -> Option<f32> {
    /// Adding this leaves a whole number of steps in the low bits.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64 / STEPS as f64;
    let doublings = Some(binary_logarithm(base)? * f64::from(exponent)).filter(|it| it.abs() < 126.0)?;
    let rounded = doublings + ROUNDER;
    let (steps, rest) = (rounded.to_bits(), doublings - (rounded - ROUNDER));
    let power =
        f64::from_bits(POWERS[steps as usize % STEPS].to_bits().wrapping_add((steps / STEPS as u64) << 52));
    let [a, b, c, d] = [LN_2, LN_2 * LN_2 / 2.0, LN_2 * LN_2 * LN_2 / 6.0, LN_2 * LN_2 * LN_2 * LN_2 / 24.0];
    let square = rest * rest;
    nearest(power * (1.0 + a * rest + square * (b + c * rest + d * square)))
}

#[test]
fn each_gives_the_float_that_the_exact_function_does() {
    let (mut random, mut results) = (fastrand::Rng::with_seed(8), 0);
    for _ in 0..400_000 {
        let near_one = 1.0 + (random.f32() - 0.5) / (1 << random.u8(..20)) as f32;
        let base = [f32::from_bits(random.u32(..)), near_one, 100.0 * random.f32(), random.u8(..).into()]
            [random.usize(..4)];
        let to_the_edge = 260.0 * (random.f32() - 0.5) / base.log2();
        let exponent =
            [to_the_edge, 6.0 * random.f32() - 3.0, f32::from(random.i8(..)) / 4.0][random.usize(..3)];
        let wanted = [f64::from(base).powf(exponent.into()), libm::log10(base.into())];
        for (found, wanted) in [pow(base, exponent), log10(base)].into_iter().zip(wanted) {
            results += found
                .inspect(|it| assert_eq!(it.to_bits(), (wanted as f32).to_bits(), "{base:e} {exponent:e}"))
                .iter()
                .len();
        }
    }
    assert!(results > 600_000, "{results}");
}
