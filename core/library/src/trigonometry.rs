//! Fast sines and arcs that give the same floats as the exact functions.
//!
//! Each is a polynomial whose relative error is below 2⁻³⁷. Where that could change the nearest float, which is about
//! once in 2,000 times, or where its argument is out of range, it gives `None`.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use crate::geometry::{Doubles, Floats};

/// The places of a double that a float lacks are half way to the next float at this value.
pub const HALF_WAY: u64 = 1 << 28;
/// So near to there, it is not known which float is nearest.
pub const DOUBT: u64 = 1 << 17;
/// [`acute`] takes smaller angles only.
pub const ANGLE_LIMIT: f32 = 4096.0;

/// The nearest float, unless that is in doubt.
#[inline(always)]
pub(crate) fn nearest(double: f64) -> Option<f32> {
    (double.to_bits().wrapping_sub(HALF_WAY - DOUBT) % (2 * HALF_WAY) > 2 * DOUBT).then_some(double as f32)
}

/// By Estrin's scheme, whose steps do not wait for each other.
#[inline(always)]
fn polynomial<D: Copy>(on: &mut impl Doubles<D>, x: D, [a, b, c, d, e, f, g, h]: [f64; 8]) -> D {
    let square = on.multiply(x, x);
    let fourth = on.multiply(square, square);
    let mut pair = |constant, slope| {
        let (constant, slope) = (on.constant(constant), on.constant(slope));
        on.multiply_add(slope, x, constant)
    };
    let [ab, cd, ef, gh] = [pair(a, b), pair(c, d), pair(e, f), pair(g, h)];
    let (low, high) = (on.multiply_add(cd, square, ab), on.multiply_add(gh, square, ef));
    on.multiply_add(fourth, high, low)
}

/// An angle of at most a right angle whose sine is the sine of `angle`, or else its cosine.
#[inline(always)]
pub fn acute<D: Copy>(on: &mut impl Doubles<D>, angle: D, is_cosine: bool) -> D {
    /// Adding this leaves a whole number in the low bits.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    /// Pi in two parts, of which the first is short enough for its products to be exact.
    const PARTS: [f64; 2] = [3.141_592_653_588_304_5, 1.488_709_496_097_324_6e-12];
    let (per_half_turn, rounder) = (on.constant(FRAC_1_PI), on.constant(ROUNDER));
    let (rounded, half_turns);
    if is_cosine {
        let half = on.constant(0.5);
        let shifted = on.multiply_add(per_half_turn, angle, half);
        rounded = on.add(shifted, rounder);
        let whole = on.subtract(rounded, rounder);
        half_turns = on.subtract(whole, half);
    } else {
        rounded = on.multiply_add(per_half_turn, angle, rounder);
        half_turns = on.subtract(rounded, rounder);
    }
    let mut rest = angle;
    for part in PARTS {
        let part = on.constant(-part);
        rest = on.multiply_add(part, half_turns, rest);
    }
    on.negate_if_odd(rest, rounded)
}

/// The sine of such an angle, with a relative error below 2⁻⁴⁹. Native code computes both steps in line.
#[inline(always)]
pub fn acute_sine<D: Copy>(on: &mut impl Doubles<D>, angle: D) -> D {
    /// Fitted at Chebyshev's nodes.
    #[rustfmt::skip]
    const FIT: [f64; 8] = [
        0.999_999_999_999_999_9, -0.166_666_666_666_660_72, 0.008_333_333_333_282_726, -0.000_198_412_698_248_537_36,
        2.755_731_660_803_462_2e-6, -2.505_188_187_935_106_6e-8, 1.604_816_616_766_644_2e-10, -7.374_360_691_567_403e-13,
    ];
    let square = on.multiply(angle, angle);
    let ratio = polynomial(on, square, FIT);
    on.multiply(angle, ratio)
}

/// Nearly the sine and cosine of half an angle, if that is less than a turn.
#[inline(always)]
pub(crate) fn of_half(angle: f32) -> Option<(f64, f64)> {
    /// What a double lacks of pi.
    const REST: f64 = 1.224_646_799_147_353_2e-16;
    let half = f64::from(angle) / 2.0;
    let folded = if half.abs() <= FRAC_PI_2 { half } else { (PI - half.abs() + REST).copysign(half) };
    let complement = FRAC_PI_2 - half.abs() + REST / 2.0;
    (half.abs() < PI).then(|| (acute_sine(&mut Floats, folded), acute_sine(&mut Floats, complement)))
}

