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

/// `(float)text`: `atof`, rounded to a float.
pub fn float(text: &str) -> f32 {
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
fn member(text: &str) -> Option<(f32, &str)> {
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
