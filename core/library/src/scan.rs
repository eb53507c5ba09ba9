//! Numbers from the start of a text, as the C library reads them for the original engine.

use lunatik_value::spend_fuel;

use crate::text::is_space;

fn skip_space(text: &str) -> &str {
    let spaces = text.bytes().take_while(|&byte| is_space(byte)).count();
    &text[spaces..]
}

fn strip_sign(text: &str) -> (bool, &str) {
    match text.as_bytes().first() {
        Some(b'-') => (true, &text[1..]),
        Some(b'+') => (false, &text[1..]),
        _ => (false, text),
    }
}

/// `prefix` is in lower case.
fn strip_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix).then_some(rest)
}

fn split_digits(text: &str, radix: u32) -> (&str, &str) {
    text.split_at(text.bytes().take_while(|&byte| char::from(byte).is_digit(radix)).count())
}

fn pay_for(text: &str) {
    if text.len() >= 64 {
        spend_fuel(text.len());
    }
}

/// The same as [`integer`] for up to seven ASCII bytes, first lowest, if they start with a decimal number.
#[inline(always)]
pub fn packed_integer(bytes: u64) -> Option<i32> {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let digits = bytes ^ each(b'0');
    let bits = ((digits + each(0x80 - 10)) & each(0x80)).trailing_zeros() & !7;
    if bits == 0 || bytes & 0xdfff == u64::from(u16::from_le_bytes(*b"0X")) {
        return None;
    }
    // Each step joins neighbours: digits into twos, those into fours, and those into the number.
    let twos = (digits << (64 - bits)).wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i32)
}

/// `(integer)text`: `strtoul` with a 32-bit long; hexadecimal only if the very first characters say so.
pub fn integer(text: &str) -> i32 {
    pay_for(text);
    let (radix, (is_negative, digits)) = match strip_any_case(text, "0x") {
        Some(digits) => (16, (false, digits)),
        None => (10, strip_sign(skip_space(text))),
    };
    let mut magnitude = 0u64;
    for digit in digits.bytes().map_while(|byte| char::from(byte).to_digit(radix)) {
        magnitude = magnitude * u64::from(radix) + u64::from(digit);
        if magnitude > u64::from(u32::MAX) {
            return -1;
        }
    }
    if is_negative { (magnitude as i32).wrapping_neg() } else { magnitude as i32 }
}

/// An unsigned number in positional notation.
struct Numeral<'a> {
    whole: &'a str,
    fraction: &'a str,
    /// With its sign; empty if there is none.
    exponent: &'a str,
    /// All of the numeral but an exponent that has no digits.
    valid: &'a str,
    /// What follows, once such an exponent is swallowed.
    rest: &'a str,
}

impl<'a> Numeral<'a> {
    fn read(text: &'a str, radix: u32) -> Option<Self> {
        let (whole, rest) = split_digits(text, radix);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), |rest| split_digits(rest, radix));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let mut numeral =
            Self { whole, fraction, exponent: "", valid: &text[..text.len() - rest.len()], rest };
        if let Some(signed) = strip_any_case(rest, if radix == 10 { "e" } else { "p" }) {
            let (digits, rest) = split_digits(strip_sign(signed).1, 10);
            numeral.rest = rest;
            if !digits.is_empty() {
                numeral.exponent = &signed[..signed.len() - rest.len()];
                numeral.valid = &text[..text.len() - rest.len()];
            }
        }
        Some(numeral)
    }

    /// The value of hexadecimal digits. Of `bits` significant bits the last stands for all that is cut
    /// off, so that a later rounding is right.
    fn binary_value(&self, bits: u32) -> f64 {
        let (is_negative, digits) = strip_sign(self.exponent);
        let scale = digits.bytes().fold(0, |sum, digit| (sum * 10 + i64::from(digit - b'0')).min(1 << 40));
        let mut scale = if is_negative { -scale } else { scale } - 4 * self.fraction.len() as i64;
        let mut mantissa = 0u64;
        for digit in self.whole.chars().chain(self.fraction.chars()).filter_map(|digit| digit.to_digit(16)) {
            if mantissa >> (bits - 4) == 0 {
                mantissa = mantissa << 4 | u64::from(digit);
            } else {
                mantissa |= u64::from(digit != 0);
                scale += 4;
            }
        }
        mantissa as f64 * 2f64.powi(scale.clamp(-500, 500) as i32)
    }
}

