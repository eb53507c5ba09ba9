//! Numbers as decimal text, rounded exactly, in integer arithmetic.

use lunatik_lso::Dialect;
use lunatik_value::{Result, Text, Writer};

const ZEROS: u64 = 0x3030_3030_3030_3030;

/// The eight decimal digits of `number`, one in each byte, first lowest.
#[inline(always)]
fn eight_digits(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let twos = (fours - 100 * hundreds) << 16 | hundreds;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    (twos - 10 * tens) << 8 | tens
}

/// A number below ten million, which always fits in a handle.
#[inline(always)]
fn short_number(number: u32) -> Text {
    let digits = eight_digits(number);
    let leading_zeros = (digits | 1 << 56).trailing_zeros() / 8;
    Text::from_packed((digits | ZEROS) >> (8 * leading_zeros), 8 - leading_zeros as usize)
}

/// Exactly `width` digits, at most seven.
#[inline(always)]
fn padded(number: u32, width: usize) -> Text {
    Text::from_packed((eight_digits(number) | ZEROS) >> (8 * (8 - width)), width)
}

const TEN_MILLION: u32 = 10_000_000;

const POWERS_OF_TEN: [u64; 14] = {
    let (mut powers, mut power) = ([1; 14], 1);
    while power < powers.len() {
        powers[power] = 10 * powers[power - 1];
        power += 1;
    }
    powers
};

/// The text of an integer that is sure to fit in a handle.
#[inline(always)]
pub fn short_integer(value: i32) -> Option<Text> {
    ((value as u32) < TEN_MILLION).then(|| short_number(value as u32))
}

#[inline]
pub fn write_integer(to: &mut Writer, value: i32) -> Result<()> {
    if let Some(short) = short_integer(value) {
        return to.push(&short);
    }
    write_sign(to, value < 0)?;
    match value.unsigned_abs() {
        short @ ..TEN_MILLION => to.push(&short_number(short)),
        long => {
            to.push(&short_number(long / TEN_MILLION)).and_then(|()| to.push(&padded(long % TEN_MILLION, 7)))
        }
    }
}

#[inline(always)]
fn write_sign(to: &mut Writer, is_negative: bool) -> Result<()> {
    to.push(&Text::from_packed(b'-'.into(), is_negative.into()))
}

/// Writes a float with five decimals, or else six, as the dialect's casts do.
pub fn write_float(to: &mut Writer, value: f32, decimals: u32, dialect: Dialect) -> Result<()> {
    if !value.is_finite() || value.abs() >= TEN_MILLION as f32 {
        return write_huge(to, value, decimals, dialect);
    }
    let scaled = match dialect {
        Dialect::Lso => scale_to_even(value.abs(), decimals as usize),
        Dialect::Mono => scale_through_seven_digits(value.abs(), decimals as usize),
    };
    let whole = if decimals == 5 { scaled / 100_000 } else { scaled / 1_000_000 };
    let fraction = scaled - whole * POWERS_OF_TEN[decimals as usize];
    let loses_sign = dialect == Dialect::Mono && value != 0.0 && scaled == 0;
    write_sign(to, value.is_sign_negative() && !loses_sign)?;
    to.push(&short_number(whole as u32))?;
    // The point takes the place of a leading zero.
    let digits = (eight_digits(fraction as u32) | ZEROS) >> (8 * (7 - decimals));
    to.push(&Text::from_packed(digits & !0xff | u64::from(b'.'), decimals as usize + 1))
}

/// For one that is not finite, or has no fraction.
#[cold]
fn write_huge(to: &mut Writer, value: f32, decimals: u32, dialect: Dialect) -> Result<()> {
    write_sign(to, value < 0.0)?;
    if !value.is_finite() {
        let [nan, infinity] = if dialect == Dialect::Lso { ["nan", "inf"] } else { ["NaN", "Infinity"] };
        return to.push_str(if value.is_nan() { nan } else { infinity });
    }
    let whole = value.abs() as u128;
    let unit = if dialect == Dialect::Lso { 1 } else { 10u128.pow(whole.ilog10() - 6) };
    let (units, twice_rest) = (whole / unit, 2 * (whole % unit));
    let to_even = units + u128::from(twice_rest > unit || twice_rest == unit && units % 2 == 1);
    to.push_str(&format!("{}.", to_even * unit))?;
    to.push(&padded(0, decimals as usize))
}

/// `magnitude`, below ten million, times ten to the `power`, rounded to even.
#[inline(always)]
fn scale_to_even(magnitude: f32, power: usize) -> u64 {
    /// A double from here to its double has no fraction.
    const WHOLE: f64 = (1u64 << 52) as f64;
    // Up to the twelfth power the product is exact.
    (f64::from(magnitude) * POWERS_OF_TEN[power] as i64 as f64 + WHOLE).to_bits() - WHOLE.to_bits()
}

/// The same, but rounded to seven significant digits first, and then with ties away from zero.
#[inline(always)]
fn scale_through_seven_digits(magnitude: f32, power: usize) -> u64 {
    let places = match (magnitude as u32).checked_ilog10() {
        Some(exponent) => 6 - exponent as usize,
        None => {
            let has_seven =
                |&places: &usize| f64::from(magnitude) * POWERS_OF_TEN[places] as i64 as f64 >= 1e6;
            let Some(places) = (7..POWERS_OF_TEN.len()).find(has_seven) else { return 0 };
            places
        }
    };
    let digits = scale_to_even(magnitude, places);
    match power.checked_sub(places) {
        Some(lack) => digits * POWERS_OF_TEN[lack],
        None => (digits + POWERS_OF_TEN[places - power] / 2) / POWERS_OF_TEN[places - power],
    }
}

/// Writes a vector or rotation.
pub fn write_members(to: &mut Writer, members: &[f32], decimals: u32, dialect: Dialect) -> Result<()> {
    for (index, &member) in members.iter().enumerate() {
        if index == 0 { to.push_str("<") } else { to.push_str(", ") }?;
        write_float(to, member, decimals, dialect)?;
    }
    to.push_str(">")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_agree_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..100_000 {
            let integer = random.i32(..) >> random.u32(..32);
            let text = Text::EMPTY.write(|to| write_integer(to, integer)).unwrap();
            assert_eq!(text.as_str(), integer.to_string());

            let tie = integer as f32 / 128.0;
            for float in [f32::from_bits(random.u32(..)), tie].into_iter().filter(|float| float.is_finite()) {
                let text = Text::EMPTY.write(|to| write_float(to, float, 6, Dialect::Lso)).unwrap();
                assert_eq!(text.as_str(), format!("{float:.6}"));
            }
        }
    }
}
