//! Casts, conditions and the `print` of each type.
//!
//! A cast to string *appends*, so that `s += (string)x` makes no text in between.

use lunatik_lso::Dialect;
use lunatik_value::{Element, Item, List, Result, Text, Writer, spend_fuel};

pub use crate::decimal::short_integer;
use crate::decimal::{write_float, write_integer, write_members};
use crate::scan;
pub use crate::scan::{float as text_to_float, packed_integer};

/// The rotation that is false as a condition, and that a failed conversion gives.
pub const ZERO_ROTATION: [f32; 4] = [0.0, 0.0, 0.0, 1.0];

/// The fuel that writing one float takes.
const FLOAT_FUEL: usize = 30;

/// `(integer)value`: out of range or NaN gives the least integer.
#[inline(always)]
pub fn float_to_integer(value: f32) -> i32 {
    if value < 2_147_483_648.0 { value as i32 } else { i32::MIN }
}

/// `(integer)text`
#[inline(always)]
pub fn text_to_integer(text: &Text) -> i32 {
    text.as_packed().and_then(packed_integer).unwrap_or_else(|| scan::integer(text))
}

/// `(vector)text`
#[inline]
pub fn text_to_vector(text: &Text) -> [f32; 3] {
    scan::members(text).unwrap_or_default()
}

/// `(rotation)text`
#[inline]
pub fn text_to_rotation(text: &Text) -> [f32; 4] {
    scan::members(text).unwrap_or(ZERO_ROTATION)
}

/// `to + (string)value`
#[inline(always)]
pub fn append_integer(mut to: Text, value: i32) -> Result<Text> {
    #[inline(never)]
    fn append_long(to: Text, value: i32) -> Result<Text> {
        to.write(|to| write_integer(to, value))
    }
    match short_integer(value) {
        Some(short) => to.push(&short).map(|()| to),
        None => append_long(to, value),
    }
}

/// `to + (string)value`
#[inline]
pub fn append_float(to: Text, value: f32, dialect: Dialect) -> Result<Text> {
    to.write(|to| write_float(to, value, 6, dialect))
}

/// `to + (string)members`, of a vector or rotation.
#[inline]
pub fn append_members<const N: usize>(to: Text, members: [f32; N], dialect: Dialect) -> Result<Text> {
    to.write(|to| write_members(to, &members, 5, dialect))
}

/// `to + (string)list`
pub fn append_list(to: Text, list: &List, dialect: Dialect) -> Result<Text> {
    spend_fuel(4 * list.len());
    to.write(|to| list.iter().try_for_each(|item| write_element(to, item.get(), dialect)))
}

/// Writes an element of a list, where vectors and rotations have six decimals.
#[inline(always)]
pub(crate) fn write_element(to: &mut Writer, element: Element, dialect: Dialect) -> Result<()> {
    #[inline(never)]
    fn write_all(to: &mut Writer, members: &[f32], dialect: Dialect) -> Result<()> {
        spend_fuel(FLOAT_FUEL * members.len());
        match members {
            [float] => write_float(to, *float, 6, dialect),
            _ => write_members(to, members, 6, dialect),
        }
    }
    match element {
        Element::Float(float) => write_all(to, &[float], dialect),
        Element::Vector(members) => write_all(to, &members, dialect),
        Element::Rotation(members) => write_all(to, &members, dialect),
        Element::Integer(integer) => write_integer(to, integer),
        Element::String(text) | Element::Key(text) => to.push(text),
    }
}

/// A key as a condition: five groups of hex digits, not all zero. Any one character may stand between
/// groups, and the last such may be missing.
pub fn key_is_valid(key: &Text) -> bool {
    /// With no branch, so that the processor takes many bytes at once.
    fn is_valid<const N: usize>(bytes: &[u8; N]) -> bool {
        let (mut is_hex, mut is_null) = (true, true);
        for (at, &byte) in bytes.iter().enumerate() {
            let is_dash = matches!(at, 8 | 13 | 18) | (at == 23 && N == 36);
            is_hex &= is_dash | (byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 6);
            is_null &= is_dash | (byte == b'0');
        }
        is_hex && !is_null
    }
    key.as_bytes().try_into().is_ok_and(is_valid::<36>) || key.as_bytes().try_into().is_ok_and(is_valid::<35>)
}

/// Gives `write_line` the line that `print` shows for an item.
pub fn print_item(item: &Item, write_line: impl FnOnce(&str)) -> Result<()> {
    let write_spaced = |line: &mut Writer, members: &[f32]| {
        for (index, &member) in members.iter().enumerate() {
            line.push_str(if index == 0 { "< " } else { ", " })?;
            write_float(line, member, 6, Dialect::Lso)?;
        }
        line.push_str(" >")
    };
    let line = Text::EMPTY.write(|line| match item.get() {
        Element::Vector(members) => write_spaced(line, &members),
        Element::Rotation(members) => write_spaced(line, &members),
        other => write_element(line, other, Dialect::Lso),
    })?;
    write_line(&line);
    Ok(())
}
