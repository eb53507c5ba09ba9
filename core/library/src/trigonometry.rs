//! Fast sines and arcs that give the same floats as the exact functions.
//!
//! Each is a polynomial whose relative error is below 2⁻³⁷. Where that could change the nearest float, which is about
//! once in 2,000 times, or where its argument is out of range, it gives `None`.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_2, PI};

/// The nearest float, unless the double is within 2¹⁷ of its own last places from half way between two.
#[inline(always)]
fn nearest(double: f64) -> Option<f32> {
    const DOUBT: u64 = 1 << 17;
    const HALF_WAY: u64 = 1 << 28;
    (double.to_bits().wrapping_sub(HALF_WAY - DOUBT) % (2 * HALF_WAY) > 2 * DOUBT).then_some(double as f32)
}

/// By Estrin's scheme, whose steps do not wait for each other.
#[inline(always)]
fn polynomial(x: f64, [a, b, c, d, e, f, g, h]: [f64; 8]) -> f64 {
    let square = x * x;
    (a + b * x) + square * (c + d * x) + square * square * ((e + f * x) + square * (g + h * x))
}

/// The sine of `angle + pi * turn`, where `turn` is zero or a half.
#[inline(always)]
fn sine(angle: f32, turn: f64) -> Option<f32> {
    /// Adding this leaves a whole number in the low bits.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    /// Pi in two parts, of which the first is short enough for its products to be exact.
    const PARTS: [f64; 2] = [3.141_592_653_588_304_5, 1.488_709_496_097_324_6e-12];
    #[rustfmt::skip]
    const TAYLOR: [f64; 8] = [
        1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0, -1.0 / 39_916_800.0, 1.0 / 6_227_020_800.0,
        -1.0 / 1_307_674_368_000.0,
    ];
    let (angle, is_small) = (f64::from(angle), angle.abs() < 4096.0);
    let rounded = if turn == 0.0 { angle * FRAC_1_PI } else { angle * FRAC_1_PI + turn } + ROUNDER;
    let half_turns = rounded - ROUNDER - turn;
    let rest = angle - half_turns * PARTS[0] - half_turns * PARTS[1];
    let signed = f64::from_bits(rest.to_bits() ^ rounded.to_bits() << 63);
    nearest(signed * polynomial(rest * rest, TAYLOR)).filter(|_| is_small)
}

#[inline(always)]
pub fn sin(angle: f32) -> Option<f32> {
    sine(angle, 0.0)
}

#[inline(always)]
pub fn cos(angle: f32) -> Option<f32> {
    sine(angle, 0.5)
}

/// The arc whose sine is `value`, which is at most a half and has that square.
#[inline(always)]
fn small_arc(value: f64, square: f64) -> f64 {
    /// Fitted at Chebyshev's nodes.
    #[rustfmt::skip]
    const FIT: [f64; 8] = [
        0.166_666_666_654_950_86, 0.075_000_005_988_290_49, 0.044_642_358_484_883_196, 0.030_397_634_130_580_702,
        0.022_132_443_623_426_794, 0.019_306_260_869_368_045, 0.005_443_185_102_748_106, 0.029_305_239_705_335_79,
    ];
    value * (1.0 + square * polynomial(square, FIT))
}

/// The arc whose cosine is `value`, which is at least a half.
#[inline(always)]
fn arc_near_one(value: f64) -> f64 {
    let square = 0.5 - 0.5 * value;
    small_arc(2.0 * square.sqrt(), square)
}

#[inline(always)]
pub fn asin(value: f32) -> Option<f32> {
    let value = f64::from(value);
    nearest(match value.abs() {
        ..=0.5 => small_arc(value, value * value),
        magnitude @ ..=1.0 => (FRAC_PI_2 - arc_near_one(magnitude)).copysign(value),
        _ => return None,
    })
}

#[inline(always)]
pub fn acos(value: f32) -> Option<f32> {
    nearest(match f64::from(value) {
        value @ 0.5..=1.0 => arc_near_one(value),
        value @ -1.0..=-0.5 => PI - arc_near_one(-value),
        value @ -0.5..=0.5 => FRAC_PI_2 - small_arc(value, value * value),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    type Pair = (fn(f32) -> Option<f32>, fn(f64) -> f64);
    const PAIRS: [Pair; 4] = [
        (super::sin, f64::sin),
        (super::cos, f64::cos),
        (super::asin, libm::asin),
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
        assert!(compare((0..100_000).map(|_| 2.0 * random.f32() - 1.0)) > 399_000);
    }

    #[test]
    #[ignore = "it takes minutes"]
    fn so_it_does_for_every_float() {
        assert!(compare((0..=u32::MAX).map(f32::from_bits)) > 1 << 32);
    }
}