/// The usual case: a space or none, a minus or none, and up to 15 digits with a point or none. Gives the nearest double,
/// as both parts of the quotient are exact, and the length.
#[inline(always)]
fn plain_decimal(text: &[u8]) -> Option<(f64, usize)> {
    const POWERS: [f64; 16] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let is_at = |at: usize, byte: u8| usize::from(text.get(at) == Some(&byte));
    let (sign, mut digits) = (is_at(0, b' '), 0i64);
    let mut read = |mut at: usize| {
        while let Some(digit @ 0..10) = text.get(at).map(|byte| byte.wrapping_sub(b'0')) {
            (digits, at) = (digits.wrapping_mul(10).wrapping_add(digit.into()), at + 1);
        }
        at
    };
    let start = sign + is_at(sign, b'-');
    let point = read(start);
    let fraction = point + is_at(point, b'.');
    let end = read(fraction);
    let goes_on = text.get(end).is_some_and(|next| matches!(next | 0x20, b'e' | b'x'));
    if goes_on || !(1..POWERS.len()).contains(&(point - start + end - fraction)) {
        return None;
    }
    let magnitude = digits as f64 / POWERS[end - fraction];
    Some((if start > sign { -magnitude } else { magnitude }, end))
}

/// `(float)text`: `atof`, rounded to a float.
#[inline]
pub fn float(text: &str) -> f32 {
    plain_decimal(text.as_bytes()).map_or_else(|| any_float(text), |(number, _)| number as f32)
}

#[inline(never)]
fn any_float(text: &str) -> f32 {
    pay_for(text);
    let (is_negative, text) = strip_sign(skip_space(text));
    let magnitude = if let Some(hex) = strip_any_case(text, "0x").and_then(|rest| Numeral::read(rest, 16)) {
        hex.binary_value(64)
    } else if let Some(decimal) = Numeral::read(text, 10) {
        decimal.valid.parse().unwrap_or(0.0)
    } else if strip_any_case(text, "inf").is_some() {
        f64::INFINITY
    } else if strip_any_case(text, "nan").is_some() {
        f64::NAN
    } else {
        return 0.0;
    };
    (if is_negative { -magnitude } else { magnitude }) as f32
}

/// `sscanf`'s `%f`: the number and what follows it.
#[inline(always)]
fn member(text: &str) -> Option<(f32, &str)> {
    // A double that is half way between two floats may have been rounded to there from either side.
    match plain_decimal(text.as_bytes()).filter(|(number, _)| number.to_bits() << 35 != 1 << 63) {
        Some((number, length)) => Some((number as f32, &text[length..])),
        None => any_member(text),
    }
}

#[inline(never)]
fn any_member(text: &str) -> Option<(f32, &str)> {
    let (is_negative, text) = strip_sign(skip_space(text));
    let (magnitude, rest) = if let Some(digits) = strip_any_case(text, "0x") {
        match Numeral::read(digits, 16) {
            Some(hex) => (hex.binary_value(52) as f32, hex.rest),
            None => (0.0, digits.strip_prefix('.')?),
        }
    } else if let Some(rest) = strip_any_case(text, "inf") {
        let goes_on = strip_any_case(rest, "i").is_some();
        (f32::INFINITY, if goes_on { strip_any_case(rest, "inity")? } else { rest })
    } else if let Some(rest) = strip_any_case(text, "nan") {
        (f32::NAN, rest)
    } else {
        let decimal = Numeral::read(text, 10)?;
        (decimal.valid.parse().ok()?, decimal.rest)
    };
    Some((if is_negative { -magnitude } else { magnitude }, rest))
}

/// `sscanf` with `<%f, %f, %f`, and one more for a rotation.
pub fn members<const N: usize>(mut text: &str) -> Option<[f32; N]> {
    pay_for(text);
    let mut members = [0.0; N];
    for (index, slot) in members.iter_mut().enumerate() {
        (*slot, text) = member(text.strip_prefix(if index == 0 { '<' } else { ',' })?)?;
    }
    Some(members)
}

#[cfg(test)]
mod tests {
    use lunatik_value::Text;

    use super::*;

    #[test]
    fn the_short_ways_agree_with_the_general_ones() {
        let mut random = fastrand::Rng::with_seed(5);
        let ties = ["16777217", "16777217.0000001", "0.50000002980232", "8388609.5", "1.00000005960464"];
        let made = std::iter::repeat_with(|| {
            let alphabet = random.choice(["0123456789", "01234567890123456789.", "0019.- exX,/:"]).unwrap();
            String::from_iter(
                (0..random.usize(..19)).map(|_| char::from(random.choice(alphabet.bytes()).unwrap())),
            )
        });
        for text in ties.map(String::from).into_iter().chain(made.take(200_000)) {
            assert_eq!(float(&text).to_bits(), any_float(&text).to_bits(), "{text}");
            let bits = |(number, rest): (f32, &str)| (number.to_bits(), rest.len());
            assert_eq!(member(&text).map(bits), any_member(&text).map(bits), "{text}");
            assert_eq!(crate::cast::text_to_integer(&Text::new(&text).unwrap()), integer(&text), "{text}");
        }
    }
}
