//! Numbers as decimal text, rounded exactly, in integer arithmetic.

use lunatik_lso::Dialect;
use lunatik_value::{Result, Text, Writer};

const ZEROS: u64 = 0x3030_3030_3030_3030;

/// The eight decimal digits of `number`, one in each byte, first lowest.
#[inline(always)]
fn eight_digits(number: u32) -> u64 {
    digits_of_fours(u64::from(number / 10_000) | u64::from(number % 10_000) << 32)
}

/// The same, given the first four digits as the low half and the rest as the high half.
#[inline(always)]
fn digits_of_fours(fours: u64) -> u64 {
    let hundreds = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let twos = (fours - 100 * hundreds) << 16 | hundreds;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    (twos - 10 * tens) << 8 | tens
}

/// A number below ten million, which always fits in a handle.
#[inline(always)]
fn short_number(number: u32) -> Text {
    let digits =
        if number < 10_000 { digits_of_fours(u64::from(number) << 32) } else { eight_digits(number) };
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
#[inline(always)]
pub fn write_float(to: &mut Writer, value: f32, decimals: u32, dialect: Dialect) -> Result<()> {
    #[inline(never)]
    fn write<const DECIMALS: usize>(to: &mut Writer, value: f32, dialect: Dialect) -> Result<()> {
        let magnitude = value.abs();
        if magnitude.is_nan() || magnitude >= TEN_MILLION as f32 {
            return write_huge(to, value, DECIMALS as u32, dialect);
        }
        // The digits before the point and after it, each first lowest, and how many there are before it.
        let (whole, count, fraction, has_sign);
        if dialect == Dialect::Mono {
            let (number, places) = through_seven_digits(magnitude, DECIMALS);
            let digits = eight_digits(number);
            let zeros = (digits | 1 << (8 * (7 - places))).trailing_zeros() as usize / 8;
            (whole, count) = (digits >> (8 * zeros), 8 - places - zeros);
            fraction = digits >> 8 >> (8 * (7 - places));
            has_sign = value.is_sign_negative() & ((value == 0.0) | (number != 0));
        } else {
            let (scaled, unit) = (scale_to_even(magnitude, DECIMALS), POWERS_OF_TEN[DECIMALS]);
            let digits = eight_digits((scaled / unit) as u32);
            let zeros = (digits | 1 << 56).trailing_zeros() as usize / 8;
            (whole, count) = (digits >> (8 * zeros), 8 - zeros);
            fraction = eight_digits((scaled % unit) as u32) >> (8 * (8 - DECIMALS));
            has_sign = value.is_sign_negative();
        }
        let point_and_fraction = (fraction | ZEROS) << 8 | u64::from(b'.');
        to.push_words([
            (b'-'.into(), has_sign.into()),
            (whole | ZEROS, count),
            (point_and_fraction, DECIMALS + 1),
        ])
    }
    if decimals == 5 { write::<5>(to, value, dialect) } else { write::<6>(to, value, dialect) }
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

/// `magnitude`, below ten million, rounded to seven significant digits, and then with ties away from zero to no more than
/// so many decimals. Gives the digits as a number, and how many of them are decimals.
#[inline(always)]
fn through_seven_digits(magnitude: f32, decimals: usize) -> (u32, usize) {
    /// From 1e-8 up.
    const POWERS: [f64; 16] =
        [1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
    // The power of two tells the power of ten to within one. What is below 1e-7 rounds to zero anyway.
    let binary = (magnitude.to_bits() >> 23).max(127 - 23) as i32 - 127;
    let lower = (((binary * 77) >> 8) + 8) as usize;
    let places = 14 - lower - usize::from(f64::from(magnitude) >= POWERS[(lower + 1) % 16]);
    let (digits, lost) = (scale_to_even(magnitude, places), places.saturating_sub(decimals));
    // The quarter keeps the rounding of the product from deciding a tie.
    let rounded = ((digits as i64 as f64 + 0.25) * POWERS[(8 - lost) % 16] + 0.5) as u32;
    (rounded, places - lost)
}

/// Writes a vector or rotation.
pub fn write_members(to: &mut Writer, members: &[f32], decimals: u32, dialect: Dialect) -> Result<()> {
    for (index, &member) in members.iter().enumerate() {
        to.push_words([if index == 0 { (b'<'.into(), 1) } else { (u16::from_le_bytes(*b", ").into(), 2) }])?;
        write_float(to, member, decimals, dialect)?;
    }
    to.push_str(">")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rounds the exact decimal expansion twice, as Mono does.
    fn as_mono_writes(float: f32, decimals: u32) -> String {
        let seven = format!("{:.6e}", float.abs());
        let (digits, exponent) = seven.split_once('e').unwrap();
        let (digits, shift) =
            (digits.replace('.', "").parse::<u64>().unwrap(), exponent.parse::<i32>().unwrap() - 6);
        let scaled = match shift + decimals as i32 {
            lack @ 0.. => digits * 10u64.pow(lack as u32),
            lost => 10u64.checked_pow(lost.unsigned_abs()).map_or(0, |unit| (digits + unit / 2) / unit),
        };
        let (sign, unit) = (if float < 0.0 && scaled > 0 { "-" } else { "" }, 10u64.pow(decimals));
        format!("{sign}{}.{:02$}", scaled / unit, scaled % unit, decimals as usize)
    }

    #[test]
    fn mono_rounds_to_seven_digits_and_then_away_from_zero() {
        let mut random = fastrand::Rng::with_seed(3);
        let powers =
            (-9..8).flat_map(|power| [1.0, 5.0, 0.999_999_5].map(|it| (it * 10f64.powi(power)) as f32));
        let edges =
            powers.flat_map(|float| (-4..=4).map(move |step| float.to_bits().wrapping_add_signed(step)));
        let others = std::iter::repeat_with(|| random.u32(0x3000_0000..0x4b18_9680) | random.u32(..2) << 31);
        for float in
            edges.chain(others.take(100_000)).chain([1]).map(f32::from_bits).filter(|it| it.abs() < 1e7)
        {
            for decimals in [5, 6] {
                let text = Text::EMPTY.write(|to| write_float(to, float, decimals, Dialect::Mono)).unwrap();
                assert_eq!(text.as_str(), as_mono_writes(float, decimals), "{float:e}");
            }
        }
    }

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
