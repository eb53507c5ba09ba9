//! The builtins on numbers. They compute in `f64` and round once, so platforms whose last bit of a double
//! differs still agree but for about one result in 500 million. The commonest use the platform's own, faster
//! functions.

use lunatik_value::{Element, List, Result, ensure_scratch, spend_fuel};

use crate::cast::float_to_integer;

/// What a function of `libm` costs.
pub(crate) const FUNCTION_FUEL: usize = 24;

#[inline(always)]
fn through(function: impl FnOnce(f64) -> f64, value: f32) -> f32 {
    spend_fuel(FUNCTION_FUEL);
    function(value.into()) as f32
}

/// llSin
pub fn sin(angle: f32) -> f32 {
    through(f64::sin, angle)
}

/// llCos
pub fn cos(angle: f32) -> f32 {
    through(f64::cos, angle)
}

/// llTan
pub fn tan(angle: f32) -> f32 {
    through(libm::tan, angle)
}

/// llAsin
pub fn asin(value: f32) -> f32 {
    through(libm::asin, value)
}

/// llAcos
pub fn acos(value: f32) -> f32 {
    through(libm::acos, value)
}

/// llAtan2
pub fn atan2(y: f32, x: f32) -> f32 {
    through(|y| libm::atan2(y, x.into()), y)
}

/// llPow
pub fn pow(base: f32, exponent: f32) -> f32 {
    // The commonest power is exact in a double.
    if exponent == 2.0 { base * base } else { through(|base| base.powf(exponent.into()), base) }
}

/// llLog
pub fn log(value: f32) -> f32 {
    if value > 0.0 { through(f64::ln, value) } else { 0.0 }
}

/// llLog10
pub fn log10(value: f32) -> f32 {
    if value > 0.0 { through(libm::log10, value) } else { 0.0 }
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
    spend_fuel(16 * (u64::BITS - exponent.leading_zeros()) as usize);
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
    let curve = |linear| 1.055 * libm::pow(linear, 1.0 / 2.4) - 0.055;
    color.map(|linear| if linear < 0.003_130_8 { linear * 12.92 } else { through(curve, linear) })
}

/// llsRGB2Linear
pub fn srgb_to_linear(color: [f32; 3]) -> [f32; 3] {
    let curve = |encoded| libm::pow((encoded + 0.055) / 1.055, 2.4);
    color.map(|encoded| if encoded < 0.040_45 { encoded / 12.92 } else { through(curve, encoded) })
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

fn median(mut numbers: Vec<f64>) -> f64 {
    // A NaN's sign differs between tiers, so it may not decide a place.
    let order = |a: &f64, b: &f64| a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()));
    let count = numbers.len();
    let (below, &mut middle, _) = numbers.select_nth_unstable_by(count / 2, order);
    match below.iter().copied().max_by(order) {
        Some(lower) if count.is_multiple_of(2) => (lower + middle) / 2.0,
        _ => middle,
    }
}