#[inline(always)]
fn sine(on: &mut impl Doubles<f64>, angle: f32, is_cosine: bool) -> Option<f32> {
    let acute = acute(on, angle.into(), is_cosine);
    nearest(acute_sine(on, acute)).filter(|_| angle.abs() < ANGLE_LIMIT)
}

#[inline(always)]
pub(crate) fn sin(angle: f32) -> Option<f32> {
    sine(&mut Floats, angle, false)
}

#[inline(always)]
pub(crate) fn cos(angle: f32) -> Option<f32> {
    sine(&mut Floats, angle, true)
}

/// The ratio of an arc to its sine, which is at most a half and has that square.
#[inline(always)]
fn arc_ratio<D: Copy>(on: &mut impl Doubles<D>, square: D) -> D {
    /// Fitted at Chebyshev's nodes.
    #[rustfmt::skip]
    const FIT: [f64; 8] = [
        0.166_666_666_654_950_86, 0.075_000_005_988_290_49, 0.044_642_358_484_883_196, 0.030_397_634_130_580_702,
        0.022_132_443_623_426_794, 0.019_306_260_869_368_045, 0.005_443_185_102_748_106, 0.029_305_239_705_335_79,
    ];
    let (rest, one) = (polynomial(on, square, FIT), on.constant(1.0));
    on.multiply_add(square, rest, one)
}

#[inline(always)]
fn small_arc(value: f64, square: f64) -> f64 {
    value * arc_ratio(&mut Floats, square)
}

/// The arc whose cosine is `value`, which is at least a half. Native code computes it in line.
#[inline(always)]
pub fn arc_near_one<D: Copy>(on: &mut impl Doubles<D>, value: D) -> D {
    let mut times_versine = |factor: f64| {
        let (slope, constant) = (on.constant(-factor), on.constant(factor));
        on.multiply_add(slope, value, constant)
    };
    let (half_chord_squared, chord_squared) = (times_versine(0.5), times_versine(2.0));
    let (chord, ratio) = (on.square_root(chord_squared), arc_ratio(on, half_chord_squared));
    on.multiply(chord, ratio)
}

#[inline(always)]
pub(crate) fn asin(value: f64) -> Option<f32> {
    nearest(match value.abs() {
        ..=0.5 => small_arc(value, value * value),
        magnitude @ ..=1.0 => (FRAC_PI_2 - arc_near_one(&mut Floats, magnitude)).copysign(value),
        _ => return None,
    })
}

#[inline(always)]
pub(crate) fn acos(value: f32) -> Option<f32> {
    nearest(match f64::from(value) {
        value @ 0.5..=1.0 => arc_near_one(&mut Floats, value),
        value @ -1.0..=-0.5 => PI - arc_near_one(&mut Floats, -value),
        value @ -0.5..=0.5 => FRAC_PI_2 - small_arc(value, value * value),
        _ => return None,
    })
}

