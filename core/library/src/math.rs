//! The builtins on numbers. They compute in `f64` and round once, so platforms whose last bit of a double
//! differs still agree but for about one result in 500 million. The commonest use the platform's own, faster
//! functions.

use lunatik_value::{Element, Item, List, Result, ensure_scratch, spend_fuel};

use crate::cast::float_to_integer;
use crate::{powers, sort, trigonometry};

/// What a function of `libm` costs.
const FUNCTION_FUEL: usize = 24;

#[inline(always)]
fn through(function: impl FnOnce(f64) -> f64, value: f32) -> f32 {
    function(value.into()) as f32
}

/// Second Life's processors take whole turns off an angle with 66 bits of pi, and leave one of 2^63 as it is.
#[inline(never)]
fn of_angle(function: fn(f64) -> f64, angle: f32) -> f32 {
    /// Two pi, times 2^64.
    const TURN: u128 = 0x6_487e_d511_0b46_11a6;
    match angle.abs() {
        16_777_216.0..9.223_372e18 => {
            let rest = (((angle.abs() as u128) << 64) % TURN) as f64 / 2f64.powi(64);
            through(|_| function(rest.copysign(angle.into())), angle)
        }
        9.223_372e18..f32::INFINITY => angle,
        _ => through(function, angle),
    }
}

/// llSin
#[inline]
pub fn sin(angle: f32) -> f32 {
    trigonometry::sin(angle).unwrap_or_else(|| of_angle(f64::sin, angle))
}

/// llCos
#[inline]
pub fn cos(angle: f32) -> f32 {
    trigonometry::cos(angle).unwrap_or_else(|| of_angle(f64::cos, angle))
}

/// llTan
pub fn tan(angle: f32) -> f32 {
    of_angle(libm::tan, angle)
}

/// llAsin
#[inline]
pub fn asin(value: f32) -> f32 {
    wide_asin(value.into())
}

#[inline(always)]
pub(crate) fn wide_asin(value: f64) -> f32 {
    trigonometry::asin(value).unwrap_or_else(|| libm::asin(value) as f32)
}

/// llAcos
#[inline]
pub fn acos(value: f32) -> f32 {
    trigonometry::acos(value).unwrap_or_else(|| through(libm::acos, value))
}

/// llAtan2
#[inline]
pub fn atan2(y: f32, x: f32) -> f32 {
    wide_atan2(y.into(), x.into(), 1.0)
}

#[inline(always)]
pub(crate) fn wide_atan2(y: f64, x: f64, times: f64) -> f32 {
    trigonometry::atan2(y, x, times).unwrap_or_else(|| (times * libm::atan2(y, x)) as f32)
}

/// llPow
#[inline(always)]
pub fn pow(base: f32, exponent: f32) -> f32 {
    // The commonest power is exact in a double.
    if exponent == 2.0 {
        base * base
    } else {
        powers::pow(base, exponent).unwrap_or_else(|| rare_power(base, exponent))
    }
}

#[inline(never)]
fn rare_power(base: f32, exponent: f32) -> f32 {
    if let Some(power) = whole_power(base, exponent) {
        power
    } else if base.is_nan() || exponent.is_nan() || base.abs() == 1.0 && exponent.is_infinite() {
        f32::NAN
    } else {
        // Adding zero drops the sign of one.
        through(|base| base.powf(exponent.into()), base) + 0.0
    }
}

/// By squaring, for a small whole exponent, unless the roundings leave the result in doubt.
#[inline(always)]
fn whole_power(base: f32, exponent: f32) -> Option<f32> {
    let mut bits = Some(exponent as u8).filter(|&whole| f32::from(whole) == exponent && whole > 0)?;
    let (mut power, mut square) = (1.0, f64::from(base));
    while bits != 0 {
        power *= [1.0, square][usize::from(bits & 1)];
        (square, bits) = (square * square, bits >> 1);
    }
    trigonometry::nearest(power).filter(|power| power.is_normal())
}

/// llLog
pub fn log(value: f32) -> f32 {
    if value > 0.0 { through(f64::ln, value) } else { 0.0 }
}

/// llLog10
pub fn log10(value: f32) -> f32 {
    powers::log10(value).unwrap_or_else(|| if value > 0.0 { through(libm::log10, value) } else { 0.0 })
}

/// llFloor
#[inline]
pub fn floor(value: f32) -> i32 {
    let whole = float_to_integer(value);
    whole.saturating_sub(i32::from(whole as f32 > value))
}

/// llCeil
#[inline]
pub fn ceil(value: f32) -> i32 {
    let whole = float_to_integer(value);
    whole + i32::from(whole != i32::MIN && (whole as f32) < value)
}

/// llRound
#[inline]
pub fn round(value: f32) -> i32 {
    floor(value + 0.5)
}

