//! Casts, conditions and the `print` of each type.
//!
//! A cast to string *appends*, so that `s += (string)x` makes no text in between.

use lunatik_lso::Dialect;
use lunatik_value::{Element, Item, List, Result, Text, spend_fuel};

use crate::decimal::{write_float, write_integer, write_members};
use crate::scan;
pub use crate::scan::{float as text_to_float, integer as text_to_integer};

/// The rotation that is false as a condition, and that a failed conversion gives.
pub const ZERO_ROTATION: [f32; 4] = [0.0, 0.0, 0.0, 1.0];

/// The fuel that writing one float takes.
const FLOAT_FUEL: usize = 30;

/// `(integer)value`: out of range or NaN gives the least integer.
#[inline(always)]
pub fn float_to_integer(value: f32) -> i32 {
    if value < 2_147_483_648.0 { value as i32 } else { i32::MIN }
}

/// `(vector)text`
pub fn text_to_vector(text: &Text) -> [f32; 3] {
    scan::members(text).unwrap_or_default()
}

/// `(rotation)text`
pub fn text_to_rotation(text: &Text) -> [f32; 4] {
    scan::members(text).unwrap_or(ZERO_ROTATION)
}

/// `to + (string)value`
#[inline(always)]
pub fn append_integer(mut to: Text, value: i32) -> Result<Text> {
    write_integer(&mut to, value).map(|()| to)
}

/// `to + (string)value`
pub fn append_float(mut to: Text, value: f32, dialect: Dialect) -> Result<Text> {
    write_float(&mut to, value, 6, dialect).map(|()| to)
}

/// `to + (string)members`, of a vector or rotation.
pub fn append_members<const N: usize>(mut to: Text, members: [f32; N], dialect: Dialect) -> Result<Text> {
    write_members(&mut to, &members, 5, dialect).map(|()| to)
}

/// `to + (string)list`
pub fn append_list(mut to: Text, list: &List, dialect: Dialect) -> Result<Text> {
    spend_fuel(4 * list.len());
    list.iter().try_for_each(|item| write_element(&mut to, item.get(), dialect))?;
    Ok(to.with_key_mark(false))
}

/// Writes an element of a list, where vectors and rotations have six decimals.
#[inline]
pub(crate) fn write_element(to: &mut Text, element: Element, dialect: Dialect) -> Result<()> {
    let mut write_all = |members: &[f32]| {
        spend_fuel(FLOAT_FUEL * members.len());
        match members {
            [float] => write_float(to, *float, 6, dialect),
            _ => write_members(to, members, 6, dialect),
        }
    };
    match element {
        Element::Float(float) => write_all(&[float]),
        Element::Vector(members) => write_all(&members),
        Element::Rotation(members) => write_all(&members),
        Element::Integer(integer) => write_integer(to, integer),
        Element::String(text) | Element::Key(text) => to.push(text),
    }
}

/// A key as a condition: five groups of hex digits, not all zero. Any one character may stand between
/// groups, and the last such may be missing.
pub fn key_is_valid(key: &Text) -> bool {
    let last_group = match key.len() {
        36 => 24..36,
        35 => 23..35,
        _ => return false,
    };
    let digits =
        || [0..8, 9..13, 14..18, 19..23, last_group.clone()].into_iter().flat_map(|at| &key.as_bytes()[at]);
    digits().all(u8::is_ascii_hexdigit) && digits().any(|&digit| digit != b'0')
}

/// Gives `write_line` the line that `print` shows for an item.
pub fn print_item(item: &Item, write_line: impl FnOnce(&str)) -> Result<()> {
    let mut line = Text::EMPTY;
    let mut write_spaced = |members: &[f32]| {
        for (index, &member) in members.iter().enumerate() {
            line.push_str(if index == 0 { "< " } else { ", " })?;
            write_float(&mut line, member, 6, Dialect::Lso)?;
        }
        line.push_str(" >")
    };
    match item.get() {
        Element::Vector(members) => write_spaced(&members)?,
        Element::Rotation(members) => write_spaced(&members)?,
        other => write_element(&mut line, other, Dialect::Lso)?,
    }
    write_line(&line);
    Ok(())
}