/// A multiple of the angle of a point that is finite, and not at the origin.
#[inline(always)]
pub(crate) fn atan2(y: f64, x: f64, times: f64) -> Option<f32> {
    /// Fitted at Chebyshev's nodes.
    #[rustfmt::skip]
    const FIT: [f64; 8] = [
        0.999_999_999_999_244_2, -0.333_333_332_768_860_8, 0.199_999_930_497_624_35, -0.142_853_864_071_861_2,
        0.111_034_542_364_912_74, -0.089_925_280_793_626_37, 0.069_740_840_475_952_03, -0.037_653_073_690_567_94,
    ];
    let (across, along) = (y.abs(), x.abs());
    // The angle is measured from the nearest multiple of an eighth of a turn, with no branch to mispredict.
    let (is_flat, is_steep) = (across < (SQRT_2 - 1.0) * along, along < (SQRT_2 - 1.0) * across);
    let lines =
        [(across - along, across + along, FRAC_PI_4), (across, along, 0.0), (-along, across, FRAC_PI_2)];
    let (rise, run, base) = lines[usize::from(is_flat) + 2 * usize::from(is_steep)];
    let slope = rise / run;
    let acute = base + slope * polynomial(&mut Floats, slope * slope, FIT);
    let angle = [acute, PI - acute][usize::from(x < 0.0)].copysign(y);
    nearest(times * angle).filter(|it| it.is_normal() || y == 0.0 && !it.is_nan())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::Arithmetic;

    /// Rounds as native code does on a processor with fused multiply-add.
    struct Fused;

    #[rustfmt::skip]
    impl Arithmetic<f64> for Fused {
        fn add(&mut self, a: f64, b: f64) -> f64 { a + b }
        fn subtract(&mut self, a: f64, b: f64) -> f64 { a - b }
        fn multiply(&mut self, a: f64, b: f64) -> f64 { a * b }
        fn negate(&mut self, a: f64) -> f64 { -a }
    }

    #[rustfmt::skip]
    impl Doubles<f64> for Fused {
        fn constant(&mut self, double: f64) -> f64 { double }
        fn multiply_add(&mut self, a: f64, b: f64, c: f64) -> f64 { a.mul_add(b, c) }
        fn square_root(&mut self, a: f64) -> f64 { a.sqrt() }
        fn negate_if_odd(&mut self, a: f64, b: f64) -> f64 { Floats.negate_if_odd(a, b) }
    }

    fn fused<const IS_COSINE: bool>(angle: f32) -> Option<f32> {
        sine(&mut Fused, angle, IS_COSINE)
    }

    type Pair = (fn(f32) -> Option<f32>, fn(f64) -> f64);
    const PAIRS: [Pair; 7] = [
        (
            |value| nearest(arc_near_one(&mut Fused, value.into())).filter(|_| (0.5..=1.0).contains(&value)),
            libm::acos,
        ),
        (fused::<false>, f64::sin),
        (fused::<true>, f64::cos),
        (super::sin, f64::sin),
        (super::cos, f64::cos),
        (|value| asin(value.into()), libm::asin),
        (super::acos, libm::acos),
    ];

    /// Gives how many results there were.
    fn compare(arguments: impl Iterator<Item = f32>) -> usize {
        let check = |argument: f32, (fast, exact): Pair| {
            let wanted = |_: &f32| (exact(argument.into()) as f32).to_bits();
            fast(argument).inspect(|found| assert_eq!(found.to_bits(), wanted(found), "{argument:e}"))
        };
        arguments.flat_map(|argument| PAIRS.into_iter().filter_map(move |pair| check(argument, pair))).count()
    }

    #[test]
    fn each_gives_the_float_that_the_exact_function_does() {
        let mut random = fastrand::Rng::with_seed(4);
        compare([0.0, -0.0, 0.5, 1.0, -1.0, f32::NAN, f32::INFINITY, std::f32::consts::PI].into_iter());
        compare((0..100_000).map(|_| f32::from_bits(random.u32(..))));
        assert!(compare((0..100_000).map(|_| 2.0 * random.f32() - 1.0)) > 623_000);
    }

    #[test]
    fn the_angle_of_a_point_is_the_float_that_the_exact_function_gives() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut coordinate = || match random.u8(..8) {
            0 => f32::from_bits(random.u32(..)),
            1 => [0.0, -0.0, 1.0, -1.0, f32::INFINITY][random.usize(..5)],
            _ => 2.0 * random.f32() - 1.0,
        };
        let check = |[y, x]: [f64; 2]| {
            let wanted = libm::atan2(y, x) as f32;
            atan2(y, x, 1.0).inspect(|found| assert_eq!(found.to_bits(), wanted.to_bits(), "{y:e} {x:e}"))
        };
        assert!(
            (0..500_000).map(|_| [(); 2].map(|()| coordinate().into())).filter_map(check).count() > 450_000
        );
    }

    #[test]
    #[ignore = "it takes minutes"]
    fn so_it_does_for_every_float() {
        assert!(compare((0..=u32::MAX).map(f32::from_bits)) > 1 << 32);
    }
}