/// llModPow, which reads its arguments as unsigned.
pub fn mod_pow(base: i32, exponent: i32, modulus: i32) -> i32 {
    let [mut square, mut exponent, modulus] = [base, exponent, modulus].map(|word| u64::from(word as u32));
    if modulus <= 1 {
        return 0;
    }
    let mut power = 1;
    while exponent != 0 {
        if exponent & 1 != 0 {
            power = power * square % modulus;
        }
        square = square * square % modulus;
        exponent >>= 1;
    }
    power as i32
}

/// llLinear2sRGB
pub fn linear_to_srgb(color: [f32; 3]) -> [f32; 3] {
    let curve = |linear| 1.055 * through(|it| libm::pow(it, f64::from(1f32 / 2.4)), linear) - 0.055;
    color.map(|linear| if linear <= 0.003_130_8 { linear * 12.92 } else { curve(linear) })
}

/// llsRGB2Linear
pub fn srgb_to_linear(color: [f32; 3]) -> [f32; 3] {
    let curve = |encoded: f32| through(|it| libm::pow(it, 2.4f32.into()), (encoded + 0.055) / 1.055);
    color.map(|encoded| if encoded <= 0.040_45 { encoded / 12.92 } else { curve(encoded) })
}

/// llListStatistics
pub fn statistics(operation: i32, list: &List) -> Result<f32> {
    const RANGE: i32 = 0;
    const MIN: i32 = 1;
    const MAX: i32 = 2;
    const MEAN: i32 = 3;
    const MEDIAN: i32 = 4;
    const STD_DEV: i32 = 5;
    const SUM: i32 = 6;
    const SUM_SQUARES: i32 = 7;
    const NUM_COUNT: i32 = 8;
    const GEOMETRIC_MEAN: i32 = 9;

    spend_fuel(list.len() * if matches!(operation, MEDIAN | GEOMETRIC_MEAN) { FUNCTION_FUEL } else { 6 });
    let numbers = || {
        list.iter().filter_map(|item| match item.get() {
            Element::Integer(integer) => Some(f64::from(integer)),
            Element::Float(float) => Some(f64::from(float)),
            _ => None,
        })
    };
    let Some(first) = numbers().next() else { return Ok(0.0) };
    let count = || numbers().count() as f64;
    let least = || numbers().fold(first, |least, number| if number < least { number } else { least });
    let greatest = || numbers().fold(first, |most, number| if number > most { number } else { most });
    let sum_of = |term: &dyn Fn(f64) -> f64| numbers().fold(0.0, |sum, number| sum + term(number));
    let sum = || numbers().fold(0.0, |sum, number| sum + number);
    Ok((match operation {
        RANGE => greatest() - least(),
        MIN => least(),
        MAX => greatest(),
        MEAN => sum() / count(),
        MEDIAN if numbers().any(f64::is_nan) => median_with_nan(numbers())?,
        MEDIAN => ensure_scratch(3 * size_of::<f64>() * list.len()).map(|()| median(numbers().collect()))?,
        STD_DEV if count() > 1.0 => {
            let mean = sum() / count();
            (sum_of(&|number| (number - mean) * (number - mean)) / (count() - 1.0)).sqrt()
        }
        SUM => sum(),
        SUM_SQUARES => sum_of(&|number| number * number),
        NUM_COUNT => count(),
        GEOMETRIC_MEAN if !numbers().any(|number| number <= 0.0) => libm::exp(sum_of(&libm::log) / count()),
        _ => 0.0,
    }) as f32)
}

/// Second Life sorts the numbers, last first, as llListSort would. A NaN disturbs that.
fn median_with_nan(numbers: impl DoubleEndedIterator<Item = f64>) -> Result<f64> {
    let mut reversed = List::EMPTY;
    numbers.rev().try_for_each(|number| reversed.push(Item::float(number as f32)))?;
    let sorted = sort::by_first(reversed, 1, 1)?;
    let at = |index: usize| if let Element::Float(it) = sorted[index].get() { it.into() } else { f64::NAN };
    Ok((at((sorted.len() - 1) / 2) + at(sorted.len() / 2)) / 2.0)
}

fn median(mut numbers: Vec<f64>) -> f64 {
    let order = |a: &f64, b: &f64| a.partial_cmp(b).expect("none is NaN");
    let count = numbers.len();
    let (below, &mut middle, _) = numbers.select_nth_unstable_by(count / 2, order);
    match below.iter().copied().max_by(order) {
        Some(lower) if count.is_multiple_of(2) => (lower + middle) / 2.0,
        _ => middle,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_whole_power_is_the_float_that_the_exact_function_gives() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..200_000 {
            let base =
                [f32::from(random.i8(..)), 4.0 * random.f32() - 2.0, 1e-9 * random.f32()][random.usize(..3)];
            let exponent = f32::from(random.u8(..) >> random.u8(..6));
            let wanted = f64::from(base).powf(exponent.into()) as f32 + 0.0;
            assert_eq!(super::pow(base, exponent).to_bits(), wanted.to_bits(), "{base:e} {exponent}");
        }
    }
}
